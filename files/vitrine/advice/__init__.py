"""Une requête peut aboutir et être fausse. Relire son résultat, et le dire au modèle."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

from vitrine.advice import shapes
from vitrine.advice.query import Advice, Query
from vitrine.advice.shapes import misread_columns, miswritten_dates
from vitrine.advice.values import unmatched_values
from vitrine.guard.replies import Reply
from vitrine.text import printable, shorten

MAX_ADVICE = 3
MAX_TEXT_BYTES = 400
MAX_STEPS = 30_000_000  # instructions de SQLite : ce budget ne dépend pas de la machine
# Un résultat non vide ne se relit que sur l'un de ces signes : une recherche par clé ne paie rien.
_RISKY = re.compile(
    r"[<>!+/-]|\* ?\d|not|sum|avg|total|min|max|cast|date|time|julian|order|betw"
    r"|count\([^)]*[ =]|in \(\s*select"
)


def review(reply: Reply, sql: str, query: Query, deadline: float) -> Reply:
    """La réponse, avec un `message` s'il y a lieu, et `suspect` s'il y a de quoi la réparer."""
    empty = not reply["rows"] or not all(map(any, zip(*reply["rows"], strict=True)))
    if not (empty and ("'" in sql or '"' in sql)) and not _RISKY.search(sql.lower()):
        return reply
    deadline = (time.monotonic() + deadline) / 2  # la moitié du temps qui reste, au plus
    query.connection.text_factory = lambda data: data[:MAX_TEXT_BYTES].decode("utf-8", "replace")
    ticks = count(step=10_000)
    query.connection.set_progress_handler(
        lambda: next(ticks) > MAX_STEPS or time.monotonic() > deadline, 10_000
    )
    found: list[Advice] = []
    with suppress(Exception):  # un conseil manqué ne doit pas coûter son résultat au modèle
        for advice in _advice(query, empty):
            if advice not in found:
                found.append(advice)
    if not found:
        return reply
    suspect = [advice for advice in found if advice.suspect]
    lines = [printable(shorten(advice.text, 1_000)) for advice in (suspect or found)[:MAX_ADVICE]]
    if suspect:
        lines.insert(0, "Ce résultat est sans doute faux.")
    flags = {"suspect": True, "repairable": True} if suspect else {}
    if "message" in reply:
        lines.append(reply["message"])
    return reply | {"message": "\n".join(lines)} | flags


def _advice(query: Query, empty: bool) -> Iterator[Advice]:
    yield from miswritten_dates(query)
    yield from shapes.counted_conditions(query)
    yield from shapes.borrowed_columns(query)
    yield from misread_columns(query)
    yield from unmatched_values(query, empty)
