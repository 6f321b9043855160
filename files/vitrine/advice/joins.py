"""Les jointures : celle qui répète les lignes que l'on additionne, et celle qui manque."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from sqlglot import exp

from vitrine.advice.query import (
    Advice,
    Catalog,
    Place,
    Query,
    arms,
    conditions,
    find_name,
    function_name,
    is_aggregated,
    own,
    rows_of,
    sources,
    sql_of,
)
from vitrine.guard.replies import Hint
from vitrine.guard.sqltext import DATE_FUNCTIONS, fold, name_words, quote, written
from vitrine.text import shorten

SAMPLE_ROWS = 5_000
FIRST_ROWS = 20_000
MAX_PLACES = 5
# Le chemin d'une table : son rang dans FROM, puis dans le FROM de cette sous-requête, etc.
Path = tuple[int, ...]
Link = tuple[str, list[tuple[str, str]]]  # la table où mène une clé, et ses couples de colonnes
Links = dict[str, list[Link]]


def repeated_rows(query: Query) -> Iterator[Advice]:
    """Une facture jointe à ses trois paiements compte trois fois dans SUM, AVG et COUNT."""
    for call in query.find(exp.Sum, exp.Avg, exp.Count, exp.Anonymous):
        kind, select = function_name(call), call.parent_select
        if kind not in ("sum", "total", "avg", "count") or not select:
            continue
        value = call.expressions[0] if kind == "total" else call.this or exp.Star()
        window = call.find_ancestor(exp.Window, exp.Select)
        over_groups = isinstance(window, exp.Window) and select.args.get("group")
        if is_aggregated(value) or over_groups or not select.find(exp.Join):
            continue
        if isinstance(value, exp.Distinct):
            yield from _merged_amounts(query, call) if kind != "count" else ()
            continue
        # Quantité de la ligne fois prix du produit : c'est le couple qui ne doit pas revenir.
        is_sum = kind in ("sum", "total")
        for term, measured in _added(query, value) if is_sum else [(value, _paths(query, value))]:
            if kind == "count" and (not measured or term in _groups(call)):
                measured = _named_in_alias(query, select, call)
            if measured:
                yield from _repeated_measure(query, select, call, term, measured)
            else:
                yield from _counted_combinations(query, select, call, term)


def missing_joins(query: Query) -> Iterator[Advice]:
    """Dans `FROM produits, lignes GROUP BY produits.id`, chaque produit a toutes les lignes."""

    def owners(node: exp.Expr) -> set[int]:
        return {id(query.owner(column)) for column in node.find_all(exp.Column)}

    for group in query.find(exp.Group):
        select = group.parent_select
        joins = select.args.get("joins") if select else None
        if not select or not joins or any(j.args.get("using") or j.method for j in joins):
            continue
        links = [*map(owners, [*conditions(select), *select.selects])]
        links += [{id(source), *owners(source)} for source in sources(select)]
        linked = owners(group)
        for link in links * len(joins):  # de proche en proche
            linked |= link if link & linked else set()
        loose = {id(source) for source in sources(select) if query.table(source)} - linked
        places = filter(None, map(query.place, group.expressions))
        if loose and any(query.catalog.values(place, most=2)[1:] for place in places):
            for item in filter(is_aggregated, select.selects):
                if owners(item) & loose:
                    yield Advice(
                        f"{shorten(sql_of(item.unalias()))} vaut la même chose dans tous les "
                        "groupes, car rien ne relie ses lignes à celles du GROUP BY. Rappelez "
                        "l'outil en ajoutant la condition de jointure."
                    )


def lost_orphans(query: Query) -> Iterator[Advice]:
    """JOIN a déjà écarté les clients sans commande : `commandes.id IS NULL` n'en trouve aucun."""
    for select in query.find(exp.Select):
        joins, tests = select.args.get("joins"), conditions(select)
        if not joins or any(join.side for join in joins):
            continue
        paired = [side for t in tests if isinstance(t, exp.EQ) for side in t.iter_expressions()]
        for test in tests:
            is_null = isinstance(test, exp.Is) and test.expression == exp.Null()
            if not is_null or test.args.get("negate") or not isinstance(test.this, exp.Column):
                continue
            if test.this in paired or _is_key(query, test.this):
                yield Advice(
                    f"Après JOIN, {sql_of(test.this)} n'est jamais NULL. Pour garder les lignes "
                    "sans correspondance, rappelez l'outil avec : LEFT JOIN"
                )


