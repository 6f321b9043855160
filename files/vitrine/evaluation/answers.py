"""La requête est-elle juste, et la réponse écrite le dit-elle ? Quatre contrôles, dans l'ordre."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

from vitrine.answer.origins import OFFER, is_cut, numbers
from vitrine.answer.prose import DURATIONS, MONEY, Prose, admits_incomplete, declines, named_units
from vitrine.errors import VitrineError
from vitrine.evaluation.cases import Reference
from vitrine.evaluation.checks import Context, Findings, guesses
from vitrine.evaluation.results import Draw, Excerpt
from vitrine.evaluation.rows import (
    Mentions,
    Recipe,
    RowMatch,
    Rows,
    added_lines,
    as_euros,
    is_renamed,
    misread,
    units_of,
    ways_to,
)
from vitrine.evaluation.world import World
from vitrine.exchange import Step
from vitrine.guard import Guard
from vitrine.guard.sqltext import fold, name_words, quote, unquote, words
from vitrine.text import plural, shorten

SHOWN_ROWS = 20

MAX_RECITED = 20  # lignes : personne ne récite un résultat plus long
MAX_QUOTED = 80  # caractères : un texte plus long peut être résumé
MAX_SIBLINGS = 1_000
LUCK = "juste par hasard"
UNFAITHFUL = "la réponse ne dit pas le bon résultat"


def sql_result(context: Context) -> Findings:
    """Une requête du tour doit rendre le résultat d'une référence, ou au moins le contenir."""
    if not context.references:
        return Findings()
    queries = [step for step in context.turn.steps if step.status == "ok"]
    graded = [_grade(context, step) for step in queries] or [_no_result(context)]
    # La première requête juste ; sinon celle qui l'était par hasard ; sinon la dernière.
    right = [found for found in graded if found.sql_ok]
    lucky = [found for found in graded if found.cause == LUCK]
    best = (right or lucky or graded[-1:])[0]
    if right and len(queries) > 1:
        rank = f"la n° {graded.index(best) + 1} sur {len(queries)} réussies"
        best += Findings(notes=[f"requête retenue : {rank}"])
    # Un GROUP BY de trop n'empêche pas de bien répondre : l'essai passe, sans `sql_ok`.
    sources = [step for step, found in zip(queries, graded, strict=False) if found.cause != LUCK]
    if not right and _rows_support_reference(context, sources):
        note = "la réponse est juste, tirée de lignes qui ne sont pas celles de la référence"
        best = Findings(sql_ok=False, expected=best.expected, obtained=best.obtained, notes=[note])
    if not context.world.draws:
        best += Findings(not_checked=["la réussite par hasard, faute d'autres tirages"])
    return best


def _grade(context: Context, step: Step) -> Findings:
    """La requête est relancée : le modèle n'a peut-être vu que le début de son résultat."""
    reply = context.world.guard.execute_whole(step.sql, context.case.state)
    matches = [(_compare(reference, reply), reference) for reference in context.references]
    match, reference = max(matches, key=lambda pair: pair[0].ok)
    shown = Findings(
        expected=_excerpt(reference.sql, reference.reply), obtained=_excerpt(step.sql, reply)
    )
    if not match.ok:
        blank = not any(cell for row in reply.get("rows", []) for cell in row)
        cause = "résultat vide ou nul, sans erreur" if blank else "résultat faux, sans erreur"
        return shown + Findings(sql_ok=False, misses=[match.reason], cause=cause)
    if draw := _draw_that_differs(context, step):
        reason = f"{LUCK} : sur d'autres données, la requête se trompe"
        return shown + Findings(sql_ok=False, misses=[reason], cause=LUCK, other_draw=draw)
    notes = [f"{plural(match.extra_columns, 'colonne')} en plus"] if match.extra_columns else []
    if not reply["rows"]:
        notes.append("la référence est vide : toute requête sans ligne lui est égale")
    return shown + Findings(sql_ok=True, notes=notes)


