"""Confronter la politique à la base, et en tirer le plan de la vitrine."""

import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from pathlib import Path

from vitrine.errors import VitrineError, suggest
from vitrine.guard.authorizer import INTERNAL
from vitrine.guard.ddl import (
    Computed,
    Copy,
    SourceTable,
    definition,
    names,
    view_query,
    without_comments,
)
from vitrine.guard.policy import Policy, Rule, parameters_of
from vitrine.guard.source import (
    SourceError,
    connect,
    diagnose,
    foreign_keys,
    open_source,
    primary_key,
    read_columns,
    table_columns,
)
from vitrine.guard.sqltext import fold, quote, strict_names, unquote, words

Read = tuple[str, str]  # une table et une colonne, vide si l'on ne fait que compter les lignes


class Reader:
    def __init__(
        self, source: sqlite3.Connection, kinds: Mapping[str, str], columns: Mapping[str, list[str]]
    ) -> None:
        self._source, self._kinds, self._columns = source, kinds, columns
        self._spelling = {fold(name): name for name in kinds}

    def reads(self, sql: str) -> list[Read]:
        """Prépare la requête sans l'exécuter. Lève sqlite3.Error si elle est invalide."""
        found: list[Read] = []

        def record(action: int, table: str | None, column: str | None, *_: str | None) -> int:
            name = fold(table or "")
            if action == sqlite3.SQLITE_READ and (
                name in self._spelling or name.startswith(INTERNAL)
            ):
                found.append((self._spelling.get(name, name), column or ""))
            return sqlite3.SQLITE_OK

        self._source.set_authorizer(record)
        try:
            self._source.execute(f"EXPLAIN {sql}", dict.fromkeys(parameters_of(sql))).close()
        finally:
            self._source.set_authorizer(None)
        return [*found, *self._joined(sql, seen=set())]

    def with_formulas(self, reads: set[Read]) -> set[Read]:
        """Ajoute les colonnes dont sont calculées les colonnes générées que l'on lit."""
        for table in {table for table, _ in reads if self._kinds.get(table) == "table"}:
            needs = SourceTable(self._source, table, Policy.allow_all()).needs
            for _ in needs:  # une formule peut en citer une autre
                needed = {need for name in needs if (table, name) in reads for need in needs[name]}
                reads = reads | {(table, c) for c in self._columns[table] if fold(c) in needed}
        return reads

    def _joined(self, sql: str, seen: set[str]) -> Iterator[Read]:
        """SQLite ne signale pas les colonnes de NATURAL et de USING : on les devine, largement."""
        text = [fold(unquote(word)) for word in words(sql)]
        tables = [
            self._spelling[word]
            for (before, word), after in zip(pairwise(text), [*text[2:], ""], strict=False)
            if word in self._spelling and before in ("from", "join", ",", "(", ".") and after != "."
        ]
        columns = [(table, column) for table in tables for column in self._columns.get(table, ())]
        joined = set("\0".join(re.findall(r"using\0\(\0(.*?)\0\)", "\0".join(text))).split("\0"))
        if "natural" in text:
            uses = Counter(fold(column) for _, column in columns)
            joined |= {name for name in uses if uses[name] > 1} | {*text}
        yield from ((table, column) for table, column in columns if fold(column) in joined)
        for view in tables:
            if self._kinds[view] == "view" and view not in seen:
                seen.add(view)
                yield from self._joined(definition(self._source, view), seen)


def unfiltered_children(
    source: sqlite3.Connection, policy: Policy, reads: Mapping[str, set[Read]], tables: list[str]
) -> Iterator[str]:
    """Un avertissement par table de `tables` qui montre les lignes liées à des lignes cachées."""
    rules = {name: rule for name in [*tables, *reads] if (rule := policy.rule(name))}
    filtered = {fold(name): name for name, r in rules.items() if r.where or r.parameters}
    # Bien des bases ne déclarent pas leurs clés étrangères : OrderID y désigne la clé d'Orders.
    keys = {name: primary_key(source, name) for name in filtered.values()}
    owners = {fold(key[0]): name for name, key in keys.items() if len(key) == 1}
    owners.pop("id", None)
    for child in tables if filtered else ():
        rule, read = rules[child], reads.get(child, set())
        if rule.parameters or (rule.where and not any(column for _, column in read)):
            continue  # filtrée par utilisateur, ou publique à dessein : where = "TRUE"
        consulted = {fold(table) for table, _ in read}
        for parent in sorted((_linked(source, child, rule, owners) | consulted) & filtered.keys()):
            name = filtered[parent]
            if name != child and (rules[name].parameters or not reads[name] <= read):
                yield _warning(child, name, rule)
                break


