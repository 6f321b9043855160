"""Couche 4, côté enfant : analyser et exécuter sous des limites de temps et de mémoire.

Une ligne de JSON arrive sur l'entrée standard, une ligne repart. Ce processus ne reçoit ni le
chemin de la vraie base, ni la politique, ni les clés d'API.
"""

import json
import math
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import partial

from vitrine.advice import objection, refuse_idle_subquery, review
from vitrine.advice.joins import locate
from vitrine.advice.query import Catalog, Query
from vitrine.guard.authorizer import install_authorizer
from vitrine.guard.replies import (
    Hint,
    Limits,
    QueryError,
    Reply,
    read_capped,
    read_whole,
    translate,
)
from vitrine.guard.source import read_columns, renumbered
from vitrine.guard.sqltext import pin_clock
from vitrine.guard.tidy import read_marks
from vitrine.guard.whitelist import check_query, check_quoted_names
from vitrine.text import plain

MAX_VALUE_BYTES = 50_000_000
MAX_UNACCENT_CHARS = 1_000_000
MAX_ADVICE_BYTES = 400
POLL_SECONDS = 0.2
GRACE_SECONDS = 2
READ_ONLY = "?mode=ro&immutable=1"
_SHARED = '"fichier commun"'


def serve() -> None:
    """Répond jusqu'à la fin de l'entrée standard, qui se ferme quand le parent disparaît."""
    sys.setrecursionlimit(3_000)  # sqlglot en consomme une vingtaine par parenthèse
    session, watch = None, OrphanWatch()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        reply: Reply = {}
        if "sql" in request and session:
            with watch.at_most(request["seconds"]):
                reply = session.run(request["sql"], request["whole"])
        else:  # une autre vitrine à ouvrir, ou aucune
            if session:
                session.connection.close()
            session = (
                Session(limits=Limits(**request.pop("limits")), **request) if request else None
            )
        sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n")
        sys.stdout.buffer.flush()


class Session:
    """Une vitrine ouverte. `shared` : le fichier des tables communes à tous les utilisateurs."""

    def __init__(
        self, uri: str, limits: Limits, today: str | None = None, shared: str = ""
    ) -> None:
        self.limits, self.today, self.now = limits, today, ""
        self.connection = sqlite3.connect(uri + READ_ONLY, uri=True)
        # Sans temp_store, un tri sans fin remplirait le disque au lieu de buter sur la limite.
        self.connection.execute("PRAGMA temp_store = MEMORY")
        self.connection.execute(f"PRAGMA hard_heap_limit = {int(limits.memory_bytes)}")
        self.connection.execute("PRAGMA mmap_size = 128000000")  # accélère les jointures
        self.connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        self.catalog = read_catalog(self.connection, shared)
        self.connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        self.connection.create_function("unaccent", 1, unaccent, deterministic=True)
        clock = {"date": slice(10), "time": slice(11, None), "timestamp": slice(None)}
        for name, part in clock.items():  # deterministic : un appel par requête, non par ligne
            read = partial(self._clock, part)
            self.connection.create_function(f"current_{name}", 0, read, deterministic=True)
        install_authorizer(self.connection, self.catalog.schema)

    def run(self, sql: str, whole: bool) -> Reply:
        schema, deadline = self.catalog.schema, time.monotonic() + self.limits.seconds
        # Un jour fixé se lit à minuit, comme sa date : la même requête rend toujours la même chose.
        self.now = f"{self.today} 00:00:00" if self.today else f"{datetime.now():%Y-%m-%d %H:%M:%S}"
        self.connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        self._cut_texts(None if whole else 4 * self.limits.cell_chars + 4)  # 4 octets par caractère
        query = None
        try:
            query = Query(check_query(sql, schema), self.catalog)
            check_quoted_names(self.connection, sql, query.tree)
            if not whole:  # le correcteur, lui, exécute une référence telle qu'elle est écrite
                refuse_idle_subquery(query)
            with closing(self.connection.execute(pin_clock(sql))) as cursor:
                reply = (read_whole if whole else read_capped)(cursor, self.limits)
        except QueryError as error:
            return error.reply()
        except Exception as error:  # quoi qu'envoie le modèle, il reçoit une réponse
            return translate(error, sql, schema, self.limits, partial(_locate, query)).reply()
        self._cut_texts(MAX_ADVICE_BYTES)
        if refusal := objection(query):
            return refusal.reply()
        return reply if whole else review(reply, query)

    def _cut_texts(self, size: int | None) -> None:
        """Un texte est raccourci dès sa lecture, avant d'occuper la mémoire de Python."""
        self.connection.text_factory = lambda data: data[:size].decode("utf-8", "replace")

    def _clock(self, part: slice) -> str:
        return self.now[part]


def _locate(query: Query | None, prefix: str, column: str) -> Hint:
    try:
        return locate(query, prefix, column) if query else Hint()
    except Exception:  # le refus vaut aussi sans son conseil
        return Hint()


def read_catalog(connection: sqlite3.Connection, shared: str) -> Catalog:
    """Ce que contient la vitrine, après avoir joint le fichier commun s'il y en a un.

    SQLite cherche un nom dans `main` d'abord : les tables de l'utilisateur masquent donc leurs
    homonymes, vides, du fichier commun.
    """
    files = [_SHARED, "main"] if shared else ["main"]
    if shared:
        connection.execute(f"ATTACH ? AS {_SHARED}", (shared + READ_ONLY,))
    views = connection.execute(f"SELECT sql FROM {files[0]}.sqlite_master WHERE type = 'view'")
    # Chaque vue est doublée d'une vue temporaire, qui lit dans les deux fichiers et à notre heure.
    for (sql,) in views.fetchall():
        connection.execute(pin_clock(sql).replace("CREATE VIEW", "CREATE TEMP VIEW", 1))
    catalog = Catalog(connection, read_columns(connection, files[0]))
    for file in files:
        catalog.marks |= read_marks(connection, file)
        catalog.renumbered |= renumbered(connection, file)
    return catalog


def unaccent(value: str | float | bytes | None) -> str | float | bytes | None:
    """La fonction SQL qui manque à SQLite, dont lower() et LIKE ne connaissent que l'ASCII."""
    if not isinstance(value, str):
        return value
    if len(value) > MAX_UNACCENT_CHARS:  # la mémoire de Python échappe à la limite de SQLite
        raise OverflowError
    return plain(value)


class OrphanWatch:
    """Arrête ce processus s'il n'a plus de parent pour le tuer."""

    def __init__(self) -> None:
        self._parent, self._deadline = os.getppid(), math.inf
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def at_most(self, seconds: float) -> Iterator[None]:
        """Sous Windows, getppid ne change jamais : survivre à son délai est le seul indice."""
        self._deadline = time.monotonic() + seconds + GRACE_SECONDS
        yield
        self._deadline = math.inf

    def _watch(self) -> None:
        while os.getppid() == self._parent and time.monotonic() < self._deadline:
            time.sleep(POLL_SECONDS)
        os._exit(0)
