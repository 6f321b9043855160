"""Couche 1, la vitrine : une base neuve, qui ne reçoit que les lignes et les colonnes visibles.

Ce qui est caché n'y est pas interdit, il en est absent : aucune requête ne peut le lire, et la
description du schéma non plus. Pour qu'un nouvel utilisateur ne coûte que ses propres lignes, sa
vitrine tient en deux fichiers : ses tables filtrées, et un fichier commun qui a tout le reste.
"""

import math
import os
import re
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from vitrine.errors import VitrineError, explain
from vitrine.guard import source
from vitrine.guard.plan import Plan, make_plan
from vitrine.guard.policy import Policy, Rule
from vitrine.guard.pool import Pool
from vitrine.guard.replies import Failed
from vitrine.guard.source import connect, file_uri, foreign_keys, primary_key, table_columns
from vitrine.guard.sqltext import quote
from vitrine.guard.tidy import Mark, Tidier, read_marks
from vitrine.matching import ValueIndex, is_quotable
from vitrine.scratch import new_folder

MAX_VALUES = 20  # pour une colonne de catégories
MAX_LOOKUP_ROWS = 30  # pour une table de correspondance : une clé, un libellé
MAX_JSON_KEYS = 30
MAX_STEPS = 20_000_000  # instructions de SQLite par lecture : deux à trois millions de lignes
SAMPLE = 200
FIRST_ROWS = 2000  # par table, pour vérifier les exemples
BIG_SOURCE_BYTES = 20_000_000
_TIMED = re.compile(r"\d{4}-\d\d-\d\d \d\d:.*")
State = Mapping[str, Any] | None
Files = tuple[Path, ...]  # le fichier de l'utilisateur, puis le fichier commun ; ou un seul
Tidy = Callable[[sqlite3.Connection, list[str]], set[str]]


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    values: tuple[str, ...] = ()  # toutes ses valeurs, s'il y en a peu
    about: str = ""
    mark: Mark | None = None  # rangée, ou laissée dans le doute
    timed: bool = False  # des dates avec leur heure
    json_keys: tuple[str, ...] = ()
    index: ValueIndex | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    table: str
    references: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: tuple[Column, ...]
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()


def describe(snapshot: Path, policy: Policy) -> list[Table]:
    """Les tables puis les vues de la vitrine, avec les descriptions de la politique."""
    query = "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY rowid"
    tables = []
    with closing(connect(file_uri(snapshot) + "?mode=ro&immutable=1")) as db:
        marks = read_marks(db)
        for name, kind in db.execute(query).fetchall():
            rule = policy.rule(name) or Rule(columns="*")
            columns = [
                Column(c.name, c.type, (), rule.about_column(c.name), marks.get((name, c.name)))
                for c in table_columns(db, name)
            ]
            if kind == "table":  # lire une vue peut coûter n'importe quoi
                columns = [_with_content(db, name, c, 2 <= len(columns) <= 3) for c in columns]
            key = primary_key(db, name)
            links = tuple(ForeignKey(*link) for link in foreign_keys(db, name))
            tables.append(Table(name, rule.description, tuple(columns), key, links))
    return tables


def read_lines(tables: list[Table]) -> dict[str, dict[str, str]]:
    """Les lignes `read` qui rangeront de même les quelques lignes d'un seul utilisateur."""
    lines: dict[str, dict[str, str]] = {}
    for table in tables:
        for column in table.columns:
            if (mark := column.mark) and mark.tidied and mark.kind != "label":
                lines.setdefault(table.name, {})[column.name] = mark.reads[0]
    return lines


