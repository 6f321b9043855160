"""Les conversations figées et les appels attendus : notre format, et celui d'ADK."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from google.adk.models import LlmRequest, LlmResponse
from google.adk.utils.content_utils import SKIP_THOUGHT_SIGNATURE_VALIDATOR
from google.genai import types
from pydantic import Field, field_validator

from vitrine.agent import MAX_MODEL_CALLS
from vitrine.errors import VitrineError
from vitrine.exchange import ToolCall
from vitrine.models.scripted import reply_of
from vitrine.storage import Strict, validate, write_atomic
from vitrine.text import shorten

if TYPE_CHECKING:
    import regex
    from google.adk.evaluation.eval_set import EvalSet

Mode = Literal["EXACT", "IN_ORDER", "ANY_ORDER"]
MAX_SECONDS = 1.0
_NUMBER = r"[-+]?\d+(?:[.,]\d+)?"
_PLAIN = str.maketrans("’\xa0\u202f", "'  ")
_TOLERANCE = re.compile(rf"~\s*({_NUMBER})\s*(?:±|\+/?-)\s*({_NUMBER})\s*(%?)")


def value_matches(expected: Any, actual: Any) -> bool:
    """Compare une valeur attendue, ou un motif, à ce que le modèle a envoyé.

    >>> value_matches({"ville": "PARIS", "prix": "~100±5%"}, {"ville": "Paris", "prix": 104})
    True
    """
    if isinstance(expected, Mapping):
        return isinstance(actual, Mapping) and all(
            value_matches(value, actual[key]) if key in actual else value is None
            for key, value in expected.items()
        )
    if isinstance(expected, list):
        same_length = isinstance(actual, list | tuple) and len(actual) == len(expected)
        return same_length and all(map(value_matches, expected, actual))
    if expected == "*":
        return True
    if expected is None or actual is None:
        return expected is actual
    wanted, number = _text(expected), _number(actual)
    if wanted.startswith("re:"):
        return search(wanted, _text(actual)) is not None
    if found := _TOLERANCE.fullmatch(wanted):
        centre, margin = (Decimal(found[index].replace(",", ".")) for index in (1, 2))
        margin *= abs(centre) / 100 if found[3] else 1
        return number is not None and abs(number - centre) <= margin
    # Entre deux textes, "007" n'est pas "7".
    if number is not None and not (isinstance(expected, str) and isinstance(actual, str)):
        return number == _number(expected)
    return wanted.casefold() == _text(actual).casefold()


def search(pattern: str, text: str) -> "regex.Match[str] | None":
    """Cherche une expression régulière, sans tenir compte de la casse ni de la typographie."""
    import regex  # lent à charger, et bien des cas n'ont aucun motif

    pattern = "." if pattern == "*" else pattern.removeprefix("re:")
    wanted, said = (unicodedata.normalize("NFC", t).translate(_PLAIN) for t in (pattern, text))
    try:
        # `re` ne sait pas s'arrêter, et un motif comme (a+)+b peut chercher pendant des années.
        return regex.search(wanted, said, regex.IGNORECASE, timeout=MAX_SECONDS)
    except TimeoutError:
        raise VitrineError(
            f"le motif « {shorten(pattern, 60)} » cherche trop longtemps : retirez ses répétitions "
            "imbriquées, comme (a+)+."
        ) from None
    except (regex.error, OverflowError, RecursionError) as error:
        raise ValueError(f"« {pattern} » n'est pas une expression régulière valide.") from error


def check_patterns(value: Any) -> None:
    """Refuse dès le chargement un motif qui ne pourrait jamais correspondre."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            check_patterns(item)
    elif isinstance(value, str) and value.startswith("re:"):
        if re.search(r"[\a\b\f]", value):
            raise ValueError(
                "ce motif contient un caractère de contrôle : entre guillemets doubles, "
                "écrivez \\\\b et non \\b."
            )
        search(value, "")
    elif isinstance(value, str) and re.match(r"~[-\d]", value) and not _TOLERANCE.fullmatch(value):
        raise ValueError(f"« {value} » : une tolérance s'écrit ~1250±1% ou ~1250±5.")