def _is_key(query: Query, column: exp.Column) -> bool:
    """Faute de clé déclarée, la première colonne en tient lieu, si elle est toujours remplie."""
    if not (table := query.table(query.owner(column))):
        return False
    key = find_name(column.name, query.catalog.keys[table] or query.schema[table][:1])
    return bool(key and not query.catalog.has(Place(table, key), f"{quote(key)} IS NULL"))


def _named_in_alias(query: Query, select: exp.Select, call: exp.Expr) -> list[Path]:
    """`COUNT(*) AS nb_clients FROM clients JOIN …` dit ce qu'il veut compter."""
    words = name_words(call.parent.alias if call.parent else "").split()
    first = _all_paths(select)[0]
    counted = words[1:2] if words[:1] in (["nb"], ["nombre"]) else []
    is_named = name_words(_name(query, select, first)) in (*counted, *words[-1:])
    return [first] if is_named and {"par", "per"}.isdisjoint(words) else []


def _counted_combinations(
    query: Query, select: exp.Select, call: exp.Expr, term: exp.Expr
) -> Iterator[Advice]:
    """Compter des lignes jointes est juste si chacune est une ligne, et une seule, d'une table."""
    tables = _all_paths(select)
    if len({_name(query, select, path) for path in tables}) < len(tables):
        return  # une table jointe à elle-même fait des paires, exprès
    for path in tables:
        is_optional = path[0] and select.args["joins"][path[0] - 1].side
        if not is_optional and not _multipliers(query, select, [path]):
            return
    if all(_repeats(query, call, term, [path], "count(*) > 1 OR min(_vide)") for path in tables):
        yield Advice(
            f"{shorten(sql_of(call))} compte les lignes de la jointure, qui ne sont celles "
            "d'aucune table. Rappelez l'outil avec COUNT(DISTINCT …) sur la clé à compter."
        )


def _repeated_measure(
    query: Query, select: exp.Select, call: exp.Expr, term: exp.Expr, measured: list[Path]
) -> Iterator[Advice]:
    kind, shown = function_name(call), shorten(sql_of(call))
    others = _multipliers(query, select, measured)
    if not others or not _repeats(query, call, term, measured):
        return
    # Dans un groupe fait d'un seul client, COUNT(c.id) ne peut compter que les lignes jointes.
    if kind in ("avg", "count") and not _has_several(query, call, term, measured, _groups(call)):
        return
    table = _name(query, select, measured[0])
    fact = f"La jointure répète des lignes de {table} : {shown} les compte plusieurs fois."
    if kind == "count":
        place = query.place(term)
        is_key = place and query.catalog.is_unique(place.table, [place.column])
        key = sql_of(term) if is_key else f"la clé de {table}"
        yield Advice(f"{fact} Rappelez l'outil avec : COUNT(DISTINCT {key})")
    else:
        yield Advice(
            f"{fact} Rappelez l'outil en calculant sur les colonnes de {others[0]}, ou sans "
            "joindre cette table : filtrez avec IN (SELECT …), ou faites chaque total dans sa "
            "sous-requête. Une valeur qui doit compter à chaque fois se lit par (SELECT …)."
        )