def _with_content(db: sqlite3.Connection, table: str, column: Column, narrow: bool) -> Column:
    """La colonne, avec ses valeurs, ou ce qu'il faut savoir de leur forme.

    Elles parviendront au modèle hors d'une réponse d'outil : un texte libre, où un inconnu a pu
    glisser un ordre, ne doit pas passer.
    """
    name = quote(column.name)
    filled = f"FROM {quote(table)} WHERE {name} IS NOT NULL"
    first, _ = _read(db, f"SELECT {name} {filled} LIMIT {SAMPLE}")
    texts = [value for value in first if isinstance(value, str) and value]
    if not texts or (column.mark and column.mark.kind in ("date", "number")):
        return column
    if all(map(_TIMED.fullmatch, texts)):  # = '2025-03-31' n'y trouverait rien
        return replace(column, timed=True)
    if 2 * sum(text[0] + text[-1] in ("{}", "[]") for text in texts) > len(texts):
        return replace(column, json_keys=_json_keys(db, name, filled))
    quotable = {text for text in set(texts) if is_quotable(column.name, text)}
    if 2 * sum(text in quotable for text in texts) < len(texts):
        return column
    values, complete = _read(db, f"SELECT DISTINCT {name} {filled}")
    labels = [v for v in values if isinstance(v, str) and (v in quotable or is_quotable("", v))]
    repeated = len(values) <= MAX_VALUES and len(first) >= 2 * len(values)
    lookup = narrow and len(first) <= MAX_LOOKUP_ROWS
    # Une liste passe pour complète : une seule valeur douteuse l'écarte tout entière.
    if complete and (repeated or lookup) and labels == values and all(map(_is_short, labels)):
        column = replace(column, values=tuple(sorted(labels)))
    return replace(column, index=ValueIndex(labels))


def _json_keys(db: sqlite3.Connection, name: str, filled: str) -> tuple[str, ...]:
    """Les chemins qui mènent à une valeur, dans le premier élément s'il y a une liste."""
    documents = f"SELECT {name} AS document {filled} AND json_valid({name}) LIMIT 10000"
    paths, _ = _read(
        db,
        f"SELECT fullkey FROM ({documents}), json_tree(document) WHERE type != 'object'"
        " AND typeof(key) = 'text' GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1000",
    )
    paths = [*dict.fromkeys(re.sub(r"\[\d+]", "[0]", path) for path in paths)]
    safe = (path for path in paths if is_quotable("", re.sub(r'[]["]', "", path)))
    return tuple(sorted(islice(safe, MAX_JSON_KEYS)))


def _is_short(label: str) -> bool:
    return len(label) <= 32 and len(label.replace("_", " ").split()) <= 4


def _read(db: sqlite3.Connection, query: str) -> tuple[list[Any], bool]:
    """Les valeurs lues dans le budget, et si elles y sont toutes."""
    values: list[Any] = []
    # Un budget en instructions plutôt qu'en secondes : le résultat ne dépend pas de la machine.
    db.set_progress_handler(lambda: True, MAX_STEPS)
    try:
        values.extend(value for (value,) in db.execute(query))
    except sqlite3.OperationalError:
        return values, False
    finally:
        db.set_progress_handler(None, 0)
    return values, True


def build_snapshot(
    db: Path, plan: Plan, values: Mapping[str, object], target: Path, tidy: Tidy
) -> None:
    """Écrit dans `target` la copie visible de `db`. `values` alimente les filtres de lignes."""
    for _ in range(3):
        before, uri = source.stamp(db), source.source_uri(db)
        failure = None
        try:
            _copy(uri, plan, values, target, tidy)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if str(error) == "interrupted":
                raise KeyboardInterrupt from None
            # Le texte de l'erreur pourrait citer une valeur cachée : il n'est pas repris.
            failure = source.diagnose(db, error) or VitrineError(
                "La copie visible a échoué : vérifiez les where, les sql et les colonnes générées."
            )
        # Une base WAL au repos se lit sans verrou : si on y a écrit entre-temps, on recommence.
        steady = source.stamp(db) == before
        if not failure and (steady or source.takes_locks(uri)):
            return
        target.unlink(missing_ok=True)
        if failure and steady:
            break
    raise failure or source.SourceError(db, "la base change sans cesse pendant sa lecture")


def _copy(uri: str, plan: Plan, values: Mapping[str, object], target: Path, tidy: Tidy) -> None:
    with closing(source.connect(uri)) as connection:
        connection.set_progress_handler(lambda: False, 100_000)  # laisse Python voir un Ctrl-C
        # La source est la base principale, en lecture seule : c'est elle que lisent les filtres.
        connection.execute("ATTACH ? AS vitrine", (source.file_uri(target),))
        connection.executescript(
            "PRAGMA vitrine.journal_mode = OFF; PRAGMA vitrine.synchronous = OFF;"
            "PRAGMA vitrine.cache_size = -4000; PRAGMA foreign_keys = OFF;"
            "BEGIN"  # une seule transaction : toutes les tables sont lues au même instant
        )
        for create_table in plan.tables.values():
            connection.execute(create_table)
        for copy in plan.copies.values():
            # Sans ORDER BY, SQLite pourrait suivre l'index d'une colonne cachée, et l'ordre des
            # lignes trahirait celui des e-mails.
            connection.execute(
                f"INSERT INTO vitrine.{copy.table} ({copy.columns}) SELECT {copy.values}"
                f" FROM main.{copy.table} WHERE {copy.where} ORDER BY {copy.order}",
                dict(values),
            )
        for table in plan.computed.values():
            table.fill(connection, values)
        tidied = tidy(connection, [*plan.copies, *plan.computed])
        for name, indexes in plan.indexes.items():
            for create in indexes:  # deux écritures d'une même date n'en font plus qu'une
                connection.execute(create.replace("CREATE UNIQUE", "CREATE", name in tidied))
        for create in plan.views.values():
            connection.execute(create)
        connection.execute("COMMIT")


