"""Les bases que les gens apportent."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.guard.support import files_of, policy_of, rows, run_script
from vitrine.errors import VitrineError
from vitrine.guard import Guard, Policy, source
from vitrine.guard import snapshot as build
from vitrine.guard import snapshot as cache
from vitrine.guard.draft import draft_policy
from vitrine.guard.sqltext import quote

SIMPLE = "CREATE TABLE t (x); INSERT INTO t VALUES (1);"
WAL = "PRAGMA journal_mode = WAL;"
WIDE = ", ".join(f"c{n} DEFAULT {n}" for n in range(300))
# Pour chaque base, une requête dont le résultat dépend de sa particularité.
DATABASES = {
    "odd_names": (
        '''CREATE TABLE "l'été ""2024""" ("order" INT, [a b] TEXT, `c,)` "type, (bizarre", "x\ny");
        CREATE INDEX i ON "l'été ""2024""" ([a b] DESC); CREATE TABLE index_1 ("select", "%s{}");
        INSERT INTO "l'été ""2024""" VALUES (1, 'é', 2, 3)''',
        '''SELECT "order", "a b", "c,)", "x\ny" FROM "l'été ""2024"""''',
    ),
    "without_rowid": (
        """CREATE TABLE t (a TEXT, b INT, PRIMARY KEY (b DESC, a COLLATE NOCASE)) WITHOUT ROWID;
        INSERT INTO t VALUES ('a', 1), ('B', 1), ('c', 2)""",
        "SELECT * FROM t",
    ),
    "strict": (
        "CREATE TABLE t (a ANY, b INT) STRICT; INSERT INTO t VALUES ('007', 1)",
        "SELECT a, typeof(a) FROM t",
    ),
    "collations": (
        """CREATE TABLE t (a TEXT COLLATE "nocase", b COLLATE RTRIM,
            c CHECK (c COLLATE NOCASE != 'z')); INSERT INTO t VALUES ('A', 'a ', 'A')""",
        "SELECT a = 'a', b = 'a', c = 'a' FROM t",
    ),
    "odd_values": (
        """CREATE TABLE t (n INTEGER, r REAL, d DATE);
        INSERT INTO t VALUES ('douze', 1e999, 2024),
            (9223372036854775807, x'00', CAST(x'ff' AS TEXT))""",
        "SELECT typeof(n), n, typeof(r), hex(d) FROM t",
    ),
    "key_that_is_not_the_rowid": (
        "CREATE TABLE t (id INTEGER PRIMARY KEY DESC); INSERT INTO t VALUES ('a'), (NULL), (7)",
        "SELECT rowid, id FROM t ORDER BY 1",
    ),
    "rowid_as_key": (
        "CREATE TABLE t (x); INSERT INTO t (rowid, x) VALUES (5, 'a'), (9, 'b')",
        "SELECT x FROM t WHERE rowid = 9",
    ),
    "rowid_shadowed": (
        "CREATE TABLE t (rowid, oid, _rowid_); INSERT INTO t VALUES (2, 2, 2), (1, 1, 1)",
        "SELECT * FROM t ORDER BY 1",
    ),
    "utf_16": ("PRAGMA encoding = 'UTF-16le'; CREATE TABLE t AS SELECT 'é' x", "SELECT x FROM t"),
    "wide": (f"CREATE TABLE t ({WIDE}); INSERT INTO t DEFAULT VALUES", "SELECT * FROM t"),
    "broken_keys": (
        """CREATE TABLE t (a REFERENCES absente, b REFERENCES t (z), c REFERENCES t);
        INSERT INTO t VALUES (1, 2, 3)""",
        "SELECT * FROM t",
    ),
    "views_and_triggers": (
        SIMPLE
        + """CREATE VIEW b AS SELECT * FROM a; CREATE VIEW a AS SELECT x, x, x + 1 FROM main.t;
        CREATE VIEW cassee AS SELECT * FROM absente;
        CREATE VIEW v AS SELECT name FROM sqlite_master;
        CREATE TRIGGER t AFTER INSERT ON t BEGIN DELETE FROM t; END""",
        "SELECT * FROM b",
    ),
    "virtual_tables": (
        SIMPLE + "CREATE VIRTUAL TABLE f USING fts5(x); CREATE VIEW v AS SELECT x FROM f",
        "SELECT * FROM t",
    ),
    "missing_module": (
        SIMPLE
        + """PRAGMA writable_schema = ON; INSERT INTO sqlite_master
        VALUES ('table', 'v', 'v', 0, 'CREATE VIRTUAL TABLE v USING absent(x)')""",
        "SELECT * FROM t",
    ),
    "no_table": ("PRAGMA user_version = 1", "SELECT 1"),
}


@pytest.mark.parametrize("name", DATABASES)
def test_database_reads_as_with_plain_sqlite(name):
    script, sql = DATABASES[name]
    db = run_script("base.db", script)
    os.utime(db, (1, 1))  # un fichier tout frais ferait patienter le garde-fou
    with closing(sqlite3.connect(db)) as plain:
        expected = [list(row) for row in plain.execute(sql)]
    for policy in (Policy.allow_all(), policy_of(draft_policy(db))):
        with Guard(db, policy) as guard:
            if policy.allows_all:  # le brouillon, lui, cache ces noms qu'il ne connaît pas
                assert rows(guard, sql) == expected
            for table in guard.describe():
                rows(guard, f"SELECT * FROM {quote(table.name)}")


def test_virtual_table_cannot_be_listed(guarded):
    script = DATABASES["virtual_tables"][0]
    assert [table.name for table in guarded(script).describe()] == ["t"]
    with pytest.raises(VitrineError, match="table virtuelle"):
        guarded(script, '[tables.f]\ncolumns = "*"')


def test_collation_and_function_of_another_application():
    with closing(sqlite3.connect("app.db")) as app:
        app.create_collation("LOCALIZED", lambda a, b: (a > b) - (a < b))
        app.create_function("maison", 1, str, deterministic=True)
        app.executescript("""
            CREATE TABLE t (nom TEXT COLLATE LOCALIZED UNIQUE); CREATE INDEX i ON t (maison(nom));
            INSERT INTO t VALUES ('b'), ('a')""")
    for policy in (Policy.allow_all(), policy_of(draft_policy("app.db"))):
        with Guard("app.db", policy) as guard:
            assert rows(guard, "SELECT nom FROM t ORDER BY nom") == [["a"], ["b"]]


def test_only_indexes_on_visible_columns_are_kept(guarded):
    guard = guarded(
        """CREATE TABLE t (a UNIQUE, b, secret UNIQUE, UNIQUE (a, secret));
        CREATE INDEX i1 ON t (b DESC); CREATE INDEX i2 ON t (lower(b)) WHERE a > 0;
        CREATE INDEX i3 ON t (lower(secret)); CREATE INDEX i4 ON t (b) WHERE "secret" > 0""",
        '[tables.t]\ncolumns = ["a", "b"]',
    )
    with closing(sqlite3.connect(guard.snapshot_path())) as copy:
        found = copy.execute("SELECT sql FROM sqlite_master WHERE type = 'index'").fetchall()
    assert [sql.partition(" ON ")[2] for (sql,) in found] == [
        '"t" ("a" COLLATE BINARY)',
        '"t" ("b" COLLATE BINARY DESC)',
        '"t" (lower(b)) WHERE a > 0',
    ]


def test_odd_path_and_change_of_folder(tmp_path, monkeypatch):
    db = run_script("é #1 %41" + ("" if os.name == "nt" else "?mode=rw") + ".db", SIMPLE)
    with Guard(db, Policy.allow_all()) as guard:
        monkeypatch.chdir(tmp_path.parent)
        assert rows(guard, "SELECT x FROM t") == [[1]]
    assert list(files_of(tmp_path)) == [db.name]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda db: db.unlink(), "introuvable"),
        (lambda db: (db.unlink(), db.mkdir()), "dossier"),
        (lambda db: db.write_bytes(b""), "vide"),
        (lambda db: db.write_bytes(b"x"), "pas une base SQLite"),
        (lambda db: db.write_bytes(b"id;nom\n" * 500), "pas une base SQLite"),
        (lambda db: db.write_bytes(random.Random(1).randbytes(8192)), "chiffré"),
        (lambda db: db.write_bytes(db.read_bytes()[:4096]), "corrompue"),
        (lambda db: db.write_bytes(db.read_bytes()[:50]), "corrompue"),
        (lambda db: db.write_bytes(db.read_bytes()[:100] + b"\xff" * 8092), "corrompue"),
    ],
)
def test_unusable_file_gets_its_cause(spoil, cause):
    spoil(run_script("base.db", SIMPLE))
    before = files_of(".")
    for attempt in (lambda: Guard("base.db", Policy.allow_all()), lambda: draft_policy("base.db")):
        with pytest.raises(VitrineError, match=f"^base.db : .*{cause}"):
            attempt()
    assert files_of(".") == before


def test_corruption_found_while_copying():
    db = run_script("base.db", SIMPLE)
    db.write_bytes(db.read_bytes()[:4096] + b"\xff" * 4096)
    with Guard(db, Policy.allow_all()) as guard:
        assert "corrompue" in guard.execute("SELECT 1")["message"]


def test_locked_file(monkeypatch):
    monkeypatch.setattr(source, "BUSY_SECONDS", 0.01)
    with closing(sqlite3.connect(run_script("base.db", SIMPLE))) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(VitrineError, match="verrouillée"):
            Guard("base.db", Policy.allow_all())


@pytest.mark.parametrize("suffixes", [[""], ["", "-wal"], ["", "-wal", "-shm"]], ids=str)
def test_wal_database_at_rest_is_left_untouched(suffixes):
    Path("copie").mkdir()
    with closing(sqlite3.connect(run_script("base.db", WAL + SIMPLE))) as writer:
        writer.executescript("INSERT INTO t VALUES (2)")
        for suffix in suffixes:
            shutil.copy(f"base.db{suffix}", "copie")
    before = files_of("copie")
    with Guard("copie/base.db", Policy.allow_all()) as guard:
        assert rows(guard, "SELECT count(*) FROM t") == [[2 if "-wal" in suffixes else 1]]
    assert files_of("copie") == before


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_file_that_another_program_is_writing(mode):
    db = run_script("base.db", f"PRAGMA journal_mode = {mode};" + SIMPLE)
    program = """if True:
        import sqlite3, sys
        db = sqlite3.connect("base.db", isolation_level=None)
        for line in sys.stdin:
            db.execute(line)
            print(flush=True)"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    steps = [("UPDATE t SET x = 2", 2), ("BEGIN", 2), ("UPDATE t SET x = 3", 2), ("COMMIT", 3)]
    with (
        Guard(db, Policy.allow_all()) as guard,
        subprocess.Popen([sys.executable, "-S", "-c", program], **pipes) as writer,
    ):
        for sql, expected in [("SELECT 1", 1), *steps]:
            print(sql, file=writer.stdin, flush=True)
            writer.stdout.readline()
            assert rows(guard, "SELECT x FROM t") == [[expected]]
        assert len(list(guard.snapshot_path().parent.iterdir())) == 1


def test_write_during_a_read_without_locks_restarts_the_copy(guarded, monkeypatch):
    guard, copy, writes = guarded(WAL + SIMPLE), build._copy, ["UPDATE t SET x = 2"]

    def copy_then_write(*arguments):
        copy(*arguments)
        if writes:
            run_script(guard.db, writes.pop())

    monkeypatch.setattr(build, "_copy", copy_then_write)
    assert rows(guard, "SELECT x FROM t") == [[2]]


def test_file_that_disappears_then_comes_back(guarded):
    guard = guarded(SIMPLE)
    assert rows(guard, "SELECT x FROM t") == [[1]]
    guard.db.unlink()
    assert "introuvable" in guard.execute("SELECT x FROM t")["message"]
    run_script(guard.db, "CREATE TABLE t AS SELECT 2 AS x")
    assert rows(guard, "SELECT x FROM t") == [[2]]


def test_only_a_big_source_announces_its_snapshot(guarded, monkeypatch):
    messages = []
    guarded(SIMPLE, notify=messages.append).describe()
    assert not messages
    monkeypatch.setattr(cache, "BIG_SOURCE_BYTES", 100)
    guard = guarded(SIMPLE, notify=messages.append)
    guard.describe()
    guard.execute("SELECT 1")
    assert len(messages) == 1 and "vitrine" in messages[0]


@pytest.mark.skipif(os.name == "nt", reason="un lien symbolique y demande un privilège")
def test_repointed_link_gives_the_new_rows():
    link = Path("base.db")
    link.symlink_to(run_script("a.db", SIMPLE))
    with Guard(link, Policy.allow_all()) as guard:
        assert rows(guard, "SELECT x FROM t") == [[1]]
        link.unlink()
        link.symlink_to(run_script("b.db", WAL + "CREATE TABLE t AS SELECT 2 AS x"))
        assert rows(guard, "SELECT x FROM t") == [[2]]
        with closing(sqlite3.connect("b.db", isolation_level=None)) as writer:
            writer.execute("UPDATE t SET x = 3")
            assert rows(guard, "SELECT x FROM t") == [[3]]


@pytest.mark.parametrize(
    "rule", ['columns = ["nom"]', 'columns = "*"\nwhere = "secret"', 'sql = "SELECT * FROM t"']
)
def test_join_on_a_renumbered_rowid_is_refused(guarded, rule):
    guard = guarded(
        """CREATE TABLE t (nom, secret DEFAULT 1); CREATE TABLE u AS SELECT 3 AS t_id;
        INSERT INTO t (rowid, nom) VALUES (1, 'Ali'), (3, 'Léa'), (4, 'Zoé')""",
        f'[tables.u]\ncolumns = "*"\n[tables.t]\n{rule}',
    )
    reply = guard.execute("SELECT nom FROM u JOIN t ON t.rowid = u.t_id")
    assert reply["status"] == "refused" and "rowid" in reply["message"]
