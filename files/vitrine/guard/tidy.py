"""Les dates et les montants que SQLite lit mal, et le SQL qui les lit bien."""

import json
import re
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vitrine.errors import VitrineError
from vitrine.guard.sqltext import quote, unquote
from vitrine.matching import literal
from vitrine.text import printable

MOST = 0.9  # quelques cases mal saisies ne font ni ne défont un format
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")
NUMBER = re.compile(r"\s*[-+]?\d+(\.\d+)?\s*")
AMOUNT = re.compile(
    r"\s*[-+]?[€$£]?\s?[-+]?(\d{1,3}([\s.,']\d{3})+|\d+)([.,]\d+)?\s?(€|\$|£|%|EUR|USD|CHF)?\s*"
)
_DAY, _MONTH = r"(0[1-9]|[12]\d|3[01])", r"(0[1-9]|1[0-2])"
# Chaque format, et l'expression qui en fait une date de SQLite. À égalité, le premier gagne.
_DATES = {
    rf"{_DAY}[/.-]{_MONTH}[/.-]\d{{4}}\b.*": (
        "substr({0}, 7, 4) || '-' || substr({0}, 4, 2) || '-' || substr({0}, 1, 2)"
    ),
    rf"{_MONTH}[/.-]{_DAY}[/.-]\d{{4}}\b.*": (
        "substr({0}, 7, 4) || '-' || substr({0}, 1, 2) || '-' || substr({0}, 4, 2)"
    ),
    rf"\d{{4}}/{_MONTH}/{_DAY}\b.*": "replace({0}, '/', '-')",
    rf"(19|20)\d\d{_MONTH}{_DAY}": (
        "substr({0}, 1, 4) || '-' || substr({0}, 5, 2) || '-' || substr({0}, 7, 2)"
    ),
    rf"\d{{4}}-{_MONTH}": "{0} || '-01'",
    r"(19|20)\d\d": "{0} || '-01-01'",
    r"\d{9,10}(\.\d+)?": "datetime({0}, 'unixepoch')",
    r"\d{12,13}": "datetime({0} / 1000, 'unixepoch')",
    r"[2-5]\d{4}(\.\d+)?": "date('1899-12-30', {0} || ' days')",  # le numéro de jour d'Excel
}


def date_reading(name: str, values: Sequence[object]) -> str:
    """Le SQL qui lit comme une date la colonne `name`, si son format est connu.

    >>> date_reading("jour", ["2025/03/31"])
    "replace(jour, '/', '-')"
    """
    texts = [text for text in map(str, values) if not ISO_DATE.fullmatch(text)]
    counts = {form: sum(1 for text in texts if re.fullmatch(form, text)) for form in _DATES}
    best = max(counts, key=counts.__getitem__)
    if not texts or counts[best] < MOST * len(texts):
        return ""
    reading = _DATES[best].format(name)
    if len(texts) < len(values):
        return f"iif({name} LIKE '____-__-__%', {name}, {reading})"
    return reading


def amount_reading(name: str, values: Sequence[object]) -> str:
    """Le SQL qui lit comme un nombre la colonne `name`, si elle contient des montants.

    >>> amount_reading("prix", ["1 234,50"])
    "CAST(replace(replace(prix, ' ', ''), ',', '.') AS REAL)"
    """
    amounts = [text for text in map(str, values) if AMOUNT.fullmatch(text)]
    if not amounts or len(amounts) < MOST * len(values):
        return ""
    noise = {mark for text in amounts for mark in re.findall(r"[A-Z]+|[^\d.,+-]", text)}
    # La virgule est décimale, sauf si elle ne fait jamais que séparer des milliers.
    commas = [text for text in amounts if "," in text]
    thousands = r"\D*[1-9]\d{0,2}(,\d{3})+(\.\d+)?[^\d,]*"
    decimal_comma = not all(re.fullmatch(thousands, text) for text in commas)
    if commas and not decimal_comma:
        noise.add(",")
    if any(re.search(r"\.\d{3}[.,]", text) for text in amounts):
        noise.add(".")
    for mark in sorted(noise):
        invisible = mark.isspace() and mark != " "
        name = f"replace({name}, {f'char({ord(mark)})' if invisible else literal(mark)}, '')"
    return f"CAST(replace({name}, ',', '.') AS REAL)" if decimal_comma else f"CAST({name} AS REAL)"


_NOUNS = {
    "date": "des dates",
    "datetime": "des dates avec leur heure",
    "time": "des heures",
    "number": "des nombres",
    "boolean": "des booléens 0 et 1",
    "label": "des libellés sans espaces autour",
}


class ReadError(VitrineError):
    """Une ligne `read` ne lit pas une valeur visible."""


@dataclass(frozen=True)
class Mark:
    """Ce qu'est devenue une colonne : rangée, ou laissée telle quelle faute de certitude."""

    kind: str  # une clé de _NOUNS
    stored: tuple[str, ...] = ()  # les écritures rencontrées
    example: str = ""
    unit: str = ""
    doubt: str = ""
    reads: tuple[str, ...] = ()  # la ligne `read` appliquée, ou celles qui lèveraient le doute

    @property
    def tidied(self) -> bool:
        return not self.doubt

    def lines(self, column: str) -> str:
        """Ce que le propriétaire peut écrire dans sa politique."""
        key = column if re.fullmatch(r"[\w-]+", column, re.ASCII) else _toml(column)
        return " ou ".join(f"read = {{ {key} = {_toml(read)} }}" for read in self.reads)

    def explain(self, column: str) -> str:
        example = f"« {printable(self.example)} »"
        if self.doubt:
            return f"laissée telle quelle, car {self.doubt} ({example}) ; {self.lines(column)}"
        if self.stored == ("blank",):
            return "ses cases vides sont devenues NULL"
        return f"rangée en {_NOUNS[self.kind].removeprefix('des ')}, depuis {example}"


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def read_marks(connection: sqlite3.Connection, schema: str = "main") -> dict[tuple[str, str], Mark]:
    """Les marques d'une copie, par table et par colonne."""
    marks = {}
    query = f"SELECT name FROM {schema}.sqlite_master WHERE type = 'table' AND sql GLOB '*DEFAULT*'"
    for (table,) in connection.execute(query).fetchall():
        for _, column, _, _, mark, _ in connection.execute(
            f"PRAGMA {schema}.table_info({quote(table)})"
        ):
            if mark:
                fields: list[Any] = json.loads(unquote(mark))
                fields = [tuple(f) if isinstance(f, list) else f for f in fields]
                marks[table, column] = Mark(*fields)
    return marks
