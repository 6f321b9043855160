"""Exercice 16 : deux outils pour ne pas se mentir.

`changes` dit ce qu'un changement a gagné et perdu ; `is_set_aside` met des questions de côté.
Pour vérifier : pytest lessons/exercises/16_changes
"""

import hashlib
from typing import NamedTuple

GRADED = ("passed", "rescued", "failed")  # réussi, réussi grâce au garde-fou, échoué


class Run(NamedTuple):
    """Ce que results.json garde d'un essai, en plus court."""

    case: str
    verdict: str  # hors de GRADED, l'essai n'a pas été noté : une panne, par exemple
    fingerprint: str = ""  # change quand on récrit la question ou sa référence


def changes(before: list[Run], after: list[Run]) -> tuple[set[str], set[str]]:
    """Les cas gagnés, puis les cas perdus. Chaque liste a un essai par cas."""
    # À vous : seul compte ce que le modèle réussit sans l'aide du garde-fou.
    # Un cas ne se compare qu'à lui-même, et s'il a été noté les deux fois.
    raise NotImplementedError
    # Fin de votre code.


def is_set_aside(case: str) -> bool:
    """Vrai pour la moitié environ des identifiants de cas, sans que vous choisissiez lesquels."""
    # À vous : un cas ne doit jamais changer de côté, ni demain, ni sur une autre machine.
    raise NotImplementedError
    # Fin de votre code.
