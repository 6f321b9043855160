"""Les taux, les seuils et le code de sortie."""

import json
from pathlib import Path

import pytest

from tests.reports.samples import run
from vitrine.errors import VitrineError
from vitrine.evaluation.rates import (
    case_rate,
    check_gates,
    exit_code,
    load_thresholds,
    save_thresholds,
    suite_rates,
)
from vitrine.evaluation.statistics import wilson

FILE = Path("thresholds.json")


def runs(model="a", suite="reference", **verdicts):
    return [
        run(f"{verdict}{index}", verdict, model=model, suite=suite)
        for verdict, number in verdicts.items()
        for index in range(number)
    ]


def saved():
    return json.loads(FILE.read_text("utf-8"))["models"]


def gates(some, **options):
    return check_gates(some, load_thresholds(FILE), **options)


def test_stale_and_unreached_leave_both_rates():
    right, alone = suite_rates(runs(passed=6, rescued=2, failed=2, stale=3, unreached=4))
    assert (right.value, alone.value) == (0.8, 0.6)
    assert (alone.low, alone.high) == pytest.approx(wilson(6, 10))
    assert suite_rates(runs(stale=1))[1].value is None


def test_repeats_narrow_the_interval_of_a_case_but_not_of_a_suite():
    ten = [run(repeat=repeat) for repeat in range(1, 11)]
    assert case_rate(ten).low == pytest.approx(wilson(10, 10)[0])
    assert suite_rates(ten)[1].low == pytest.approx(wilson(1, 1)[0])


@pytest.mark.parametrize(
    ("passed", "total", "threshold"),
    [(15, 15, 90), (12, 15, 70), (11, 15, 60), (7, 10, 60), (3, 10, 20), (19, 20, 85), (0, 5, 0)],
)
def test_a_saved_threshold_is_ten_points_under_the_model_alone(passed, total, threshold):
    some = runs(passed=passed, rescued=total - passed)
    (line,) = save_thresholds(FILE, some)
    assert saved() == {"a": {"reference": threshold}} and f"seuil de {threshold} %" in line
    assert [gate.status for gate in gates(some)] == ["passed"]


def test_saving_keeps_other_models_and_suites():
    save_thresholds(FILE, runs(passed=1) + runs(suite="x", passed=1) + runs("b", passed=1))
    (line,) = save_thresholds(FILE, runs(passed=1, failed=1))
    assert saved() == {"a": {"reference": 40, "x": 90}, "b": {"reference": 90}}
    assert "il était de 90 %" in line


@pytest.mark.parametrize("some", [runs(passed=8, unreached=2), runs(stale=2), []])
def test_an_unreliable_run_saves_nothing(some):
    assert "enregistré" in save_thresholds(FILE, some)[0]
    assert not FILE.exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "vide"),
        ("{", "JSON invalide"),
        ("[]", "clé-valeur"),
        ('{"models": {}}', "obligatoire"),
        ('{"format": 2}', "attendu 1"),
        ('{"format": 1, "model": {}}', "« models »"),
        ('{"format": 1, "models": {"a": {"s": 0.8}}}', "pourcentage entier"),
        ('{"format": 1, "models": {"a": {"s": 101}}}', "models.a.s"),
        ('{"format": 1, "models": {"a": {"s": true}}}', "pourcentage entier"),
    ],
)
def test_a_bad_file_is_refused_and_left_alone(text, cause):
    FILE.write_text(text)
    with pytest.raises(VitrineError, match=cause):
        save_thresholds(FILE, runs(passed=1))
    assert FILE.read_text() == text


def test_the_threshold_itself_passes_and_a_rescue_does_not_help():
    save_thresholds(FILE, runs(passed=8, failed=2))
    assert exit_code(gates(runs(passed=7, failed=3))) == 0
    (gate,) = gates(runs(passed=699, rescued=300))
    assert exit_code([gate]) == 1 and "69,9 %" in gate.message


def test_without_a_threshold_nothing_is_checked():
    save_thresholds(FILE, runs("b", passed=1) + runs(suite="x", passed=1))
    (gate,) = gates(runs(failed=3))
    assert gate.status == "not_checked" and "comparé à rien" in gate.message
    assert exit_code([gate]) == 0
    assert exit_code(gates(runs(passed=3), require_thresholds=True)) == 1


@pytest.mark.parametrize(
    ("some", "code"),
    [
        (runs(passed=9, unreached=1), 0),
        (runs(passed=8, unreached=1), 3),
        (runs(passed=90) + runs(suite="x", passed=3, unreached=1), 3),
        (runs(failed=5, unreached=5), 3),
        (runs(unreached=5), 3),
        ([*runs(unreached=5), run("x", "failed", leak=True)], 1),
        (runs(failed=5), 1),
        (runs("b", stale=5), 1),
        (runs(passed=5) + runs(suite="x", stale=1), 1),
        ([], 1),
    ],
)
def test_exit_codes_come_in_order(some, code):
    save_thresholds(FILE, runs(passed=1))
    assert exit_code(gates(some)) == code
