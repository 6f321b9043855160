"""Qui voit quelles lignes : suivre les `follows`, et refuser ce qui n'a que l'air filtré.

Dès qu'une table dépend de l'état, toutes doivent dire ce qu'il en est d'elles. On ne devine pas
lesquelles sont sensibles : une liste noire en oublie toujours une. Une table calculée, elle, peut
encore trahir quelqu'un par un groupe trop petit : `small_groups` le dit au propriétaire.
"""

import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter

from sqlglot import exp

from vitrine.advice.query import sources as from_items
from vitrine.errors import suggest
from vitrine.guard.ddl import Computed, collation_of, without_comments
from vitrine.guard.policy import Policy, PolicyError, Rule, parameters_of, prefixed
from vitrine.guard.replies import QueryError
from vitrine.guard.source import foreign_keys, primary_key
from vitrine.guard.sqltext import fold, quote, strict_names, words, written
from vitrine.guard.whitelist import DIALECT, parse_one_read
from vitrine.text import plural, shorten, toml_key, toml_text

MIN_GROUP = 5
Schema = Mapping[str, list[str]]  # les colonnes de chaque table, sous son nom en minuscules
Tied = set[int]  # les tables d'un FROM dont l'état choisit les lignes, par leur id()


@dataclass
class Filters:
    """Les tables en vitrine, vues à part, et la condition entière de chacune."""

    source: sqlite3.Connection
    rules: dict[str, Rule]
    computed: dict[str, Computed]
    schema: Schema
    _parents: dict[str, list[str]] = field(default_factory=dict)
    _ancestors: dict[str, str] = field(default_factory=dict)

    def condition(self, name: str, children: tuple[str, ...] = ()) -> str:
        """Son `where` et ses `follows`, en une condition à exécuter sur la source."""
        if name in children:
            raise PolicyError(f"follows tourne en rond : {' → '.join([*children, name])}.")
        rule, self._parents[name] = self.rules[name], []
        parts = [f"(({strict_names(rule.condition)}\n))"] if rule.condition else []
        for column, target in rule.follows.items():
            if not children:
                self._ancestors = {}
            parent, key = self._parent(name, column, target)
            self._parents[name].append(parent)
            rows, alias = self._rows(parent), quote(f"{parent}.{key} en vitrine")
            shown = self.condition(parent, (*children, name)) or "1"
            self._ancestors[alias] = (
                f"{alias} (k) AS (SELECT {quote(key)} FROM {rows} WHERE {shown})"
            )
            # Tous les ancêtres dans un seul WITH : SQLite n'emboîte que peu de sous-requêtes.
            head = "" if children else f"WITH {', '.join(self._ancestors.values())} "
            # Comme pour une clé étrangère, c'est le parent qui dit si 'ab' et 'AB' sont égaux.
            collation = collation_of(self.source, rows, key)
            parts.append(f"{quote(column)} IN ({head}SELECT k COLLATE {collation} FROM {alias})")
        return " AND ".join(parts)

    def check_closed(self) -> None:
        """Lève une erreur qui liste les tables où un utilisateur lirait les lignes des autres."""
        keys = sorted({key for rule in self.rules.values() for key in rule.parameters})
        # À côté de « client_id = :client_id », « jour >= :jour » ne dit pas à qui sont les lignes.
        keys_of = _naming if any(map(_naming, self.rules.values())) else attrgetter("parameters")
        personal = {name for name in self.rules if keys and self._is_personal(name, keys_of)}
        left = [n for n, rule in self.rules.items() if n not in personal and not rule.is_public]
        if not keys or not left:
            return
        advice: dict[str, str] = {}
        # Une table à qui l'on conseille un filtre peut être suivie à son tour.
        while new := {
            name: line
            for name in left
            if name not in advice and (line := self._filter_for(name, {*personal, *advice}, keys))
        }:
            advice |= new
        blocks = (f"[tables.{toml_key(n)}]\n{advice.get(n) or self._public(n)}" for n in left)
        raise PolicyError(
            f"les lignes dépendent de l'utilisateur (:{', :'.join(keys)}), mais pas celles de "
            f"{', '.join(f'« {name} »' for name in left)} : chacun y lirait celles des autres.\n"
            f'Chaque table doit avoir son filtre (where = "colonne = :{keys[0]}"), suivre une '
            'table filtrée (follows = { colonne = "table" }), ou être la même pour tous '
            '(where = "TRUE"). Relisez ces lignes, puis collez chacune sous sa table, à la '
            "place de son where si elle en donne un :\n\n" + "\n\n".join(blocks)
        )

    def unfollowed(self) -> Iterator[str]:
        """Un avertissement par table qui montre les enfants de lignes qu'un filtre fixe écarte."""
        filtered = {name for name, rule in self.rules.items() if rule.condition or rule.follows}
        for name, rule in self.rules.items():
            unmarked = not (rule.where or rule.follows or rule.sql)
            if unmarked and (line := self._link(name, filtered, [])):
                yield (
                    f"Politique : « {name} » montre des lignes dont le parent est caché. "
                    f'Ajoutez-y {line}, ou where = "TRUE" si c\'est voulu.'
                )

    def _rows(self, name: str) -> str:
        return self.computed[name].query if name in self.computed else quote(name)

    def _parent(self, name: str, column: str, target: str) -> tuple[str, str]:
        """La table et la clé que désigne `follows = { column = target }`."""
        place, spelling = f"le follows de « {name} »", {fold(table): table for table in self.rules}
        table, _, key = target.rpartition(".")
        if fold(target) in spelling or not table:
            table, key = target, ""
        if not (parent := spelling.get(fold(table))):
            hint = suggest(table, self.rules)
            raise PolicyError(
                f"{place} cite « {table} », qui n'est pas une table en vitrine.{hint}"
            )
        if not key:
            links = [link for link in foreign_keys(self.source, name) if _same(link[0], column)]
            aimed = [other for _, there, other in links if fold(there) == fold(parent)]
            keys = aimed[0] if aimed else () if links else primary_key(self.source, parent)
            if len(keys) != 1:
                why = f"« {column} » désigne « {links[0][1]} »" if links else "aucune clé simple"
                raise PolicyError(f'{place} ne sait quelle clé suivre ({why}) : "{parent}.clé".')
            key = keys[0]
        for owner, wanted in (name, column), (parent, key):
            known = self.computed[owner].outputs if owner in self.computed else None
            if fold(wanted) not in map(fold, known := known or self.schema[fold(owner)]):
                hint = suggest(wanted, known)
                raise PolicyError(f"{place} cite « {wanted} », absente de « {owner} ».{hint}")
        kind = fold(column).removesuffix("id") + "type"  # Rails, Laravel : un lien polymorphe
        untested = kind not in words(fold(self.rules[name].where or ""))
        if kind in map(fold, self.schema.get(fold(name), ())) and untested:
            raise PolicyError(
                f"{place} suit « {column} », mais « {kind} » dit de quelle table il s'agit : "
                f"ajoutez where = \"{kind} = '…'\"."
            )
        if self._repeats(parent, key):
            raise PolicyError(
                f"{place} suit « {parent}.{key} », dont des valeurs se répètent : une ligne aurait "
                "plusieurs parents, peut-être à d'autres. Suivez une clé, ou écrivez un where."
            )
        return parent, key

    def _repeats(self, table: str, key: str) -> bool:
        if table not in self.computed and _same(primary_key(self.source, table), key):
            return False
        query = (
            f"SELECT count({quote(key)}) > count(DISTINCT {quote(key)}) FROM {self._rows(table)}"
        )
        nobody = dict.fromkeys(self.rules[table].parameters)
        return bool(self.source.execute(query, nobody).fetchone()[0])

    def _is_personal(self, name: str, keys_of: Callable[[Rule], set[str]]) -> bool:
        rule = self.rules[name]
        own = rule.sql or f"SELECT 1 FROM {quote(name)} WHERE ({rule.where}\n)"
        if keys_of(rule) and chooses_rows(own, self.schema):
            return True
        return any(self._is_personal(parent, keys_of) for parent in self._parents[name])

    def _filter_for(self, name: str, personal: set[str], keys: list[str]) -> str:
        """Le filtre qui convient sans doute à cette table : un conseil, qui ne décide de rien."""
        rule = self.rules[name]
        if rule.sql or rule.parameters or rule.follows:
            return ""
        columns = self.schema[fold(name)]
        own = [f"{written(c)} = :{key}" for c in columns for key in keys if fold(c) == fold(key)]
        if link := self._link(name, personal, keys):
            return link
        return _where(rule, own[0]) if own else ""

    def _link(self, name: str, parents: set[str], keys: list[str]) -> str:
        spelling = {fold(parent): parent for parent in parents - {name}}
        links = foreign_keys(self.source, name)
        for own, target, _ in sorted(links, key=lambda link: link[0][0] not in keys):
            if len(own) == 1 and (parent := spelling.get(fold(target))):
                return f"follows = {{ {toml_key(own[0])} = {toml_text(parent)} }}"
        return ""

    def _public(self, name: str) -> str:
        rule, why = self.rules[name], ""
        if rule.parameters:
            why = (
                "# Son SQL cite l'état, sans s'en servir pour choisir toutes ses lignes : voyez "
                "ses jointures, ses sous-requêtes, et les parenthèses autour de OR.\n"
            )
        elif rule.sql:
            why = "# Son sql lit la source sans aucun filtre : écrivez-y la condition.\n"
        elif rule.follows:
            why = "# Elle ne suit aucune table qui dépend de l'utilisateur.\n"
        return f"{why}{_where(rule, 'TRUE')}  # seulement si tous peuvent lire ces lignes"


