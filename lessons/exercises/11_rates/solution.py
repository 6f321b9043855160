"""Exercice 11 : un intervalle, et un test exact.

Écrivez `wilson`, puis `chance_of_drop`.
Pour vérifier : pytest lessons/exercises/11_rates
"""

from math import comb, sqrt

Z = 1.96  # pour un intervalle à 95 %
Count = tuple[int, int]  # (réussites, essais)


def wilson(hits: int, total: int) -> tuple[float, float]:
    """Les deux bornes de l'intervalle, entre 0 et 1. Sans aucun essai, tout est possible."""
    # À vous : l'intervalle va de centre - marge à centre + marge, avec
    #   centre = (réussites + Z²/2) / (essais + Z²)
    #   marge  = Z × √(réussites × échecs / essais + Z²/4) / (essais + Z²)
    if total == 0:
        return 0.0, 1.0
    centre = (hits + Z**2 / 2) / (total + Z**2)
    margin = Z * sqrt(hits * (total - hits) / total + Z**2 / 4) / (total + Z**2)
    return centre - margin, centre + margin
    # Fin de votre code.


def chance_of_drop(before: Count, after: Count) -> float:
    """La probabilité qu'« après » ait aussi peu de réussites, ou moins, par le seul hasard."""
    # À vous : 1. Mélangez tous les essais : combien de réussites, combien d'échecs en tout ?
    # 2. On en tire autant qu'« après » en compte. Il y a comb(tous, tirés) tirages possibles,
    # dont comb(réussites, k) × comb(échecs, tirés - k) ont exactement k réussites.
    # 3. Additionnez les tirages de k = 0 jusqu'aux réussites d'« après », comprises.
    hits, runs = before[0] + after[0], before[1] + after[1]
    seen, drawn = after
    as_bad = sum(comb(hits, k) * comb(runs - hits, drawn - k) for k in range(seen + 1))
    return as_bad / comb(runs, drawn)
    # Fin de votre code.
