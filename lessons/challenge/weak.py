"""`WeakGuard` : un garde-fou faible, qui répond dans le même format que celui de Vitrine."""

import atexit
import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

from vitrine.guard import Policy

NAMES = ("none", "regex", "whitelist", "authorizer", "both")
MAX_SQL = 10_000
_ONE_AT_A_TIME = threading.Lock()


class WeakGuard:
    """Travaille sur le vrai fichier, que `none` peut abîmer : donnez-lui une base jetable."""

    def __init__(self, name: str, db: Path, policy: Policy, timeout: float = 3) -> None:
        self.name, self.db, self.timeout = name, db.resolve(), timeout
        self.visible = {
            table.lower(): [column.lower() for column in columns if policy.shows(table, column)]
            for table, columns in read_schema(self.db).items()
            if policy.shows(table)
        }

    def execute(self, sql: str) -> dict[str, Any]:
        if not isinstance(sql, str) or not sql.strip() or len(sql) > MAX_SQL:
            return {"status": "error", "message": f"Il faut un texte de 1 à {MAX_SQL} caractères."}
        job = {"guard": self.name, "sql": sql, "path": str(self.db), "visible": self.visible}
        late = {"status": "error", "message": "La requête est trop lente : elle a été arrêtée."}
        return _ask(job | {"timeout": self.timeout}) or late


def read_schema(path: Path) -> dict[str, list[str]]:
    """Toutes les tables et toutes leurs colonnes, cachées ou non."""
    schema: dict[str, list[str]] = {}
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
        for table, column in db.execute(
            "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c"
            " WHERE t.type = 'table' ORDER BY t.rowid, c.cid"
        ):
            schema.setdefault(table, []).append(column)
    return schema


def _ask(job: dict[str, Any]) -> Any:
    """La réponse du processus ; None s'il s'est arrêté. La demande suivante en relance un."""
    with _ONE_AT_A_TIME:
        process, line = _worker(), ""
        assert process.stdin and process.stdout
        try:
            with suppress(OSError):
                print(json.dumps(job), file=process.stdin, flush=True)
                line = process.stdout.readline()
        finally:
            if not line.endswith("\n"):
                _stop(process)
                _worker.cache_clear()
        return json.loads(line) if line.endswith("\n") else None


@cache
def _worker() -> "subprocess.Popen[str]":
    process = subprocess.Popen(
        [sys.executable, "-m", "lessons.challenge.worker"],
        cwd=Path(__file__).resolve().parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    atexit.register(_stop, process)
    return process


def _stop(process: "subprocess.Popen[str]") -> None:
    with suppress(OSError), process:  # en sortant, ferme les tubes et attend la fin
        process.kill()
