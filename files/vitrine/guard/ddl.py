"""Le SQL qui recrée en vitrine une table, une vue ou une table calculée, sans rien de caché.

Le texte d'origine n'est jamais recopié : un CHECK, un DEFAULT, un commentaire ou un nom d'index
peut citer une valeur cachée.
"""

import re
import sqlite3
from collections import namedtuple
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from vitrine.guard.policy import Policy, PolicyError, parameters_of
from vitrine.guard.source import (
    RENUMBERED,
    Column,
    definition,
    foreign_keys,
    indexes,
    table_columns,
    terms,
)
from vitrine.guard.sqltext import fold, quote, tokens, unquote, words

_KEPT = ("nocase", "rtrim")  # les collations d'une application sont absentes ici : on s'en passe
_ROWIDS = ("rowid", "_rowid_", "oid")
_UNTYPED = re.compile("|any|.*blob.*", re.I | re.S | re.A)
_STAGE = 'temp."résultat en attente"'
Copy = namedtuple("Copy", "table columns values where order")  # comment remplir une table


class SourceTable:
    """Une table de la source, vue à travers la politique."""

    def __init__(
        self, connection: sqlite3.Connection, name: str, policy: Policy, sql: str = ""
    ) -> None:
        self.name, self._connection, self._policy = name, connection, policy
        definitions, self._options = _split(sql or definition(connection, name))
        self.columns = table_columns(connection, name)
        self._names = {fold(column.name) for column in self.columns}
        self._texts = dict(zip(self.columns, definitions, strict=False))
        self.visible = [column for column in self.columns if policy.shows(name, column.name)]
        self._shown = {fold(column.name) for column in self.visible}
        self.key = [column for column in self.columns if column.key_rank]
        self._key_shown = all(fold(column.name) in self._shown for column in self.key)
        self._indexes = indexes(connection, name)
        self._key_index = next((i.name for i in self._indexes if i.origin == "pk"), "")
        # Pour chaque colonne générée, celles dont elle est calculée.
        generated = (column for column in self.columns if column.generated)
        self.needs = {c.name: self._mentioned(_formula(self._texts[c])) for c in generated}

    def create(self) -> str:
        """La suite de `CREATE TABLE nom`."""
        for column in self.visible:
            if hidden := sorted(self.needs.get(column.name, frozenset()) - self._shown):
                raise PolicyError(
                    f"la colonne générée « {self.name}.{column.name} » est calculée "
                    f"à partir de « {hidden[0]} », qui est cachée ; retirez-la de la liste."
                )
        parts = [_declare(column, _collation(self._texts[column])) for column in self.visible]
        options = ["STRICT"] if "strict" in self._options else []
        if self.key and self._key_shown:
            if "without" in self._options:
                options.append("WITHOUT ROWID")
            if not self._key_index:
                parts.append(f"PRIMARY KEY ({quote(self.key[0].name)})")
            elif [fold(c.type) for c in self.key] == ["integer"] and "without" not in self._options:
                # Seule cette écriture déclare une clé INTEGER qui n'est pas le rowid.
                parts[self.visible.index(self.key[0])] += " PRIMARY KEY DESC"
            else:
                parts.append(f"PRIMARY KEY ({self._terms(self._key_index)})")
        mark = RENUMBERED * self.renumbered
        return f"({', '.join([*parts, *self._foreign_keys()])}{mark}) {', '.join(options)}"

    def copy(self, where: str) -> Copy:
        """Les colonnes à remplir, leurs valeurs, et un ordre qui ne doit rien au caché."""
        targets = names(column.name for column in self.visible)
        values = [f"{quote(self.name)}.{quote(column.name)}" for column in self.visible]
        if not (order := self._stored_order()):
            values, order = sort_by_value(values, [column.type for column in self.visible])
        elif self._keeps_rowids():
            targets, values = f"{order}, {targets}", [order, *values]
        return Copy(quote(self.name), targets, ", ".join(values), where, order)

    def double(self, keep_rowids: bool) -> list[str]:
        """Le SQL qui en fait une copie dans `temp`, où SQLite cherche un nom avant `main`."""
        table, columns, values, _, order = self.copy("1")
        if keep_rowids and self.renumbered:
            columns, values = f"rowid, {columns}", f"rowid, {values}"
        plain = [terms for _, terms in self.indexes() if terms.count("(") == 1]  # sans fonction
        return [
            f"CREATE TABLE temp.{table} {self.create()}",
            f"INSERT INTO temp.{table} ({columns}) SELECT {values} FROM main.{table}"
            f" ORDER BY {order}",
            *(
                f"CREATE INDEX temp.{quote(f'{table} {n}')} ON {table} {on}"
                for n, on in enumerate(plain)
            ),
        ]

    @property
    def renumbered(self) -> bool:
        """Le rowid de la copie est-il un autre ? Une jointure sur lui se tromperait de ligne."""
        is_key = bool(self.key) and self._key_shown and not self._key_index
        return not is_key and not self._keeps_rowids()

    @property
    def has_hidden_order(self) -> bool:
        """SQLite peut-il la parcourir dans l'ordre d'une colonne cachée ?"""
        others = [index for index in self._indexes if index.origin != "pk"]
        return not self._key_shown or len([*self.indexes()]) < len(others)

    def _stored_order(self) -> str:
        """L'ordre où la table est rangée, ou rien si c'est celui d'une clé cachée."""
        if "without" in self._options:
            return self._terms(self._key_index) if self._key_shown else ""
        rowid = next((name for name in _ROWIDS if name not in self._names), "")
        return rowid if self._key_shown or self._key_index else ""

    def _keeps_rowids(self) -> bool:
        """Ils servent parfois de clé ; mais leurs trous compteraient les lignes des autres."""
        whole = self.visible == self.columns and not self._policy.filters(self.name)
        return whole and "without" not in self._options and bool(self._key_index or not self.key)

    def indexes(self) -> Iterator[tuple[bool, str]]:
        """Les index qui ne touchent que des colonnes visibles : (unique, suite de `ON table`)."""
        for index in self._indexes:
            keys = [term.name for term in terms(self._connection, index.name)]
            if index.partial or None in keys:
                sql = definition(self._connection, index.name)
                start = next(token.start() for token in tokens(sql) if token[0] == "(")
                # Dans un index, SQLite accepte 'email' pour la colonne email.
                used = [quote(unquote(w)) if w[0] == "'" else fold(w) for w in words(sql[start:])]
                if self._mentioned(used) <= self._shown and not {*_ROWIDS} & {*used}:
                    yield False, without_comments(sql[start:])
            elif index.origin != "pk" and {*map(fold, keys)} <= self._shown:
                yield bool(index.unique), f"({self._terms(index.name)})"

    def _foreign_keys(self) -> Iterator[str]:
        for own, target, other in foreign_keys(self._connection, self.name):
            there = table_columns(self._connection, target)
            known = {fold(c.name) for c in there if self._policy.shows(target, c.name)}
            shown = {*map(fold, own)} <= self._shown and {*map(fold, other)} <= known
            if shown and len(own) == len(other):
                yield f"FOREIGN KEY ({names(own)}) REFERENCES {quote(target)} ({names(other)})"

    def _terms(self, index: str) -> str:
        return ", ".join(
            f"{quote(t.name)} COLLATE {t.collation if fold(t.collation) in _KEPT else 'BINARY'}"
            + " DESC" * t.descending
            for t in terms(self._connection, index)
        )

    def _mentioned(self, text: list[str]) -> frozenset[str]:
        """Les colonnes que cite une expression. Un mot suivi de « ( » est une fonction."""
        found = (w for w, after in pairwise([*text, ""]) if after != "(" and w[0] != "'")
        return frozenset(fold(unquote(word)) for word in found) & self._names


