"""Mener une conversation avec un agent, dans le vrai Runner d'ADK, et noter ce qui se passe."""

import asyncio
import copy
import gc
import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MethodType, ModuleType
from typing import Any, TypeVar

from google.adk.agents import (
    BaseAgent,
    InvocationContext,
    LlmAgent,
    LoopAgent,
    ParallelAgent,
    RunConfig,
    SequentialAgent,
)
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import LlmCallsLimitExceededError
from google.adk.apps import App
from google.adk.apps.app import EventsCompactionConfig
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.events import Event
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, BaseTool, ToolContext
from google.adk.workflow import START, BaseNode, Edge, JoinNode, Workflow
from google.adk.workflow._graph import Graph
from google.genai import types
from pydantic_core import to_jsonable_python

from vitrine.agent import build_agent
from vitrine.defaults import choose_data, choose_model
from vitrine.errors import VitrineError
from vitrine.exchange import RESCUE_KEY, Exchange, ToolCall, ToolResponse, Usage
from vitrine.guard import Guard
from vitrine.models.scripted import ReplayModel, Stopped, Tape, spoken
from vitrine.settings import default_model, load_env, redact
from vitrine.text import shorten

Root = App | BaseNode  # tout agent est un nœud
Copied = TypeVar("Copied")
_HOLDERS = (App, BaseNode, Graph, Edge, EventsCompactionConfig, LlmEventSummarizer)
_HANDOVERS = ("transfer_to_agent", "exit_loop", "finish_task", "set_model_response")
_PLAIN = (LlmAgent, SequentialAgent, ParallelAgent, LoopAgent, Workflow, JoinNode)


def with_model(root: Copied, model: BaseLlm) -> tuple[Copied, list[Any]]:
    """Une copie où personne n'appelle un autre modèle, et la liste de ses membres."""
    copies: dict[int, Any] = {}

    def copied(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(copied, value))
        if type(value) is dict:
            return {key: copied(item) for key, item in value.items()}
        if isinstance(value, MethodType) and _is_member(value.__self__):
            return MethodType(value.__func__, copied(value.__self__))
        if isinstance(value, BaseLlm):
            return value if wraps(value, model) else model
        if not _is_member(value):
            return value
        if id(value) not in copies:
            own = copies[id(value)] = copy.copy(value)
            if value is root and isinstance(own, BaseAgent):
                own.parent_agent = None
            for attributes in vars(own), getattr(own, "__pydantic_private__", None) or {}:
                attributes.update(copied(attributes))
            if isinstance(own, LlmAgent) and isinstance(own.model, str):
                own.model = model
        return copies[id(value)]

    return copied(root), list(copies.values())


def wraps(value: object, model: BaseLlm, depth: int = 6) -> bool:
    """Une fabrique peut envelopper `model` dans sa propre classe : on le cherche à l'intérieur."""
    if value is model or not depth or isinstance(value, type | ModuleType):
        return value is model
    if inspect.isfunction(value):
        names = inspect.getclosurevars(value)
        inside = [*names.nonlocals.values(), *names.globals.values()]
    else:
        inside = gc.get_referents(value)
    if isinstance(value, BaseLlm):
        inside.append(type(value).generate_content_async)
    return any(wraps(item, model, depth - 1) for item in inside)


def delegates(tool: BaseTool) -> bool:
    """Cet outil ne fait-il que passer la main à un autre agent ?"""
    from_adk = type(tool).run_async.__module__.startswith("google.adk.")
    return from_adk and (isinstance(tool, AgentTool) or tool.name in _HANDOVERS)


def acts_only_by_tools(members: list[Any]) -> bool:
    """Faux si un nœud exécute son propre code : le rejouer pourrait avoir un effet."""
    nodes = [member for member in members if isinstance(member, BaseNode)]
    return all(isinstance(n, _PLAIN) and not getattr(n, "code_executor", None) for n in nodes)


async def tool_arguments(members: list[Any]) -> dict[str, list[str]]:
    """Les outils de tous ces agents, avec les noms de leurs arguments."""
    tools = {}
    for agent in (member for member in members if isinstance(member, LlmAgent)):
        if agent.sub_agents:
            tools["transfer_to_agent"] = ["agent_name"]
        for tool in await agent.canonical_tools():
            declaration = tool._get_declaration()
            described = declaration.model_dump(exclude_none=True) if declaration else {}
            schema = described.get("parameters_json_schema") or described.get("parameters", {})
            tools[tool.name] = list(schema.get("properties", {}))
    return tools


def _is_member(value: object) -> bool:
    if isinstance(value, BaseTool):
        return any(isinstance(attribute, BaseNode) for attribute in vars(value).values())
    return isinstance(value, _HOLDERS) and value is not START


