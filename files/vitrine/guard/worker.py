"""Couche 4, côté enfant : analyser et exécuter sous des limites de temps et de mémoire.

Une ligne de JSON arrive sur l'entrée standard, une ligne repart. Ce processus ne reçoit ni le
chemin de la vraie base, ni la politique, ni les clés d'API.
"""

import json
import math
import os
import re
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain, pairwise

from vitrine.advice import review
from vitrine.advice.query import Place, Query, locate, read_links
from vitrine.guard.authorizer import install_authorizer
from vitrine.guard.replies import Limits, QueryError, Reply, read_capped, read_whole, translate
from vitrine.guard.source import read_columns
from vitrine.guard.sqltext import fold
from vitrine.guard.whitelist import check_query, check_quoted_names
from vitrine.text import plain

MAX_VALUE_BYTES = 50_000_000
MAX_UNACCENT_CHARS = 1_000_000


def unaccent(value: str | float | bytes | None) -> str | float | bytes | None:
    """La fonction SQL qui manque à SQLite, dont lower() et LIKE ne connaissent que l'ASCII."""
    if not isinstance(value, str):
        return value
    if len(value) > MAX_UNACCENT_CHARS:  # la mémoire de Python échappe à la limite de SQLite
        raise OverflowError
    return plain(value)


class Session:
    """Une vitrine ouverte. `shared` : le fichier des tables communes à tous les utilisateurs."""

    def __init__(
        self, uri: str, limits: Limits, today: str | None = None, shared: str = ""
    ) -> None:
        self.limits, self.today = limits, today
        self.connection = sqlite3.connect(uri + READ_ONLY, uri=True)
        # Sans temp_store, un tri sans fin remplirait le disque au lieu de buter sur la limite.
        self.connection.execute("PRAGMA temp_store = MEMORY")
        self.connection.execute(f"PRAGMA hard_heap_limit = {int(limits.memory_bytes)}")
        self.connection.execute("PRAGMA mmap_size = 128000000")  # accélère les jointures
        self.connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        self.schema = read_schema(self.connection, shared)
        self.connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        self.trivial_queries = TrivialQueries(self.schema)
        self.links = read_links(self.connection, self.schema)
        self.sound: set[tuple[Place, str]] = set()  # ce que les conseils ont déjà vérifié
        self.connection.create_function("unaccent", 1, unaccent, deterministic=True)
        install_authorizer(self.connection, self.schema)

    def run(self, sql: str, whole: bool) -> Reply:
        deadline = time.monotonic() + self.limits.seconds
        self.connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        # Un texte est raccourci dès sa lecture ; un caractère tient en quatre octets au plus.
        size = None if whole else 4 * self.limits.cell_chars + 4
        self.connection.text_factory = lambda data: data[:size].decode("utf-8", "replace")
        query = None
        try:
            # « SELECT nom FROM clients WHERE id = 7 » : rien que des mots permis, rien à analyser.
            if sql in self.trivial_queries:
                with suppress(sqlite3.Error):  # en cas d'échec, l'analyse dira pourquoi
                    return self._read(sql, whole)
            tree = check_query(sql, self.schema)
            query = Query(tree, self.schema, self.links, self.connection, self.sound)
            check_quoted_names(self.connection, sql, query.tree)
            reply = self._read(sql, whole)
        except QueryError as error:
            return error.reply()
        except Exception as error:  # quoi qu'envoie le modèle, il reçoit une réponse
            where = partial(locate, query) if query else lambda prefix, column: ""
            return translate(error, sql, self.schema, self.limits, where).reply()
        return reply if whole else review(reply, sql, query, self.today, deadline)

    def _read(self, sql: str, whole: bool) -> Reply:
        with closing(self.connection.execute(sql)) as cursor:
            return (read_whole if whole else read_capped)(cursor, self.limits)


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


READ_ONLY = "?mode=ro&immutable=1"
_SHARED = '"fichier commun"'


def read_schema(connection: sqlite3.Connection, shared: str) -> dict[str, list[str]]:
    """Les colonnes de chaque table, après avoir joint le fichier commun s'il y en a un.

    SQLite cherche un nom dans `main` d'abord : les tables de l'utilisateur masquent donc leurs
    homonymes, vides, du fichier commun.
    """
    if not shared:
        return read_columns(connection)
    connection.execute(f"ATTACH ? AS {_SHARED}", (shared + READ_ONLY,))
    views = connection.execute(f"SELECT sql FROM {_SHARED}.sqlite_master WHERE type = 'view'")
    for (sql,) in views.fetchall():  # seule une vue temporaire peut lire dans deux fichiers
        connection.execute(sql.replace("CREATE VIEW", "CREATE TEMP VIEW", 1))
    return read_columns(connection, _SHARED)


POLL_SECONDS = 0.2
GRACE_SECONDS = 2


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


# Reconnaître une requête si simple que l'analyser coûterait bien plus que l'exécuter.
# C'est encore une liste blanche, mais de mots : un SELECT écrit avec les seuls noms de la vitrine,
# sans texte, sans calcul ni point-virgule, ne donne rien à refuser ni à conseiller.

_GRAMMAR = "distinct from join on where and or not is null in limit , . ( ) = *"
# Ailleurs, une parenthèse appellerait une fonction et une étoile multiplierait.
_ONLY_AFTER = {"(": ("in",), "*": ("select", ",", ".")}
_COUNT = re.compile(r"\bcount\(\*\)")
_WORD = re.compile(r"\w+|[^ \t\r\n]")


class TrivialQueries:
    """
    >>> known = TrivialQueries({"clients": ["id", "nom"]})
    >>> "SELECT nom FROM clients WHERE id = 7" in known, "SELECT email FROM clients" in known
    (True, False)
    """

    def __init__(self, schema: Mapping[str, Sequence[str]]) -> None:
        names = filter(str.isidentifier, chain(schema, *schema.values()))
        self._known = {*_GRAMMAR.split(), *map(fold, names)}

    def __contains__(self, sql: str) -> bool:
        words = _WORD.findall(_COUNT.sub(" 1 ", fold(sql)))
        return words[:1] == ["select"] and all(
            before in _ONLY_AFTER[word]
            if word in _ONLY_AFTER
            else word in self._known or word.isdecimal()
            for before, word in pairwise(words)
        )
