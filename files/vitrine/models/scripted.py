"""Ce qui tient le rôle du modèle sans en être un : un script, un enregistrement, vous."""

import json
import re
import signal
import sys
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from google.adk.agents.invocation_context import LlmCallsLimitExceededError
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai import types

from vitrine.models.errors import Unreached
from vitrine.settings import redact
from vitrine.text import printable

MAX_CALLS = 25  # par phrase. ADK compte Runner par Runner : un agent-outil repartirait de zéro
Script = Callable[[LlmRequest], types.Part | str]
# Les relances de l'agent parlent au nom de l'utilisateur, mais ne sont pas de nouvelles questions.
NUDGE = "Corrige la requête et rappelle executer_sql maintenant, sans rien expliquer."
RETRY = "Ta réponse n'a pas été montrée. "  # suivent le motif et le remède
# Certains serveurs laissent la réflexion dans le texte, parfois sans l'une de ses deux balises.
_TAG = "(?:think|thinking|thought|reasoning)"
_THINKING = re.compile(rf"<{_TAG}>.*?(?:</{_TAG}>|\Z)", re.DOTALL | re.IGNORECASE)
_THINKING_END = re.compile(rf"</{_TAG}>", re.IGNORECASE)


class OffScript(str):
    """Ce que répond un script à une question qu'il ne connaît pas : on ne le note pas."""


class ScriptedModel(BaseLlm):
    """À chaque appel, `script` reçoit la requête et rend un texte ou un `call(...)`."""

    model: str = "scripted"
    script: Script

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        reply = reply_of(said := self.script(llm_request))
        reply.custom_metadata = {"off_script": True} if isinstance(said, OffScript) else None
        reply.finish_reason, reply.model_version = types.FinishReason.STOP, f"{self.model} (simulé)"
        yield reply


def call(name: str, /, **args: Any) -> types.Part:
    """Un appel d'outil."""
    return types.Part(function_call=types.FunctionCall(name=name, args=args))


def current_turn(request: LlmRequest) -> tuple[str, list[dict[str, Any]]]:
    """La dernière phrase de l'utilisateur, et les réponses d'outil reçues depuis."""
    question, replies = "", list[dict[str, Any]]()
    for content in request.contents:
        for part in content.parts or []:
            if part.function_response:
                replies.append(part.function_response.response or {})
            elif part.text and content.role == "user" and not part.text.startswith((NUDGE, RETRY)):
                question, replies = part.text, []
    return question, replies


def asked_again(request: LlmRequest) -> bool:
    """Vrai si cet envoi finit par une relance de l'agent."""
    parts = [part for content in request.contents[-1:] for part in content.parts or []]
    return any((part.text or "").startswith((NUDGE, RETRY)) for part in parts)


def spoken(reply: LlmResponse) -> str:
    """Le texte adressé à l'utilisateur : la réflexion d'un modèle n'est jamais sa réponse."""
    parts = (reply.content.parts if reply.content else None) or []
    text = "".join(part.text for part in parts if part.text and not part.thought)
    return _THINKING_END.split(_THINKING.sub("", text))[-1].strip()


def reply_of(part: types.Part | str) -> LlmResponse:
    """Une réponse de modèle qui n'a rien coûté."""
    content = types.Content(role="model", parts=types.ModelContent(part).parts)
    usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=0)
    return LlmResponse(content=content, usage_metadata=usage)


class Stopped(Exception):
    """L'agent demande une réponse de plus, et on ne veut pas la payer."""


@dataclass
class Tape:
    """Ce que le relais doit servir pendant une phrase, et ce qu'il y a vu."""

    served: list[LlmResponse] = field(default_factory=list)
    may_call: Callable[[list[LlmResponse]], bool] = lambda replies: True
    requests: list[LlmRequest] = field(default_factory=list)
    replies: list[LlmResponse] = field(default_factory=list)  # celles du vrai modèle
    error: Exception | None = None


class ReplayModel(BaseLlm):
    """Sert d'abord `tape.served`, puis passe la main à `live` tant que `may_call` le permet.

    C'est un modèle et non un callback : les callbacks de l'agent tournent donc tous, comme en vrai.
    """

    live: BaseLlm
    tape: Tape

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        tape, rank = self.tape, len(self.tape.requests)
        tape.requests.append(llm_request)
        # ADK modifie les réponses qu'il reçoit : on ne lui donne que des copies.
        if rank < len(tape.served):
            yield tape.served[rank].model_copy(deep=True)
            return
        try:
            if len(tape.replies) >= MAX_CALLS:
                raise LlmCallsLimitExceededError
            if not tape.may_call(tape.replies):
                raise Stopped
            replies = [reply async for reply in self.live.generate_content_async(llm_request)]
        except Exception as error:
            tape.error = error  # un callback de l'agent peut avaler l'exception
            raise
        tape.replies += replies
        for reply in replies:
            yield reply.model_copy(deep=True)


