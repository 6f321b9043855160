"""Ce qui s'échange dans une conversation, sous une forme qui se passe d'ADK."""

import math
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from vitrine.errors import VitrineError

MAX_QUESTION_CHARS = 10_000
MAX_DEPTH = 20  # dans un argument ou une réponse d'outil : `results.json` doit rester lisible
RESCUE_KEY = "vitrine_rescue"


class ToolCall(BaseModel):
    name: str
    args: dict[str, Any] = {}


class ToolResponse(BaseModel):
    name: str
    response: dict[str, Any] = {}


@dataclass
class Step:
    """Un appel d'outil, et sa réponse."""

    call: ToolCall
    round: int  # les appels d'une même réponse du modèle ont le même numéro, à partir de 1
    reply: dict[str, Any] = field(default_factory=dict)
    nested: bool = False  # fait à l'intérieur d'un agent-outil
    delegates: bool = False  # l'outil est un autre agent

    @property
    def sql(self) -> str:
        """La requête, si l'outil en reçoit une : son nom, son argument ou sa réponse le disent."""
        texts = {key: value for key, value in self.call.args.items() if isinstance(value, str)}
        named = [texts[key] for key in ("requete", "sql", "query") if key in texts]
        # Un simple « error » ne suffit pas : n'importe quel outil peut répondre cela.
        sql = (
            "sql" in self.call.name.lower() or "sql" in texts or self._shape() in ("ok", "refused")
        )
        return next(iter(named or texts.values()), "") if sql and not self.delegates else ""

    @property
    def status(self) -> str:
        """ok, refused ou error, si c'est une requête et que l'outil répond comme `executer_sql`."""
        return self._shape() if self.sql else ""

    def _shape(self) -> str:
        match self.reply:
            case {"status": "ok", "columns": _, "rows": _}:
                return "ok"
            case {"status": "refused" | "error" as status, "message": _}:
                return str(status)
        return ""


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
    if not isinstance(text, str) or not text.strip():
        raise VitrineError("La question est vide, ou n'est pas un texte.")
    if len(text) > MAX_QUESTION_CHARS:
        raise VitrineError(f"La question dépasse la limite de {MAX_QUESTION_CHARS} caractères.")


def as_json(value: Any, depth: int = MAX_DEPTH) -> Any:
    """L'outil d'un autre agent peut rendre des octets, NaN ou un objet quelconque."""
    if not isinstance(value, dict | list | tuple):
        return to_jsonable_python(value, bytes_mode="hex", inf_nan_mode="strings", fallback=repr)
    if not depth:
        return repr(value)  # en texte, une valeur cachée s'y voit encore
    if isinstance(value, dict):
        return {str(key): as_json(item, depth - 1) for key, item in value.items()}
    return [as_json(item, depth - 1) for item in value]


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
