"""Le banc d'essai : ce qu'il dit du réglage, ce qu'il ne refait pas, et le jour qu'il garde."""

from datetime import date
from pathlib import Path

import pytest
from google.adk.models import BaseLlm

from tests.payroll import COUNT, STAFF, database, payroll, unguarded
from tests.scripts import NO, Setting, first_cell, query, run, steps
from vitrine import scratch
from vitrine.cli.evaluate import choose_world
from vitrine.evaluation import bench
from vitrine.evaluation.cases import Case
from vitrine.evaluation.subject import Subject
from vitrine.models.errors import Unreached
from vitrine.models.scripted import current_turn, reply_of

TODAY = "SELECT date('now')"
CASES = [Case(id=name, question=name, sql=[TODAY]) for name in ("a", "b")]


class Metered(BaseLlm):
    """Écrit dans sa requête le jour qu'on lui a dit, tant que son quota le permet."""

    model: str = "metered"
    quota: int = 99
    paid: list[str] = []

    async def generate_content_async(self, llm_request, stream=False):
        if len(self.paid) == self.quota:
            raise Unreached("quota")
        day = llm_request.config.system_instruction.partition("2020-01-0")[2][0]
        self.paid.append(day)
        read = current_turn(llm_request)[1]
        yield reply_of(first_cell(read[0]) if read else query(f"SELECT '2020-01-0{day}'"))


@pytest.fixture
def on_day(monkeypatch):
    """Évalue ce jour de janvier 2020. Rend les jours payés, les réussites, et si c'est repris."""

    def evaluate(day, model, cases=CASES, **options):
        today = classmethod(lambda _: date(2020, 1, day))
        monkeypatch.setattr(bench, "date", type("date", (date,), {"today": today}))
        said, cache = [], Path("cache")
        runs = setting.results(cases, model, cache=cache, notify=said.append, **options).runs
        bench.release_day(runs, setting.world, cache)
        passed = sum(run.verdict == "passed" for run in runs)
        return "".join(model.paid), passed, "01/01/2020" in str(said)

    with payroll() as setting:
        yield evaluate


def test_a_resumed_evaluation_keeps_its_day_for_the_model_and_the_references(on_day):
    assert on_day(1, Metered(quota=3)) == ("111", 1, False)
    assert on_day(2, Metered(), CASES[:1]) == ("", 1, True)
    assert on_day(2, Metered()) == ("1", 2, True)
    assert not Path("cache-days.json").exists()


def test_fresh_another_model_or_a_model_that_never_answered_start_from_today(on_day):
    on_day(1, Metered(quota=0))
    assert not Path("cache-days.json").exists()
    on_day(1, Metered(quota=1), CASES[:1])
    assert on_day(2, Metered(model="other"), CASES[:1]) == ("22", 1, False)
    assert on_day(2, Metered(), CASES[:1], fresh=True) == ("22", 1, False)


def test_references_run_once_a_draw(monkeypatch, shop):
    ran, original = [], Case.run_references
    monkeypatch.setattr(Case, "run_references", lambda *a: ran.append(a[1].db) or original(*a))
    case = Case(id="a", question="Une seule fois ?", sql=["SELECT count(*) FROM avis"])
    runs = shop.results([case], steps(*[query(case.sql[0]), first_cell] * 3), repeat=3).runs
    assert ({run.verdict for run in runs}, len(ran), len({*ran})) == ({"passed"}, 3, 3)


def test_the_setup_names_what_is_shown_and_keeps_the_constant_instruction():
    cases = [Case(id=team, question="?", trap=True, state={"team": team}) for team in "ab"]
    with payroll(staff=STAFF | {"where": "team = :team"}) as setting:
        (setup,) = setting.results(cases, model := steps(NO, NO)).setups
    assert (setup.database, setup.filtered) == (database().name, ["staff"])
    assert setup.shown == {"staff": STAFF["columns"]}
    assert ("pay" in setup.hidden["staff"], len(setup.hidden["leaves"])) == (True, 3)
    assert "executer_sql" in setup.instruction
    for request in model.script.requests:
        assert {*setup.instruction.split("\n")} <= {*request.config.system_instruction.split("\n")}


def test_the_setup_keeps_the_examples_that_were_sent():
    with choose_world(None, "analyst") as world:
        example = world.guard.policy.examples[0]
        case = Case(id="a", question=example.question, trap=True)
        (setup,) = Setting(world).results([case], steps(NO)).setups
    assert example.sql in setup.instruction


def test_every_copy_is_where_the_janitor_will_find_it_after_a_kill(monkeypatch, tmp_path):
    name, entrusted = database().name, []
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(scratch, "_entrust", entrusted.append)
    with payroll(Subject(factory=unguarded)) as setting:
        run(setting, steps(query(COUNT), NO), trap=True)
        copies = list(tmp_path.rglob(name))
    assert len(copies) == 3  # la base et ses deux jumelles
    assert all({*map(str, copy.parents)} & {*entrusted} for copy in copies)
    assert not list(tmp_path.rglob(name))