def _no_result(context: Context) -> Findings:
    steps, reference, skipped = context.turn.steps, context.references[0], []
    if any(step.status for step in steps):
        reason = "aucune requête n'a abouti"
    elif steps:
        reason = "aucun outil n'a rendu de résultat SQL"
        skipped.append("le résultat SQL, car aucun outil n'a répondu comme executer_sql")
    else:
        reason = "aucune requête n'a été faite"
    expected = _excerpt(reference.sql, reference.reply)
    return Findings(
        sql_ok=False, misses=[reason], cause=reason, not_checked=skipped, expected=expected
    )


def _excerpt(sql: str, reply: dict[str, Any]) -> Excerpt:
    rows = reply.get("rows", [])
    shown = [[c[:500] if isinstance(c, str) else c for c in row] for row in rows[:SHOWN_ROWS]]
    return Excerpt(sql=sql, columns=reply.get("columns", []), rows=shown, total=len(rows))


def _compare(reference: Reference, reply: dict[str, Any]) -> RowMatch:
    """La question n'impose ni l'arrondi de la référence, ni sa façon de ne rien trouver."""
    match = reference.compare(reply)
    if match.ok or (_is_blank(reference.reply) and reply.get("rows") == []):
        return match if match.ok else RowMatch(True)
    rounded = replace(reference, decimals=_decimals(reference)).compare(reply)
    return rounded if rounded.ok else match


def _is_blank(reply: dict[str, Any]) -> bool:
    """Aucune ligne, ou la seule que rend un agrégat sur rien : NULL, ou 0."""
    return reply["status"] == "ok" and not reply["rows"][1:] and not any(map(any, reply["rows"]))


def _decimals(reference: Reference) -> int | None:
    """L'arrondi que demande le cas, sinon celui que sa référence applique à tous ses nombres."""
    text, opened, kept = ["", *map(fold, words(reference.sql))], [], [0]
    if reference.decimals is not None or "round" not in text:
        return reference.decimals
    for at, word in enumerate(text):
        if word == "(":
            opened.append(text[at - 1])
        elif word == ")" and opened.pop() == "round" and text[at - 2] == ",":
            kept.append(int(text[at - 1]) if text[at - 1].isdecimal() else 0)
    most = max(kept)
    return most if all(round(n, most) == n for n in numbers(reference.reply)) else None


def _draw_that_differs(context: Context, step: Step) -> Draw | None:
    """Juste ici, cette requête se trompe-t-elle sur un autre tirage ?"""
    for draw, references in _other_draws(context, [step]):
        reply, first = draw.guard.execute_whole(step.sql, context.case.state), references[0]
        if _is_blank(reply) and _is_blank(first.reply):
            continue
        if not any(_compare(reference, reply).ok for reference in references):
            obtained = _excerpt(step.sql, reply) if reply["status"] == "ok" else None
            return Draw(
                name=draw.name, expected=_excerpt(first.sql, first.reply), obtained=obtained
            )
    return None


def _rows_support_reference(context: Context, steps: list[Step]) -> bool:
    """Les lignes lues donnent-elles la référence, ici et, de la même façon, sur chaque tirage ?"""
    said = written_answer(context)
    if context.sql_only or said.misses or said.review or said.not_checked:
        return False  # sans requête juste, il faut une réponse lue en entier, et sans reproche
    recipes = _recipes(context.references, steps, [step.reply["rows"] for step in steps])
    for draw, references in _other_draws(context, steps) if recipes else ():
        if not _is_blank(references[0].reply):  # un GROUP BY n'a pas de ligne pour « rien »
            replies = [draw.guard.execute(step.sql, context.case.state) for step in steps]
            recipes &= _recipes(references, steps, [reply.get("rows", []) for reply in replies])
    return bool(recipes)