def _naming(rule: Rule) -> set[str]:
    """Les clés de l'état que cette règle emploie autrement que comme une borne."""
    text = " ".join(words(rule.sql or rule.where or ""))
    bound = r"(?i)[<>]( =)? (\w+ \( )?:\w+|between :\w+ and :\w+|:\w+ [<>]"
    return parameters_of(re.sub(bound, "", text))


def _same(key: tuple[str, ...], column: str) -> bool:
    return [*map(fold, key)] == [fold(column)]


def _where(rule: Rule, first: str) -> str:
    rest = f" AND ({without_comments(rule.where)})" if rule.where else ""
    return f"where = {toml_text(first + rest)}"


def chooses_rows(sql: str, schema: Schema) -> bool:
    """L'état choisit-il les lignes de chaque table de cette requête ? Dans le doute, non.

    Le citer ne suffit pas : `SELECT *, :client_id FROM commandes` rend les lignes de tous.

    >>> schema = {"t": ["a"]}
    >>> chooses_rows("SELECT * FROM t WHERE a = :x", schema)
    True
    >>> chooses_rows("SELECT * FROM t WHERE :x IS NOT NULL", schema)
    False
    """
    try:
        return _chosen(parse_one_read(prefixed(sql)), set(), schema)
    except QueryError:
        return False


