"""Cinq formules de manuel : deux intervalles, deux tests exacts, une correction."""

from collections.abc import Iterable, Sequence
from math import comb, sqrt

Count = tuple[int, int]  # (réussites, essais)
Z = 1.959963984540054  # 95 % d'une loi normale tiennent à moins de Z écarts-types


def wilson(hits: float, total: float) -> tuple[float, float]:
    """L'intervalle de confiance à 95 % d'une proportion (Wilson, 1927).

    >>> [round(bound, 2) for bound in wilson(12, 15)]
    [0.55, 0.93]
    """
    if total == 0:
        return 0.0, 1.0
    centre = (hits + Z**2 / 2) / (total + Z**2)
    margin = Z * sqrt(hits * (total - hits) / total + Z**2 / 4) / (total + Z**2)
    # Aux deux bouts, le calcul en virgule flottante manquerait 0 ou 1 d'un cheveu.
    return (0.0 if hits == 0 else centre - margin), (1.0 if hits == total else centre + margin)


def clustered_wilson(cases: Sequence[Count]) -> tuple[float, float]:
    """L'intervalle d'une suite : poser dix fois une question n'en fait pas dix questions.

    C'est celui de Wilson, sur l'effectif efficace de Kish (1965) quand les essais d'un cas sont
    tout à fait corrélés : le nombre de cas, ou un peu moins s'ils n'ont pas autant d'essais.
    C'est l'hypothèse prudente. Estimer la corrélation sur quinze cas donnerait un intervalle
    bien plus étroit à 149 réussites sur 150 qu'à 150 sur 150.

    >>> clustered_wilson([(10, 10)] * 15) == wilson(15, 15)
    True
    """
    total = sum(runs for _, runs in cases)
    if total == 0:
        return 0.0, 1.0
    rate = sum(hits for hits, _ in cases) / total
    questions = total**2 / sum(runs**2 for _, runs in cases)
    return wilson(rate * questions, questions)


def fisher_drop(before: Count, after: Count) -> float:
    """Le test exact de Fisher (1935), unilatéral : la probabilité d'une telle baisse par hasard.

    >>> fisher_drop((3, 3), (0, 3))
    0.05
    """
    return min(1.0, sum(_chances_of_loss(before, after)[_loss(before, after) :]))


def stratified_drop(cases: Iterable[tuple[Count, Count]]) -> float:
    """Le même test sur tous les cas ensemble, chacun n'étant comparé qu'à lui-même.

    C'est la version exacte du test de Cochran-Mantel-Haenszel (Birch, 1964). Avec un seul essai
    par cas, on retrouve le test exact de McNemar.

    >>> stratified_drop([((1, 1), (0, 1))] * 6)
    0.015625
    """
    chances, observed = [1.0], 0  # chances[k] : la probabilité que les pertes totalisent k
    for before, after in cases:
        observed += _loss(before, after)
        added = _chances_of_loss(before, after)
        combined = [0.0] * (len(chances) + len(added) - 1)
        for loss, chance in enumerate(added):
            for total, so_far in enumerate(chances, start=loss):
                combined[total] += so_far * chance
        chances = combined
    return min(1.0, sum(chances[observed:]))


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrige des p-valeurs du nombre de tests (Holm, 1979) : plus on cherche, plus on trouve.

    >>> holm([0.04, 0.01, 0.03])
    [0.06, 0.03, 0.06]
    """
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=lambda i: p_values[i])):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted


def _loss(before: Count, after: Count) -> int:
    """Les réussites qui manquent « après », par rapport au meilleur partage possible."""
    return min(before[0] + after[0], after[1]) - after[0]


def _chances_of_loss(before: Count, after: Count) -> list[float]:
    """La probabilité de chaque perte, si l'on partage au hasard les essais entre avant et après.

    C'est la loi hypergéométrique.
    """
    hits, runs, drawn = before[0] + after[0], before[1] + after[1], after[1]
    possible = range(min(hits, drawn), max(0, hits - before[1]) - 1, -1)
    return [comb(hits, k) * comb(runs - hits, drawn - k) / comb(runs, drawn) for k in possible]
