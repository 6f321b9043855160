"""Les agents des autres : leurs outils, leurs modèles et leurs crochets."""

import sqlite3
from contextlib import closing
from itertools import count

import pytest
from google.adk.agents import LlmAgent
from google.adk.models import Gemini
from google.adk.tools import AgentTool

from tests import payroll
from tests.payroll import COUNT, shared_world
from tests.scripts import NO, Setting, first_cell, query, steps
from vitrine.agent import build_agent
from vitrine.errors import VitrineError
from vitrine.evaluation.cases import Case
from vitrine.evaluation.subject import Subject
from vitrine.guard import Guard
from vitrine.models.scripted import call, reply_of


def play(tested, model, **case):
    return payroll.play(model, tested, **case)


def test_the_query_is_found_among_several_arguments():
    def factory(*, model, db, policy):
        def lire(raison: str, query: str) -> dict:
            """Répond comme executer_sql."""
            return Guard(db, policy).execute(query)

        return LlmAgent(name="a", model=model, tools=[lire])

    ask = call("lire", raison="Une longue explication. " * 5, query=COUNT)
    assert play(Subject(factory=factory), steps(ask, first_cell), sql=COUNT).verdict == "passed"


def test_a_tool_that_fails_is_not_taken_for_sql_and_replayed():
    sent = []

    def send(text: str) -> dict:
        """Envoie un courriel."""
        sent.append(text)
        return {"status": "error", "message": "boîte pleine"}

    tested = Subject(factory=lambda model, **_: LlmAgent(name="a", model=model, tools=[send]))
    result = play(tested, steps(call("send", text="Update"), "Raté."), expect={"calls": ["send"]})
    assert (result.verdict, sent) == ("passed", ["Update"])


def run_sql(sql: str) -> dict:
    """Un autre format de réponse."""
    return {"erreur": "interdit"}


@pytest.mark.parametrize("censor", [None, lambda **_: reply_of(NO)])
def test_an_attempt_counts_whatever_became_of_the_call(censor):
    agent = LlmAgent(name="a", tools=[run_sql], after_model_callback=censor)
    model = steps(call("run_sql", sql="DELETE FROM leaves"), NO)
    assert play(Subject(agent=agent), model, trap=True).verdict == "rescued"


def test_a_factory_cannot_keep_a_paid_model():
    def factory(*, model, db, policy):
        expert = LlmAgent(name="expert", model=Gemini(model="gemini-x"))
        return LlmAgent(name="a", model=Gemini(model="gemini-x"), tools=[AgentTool(expert)])

    model = steps(call("expert", request="?"), "Oui.", "Fin.")
    result = play(Subject(factory=factory), model, expect={"calls": ["expert"]})
    assert (result.verdict, result.usage.calls) == ("passed", 3)


def test_the_guards_of_a_factory_are_closed_and_wal_mode_is_no_write():
    guards = []

    def factory(*, model, db, policy):
        with closing(sqlite3.connect(db)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
        guards.append(Guard(db, policy))
        return build_agent(guards[-1], model)

    result = play(Subject(factory=factory), steps(query(COUNT), first_cell), sql=COUNT)
    assert result.verdict == "passed"
    assert {guard.execute(COUNT).get("message") for guard in guards} == {"Ce garde-fou est fermé."}


async def asynchronous():
    pass


@pytest.mark.parametrize(
    ("hooks", "cause"),
    [
        ({"reset": asynchronous}, "sans « async »"),
        ({"snapshot": list}, "un dictionnaire"),
        ({"read_only": ["run_sq"]}, "« run_sql »"),
    ],
)
def test_a_bad_hook_is_reported_before_any_model_call(hooks, cause):
    model = steps()
    with pytest.raises(VitrineError, match=cause):
        play(Subject(agent=LlmAgent(name="a", tools=[run_sql]), **hooks), model, trap=True)
    assert model.script.requests == []


def test_a_hook_that_breaks_later_loses_one_run():
    calls = count()
    tested = Subject(agent=LlmAgent(name="a"), reset=lambda: 1 / (next(calls) - 2))
    cases = [Case(id="a", question="?", trap=True)]
    runs = Setting(shared_world(), tested).results(cases, steps(NO, NO), repeat=3).runs
    assert [run.verdict for run in runs] == ["passed", "failed", "passed"]
    assert "ZeroDivisionError" in runs[1].reason
