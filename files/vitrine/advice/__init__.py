"""Une requête peut aboutir et être fausse. Le demander aux données, et le dire au modèle.

`review` met un résultat en doute, `objection` le refuse, `policy_faults` relit une politique.
Pour une nouvelle vérification : une fonction qui rend des `Advice`, et son nom dans `review`.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from sqlglot import exp

from vitrine.advice import formats, joins, shapes, values
from vitrine.advice.query import Catalog, Query, find_name, sources, user_of
from vitrine.guard.replies import QueryError, Refused, Reply, nearest_name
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
        shapes.unpadded_bounds,
        shapes.shortened_dates,
        shapes.counted_conditions,
        shapes.null_comparisons,
        joins.repeated_rows,
        joins.missing_joins,
        joins.lost_orphans,
        shapes.integer_divisions,
        shapes.dropped_last_day,
        partial(values.missed_values, empty=empty),
        values.split_groups,
        values.lost_zeros,
        values.missing_keys,
        partial(shapes.counted_groups, rows=len(reply["rows"])),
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
    return next(iter(_run(query, formats.old_spellings, _mistyped_names, _lost_rowids)), None)


def refuse_idle_subquery(query: Query) -> None:
    """Avant l'exécution : SQLite la rejouerait à chaque ligne, jusqu'à la limite de temps."""
    for fact, remedy in _run(query, shapes.borrowed_columns):
        raise Refused(f"{fact} Rappelez l'outil avec {remedy}", repairable=True)


def policy_faults(
    connection: sqlite3.Connection, sql: str, schema: Mapping[str, Sequence[str]]
) -> list[str]:
    """Ce qui, dans le SQL d'une politique, laisse passer des lignes, ou calcule faux.

    `connection` est la source : ces phrases s'adressent au propriétaire, jamais au modèle.
    """
    try:
        query = Query(parse_one_read(sql), Catalog(connection, schema))
    except QueryError:
        return []
    try:
        borrowed = [fact for fact, _ in shapes.borrowed_columns(query)]
        misread = [
            f"{fact} Ce SQL lit la source, où rien n'est rangé : récrivez-le {remedy}."
            for fact, remedy in formats.other_formats(query)
        ]
        return list(dict.fromkeys([*borrowed, *misread, *values.leaky_exclusions(query)]))
    except (sqlite3.Error, RecursionError):  # un contrôle manqué ferme, ici
        return ["Il est trop compliqué pour être vérifié : simplifiez-le."]


def _run(query: Query, *checks: Callable[[Query], Iterable[Finding]]) -> list[Finding]:
    found: list[Finding] = []
    for check in checks:
        with suppress(Exception):  # un conseil manqué ne doit pas coûter son résultat au modèle
            found.extend(check(query))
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
        stored = query.catalog.values(place, formats.SAMPLE_ROWS) if place else []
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
            is_stored = find_name(column.name, query.columns(item))
            if table in query.catalog.renumbered and not is_stored:
                message = f"Le rowid de « {table} » n'existe pas ici : joignez sur une colonne."
                yield Refused(message, repairable=True)
