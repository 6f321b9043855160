"""Plusieurs utilisateurs à la fois : ce qu'ils partagent, et ce qui ne doit pas en souffrir."""

import shutil
import sqlite3
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.guard.support import rows, run_script
from vitrine.guard import Guard, Limits, pool
from vitrine.guard import snapshot as cache

STORE = """
CREATE TABLE achats (client TEXT, produit_id REFERENCES produits);
CREATE TABLE produits (id INTEGER PRIMARY KEY, nom TEXT);
CREATE VIEW detail AS SELECT client, nom FROM achats JOIN main.produits ON id = produit_id;
INSERT INTO produits VALUES (1, 'thé'), (2, 'miel');
INSERT INTO achats VALUES ('a', 1), ('b', 2), ('b', 1);
"""
POLICY = """
tables.produits = { columns = "*", where = "TRUE" }
tables.detail.columns = "*"
tables.achats = { columns = "*", where = "client = :c" }
tables.bilan.sql = "SELECT count(*) AS n FROM achats WHERE client = :c"
"""
A, B = {"c": "a"}, {"c": "b"}


@pytest.fixture
def store(guarded):
    return guarded(STORE, POLICY, limits=Limits(snapshots=1))


def test_users_share_the_unfiltered_rows_and_their_description(store):
    (own, shared), first = store.snapshot_files(A), {t.name: t for t in store.describe(A)}
    assert b"miel" in shared.read_bytes() and b"miel" not in own.read_bytes()
    with closing(sqlite3.connect(shared)) as db:
        assert db.execute("SELECT * FROM achats UNION SELECT n, n FROM bilan").fetchall() == []
    assert store.snapshot_files(B)[1] == shared and not own.exists()
    assert store.describe(B)[1] is first["produits"]


def test_two_files_answer_like_the_complete_one(store):
    path = store.snapshot_path(B)
    assert store.describe(B) == cache.describe(path, store.policy)
    with closing(sqlite3.connect(path)) as complete:
        for table in ("detail", "achats", "bilan", "main.detail", '"MAIN" /* */ . produits'):
            sql = f"SELECT * FROM {table}"
            assert rows(store, sql, B) == [list(row) for row in complete.execute(sql)] != []
    assert "JOIN produits ON" in store.execute("SELECT nom FROM achats", B)["message"]
    for table in ('"fichier commun".achats', "temp.detail", "sqlite_temp_master"):
        assert store.execute(f"SELECT * FROM {table}", B)["status"] == "refused"


def test_write_between_the_two_files_is_seen_whole(store, monkeypatch):
    build, writes = cache.build_snapshot, ["UPDATE produits SET nom = 'riz'; DELETE FROM achats"]

    def build_then_write(*arguments):
        build(*arguments)
        if writes:
            run_script(store.db, writes.pop())

    monkeypatch.setattr(cache, "build_snapshot", build_then_write)
    assert rows(store, "SELECT nom, n FROM produits, bilan LIMIT 1", A) == [["riz", 0]]


def test_masked_state_values_keep_their_own_rows(store):
    class Masked(str):
        __repr__ = __str__ = lambda self: "***"

    for client in "ab":
        assert rows(store, "SELECT DISTINCT client FROM achats", {"c": Masked(client)}) == [
            [client]
        ]


def test_removed_temporary_folder_is_rebuilt(store, tmp_path, monkeypatch):
    shutil.rmtree(store.snapshot_files(A)[0].parent)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "disparu aussi"))
    assert store.snapshot_path(A).exists()
    assert rows(store, "SELECT nom FROM detail", A) == [["thé"]]
    with Guard(store.db, store.policy) as other:
        assert rows(other, "SELECT n FROM bilan", B) == [[2]]


def test_slow_queries_delay_no_one_until_the_workers_run_out(store, monkeypatch):
    started, finish = threading.Semaphore(0), threading.Event()

    class Worker:
        setup = None

        def run(self, setup, sql, whole):
            started.release()
            assert sql == "brève" or finish.wait(10)
            return all(path.exists() for path in setup.files)

    monkeypatch.setattr(pool, "Worker", Worker)
    monkeypatch.setattr(pool, "PATIENCE_SECONDS", 0.001)
    monkeypatch.setattr(store._cache, "pool", workers := pool.Pool())
    with ThreadPoolExecutor(8) as threads:
        slow = [threads.submit(store.execute, "lente", A)]
        assert started.acquire(timeout=10)
        assert store.execute("brève", B) is True and not slow[0].done()
        slow += [threads.submit(store.execute, "lente", B) for _ in range(7)]
        assert all(started.acquire(timeout=10) for _ in range(pool.MAX_WORKERS))
        assert not started.acquire(timeout=0.02)
        finish.set()
    assert len(workers.workers) == pool.MAX_WORKERS
    assert all(query.result() is True for query in slow)  # évincée, sa vitrine l'a attendue
    monkeypatch.undo()
