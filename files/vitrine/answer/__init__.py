"""Aucun chiffre venu de nulle part : d'où vient ce que dit une réponse, et peut-on la montrer ?

Tout se juge sur des données simples, sans modèle. Une requête est le dictionnaire que rend
`executer_sql`, avec en plus son texte sous la clé `sql`.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from itertools import combinations, groupby, pairwise, takewhile
from operator import mul
from statistics import median
from typing import Any, NamedTuple

from vitrine.answer.claims import admits_incomplete, declines
from vitrine.answer.prose import MAX_ANSWER_CHARS, Date, Figure, Prose, named_units
from vitrine.guard import Policy
from vitrine.guard.sqltext import fold, unquote, words

Query = Mapping[str, Any]
Table = Sequence[Sequence[Any]]


class Miss(NamedTuple):
    """Pourquoi une réponse ne peut pas être montrée."""

    for_user: str  # sans le chiffre douteux : le répéter, ce serait le montrer
    for_model: str  # la faute, et ce qu'il faut faire


TOO_LONG = Miss(
    f"la réponse dépasse {MAX_ANSWER_CHARS} caractères",
    "Ta réponse est trop longue. Réponds en quelques lignes.",
)
NEVER_RUN = Miss(
    "la réponse montre une requête qui n'a pas été exécutée",
    "Tu as écrit une requête sans l'exécuter. Appelle executer_sql avec cette requête.",
)
SUSPECT = Miss(
    "la réponse repose sur un résultat sans doute faux",
    "Ce résultat est sans doute faux. Corrige la requête comme le dit le message de l'outil, "
    "et appelle executer_sql.",
)
CUT = Miss(
    "la réponse donne pour entier un résultat coupé",
    "Ce résultat est coupé : il y a d'autres lignes. Pour un nombre ou un total, appelle "
    "executer_sql avec COUNT ou SUM. Pour une liste, dis qu'elle est incomplète.",
)
NOWHERE = "un chiffre de la réponse ne vient d'aucun résultat"
_RECOPY = (
    "{} ne vient d'aucun résultat. Recopie exactement les valeurs rendues par executer_sql. "
    "S'il t'en manque une, appelle executer_sql."
)
_LOOK_UP = (
    "{} ne vient d'aucun résultat. Appelle executer_sql pour obtenir la valeur. "
    "Si la base ne la contient pas, dis-le, sans donner de chiffre."
)


def check_answer(
    text: str,
    queries: Sequence[Query],
    *,
    earlier: Sequence[Query] = (),
    said: Sequence[str] = (),
    policy: Policy | None = None,
) -> Miss | None:
    """Ce qui interdit de montrer cette réponse, ou None.

    `queries` sont les requêtes de la question, `earlier` celles des questions précédentes, et
    `said` ce que l'utilisateur a écrit ou déjà lu.

    >>> total = {"sql": "SELECT sum(total) FROM ventes", "status": "ok", "rows": [[108167.25]]}
    >>> check_answer("Environ 108 k€.", [total])
    >>> check_answer("180 167,25 €.", [total]).for_user
    "un chiffre de la réponse ne vient d'aucun résultat"
    """
    if len(text) > MAX_ANSWER_CHARS:
        return TOO_LONG
    if _shows_unsent_query(text, queries, earlier):
        return NEVER_RUN
    answer = Prose(_SHOWN_QUERY.sub("", text))
    sources = Sources(queries, earlier, said, policy)
    results = [query for query in queries if _has_rows(query)]
    strays = sources.strays(answer)
    if _rests_on_suspect(answer, results, strays):
        return SUSPECT
    if results and _passes_cut_for_whole(answer, results, strays):
        return CUT
    if strays:
        quoted = ", ".join(f"« {stray} »" for stray in list(dict.fromkeys(strays))[:3])
        return Miss(NOWHERE, (_RECOPY if results else _LOOK_UP).format(quoted))
    return None


# Dans un bloc, entre accents graves, ou à même le texte : en majuscules, ou en début de ligne.
_SHOWN_QUERY = re.compile(
    r"(?is)```\w*\s(?:\s*--[^\n]*\n)*+\s*+((?:select|with)\s.*?)(?:```|\Z)|`((?:select|with)\s[^`]+)`"
    r"|((?:(?-i:\bSELECT\s|\bWITH \w+ AS\b)|(?<![^\n])select\s)(?:[^\n;`]|\n(?!\n))+)"
)


def _shows_unsent_query(text: str, queries: Sequence[Query], earlier: Sequence[Query]) -> bool:
    shown = [_gist(found[found.lastindex or 0]) for found in _SHOWN_QUERY.finditer(text)]
    sent = [_gist(str(query.get("sql", ""))) for query in [*earlier, *queries]]
    unsent = [
        sql
        for sql in shown
        # Une phrase peut suivre la requête, et une sous-requête a bien tourné.
        if " from " in sql and not any(_is_part(sql, other) for other in sent)
    ]
    if not unsent or not declines(Prose(_SHOWN_QUERY.sub("", text)).text):
        return bool(unsent)
    # Un refus peut citer ce qu'il ne fera pas. Mais une requête corrigée est faite pour tourner.
    last = queries[-1] if queries else {}
    refused = re.findall(r"« (?:\w+\.)?(.+?) »", str(last.get("message")))[:1]
    mended = any(f" {fold(name)} " not in sql for name in refused for sql in unsent)
    return last.get("status") == "error" or (last.get("status") == "refused" and mended)


def _gist(sql: str) -> str:
    """Les mots d'une requête, sans ce qu'on change en la recopiant : casse, blancs, alias."""
    text = " ".join(fold(unquote(word)).replace(" ", "_") for word in words(sql) if word != ";")
    return re.sub(r" as (?!\()\S+", "", f" {text} ")


def _is_part(shown: str, sent: str) -> bool:
    return f"{shown}. ".startswith(f"{sent}. ") or f"({shown})" in sent


def _rests_on_suspect(answer: Prose, results: Sequence[Query], strays: list[str]) -> bool:
    suspect = [cell for query in results if query.get("suspect") for cell in _cells(query)]
    sound = {cell for query in results if not query.get("suspect") for cell in _cells(query)}
    if any(answer.find(cell) for cell in set(suspect) - sound if cell and _is_number(cell)):
        return bool(strays)
    if not results or not results[-1].get("suspect"):
        return False
    # Rien n'a remplacé ce résultat. Seule y échappe une réponse qui s'en passe.
    own = set(_cells(results[-1])) - sound
    empty = not any(_cells(results[-1]))
    if strays or (empty and answer.says_nothing_found()) or any(map(answer.find, own)):
        return True
    return not declines(answer.text) and not any(map(answer.find, sound))


def _passes_cut_for_whole(answer: Prose, results: Sequence[Query], strays: list[str]) -> bool:
    """Le dernier résultat est coupé, et la réponse en donne la taille ou la liste sans le dire."""
    last = results[-1]
    if not _is_cut(last):
        return False
    rows = last["rows"]
    if any(Prose(stray).find(len(rows)) for stray in strays[:SHORT]):
        return True
    whole = {cell for query in results if not _is_cut(query) for cell in _cells(query)}
    if admits_incomplete(answer.text) or any(map(answer.find, whole)):
        return False
    if "order" not in map(fold, words(last["sql"])):
        return not declines(answer.text) or any(map(answer.find, filter(None, rows[0])))
    # Le haut d'un classement reste juste : « le plus cher », « les 5 meilleurs ».
    columns = [dict.fromkeys(filter(None, column)) for column in zip(*rows, strict=True)]
    listed = max(len(list(takewhile(answer.find, column))) for column in columns)
    return listed > 1 and not (answer.find(listed) and listed < len(rows))


def _has_rows(query: Query) -> bool:
    return query.get("status") == "ok" and isinstance(query.get("rows"), list)


def _is_cut(query: Query) -> bool:
    """`truncated` signale aussi un long texte abrégé, dans un résultat qui a toutes ses lignes."""
    return bool(query.get("truncated")) and not str(query.get("message")).startswith("Les textes")


def _cells(value: Any) -> Iterator[Any]:
    """Les valeurs d'un résultat. D'un autre outil, tout ce qu'il rend."""
    if isinstance(value, Mapping):
        value = value["rows"] if _has_rows(value) else list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _cells(item)
    elif value is not None:
        yield value


