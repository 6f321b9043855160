"""Le garde-fou : exécuter le SQL d'un modèle sans qu'il voie ce que la politique cache.

Son ordre de lecture est dans docs/architecture.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vitrine.guard.guard import Guard
    from vitrine.guard.policy import Example, Policy
    from vitrine.guard.replies import Limits
    from vitrine.guard.snapshot import Column, ForeignKey, Table

__all__ = ["Column", "Example", "ForeignKey", "Guard", "Limits", "Policy", "Table"]


def __getattr__(name: str) -> Any:
    # Import à la demande : le processus isolé passe par ici, et pydantic doublerait son démarrage.
    if name not in __all__:
        raise AttributeError(name)
    homes = {"Example": "policy", "Guard": "guard", "Limits": "replies", "Policy": "policy"}
    module = homes.get(name, "snapshot")
    return getattr(import_module(f"{__name__}.{module}"), name)