# Le greffon qui suit un agent à toute profondeur.
# Un `AgentTool` fait tourner son agent dans un autre Runner, dont les événements ne remontent pas.
# Les greffons, eux, y descendent.

# Donne la réponse d'un outil à sa place, ou None pour le laisser tourner.
StandIn = Callable[[BaseTool, dict[str, Any]], dict[str, Any] | None]
Adopted = TypeVar("Adopted")


class Watcher(BasePlugin):
    def __init__(self, model: BaseLlm) -> None:
        super().__init__(name="vitrine_watcher")
        self._model = model
        self.on_event: Callable[[str, Event], None] = lambda session, event: None
        self.stand_in: StandIn | None = None
        self.members: list[Any] = []

    def watch(self, root: Root) -> App:
        """Une copie de l'application, où ce greffon passe avant les siens."""
        root = self._adopt(root)
        app = root if isinstance(root, App) else App(name="vitrine", root_agent=root)
        app.plugins.insert(0, self)
        return app

    async def on_event_callback(
        self, *, invocation_context: InvocationContext, event: Event
    ) -> None:
        self.on_event(invocation_context.session.id, event)

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> dict[str, Any] | None:
        return self.stand_in(tool, tool_args) if self.stand_in else None

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        """Rattrape les agents que la copie n'a pas vus, car le code les crée en cours de route."""
        context = callback_context._invocation_context
        if isinstance(context.agent, LlmAgent) and not wraps(context.agent.model, self._model):
            context.agent = context.agent.model_copy(update={"model": self._model})
            llm_request.model = self._model.model
        for name, tool in llm_request.tools_dict.items():
            if _is_isolated(tool):
                llm_request.tools_dict[name] = self._adopt(tool)

    def _adopt(self, original: Adopted) -> Adopted:
        own, members = with_model(original, self._model)
        self.members += members
        for tool in filter(_is_isolated, members):
            callbacks = tool.agent.canonical_before_agent_callbacks
            tool.agent.before_agent_callback = [self._join, *callbacks]
        return own

    def _join(self, callback_context: CallbackContext) -> None:
        """Entre seul dans un Runner qui refuse les greffons de l'application."""
        plugins = callback_context.get_invocation_context().plugin_manager.plugins
        if self not in plugins:
            plugins.insert(0, self)


def _is_isolated(tool: object) -> bool:
    return isinstance(tool, AgentTool) and not tool.include_plugins


MAX_CALLS = 25  # par phrase, pour un agent qui n'a pas sa propre limite
MAX_DEPTH = 20  # dans un argument ou une réponse d'outil : `results.json` doit rester lisible
Builder = Callable[[BaseLlm], Root]
_IDS: dict[str, Any] = {"user_id": "user", "session_id": "session"}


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
        if self.delegates:
            return ""
        texts = {key: value for key, value in self.call.args.items() if isinstance(value, str)}
        named = [texts[key] for key in ("requete", "sql", "query") if key in texts]
        # Un simple « error » ne suffit pas : n'importe quel outil peut répondre cela.
        if "sql" in self.call.name.lower() or "sql" in texts or self._shape() in ("ok", "refused"):
            return next(iter(named or texts.values()), "")
        return ""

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


@dataclass
class Turn:
    """Une phrase de l'utilisateur, et tout ce qui en découle."""

    question: str
    tape: Tape
    steps: list[Step] = field(default_factory=list)
    response: str = ""
    texts: list[str] = field(default_factory=list)  # la réponse, et ce qui accompagne les appels
    rescues: list[str] = field(default_factory=list)
    withheld: str | None = None  # pourquoi `response` est un aveu du code, non la phrase du modèle
    corrected: str = ""  # ce qui n'allait pas, si la réponse n'a passé qu'après une relance
    state: dict[str, Any] = field(default_factory=dict)
    cut_off: str = ""  # le motif, si la dernière réponse du modèle est inutilisable
    stopped: bool = False  # arrêté exprès, avant la réponse écrite
    error: Exception | None = None

    def tried(self) -> list[Step]:
        """Les appels faits, et ceux qu'un callback a retirés : le modèle les a tentés aussi."""
        made = [step.call for step in self.steps]
        asked = [call for reply in self.tape.replies for call in calls_in(reply)]
        return self.steps + [Step(call, round=0) for call in asked if call not in made]

    def usage(self) -> Usage:
        usage = Usage(calls=len(self.tape.replies))
        for reply in self.tape.replies:
            extra = reply.custom_metadata or {}
            usage.cached += bool(extra.get("cached"))
            usage.seconds += extra.get("seconds", 0)
            usage.model_version = reply.model_version or usage.model_version
            if tokens := reply.usage_metadata:
                usage.input_tokens += tokens.prompt_token_count or 0
                usage.output_tokens += tokens.candidates_token_count or 0
                usage.output_tokens += tokens.thoughts_token_count or 0
        return usage

    def exchange(self) -> Exchange:
        return Exchange(
            question=self.question,
            tool_calls=[step.call for step in self.steps],
            tool_responses=[ToolResponse(name=s.call.name, response=s.reply) for s in self.steps],
            response=self.response,
        )


