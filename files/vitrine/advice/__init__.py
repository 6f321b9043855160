"""Une requête peut aboutir et être fausse. Le demander aux données, et le dire au modèle.

Pour une nouvelle vérification : une fonction qui rend des `Advice`, et son nom dans `review`.
"""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar
from unicodedata import normalize

from sqlglot import exp

from vitrine.advice import formats, joins, shapes, values
from vitrine.advice.query import Catalog, Query, find_name, sources, user_of
from vitrine.guard.replies import Failed, QueryError, Refused, Reply, nearest_name
from vitrine.guard.source import read_columns
from vitrine.guard.sqltext import fold, quote
from vitrine.guard.whitelist import parse_one_read
from vitrine.matching import ALIKE, literal
from vitrine.text import printable, shorten

MAX_ADVICE = 3
Finding = TypeVar("Finding")


def review(reply: Reply, query: Query) -> Reply:
    """La réponse, avec un `message` s'il y a lieu, et `suspect` s'il y a de quoi la réparer."""
    empty = not reply["rows"] or not all(map(any, zip(*reply["rows"], strict=True)))
    found = _run(
        query,
        formats.ambiguous_uses,
        formats.misread_columns,
        formats.blank_labels,
        shapes.miswritten_dates,
        shapes.counted_conditions,
        shapes.idle_subqueries,
        shapes.null_comparisons,
        joins.repeated_rows,
        shapes.integer_divisions,
        shapes.dropped_last_day,
        partial(values.missed_values, empty=empty),
        values.split_groups,
        values.lost_zeros,
        values.missing_keys,
        partial(shapes.hidden_rest, rows=len(reply["rows"])),
    )
    if not found:
        return reply
    suspect = [advice for advice in found if advice.suspect]
    lines = [printable(shorten(advice.text, 1_000)) for advice in (suspect or found)[:MAX_ADVICE]]
    if suspect:
        lines.insert(0, "Ce résultat est sans doute faux.")
        reply = reply | {"suspect": True, "repairable": True}
    if "message" in reply:
        lines.append(reply["message"])
    return reply | {"message": "\n".join(lines)}


def objection(query: Query) -> QueryError | None:
    """Ce qui rend le résultat trop sûrement faux pour être montré, même au correcteur."""
    for message in _run(query, formats.old_spellings):
        return Failed(message)
    return next(iter(_run(query, _mistyped_names, _lost_rowids)), None)


def _run(query: Query, *checks: Callable[[Query], Iterable[Finding]]) -> list[Finding]:
    found = []
    for check in checks:
        with suppress(Exception):  # un conseil manqué ne doit pas coûter son résultat au modèle
            for finding in check(query):
                found.append(finding)
    return list(dict.fromkeys(found))


def _mistyped_names(query: Query) -> Iterator[QueryError]:
    """SQLite change "prixht" en texte, comme "Lyon". Les valeurs stockées les départagent."""
    for column in query.find(exp.Column):
        if not (text := query.text(column)) or not text[0].isalpha() or text == "now":
            continue
        test = user_of(column).parent
        other = test.expression if test and test.this is user_of(column) else test and test.this
        place = query.place(other) if other and isinstance(test, exp.Predicate) else None
        if place and query.catalog.has(place, f"{quote(place.column)} = {literal(text)}"):
            continue
        names = [name for item in sources(column.parent_select) for name in query.columns(item)]
        hint = nearest_name(text, [n for n in names if not place or n != place.column], ALIKE)
        stored = query.catalog.values(place, 200) if place else []
        is_number = stored and not any(isinstance(value, str) for value in stored)
        if hint or is_number or isinstance(test, exp.LT | exp.LTE | exp.GT | exp.GTE):
            yield Refused(
                f"La colonne « {shorten(text)} » n'existe pas ici.{hint} "
                "Un texte s'écrit entre apostrophes.",
                repairable=bool(hint),
            )


def _lost_rowids(query: Query) -> Iterator[QueryError]:
    """Une copie filtrée renumérote ses lignes : joindre sur rowid donnerait celle d'un autre."""
    for column in query.find(exp.Column):
        if fold(column.name) not in ("rowid", "oid", "_rowid_"):
            continue
        owner = query.owner(column)
        for item in [owner] if owner else sources(column.parent_select):
            table = query.table(item)
            if table in query.catalog.renumbered and not find_name(
                column.name, query.columns(item)
            ):
                message = f"Le rowid de « {table} » n'existe pas ici : joignez sur une colonne."
                yield Refused(message, repairable=True)


def policy_faults(
    connection: sqlite3.Connection, sql: str, schema: Mapping[str, Sequence[str]] | None = None
) -> list[str]:
    """Ce qui, dans le SQL d'une politique, laisse passer des lignes qu'il veut écarter.

    `connection` est la source : ces phrases s'adressent au propriétaire, jamais au modèle.
    """
    try:
        query = Query(parse_one_read(sql), Catalog(connection, schema or read_columns(connection)))
    except QueryError:
        return []
    borrowed = [fact for fact, _ in _run(query, shapes.borrowed_columns)]
    return borrowed + _run(query, _leaky_exclusions)


def _leaky_exclusions(query: Query) -> Iterator[str]:
    everyone = list(values.filters(query))
    for found in everyone:
        is_branch = found.column.find_ancestor(exp.Case, exp.If)  # l'une des branches écarte
        if not found.excludes and not is_branch and not _is_inverted(found.column):
            continue
        name, table = quote(found.place.column), quote(found.place.table)
        taken = values.accepted(found, everyone)
        passing = (
            f"SELECT DISTINCT {name} FROM {table} WHERE typeof({name}) = 'text' AND NOT ({taken})"
        )
        is_idle = not query.catalog.has(found.place, taken)
        for (value,) in query.catalog.connection.execute(passing):
            if _is_meant(found, value) or (is_idle and values.is_typo(found.wanted, value)):
                is_twin = normalize("NFC", value) == normalize("NFC", found.wanted)
                form = f" (une autre forme Unicode : {value[:60]!a})" if is_twin else ""
                yield (
                    f"{literal(found.wanted)} n'écarte pas {literal(printable(value[:60]))}{form}, "
                    f"que {found.place} écrit autrement : citez aussi cette valeur."
                )
                break


def _is_inverted(node: exp.Expr) -> bool:
    """Sous NOT IN (…), NOT EXISTS (…) ou EXCEPT, ce qui choisit des lignes les écarte."""
    turns = 0
    while parent := node.parent:
        turns += isinstance(parent, exp.Not)
        turns += isinstance(parent, exp.Except) and node.arg_key == "expression"
        node = parent
    return turns % 2 == 1


def _is_meant(found: values.Filter, value: str) -> bool:
    """La même valeur, à la casse, aux accents ou à un mauvais encodage près ('privÃ©')."""
    for reduce in values.spelling, lambda text: re.sub(r"[^\0-\x7f]+", "\0", text.lower().strip()):
        parts = found.wanted.split("%") if found.is_pattern else [found.wanted]
        pattern = ".*".join(re.escape(reduce(part)) for part in parts)
        if re.search("[a-z]", pattern) and re.fullmatch(pattern, reduce(value), re.DOTALL):
            return True
    return False