class StateError(VitrineError):
    """L'état ne fournit pas la valeur dont un filtre a besoin."""


class SnapshotCache:
    """Garde les `size` dernières vitrines servies, et celles que l'on est en train de lire."""

    def __init__(
        self, db: Path, policy: Policy, size: int, notify: Callable[[str], object] | None
    ) -> None:
        self._policy, self._size, self._notify = policy, size, notify
        self._keys, self._numbers = sorted(policy.parameters), count(1)
        source.stamp(db)  # un fichier introuvable est signalé sous le nom que l'on a donné
        self._db = db.absolute()  # le dossier courant peut changer ; un lien symbolique aussi
        self._stamp = source.stamp(self._db)
        source.settle(self._stamp)
        self._make_plan(db)
        self._lock, self._closed = threading.Condition(), False
        self._snapshots: dict[str, dict[bool, Files]] = {}  # par état : en un seul fichier, ou non
        self._shared: Files = ()
        self._in_use: list[Files] = []
        self._written: dict[Path, list[Table] | None] = {}  # chaque fichier et sa description
        self._folder = _private_folder()
        self.pool = Pool.acquire()

    @contextmanager
    def use(self, state: State, *, single: bool = False) -> Iterator[Files]:
        """Les fichiers de la vitrine à jour pour cet état, gardés jusqu'à la fin du bloc."""
        if not self.pool.is_ours():  # deux programmes échangeraient leurs réponses
            raise Failed("Après un fork, ouvrez un nouveau garde-fou.", repairable=False)
        with self._lock:
            try:
                files = self._get(state, single)
            finally:
                self._sweep()
            self._in_use.append(files)
        try:
            yield files
        finally:
            with self._lock:
                self._in_use.remove(files)
                self._sweep()
                self._lock.notify_all()

    @contextmanager
    def use_empty(self) -> Iterator[Files]:
        """Une vitrine sans aucune ligne, pour les erreurs à dire au propriétaire dès l'ouverture.

        Ses colonnes sont jugées sur les premières lignes de la source, effacées aussitôt.
        """

        def tidy_then_erase(db: sqlite3.Connection, tables: list[str]) -> set[str]:
            db.execute("PRAGMA vitrine.secure_delete = ON")
            tidied = self._tidier.run(db, tables, strict=False)
            for table in tables:
                db.execute(f"DELETE FROM vitrine.{quote(table)}")
            return tidied

        copies = {
            name: copy._replace(
                where="1" if name in self.plan.personal else copy.where,
                order=f"{copy.order} LIMIT {FIRST_ROWS}",
            )
            for name, copy in self.plan.copies.items()
        }
        with self._lock:
            try:
                plan = replace(self.plan, copies=copies)
                yield self._build(plan, dict.fromkeys(self._keys), tidy_then_erase)
            finally:
                self._sweep()

    def describe(self, state: State) -> list[Table]:
        """Chaque fichier n'est décrit qu'une fois : le fichier commun l'est pour tout le monde."""
        tables: dict[str, Table] = {}
        with self.use(state) as files, self._lock:
            for path in reversed(files):
                described = self._written[path] or describe(path, self._policy)
                self._written[path] = described
                tables |= {table.name: table for table in described}
        return list(tables.values())

    def close(self) -> None:
        if not self.pool.is_ours():
            return
        with self._lock:
            self._closed = True
            self._lock.wait_for(lambda: not self._in_use)
            self._forget_all()
            self._sweep()
        shutil.rmtree(self._folder, ignore_errors=True)
        self.pool.release()

    def _make_plan(self, db: Path) -> None:
        plan = make_plan(db, self._policy)
        schema = {name: [sql, *plan.indexes.get(name, ())] for name, sql in plan.tables.items()}
        self.plan, self._tidier = plan, Tidier(schema, plan.views, self._read_line)

    def _read_line(self, table: str, column: str) -> str:
        rule = self._policy.rule(table)
        return (rule and rule.read_column(column)) or self._policy.read or ""

    def _get(self, state: State, single: bool) -> Files:
        if self._closed:
            raise Failed("Ce garde-fou est fermé.", repairable=False)
        values = {key: _bound(key, state) for key in self._keys}
        key = repr(values)  # 1, 1.0 et "1" ne choisissent pas toujours les mêmes lignes
        self._refresh(self._snapshots.get(key, {}))
        forms = self._snapshots.pop(key, {})
        if not single and False not in forms:
            forms[False] = self._build_parts(values)
        if not forms.get(single) and True not in forms:
            self._announce()
            forms[True] = self._build(self.plan, values)
        self._snapshots[key] = forms
        if len(self._snapshots) > self._size:
            del self._snapshots[next(iter(self._snapshots))]
        return forms.get(single) or forms[True]

    def _refresh(self, wanted: dict[bool, Files]) -> None:
        """Tout est à refaire si la source a changé, ou si l'on a vidé le dossier temporaire."""
        if (stamp := source.stamp(self._db)) != self._stamp:
            self._forget_all()
            self._sweep()
            source.settle(stamp)
            self._make_plan(self._db)
            self._stamp = stamp
        elif not all(map(os.path.exists, chain(self._shared, *wanted.values()))):
            self._forget_all()

    def _build_parts(self, values: Mapping[str, object]) -> Files:
        """Les deux fichiers, ou rien s'il vaut mieux n'en faire qu'un."""
        personal = self.plan.personal
        if len(personal) in (0, len(self.plan.tables)):
            return ()
        if not self._shared:
            self._announce()
            self._shared = self._build(self.plan.emptied(personal), {})
        own = self._build(self.plan.only(personal), values)
        # Si l'on a écrit dans la source entre-temps, ils ne la montrent pas au même instant.
        return own + self._shared if source.stamp(self._db) == self._stamp else ()

    def _build(self, plan: Plan, values: Mapping[str, object], tidy: Tidy | None = None) -> Files:
        if not self._folder.exists():
            self._folder = _private_folder()
        path = self._folder / f"{next(self._numbers)}.sqlite"
        self._written[path] = None
        build_snapshot(self._db, plan, values, path, tidy or self._tidier.run)
        return (path,)

    def _announce(self) -> None:
        size = sum(size for _, size, _ in self._stamp)
        if self._notify and size > BIG_SOURCE_BYTES:
            self._notify(f"Préparation de la vitrine de {self._db.name} ({size // 10**6} Mo)…")

    def _forget_all(self) -> None:
        self._snapshots, self._shared = {}, ()

    def _sweep(self) -> None:
        """Efface les fichiers qui ne servent plus."""
        kept = (files for forms in self._snapshots.values() for files in forms.values())
        for path in set(self._written).difference(self._shared, *self._in_use, *kept):
            del self._written[path]
            self.pool.forget(path)
            with suppress(OSError):  # Windows refuse si un lecteur l'a encore ouvert
                path.unlink()


def _private_folder() -> Path:
    try:
        return new_folder()
    except OSError as error:
        problem = f"Le dossier temporaire est inutilisable : {explain(error)}."
        raise Failed(problem, repairable=False) from error


def _bound(key: str, state: State) -> object:
    """La valeur d'un paramètre de filtre. Sans elle on refuse : jamais « toutes les lignes »."""
    value = None if state is None else state.get(key)
    if value is None:
        raise StateError(f"La politique filtre les lignes : il manque « {key} » dans l'état.")
    # Ramenée à son type de base : une sous-classe peut donner le même repr à deux utilisateurs.
    if isinstance(value, str) and not any("\ud800" <= char <= "\udfff" for char in value):
        return str.__str__(value)
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return int.__int__(value)
    if isinstance(value, float) and math.isfinite(value):
        return float.__float__(value)
    if isinstance(value, bytes):
        return bytes(memoryview(value))
    raise StateError(f"Dans l'état, « {key} » doit être un texte ou un nombre.")