def _linked(db: sqlite3.Connection, table: str, rule: Rule, owners: Mapping[str, str]) -> set[str]:
    """Les tables que désigne une colonne visible. Sans ce lien, les lignes sont anonymes."""
    shown = {fold(column.name) for column in table_columns(db, table) if rule.shows(column.name)}
    keys = foreign_keys(db, table)
    declared = {fold(target) for own, target, _ in keys if shown & {*map(fold, own)}}
    return declared | {fold(owners[column]) for column in shown & owners.keys()}


def _warning(child: str, parent: str, rule: Rule) -> str:
    problem = f"« {child} », qui en dépend, ne l'est pas"
    if rule.where:
        problem = f"le filtre de « {child} », qui lit la vraie base, ne reprend pas sa condition"
    return (
        f"Politique : la table « {parent} » est filtrée, mais {problem} : on y voit les lignes "
        f"liées à celles qui sont cachées. Répétez la condition de « {parent} » dans son where, "
        'ou écrivez where = "TRUE" si c\'est voulu.'
    )


# Les tables où FTS, R-Tree et sqlite-vec rangent le contenu d'une table virtuelle.
_SHADOWS = {"content", "segments", "segdir", "docsize", "stat", "data", "idx", "config"}
_SHADOWS |= {"node", "parent", "rowid", "chunks", "rowids", "info", "auxiliary"}


@dataclass
class Plan:
    """Le SQL qui bâtit la vitrine, dans une base attachée sous le nom `vitrine`."""

    tables: dict[str, str] = field(default_factory=dict)
    copies: dict[str, Copy] = field(default_factory=dict)
    computed: dict[str, Computed] = field(default_factory=dict)
    indexes: dict[str, list[str]] = field(default_factory=dict)
    views: dict[str, str] = field(default_factory=dict)
    reads: frozenset[Read] = frozenset()  # ce que les `where` et les `sql` lisent dans la source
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