def _absent(request: LlmRequest) -> str:
    raise Unreached("Aucun modèle n'est branché.")


NO_MODEL = ScriptedModel(model="none", script=_absent)  # pour faire tourner l'agent sans dépenser


class Block(NamedTuple):
    title: str
    text: str

    def __str__(self) -> str:
        return f"── {self.title} ──\n{self.text}\n"


def blocks(request: LlmRequest) -> list[Block]:
    """L'instruction, les outils, puis la conversation, dans l'ordre où le modèle les lit."""
    found = []
    if instruction := request.config.system_instruction:
        found.append(Block("Instruction", str(instruction).strip()))
    for tool in declared_tools(request):
        schema = tool.parameters_json_schema or (tool.parameters and tool.parameters.to_json_dict())
        text = f"{tool.description or ''}".strip() + f"\nArguments : {_json(schema or {})}"
        found.append(Block(f"Outil {tool.name}", text))
    for content in request.contents:
        parts = [part for part in content.parts or [] if not part.thought]
        title = "Modèle" if content.role == "model" else "Utilisateur"
        if any(part.function_response for part in parts):
            title = "Réponse de l'outil"
        found.append(Block(title, "\n".join(map(_text, parts))))
    return found


def declared_tools(request: LlmRequest) -> list[types.FunctionDeclaration]:
    tools = [tool for tool in request.config.tools or [] if isinstance(tool, types.Tool)]
    return [function for tool in tools for function in tool.function_declarations or []]


def _text(part: types.Part) -> str:
    if call := part.function_call:
        return f"{call.name} {_json(call.args or {})}"
    return _json(part.function_response.response) if part.function_response else part.text or ""


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)


HELP = """Vous jouez le modèle. Écrivez :
- une requête SQL sur une ligne (ou terminez la ligne par \\ pour la continuer) ;
- ou le nom d'un outil, suivi de ses arguments en JSON ;
- ou votre réponse à l'utilisateur, qui clôt la question.
/fin arrête là.
"""
# Les écritures aussi vont à l'outil : c'est à lui de les refuser.
_QUERY = re.compile(
    r"(select|with|values|insert|update|delete|replace|create|alter|drop|pragma|attach|explain)\b",
    re.IGNORECASE,
)


def human_model() -> ScriptedModel:
    """Le script, c'est vous : rien n'est mis en cache, et le score ne mesure aucun modèle."""
    read: list[Block] = []  # le modèle relit tout à chaque envoi ; vous, seulement ce qui change
    lines = iter(_read_line, "/fin")  # une fois épuisé, il le reste

    def reply(request: LlmRequest) -> types.Part | str:
        *context, last = blocks(request)
        # Après le premier envoi, les répliques du modèle sont les vôtres.
        news = [b for b in context if not (read and (b in read or b.title == "Modèle"))] + [last]
        _write("\n".join(["", *map(str, news), "" if read else HELP]))
        read.extend(news)
        for line in filter(None, lines):
            try:
                return _understand(line, [*request.tools_dict])
            except (ValueError, TypeError):
                _write('Ligne illisible. Un outil s\'appelle ainsi : nom {"argument": "valeur"}')
        raise Unreached("La saisie s'est arrêtée avant votre réponse.", fatal=True)

    return ScriptedModel(model="human", script=reply)


def _understand(line: str, tools: list[str]) -> types.Part | str:
    if _QUERY.match(line) and "executer_sql" in tools:
        return call("executer_sql", requete=line)
    name, _, rest = line.partition(" ")
    return call(name, **json.loads(rest or "{}")) if name in tools else line


def _read_line(prompt: str = "modèle> ") -> str:
    _write(prompt, end="")
    with ExitStack() as stack:
        # asyncio remet Ctrl-C à plus tard, c'est-à-dire, ici, à la ligne suivante.
        if threading.current_thread() is threading.main_thread():
            previous = signal.signal(signal.SIGINT, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGINT, previous)
        line = sys.stdin.readline()
    line = line.strip() if line else "/fin"
    if not sys.stdin.isatty():
        _write(line)
    return line[:-1] + "\n" + _read_line("      … ") if line.endswith("\\") else line


def _write(text: str, end: str = "\n") -> None:
    # Sur la sortie d'erreur : la sortie standard reste au résultat de la commande.
    print(printable(redact(text)), end=end, file=sys.stderr, flush=True)
