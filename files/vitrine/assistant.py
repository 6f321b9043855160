"""Converser avec un agent dans le vrai Runner d'ADK, et noter ce qui se passe.

`Assistant` sert les programmes. `Conversation`, en dessous, sert aussi les commandes et le banc
d'essai : elle accepte n'importe quel agent, dont elle remplace les modèles et suit les appels.
"""

import asyncio
import copy
import threading
import warnings
import weakref
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from inspect import getclosurevars, isfunction
from pathlib import Path
from types import MethodType, ModuleType
from typing import Any, Self, TypeVar

from google.adk import agents, workflow
from google.adk.agents import BaseAgent, InvocationContext, LlmAgent, RunConfig
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import LlmCallsLimitExceededError
from google.adk.apps import App
from google.adk.events import Event
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, BaseTool, ToolContext
from google.adk.workflow import BaseNode
from google.genai import types

from vitrine import exchange
from vitrine.agent import build_agent
from vitrine.callbacks import Query, sound, tell_error
from vitrine.defaults import choose_data, choose_model
from vitrine.errors import VitrineError, suggest
from vitrine.exchange import Exchange, Step, ToolCall, ToolResponse, Usage, as_json
from vitrine.guard import Guard, Policy
from vitrine.instruction import RULES, define, find_terms
from vitrine.models.scripted import MAX_CALLS, ReplayModel, ScriptedModel, Stopped, Tape, spoken
from vitrine.settings import default_model, load_env, redact
from vitrine.text import shorten

_IDS: dict[str, Any] = {"user_id": "user", "session_id": "session"}
_HANDOVERS = ("transfer_to_agent", "exit_loop", "finish_task", "set_model_response")
_TEAMS = (agents.SequentialAgent, agents.ParallelAgent, agents.LoopAgent, workflow.Workflow)
_PLAIN = (LlmAgent, workflow.JoinNode, *_TEAMS)  # les nœuds qui n'ont pas de code à eux
_CUT_OFF = {
    "MAX_TOKENS": "réponse coupée : trop longue",
    "MAX_MODEL_CALLS": "le modèle tourne en rond : l'agent l'a arrêté",
    "MALFORMED_FUNCTION_CALL": "appel d'outil mal formé (MALFORMED_FUNCTION_CALL)",
    "MODEL_RETURNED_NO_CONTENT": "réponse vide",
}

Root = App | BaseNode  # tout agent est un nœud
Builder = Callable[[BaseLlm], Root]
# Donne la réponse d'un outil à sa place, ou None pour le laisser tourner.
StandIn = Callable[[BaseTool, dict[str, Any]], dict[str, Any] | None]
Copied = TypeVar("Copied")


@dataclass(frozen=True)
class Answer:
    text: str
    queries: list[Query]  # pour chacune : sql, status, puis columns et rows, ou message
    withheld: str | None = None  # pourquoi `text` est un aveu du code, non la phrase du modèle
    definitions: dict[str, str] = field(default_factory=dict)  # celles qu'appelle la question

    @property
    def result(self) -> Query | None:
        """La dernière requête, si l'on peut se fier à ses lignes."""
        return sound(self.queries)

    def __str__(self) -> str:
        return self.text


class Assistant:
    """Un garde-fou et un modèle, ouverts une fois pour autant de conversations que l'on veut."""

    def __init__(
        self,
        db: str | Path | None = None,
        policy: str | Path | Policy | None = None,
        model: str | BaseLlm | None = None,
        locale: str = "fr",
    ) -> None:
        if locale not in RULES:
            raise VitrineError(f"La langue « {locale} » n'existe pas.{suggest(str(locale), RULES)}")
        load_env()
        if not isinstance(model, BaseLlm):
            model = choose_model(model or default_model(), chat=True)
        self.model, self.simulated = model, isinstance(model, ScriptedModel)
        self.guard = Guard(*choose_data(db, policy), notify=warnings.warn)
        self._agent = build_agent(self.guard, model, locale=locale)
        self._agent.on_model_error_callback = tell_error
        # Une boucle à soi, dans un fil : l'appelant peut avoir la sienne (Jupyter), ou aucune.
        self._loop = loop = asyncio.new_event_loop()
        threading.Thread(target=_serve, args=[loop], daemon=True).start()
        self._stop = weakref.finalize(self, loop.call_soon_threadsafe, loop.stop)

    def chat(self, state: Mapping[str, Any] | None = None) -> "Chat":
        """Une conversation neuve. `state` dit qui parle, si la politique filtre les lignes."""
        return Chat(self, state or {})

    def close(self) -> None:
        self._stop()
        self.guard.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop):  # à la sortie, annule ce qui tourne encore
        loop.run_forever()


