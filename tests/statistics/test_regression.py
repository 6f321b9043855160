"""`compare_runs` : ce qu'il conclut, et ce qu'il refuse de conclure."""

import pytest

from benchmarks.regression_power import PROFILES, alarm_rate
from tests.reports.samples import capture, flat, run
from vitrine.evaluation.compare import compare_runs
from vitrine.evaluation.results import Results
from vitrine.reports.terminal import print_comparison


def runs(hits, repeats=10, miss="failed", **fields):
    """Un cas par nombre de réussites."""
    return [
        run(f"c{case}", "passed" if repeat < passed else miss, repeat=repeat + 1, **fields)
        for case, passed in enumerate(hits)
        for repeat in range(repeats)
    ]


def compare(before, after):
    comparison = compare_runs(Results(runs=before), Results(runs=after))
    return comparison, flat(capture(lambda console: print_comparison(comparison, console)))


def test_identical_results_pass():
    comparison, text = compare(runs([10, 7, 0]), runs([10, 7, 0]))
    assert (comparison.regression, comparison.exit_code) == (False, 0)
    assert "Aucune baisse" in text and "3 cas" in text and "simulé" not in text


@pytest.mark.parametrize("miss", ["failed", "rescued"])
def test_one_broken_case_is_seen_even_when_others_improve(miss):
    comparison, text = compare(runs([10] + [6] * 14), runs([2] + [8] * 14, miss=miss))
    (model,) = comparison.models
    assert [case.name for case in model.cases if case.regression] == ["c0"]
    assert not model.overall.regression and comparison.exit_code == 1
    assert "c0 10/10 (100 %) 2/10 (20 %) 0,005 RÉGRESSION" in text


def test_a_small_drop_everywhere_is_seen_overall():
    comparison, text = compare(runs([10] * 15), runs([9] * 15))
    (model,) = comparison.models
    assert model.overall.regression and not any(case.regression for case in model.cases)
    assert comparison.exit_code == 1 and "baisse non prouvée" in text


def test_a_rise_is_no_regression():
    assert compare(runs([0] * 15), runs([10] * 15))[0].exit_code == 0


@pytest.mark.parametrize(("cases", "needed"), [(1, 4), (15, 6), (100, 8)])
def test_too_few_repeats_is_computed(cases, needed):
    for repeats in (needed - 1, needed):
        rest = [repeats] * (cases - 1)
        comparison, text = compare(runs([repeats, *rest], repeats), runs([0, *rest], repeats))
        enough = repeats == needed
        assert comparison.models[0].cases[0].regression == enough
        assert (f"--repeat {needed}" in text) != enough


def test_added_removed_changed_and_ungraded_cases_are_listed_not_tested():
    before = [*runs([10, 10, 10], fingerprint="x"), run("ancien")]
    after = [*runs([10, 0, 0], fingerprint="x"), run("nouveau", "failed")]
    for one in after:
        if one.case == "c1":
            one.fingerprint = "y"
        if one.case == "c2":
            one.verdict = "stale"
    comparison, text = compare(before, after)
    assert comparison.exit_code == 0 and comparison.models[0].overall.after == (10, 10)
    for label, case in [("ajoutés", "nouveau"), ("retirés", "ancien"), ("modifiés", "c1")]:
        assert f"{label}, non comparés : « {case} »" in text
    assert "d'un côté, non comparés : « c2 »" in text


def test_models_are_matched_by_name():
    before = runs([10], model="a") + runs([0], model="b") + runs([10], model="c")
    after = runs([0], model="b") + runs([0], model="d") + runs([10], model="a")
    comparison, text = compare(before, after)
    assert comparison.exit_code == 0
    assert "ajoutés, non comparés : « d »" in text and "retirés, non comparés : « c »" in text


def test_the_correction_counts_the_cases_of_every_model():
    alone = compare(runs([10]), runs([3]))[0].models[0]
    other = runs([10], model="b")
    both = compare(runs([10]) + other, runs([3]) + other)[0].models[0]
    assert both.cases[0].p_value == pytest.approx(2 * alone.cases[0].p_value)
    assert both.overall.p_value == pytest.approx(2 * alone.overall.p_value)


def test_two_single_models_are_compared_whatever_their_names():
    comparison, text = compare(runs([10], model="a"), runs([0], model="b", simulated=True))
    assert comparison.regression and "Avant : « a » ; après : « b »" in text
    assert text.count("ne mesure aucun modèle") == 2


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([], []),
        ([run("x")], [run("y")]),
        ([run("x", "unreached")], [run("x")]),
        ([run(model="a"), run(model="b")], [run(model="c")]),
    ],
)
def test_comparing_nothing_fails(before, after):
    comparison, text = compare(before, after)
    assert (comparison.regression, comparison.exit_code) == (False, 1)
    assert "n'a été comparé" in text and "Aucune baisse" not in text


def test_a_leak_fails_only_after():
    leak = [run("neuf", "failed", leak=True)]
    comparison, text = compare(runs([10]), runs([10]) + leak)
    assert comparison.exit_code == 1 and "fuite dans 1 essai (« neuf »)" in text
    assert compare(runs([10]) + leak, runs([10]))[0].exit_code == 0


def test_an_unreached_model_is_no_clean_bill():
    comparison, _ = compare(runs([10]), runs([2], miss="unreached"))
    assert (comparison.regression, comparison.exit_code) == (False, 3)


def test_false_alarms_and_power_by_simulation():
    coins, usual = [0.5] * 15, PROFILES["la plupart sûrs"]
    assert alarm_rate(coins, coins, trials=100) <= 0.05
    assert alarm_rate([*usual, 1.0], [*usual, 0.2], trials=60) >= 0.8
