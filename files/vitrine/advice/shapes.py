"""Les tournures que SQLite accepte, et qui ne font pas ce que l'on croit."""

import re
from collections.abc import Iterator

from sqlglot import exp

from vitrine.advice.formats import ISO, SAME_KIND, SAMPLE_ROWS, are_dates, compared_with, example_of
from vitrine.advice.joins import key_behind
from vitrine.advice.query import (
    Advice,
    Query,
    function_name,
    own,
    sources,
    sql_of,
    sql_on,
    user_of,
)
from vitrine.guard.sqltext import DATE_FUNCTIONS, name_words, quote, written
from vitrine.matching import literal
from vitrine.text import plural, shorten

_BUCKETS = re.compile(r"\b(tranche|classe|palier|bucket|bin|decennie|decade|dep(ar)?t)")
_UNPADDED = re.compile(r"(?:^|(?<=[- :]))\d(?![\d.])")  # le 9 de '9:00', le 3 de '2025-3-15'


def counted_conditions(query: Query) -> Iterator[Advice]:
    """COUNT compte ce qui n'est pas NULL : une condition fausse vaut 0, donc elle compte."""
    for count in query.find(exp.Count):
        inside = count.this and count.this.unnest()
        otherwise = inside and (inside.args.get("default") or inside.args.get("false"))
        is_test = isinstance(inside, exp.Predicate) and not count.find_ancestor(exp.Filter)
        if is_test or otherwise == exp.convert(0):
            yield Advice(
                "COUNT compte aussi les lignes où la condition est fausse. "
                f"Rappelez l'outil avec : SUM({shorten(sql_of(inside), 300)})"
            )


def borrowed_columns(query: Query) -> Iterator[tuple[str, str]]:
    """Dans `x IN (SELECT x FROM t)`, si t n'a pas de colonne x, SQLite prend celle du dehors.

    Rend le constat, puis ce qu'il faut écrire.
    """
    for select in query.find(exp.Select):
        columns = [node for node in own(select.selects[0]) if isinstance(node, exp.Column)]
        items, owners = sources(select), [query.owner(column) for column in columns]
        if isinstance(select.parent, exp.Exists) or not (items and owners and all(owners)):
            continue
        if any(owner is item for owner in owners for item in items):
            continue
        name, table = columns[0].name, query.table(items[0]) or items[0].alias_or_name
        remedy = f"l'une de : {', '.join(query.columns(items[0]))}."
        if key := key_behind(query.catalog, table, name):
            remedy = f": IN (SELECT {written(key)} FROM {written(table)} …)"
        yield (
            f"La colonne « {name} » n'est pas dans {table} : la sous-requête ne filtre rien.",
            remedy,
        )


def null_comparisons(query: Query) -> Iterator[Advice]:
    """Rien n'est égal à NULL, ni différent : un NULL dans la liste, et NOT IN ne garde rien."""
    if any(isinstance(equal.expression, exp.Null) for equal in query.find(exp.EQ, exp.NEQ)):
        yield Advice("Rien n'est égal à NULL. Rappelez l'outil avec IS NULL, ou IS NOT NULL.")
    for test in query.find(exp.In):
        if not isinstance(user_of(test).parent, exp.Not) or isinstance(test.this, exp.Tuple):
            continue
        if any(isinstance(value, exp.Null) for value in test.expressions):
            yield Advice(
                "NOT IN ne garde rien si sa liste contient NULL. Rappelez l'outil sans lui."
            )
        elif inner := test.args.get("query"):
            probe = f"WITH _liste(x) AS {sql_of(inner)} SELECT 1 FROM _liste WHERE x IS NULL"
            if query.finds(inner, probe):
                name = shorten(sql_of(inner.selects[0].unalias()))
                yield Advice(
                    "La sous-requête de NOT IN rend un NULL : aucune ligne ne passe. "
                    f"Rappelez l'outil en ajoutant dans la sous-requête : {name} IS NOT NULL"
                )


