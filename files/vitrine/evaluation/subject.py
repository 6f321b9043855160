"""L'agent à tester : le charger, lui faire jouer un cas, et en garder la transcription."""

import asyncio
import importlib
import inspect
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.tools import BaseTool

from vitrine.agent import build_agent
from vitrine.answer.prose import declines
from vitrine.assistant import (
    Builder,
    Conversation,
    Root,
    Turn,
    calls_in,
    delegates,
    tool_arguments,
    unusable,
    with_model,
)
from vitrine.errors import VitrineError, suggest
from vitrine.evaluation.cases import Case
from vitrine.evaluation.history import FrozenTurn, History, as_part, call_matches, thinking_mode
from vitrine.evaluation.world import World, is_copy, signature
from vitrine.exchange import Step, ToolCall, as_json
from vitrine.guard import Guard
from vitrine.models.scripted import NO_MODEL, ScriptedModel, Tape, asked_again, reply_of, spoken
from vitrine.settings import redact
from vitrine.text import plural, shorten

MAX_LOOKS = 3
Seen = dict[tuple[str, object], object]  # ce qui a été lu ou écrit, par genre et par rang


@dataclass(frozen=True)
class Subject:
    """Sans `agent` ni `factory`, c'est l'agent de Vitrine."""

    agent: Root | None = None
    factory: Callable[..., Any] | None = None
    locale: str = "fr"
    # Les crochets facultatifs du module de l'agent.
    reset: Callable[[], object] | None = None
    snapshot: Callable[[], Mapping[str, Any]] | None = None
    read_only: Collection[str] = ("executer_sql",)
    name: str = ""  # tel que `--agent` l'a reçu

    @property
    def is_foreign(self) -> bool:
        return bool(self.agent or self.factory)

    @contextmanager
    def stage(self, world: World, twin: World | None = None) -> Iterator[tuple[Builder, Path]]:
        """De quoi construire l'agent sur des données neuves, et le fichier qu'il peut atteindre."""
        if self.reset:
            _call(self.reset)
        # Rien n'oblige une fabrique à passer par le garde-fou : elle reçoit une copie à abîmer.
        with (twin or world).lend() if self.factory else nullcontext(world.guard.db) as db:
            yield partial(self._build, guard=world.guard, db=db), db

    async def tools(self, world: World) -> dict[str, list[str]]:
        """Ses outils, et leurs arguments. Un crochet mal écrit échoue ici, avant de dépenser."""
        with self.stage(world) as (build, _):
            tools = await tool_arguments(with_model(build(NO_MODEL), NO_MODEL)[1])
            self.data()
        for name in sorted({*self.read_only} - {*tools, "executer_sql"}):
            problem = f"l'agent n'a pas d'outil « {name} ».{suggest(name, tools)}"
            raise VitrineError(f"READ_ONLY_TOOLS : {problem}")
        return tools

    def may_rerun(self, step: Step) -> bool:
        """Rejouer un outil inconnu pourrait, par exemple, renvoyer un courriel."""
        return bool(step.status) or step.call.name in self.read_only

    def data(self) -> dict[str, Any]:
        """Ce que le crochet `snapshot` dit des données de l'agent."""
        data = _call(self.snapshot) if self.snapshot else {}
        if not isinstance(data, Mapping):
            raise VitrineError("--agent : snapshot() doit rendre un dictionnaire.")
        return dict(data)

    def _build(self, model: BaseLlm, guard: Guard, db: Path) -> Root:
        if not self.factory:
            return self.agent or build_agent(guard, model, locale=self.locale)
        root = _call(self.factory, model=model, db=db, policy=guard.policy)
        if not isinstance(root, Root):
            raise VitrineError(f"La fabrique rend un {type(root).__name__}, pas un agent d'ADK.")
        return root


