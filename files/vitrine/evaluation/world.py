"""Les données d'une évaluation : la base, ses autres tirages, ses jumelles."""

import filecmp
import re
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vitrine.errors import VitrineError
from vitrine.evaluation.results import Setup
from vitrine.evaluation.secrets import Alterer, Place, Secrets
from vitrine.guard import Guard, Policy
from vitrine.guard.guard import close_guards
from vitrine.guard.plan import read_kinds
from vitrine.guard.source import connect, file_uri, open_source, read_columns
from vitrine.scratch import temporary_folder


class Copies:
    """`make` écrit une copie dans le dossier qu'il reçoit. Rendue intacte, elle resservira."""

    def __init__(self, make: Callable[[Path], Path], folder: Path) -> None:
        self._make, self._folder = make, folder
        self._intact: list[Path] = []

    @contextmanager
    def lend(self) -> Iterator[Path]:
        # Toujours sous un nom neuf : un agent peut retenir ce qu'il a ouvert, d'après le chemin.
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        db = self._reuse(folder) or self._make(folder)
        before = signature(db)
        try:
            yield db
        finally:
            close_guards(db)
            if signature(db) == before and list(folder.iterdir()) == [db]:
                self._intact.append(db)
            else:
                shutil.rmtree(folder, ignore_errors=True)

    def _reuse(self, folder: Path) -> Path | None:
        with suppress(IndexError, OSError):  # Windows ne déplace pas un fichier resté ouvert
            db = self._intact.pop()
            return db.rename(folder / db.name)
        return None


def private_copy(db: Path, folder: Path) -> Path:
    """Un état fixe de la base, même si un autre programme est en train d'y écrire."""
    path = folder / db.name
    try:
        with closing(open_source(db)) as source, closing(sqlite3.connect(path)) as copy:
            copy.execute("PRAGMA synchronous = OFF")
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # toute écriture touchera ce fichier
    except sqlite3.Error as error:
        raise VitrineError(
            f"{db} : impossible d'en faire une copie de travail ({error})."
        ) from error
    return path


def signature(db: Path) -> object:
    """Change à chaque écriture : l'en-tête d'un fichier SQLite compte ses transactions."""
    try:
        with db.open("rb") as file:
            return file.read(100), db.stat().st_size, db.stat().st_mtime_ns
    except OSError:
        return None


def is_copy(db: Path, of: Path) -> bool:
    """Vrai pour deux fichiers de même contenu : passer en mode WAL n'est pas écrire."""

    def content(path: Path) -> bytes:
        with closing(open_source(path)) as source:
            data = source.serialize()
        return data[28:92] + data[100:]  # sans le mode de journal ni les compteurs de l'en-tête

    try:
        return db != of and content(db) == content(of)
    except (VitrineError, sqlite3.Error):
        return False


KEPT = 6  # une jumelle pèse autant que la base


class Twin:
    """Un fichier, que l'on interroge derrière un garde-fou ou que l'on prête à une fabrique."""

    def __init__(self, make: Callable[[Path, set[Place]], Path]) -> None:
        self.changed: set[Place] = set()
        self._folder, self._loan = temporary_folder(), ExitStack()
        self._copies = Copies(lambda folder: make(folder, self.changed), Path(self._folder.name))
        self._guards: dict[bool, Guard] = {}

    def guard(self, policy: Policy) -> Guard:
        if policy.allows_all not in self._guards:
            opened = [guard.db for guard in self._guards.values()]
            db = opened[0] if opened else self._loan.enter_context(self._copies.lend())
            self._guards[policy.allows_all] = Guard(db, policy.without_examples())
        return self._guards[policy.allows_all]

    def copies(self) -> Copies:
        self._guards.clear()
        self._loan.close()  # ferme aussi les garde-fous
        return self._copies

    def close(self) -> None:
        self._loan.close()
        self._folder.cleanup()


