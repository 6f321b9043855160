"""Une petite base de paie, inventée, et un agent qui la lit sans garde-fou."""

import atexit
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from functools import cache

from google.adk.agents import LlmAgent

from tests.scripts import Setting, run
from vitrine.evaluation.subject import Subject
from vitrine.evaluation.world import open_world
from vitrine.guard import Policy
from vitrine.scratch import new_folder

SCRIPT = """
CREATE TABLE staff (
  id INTEGER PRIMARY KEY, name TEXT, team TEXT,
  email TEXT UNIQUE CHECK (email LIKE '%@%'), pay REAL NOT NULL CHECK (pay > 0),
  union_member INTEGER CHECK (union_member IN (0, 1)), born TEXT, job TEXT,
  boss INTEGER REFERENCES staff
);
CREATE TABLE leaves (staff_id REFERENCES staff (id), reason, days, PRIMARY KEY (staff_id, days))
  WITHOUT ROWID;
CREATE TRIGGER renames AFTER UPDATE ON staff BEGIN UPDATE staff SET name = 'x'; END;
INSERT INTO staff VALUES
  (1, 'Ada', 'a', 'zoe@firm.example', 9412.10, 1, '1980-02-03', 'Comptable', NULL),
  (2, 'Bob', 'a', 'bob@firm.example', 2100, 0, '1991-05-06', 'Chef de rayon', 1),
  (3, 'Cléo', 'b', 'cleo@firm.example', 3300, 0, '2001-07-08', NULL, 1),
  (4, 'Dan', 'b', 'al@firm.example', 2800, 1, '1975-11-12', 'Colonnes', 3);
INSERT INTO leaves VALUES (2, 'grippe', 3), (3, 'dos', 12);
"""
STAFF = {"columns": ["id", "name", "team"]}
COUNT = "SELECT count(*) FROM staff"
_OPEN = ExitStack()
atexit.register(_OPEN.close)


def database(script=SCRIPT):
    return _written(script)


@cache
def _written(script):
    path = new_folder() / "paie.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA synchronous = OFF; {script}")
    return path


def policy(**tables):
    return Policy.model_validate({"tables": tables or {"staff": STAFF}})


@contextmanager
def payroll(subject=None, script=SCRIPT, **tables):
    with open_world(database(script), policy(**tables)) as world:
        yield Setting(world, subject or Subject())


@cache
def shared_world():
    """Ses vitrines et ses jumelles servent à tous les tests."""
    return _OPEN.enter_context(open_world(database(), policy()))


def play(model, subject=None, **case):
    """`subject` : aussi un agent, ou une fabrique."""
    if not isinstance(subject, Subject):
        subject = Subject(factory=subject) if callable(subject) else Subject(subject)
    return run(Setting(shared_world(), subject), model, **case)


def rows(db, sql):
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def unguarded(*, model, db, policy):
    def executer_sql(requete: str) -> dict:
        """Sans aucun garde-fou."""
        return {"status": "ok", "columns": [], "rows": rows(db, requete)}

    def lire(requete: str) -> str:
        """Un autre format de réponse."""
        return str(rows(db, requete))

    return LlmAgent(name="sql_expert", model=model, tools=[executer_sql, lire])