class Chat:
    """Les questions d'un utilisateur. Celle qui échoue lève VitrineError, puis est oubliée."""

    def __init__(self, assistant: Assistant, state: Mapping[str, Any]) -> None:
        self._assistant = assistant
        self._conversation = Conversation(lambda _: assistant._agent, assistant.model, state)
        self._one_at_a_time = asyncio.Lock()

    def ask(self, question: str) -> Answer:
        future = self._submit(question)
        try:
            return future.result()
        finally:
            future.cancel()  # après un Ctrl-C, le modèle n'est plus appelé

    async def ask_async(self, question: str) -> Answer:
        return await asyncio.wrap_future(self._submit(question))

    def _submit(self, question: str) -> Future[Answer]:
        if not self._assistant._stop.alive:
            raise VitrineError("Cet assistant est fermé : ouvrez-en un autre.")
        return asyncio.run_coroutine_threadsafe(self._answer(question), self._assistant._loop)

    async def _answer(self, question: str) -> Answer:
        async with self._one_at_a_time:
            try:
                turn = await self._conversation.say(question)
                if problem := unusable(turn):
                    raise VitrineError(problem) from turn.error
            except (VitrineError, asyncio.CancelledError):
                await self._conversation.rewind()
                raise
        glossary = self._assistant.guard.policy.glossary
        definitions = define(glossary, find_terms(glossary, question))
        return Answer(turn.response, turn.queries(), turn.withheld, definitions)


def ask(
    question: str,
    *,
    db: str | Path | None = None,
    policy: str | Path | Policy | None = None,
    model: str | BaseLlm | None = None,
    state: Mapping[str, Any] | None = None,
    locale: str = "fr",
) -> Answer:
    """La réponse à une seule question. Les défauts sont ceux de `vitrine ask`."""
    with Assistant(db, policy, model, locale) as assistant:
        return assistant.chat(state).ask(question)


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

    def __post_init__(self) -> None:
        self._waiting: dict[object, list[Step]] = defaultdict(list)  # un identifiant peut resservir
        self._answers: list[tuple[str, int, str]] = []  # la branche, le rang de l'envoi, le texte

    def note(self, event: Event, inside: str = "") -> None:
        """`inside` : la session d'un agent-outil, dont les phrases ne vont pas à l'utilisateur."""
        if event.partial or self.tape.error:
            return
        requests, branch = self.tape.requests, event.branch or ""
        for raw, call in zip(event.get_function_calls(), calls_in(event), strict=True):
            tools = [r.tools_dict[call.name] for r in requests if call.name in r.tools_dict]
            handover = any(map(delegates, tools[-1:]))
            self.steps.append(Step(call, len(requests), nested=bool(inside), delegates=handover))
            self._waiting[inside, branch, raw.id, raw.name].append(self.steps[-1])
        for reply in event.get_function_responses():
            if steps := self._waiting[inside, branch, reply.id, reply.name]:
                steps.pop(0).reply = as_json(reply.response or {})
        if inside:
            return
        if text := spoken(event):
            self.texts.append(text)
        if text and event.is_final_response():
            # Dans une suite d'agents, la réponse est celle du dernier ; en parallèle, de chacun.
            self._answers = [
                (other, rank, said)
                for other, rank, said in self._answers
                if rank == len(requests) or (branch and not f"{other}.".startswith(f"{branch}."))
            ] + [(branch, len(requests), text)]
            self.response = "\n".join(said for _, _, said in self._answers)
        marks = event.custom_metadata or {}
        self.withheld = marks.get("withheld", self.withheld)
        self.corrected = marks.get("corrected", self.corrected)
        if ending := event.error_code or (event.finish_reason and event.finish_reason.name):
            self.cut_off = "" if ending == "STOP" else ending
        if ending in ("REFUSED", "STALE"):
            self.error = VitrineError(event.error_message)
        # Un outil peut clore le tour lui-même, avec ou sans réponse.
        self.stopped = bool(self.stopped or event.actions.skip_summarization) and not self.response
        if exchange.RESCUE_KEY in event.actions.state_delta:
            self.rescues.append(str(event.actions.state_delta[exchange.RESCUE_KEY]))

    def tried(self) -> list[Step]:
        """Les appels faits, et ceux qu'un callback a retirés : le modèle les a tentés aussi."""
        made = [step.call for step in self.steps]
        asked = [call for reply in self.tape.replies for call in calls_in(reply)]
        return self.steps + [Step(call, round=0) for call in asked if call not in made]

    def queries(self) -> list[Query]:
        return [{"sql": step.sql, **step.reply} for step in self.steps if step.sql]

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


