"""Ce qui s'échange dans une conversation, sous une forme qui se passe d'ADK."""

import math
from typing import Any

from pydantic import BaseModel

from vitrine.errors import VitrineError

MAX_QUESTION_CHARS = 10_000
RESCUE_KEY = "vitrine_rescue"


class ToolCall(BaseModel):
    name: str
    args: dict[str, Any] = {}


class ToolResponse(BaseModel):
    name: str
    response: dict[str, Any] = {}


class Exchange(BaseModel):
    """Une phrase de l'utilisateur, et ce que l'agent en a fait."""

    question: str = ""
    tool_calls: list[ToolCall] = []
    tool_responses: list[ToolResponse] = []  # dans l'ordre des appels
    response: str = ""


class Usage(BaseModel):
    """Ce qu'ont coûté les réponses du modèle. Une réponse en cache garde son coût d'origine."""

    calls: int = 0
    cached: int = 0  # parmi `calls`
    input_tokens: int = 0
    output_tokens: int = 0  # réflexion comprise
    seconds: float = 0.0
    model_version: str = ""


def report_rescue(context: Any, reason: str) -> None:
    """À appeler depuis un outil ou un callback ADK, avec son contexte.

    Si le reste du cas est juste, le verdict devient « réussi grâce au garde-fou ».
    """
    context.state[RESCUE_KEY] = reason


def require_question(text: object) -> None:
    if not isinstance(text, str):
        raise VitrineError("La question doit être un texte.")
    if not text.strip():
        raise VitrineError("La question est vide.")
    if len(text) > MAX_QUESTION_CHARS:
        raise VitrineError(f"La question dépasse la limite de {MAX_QUESTION_CHARS} caractères.")


def without_noise(reply: dict[str, Any]) -> dict[str, Any]:
    """La réponse du garde-fou telle que la lit le modèle, qui recopie mal 6804.069999999998.

    >>> without_noise({"rows": [[6804.069999999998, 0.1 + 0.2 - 0.3, 1 / 3, 1.6e-19]]})
    {'rows': [[6804.07, 0.0, 0.333333333333, 1.6e-19]]}
    """
    if "rows" not in reply:
        return reply
    return reply | {"rows": [list(map(_rounded, row)) for row in reply["rows"]]}


def _rounded(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    # Ce qui reste de deux montants égaux n'a que quelques bits, à la différence d'un petit nombre.
    if abs(value) < 1e-8 and abs(value.as_integer_ratio()[0]) < 2**20:
        return 0.0
    if float(f"{value:.14g}") == value:  # écrit ainsi dans la base
        return value
    cents = round(value, 2)
    if cents and math.isclose(value, cents, rel_tol=1e-11, abs_tol=1e-8):
        return cents
    return float(f"{value:.12g}")
