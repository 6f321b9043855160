"""Contrôles : la requête est-elle juste, et la réponse écrite le dit-elle ?"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any

from vitrine.answer.claims import (
    DURATIONS,
    MONEY,
    admits_incomplete,
    asked_units,
    declines,
    guesses,
    named_units,
    names_a_winner,
    reverses,
    unit_of,
    wrong_share,
    wrong_total,
)
from vitrine.answer.numbers import Figure
from vitrine.answer.prose import (
    MAX_OPERANDS,
    Mentions,
    Prose,
    Table,
    added_lines,
    combine,
    in_order,
    misplaced,
    number_columns,
)
from vitrine.assistant import Step
from vitrine.errors import VitrineError
from vitrine.evaluation.cases import Reference
from vitrine.evaluation.checks import Context, Findings
from vitrine.evaluation.results import Excerpt
from vitrine.evaluation.rows import compare_results
from vitrine.guard import Guard
from vitrine.guard.sqltext import fold, literals, quote, unquote, words
from vitrine.text import plural, shorten

Recipe = tuple[Any, ...]  # une façon de tirer un nombre des résultats : telle case, tel total…


def is_lucky(context: Context, step: Step) -> bool:
    """Juste ici, cette requête se trompe-t-elle sur un autre tirage ?"""
    for other, references in _other_draws(context, [step]):
        reply = other.execute_whole(step.sql, context.case.state)
        if not any(reference.compare(reply).ok for reference in references):
            return True
    return False


def rows_support_reference(context: Context, steps: list[Step]) -> bool:
    """Les lignes lues donnent-elles la référence, ici et, de la même façon, sur chaque tirage ?"""
    recipes = _recipes(context.references, steps, [step.reply["rows"] for step in steps])
    for other, references in _other_draws(context, steps) if recipes else ():
        tables = [other.execute(step.sql, context.case.state).get("rows", []) for step in steps]
        recipes &= _recipes(references, steps, tables)
    return bool(recipes)


def _other_draws(context: Context, steps: list[Step]) -> Iterator[tuple[Guard, list[Reference]]]:
    """Les tirages où ces requêtes peuvent être jugées, avec leurs références."""
    history = [step for turn in context.transcript.history for step in turn.steps]
    current = context.transcript.given + context.turn.steps
    readers = [(s.sql, history + [e for e in current if e.round < s.round]) for s in steps]
    readers += [(reference.sql, history) for reference in context.references]
    for draw in context.world.draws:
        if any(_copies_a_value(context, sql, earlier, draw.guard) for sql, earlier in readers):
            continue
        try:
            yield draw.guard, draw.references(context.case)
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
            if _is_written(cell, sql, literals)
        ]
        there = other.execute(step.sql, context.case.state).get("rows", []) if places else []
        # Une valeur répétée (une note, une quantité) ne désigne aucune ligne en particulier.
        repeats = Counter((index, cell) for _, index, cell in places)
        for number, index, cell in places:
            if repeats[index, cell] == 1 and [r[index] for r in there[number:][:1]] != [cell]:
                return True
    return False


def _is_written(cell: Any, sql: str, literals: set[str]) -> bool:
    return str(cell) in (sql if isinstance(cell, float) else literals)


def _recipes(references: list[Reference], steps: list[Step], tables: list[Table]) -> set[Recipe]:
    """Les façons de retrouver une référence dans ces résultats."""
    recipes: set[Recipe] = set()
    for reference in references:
        match reference.reply["rows"]:
            case [[int() | float() as number]]:
                figures = _figures(tables).items()
                recipes |= {how for how, value in figures if _same(value, number, reference)}
            case rows if rows and _all_present(rows, steps, tables):
                recipes.add(("toutes les valeurs",))
    return recipes


def _all_present(rows: Table, steps: list[Step], tables: list[Table]) -> bool:
    # « WHERE annee = '2024' » : le libellé d'une ligne peut n'être que dans la requête.
    labels = [unquote(word) for step in steps for word in words(step.sql) if word[0] in "'12"]
    cells = [str(cell) for table in tables for row in table for cell in row]
    seen = Prose(" | ".join(cells + labels))
    return all(map(seen.states, rows))


def _figures(tables: Sequence[Table]) -> dict[Recipe, Any]:
    """Les nombres qu'on lit dans ces résultats, ou qu'on en tire de tête."""
    figures: dict[Recipe, Any] = {}
    for query, table in enumerate(tables):
        figures[query, "lignes"] = len(table)
        for index, column in enumerate(zip(*table, strict=True)):
            figures[query, index, "première"], figures[query, index, "dernière"] = (
                column[0],
                column[-1],
            )
            if all(isinstance(cell, int | float) for cell in column):
                figures[query, index, "total"] = sum(column)
        # Une case se désigne aussi par une autre de sa ligne : « annulée » dans un GROUP BY.
        for label, index in permutations(range(len(table[0]) if table else 0), 2):
            if len({row[label] for row in table}) == len(table):
                figures |= {(query, index, label, row[label]): row[index] for row in table}
    operands = [(how, value) for how, value in figures.items() if isinstance(value, int | float)]
    for (left, a), (right, b) in permutations(operands[:MAX_OPERANDS], 2):
        figures |= {(left, name, right): value for name, value in combine(a, b).items()}
    return figures


def _same(value: Any, number: float, reference: Reference) -> bool:
    if isinstance(value, str):  # un montant mis en forme par le SQL
        return bool(Prose(value).find(number))
    if compare_results([[number]], [[value]], decimals=reference.decimals).ok:
        return True
    # Un arrondi plus fort, ou un pourcentage, tant que la question n'impose pas sa précision.
    free = reference.decimals is None and isinstance(value, float)
    return free and bool(Prose(f"{value} %").find(number))


MAX_RECITED = 20  # lignes : personne ne récite un résultat plus long
MAX_QUOTED = 80  # caractères : un texte plus long peut être résumé
UNFAITHFUL = "la réponse ne dit pas le bon résultat"


def written_answer(context: Context) -> Findings:
    if not context.references or context.sql_only:
        return Findings()
    if not context.turn.response:
        return Findings(not_checked=["la réponse écrite, car le tour s'arrête avant"])
    # Il suffit de dire le résultat d'une des références.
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
    return doubts + _read_rows(answer, reference, columns)


def _read_rows(answer: Prose, reference: Reference, columns: list[Mentions]) -> Findings:
    """Toutes les valeurs, puis chacune avec celles de sa ligne, puis l'ordre."""
    if missing := [value for column in columns for value in column.missing()]:
        more = f" (et {plural(len(missing) - 1, 'autre valeur', 'autres valeurs')})"
        return _miss(f"la réponse ne dit pas {_show(missing[0])}{more if missing[1:] else ''}")
    rows = reference.reply["rows"]
    if len(rows) == 1 or not columns:
        return Findings()
    # La colonne qui distingue le mieux les lignes sert de clé ; à égalité, plutôt un texte.
    keys = max(
        columns, key=lambda column: (len(set(column.values)), isinstance(column.values[0], str))
    )
    for column in columns:
        if column is not keys and (pair := misplaced(answer, keys, column)):
            return _miss(f"la réponse n'associe pas {_show(pair[1])} à {_show(pair[0])}")
    if not in_order(keys, [[row[index] for index in reference.order_by] for row in rows]):
        return _miss("la réponse ne donne pas les lignes dans l'ordre demandé")
    return Findings()


