"""Deux tournures que SQLite accepte, et qui ne font presque jamais ce que l'on croit."""

from collections.abc import Iterator

from sqlglot import exp

from vitrine.guard.advice.query import Advice, Query, find_name, sql_of
from vitrine.guard.sqltext import written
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
