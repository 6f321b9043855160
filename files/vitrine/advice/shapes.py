"""Les tournures que SQLite accepte, et qui ne font pas ce que l'on croit."""

import re
from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from vitrine.advice.query import Advice, Place, Query, find_name, function_name, sql_of, text_of
from vitrine.guard.sqltext import written
from vitrine.guard.tidy import AMOUNT, ISO_DATE, MOST, amount_reading, date_reading
from vitrine.matching import is_quotable, literal
from vitrine.text import shorten


def counted_conditions(query: Query) -> Iterator[Advice]:
    """COUNT compte ce qui n'est pas NULL : une condition fausse vaut 0, donc elle compte."""
    for count in query.tree.find_all(exp.Count):
        inside = count.this
        zero = isinstance(inside, exp.Case) and inside.args.get("default") == exp.convert(0)
        if zero or (isinstance(inside, exp.Predicate) and not count.find_ancestor(exp.Filter)):
            yield Advice(
                "COUNT compte aussi les lignes où la condition est fausse. "
                f"Rappelez l'outil avec : SUM({shorten(sql_of(inside), 300)})"
            )


def borrowed_columns(query: Query) -> Iterator[Advice]:
    """Dans `x IN (SELECT x FROM t)`, si t n'a pas de colonne x, SQLite prend celle du dehors."""
    tables = {id(node): table for node, table in query.tables()}
    for column, source in _simple_subqueries(query.tree):
        table = tables.get(id(source.this))
        if not table or find_name(column, [*query.schema[table], "rowid"]):
            continue
        remedy = f"l'une de : {', '.join(query.schema[table])}."
        if key := query.key_behind(table, column):
            remedy = f": IN (SELECT {written(key)} {sql_of(source)} …)"
        yield Advice(
            f"La colonne « {column} » n'est pas dans {table} : la sous-requête ne "
            f"filtre rien. Rappelez l'outil avec {remedy}"
        )


def _simple_subqueries(tree: exp.Expr) -> Iterator[tuple[str, exp.From]]:
    """Chaque `IN (SELECT x FROM t)` sans jointure ni préfixe : x, et la clause FROM."""
    for test in tree.find_all(exp.In):
        inner = test.args["query"].unnest() if test.args.get("query") else None
        if isinstance(inner, exp.Select) and not inner.args.get("joins"):
            column, source = inner.selects[0], inner.find(exp.From)
            if source and isinstance(column, exp.Column) and not column.table:
                yield column.name, source


SUBTRACTED = Advice(
    "Cette soustraction ne compte pas les jours entre deux dates. "
    "Rappelez l'outil avec : julianday(fin) - julianday(debut)"
)
_FUNCTIONS = ("date", "datetime", "julianday", "strftime", "time", "timediff", "unixepoch")


def is_date_function(node: exp.Expr) -> bool:
    return function_name(node) in _FUNCTIONS


def miswritten_dates(query: Query) -> Iterator[Advice]:
    for call in filter(is_date_function, query.tree.find_all(exp.Func)):
        around = list(call.parent.iter_expressions()) if call.parent else []
        if _is_null(query, call):
            yield Advice(
                f"{shorten(sql_of(call))} vaut NULL. Rappelez l'outil avec une date et des "
                "décalages que SQLite connaît, comme date('now', 'start of month', "
                "'-3 months', '+7 days')."
            )
        elif isinstance(call.parent, exp.Sub) and all(map(_is_day_number, around)):
            yield SUBTRACTED
        elif function_name(call) == "strftime" and _is_compared_to_number(call):
            yield Advice(
                "strftime rend un texte, qui ne se compare pas à un nombre. "
                f"Rappelez l'outil avec : CAST({shorten(sql_of(call))} AS INTEGER)"
            )


def _is_compared_to_number(node: exp.Expr) -> bool:
    if not isinstance(node.parent, exp.Predicate) or isinstance(node.parent, exp.Like):
        return False
    return any(side.is_number for side in node.parent.iter_expressions())


def _is_null(query: Query, call: exp.Expr) -> bool:
    """Un appel constant que SQLite ne comprend pas : date('now()'), ou '-1 quarter'."""
    if call.find(exp.Column, exp.Select, exp.Null) or isinstance(call, exp.TsOrDsToTimestamp):
        return False
    return bool(query.connection.execute(f"SELECT {sql_of(call)} IS NULL").fetchone()[0])


def _is_day_number(node: exp.Expr) -> bool:
    """Le rang du jour dans l'année ou dans le mois, qui repart de 1."""
    return isinstance(node, exp.TimeToStr) and text_of(node.args["format"]) in ("%j", "%d")


# Le format d'une colonne ne convient pas à l'usage qu'en fait la requête.
# SQLite n'en dit rien : strftime rend NULL sur '31/03/2025', et sum lit 1 dans '1 234,50'.

SAMPLE_ROWS = 200
_ARITHMETIC = ("sum", "avg", "total", "round", "abs")
_ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Ordered, exp.Min, exp.Max)
_KEEPERS = (exp.Paren, exp.Coalesce, exp.Nullif, exp.Trim, exp.Replace)
_READ_WHOLE = re.compile(r"\s*[-+]?\d+(\.\d+)?\D*")  # une unité finale ne gêne pas : '22.7 %'
_YEAR_LAST = re.compile(r"\d\d?[/.-]\d\d?[/.-]\d{4}\b.*")


