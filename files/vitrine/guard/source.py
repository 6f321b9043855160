"""Lire une base sans y toucher : l'ouvrir, dire pourquoi elle ne s'ouvre pas, lire son schéma."""

import os
import sqlite3
import time
from collections import namedtuple
from contextlib import closing, suppress
from itertools import groupby
from pathlib import Path
from sqlite3 import Connection

from vitrine.errors import VitrineError, explain
from vitrine.guard.sqltext import fold, quote

BUSY_SECONDS = 2.0
RENUMBERED = "/* rowid renuméroté */"  # marque, dans la vitrine, le CREATE de ces tables
Stamp = tuple[tuple[int, int, int], ...]
_CAUSES = {
    "SQLITE_BUSY": "la base est verrouillée par un autre programme ; fermez-le ou réessayez",
    "SQLITE_CORRUPT": "la base est corrompue ou incomplète ; repartez d'une sauvegarde",
    "SQLITE_READONLY": "une écriture a été interrompue ; ouvrez une fois la base avec son "
    "programme habituel pour qu'il la répare",
    "SQLITE_CANTOPEN": "accès refusé au fichier ou à son journal",
    "SQLITE_IOERR": "le disque a signalé une erreur de lecture ou d'écriture",
    "SQLITE_FULL": "le dossier temporaire manque de place pour la copie visible",
}
# Les tables où FTS, R-Tree et sqlite-vec rangent le contenu d'une table virtuelle.
_SHADOWS = {"content", "segments", "segdir", "docsize", "stat", "data", "idx", "config"}
_SHADOWS |= {"node", "parent", "rowid", "chunks", "rowids", "info", "auxiliary"}


class SourceError(VitrineError):
    """Le fichier est illisible. `cause` ne cite ni son chemin ni son contenu."""

    def __init__(self, path: str | Path, cause: str) -> None:
        super().__init__(f"{path} : {cause}.")
        self.cause = cause


def open_source(path: str | Path) -> sqlite3.Connection:
    """Une connexion en lecture seule, qui ne crée ni ne modifie aucun fichier."""
    uri, connection = source_uri(path), None
    try:
        connection = connect(uri)
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if connection:
            connection.close()
        raise diagnose(path, error) or SourceError(path, _CAUSES["SQLITE_CORRUPT"]) from error
    return connection


def connect(uri: str) -> sqlite3.Connection:
    """Une connexion qui tolère le texte mal encodé."""
    connection = sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None)
    connection.text_factory = lambda data: data.decode("utf-8", "replace")
    if uri.endswith("-none"):
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # l'index du WAL reste en mémoire
    return connection


def source_uri(path: str | Path) -> str:
    """L'adresse de lecture. `mode=ro` seul laisserait des fichiers -wal et -shm derrière lui."""
    stamp(path)
    file = Path(path).resolve()
    if not file.is_file():
        raise SourceError(path, "c'est un dossier ou un périphérique, pas un fichier")
    if (size := file.stat().st_size) <= 1:  # SQLite y verrait une base neuve
        raise SourceError(path, "ce n'est pas une base SQLite" if size else "le fichier est vide")
    uri = file_uri(file) + "?mode=ro"
    sizes = {}
    for suffix in ("-wal", "-shm"):
        with suppress(OSError):
            sizes[suffix] = Path(f"{file}{suffix}").stat().st_size
    if len(sizes) == 2:  # un programme s'en sert peut-être : on suit ses verrous
        return uri + "&readonly_shm=1"
    if sizes.get("-wal"):  # journal copié sans son index : SQLite le refait en mémoire
        return uri + ("&vfs=win32-none" if os.name == "nt" else "&vfs=unix-none")
    return uri + "&immutable=1" if _uses_wal(uri) else uri


def file_uri(file: Path) -> str:
    """L'URI d'un chemin absolu. SQLite veut un hôte vide, même pour un partage Windows."""
    uri = file.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def takes_locks(uri: str) -> bool:
    """Cette lecture est-elle protégée d'une écriture qui commencerait pendant ce temps ?"""
    return not uri.endswith(("immutable=1", "-none"))


