"""Relire une requête : d'où vient cette colonne, et que disent les lignes qu'elle parcourt ?"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

from sqlglot import exp

from vitrine.guard.source import foreign_keys, primary_key
from vitrine.guard.sqltext import fold, pin_clock, quote, written
from vitrine.guard.tidy import Mark
from vitrine.guard.whitelist import DIALECT, is_cte

MAX_VALUES = 50_000
MAX_NODES = 5_000  # des CTE qui se citent deux fois doublent l'arbre à chaque étage
Node = TypeVar("Node", bound=exp.Expr)
# Ce qui entoure une valeur sans en changer la nature.
KEEPERS = (exp.Paren, exp.Collate, exp.Coalesce, exp.Nullif, exp.Trim, exp.Lower, exp.Upper)


class Advice(NamedTuple):
    text: str
    suspect: bool = True  # faux si le résultat est peut-être juste tel qu'il est


class Place(NamedTuple):
    """Une colonne d'une table de la vitrine."""

    table: str
    column: str

    def __str__(self) -> str:
        return f"{written(self.table)}.{written(self.column)}"


class Catalog:
    """Ce que l'on sait d'une base. À bâtir avant que l'autorisateur n'interdise PRAGMA."""

    def __init__(self, connection: sqlite3.Connection, schema: Mapping[str, Sequence[str]]) -> None:
        self.connection, self.schema = connection, schema
        self.marks: dict[tuple[str, str], Mark] = {}  # les colonnes remises au propre, ou douteuses
        self.renumbered: set[str] = set()
        self.keys = {table: primary_key(connection, table) for table in schema}
        self.foreign_keys = {table: foreign_keys(connection, table) for table in schema}
        views = "SELECT name, sql FROM {}.sqlite_master WHERE type = 'view'"
        self.views = dict(
            connection.execute(f"{views.format('main')} UNION {views.format('temp')}")
        )
        # Une vitrine ne change pas : ce qu'on a lu dans une table sert aux requêtes suivantes.
        self.variants: dict[Place, list[list[str]]] = {}
        self.read = lru_cache(256)(lambda sql: connection.execute(pin_clock(sql)).fetchall())

    def has(self, place: Place, condition: str) -> bool:
        """Une ligne de cette table vérifie-t-elle la condition ?"""
        return bool(self.read(f"SELECT 1 FROM {quote(place.table)} WHERE {condition} LIMIT 1"))

    def values(self, place: Place, rows: int = 0, most: int = MAX_VALUES) -> list[Any]:
        """Au plus `most` valeurs différentes, de toute la table ou de `rows` lignes remplies."""
        name, source = quote(place.column), quote(place.table)
        if rows:
            source = f"(SELECT {name} FROM {source} WHERE {name} NOT NULL LIMIT {rows})"
        found = self.read(f"SELECT DISTINCT {name} FROM {source} LIMIT {most}")
        return [value for (value,) in found if isinstance(value, str | int | float)]

    def is_unique(self, table: str, columns: Iterable[str]) -> bool:
        """Ces colonnes désignent-elles une seule ligne ? Faute de clé, les lignes le disent."""
        names = sorted(map(fold, columns))
        if not names or (self.keys[table] and set(map(fold, self.keys[table])) <= set(names)):
            return bool(names)
        listing = ", ".join(map(quote, names))
        twice = f"GROUP BY {listing} HAVING count({quote(names[0])}) > 1 LIMIT 1"
        start = f"(SELECT {listing} FROM {quote(table)} LIMIT 1000)"
        return not any(self.read(f"SELECT 1 FROM {rows} {twice}") for rows in (start, quote(table)))