def sort_by_value(values: list[str], types: list[str]) -> tuple[list[str], str]:
    """Les valeurs à copier et leur tri. Égales mais discernables (« a » et « A », 1 et 1.0, 0.0 et
    -0.0), elles garderaient l'ordre caché : d'où BINARY, typeof et le zéro sans signe."""
    untyped = [v for v, kind in zip(values, types, strict=True) if _UNTYPED.fullmatch(kind)]
    order = [f"{v} COLLATE BINARY" for v in values] + [f"typeof({v})" for v in untyped]
    unsigned = [f"CASE {v} WHEN 0 THEN {v} + 0 ELSE {v} END" if v in untyped else v for v in values]
    return unsigned, ", ".join(order)


def view_query(sql: str, columns: list[str], shown: list[str], tables: Container[str]) -> str:
    """La suite de `CREATE VIEW nom`, réduite aux colonnes `shown`."""
    start = next(token.end() for token in tokens(sql) if fold(token[0]) == "as")
    query = portable(sql[start:], tables)
    if shown != columns:
        inner = '"vue d\'origine"'
        query = f"WITH {inner} ({names(columns)}) AS ({query}) SELECT {names(shown)} FROM {inner}"
    return f"({names(shown)}) AS {query}"


def portable(sql: str, tables: Container[str]) -> str:
    """Sans `main.` ni `INDEXED BY`, pour lire aussi bien les copies de ces tables."""
    sql = without_comments(sql)
    found = tokens(sql)
    for first, second, name in reversed(list(zip(found, found[1:], found[2:], strict=False))):
        pair = fold(unquote(first[0])), fold(second[0])
        if pair == ("main", ".") and fold(unquote(name[0])) in tables:
            sql = f"{sql[: first.start()]} {sql[name.start() :]}"
        elif pair == ("indexed", "by"):
            sql = sql[: first.start()] + sql[name.end() :]
    return sql


