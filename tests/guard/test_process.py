"""La vie du processus isolé."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.guard.support import rows
from vitrine.guard import Guard
from vitrine.guard import pool as launch
from vitrine.guard import pool as memory
from vitrine.guard import worker as orphan

posix = pytest.mark.skipif(os.name == "nt", reason="signaux POSIX")
ENDLESS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM r"


def program(code):
    """Un programme sans test de `__name__`, dont les fichiers temporaires vont dans tmp/."""
    Path("tmp").mkdir()
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code],
        env=os.environ | {"TMPDIR": str(Path("tmp").resolve())},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def test_guards_share_one_worker_and_close_alone(shop):
    with Guard(shop.db, shop.policy) as guard:
        assert guard._cache.pool is shop._cache.pool
        folder = guard.snapshot_path().parent
        assert os.name == "nt" or folder.stat().st_mode & 0o077 == 0
    guard.close()
    assert not folder.exists()
    assert guard.execute("SELECT 1")["status"] == "error"
    assert rows(shop, "SELECT 1") == [[1]]


def test_dead_worker_is_replaced(shop):
    for worker in shop._cache.pool.workers:
        worker.process.kill()
        worker.process.wait()
    assert rows(shop, "SELECT 1") == [[1]]


@posix
def test_ctrl_c_does_not_shift_the_replies(shop):
    rows(shop, "SELECT 1")
    alive = [w.process.pid for w in shop._cache.pool.workers if w.process.poll() is None]
    assert alive and os.getpgid(0) not in map(os.getpgid, alive)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(
                0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)
            ).start()
            shop.execute(ENDLESS)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert rows(shop, "SELECT 2") == [[2]]


def test_worker_gets_no_key_and_imports_little(tmp_path, monkeypatch):
    (tmp_path / "json.py").write_text("raise SystemExit('piège')")
    monkeypatch.setenv("GOOGLE_API_KEY", "factice")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    show = "import os; print(*sys.modules, *os.environ)"
    monkeypatch.setattr(launch, "_PROGRAM", launch._PROGRAM.partition("w.serve")[0] + show)
    seen = set(launch.launch().communicate()[0].decode().split())
    assert "sqlglot" in seen
    assert not seen & {"pydantic", "google", "GOOGLE_API_KEY"}


def test_exit_without_close_leaves_nothing(shop):
    code = f"""from vitrine.guard import Guard, Policy
with Guard({str(shop.db)!r}, Policy.allow_all()) as guard:
    worker = guard._cache.pool.workers[0].process
assert worker.poll() is not None
guard = Guard(guard.db, guard.policy)
print(guard.snapshot_path().exists())"""
    assert program(code).communicate() == ("True\n", "")
    assert not list(Path("tmp").iterdir())


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"][: 1 if os.name == "nt" else 3])
def test_killed_program_leaves_no_folder(name):
    code = """import signal
from vitrine import scratch
signal.signal(getattr(signal, "SIGHUP", signal.SIGTERM), signal.SIG_DFL)  # nohup l'ignore
(scratch.new_folder() / "copie.db").touch()
with scratch.temporary_folder():
    print(flush=True)
    input()"""
    with program(code) as parent:
        parent.stdout.readline()
        assert len(list(Path("tmp").iterdir())) == 2
        if os.name == "nt":
            parent.kill()
        else:
            os.killpg(parent.pid, getattr(signal, name))  # tout le groupe, comme un terminal
        parent.wait()
    deadline = time.monotonic() + 10
    while list(Path("tmp").iterdir()) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not list(Path("tmp").iterdir())


@pytest.mark.parametrize("cause", ["parent", "deadline"])
def test_busy_orphan_stops_itself(monkeypatch, cause):
    stopped = threading.Event()
    monkeypatch.setattr(os, "_exit", lambda code: stopped.set())
    monkeypatch.setattr(orphan, "POLL_SECONDS", 0.001)
    monkeypatch.setattr(orphan, "GRACE_SECONDS", 0)
    watch = orphan.OrphanWatch()
    assert not stopped.wait(0.01)
    if cause == "parent":
        monkeypatch.setattr(os, "getppid", lambda: -1)
    with watch.at_most(0 if cause == "deadline" else 60):
        assert stopped.wait(10)


def test_probe_tells_whether_the_memory_limit_acts(monkeypatch):
    assert memory.memory_limit_works()
    monkeypatch.setattr(memory, "_PROBE", memory._PROBE.replace("hard_heap_limit", "sans_effet"))
    assert not memory.memory_limit_works()


def test_guard_inherited_through_a_fork_declines(shop, monkeypatch):
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert "fork" in shop.execute("SELECT 1")["message"]