def integer_divisions(query: Query) -> Iterator[Advice]:
    """Entre deux entiers, 3 / 7 vaut 0."""
    divisions = [division for division in query.find(exp.Div) if not _is_real(query, division)]
    meant = [
        division
        for division in divisions
        if _is_cut(query, division) or _is_bucket(query, division)
    ]
    for division in divisions:
        whole, rest = (
            sql_of(division),
            f"({sql_of(division.this)}) % ({sql_of(division.expression)})",
        )
        if division not in meant and query.happens(
            division, f"{rest} AND typeof({whole}) = 'integer'"
        ):
            yield Advice(
                "Une division entre entiers perd ses décimales (si c'est voulu, entourez-la de "
                f"CAST(… AS INTEGER)). Rappelez l'outil avec : 1.0 * {shorten(whole, 400)}"
            )


def _is_real(query: Query, node: exp.Expr) -> bool:
    """Vrai si c'est sûrement un réel, ce qui évite de rejouer la requête."""
    if isinstance(node, exp.Cast):
        return node.is_type("float", "double")
    if isinstance(node, exp.Mul | exp.Div | exp.Add | exp.Sub):
        return any(_is_real(query, side) for side in node.iter_expressions())
    if isinstance(node, exp.Paren | exp.Sum | exp.Nullif | exp.Coalesce):
        return _is_real(query, node.this)
    if place := query.place(node):
        return all(isinstance(value, float) for value in query.catalog.values(place, SAMPLE_ROWS))
    if isinstance(node, exp.Column):
        return any(_is_real(query, inner) for inner in query.definitions(node))
    is_decimal = node.is_number and not node.is_int
    return is_decimal or function_name(node) in ("avg", "total", "round", "julianday")


def _user(node: exp.Expr) -> exp.Expr | None:
    """Ce qui se sert de ce quotient, à une addition près : `(age / 10 + 1) * 10`."""
    while isinstance(user := user_of(node).parent, exp.Add | exp.Sub):
        node = user
    return user


def _is_cut(query: Query, division: exp.Div) -> bool:
    """La requête montre qu'elle veut un entier : CAST, des heures et leurs minutes, un rang."""
    user = _user(division)
    if isinstance(user, exp.Cast):
        return user.is_type(*exp.DataType.INTEGER_TYPES)
    rests = [(rest.this, rest.expression) for rest in query.find(exp.Mod)]
    is_rank = bool(division.find_ancestor(exp.Limit, exp.Offset))
    return (
        is_rank
        or isinstance(user, exp.Floor | exp.Mod)
        or (division.this, division.expression) in rests
    )


def _is_bucket(query: Query, division: exp.Div) -> bool:
    """Une tranche d'âge, un trimestre, un milieu : le quotient range, il ne mesure pas."""
    user, dividend, divisor = _user(division), division.this.unnest(), division.expression
    if not divisor.is_int or isinstance(user, exp.AggFunc):
        return False
    if isinstance(user, exp.Mul) and divisor in (user.this, user.expression):
        return True
    if isinstance(user, exp.EQ | exp.In) or (
        divisor.name == "2" and isinstance(user, exp.Predicate)
    ):
        return True
    is_shifted = isinstance(dividend, exp.Add | exp.Sub) and dividend.expression.is_int
    is_subject = isinstance(user, exp.Case) and user.this is user_of(division)
    is_named = isinstance(user, exp.Alias) and _BUCKETS.search(name_words(user.alias))
    if is_shifted or is_subject or is_named:
        return True
    keys = [key for group in query.find(exp.Group) for key in group.expressions]
    keys += [
        key for window in query.find(exp.Window) for key in window.args.get("partition_by") or []
    ]
    for key in keys:  # la liste s'allonge de ce que chaque nom désigne
        keys += [inner for name in key.find_all(exp.Column) for inner in query.definitions(name)]
    return any(division in key.find_all(exp.Div) for key in keys)


