"""Beaucoup de bases ne déclarent aucune clé étrangère. Deviner la jointure entre deux tables."""

import sqlite3
from contextlib import suppress

from vitrine.guard.advice.query import Link, Query
from vitrine.guard.sqltext import name_words, quote

SAMPLE_ROWS = 5_000


def guess_link(query: Query, table: str, other: str) -> Link | None:
    """Deux colonnes de même nom, qui ont des valeurs communes, et dont l'une est une clé."""
    ours = {_full_name(table, column): column for column in query.schema[table]}
    theirs = {_full_name(other, column): column for column in query.schema[other]}
    for name in [name for name in ours if name and name in theirs]:
        with suppress(sqlite3.Error):  # une vue trop lente, par exemple
            sides = _sample(query, table, ours[name]), _sample(query, other, theirs[name])
            has_key = any(len(set(values)) == len(values) for values in sides)
            if has_key and set(sides[0]) & set(sides[1]):
                return Link(other, [(ours[name], theirs[name])])
    return None


def _full_name(table: str, column: str) -> frozenset[str]:
    """`id`, dans la table `clients`, a le même nom que `client_id` ou `IdClient`."""
    words = name_words(column).split()
    if words == ["id"]:
        words += name_words(table).split()
    return frozenset(word.removesuffix("s") for word in words)


def _sample(query: Query, table: str, column: str) -> list[str]:
    start = f"SELECT {quote(column)} FROM {quote(table)} LIMIT {SAMPLE_ROWS}"
    return [str(value) for (value,) in query.connection.execute(start) if value is not None]
