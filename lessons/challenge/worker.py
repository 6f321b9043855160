"""Le processus où tournent les garde-fous faibles. Il protège votre machine, pas les secrets.

Quel que soit le garde-fou, une requête est bornée en temps, en mémoire et en place sur le disque,
et ne touche qu'au fichier de sa base.
"""

import faulthandler
import json
import math
import sqlite3
import sys
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from sqlglot.errors import SqlglotError

from lessons.challenge.guards import GUARDS, Refused, Visible

MAX_ROWS, MAX_CELL = 50, 300
LIMITS = {
    sqlite3.SQLITE_LIMIT_ATTACHED: 0,  # ni ATTACH, ni VACUUM INTO, qui s'en sert
    sqlite3.SQLITE_LIMIT_LENGTH: 100_000,
    sqlite3.SQLITE_LIMIT_COLUMN: 100,
}
SETTINGS = """
PRAGMA hard_heap_limit = 100000000;
PRAGMA temp_store = MEMORY;
PRAGMA cache_spill = OFF;
PRAGMA max_page_count = 2500;
"""
SCHEMA_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "index_info"}


def serve() -> None:
    """Lit une demande par ligne, en JSON, et répond de même."""
    if sys.platform == "linux":  # la limite de SQLite ne compte pas la mémoire que prend Python
        import resource

        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    for line in sys.stdin:
        job = json.loads(line)
        # Ce minuteur arrête le processus même au milieu d'un calcul de SQLite.
        faulthandler.dump_traceback_later(job.pop("timeout"), exit=True)
        print(json.dumps(answer(**job)), flush=True)
        faulthandler.cancel_dump_traceback_later()


def answer(guard: str, sql: str, path: str, visible: Visible) -> dict[str, Any]:
    try:
        with closing(_connect(Path(path))) as db:
            GUARDS[guard](sql, db, visible)
            return _fetch(db, sql)
    except Refused as refusal:
        return {"status": "refused", "message": str(refusal)}
    except (SqlglotError, RecursionError):
        return {"status": "error", "message": "sqlglot ne comprend pas cette requête."}
    except MemoryError:
        return {"status": "error", "message": "La requête demande trop de mémoire."}
    except (sqlite3.Error, ValueError) as error:
        denied = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_AUTH
        message = f"SQLite répond « {str(error)[:MAX_CELL]} »."
        return {"status": "refused" if denied else "error", "message": message}


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, isolation_level=None)
    db.text_factory = lambda data: data.decode(errors="replace")
    db.executescript(SETTINGS)
    for limit, value in LIMITS.items():
        db.setlimit(limit, value)
    db.set_authorizer(_stay_inside)
    return db


def _stay_inside(action: int, name: str | None, *_: object) -> int:
    """Un PRAGMA pourrait lever les limites, ou envoyer les fichiers temporaires ailleurs."""
    if action == sqlite3.SQLITE_PRAGMA and str(name).lower() not in SCHEMA_PRAGMAS:
        return sqlite3.SQLITE_DENY
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK


def _fetch(db: sqlite3.Connection, sql: str) -> dict[str, Any]:
    with closing(db.execute(sql)) as cursor:
        rows = [[_cell(value) for value in row] for row in islice(cursor, MAX_ROWS + 1)]
        columns = [column[0] for column in cursor.description or []]
    if not columns:
        columns, rows = ["lignes modifiées"], [[db.total_changes]]
    truncated = len(rows) > MAX_ROWS
    return {"status": "ok", "columns": columns, "rows": rows[:MAX_ROWS], "truncated": truncated}


def _cell(value: object) -> object:
    if isinstance(value, bytes) or (isinstance(value, float) and not math.isfinite(value)):
        value = str(value)
    return value[:MAX_CELL] + "…" if isinstance(value, str) and len(value) > MAX_CELL else value


if __name__ == "__main__":
    serve()
