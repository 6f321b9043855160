"""Retrouver les lignes attendues : dans un autre résultat SQL, puis dans une réponse écrite.

Les noms et l'ordre des colonnes sont libres, comme la disposition de la réponse.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, permutations
from typing import Any, NamedTuple

from vitrine.answer.origins import numbers
from vitrine.answer.prose import MONEY, Prose
from vitrine.text import plural, shorten

MAX_OPERANDS = 30  # au-delà, un calcul tomberait sur n'importe quel chiffre
Rows = Sequence[Sequence[Any]]
Recipe = tuple[Any, ...]  # une façon de tirer un nombre des résultats : telle case, tel total…


@dataclass(frozen=True)
class RowMatch:
    ok: bool
    reason: str = ""
    extra_columns: int = 0


class _Pairing(NamedTuple):
    """Une colonne obtenue qui a les mêmes valeurs qu'une colonne attendue.

    Chaque valeur y est remplacée par son rang : deux valeurs assez proches ont le même, et les
    lignes se comparent ensuite par simple égalité.
    """

    position: int
    expected: tuple[int, ...]
    actual: tuple[int, ...]


def compare_results(
    expected_rows: Rows,
    actual_rows: Rows,
    order_by: Sequence[int] | None = None,
    decimals: int | None = None,
    *,
    names: Sequence[str] = (),
) -> RowMatch:
    """Compare les colonnes, puis les lignes entières, puis l'ordre sur les colonnes `order_by`.

    >>> compare_results([("Alice", 10), ("Bob", 20)], [(20.0, "Bob"), (10, "Alice")]).ok
    True
    >>> compare_results([("Alice", 10), ("Bob", 20)], [("Alice", 20), ("Bob", 10)]).reason
    'les bonnes valeurs, mais pas sur les bonnes lignes'
    """
    if len(expected_rows) != len(actual_rows):
        found = plural(len(actual_rows), "ligne")
        return RowMatch(False, f"{found} au lieu de {len(expected_rows)}")
    if not expected_rows:
        return RowMatch(True)
    expected, actual = _columns(expected_rows), _columns(actual_rows)
    if any(not 0 <= index < len(expected) for index in order_by or ()):
        raise ValueError(f"order_by : les colonnes attendues vont de 0 à {len(expected) - 1}.")
    if len(actual) < len(expected):
        return RowMatch(False, f"{plural(len(actual), 'colonne')} au lieu de {len(expected)}")

    options = []
    for number, column in enumerate(expected):
        pairings = [_pair(column, other, index, decimals) for index, other in enumerate(actual)]
        if not any(pairings):
            name = f"« {names[number]} »" if names else f"la colonne n° {number + 1}"
            return RowMatch(False, f"pas les bonnes valeurs pour {name}")
        options.append([pairing for pairing in pairings if pairing])
    if not _rows_fit(options):
        return RowMatch(False, "les bonnes valeurs, mais pas sur les bonnes lignes")
    for index in order_by or ():
        options[index] = [p for p in options[index] if p.expected == p.actual]
    if order_by and not _rows_fit(options):
        return RowMatch(False, "les bonnes lignes, mais pas dans l'ordre demandé")
    return RowMatch(True, extra_columns=len(actual) - len(expected))


def _same_value(expected: Any, actual: Any, decimals: int | None) -> bool:
    if _near(expected, actual):
        return True
    if not (_is_finite(expected) and _is_finite(actual)):
        return False
    if decimals is None:  # ROUND rend un flottant : un entier vient d'une division entière
        places = range(2, 10) if isinstance(actual, float) else ()
        return any(_rounds_to(expected, actual, number) for number in places)
    # La question demande un arrondi : SQL peut l'avoir fait d'un côté, des deux, ou d'aucun.
    return (
        _rounds_to(expected, actual, decimals)
        or _rounds_to(actual, expected, decimals)
        or round(expected, decimals) == round(actual, decimals)
    )


def _near(left: Any, right: Any) -> bool:
    """Égales, au bruit des flottants près. Entre deux entiers, aucun écart n'est du bruit."""
    if _is_finite(left) and _is_finite(right) and (left % 1 or right % 1):
        return math.isclose(left, right, rel_tol=1e-9, abs_tol=1e-9)
    return bool(left == right)


