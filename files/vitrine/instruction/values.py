"""Trouver les valeurs de la base dont parle la question : « bougies » pour 'Bougie à la figue'."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vitrine.guard import Table
from vitrine.guard.snapshot.index import Match, ValueIndex, best_matches, plain_words
from vitrine.guard.sqltext import name_words

MAX_FOUND = 6
MAX_QUESTION_WORDS = 40
LARGE_COLUMN = 200  # au-delà, presque tout mot figure par hasard dans une valeur
# Les mots de toutes les questions. Avec leurs accents : « thé » n'est pas « the ».
_COMMON = """
à ai an ans année années au aucun aucune aux avant avec avoir avons ça ce ces cet cette chaque chez
combien comme comment dans de depuis dernier dernière derniers dernières des deux différents dis
donne dont du durant elle elles en encore entre est et étaient était été être faire fait hors il ils
jamais je jour jours la le les leur leurs liste ma mais me meilleur meilleure meilleurs mes moi
moins mois mon montant montre moyen moyenne ne ni nombre non nos notre nous on ont ou où oui par
part pas passé pendant plus pour premier qu quand que quel quelle quelles quels qui quoi reste sa
sans se ses seulement si son sont sous sur total tous tout toute toutes trois tu un une vos votre
about after all and any are as at average be been before best between by can count did do does each
find first for from give has have highest how in is it its last least list lowest many me month more
most much name no not number of on or our per show than that the their there these they this to top
was we were what when where which who whose with year you
"""
_COMMON_WORDS = frozenset(_COMMON.split())
_SLIGHT = re.compile(r"\w|\d{1,4}")


class Found(NamedTuple):
    table: str
    column: str
    value: str


def find_values(tables: Sequence[Table], question: str, terms: Iterable[str] = ()) -> list[Found]:
    """Les valeurs qui ressemblent aux mots de la question. Ceux de `terms` ont déjà un sens."""
    names = [table.name for table in tables] + [c.name for table in tables for c in table.columns]
    taken = set(plain_words(" ".join([*map(name_words, names), *terms])))
    telling = telling_words(question)
    # Un nom de colonne ou un petit nombre ne désigne pas une valeur, mais peut la compléter.
    words = [word for word in telling if word not in taken and not _SLIGHT.fullmatch(word)]
    abouts = [t.description for t in tables] + [c.about for t in tables for c in t.columns]
    described = set(plain_words(" ".join(abouts)))

    def search(index: ValueIndex) -> list[Match]:
        if len(index.values) <= LARGE_COLUMN:
            return [match for match in index.search(words, telling) if match.share >= 0.15]
        # Plus de prudence : un mot des descriptions parle de la base, pas d'une de ses lignes.
        rare = [word for word in words if word not in described]
        return [match for match in index.search(rare, telling) if match.share >= 0.5]

    candidates = [
        (match, Found(table.name, column.name, match.value))
        for table in tables
        for column in table.columns
        if column.index
        for match in search(column.index)
    ]
    best = best_matches([match for match, _ in candidates], words)
    candidates.sort(key=lambda candidate: -candidate[0].share)
    return [found for match, found in candidates if match in best][:MAX_FOUND]


def telling_words(question: str) -> list[str]:
    """Les mots qui peuvent désigner quelque chose.

    >>> telling_words("Combien de thé à Besançon en 2025 ?")
    ['the', 'besancon', '2025']
    """
    typed = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", question).lower())
    rare = plain_words(" ".join(word for word in typed if word not in _COMMON_WORDS))
    return list(dict.fromkeys(rare))[:MAX_QUESTION_WORDS]