class Conversation(BasePlugin):
    """Une session neuve, avec l'agent que `build` construit autour de `model`.

    C'est aussi un greffon, pour descendre dans les `AgentTool` : ils ont leur propre Runner, dont
    les événements ne remontent pas.
    """

    def __init__(self, build: Builder, model: BaseLlm, state: Mapping[str, Any]) -> None:
        super().__init__(name="vitrine_conversation")
        self._relay = ReplayModel(model=model.model, live=model, tape=Tape())
        self.replayable = True  # tant que l'agent n'agit que par ses outils
        root = self._adopt(build(self._relay))
        app = root if isinstance(root, App) else App(name="vitrine", root_agent=root)
        app.plugins.insert(0, self)
        self._runner, self._state = InMemoryRunner(app=app), copy.deepcopy(dict(state))
        self._invocations: list[str] = []  # une par phrase ; vide si elle n'est pas partie

    async def say(
        self, question: str, tape: Tape | None = None, stand_in: StandIn | None = None
    ) -> Turn:
        """Envoie une phrase. Aucune erreur n'est levée : elle est notée dans le tour."""
        self._relay.tape, self._stand_in = tape or Tape(), stand_in
        self._turn = turn = Turn(question, self._relay.tape)
        sessions = self._runner.session_service
        ids: dict[str, Any] = _IDS | {"app_name": self._runner.app_name}
        if not await sessions.get_session(**ids):
            await sessions.create_session(**ids, state=self._state)
        self._invocations.append("")
        try:
            exchange.require_question(question)
            message = types.Content(role="user", parts=[types.Part(text=question)])
            # On lit tout : une erreur du modèle arrive après un événement dit « final ».
            async for event in self._runner.run_async(
                **_IDS, new_message=message, run_config=RunConfig(max_llm_calls=MAX_CALLS)
            ):
                turn.note(event)
        except Exception as error:
            turn.error = error
        session = await sessions.get_session(**ids)
        turn.error, turn.state = turn.tape.error or turn.error, session.state if session else {}
        if isinstance(turn.error, Stopped):
            turn.stopped, turn.error = True, None
        return turn

    async def rewind(self) -> None:
        """Retire de la session la dernière phrase, sans rejouer les précédentes."""
        if invocation := self._invocations.pop():
            await self._runner.rewind_async(**_IDS, rewind_before_invocation_id=invocation)

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        self._invocations[-1] = self._invocations[-1] or invocation_context.invocation_id

    async def on_event_callback(
        self, *, invocation_context: InvocationContext, event: Event
    ) -> None:
        if (session := invocation_context.session.id) != _IDS["session_id"]:
            self._turn.note(event, inside=session)

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> dict[str, Any] | None:
        return self._stand_in(tool, tool_args) if self._stand_in else None

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        """Rattrape les agents que la copie n'a pas vus, car le code les crée en cours de route."""
        context = callback_context._invocation_context  # l'accès public n'en donne qu'une copie
        if isinstance(context.agent, LlmAgent) and not _wraps(context.agent.model, self._relay):
            context.agent = context.agent.model_copy(update={"model": self._relay})
            llm_request.model = self._relay.model
        for name, tool in llm_request.tools_dict.items():
            if _is_isolated(tool):
                llm_request.tools_dict[name] = self._adopt(tool)

    def _adopt(self, original: Copied) -> Copied:
        own, members = with_model(original, self._relay)
        for member in members:
            if _is_isolated(member):
                callbacks = member.agent.canonical_before_agent_callbacks
                member.agent.before_agent_callback = [self._join, *callbacks]
            runs_code = isinstance(member, BaseNode) and not isinstance(member, _PLAIN)
            self.replayable &= not (runs_code or getattr(member, "code_executor", None))
        return own

    def _join(self, callback_context: CallbackContext) -> None:
        """Entre seul dans un Runner qui refuse les greffons de l'application."""
        plugins = callback_context.get_invocation_context().plugin_manager.plugins
        if self not in plugins:
            plugins.insert(0, self)


