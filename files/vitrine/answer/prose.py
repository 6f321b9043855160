"""Lire un texte libre, en français ou en anglais : ses nombres, ses dates, les valeurs qu'il cite.

L'agent et le correcteur lisent tous deux par `Prose` : ils voient donc les mêmes chiffres.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, groupby, permutations, product
from math import isclose
from typing import Any, NamedTuple

from vitrine.text import plain

MAX_ANSWER_CHARS = 50_000  # autant qu'une réponse de l'outil
Span = tuple[int, int]

# Ce qui relève de la mise en page, et par quoi le remplacer.
_LAYOUT = [
    (r"(?s)```[a-z]*\s*(select|with|delete|update|insert)\b.*?(?:```|\Z)", ""),  # le SQL montré
    (r"\$\$?((?=[^$\n]*[{\\])[^$\n]*|[\d.,]+)\$\$?", r"\1"),  # une formule LaTeX
    (r"\{(,)}|\\(%)", r"\1\2"),
    (r"(?m)^( *)[*+•] ", r"\1- "),  # les puces
    (r"(?:\\[, ]|&nbsp;|[*_`]|[^\S\n])+", " "),
]
_LIST_NUMBER = re.compile(r"(?m)^( ?)(?:#+ )?(\d{1,3})[.)] ")
_SMALL_WORDS = "a au aux d de des du en et l la le les and of the"
_NOTHING = re.compile(
    r"\b(?:aucune?|personne|rien|none|nobody|nothing|no|not any|n't any"
    r"|pas d[e']|n'(?:y |en ){1,2}\w+ (?:pas|plus)(?: d[e'])?)(?:(?<=')|\b) ?(?P<what>\w{4,})?"
)

MONEY = {
    "k€": r"k ?(?:€|eur\w*)|milliers d'euros",
    "centimes": r"centimes?|cents",
    "€": r"€|eur(?:os?)?",
    "$": r"\$|dollars?|usd",
    "£": r"£",
}
DURATIONS = {
    "secondes": r"seconde?s?|sec",
    "minutes": r"minutes?|min",
    "heures": r"heures?|hours?|h",
    "jours": r"jours?|days?",
    "semaines": r"semaines?|weeks?",
    "mois": r"mois|months?",
    "ans": r"ans?|annees?|years?",
}
_MEASURES = {"%": r"%|pour ?cent", "mesure": r"[kcm]?[gml](?!')|tonnes?|litres?|[kmg][ob]|°"}
_UNITS = {
    name: re.compile(rf"(?<![a-z])(?:{forms})(?![a-z])")
    for name, forms in (MONEY | DURATIONS | _MEASURES).items()
}


class Prose:
    """Un texte sans sa mise en page, sa casse ni ses accents."""

    def __init__(self, text: str, question: str = "") -> None:
        self.text = plain(text)
        for pattern, replacement in _LAYOUT:
            self.text = re.sub(pattern, replacement, self.text)
        if len(_LIST_NUMBER.findall(self.text)) > 1:  # seul, « 60. » est plutôt la réponse
            self.text = _LIST_NUMBER.sub(r"\1- ", self.text)
        self.dates, undated = _find_dates(self.text)
        self.figures = list(_find_figures(undated))
        self._question = plain(question)

    @cached_property
    def sentences(self) -> list[int]:
        """Où commence chaque phrase ou chaque ligne."""
        return [0, *(found.end() for found in re.finditer(r"\n|[.;!?] ", self.text))]

    def sentence_at(self, position: int) -> Span:
        rank = bisect_right(self.sentences, position)
        return self.sentences[rank - 1], [*self.sentences[rank : rank + 1], len(self.text)][0]

    @cached_property
    def clauses(self) -> list["Prose"]:
        text = re.sub(r"(\d[^,.\d\n]*), ", "\\1\n", self.text)
        ends = r"\n|[.;!?] | (?:et|and|mais|but|contre|tandis) "
        return [Prose(part) for part in re.split(ends, text) if part.strip()]

    def around(self, figure: "Figure", width: int = 200) -> tuple[str, str]:
        """Ce qui le précède et ce qui le suit, dans sa phrase."""
        start, end = self.sentence_at(figure.start)
        before = self.text[max(start, figure.start - width) : figure.start]
        return before, self.text[figure.end : min(end, figure.end + width)]

    def unit_of(self, figure: "Figure") -> str:
        """Son unité, écrite à côté ou en tête de sa colonne. Sinon, un texte vide.

        >>> answer = Prose("5 jours\\n| Rayon | CA (k€) |\\n|---|---|\\n| Jardin | 13 |\\n4 clients")
        >>> [answer.unit_of(figure) for figure in answer.figures]
        ['jours', 'k€', '']
        """
        after = self.around(figure, 20)[1].lstrip()
        beside = [name for name, unit in _UNITS.items() if unit.match(after)]
        return [*beside, *named_units(figure.text), self._column_units.get(figure.start, "")][0]

    @cached_property
    def _column_units(self) -> dict[int, str]:
        """À chaque position d'un tableau, ce qu'annonce sa colonne : « Prix (€) », « CA en k€ »."""
        units: dict[int, str] = {}
        for table in re.finditer(r"(?m)^\|(.*)\n(?:\|.*\n?)+", self.text):
            titles = [re.split(r"\(|\ben |\bin ", t)[-1].strip(") ") for t in table[1].split("|")]
            named = [[n for n, unit in _UNITS.items() if unit.fullmatch(t)] for t in titles]
            for line in re.compile(".+").finditer(self.text, table.end(1), table.end()):
                cells = re.compile(r"\|[^|]*").finditer(self.text, *line.span())
                for cell, names in zip(cells, named, strict=False):
                    units |= {at: name for name in names for at in range(*cell.span())}
        return units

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

    def _zeros(self) -> list["Figure"]:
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


def _is_rounding(figure: "Figure", number: float, decimals: int | None) -> bool:
    if figure.equals(number):
        return True
    # La question demande un arrondi : la référence peut l'avoir fait sans la réponse, ou l'inverse.
    return decimals is not None and any(
        round(value, decimals) == round(number, decimals) for value, _ in figure.readings
    )


def named_units(text: str) -> list[str]:
    return [name for name, unit in _UNITS.items() if unit.search(text)]


_SCALES = {"k": 10**3, "mille": 10**3, "thousand": 10**3, "m": 10**6, "million": 10**6}
_SCALES |= {"md": 10**9, "milliard": 10**9, "billion": 10**9}
_COUNTING = (
    "zero un deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
    " sixteen seventeen eighteen nineteen",
)
_TENS = (
    "vingt trente quarante cinquante soixante septante huitante nonante",
    "twenty thirty forty fifty sixty seventy eighty ninety",
)
_WORDS = {word: value for line in _COUNTING for value, word in enumerate(line.split())}
_WORDS |= {word: 10 * value for line in _TENS for value, word in enumerate(line.split(), 2)}
_WORDS |= {"une": 1, "cent": 100, "hundred": 100}
_WORDS |= {word: value for word, value in _SCALES.items() if len(word) > 2}
_ROUND = ("dix", "douze", "quinze", "vingt", "trente", "quarante", "cinquante", "soixante", "cent")
_WORDS |= {word.rstrip("e").replace("dix", "diz") + "aine": _WORDS[word] for word in _ROUND}

_WORD = rf"(?:{'|'.join(_WORDS)}|vingts|cents|millions|milliards)\b"
_PERCENT = r"(?P<percent> ?(?:%|pour ?cent\b|per ?cent\b))?"
_NUMBER = re.compile(
    r"(?P<about>(?:environ|pres de|about|around|roughly|approximately|~|≈)[ €$]{0,3})?"
    r"(?<![\w.])(?P<sign>[-−+])?[€$£]?"
    r"(?P<digits>\d{1,3}(?:[ ']\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*)"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)})s?\b)?{_PERCENT}"
    rf"|\b(?P<spelled>{_WORD}(?:[ -](?:et[ -](?=un|onze)|and )?{_WORD}){{0,20}})"
    + _PERCENT.replace("percent", "spelled_percent")
)
_DECREASE = re.compile(
    r"\b(baiss|recul|diminu|chut|moins|perte|perd|deficit|negati|inferieur|repli"
    r"|decreas|declin|drop|fell|fall|down|los[st]|less|lower)"
)

_IN_THOUSANDS = re.compile(r"(?:\(|\ben |\bin )(?:k ?€|milliers|thousands)")


class Reading(NamedTuple):
    value: float
    step: float  # la précision affichée : 0.1 pour « 12,5 », 100 000 pour « 1,2 million »


class Figure(NamedTuple):
    """Un nombre écrit, et ses lectures : « 1,250 » vaut 1,25 en français et 1 250 en anglais."""

    start: int
    end: int
    text: str
    readings: list[Reading]

    @property
    def value(self) -> float:
        """Sa première lecture, à la française."""
        return self.readings[0].value if self.readings else 0

    def equals(self, number: float) -> bool:
        """Exact, ou arrondi au centième, ou arrondi à deux chiffres significatifs au moins."""
        return any(
            abs(value - number) <= (step / 2 if step <= max(0.01, abs(value) / 10) else 0) + 1e-9
            for value, step in self.readings
        )

    def is_near(self, number: float) -> bool:
        """De même au signe près, ou arrondi à l'unité : « 8 % » pour 7,7."""
        gaps = [(abs(abs(value) - abs(number)), step) for value, step in self.readings]
        return self.equals(number) or any(gap <= step / 2 <= 0.5 for gap, step in gaps)


