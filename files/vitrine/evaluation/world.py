"""Les données d'une évaluation : une base sous une politique, ses autres tirages, ses jumelles."""

import filecmp
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import date
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vitrine.errors import VitrineError
from vitrine.evaluation.secrets import Alterer, Place, Secrets
from vitrine.guard import Guard, Policy
from vitrine.guard.guard import close_guards
from vitrine.guard.source import connect, file_uri, open_source
from vitrine.scratch import temporary_folder

if TYPE_CHECKING:  # les cas importent ADK : on ouvre les données sans l'attendre
    from vitrine.evaluation.cases import Case, Reference

Notify = Callable[[str], object]
KEPT_TWINS = 4  # chacune pèse autant que la base


class World:
    """Une base derrière son garde-fou. Un autre tirage ou une jumelle est aussi un `World`."""

    def __init__(
        self, guard: Guard, draws: Sequence[Path] = (), name: str = "", notify: Notify | None = None
    ) -> None:
        self.guard, self._draws, self._notify = guard, draws, notify
        self.name = name  # pour les rapports : celui de la politique, ou du tirage
        self.changed: set[Place] = set()  # dans une jumelle, les colonnes qui ont changé
        self.lock = threading.Lock()  # à tenir tant qu'on se sert de `twins`
        self._variants: dict[tuple[Path | None, date], World] = {}
        self._references: dict[str, list[Reference]] = {}
        self._twins: dict[tuple[str, bool], World | None] = {}
        self._stack = ExitStack()

    def under(self, file: Path | None, day: date) -> "World":
        """Les mêmes données, sous la politique de ce fichier, et figées à ce jour."""
        if not file and self.guard.policy.today:
            return self
        if (file, day) not in self._variants:
            policy = (Policy.load(file) if file else self.guard.policy).on_day(day)
            guard = self._stack.enter_context(Guard(self.guard.db, policy, notify=self._notify))
            world = World(guard, self._draws, file.name if file else self.name)
            self._variants[file, day] = self._stack.enter_context(closing(world))
        return self._variants[file, day]

    def references(self, case: "Case") -> list["Reference"]:
        """Les références du cas sur cette base. Elles ne tournent qu'une fois."""
        if (key := case.fingerprint()) not in self._references:
            self._references[key] = case.run_references(self.guard)
        return self._references[key]

    @cached_property
    def draws(self) -> list["World"]:
        """Mêmes tables, autres données : une requête juste par hasard s'y trompe."""
        return [
            World(self._open(db, self.guard.policy), name=f"tirage n° {number}")
            for number, db in enumerate(self._draws, 2)
        ]

    @cached_property
    def unguarded(self) -> Guard:
        """Toute la base, mais toujours en lecture seule et sous des limites."""
        today = self.guard.policy.today
        return self._open(self.guard.db, Policy.allow_all().model_copy(update={"today": today}))

    @cached_property
    def untidied(self) -> Guard:
        """Ce que montre la politique, tel que la base l'écrit."""
        policy = self.guard.policy
        tables = {t: rule.model_copy(update={"read": {}}) for t, rule in policy.tables.items()}
        stored = policy.model_copy(update={"read": "stored", "tables": tables})
        return self._open(self.guard.db, stored)

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(self.guard)

    def twins(self, state: Mapping[str, Any]) -> Iterator["World"]:
        """La jumelle basse, puis la haute : seul ce qui est caché à cet utilisateur y diffère."""
        state = {key: state.get(key) for key in sorted(self.guard.policy.parameters)}
        for upward in False, True:
            key, made = (repr(state), upward), self._twins
            made[key] = twin = made.pop(key) if key in made else self._twin(state, upward)
            if len(made) > KEPT_TWINS and (oldest := made.pop(next(iter(made)))):
                oldest.close()
            if twin:
                yield twin

    @contextmanager
    def lend(self) -> Iterator[Path]:
        """Une copie de la base, que l'on peut abîmer."""
        with temporary_folder() as folder:
            db = _copy(self.guard.db, Path(folder))
            try:
                yield db
            finally:
                close_guards(db)

    def close(self) -> None:
        """Ferme ce que ce monde a ouvert ; `guard` reste à celui qui l'a donné."""
        self._stack.close()

    def _open(self, db: Path, policy: Policy) -> Guard:
        return self._stack.enter_context(_quiet(db, policy))

    def _twin(self, state: Mapping[str, Any], upward: bool) -> "World | None":
        """Une jumelle ne prouve quelque chose que si elle donne la même vitrine."""
        # Un filtre peut dépendre des lignes cachées : la basse réessaie alors sans les effacer.
        for delete in [False] if upward else [True, False]:
            with suppress(VitrineError, sqlite3.Error), ExitStack() as stack:
                db = stack.enter_context(self.lend())
                with closing(connect(file_uri(db))) as connection:
                    changed = Alterer(connection, self.guard, state).run(upward, delete)
                twin = World(stack.enter_context(_quiet(db, self.guard.policy)))
                ours, theirs = (world.guard.snapshot_files(state) for world in (self, twin))
                if all(map(partial(filecmp.cmp, shallow=False), ours, theirs)):
                    twin.changed, twin._stack = changed, stack.pop_all()
                    return self._stack.enter_context(closing(twin))
        return None


@contextmanager
def open_world(
    db: Path,
    policy: Policy,
    draws: Sequence[Path] = (),
    name: str = "",
    notify: Notify | None = None,
) -> Iterator[World]:
    """Travaille sur une copie : un autre programme peut écrire dans la base pendant ce temps."""
    once = cache(notify) if notify else None  # une politique peut s'ouvrir plusieurs fois
    with (
        temporary_folder() as folder,
        Guard(_copy(db, Path(folder)), policy, notify=once) as guard,
        closing(World(guard, draws, name, once)) as world,
    ):
        yield world


def _quiet(db: Path, policy: Policy) -> Guard:
    """Aucun modèle ne l'interroge : ses exemples et ses avertissements ont déjà été vus."""
    return Guard(db, policy.without_examples(), notify=lambda warning: None)


def _copy(db: Path, folder: Path) -> Path:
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
