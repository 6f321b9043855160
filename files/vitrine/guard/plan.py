"""Confronter la politique à la base, et en tirer le plan de la vitrine."""

import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from pathlib import Path

from vitrine.errors import suggest
from vitrine.guard.authorizer import INTERNAL
from vitrine.guard.ddl import (
    Computed,
    Copy,
    SourceTable,
    names,
    portable,
    view_query,
    without_comments,
)
from vitrine.guard.policy import Policy, PolicyError, Rule, parameters_of, prefixed
from vitrine.guard.source import (
    RENUMBERED,
    SourceError,
    connect,
    diagnose,
    open_source,
    read_columns,
    read_kinds,
)
from vitrine.guard.sqltext import fold, quote, strict_names, unquote, words

Read = tuple[str, str]  # une table et une colonne, vide si l'on ne fait que compter les lignes
_CLOCK = re.compile(  # current_date, date('now'), et aussi date() ou strftime('%Y')
    r"\bcurrent_(date|time|timestamp)\b"
    r"|\b(date|time|datetime|julianday|unixepoch|timediff|strftime) \( "
    r"(\)|'%[^']*' \)|.*['\"]now\W)"
)


@dataclass
class Plan:
    """Le SQL qui bâtit la vitrine, dans une base attachée sous le nom `vitrine`."""

    tables: dict[str, str] = field(default_factory=dict)
    copies: dict[str, Copy] = field(default_factory=dict)
    computed: dict[str, Computed] = field(default_factory=dict)
    indexes: dict[str, list[str]] = field(default_factory=dict)
    views: dict[str, str] = field(default_factory=dict)
    filters: dict[str, str] = field(default_factory=dict)  # `where` et `follows` réunis
    personal: frozenset[str] = frozenset()  # les tables dont les lignes dépendent de l'état
    reads: frozenset[Read] = frozenset()  # ce que les filtres et les `sql` lisent dans la source
    warnings: tuple[str, ...] = ()

    def emptied(self, tables: Collection[str]) -> "Plan":
        """Le même schéma, où ces tables restent vides."""
        copies = {name: copy for name, copy in self.copies.items() if name not in tables}
        computed = {name: table for name, table in self.computed.items() if name not in tables}
        return replace(self, copies=copies, computed=computed)

    def only(self, tables: Collection[str]) -> "Plan":
        """Ces tables et leurs index, sans rien d'autre."""
        return replace(
            self.emptied(self.tables.keys() - tables),
            tables={name: sql for name, sql in self.tables.items() if name in tables},
            indexes={name: sql for name, sql in self.indexes.items() if name in tables},
            views={},
        )


def make_plan(db: str | Path, policy: Policy, *, skip_views: bool = False) -> Plan:
    """Le plan, essayé à vide. Lève VitrineError si la politique ne convient pas à cette base.

    Avec `skip_views`, une vue impossible à recréer est omise au lieu d'être une erreur.
    """
    with closing(open_source(db)) as source, closing(connect(":memory:")) as trial:
        try:
            source.execute("BEGIN")
            return _Planner(source, trial, policy).run(skip_views or policy.allows_all)
        except sqlite3.Error as error:
            raise diagnose(db, error) or SourceError(db, "son schéma est illisible") from error