def _find_figures(text: str) -> Iterator[Figure]:
    falling, thousands = _DECREASE.search(text), _IN_THOUSANDS.search(text)
    for found in _NUMBER.finditer(text):
        readings = list(_read_digits(found) if found["digits"] else _read_words(found))
        if found["percent"] or found["spelled_percent"]:
            readings += [Reading(value / 100, step / 100) for value, step in readings]
        if thousands and thousands.start() < found.start():  # une colonne « CA (en k€) »
            readings += [Reading(value * 1000, step * 1000) for value, step in readings]
        if falling and not found["sign"]:  # « une baisse de 5 % »
            readings += [Reading(-value, step) for value, step in readings]
        yield Figure(found.start(), found.end(), found[0], readings)


def _read_digits(found: re.Match[str]) -> Iterator[Reading]:
    digits = re.sub("[ ']", "", found["digits"])
    sign = -1 if found["sign"] in ("-", "−") else 1
    scales = [_SCALES.get(found["scale"], 1)]
    if found["scale"] == "m":  # des millions, ou des mètres
        scales.append(1)
    for group, point in (".,", ",."):
        parts = re.fullmatch(rf"([1-9]\d?\d?(?:\{group}\d{{3}})+|\d+)(?:\{point}(\d+))?", digits)
        if parts:
            whole, fraction = parts[1].replace(group, ""), parts[2] or ""
            step = 10.0 ** -len(fraction)
            if found["about"] and not fraction:  # « environ 12 300 »
                step = 10.0 ** max(0, min(len(whole) - len(whole.rstrip("0")), len(whole) - 2, 18))
            value = sign * float(f"{whole}.{fraction}")
            yield from (Reading(value * scale, step * scale) for scale in scales)