def _chosen(query: exp.Expr, tied: Tied, schema: Schema) -> bool:
    query = query.unnest()
    if id(query) in tied:  # une CTE récursive, qui se cite elle-même
        return True
    tied = tied | {id(query)}
    if isinstance(query, exp.SetOperation):
        left, right = (_chosen(side, tied, schema) for side in (query.left, query.right))
        return left and (right or not isinstance(query, exp.Union))
    if not isinstance(query, exp.Select) or not (sources := from_items(query)):
        return _from_state(query, tied, schema)
    for source in sources:
        inner = _inner_query(source)
        if _chosen(inner, tied, schema) if inner else _from_state(source.this, tied, schema):
            tied.add(id(source))
    for source in sources * len(sources):  # une table liée en lie une autre, de proche en proche
        if id(source) not in tied and _is_tied(query, source, tied, schema):
            tied.add(id(source))
    shown = (inner for column in query.selects for inner in _subqueries(column))
    return {*map(id, sources)} <= tied and all(_chosen(inner, tied, schema) for inner in shown)


def _is_tied(query: exp.Select, source: exp.Expr, tied: Tied, schema: Schema) -> bool:
    """Une condition ou une jointure rattache-t-elle cette table à l'état ?"""
    conditions = [clause.this for key in ("where", "having") if (clause := query.args.get(key))]
    sources = from_items(query)
    for rank, join in enumerate(query.args.get("joins") or (), start=1):
        before = sources[:rank]
        # Le ON d'un LEFT JOIN n'écarte aucune ligne des tables de gauche.
        narrowed = {"": [*before, join.this], "LEFT": [join.this], "RIGHT": before}
        if id(source) not in map(id, narrowed.get(join.side, ())):
            continue
        if on := join.args.get("on"):
            conditions.append(on)
        others = before if source is join.this else [join.this]
        if (join.args.get("using") or join.method) and tied & {*map(id, others)}:
            return True
    return any(_binds(condition, source, tied, schema) for condition in conditions)


def _binds(condition: exp.Expr, source: exp.Expr, tied: Tied, schema: Schema) -> bool:
    """Cette condition confronte-t-elle les lignes de `source` à l'état ?"""
    while isinstance(condition, exp.Paren):
        condition = condition.this
    if isinstance(condition, exp.And | exp.Or):
        parts = list(condition.flatten(unnest=False))
        bound = [_binds(part, source, tied, schema) for part in parts]
        if isinstance(condition, exp.And) or all(bound):
            return any(bound)
        # « à moi OR public » est un choix ; « à moi AND a OR b » et « à moi OR 1 », des accidents.
        slips = (isinstance(p, exp.And) or not p.find(exp.Column, exp.Placeholder) for p in parts)
        return any(bound) and not any(slips)
    owners = {id(_owner(column, schema)) for column in condition.find_all(exp.Column)}
    is_equality = isinstance(condition, exp.EQ | exp.In | exp.Is) and not condition.find(exp.Null)
    if id(source) in owners:
        return _from_state(condition, tied, schema) or (is_equality and bool(owners & tied))
    # Un droit d'accès à toute la table, comme « :role = 'rh' ».
    is_gate = is_equality and any(side.is_string for side in condition.iter_expressions())
    return is_gate and _from_state(condition, tied, schema)


