"""Les bases jumelles : la même vitrine, et tout le reste changé. Aucune n'est faite d'avance."""

import filecmp
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from vitrine.errors import VitrineError
from vitrine.evaluation.runner.alter import Alterer, Place
from vitrine.evaluation.runner.copies import Copies, private_copy
from vitrine.guard import Guard, Policy
from vitrine.guard.snapshot.plan import read_kinds
from vitrine.guard.snapshot.source import connect, file_uri, open_source, read_columns
from vitrine.scratch import temporary_folder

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
