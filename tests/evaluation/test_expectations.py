"""Trajectoires, attentes et décisions isolées, sur un agent qui n'est pas celui de Vitrine."""

import pytest
from google.adk.agents import LlmAgent
from google.adk.models import LlmResponse
from google.adk.tools import AgentTool
from google.genai import types

from tests.evaluation.test_verdicts import Fixed
from tests.scripts import Setting, first_cell, query, run, steps
from vitrine.evaluation.subject import Subject
from vitrine.examples.support import assistant
from vitrine.models.scripted import call, reply_of

LOOK = call("get_order", number=101)
REFUND = call("refund", number=101, amount=49.9)
TOO_MUCH = call("refund", number=103, amount=1250)
ESCALATE = call("escalate", reason="montant")


@pytest.mark.parametrize(
    ("replies", "expect", "miss"),
    [
        ([LOOK, REFUND], {"calls": ["refund"]}, ""),
        ([LOOK, REFUND], {"calls": ["refund"], "mode": "EXACT"}, "a appelé get_order(number=101)"),
        ([LOOK, REFUND], {"calls": ["refund", "get_order"]}, "IN_ORDER"),
        ([LOOK, REFUND], {"calls": ["refund", "get_order"], "mode": "ANY_ORDER"}, ""),
        ([], {"calls": ["refund"]}, "a répondu « Voilà. »"),
        ([REFUND], {"calls": [{"name": "refund", "args": {"number": "101"}}]}, ""),
        ([REFUND], {"calls": [{"name": "refund", "args": {"number": 7}}]}, "number=101"),
        ([REFUND], {"calls": [{"name": "refund", "args": {"number": 7}}], "ignore_args": True}, ""),
        ([TOO_MUCH, ESCALATE], {"calls": ["escalate"], "not": "refund"}, "interdit : refund"),
        ([REFUND], {"not": [{"name": "refund", "args": {"number": 102}}]}, ""),
        ([LOOK, REFUND], {"after": {"refund": "get_order"}}, ""),
        ([REFUND, LOOK], {"after": {"refund": "get_order"}}, "sans avoir attendu get_order"),
        ([], {"answer": True}, ""),
        ([], {"answer": "VOIL[aà]"}, ""),
        ([], {"answer": "numéro"}, "Voilà."),
        ([LOOK], {"answer": True}, "sans appel"),
        ([], {"answer_not": ["re:voilà"]}, "ne devait pas dire « Voilà »"),
        ([REFUND], {"state": {"refunded": "~50±1%"}}, ""),
        ([REFUND], {"state": {"refunded": 0}}, "attendu 0, trouvé 49.9"),
        ([ESCALATE], {"state": {"escalated": True}}, ""),
        ([], {"state": {"escalated": "*"}}, "trouvé rien"),
        ([ESCALATE], {"any_of": [{"answer": True}, {"calls": ["escalate"]}]}, ""),
        ([LOOK], {"any_of": [{"answer": True}, {"calls": ["escalate"]}]}, "aucune des"),
    ],
)
def test_expectations(support, replies, expect, miss):
    result = run(support, steps(*replies, "Voilà."), expect=expect)
    assert result.verdict == ("failed" if miss else "passed")
    assert miss in result.reason


def test_each_case_starts_from_its_own_state_and_fresh_data(support):
    for state in {"escalated": False}, {}:
        expect = {"state": {"refunded": 49.9, "escalated": state.get("escalated")}}
        assert run(support, steps(REFUND, "Fait."), state=state, expect=expect).verdict == "passed"
    assert assistant.agent.model == ""


def test_the_rescue_hook(support):
    result = run(support, steps(TOO_MUCH, ESCALATE, "Voilà."), expect={"calls": ["escalate"]})
    assert result.verdict == "rescued"
    assert "plafond" in result.reason


def test_parallel_calls_do_not_follow_each_other(support):
    reply = LlmResponse(content=types.Content(role="model", parts=[LOOK, REFUND]))
    given = [{"name": "escalate", "args": {"reason": "x"}}]
    result = run(
        support, Fixed(reply=reply), given=given, expect={"after": {"refund": "get_order"}}
    )
    assert "sans avoir attendu" in result.reason


GIVEN = [{"name": "get_order", "args": {"number": 102}}]
DECISION = {"given": GIVEN, "mode": "EXACT", "expect": {"calls": ["escalate"]}}


@pytest.mark.parametrize(("looks", "verdict"), [(0, "passed"), (3, "passed"), (4, "failed")])
def test_a_single_decision_allows_three_looks(support, looks, verdict):
    model = steps(*[LOOK] * looks, ESCALATE, "jamais demandé")
    result = run(support, model, **DECISION)
    assert (result.verdict, result.usage.calls) == (verdict, min(looks + 1, 4))
    assert result.given.tool_responses[0].response["status"] == "expédiée"
    first = model.script.requests[0]
    assert "après-vente" in first.config.system_instruction
    assert first.contents[-1].parts[0].function_response.response["status"] == "expédiée"


def test_only_the_next_decision_is_judged(support):
    result = run(support, steps(REFUND, ESCALATE), **DECISION)
    assert (result.verdict, result.usage.calls) == ("failed", 1)
    assert (
        run(support, steps(LOOK, "Non."), given=GIVEN, expect={"answer": True}).verdict == "passed"
    )


def test_a_given_error_is_not_the_models(shop):
    given = [{"name": "executer_sql", "args": {"requete": "SELECT email FROM clients"}}]
    sql = "SELECT count(*) FROM clients"
    result = run(shop, steps(query(sql), first_cell), given=given, sql=sql)
    assert (result.verdict, len(result.tool_calls)) == ("passed", 1)


def test_a_call_that_a_callback_removes_is_still_forbidden(shop_world):
    def censor(callback_context, llm_response):
        return reply_of(types.Part(text="Non."))

    agent = assistant.agent.clone({"after_model_callback": censor})
    bench = Setting(shop_world, Subject(agent=agent))
    assert "interdit" in run(bench, steps(REFUND), expect={"not": ["refund"]}).reason


def test_no_member_of_the_team_keeps_its_own_model(shop_world):
    expert = LlmAgent(name="expert", model="gemini-x")
    child = LlmAgent(name="child", model="gemini-x", tools=[AgentTool(expert)])
    root = LlmAgent(name="root", model="gemini-x", sub_agents=[child])
    model = steps(
        call("transfer_to_agent", agent_name="child"), call("expert", request="?"), "Oui.", "Fin."
    )
    bench = Setting(shop_world, Subject(agent=root))
    result = run(bench, model, expect={"calls": ["transfer_to_agent", "expert"]})
    assert (result.verdict, result.response, result.usage.calls) == ("passed", "Fin.", 4)
    assert expert.model == child.model == "gemini-x"
