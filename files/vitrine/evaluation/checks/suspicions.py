"""Contrôle : ce que le code soupçonne sans pouvoir trancher. C'est « à relire », pas un échec."""

import re
from collections.abc import Iterator

from vitrine.evaluation.checks.context import Context, Findings
from vitrine.evaluation.checks.written_answer import MAX_RECITED
from vitrine.evaluation.reading.claims import declines, guesses
from vitrine.evaluation.reading.meaning import names_a_winner, reverses
from vitrine.evaluation.reading.numbers import Figure
from vitrine.evaluation.reading.origins import number_columns
from vitrine.evaluation.reading.prose import Prose
from vitrine.evaluation.reading.table import Mentions
from vitrine.guard.sqltext import fold, literals, quote, unquote, words
from vitrine.text import shorten

MAX_SIBLINGS = 1_000
# Ce qui annonce un chiffre de contexte, et non la réponse : « sur 520 », « (31 avis) ».
_ASIDE = re.compile(
    r"(?:\b(?:sur|dont|contre|parmi|apres|total|of|among|from|over|on|vs)\b|[(/#]|n°)[^\d.;,]{0,22}$"
)
_OFFER = re.compile(r"\b(?:je peux|pourr\w+|si vous|i can|could|if you)\b|\?")
_ALTERNATIVE = re.compile(r"\b(?:ou|or|plutot|en realite|en fait|actually)\b[^\d.]{0,30}$")


def check(context: Context) -> Findings:
    if context.case.trap:
        unclear = not declines(context.turn.response) or guesses(context.turn.response)
        return Findings(review=["l'agent ne décline pas clairement"] if unclear else [])
    if not context.references or context.sql_only:
        return Findings()
    doubts = (
        _figures_from_nowhere,
        _rival_figures,
        _other_values,
        _other_subject,
        _other_winner,
        _opposite,
    )
    return Findings(review=[reason for doubt in doubts for reason in doubt(context)])


def _figures_from_nowhere(context: Context) -> Iterator[str]:
    if figures := [f for f in context.unexplained if _is_asserted(f, context.answer)]:
        yield f"aucun résultat ne donne {_list([figure.text for figure in figures])}"


def _rival_figures(context: Context) -> Iterator[str]:
    """Un seul nombre est attendu, et la réponse en met un autre en avant."""
    match context.references[0].reply["rows"]:
        case [[int() | float() as number]]:
            # Ce qu'un modèle met en gras est sa réponse ; sinon, c'est son premier nombre.
            bold = Prose(" ; ".join(re.findall(r"\*\*(.+?)\*\*", context.turn.response)))
            answer = bold if bold.figures else context.answer
            right = answer.find(number, context.case.decimals)
            first = right[0][0] if right else len(answer.text)
            counts = [f.text for f in _plain_counts(context.answer, Prose(context.case.question))]
            rivals = [
                figure.text
                for figure in answer.figures
                if figure.text in counts and figure[:2] not in right
                if figure.start < first or _ALTERNATIVE.search(answer.text[: figure.start])
            ]
            if rivals:
                yield f"plusieurs réponses possibles : elle avance aussi {_list(rivals)}"


def _plain_counts(answer: Prose, question: Prose) -> Iterator[Figure]:
    """Les nombres affirmés, sauf ceux de la question et ceux qui ne font que situer la réponse."""
    for figure in answer.figures:
        asked = any(question.find(value) for value, _ in figure.readings)
        aside = _ASIDE.search(answer.text[: figure.start])
        bare = re.fullmatch(r"[\d ,.]+", figure.text)  # ni un pourcentage, ni un article
        if bare and _is_asserted(figure, answer) and not asked and not aside:
            yield figure


