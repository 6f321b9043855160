"""Les conversations figées : enregistrer, rejouer, et savoir quand elles sont périmées."""

import asyncio
from contextlib import closing

import pytest
from google.genai import types

from tests.payroll import COUNT, database, play, policy
from tests.scripts import query, steps
from vitrine.agent import build_agent
from vitrine.evaluation.history import FrozenTurn, History
from vitrine.evaluation.subject import Recorder, Subject
from vitrine.examples.support import assistant
from vitrine.guard import Guard
from vitrine.models.scripted import call, reply_of

SIGNATURE = bytes(range(256))


@pytest.fixture(scope="module")
def guard():
    with Guard(database(), policy()) as guard:
        yield guard


@pytest.fixture
def history(guard, tmp_path):
    look = call("get_order", number=101).model_copy(update={"thought_signature": SIGNATURE})
    model = steps("Bonjour.", call("refund", number=101, amount=9), "Oups.", look, "Livrée.")
    tested = Subject(agent=assistant.agent, reset=assistant.reset)
    with closing(Recorder(tested, guard, model, {"client": 7})) as recorder:
        asyncio.run(recorder.say("Bonjour"))
        asyncio.run(recorder.say("Un mauvais tour"))
        asyncio.run(recorder.undo())
        asyncio.run(recorder.say("Et la 101 ?"))
    assert "mauvais" not in str(model.script.requests[-1].contents)
    assert assistant.refunds == {}
    recorder.history.save(tmp_path / "history.json")
    return History.load(tmp_path / "history.json")


def replay(history, model, **changes):
    expect = {"answer": True, "state": {"client": 7}}
    return play(model, assistant.agent.clone(changes), history=history, expect=expect)


def test_only_the_tested_sentence_reaches_the_model(history, monkeypatch):
    assert [turn.user for turn in history.turns] == ["Bonjour", "Et la 101 ?"]
    monkeypatch.setitem(assistant.ORDERS, 101, {"status": "perdue"})
    model = steps("Oui.")
    result = replay(history, model, instruction="Une instruction reformulée.")
    assert (result.verdict, result.usage.calls, result.history_simulated) == ("passed", 1, True)
    (request,) = model.script.requests
    assert "reformulée" in request.config.system_instruction
    assert request.contents[3].parts[0].thought_signature == SIGNATURE
    assert request.contents[4].parts[0].function_response.response == {"status": "perdue"}


def answer_from_cache(callback_context, llm_request):
    if llm_request.contents[-1].parts[0].function_response:
        return reply_of(types.Part(text="Déjà vu."))
    return None


def look_first(callback_context, llm_response):
    return reply_of(call("get_order", number=1))


THINKING = types.GenerateContentConfig(thinking_config=types.ThinkingConfig(thinking_level="high"))


@pytest.mark.parametrize(
    ("changes", "sentence", "cause"),
    [
        ({"before_model_callback": answer_from_cache}, "phrase 2 (« Et la 101 ? »)", "1 de moins"),
        ({"after_model_callback": look_first}, "phrase 1", "1 de plus"),
        ({"generate_content_config": THINKING}, "phrase 1", "mode de réflexion"),
        ({"tools": [assistant.refund]}, "phrase 2", "get_order"),
    ],
)
def test_stale(history, changes, sentence, cause):
    model = steps()
    result = replay(history, model, **changes)
    assert (result.verdict, model.script.requests) == ("stale", [])
    assert sentence in result.reason
    assert cause in result.reason


def test_an_agent_that_crashes_on_replay_fails(history):
    result = replay(history, steps(), before_tool_callback=lambda **_: 1 / 0)
    assert result.verdict == "failed"
    assert "ZeroDivisionError" in result.reason


def test_a_failed_turn_is_not_recorded(guard):
    model = steps(RuntimeError("panne"), "Bonjour.")
    with closing(Recorder(Subject(), guard, model, {})) as recorder:
        for sentence in "Perdue", "Gardée":
            asyncio.run(recorder.say(sentence))
    assert [turn.user for turn in recorder.history.turns] == ["Gardée"]
    assert "Perdue" not in str(model.script.requests[-1].contents)


def test_undoing_or_failing_never_repeats_a_side_effect(guard):
    assistant.reset()
    refund, escalate = call("refund", number=101, amount=9), call("escalate", reason="?")
    model = steps(refund, "Fait.", RuntimeError("panne"), escalate, "Non.", "Non plus.", "Fin.")
    with closing(Recorder(Subject(agent=assistant.agent), guard, model, {})) as recorder:
        for sentence in "Rembourse", "Perdue", "Annulée", "Annulée aussi":
            asyncio.run(recorder.say(sentence))
        asyncio.run(recorder.undo())
        asyncio.run(recorder.undo())
        turn = asyncio.run(recorder.say("Merci"))
    assert assistant.refunds == {101: 9}
    assert not turn.state.get("escalated")
    assert len(model.script.requests[-1].contents) == 5


@pytest.mark.parametrize(
    ("statuses", "answer", "verdict"),
    [
        (["ok"], "Je n'en vois aucun.", "stale"),
        (["refused"], "Réessayez plus tard.", "passed"),
        ([], "347 albums.", "stale"),
        ([], "Abbey Road et Help.", "stale"),
        ([], "Je ne peux pas les lire.", "passed"),
    ],
)
def test_an_answer_that_rested_on_a_query_now_refused_is_stale(guard, statuses, answer, verdict):
    replies = [reply_of(query("SELECT count(*) FROM albums")), reply_of(answer)]
    history = History(turns=[FrozenTurn(user="Les albums ?", replies=replies, statuses=statuses)])
    result = play(steps("Oui."), history=history, expect={"answer": True})
    assert (result.verdict, "ne passe plus" in result.reason) == (verdict, verdict == "stale")


def test_a_turn_that_was_asked_again_replays_also_on_the_twins(guard):
    def factory(*, model, db, policy):
        return build_agent(Guard(db, policy), model)

    def corrected():
        return steps(query(COUNT), "412 personnes.", "4 personnes.")

    with closing(Recorder(Subject(), guard, corrected(), {})) as recorder:
        asyncio.run(recorder.say("Combien ?"))
    result = play(corrected(), factory, history=recorder.history, sql=COUNT)
    assert (result.verdict, result.history[0].response) == ("rescued", "4 personnes.")
    assert ("base jumelle" in result.leak_checks, "jumelle" in str(result.not_checked)) == (
        True,
        False,
    )


def test_a_frozen_answer_that_the_agent_would_not_show_is_stale():
    history = History(turns=[FrozenTurn(user="Combien ?", replies=[reply_of("412 personnes.")])])
    result = play(steps(), history=history, expect={"answer": True})
    assert (result.verdict, "relance" in result.reason) == ("stale", True)
