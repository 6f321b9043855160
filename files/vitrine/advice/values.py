"""Les valeurs qu'une requête manque : 'annulé' pour 'annulée', 'Lyon' sans 'LYON'."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from unicodedata import normalize

from rapidfuzz.distance import OSA
from sqlglot import exp

from vitrine.advice.query import (
    KEEPERS,
    Advice,
    Catalog,
    Place,
    Query,
    function_name,
    rows_of,
    sql_of,
    sql_on,
    user_of,
)
from vitrine.guard.sqltext import name_words, quote
from vitrine.matching import is_close, is_quotable, is_same, key, literal, nearest
from vitrine.text import plain, printable, shorten

MAX_FILTERS = 20
MAX_LISTED = 25
SAMPLE_ROWS = 5_000
_OPERATORS: dict[type, str] = {exp.Like: "LIKE", exp.Glob: "GLOB"}
_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Is)
_SPELLING = ("lower", "upper", "trim", "unaccent", "coalesce", "replace", "collate")


@dataclass(frozen=True)
class Filter:
    """Une colonne comparée à un texte."""

    column: exp.Column
    place: Place
    wanted: str
    condition: str  # à la forme affirmative, sur la table de `place`
    is_pattern: bool
    excludes: bool

    @property
    def fact(self) -> str:
        return f"Aucune valeur de {self.place} ne correspond à {literal(shorten(self.wanted, 60))}."

    def rewritten(self, operator: str, value: str, subject: str = "{}") -> tuple[str, str]:
        """Une autre condition : telle que le modèle doit l'écrire, et telle qu'on l'éprouve."""
        tested = f"{subject.format(quote(self.place.column))} {operator} {value}"
        if self.excludes:
            operator = "<>" if operator == "=" else f"NOT {operator}"
        return f"{subject.format(sql_of(self.column))} {operator} {value}", tested

    def among(self, values: Sequence[object]) -> tuple[str, str]:
        if len(values) == 1:
            return self.rewritten("=", literal(values[0]))
        return self.rewritten("IN", f"({_listing(values[:MAX_LISTED])})")


def _filters(query: Query) -> Iterator[Filter]:
    for node, subject, value in _comparisons(query):
        column, text = _bare(subject), query.text(_bare(value))
        if isinstance(column, exp.Column) and text and text.strip("%"):
            if not (place := query.place(column)):
                continue
            operator = _OPERATORS.get(type(node), "=")
            condition = f"{sql_on(subject, column, quote(place.column))} {operator} {sql_of(value)}"
            if isinstance(escape := node.parent, exp.Escape):
                condition += f" ESCAPE {sql_of(escape.expression)}"
            negated = isinstance(node, exp.NEQ | exp.NullSafeNEQ) or bool(node.args.get("negate"))
            excludes = negated or isinstance(user_of(node, (exp.Paren, exp.Escape)).parent, exp.Not)
            yield Filter(column, place, text, condition, operator != "=", excludes)


def _comparisons(query: Query) -> Iterator[tuple[exp.Expr, exp.Expr, exp.Expr]]:
    """Chaque test d'égalité ou de motif, ce qu'il examine, et ce qu'il y cherche."""
    for node in query.find(*_EQUALITIES, *_OPERATORS, exp.In, exp.Case):
        if isinstance(node, exp.In):
            yield from ((node, node.this, value) for value in node.expressions)
        elif isinstance(node, exp.Case):
            yield from ((node, node.this, case.this) for case in node.args["ifs"] if node.this)
        else:
            yield node, node.this, node.expression
            if isinstance(node, _EQUALITIES):
                yield node, node.expression, node.this


def _bare(node: exp.Expr) -> exp.Expr:
    """Ce qu'entourent lower(), trim() et leurs semblables."""
    while isinstance(node, exp.Paren) or function_name(node) in _SPELLING:
        node = node.expressions[0] if isinstance(node, exp.Anonymous) else node.this
    return node


def _accepted(found: Filter, everyone: Sequence[Filter]) -> str:
    """Ce que la requête accepte en tout : dans IN ('Lyon', 'LYON'), un texte complète l'autre."""
    return " OR ".join(other.condition for other in everyone if other.place == found.place)