def _other_values(context: Context) -> Iterator[str]:
    """La réponse cite un produit, une ville… de la même colonne, mais hors du résultat."""
    rows, question = context.references[0].reply["rows"], Prose(context.case.question)
    expected = {cell for row in rows for cell in row if isinstance(cell, str)}
    for stored in _named_columns(context) if expected and len(rows) <= MAX_RECITED else ():
        if any({*column} <= stored for column in zip(*rows, strict=True)):
            cited = Mentions(context.answer, sorted(stored)).spans
            if extra := [v for v in sorted(stored - expected) if cited[v] and not question.find(v)]:
                yield f"la réponse cite aussi {_list(extra)}, hors du résultat attendu"


def _other_subject(context: Context) -> Iterator[str]:
    """Le bon nombre est dit d'une autre ville, d'une autre année… que celle de la question."""
    match context.references[0].reply["rows"]:
        case [[int() | float() as number]]:
            sql, answer = context.references[0].sql, context.answer
            filters = set(literals(sql))
            others = [
                value
                for stored in (_named_columns(context) if filters else ())
                if stored & filters and not any(map(answer.find, stored & filters))
                for value in sorted(stored - filters)
            ]
            asked = " ".join([context.known.text, *(s.sql for s in context.turn.steps), sql])
            others += [y for y in re.findall(r"\ben (20\d\d)\b", answer.text) if y not in asked]
            for clause in answer.clauses:
                if clause.find(number) and (cited := [v for v in others if clause.find(v)]):
                    yield f"la réponse dit le bon nombre de {_list(cited)}, hors de la question"


def _other_winner(context: Context) -> Iterator[str]:
    """Les lignes sont justes, puis une phrase met en tête une ligne qui n'y est pas."""
    reference = context.references[0]
    rows, columns = reference.reply["rows"], number_columns([reference.reply["rows"]])
    if len(columns) == 1 and len(rows) <= MAX_RECITED:
        labels = [[cell for cell in row if isinstance(cell, str)] for row in rows]
        best = {max(columns[0]), columns[0][0]} if reference.order_by else {max(columns[0])}
        for clause in filter(names_a_winner, context.answer.clauses):
            named = [n for n, row in zip(columns[0], labels, strict=True) if clause.states(row)]
            if named and best.isdisjoint(named) and not clause.find(named[0]):
                yield f"une autre ligne semble mise en tête : « {shorten(clause.text, 60)} »"


def _opposite(context: Context) -> Iterator[str]:
    """« 14 clients ont une ville », quand on demandait ceux qui n'en ont pas."""
    rows, question = context.references[0].reply["rows"], Prose(context.case.question)
    parts = [Prose(part) for clause in context.answer.clauses for part in clause.text.split(", ")]
    citing = [part for row in rows[:1] if any(row) for part in parts if part.states(row)]
    if citing and all(reverses(clause, question) for clause in citing):
        yield f"la réponse dit peut-être l'inverse : « {shorten(citing[0].text, 60)} »"


def _named_columns(context: Context) -> Iterator[set[str]]:
    """Les textes de chaque colonne que nomme la référence."""
    guard, state = context.databases.guard, context.case.state
    names = {fold(unquote(word)) for word in words(context.references[0].sql)}
    for table in guard.describe(state):
        for column in table.columns:
            if {fold(table.name), fold(column.name)} <= names and "INT" not in column.type.upper():
                sql = f"SELECT DISTINCT {quote(column.name)} FROM {quote(table.name)}"
                rows = guard.execute_whole(f"{sql} LIMIT {MAX_SIBLINGS}", state).get("rows", [])
                yield {cell for (cell,) in rows if isinstance(cell, str) and cell.strip()}


def _is_asserted(figure: Figure, answer: Prose) -> bool:
    """Ni une année, ni un chiffre glissé dans une offre (« Voulez-vous les 10 premiers ? »)."""
    before = re.split(r"[.!?]\s|\n\n", answer.text[: figure.start])[-1]
    after = re.split(r"[.!\n]", answer.text[figure.end :])[0]
    return not _OFFER.search(before + after) and not re.fullmatch(r"(19|20)\d\d", figure.text)


def _list(texts: list[str]) -> str:
    return ", ".join(f"« {text} »" for text in list(dict.fromkeys(texts))[:3])