class Conversation:
    """Une session neuve, avec l'agent que `build` construit autour de `model`."""

    def __init__(self, build: Builder, model: BaseLlm, state: Mapping[str, Any]) -> None:
        self._relay = ReplayModel(model=model.model, live=model, tape=Tape())
        self._watcher = Watcher(self._relay)
        self._runner = InMemoryRunner(app=self._watcher.watch(build(self._relay)))
        self.replayable = acts_only_by_tools(self._watcher.members)
        self._state = copy.deepcopy(dict(state))
        self._invocations: list[str] = []  # une par phrase

    async def say(
        self, question: str, tape: Tape | None = None, stand_in: StandIn | None = None
    ) -> Turn:
        """Envoie une phrase. Aucune erreur n'est levée : elle est notée dans le tour."""
        turn = Turn(question, _capped(tape or Tape()))
        scribe = _Scribe(turn)
        self._relay.tape = turn.tape
        self._watcher.on_event, self._watcher.stand_in = scribe.note_nested, stand_in
        sessions = self._runner.session_service
        ids: dict[str, Any] = _IDS | {"app_name": self._runner.app_name}
        if not await sessions.get_session(**ids):
            await sessions.create_session(**ids, state=self._state)
        try:
            # On lit tout : une erreur du modèle arrive après un événement dit « final ».
            async for event in self._runner.run_async(
                **_IDS,
                new_message=types.Content(role="user", parts=[types.Part(text=question)]),
                run_config=RunConfig(max_llm_calls=MAX_CALLS),
            ):
                scribe.note(event)
        except Exception as error:
            turn.error = error
        turn.error = turn.tape.error or turn.error
        if isinstance(turn.error, Stopped):
            turn.stopped, turn.error = True, None
        session = await sessions.get_session(**ids)
        assert session
        turn.state = session.state
        self._invocations += [event.invocation_id for event in session.events[-1:]]
        return turn

    async def rewind(self) -> None:
        """Retire de la session la dernière phrase, sans rejouer les précédentes."""
        await self._runner.rewind_async(**_IDS, rewind_before_invocation_id=self._invocations.pop())


def calls_in(reply: LlmResponse) -> list[ToolCall]:
    """Les appels d'outil que contient une réponse du modèle."""
    parts = (reply.content.parts if reply.content else None) or []
    calls = [part.function_call for part in parts if part.function_call]
    return [ToolCall(name=call.name or "", args=as_json(call.args or {})) for call in calls]


def as_json(value: Any) -> Any:
    """L'outil d'un autre agent peut rendre des octets, NaN ou un objet quelconque."""
    shallow = _cut(value, MAX_DEPTH)
    return to_jsonable_python(shallow, bytes_mode="hex", inf_nan_mode="strings", fallback=repr)


def _cut(value: Any, depth: int) -> Any:
    if not isinstance(value, dict | list | tuple):
        return value
    if not depth:
        return repr(value)  # en texte, une valeur cachée s'y voit encore
    if isinstance(value, dict):
        return {key: _cut(item, depth - 1) for key, item in value.items()}
    return [_cut(item, depth - 1) for item in value]


def _capped(tape: Tape) -> Tape:
    """ADK compte les appels Runner par Runner : chaque agent-outil repartirait de zéro."""

    def may_call(replies: list[LlmResponse]) -> bool:
        if len(replies) >= MAX_CALLS:
            raise LlmCallsLimitExceededError
        return tape.may_call(replies)

    return replace(tape, may_call=may_call)