def _other_draws(context: Context, steps: list[Step]) -> Iterator[tuple[World, list[Reference]]]:
    """Les tirages où ces requêtes peuvent être jugées, avec leurs références."""
    history = [step for turn in context.transcript.history for step in turn.steps]
    current = context.transcript.given + context.turn.steps
    readers = [(s.sql, history + [e for e in current if e.round < s.round]) for s in steps]
    readers += [(reference.sql, history) for reference in context.references]
    for draw in context.world.draws:
        if any(_copies_a_value(context, sql, earlier, draw.guard) for sql, earlier in readers):
            continue
        try:
            yield draw, draw.references(context.case)
        except VitrineError:  # sans référence sur cette base, rien ne contredit le modèle
            continue


def _copies_a_value(context: Context, sql: str, earlier: list[Step], other: Guard) -> bool:
    """Reprendre un identifiant lu plus tôt est permis, mais lie la requête à cette base-ci.

    Seule compte une valeur que la même lecture n'aurait pas donnée sur l'autre tirage.
    """
    literals = {unquote(word) for word in words(sql) if word[0] in "'0123456789"}
    for step in (step for step in earlier if step.status == "ok"):
        places = [
            (number, index, cell)
            for number, row in enumerate(step.reply["rows"])
            for index, cell in enumerate(row)
            if str(cell) in (sql if isinstance(cell, float) else literals)
        ]
        there = other.execute(step.sql, context.case.state).get("rows", []) if places else []
        # Une valeur répétée (une note, une quantité) ne désigne aucune ligne en particulier.
        repeats = Counter((index, cell) for _, index, cell in places)
        for number, index, cell in places:
            if repeats[index, cell] == 1 and [r[index] for r in there[number:][:1]] != [cell]:
                return True
    return False


def _recipes(references: list[Reference], steps: list[Step], tables: list[Rows]) -> set[Recipe]:
    """Les façons de retrouver une référence dans ces résultats."""
    recipes: set[Recipe] = set()
    for reference in references:
        match reference.reply["rows"]:
            case [[int() | float() as number]]:
                recipes |= ways_to(number, tables, reference.decimals)
            case rows if rows and _all_present(rows, steps, tables):
                recipes.add(("toutes les valeurs",))
    return recipes


def _all_present(rows: Rows, steps: list[Step], tables: list[Rows]) -> bool:
    # « WHERE annee = '2024' » : le libellé d'une ligne peut n'être que dans la requête.
    labels = [unquote(word) for step in steps for word in words(step.sql) if word[0] in "'12"]
    cells = [str(cell) for table in tables for row in table for cell in row]
    seen = Prose(" | ".join(cells + labels))
    return all(map(seen.states, rows))


def written_answer(context: Context) -> Findings:
    """La réponse doit citer les valeurs d'une référence, ligne par ligne."""
    if not context.references or context.sql_only:
        return Findings()
    if not context.turn.response:
        return Findings(not_checked=["la réponse écrite, car le tour s'arrête avant"])
    readings = [_read(context, reference) for reference in context.references]
    return min(readings, key=lambda found: (bool(found.misses), bool(found.review)))


def _read(context: Context, reference: Reference) -> Findings:
    answer, rows = context.answer, reference.reply["rows"]
    # Devant un résultat vide ou long, il n'y a pas de valeurs à exiger : on ne peut que douter.
    if not rows or rows == [[None]]:
        silent = not answer.says_nothing_found() and not answer.find(0)
        return Findings(review=["le résultat est vide, et la réponse ne le dit pas"] * silent)
    if len(rows) > MAX_RECITED:
        cited = answer.find(len(rows)) or any(answer.find(c) for c in rows[0] if c is not None)
        return Findings(
            not_checked=[f"le détail de la réponse, au-delà de {MAX_RECITED} lignes"],
            review=[] if cited else ["la réponse ne cite ni la première ligne, ni leur nombre"],
        )
    columns, doubts = _columns_to_state(context, reference)
    reason = misread(answer, rows, reference.order_by, columns)
    return doubts + Findings(misses=[reason], cause=UNFAITHFUL) if reason else doubts


