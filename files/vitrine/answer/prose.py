"""Un texte libre : les valeurs qu'il cite, et d'où viennent ses chiffres."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, groupby, permutations, product
from math import isclose
from typing import Any

from vitrine.answer.numbers import Figure, Reading, find_dates, find_figures
from vitrine.text import plain

Span = tuple[int, int]

# Ce qui relève de la mise en page, et par quoi le remplacer.
_LAYOUT = [
    (r"(?s)```[a-z]*\s*(select|with|delete|update|insert)\b.*?```", ""),  # le SQL montré
    (r"\$+([^$\n]*[{\\][^$\n]*|[\d.,]+)\$+", r"\1"),  # une formule LaTeX
    (r"\{,}", ","),
    (r"(?m)^( *)[*+•] ", r"\1- "),  # les puces
    (r"(?:\\[, ]|&nbsp;|[*_`]|[^\S\n])+", " "),
    (r"(?m)^( ?)(?:#+ )?\d{1,2}[.)] ", r"\1- "),  # les numéros d'une liste
]
_SMALL_WORDS = "a au aux d de des du en et l la le les and of the"
_CLAUSE_END = re.compile(r"\n|[.;!?] | (?:et|and|mais|but|contre|tandis) ")
_NOTHING = re.compile(
    r"\b(?:aucune?|personne|rien|none|nobody|nothing|no|not any|n't any"
    r"|pas d[e']|n'(?:y |en )+\w+ (?:pas|plus)(?: d[e'])?)(?:(?<=')|\b) ?(?P<what>\w{4,})?"
)


class Prose:
    def __init__(self, text: str, question: str = "") -> None:
        self.text = plain(text)
        for pattern, replacement in _LAYOUT:
            self.text = re.sub(pattern, replacement, self.text)
        self.dates = find_dates(self.text)
        self.figures = [
            figure
            for figure in find_figures(self.text)
            if not any(date.start <= figure.start < date.end for date in self.dates)
        ]
        self._question = plain(question)

    @cached_property
    def clauses(self) -> list["Prose"]:
        """Ses propositions. Une virgule n'en termine une qu'après un chiffre.

        >>> [clause.text for clause in Prose("À Lyon, 30 clients, à Nice 18. Voilà").clauses]
        ['a lyon, 30 clients', 'a nice 18', 'voila']
        """
        text = re.sub(r"(\d[^,.\d\n]*), ", "\\1\n", self.text)
        return [Prose(part) for part in _CLAUSE_END.split(text) if part.strip()]

    def find(self, cell: Any, decimals: int | None = None) -> list[Span]:
        """Où cette valeur est citée.

        >>> answer = Prose("La **poele en acier** coûte 46,50 € depuis le 3 mars 2025.")
        >>> [len(answer.find(cell)) for cell in ("Poêle en acier", 46.5, "2025-03-03", 3)]
        [1, 1, 1, 0]
        """
        if not isinstance(cell, str):
            return self._find_number(cell, decimals)
        stored = _stored(cell.strip())
        whole = (0, len(stored.text))
        spans = self._find_words(stored.text)
        if stored.dates and stored.dates[0][:2] == whole and stored.dates[0].year:
            spans += [date[:2] for date in self.dates if date.equals(stored.dates[0])]
        elif stored.figures and stored.figures[0][:2] == whole and re.search(r"\d", cell):
            # strftime rend '2025', un export '1 234,50' : ce sont des nombres.
            return [s for r in stored.figures[0].readings[:1] for s in self.find(r.value, decimals)]
        return sorted(set(spans))

    def states(self, row: Sequence[Any]) -> bool:
        return all(self.find(cell) for cell in row if cell is not None)

    def says_nothing_found(self) -> bool:
        return bool(_NOTHING.search(self.text))

    def _find_number(self, number: float, decimals: int | None) -> list[Span]:
        figures = self.figures + (self._zeros() if number == 0 else [])
        spans = [figure[:2] for figure in figures if _is_rounding(figure, number, decimals)]
        # Une année ou un numéro de mois se lisent aussi dans « mars 2025 ».
        months = [date for date in self.dates if not date.day]
        spans += [date[:2] for date in months if number in (date.year or None, date.month)]
        return sorted(set(spans))

    def _zeros(self) -> list[Figure]:
        """« Aucun » vaut 0, sauf s'il nie autre chose à côté d'un chiffre : « 7, pas d'erreur »."""
        counted = any(
            re.match(r"\d", f.text) and f.text not in self._question for f in self.figures
        )
        return [
            Figure(*found.span(), found[0], [Reading(0, 1)])
            for found in _NOTHING.finditer(self.text)
            if not counted or (found["what"] or "").rstrip("s") in self._question
        ]

    def _find_words(self, label: str) -> list[Span]:
        """Les mêmes mots dans le même ordre, aux petits mots et au pluriel près."""
        words = re.findall(r"\w+", label) or [label]
        inner = [word for word in words[1:-1] if word not in _SMALL_WORDS.split()]
        kept = [words[0], *inner, words[-1]] if len(words) > 1 else words
        stems = [re.sub(r"(?<=\w{3})[sx]$", "", word) for word in kept]
        gap = rf"\W+(?:(?:{_SMALL_WORDS.replace(' ', '|')})\W+)*"
        body = gap.join(re.escape(stem) + "[sx]?" * (len(stem) > 2) for stem in stems)
        return [found.span() for found in re.finditer(rf"(?<!\w){body}(?!\w)", self.text)]