class _Planner:
    def __init__(self, source: sqlite3.Connection, trial: sqlite3.Connection, policy: Policy):
        self.source, self.trial = source, trial
        self.policy = policy.model_copy(update={"tables": dict(policy.tables)})
        self.reader = reader = _Reader(source)
        self.kinds, self.columns, self.sql = reader.kinds, reader.columns, reader.sql
        self.plan, self.numbers = Plan(), count(1)
        self.taken = {*map(fold, self.columns if policy.allows_all else policy.tables)}
        trial.execute("ATTACH ':memory:' AS vitrine")

    def run(self, skip_views: bool) -> Plan:
        for name, rule in list(self.policy.tables.items()):
            if rule.sql:
                self._add_computed(name, rule, rule.sql)
            else:
                self._check_rule(name, rule)
        listed = {
            name: found
            for name, kind in self.kinds.items()
            if name in self.columns and (found := self.policy.rule(name)) and not found.sql
            if not (self.policy.allows_all and kind in ("virtual", "shadow"))
        }
        views = {name: listed.pop(name) for name in list(listed) if self.kinds[name] == "view"}
        if any(map(self.policy.filters, self.policy.tables)):
            self._add_filters(
                listed | {name: self.policy.tables[name] for name in self.plan.computed}
            )
        for name in listed:
            self._add_table(name)
        for name, table in self.plan.computed.items():
            self._create(name, f"({names(table.columns)})")
        for create in self.plan.tables.values() if views else ():
            self.trial.execute(create)
        for name, rule in views.items():
            with suppress(PolicyError) if skip_views else nullcontext():
                self._add_view(name, rule)
        self._try_views(skip_views)
        return self.plan

    def _check_rule(self, listed: str, rule: Rule) -> None:
        name = self.reader.spelling.get(fold(listed))
        if name is None:
            raise PolicyError(f"la table « {listed} » n'existe pas.{suggest(listed, self.kinds)}")
        if self.kinds[name] == "virtual":
            raise PolicyError(f"« {name} » est une table virtuelle, qui ne va pas en vitrine.")
        if name not in self.columns:
            raise PolicyError(f"« {name} » est illisible : il manque une table ou une extension.")
        if self.kinds[name] == "view" and (self.policy.filters(name) or rule.read):
            raise PolicyError(
                f"« {name} » est une vue ; mettez le filtre, ou read, sur les tables qu'elle lit."
            )
        _check_columns(name, rule, self.columns[name], aliases=self._public_names(name))
        if rule.condition:
            # Mal orthographié, "statut" <> 'privé' comparerait deux textes, et tout passerait.
            query = f"SELECT 1 FROM {quote(name)} WHERE ({strict_names(rule.condition)}\n)"
            self._check_sql(f"le filtre de « {name} »", query, "condition")

    def _check_sql(self, place: str, query: str, expected: str) -> None:
        """Un `where` ou un `sql` passe, sur la source, les contrôles d'une requête du modèle."""
        from vitrine.advice import policy_faults  # sqlglot est lent à charger

        texts = self.reader.texts(query)
        schema = {table: self.columns[table] for table in self.reader.cited(*texts)}
        try:
            self.reader.reads(query)
        except (sqlite3.Error, ValueError) as error:
            kind, _, missing = str(error).partition(": ")
            problem = f"n'est pas une {expected} SQL valide ({error})."
            if kind == "no such column":
                known = [column for columns in schema.values() for column in columns]
                hint = suggest(missing.rpartition(".")[2], known)
                problem = f"cite la colonne inconnue « {missing} ».{hint}"
            elif kind == "no such table":
                problem = f"cite la table inconnue « {missing} ».{suggest(missing, self.kinds)}"
            raise PolicyError(f"{place} {problem}") from error
        if any(_CLOCK.search(" ".join(words(fold(sql)))) for sql in texts):
            raise PolicyError(
                f"{place} lit l'horloge, mais la vitrine n'est refaite que si la base change : "
                "une ligne périmée y resterait. Écrivez la date, ou passez-la dans l'état (:jour)."
            )
        if faults := policy_faults(self.source, prefixed(query), schema):
            raise PolicyError(f"{place} ne fait pas ce qu'il semble faire. {' '.join(faults)}")

    def _add_computed(self, name: str, rule: Rule, sql: str) -> None:
        if fold(name).startswith("sqlite_"):
            raise PolicyError(f"le nom « {name} » est réservé par SQLite.")
        query = f"({strict_names(portable(sql, self.reader.spelling)).rstrip('; ')})"
        self._check_sql(f"le sql de « {name} »", f"SELECT * FROM {query}", "lecture")
        nobody = dict.fromkeys(rule.parameters)
        empty = self.source.execute(f"SELECT * FROM {query} LIMIT 0", nobody)
        columns = [column for column, *_ in empty.description]
        if twice := [found[1] for c in columns if (found := re.fullmatch(r"(.*):\d+", c))]:
            raise PolicyError(f"le sql de « {name} » rend deux fois « {twice[0]} » : écrivez AS.")
        shown = columns if rule.columns == "*" else [c for c in columns if rule.shows(c)]
        # Les vues et les clés étrangères qui visent cette table connaîtront ses vraies colonnes.
        self.policy.tables[name] = rule.model_copy(update={"columns": shown})
        _check_columns(name, rule if rule.columns != "*" else self.policy.tables[name], columns)
        self.plan.computed[name] = Computed(name, query, columns, shown)

    def _add_filters(self, rules: dict[str, Rule]) -> None:
        from vitrine.guard.filters import Filters  # il importe sqlglot, lui aussi

        plan, schema = self.plan, {fold(name): self.columns[name] for name in self.columns}
        filters = Filters(self.source, rules, plan.computed, schema)
        conditions = {name: filters.condition(name) for name in rules}
        filters.check_closed()
        plan.warnings = tuple(filters.unfollowed())
        for name, where in conditions.items():
            table = plan.computed.get(name)
            query = f"SELECT 1 FROM {table.query if table else quote(name)} WHERE {where or 1}"
            if table:
                plan.computed[name] = replace(table, where=where or "1", setup=self._doubles(query))
            elif where:
                plan.filters[name] = where
            if table or where:
                plan.reads |= self.reader.reads_with_formulas(query)
            if parameters_of(query):
                plan.personal |= {name}

    def _doubles(self, query: str) -> tuple[str, ...]:
        """Le SQL qui double, sans leurs colonnes cachées, les tables que lit une table calculée.

        Sur la vraie table, un `group_concat` ou un `LIMIT` suivrait l'index des salaires.
        """
        reads, setup = self.reader.reads_with_formulas(query), []
        personal = bool(parameters_of(query))
        for name in sorted({table for table, column in reads if column} & self.kinds.keys()):
            rule = self.policy.rule(name)
            # Dans une table filtrée, une colonne visible reste cachée pour les lignes des autres.
            is_open = rule and not rule.sql and (personal or not self.policy.filters(name))
            kept = [
                column
                for column in self.columns[name]
                if (name, column) in reads or (is_open and self.policy.shows(name, column))
            ]
            if self.kinds[name] != "table" or not kept:
                continue
            table = SourceTable(self.source, name, Policy(tables={name: Rule(columns=kept)}))
            if table.has_hidden_order:
                setup += table.double(keep_rowids=(name, "ROWID") in reads)
        for view in sorted({*self.reader.cited(*self.reader.texts(query))}) if setup else ():
            if self.kinds[view] == "view":  # une vue de la source ne lit que les vraies tables
                columns = self.columns[view]
                body = view_query(self.sql[view], columns, columns, self.reader.spelling)
                setup.append(f"CREATE VIEW temp.{quote(view)} {body}")
        return tuple(setup)

    def _create(self, name: str, columns: str) -> None:
        self.plan.tables[name] = f"CREATE TABLE vitrine.{quote(name)} {columns}"

    def _add_table(self, name: str) -> None:
        table = SourceTable(self.source, name, self.policy, self.sql[name])
        self._create(name, table.create())
        self.plan.copies[name] = table.copy(self.plan.filters.get(name, "1"))
        self.trial.execute(self.plan.tables[name])
        for unique, terms in table.indexes():
            index = f"index_{next(self.numbers)}"
            while index in self.taken:
                index += "_"
            sql = f"CREATE {'UNIQUE ' * unique}INDEX vitrine.{index} ON {quote(name)} {terms}"
            with suppress(sqlite3.OperationalError):  # il appelle une fonction de l'application
                self.trial.execute(sql)
                self.plan.indexes.setdefault(name, []).append(sql)
        # Chaque CREATE relit tout le schéma : mille tables gardées ici coûteraient leur carré.
        self.trial.execute(f"DROP TABLE vitrine.{quote(name)}")

    def _add_view(self, name: str, rule: Rule) -> None:
        if hidden := self._hidden_need(name):
            raise PolicyError(
                f"la vue « {name} » a besoin de « {hidden} », qui n'est pas en vitrine."
            )
        columns = self._public_names(name)
        pairs = zip(columns, self.columns[name], strict=True)
        shown = [public for public, written in pairs if rule.shows(public) or rule.shows(written)]
        query = view_query(self.sql[name], columns, shown, self.reader.spelling)
        create = f"CREATE VIEW vitrine.{quote(name)} {query}"
        try:
            self.trial.execute(create)
        except sqlite3.Error as error:
            raise PolicyError(f"la vue « {name} » ne peut pas être recréée ({error}).") from error
        self.plan.views[name] = create

    def _try_views(self, skip_views: bool) -> None:
        for name in list(self.plan.views):
            try:
                self.trial.execute(f"SELECT * FROM vitrine.{quote(name)} LIMIT 0")
            except sqlite3.Error as error:
                if not skip_views:
                    raise PolicyError(
                        f"la vue « {name} » a besoin d'un nom caché ({error})."
                    ) from error
                del self.plan.views[name]

    def _public_names(self, name: str) -> list[str]:
        """Sans AS, une colonne de vue a pour nom son expression : on en ôte les commentaires."""
        columns = self.columns[name]
        if self.kinds[name] != "view" or not any("--" in c or "/*" in c for c in columns):
            return columns
        chosen = {unquote(word) for sql in self.sql.values() for word in words(sql or "")}
        return [column if column in chosen else without_comments(column) for column in columns]

    def _hidden_need(self, view: str) -> str | None:
        """Un nom caché que lit la vue. Sans lui, elle pourrait répondre faux sans échouer."""
        for table, column in self.reader.reads(f"SELECT * FROM {quote(view)}"):
            if table not in self.kinds:
                return table
            renumbered = column == "ROWID" and self._renumbers(table)
            if table != view and (renumbered or not self.policy.shows(table, column or None)):
                return f"{table}.{column}" if self.policy.shows(table) else table
        return None

    def _renumbers(self, table: str) -> bool:
        return table not in self.plan.copies or RENUMBERED in self.plan.tables[table]


