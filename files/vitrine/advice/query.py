"""Relire une requête : à quelle table est cette colonne, et que contient-elle ?"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlglot import exp

from vitrine.guard.replies import Hint
from vitrine.guard.source import foreign_keys
from vitrine.guard.sqltext import fold, name_words, quote, written
from vitrine.guard.whitelist import DIALECT, is_cte

Schema = Mapping[str, Sequence[str]]


class Advice(NamedTuple):
    text: str
    suspect: bool = True  # faux si le résultat est peut-être juste tel qu'il est


class Place(NamedTuple):
    """Une colonne de la vitrine."""

    table: str
    column: str

    def __str__(self) -> str:
        return f"{written(self.table)}.{written(self.column)}"


class Link(NamedTuple):
    """Une clé étrangère, lue dans un sens ou dans l'autre."""

    table: str  # celle où elle mène
    pairs: list[tuple[str, str]]  # la colonne de départ et celle d'arrivée
    to_child: bool = False  # vrai si elle mène à la table qui porte la clé étrangère


Links = dict[str, list[Link]]


@dataclass(frozen=True)
class Query:
    """Une requête déjà analysée, et la vitrine sur laquelle elle porte."""

    tree: exp.Expr
    schema: Schema
    links: Links
    connection: sqlite3.Connection
    sound: set[tuple[Place, str]]  # les usages déjà trouvés sans défaut dans cette vitrine

    def tables(self) -> Iterator[tuple[exp.Table, str]]:
        """Chaque table citée, avec son nom dans la vitrine."""
        for node in self.tree.find_all(exp.Table):
            if (name := find_name(node.name, self.schema)) and not is_cte(node.name, node):
                yield node, name

    def place(self, column: exp.Column) -> Place | None:
        """La colonne stockée que désigne ce nom. Dans le doute, aucune."""
        owners = [
            (node, Place(table, name))
            for node, table in self.tables()
            if (name := find_name(column.name, self.schema[table]))
        ]
        prefix = fold(column.table)
        if named := [owner for owner in owners if prefix in ("", fold(owner[0].alias_or_name))]:
            owners = named
        places = {place for node, place in owners if node.parent_select is column.parent_select}
        if not places or not named:
            # Elle vient d'une sous-requête, qui a pu la recalculer sous le même nom.
            aliases = {fold(node.alias) for node in self.tree.find_all(exp.Alias)}
            for renaming in self.tree.find_all(exp.TableAlias):
                aliases.update(fold(name.name) for name in renaming.columns)
            places = set() if fold(column.name) in aliases else {place for _, place in owners}
        return places.pop() if len(places) == 1 else None

    def key_behind(self, table: str, column: str) -> str | None:
        """La clé de `table` que d'autres tables appellent `column` : `id`, pour `client_id`."""
        pairs = (pair for link in self.links.get(table, []) if link.to_child for pair in link.pairs)
        return next((key for key, foreign in pairs if fold(foreign) == fold(column)), None)

    def read(self, place: Place, column: exp.Column, what: str, rest: str) -> list[Any]:
        """Lit dans la table de `place`, sous l'alias que la requête lui donne."""
        source = f"{quote(place.table)} AS {quote(column.table or place.table)}"
        found = self.connection.execute(f"SELECT {what} FROM {source} {rest}")
        return [value for (value,) in found]

    def distinct(self, place: Place, rows: int, most: int) -> list[Any]:
        """Au plus `most` valeurs, prises dans les `rows` premières lignes."""
        start = f"SELECT {quote(place.column)} AS x FROM {quote(place.table)} LIMIT {rows}"
        found = self.connection.execute(
            f"SELECT DISTINCT x FROM ({start}) WHERE typeof(x) NOT IN ('null', 'blob') LIMIT {most}"
        )
        return [value for (value,) in found]


def find_name(name: str, names: Sequence[str] | Schema) -> str | None:
    """Le nom tel que la vitrine l'écrit."""
    wanted = fold(name)
    return name if name in names else next((n for n in names if fold(n) == wanted), None)


def sql_of(node: exp.Expr) -> str:
    return node.sql(DIALECT, comments=False)


def function_name(node: exp.Expr | None) -> str:
    """Le nom que SQLite donne à cette fonction, et que sqlglot change parfois."""
    if isinstance(node, exp.TimeToStr | exp.TsOrDsToTimestamp):
        return "strftime"
    if isinstance(node, exp.Anonymous):
        return fold(node.name)
    return node.sql_name().lower() if isinstance(node, exp.Func) else ""


def text_of(node: exp.Expr | None) -> str | None:
    """Le contenu d'un texte entre apostrophes."""
    return node.name if node is not None and node.is_string else None


SAMPLE_ROWS = 5_000


