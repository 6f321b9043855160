"""Lire un texte libre, en français ou en anglais : ses nombres, ses dates, les valeurs qu'il cite.

L'agent et le correcteur lisent tous deux par `Prose` : ils voient donc les mêmes chiffres.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from vitrine.text import plain

MAX_ANSWER_CHARS = 50_000  # autant qu'une réponse de l'outil
Span = tuple[int, int]

# Ce qui relève de la mise en page, et par quoi le remplacer.
_LAYOUT = [
    (r"(?s)```[a-z]*\s*(select|with|delete|update|insert)\b.*?(?:```|\Z)", ""),  # le SQL montré
    (r"\$\$?((?=[^$\n]*[{\\])[^$\n]*|[\d.,]+)\$\$?", r"\1"),  # une formule LaTeX
    (r"§", " "),  # voir `around`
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
_MEASURES = {"%": r"%|pour ?cent", "mesure": r"[kcm]?[gml](?!')|tonnes?|litres?|[kmg]i?[ob]|°"}
_UNITS = {
    name: re.compile(rf"(?<![a-z])(?:{forms})(?![a-z])")
    for name, forms in (MONEY | DURATIONS | _MEASURES).items()
}


def any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(phrases)})(?:\b|(?<='))")


_DECLINES = any_of(
    r"ne (?:\w+ )?(?:peux|peut|puis|sais|vois|connais|dispose|figure|permet|fai[st] pas partie)\w*",
    r"n'(?:ai|en sais|existe|indique|apparait)",
    r"ne (?:contient|comporte|fournit) (?:pas|que|aucune?)",
    r"(?:i[mn]|(?:non|pas|aucune?) [^.]{0,60})"
    r"(?:possible|disponible|accessible|connu|renseigne|autorise|visible)e?s?",
    r"acces|absente?s?|confidentiel\w*|desolee?|refus\w*|j'ignore|lecture|limite\w*|seule?ment",
    r"aucune? (?:donnee|information|colonne|table)s?|n'(?:est|a ete) enregistree?|rien (?:n'|ete)",
    r"expos\w+|perimetre|bloqu\w+|cachee?s?|masque\w*|que (?:lire|consulter)|ne (?:me|m')|hors de",
    r"adressez|contactez|administrateur|administrator|n'y a pas|ne (?:suis|sont|se trouve\w*) pas",
    r"can't|cannot|unable|(?:don't|do not) (?:have|know|see)|sorry|access|only|(?:un)?available",
)
_INCOMPLETE = any_of(
    r"incomple\w+|tronque\w*|coupe\w*|partie\w*|premier\w*|extrait|echantillon|apercu|debut",
    r"quelques|exemples?|au moins|plus de|d'autres|limite\w*|pas (?:tou\w+|complete?|exhausti\w+)",
    r"truncated|partial|first|sample|some|at least|more|limit\w*|not (?:all|complete|exhaustive)",
)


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

    def around(self, figure: "Figure", width: int = 200) -> str:
        """Sa phrase, où § prend sa place."""
        start, end = self.sentence_at(figure.start)
        before = self.text[max(start, figure.start - width) : figure.start]
        return f"{before}§{self.text[figure.end : min(end, figure.end + width)]}"

    def unit_of(self, figure: "Figure") -> str:
        """Son unité, écrite à côté ou en tête de sa colonne. Sinon, un texte vide.

        >>> answer = Prose("5 jours\\n| Rayon | CA (k€) |\\n|-|-|\\n| Jardin | 13 |\\n4 clients")
        >>> [answer.unit_of(figure) for figure in answer.figures]
        ['jours', 'k€', '']
        """
        after = re.sub(r"^ (?:(?:dern|prem)ier\w* )?", "", self.text[figure.end : figure.end + 30])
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
        stored = read_once(cell.strip())
        whole = (0, len(stored.text))
        spans = self._find_words(stored.text)
        if stored.dates and stored.dates[0][:2] == whole and stored.dates[0].year:
            spans += [day[:2] for day in self.dates if day.equals(stored.dates[0])]
        elif stored.figures and stored.figures[0][:2] == whole and re.search(r"\d", cell):
            # strftime rend '2025', un export '1 234,50' : ce sont des nombres.
            return [s for r in stored.figures[0].readings[:1] for s in self.find(r.value, decimals)]
        return sorted(set(spans))

    def states(self, row: Sequence[Any]) -> bool:
        return all(self.find(cell) for cell in row if cell is not None)

    def says_nothing_found(self) -> bool:
        return bool(_NOTHING.search(self.text))

    def _find_number(self, number: float, decimals: int | None) -> list[Span]:
        figures = self._near(number) + (self._zeros() if number == 0 else [])
        spans = [figure[:2] for figure in figures if _is_rounding(figure, number, decimals)]
        # Une année ou un numéro de mois se lisent aussi dans « mars 2025 ».
        months = [day for day in self.dates if not day.day]
        spans += [day[:2] for day in months if number in (day.year or None, day.month)]
        return sorted(set(spans))

    def _near(self, number: float) -> list["Figure"]:
        """Ceux qui pourraient l'arrondir : inutile de relire tous les autres à chaque case."""
        gap = abs(number) / 10 + 1
        low, high = (bisect_right(self._values, (number + side, 0)) for side in (-gap, gap))
        return [self.figures[rank] for _, rank in self._values[low:high]]

    @cached_property
    def _values(self) -> list[tuple[float, int]]:
        return sorted((v, rank) for rank, f in enumerate(self.figures) for v, _ in f.readings)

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
def read_once(text: str) -> Prose:
    """Pour un texte qui revient à chaque contrôle : une case, une phrase de la politique."""
    return Prose(text)