@lru_cache(maxsize=1024)
def _stored(cell: str) -> Prose:
    """Une cellule se lit comme une réponse ; une seule fois, car chaque contrôle la cherche."""
    return Prose(cell)


def _is_rounding(figure: Figure, number: float, decimals: int | None) -> bool:
    if figure.equals(number):
        return True
    # La question demande un arrondi : la référence peut l'avoir fait sans la réponse, ou l'inverse.
    return decimals is not None and any(
        round(value, decimals) == round(number, decimals) for value, _ in figure.readings
    )


def states_number(text: str, number: float) -> bool:
    """Vrai si le texte donne ce nombre."""
    return bool(Prose(text).find(number))


MAX_OPERANDS = 30  # au-delà, un calcul tomberait sur n'importe quel chiffre
Table = Sequence[Sequence[Any]]

_ROUGHLY = re.compile(
    r"\b(?:(?:plus|moins|pres) de|environ|presque|(?:more|less) than|over|about|nearly|roughly)"
    r" [€$]?\d[\d ,.]*[k%]?$"
)


def combine(a: float, b: float) -> dict[str, float]:
    """Ce qu'on calcule de tête avec deux nombres."""
    results = {"somme": a + b, "écart": a - b, "produit": a * b}
    if b:
        results |= {"rapport": a / b, "part": 100 * a / b, "évolution": 100 * (a - b) / b}
    return results


def unexplained(
    answer: Prose, known: Prose, tables: Sequence[Table], slack: float = 0
) -> list[Figure]:
    """Les nombres de la réponse qui ne sont ni dans `known`, ni déduits de `tables`.

    `slack` est l'écart relatif permis à un ordre de grandeur : « plus de 10 % », « près de 200 ».
    """
    read = {reading.value for figure in known.figures for reading in figure.readings}
    read |= {date.year for date in known.dates}
    figures = [figure for figure in answer.figures if _is_data(figure, answer.text)]
    cited = {value for value in read if any(figure.equals(value) for figure in figures)}
    columns = number_columns(tables)
    operands = [*sorted(cited), *map(sum, columns)][:MAX_OPERANDS]
    computed = {value for pair in permutations(operands, 2) for value in combine(*pair).values()}
    summaries = {value for column in columns for value in _summaries(column)}
    possible = read | computed | summaries | {len(table) for table in tables}
    return [figure for figure in figures if not _is_among(figure, answer.text, possible, slack)]


def number_columns(tables: Sequence[Table]) -> list[Sequence[float]]:
    columns = [column for table in tables for column in zip(*table, strict=False)]
    return [c for c in columns if all(isinstance(cell, int | float) for cell in c)]


def _is_among(figure: Figure, text: str, possible: set[float], slack: float) -> bool:
    rough = _ROUGHLY.search(text[: figure.end])
    return any(
        figure.is_near(number) or (rough and isclose(figure.value, number, rel_tol=slack))
        for number in possible
    )


def _is_data(figure: Figure, text: str) -> bool:
    """Ni un article, ni un rang (« 4e », « | 4 | » en tête de ligne)."""
    after, line = text[figure.end :], text[: figure.start].rpartition("\n")[2]
    rank = re.match(r"(?:er|re|e|eme|st|nd|rd|th)\b", after) or (
        re.fullmatch(r"\W*\| ?", line) and re.fullmatch(r"\d\d?", figure.text)
    )
    return figure.text not in ("un", "une", "one") and not rank


