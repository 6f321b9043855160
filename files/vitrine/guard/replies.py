"""Les réponses du garde-fou : leurs limites, leur forme, et les messages qui aident à réparer."""

import json
import math
import re
import sqlite3
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from rapidfuzz import fuzz, process

from vitrine.errors import VitrineError, suggest
from vitrine.guard.sqltext import KEYWORDS, fold, quote, unpinned, unquote, words, written
from vitrine.text import plural, printable, shorten


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Les plafonds d'un garde-fou. Ils sont décrits dans docs/guard.md."""

    seconds: float = 5.0
    memory_bytes: int = 256_000_000
    sql_chars: int = 20_000
    rows: int = 200
    cell_chars: int = 2_000
    reply_chars: int = 50_000
    whole_rows: int = 1_000_000
    whole_chars: int = 50_000_000
    snapshots: int = 8

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value > 0:
                raise VitrineError(f"La limite « {name} » doit être strictement positive.")


def read_limits(written: object) -> Limits:
    """La section [limits] d'une politique. Lève ValueError, comme le veut pydantic."""
    defaults = vars(Limits())
    if not isinstance(written, dict):
        raise ValueError("attendu une section, comme [limits] puis seconds = 30.")
    for name, value in written.items():
        if name not in defaults:
            raise ValueError(f"clé inconnue « {name} ».{suggest(str(name), defaults)}")
        if type(value) not in (int, type(defaults[name])) or not 0 < value < 2**63:
            kind = "un nombre" if name == "seconds" else "un nombre entier"
            raise ValueError(f"« {name} » doit être {kind} strictement positif.")
    return Limits(**written)


Reply = dict[str, Any]
_encode = json.JSONEncoder(ensure_ascii=False).encode


class QueryError(VitrineError):
    """Une requête qui n'aboutit pas. Le message s'adresse au modèle."""

    status = ""

    def __init__(self, message: str, *, repairable: bool = False) -> None:
        super().__init__(message)
        self.repairable = repairable  # le message dit comment corriger la requête

    def reply(self) -> Reply:
        reply = {"status": self.status, "message": printable(shorten(str(self), 2_000))}
        return reply | {"repairable": True} if self.repairable else reply


class Refused(QueryError):
    """Autre chose qu'une seule lecture, ou un nom qui n'est pas en vitrine."""

    status = "refused"


class Failed(QueryError):
    """Erreur de syntaxe ou d'exécution, limite atteinte."""

    status = "error"

    def __init__(self, message: str, *, repairable: bool = True) -> None:
        super().__init__(message, repairable=repairable)


class Hint(NamedTuple):
    """Où trouver une colonne. `repairable` : le texte dit aussi quoi écrire."""

    text: str = ""
    repairable: bool = False


def read_capped(cursor: sqlite3.Cursor, limits: Limits) -> Reply:
    """Le début du résultat, pour le modèle. Jamais de fetchall : il peut être sans fin."""
    columns = [unpinned(column[0])[:200] for column in cursor.description]
    room = limits.reply_chars - len(_encode(columns))
    rows: list[list[Any]] = []
    width, cuts = limits.cell_chars, {}
    for found in cursor:
        row = [_cell(value, width) for value in found]
        while (size := len(_encode(row)) + 2) > room and not rows and width > 8:
            width //= 2  # une première ligne très large est resserrée plutôt que perdue
            row = [_cell(value, width) for value in found]
        room -= size
        if len(rows) == limits.rows or (rows and room < 0):
            cuts["rows"] = (
                f"Résultat coupé après {plural(len(rows), 'ligne')} : pour un total ou un "
                "classement, utilisez un agrégat, ou ORDER BY et LIMIT."
            )
            break
        if any(isinstance(value, str) and len(value) > width for value in found):
            cuts["cells"] = f"Les textes de plus de {width} caractères sont coupés."
        rows.append(row)
    reply = {"status": "ok", "columns": columns, "rows": rows, "truncated": bool(cuts)}
    return reply | {"message": " ".join(cuts.values())} if cuts else reply