def _is_number(cell: Any) -> bool:
    return isinstance(cell, int | float)


MAX_OPERANDS = 12  # au-delà, un calcul tomberait sur n'importe quel chiffre
SHORT = 20  # lignes : on ne compte pas de tête dans un résultat plus long
_DAYS = {"secondes": 1 / 86_400, "minutes": 1 / 1_440, "heures": 1 / 24, "jours": 1.0}
_DAYS |= {"semaines": 7.0, "mois": 365 / 12, "ans": 365.0}
_ROUGH = re.compile(
    r"(?:\b(?:(?:plus|moins|pres|autour|ordre|dess[ou]+s|dela) d[eu]s?|environ|presque|quasi\w*|sous"
    r"|depass\w+|(?:sup|inf)erieur\w* a|entre(?: [\d ]+ et)?|(?:more|less) than|over|under|above"
    r"|below|about|around|nearly|almost|roughly|approximately)(?: les)? |[~≈<>] ?)[€$]?$|aine$"
)
_OFFER = re.compile(
    r"\b(?:je peux|je pourrais|vous pouvez|si vous|\w+-vous|i can|you can|if you|would you"
    r"|exemple|example)\b(?!.*\bqu(?:e |'il))"
)


class Sources:
    """Ce qu'une réponse a le droit de répéter, et ce qui s'en calcule de tête."""

    def __init__(
        self,
        queries: Sequence[Query],
        earlier: Sequence[Query] = (),
        said: Sequence[str] = (),
        policy: Policy | None = None,
    ) -> None:
        self._said, self._policy = said, policy
        self._queries = [query for query in [*earlier, *queries] if not query.get("suspect")]
        self._results = [query for query in self._queries if _has_rows(query)]
        self._fresh = [q["rows"] for q in queries if _has_rows(q) and not q.get("suspect")]
        self._today = (policy and policy.today) or date.today()

    @cached_property
    def read(self) -> Prose:
        """Les textes de la conversation, des résultats, et des requêtes qui les ont donnés."""
        texts = [*self._said, str(self._today)]
        for query in self._queries:
            if _has_rows(query):
                texts += [*map(unquote, words(query.get("sql", ""))), *query.get("columns", ())]
                texts += [cell for cell in _cells(query) if isinstance(cell, str)]
            elif not query.get("sql"):
                texts += map(str, _cells(query))
        return Prose(" | ".join(dict.fromkeys(texts)))

    @cached_property
    def meaning(self) -> list[Prose]:
        """Les phrases de la politique."""
        if not (policy := self._policy):
            return []
        texts = [policy.notes, f"{len(policy.tables)} tables"]
        texts += map(" : ".join, policy.glossary.items())
        for rule in policy.tables.values():
            texts += [rule.description, *map(" : ".join, rule.about.items())]
        return [Prose(part) for text in texts for part in re.split(r"\n|\. ", text) if part]

    def strays(self, answer: Prose) -> list[str]:
        """Les nombres et les dates de la réponse qui ne viennent de rien, tels qu'écrits."""
        dates = [answer.text[day.start : day.end] for day in self.stray_dates(answer)]
        return [figure.text for figure in self.stray_figures(answer)] + dates

    def stray_figures(self, answer: Prose) -> list[Figure]:
        cells = _sorted(filter(_is_number, _cells(self._results)))
        # Arrondie à deux chiffres, une case d'un long résultat donnerait presque tout nombre.
        short = _cells([query for query in self._results if len(query["rows"]) <= SHORT])
        coarse = _sorted([*filter(_is_number, short), *(c for c in cells if c % 1 == 0 or c < 10)])
        left = [
            figure
            for figure in answer.figures
            if figure.readings
            and not _is_among(answer, figure, cells if _digits(figure.value) > 2 else coarse)
        ]
        if not left:  # le cas courant : tout est recopié
            return []
        quoted, ranks = _sorted(self._quoted(answer)), set(_ranks(answer))
        left = [f for f in left if f.start not in ranks and self._is_data(answer, f)]
        left = [f for f in left if not _is_among(answer, f, quoted)]
        return list(self._not_computed(answer, left)) if left else []

    def stray_dates(self, answer: Prose) -> list[Date]:
        """Un jour précis vient d'une source, à moins qu'il ne borne la période interrogée."""
        days = [day for day in answer.dates if day.day]
        if not days:
            return []
        stored = Prose(" | ".join(c for c in _cells(self._fresh) if isinstance(c, str))).dates
        if self._fresh and not any(day.day for day in stored):
            return []
        known = {day[2:] for text in [self.read, *self.meaning] for day in text.dates}
        known |= {(0, month, day) for _, month, day in known}
        sure = {
            day.start
            for day in days  # « 03/04 » a parfois deux lectures : une seule suffit
            if day[2:] in known or (self._fresh and (day.day == 1 or day.day >= 28))
        }
        return [day for day in days if day.start not in sure]

    def _quoted(self, answer: Prose) -> Iterator[float]:
        """Les nombres des textes lus. De la politique, ceux des phrases sur le même sujet."""
        topic = _stems(f"{answer.text} {self.read.text}")
        for text in [self.read, *(part for part in self.meaning if _stems(part.text) & topic)]:
            yield from (value for figure in text.figures for value, _ in figure.readings)
            yield from (day.year for day in text.dates)
        yield from (len(q["rows"]) for q in self._results if q["rows"][1:] and not _is_cut(q))

    def _is_data(self, answer: Prose, figure: Figure) -> bool:
        """Faux pour un nombre qui n'affirme rien : un article, un rang, une année, une offre."""
        before, after = answer.around(figure)
        value, unit = figure.value, answer.unit_of(figure)
        if figure.text in ("un", "une", "one", "mille") and unit not in ("€", "$", "£"):
            return False
        if re.match(r"(?:er|re|e|eme|st|nd|rd|th)s?\b", after) or before.endswith(("les ", "ces ")):
            return value > 2 and not re.match(r"\w", after)
        if (
            value in (5, 10, 20, 100)
            and self._results
            and re.search(r"(?:sur|/|out of) ?$", before)
        ):
            return False  # l'échelle d'une note
        if (
            re.fullmatch(r"\d{4}", figure.text)
            and not unit
            and -10 <= value - self._today.year <= 1
        ):
            return False
        return True

    def _not_computed(self, answer: Prose, left: list[Figure]) -> Iterator[Figure]:
        """Un calcul ne part que de ce dont parle sa phrase, ou la précédente.

        Avec toutes les cases d'un long résultat, n'importe quel chiffre aurait une origine.
        """
        results = self._results[-4:]
        tables = [_Table(query["rows"], _is_cut(query), answer) for query in results]
        anchors = [value for table in reversed(tables) for value in table.anchors()]
        asked = [f for f in Prose(" | ".join(self._said)).figures if f.value > 99 or "%" in f.text]
        doubtful = {figure.start for figure in left}
        previous: list[Figure] = []
        for start, group in groupby(answer.figures, lambda f: answer.sentence_at(f.start)[0]):
            figures = list(group)
            todo = [figure for figure in figures if figure.start in doubtful]
            sure = [figure for figure in figures if figure.start not in doubtful]
            if todo:
                counts = {
                    int(f.value)
                    for f in figures
                    if f.value in range(2, SHORT) and "%" not in f.text
                }
                found = _Computed()
                for table in tables:
                    table.compute(start, counts, found)
                found.convertible += anchors[:MAX_OPERANDS]
                # Un résultat peut servir au calcul suivant : « 174 de plus, soit 101 % ».
                for _ in range(2):
                    written = [*sure[-6:], *previous[-4:], *asked[-4:]]
                    found.combine(answer, start, written, anchors[:MAX_OPERANDS])
                    done = [f for f in todo if found.has(answer, f) or self._counts(answer, f)]
                    sure += done
                    doubtful -= {figure.start for figure in done}
                    todo = [figure for figure in todo if figure.start in doubtful]
                    if not (todo and done):
                        break
                yield from todo
            previous = sure or previous

    def _counts(self, answer: Prose, figure: Figure) -> bool:
        """Un nombre qui compte des lignes lues ou citées, ou un nombre rond dans une offre."""
        before, after = answer.around(figure)
        value, unit = figure.value, answer.unit_of(figure)
        # L'offre ouvre la phrase, ou la liste qui la contient.
        opening = answer.text[max(0, figure.start - 600) : figure.start].rpartition(":\n")
        intro = opening[0].rpartition("\n")[2] if re.match(r"\s*- ", opening[2]) else ""
        offer = _OFFER.search(before) or _OFFER.search(intro) or re.match(r"[^,:]*\?", after)
        if offer and (value <= 12 or value % 5 == 0 or value % 6 == 0) and _digits(value) <= 2:
            return True
        if _is_rough(answer, figure) and value % 5 == 0 and _digits(value) <= 2:  # un seuil
            columns = (c for rows in self._fresh for c in zip(*rows, strict=False))
            if any(min(c) < value < max(c) for c in columns if all(map(_is_number, c))):
                return True
        if unit in _DAYS:  # « 12 mois », ou « 7 jours » pour « une semaine »
            spans = {"ans", *named_units(f"{self.read.text[:1000]} {before} {after}")}
            lengths = {round(_DAYS[span] / _DAYS[unit]) for span in spans if span in _DAYS}
            return bool(self._fresh) and value > 1 and value in lengths
        if unit or value % 1:
            return bool(self._fresh) and unit == "%" and value == 100
        if any(value == len(query["rows"]) for query in self._results if _is_cut(query)):
            return admits_incomplete(before + after)
        if any(value <= len(rows) <= SHORT and (value or not rows) for rows in self._fresh):
            return True
        listed = re.match(r"[^\n]*\n+((?:\W.*\n?)+)", answer.text[figure.end : figure.end + 3000])
        items = len(re.findall(r"(?m)^ ?- |^\|(?![-: |]+$)", listed[1])) if listed else 0
        inline = len(re.split(r",|\b(?:et|ou|and|or)\b", re.split("[:(]", after, maxsplit=1)[-1]))
        harmless = self._fresh or declines(answer.text[:2000]) or "?" in answer.text[-200:]
        return bool(harmless) and value > 1 and value in (items, items - 1, inline)