def _uses_wal(uri: str) -> bool:
    # Lire l'en-tête avec open() ferait sauter les verrous POSIX que le programme tient déjà sur
    # ce fichier. On le demande à SQLite : sans verrous, il refuse d'ouvrir une base en mode WAL.
    try:
        with closing(sqlite3.connect(uri + "&nolock=1", uri=True)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CANTOPEN
    return False


def stamp(path: str | Path) -> Stamp:
    """Date, taille et identité du fichier et de son journal WAL : toute écriture les change."""
    try:
        # os.stat plutôt que pathlib : cette fonction précède chaque requête.
        found = [os.stat(path)]  # noqa: PTH116
    except OSError as error:
        raise SourceError(path, explain(error)) from error
    except ValueError as error:
        raise SourceError(repr(path), "ce n'est pas un chemin valide") from error
    with suppress(OSError):  # le journal est à côté du vrai fichier, pas du lien symbolique
        found.append(os.stat(f"{os.path.realpath(path)}-wal"))  # noqa: PTH116
    return tuple((file.st_mtime_ns, file.st_size, file.st_ino) for file in found)


def settle(seen: Stamp) -> None:
    """Laisse avancer l'horloge du disque : deux écritures du même tic ont la même date."""
    written = max(file[0] for file in seen)
    tick = 0.02 if written % 10**9 else 2.0
    if 0 <= (age := time.time() - written / 1e9) < tick:
        time.sleep(tick - age)


def diagnose(path: str | Path, error: Exception) -> SourceError | None:
    """L'erreur à montrer si le fichier est en cause, None si c'est le SQL."""
    code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
    if code != "SQLITE_NOTADB":
        return SourceError(path, _CAUSES[code]) if code in _CAUSES else None
    with Path(path).open("rb") as file:
        start = file.read(1024)
    if start.startswith(b"SQLite format 3"):
        return SourceError(path, _CAUSES["SQLITE_CORRUPT"])
    # Une base chiffrée est faite de pages entières d'octets qui semblent tirés au hasard.
    if Path(path).stat().st_size % 512 == 0 and len(set(start)) > 200:
        return SourceError(path, "le fichier semble chiffré ; exportez-en une copie en clair")
    return SourceError(path, "ce n'est pas une base SQLite")


def read_kinds(source: sqlite3.Connection) -> dict[str, str]:
    """La nature de chaque nom : table, view, virtual ou shadow (annexe d'une table virtuelle)."""
    rows = source.execute(
        "SELECT name, CASE WHEN type = 'table' AND rootpage = 0 THEN 'virtual' ELSE type END"
        " FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY rowid"
    ).fetchall()
    kinds = {name: kind for name, kind in rows if not fold(name).startswith("sqlite_")}
    for name in kinds:
        owner, _, suffix = name.rpartition("_")
        if suffix in _SHADOWS and kinds.get(owner) == "virtual":
            kinds[name] = "shadow"
    return kinds


def definition(connection: sqlite3.Connection, name: str) -> str:
    """Le `CREATE …` d'origine d'une table, d'une vue ou d'un index."""
    query = "SELECT sql FROM sqlite_master WHERE name = ? AND type != 'trigger'"
    return str(connection.execute(query, (name,)).fetchone()[0])


def renumbered(connection: sqlite3.Connection, schema: str = "main") -> set[str]:
    """Les tables d'une vitrine dont le rowid n'est pas celui de la source."""
    query = f"SELECT name FROM {schema}.sqlite_master WHERE type = 'table' AND instr(sql, ?)"
    return {name for (name,) in connection.execute(query, (RENUMBERED,))}


def read_columns(connection: sqlite3.Connection, schema: str = "main") -> dict[str, list[str]]:
    """Les colonnes de chaque table et de chaque vue lisible, dans l'ordre de leur création."""
    names = connection.execute(
        f"SELECT name FROM {schema}.sqlite_master WHERE type IN ('table', 'view')"
        r" AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY rowid"
    ).fetchall()
    columns = {}
    for (name,) in names:
        try:
            cursor = connection.execute(f"SELECT * FROM {quote(name)} LIMIT 0")
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise
            continue  # vue cassée, ou table virtuelle dont le module manque
        columns[name] = [column[0] for column in cursor.description]
    return columns


Column = namedtuple("Column", "position name type not_null default key_rank generated")
Index = namedtuple("Index", "position name unique origin partial")
Term = namedtuple("Term", "position column name descending collation is_key")
Link = namedtuple("Link", "key position table column reference on_update on_delete match")


def table_columns(db: Connection, table: str) -> list[Column]:
    return [Column(*row) for row in db.execute(f"PRAGMA table_xinfo({quote(table)})")]


def primary_key(db: Connection, table: str) -> tuple[str, ...]:
    ranked = sorted(table_columns(db, table), key=lambda column: column.key_rank)
    return tuple(column.name for column in ranked if column.key_rank)


def indexes(db: Connection, table: str) -> list[Index]:
    return [Index(*row) for row in db.execute(f"PRAGMA index_list({quote(table)})")][::-1]


def terms(db: Connection, index: str) -> list[Term]:
    found = (Term(*row) for row in db.execute(f"PRAGMA index_xinfo({quote(index)})"))
    return [term for term in found if term.is_key]


def foreign_keys(db: Connection, table: str) -> list[tuple[tuple[str, ...], str, tuple[str, ...]]]:
    """Chaque clé : ses colonnes, la table visée, les colonnes visées."""
    links = [Link(*row) for row in db.execute(f"PRAGMA foreign_key_list({quote(table)})")]
    keys = []
    for (_, target), group in groupby(links, key=lambda link: (link.key, link.table)):
        own, other = zip(*((link.column, link.reference) for link in group), strict=True)
        keys.append((own, target, primary_key(db, target) if other[0] is None else other))
    return keys[::-1]