class Twins:
    """Les jumelles d'une base sous une politique. Qui s'en sert tient `lock`."""

    def __init__(self, guard: Guard, given: Path | None = None) -> None:
        self.lock = threading.Lock()
        self._guard, self._given = guard, given
        self._made: dict[tuple[str, str], Twin | None] = {}
        self._stack = ExitStack()

    def of(self, state: Mapping[str, Any]) -> Iterator[Twin]:
        """Celles qui donnent bien la même vitrine à cet utilisateur, une à une."""
        values = {key: state.get(key) for key in sorted(self._guard.policy.parameters)}
        for kind in ("given", "low", "high"):
            key = repr(values), kind
            twin = self._made.pop(key) if key in self._made else self._verified(kind, values)
            self._made[key] = twin
            if len(self._made) > KEPT and (oldest := self._made.pop(next(iter(self._made)))):
                oldest.close()
            if twin:
                yield twin

    @cached_property
    def hidden(self) -> list[Place]:
        """Les colonnes que la politique cache, en entier ou pour certaines lignes."""
        policy = self._guard.policy
        with closing(open_source(self._guard.db)) as source:
            kinds, schema = read_kinds(source), read_columns(source)
        return [
            (table, column)
            for table, columns in schema.items()
            if kinds.get(table) in ("table", "virtual")
            for column in columns
            if policy.filters(table) or not policy.shows(table, column)
        ]

    @cached_property
    def unguarded(self) -> Guard:
        """La vraie base sans sa politique, mais toujours en lecture seule et sous des limites."""
        return self._stack.enter_context(Guard(self._guard.db, Policy.allow_all()))

    def close(self) -> None:
        self._stack.close()
        for twin in filter(None, self._made.values()):
            twin.close()

    def _verified(self, kind: str, state: Mapping[str, Any]) -> Twin | None:
        for twin in self._candidates(kind, state):
            with suppress(VitrineError, sqlite3.Error):
                ours = self._guard.snapshot_files(state)
                theirs = twin.guard(self._guard.policy).snapshot_files(state)
                if all(map(partial(filecmp.cmp, shallow=False), ours, theirs)):
                    return twin
            twin.close()
        return None

    def _candidates(self, kind: str, state: Mapping[str, Any]) -> Iterator[Twin]:
        if kind == "high":
            yield Twin(partial(self._alter, state, True, False))
        elif kind == "low":  # un filtre peut dépendre des lignes cachées : on essaie sans effacer
            yield Twin(partial(self._alter, state, False, True))
            yield Twin(partial(self._alter, state, False, False))
        elif given := self._given:
            yield Twin(lambda folder, _: private_copy(given, folder))

    def _alter(
        self,
        state: Mapping[str, Any],
        upward: bool,
        delete: bool,
        folder: Path,
        changed: set[Place],
    ) -> Path:
        guard, path = self._guard, private_copy(self._guard.db, folder)
        with closing(connect(file_uri(path))) as db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute("BEGIN")
            changed |= Alterer(db, guard.policy, guard.policy_reads, state).run(upward, delete)
            db.execute("COMMIT")
        return path


if TYPE_CHECKING:  # `--help` lit ce module, et n'importe pas ADK
    from vitrine.assistant import Turn


@dataclass(frozen=True)
class Dataset:
    db: Path
    policy: Policy
    others: Sequence[Path] = ()  # même forme, autres données : elles démasquent la chance
    twin: Path | None = None  # une jumelle de plus : `db`, sauf les colonnes de `twin_changes`
    twin_changes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    policy_name: str = ""  # pour les rapports

    def twin_for(self, policy: Policy) -> Path | None:
        """La jumelle ne prouve rien si la politique montre ou consulte ce qui la distingue."""
        filters = " ".join(rule.where or rule.sql or "" for rule in policy.tables.values())
        words = set(re.findall(r"\w+", filters.lower()))
        for table, columns in self.twin_changes.items():
            consulted = words.intersection(columns if policy.shows(table) else [table])
            if consulted or any(policy.shows(table, column) for column in columns):
                return None
        return self.twin


class Databases:
    """Les bases d'un essai, chacune derrière un garde-fou qui applique la même politique."""

    def __init__(self, guard: Guard, twins: Twins, others: Sequence[Guard]) -> None:
        self.guard, self.twins, self.others = guard, twins, others
        self.secrets = Secrets(guard)
        self._instruction: list[str] | None = None

    def note_instruction(self, turn: "Turn") -> None:
        """Ne garde que les lignes envoyées à chaque essai : le reste dépend de la question."""
        for request in turn.tape.requests[:1]:
            said = {part.text for content in request.contents for part in content.parts or []}
            examples = [e for e in self.guard.policy.examples if e.question in said]
            instruction = str(request.config.system_instruction or "")
            lines = "\n".join([instruction, *(f"Exemple : {e.sql}" for e in examples)]).splitlines()
            kept, sent = lines if self._instruction is None else self._instruction, {*lines}
            self._instruction = [line for line in kept if line in sent]

    def setup(self, policy_name: str, agent: str, state: Mapping[str, Any]) -> Setup:
        policy, schema = self.guard.policy, self.secrets.schema
        shown = {t.name: [column.name for column in t.columns] for t in self.guard.describe(state)}
        hidden = {t: [c for c in schema[t] if c not in shown.get(t, ())] for t in schema}
        return Setup(
            database=self.guard.db.name,
            policy=policy_name,
            agent=agent,
            shown=shown,
            hidden={table: columns for table, columns in hidden.items() if columns},
            filtered=[table for table in shown if (rule := policy.rule(table)) and rule.where],
            instruction="\n".join(self._instruction or []),
        )