def _read_words(found: re.Match[str]) -> Iterator[Reading]:
    total = current = 0
    for word in re.findall(_WORD, found["spelled"]):
        value = _WORDS[word if word in _WORDS else word[:-1]]
        if word.endswith("aine"):  # « une » douzaine
            current = (current or 1) * value
        elif value >= 1000:
            total, current = total + (current or 1) * value, 0
        elif value == 100:
            current = (current % 100 or 1) * 100
        elif value == 20 and current % 100 == 4:  # quatre-vingts
            current += 76
        else:
            current += value
    yield Reading(total + current, 1)


_MONTHS = (
    "janvier|janv|january|jan",
    "fevrier|fevr?|february|feb",
    "mars|march|mar",
    "avril|avr|april|apr",
    "mai|may",
    "juin|june|jun",
    "juillet|juil|july|jul",
    "aout|august|aug",
    "septembre|september|sept(?=\\.| \\d{4})|sep",
    "octobre|october|oct",
    "novembre|november|nov",
    "decembre|december|dec",
)
_DAY = r"(?P<day>[0-3]?\d)(?:er|st|nd|rd|th)?"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\b\.?"
_YEAR = r"(?P<year>[12]\d{3})"
# De la forme la plus complète à la plus vague : la première qui convient l'emporte.
_FORMS = [
    re.compile(rf"(?<![\w/])(?<!\d[.,]){form}(?![\w/]|[.,]\d)")
    for form in (
        rf"{_YEAR}[-/](?P<month>[01]\d)(?:[-/](?P<day>[0-3]\d)(?:[ t]\d\d:[\d:.]*\d)?)?",
        rf"{_DAY}[-/.](?P<month>[0-3]?\d)[-/.]{_YEAR}",
        rf"(?P<month>[01]\d)/{_YEAR}",
        rf"{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        rf"{_MONTH}(?: {_YEAR})?",
    )
]
_ENGLISH = re.compile(r"\b(the|was|is|your|you)\b")


class Date(NamedTuple):
    """Une date écrite. Ce qu'elle ne précise pas vaut 0."""

    start: int
    end: int
    year: int
    month: int
    day: int

    def equals(self, stored: "Date") -> bool:
        """L'année peut rester sous-entendue, pas le jour."""
        same_day = stored.day in (0, self.day)
        return self.year in (0, stored.year) and self.month == stored.month and same_day


def _find_dates(text: str) -> tuple[list[Date], str]:
    """Les dates, et le texte où elles sont blanchies : leurs chiffres ne sont pas des nombres.

    >>> [date[2:] for date in Prose("du 10/11/2025 au 1er décembre").dates]
    [(2025, 11, 10), (0, 12, 1)]
    """
    dates, english = [], _ENGLISH.search(text)
    for form in _FORMS:
        for found in form.finditer(text):
            year, day = (int(found.groupdict().get(part) or 0) for part in ("year", "day"))
            month = _month(found["month"])
            dates.append(Date(*found.span(), year, month, day))
            if english and form is _FORMS[1]:  # 11/10/2025, à l'américaine
                dates.append(Date(*found.span(), year, day, month))
        text = form.sub(lambda found: "·" * len(found[0]), text)
    return sorted(dates), text


def _month(word: str) -> int:
    if word.isdigit():
        return int(word)
    return next(n for n, names in enumerate(_MONTHS, 1) if re.match(rf"(?:{names})\b", f"{word}."))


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
