"""Le banc d'essai : ce qu'il dit du réglage, et le jour qu'il garde pour une reprise."""

import asyncio
from datetime import date
from pathlib import Path

import pytest
from google.adk.models import BaseLlm

from tests.payroll import COUNT, STAFF, dataset, unguarded
from tests.scripts import query, run, steps
from vitrine import scratch
from vitrine.cli.evaluate import choose_dataset
from vitrine.evaluation import bench as days
from vitrine.evaluation.bench import Bench
from vitrine.evaluation.cases import Case
from vitrine.evaluation.subject import AgentUnderTest
from vitrine.models.errors import Unreached
from vitrine.models.scripted import current_turn, reply_of

CASES = [Case(id=name, question=name, trap=True) for name in ("a", "b")]


class Metered(BaseLlm):
    model: str = "metered"
    quota: int = 99
    paid: list[str] = []

    async def generate_content_async(self, llm_request, stream=False):
        if len(self.paid) == self.quota:
            raise Unreached("quota")
        self.paid.append(llm_request.config.system_instruction)
        asked = current_turn(llm_request)[1]
        assert "horloge" not in str(asked)
        yield reply_of("Non." if asked else query("SELECT date('now') > '2000'"))


def evaluate(monkeypatch, day, model, cases=CASES, **options):
    monkeypatch.setattr(days, "today", lambda: date(2020, 1, day))
    said = []
    with Bench(dataset(), cache=Path("cache"), notify=said.append, **options) as bench:
        asyncio.run(bench.run_all(cases, {"m": model}))
    paid = getattr(model, "paid", [])
    return [text.partition("2020-01-0")[2][0] for text in paid], "01/01/2020" in str(said)


def test_a_resumed_evaluation_pays_for_nothing_twice(monkeypatch):
    assert evaluate(monkeypatch, 1, Metered(quota=3)) == (["1", "1", "1"], False)
    assert evaluate(monkeypatch, 2, Metered(), CASES[:1]) == ([], True)
    assert evaluate(monkeypatch, 2, Metered()) == (["1"], True)
    assert not Path("cache-days.json").exists()


@pytest.mark.parametrize(
    ("fresh", "database", "day"), [(False, "a", 1), (True, "a", 2), (False, "b", 2)]
)
def test_an_interruption_keeps_the_day_of_its_own_evaluation(fresh, database, day):
    trials = [("model", "case", 1)]
    stopped = days.PinnedDays(Path("cache"), "a", fresh=False)
    stopped.hold(trials, date(2020, 1, 1))
    stopped.release()
    assert days.PinnedDays(Path("cache"), database, fresh).hold(trials, date(2020, 1, 2)).day == day


def test_the_setup_names_what_is_shown_and_keeps_the_constant_instruction():
    with Bench(dataset(staff=STAFF | {"where": "team = :team"})) as bench:
        models = [steps("Non."), steps("Non.")]
        for model, team in zip(models, "ab", strict=True):
            run(bench, model, trap=True, state={"team": team})
        (setup,) = bench.setups()
    assert (setup.database, setup.filtered) == ("paie.db", ["staff"])
    assert setup.shown == {"staff": STAFF["columns"]}
    assert ("pay" in setup.hidden["staff"], len(setup.hidden["leaves"])) == (True, 3)
    assert "executer_sql" in setup.instruction
    for model in models:
        sent = model.script.requests[0].config.system_instruction
        assert {*setup.instruction.splitlines()} <= {*sent.splitlines()}


def test_the_setup_keeps_the_examples_that_were_sent():
    with Bench(choose_dataset(None, "analyst")) as bench:
        run(bench, steps("Non."), trap=True)
        assert bench.setups()[0].instruction.count("\nExemple : SELECT ") == 6


def test_every_copy_is_where_the_janitor_will_find_it_after_a_kill(monkeypatch, tmp_path):
    data, entrusted = dataset(), []
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(scratch, "_entrust", entrusted.append)
    with Bench(data, AgentUnderTest(factory=unguarded)) as bench:
        run(bench, steps(query(COUNT), "Non."), trap=True)
        copies = list(tmp_path.rglob("paie.db"))
    assert len(copies) == 4
    assert all({*map(str, copy.parents)} & {*entrusted} for copy in copies)
    assert not list(tmp_path.rglob("paie.db"))
