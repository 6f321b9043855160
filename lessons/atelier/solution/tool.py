"""L'outil : tout le SQL du modèle passe par `execute`."""

import sqlite3
from contextlib import closing
from math import inf

from .authorizer import protect
from .database import Database
from .snapshot import build_snapshot
from .terminal import launch, show
from .whitelist import check_query

MAX_ROWS = 50


def execute(database: Database, sql: str) -> dict:
    if reason := check_query(sql, list(database.visible)):
        return {"status": "refused", "message": reason}
    with closing(build_snapshot(database)) as connection:
        protect(connection, database.visible)
        return run_query(connection, sql)


def run_query(connection: sqlite3.Connection, sql: str) -> dict:
    """Rend `ok` avec au plus MAX_ROWS lignes, ou `error` avec le message de SQLite."""
    try:
        cursor = connection.execute(sql)
        found = cursor.fetchmany(MAX_ROWS + 1)  # une de plus, pour savoir s'il en reste
    except sqlite3.Error as error:
        return {"status": "error", "message": str(error)}
    columns = [column[0] for column in cursor.description or []]
    rows = [readable(row) for row in found[:MAX_ROWS]]
    return {"status": "ok", "columns": columns, "rows": rows, "truncated": len(found) > MAX_ROWS}


def readable(row: tuple) -> list:
    """Une ligne prête à partir en JSON : ni octets, ni infini, ni 6804.069999999998."""
    cells = [float(f"{cell:.13g}") if isinstance(cell, float) else cell for cell in row]
    return ["(illisible)" if isinstance(c, bytes) or c in (inf, -inf) else c for c in cells]


if __name__ == "__main__":
    launch(lambda database, sql: show(execute(database, sql)), '"REQUÊTE"…')