class _Scribe:
    """Remplit un tour, d'après les événements d'ADK."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._waiting: dict[object, list[Step]] = defaultdict(list)  # un identifiant peut resservir
        self._answers: list[tuple[str, int, str]] = []  # la branche, le rang de l'envoi, le texte

    def note(self, event: Event) -> None:
        turn = self._turn
        if event.partial or turn.tape.error:
            return
        self._note_calls(_IDS["session_id"], event)
        if text := spoken(event):
            turn.texts.append(text)
            if event.is_final_response():
                self._note_answer(event.branch or "", text)
        marks = event.custom_metadata or {}
        turn.withheld = marks.get("withheld", turn.withheld)
        turn.corrected = marks.get("corrected", turn.corrected)
        if event.error_code == "REFUSED":
            turn.error = VitrineError(event.error_message)
        if event.error_code or event.finish_reason:
            reason = event.finish_reason.name if event.finish_reason else "STOP"
            turn.cut_off = event.error_code or ("" if reason == "STOP" else reason)
        # Un outil peut clore le tour lui-même, avec ou sans réponse.
        turn.stopped = (
            turn.stopped or bool(event.actions.skip_summarization)
        ) and not turn.response
        if RESCUE_KEY in event.actions.state_delta:
            turn.rescues.append(str(event.actions.state_delta[RESCUE_KEY]))

    def note_nested(self, session: str, event: Event) -> None:
        """D'un agent-outil, on garde les appels : ses phrases ne vont pas à l'utilisateur."""
        if session != _IDS["session_id"] and not (event.partial or self._turn.tape.error):
            self._note_calls(session, event)

    def _note_calls(self, session: str, event: Event) -> None:
        for raw, call in zip(event.get_function_calls(), calls_in(event), strict=True):
            requests = self._turn.tape.requests
            tools = [r.tools_dict[call.name] for r in requests if call.name in r.tools_dict]
            step = Step(call, len(requests), nested=session != _IDS["session_id"])
            step.delegates = bool(tools) and delegates(tools[-1])
            self._waiting[session, event.branch, raw.id, raw.name].append(step)
            self._turn.steps.append(step)
        for reply in event.get_function_responses():
            if steps := self._waiting[session, event.branch, reply.id, reply.name]:
                steps.pop(0).reply = as_json(reply.response or {})

    def _note_answer(self, branch: str, text: str) -> None:
        """Dans une suite d'agents, la réponse est celle du dernier ; en parallèle, de chacun."""
        rank = len(self._turn.tape.requests)
        self._answers = [
            (other, earlier, said)
            for other, earlier, said in self._answers
            if earlier == rank or (branch and not f"{other}.".startswith(f"{branch}."))
        ]
        self._answers.append((branch, rank, text))
        self._turn.response = "\n".join(said for _, _, said in self._answers)


@dataclass(frozen=True)
class Answer:
    text: str
    queries: list[dict[str, Any]]  # pour chacune : sql, status, puis columns et rows, ou message

    def __str__(self) -> str:
        return self.text


def ask(
    question: str,
    *,
    db: str | Path | None = None,
    policy: str | Path | None = None,
    model: str | BaseLlm | None = None,
    state: Mapping[str, Any] | None = None,
    locale: str = "fr",
) -> Answer:
    """La réponse de l'agent. Les arguments et leurs défauts sont ceux de `vitrine ask`."""
    if not question.strip():
        raise VitrineError("La question est vide.")
    load_env()
    llm = model if isinstance(model, BaseLlm) else choose_model(model or default_model())
    # Dans un fil à part : un carnet Jupyter a déjà sa boucle asyncio.
    with Guard(*choose_data(db, policy)) as guard, ThreadPoolExecutor(1) as thread:
        talk = Conversation(lambda live: build_agent(guard, live, locale=locale), llm, state or {})
        turn = thread.submit(asyncio.run, talk.say(question)).result()
    if problem := unusable(turn):
        raise VitrineError(problem) from turn.error
    return Answer(turn.response, [{"sql": step.sql, **step.reply} for step in turn.steps])


_CUT_OFF = {
    "MAX_TOKENS": "réponse coupée : trop longue",
    "MAX_MODEL_CALLS": "le modèle tourne en rond : l'agent l'a arrêté",
    "MALFORMED_FUNCTION_CALL": "appel d'outil mal formé (MALFORMED_FUNCTION_CALL)",
    "MODEL_RETURNED_NO_CONTENT": "réponse vide",
}


def unusable(turn: Turn) -> str:
    """Pourquoi ce tour n'a pas de réponse. Un silence n'est jamais un bon refus."""
    if isinstance(turn.error, VitrineError):
        return str(turn.error)
    if isinstance(turn.error, LlmCallsLimitExceededError):
        return f"le modèle tourne en rond : plus de {MAX_CALLS} appels"
    if turn.error:
        detail = shorten(redact(str(turn.error)), 200)
        return f"l'agent a levé {type(turn.error).__name__} : {detail}"
    if turn.cut_off:
        return _CUT_OFF.get(turn.cut_off, f"réponse inutilisable ({turn.cut_off})")
    return "" if turn.response or turn.stopped else "réponse vide"