def misread_columns(query: Query) -> Iterator[Advice]:
    for column in query.tree.find_all(exp.Column):
        operand = _operand(column)
        if (use := _use(operand)) and (place := query.place(column)):
            if (place, use) in query.sound:
                continue
            if advice := _examine(query, place, column, operand, use):
                yield advice
            elif operand is column:
                query.sound.add((place, use))


def _examine(
    query: Query, place: Place, column: exp.Column, operand: exp.Expr, use: str
) -> Advice | None:
    used = stored = _filled(query.distinct(place, SAMPLE_ROWS, SAMPLE_ROWS))
    if operand is not column and set(operand.find_all(exp.Column)) == {column}:
        # Le modèle a peut-être tenté une conversion : suffit-elle ?
        used = _filled(query.read(place, column, sql_of(operand), f"LIMIT {SAMPLE_ROWS}"))
    if len(_misread_dates(query, use, used)) > (1 - MOST) * len(used):
        return _date_advice(column, stored)
    if use == "subtraction" and _are_dates(used):
        return SUBTRACTED
    return _amount_advice(column, stored) if _misreads_amounts(use, used) else None


def _operand(node: exp.Expr) -> exp.Expr:
    """La colonne, avec ce qui l'entoure sans en changer la nature : coalesce(), un THEN…"""
    while parent := node.parent:
        is_branch = isinstance(parent, exp.If | exp.Case) and node.arg_key != "this"
        if not is_branch and not (isinstance(parent, _KEEPERS) and node.arg_key == "this"):
            break
        node = parent
    return node


def _use(operand: exp.Expr) -> str:
    """Ce que la requête fait de cette valeur ; un texte vide si tout format lui convient."""
    if not (operation := operand.parent):
        return ""
    operands = list(operation.iter_expressions())
    texts = {text_of(operand) or "" for operand in operands}
    if is_date_function(operation):
        is_modifier = any(not other.is_string for other in operands[: operands.index(operand)])
        return "" if is_modifier or texts & {"unixepoch", "auto"} else "date function"
    if isinstance(operation, (*_ORDERING, exp.EQ, exp.NEQ)):
        is_date = any(map(ISO_DATE.fullmatch, texts))
        if is_date or {"date", "datetime", "current_date"} & set(map(function_name, operands)):
            return "date comparison"
    if isinstance(operation, exp.Cast):
        return "arithmetic" if operation.is_type(*exp.DataType.NUMERIC_TYPES) else ""
    if isinstance(operation, exp.Sub):
        return "subtraction"
    if isinstance(operation, exp.Add | exp.Mul | exp.Div):
        return "arithmetic"
    if function_name(operation) in _ARITHMETIC:
        return "arithmetic"
    return "order" if isinstance(operation, _ORDERING) else ""


def _misread_dates(query: Query, use: str, values: list[Any]) -> list[Any]:
    if use == "date function":
        # SQLite prend tout nombre pour un jour julien : 2025 tombe 4 700 ans avant notre ère.
        readable = "SELECT 1 WHERE julianday(?) >= julianday('0001-01-01')"
        return [v for v in values if not query.connection.execute(readable, (v,)).fetchone()]
    if use == "date comparison" and date_reading("", values):
        return [value for value in values if not ISO_DATE.fullmatch(str(value))]
    if use in ("order", "date comparison"):
        return [value for value in values if _YEAR_LAST.fullmatch(str(value))]
    return []


def _misreads_amounts(use: str, values: list[Any]) -> bool:
    texts = [v for v in values if isinstance(v, str) and AMOUNT.fullmatch(v)]
    cut_short = not all(map(_READ_WHOLE.fullmatch, texts))
    # Dans l'ordre alphabétique, '9' vient après '10'.
    uneven = len({len(text.partition(".")[0]) for text in texts}) > 1
    return (cut_short and not use.startswith("date")) or (uneven and use == "order")


def _date_advice(column: exp.Column, stored: list[Any]) -> Advice:
    name = sql_of(column)
    examples = [v for v in stored if is_quotable(column.name, v) and not _are_dates([v])]
    example = f" ({literal(examples[0])})" if examples else ""
    fact = f"SQLite ne lit que les dates AAAA-MM-JJ, pas celles de {name}{example}."
    if reading := date_reading(name, stored):
        return Advice(f"{fact} Rappelez l'outil en remplaçant {name} par : ({reading})")
    return Advice(f"{fact} Rappelez l'outil en lisant cette colonne avec LIKE ou substr.")


def _amount_advice(column: exp.Column, stored: list[Any]) -> Advice | None:
    name = sql_of(column)
    if not (reading := amount_reading(name, stored)):
        return None
    example = max(filter(AMOUNT.fullmatch, map(str, stored)), key=len)
    return Advice(
        f"{name} contient des nombres écrits en texte ({literal(example)}), que SQLite lit mal. "
        f"Rappelez l'outil en remplaçant {name} par : {reading}"
    )


def _are_dates(values: list[Any]) -> bool:
    return bool(values) and all(ISO_DATE.fullmatch(str(value)) for value in values)


def _filled(values: list[Any]) -> list[Any]:
    return [value for value in values if value not in ("", None)]
