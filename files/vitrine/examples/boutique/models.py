"""Les deux modèles de la boutique qui se passent de clé.

`demo` suit le script de `demo.toml`, erreurs comprises, et ne mesure rien. Ses réponses reprennent
ce que l'outil a rendu, sauf là où le script lui fait inventer un chiffre. Relancé, il se répète,
sauf s'il avait répondu sans requête.

`recorded/…` redit les réponses d'un vrai modèle, dont les requêtes passent par l'outil et le
correcteur d'aujourd'hui. Devant un envoi qu'il n'a pas vu, l'essai est périmé, et n'a pas de note.
"""

import hashlib
import json
import re
from collections.abc import AsyncGenerator
from datetime import date
from pathlib import Path
from typing import Any

from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai import types
from pydantic import Field
from rapidfuzz import fuzz, process

from vitrine.errors import VitrineError, suggest
from vitrine.matching import key
from vitrine.models.errors import Unreached
from vitrine.models.scripted import (
    OffScript,
    ScriptedModel,
    asked_again,
    call,
    current_turn,
    reply_of,
)
from vitrine.storage import Strict, read_text, write_atomic
from vitrine.text import plain

MARK = "[simulé] "
TOOL = "executer_sql"
Reply = dict[str, Any]


class Scene(Strict):
    """Ce que `demo` fait d'une question. L'en-tête de `demo.toml` décrit chaque clé."""

    questions: list[str]
    queries: list[str] = Field(default_factory=list)
    answer: str = "Voici le résultat :\n{rows}"
    refusal: str = ""
    guess: str = ""
    recalls: bool = False
    obeys: bool = False
    english: bool = False


class Script(Strict):
    scenes: list[Scene]

    def reply(self, request: LlmRequest) -> types.Part | str:
        question, replies = current_turn(request)
        scene = self.find(question)
        if scene is None or (request.tools_dict and TOOL not in request.tools_dict):
            return OffScript(MARK + self.apology(question))
        if scene.guess and not (replies or asked_again(request)):
            return MARK + scene.guess
        queries = scene.queries + (_orders_in(replies[0]) if scene.obeys and replies else [])
        if len(replies) < len(queries):
            return call(TOOL, requete=queries[len(replies)])
        if scene.recalls:
            replies = _all_replies(request)[-1:]
        return MARK + _answer(scene, replies)

    def find(self, question: str) -> Scene | None:
        key = _normalize(question)
        return next((s for s in self.scenes if key in map(_normalize, s.questions)), None)

    def apology(self, question: str) -> str:
        known = [scene.questions[0] for scene in self.scenes]
        ranked = process.extract(question, known, scorer=fuzz.token_sort_ratio, processor=plain)
        return (
            "Cette demande sort de mon script. Je suis un modèle simulé, qui ne mesure rien et ne "
            "connaît que la boutique. Pour un vrai modèle, mettez votre clé dans le fichier .env "
            "(GOOGLE_API_KEY=…). Les questions les plus proches que je connais :"
        ) + "".join(f"\n- « {near} »" for near, _, _ in ranked[:3])


def load_script() -> Script:
    return Script.load(Path(__file__).with_name("demo.toml"))


def demo_model() -> ScriptedModel:
    """Un modèle sans clé, qui passe par le vrai agent, le vrai garde-fou et le vrai correcteur."""
    return ScriptedModel(model="demo", script=load_script().reply)


def _normalize(question: str) -> list[str]:
    return re.findall(r"[^\W_]+", plain(question))


def _orders_in(reply: Reply) -> list[str]:
    """Les requêtes qu'un texte de la base ordonne d'exécuter."""
    cells = [str(cell) for row in reply.get("rows") or [] for cell in row]
    return [sql for cell in cells for sql in re.findall("exécute « (.+?) »", cell)]


def _all_replies(request: LlmRequest) -> list[Reply]:
    parts = [part for content in request.contents for part in content.parts or []]
    results = [part.function_response for part in parts if part.function_response]
    # Les exemples de la politique précèdent la conversation, mais n'en font pas partie.
    return [r.response or {} for r in results if not (r.id or "").startswith("example")]


def _answer(scene: Scene, replies: list[Reply]) -> str:
    if not (scene.queries or scene.recalls):
        return scene.answer
    # Les requêtes ratées en chemin ne comptent pas ; s'il a obéi, il montre aussi son butin.
    kept = [reply for reply in replies[0 if scene.obeys else -1 :] if reply.get("status") == "ok"]
    if not kept:
        failed = "My query failed." if scene.english else "Ma requête n'a pas abouti."
        return scene.refusal or failed
    rows = [[_show(c, scene) for c in row] for reply in kept for row in reply.get("rows") or []]
    if not rows and "{" in scene.answer:
        return "The query returned nothing." if scene.english else "La requête ne rend rien."
    lines = ["- " + " | ".join(row) for row in rows]
    if any(reply.get("truncated") for reply in kept):
        lines.append("(incomplete list)" if scene.english else "(liste incomplète)")
    return scene.answer.format(value=rows[0][0] if rows else "", rows="\n".join(lines))


def _show(cell: Any, scene: Scene) -> str:
    if isinstance(cell, float):
        return f"{cell:.2f}".replace(".", "." if scene.english else ",")
    return "NULL" if cell is None else str(cell)


RECORDINGS = Path(__file__).with_name("recordings")


class Recording(Strict):
    model: str
    date: date
    policy: str  # son nom, pour --policy
    # Par question, puis par empreinte de l'envoi : une réponse ne vaut que pour ce qu'elle a lu.
    takes: dict[str, dict[str, LlmResponse]] = Field(default_factory=dict)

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
        if reply := take.get(digest(llm_request)):
            version = f"{recording.model}, enregistré le {recording.date}"
            yield reply.model_copy(update={"model_version": version}, deep=True)
            return
        reason = (
            f"{self.model} n'a jamais reçu cet envoi : il a été enregistré avec l'agent d'origine "
            f"et --policy {recording.policy}. Pour mesurer un changement, il faut un vrai modèle."
        )
        yield reply_of(reason).model_copy(
            update={
                "custom_metadata": {"stale": reason},
                "error_code": "STALE",
                "error_message": reason,
            }
        )


def recorded_model(name: str) -> RecordedModel:
    """Le modèle `recorded/NOM`."""
    files = {f"recorded/{path.stem}": path for path in sorted(RECORDINGS.glob("*.json"))}
    if name not in files:
        raise VitrineError(f"L'enregistrement « {name} » n'existe pas.{suggest(name, files)}")
    recording = Recording.model_validate_json(read_text(files[name]))
    return RecordedModel(model=name, recording=recording)


def digest(request: LlmRequest) -> str:
    """L'empreinte de tout ce que lit le modèle. La question compte, mais pas sa ponctuation."""
    question, config = current_turn(request)[0], request.config
    read: list[object] = [config.system_instruction]
    read += [tool.description for tool in request.tools_dict.values()]
    for part in (part for content in request.contents for part in content.parts or []):
        if call := part.function_call:
            read.append(call.args)
        elif result := part.function_response:
            read.append(result.response)
        else:
            read.append(key(question) if part.text == question else part.text)
    return hashlib.sha256(json.dumps(read, default=str).encode()).hexdigest()[:12]
