"""Exercice 11 : combien de cas, et quelle part de hasard ?

Écrivez `cases_needed`, puis `chance_of_drop`.
Pour vérifier : pytest lessons/exercises/11_rates
"""

from itertools import combinations
from math import sqrt

Z = 1.96  # pour un intervalle à 95 %
Count = tuple[int, int]  # (réussites, essais)


def wilson(hits: float, total: int) -> tuple[float, float]:
    """Les deux bornes de l'intervalle de confiance, entre 0 et 1. La formule importe peu."""
    if total == 0:
        return 0.0, 1.0
    centre = (hits + Z**2 / 2) / (total + Z**2)
    margin = Z * sqrt(hits * (total - hits) / total + Z**2 / 4) / (total + Z**2)
    return centre - margin, centre + margin


def cases_needed(rate: float, width: float) -> int:
    """Le moins de cas possible pour que l'intervalle ne soit pas plus large que `width`.

    L'agent réussit la part `rate` des cas. « De 55 à 93 % » fait une largeur de 0,38.
    """
    # À vous : aucune formule à trouver. `wilson` accepte un nombre de réussites à virgule.
    raise NotImplementedError
    # Fin de votre code.


def chance_of_drop(before: Count, after: Count) -> float:
    """La probabilité qu'« après » ait aussi peu de réussites, ou moins, par le seul hasard."""
    # À vous : refaites l'expérience des cartes de la leçon, pour n'importe quels nombres d'essais.
    raise NotImplementedError
    # Fin de votre code.
