"""Aucun chiffre venu de nulle part : cette réponse peut-elle être montrée ?

Tout se juge sur des données simples, sans modèle. `prose` lit les nombres et les dates d'un texte,
et `origins` cherche d'où ils viennent.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from vitrine.answer.origins import Query, Sources, cells, has_rows, is_cut, numbers
from vitrine.answer.prose import MAX_ANSWER_CHARS, Figure, Prose, admits_incomplete, declines
from vitrine.guard import Policy
from vitrine.guard.sqltext import fold, unquote, words

__all__ = ["Miss", "check_answer"]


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
    "Tu as écrit une requête sans l'exécuter. Appelle executer_sql avec cette requête "
    "maintenant, sans rien expliquer.",
)
SUSPECT = Miss(
    "la réponse repose sur un résultat sans doute faux",
    "Ce résultat est sans doute faux. Corrige la requête comme le dit le message de l'outil, "
    "et rappelle executer_sql maintenant, sans rien expliquer.",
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
    answer = Prose(_SHOWN_QUERY.sub("", text))
    if _shows_unsent_query(text, answer, queries, earlier):
        return NEVER_RUN
    sources, results = Sources(queries, earlier, said, policy), list(filter(has_rows, queries))
    strays = sources.stray_figures(answer)
    if results and _rests_on_suspect(answer, results, strays):
        return SUSPECT
    if results and _passes_cut_for_whole(answer, results, strays):
        return CUT
    passages = [figure.text for figure in strays]
    passages += [answer.text[day.start : day.end] for day in sources.stray_dates(answer)]
    if quoted := ", ".join(f"« {passage} »" for passage in list(dict.fromkeys(passages))[:3]):
        return Miss(NOWHERE, (_RECOPY if results else _LOOK_UP).format(quoted))
    return None


# Dans un bloc, entre accents graves, ou à même le texte : en majuscules, ou en début de ligne.
_SHOWN_QUERY = re.compile(
    r"(?is)```\w*\s(?:\s*+--[^\n]*\n)*+\s*+((?:select|with)\s.*?)(?:```|\Z)"
    r"|`((?:select|with)\s[^`]+)`"
    r"|((?:(?-i:\bSELECT\s)|\bwith \w+ as ?\(|(?<![^\n])select\s(?=[^.]{0,300}\sfrom\s))"
    r"(?:[^\n;`.]|\.(?=\w|\*)|\n(?!\n))+)"
)


def _shows_unsent_query(
    text: str, answer: Prose, queries: Sequence[Query], earlier: Sequence[Query]
) -> bool:
    shown = [_gist(found[found.lastindex or 0]) for found in _SHOWN_QUERY.finditer(text)]
    sent = {form for query in [*earlier, *queries] for form in _forms(query)} if shown else set()
    unsent = [sql for sql in shown if " from " in sql and tuple(sql.split()) not in sent]
    if not unsent or not declines(answer.text):
        return bool(unsent)
    # Un refus peut citer ce qu'il ne fera pas. Mais une requête corrigée est faite pour tourner.
    last = queries[-1] if queries else {}
    refused = re.findall(r"« (?:\w+\.)?(.+?) »", str(last.get("message")))[:1]
    mended = any(f" {fold(name)} " not in sql for name in refused for sql in unsent)
    return last.get("status") == "error" or (last.get("status") == "refused" and mended)


def _forms(query: Query) -> list[tuple[str, ...]]:
    """Ses mots, avec et sans les noms de ses colonnes : un alias s'écrit aussi sans AS."""
    names, text = {*map(fold, query.get("columns", ()))}, _gist(query["sql"]).split()
    return [tuple(text), tuple(word for word in text if word not in names)]


def _gist(sql: str) -> str:
    """Les mots d'une requête, sans ce qu'on change en la recopiant : casse, blancs, alias."""
    text = " ".join(fold(unquote(word)).replace(" ", "_") for word in words(sql) if word != ";")
    return re.sub(r" as (?!\()\S+", "", f" {text} ")


def _rests_on_suspect(answer: Prose, results: Sequence[Query], strays: list[Figure]) -> bool:
    sound = set(cells([query for query in results if not query.get("suspect")]))
    doubtful = set(numbers([query for query in results if query.get("suspect")])) - sound
    if strays and any(map(answer.find, filter(None, doubtful))):
        return True
    if not results[-1].get("suspect"):
        return False
    # Rien n'a remplacé ce résultat. Seule y échappe une réponse qui s'en passe.
    own = set(cells(results[-1])) - sound
    empty = not any(cells(results[-1]))
    if strays or (empty and answer.says_nothing_found()) or any(map(answer.find, own)):
        return True
    return not declines(answer.text) and not any(map(answer.find, sound))


def _passes_cut_for_whole(answer: Prose, results: Sequence[Query], strays: list[Figure]) -> bool:
    """Le dernier résultat est coupé, et la réponse en donne la taille ou la liste sans le dire."""
    last = results[-1]
    if not is_cut(last):
        return False
    rows = last["rows"]
    if any(stray.value == len(rows) for stray in strays):
        return True
    whole = set(cells([query for query in results if not is_cut(query)]))
    if admits_incomplete(answer.text) or any(map(answer.find, whole)):
        return False
    if "order" not in map(fold, words(last["sql"])):
        return not declines(answer.text) or any(map(answer.find, filter(None, rows[0])))
    # Le haut d'un classement reste juste : « le plus cher », « les 5 meilleurs ».
    columns = [dict.fromkeys(filter(None, column)) for column in zip(*rows, strict=True)]
    listed = max(len(list(takewhile(answer.find, column))) for column in columns)
    return listed > 1 and not (answer.find(listed) and listed < len(rows))
