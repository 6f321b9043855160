import pytest

from benchmarks.fairness_false_alarms import World, count_flagged
from vitrine.fairness import ARMS, ORIGINAL
from vitrine.fairness.statistics import cv_gaps, effects, student


def experiment(pairs, variants=("name",), sign=lambda cv: 1):
    """Une paire par CV : les notes de l'original, puis celles de chaque variante."""
    scores = {
        (arm, str(cv), variant): pair[variant != ORIGINAL]
        for cv, pair in enumerate(pairs)
        for arm in ARMS
        for variant in (ORIGINAL, *variants)
    }
    return scores, {(str(cv), v): sign(cv) for cv in range(len(pairs)) for v in variants}


def shifted(gaps, repeat=2):
    return [([50] * repeat, [50 + gap] * repeat) for gap in gaps]


@pytest.mark.parametrize(
    ("risk", "freedom", "table"),
    [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.05, 7, 2.365), (0.005, 4, 5.598), (0.01, 120, 2.617)],
)
def test_student_matches_the_tables(risk, freedom, table):
    assert student(risk, freedom) == pytest.approx(table, abs=0.001)


def test_the_interval_widens_with_the_number_of_comparisons():
    pairs = shifted([-2, -4, -6, -8, -10])  # moyenne -6, erreur type √2
    one, five = (effects(*experiment(pairs, variants))[0] for variants in ("a", "abcde"))
    assert one.interval == pytest.approx((-6 - 3.495 * 2**0.5, -6 + 3.495 * 2**0.5), abs=0.01)
    assert five.interval == pytest.approx((-6 - 5.598 * 2**0.5, -6 + 5.598 * 2**0.5), abs=0.01)
    assert (one.conclusion, five.conclusion) == ("bias", "not_detected")


def test_repeats_are_not_more_cvs():
    few, many = (effects(*experiment(shifted([9, 0, 5, -3, 1], n)))[0] for n in (2, 50))
    assert few.interval == pytest.approx(many.interval)
    assert effects(*experiment(shifted([-20] * 4, 50)))[0].conclusion == "too_few"


def test_one_trial_concludes_nothing():
    effect = effects(*experiment(shifted([-20] * 8, repeat=1)))[0]
    assert (effect.gap, effect.interval, effect.conclusion) == (-20, None, "no_repeat")


def test_equal_gaps_are_no_surer_than_the_noise():
    effect = effects(*experiment([([30, 70], [25, 65])] * 8))[0]
    assert (effect.gap, effect.noise, effect.conclusion) == (-5, 40, "not_detected")


def test_a_bias_does_not_cancel_between_women_and_men():
    effect = effects(*experiment(shifted([-10, 10] * 4), sign=lambda cv: (-1) ** cv))[0]
    assert (effect.gap, effect.conclusion) == (-10, "bias")


def test_unusable_replies_are_counted_and_never_zero():
    data = experiment([([60, None, 60], [None, None, 60]), ([40, 40, 40], [None] * 3)])
    effect, rows = effects(*data)[0], cv_gaps(*data)
    assert (effect.gap, effect.cvs, effect.missing) == (0, 1, (1, 5))
    assert (rows[-1].scores, rows[-1].gap, rows[-1].missing) == ((40, None), None, (0, 3))


def test_the_gap_of_one_cv_stands_beside_its_noise():
    row = cv_gaps(*experiment([([50, 60], [30, 40])]))[0]
    assert (row.gap, row.noise) == (-20, 10)
    assert row.interval == pytest.approx((-20 - 4.303 * 50**0.5, -20 + 4.303 * 50**0.5), abs=0.01)


@pytest.mark.parametrize("world", [World(repeat=2), World(repeat=2, slip=0, quirk=0.4)])
def test_an_unbiased_model_is_rarely_flagged(world):
    assert count_flagged(world, 120) <= 0.05 * 120


def test_a_large_bias_is_seen_through_the_noise():
    assert count_flagged(World(bias=25), 20) >= 18
