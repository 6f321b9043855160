"""D'où vient un chiffre : d'un résultat, de la question, de la politique, ou d'un calcul simple.

Une requête est ici le dictionnaire que rend `executer_sql`, avec son texte sous la clé `sql`.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import accumulate, combinations, groupby, pairwise, permutations, product
from statistics import median
from typing import Any

from vitrine.answer.prose import (
    Date,
    Figure,
    Prose,
    admits_incomplete,
    declines,
    named_units,
    read_once,
)
from vitrine.guard import Policy
from vitrine.guard.sqltext import unquote, words

Query = Mapping[str, Any]

SHORT = 24  # lignes : on ne compte pas de tête dans un résultat plus long
LUCK = 0.06  # un calcul inattendu ne compte que s'il avait aussi peu de chances de tomber juste
MAX_OPERANDS = 12  # au-delà, un calcul tomberait sur n'importe quel chiffre
_DAYS = {"secondes": 1 / 86_400, "minutes": 1 / 1_440, "heures": 1 / 24, "jours": 1.0}
_DAYS |= {"semaines": 7.0, "mois": 365 / 12, "ans": 365.0}
_STORED = (*_DAYS.values(), _DAYS["secondes"] / 1000)  # une base compte aussi en millisecondes
_PERIODS = {"mois": (3, 12, 24), "trimestre": (4,), "semaine": (52,), "jour": (7, 30, 31, 365)}
_SCALES = {"centimes": (100,), "mesure": (1e-9, 1e-6, 2**-30, 2**-20, 1e-3, 0.01, 100, 1000)}

# Ces motifs lisent un nombre à sa place, marquée par § : « sur § », « §e ».
_NO_QUANTITY = re.compile(
    r"§(?:(?:er|re|e|eme|st|nd|rd|th)s?\b| (?:tiers|quarts?|thirds?|decimal))"  # 4e, deux tiers
    r"|\bdu § au \d|\b(?:du|au|le) (?:§/\d|\d+/§)|\b(?:tri|se)mestre §"  # du 5 au 11 janvier
)
_REMAINDER = re.compile(
    r"(\d+)(?::| ?(?:h|min|(?:jour|heure|an|minute|day|hour)s?)(?: et| and)? )§"
)
OFFER = re.compile(
    r"\b(?:je peux|je pourrais|vous pouvez|si vous|\w+-vous|i can|you can|if you|would you"
    r"|exemple|example)\b(?![^§]*\bqu(?:e |'il))[^§]*§|§[^,:]*\?"
)


class Sources:
    """Ce qu'une réponse a le droit de répéter. Un résultat `suspect` n'en fait pas partie."""

    def __init__(
        self,
        queries: Sequence[Query],
        earlier: Sequence[Query] = (),
        said: Sequence[str] = (),
        policy: Policy | None = None,
    ) -> None:
        self._said, self._policy = said, policy
        self._queries = [query for query in [*earlier, *queries] if not query.get("suspect")]
        self._results = list(filter(has_rows, self._queries))
        self._fresh = [q["rows"] for q in queries if has_rows(q) and not q.get("suspect")]
        self._today = (policy and policy.today) or date.today()

    def stray_figures(self, answer: Prose) -> list[Figure]:
        """Les nombres de la réponse que rien n'explique, des sources les plus sûres aux autres."""
        exact = _sorted(numbers(self._results))
        # Arrondies à deux chiffres, les cases d'un long résultat donneraient presque tout nombre.
        short = numbers([query for query in self._results if len(query["rows"]) <= SHORT])
        coarse = _sorted([*short, *(cell for cell in exact if cell % 1 == 0 or cell < 10)])
        left = [f for f in answer.figures if not f.is_among(exact if f.digits > 2 else coarse)]
        if left:  # sinon, tout est recopié : c'est le cas courant
            quoted, ranks = _sorted(self._quoted(answer)), set(_ranks(answer))
            left = [f for f in left if f.start not in ranks and not f.is_among(quoted)]
            left = [f for f in left if self._is_data(answer, f)]
        return list(self._not_computed(answer, left)) if left else []

    def stray_dates(self, answer: Prose) -> list[Date]:
        """Un jour précis vient d'une source, à moins qu'il ne borne la période interrogée."""
        days = [day for day in answer.dates if day.day]
        if not days or (self._fresh and not _read(cells(self._fresh)).dates):
            return []
        known = {day[2:] for text in [self.read, *self.meaning] for day in text.dates}
        known |= {(0, month, day) for _, month, day in known}
        # Le bord d'un mois, la veille d'une borne exclue, ou date('now', '-30 days').
        edges = {1, 28, 29, 30, 31} if self._fresh else set()
        sql = _read(query["sql"] for query in self._results)
        bounds: set[float] = {day.ordinal - 1 for day in sql.dates}
        bounds |= {self._today.toordinal() + f.value for f in sql.figures if "'now'" in sql.text}
        # « 03/04/2025 » a parfois deux lectures : une seule suffit.
        sure = {d.start for d in days if d[2:] in known or d.day in edges or d.ordinal in bounds}
        return [day for day in days if day.start not in sure]

    @cached_property
    def read(self) -> Prose:
        """Les textes de la conversation, des outils, et des requêtes qui ont abouti."""
        texts = [*self._said, str(self._today)]
        for query in self._queries:
            if has_rows(query):
                texts += [*map(unquote, words(query["sql"])), *query.get("columns", ())]
                texts += [*cells(query), "" if is_cut(query) else query.get("message", "")]
            elif not query["sql"]:  # un autre outil
                texts += map(str, cells(query))
        return _read(texts)

    @cached_property
    def values(self) -> set[float]:
        """Tous les nombres lus, dans un résultat ou dans un texte."""
        texts = [self.read, *self.meaning]
        return {*numbers(self._results), *(f.value for text in texts for f in text.figures)}

    @cached_property
    def meaning(self) -> list[Prose]:
        """Les phrases de la politique."""
        if not (policy := self._policy):
            return []
        texts = [policy.notes, f"{len(policy.tables)} tables"]
        texts += map(" : ".join, policy.glossary.items())
        for rule in policy.tables.values():
            texts += [rule.description, *map(" : ".join, rule.about.items())]
        return [read_once(part) for text in texts for part in re.split(r"\n|\. ", text) if part]

    def _quoted(self, answer: Prose) -> Iterator[float]:
        """Les nombres des textes lus. De la politique, ceux des phrases sur le même sujet."""
        topic = _stems(f"{answer.text} {self.read.text}")
        for text in [self.read, *(part for part in self.meaning if _stems(part.text) & topic)]:
            yield from (value for figure in text.figures for value, _ in figure.readings)
            yield from (day.year for day in text.dates if day.year)
        if re.search(r"\d(?::| ?h ?)\d\d", answer.text):
            yield from map(int, re.findall(r"\d\d(?=:\d)|(?<=\d:)\d\d", self.read.text))
        yield from (len(q["rows"]) for q in self._results if q["rows"][1:] and not is_cut(q))

    def _is_data(self, answer: Prose, figure: Figure) -> bool:
        """Faux pour ce qui n'affirme rien : un article, une année, une échelle, une offre."""
        place, value, unit = answer.around(figure), figure.value, answer.unit_of(figure)
        article = figure.text in ("un", "une", "one", "mille") and unit != "€"
        both = value == 2 and re.search(r"\b[lc]es §", place)
        year = len(figure.text) == 4 and not unit and -10 <= value - self._today.year <= 1
        scale = value in (1, 5, 10, 20, 100) and re.search(r"(?:sur|/|out of|1 a) ?§|§ a \d", place)
        # « Voulez-vous les 10 premiers ? » L'offre peut aussi ouvrir la liste qui le contient.
        lead = answer.text[max(0, figure.start - 600) : figure.start]
        intro = re.search(r"(?m)^(.*)[:?]\n+(?: ?- .*\n?)+\Z", lead)
        offer = figure.is_round and OFFER.search(f"{intro[1] if intro else ''} {place}")
        idle = article or both or year or (scale and self._results) or offer
        return bool(figure.readings) and not (idle or _NO_QUANTITY.search(place))

    def _not_computed(self, answer: Prose, left: list[Figure]) -> Iterator[Figure]:
        """Un calcul part de ce dont parle sa phrase, ou la précédente, sauf s'il est très précis.

        Avec toutes les cases d'un long résultat, n'importe quel chiffre aurait une origine.
        """
        told = _read(self._said)
        # Sans nouvelle requête, « Et à Dijon ? » ne doit pas trouver de réponse dans un calcul.
        subject, least = (told, 2) if self._fresh else (Prose(""), 4)
        tables = [_Table(query, answer, subject) for query in reversed(self._results[-4:])]
        totals = [value for table in tables for value in table.totals][:MAX_OPERANDS]
        singles = [value for table in tables for value in table.single][:MAX_OPERANDS]
        asked = [f for f in told.figures if f.value > 99 or "%" in f.text][-4:]
        days = [day.ordinal for day in self.read.dates[:SHORT] if day.year]
        gaps = [a - b for a, b in combinations(days[:6], 2)]
        gaps += [self._today.toordinal() - day for day in days[6:]]
        doubtful = {figure.start for figure in left}
        previous: list[Figure] = []
        cells = [cell for table in tables for cell in table.cells][: 2 * SHORT]
        known, within = list(asked), [table.within for table in tables]
        for start, group in groupby(answer.figures, lambda f: answer.sentence_at(f.start)[0]):
            figures = list(group)
            sure = [figure for figure in figures if figure.start not in doubtful]
            todo = [figure for figure in figures if figure.start in doubtful]
            found = _Computed(gaps)
            for table in tables if todo else ():
                table.compute(start, figures, found)
            for _ in range(2):  # un résultat peut servir au suivant : « 174 de plus, soit 101 % »
                if not todo:
                    break
                sentence = answer.text[start : start + 500].partition("\n")[0]
                found.combine(sure[-6:], [*previous[-4:], *asked], singles, totals, sentence)
                done = {f.start for f in todo if found.has(answer, f) or self._counts(answer, f)}
                if precise := [f for f in todo if f.start not in done and f.digits >= least]:
                    anywhere = [r.value for f in [*known, *sure][-SHORT:] for r in f.readings]
                    far = [*within, _crossed([*anywhere, *totals, *cells])]
                    done |= {f.start for f, v in product(precise, far) if f.is_among(v, True, LUCK)}
                if not done:
                    break
                sure += [figure for figure in todo if figure.start in done]
                todo = [figure for figure in todo if figure.start not in done]
            yield from todo
            previous = [*previous, *sure][-max(2, len(sure)) :] if sure else previous
            known += sure

    def _counts(self, answer: Prose, figure: Figure) -> bool:
        """Un nombre qui compte ou classe les lignes lues, ou ce que la réponse énumère."""
        place, value, unit = answer.around(figure), figure.value, answer.unit_of(figure)
        if any(value == len(query["rows"]) for query in self._results if is_cut(query)):
            return admits_incomplete(place) or bool(re.search(r"\b(?:que|only) (?:\w+ )?§", place))
        if figure.rough and figure.is_round and any(a < value < b for a, b in self._ranges):
            return True  # un seuil : « les autres sont sous les 5 000 € »
        if unit in _DAYS and self._fresh:  # « 12 mois », ou « 7 jours » pour une semaine
            spans = _DAYS.keys() & {"ans", *named_units(f"{self.read.text[:1000]} {place}")}
            if value > 1 and value in {round(_DAYS[span] / _DAYS[unit]) for span in spans}:
                return True
        if (unit and unit not in _DAYS) or value % 1:
            return bool(self._fresh) and figure.text.replace(" ", "") == "100%"
        size = sum(map(len, self._fresh))
        chosen = value < 2 or re.search(r"\b(?:[lc]es|voici|top|the) §", place)
        if self._fresh and 0 <= value <= min(size, SHORT) and (size <= SHORT or chosen):
            return value > 0 or size != 1
        listed = re.match(r".*\n+((?:[^\w\n].*\n?)+)", answer.text[figure.end : figure.end + 3000])
        items = len(re.findall(r"(?m)^ ?- |^\|(?![-: |]+$)", listed[1])) if listed else 0
        after = re.search(r"§[^:(]*[:(]([^)]*)", place)
        inline = len(re.split(r",|\b(?:et|ou|and|or)\b", after[1])) if after else 0
        harmless = self._fresh or declines(answer.text[:1000]) or "?" in answer.text[-200:]
        return bool(harmless) and value > 1 and value in (items, items - 1, inline)

    @cached_property
    def _ranges(self) -> list[tuple[float, float]]:
        columns = [numbers(column) for rows in self._fresh for column in zip(*rows, strict=False)]
        return [(min(column), max(column)) for column in columns if column]