class Query:
    """Une requête dépliée : ses CTE et ses vues sont des sous-requêtes, ses alias sont remplacés.

    Cet arbre ne sert qu'à poser des questions aux données. Le résultat vient du texte d'origine.
    """

    def __init__(self, tree: exp.Expr, catalog: Catalog) -> None:
        self.tree, self.catalog, self.schema = tree, catalog, catalog.schema
        self._size = 0
        self._answers: dict[str, bool] = {}

    @cached_property
    def _nodes(self) -> list[exp.Expr]:
        self._unfold(self.tree, {})
        # Une vue est l'œuvre du propriétaire : on la traverse, on ne la juge pas.
        return list(self.tree.walk(prune=lambda node: "view" in node.meta))

    def find(self, *kinds: type[Node]) -> list[Node]:
        return [node for node in self._nodes if isinstance(node, kinds)]

    def table(self, source: exp.Expr | None) -> str | None:
        """Le nom de la table que lit cet élément de FROM, si c'en est une."""
        if not isinstance(source, exp.Table) or is_cte(source.name, source):
            return None
        return find_name(source.name, self.schema)

    def columns(self, source: exp.Expr) -> Sequence[str]:
        """Les colonnes d'un élément de FROM ; « * » tient lieu de celles que l'on ignore."""
        if table := self.table(source):
            return self.schema[table]
        return [item.output_name for item in arms(source)[0].selects] if arms(source) else ["*"]

    def owner(self, column: exp.Column) -> exp.Expr | None:
        """L'élément de FROM où SQLite prend cette colonne : le plus proche qui en ait une."""
        select = column.parent_select
        while select:
            for source in sources(select):
                if column.table:
                    if fold(column.table) == fold(source.alias_or_name):
                        return source
                elif find_name(column.name, self.columns(source)):
                    return source
            if not column.table and any("*" in self.columns(s) for s in sources(select)):
                break
            select = select.parent_select
        return None

    def definitions(self, column: exp.Column) -> list[exp.Expr]:
        """Ce que calcule sous ce nom la sous-requête d'où il vient, par membre d'UNION."""
        selects = arms(self.owner(column))
        names = [fold(item.output_name) for item in selects[0].selects] if selects else []
        if fold(column.name) not in names:
            return []
        rank = names.index(fold(column.name))
        return [select.selects[rank].unalias() for select in selects if rank < len(select.selects)]

    def places(
        self, node: exp.Expr, through: tuple[type, ...] = (exp.Paren,)
    ) -> list[Place | None]:
        """Les colonnes stockées dont `node` rend les valeurs ; None pour un calcul."""
        while isinstance(node, through):
            node = node.this
        if not isinstance(node, exp.Column):
            return [None]
        if table := self.table(self.owner(node)):
            name = find_name(node.name, self.schema[table])
            return [Place(table, name) if name else None]
        return [p for inner in self.definitions(node) for p in self.places(inner, through)] or [
            None
        ]

    def place(self, node: exp.Expr, through: tuple[type, ...] = (exp.Paren,)) -> Place | None:
        places = set(self.places(node, through))
        return places.pop() if len(places) == 1 else None

    def text(self, node: exp.Expr | None) -> str | None:
        """Le contenu de 'Paris', ou de "Paris" quand rien ne porte ce nom."""
        if not isinstance(node, exp.Column):
            return node.name if node is not None and node.is_string else None
        select = node.parent_select
        is_quoted = not node.table and node.this.args.get("quoted") and select
        if (
            not is_quoted
            or self.owner(node)
            or any("*" in self.columns(s) for s in sources(select))
        ):
            return None
        return node.name

    def happens(self, node: exp.Expr, condition: str) -> bool:
        """La condition est-elle vraie sur une ligne, ou un groupe, où `node` est calculé ?"""
        select = node.parent_select
        assert select
        rows = rows_of(select, node)
        if is_aggregated(node) or node.find(exp.Window):
            for clause in filter(None, map(select.args.get, ("group", "having"))):
                rows += "" if _holds(clause, node) else f" {sql_of(clause)}"
            if windows := select.args.get("windows"):
                rows += f" WINDOW {', '.join(map(sql_of, windows))}"
        return self.finds(select, f"SELECT 1 FROM (SELECT ({condition}) AS x {rows}) WHERE x")

    def finds(self, select: exp.Expr | None, probe: str) -> bool:
        """La requête `probe`, mise à la place de `select`, rend-elle une ligne ?"""
        loops = ", ".join({cte.alias: sql_of(cte) for cte in self.find(exp.CTE)}.values())
        sql = f"{loops and 'WITH RECURSIVE'} {loops} SELECT 1 WHERE EXISTS ({probe})"
        try:
            if sql not in self._answers:
                self._answers[sql] = bool(
                    self.catalog.connection.execute(pin_clock(sql)).fetchall()
                )
        except sqlite3.OperationalError as error:
            if (
                not select
                or not (outer := select.parent_select)
                or "no such column" not in str(error)
            ):
                raise
            # Une sous-requête corrélée se rejoue pour chaque ligne de celle qui l'entoure.
            return self.finds(outer, f"SELECT 1 {rows_of(outer, select)} AND EXISTS ({probe})")
        return self._answers[sql]

    def _unfold(self, node: exp.Expr, ctes: dict[str, exp.Expr]) -> None:
        if isinstance(node, exp.Query) and node.ctes:
            ctes = self._take_ctes(node, ctes)
        for child in list(node.iter_expressions()):
            if not isinstance(child, exp.With):
                self._unfold(child, ctes)
        if isinstance(node, exp.Table) and (body := self._body(node, ctes)):
            self._size += len(list(body.walk()))
            alias = exp.TableAlias(this=exp.to_identifier(node.alias_or_name))
            node.replace(exp.Subquery(this=body, alias=alias))
        elif isinstance(node, exp.Select):
            self._spell_out(node)
        elif isinstance(node, exp.Join) and node.kind == "CROSS":
            node.set("kind", None)  # sqlglot écrit ainsi la virgule, ce qui fige l'ordre des tables
        elif isinstance(node, exp.DataType) and node.is_type("decimal"):
            node.replace(exp.DataType(this=exp.DType.USERDEFINED, kind="NUMERIC"))  # pas REAL

    def _take_ctes(self, node: exp.Query, outer: dict[str, exp.Expr]) -> dict[str, exp.Expr]:
        """Retire du WITH les CTE que l'on peut recopier là où elles servent."""
        ctes = dict(outer)
        for cte in list(node.ctes):
            self._unfold(cte.this, ctes)
            cited = {fold(table.name) for table in cte.find_all(exp.Table)}
            if fold(cte.alias) in cited or not arms(cte):  # elle est récursive
                continue
            _rename(arms(cte)[0], cte.alias_column_names)
            ctes[fold(cte.alias)] = cte.pop().this
        if not node.ctes:
            node.set("with_", None)
        return ctes

    def _body(self, table: exp.Table, ctes: dict[str, exp.Expr]) -> exp.Expr | None:
        if self._size > MAX_NODES:
            raise RecursionError
        if fold(table.name) in ctes and not table.db:
            return ctes[fold(table.name)].copy()
        if not (name := self.table(table)) or name not in self.catalog.views:
            return None
        view = DIALECT.parse(self.catalog.views[name])[0]
        if not view or not isinstance(body := view.expression, exp.Query):
            return None
        self._unfold(body, {})
        _rename(arms(view)[0], self.schema[name])
        body.meta["view"] = True
        return body

    def _spell_out(self, select: exp.Select) -> None:
        """Écrit en toutes lettres les étoiles, et les alias et numéros de WHERE, GROUP BY…"""
        for rank, source in enumerate(sources(select)):
            if not source.alias_or_name:
                source.set("alias", exp.TableAlias(this=exp.to_identifier(f"_{rank}")))
        items = [new for item in select.selects for new in self._starred(select, item)]
        select.set("expressions", items)
        named = {fold(item.alias): item.this for item in items if isinstance(item, exp.Alias)}
        for node in list(own(select)):
            clause = node.parent.parent if isinstance(node.parent, exp.Ordered) else node.parent
            is_term = isinstance(clause, exp.Group | exp.Order) and clause.parent is select
            meant = None
            if is_term and node.is_int and 0 < int(node.name) <= len(items):
                meant = items[int(node.name) - 1].unalias()
            elif isinstance(node, exp.Column) and not node.table and fold(node.name) in named:
                is_stored = any(find_name(node.name, self.columns(s)) for s in sources(select))
                is_item = any(_holds(item, node) for item in items)
                if not is_item and (not is_stored or (is_term and isinstance(clause, exp.Order))):
                    meant = named[fold(node.name)]
            if meant:
                copy = meant.copy()
                node.replace(exp.Paren(this=copy) if isinstance(copy, exp.Binary) else copy)

    def _starred(self, select: exp.Select, item: exp.Expr) -> list[exp.Expr]:
        if not item.is_star or isinstance(item, exp.Subquery):
            return [item]
        prefix = fold(item.text("table"))
        chosen = [s for s in sources(select) if prefix in ("", fold(s.alias_or_name))]
        names = [(name, s.alias_or_name) for s in chosen for name in self.columns(s)]
        if any(name in ("*", "") for name, _ in names):
            return [item]
        return [exp.column(name, alias, quoted=written(name) != name) for name, alias in names]


