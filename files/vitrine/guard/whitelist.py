"""Couche 2, la liste blanche : une seule lecture, sur des tables connues.

sqlglot ne lit pas le SQL tout à fait comme SQLite. Cette couche sert donc surtout à refuser tôt,
avec un message utile ; c'est le texte d'origine qui sera exécuté, jamais celui de sqlglot.
"""

import sqlite3
from collections.abc import Collection

from sqlglot import TokenType, exp
from sqlglot.dialects.sqlite import SQLite
from sqlglot.errors import SqlglotError
from sqlglot.parsers.sqlite import SQLiteParser

from vitrine.guard.authorizer import TABLE_FUNCTIONS
from vitrine.guard.replies import (
    EMPTY,
    NOT_A_QUERY,
    ONE_QUERY,
    READ_ONLY,
    Failed,
    Refused,
    unknown_table,
    unreadable,
)
from vitrine.guard.sqltext import fold, other_statement, quote

# Pour SQLite, ce sont des noms comme les autres : une colonne peut s'appeler grant ou interval.
_FOREIGN = """ANTI ANY ASOF CUBE DESCRIBE FETCH GRANT ILIKE INTERVAL LATERAL LOCK OVERLAPS
    PARTITIONED_BY QUALIFY REVOKE RLIKE ROLLUP SEMI STRAIGHT_JOIN TABLESAMPLE UNCACHE XOR"""


class PlainSQLite(SQLite):
    class Tokenizer(SQLite.Tokenizer):
        KEYWORDS = {
            word: kind
            for word, kind in SQLite.Tokenizer.KEYWORDS.items()
            if word not in _FOREIGN.split()
        }

    class Parser(SQLiteParser):
        """LIMIT et OFFSET acceptent toute expression : « 5 % 2 » n'est pas un pourcentage."""

        def _parse_limit(
            self, this: exp.Expr | None = None, top: bool = False, skip_limit_token: bool = False
        ) -> exp.Expr | None:
            if top or not self._match(TokenType.LIMIT):
                return this
            offset, count = None, self._parse_disjunction()
            if self._match(TokenType.COMMA):
                offset, count = count, self._parse_disjunction()
            return self.expression(exp.Limit(this=this, expression=count, offset=offset))

        def _parse_offset(self, this: exp.Expr | None = None) -> exp.Expr | None:
            if not self._match(TokenType.OFFSET):
                return this
            return self.expression(exp.Offset(this=this, expression=self._parse_disjunction()))


DIALECT = PlainSQLite()
WRITES = (exp.DML, exp.DDL, exp.Into, exp.Command)


def check_query(sql: str, tables: Collection[str]) -> exp.Expr:
    """L'arbre de la requête. Lève Refused si elle est interdite, Failed si elle est illisible.

    >>> check_query("SELECT * FROM salaires", ["clients"])
    Traceback (most recent call last):
    vitrine.guard.replies.Refused: La table « salaires » n'existe pas. Tables disponibles : clients.
    """
    tree = parse_one_read(sql)
    for node in tree.walk():
        if isinstance(node, WRITES):
            raise Refused(READ_ONLY)
        # Une table se nomme après FROM ou JOIN, mais aussi dans « x IN table ».
        if isinstance(node, exp.Table) or node.arg_key == "field":
            check_table(node, tables)
    return tree


def parse_one_read(sql: str) -> exp.Expr:
    """Un ordre interdit est reconnu à ses mots, même si sqlglot ne sait pas l'analyser."""
    try:
        tokens = DIALECT.tokenize(sql)
        while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
            tokens.pop()
        if not tokens:
            raise Refused(EMPTY)
        if tokens[0].token_type != TokenType.SELECT and other_statement(sql):
            raise Refused(READ_ONLY)
        if any(token.token_type == TokenType.SEMICOLON for token in tokens):
            raise Refused(ONE_QUERY)
        tree = DIALECT.parser().parse(tokens, sql)[0]
    except (SqlglotError, RecursionError) as error:
        raise Failed(unreadable(sql, error)) from error
    if not isinstance(tree, exp.Query | exp.Values):
        raise Failed(NOT_A_QUERY)
    return tree


def check_table(node: exp.Expr, tables: Collection[str]) -> None:
    function = node.this if isinstance(node.this, exp.Func) else None  # json_each(…)
    name = function.sql().partition("(")[0].lower() if function else node.name
    schema = node.text("db") or node.text("table")
    known = name in tables or fold(name) in map(fold, [*tables, *TABLE_FUNCTIONS])
    if known and fold(schema) in ("", "main"):
        return
    if schema or not is_cte(name, node):
        raise unknown_table(f"{schema}.{name}" if schema else name, tables)


def is_cte(name: str, node: exp.Expr | None) -> bool:
    """Ce nom est-il défini par le WITH d'une des requêtes qui entourent `node` ?"""
    while node:
        if isinstance(node, exp.Query) and any(fold(c.alias) == fold(name) for c in node.ctes):
            return True
        node = node.parent
    return False


def check_quoted_names(connection: sqlite3.Connection, sql: str, tree: exp.Expr) -> None:
    """Lève « no such column » si un "nom" inconnu tient la place d'une colonne.

    SQLite change en texte un "nom" qu'il ne connaît pas. C'est ce que veut `ville = "Paris"`. Mais
    `SELECT "email"` rendrait le mot « email » à chaque ligne, et le modèle croirait avoir réussi.
    """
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