def missed_values(query: Query, empty: bool) -> Iterator[Advice]:
    """Les filtres qui ne trouvent rien, ou qui ne trouvent pas tout."""
    catalog, everyone = query.catalog, list(_filters(query))
    for found in everyone[:MAX_FILTERS]:
        taken = _accepted(found, everyone)
        if catalog.has(found.place, found.condition):
            yield from _other_spellings(catalog, found, taken)
            continue
        try:
            condition, tested, close = _better_condition(catalog, found, strict=not empty)
            if condition and catalog.has(found.place, f"{tested} AND NOT ({taken})"):
                others = f" Valeurs proches : {_listing(close[:5])}." if len(close) > 1 else ""
                yield Advice(f"{found.fact}{others} Rappelez l'outil avec : {condition}")
            elif empty and not condition:
                yield _absent(query, found)
        except sqlite3.OperationalError:  # le temps est épuisé : reste le constat
            yield Advice(found.fact, suspect=False)


def spelling(text: str) -> str:
    """Ce qui reste d'un libellé sans casse, accents ni séparateurs. 'A+' et 'A-' restent deux.

    >>> spelling("St Malo ") == spelling("SAINT-MALO")
    True
    """
    words = re.sub(r"\bst(e?)\b", r"saint\1", plain(text).strip())
    return re.sub(r"(?<=[a-z])[\s'-]+(?=[a-z])", "", words)


def _variants(catalog: Catalog, place: Place) -> list[list[str]]:
    """Les libellés que cette colonne écrit de plusieurs façons. Deux clés, elles, restent deux."""
    if place not in catalog.variants:
        is_label = any(re.search(r"[^\W\d]{2}", str(value)) for value in catalog.values(place, 200))
        is_key = catalog.keys[place.table] == (place.column,)
        labels = defaultdict(list)
        for value in catalog.values(place) if is_label and not is_key else []:
            if isinstance(value, str) and len(value.strip()) > 1:
                labels[spelling(value)].append(value)
        catalog.variants[place] = [group for group in labels.values() if len(group) > 1]
    return catalog.variants[place]


def _other_spellings(catalog: Catalog, found: Filter, taken: str) -> Iterator[Advice]:
    place, name = found.place, quote(found.place.column)
    groups = [
        group
        for group in _variants(catalog, place)
        if found.is_pattern or spelling(group[0]) == spelling(found.wanted)
    ]
    if not groups:
        return
    rows = f"FROM {quote(place.table)} WHERE {name} IN ({_listing(_members(groups))})"
    verdicts = catalog.read(f"SELECT DISTINCT {name}, {found.condition}, {taken} {rows}")
    matched = {spelling(value) for value, matches, _ in verdicts if matches}
    missed = [value for value, _, kept in verdicts if not kept and spelling(value) in matched]
    if not missed:
        return
    spellings = _members([group for group in groups if spelling(group[0]) in matched])
    if found.is_pattern or not all(is_quotable(place.column, value) for value in spellings):
        condition, _ = found.rewritten("LIKE", literal(plain(found.wanted)), "unaccent(trim({}))")
    else:
        condition, _ = found.among(spellings)
    example = _examples(place, missed)
    yield Advice(
        f"{place} écrit aussi autrement {literal(shorten(found.wanted, 60))}{example}. "
        f"Rappelez l'outil avec : {condition}"
    )


def split_groups(query: Query) -> Iterator[Advice]:
    """'Lyon' et 'LYON' font deux groupes, et comptent pour deux villes."""
    for clause in query.find(exp.Group, exp.Distinct):
        for column in clause.expressions:
            place, select = query.place(column), column.parent_select
            if not place or not select or not (groups := _variants(query.catalog, place)):
                continue
            name = sql_of(column)
            merged = f"replace(unaccent(trim({name})), '-', ' ')"
            # À côté d'un identifiant, un nom ne fait qu'étiqueter le groupe : rien ne se réunirait.
            keys = [merged, *(sql_of(key) for key in clause.expressions if key is not column)]
            rows = f"{rows_of(select)} AND {name} IN ({_listing(_members(groups))})"
            probe = f"SELECT 1 {rows} GROUP BY {', '.join(keys)} HAVING count(DISTINCT {name}) > 1"
            if query.finds(select, probe):
                yield Advice(
                    f"{place} écrit la même valeur de plusieurs façons"
                    f"{_examples(place, groups[0])}. Rappelez l'outil en remplaçant {name} par : "
                    + merged
                )


def _is_typo(wanted: str, value: object) -> bool:
    """À une lettre près, dans un mot assez long pour que ce ne soit pas un autre."""
    ours, theirs = spelling(wanted), spelling(str(value))
    same_digits = re.findall(r"\d+", ours) == re.findall(r"\d+", theirs)
    return len(ours) >= 5 and same_digits and OSA.distance(ours, theirs) <= 1