def _merged_amounts(query: Query, call: exp.Expr) -> Iterator[Advice]:
    """SUM(DISTINCT total) ôte les répétitions, et aussi l'une de deux factures du même montant."""
    [value] = next(call.find_all(exp.Distinct)).expressions
    measured = _paths(query, value)
    if measured and _has_several(query, call, value, measured, [*_groups(call), value]):
        yield Advice(
            f"{shorten(sql_of(call))} ne compte qu'une fois deux montants égaux. Rappelez l'outil "
            "sans DISTINCT ni jointure qui répète : filtrez avec IN (SELECT …)."
        )


def _added(query: Query, value: exp.Expr) -> Iterator[tuple[exp.Expr, list[Path]]]:
    """Chaque terme d'une somme et ses tables, même si une sous-requête les réunit sous un alias."""
    for term in _terms(value):
        paths = _paths(query, term)
        if isinstance(term, exp.Column) and paths[1:]:
            for _, inner in _added(query, query.definitions(term)[0]):
                yield term, [(paths[0][0], *rest) for rest in inner]
        else:
            yield term, paths


def _terms(node: exp.Expr) -> list[exp.Expr]:
    """SUM((a - b) * 1.2) se défait en SUM(a) et SUM(b) ; une durée, elle, ne se coupe pas."""
    is_duration = any(function_name(inner) in DATE_FUNCTIONS for inner in own(node))
    if isinstance(node, exp.Add | exp.Sub) and not is_duration:
        return _terms(node.this) + _terms(node.expression)
    is_scaled = isinstance(node, exp.Mul | exp.Div) and node.expression.is_number
    if is_scaled or isinstance(node, exp.Paren | exp.Round):
        return _terms(node.this)
    # Sous un CASE, un COALESCE ou un ABS, une différence reste une différence.
    branches = [case.args["true"] for case in node.args.get("ifs") or []] or [node.this]
    wraps = isinstance(node, exp.Case | exp.Coalesce | exp.Abs)
    inner = [_terms(branch) for branch in branches] if wraps else []
    return [term for terms in inner if terms[1:] for term in terms] or [node]


def _groups(call: exp.Expr) -> list[exp.Expr]:
    around = call.find_ancestor(exp.Window, exp.Select)
    assert around
    group = around.args.get("group")
    return [
        key.unnest()
        for key in (group.expressions if group else around.args.get("partition_by") or [])
    ]


def _plain(source: exp.Expr) -> exp.Select | None:
    """Le SELECT d'une sous-requête qui laisse passer ses lignes sans les fondre."""
    if len(selects := arms(source)) != 1 or any(map(selects[0].args.get, ("distinct", "group"))):
        return None
    items = (item for item in selects[0].selects if not item.find(exp.Window))
    return None if any(map(is_aggregated, items)) else selects[0]


def _all_paths(select: exp.Select) -> list[Path]:
    paths: list[Path] = []
    for rank, inner in enumerate(map(_plain, sources(select))):
        paths += [(rank, *rest) for rest in _all_paths(inner)] if inner else [(rank,)]
    return paths


def _paths(query: Query, value: exp.Expr) -> list[Path]:
    """Les tables dont `value` tire sa valeur. Une condition ne fait que choisir des lignes."""
    paths: list[Path] = []
    ranks = {id(source): rank for rank, source in enumerate(sources(value.parent_select))}
    for node in value.walk(prune=lambda node: isinstance(node, exp.Predicate) or _is_test(node)):
        if not isinstance(node, exp.Column) or _is_test(node):
            continue
        if (rank := ranks.get(id(source := query.owner(node)))) is None:
            continue
        found = query.definitions(node)
        is_merged = len(found) != 1 or arms(source)[0].args.get("distinct")
        if is_merged or is_aggregated(found[0]) or found[0].find(exp.Window):
            paths.append((rank,))  # cette valeur naît dans une ligne de la sous-requête
        else:
            paths += [(rank, *rest) for rest in _paths(query, found[0])]
    return [path for path in dict.fromkeys(paths) if not path[1:] or path[:1] not in paths]


