"""La vitrine : une copie de la base sans ses secrets. Ce qui est absent ne fuit pas."""

import sqlite3

from .database import Database, quote


def build_snapshot(database: Database) -> sqlite3.Connection:
    """Une base neuve, en mémoire, qui ne contient que `database.visible`."""
    copy = sqlite3.connect(":memory:", uri=True)
    copy.execute("ATTACH ? AS source", [database.uri])
    for table, columns in database.visible.items():
        copy.execute(create_table(database, table))
        # Sans ORDER BY, les lignes pourraient venir dans l'ordre d'une colonne cachée.
        rows = f"SELECT {quote(*columns)} FROM source.{quote(table)} ORDER BY {quote(*columns)}"
        copy.execute(f"INSERT INTO main.{quote(table)} {rows}")
    copy.commit()
    copy.execute("DETACH source")
    return copy


def create_table(database: Database, table: str) -> str:
    """Le CREATE TABLE des colonnes visibles, avec les clés qui ne nomment rien de caché."""
    shown = database.visible[table]
    types = dict(database.read("SELECT name, type FROM pragma_table_xinfo(?)", table))
    parts = [f"{quote(name)} {types[name]}" for name in shown]
    key = database.read("SELECT name FROM pragma_table_xinfo(?) WHERE pk ORDER BY pk", table)
    if key and all(name in shown for (name,) in key):
        parts.append(f"PRIMARY KEY ({quote(*(name for (name,) in key))})")
    links = 'SELECT "from", "table", "to" FROM pragma_foreign_key_list(?)'
    for name, parent, to in database.read(links, table):
        if name in shown and parent in database.visible and to in [None, *database.visible[parent]]:
            target = f"{quote(parent)} ({quote(to)})" if to else quote(parent)
            parts.append(f"FOREIGN KEY ({quote(name)}) REFERENCES {target}")
    return f"CREATE TABLE {quote(table)} ({', '.join(parts)})"