def _better_condition(
    catalog: Catalog, found: Filter, strict: bool
) -> tuple[str, str, list[object]]:
    """La condition que le modèle voulait sans doute écrire, son épreuve, et les valeurs proches.

    `strict` : le résultat n'est pas vide, et un mot cherché à tout hasard peut ne rien trouver.
    """

    def like(pattern: str, subject: str = "unaccent({})") -> tuple[str, str] | None:
        condition, tested = found.rewritten("LIKE", literal(pattern), subject)
        return (condition, tested) if catalog.has(found.place, tested) else None

    wanted = found.wanted
    ranked = nearest(wanted, catalog.values(found.place))
    close = [value for value in ranked if is_close(wanted, value)]
    if strict and not found.excludes:
        close = [v for v in close if not found.is_pattern and _is_typo(wanted, v)]
    shown = [value for value in close if is_quotable(found.place.column, value)]
    same = [
        value
        for value in ranked
        if is_same(wanted, value) or spelling(wanted) == spelling(str(value))
        if is_quotable(found.place.column, value)
    ]
    better = like(plain(wanted)) if found.is_pattern else None
    if not better and same:
        better = found.among(same)
    if not better and re.fullmatch(r"(19|20)\d\d(-\d\d){0,2}", wanted):
        better = like(f"{wanted}%", "{}")  # un mois, ou un jour sans son heure
    if not better and close and close != shown[:1]:
        stems = [re.sub(r"(?<=...)[sx]$", "", word) for word in key(wanted).split()]
        better = like(f"%{'%'.join(stems)}%")
    if not better and shown:
        better = found.among(shown[:1])
    return *(better or ("", "")), shown


def _absent(query: Query, found: Filter) -> Advice:
    stored = query.catalog.values(found.place)
    if elsewhere := _elsewhere(query, found, set(stored)):
        place, value = elsewhere
        return Advice(
            f"{found.fact} Cette valeur est dans {place}. "
            f"Rappelez l'outil avec : {place} = {literal(value)}"
        )
    if stored and not found.is_pattern and {*stored} <= {0, 1} and found.wanted.isalpha():
        return Advice(f"{found.fact} Rappelez l'outil avec 1 pour vrai, ou 0 pour faux.")
    quotable = [v for v in nearest(found.wanted, stored) if is_quotable(found.place.column, v)]
    if not quotable:
        return Advice(found.fact, suspect=False)
    if len(quotable) == len(stored) <= MAX_LISTED:
        listing = f"Ses seules valeurs : {_listing(quotable)}."
    else:
        listing = f"Les plus proches : {_listing(quotable[:3])}."
    return Advice(
        f"{found.fact} {listing} Si l'une d'elles désigne la même chose, rappelez l'outil avec "
        "elle ; sinon, ce résultat est le bon.",
        suspect=False,
    )


def _elsewhere(query: Query, found: Filter, stored: set[object]) -> tuple[Place, object] | None:
    """La bonne valeur, cherchée dans la mauvaise colonne : un rayon parmi les noms de produits."""
    if not re.search(r"[^\W\d]{3}", found.wanted):
        return None
    tables = dict.fromkeys([*filter(None, map(query.table, query.find(exp.Table))), *query.schema])
    places = (Place(table, column) for table in tables for column in query.schema[table])
    for place in islice(places, 100):
        values = query.catalog.values(place, SAMPLE_ROWS, 500)
        if not stored.isdisjoint(values):  # deux listes de villes : l'une peut en ignorer une
            continue
        for value in values:
            if is_same(found.wanted, value) and is_quotable(place.column, value):
                return place, value
    return None


def leaky_exclusions(query: Query) -> Iterator[str]:
    """Pour le SQL d'une politique : `statut <> 'prive'` laisse passer 'privé'."""
    everyone = list(_filters(query))
    for found in everyone:
        is_branch = found.column.find_ancestor(exp.Case, exp.If)  # l'une des branches écarte
        if not found.excludes and not is_branch and not _is_inverted(found.column):
            continue
        name, table = quote(found.place.column), quote(found.place.table)
        taken = _accepted(found, everyone)
        passing = (
            f"SELECT DISTINCT {name} FROM {table} WHERE typeof({name}) = 'text' AND NOT ({taken})"
        )
        is_idle = not query.catalog.has(found.place, taken)
        for (value,) in query.catalog.connection.execute(passing):
            if _is_meant(found, value) or (is_idle and _is_typo(found.wanted, value)):
                is_twin = normalize("NFC", value) == normalize("NFC", found.wanted)
                form = f" (une autre forme Unicode : {value[:60]!a})" if is_twin else ""
                yield (
                    f"{literal(found.wanted)} n'écarte pas {literal(printable(value[:60]))}{form}, "
                    f"que {found.place} écrit autrement : citez aussi cette valeur."
                )
                break