@dataclass
class _Computed:
    """Ce que donnent les calculs permis à une phrase."""

    days: list[int]  # les écarts entre les dates connues
    amounts: list[float] = field(default_factory=list)
    percents: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)  # ce qui peut se dire dans une autre unité

    def compare(self, a: float, b: float) -> None:
        self.amounts += [a - b, a + b]
        for top, bottom in ((a, b), (b, a)) if a and b else ():
            self.amounts.append(top / bottom)
            self.percents += [100 * top / bottom, 100 * (top - bottom) / bottom]

    def combine(
        self,
        own: list[Figure],
        near: list[Figure],
        cells: list[float],
        totals: list[float],
        text: str,
    ) -> None:
        """Les calculs sur les nombres déjà expliqués, les cases d'une ligne seule, les totaux."""
        written = [f for f in [*own, *near] if not re.fullmatch(r"(?:19|20)\d\d", f.text)]
        rates = {f.value / 100 for f in written if "%" in f.text}
        parts = {*cells, *(f.value for f in written if "%" not in f.text)} - {0, 1}
        wholes = {*totals} - {0, 1}
        parts = {v for v in parts if all(abs(v - total) > 0.01 for total in wholes)}
        values, cited = wholes | parts, list(self.values)
        shared = product([*self.values, *values], [*wholes, *cells])
        self.percents += [100 * v / whole for v, whole in shared if 0 < v < whole]
        self.values += values
        self.amounts.append(sum(f.value for f in own if f in written and f.value in parts))
        for a, b in combinations(parts, 2):
            self.compare(a, b)
            self.amounts.append(a * b)
            self.percents += [100 * part / (a + b or 1) for part in (a, b)]
        # Un total se partage : il ne s'ajoute pas à l'une de ses parts.
        for whole, v in product(wholes, values):
            self.amounts += [whole / v, v / whole, *([whole - v] * (v in parts))] * (v != whole)
        self.values += [a - b for a, b in combinations(values, 2)]
        for rate in rates:
            self.percents.append(100 * (1 - rate))
            self.amounts += [1 + rate, 1 - rate]
            self.amounts += [v * k for v in values for k in (rate, 1 + rate, 1 - rate)]
            self.amounts += [v * rate for v in cited[:MAX_OPERANDS]]
            self.amounts += [v / (1 + rate or 1) for v in values]
        for a, b in permutations(rates, 2):
            self.percents.append(100 * (a + b))
            self.amounts.append(100 * (a - b))  # des points
        for period in set(re.findall(r"(?:\bpar |/)(\w+)", text)):  # « soit 9 014 € par mois »
            self.amounts += [v / n for v in values for n in _PERIODS.get(period, ())]

    def has(self, answer: Prose, figure: Figure) -> bool:
        unit, place = answer.unit_of(figure), answer.around(figure, 30)
        if unit == "%":
            rests = [100 - 100 * v if v < 1 else 100 - v for v in self.values if v % 1]
            return figure.is_among(_sorted(self.percents + rests), computed=True)
        if odds := re.search(r"§(?: \w+)? (?:sur|out of) (\w+)", place):  # « 9 clients sur 10 »
            for whole in (f.value for f in Prose(odds[1]).figures if f.value in range(2, 11)):
                gaps = [100 * figure.value / whole - p for p in self.percents + self.values]
                if figure.value in range(int(whole)) and min(map(abs, gaps), default=100) <= 5:
                    return True
        if (start := _REMAINDER.search(place)) and self._has_span(int(start[1]), figure.value):
            return True
        values = list(self.amounts)
        if re.search(r"\b(?:un|une|1|one)(?: \w+)? (?:sur|in) §", place):  # « un client sur 13 »
            values += [100 / v for v in self.values if v]
        if unit in _DAYS or re.search(r"§:\d", place):
            day = 1 / _DAYS.get(unit, _DAYS["minutes"])
            scales = [day * days for days in _STORED]
            values += [v * scale for v in self.values for scale in scales]
            values += [days * day for days in self.days]
            if re.search(r"§(?::| ?[a-z]+(?: et| and)? ?)\d", place):  # « 5 jours et 17 heures »
                values = [abs(value) // 1 for value in values]
        elif unit:  # une monnaie est parfois stockée en centimes
            values += [v * scale for v in self.values for scale in _SCALES.get(unit, (0.01,))]
        return figure.is_among(_sorted(values), computed=True)

    def _has_span(self, whole: int, rest: float) -> bool:
        """« 1 h 48 », « 3:25 », « 5 jours et 17 heures » : ses deux morceaux font une durée."""
        if not rest:  # « 18 h 00 »
            return True
        spans = [*self.days, *(value * unit for value in self.values for unit in _STORED)]
        steps = [pair for pair in combinations(_DAYS.values(), 2) if pair[1] / pair[0] < 61]
        for span, (small, big) in product(spans, steps):
            count, left = divmod(abs(span), big)
            # Dans « 1 h 28 min 07 s », 28 est lui-même un reste : celui de 88 minutes.
            if whole in (count, count % 60, count % 24) and abs(left / small - rest) < 1:
                return True
        return False


class _Table:
    """Un résultat, et les lignes dont parle chaque phrase d'une réponse."""

    def __init__(self, query: Query, answer: Prose, told: Prose) -> None:
        columns = list(zip(*query["rows"], strict=False))
        self._size, self._whole = len(query["rows"]), not is_cut(query)
        self._numbers = [
            [cell or 0 for cell in column]
            for column in columns
            if any(column) and len(numbers(column)) + column.count(None) == self._size
        ][:MAX_OPERANDS]
        distinct = [len(set(column)) for column in columns if not numbers(column)]
        self._overall: list[float] = [count for count in distinct if count > 1]
        sums = [*map(sum, self._numbers), self._size] if self._whole else []
        self.totals, self.single = (sums, []) if self._size > 1 else ([], sums)
        short = self._numbers if self._size <= SHORT else []
        self.cells = [cell for column in short for cell in column]
        # Deux lignes, une suite de lignes (un trimestre), ou deux cases d'une même ligne.
        pairs = [pair for column in short for pair in combinations(column, 2)]
        within = [value for a, b in pairs for value in (a + b, a - b)]
        within += [a - b for c in short for a, b in combinations(accumulate(c, initial=0), 2)]
        across = [p for row in zip(*short, strict=True) for p in permutations(row, 2) if p[1]]
        self.within = _sorted(
            [*within, *(v for a, b in across for v in (a / b, 100 * a / b - 100))]
        )
        # La valeur d'un stock, une moyenne pondérée.
        for left, right in combinations(self._numbers if self._whole else [], 2):
            weighted = sum(a * b for a, b in zip(left, right, strict=True))
            self._overall += [weighted, weighted / (sum(left) or 1), weighted / (sum(right) or 1)]
        # Une valeur citée désigne ses lignes. Pas un petit nombre : il s'en trouve partout.
        self._cited: dict[int, dict[tuple[int, ...], None]] = defaultdict(dict)
        for column in columns if self._size > 1 else ():
            places = defaultdict(list)
            for rank, cell in enumerate(column):
                places[cell].append(rank)
            for cell, ranks in places.items():
                if 1 < len(cell) <= 80 if isinstance(cell, str) else abs(cell or 0) > SHORT:
                    for start, _ in answer.find(cell):
                        self._cited[answer.sentence_at(start)[0]][tuple(ranks)] = None
                    if isinstance(cell, str) and self._size <= SHORT and told.find(cell):
                        self._cited[-1][tuple(ranks)] = None  # la question précède la réponse
        self._starts = sorted(self._cited)

    def compute(self, start: int, figures: list[Figure], found: _Computed) -> None:
        """Ajoute à `found` les calculs permis à la phrase qui commence là."""
        if self._size < 2:
            return
        here = list(self._cited.get(start, ()))[:MAX_OPERANDS]
        at = bisect_left(self._starts, start)
        groups = here + (list(self._cited[self._starts[at - 1]])[:4] if at else [])
        groups += [tuple({rank for group in here for rank in group})] if here[1:] else []
        counts = {int(f.value) for f in figures if f.value in range(2, SHORT) and "%" not in f.text}
        for column in self._numbers:
            ranked, total = sorted(column), sum(column)
            parts = [sum(column[rank] for rank in group) for group in groups]
            tops = [sum(ends) for n in counts for ends in (ranked[-n:], ranked[:n])]
            tops += [sum(column[: group[0] + 1]) for group in here[:1]]  # un cumul
            means = [part / len(group) for part, group in zip(parts, groups, strict=True)]
            found.amounts += [*parts, *tops, *means]
            found.values += parts
            named = list(zip(parts, map(set, groups), strict=True))
            couples = combinations(named, 2) if len(parts) < 8 else pairwise(named)
            pairs = [(a, b) for (a, rows), (b, others) in couples if rows.isdisjoint(others)]
            pairs += [(p, v) for p in parts[: len(here)] for v in (total / self._size, column[0])]
            if not here and self._size <= SHORT:  # un bilan, d'un bout à l'autre
                pairs += [
                    (column[0], column[-1]),
                    (ranked[0], ranked[-1]),
                    (ranked[-2], ranked[-1]),
                ]
            for a, b in pairs:
                found.compare(a, b)
            if self._whole:
                found.amounts += [total, total / self._size, median(column), ranked[0], ranked[-1]]
                found.amounts += [total - part for part in parts]
                found.values.append(total / self._size)
                shares = [100 * part / (total or 1) for part in (*parts, *tops, ranked[-1])]
                found.percents += [*shares, *(100 - share for share in shares[: len(here)])]
        for group in groups:
            sums = [sum(column[rank] for rank in group) for column in self._numbers]
            for a, b in combinations(sums, 2):
                found.compare(a, b)
                found.amounts.append(a * b)
        if self._whole:
            found.amounts += [*map(len, groups), *self._overall]
            found.percents += [100 * len(group) / self._size for group in groups]


def _crossed(values: list[float]) -> list[float]:
    """Toute opération entre deux de ces nombres, et chacun par mois, par semaine ou par jour."""
    found = [value / n for value in values for n in (2, 3, 4, 7, 12, 52, 365)]
    for a, b in permutations({*values} - {0, 1}, 2):
        found += [a + b, a - b, a * b, a / b, 100 * a / b, 100 * a / b - 100]
    return _sorted(found)


def has_rows(query: Query) -> bool:
    return query.get("status") == "ok" and isinstance(query.get("rows"), list)


def is_cut(query: Query) -> bool:
    """`truncated` signale aussi un long texte abrégé, dans un résultat qui a toutes ses lignes."""
    return bool(query.get("truncated")) and not str(query.get("message")).startswith("Les textes")


def cells(value: Any) -> Iterator[Any]:
    """Les valeurs d'un ou de plusieurs résultats. D'un autre outil, tout ce qu'il rend."""
    if isinstance(value, Mapping):
        value = value["rows"] if has_rows(value) else list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from cells(item)
    elif value is not None:
        yield value


def numbers(value: Any) -> list[float]:
    return [cell for cell in cells(value) if isinstance(cell, int | float)]


def _ranks(answer: Prose) -> Iterator[int]:
    """La position des numéros d'une liste ou d'un tableau : ils se suivent depuis 1."""
    found, count = list(re.finditer(r"(?m)^[^\w\n]*(\d{1,3})\b", answer.text)), 0
    for number in found if found[1:] else ():
        if 0 < int(number[1]) <= count + 1:
            count += 1
            yield number.start(1)


def _read(values: Iterable[Any]) -> Prose:
    return Prose(" | ".join(dict.fromkeys(value for value in values if isinstance(value, str))))


def _sorted(values: Iterable[float]) -> list[float]:
    return sorted({round(abs(value), 9) if abs(value) > 1 else abs(value) for value in values})


def _stems(text: str) -> set[str]:
    return set(re.findall(r"\b[a-z]{4}", text))