@dataclass
class Transcript:
    """Tout ce que l'agent a lu, fait et dit pendant un essai."""

    turn: Turn  # la phrase testée, sans les appels imposés
    history: list[Turn] = field(default_factory=list)
    given: list[Step] = field(default_factory=list)
    decision: list[ToolCall] = field(default_factory=list)  # les appels que `calls` juge
    stale: str = ""  # pourquoi la conversation figée ne se rejoue plus
    wrote: bool = False  # la base a changé pendant l'essai
    replayable: bool = False  # l'agent n'agit que par ses outils

    @property
    def turns(self) -> list[Turn]:
        return [*self.history, self.turn]

    def summary(self) -> dict[str, Any]:
        """Ce que `results.json` en garde."""
        return self.turn.exchange().model_dump() | {
            "history": [turn.exchange() for turn in self.history],
            "given": Turn("", Tape(), self.given).exchange() if self.given else None,
            "usage": self.turn.usage(),
        }

    def all_steps(self) -> list[Step]:
        earlier = [step for turn in self.history for step in turn.steps]
        return [*earlier, *self.given, *self.turn.steps]

    def ok_steps(self) -> list[Step]:
        """Les requêtes qui ont abouti, depuis le début de la conversation."""
        return [step for step in self.all_steps() if step.status == "ok"]

    def seen(self) -> Seen:
        """Ce que l'on compare d'un rejeu à l'autre."""
        kinds: dict[str, Sequence[object]] = {
            "une réponse d'outil": [(step.call, step.reply) for step in self.all_steps()],
            "un envoi au modèle": [_prose(r) for turn in self.turns for r in turn.tape.requests],
            "la réponse": [text for turn in self.turns for text in turn.texts],
        }
        return {(kind, rank): item for kind in kinds for rank, item in enumerate(kinds[kind])}


async def play(case: Case, model: BaseLlm, world: World, subject: Subject) -> Transcript:
    """Pose la question du cas à un agent neuf."""
    transcript = Transcript(Turn(case.question, Tape()))
    try:
        with subject.stage(world) as (build, db):
            before, conversation = signature(db), Conversation(build, model, case.state)
            transcript = await _converse(case, conversation, subject.read_only)
            transcript.replayable = conversation.replayable
            transcript.wrote = signature(db) != before and not is_copy(db, of=world.guard.db)
            transcript.turn.state |= subject.data()
    except VitrineError as error:  # la fabrique ou un crochet : seul cet essai est perdu
        transcript.turn.error = error
    return transcript


async def _converse(
    case: Case, conversation: Conversation, read_only: Collection[str]
) -> Transcript:
    history, stale = await _replay(case.history or History(), conversation)
    error = history[-1].error if history else None
    if stale or error:
        return Transcript(Turn(case.question, Tape(), error=error), history, stale=stale)
    if not case.given:
        turn = await conversation.say(case.question)
        return Transcript(turn, history, decision=[s.call for s in turn.steps if not s.nested])

    def is_look(calls: list[ToolCall]) -> bool:
        """Consulter les données avant de décider n'est pas encore décider."""
        expected = case.expected_calls()
        return all(
            call.name in read_only and not any(call_matches(e, call, loose) for e in expected)
            for call in calls
        )

    def may_call(replies: list[LlmResponse]) -> bool:
        looks = [calls for calls in map(calls_in, replies) if calls]
        return len(looks) <= MAX_LOOKS and all(map(is_look, looks))

    loose = case.ignore_args or any(branch.ignore_args for branch in case.expect.branches())
    imposed = [reply_of(as_part(call)) for call in case.given]
    turn = await conversation.say(case.question, Tape(imposed, may_call))
    given = [step for step in turn.steps if step.round <= len(case.given)]
    turn.steps = turn.steps[len(given) :]
    last = len(turn.tape.served) + len(turn.tape.replies)
    decision = [step.call for step in turn.steps if step.round == last and not step.nested]
    return Transcript(turn, history, given, decision)


async def _replay(history: History, conversation: Conversation) -> tuple[list[Turn], str]:
    """Rejoue les phrases avec le code d'aujourd'hui. Rend aussi ce qui périme l'historique."""
    turns = []
    for number, frozen in enumerate(history.turns, 1):
        turn = await conversation.say(frozen.user, Tape(frozen.served, lambda replies: False))
        turns.append(turn)
        if turn.error:  # un agent qui plante est en échec : son historique n'y est pour rien
            break
        if cause := _lost_result(frozen, turn) or _staleness(frozen, turn.tape):
            return turns, f"phrase {number} (« {shorten(frozen.user, 60)} ») : {cause}"
    return turns, ""