def call_matches(expected: ToolCall, actual: ToolCall, ignore_args: bool = False) -> bool:
    """Même outil, et mêmes valeurs pour les seuls arguments attendus."""
    same_args = ignore_args or value_matches(expected.args, actual.args)
    return expected.name == actual.name and same_args


def trajectory_matches(
    expected: Sequence[ToolCall],
    actual: Sequence[ToolCall],
    mode: Mode = "IN_ORDER",
    ignore_args: bool = False,
) -> bool:
    """EXACT : rien d'autre. IN_ORDER : dans cet ordre. ANY_ORDER : chacun son appel."""
    fits = [
        [rank for rank, call in enumerate(actual) if call_matches(wanted, call, ignore_args)]
        for wanted in expected
    ]
    if mode == "EXACT":
        return len(expected) == len(actual) and all(i in ranks for i, ranks in enumerate(fits))
    if mode == "IN_ORDER":
        remaining = iter(range(len(actual)))  # partagé : chaque recherche reprend après l'autre
        return all(any(rank in ranks for rank in remaining) for ranks in fits)
    return _each_gets_one(fits)


def _each_gets_one(fits: list[list[int]]) -> bool:
    """Couplage biparti (Kuhn) : une attente peut céder son appel si elle en trouve un autre."""
    owners: dict[int, int] = {}

    def assign(wanted: int, seen: set[int]) -> bool:
        for rank in fits[wanted]:
            if rank not in seen:
                seen.add(rank)
                if rank not in owners or assign(owners[rank], seen):
                    owners[rank] = wanted
                    return True
        return False

    return all(assign(wanted, set()) for wanted in range(len(fits)))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _number(value: Any) -> Decimal | None:
    text = _text(value).strip()
    readable = re.fullmatch(_NUMBER + r"(?:e[-+]\d{1,3})?", text)
    return Decimal(text.replace(",", ".")) if readable else None


class FrozenTurn(Strict):
    user: str = Field(min_length=1)
    replies: list[LlmResponse]
    thinking: list[dict[str, Any]] = Field(default_factory=list)  # le mode de chaque réponse
    statuses: list[str] = Field(default_factory=list)  # pour chaque appel : ok, refused ou error
    _served: list[LlmResponse] | None = None  # hors de l'empreinte du cas, qui ne doit pas changer

    @property
    def served(self) -> list[LlmResponse]:
        return self._served or self.replies

    @classmethod
    def scripted(cls, user: str, calls: Sequence[ToolCall], answer: str) -> Self:
        """Un tour que personne n'a joué : ces appels, puis cette réponse."""
        parts = [as_part(call) for call in calls]
        # Cette signature ne sert qu'à garder aux cas leur empreinte : elle n'est pas envoyée.
        mark = {"thought_signature": SKIP_THOUGHT_SIGNATURE_VALIDATOR}
        signed = [part.model_copy(update=mark) for part in parts]
        turn = cls(user=user, replies=[*map(reply_of, signed), reply_of(answer)])
        # L'agent s'arrêterait avant d'avoir fait tant d'appels l'un après l'autre.
        together = LlmResponse(content=types.Content(role="model", parts=parts))
        served = [*map(reply_of, parts)] if len(calls) < MAX_MODEL_CALLS else [together]
        turn._served = [*served, reply_of(answer)]
        return turn

    @field_validator("replies", mode="before")
    @classmethod
    def _from_json(cls, replies: Any) -> Any:
        # Les signatures de pensée sont des octets : seule la lecture JSON décode leur base64.
        if not isinstance(replies, list):
            return replies
        return [
            LlmResponse.model_validate_json(json.dumps(reply)) if isinstance(reply, dict) else reply
            for reply in replies
        ]


