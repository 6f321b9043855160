"""La liste blanche : lire la requête avant de l'exécuter, et dire pourquoi on la refuse."""

import sqlglot
from sqlglot import exp


def check_query(sql: str, tables: list[str]) -> str | None:
    """La raison du refus, ou None pour une seule lecture sur des tables permises."""
    try:
        trees = [tree for tree in sqlglot.parse(sql, read="sqlite") if tree]
    except (sqlglot.errors.SqlglotError, RecursionError):
        return "Cette requête est illisible : vérifiez sa syntaxe."
    if len(trees) != 1 or not isinstance(trees[0], exp.Query):
        return "Envoyez un seul SELECT."
    allowed = [*tables, *(cte.alias for cte in trees[0].find_all(exp.CTE))]
    for table in trees[0].find_all(exp.Table):
        if table.name.lower() not in map(str.lower, allowed):
            return f"La table {table.this} n'existe pas. Tables : {', '.join(tables)}."
    return None
