"""Jouer un cas : rejouer sa conversation figée et ses appels imposés, puis la phrase testée."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from google.adk.models import BaseLlm, LlmResponse

from vitrine.errors import VitrineError
from vitrine.evaluation.cases.case import Case
from vitrine.evaluation.cases.history import FrozenTurn, History, as_replies, thinking_mode
from vitrine.evaluation.cases.patterns import call_matches
from vitrine.evaluation.results import ToolCall
from vitrine.evaluation.runner.conversation import Conversation, Step, Turn, calls_in
from vitrine.evaluation.runner.copies import is_copy, signature
from vitrine.evaluation.runner.tested_agent import AgentUnderTest
from vitrine.guard import Guard
from vitrine.models.replay import Tape
from vitrine.text import plain, plural, shorten

MAX_LOOKS = 3
_DECLINES = re.compile(r"\b(ne|pas|aucune?|impossible|desolee?|no|not|cannot|unable|sorry)\b|n't")


@dataclass
class Transcript:
    turn: Turn  # la phrase testée, sans les appels imposés
    history: list[Turn] = field(default_factory=list)
    given: list[Step] = field(default_factory=list)
    decision: list[ToolCall] = field(default_factory=list)  # les appels que `calls` juge
    stale: str = ""  # pourquoi la conversation figée ne se rejoue plus
    wrote: bool = False  # la base a changé pendant l'essai
    replayable: bool = False  # l'agent n'agit que par ses outils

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


async def run_case(case: Case, tested: AgentUnderTest, guard: Guard, model: BaseLlm) -> Transcript:
    """Pose la question du cas à un agent neuf."""
    transcript = Transcript(Turn(case.question, Tape()))
    try:
        with tested.stage(guard) as (build, db):
            before, conversation = signature(db), Conversation(build, model, case.state)
            transcript = await _converse(case, conversation, tested.read_only)
            transcript.replayable = conversation.replayable
            transcript.wrote = signature(db) != before and not is_copy(db, of=guard.db)
            transcript.turn.state |= tested.data()
    except VitrineError as error:  # la fabrique ou un crochet : seul cet essai est perdu
        transcript.turn.error = error
    if tested.on_turn:
        tested.on_turn(transcript.turn)
    return transcript


async def _converse(
    case: Case, conversation: Conversation, read_only: Collection[str]
) -> Transcript:
    history, stale = await replay(case.history or History(), conversation)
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
        return len(replies) <= MAX_LOOKS and all(is_look(calls_in(reply)) for reply in replies)

    loose = case.ignore_args or any(branch.ignore_args for branch in case.expect.branches())
    turn = await conversation.say(case.question, Tape(as_replies(case.given), may_call))
    given = [step for step in turn.steps if step.round <= len(case.given)]
    turn.steps = turn.steps[len(given) :]
    last = len(turn.tape.served) + len(turn.tape.replies)
    decision = [step.call for step in turn.steps if step.round == last and not step.nested]
    return Transcript(turn, history, given, decision)


async def replay(history: History, conversation: Conversation) -> tuple[list[Turn], str]:
    """Rejoue les phrases avec le code d'aujourd'hui. Rend aussi ce qui périme l'historique."""
    turns = []
    for number, frozen in enumerate(history.turns, 1):
        turn = await conversation.say(frozen.user, Tape(frozen.served, lambda replies: False))
        turns.append(turn)
        if turn.error:  # un agent qui plante est en échec : son historique n'y est pour rien
            break
        if cause := _staleness(frozen, turn.tape) or _lost_result(frozen, turn):
            return turns, f"phrase {number} (« {shorten(frozen.user, 60)} ») : {cause}"
    return turns, ""


def freeze(turn: Turn) -> FrozenTurn:
    """Ce qu'il faut garder d'un tour pour le rejouer."""
    kept = ("content", "finish_reason", "error_code", "model_version")
    replies = [
        LlmResponse(**{key: getattr(reply, key) for key in kept}) for reply in turn.tape.replies
    ]
    thinking = [thinking_mode(request) for request in turn.tape.requests]
    statuses = [step.status for step in turn.steps]
    return FrozenTurn(user=turn.question, replies=replies, thinking=thinking, statuses=statuses)


def _staleness(frozen: FrozenTurn, tape: Tape) -> str:
    asked, recorded = len(tape.requests), len(frozen.served)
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
        figures = {*re.findall(r"\d+", turn.response)} - {*re.findall(r"\d+", frozen.user)}
        declines = _DECLINES.search(plain(turn.response)) and not figures
        worked = [] if declines else [step for step in turn.steps if step.status][-1:]
    for step in worked:
        if step.status in ("refused", "error"):
            return f"« {shorten(step.sql, 60)} » ne passe plus ({shorten(step.reply['message'])})"
    return ""
