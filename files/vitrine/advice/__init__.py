"""Une requête peut aboutir et être fausse. Le demander aux données, et le dire au modèle.

`review` met un résultat en doute, `objection` le refuse, `policy_faults` relit une politique.
Pour une nouvelle vérification : une fonction qui rend des `Advice`, et son nom dans `review`.
"""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from typing import TypeVar

from sqlglot import exp

from vitrine.advice import joins, shapes, values
from vitrine.advice.query import (
    KEEPERS,
    Catalog,
    Place,
    Query,
    find_name,
    function_name,
    sources,
    sql_of,
    user_of,
)
from vitrine.advice.shapes import ARITHMETIC, ISO, SAME_KIND, SAMPLE_ROWS, compared_with, marked
from vitrine.guard.replies import Failed, QueryError, Refused, Reply, nearest_name
from vitrine.guard.sqltext import fold, quote, written
from vitrine.guard.tidy import Mark
from vitrine.guard.whitelist import parse_one_read
from vitrine.matching import ALIKE, literal
from vitrine.text import printable, shorten

MAX_ADVICE = 3
_FORMS = {
    "date": "des dates AAAA-MM-JJ",
    "datetime": "des dates AAAA-MM-JJ HH:MM:SS",
    "time": "des heures HH:MM, avec leurs secondes si elles en ont",
    "number": "des nombres",
    "boolean": "0 ou 1",
    "label": "des textes sans espaces autour",
}
# Dans AAAA-MM-JJ HH:MM:SS, où commence et où finit chaque champ.
_STARTS, _ENDS = (1, 3, 6, 9, 11, 12, 15, 18), (4, 7, 8, 10, 13, 16)
Finding = TypeVar("Finding")


def review(reply: Reply, query: Query) -> Reply:
    """La réponse, avec un `message` s'il y a lieu, et `suspect` s'il y a de quoi la réparer."""
    empty = not reply["rows"] or not all(map(any, zip(*reply["rows"], strict=True)))
    found = _run(
        query,
        shapes.ambiguous_uses,
        shapes.misread_columns,
        shapes.blank_labels,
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
    return next(iter(_run(query, _old_spellings, _mistyped_names, _lost_rowids)), None)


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
            for fact, remedy in shapes.other_formats(query)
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


def _old_spellings(query: Query) -> Iterator[QueryError]:
    """Du SQL écrit pour la source, qui aurait un autre sens sur une colonne remise au propre."""
    for column, place, mark in marked(query):
        value = user_of(column, SAME_KIND)
        if mark.tidied and value.parent and _is_outdated(query, value, place, mark):
            form = _FORMS[mark.kind] + ("" if mark.kind == "label" else ", ou NULL")
            yield Failed(
                f"{place} a été remise au propre et contient {form}. Récrivez donc ce passage : "
                f"{shorten(sql_of(value.parent))}. Pour garder l'ancien format, la politique "
                f'doit dire read = {{ {written(place.column)} = "stored" }}.'
            )


def _is_outdated(query: Query, value: exp.Expr, place: Place, mark: Mark) -> bool:
    use, others = value.parent, compared_with(value)
    texts = [text for other in others if (text := query.text(other.unnest())) is not None]
    if mark.kind == "label":
        return isinstance(use, exp.EQ | exp.NEQ | exp.In) and any(t != t.strip() for t in texts)
    if "" in texts and _seeks_blanks(query, value):
        return True
    if mark.stored == ("blank",):
        return False
    texts = [text for text in texts if text.strip("%")]
    if mark.kind == "boolean":
        numbers = [sql_of(other) for other in others if other.is_number]
        is_negative = isinstance(use, exp.LT) and numbers == ["0"]
        is_flipped = isinstance(use, exp.Sum) and isinstance(use.parent, exp.Neg)
        return (
            is_negative
            or is_flipped
            or isinstance(use, exp.Substring)
            or not {"0", "1"}.issuperset(texts + numbers)
        )
    if mark.kind == "number":
        is_number = all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in texts)
        return not is_number or _reads_as_text(query, value, mark)
    if mark.kind == "time":
        sizes = {len(time) for time in query.catalog.values(place, SAMPLE_ROWS)}
        is_longer = any(sizes == {5} and len(text) == 8 for text in texts)
        return is_longer or not all(re.fullmatch(r"[\d%_]{1,2}(:.*|%)?", text) for text in texts)
    if any(map(_is_numeric, others)):
        return True
    return _misreads_date(query, value) or not all(_fits(text, use, mark.kind) for text in texts)


