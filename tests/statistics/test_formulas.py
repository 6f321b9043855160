"""Les formules, comparées à SciPy, à une énumération et à leur définition."""

import doctest
import random
from itertools import combinations, product

import pytest

from vitrine.evaluation import compare as regression
from vitrine.evaluation import rates as thresholds
from vitrine.evaluation import statistics
from vitrine.evaluation.statistics import (
    clustered_wilson,
    fisher_drop,
    holm,
    stratified_drop,
    wilson,
)


@pytest.mark.parametrize("module", [statistics, regression, thresholds])
def test_examples_in_docstrings(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed


def test_wilson_agrees_with_scipy():
    """Valeurs de `binomtest(hits, total).proportion_ci(method="wilson")`, SciPy 1.17."""
    for hits, total, expected in [
        (0, 1, (0.0, 0.79345069)),
        (1, 1, (0.20654931, 1.0)),
        (0, 15, (0.0, 0.2038833)),
        (7, 15, (0.24809535, 0.6988302)),
        (12, 15, (0.54814551, 0.92952451)),
        (15, 15, (0.7961167, 1.0)),
        (149, 150, (0.96320716, 0.9988222)),
    ]:
        assert wilson(hits, total) == pytest.approx(expected)


def test_fisher_agrees_with_scipy():
    """Valeurs de `fisher_exact(…, alternative="greater")`."""
    for before, after, expected in [
        ((1, 1), (0, 1), 0.5),
        ((0, 1), (1, 1), 1.0),
        ((3, 3), (2, 6), 0.11904762),
        ((1, 3), (1, 6), 0.58333333),
        ((5, 10), (1, 4), 0.40559441),
        ((10, 10), (0, 4), 0.000999001),
        ((100, 200), (50, 150), 0.0012558527),
        ((1, 200), (1, 150), 0.81702824),
        ((200, 200), (150, 150), 1.0),
    ]:
        assert fisher_drop(before, after) == pytest.approx(expected)


def test_with_one_repeat_the_overall_test_is_mcnemar():
    """Valeurs de `binomtest(lost, lost + gained, alternative="greater")`."""
    for lost, gained, expected in [
        (6, 0, 0.015625),
        (5, 2, 0.2265625),
        (1, 4, 0.96875),
        (40, 25, 0.040840767),
    ]:
        cases = [((1, 1), (0, 1))] * lost + [((0, 1), (1, 1))] * gained + [((1, 1), (1, 1))] * 9
        assert stratified_drop(cases) == pytest.approx(expected)


def test_the_overall_test_agrees_with_every_possible_shuffle():
    cases = [((3, 3), (1, 3)), ((2, 4), (1, 2)), ((1, 2), (2, 3)), ((2, 2), (2, 2))]
    shuffles = [
        [sum(drawn) for drawn in combinations([1] * (a + b) + [0] * (m + n - a - b), n)]
        for (a, m), (b, n) in cases
    ]
    observed = sum(after[0] for _, after in cases)
    as_low = [sum(hits) <= observed for hits in product(*shuffles)]
    assert stratified_drop(cases) == pytest.approx(sum(as_low) / len(as_low))


def test_holm_keeps_the_order_and_never_exceeds_one():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.8]) == [1.0, 1.0]
    assert holm([]) == []


def test_one_repeat_gives_wilson():
    for hits in range(16):
        cases = [(1, 1)] * hits + [(0, 1)] * (15 - hits)
        assert clustered_wilson(cases) == pytest.approx(wilson(hits, 15))


def test_repeats_are_not_new_questions():
    assert clustered_wilson([(10, 10)] * 12 + [(0, 10)] * 3) == pytest.approx(wilson(12, 15))
    assert clustered_wilson([(10, 10)] * 14 + [(9, 10)])[0] < wilson(15, 15)[0]
    assert clustered_wilson([(0, 0)]) == wilson(0, 0) == (0, 1)


@pytest.mark.parametrize("shape", [(0.2, 0.05), (2, 0.5), (8, 2)])
def test_the_suite_interval_covers_the_true_rate(shape):
    rng, truth, covered = random.Random(0), shape[0] / sum(shape), 0
    for _ in range(400):
        rates = [rng.betavariate(*shape) for _ in range(15)]
        cases = [(sum(rng.random() < rate for _ in range(10)), 10) for rate in rates]
        low, high = clustered_wilson(cases)
        covered += low <= truth <= high
    assert covered / 400 >= 0.95
