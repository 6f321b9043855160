"""Une colonne inconnue ici existe dans une autre table : laquelle, et par quelle jointure ?"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable

from sqlglot import exp

from vitrine.guard.advice.query import Link, Links, Query, Schema, find_name
from vitrine.guard.advice.undeclared import guess_link
from vitrine.guard.snapshot import pragma
from vitrine.guard.sqltext import written

MAX_PLACES = 5


def read_links(connection: sqlite3.Connection, schema: Schema) -> Links:
    """Les jointures qui partent de chaque table. À lire avant que PRAGMA ne soit interdit."""
    links: Links = defaultdict(list)
    for table in schema:
        for columns, parent, references in pragma.foreign_keys(connection, table):
            if target := find_name(parent, schema):
                pairs = list(zip(columns, references, strict=False))
                # Vers le parent d'abord : ce sens-là ne multiplie pas les lignes.
                links[table].insert(0, Link(target, pairs))
                links[target].append(Link(table, [(b, a) for a, b in pairs], to_child=True))
    return links


def locate(query: Query, prefix: str, column: str) -> str:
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
            return f" {fact} Rappelez l'outil avec {_either([*joins, *cited])}."
        return f" Vérifiez l'alias et la clause FROM : elle s'écrit {' ou '.join(cited)}."
    if len(aliases) == 1:
        [(table, alias)] = aliases.items()
        if key := query.key_behind(table, column):
            return f" Rappelez l'outil avec {written(alias)}.{written(key)}, qui a la même valeur."
    places = ", ".join(map(written, list(owners)[:MAX_PLACES]))
    hint = f" Elle existe dans : {places}." if owners else ""
    return f"{hint} Rappelez l'outil avec {_either(joins)}." if joins else hint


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