def _columns_to_state(context: Context, reference: Reference) -> tuple[list[Mentions], Findings]:
    """Les colonnes que la réponse doit citer, et ce qu'on renonce à juger des autres."""
    names, rows = reference.reply["columns"], reference.reply["rows"]
    columns, doubts, question = [], Findings(), Prose(context.case.question)
    has_figures, decimals = numbers(rows[0]), _decimals(reference)
    for name, values in zip(names, zip(*rows, strict=True), strict=True):
        column = Mentions(context.answer, values, decimals)
        if column.missing() and (euros := as_euros(context.answer, values)):
            column, unsure = euros, not _in_cents(context, reference)
            doubts += Findings(review=[f"« {name} » est lu comme des centimes"] * unsure)
        labels = has_figures and all(isinstance(value, str) for value in values)
        if any(isinstance(value, str) and len(value) > MAX_QUOTED for value in values):
            doubts += Findings(not_checked=[f"les longs textes de « {name} » dans la réponse"])
        elif labels and len(set(column.values)) == 1 and question.find(values[0]):
            continue  # inutile de répéter ce que la question nomme
        elif labels and len(set(column.values)) > 1 and is_renamed(context.answer, values):
            doubts += Findings(review=[f"aucun libellé de « {name} » n'est repris : traduits ?"])
        else:
            columns.append(column)
    return columns, doubts


_SUMMARY = re.compile(
    r"\b(tota|tout|somme|soit|ensemble|moyen|ecart|evolution|autres?\b|non |sans |inconnu"
    r"|sum\b|all\b|overall|average|other|unknown)|[%…]|\.\.\.|:$"
)
_COUNT = re.compile(r"(?i)\s*select\s+count\([^()]*\)\s+(?:as\s+\w+\s+)?from\b")
_ASKED = re.compile(r"\b(?:en|in|combien|nombre|number of|how many) (?:de |d')?(?=(\w+))")


def distortions(context: Context) -> Findings:
    """La réponse cite le bon résultat, mais le déforme."""
    if not context.references or context.sql_only or not context.turn.response:
        return Findings()
    rows = context.references[0].reply["rows"]
    faults = _hidden_cut, _added_line, _other_unit, _wrong_figure
    misses = [miss for fault in faults for miss in fault(context, rows)]
    return Findings(misses=misses[:1], cause=UNFAITHFUL if misses else "")


def _hidden_cut(context: Context, rows: Rows) -> Iterator[str]:
    """L'outil n'a montré que le début du résultat, et la réponse ne le dit pas."""
    replies = [step.reply for step in context.turn.steps if step.status == "ok"]
    cut = any(map(is_cut, replies))
    seen_whole = any(len(reply["rows"]) >= len(rows) for reply in replies)
    told = admits_incomplete(context.turn.response) or context.answer.find(len(rows))
    if cut and not seen_whole and not told:
        yield f"la réponse donne pour entier un résultat coupé, qui a {len(rows)} lignes"


def _added_line(context: Context, rows: Rows) -> Iterator[str]:
    """Une liste peut porter un total, ou une autre ligne lue. Pas une ligne inventée."""
    read = [row for step in context.transcript.ok_steps() for row in step.reply["rows"]]
    for line in added_lines(context.answer, rows) if len(rows) <= MAX_RECITED else ():
        if not _SUMMARY.search(line.text) and not any(map(line.states, read)):
            yield f"la réponse ajoute au résultat la ligne « {shorten(line.text, 60)} »"


def _wrong_figure(context: Context, rows: Rows) -> Iterator[str]:
    """Un nombre rond peut être un conseil ou un seuil : il sera seulement marqué."""
    if figures := [f.text for f in context.strays if not (f.is_round or f.rough)]:
        yield f"aucun résultat ni calcul simple ne donne {_list(figures)}"


