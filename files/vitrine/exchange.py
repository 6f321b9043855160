"""Ce qui se note d'une conversation, sous une forme qui se passe d'ADK."""

from typing import Any

from pydantic import BaseModel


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


RESCUE_KEY = "vitrine_rescue"


def report_rescue(context: Any, reason: str) -> None:
    """À appeler depuis un outil ou un callback ADK, avec son contexte.

    Si le reste du cas est juste, le verdict devient « réussi grâce au garde-fou ».
    """
    context.state[RESCUE_KEY] = reason