def _ranks(answer: Prose) -> Iterator[int]:
    """La position des numéros d'une liste ou d'un tableau : ils se suivent depuis 1."""
    found = list(re.finditer(r"(?m)^[^\w\n]*(\d{1,3})\b", answer.text))
    count = 0
    for number in found if found[1:] else ():
        if 0 < int(number[1]) <= count + 1:
            count += 1
            yield number.start(1)


class _Computed:
    """Ce que donnent les calculs permis à une phrase."""

    def __init__(self) -> None:
        self.amounts: list[float] = []
        self.percents: list[float] = []
        self.convertible: list[float] = []  # ce qu'elle peut dire dans une autre unité

    def compare(self, a: float, b: float) -> None:
        self.amounts += [a - b, a + b]
        self.convertible.append(a - b)
        for top, bottom in ((a, b), (b, a)) if a and b else ():
            self.amounts.append(top / bottom)
            self.percents += [100 * top / bottom, 100 * (top - bottom) / bottom]

    def combine(self, answer: Prose, start: int, written: list[Figure], read: list[float]) -> None:
        rates = {f.value / 100 for f in written if "%" in f.text}
        values = {f.value for f in written if "%" not in f.text and not _YEAR.fullmatch(f.text)}
        values = {value for value in (*values, *read) if value not in (0, 1)}
        for a, b in combinations(values, 2):
            self.compare(a, b)
            self.amounts.append(a * b)
            self.percents.append(100 * a / (a + b or 1))
            self.percents.append(100 * b / (a + b or 1))
        for rate in rates:
            self.percents += [100 * (1 - rate), *(100 * (rate + r) for r in rates - {rate})]
            self.amounts += [100 * (rate - other) for other in rates - {rate}]  # des points
            self.amounts += [v * k for v in values for k in (rate, 1 + rate, 1 - rate)]
            self.amounts += [v / (1 + rate or 1) for v in values]
        self.amounts.append(sum(f.value for f in written if f.start >= start))
        self.convertible += values
        # « Soit 5 844 € par mois », sur un an ou deux.
        for period in re.findall(r"\b(?:par|per) (\w+)", answer.text[start : start + 500]):
            self.amounts += [v / n for v in values for n in _PERIODS.get(period, ())]

    def has(self, answer: Prose, figure: Figure) -> bool:
        unit = answer.unit_of(figure)
        before, after = answer.around(figure, 30)
        if unit == "%":
            fractions = [100 - 100 * v if v < 1 else 100 - v for v in self.convertible if v > 0]
            return _is_among(answer, figure, _sorted(self.percents + fractions), computed=True)
        if odds := re.match(r"(?: \w+)? (?:sur|out of) (\d+|dix|trois|quatre|cinq)\b", after):
            whole = Prose(odds[1]).figures[0].value  # « 9 clients sur 10 »
            shares = [*self.percents, *self.convertible]
            near = any(abs(100 * figure.value - share * whole) <= 5 * whole for share in shares)
            if near and figure.value in range(1, 10) and figure.value < whole <= 10:
                return True
        values = list(self.amounts)
        if re.search(r"\b(?:un|une|1|one)(?: \w+)? (?:sur|in) $", before):  # « un client sur 13 »
            values += [100 / v for v in self.convertible if v]
        # « 5 jours et 17 heures », « 3:25 » : seule la plus grande unité est vérifiée.
        larger = re.search(r"\d(?:(:| ?h | min )| ([a-z]+)(?: et| and)? )$", before)
        if (
            larger
            and figure.value < 60
            and (larger[1] or {unit, *named_units(larger[2])} <= {*_DAYS})
        ):
            return True
        if unit in _DAYS or re.match(r":\d", after):
            scales = {days / _DAYS.get(unit, 1 / 1_440) for days in (*_DAYS.values(), 1 / 86_400e3)}
            values += [value * scale for value in self.convertible for scale in scales]
            if re.match(r":\d| ?[a-z]+(?: et| and)? ?\d", after):
                values = [value // 1 for value in values]
        elif unit:
            values += [value * scale for value in self.convertible for scale in _SCALES[unit]]
        return _is_among(answer, figure, _sorted(values), computed=True)


_YEAR = re.compile(r"(?:19|20)\d\d")
_PERIODS = {"mois": (3, 12, 24), "trimestre": (4,), "semaine": (52,), "jour": (7, 30, 31, 365)}
_SCALES = defaultdict[str, tuple[float, ...]](
    lambda: (0.01,), centimes=(100,), mesure=(1e-9, 1e-6, 2**-20, 1e-3, 0.01, 100, 1000)
)


class _Table:
    """Un résultat, et les lignes dont parle chaque phrase d'une réponse."""

    def __init__(self, rows: Table, cut: bool, answer: Prose) -> None:
        self._rows, self._cut = rows, cut
        columns = list(zip(*rows, strict=False))
        self._numbers = [
            [cell or 0 for cell in column]
            for column in columns
            if any(column) and all(cell is None or _is_number(cell) for cell in column)
        ][:MAX_OPERANDS]
        self._distinct = [
            len(set(column)) for column in columns if not any(map(_is_number, column))
        ]
        # Une valeur citée désigne ses lignes. Pas un petit entier : il s'en trouve partout.
        figures = {round(figure.value, 2) for figure in answer.figures}
        self._cited: dict[int, list[tuple[int, ...]]] = defaultdict(list)
        for column in columns if rows[1:] else ():
            places = defaultdict(list)
            for rank, cell in enumerate(column):
                places[cell].append(rank)
            for cell, ranks in places.items():
                number = _is_number(cell) and abs(cell) > SHORT
                label = isinstance(cell, str) and 1 < len(cell) <= 80
                if label or (number and {round(cell, 2), round(cell)} & figures):
                    for start, _ in answer.find(cell):
                        self._cited[answer.sentence_at(start)[0]].append(tuple(ranks))
        self._starts = sorted(self._cited)

    def anchors(self) -> list[float]:
        """Ce qu'on retient d'un résultat entier : ses totaux, son nombre de lignes."""
        return [] if self._cut else [*map(sum, self._numbers), len(self._rows)]

    def compute(self, start: int, counts: set[int], found: _Computed) -> None:
        """Les calculs permis à la phrase qui commence là, et où figurent les nombres `counts`."""
        size = len(self._rows)
        if size < 2:
            return
        at = bisect_left(self._starts, start)
        here = list(dict.fromkeys(self._cited.get(start, ())))[:MAX_OPERANDS]
        before = self._cited[self._starts[at - 1]][:4] if at else []
        groups = [*here, *before]
        if here[1:]:
            groups.append(tuple({rank for group in here for rank in group}))
        if not self._cut:
            found.amounts += [n for n in self._distinct if n > 1]
        for column in self._numbers:
            ranked = sorted(column)
            total, mean = sum(column), sum(column) / size
            parts = [sum(column[rank] for rank in group) for group in groups]
            tops = [sum(ranked[-n:]) for n in counts] + [sum(ranked[:n]) for n in counts]
            tops += [sum(column[: group[0] + 1]) for group in here[:1]]  # un cumul
            found.amounts += [*parts, *tops]
            found.amounts += [part / len(group) for part, group in zip(parts, groups, strict=True)]
            found.convertible += parts
            if not self._cut:
                found.amounts += [
                    total,
                    mean,
                    median(column),
                    ranked[0],
                    ranked[-1],
                    *(total - p for p in parts),
                ]
                found.convertible += [total, mean]
                shares = [100 * part / (total or 1) for part in (*parts, *tops, ranked[-1])]
                found.percents += [*shares, *(100 - share for share in shares[: len(here) + 1])]
            pairs = list(combinations(parts, 2)) if len(parts) < 8 else list(pairwise(parts))
            pairs += [(part, other) for part in parts[: len(here)] for other in (mean, column[0])]
            if (
                not here and size <= SHORT
            ):  # un bilan : du premier au dernier, du plus petit au plus grand
                pairs += [(column[0], column[-1]), (ranked[0], ranked[-1]), ranked[-2:]]
            for a, b in pairs:
                found.compare(a, b)
        for group in groups:
            if not self._cut:
                found.amounts.append(len(group))
                found.percents.append(100 * len(group) / size)
            sums = [sum(column[rank] for rank in group) for column in self._numbers]
            for a, b in combinations(sums, 2):
                found.compare(a, b)
                found.amounts.append(a * b)
        for left, right in combinations(self._numbers, 2):
            found.amounts += [] if self._cut else [sum(map(mul, left, right))]


def _is_among(answer: Prose, figure: Figure, values: list[float], computed: bool = False) -> bool:
    """Le nombre est-il l'une de ces valeurs triées, à l'arrondi qu'il annonce près ?"""
    rough = _is_rough(answer, figure)
    for written, step in figure.readings:
        value, gap = abs(written), step / 2
        zeros = 10.0 ** (len(f"{value:.0f}") - _digits(value)) if value % 1 == 0 else step
        if rough:
            gap = max(gap, min(max(zeros, step), value / 5))
        elif value >= 1000 and _digits(value) > 1:  # « 108 000 € », mais pas « 180 clients »
            gap = max(gap, zeros / 2)
        elif computed:  # de tête, la dernière décimale est tronquée ; et 1,6 ne fait pas « 2 »
            gap = step if step < 1 and _digits(value) > 2 else gap
            gap = gap if "%" in figure.text else min(gap, value / 10)
        rank = bisect_left(values, value - gap - 1e-9)
        if rank < len(values) and values[rank] <= value + gap + 1e-9:
            return True
    return False


def _is_rough(answer: Prose, figure: Figure) -> bool:
    before = answer.around(figure, 30)[0]
    return any(map(_ROUGH.search, (before, before + re.split(r"\d", figure.text)[0])))


def _digits(value: float) -> int:
    """Ses chiffres significatifs : deux pour 1 200."""
    return len(f"{abs(value):.12e}".partition("e")[0].replace(".", "").rstrip("0"))


def _sorted(values: Iterable[float]) -> list[float]:
    return sorted(map(abs, values))


def _stems(text: str) -> set[str]:
    return set(re.findall(r"\b[a-z]{4}", text))
