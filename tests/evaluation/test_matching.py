import pytest
from google.adk.evaluation.eval_case import IntermediateData, Invocation
from google.adk.evaluation.eval_metrics import EvalMetric, ToolTrajectoryCriterion
from google.adk.evaluation.trajectory_evaluator import TrajectoryEvaluator
from google.genai import types
from hypothesis import given, settings
from hypothesis import strategies as st

from vitrine.evaluation.history import trajectory_matches, value_matches
from vitrine.exchange import ToolCall


@pytest.mark.parametrize(
    ("expected", "actual", "ok"),
    [
        ("Paris", "PARIS", True),
        ("Paris", "Paris 15", False),
        ("500", 500, True),
        (500, "500", True),
        (500, 500.0, True),
        ("007", "7", False),
        (1, True, False),
        (True, "true", True),
        (None, "null", False),
        ({"a": 1}, {"a": 1, "b": 2}, True),
        ({"a": {"b": "X"}}, {"a": {"b": "x", "c": 0}}, True),
        ({"a": 1}, "a", False),
        ({"a": "*"}, {"a": 0}, True),
        ({"a": "*"}, {}, False),
        ({"a": None}, {}, True),
        ([1, "*"], ["1", 5], True),
        ([1], [1, 2], False),
        ("re:group\\s+by", "SELECT 1 GROUP  BY 1", True),
        ("re:^12$", 123, False),
        ("~1250±1%", 1262.5, True),
        ("~1250±1%", "1237,5", True),
        ("~1250±1%", 1263, False),
        ("~-10+/-2", -12, True),
        ("~1250±1%", "beaucoup", False),
    ],
)
def test_loose_values(expected, actual, ok):
    assert value_matches(expected, actual) is ok


def test_any_order_finds_a_matching_not_the_first_fit():
    anything, seven = ToolCall(name="f"), ToolCall(name="f", args={"n": 7})
    eight = ToolCall(name="f", args={"n": 8})
    assert trajectory_matches([anything, seven], [seven, eight], "ANY_ORDER")
    assert not trajectory_matches([anything, seven], [seven], "ANY_ORDER")


CALLS = st.lists(
    st.builds(
        ToolCall, name=st.sampled_from("fg"), args=st.fixed_dictionaries({"n": st.integers(0, 1)})
    ),
    max_size=4,
)


@settings(max_examples=200)
@given(CALLS, CALLS, st.sampled_from(["EXACT", "IN_ORDER", "ANY_ORDER"]), st.booleans())
def test_agrees_with_adk(expected, actual, mode, ignore_args):
    def turn(calls):
        uses = [types.FunctionCall(name=call.name, args=call.args) for call in calls]
        data = IntermediateData(tool_uses=uses)
        return [Invocation(user_content=types.Content(parts=[]), intermediate_data=data)]

    criterion = ToolTrajectoryCriterion(threshold=1, match_type=mode, ignore_args=ignore_args)
    metric = EvalMetric(metric_name="tool_trajectory_avg_score", criterion=criterion)
    adk = TrajectoryEvaluator(eval_metric=metric).evaluate_invocations(turn(actual), turn(expected))
    assert trajectory_matches(expected, actual, mode, ignore_args) == (adk.overall_score == 1)