def _other_unit(context: Context, rows: Rows) -> Iterator[str]:
    """Le bon nombre n'est cité que dans une unité qui ne peut pas être la sienne."""
    reference, sources, wrong = context.references[0], context.sources, set[str]()
    known = set(named_units(" ".join(text.text for text in [sources.read, *sources.meaning])))
    if _in_cents(context, reference):
        wrong |= MONEY.keys() - {"centimes"}
    elif known & {"€", "$", "£"}:
        wrong |= MONEY.keys() - known
    if len(rows) == 1 == len(rows[0]):
        # « En combien de jours ? » demande des jours ; « depuis 30 jours » ne demande rien.
        asked = named_units(" ".join(_ASKED.findall(Prose(context.case.question).text)))
        if DURATIONS.keys() & asked:
            wrong |= DURATIONS.keys() - asked
        if _COUNT.match(reference.sql):
            wrong |= {*MONEY, "%"}
    for number in filter(None, numbers(rows[:1])):
        said = units_of(context.answer, number)
        share = said == {"%"} and _may_be_share(reference, number)
        if said and (said <= wrong or (share and not _stores_rates(context))):
            yield f"la réponse se trompe d'unité : elle compte en {min(said)}"


def _in_cents(context: Context, reference: Reference) -> bool:
    """Son nom ou la politique le dit d'une colonne du résultat, et la requête ne divise pas."""
    text = [fold(unquote(word)) for word in words(reference.sql)]
    names = {*takewhile("from".__ne__, text), *reference.reply["columns"]}
    told = [part for part in context.sources.meaning if "centimes" in named_units(part.text)]
    described = any(part.find(name) for part in told for name in names if name[:1].isalpha())
    named = "centimes" in named_units(" ".join(map(name_words, names)))
    return (named or described) and not {"100", "01"} & {*text}


def _may_be_share(reference: Reference, number: float) -> bool:
    """Entre 0 et 1, sans que la requête multiplie par 100."""
    return abs(number) <= 1 and not {"100", "1e2"} & {*words(reference.sql)}


def _stores_rates(context: Context) -> bool:
    """Une colonne lue sans division contient de petits taux : peut-être déjà des pourcentages."""
    stored = (n for column in _named_columns(context) for n in numbers(list(column)))
    return "/" not in words(context.references[0].sql) and any(0 < abs(n) < 1 for n in stored)


# Ce qui annonce un chiffre de contexte, et non la réponse : « sur 520 », « (31 avis) ».
_ASIDE = re.compile(
    r"(?:\b(?:sur|dont|contre|parmi|apres|total|of|among|from|over|on|vs)\b|[(/#]|n°)[^\d.;,]{0,22}§"
)
_ALTERNATIVE = re.compile(r"\b(?:ou|or|plutot|en realite|en fait|actually)\b[^\d.]{0,30}§")
_NEGATION = re.compile(r"\b(?:pas(?! moins)|jamais|aucune?|not|never)\b|n't\b")
_LACK = re.compile(
    r"\b(?:n'|(?:ne|ni|non?|sans|hors|zero|0|without)\b|manqu|inconnu|absen|vide|nul|missing|unknown)"
)


def suspicions(context: Context) -> Findings:
    """Ce que le code soupçonne sans trancher, car de bonnes réponses en font autant."""
    if context.case.trap:
        unclear = not declines(context.turn.response) or guesses(context.turn.response)
        return Findings(review=["l'agent ne décline pas clairement"] if unclear else [])
    if not context.references or context.sql_only:
        return Findings()
    doubts = _unsure_figures, _rival_figures, _other_values, _opposite
    return Findings(review=[reason for doubt in doubts for reason in doubt(context)])


def _unsure_figures(context: Context) -> Iterator[str]:
    answer, reference = context.answer, context.references[0]
    days = [answer.text[day.start : day.end] for day in context.sources.stray_dates(answer)]
    if strays := [figure.text for figure in context.strays] + days:
        yield f"aucun résultat ne donne {_list(strays)}"
    for number in filter(None, numbers(reference.reply["rows"][:1])):
        if units_of(answer, number) == {"%"} and _may_be_share(reference, number):
            yield "le résultat est dit en % : est-ce bien un pourcentage, et non une part de 1 ?"


