"""Un texte de la requête ne correspond à aucune valeur stockée : 'annulé' pour 'annulée'."""

import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from sqlglot import exp

from vitrine.advice.query import Advice, Place, Query, function_name, sql_of
from vitrine.matching import is_close, is_quotable, is_same, key, literal, nearest
from vitrine.text import plain, shorten

MAX_FILTERS = 8
MAX_LISTED = 25
_OPERATORS: dict[type, str] = {exp.EQ: "=", exp.NEQ: "=", exp.Like: "LIKE", exp.Glob: "GLOB"}
_SPELLING = ("lower", "upper", "trim", "unaccent", "coalesce", "replace", "collate")


@dataclass(frozen=True)
class Filter:
    """Une colonne comparée à un texte."""

    column: exp.Column
    place: Place
    wanted: str
    condition: str  # à la forme affirmative
    is_pattern: bool
    excludes: bool

    @property
    def fact(self) -> str:
        return f"Aucune valeur de {self.place} ne correspond à {literal(shorten(self.wanted, 60))}."

    def replaced_by(self, subject: str, operator: str, value: str) -> str:
        if self.excludes:
            operator = "<>" if operator == "=" else f"NOT {operator}"
        return f"{subject} {operator} {value}"


def unmatched_values(query: Query, empty: bool) -> Iterator[Advice]:
    """Les filtres qui ne trouvent rien. Un `<>` mal écrit, lui, ne vide pas le résultat."""
    filters = (found for found in _filters(query) if empty or found.excludes)
    for found in islice(filters, MAX_FILTERS):
        if not _exists(query, found, found.condition):
            try:
                advice = _advise(query, found)
            except sqlite3.OperationalError:  # le budget est épuisé : reste le constat
                advice = Advice(found.fact, suspect=False)
            if empty or advice.suspect:
                yield advice


def _filters(query: Query) -> Iterator[Filter]:
    for node, subject, value in _comparisons(query.tree):
        column, text = _bare(subject), _bare(value)
        if not isinstance(column, exp.Column) or not _is_text(query, text):
            continue
        if text.name.strip("%") and (place := query.place(column)):
            operator = _OPERATORS.get(type(node), "=")
            condition = f"{sql_of(subject)} {operator} {sql_of(value)}"
            if isinstance(escape := node.parent, exp.Escape):
                condition += f" ESCAPE {sql_of(escape.expression)}"
            negated = isinstance(node, exp.NEQ) or bool(node.args.get("negate"))
            excludes = negated or _is_negated(node)
            yield Filter(column, place, text.name, condition, operator != "=", excludes)


def _is_negated(node: exp.Expr) -> bool:
    while isinstance(node.parent, exp.Paren | exp.Escape):
        node = node.parent
    return isinstance(node.parent, exp.Not)


def _comparisons(tree: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr, exp.Expr]]:
    for node in tree.walk():
        if type(node) in _OPERATORS:
            yield node, node.this, node.expression
            if _OPERATORS[type(node)] == "=":
                yield node, node.expression, node.this
        elif isinstance(node, exp.In):
            yield from ((node, node.this, value) for value in node.expressions)
        elif isinstance(node, exp.Case) and node.this:
            yield from ((node, node.this, branch.this) for branch in node.args["ifs"])


def _bare(node: exp.Expr) -> exp.Expr:
    """Ce qu'entourent lower(), trim() et leurs semblables."""
    while isinstance(node, exp.Paren) or function_name(node) in _SPELLING:
        node = node.expressions[0] if isinstance(node, exp.Anonymous) else node.this
    return node


def _is_text(query: Query, node: exp.Expr) -> bool:
    """'Paris', ou "Paris" quand rien ne porte ce nom."""
    if not isinstance(node, exp.Column):
        return node.is_string
    names = {alias.alias for alias in query.tree.find_all(exp.Alias)}
    names.update(name for _, table in query.tables() for name in query.schema[table])
    is_quoted = not node.table and node.this.args.get("quoted")
    return bool(is_quoted) and node.name.lower() not in map(str.lower, names)


def _exists(query: Query, found: Filter, condition: str) -> bool:
    return bool(query.read(found.place, found.column, "1", f"WHERE {condition} LIMIT 1"))


def _advise(query: Query, found: Filter) -> Advice:
    stored = query.distinct(found.place, rows=2_000_000, most=50_000)
    ranked = nearest(found.wanted, stored)
    quotable = [value for value in ranked if is_quotable(found.place.column, value)]
    close = [value for value in ranked if is_close(found.wanted, value)]
    fact = found.fact
    if condition := _better_condition(query, found, quotable, close):
        if len(shown := [value for value in close if value in quotable]) > 1:
            fact += f" Valeurs proches : {_listing(shown[:5])}."
        return Advice(f"{fact} Rappelez l'outil avec : {condition}")
    if elsewhere := _elsewhere(query, found):
        place, value = elsewhere
        return Advice(
            f"{fact} Cette valeur est dans {place}. "
            f"Rappelez l'outil avec : {place} = {literal(value)}"
        )
    if not quotable:
        return Advice(fact, suspect=False)
    if len(quotable) == len(stored) <= MAX_LISTED:
        listing = f"Ses seules valeurs : {_listing(quotable)}."
    else:
        listing = f"Les plus proches : {_listing(quotable[:3])}."
    return Advice(
        f"{fact} {listing} Si l'une d'elles désigne la même chose, rappelez l'outil avec elle ; "
        "sinon, ce résultat est le bon.",
        suspect=False,
    )


def _better_condition(
    query: Query, found: Filter, quotable: list[object], close: list[object]
) -> str:
    """La condition que le modèle voulait sans doute écrire, prête à être recopiée."""
    name = sql_of(found.column)

    def among(values: list[object]) -> str:
        if len(values) == 1:
            return found.replaced_by(name, "=", literal(values[0]))
        return found.replaced_by(name, "IN", f"({_listing(values[:5])})") if values else ""

    def like(pattern: str, subject: str = f"unaccent({name})") -> str:
        matches = _exists(query, found, f"{subject} LIKE {literal(pattern)}")
        return found.replaced_by(subject, "LIKE", literal(pattern)) if matches else ""

    if found.is_pattern and (condition := like(plain(found.wanted))):
        return condition
    if same := [value for value in quotable if is_same(found.wanted, value)]:
        return among(same)
    if re.fullmatch(r"(19|20)\d\d(-\d\d){0,2}", found.wanted):  # un mois, ou un jour sans son heure
        return like(f"{found.wanted}%", name)
    best = [value for value in close if value in quotable][:1]
    if not close or close == best:
        return among(best)
    stems = [re.sub(r"(?<=...)[sx]$", "", word) for word in key(found.wanted).split()]
    return like(f"%{'%'.join(stems)}%") or among(best)


def _elsewhere(query: Query, found: Filter) -> tuple[Place, object] | None:
    """La bonne valeur, cherchée dans la mauvaise colonne : un rayon parmi les noms de produits."""
    if not re.search(r"[^\W\d]{3}", found.wanted):
        return None
    tables = dict.fromkeys([*(table for _, table in query.tables()), *query.schema])
    places = (Place(table, column) for table in tables for column in query.schema[table])
    for place in islice(places, 100):
        for value in query.distinct(place, rows=5_000, most=500):
            same = isinstance(value, str) and is_same(found.wanted, value)
            if same and place != found.place and is_quotable(place.column, value):
                return place, value
    return None


def _listing(values: list[object]) -> str:
    return ", ".join(map(literal, values))