def dropped_last_day(query: Query) -> Iterator[Advice]:
    """'2025-03-31 11:00' vient après '2025-03-31' : cette borne laisse dehors son propre jour."""
    for test in query.find(exp.Between, exp.LTE, exp.GTE, exp.EQ):
        value, bound = test.this, test.args.get("high") or test.expression
        if isinstance(test, exp.GTE):
            value, bound = bound, value
        if function_name(value) == function_name(bound) == "julianday":
            value, bound = value.expressions[0], bound.expressions[0]
        text = query.text(bound)
        if isinstance(test, exp.EQ) and not _is_date(query, bound):
            continue  # l'égalité avec un texte est l'affaire de values.py
        if isinstance(test, exp.EQ) and _is_longer(query, bound, 10):
            value, bound = bound, value
            if _is_longer(query, bound, 10):
                continue
        if bound.is_number or (text and not re.fullmatch(r"\d{4}(-\d\d){0,2}", text)):
            continue
        if not _is_longer(query, value, len(text) if text else 10):
            continue
        ours, last = sql_of(value), sql_of(bound)
        start = f"substr({ours}, 1, length({last}))"
        if query.happens(test, f"{ours} > {last} AND {start} = {last}"):
            whole = (
                f"substr({ours}, 1, {len(text)})" if text and len(text) < 10 else f"date({ours})"
            )
            yield Advice(
                f"La borne {shorten(last)} écarte les lignes de la fin de la période. "
                f"Rappelez l'outil avec : {shorten(sql_on(test, value, whole), 400)}"
            )


def _is_longer(query: Query, value: exp.Expr, size: int) -> bool:
    """Est-ce une date qui s'écrit parfois avec plus de `size` signes ?"""
    return function_name(value) == "datetime" or any(
        are_dates(query.catalog.values(place, SAMPLE_ROWS))
        and query.catalog.has(place, f"length({quote(place.column)}) > {size}")
        for place in filter(None, query.places(value, SAME_KIND))
    )


def unpadded_bounds(query: Query) -> Iterator[Advice]:
    """Comme textes, '9:00' vient après '18:30'."""
    for test in query.find(exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between):
        for text in filter(None, map(query.text, test.iter_expressions())):
            padded = _UNPADDED.sub(r"0\g<0>", text)
            if re.match(r"\d{4}-\d|\d\d?:\d\d", text) and padded != text:
                yield Advice(
                    "Les dates et les heures se comparent comme des textes. "
                    f"Rappelez l'outil avec : {literal(padded)}"
                )


def shortened_dates(query: Query) -> Iterator[Advice]:
    """Comme textes, '2025' vient avant '2025-01-01' : cette borne écarte toute son année."""
    for part in query.find(exp.TimeToStr):
        test, form = part.parent, part.text("format")
        size = len(form) + 2  # '%Y' donne quatre signes
        bounds = [query.text(other) or "" for other in compared_with(part)]
        if (
            test
            and "%Y-%m-%d".startswith(form)
            and any(ISO.fullmatch(b) and b[size:] for b in bounds)
        ):
            whole = sql_on(test, part, sql_of(part.this))
            if query.happens(test, f"({sql_of(test)}) <> ({whole})"):
                yield Advice(
                    f"{shorten(sql_of(part))} n'est que le début d'une date. "
                    f"Rappelez l'outil avec : {shorten(whole, 400)}"
                )


def miswritten_dates(query: Query) -> Iterator[Advice]:
    for node in query.find(exp.Func, exp.Sub, exp.Add):
        if isinstance(node, exp.Sub | exp.Add):
            is_day = not isinstance(node.this, exp.TimeToStr) and _is_date(query, node.this)
            if is_day and node.expression.is_number:
                yield Advice(
                    "Ce calcul ne garde que l'année de la date. "
                    "Rappelez l'outil avec un décalage, comme : date(jour, '-30 days')"
                )
            elif isinstance(node, exp.Sub) and all(
                _is_date(query, s) for s in node.iter_expressions()
            ):
                yield Advice(
                    "Cette soustraction ne compte pas les jours entre deux dates. "
                    "Rappelez l'outil avec : julianday(fin) - julianday(debut)"
                )
        elif isinstance(node, exp.Cast) and node.is_type("date", "datetime", "timestamp"):
            yield Advice(
                "Dans SQLite, CAST(… AS DATE) ne garde que l'année. "
                f"Rappelez l'outil avec : date({shorten(sql_of(node.this))})"
            )
        elif function_name(node) in DATE_FUNCTIONS and not isinstance(node, exp.TsOrDsToTimestamp):
            yield from _null_date(query, node)
            if function_name(node) == "strftime" and _is_compared_to_number(node):
                yield Advice(
                    "strftime rend un texte, qui ne se compare pas à un nombre. "
                    f"Rappelez l'outil avec : CAST({shorten(sql_of(node))} AS INTEGER)"
                )