def _is_test(node: exp.Expr) -> bool:
    return isinstance(node.parent, exp.If | exp.Case) and node.arg_key == "this"


def _name(query: Query, select: exp.Select, path: Path) -> str:
    source = sources(select)[path[0]]
    if path[1:]:
        return _name(query, arms(source)[0], path[1:])
    return written(query.table(source) or source.alias_or_name)


def _multipliers(query: Query, select: exp.Select, measured: list[Path]) -> list[str]:
    """Les tables qui peuvent répéter une ligne mesurée, n'étant pas jointes par leur clé.

    S'il n'y en a pas, inutile de rejouer la jointure.
    """
    items, ranks = sources(select), {path[0] for path in measured}
    found = [
        name
        for rank in sorted(ranks)
        if (inner := [path[1:] for path in measured if path[0] == rank and path[1:]])
        for name in _multipliers(query, arms(items[rank])[0], inner)
    ]
    fixed = {id(items[rank]) for rank in ranks}
    for source in items * len(items):  # chaque tour peut en fixer une de plus
        if id(source) not in fixed and _is_single(query, source, _bound(query, source, fixed)):
            fixed.add(id(source))
    loose = [source for source in items if id(source) not in fixed]
    loose.sort(key=lambda source: not _bound(query, source, fixed))  # la plus proche d'abord
    return found + [written(query.table(source) or source.alias_or_name) for source in loose]


def _bound(query: Query, source: exp.Expr, fixed: set[int]) -> list[exp.Column]:
    """Les colonnes de `source` qu'une égalité lie aux seules tables déjà fixées."""
    select = source.parent_select
    assert select
    return [
        ours
        for test in conditions(select)
        if isinstance(test, exp.EQ)
        for ours, theirs in [(test.this, test.expression), (test.expression, test.this)]
        if isinstance(ours, exp.Column) and query.owner(ours) is source
        if (links := [id(query.owner(column)) for column in theirs.find_all(exp.Column)])
        if fixed.issuperset(links)
    ]


def _is_single(query: Query, source: exp.Expr, bound: list[exp.Column]) -> bool:
    if table := query.table(source):
        return query.catalog.is_unique(table, [column.name for column in bound])
    if len(selects := arms(source)) != 1 or not (group := selects[0].args.get("group")):
        return False
    known = [inner for column in bound for inner in query.definitions(column)]
    return all(key.unnest() in known for key in group.expressions)


def _repeats(
    query: Query,
    call: exp.Expr,
    term: exp.Expr,
    measured: list[Path],
    having: str = "count(*) > 1 AND NOT min(_vide)",
) -> bool:
    """Un groupe a-t-il deux fois la même ligne mesurée ?"""
    rows, groups, identity = _counted_rows(query, call, term, measured, _groups(call))
    twice = f"GROUP BY {groups}, {identity} HAVING {having}"
    # Les premières lignes suffisent presque toujours à le montrer.
    return query.finds(
        call.parent_select,
        f"WITH _debut AS ({rows} LIMIT {FIRST_ROWS}) SELECT 1"
        f" WHERE EXISTS (SELECT 1 FROM _debut {twice})"
        f" OR (SELECT count(*) FROM _debut) = {FIRST_ROWS}"
        f" AND EXISTS (SELECT 1 FROM ({rows}) {twice})",
    )


def _has_several(
    query: Query, call: exp.Expr, term: exp.Expr, measured: list[Path], keys: list[exp.Expr]
) -> bool:
    """Deux lignes mesurées différentes ont-elles les mêmes `keys` ?"""
    rows, groups, identity = _counted_rows(query, call, term, measured, keys)
    different = f"SELECT DISTINCT {groups}, {identity} FROM ({rows}) WHERE NOT _vide"
    probe = "SELECT 1 FROM ({} LIMIT {}) GROUP BY {} HAVING count(*) > 1"
    limits = FIRST_ROWS, -1
    return any(query.finds(call.parent_select, probe.format(different, n, groups)) for n in limits)