def sources(select: exp.Expr | None) -> list[exp.Expr]:
    """Les éléments de FROM et de JOIN, dans l'ordre."""
    clauses = [select.args.get("from_"), *(select.args.get("joins") or [])] if select else []
    return [clause.this for clause in clauses if clause]


def arms(node: exp.Expr | None) -> list[exp.Select]:
    """Le SELECT d'une sous-requête, ou ceux que réunit son UNION."""
    if isinstance(node, exp.SetOperation):
        return arms(node.this) + arms(node.expression)
    if isinstance(node, exp.Subquery | exp.CTE | exp.Create):
        return arms(node.expression or node.this)
    return [node] if isinstance(node, exp.Select) else []


def own(node: exp.Expr) -> Iterator[exp.Expr]:
    """Les nœuds de `node`, sans entrer dans ses sous-requêtes."""
    return node.walk(prune=lambda inner: inner is not node and isinstance(inner, exp.Query))


def conditions(select: exp.Expr) -> list[exp.Expr]:
    """Les conditions que AND relie, dans WHERE et dans chaque ON."""
    where = select.args.get("where")
    pending = [where and where.this, *(j.args.get("on") for j in select.args.get("joins") or [])]
    for part in pending:  # la liste s'allonge en chemin
        if isinstance(part, exp.And | exp.Paren):
            pending.extend(part.iter_expressions())
    return [part for part in pending if part and not isinstance(part, exp.And | exp.Paren)]