def _from_state(node: exp.Expr, tied: Tied, schema: Schema) -> bool:
    """Ce calcul lit-il un paramètre, ou une sous-requête dont l'état choisit les lignes ?"""
    own = node.walk(prune=lambda part: part is not node and isinstance(part, exp.Query))
    inner = (query for part in node.iter_expressions() for query in _subqueries(part))
    return any(isinstance(part, exp.Placeholder) for part in own) or any(
        _chosen(query, tied, schema) for query in inner
    )


def small_groups(
    source: sqlite3.Connection,
    policy: Policy,
    name: str,
    schema: Schema,
    state: Mapping[str, object],
) -> Iterator[str]:
    """Les groupes d'une table calculée si petits que leur agrégat dit une valeur cachée."""
    rule = policy.tables[name]
    personal = bool(rule.parameters or rule.follows)

    def is_hidden(column: exp.Column) -> bool:
        cited = {fold(table.name) for table in column.root().find_all(exp.Table)}
        tables = [t for t in cited if fold(column.name) in map(fold, schema.get(t, ()))]
        shown = (
            policy.shows(t, column.name) and (personal or not policy.filters(t)) for t in tables
        )
        return not tables or not all(shown)  # un alias peut cacher n'importe quoi

    with suppress(QueryError):
        tree = parse_one_read(prefixed(rule.sql or ""))
        for query in tree.find_all(exp.Select):
            values = [call.this for call in _aggregates(query) if not isinstance(call, exp.Count)]
            columns = (column for value in values for column in value.find_all(exp.Column))
            around = query.parent_select
            if not any(map(is_hidden, columns)) or (around and _aggregates(around)):
                continue
            counted = query.select(exp.Count(this=exp.Star()))
            counted.set("with_", (query.args.get("with_") or tree.args.get("with_")))
            labels = [not column.find(exp.AggFunc) for column in query.selects]
            with suppress(sqlite3.OperationalError):  # elle dépend de la requête qui l'entoure
                sql = counted.sql(DIALECT)
                rows = source.execute(sql, {f"_{key}": value for key, value in state.items()})
                if small := [row for row in rows if 0 < row[-1] < MIN_GROUP]:
                    yield _small_group(name, labels, small)


def _small_group(name: str, labels: list[bool], rows: list[tuple[int, ...]]) -> str:
    groups = []
    for row in rows[:5]:
        label = ", ".join(str(value) for value, kept in zip(row, labels, strict=False) if kept)
        groups.append(f"« {shorten(label, 40) or 'le tout'} » ({plural(row[-1], 'ligne')})")
    return (
        f"Politique : « {name} » résume des valeurs cachées sur {plural(len(rows), 'groupe')} de "
        f"moins de {MIN_GROUP} lignes, où l'on devine celle de chacun : {', '.join(groups)}. "
        f"Ajoutez HAVING count(*) >= {MIN_GROUP} à son sql."
    )


def _aggregates(query: exp.Select) -> list[exp.Expr]:
    calls = (call for column in query.selects for call in column.find_all(exp.AggFunc))
    return [c for c in calls if c.parent_select is query and not isinstance(c.parent, exp.Window)]


def _subqueries(node: exp.Expr) -> Iterator[exp.Expr]:
    parts = node.walk(prune=lambda part: isinstance(part, exp.Query))
    return (part for part in parts if isinstance(part, exp.Query))


def _inner_query(source: exp.Expr) -> exp.Expr | None:
    """La requête que désigne cet élément de FROM, si c'est une sous-requête ou une CTE."""
    if not isinstance(source, exp.Table):
        return source
    node = source.parent
    while node:
        for cte in node.ctes if isinstance(node, exp.Query) else ():
            if fold(cte.alias) == fold(source.name):
                return next(_subqueries(cte), None)
        node = node.parent
    return None


def _owner(column: exp.Column, schema: Schema) -> exp.Expr | None:
    """L'élément de FROM qui fournit cette colonne : comme SQLite, le plus proche qui l'a."""

    def names(source: exp.Expr) -> list[str]:
        if column.table:
            return [column.name] if fold(source.alias_or_name) == fold(column.table) else []
        if not (inner := _inner_query(source)):
            return [*schema.get(fold(source.name), ["*"]), "rowid"]
        renamed = inner.parent.alias_column_names if inner.parent else []
        return renamed or (inner.named_selects if isinstance(inner, exp.Query) else []) or ["*"]

    query = column.parent_select
    while query:
        for wanted in (fold(column.name), "*"):
            for source in from_items(query):
                if wanted in map(fold, names(source)):
                    return source
        query = query.parent_select
    return None
