"""Exercice 15 : retrouver les valeurs dont parle une question.

Écrivez `plain_words`, puis `find_values`. Les modules importés suffisent.
Pour vérifier : pytest lessons/exercises/15_values
"""

import difflib
import re
import unicodedata
from collections.abc import Sequence

MIN_LETTERS = 4  # un mot plus court ne désigne rien : « de », « les », « sur »
ALIKE = 0.8  # de 0 à 1, la ressemblance de deux mots à partir de laquelle difflib les confond
MAX_VALUE_WORDS = 6  # au-delà, ce n'est plus un nom mais une phrase


def plain_words(text: str) -> list[str]:
    """Les mots du texte, dans l'ordre, sans majuscules, accents ni ponctuation."""
    # À vous : « Saint-Étienne » et « saint etienne » doivent donner la même liste.
    # La documentation de unicodedata dit comment séparer une lettre de son accent.
    raise NotImplementedError
    # Fin de votre code.


def find_values(question: str, values: Sequence[str], limit: int = 3) -> list[str]:
    """Au plus `limit` valeurs à citer au modèle, écrites comme dans la base."""
    # À vous : une valeur est retenue si la question emploie un de ses mots, même mal tapé.
    # Celles dont elle emploie le plus de mots passent devant. Une phrase n'est jamais citée.
    raise NotImplementedError
    # Fin de votre code.
