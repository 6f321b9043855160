"""Les réponses d'un vrai modèle, enregistrées une fois et rejouées sans clé.

Seul le modèle est enregistré : ses requêtes passent par l'outil et le correcteur d'aujourd'hui.
"""

import hashlib
import json
from collections.abc import AsyncGenerator
from datetime import date
from pathlib import Path

from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai import types
from pydantic import Field

from vitrine.errors import VitrineError, suggest
from vitrine.formats import Strict
from vitrine.instruction.turns import text_of
from vitrine.matching import key
from vitrine.models.errors import Unreached
from vitrine.models.scripted import NUDGE, current_turn
from vitrine.storage import read_text, write_atomic

RECORDINGS = Path(__file__).with_name("recordings")


class Take(Strict):
    """Une question : l'empreinte de ce que le modèle a reçu avec elle, et ses réponses."""

    prompt: str
    replies: dict[str, LlmResponse] = Field(default_factory=dict)  # par `moment`


class Recording(Strict):
    model: str
    date: date
    policy: str  # son nom, pour --policy
    takes: dict[str, Take] = Field(default_factory=dict)

    def save(self, path: Path) -> None:
        write_atomic(path, self.model_dump_json(indent=1, exclude_none=True) + "\n")


class RecordedModel(BaseLlm):
    recording: Recording

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        question, recording = current_turn(llm_request)[0], self.recording
        take = next((t for text, t in recording.takes.items() if key(text) == key(question)), None)
        if take is None:
            hint = suggest(question, recording.takes)
            raise Unreached(f"{self.model} n'a pas enregistré cette question.{hint}")
        now = moment(llm_request)
        # Un modèle qui n'avait pas été relancé s'en tient à sa réponse.
        reply = take.replies.get(now) or take.replies.get(now.removesuffix(" relance"))
        if reply is None:
            raise Unreached(f"L'agent demande une réponse que {self.model} n'a pas enregistrée.")
        reply = reply.model_copy(deep=True)
        reply.model_version = f"{recording.model}, enregistré le {recording.date}"
        if take.prompt != digest(llm_request):
            reply.custom_metadata = {"warning": self._warning()}
        yield reply

    def _warning(self) -> str:
        origin = f"l'agent d'origine et --policy {self.recording.policy}"
        return (
            f"{self.model} ne mesure pas votre instruction : ses réponses ont été enregistrées "
            f"avec une autre ({origin}). Pour mesurer la vôtre, il faut un vrai modèle."
        )


def recorded_model(name: str) -> RecordedModel:
    """Le modèle `recorded/NOM`."""
    files = {f"recorded/{path.stem}": path for path in sorted(RECORDINGS.glob("*.json"))}
    if name not in files:
        raise VitrineError(f"L'enregistrement « {name} » n'existe pas.{suggest(name, files)}")
    recording = Recording.model_validate_json(read_text(files[name]))
    return RecordedModel(model=name, recording=recording)


def moment(request: LlmRequest) -> str:
    """Où en est le tour : le nombre de réponses d'outil, et si l'agent relance le modèle."""
    nudged = text_of(request.contents[-1]) == NUDGE
    return f"{len(current_turn(request)[1])}{' relance' * nudged}"


def digest(request: LlmRequest) -> str:
    """L'empreinte de l'instruction, des exemples et des repères."""
    parts = [part for content in _opening(request) for part in content.parts or []]
    sent = [part.function_call.args if part.function_call else part.text for part in parts[:-1]]
    whole = json.dumps([request.config.system_instruction, sent], default=str)
    return hashlib.sha256(whole.encode()).hexdigest()[:12]


def _opening(request: LlmRequest) -> list[types.Content]:
    """La conversation jusqu'à la dernière question, comprise."""
    texts = map(text_of, request.contents)
    last = max(rank for rank, text in enumerate(texts) if text not in ("", NUDGE))
    return request.contents[: last + 1]
