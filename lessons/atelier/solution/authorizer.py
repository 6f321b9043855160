"""L'autorisateur : SQLite demande la permission avant d'agir, et s'arrête s'il tarde."""

import sqlite3
import time

FUNCTIONS = """count sum total avg min max group_concat abs round ceil floor sqrt coalesce ifnull
    nullif iif like glob lower upper length substr substring instr replace trim concat printf date
    time datetime julianday strftime current_date row_number rank dense_rank lag lead"""


def protect(connection: sqlite3.Connection, visible: dict, seconds: float = 2) -> None:
    """Ne permet plus que de lire les colonnes de `visible`, pendant `seconds` secondes."""

    def authorize(action: int, first: str | None, second: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ:  # count(*) ne nomme aucune colonne
            allowed = not second or second in visible.get(first, [])
        elif action == sqlite3.SQLITE_FUNCTION:
            allowed = second in FUNCTIONS.split()
        else:
            allowed = action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE)
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    deadline = time.monotonic() + seconds
    connection.set_authorizer(authorize)
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 100_000)
