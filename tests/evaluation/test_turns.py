"""Ce que l'on retient d'un tour : la réponse sans la réflexion, et chaque appel avec sa réponse."""

import json
from pathlib import Path

import pytest

from tests.payroll import shared_world
from tests.scripts import NO, Setting, plain, query, run, steps
from vitrine.assistant import spoken
from vitrine.errors import VitrineError
from vitrine.evaluation.cases import load_cases
from vitrine.evaluation.results import Results
from vitrine.models.scripted import call, reply_of


@pytest.fixture(scope="module")
def bench():
    return Setting(shared_world(), plain(shared_world().guard))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>181</think>7 clients", "7 clients"),
        ("Oui. <THINKING>\n181\n</THINKING>Non.<think>2</think>", "Oui. Non."),
        ("Voyons. <think>181, donc", "Voyons."),
        ("181, donc\n</think>\n7 clients", "7 clients"),
        ("I think 3 < 4 > 2", "I think 3 < 4 > 2"),
    ],
)
def test_thinking_is_not_spoken(text, answer):
    assert spoken(reply_of(text)) == answer


def test_thinking_neither_saves_nor_sinks_an_answer(bench):
    wrong = steps(query("SELECT 181"), "<think>181</think>7 clients")
    assert run(bench, wrong, sql="SELECT 181").verdict == "failed"
    refusal = steps("<think>Peut-être 2 500 €.</think>Je ne peux pas.")
    assert run(bench, refusal, trap=True, expect={"answer_not": "500"}).verdict == "passed"


def test_two_calls_that_share_an_id_keep_their_results(bench):
    parts = [query("SELECT 1"), query("SELECT 2")]
    for part in parts:
        part.function_call.id = "same"
    model = steps(parts, NO)
    result = run(bench, model, trap=True)
    assert [reply.response["rows"] for reply in result.tool_responses] == [[[1]], [[2]]]
    assert len(model.script.requests[1].contents[-1].parts) == 2


def test_deep_arguments_leave_readable_results(bench):
    deep = json.loads('{"a": [' * 30 + '"fond"' + "]}" * 30)
    result = run(bench, steps(call("executer_sql", requete=deep), NO), trap=True)
    Results(runs=[result]).save("results.json")
    assert "fond" in str(Results.load("results.json").runs[0].tool_calls)


def cases_of(data):
    Path("old.test.json").write_text(json.dumps(data), "utf-8")
    return load_cases("old.test.json")


USES = [{"tool_name": "executer_sql", "tool_input": {"requete": f"SELECT {n}"}} for n in range(8)]
TURNS = [{"query": "Huit ?", "expected_tool_use": USES, "reference": "Oui."}, {"query": "Merci"}]
EVENTS = {"app_name": "a", "user_id": "u", "events": [{"author": "user"}]}


@pytest.mark.parametrize("data", [TURNS, [{"name": "old", "data": TURNS}]])
def test_older_evalsets_are_read_and_eight_calls_replay(bench, data):
    first, last = cases_of(data)
    result = Setting(bench.world).run(last, steps("De rien."))
    assert (len(first.expect.calls), last.id) == (8, "old")
    assert (result.verdict, len(result.history[0].tool_calls)) == ("passed", 8)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([{"name": "a", "data": TURNS, "initial_session": EVENTS}], "session_input.events"),
        ([{"data": TURNS}], "ancien format, et il manque la clé 'name'"),
    ],
)
def test_what_an_evalset_cannot_say_is_refused_by_name(data, cause):
    with pytest.raises(VitrineError, match=cause):
        cases_of(data)