def _counted_rows(
    query: Query, call: exp.Expr, term: exp.Expr, measured: list[Path], keys: list[exp.Expr]
) -> tuple[str, str, str]:
    """Le SELECT des lignes que l'agrégat compte, ses colonnes de groupe, celles d'identité."""
    assert call.parent_select
    copy = call.parent_select.copy()
    identity = [name for path in measured for name in _identity(query, copy, path)]
    groups = ["0", *map(sql_of, keys)]
    names = [f"_{rank}" for rank in range(len(groups + identity))]
    items = ", ".join(map("{} AS {}".format, groups + identity, names))
    absent = f"coalesce({', '.join(identity)}, NULL) IS NULL"  # LEFT JOIN n'a rien trouvé
    rows = f"SELECT {items}, {absent} AS _vide {rows_of(copy)}"
    if not term.is_star:  # un NULL ne compte pour rien, ni un zéro dans une somme
        is_sum = function_name(call) in ("sum", "total")
        rows += f" AND ({sql_of(term)}) {'<> 0' if is_sum else 'NOT NULL'}"
    if isinstance(call.parent, exp.Filter):
        rows += f" AND ({sql_of(call.parent.expression.this)})"
    return rows, ", ".join(names[: len(groups)]), ", ".join(names[len(groups) :])


def _identity(query: Query, select: exp.Select, path: Path) -> list[str]:
    """Les colonnes qui distinguent les lignes de cette table. Les sous-requêtes les remontent."""
    source = sources(select)[path[0]]
    if table := query.table(source):
        names = list(query.catalog.keys[table]) or ["_rowid_"]
    elif path[1:]:
        inner, names = arms(source)[0], []
        for column in _identity(query, inner, path[1:]):
            names.append(f"_{len(inner.selects)}")
            inner.append("expressions", exp.Var(this=f"{column} AS {names[-1]}"))
    else:
        alias, names = source.args.get("alias"), ["_rang"]
        numbered = f"(SELECT *, row_number() OVER () AS _rang FROM {sql_of(source)})"
        source.replace(exp.Table(this=exp.Var(this=numbered), alias=alias or source.name))
    return [f"{quote(source.alias_or_name)}.{quote(name, '`')}" for name in names]


def locate(query: Query, prefix: str, column: str) -> Hint:
    """Où est `prefix.column`, si une table en vitrine porte cette colonne."""
    owners = {t: name for t in query.schema if (name := find_name(column, query.schema[t]))}
    wanted = fold(prefix), fold(column)
    lost = [c for c in query.find(exp.Column) if (fold(c.table), fold(c.name)) == wanted]
    items = sources(min(lost, key=lambda c: bool(query.owner(c))).parent_select) if lost else []
    aliases = {table: item.alias_or_name for item in items if (table := query.table(item))}
    # Un préfixe que FROM ne déclare pas désigne sans doute une table oubliée.
    forgotten = bool(prefix) and not find_name(prefix, [item.alias_or_name for item in items])
    if forgotten and (named := find_name(prefix, owners) or find_name(f"{prefix}s", owners)):
        owners = {named: owners[named]}
    joins = _joins_to(query.catalog, owners, aliases)
    if cited := [f"{written(aliases[t])}.{written(owners[t])}" for t in aliases if t in owners]:
        if forgotten and joins:
            fact = f"Aucune table de FROM ne s'appelle {written(prefix)}."
            return Hint(f" {fact} Rappelez l'outil avec {_either([*joins, *cited])}.", True)
        ways = " ou ".join(cited)
        return Hint(f" Vérifiez l'alias et la clause FROM : elle s'écrit {ways}.", True)
    if len(aliases) == 1 and not forgotten:
        [(table, alias)] = aliases.items()
        if key := key_behind(query.catalog, table, column):
            same = f"{written(alias)}.{written(key)}"
            return Hint(f" Rappelez l'outil avec {same}, qui a la même valeur.", True)
    places = ", ".join(map(written, list(owners)[:MAX_PLACES]))
    hint = f" Elle existe dans : {places}." if owners else ""
    return Hint(f"{hint} Rappelez l'outil avec {_either(joins)}.", True) if joins else Hint(hint)