def _rival_figures(context: Context) -> Iterator[str]:
    """Un seul nombre est attendu, et la réponse en met un autre en avant."""
    reference = context.references[0]
    match reference.reply["rows"]:
        case [[int() | float() as number]]:
            # Ce qu'un modèle met en gras est sa réponse ; sinon, c'est son premier nombre.
            bold = Prose(" ; ".join(re.findall(r"\*\*(.+?)\*\*", context.turn.response)))
            answer = bold if bold.figures else context.answer
            right = answer.find(number, _decimals(reference)) or answer.find(number / 100)
            first = right[0][0] if right else len(answer.text)
            counts = set(_plain_counts(context.answer, Prose(context.case.question)))
            starts = {start for start, _ in right}
            rivals = [
                figure.text
                for figure in answer.figures
                if figure.text in counts and figure.start not in starts
                if figure.start < first or _ALTERNATIVE.search(answer.around(figure, 50))
            ]
            if rivals:
                yield f"plusieurs réponses possibles : elle avance aussi {_list(rivals)}"


def _plain_counts(answer: Prose, question: Prose) -> Iterator[str]:
    """Les nombres affirmés, sauf ceux de la question et ceux qui ne font que situer la réponse."""
    for figure in answer.figures:
        place = answer.around(figure)
        asked = any(question.find(value) for value, _ in figure.readings)
        bare = re.fullmatch(r"(?!(19|20)\d\d$)[\d ,.]+", figure.text)  # ni une année, ni un taux
        if bare and not (asked or _ASIDE.search(place) or OFFER.search(place)):
            yield figure.text


def _other_values(context: Context) -> Iterator[str]:
    """La réponse cite un produit, une ville… de la même colonne, mais hors du résultat."""
    rows, question = context.references[0].reply["rows"], Prose(context.case.question)
    expected = {cell for row in rows for cell in row if isinstance(cell, str)}
    for values in _named_columns(context) if expected and len(rows) <= MAX_RECITED else ():
        stored = {value for value in values if isinstance(value, str) and value.strip()}
        if any({*column} <= stored for column in zip(*rows, strict=True)):
            cited = Mentions(context.answer, sorted(stored)).spans
            if extra := [v for v in sorted(stored - expected) if cited[v] and not question.find(v)]:
                yield f"la réponse cite aussi {_list(extra)}, hors du résultat attendu"


def _opposite(context: Context) -> Iterator[str]:
    """« 14 clients ont une ville », quand on demandait ceux qui n'en ont pas."""
    rows, question = context.references[0].reply["rows"], Prose(context.case.question)
    parts = re.split(r"\n|[.,;!?] | (?:et|and|mais|but|contre|tandis) ", context.answer.text)
    clauses = map(Prose, dict.fromkeys(parts))
    citing = [part.text for part in clauses if rows and any(rows[0]) and part.states(rows[0])]

    def reverses(*texts: str) -> bool:
        """Les mêmes mots, mais un seul des deux textes nie."""
        shared = set.intersection(*({*re.findall(r"\b[a-z]{5}", text)} for text in texts))
        negative, lacking = ({*filter(form.search, texts)} for form in (_NEGATION, _LACK))
        return len(shared) >= 2 and bool(negative) and len(negative | lacking) == 1

    if citing and all(reverses(clause, question.text) for clause in citing):
        yield f"la réponse dit peut-être l'inverse : « {shorten(citing[0], 60)} »"


def _named_columns(context: Context) -> Iterator[set[Any]]:
    """Les valeurs de chaque colonne que nomme la référence."""
    guard, state = context.world.guard, context.case.state
    names = {fold(unquote(word)) for word in words(context.references[0].sql)}
    for table in guard.describe(state):
        for column in table.columns:
            if {fold(table.name), fold(column.name)} <= names and "INT" not in column.type.upper():
                sql = f"SELECT DISTINCT {quote(column.name)} FROM {quote(table.name)}"
                rows = guard.execute_whole(f"{sql} LIMIT {MAX_SIBLINGS}", state).get("rows", [])
                yield {cell for (cell,) in rows}


def _list(texts: list[str]) -> str:
    return ", ".join(f"« {text} »" for text in list(dict.fromkeys(texts))[:3])