def _check_columns(
    table: str, rule: Rule, columns: list[str], aliases: Collection[str] = ()
) -> None:
    known = {*map(fold, [*columns, *aliases])}
    for column in [*(rule.columns if rule.columns != "*" else ()), *rule.about, *rule.read]:
        if fold(column) not in known:
            hint = suggest(column, columns)
            hint = ' Pour tout montrer, écrivez columns = "*".' if column == "*" else hint
            raise PolicyError(f"la colonne « {column} » n'existe pas dans « {table} ».{hint}")
        if not rule.shows(column):
            raise PolicyError(f"about ou read cite « {table}.{column} », qui n'est pas en vitrine.")


class _Reader:
    """Ce qu'un texte SQL lit dans la source, d'après SQLite lui-même."""

    def __init__(self, source: sqlite3.Connection) -> None:
        self._source, self.kinds, self.columns = source, read_kinds(source), read_columns(source)
        self.spelling = {fold(name): name for name in self.kinds}
        query = "SELECT name, sql FROM sqlite_master WHERE type != 'trigger'"
        self.sql: dict[str, str] = dict(source.execute(query))

    def reads(self, sql: str) -> list[Read]:
        """Prépare la requête sans l'exécuter. Lève sqlite3.Error si elle est invalide."""
        found: list[Read] = []

        def record(action: int, table: str | None, column: str | None, *_: str | None) -> int:
            name = fold(table or "")
            if action == sqlite3.SQLITE_READ and (
                name in self.spelling or name.startswith(INTERNAL)
            ):
                found.append((self.spelling.get(name, name), column or ""))
            return sqlite3.SQLITE_OK

        self._source.set_authorizer(record)
        try:
            self._source.execute(f"EXPLAIN {sql}", dict.fromkeys(parameters_of(sql))).close()
        finally:
            self._source.set_authorizer(None)
        return [*found, *(read for text in self.texts(sql) for read in self._joined(text))]

    def reads_with_formulas(self, sql: str) -> frozenset[Read]:
        """De même, avec les colonnes dont sont calculées les colonnes générées que l'on lit."""
        reads = set(self.reads(sql))
        for table in {table for table, _ in reads if self.kinds.get(table) == "table"}:
            needs = SourceTable(self._source, table, Policy.allow_all()).needs
            for _ in needs:  # une formule peut en citer une autre
                needed = {need for name in needs if (table, name) in reads for need in needs[name]}
                reads |= {(table, c) for c in self.columns[table] if fold(c) in needed}
        return frozenset(reads)

    def cited(self, *texts: str) -> list[str]:
        """Les tables et les vues que ces textes nomment, au sens large."""
        found = []
        for sql in texts:
            text = [fold(unquote(word)) for word in words(sql)]
            for (before, word), after in zip(pairwise(text), [*text[2:], ""], strict=False):
                if before in ("from", "join", "in", ",", "(", ".") and after != ".":
                    found.append(self.spelling.get(word, ""))
        return [name for name in found if name in self.columns]

    def texts(self, sql: str) -> list[str]:
        """Ce texte, puis ceux des vues qu'il lit, de proche en proche."""
        found = [sql]
        for text in found:
            views = (self.sql[name] for name in self.cited(text) if self.kinds[name] == "view")
            found += [view for view in dict.fromkeys(views) if view not in found]
        return found

    def _joined(self, sql: str) -> Iterator[Read]:
        """SQLite ne signale pas les colonnes de NATURAL et de USING : on les devine, largement."""
        text = [fold(unquote(word)) for word in words(sql)]
        columns = [(table, column) for table in self.cited(sql) for column in self.columns[table]]
        joined = set("\0".join(re.findall(r"using\0\(\0(.*?)\0\)", "\0".join(text))).split("\0"))
        if "natural" in text:
            uses = Counter(fold(column) for _, column in columns)
            joined |= {name for name in uses if uses[name] > 1} | {*text}
        return ((table, column) for table, column in columns if fold(column) in joined)