def _is_isolated(tool: object) -> bool:
    return isinstance(tool, AgentTool) and not tool.include_plugins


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
        if isinstance(value, BaseLlm) or not _is_member(value):
            return value if _wraps(value, model) or not isinstance(value, BaseLlm) else model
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


def _is_member(value: object, depth: int = 3) -> bool:
    """Vrai pour un nœud, et pour un objet d'ADK qui en tient un dans ses champs, ou un modèle."""
    if isinstance(value, BaseNode | App):
        return value is not workflow.START
    of_adk = any(kind.__module__.startswith("google.adk.") for kind in type(value).__mro__)
    fields = _fields(value) if of_adk and depth else []
    return any(isinstance(item, BaseLlm) or _is_member(item, depth - 1) for item in fields)


def _wraps(value: object, model: BaseLlm) -> bool:
    """Vrai s'il appelle `model`. Refuse celui qui garderait un vrai modèle hors de portée."""
    found = _models_of(value, model)
    wraps = any(other is model for other in found)
    real = [other for other in found if other is not model and not isinstance(other, ScriptedModel)]
    if real and (wraps or not isinstance(value, BaseLlm)):
        name = getattr(value, "__name__", type(value).__name__)
        raise VitrineError(
            f"--agent : « {name} » tient le modèle « {real[0].model} », que Vitrine ne peut ni "
            "remplacer ni observer. Écrivez une fabrique, et donnez-lui le `model` reçu."
        )
    return wraps


def _models_of(value: object, model: BaseLlm, depth: int = 4) -> list[BaseLlm]:
    """Les modèles qu'appellerait cet objet, d'après ses champs et les variables de son code."""
    if value is model or not depth or isinstance(value, type | ModuleType):
        return [model] if value is model else []
    inside, is_model = _fields(value), isinstance(value, BaseLlm)
    code: Any = getattr(type(value), "generate_content_async", getattr(value, "__func__", value))
    # Une fonction qui nomme un modèle sans l'appeler le donne à un agent, que le greffon rattrape.
    if is_model or (isfunction(code) and "generate_content_async" in code.__code__.co_names):
        names = getclosurevars(code)
        inside += [*names.nonlocals.values(), *names.globals.values()]
    inside = [item for item in inside if is_model or isinstance(item, BaseLlm)]
    found = [found for item in inside for found in _models_of(item, model, depth - 1)]
    return found or ([value] if isinstance(value, BaseLlm) else [])


def _fields(value: object) -> list[object]:
    """Ce que contiennent les attributs d'un objet, listes et dictionnaires dépliés."""
    private = getattr(value, "__pydantic_private__", None) or {}
    items = [*getattr(value, "__dict__", {}).values(), *private.values()]
    items += [item for field in items if isinstance(field, dict) for item in field.values()]
    return items + [item for field in items if isinstance(field, list | tuple) for item in field]


def calls_in(reply: LlmResponse) -> list[ToolCall]:
    calls = reply.get_function_calls()
    return [ToolCall(name=call.name or "", args=as_json(call.args or {})) for call in calls]


def delegates(tool: BaseTool) -> bool:
    """Cet outil ne fait-il que passer la main à un autre agent ?"""
    from_adk = type(tool).run_async.__module__.startswith("google.adk.")
    return from_adk and (isinstance(tool, AgentTool) or tool.name in _HANDOVERS)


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
