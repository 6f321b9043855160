"""Le garde-fou : les quatre couches derrière une seule méthode, `execute`."""

import re
import weakref
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Self

from vitrine.errors import VitrineError
from vitrine.guard.policy import Example, Policy
from vitrine.guard.pool import Setup
from vitrine.guard.replies import (
    BAD_CHARACTER,
    NO_SNAPSHOT,
    NOT_TEXT,
    Failed,
    Limits,
    QueryError,
    Refused,
    Reply,
)
from vitrine.guard.snapshot import SnapshotCache, State, StateError, Table
from vitrine.guard.source import SourceError
from vitrine.guard.sqltext import unfenced

_BAD_CHARACTER = re.compile(r"[\0\ud800-\udfff]")
_MAIN = re.compile(r"\bmain\b\W*(\.|--|/\*)", re.IGNORECASE)
_GUARDS: "weakref.WeakSet[Guard]" = weakref.WeakSet()


class Guard:
    """Exécute du SQL sur ce que `policy` montre de `db`. Utilisable depuis plusieurs fils."""

    def __init__(
        self,
        db: str | Path,
        policy: Policy,
        *,
        limits: Limits | None = None,
        notify: Callable[[str], object] | None = None,
    ) -> None:
        self.db, self.policy, self.limits = Path(db).absolute(), policy, limits or policy.limits
        self._today = policy.today
        self._cache = SnapshotCache(Path(db), policy, self.limits.snapshots, notify)
        self._cleanup = weakref.finalize(self, self._cache.close)  # au plus tard à la sortie
        _GUARDS.add(self)
        self.warnings = list(self._cache.plan.warnings)  # les oublis probables de la politique
        self.policy_reads = self._cache.plan.reads  # les (table, colonne) lues par where et sql
        try:
            check_examples(policy.examples, self._cache, self.limits)
        except VitrineError:
            self.close()
            raise
        if notify:
            for warning in self.warnings:
                notify(warning)

    def execute(self, sql: object, state: State = None) -> Reply:
        """La réponse destinée au modèle : ok, refused ou error. Ne lève pas d'exception."""
        return self._reply(sql, state, self.limits, whole=False)

    def execute_whole(self, sql: object, state: State = None) -> Reply:
        """La même réponse sans plafond d'affichage, pour le correcteur."""
        limits = replace(self.limits, seconds=3 * self.limits.seconds)
        return self._reply(sql, state, limits, whole=True)

    def describe(self, state: State = None) -> list[Table]:
        """Le schéma visible, lu dans la vitrine et nulle part ailleurs."""
        return self._cache.describe(state)

    def snapshot_path(self, state: State = None) -> Path:
        """La vitrine en un seul fichier. Il disparaît quand elle est remplacée."""
        with self._cache.use(state, single=True) as files:
            return files[0]

    def snapshot_files(self, state: State = None) -> tuple[Path, ...]:
        """Les fichiers que lisent les requêtes : ensemble, ils ont toutes les lignes visibles."""
        with self._cache.use(state) as files:
            return files

    def close(self) -> None:
        """Efface les vitrines. Le dernier garde-fou fermé arrête les processus isolés."""
        self._cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _reply(self, sql: object, state: State, limits: Limits, whole: bool) -> Reply:
        try:
            text = _query_text(sql, limits)
            # Les tables sans filtre sont dans un second fichier, commun à tous les utilisateurs.
            # « main.clients » ne les y trouverait pas : il lui faut une vitrine d'un seul tenant.
            with self._cache.use(state, single=bool(_MAIN.search(text))) as files:
                return self._cache.pool.run(Setup(files, limits, self._today), text, whole)
        except QueryError as error:
            return error.reply()
        except StateError as error:
            return Refused(str(error)).reply()
        except SourceError as error:
            return Failed(f"Lecture impossible : {error.cause}.", repairable=False).reply()
        except VitrineError:  # une erreur de politique peut citer un nom caché
            return Failed(NO_SNAPSHOT, repairable=False).reply()


def close_guards(db: Path) -> None:
    """Ferme tous les garde-fous ouverts sur une base que l'on va supprimer."""
    for guard in list(_GUARDS):
        if guard.db == db:
            guard.close()


def _query_text(sql: object, limits: Limits) -> str:
    """Le texte à exécuter, sans le bloc Markdown dont les modèles aiment l'entourer."""
    if not isinstance(sql, str):
        raise Refused(NOT_TEXT)
    if len(sql) > limits.sql_chars:
        raise Failed(f"La requête dépasse la limite de {limits.sql_chars} caractères.")
    if _BAD_CHARACTER.search(sql):
        raise Failed(BAD_CHARACTER)
    return unfenced(sql)


def check_examples(examples: list[Example], cache: SnapshotCache, limits: Limits) -> None:
    """Les exécute sur une vitrine vide, qui est la même pour tous les utilisateurs."""
    if not examples:
        return
    limits = replace(limits, seconds=max(limits.seconds, Limits.seconds))
    with cache.use_empty() as files:
        for example in examples:
            try:
                reply = cache.pool.run(Setup(files, limits, None), example.sql, whole=True)
            except Failed as error:
                reply = error.reply()
            if reply["status"] != "ok":
                raise VitrineError(
                    f"Politique : l'exemple « {example.question} » échoue. {reply['message']}"
                )