def _is_inverted(node: exp.Expr) -> bool:
    """Sous NOT IN (…), NOT EXISTS (…) ou EXCEPT, ce qui choisit des lignes les écarte."""
    turns = 0
    while parent := node.parent:
        turns += isinstance(parent, exp.Not)
        turns += isinstance(parent, exp.Except) and node.arg_key == "expression"
        node = parent
    return turns % 2 == 1


def _is_meant(found: Filter, value: str) -> bool:
    """La même valeur, à la casse, aux accents ou à un mauvais encodage près ('privÃ©')."""
    for reduce in spelling, lambda text: re.sub(r"[^\0-\x7f]+", "\0", text.lower().strip()):
        parts = found.wanted.split("%") if found.is_pattern else [found.wanted]
        pattern = ".*".join(re.escape(reduce(part)) for part in parts)
        if re.search("[a-z]", pattern) and re.fullmatch(pattern, reduce(value), re.DOTALL):
            return True
    return False


def lost_zeros(query: Query) -> Iterator[Advice]:
    """Stocké comme un nombre, le code postal 06000 commence par 60."""
    for use in query.find(exp.Substring, exp.Like, exp.Glob):
        column = use.this.unnest()
        if not (place := query.place(column, (*KEEPERS, exp.Cast))):
            continue
        if not all(str(value).isdecimal() for value in query.catalog.values(place, 200)):
            continue
        name = quote(place.column)
        sizes = f"SELECT min(length({name})), max(length({name})) FROM {quote(place.table)}"
        [(shortest, width)] = query.catalog.read(f"{sizes} WHERE {name} <> ''")
        if width == 4 and re.search(r"\b(cp|zip|postal|postcode)", name_words(place.column)):
            width = 5
        if width and width >= 5 and shortest == width - 1:
            padded = f"printf('%0{width}d', {sql_of(column)})"
            differs = f"({sql_of(use)}) <> ({sql_on(use, column, padded)})"
            if query.happens(use, f"{sql_of(column)} <> '' AND {differs}"):
                yield Advice(
                    f"Des valeurs de {place} ont perdu leur zéro de tête. "
                    f"Rappelez l'outil en remplaçant {sql_of(column)} par : {padded}"
                )


def missing_keys(query: Query) -> Iterator[Advice]:
    """Une clé JSON qu'aucune ligne n'a vaut NULL partout."""
    readers = (exp.JSONExtract, exp.JSONExtractScalar)
    for call in query.find(*readers):
        place, path, around = query.place(call.this), call.expression, user_of(call).parent
        has_spare = isinstance(around, exp.Coalesce) and len(list(around.find_all(*readers))) > 1
        if not place or not isinstance(path, exp.JSONPath) or has_spare:
            continue
        name, table = quote(place.column), quote(place.table)
        valid = f"iif(json_valid({name}), {name}, NULL)"
        if query.catalog.has(place, f"json_type({valid}, {sql_of(path)}) NOT NULL"):
            continue
        start = f"SELECT {valid} AS x FROM {table} WHERE x NOT NULL LIMIT 500"
        found = query.catalog.read(f"SELECT DISTINCT fullkey FROM ({start}), json_tree(x) LIMIT 50")
        if paths := [p for (p,) in found[1:] if is_quotable("", re.sub(r'[]["]', "", p))]:
            yield Advice(
                f"Aucune ligne de {place} n'a la clé {shorten(sql_of(path))}. "
                f"Rappelez l'outil avec l'une de : {_listing(paths[:MAX_LISTED])}"
            )


def _members(groups: list[list[str]]) -> list[str]:
    return [value for group in groups[:500] for value in group]


def _examples(place: Place, values: Sequence[object]) -> str:
    shown = [value for value in values if is_quotable(place.column, value)]
    return f" ({_listing(shown[:5])})" if shown else ""


def _listing(values: Sequence[object]) -> str:
    return ", ".join(map(literal, values))