def read_whole(cursor: sqlite3.Cursor, limits: Limits) -> Reply:
    """Tout le résultat, pour le correcteur, ou une erreur : jamais une partie."""
    rows: list[list[Any]] = []
    room = limits.whole_chars
    for found in cursor:
        rows.append([_cell(value, None) for value in found])
        room -= sum(len(value) + 8 if isinstance(value, str) else 8 for value in rows[-1])
        if len(rows) > limits.whole_rows or room < 0:
            raise Failed(
                f"Résultat trop grand pour être lu en entier (plus de {limits.whole_rows} lignes "
                f"ou de {limits.whole_chars} caractères)."
            )
    columns = [unpinned(column[0]) for column in cursor.description]
    return {"status": "ok", "columns": columns, "rows": rows, "truncated": False}


def _cell(value: object, width: int | None) -> object:
    """Une valeur que JSON sait écrire : il ne connaît ni les octets ni l'infini."""
    if isinstance(value, str):
        return value if width is None or len(value) <= width else value[: width - 1] + "…"
    if isinstance(value, bytes):
        if width is not None:
            return f"<blob de {plural(len(value), 'octet')}>"
        import hashlib  # rarement utile, et lent à charger

        return f"<blob de {plural(len(value), 'octet')}, {hashlib.sha256(value).hexdigest()[:32]}>"
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value


# Ces messages ne sont tirés que de la requête et de la vitrine : un nom caché y est un nom inconnu.
READ_ONLY = "Seule la lecture est permise : envoyez une requête SELECT."
ONE_QUERY = "Une seule requête à la fois : retirez ce qui suit le point-virgule."
EMPTY = "La requête est vide : envoyez une requête SELECT."
NOT_TEXT = "La requête doit être un texte : envoyez une requête SELECT."
NOT_A_QUERY = "Erreur de syntaxe : une requête commence par SELECT ou par WITH."
BAD_CHARACTER = "La requête contient un caractère nul ou de l'Unicode invalide."
TOO_COMPLEX = "La requête est trop imbriquée ou trop complexe : simplifiez-la."
CRASHED = "Le processus qui exécutait la requête s'est arrêté : simplifiez-la, ou réessayez."
NO_SNAPSHOT = "La vitrine n'a pas pu être préparée : la politique ne convient plus à la base."

# Les habitudes prises sur d'autres moteurs, et leur équivalent dans SQLite.
_INSTEAD = {
    "year|month|day|hour|minute|quarter|week|dayofweek|extract|date_part|datepart": (
        "strftime('%Y', colonne) pour l'année, '%m' pour le mois, '%d' pour le jour (du texte)"
    ),
    "date_trunc|date_format|to_char|format_date": "strftime('%Y-%m', colonne)",
    "now|getdate|curdate|sysdate|today": "date('now') ou datetime('now')",
    "datediff|date_diff|timestampdiff|age": "julianday(fin) - julianday(debut), en jours",
    "dateadd|date_add|date_sub|add_months|interval": "date(colonne, '+1 month')",
    "to_date|str_to_date": "date(texte), sur un texte AAAA-MM-JJ",
    "concat|concat_ws": "a || b",
    "string_agg|listagg|array_agg": "group_concat(colonne, ', ')",
    "len|char_length": "length(texte)",
    "left|right|mid": "substr(texte, debut, longueur)",
    "charindex|position|locate|strpos": "instr(texte, motif)",
    "nvl|isnull": "coalesce(a, b)",
    "if": "CASE WHEN … THEN … ELSE … END",
    "greatest|least": "max(a, b) ou min(a, b)",
    "stddev|stdev|stddev_pop|variance|var_pop": "avg(x * x) - avg(x) * avg(x) pour la variance",
    "median|percentile_cont": "ORDER BY avec LIMIT et OFFSET",
    "ilike|regexp|regexp_like|rlike": "LIKE ou GLOB",
    "top|fetch": "LIMIT n, à la fin de la requête",
    "generate_series": "WITH RECURSIVE",
    "rand": "random()",
}
_ERRORS = {
    r"ambiguous column name: (.*)": "La colonne « {} » est ambiguë : préfixez-la par sa table.",
    r"misuse of (?:aliased )?(?:aggregate|window)(?: function)?:? (.*)": (
        "« {} » est mal placé : filtrez un agrégat avec HAVING, une fenêtre dans une sous-requête. "
        "Le plus grand de plusieurs totaux s'obtient par GROUP BY, ORDER BY … DESC et LIMIT 1."
    ),
    r"aggregate functions are not allowed.*": "Un agrégat ne peut pas figurer dans GROUP BY.",
    r"wrong number of arguments to function (.*)": "Mauvais nombre d'arguments pour {}.",
    r"SELECTs to the left and right of (.*) do not.*": (
        "Les deux côtés de {} doivent avoir le même nombre de colonnes."
    ),
    r"sub-select returns (\d+) columns - expected (\d+)": (
        "La sous-requête rend {} colonnes au lieu de {}."
    ),
    r".*((?:ORDER|GROUP) BY) term (?:out of range|does not match).*": (
        "Un terme de {} ne correspond à aucune colonne du résultat."
    ),
    r"(.*) clause should come after (.*) not before": "{} se place après le dernier {}.",
    r"(?:Incorrect number of bindings|Binding \d+).*": (
        "Les paramètres (?, :nom) ne sont pas acceptés : écrivez les valeurs dans la requête."
    ),
    r"incomplete input": "Erreur de syntaxe : la requête est incomplète.",
    r"integer overflow": "Dépassement d'entier : calculez en réels, avec total() ou CAST.",
    r"string or blob too big": "Une valeur est trop grande pour être lue ou calculée.",
    r"malformed JSON": "Une valeur n'est pas du JSON valide : filtrez avec json_valid().",
    r"parser stack overflow|Expression tree is too large.*|too many .*|at most .*": TOO_COMPLEX,
}


