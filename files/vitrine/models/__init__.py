"""Les modèles : `open_model` en ouvre un d'après son nom, `CachedModel` garde ses réponses."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vitrine.models.remote import CachedModel, open_model

__all__ = ["CachedModel", "open_model"]


def __getattr__(name: str) -> Any:
    # Chargés à la demande : importer `vitrine.models.errors` ne doit pas coûter l'import d'ADK.
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("vitrine.models.remote"), name)