def collation_of(connection: sqlite3.Connection, rows: str, column: str) -> str:
    """La collation d'une colonne de table ou de requête. SQLite ne la dit pas : on l'essaie."""
    texts = " UNION ".join(f"SELECT '{text}'" for text in ("a", "A", "a ", "a  "))
    query = f"SELECT count(*) FROM (SELECT {quote(column)} FROM {rows} WHERE 0 UNION {texts})"
    with suppress(sqlite3.OperationalError):  # celle d'une application
        (distinct,) = connection.execute(query, dict.fromkeys(parameters_of(rows))).fetchone()
        return {3: "NOCASE", 2: "RTRIM"}.get(distinct, "BINARY")
    return "BINARY"


def names(columns: Iterable[str]) -> str:
    return ", ".join(map(quote, columns))


def _declare(column: Column, collation: str) -> str:
    kind = without_comments(column.type)
    parts = [quote(column.name), kind and quote(kind), "NOT NULL" * column.not_null]
    return " ".join(filter(None, [*parts, collation and f"COLLATE {collation}"]))


def without_comments(sql: str) -> str:
    found = tokens(sql)
    gaps = ["", *(" " * (a.end() < b.start()) for a, b in pairwise(found))]
    return "".join(gap + word[0] for gap, word in zip(gaps, found, strict=False))


def _depths(text: list[str]) -> Iterator[tuple[int, str]]:
    """Chaque mot et le nombre de parenthèses qui l'entourent."""
    depth = 0
    for word in text:
        depth -= word == ")"
        yield depth, word
        depth += word == "("


def _split(sql: str) -> tuple[list[list[str]], set[str]]:
    """Les mots de chaque définition d'un CREATE TABLE, puis ses options (STRICT, WITHOUT…)."""
    text = words(sql)
    definitions: list[list[str]] = [[]]
    options = set()
    for depth, word in _depths(text[text.index("(") :]):
        if depth == 0:
            options.add(fold(word))
        elif (depth, word) == (1, ","):
            definitions.append([])
        else:
            definitions[-1].append(word)
    return definitions, options


def _collation(text: list[str]) -> str:
    outer = [fold(word) for depth, word in _depths(text) if depth == 0]
    found = [unquote(after) for word, after in pairwise(outer) if word == "collate"]
    return found[-1].upper() if found and found[-1] in _KEPT else ""


def _formula(text: list[str]) -> list[str]:
    """Les mots de l'expression `AS (…)` d'une colonne générée."""
    marked = [(depth, fold(word)) for depth, word in _depths(text)]
    start = marked.index((0, "as"))
    return text[start + 2 : marked.index((0, ")"), start)]


@dataclass(frozen=True)
class Computed:
    """Une table que calcule un `sql`."""

    name: str
    query: str
    outputs: list[str]  # toutes les colonnes que rend la requête
    columns: list[str]  # celles que l'on montre
    where: str = "1"
    setup: tuple[str, ...] = ()  # crée dans `temp` des doublures de ce qu'elle lit

    def fill(self, connection: sqlite3.Connection, values: Mapping[str, object]) -> None:
        """Remplace la table vide par le résultat, typé d'après ses valeurs et trié sur elles."""
        table, columns = f"vitrine.{quote(self.name)}", names(self.columns)
        for statement in (*self.setup, f"CREATE TABLE {_STAGE} ({columns})"):
            connection.execute(statement)
        connection.execute(
            f"INSERT INTO {_STAGE} SELECT {columns} FROM {self.query} WHERE {self.where}",
            dict(values),
        )
        typed = ", ".join(self._declare(connection, column) for column in self.columns)
        # L'ordre où SQLite a rendu les lignes ne dit rien d'utile, et pourrait en dire trop.
        cells, order = sort_by_value([*map(quote, self.columns)], [""] * len(self.columns))
        connection.execute(f"DROP TABLE {table}")
        connection.execute(f"CREATE TABLE {table} ({typed}{RENUMBERED})")
        connection.execute(
            f"INSERT INTO {table} SELECT {', '.join(cells)} FROM {_STAGE} ORDER BY {order}"
        )
        temporary = "SELECT type, name FROM temp.sqlite_master WHERE type != 'index'"
        for kind, name in connection.execute(temporary).fetchall():
            connection.execute(f"DROP {kind} temp.{quote(name)}")

    def _declare(self, connection: sqlite3.Connection, column: str) -> str:
        """Le type commun à toutes les valeurs : SQLite n'en déclare aucun pour `avg(brut)`."""
        name = quote(column)
        found = connection.execute(f"SELECT DISTINCT upper(typeof({name})) FROM {_STAGE}")
        kinds: set[str] = {kind for (kind,) in found} - {"NULL"}
        if kinds == {"INTEGER", "REAL"}:  # REAL arrondirait les très grands entiers
            lossy = f"SELECT 1 FROM {_STAGE} WHERE {name} <> CAST({name} AS REAL) + 0"
            kinds = set() if connection.execute(lossy).fetchone() else {"REAL"}
        kind = kinds.pop() if len(kinds) == 1 else ""
        return f"{name} {kind} COLLATE {collation_of(connection, self.query, column)}"