def key_behind(catalog: Catalog, table: str, column: str) -> str | None:
    """La clé de `table` que d'autres tables appellent `column` : `id`, pour `client_id`."""
    for keys in catalog.foreign_keys.values():
        for columns, parent, references in keys:
            if fold(parent) == fold(table) and (name := find_name(column, columns)):
                return dict(zip(columns, references, strict=False)).get(name)
    return None


def _either(ways: list[str]) -> str:
    return " ; ou avec ".join(ways)


def _joins_to(catalog: Catalog, owners: dict[str, str], aliases: dict[str, str]) -> list[str]:
    """La colonne dans les deux tables les plus proches qui ne sont pas citées, et leurs JOIN."""
    links: Links = defaultdict(list)
    for table, keys in catalog.foreign_keys.items():
        for columns, parent, references in keys:
            if target := find_name(parent, catalog.schema):
                pairs = list(zip(columns, references, strict=False))
                # Vers le parent d'abord : ce sens-là ne multiplie pas les lignes.
                links[table].insert(0, (target, pairs))
                links[target].append((table, [(b, a) for a, b in pairs]))
    if _routes(aliases, links).keys().isdisjoint(owners):
        for table, other in product(aliases, list(owners)[:MAX_PLACES]):
            with suppress(sqlite3.Error):  # une vue trop lente, par exemple
                links[table] += _guessed_links(catalog, table, other)
    return [
        f"{written(table)}.{written(owners[table])} et {' '.join(joins)}"
        for table, joins in _routes(aliases, links).items()
        if table in owners and joins
    ][:2]


def _routes(aliases: dict[str, str], links: Links) -> dict[str, list[str]]:
    """Les JOIN qui mènent des tables citées à chacune des autres, les plus proches d'abord."""
    routes: dict[str, list[str]] = {table: [] for table in aliases}
    queue = list(aliases)
    for table in queue:  # un parcours en largeur : la liste s'allonge en chemin
        for other, pairs in links[table]:
            if other not in routes:
                near, far = written(aliases.get(table, table)), written(other)
                on = [f"{far}.{written(b)} = {near}.{written(a)}" for a, b in pairs]
                routes[other] = [*routes[table], f"JOIN {far} ON {' AND '.join(on)}"]
                queue.append(other)
    return routes


def _guessed_links(catalog: Catalog, table: str, other: str) -> Iterator[Link]:
    """Deux colonnes de même nom, qui ont des valeurs communes, et dont l'une est une clé."""
    ours, theirs = ({_full_name(t, c): c for c in catalog.schema[t]} for t in (table, other))
    for name in [name for name in ours if name and name in theirs]:
        sides = _sample(catalog, table, ours[name]), _sample(catalog, other, theirs[name])
        if any(len(set(side)) == len(side) for side in sides) and set(sides[0]) & set(sides[1]):
            yield other, [(ours[name], theirs[name])]


def _full_name(table: str, column: str) -> frozenset[str]:
    """`id`, dans la table `clients`, a le même nom que `client_id` ou `IdClient`."""
    words = name_words(column).split()
    if words == ["id"]:
        words += name_words(table).split()
    return frozenset(word.removesuffix("s") for word in words)


def _sample(catalog: Catalog, table: str, column: str) -> list[str]:
    found = catalog.read(f"SELECT {quote(column)} FROM {quote(table)} LIMIT {SAMPLE_ROWS}")
    return [str(value) for (value,) in found if value is not None]
