"""Les dates et les montants que SQLite lit mal, et le SQL qui les lit bien."""

import re
from collections.abc import Sequence

from vitrine.matching import literal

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