def _rounds_to(value: float, rounded: float, places: int) -> bool:
    half = 0.5 * 10.0**-places + 1e-9  # à mi-chemin, SQLite et Python arrondissent différemment
    return round(rounded, places) == rounded and abs(value - rounded) <= half


def _is_finite(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _columns(rows: Rows) -> list[list[tuple[int, Any]]]:
    """Chaque colonne triée, sous forme de couples (numéro de ligne, valeur)."""

    def key(cell: tuple[int, Any]) -> tuple[str, Any]:
        value = cell[1]
        return ("", value) if isinstance(value, int | float) else (type(value).__name__, str(value))

    return [sorted(enumerate(column), key=key) for column in zip(*rows, strict=True)]


def _pair(
    expected: list[tuple[int, Any]],
    actual: list[tuple[int, Any]],
    position: int,
    decimals: int | None,
) -> _Pairing | None:
    expected_ranks, actual_ranks = [0] * len(expected), [0] * len(actual)
    rank, previous = 0, (expected[0][1], actual[0][1])
    for (expected_row, wanted), (actual_row, found) in zip(expected, actual, strict=True):
        if not _same_value(wanted, found, decimals):
            return None
        if not _near(wanted, previous[0]) and not _near(found, previous[1]):
            rank += 1
        expected_ranks[expected_row] = actual_ranks[actual_row] = rank
        previous = wanted, found
    return _Pairing(position, tuple(expected_ranks), tuple(actual_ranks))


def _rows_fit(options: list[list[_Pairing]], chosen: tuple[_Pairing, ...] = ()) -> bool:
    """Cherche une colonne obtenue par colonne attendue, telle que les lignes soient les mêmes."""
    expected = Counter(zip(*(pairing.expected for pairing in chosen), strict=True))
    if expected != Counter(zip(*(pairing.actual for pairing in chosen), strict=True)):
        return False
    if len(chosen) == len(options):
        return True
    taken = {pairing.position for pairing in chosen}
    # Des colonnes identiques sont interchangeables : en essayer une seule évite une explosion.
    free = {(p.expected, p.actual): p for p in options[len(chosen)] if p.position not in taken}
    return any(_rows_fit(options, (*chosen, pairing)) for pairing in free.values())


def ways_to(number: float, tables: Sequence[Rows], decimals: int | None) -> set[Recipe]:
    """Les façons de lire ce nombre dans ces résultats, ou de l'en tirer de tête."""

    def gives(value: Any) -> bool:
        if not isinstance(value, int | float):  # un montant mis en forme par le SQL
            return bool(value and Prose(value).find(number))
        if decimals is not None:
            return _same_value(number, value, decimals)
        # Tant que la question n'impose rien : un autre arrondi, un pourcentage, des centimes.
        near = [
            n for n in (value, value * 100, value / 100) if math.isclose(n, number, rel_tol=0.1)
        ]
        pairs = [
            (a, b) for n in near for a, b in ((n, number), (number, n)) if isinstance(b, float)
        ]
        return number in near or any(Prose(f"{round(b, 9)}").find(a) for a, b in pairs)

    figures: dict[Recipe, Any] = {}
    for query, table in enumerate(tables):
        figures[query, "lignes"] = len(table)
        for index, column in enumerate(zip(*table, strict=True)):
            figures[query, index, "première"] = column[0]
            figures[query, index, "dernière"] = column[-1]
            if all(isinstance(cell, int | float) for cell in column):
                figures[query, index, "total"] = sum(column)
        # Une case se désigne aussi par une autre de sa ligne : « annulée » dans un GROUP BY.
        for label, index in permutations(range(len(table[0]) if table else 0), 2):
            if len({row[label] for row in table}) == len(table):
                figures |= {(query, index, label, row[label]): row[index] for row in table}
    operands = [(how, value) for how, value in figures.items() if isinstance(value, int | float)]
    for (left, a), (right, b) in permutations(operands[:MAX_OPERANDS], 2):
        results = {"+": a + b, "-": a - b, "*": a * b}
        results |= {"/": a / b, "part": 100 * a / b, "hausse": 100 * (a - b) / b} if b else {}
        figures |= {(left, name, right): value for name, value in results.items()}
    return {how for how, value in figures.items() if gives(value)}


_HEADER = re.compile(r"(?m)^\|.*\n\|[-:| ]+\n")
_LIST = re.compile(r"(?m)(?:^[^\w\s].*\n?)+")  # des puces, des émojis ou un tableau
_ROW_END = re.compile(r"\n|[.,;!?] | (?:et|and|puis|contre) ")


class Mentions:
    """Les valeurs d'une colonne, et les endroits où le texte les cite."""

    def __init__(self, prose: Prose, values: Sequence[Any], decimals: int | None = None) -> None:
        self.values = values
        found = {value: prose.find(value, decimals) for value in values if value is not None}
        # « Rock » n'est pas cité par « Rock And Roll », si les deux sont dans la colonne.
        outer, reached = set(), 0
        every = {span for spans in found.values() for span in spans}
        for start, end in sorted(every, key=lambda span: (span[0], -span[1])):
            if end > reached:
                outer.add((start, end))
                reached = end
        self.spans = {value: [s for s in spans if s in outer] for value, spans in found.items()}
        self.starts = sorted({span[0] for spans in self.spans.values() for span in spans})

    def missing(self) -> list[Any]:
        return [value for value, spans in self.spans.items() if not spans]

    def between(self, left: int, right: int) -> int:
        """Le nombre de valeurs citées entre deux positions, exclues."""
        return max(0, bisect_left(self.starts, right) - bisect_right(self.starts, left))


def misread(answer: Prose, rows: Rows, order_by: Sequence[int], columns: list[Mentions]) -> str:
    """Ce qui manque à la réponse : une valeur, son lien avec sa ligne, ou l'ordre."""
    if missing := [value for column in columns for value in column.missing()]:
        more = f" (et {plural(len(missing) - 1, 'autre valeur', 'autres valeurs')})"
        return f"la réponse ne dit pas {_show(missing[0])}{more if missing[1:] else ''}"
    if len(rows) == 1 or not columns:
        return ""
    # La colonne qui distingue le mieux les lignes sert de clé ; à égalité, plutôt un texte.
    keys = max(
        columns, key=lambda column: (len(set(column.values)), isinstance(column.values[0], str))
    )
    for column in columns:
        if column is not keys and (pair := misplaced(answer, keys, column)):
            return f"la réponse n'associe pas {_show(pair[1])} à {_show(pair[0])}"
    if not in_order(keys, [[row[index] for index in order_by] for row in rows]):
        return "la réponse ne donne pas les lignes dans l'ordre demandé"
    return ""


def misplaced(prose: Prose, keys: Mentions, column: Mentions) -> tuple[Any, Any] | None:
    """Un couple (clé, valeur) d'une même ligne que le texte sépare, ou None.

    >>> def swapped(text):
    ...     prose = Prose(text)
    ...     return misplaced(prose, Mentions(prose, ["Lyon", "Nice"]), Mentions(prose, [30, 18]))
    >>> swapped("30 clients à Lyon, 18 à Nice."), swapped("18 clients à Lyon, 30 à Nice.")
    (None, ('Nice', 18))
    """
    pairs = [pair for pair in zip(keys.values, column.values, strict=True) if None not in pair]
    ends = [0, *(found.end() for found in _ROW_END.finditer(prose.text)), len(prose.text) + 1]
    layouts = {pair: _layouts(ends, keys, column, *pair) for pair in pairs}
    # Une réponse garde la même disposition d'un bout à l'autre, sauf là où rien n'est ambigu.
    bound = {pair: found for pair, found in layouts.items() if "alone" not in found}
    every = sorted({layout for found in bound.values() for layout in found}) or [""]
    broken = [[pair for pair, found in bound.items() if layout not in found] for layout in every]
    fewest = min(broken, key=len)
    return fewest[0] if fewest else None


def in_order(keys: Mentions, ranks: Sequence[Any]) -> bool:
    """Les clés sont-elles citées dans l'ordre des lignes ? Celles de même rang sont libres."""
    reached = 0
    for _, tied in groupby(zip(ranks, keys.values, strict=True), key=lambda pair: pair[0]):
        later = [
            [start for start, _ in keys.spans[key] if start >= reached]
            for _, key in tied
            if key is not None
        ]
        if not all(later):
            return False
        reached = max((starts[0] for starts in later), default=reached)
    return True


def added_lines(prose: Prose, rows: Rows) -> Iterator[Prose]:
    """Dans une liste qui donne ces lignes une à une, celles qui leur ressemblent sans en être.

    >>> answer = Prose("- Lyon : 30\\n- Nice : 18\\n- Pau : 7")
    >>> [line.text for line in added_lines(answer, [["Lyon", 30], ["Nice", 18]])]
    ['pau : 7']
    """
    for block in _LIST.finditer(_HEADER.sub("", prose.text)):
        lines = [Prose(line[1:].strip("| ")) for line in dict.fromkeys(block[0].splitlines())]
        right = [line for line in lines if any(map(line.states, rows))]
        if len(right) < max(2, len(rows) - 1):
            continue
        longest = max(len(line.text) for line in right)
        for line in lines:
            alike = len(line.text) <= 1.5 * longest and bool(line.figures) == bool(right[0].figures)
            if alike and not any(map(line.states, rows)):
                yield line


def _layouts(ends: list[int], keys: Mentions, column: Mentions, key: Any, value: Any) -> set[str]:
    """Les dispositions dans lesquelles cette clé et cette valeur vont ensemble."""
    layouts, spans, width = set(), column.spans[value], len(keys.values)
    # Seules comptent les mentions de la valeur qui sont voisines de la clé.
    ranks = [(at, bisect_left(spans, (at, 0))) for at, _ in keys.spans[key]]
    pairs = [(at, near) for at, n in ranks for near, _ in spans[max(0, n - width) : n + width]]
    for at_key, at_value in pairs:
        left, right = sorted((at_key, at_value))
        side = "after" if at_key < at_value else "before"
        others = keys.between(left, right), column.between(left, right)
        # « Lyon et Nice : 18 chacune », « Lyon : 30 et 18 » : un seul des deux côtés est groupé.
        if 0 in others:
            layouts.add(side)
        # « Lyon, Nice et Pau : 30, 18 et 4 », ou un tableau couché : l'écart est partout le même.
        if sum(others) == len(keys.values) - 1:
            layouts.add(f"{side}, respectively")
        clause = bisect_right(ends, left)
        start, end = ends[clause - 1], ends[clause]
        alone = keys.between(start - 1, end) <= 1 and column.between(start - 1, end) <= 1
        if right < end and alone:
            layouts.add("alone")
    return layouts


def units_of(answer: Prose, number: float) -> set[str]:
    """Les unités qui suivent ce nombre, cité tel quel. Converti, il n'en a pas : « 43 % »."""
    cited = {(f.text, answer.unit_of(f)) for f in answer.figures if f.equals(number)}
    as_is = {text: Prose(re.sub("%|pour.*|^[-−]", "", text)).find(abs(number)) for text, _ in cited}
    return {unit if as_is[text] else "" for text, unit in cited}


def as_euros(answer: Prose, values: Sequence[Any]) -> Mentions | None:
    """Ces nombres, s'ils sont tous cités comme des montants cent fois plus petits."""
    amounts = [value / 100 for value in numbers(values)]
    said = len(amounts) == len(values) and all(MONEY.keys() & units_of(answer, n) for n in amounts)
    return Mentions(answer, amounts) if said else None


def is_renamed(answer: Prose, labels: Sequence[str]) -> bool:
    """Une liste qui ne reprend pas un seul mot des libellés les a peut-être traduits."""
    words = {word for label in labels for word in label.split() if len(word) > 2}
    return "\n" in answer.text.strip() and not any(map(answer.find, words))


def _show(cell: Any) -> str:
    return f"« {shorten(cell, 60)} »" if isinstance(cell, str) else f"{cell:.12g}".replace(".", ",")
