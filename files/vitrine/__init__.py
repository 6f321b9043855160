"""Vitrine : un agent text-to-SQL qui ne voit que ce qu'on lui montre."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vitrine.assistant import Answer, Assistant, Chat, ask

__all__ = ["Answer", "Assistant", "Chat", "ask"]


def __getattr__(name: str) -> Any:
    # Import à la demande : ADK met une seconde à se charger.
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("vitrine.assistant"), name)