def too_slow(limits: Limits) -> str:
    seconds = f"{limits.seconds:g}".replace(".", ",")
    return (
        f"La requête a dépassé la limite de temps ({seconds} s) : vérifiez les conditions "
        "de jointure et l'arrêt des récursions."
    )


def unknown_table(name: str, tables: Collection[str]) -> Refused:
    nearest, instead = nearest_name(name, tables), _instead([name])
    return Refused(
        f"La table « {shorten(name)} » n'existe pas.{nearest or instead} "
        f"Tables disponibles : {_list(tables)}.",
        repairable=bool(instead and not nearest),
    )


def unreadable(sql: str, error: Exception) -> str:
    """Le message pour un texte que sqlglot n'a pas su lire."""
    if isinstance(error, RecursionError):
        return TOO_COMPLEX
    if places := getattr(error, "errors", None):
        return _syntax(sql, places[0].get("highlight") or "")
    return "Erreur de syntaxe : une apostrophe, un guillemet ou un commentaire n'est pas refermé."


def translate(
    error: Exception,
    sql: str,
    schema: Mapping[str, Sequence[str]],
    limits: Limits,
    locate: Callable[[str, str], Hint],
) -> QueryError:
    """Une erreur de SQLite, en français et avec le moyen d'y remédier.

    `locate` dit où se trouve une colonne que la requête cherche au mauvais endroit.
    """
    text = str(error)
    if isinstance(error, MemoryError):
        size = limits.memory_bytes // 10**6
        return Failed(f"La requête a dépassé la limite de mémoire ({size} Mo) : filtrez davantage.")
    if text == "interrupted":
        return Failed(too_slow(limits))
    if found := re.match(r"no such column: (.*)|cannot join using column (.*) - ", text, re.S):
        name = (found[1] or found[2] or "").removesuffix(
            " - should this be a string literal in single-quotes?"
        )
        return _unknown_column(name.strip('"'), sql, schema, locate)
    if found := re.match(r"no such table: (.*)", text, re.S):
        return unknown_table(found[1], schema)
    if found := re.match(r"(?:no such|not authorized to use) function: (.*)", text, re.S):
        name, instead = shorten(found[1]), _instead([found[1]])
        message = f"La fonction « {name} » n'est pas disponible.{instead}"
        return Refused(message, repairable=bool(instead))
    if found := re.match(r"no such index: (.*)", text, re.S):
        return Refused(f"L'index « {shorten(found[1])} » n'existe pas : retirez INDEXED BY.")
    if re.match(r"not authorized|access to .* is prohibited|vtable constructor failed", text):
        return Refused(f"{READ_ONLY} Tables disponibles : {_list(schema)}.")
    if text.startswith("You can only execute one"):
        return Refused(ONE_QUERY)
    if found := re.match(r'near "(.*)": syntax error|unrecognized token: "(.*)"', text, re.S):
        return Failed(_syntax(sql, found[1] or found[2] or ""))
    for pattern, message in _ERRORS.items():
        if found := re.fullmatch(pattern, text):
            return Failed(message.format(*found.groups()))
    return Failed(f"SQLite n'a pas pu exécuter la requête : {shorten(text, 300)}")