def rows_of(select: exp.Expr, tested: exp.Expr | None = None) -> str:
    """« FROM … WHERE … », sans la condition qui contient `tested` : c'est elle que l'on éprouve."""
    copy = select.copy()
    for ours, copied in zip(conditions(select), conditions(copy), strict=True):
        if tested and _holds(ours, tested):
            copied.replace(exp.true())
    clauses = filter(None, [copy.args.get("from_"), *(copy.args.get("joins") or [])])
    where = sql_of(copy.args["where"].this) if copy.args.get("where") else "1"
    return f"{' '.join(map(sql_of, clauses))} WHERE ({where})"


def is_aggregated(node: exp.Expr) -> bool:
    return any(isinstance(n, exp.AggFunc) or function_name(n) == "total" for n in own(node))


def _rename(select: exp.Select, names: Sequence[str]) -> None:
    if not select.is_star:
        for item, name in zip(list(select.selects), names, strict=False):
            item.replace(exp.alias_(item.unalias(), name))


def _holds(outer: exp.Expr, node: exp.Expr | None) -> bool:
    while node and node is not outer:
        node = node.parent
    return node is outer


def find_name(name: str, names: Sequence[str] | Mapping[str, object]) -> str | None:
    """Le nom tel que la vitrine l'écrit."""
    wanted = fold(name)
    return name if name in names else next((n for n in names if fold(n) == wanted), None)


def sql_of(node: exp.Expr) -> str:
    return node.sql(DIALECT, comments=False)


def sql_on(node: exp.Expr, column: exp.Expr, value: str) -> str:
    """Le SQL de `node`, avec `value` à la place de `column`."""
    return sql_of(node.transform(lambda inner: exp.Var(this=value) if inner == column else inner))


def function_name(node: exp.Expr | None) -> str:
    """Le nom que SQLite donne à cette fonction, et que sqlglot change parfois."""
    if isinstance(node, exp.TimeToStr | exp.TsOrDsToTimestamp):
        return "strftime"
    if isinstance(node, exp.Anonymous):
        return fold(node.name)
    return node.sql_name().lower() if isinstance(node, exp.Func) else ""


def user_of(node: exp.Expr, through: tuple[type, ...] = (exp.Paren,)) -> exp.Expr:
    """`node` avec ce qui l'entoure : son parent est l'opération qui se sert de sa valeur."""
    while isinstance(node.parent, through) and node.arg_key == "this":
        node = node.parent  # type: ignore[assignment]
    return node