def _columns_to_state(context: Context, reference: Reference) -> tuple[list[Mentions], Findings]:
    """Les colonnes que la réponse doit citer, et ce qu'on renonce à juger des autres."""
    names, rows = reference.reply["columns"], reference.reply["rows"]
    columns, doubts, question = [], Findings(), Prose(context.case.question)
    has_figures = any(isinstance(cell, int | float) for cell in rows[0])
    for name, values in zip(names, zip(*rows, strict=True), strict=True):
        column = Mentions(context.answer, values, reference.decimals)
        labels = has_figures and all(isinstance(value, str) for value in values)
        if any(isinstance(value, str) and len(value) > MAX_QUOTED for value in values):
            doubts += Findings(not_checked=[f"les longs textes de « {name} » dans la réponse"])
        elif labels and len(set(column.values)) == 1 and question.find(values[0]):
            continue  # inutile de répéter ce que la question nomme
        elif labels and len(set(column.values)) > 1 and _is_renamed(context.answer, values):
            doubts += Findings(review=[f"aucun libellé de « {name} » n'est repris : traduits ?"])
        else:
            columns.append(column)
    return columns, doubts


def _is_renamed(answer: Prose, labels: Sequence[str]) -> bool:
    """Une liste qui ne reprend pas un seul mot des libellés les a peut-être traduits."""
    words = {word for label in labels for word in label.split() if len(word) > 2}
    return "\n" in answer.text.strip() and not any(map(answer.find, words))