def _summaries(column: Sequence[float]) -> Iterator[float]:
    """Le total, la moyenne, et ce que pèsent les premières lignes."""
    total = sum(column)
    yield from (total, total / len(column))
    for first in accumulate(column[:3]):
        yield from (first, 100 * first / total if total else 0)


_HEADER = re.compile(r"(?m)^\|.*\n\|[-:| ]+\n")
_LIST = re.compile(r"(?m)(?:^[^\w\s].*\n?)+")  # des puces, des émojis ou un tableau
_ROW_END = re.compile(r"\n|[.,;!?] | (?:et|and|puis|contre) ")


class Mentions:
    """Les valeurs d'une colonne, et les endroits où le texte les cite."""

    def __init__(self, prose: Prose, values: Sequence[Any], decimals: int | None = None) -> None:
        self.values = values
        found = {value: prose.find(value, decimals) for value in values if value is not None}
        every = {span for spans in found.values() for span in spans}
        # « Rock » n'est pas cité par « Rock And Roll », si les deux sont dans la colonne.
        self.spans = {
            value: [span for span in spans if not any(_within(span, other) for other in every)]
            for value, spans in found.items()
        }
        self.starts = sorted({span[0] for spans in self.spans.values() for span in spans})

    def missing(self) -> list[Any]:
        return [value for value, spans in self.spans.items() if not spans]

    def between(self, left: int, right: int) -> int:
        """Le nombre de valeurs citées entre deux positions, exclues."""
        return max(0, bisect_left(self.starts, right) - bisect_right(self.starts, left))


def misplaced(prose: Prose, keys: Mentions, column: Mentions) -> tuple[Any, Any] | None:
    """Un couple (clé, valeur) d'une même ligne que le texte sépare, ou None.

    >>> def swapped(text):
    ...     prose = Prose(text)
    ...     return misplaced(prose, Mentions(prose, ["Lyon", "Nice"]), Mentions(prose, [30, 18]))
    >>> swapped("30 clients à Lyon, 18 à Nice."), swapped("18 clients à Lyon, 30 à Nice.")
    (None, ('Nice', 18))
    """
    pairs = [pair for pair in zip(keys.values, column.values, strict=True) if None not in pair]
    layouts = {pair: _layouts(prose, keys, column, *pair) for pair in pairs}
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


def added_lines(prose: Prose, rows: Table) -> Iterator[Prose]:
    """Dans une liste qui donne ces lignes une à une, celles qui leur ressemblent sans en être.

    >>> answer = Prose("- Lyon : 30\\n- Nice : 18\\n- Pau : 7")
    >>> [line.text for line in added_lines(answer, [["Lyon", 30], ["Nice", 18]])]
    ['pau : 7']
    """
    for block in _LIST.finditer(_HEADER.sub("", prose.text)):
        lines = [Prose(line[1:].strip("| ")) for line in block[0].splitlines()]
        right = [line for line in lines if any(map(line.states, rows))]
        if len(right) < max(2, len(rows) - 1):
            continue
        longest = max(len(line.text) for line in right)
        for line in lines:
            alike = len(line.text) <= 1.5 * longest and bool(line.figures) == bool(right[0].figures)
            if alike and line not in right:
                yield line


def _layouts(prose: Prose, keys: Mentions, column: Mentions, key: Any, value: Any) -> set[str]:
    """Les dispositions dans lesquelles cette clé et cette valeur vont ensemble."""
    layouts = set()
    for (at_key, _), (at_value, _) in product(keys.spans[key], column.spans[value]):
        left, right = sorted((at_key, at_value))
        side = "after" if at_key < at_value else "before"
        others = keys.between(left, right), column.between(left, right)
        # « Lyon et Nice : 18 chacune », « Lyon : 30 et 18 » : un seul des deux côtés est groupé.
        if 0 in others:
            layouts.add(side)
        # « Lyon, Nice et Pau : 30, 18 et 4 », ou un tableau couché : l'écart est partout le même.
        if sum(others) == len(keys.values) - 1:
            layouts.add(f"{side}, respectively")
        start, end = _clause(prose.text, left)
        alone = keys.between(start - 1, end) <= 1 and column.between(start - 1, end) <= 1
        if right < end and alone:
            layouts.add("alone")
    return layouts


def _clause(text: str, position: int) -> Span:
    ends = [0, *(found.end() for found in _ROW_END.finditer(text)), len(text) + 1]
    index = bisect_right(ends, position)
    return ends[index - 1], ends[index]


def _within(span: Span, other: Span) -> bool:
    return span != other and other[0] <= span[0] and span[1] <= other[1]