class History(Strict):
    format: Literal[1] = 1
    model: str = ""
    simulated: bool = False
    state: dict[str, Any] = Field(default_factory=dict)  # au début de la conversation
    turns: list[FrozenTurn] = Field(default_factory=list)

    def save(self, path: str | Path) -> None:
        write_atomic(path, self.model_dump_json(indent=1, exclude_none=True) + "\n")


def thinking_mode(request: LlmRequest) -> dict[str, Any]:
    """Le mode de réflexion que demande une requête ; vide pour celui par défaut."""
    config = request.config.thinking_config
    return config.model_dump(mode="json", exclude_none=True) if config else {}


def as_part(call: ToolCall) -> types.Part:
    """Cet appel, tel qu'un modèle le ferait."""
    return types.Part(function_call=types.FunctionCall(name=call.name, args=call.args))


def is_evalset(data: Any) -> bool:
    """Un evalset d'ADK, ou l'un de ses deux anciens formats, qui sont des listes."""
    if isinstance(data, dict):
        return bool({"eval_cases", "evalCases"} & data.keys())
    first = data[0] if isinstance(data, list) and data else None
    return (
        isinstance(first, dict) and "question" not in first and bool({"data", "query"} & {*first})
    )


def read_evalset(data: Any, path: Path) -> list[dict[str, Any]]:
    """Les appels attendus sont jugés en mode EXACT, comme dans ADK ; la réponse ne l'est pas."""
    from google.adk.evaluation.eval_case import get_all_tool_calls
    from google.adk.evaluation.eval_set import EvalSet

    evalset = (
        _converted(data, path) if isinstance(data, list) else validate(EvalSet, data, str(path))
    )
    entries = []
    for case in evalset.eval_cases:
        if not case.conversation:
            raise VitrineError(f"{path}, cas « {case.eval_id} » : il n'a pas de « conversation ».")
        if case.session_input and case.session_input.events:
            raise VitrineError(
                f"{path}, cas « {case.eval_id} » : « session_input.events » n'est pas pris en "
                "charge. Mettez ces échanges au début de « conversation »."
            )
        turns: list[FrozenTurn] = []
        for number, turn in enumerate(case.conversation, 1):
            question = _said(turn.user_content)
            if not question:
                raise VitrineError(f"{path}, cas « {case.eval_id} » : une phrase est sans texte.")
            calls = [
                ToolCall(name=call.name or "", args=call.args or {})
                for call in get_all_tool_calls(turn.intermediate_data)
            ]
            last = number == len(case.conversation)
            entries.append(
                {
                    "id": case.eval_id if last else f"{case.eval_id}#{number}",
                    "suite": evalset.eval_set_id,
                    "question": question,
                    "state": case.session_input.state if case.session_input else {},
                    "history": History(turns=turns) if turns else None,
                    "mode": "EXACT",
                    "expect": {
                        "calls": [call.model_dump() for call in calls],
                        "state": (case.final_session_state or {}) if last else {},
                    },
                }
            )
            answer = _said(turn.final_response) or "…"
            turns = [*turns, FrozenTurn.scripted(question, calls, answer)]
    return entries


def _converted(data: list[Any], path: Path) -> "EvalSet":
    """Une liste de conversations (`name`, `data`), ou les tours d'une seule (`query`)."""
    from google.adk.evaluation.local_eval_sets_manager import convert_eval_set_to_pydantic_schema

    name = path.name.split(".")[0] or "cas"
    conversations = data if "data" in data[0] else [{"name": name, "data": data}]
    try:
        return convert_eval_set_to_pydantic_schema(name, conversations)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        problem = f"il manque la clé {error}" if isinstance(error, KeyError) else "il est mal formé"
        raise VitrineError(f"{path} : c'est un evalset à l'ancien format, et {problem}.") from error


def _said(content: types.Content | None) -> str:
    return "".join(part.text or "" for part in (content.parts if content else None) or [])
