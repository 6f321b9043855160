"""Le correcteur, l'agent et un juge face à des tours étiquetés par un modèle.

    python benchmarks/graded_turns.py tests/evaluation/graded_turns/*.jsonl [--judge MODÈLE]

Les requêtes de chaque tour passent par le vrai garde-fou, et sa réponse arrive telle quelle aux
contrôles. Avec `--judge`, chaque tour réussi coûte un appel à ce modèle.
"""

import argparse
import asyncio
import json
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from google.adk.models import BaseLlm

from vitrine.answer import check_answer
from vitrine.assistant import Turn, calls_in
from vitrine.cli.evaluate import choose_world
from vitrine.defaults import choose_model
from vitrine.errors import VitrineError
from vitrine.evaluation.cases import Case, load_cases
from vitrine.evaluation.checks import Context, Findings
from vitrine.evaluation.evaluator import ANSWER_CHECKS, decide, judge
from vitrine.evaluation.subject import Subject, Transcript
from vitrine.evaluation.world import World
from vitrine.examples import boutique
from vitrine.exchange import Step, ToolCall
from vitrine.models.scripted import Tape, spoken
from vitrine.settings import load_env

Shares = dict[str, tuple[list[str], int]]  # par mesure : les tours en cause, et sur combien


class Graded(NamedTuple):
    id: str
    right: bool  # selon son étiquette
    context: Context
    passed: bool
    marked: bool


def written_turn(world: World, case: Case, rounds: list[list[str]], answer: str) -> Context:
    """Un essai écrit d'avance : ces requêtes, envoyées groupe par groupe, puis cette réponse."""

    def run(rounds: list[list[str]], first: int = 1) -> list[Step]:
        return [
            Step(ToolCall(name="executer_sql", args={"requete": sql}), number, reply)
            for number, queries in enumerate(rounds, first)
            for sql in queries
            for reply in [world.guard.execute(sql, case.state)]
        ]

    history = []
    for past in case.history.turns if case.history else []:
        asked = [[call.args["requete"] for call in calls_in(reply)] for reply in past.replies]
        history.append(Turn(past.user, Tape(), run(asked), spoken(past.replies[-1])))
    given = run([[call.args["requete"] for call in case.given]], first=0)
    turn = Turn(case.question, Tape(), run(rounds), answer, [answer])
    transcript = Transcript(turn, history, given, [step.call for step in turn.steps])
    return Context(case, transcript, world, Subject())


def findings_of(context: Context) -> Findings:
    return sum((check(context) for check in ANSWER_CHECKS), Findings())


def grade(world: World, path: Path) -> Iterator[Graded]:
    cases = {case.id: case for case in load_cases(*boutique.SUITES.values())}
    for turn in map(json.loads, path.read_text("utf-8").splitlines()):
        case, rounds = cases[turn["case"]], [step.get("sql", []) for step in turn["steps"]]
        stage = world.under(case.policy, date.today())
        context = written_turn(stage, case, rounds, turn["steps"][-1]["say"])
        findings = findings_of(context)
        passed = decide(context, findings).verdict != "failed"
        marked = passed and bool(findings.review)
        yield Graded(turn["id"], turn["verdict"] != "failed", context, passed, marked)


def is_asked_again(context: Context) -> bool:
    """L'agent de Vitrine relancerait-il le modèle, devant cette réponse ?"""

    def queries(steps: list[Step]) -> list[dict[str, Any]]:
        return [{"sql": step.sql, **step.reply} for step in steps]

    transcript, turn = context.transcript, context.turn
    now = queries(transcript.given + turn.steps)
    earlier = queries([step for past in transcript.history for step in past.steps])
    said = [text for past in transcript.history for text in (past.question, past.response)]
    said += [turn.question, *map(str, context.case.state.values())]
    policy = context.world.guard.policy
    miss = check_answer(turn.response, now, earlier=earlier, said=said, policy=policy)
    return bool(miss or (now and now[-1].get("repairable")))


def shares(graded: list[Graded]) -> Shares:
    right, wrong = [t for t in graded if t.right], [t for t in graded if not t.right]
    measures: dict[str, tuple[list[Graded], Callable[[Graded], bool]]] = {
        "justes, mais échoués": (right, lambda turn: not turn.passed),
        "justes, mais à relire": (right, lambda turn: turn.marked),
        "faux, mais réussis": (wrong, lambda turn: turn.passed),
        "faux, réussis sans marque": (wrong, lambda turn: turn.passed and not turn.marked),
        "justes, que l'agent relancerait": (right, lambda turn: is_asked_again(turn.context)),
    }
    return {
        name: ([turn.id for turn in turns if counts(turn)], len(turns))
        for name, (turns, counts) in measures.items()
    }


async def judge_shares(graded: list[Graded], model: BaseLlm) -> Shares:
    """Comme dans `eval`, le juge ne lit que les tours réussis."""
    read = [(turn, await judge(turn.context, model)) for turn in graded if turn.passed]
    right = [(turn.id, found) for turn, found in read if turn.right]
    wrong = [(turn.id, found) for turn, found in read if not turn.right]
    return {
        "justes, dont le juge doute": ([n for n, found in right if found.review], len(right)),
        "faux, dont il ne doute pas": ([n for n, found in wrong if not found.review], len(wrong)),
        "sans avis lisible": ([turn.id for turn, found in read if found.not_checked], len(read)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--judge", metavar="MODÈLE")
    options = parser.parse_args()
    load_env()
    try:
        model = choose_model(options.judge) if options.judge else None
        with choose_world(None, None) as world, asyncio.Runner() as loop:
            for path in options.files:
                graded = list(grade(world, path))
                found = shares(graded) | (loop.run(judge_shares(graded, model)) if model else {})
                print(path)
                for name, (ids, total) in found.items():
                    print(f"  {name} : {len(ids)}/{total}  {' '.join(ids)}")
    except (VitrineError, OSError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