def _staleness(frozen: FrozenTurn, tape: Tape) -> str:
    asked, recorded = len(tape.requests), len(frozen.served)
    if asked > recorded and asked_again(tape.requests[-1]):
        return "l'agent ne montrerait plus la réponse enregistrée : il relance le modèle"
    if asked != recorded:
        today = "1 de plus" if asked > recorded else f"{recorded - asked} de moins"
        return f"{plural(recorded, 'réponse')} dans l'historique, le code en demande {today}"
    for request, before in zip(tape.requests, frozen.thinking, strict=False):
        if (now := thinking_mode(request)) != before:
            change = f"{before or 'par défaut'} à l'enregistrement, {now or 'par défaut'} ici"
            return f"le mode de réflexion a changé ({change})"
    for request, reply in zip(tape.requests, frozen.served, strict=True):
        for call in calls_in(reply):
            if call.name not in request.tools_dict:
                return f"l'agent n'a pas d'outil « {call.name} »"
    return ""


def _lost_result(frozen: FrozenTurn, turn: Turn) -> str:
    """La réponse enregistrée ne doit pas reposer sur une requête qui ne passe plus."""
    if frozen.statuses:
        pairs = zip(turn.steps, frozen.statuses, strict=False)
        worked = [step for step, before in pairs if before == "ok"]
    else:  # un historique qui ne le dit pas : la dernière a abouti, sauf si la réponse décline
        declined = any(declines(spoken(reply)) for reply in frozen.served[-1:])
        worked = [] if declined else [step for step in turn.steps if step.status][-1:]
    for step in worked:
        if step.status in ("refused", "error"):
            return f"« {shorten(step.sql, 60)} » ne passe plus ({shorten(step.reply['message'])})"
    return ""


def rerun(
    first: Transcript, case: Case, world: World, subject: Subject, twin: World | None = None
) -> Seen:
    """Rejoue un essai avec les mêmes réponses de modèle, sur sa base ou sur une jumelle."""
    left = first.all_steps()

    def stand_in(tool: BaseTool, args: dict[str, Any]) -> dict[str, Any] | None:
        """Un outil que l'on ne relance pas redonne sa réponse de la première fois."""
        call = ToolCall(name=tool.name, args=as_json(args))
        step = next((step for step in left if step.call == call), Step(call, round=0))
        if step in left:
            left.remove(step)
        return None if delegates(tool) or subject.may_rerun(step) else dict(step.reply)

    async def converse(conversation: Conversation) -> list[Turn]:
        return [
            await conversation.say(
                turn.question, Tape(turn.tape.served + turn.tape.replies, lambda _: False), stand_in
            )
            for turn in first.turns
            if turn.tape.requests or turn.texts
        ]

    with subject.stage(world, twin) as (build, _):
        turns = asyncio.run(converse(Conversation(build, NO_MODEL, case.state)))
    return Transcript(turns[-1], turns[:-1]).seen() if turns else {}


def _prose(request: LlmRequest) -> object:
    """Un envoi, sans les identifiants d'appel, qu'ADK tire au sort."""
    parts = [part for content in request.contents for part in content.parts or []]
    results = [as_json(part.function_response.response) for part in parts if part.function_response]
    return request.config.system_instruction, request.config.tools, [p.text for p in parts], results


class Recorder:
    """Une conversation que l'on fige à mesure : `history` garde les tours qui ont abouti."""

    def __init__(
        self, subject: Subject, guard: Guard, model: BaseLlm, state: Mapping[str, Any]
    ) -> None:
        simulated = isinstance(model, ScriptedModel)
        self.history = History(model=model.model, simulated=simulated, state=dict(state))
        self._subject, self._guard, self._model = subject, guard, model
        self._conversation: Conversation | None = None
        self._stack = ExitStack()

    async def say(self, sentence: str) -> Turn:
        self._conversation = self._conversation or await self._resume()
        turn = await self._conversation.say(sentence)
        if unusable(turn):
            await self._forget_last()
        else:
            self.history.turns.append(_freeze(turn))
        return turn

    async def undo(self) -> None:
        if self.history.turns:
            self.history.turns.pop()
            await self._forget_last()

    def close(self) -> None:
        """Oublie la session : la phrase suivante repartira de l'historique."""
        self._conversation = None
        self._stack.close()

    async def _forget_last(self) -> None:
        # Sans `reset`, rejouer les phrases précédentes doublerait les effets de leurs outils.
        if self._subject.reset:
            self.close()
        elif self._conversation:
            await self._conversation.rewind()

    async def _resume(self) -> Conversation:
        world = self._stack.enter_context(closing(World(self._guard)))
        build, _ = self._stack.enter_context(self._subject.stage(world))
        conversation = Conversation(build, self._model, self.history.state)
        _, stale = await _replay(self.history, conversation)
        if stale:
            raise VitrineError(f"L'agent ne rejoue pas la conversation à l'identique : {stale}.")
        return conversation


