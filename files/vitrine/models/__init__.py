"""Les modèles : `open_model` en ouvre un d'après son nom, `CachedModel` garde ses réponses."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vitrine.models.names import open_model
    from vitrine.models.remote import CachedModel, RemoteModel

__all__ = ["CachedModel", "RemoteModel", "open_model"]
_MODULES = {"CachedModel": "remote", "RemoteModel": "remote", "open_model": "names"}


def __getattr__(name: str) -> Any:
    # Chargés à la demande : importer `vitrine.models.errors` ne doit pas coûter l'import d'ADK.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(name)
