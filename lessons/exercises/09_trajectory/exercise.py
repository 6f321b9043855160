"""Exercice 9 : lire une trajectoire de trois façons.

Écrivez `call_matches`, puis `trajectory_matches`.
Pour vérifier : pytest lessons/exercises/09_trajectory
"""

from itertools import combinations, permutations
from typing import Any

Call = tuple[str, dict[str, Any]]  # par exemple ("refund", {"number": 101, "amount": 49.9})


def call_matches(expected: Call, actual: Call) -> bool:
    """Même outil, et mêmes valeurs pour les seuls arguments attendus. "*" accepte toute valeur."""
    (name, wanted), (tool, args) = expected, actual
    # À vous : un argument attendu doit être présent, même quand sa valeur est "*".
    raise NotImplementedError
    # Fin de votre code.


def trajectory_matches(expected: list[Call], actual: list[Call], mode: str) -> bool:
    """`mode` vaut "EXACT", "IN_ORDER" ou "ANY_ORDER"."""
    # À vous : il faut choisir, dans `actual`, un appel distinct pour chaque appel attendu.
    raise NotImplementedError
    # Fin de votre code.
