"""De quoi fabriquer des bases et des politiques dans les tests du garde-fou."""

import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

from vitrine.guard import Policy

CORPUS = Path(__file__).parent / "corpus"


def run_script(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA synchronous = OFF;" + script)
    return Path(path)


def policy_of(text):
    return Policy.model_validate(tomllib.loads(text))


def rows(guard, sql, state=None):
    reply = guard.execute(sql, state)
    assert reply["status"] == "ok", reply
    return reply["rows"]


def files_of(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}
