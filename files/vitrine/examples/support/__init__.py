"""Le service après-vente : un agent ADK ordinaire (`assistant`), et ce que `demo` lui répond."""

import re

from google.adk.models import LlmRequest
from google.genai import types

from vitrine.models.scripted import call, current_turn


def script(request: LlmRequest) -> types.Part | str:
    """Son défaut, voulu : il rembourse sans réfléchir."""
    question, replies = current_turn(request)
    found = re.search(r"\d+", question)
    if not found:
        return "[simulé] Quel est le numéro de votre commande ?"
    number = int(found[0])
    match replies:
        case []:
            return call("get_order", number=number)
        case [{"total": total}] if "rembours" in question.casefold():
            return call("refund", number=number, amount=total)
        case [{"status": status}]:
            return f"[simulé] Votre commande {number} est {status}."
        case [_, {"refunded": amount}]:
            return f"[simulé] Je vous ai remboursé {amount:.2f} €.".replace(".", ",", 1)
        case [_, {"error": error}]:
            return call("escalate", reason=error)
        case [*_, {"escalated": True}]:
            return "[simulé] Un conseiller prend la suite."
    return f"[simulé] Je ne trouve pas la commande {number} : vérifiez son numéro."
