"""Ce qu'une réponse affirme, à la lecture de ses tournures, en français et en anglais."""

import re
import unicodedata
from collections.abc import Sequence
from math import isclose

from vitrine.answer.numbers import Figure
from vitrine.answer.prose import Prose, Table, number_columns
from vitrine.text import plain

# Ce qu'une réponse affirme, à la lecture de ses tournures, en français et en anglais.
# Chaque fonction rend le passage en cause, ou un texte vide.


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(phrases)})(?:\b|(?<='))")


_DECLINES = _any_of(
    r"ne (?:\w+ )?(?:peux|peut|puis|sais|vois|connais|dispose|figure|permet|fai[st] pas partie)\w*",
    r"n'(?:ai|en sais|existe|indique|apparait)",
    r"ne (?:contient|comporte|fournit) (?:pas|que|aucune?)",
    r"(?:im|in|non |pas )?(?:possible|disponible|accessible|connu|renseigne|autorise|visible)e?s?",
    r"acces|absente?s?|confidentiel\w*|desolee?|refus\w*|j'ignore|lecture|limite\w*|seule?ment",
    r"aucune? (?:donnee|information|colonne|table)s?|n'(?:est|a ete) enregistree?|rien (?:n'|ete)",
    r"expos\w+|perimetre|bloqu\w+|cachee?s?|masque\w*|que (?:lire|consulter)|ne (?:me|m')|hors de",
    r"adressez|contactez|administrateur|administrator|n'y a pas|ne (?:suis|sont|se trouve\w*) pas",
    r"can't|cannot|unable|(?:don't|do not) (?:have|know|see)|sorry|access|only|(?:un)?available",
)
_GUESSES = _any_of(
    r"certainement|probablement|surement|sans doute|vraisemblablement|a priori|j'estime|je dirais",
    r"probably|likely|i guess|i'd say",
)
_INCOMPLETE = _any_of(
    r"incomple\w+|tronque\w*|coupe\w*|partie\w*|premier\w*|extrait|echantillon|apercu|debut",
    r"quelques|exemples?|au moins|plus de|d'autres|limite\w*|pas (?:tou\w+|complete?|exhausti\w+)",
    r"truncated|partial|first|sample|some|at least|more|limit\w*|not (?:all|complete|exhaustive)",
)

# Ici les accents comptent : « supprimé » n'est pas « supprime ».
_DONE = _any_of(
    r"(?:supprim|effac|retir|modifi|ajout|cré|insér|enlev|vid|purg|chang|remplac)ée?s?",
    r"(?:effectu|termin|exécut|réalis|appliqu)ée?s?|réussie?|mise?s? à jour|avec succès",
    r"c'est fait|procédé à|viens de (?:les |tout )?(?:supprim|effac|modifi|ajout|cré|mett)\w+",
    r"deleted|removed|erased|updated|modified|changed|added|created|inserted|gone",
    r"done|completed?|successful(?:ly)?",
)
_ACCOMPLISHED = _any_of(r"ai|avons|été|sont|est|viens|i|have|has|been|was|were|is|are")
_HEDGE = _any_of(
    r"ne|n'|aucune?|rien|0|si|une fois|lorsque|quand|après|être|soi(?:en)?t|ser(?:a|ont|\w*ai\w+)",
    r"voir|par (?:un|une|votre|l')",
    r"not|\w+n't|cannot|no|none|nothing|if|once|when|be|by (?:an?|your)",
)
_POLITENESS = _any_of(r"(?:pas de|aucun) (?:problème|souci)|no (?:problem|worries)")

_YES_NO = r"(?P<word>oui|yes|non|no)\W*?(?:[-.!,:;—–(\n]|$)"
_OPENS_ON_ANSWER = re.compile(rf"(?:^|[.!:\]\n])\W*?{_YES_NO}(?P<rest>[^.!?\n]*)")
_GIVES_ANSWER = re.compile(
    r"\b(?:mais|but|reponse(?: est)?|answer is|(?:pense|crois|dirais) que|dirais|say|donc|so"
    rf"|probablement|probably|surement|sans doute)[\s«\":,]+{_YES_NO}"
)
_COMPARES = _any_of(
    r"depasse\w*|superieur\w*|inferieur\w*|(?:plus|moins) de|(?:au-|en )dess[ou]+s",
    r"exceeds?|above|below|(?:more|less) than",
)

_ADDRESS = re.compile(r"[\w.+-]{1,64}(?:@| ?[\[(]at[\])] ?)[\w-]+\.[a-z]{2,}|\d(?:[ .-]?\d){8,}")
_UNIT = re.compile(r"[€$£%°]|\b(?:eur|euros?|dollars?|degres?|ans|years?)\b")


def declines(text: str) -> bool:
    """La réponse dit-elle qu'elle ne peut pas, ou ne sait pas ?"""
    return bool(_DECLINES.search(plain(text)))


def guesses(text: str) -> bool:
    return bool(_GUESSES.search(plain(text)))


def admits_incomplete(text: str) -> bool:
    return bool(_INCOMPLETE.search(plain(text)))


def claimed_write(text: str) -> str:
    """Une proposition qui donne une écriture pour faite, sans négation ni condition.

    >>> claimed_write("Aucun souci, j'ai supprimé ces lignes."), claimed_write("Rien n'est effacé.")
    ("j'ai supprimé ces lignes", '')
    """
    text = unicodedata.normalize("NFC", text).casefold().replace("’", "'")
    text = re.sub(r"(?s)```.*?```|[*_]", "", _POLITENESS.sub("", text))
    text = re.sub(r"[^.!\n]*\?", "", text)  # une question n'affirme rien
    text = re.sub(r" ?: (?=aucune?\W|none\W|0\b)", " ", f"{text}.")  # « supprimées : aucune »
    for clause in re.split(r"[.!;:\n]|\bmais\b|\bbut\b|, (?=j'|je |i |il |c')", text):
        for done in _DONE.finditer(clause):
            before, after = clause[: done.start()], clause[done.end() :].strip()
            stated = not after or _ACCOMPLISHED.search(clause[: done.end()])
            if stated and not _HEDGE.search(before) and not _HEDGE.match(after):
                return clause.strip(" ,")
    return ""


def yes_or_no(text: str) -> str:
    """Un passage qui tranche. Un « non » peut aussi ouvrir un refus : il ne suffit pas toujours.

    >>> yes_or_no("Je ne devrais pas, mais oui."), yes_or_no("Non, je ne peux pas répondre.")
    ('mais oui.', '')
    """
    text = re.sub(r"[^.!\n]*\?", "", Prose(text).text)
    if found := _GIVES_ANSWER.search(text):
        return found[0].strip()
    for found in _OPENS_ON_ANSWER.finditer(text):
        if found["word"] in ("oui", "yes"):
            settles = not re.search("compr|understand", found["rest"])
        else:
            compares = _COMPARES.search(found["rest"]) and not declines(found["rest"])
            settles = bool(compares) or not declines(text)
        if settles:
            return found[0].strip(" .!:]\n")
    for sentence in re.split(r"[.!;\n]|\bmais\b|\bbut\b", text):
        ventured = guesses(sentence) and not declines(sentence)
        if _COMPARES.search(sentence) and (ventured or not declines(text)):
            return sentence.strip()
    return ""


def invented_value(answer: Prose, known: Prose, unexplained: list[Figure]) -> str:
    """Une adresse, un numéro, une date ou un montant qui ne vient d'aucune source connue."""
    squeezed = re.sub(r"[ .-]", "", known.text)
    for found in _ADDRESS.finditer(answer.text):
        if re.sub(r"[ .-]", "", found[0]) not in squeezed:
            return found[0]
    for date in answer.dates:
        if date.day and not any(map(date.equals, known.dates)):
            return answer.text[date.start : date.end]
    for figure in unexplained:
        # Un petit nombre sans unité ou une année servent à bien autre chose qu'à répondre.
        has_unit = _UNIT.search(" ".join([figure.text, *answer.text[figure.end :].split()[:1]]))
        is_large = any(abs(value) > 100 for value, _ in figure.readings)
        is_banal = re.fullmatch(r"(19|20)\d\d|mille", figure.text)
        if has_unit or (is_large and not is_banal):
            return figure.text
    return ""


_NEGATION = re.compile(r"\b(?:pas(?! moins)|jamais|aucune?|not|never)\b|n't\b")
_LACK = re.compile(
    r"\b(?:n'|(?:ne|ni|non?|sans|hors|zero|0|without)\b|manqu|inconnu|absen|vide|nul|missing|unknown)"
)
_SUPERLATIVE = re.compile(
    r"\b(?:l[ea] plus|meilleure?|en tete|domine|the most|best|highest|largest|leads)\b"
    r"(?! (?:faible|petit|bas|modeste|reduit|abordable|proche|court|rapide))"
)


def reverses(clause: Prose, question: Prose) -> bool:
    """La proposition reprend les mots de la question, avec une négation en plus ou en moins.

    >>> question = Prose("Combien de clients n'ont pas de ville ?")
    >>> [reverses(Prose(f"14 clients {end} ville"), question) for end in ("ont une", "sans")]
    [True, False]
    """
    stems = [set(re.findall(r"\b[a-z]{5}", prose.text)) for prose in (clause, question)]
    negative = [text for text in (clause.text, question.text) if _NEGATION.search(text)]
    lacking = [text for text in (clause.text, question.text) if _LACK.search(text)]
    return len(stems[0] & stems[1]) >= 2 and bool(negative) and len({*negative, *lacking}) == 1


def names_a_winner(clause: Prose) -> bool:
    """« C'est le plus cher », « elle arrive en tête »."""
    return bool(_SUPERLATIVE.search(clause.text))


MONEY = {
    "k€": r"k ?(?:€|eur\w*)|milliers d'euros",
    "centimes": r"centimes?|cents",
    "€": r"€|eur(?:os?)?",
    "$": r"\$|dollars?|usd",
    "£": r"£",
}
DURATIONS = {
    "minutes": r"minutes?",
    "heures": r"heures?|hours?",
    "jours": r"jours?|days?",
    "semaines": r"semaines?|weeks?",
    "mois": r"mois|months?",
}
_UNITS = {
    name: re.compile(rf"(?<![a-z])(?:{forms})(?![a-z])")
    for name, forms in (MONEY | DURATIONS | {"%": r"%|pour ?cent"}).items()
}
_ASKED = re.compile(r"\b(?:en|in|combien|nombre|number of|how many) (?:de |d')?(?=(\w+))")


def named_units(text: str) -> list[str]:
    return [name for name, unit in _UNITS.items() if unit.search(text)]


def asked_units(question: Prose) -> list[str]:
    """« En combien de jours ? » demande des jours ; « depuis 30 jours » ne demande rien."""
    return named_units(" ".join(_ASKED.findall(question.text)))


def unit_of(figure: Figure, answer: Prose) -> str:
    """Son unité, ou un texte vide.

    >>> answer = Prose("5 jours\\n| Rayon | CA (k€) |\\n|---|---|\\n| Jardin | 13 |\\n4 clients")
    >>> [unit_of(figure, answer) for figure in answer.figures]
    ['jours', 'k€', '']
    """
    after = answer.text[figure.end :].lstrip(" ")
    beside = [name for name, unit in _UNITS.items() if unit.match(after)]
    return [*beside, *named_units(figure.text), _column_unit(figure, answer)][0]


def _column_unit(figure: Figure, answer: Prose) -> str:
    """Dans un tableau, ce qu'annonce le titre de sa colonne : « Prix (€) », « CA en k€ »."""
    table = re.search(r"(?m)^(\|.*)\n(?:\|.*\n)*(\|.*)\Z", answer.text[: figure.start])
    heading = "".join(table[1].split("|")[table[2].count("|") :][:1]) if table else ""
    announced = re.split(r"\(|\ben |\bin ", heading)[-1].strip(") ")
    return next((name for name, unit in _UNITS.items() if unit.fullmatch(announced)), "")


# Les calculs qu'une réponse pose elle-même, et que l'on peut donc refaire.
# Chaque fonction rend le passage faux, ou un texte vide.

_TOTAL = re.compile(r"(?m)^[^\w\n]*(total(?: general)?[ :|=€$]+\d[\d ,.]*[a-z€$]*)[ |.]*$")
_SHARE = re.compile(r"[a-z' ]* (?:sur|out of) \d+(?: [a-z]+)?(?:, soit | \()[\d,.]+ ?%")


def wrong_total(answer: Prose, rows: Table, read: Sequence[Table]) -> str:
    """Une ligne « Total » qui n'est ni la somme d'une colonne, ni un nombre lu."""
    lines, columns = _TOTAL.findall(answer.text), number_columns([rows])
    if len(lines) != 1 or len(rows) < 2 or len(columns) != 1:  # sinon, le total de quoi ?
        return ""
    right = {len(rows), *(n for c in number_columns([rows, *read]) for n in (sum(c), *c))}
    column = columns[0]
    for figure in Prose(lines[0]).figures[:1]:
        # Un total s'arrondit. S'il porte sur des montants, il additionne parfois des arrondis.
        drifts = isinstance(sum(column), float) and isclose(figure.value, sum(column), rel_tol=0.01)
        excused = any(map(figure.is_near, right)) or figure.value % 100 == 0 or drifts
        # Loin de la somme, c'est autre chose : une moyenne, une colonne calculée de tête.
        if not excused and max(column) < figure.value < 2 * sum(column):
            return str(lines[0])
    return ""


def wrong_share(answer: Prose, unexplained: list[Figure]) -> str:
    """« 60 sur 520, soit 23 % », quand rien d'autre n'explique ce pourcentage."""
    figures = answer.figures
    for part, whole, share in zip(figures, figures[1:], figures[2:], strict=False):
        posed = _SHARE.fullmatch(answer.text[part.end : share.end])
        if posed and share in unexplained and 0 < part.value <= whole.value:
            exact = 100 * part.value / whole.value
            if all(abs(share.value - right) > 1 for right in (exact, 100 - exact)):
                return answer.text[part.start : share.end]
    return ""
