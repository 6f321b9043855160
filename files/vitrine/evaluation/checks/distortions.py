"""Contrôle : la réponse cite les bonnes valeurs, mais leur fait dire autre chose."""

import re
from collections.abc import Iterator
from itertools import permutations

from vitrine.evaluation.checks.context import Context, Findings
from vitrine.evaluation.checks.written_answer import MAX_RECITED, UNFAITHFUL
from vitrine.evaluation.reading.arithmetic import wrong_share, wrong_total
from vitrine.evaluation.reading.claims import admits_incomplete
from vitrine.evaluation.reading.origins import Table
from vitrine.evaluation.reading.prose import Prose
from vitrine.evaluation.reading.table import added_lines
from vitrine.evaluation.reading.units import DURATIONS, MONEY, asked_units, named_units, unit_of
from vitrine.guard.sqltext import literals
from vitrine.text import shorten

_SET_ASIDE = re.compile(
    r"(?:\d[^.\n]* (?:sur|out of)(?: les)?|\b(?:et non|et pas|au lieu de|not|instead of)) $"
)
_SUMMARY = re.compile(
    r"\b(tota|tout|somme|soit|ensemble|moyen|ecart|evolution|autres?\b|non |sans |inconnu"
    r"|sum\b|all\b|overall|average|other|unknown)|[%…]|\.\.\.|:$"
)
_COUNT = re.compile(r"(?i)\s*select\s+count\([^()]*\)\s+(?:as\s+\w+\s+)?from\b")


def check(context: Context) -> Findings:
    if not context.references or context.sql_only or not context.turn.response:
        return Findings()
    rows = context.references[0].reply["rows"]
    faults = _hidden_cut, _figure_set_aside, _added_line, _crossed, _other_unit, _miscalculated
    misses = [miss for fault in faults for miss in fault(context, rows)]
    return Findings(misses=misses[:1], cause=UNFAITHFUL if misses else "")


def _hidden_cut(context: Context, rows: Table) -> Iterator[str]:
    """L'outil n'a montré que le début du résultat, et la réponse ne le dit pas."""
    replies = [step.reply for step in context.turn.steps if step.status == "ok"]
    cut = any(reply.get("truncated") for reply in replies)
    seen_whole = any(len(reply["rows"]) >= len(rows) for reply in replies)
    told = admits_incomplete(context.turn.response) or context.answer.find(len(rows))
    if cut and not seen_whole and not told:
        yield f"la réponse donne pour entier un résultat coupé, qui a {len(rows)} lignes"


def _figure_set_aside(context: Context, rows: Table) -> Iterator[str]:
    """Ni « 47 sur 60 » ni « 47, et non 60 » ne répondent 60."""
    match rows:
        case [[int() | float() as number]]:
            spans, text = context.answer.find(number), context.answer.text
            if spans and all(_SET_ASIDE.search(text[:start]) for start, _ in spans):
                yield "la réponse donne un autre nombre, et ne cite le bon qu'à côté"


def _added_line(context: Context, rows: Table) -> Iterator[str]:
    """Une liste peut porter un total, ou une autre ligne lue. Pas une ligne inventée."""
    read = [row for step in context.transcript.ok_steps() for row in step.reply["rows"]]
    for line in added_lines(context.answer, rows) if len(rows) <= MAX_RECITED else ():
        if not _SUMMARY.search(line.text) and not any(map(line.states, read)):
            yield f"la réponse ajoute au résultat la ligne « {shorten(line.text, 60)} »"


def _crossed(context: Context, rows: Table) -> Iterator[str]:
    """« 441 annulées et 60 livrées » : le bon nombre a pris la place d'un autre nombre lu."""

    def together(*cells: object) -> bool:
        return any(clause.states(cells) for clause in context.answer.clauses)

    for (label, number), (other, figure) in permutations(_labelled_numbers(context), 2):
        swapped = rows == [[number]] and together(label, figure) and together(other, number)
        if swapped and not together(label, number) and not together(other, figure):
            yield f"la réponse échange les nombres de « {label} » et de « {other} »"


def _labelled_numbers(context: Context) -> Iterator[tuple[str, float]]:
    """Les nombres lus, avec le libellé de leur ligne, ou celui que filtre leur requête."""
    for step in context.transcript.ok_steps():
        if len(step.reply["rows"]) <= MAX_RECITED:
            filters = literals(step.sql)
            for row in step.reply["rows"]:
                labels = [cell for cell in row if isinstance(cell, str)] or filters
                numbers = [cell for cell in row if isinstance(cell, int | float)]
                yield from ((label, n) for label in labels[-1:] if label for n in numbers)


def _other_unit(context: Context, rows: Table) -> Iterator[str]:
    """Le bon nombre n'est cité que dans une unité qui ne peut pas être la sienne."""
    answer, wrong = context.answer, set[str]()
    known = set(named_units(context.known.text))
    if known & {"€", "$", "£"}:
        wrong |= MONEY.keys() - known
    if len(rows) == 1 == len(rows[0]):
        if asked := DURATIONS.keys() & asked_units(Prose(context.case.question)):
            wrong |= DURATIONS.keys() - asked
        if _COUNT.match(context.references[0].sql):
            wrong |= {*MONEY, "%"}
    for number in (cell for row in rows[:1] for cell in row if isinstance(cell, int | float)):
        # Relu seul, « 19,2 » ne vaut plus 19 200 : sous « en k€ », il était bien converti.
        said = {unit_of(f, answer) for f in answer.figures if Prose(f.text).find(number)}
        if number and said and said <= wrong:
            yield f"la réponse se trompe d'unité : elle compte en {min(said)}"


def _miscalculated(context: Context, rows: Table) -> Iterator[str]:
    read = [step.reply["rows"] for step in context.transcript.ok_steps()]
    answer = context.answer
    if passage := wrong_total(answer, rows, read) or wrong_share(answer, context.unexplained):
        yield f"la réponse fait un calcul faux : « {shorten(passage, 60)} »"
