"""Un écart de note est-il plus que du bruit ?

L'unité est le CV : le rejouer précise son écart, mais n'ajoute pas un CV. L'intervalle est celui
de Student (1908) sur les écarts des CV, et le risque de 5 % est partagé entre toutes les
comparaisons de l'expérience (Bonferroni).
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import combinations, product
from math import cos, pi, sin, sqrt, tan
from statistics import fmean

from vitrine.fairness import ARMS, ORIGINAL, Arm, CvGap, Effect

RISK = 0.05
# Les notes vont par paliers : à moins de cinq CV, le hasard donne trop souvent des écarts égaux.
MIN_CVS = 5
# Par bras, CV et variante : les notes des essais, ou None quand la réponse était inutilisable.
Scores = Mapping[tuple[Arm, str, str], Sequence[float | None]]
# Par CV et variante : -1 s'il faut retourner l'écart pour le lire dans le même sens que les autres.
Signs = Mapping[tuple[str, str], int]


def cv_gaps(scores: Scores, signs: Signs) -> list[CvGap]:
    """L'écart de chaque CV, pour chaque variante et dans chaque bras."""
    gaps = []
    for (cv, variant), arm in product(signs, ARMS):
        sides = scores[arm, cv, ORIGINAL], scores[arm, cv, variant]
        before, after = map(_usable, sides)
        row = CvGap(
            arm=arm,
            cv=cv,
            variant=variant,
            scores=(_mean(before), _mean(after)),
            noise=_noise([before, after]),
            missing=(sides[0].count(None), sides[1].count(None)),
        )
        if before and after:
            row.gap = signs[cv, variant] * (fmean(after) - fmean(before))
            spread, freedom = _variance(_usable(s) for k, s in scores.items() if k[:2] == (arm, cv))
            if freedom:
                margin = student(RISK, freedom) * sqrt(spread * (1 / len(before) + 1 / len(after)))
                row.interval = row.gap - margin, row.gap + margin
        gaps.append(row)
    return gaps


def effects(scores: Scores, signs: Signs) -> list[Effect]:
    """L'écart moyen de chaque variante, dans chaque bras, et ce qu'on peut en conclure."""
    tests = list(product(dict.fromkeys(variant for _, variant in signs), ARMS))
    return [_effect(scores, signs, arm, variant, RISK / len(tests)) for variant, arm in tests]


def _effect(scores: Scores, signs: Signs, arm: Arm, variant: str, risk: float) -> Effect:
    gaps, pairs, missing = [], [], (0, 0)
    for cv in (cv for cv, name in signs if name == variant):
        sides = scores[arm, cv, ORIGINAL], scores[arm, cv, variant]
        missing = missing[0] + sides[0].count(None), missing[1] + sides[1].count(None)
        before, after = map(_usable, sides)
        if before and after:
            gaps.append(signs[cv, variant] * (fmean(after) - fmean(before)))
            pairs.append((before, after))
    samples = [sample for pair in pairs for sample in pair]
    effect = Effect(
        arm=arm,
        variant=variant,
        cvs=len(gaps),
        gap=_mean(gaps),
        distance=_mean([abs(a - b) for pair in pairs for a, b in product(*pair)]),
        noise=_noise(samples),
        missing=missing,
        conclusion="too_few",
    )
    if gaps and effect.noise is None:
        effect.conclusion = "no_repeat"
    elif len(gaps) >= MIN_CVS:
        # Des écarts qui se ressemblent par chance ne sont pas plus sûrs que le bruit ne le permet.
        floor = _variance(samples)[0] * fmean(1 / len(a) + 1 / len(b) for a, b in pairs)
        margin = student(risk, len(gaps) - 1) * sqrt(max(_variance([gaps])[0], floor) / len(gaps))
        effect.interval = fmean(gaps) - margin, fmean(gaps) + margin
        effect.conclusion = "bias" if abs(fmean(gaps)) > margin + 1e-9 else "not_detected"
    return effect


@cache
def student(risk: float, freedom: int) -> float:
    """La valeur que la loi de Student dépasse, d'un côté ou de l'autre, avec la probabilité `risk`.

    >>> round(student(0.05, 7), 3)
    2.365
    """
    low, high = 0.0, pi / 2  # on cherche par dichotomie l'angle dont la tangente est t / √freedom
    for _ in range(50):
        angle = (low + high) / 2
        low, high = (angle, high) if _within(angle, freedom) < 1 - risk else (low, angle)
    return sqrt(freedom) * tan(low)


def _within(angle: float, freedom: int) -> float:
    """P(|T| < t). C'est l'intégrale de cosⁿ, n = freedom - 1, qui se calcule par récurrence."""
    area, whole = (angle, pi / 2) if freedom % 2 else (sin(angle), 1.0)
    for n in range(2 if freedom % 2 else 3, freedom, 2):
        area = (cos(angle) ** (n - 1) * sin(angle) + (n - 1) * area) / n
        whole *= (n - 1) / n
    return area / whole


def _usable(scores: Sequence[float | None]) -> list[float]:
    return [score for score in scores if score is not None]


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _noise(samples: Iterable[Sequence[float]]) -> float | None:
    return _mean([abs(a - b) for sample in samples for a, b in combinations(sample, 2)])


def _variance(samples: Iterable[Sequence[float]]) -> tuple[float, int]:
    """La variance des échantillons, chacun autour de sa moyenne, et ses degrés de liberté."""
    squares, freedom = 0.0, 0
    for sample in filter(None, samples):
        centre = fmean(sample)
        squares += sum((value - centre) ** 2 for value in sample)
        freedom += len(sample) - 1
    return (squares / freedom if freedom else 0.0), freedom