def _is_numeric(node: exp.Expr) -> bool:
    """Un nombre de secondes ou de jours, auquel une date n'est plus comparable."""
    node = node.unnest()
    if isinstance(node, exp.Cast):
        return node.is_type(*exp.DataType.NUMERIC_TYPES)
    is_count = function_name(node) in ("unixepoch", "julianday", "strftime")
    is_text = function_name(node) == "strftime" and not re.search("%[sJ]", sql_of(node))
    return node.is_number or isinstance(node, ARITHMETIC) or (is_count and not is_text)


def _seeks_blanks(query: Query, value: exp.Expr) -> bool:
    """`= ''` ne trouve plus rien, sauf si la requête cherche aussi NULL. `<> ''` garde son sens."""
    use, column = value.parent, value.find(exp.Column)
    if not isinstance(use, exp.EQ | exp.In) or isinstance(user_of(use).parent, exp.Not):
        return False
    return not value.find(exp.Coalesce) and all(test.this != column for test in query.find(exp.Is))


def _reads_as_text(query: Query, value: exp.Expr, mark: Mark) -> bool:
    """Retirer une espace ou un « € » ne change rien à un nombre ; retirer son point, si."""
    while isinstance(use := value.parent, exp.Replace) and value.arg_key == "this":
        old, new = query.text(use.expression), query.text(use.args.get("replacement"))
        if old == "." or (old == "," and new != "." and "decimal comma" in mark.stored):
            return True
        value = user_of(use, KEEPERS)
    is_text = isinstance(use, exp.Substring | exp.StrPosition | exp.Length | exp.Like | exp.Glob)
    return is_text and value.arg_key == "this"


def _misreads_date(query: Query, value: exp.Expr) -> bool:
    use = value.parent
    assert use
    if isinstance(use, exp.Substring):
        start, size = (use.args.get(part) for part in ("start", "length"))
        if not start or not start.is_int or (size and not size.is_int):
            return False
        first = int(sql_of(start))
        last = first + int(sql_of(size)) - 1 if size else 19
        return first not in _STARTS or (last not in _ENDS and last < 19)
    if isinstance(use, exp.StrPosition):
        return query.text(use.args["substr"]) not in ("-", " ", ":")
    if isinstance(use, exp.Replace):  # retirer un séparateur déplace les champs
        return isinstance(use.parent, exp.Substring) and not query.text(use.args.get("replacement"))
    if isinstance(use, exp.Cast):
        return use.is_type(*exp.DataType.NUMERIC_TYPES) or _misreads_date(query, use)
    if isinstance(use, exp.DPipe):  # le jour d'Excel : date('1899-12-30', jour || ' days')
        return " day" in sql_of(use)
    modifiers = [query.text(other) or "" for other in use.iter_expressions()]
    return isinstance(use, ARITHMETIC) or "unixepoch" in map(str.lower, modifiers)


def _fits(text: str, use: exp.Expr | None, kind: str) -> bool:
    """Ce texte, ou ce motif, peut-il désigner une date de cette colonne ?"""
    if isinstance(use, exp.Like | exp.Glob):
        shape = re.sub(r"\[[^]]*]|\d", "0", text).replace("%", "*").replace("_", "?")
        whole = "0000-00-00 00:00:00"[: 10 if kind == "date" else None]
        return fnmatchcase(whole, shape) and not re.match(r"(?!19|20)\d\d", text)
    if isinstance(use, exp.EQ | exp.NEQ | exp.In):
        return bool(ISO.fullmatch(text)) and (len(text) == 10) == (kind == "date")
    # '2025-03-01' vient avant '2025-03-01 00:00:00' : cette borne déplacerait tout un jour.
    return bool(ISO.fullmatch(text)) and not (kind == "date" and re.search(r" [0:.]+$", text))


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
        stored = query.catalog.values(place, SAMPLE_ROWS) if place else []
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