def _syntax(sql: str, near: str) -> str:
    text = [fold(word) for word in words(sql)]
    foreign = [word for word in text if word in ("extract", "interval", "ilike", "top", "fetch")]
    hint = _instead([*foreign, near])
    if re.search(r"(?i)[<=>]\s*(any|all|some)\s*\(", sql):
        hint += " SQLite n'a ni ANY ni ALL : comparez à min() ou à max(), ou utilisez IN."
    if re.search(r"(?i)\b(union|except|intersect)( all)?\s*\(", sql):
        hint += " N'entourez pas de parenthèses les membres d'un UNION, EXCEPT ou INTERSECT."
    is_alias = ("as", fold(near)) in pairwise(text) and KEYWORDS.fullmatch(near)
    likely_names = "offset", "window", "for", "order", "group", "index", "table"
    if not hint and (is_alias or fold(near) in likely_names):
        name = f"AS {quote(near)}" if is_alias else quote(near)
        hint = f" Un nom qui est aussi un mot-clé s'écrit entre guillemets doubles : {name}."
    if "::" in sql:
        hint += " Dans SQLite, écrivez CAST(x AS type) au lieu de x::type."
    return f"Erreur de syntaxe près de « {shorten(near, 60)} ».{hint}"


def _unknown_column(
    name: str, sql: str, schema: Mapping[str, Sequence[str]], locate: Callable[[str, str], Hint]
) -> Refused:
    prefix, _, column = name.rpartition(".")
    text = [fold(unquote(word)) for word in words(sql) if fold(word) != "as"]
    tables = [table for table in schema if fold(table) in text]
    # Pour « c.email », la table voulue s'appelle c, ou précède l'alias c.
    meant = {fold(prefix), *(a for a, b in pairwise(text) if b == fold(prefix))}
    tables = [table for table in tables if fold(table) in meant] or tables
    known = [column for table in tables for column in schema[table]]
    hint, repairable = locate(prefix, column)
    hint = hint or nearest_name(column, known)
    instead = "" if hint else _instead([column])
    if re.search(rf"(?i)(diff|add|part)\s*\(\s*{re.escape(name)}\s*,", sql):
        instead = _instead(text)  # DATEDIFF(day, …) : SQLite bute d'abord sur « day »
    if quote(name) in sql:
        hint += " Un texte s'écrit entre apostrophes."
    listing = "".join(f" Colonnes de la table {_list([t])} : {_list(schema[t])}." for t in tables)
    return Refused(
        f"La colonne « {shorten(name)} » n'existe pas ici.{hint}{instead}{listing}",
        repairable=repairable or bool(instead),
    )


def _instead(names: Sequence[str]) -> str:
    for name in names:
        for pattern, advice in _INSTEAD.items():
            if re.fullmatch(pattern, fold(name)):
                return f" Dans SQLite, utilisez {advice}."
    return ""


def nearest_name(name: str, known: Collection[str], alike: int = 70) -> str:
    """Une fin de message qui propose un nom, s'il ressemble à `alike` pour cent au moins."""
    best = process.extractOne(
        name[:200], list(known), scorer=fuzz.ratio, processor=str.casefold, score_cutoff=alike
    )
    return f" Vouliez-vous dire « {best[0]} » ?" if best else ""


def _list(names: Collection[str], most: int = 60) -> str:
    shown = [written(name) for name in list(names)[:most]]
    return ", ".join(shown + ["…"] * (len(names) > most)) or "aucune"