def _is_date(query: Query, node: exp.Expr) -> bool:
    """Une date, ou le rang du jour dans l'année ou dans le mois, qui repart de 1."""
    if place := query.place(node, SAME_KIND):
        return are_dates(query.catalog.values(place, SAMPLE_ROWS))
    is_rank = isinstance(node, exp.TimeToStr) and node.text("format") in ("%j", "%d")
    return is_rank or function_name(node) in ("date", "datetime", "current_date")


def _is_compared_to_number(node: exp.Expr) -> bool:
    test = user_of(node).parent
    if not isinstance(test, exp.Predicate) or isinstance(test, exp.Like):
        return False
    is_padded = node.text("format") in ("%m", "%d", "%H", "%W")  # juin est '06', pas '6'
    sides = list(test.iter_expressions())
    return any(s.is_number or (is_padded and s.is_string and len(s.name) == 1) for s in sides)


def _null_date(query: Query, call: exp.Expr) -> Iterator[Advice]:
    """Ce que SQLite ne comprend pas vaut NULL : '%q', '-1 quarter', 'now()', '31/03/2025'."""
    columns = [column for column in call.find_all(exp.Column) if query.text(column) is None]
    varies = call.find(exp.Select, exp.Null, exp.Window, exp.If, exp.Nullif, exp.Count)
    if len(set(columns)) > 1 or varies:
        return
    shown, probe, values = shorten(sql_of(call)), f"SELECT {sql_of(call)}", []
    place = query.place(columns[0], SAME_KIND) if columns else None
    if columns:
        values = [v for v in query.catalog.values(place, SAMPLE_ROWS) if v != ""] if place else []
        if not values:
            return
        rows = "), (".join(map(literal, values))
        probe = f"SELECT {sql_on(call, columns[0], 'column1')} FROM (VALUES ({rows}))"
    results = [str(found) for (found,) in query.catalog.read(probe) if found is not None]
    # SQLite prend tout nombre pour un jour julien : 2025 tombe 4 700 ans avant notre ère.
    if not all(re.match(r"-4\d+(-|$)", text) for text in results):
        return
    if place and not are_dates(values):
        example = example_of(place, values[0])
        yield Advice(
            f"SQLite ne lit que les dates AAAA-MM-JJ, pas celles de {sql_of(columns[0])}{example}. "
            "Rappelez l'outil en lisant cette colonne avec LIKE ou substr."
        )
        return
    yield Advice(
        f"{shown} vaut NULL. Rappelez l'outil avec des formats et des décalages que SQLite "
        "connaît : '%Y', '%m', '%d', '%w', 'start of month', '-3 months', '+7 days'. "
        "Un trimestre s'écrit (strftime('%m', jour) + 2) / 3."
    )


def counted_groups(query: Query, rows: int) -> Iterator[Advice]:
    """Un COUNT seul, avec HAVING, rend un nombre par groupe, et non le nombre des groupes."""
    kinds = [type(item.unalias()) for item in query.tree.expressions]
    if kinds == [exp.Count] and query.tree.args.get("having") and rows > 1:
        yield Advice(
            "Chaque ligne compte l'intérieur d'un groupe, sans dire lequel. Ajoutez son nom, ou, "
            "pour compter les groupes, rappelez l'outil avec : SELECT COUNT(*) FROM (…), autour "
            "de cette requête."
        )


def hidden_rest(query: Query, rows: int) -> Iterator[Advice]:
    """Un LIMIT sans ordre ne choisit rien : le début de la liste passerait pour le tout."""
    tree = query.tree
    limit = tree.args.get("limit")
    if not limit or tree.args.get("order") or limit.expression != exp.convert(rows):
        return
    whole = tree.copy()
    whole.set("limit", exp.Limit(expression=exp.convert(rows + 1)))
    if query.finds(tree, f"SELECT 1 WHERE (SELECT count(*) FROM ({sql_of(whole)})) > {rows}"):
        yield Advice(
            f"LIMIT a coupé la liste après {plural(rows, 'ligne')} : il y en a d'autres. "
            "Pour les compter, utilisez COUNT(*).",
            suspect=False,
        )