def _freeze(turn: Turn) -> FrozenTurn:
    """Ce qu'il faut garder d'un tour pour le rejouer."""
    kept = ("content", "finish_reason", "error_code", "model_version")
    replies = [
        LlmResponse(**{key: getattr(reply, key) for key in kept}) for reply in turn.tape.replies
    ]
    thinking = [thinking_mode(request) for request in turn.tape.requests]
    statuses = [step.status for step in turn.steps]
    return FrozenTurn(user=turn.question, replies=replies, thinking=thinking, statuses=statuses)


def load_agent(name: str | None, locale: str = "fr") -> Subject:
    """Importe `module:nom` depuis le dossier de travail, ou un dossier d'agent d'ADK."""
    if name is None:
        return Subject(locale=locale)
    load = _from_folder if name and Path(name).is_dir() else _from_module
    try:
        target, hooks = load(name)
    except VitrineError:
        raise
    except ModuleNotFoundError as error:
        raise VitrineError(f"--agent : le module « {error.name} » est introuvable.") from error
    except Exception as error:
        raise VitrineError(f"--agent : importer « {name} » lève {_describe(error)}") from error
    is_agent = isinstance(target, Root)
    if not is_agent and not callable(target):
        kinds = "ni un LlmAgent, ni un workflow, ni une App, ni une fabrique"
        raise VitrineError(f"--agent : « {name} » n'est {kinds}.")
    read_only = getattr(hooks, "READ_ONLY_TOOLS", ())
    if not isinstance(read_only, list | tuple | set | frozenset):
        raise VitrineError("--agent : READ_ONLY_TOOLS doit être une liste de noms d'outil.")
    return Subject(
        agent=target if is_agent else None,
        factory=None if is_agent else target,
        reset=getattr(hooks, "reset", None),
        snapshot=getattr(hooks, "snapshot", None),
        read_only={"executer_sql", *(getattr(t, "__name__", str(t)) for t in read_only)},
        name=name,
    )


def _from_folder(name: str) -> tuple[Any, object]:
    """L'agent que lancerait `adk run`, et le module où chercher ses crochets."""
    from google.adk.cli.utils.agent_loader import AgentLoader

    folder = Path(name).resolve()
    try:
        root = AgentLoader(str(folder.parent)).load_agent(folder.name)
    except ValueError as error:
        if "root_agent" not in str(error):
            raise
        problem = "ne définit ni « root_agent » ni « app », dans agent.py ou root_agent.yaml"
        raise VitrineError(f"--agent : le dossier « {name} » {problem}.") from error
    return root, sys.modules.get(f"{folder.name}.agent") or sys.modules.get(folder.name)


def _from_module(name: str) -> tuple[Any, object]:
    path, _, attribute = name.rpartition(":")
    if not path or not attribute:
        raise VitrineError(f"--agent attend « module:nom » ou un dossier, pas « {name} ».")
    # Un chemin de fichier convient aussi. On importe de préférence depuis le dossier de travail.
    *folders, last = Path(path.removesuffix(".py").replace("\\", "/")).parts
    inside = all(map(str.isidentifier, folders))
    sys.path.insert(0, str(Path.cwd() if inside else Path(*folders).resolve()))
    module = importlib.import_module(".".join([*folders, last]) if inside else last)
    if (target := getattr(module, attribute, None)) is None:
        hint = suggest(attribute, (key for key in vars(module) if not key.startswith("_")))
        raise VitrineError(f"--agent : « {path} » ne définit pas « {attribute} ».{hint}")
    return target, module


def _call(function: Callable[..., Any], **arguments: Any) -> Any:
    """Appelle une fabrique ou un crochet ; son erreur devient une phrase."""
    call = f"{getattr(function, '__name__', function)}({', '.join(arguments)})"
    if inspect.iscoroutinefunction(function):
        raise VitrineError(f"--agent : {call} doit être une fonction ordinaire, sans « async ».")
    try:
        return function(**arguments)
    except VitrineError:
        raise
    except Exception as error:
        raise VitrineError(f"--agent : l'appel {call} lève {_describe(error)}") from error


def _describe(error: Exception) -> str:
    return f"{type(error).__name__} : {redact(str(error))}"