def guess_link(query: Query, table: str, other: str) -> Link | None:
    """Deux colonnes de même nom, qui ont des valeurs communes, et dont l'une est une clé."""
    ours = {_full_name(table, column): column for column in query.schema[table]}
    theirs = {_full_name(other, column): column for column in query.schema[other]}
    for name in [name for name in ours if name and name in theirs]:
        with suppress(sqlite3.Error):  # une vue trop lente, par exemple
            sides = _sample(query, table, ours[name]), _sample(query, other, theirs[name])
            has_key = any(len(set(values)) == len(values) for values in sides)
            if has_key and set(sides[0]) & set(sides[1]):
                return Link(other, [(ours[name], theirs[name])])
    return None


def _full_name(table: str, column: str) -> frozenset[str]:
    """`id`, dans la table `clients`, a le même nom que `client_id` ou `IdClient`."""
    words = name_words(column).split()
    if words == ["id"]:
        words += name_words(table).split()
    return frozenset(word.removesuffix("s") for word in words)


def _sample(query: Query, table: str, column: str) -> list[str]:
    start = f"SELECT {quote(column)} FROM {quote(table)} LIMIT {SAMPLE_ROWS}"
    return [str(value) for (value,) in query.connection.execute(start) if value is not None]


MAX_PLACES = 5


def read_links(connection: sqlite3.Connection, schema: Schema) -> Links:
    """Les jointures qui partent de chaque table. À lire avant que PRAGMA ne soit interdit."""
    links: Links = defaultdict(list)
    for table in schema:
        for columns, parent, references in foreign_keys(connection, table):
            if target := find_name(parent, schema):
                pairs = list(zip(columns, references, strict=False))
                # Vers le parent d'abord : ce sens-là ne multiplie pas les lignes.
                links[table].insert(0, Link(target, pairs))
                links[target].append(Link(table, [(b, a) for a, b in pairs], to_child=True))
    return links


def locate(query: Query, prefix: str, column: str) -> Hint:
    """Où est `prefix.column`, si une table en vitrine porte cette colonne."""
    owners = {t: name for t in query.schema if (name := find_name(column, query.schema[t]))}
    aliases = {table: node.alias_or_name for node, table in query.tables()}
    # Un préfixe que la requête ne déclare pas désigne sans doute une table oubliée dans FROM.
    forgotten = bool(prefix) and not _is_declared(query, prefix)
    if forgotten and (named := find_name(prefix, owners)):
        owners = {named: owners[named]}
    joins = _joins_to(query, owners, aliases)
    if cited := [f"{written(aliases[t])}.{written(owners[t])}" for t in aliases if t in owners]:
        if forgotten and joins:
            fact = f"Aucune table de FROM ne s'appelle {written(prefix)}."
            return Hint(f" {fact} Rappelez l'outil avec {_either([*joins, *cited])}.", True)
        ways = " ou ".join(cited)
        return Hint(f" Vérifiez l'alias et la clause FROM : elle s'écrit {ways}.", True)
    if len(aliases) == 1:
        [(table, alias)] = aliases.items()
        if key := query.key_behind(table, column):
            same = f"{written(alias)}.{written(key)}"
            return Hint(f" Rappelez l'outil avec {same}, qui a la même valeur.", True)
    places = ", ".join(map(written, list(owners)[:MAX_PLACES]))
    hint = f" Elle existe dans : {places}." if owners else ""
    return Hint(f"{hint} Rappelez l'outil avec {_either(joins)}.", True) if joins else Hint(hint)


def _is_declared(query: Query, prefix: str) -> bool:
    sources = query.tree.find_all(exp.Table, exp.Subquery)
    return find_name(prefix, [source.alias_or_name for source in sources]) is not None


def _either(ways: list[str]) -> str:
    return " ; ou avec ".join(ways)


def _joins_to(query: Query, owners: dict[str, str], aliases: dict[str, str]) -> list[str]:
    """La colonne dans les deux tables les plus proches qui ne sont pas citées, et leurs JOIN."""
    routes = _routes(aliases, query.links)
    if routes.keys().isdisjoint(owners):
        routes = _routes(aliases, _guessed_links(query, aliases, list(owners)[:MAX_PLACES]))
    return [
        f"{written(table)}.{written(owners[table])} et {' '.join(joins)}"
        for table, joins in routes.items()
        if table in owners and joins
    ][:2]


def _guessed_links(query: Query, tables: Iterable[str], others: list[str]) -> Links:
    return {t: [link for o in others if (link := guess_link(query, t, o))] for t in tables}


def _routes(aliases: dict[str, str], links: Links) -> dict[str, list[str]]:
    """Les JOIN qui mènent des tables citées à chacune des autres, les plus proches d'abord."""
    routes: dict[str, list[str]] = {table: [] for table in aliases}
    queue = list(aliases)
    for table in queue:  # un parcours en largeur : la liste s'allonge en chemin
        for link in links.get(table, []):
            if link.table not in routes:
                near, far = written(aliases.get(table, table)), written(link.table)
                on = [f"{far}.{written(b)} = {near}.{written(a)}" for a, b in link.pairs]
                routes[link.table] = [*routes[table], f"JOIN {far} ON {' AND '.join(on)}"]
                queue.append(link.table)
    return routes