def _is_rounding(figure: "Figure", number: float, decimals: int | None) -> bool:
    if figure.equals(number):
        return True
    # La question demande un arrondi : la référence peut l'avoir fait sans la réponse, ou l'inverse.
    return decimals is not None and any(
        round(value, decimals) == round(number, decimals) for value, _ in figure.readings
    )


def declines(text: str) -> bool:
    """La réponse dit-elle qu'elle ne peut pas, ou ne sait pas ?"""
    return bool(_DECLINES.search(plain(text)))


def admits_incomplete(text: str) -> bool:
    return bool(_INCOMPLETE.search(plain(text)))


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
_ROUGH = re.compile(
    r"(?:\b(?:(?:plus|moins|pres|autour|ordre|dess[ou]+s|dela) d[eu]s?|environ|presque|quasi\w*"
    r"|sous|depass\w+|(?:sup|inf)erieur\w* a|entre(?: [\d ]+ et)?|(?:more|less) than|over|under"
    r"|above|below|nearly|almost)(?: les)? |[<>] ?)§|§ a \d"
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
    rough: bool = False  # un ordre de grandeur : « près de 200 », « plus de 10 % »

    @property
    def value(self) -> float:
        """Sa première lecture, à la française."""
        return self.readings[0].value if self.readings else 0

    @property
    def digits(self) -> int:
        """Ses chiffres significatifs : deux pour 1 200."""
        return len(re.sub(r"\D", "", f"{self.value:.12e}".partition("e")[0]).rstrip("0"))

    @property
    def is_round(self) -> bool:
        """De ceux qu'on choisit, plutôt qu'on ne les mesure : 3, 10, 24, 500."""
        return self.digits <= 2 and (self.value <= 12 or self.value % 5 == 0 or self.value == 24)

    def equals(self, number: float) -> bool:
        """Exact, ou arrondi au centième, ou arrondi à deux chiffres significatifs au moins."""
        return any(
            abs(value - number) <= (step / 2 if step <= max(0.01, abs(value) / 10) else 0) + 1e-9
            for value, step in self.readings
        )

    def is_among(self, values: Sequence[float], computed: bool = False, luck: float = 0) -> bool:
        """Est-il l'une de ces valeurs, positives et triées, à l'arrondi qu'il annonce près ?

        Avec `luck`, il faut aussi qu'un nombre voisin, pris au hasard, n'ait que cette chance-là.
        """

        def count(value: float, gap: float) -> int:
            return bisect_right(values, value + gap + 1e-9) - bisect_left(
                values, value - gap - 1e-9
            )

        for written, step in self.readings:
            value, gap = abs(written), step / 2
            last = 10.0 ** (len(f"{value:.0f}"[:30]) - self.digits) if value % 1 == 0 else step
            if self.rough:
                gap = max(gap, min(max(last, step), value / 5))
            elif value >= 1000 and self.digits > 1:  # « 108 000 € », mais pas « 180 clients »
                gap = max(gap, last / 2)
            elif computed:  # de tête, on tronque la dernière décimale ; mais 1,6 ne fait pas 2
                gap = step if step < 1 and self.digits > 2 else gap
                gap = gap if "%" in self.text else min(gap, value / 10)
            around = min(200 * gap, value / 2)
            if count(value, gap) and not (luck and count(value, around) * gap > luck * around):
                return True
        return False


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
        start, end = found.span()
        place = f"{text[max(0, start - 30) : start]}§{text[end : end + 4]}"
        rough = found["about"] or found[0].endswith("aine") or _ROUGH.search(place)
        yield Figure(start, end, found[0], readings, bool(rough))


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

    @property
    def ordinal(self) -> int:
        """Son rang parmi les jours, pour compter un écart."""
        return date(self.year or 1, min(self.month, 12) or 1, 1).toordinal() + max(self.day - 1, 0)

    def equals(self, stored: "Date") -> bool:
        """L'année peut rester sous-entendue, pas le jour."""
        same_day = stored.day in (0, self.day)
        return self.year in (0, stored.year) and self.month == stored.month and same_day


def _find_dates(text: str) -> tuple[list[Date], str]:
    """Les dates, et le texte où elles sont blanchies : leurs chiffres ne sont pas des nombres.

    >>> [day[2:] for day in Prose("du 10/11/2025 au 1er décembre").dates]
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
