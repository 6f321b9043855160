"""Les guillemets doubles : SQLite change en texte un "nom" qu'il ne connaît pas.

C'est ce que veut `WHERE ville = "Paris"`. Mais `SELECT "email"` rendrait le mot « email » à
chaque ligne, et le modèle croirait avoir réussi.
"""

import sqlite3

from sqlglot import exp

from vitrine.guard.sqltext import quote


def check_quoted_names(connection: sqlite3.Connection, sql: str, tree: exp.Expr) -> None:
    """Lève « no such column » si un "nom" inconnu tient la place d'une colonne."""
    if '"' not in sql:
        return
    names = {
        (meta["start"], meta["end"] + 1): column.name
        for column in tree.find_all(exp.Column)
        if not column.table and "start" in (meta := column.this.meta)
        if sql[meta["start"]] == '"' and not _is_value(column)
    }
    # Entre accents graves, un nom reste un nom. Cette variante est préparée, jamais exécutée.
    for (start, end), name in sorted(names.items(), reverse=True):
        sql = f"{sql[:start]} {quote(name, '`')} {sql[end:]}"
    if names:
        connection.execute(f"EXPLAIN {sql}").close()


def _is_value(column: exp.Column) -> bool:
    node: exp.Expr = column
    while isinstance(node.parent, exp.Paren | exp.Lower | exp.Upper | exp.Trim | exp.Collate):
        if node.arg_key != "this":
            return True
        node = node.parent
    parent, first = node.parent, node.arg_key == "this"
    if isinstance(parent, exp.Predicate) and isinstance(parent, exp.Binary):
        other = parent.expression if first else parent.this
        if first:  # "Paris" = ville
            return isinstance(other, exp.Column) and not other.this.args.get("quoted")
        return not isinstance(other, exp.Literal)
    if isinstance(parent, exp.If) and isinstance(parent.parent, exp.Case) and parent.parent.this:
        return True  # CASE ville WHEN "Paris"
    if isinstance(parent, exp.Tuple):
        return isinstance(parent.parent, exp.Values | exp.In) and parent.arg_key != "this"
    if isinstance(parent, exp.GroupConcat):
        return not first
    if isinstance(parent, exp.Connector | exp.AggFunc):
        return False
    if isinstance(parent, exp.In | exp.Between | exp.Escape | exp.Func) and not first:
        return True
    # Ailleurs dans un calcul, seul passe ce qui ne ressemble pas à un nom : " ", "%Y", "now".
    text = column.name
    unlike_a_name = text == "now" or not text[:1].isalpha() or text.endswith(" ")
    return isinstance(parent, exp.Func | exp.DPipe) and unlike_a_name