class _Planner:
    def __init__(self, source: sqlite3.Connection, trial: sqlite3.Connection, policy: Policy):
        self.source, self.trial = source, trial
        self.policy = policy.model_copy(update={"tables": dict(policy.tables)})
        self.kinds, self.columns = read_kinds(source), read_columns(source)
        self.spelling = {fold(name): name for name in self.kinds}
        self.sql = dict(
            source.execute("SELECT name, sql FROM sqlite_master WHERE type != 'trigger'")
        )
        self.reader = Reader(source, self.kinds, self.columns)
        self.reads: dict[str, set[Read]] = {}
        self.plan, self.numbers = Plan(), count(1)
        self.taken = {*map(fold, self.columns if policy.allows_all else policy.tables)}
        trial.execute("ATTACH ':memory:' AS vitrine")

    def run(self, skip_views: bool) -> Plan:
        everything = self.policy.allows_all
        for name, rule in list(self.policy.tables.items()):
            if rule.sql:
                self._add_computed(name, rule, rule.sql)
            else:
                self._check_names(name, rule)
        listed = {
            name: found
            for name, kind in self.kinds.items()
            if name in self.columns and (found := self.policy.rule(name)) and not found.sql
            if not (everything and kind in ("virtual", "shadow"))
        }
        for name in listed:
            if self.kinds[name] != "view":
                self._add_table(name, listed[name])
        for name, table in self.plan.computed.items():
            self._create(name, f"({names(table.columns)})")
        views = [name for name in listed if self.kinds[name] == "view"]
        for create in self.plan.tables.values() if views else ():
            self.trial.execute(create)
        for name in views:
            with suppress(VitrineError) if skip_views else nullcontext():
                self._add_view(name, listed[name])
        self._try_views(skip_views)
        reads = self.reader.with_formulas(set().union(*self.reads.values()))
        warnings = unfiltered_children(self.source, self.policy, self.reads, [*self.plan.copies])
        return replace(self.plan, reads=frozenset(reads), warnings=tuple(warnings))

    def _try_views(self, skip_views: bool) -> None:
        for name in list(self.plan.views):
            try:
                self.trial.execute(f"SELECT * FROM vitrine.{quote(name)} LIMIT 0")
            except sqlite3.Error as error:
                if not skip_views:
                    raise _error(f"la vue « {name} » a besoin d'un nom caché ({error}).") from error
                del self.plan.views[name]

    def _check_names(self, listed: str, rule: Rule) -> None:
        name = self.spelling.get(fold(listed))
        if name is None:
            raise _error(f"la table « {listed} » n'existe pas.{suggest(listed, self.kinds)}")
        if self.kinds[name] == "virtual":
            raise _error(f"« {name} » est une table virtuelle, qui ne peut pas aller en vitrine.")
        if name not in self.columns:
            raise _error(f"« {name} » est illisible : il lui manque une table ou une extension.")
        _check_columns(name, rule, self.columns[name], aliases=self._public_names(name))

    def _create(self, name: str, columns: str) -> None:
        self.plan.tables[name] = f"CREATE TABLE vitrine.{quote(name)} {columns}"

    def _add_table(self, name: str, rule: Rule) -> None:
        table = SourceTable(self.source, name, self.policy, self.sql[name])
        self._create(name, table.create())
        # Mal orthographié, "statut" <> 'privé' comparerait deux textes et laisserait tout passer.
        where = f"({strict_names(rule.where)}\n)" if rule.where else "1"
        if rule.where:
            self._try(name, f"SELECT 1 FROM {quote(name)} WHERE {where}", "le filtre", "condition")
        self.plan.copies[name] = table.copy(where)
        self._add_indexes(name, table)

    def _add_indexes(self, name: str, table: SourceTable) -> None:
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

    def _add_computed(self, name: str, rule: Rule, sql: str) -> None:
        if fold(name).startswith("sqlite_"):
            raise _error(f"le nom « {name} » est réservé par SQLite.")
        query = f"({strict_names(without_comments(sql)).rstrip('; ')})"
        self._try(name, f"SELECT * FROM {query}", "le sql", "lecture")
        empty = self.source.execute(
            f"SELECT * FROM {query} LIMIT 0", dict.fromkeys(rule.parameters)
        )
        columns = [column for column, *_ in empty.description]
        if twice := [found[1] for c in columns if (found := re.fullmatch(r"(.*):\d+", c))]:
            raise _error(f"le sql de « {name} » rend deux fois « {twice[0]} » : renommez avec AS.")
        shown = columns if rule.columns == "*" else [c for c in columns if rule.shows(c)]
        # Les vues et les clés étrangères qui visent cette table connaîtront ses vraies colonnes.
        self.policy.tables[name] = rule.model_copy(update={"columns": shown})
        _check_columns(name, rule if rule.columns != "*" else self.policy.tables[name], columns)
        self.plan.computed[name] = Computed(name, shown, query)

    def _try(self, name: str, query: str, what: str, expected: str) -> None:
        """Prépare sur la source un `where` ou un `sql`, et note ce qu'il y lit."""
        try:
            self.reads[name] = set(self.reader.reads(query))
        except (sqlite3.Error, ValueError) as error:
            kind, _, missing = str(error).partition(": ")
            problem = f"n'est pas une {expected} SQL valide ({error})."
            if kind == "no such column":
                cited = (self.spelling.get(fold(unquote(word)), "") for word in words(query))
                known = [column for table in cited for column in self.columns.get(table, ())]
                hint = suggest(missing.rpartition(".")[2], known)
                problem = f"cite la colonne inconnue « {missing} ».{hint}"
            elif kind == "no such table":
                problem = f"cite la table inconnue « {missing} ».{suggest(missing, self.kinds)}"
            raise _error(f"{what} de « {name} » {problem}") from error

    def _add_view(self, name: str, rule: Rule) -> None:
        if rule.where is not None:
            raise _error(f"« {name} » est une vue ; mettez le filtre sur les tables qu'elle lit.")
        if hidden := self._hidden_need(name):
            raise _error(f"la vue « {name} » a besoin de « {hidden} », qui n'est pas en vitrine.")
        columns = self._public_names(name)
        pairs = zip(columns, self.columns[name], strict=True)
        shown = [public for public, written in pairs if rule.shows(public) or rule.shows(written)]
        query = view_query(self.sql[name], columns, shown, tables=self.spelling)
        create = f"CREATE VIEW vitrine.{quote(name)} {query}"
        try:
            self.trial.execute(create)
        except sqlite3.Error as error:
            raise _error(f"la vue « {name} » ne peut pas être recréée ({error}).") from error
        self.plan.views[name] = create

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
            renumbered = column == "ROWID" and self.policy.filters(table)
            if table != view and (renumbered or not self.policy.shows(table, column or None)):
                return f"{table}.{column}" if self.policy.shows(table) else table
        return None


def _check_columns(
    table: str, rule: Rule, columns: list[str], aliases: Collection[str] = ()
) -> None:
    known = {*map(fold, [*columns, *aliases])}
    for column in [*(rule.columns if rule.columns != "*" else ()), *rule.about]:
        if fold(column) not in known:
            hint = suggest(column, columns)
            hint = ' Pour tout montrer, écrivez columns = "*".' if column == "*" else hint
            raise _error(f"la colonne « {column} » n'existe pas dans « {table} ».{hint}")
        if not rule.shows(column):
            raise _error(f"about décrit « {table}.{column} », qui n'est pas en vitrine.")


def _error(problem: str) -> VitrineError:
    return VitrineError(f"Politique : {problem}")
