"""Le contrôle des chiffres : une phrase douteuse n'est pas montrée."""

import re
from decimal import Decimal

from google.adk.agents.callback_context import CallbackContext
from google.adk.models import LlmResponse
from google.genai import types

from .conversation import Calls, calls_in, text_of


def check_answer(callback_context: CallbackContext, llm_response: LlmResponse) -> None:
    """ADK l'appelle après chaque réplique du modèle, avant que personne ne la lise."""
    if not (text := text_of(llm_response.content)):
        return
    content, events = llm_response.content, callback_context.session.events
    empty = any(found_nothing(last.response) for last in events[-1].get_function_responses())
    if llm_response.partial or any(part.function_call for part in content.parts):
        content.parts = [part for part in content.parts if part.function_call]  # pas de brouillon
    elif empty or unsourced(text, calls_in(events)):
        reason = "rien trouvé, ou mal cherché" if empty else "elle cite un nombre sans source"
        content.parts = [types.Part(text=f"Réponse retenue : {reason}.")]
        llm_response.custom_metadata = {"withheld": reason}  # une étiquette, pour qui les compte


def unsourced(answer: str, calls: Calls) -> list[Decimal]:
    """Les nombres de la réponse que ne donne aucun appel réussi : ni son SQL, ni ses lignes."""
    known = []
    for sql, reply in calls:
        if reply.get("status") == "ok":
            cells = [cell for row in reply["rows"] for cell in row]
            count = [] if reply["truncated"] else [len(reply["rows"])]
            known += [number for source in [sql, *cells, *count] for number in numbers(str(source))]
    return [said for said in numbers(answer) if not any(rounds_to(n, said) for n in known)]


def found_nothing(reply: dict) -> bool:
    """Vrai si la requête a réussi, mais n'a rendu aucune valeur, à part 0 et NULL."""
    return reply.get("status") == "ok" and all(c in (0, None) for r in reply["rows"] for c in r)


def numbers(text: str) -> list[Decimal]:
    """Les nombres d'un texte, sans leur signe ni les numéros de liste : « 1 629,80 » → 1629.80."""
    text = re.sub(r"(?m)^\s*\d+[.)] |(?<=\d)[ \u00a0\u202f](?=\d{3}\b)", "", text)
    return [Decimal(found.replace(",", ".")) for found in re.findall(r"\d+(?:[.,]\d+)?", text)]


def rounds_to(number: Decimal, said: Decimal) -> bool:
    """Vrai si `said` est `number`, ou l'un de ses arrondis : 5.456 donne 5.46, 5.5 et 5."""
    return abs(number - said) <= Decimal("0.5").scaleb(said.as_tuple().exponent)
