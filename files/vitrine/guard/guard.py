"""Le garde-fou : les quatre couches derrière une seule méthode, `execute`."""

import re
import warnings
import weakref
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Self

from vitrine.errors import VitrineError
from vitrine.guard.policy import Policy, PolicyError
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
from vitrine.guard.source import SourceError, open_source, read_columns
from vitrine.guard.sqltext import fold, quote, unfenced
from vitrine.guard.tidy import ReadError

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
        self._cache = SnapshotCache(Path(db), policy, self.limits.snapshots, notify)
        self._cleanup = weakref.finalize(self, self._cache.close)  # au plus tard à la sortie
        _GUARDS.add(self)
        plan = self._cache.plan
        self.warnings = list(plan.warnings)  # les oublis probables de la politique
        self.policy_reads = plan.reads  # les (table, colonne) que lisent les filtres et les sql
        self.row_filters = plan.filters  # par table filtrée, sa condition, follows compris
        try:
            self._check_examples()
        except VitrineError:
            self.close()
            raise
        for warning in self.warnings:
            if notify:
                notify(warning)
            else:
                warnings.warn(warning, stacklevel=2)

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

    def row_counts(self, state: State = None) -> dict[str, tuple[int, int]]:
        """Pour le propriétaire : par table, les lignes de cet état, et celles de la source."""
        counts = {}
        with closing(open_source(self.db)) as source:
            for name in self._cache.plan.tables:
                query = f"SELECT count(*) FROM {quote(name)}"
                reply = self.execute_whole(query, state)
                if reply["status"] != "ok":
                    raise VitrineError(reply["message"])
                [[seen]] = reply["rows"]
                copied = name in self._cache.plan.copies
                counts[name] = seen, source.execute(query).fetchone()[0] if copied else seen
        return counts

    def small_groups(self, state: State = None) -> list[str]:
        """Pour le propriétaire : les tables calculées dont un groupe désigne presque quelqu'un."""
        from vitrine.guard.filters import small_groups  # sqlglot est lent à charger

        with closing(open_source(self.db)) as source:
            schema = {fold(name): columns for name, columns in read_columns(source).items()}
            return [
                finding
                for name, rule in self.policy.tables.items()
                if rule.sql and rule.parameters <= (state or {}).keys()
                for finding in small_groups(source, self.policy, name, schema, state or {})
            ]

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

    def _check_examples(self) -> None:
        """Les exécute sur une vitrine vide, qui est la même pour tous les utilisateurs."""
        if not self.policy.examples:
            return
        limits = replace(self.limits, seconds=max(self.limits.seconds, Limits.seconds))
        with self._cache.use_empty() as files:
            setup = Setup(files, limits, self.policy.today)
            for example in self.policy.examples:
                try:
                    reply = self._cache.pool.run(setup, example.sql, whole=True)
                except Failed as error:
                    reply = error.reply()
                if reply["status"] != "ok":
                    raise PolicyError(
                        f"l'exemple « {example.question} » échoue. {reply['message']}"
                    )

    def _reply(self, sql: object, state: State, limits: Limits, whole: bool) -> Reply:
        try:
            text = _query_text(sql, limits)
            # Les tables sans filtre sont dans un second fichier, commun à tous les utilisateurs.
            # « main.clients » ne les y trouverait pas : il lui faut une vitrine d'un seul tenant.
            with self._cache.use(state, single=bool(_MAIN.search(text))) as files:
                return self._cache.pool.run(Setup(files, limits, self.policy.today), text, whole)
        except QueryError as error:
            return error.reply()
        except StateError as error:
            return Refused(str(error)).reply()
        except SourceError as error:
            return Failed(f"Lecture impossible : {error.cause}.", repairable=False).reply()
        except ReadError as error:  # elle ne cite qu'une valeur visible
            return Failed(str(error), repairable=False).reply()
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