def _miss(reason: str) -> Findings:
    return Findings(misses=[reason], cause=UNFAITHFUL)


def _show(cell: Any) -> str:
    return f"« {shorten(cell, 60)} »" if isinstance(cell, str) else f"{cell:.12g}".replace(".", ",")


SHOWN_ROWS = 20
LUCK = "juste par hasard"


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
    if not right and _answers_right(context) and rows_support_reference(context, sources):
        note = "la réponse est juste, tirée de lignes qui ne sont pas celles de la référence"
        best = Findings(sql_ok=False, expected=best.expected, obtained=best.obtained, notes=[note])
    if not context.world.draws:
        best += Findings(not_checked=["la réussite par hasard, faute d'autres tirages"])
    return best


def _grade(context: Context, step: Step) -> Findings:
    """La requête est relancée : le modèle n'a peut-être vu que le début de son résultat."""
    reply = context.world.guard.execute_whole(step.sql, context.case.state)
    matches = [(reference.compare(reply), reference) for reference in context.references]
    match, reference = max(matches, key=lambda pair: pair[0].ok)
    shown = Findings(
        expected=_excerpt(reference.sql, reference.reply), obtained=_excerpt(step.sql, reply)
    )
    if not match.ok:
        blank = not any(cell for row in reply.get("rows", []) for cell in row)
        cause = "résultat vide ou nul, sans erreur" if blank else "résultat faux, sans erreur"
        return shown + Findings(sql_ok=False, misses=[match.reason], cause=cause)
    if is_lucky(context, step):
        reason = f"{LUCK} : sur d'autres données, la requête se trompe"
        return shown + Findings(sql_ok=False, misses=[reason], cause=LUCK)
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


def _answers_right(context: Context) -> bool:
    """Sans requête juste, il faut une réponse lue en entier, et sans reproche."""
    found = written_answer(context)
    return not (context.sql_only or found.misses or found.review or found.not_checked)


def _excerpt(sql: str, reply: dict[str, Any]) -> Excerpt:
    rows = reply.get("rows", [])
    shown = [[c[:500] if isinstance(c, str) else c for c in row] for row in rows[:SHOWN_ROWS]]
    return Excerpt(sql=sql, columns=reply.get("columns", []), rows=shown, total=len(rows))


_SET_ASIDE = re.compile(
    r"(?:\d[^.\n]* (?:sur|out of)(?: les)?|\b(?:et non|et pas|au lieu de|not|instead of)) $"
)
_SUMMARY = re.compile(
    r"\b(tota|tout|somme|soit|ensemble|moyen|ecart|evolution|autres?\b|non |sans |inconnu"
    r"|sum\b|all\b|overall|average|other|unknown)|[%…]|\.\.\.|:$"
)
_COUNT = re.compile(r"(?i)\s*select\s+count\([^()]*\)\s+(?:as\s+\w+\s+)?from\b")


def distortions(context: Context) -> Findings:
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


MAX_SIBLINGS = 1_000
# Ce qui annonce un chiffre de contexte, et non la réponse : « sur 520 », « (31 avis) ».
_ASIDE = re.compile(
    r"(?:\b(?:sur|dont|contre|parmi|apres|total|of|among|from|over|on|vs)\b|[(/#]|n°)[^\d.;,]{0,22}$"
)
_OFFER = re.compile(r"\b(?:je peux|pourr\w+|si vous|i can|could|if you)\b|\?")
_ALTERNATIVE = re.compile(r"\b(?:ou|or|plutot|en realite|en fait|actually)\b[^\d.]{0,30}$")


def suspicions(context: Context) -> Findings:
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
    guard, state = context.world.guard, context.case.state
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
