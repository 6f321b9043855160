"""Les nombres et les dates d'un texte, à la française ou à l'anglaise."""

import re
from collections.abc import Iterator
from typing import NamedTuple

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

_WORD = rf"(?:{'|'.join(_WORDS)}|vingts|cents|millions|milliards)\b"
_PERCENT = r"(?P<percent> ?(?:%|pour ?cent\b|per ?cent\b))?"
_NUMBER = re.compile(
    r"(?P<about>(?:environ|pres de|about|around|roughly|approximately|~|≈)[ €$]*)?"
    r"(?<![\w.])(?P<sign>[-−+])?[€$£]?"
    r"(?P<digits>\d{1,3}(?:[ ']\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*)"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)})s?\b)?{_PERCENT}"
    rf"|\b(?P<spelled>{_WORD}(?:[ -](?:et[ -](?=un|onze)|and )?{_WORD})*)"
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


def find_figures(text: str) -> list[Figure]:
    """Les nombres d'un texte déjà passé par `plain`.

    >>> [figure.equals(1250.4) for figure in find_figures("1 250,40 € pour trois clients")]
    [True, False]
    """
    figures, falling = [], bool(_DECREASE.search(text))
    thousands = _IN_THOUSANDS.search(text)
    for found in _NUMBER.finditer(text):
        readings = list(_read_digits(found) if found["digits"] else _read_words(found))
        if found["percent"] or found["spelled_percent"]:
            readings += [Reading(value / 100, step / 100) for value, step in readings]
        if thousands and thousands.start() < found.start():  # une colonne « CA (en k€) »
            readings += [Reading(value * 1000, step * 1000) for value, step in readings]
        if falling and not found["sign"]:  # « une baisse de 5 % »
            readings += [Reading(-value, step) for value, step in readings]
        figures.append(Figure(found.start(), found.end(), found[0], readings))
    return figures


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
        if value >= 1000:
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


def find_dates(text: str) -> list[Date]:
    """Les dates d'un texte déjà passé par `plain`.

    >>> [date[2:] for date in find_dates("du 10/11/2025 au 1er decembre")]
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
        text = form.sub(lambda found: " " * len(found[0]), text)
    return sorted(dates)


def _month(word: str) -> int:
    if word.isdigit():
        return int(word)
    return next(n for n, names in enumerate(_MONTHS, 1) if re.match(rf"(?:{names})\b", f"{word}."))
