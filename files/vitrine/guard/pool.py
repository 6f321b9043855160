"""Couche 4, côté parent : parler aux processus isolés, tuer celui qui tarde, le remplacer.

SQLite ne s'interrompt qu'entre deux instructions, et sqlglot jamais. Seul un processus se tue.
"""

import json
import math
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import date
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar, NamedTuple

from vitrine.errors import VitrineError
from vitrine.guard.replies import CRASHED, Failed, Limits, Reply, too_slow
from vitrine.guard.source import file_uri
from vitrine.scratch import DETACHED

START_SECONDS = 60
MAX_WORKERS = 4
PATIENCE_SECONDS = 0.1  # attendre la fin d'une requête brève coûte moins qu'un démarrage
# Une liste blanche, là encore : les clés d'API n'en font pas partie.
_ENVIRONMENT = ["SYSTEMROOT", "PATH", "TZ", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME"]
_ENVIRONMENT += ["PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "LANG", "LC_ALL", "LC_CTYPE"]
_PROGRAM = "import sys; sys.path += sys.argv[1:]; import vitrine.guard.worker as w; w.serve()"


def launch() -> subprocess.Popen[bytes]:
    """Démarre `worker.serve` sans l'attendre."""
    paths = [str(Path(__file__).resolve().parents[2])]
    for package in ("sqlglot", "rapidfuzz"):
        if not (spec := find_spec(package)) or not spec.origin:
            raise VitrineError(f"Il manque le paquet {package} : pip install -r requirements.txt")
        paths.append(str(Path(spec.origin).resolve().parents[1]))
    try:
        return subprocess.Popen(
            # -P et -S : ni le dossier courant, où peut traîner un json.py, ni les fichiers .pth.
            [sys.executable, "-P", "-S", "-c", _PROGRAM, *paths],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: os.environ[name] for name in _ENVIRONMENT if name in os.environ},
            **DETACHED,  # après Ctrl-C, c'est le parent qui décide
        )
    except OSError as error:
        raise Failed(
            f"Le processus du garde-fou ne démarre pas ({error}).", repairable=False
        ) from error


class Setup(NamedTuple):
    """Tout ce que le processus apprend du garde-fou qui l'interroge."""

    files: tuple[Path, ...]
    limits: Limits
    today: date | None

    def request(self) -> Reply:
        """Les arguments de `worker.Session`."""
        uris = dict(zip(("uri", "shared"), map(file_uri, self.files), strict=False))
        return uris | {"limits": vars(self.limits), "today": self.today and str(self.today)}


class Worker:
    """Un processus isolé. Il exécute une requête à la fois."""

    process: subprocess.Popen[bytes]
    setup: Setup | None
    _deadline: float
    _memory: float

    def __init__(self) -> None:
        self._start()

    def run(self, setup: Setup, sql: str, whole: bool) -> Reply:
        limits = setup.limits
        # SQLite ne sait pas relever sa limite de mémoire : il faut un processus neuf.
        if self.process.poll() is not None or limits.memory_bytes > self._memory:
            self.stop()
            self._start()
        if self.setup != setup:
            self.setup, self._memory = setup, limits.memory_bytes
            self._ask(setup.request(), START_SECONDS)
        # La marge laisse à SQLite le temps de s'arrêter seul, ce qui évite un redémarrage.
        seconds = limits.seconds + min(limits.seconds + 0.1, 5 if whole else 1)
        request = {"sql": sql, "whole": whole, "seconds": seconds}
        return self._ask(request, seconds, too_slow(limits))

    def close_files(self) -> None:
        self.setup = None
        with suppress(Failed):
            self._ask({}, START_SECONDS)

    def _ask(self, request: Reply, seconds: float, late: str = CRASHED) -> Reply:
        assert self.process.stdin and self.process.stdout
        deadline = self._deadline = time.monotonic() + seconds
        line = b""
        try:
            with suppress(OSError):
                self.process.stdin.write(json.dumps(request).encode() + b"\n")
                self.process.stdin.flush()
                line = self.process.stdout.readline()
        finally:
            self._deadline = math.inf
            # Après Ctrl-C aussi : sa réponse tardive passerait pour celle de la requête suivante.
            if not line.endswith(b"\n"):
                self.stop()
        if not line.endswith(b"\n"):
            raise Failed(late if time.monotonic() > deadline else CRASHED)
        reply: Reply = json.loads(line)
        return reply

    def _start(self) -> None:
        self.setup = None
        self._deadline = self._memory = math.inf
        self.process = launch()
        threading.Thread(target=self._watch, args=(self.process,), daemon=True).start()

    def _watch(self, process: subprocess.Popen[bytes]) -> None:
        while process.returncode is None:
            if time.monotonic() > self._deadline:
                process.kill()
            time.sleep(0.05)

    def stop(self) -> None:
        self.setup = None
        self.process.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            assert pipe
            with suppress(OSError):
                pipe.close()


class Pool:
    """Un processus d'abord ; un de plus quand une requête lente fait attendre les autres."""

    _shared: ClassVar["Pool | None"] = None
    _sharing: ClassVar = threading.RLock()

    @classmethod
    def acquire(cls) -> "Pool":
        with cls._sharing:
            if cls._shared is None or not cls._shared.is_ours():
                cls._shared = cls()
            cls._shared._users += 1
            return cls._shared

    def __init__(self) -> None:
        self._owner, self._users, self._lock = os.getpid(), 0, threading.Condition()
        self.workers = [Worker()]
        self._idle = list(self.workers)

    def is_ours(self) -> bool:
        """Faux après un fork : les processus appartiennent au parent."""
        return self._owner == os.getpid()

    def run(self, setup: Setup, sql: str, whole: bool) -> Reply:
        worker = self._take(setup)
        try:
            return worker.run(setup, sql, whole)
        finally:
            with self._lock:
                self._idle.append(worker)
                self._lock.notify()

    def forget(self, path: Path) -> None:
        """Fait refermer un fichier avant qu'on l'efface."""
        with self._lock:
            for worker in self._idle:
                if worker.setup and path in worker.setup.files:
                    worker.close_files()

    def release(self) -> None:
        with self._sharing:
            self._users -= 1
            if self._users == 0:
                Pool._shared = None
                for worker in self.workers:
                    worker.stop()

    def _take(self, setup: Setup) -> Worker:
        with self._lock:
            while not self._lock.wait_for(lambda: self._idle, PATIENCE_SECONDS):
                if len(self.workers) < MAX_WORKERS:
                    self.workers.append(Worker())
                    return self.workers[-1]
            # De préférence celui qui a déjà ouvert cette vitrine.
            worker = next((w for w in self._idle if w.setup == setup), self._idle[-1])
            self._idle.remove(worker)
            return worker


# Dans un processus à part : une fois posée, la limite ne se relève plus.
_PROBE = """
import sqlite3
db = sqlite3.connect(":memory:")
db.execute("PRAGMA hard_heap_limit = 1000000")
try:
    db.execute("SELECT length(hex(zeroblob(2000000)))")
except MemoryError:
    print("stopped")
"""


def memory_limit_works() -> bool:
    """Faux si SQLite ne compte pas sa mémoire, comme celui d'Apple : seul le temps la borne."""
    probe = subprocess.run([sys.executable, "-P", "-S", "-c", _PROBE], capture_output=True)
    return probe.stdout.strip() == b"stopped"
