"""Les règles d'écriture de SQLite : casse des noms, guillemets, découpage en mots."""

import re
import string
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_TOKEN = re.compile(
    r"""[ \t\n\r\f]+ | --[^\n]* | /\*.*?(?:\*/|\Z)
      | ( '(?:[^']|'')*' | "(?:[^"]|"")*" | `(?:[^`]|``)*` | \[[^]]*]
        | [:@$]?(?:[\w$]|[^\x00-\x7f])+ | . )""",
    re.VERBOSE | re.DOTALL,
)
# Après les accents graves, un nom de langage éventuel (« sql »), qui n'est pas déjà la requête.
_FENCE = re.compile(r"(?is)(`{3,5})(?:(?:sqlite3?|\w*sql)\s|(?!select|with)\w+[ \t]*\r?\n)?(.*)\1")
_STATEMENTS = """alter analyze attach begin call commit copy create delete desc describe detach drop
    end exec execute explain grant insert merge pragma reindex release rename replace revoke
    rollback savepoint set show truncate update use vacuum"""
DATE_FUNCTIONS = ("date", "datetime", "julianday", "strftime", "time", "timediff", "unixepoch")
_PINNED = re.compile(r"/\*<\*/.*?/\*>(.*?)\*/")
# Les mots réservés de SQLite, plus ceux qui changent de sens sans guillemets.
KEYWORDS = re.compile(
    "add|all|alter|and|as|autoincrement|between|case|cast|check|collate|commit|constraint|create"
    "|cross|current_.*|default|deferrable|delete|distinct|drop|else|end|escape|except|exists|false"
    "|foreign|from|full|glob|group|having|in|index|inner|insert|intersect|into|is|isnull|join|left"
    "|like|limit|natural|not|nothing|notnull|null|offset|on|or|order|outer|primary|raise|references"
    "|returning|right|select|set|table|then|to|transaction|true|union|unique|update|using|values"
    "|when|where|window|with",
    re.IGNORECASE,
)


def fold(name: str) -> str:
    """Un nom tel que SQLite le compare : il n'ignore la casse que des lettres sans accent.

    >>> fold("ÉCOLES")
    'Écoles'
    """
    return name.translate(_LOWER)


def quote(name: str, mark: str = '"') -> str:
    """Un nom prêt à entrer dans du SQL, quels que soient ses caractères."""
    return mark + name.replace(mark, mark * 2) + mark


def written(name: str) -> str:
    """Un nom tel qu'on le montre au modèle : entre guillemets seulement s'il le faut."""
    return name if name.isidentifier() and not KEYWORDS.fullmatch(name) else quote(name)


def unquote(token: str) -> str:
    """Le nom que désigne un mot du SQL."""
    if token[0] in "\"`'":
        return token[1:-1].replace(token[0] * 2, token[0])
    return token[1:-1] if token[0] == "[" else token


def tokens(sql: str) -> list[re.Match[str]]:
    """Les mots du texte et leur position, sans les blancs ni les commentaires."""
    return [found for found in _TOKEN.finditer(sql) if found[1]]


def words(sql: str) -> list[str]:
    """Les mots du texte.

    >>> words("nom = 'd''Arcy' -- :faux")
    ['nom', '=', "'d''Arcy'"]
    """
    return [found[0] for found in tokens(sql)]


def literals(sql: str) -> list[str]:
    """Les textes entre apostrophes."""
    return [unquote(word) for word in words(sql) if word[0] == "'"]


def unfenced(sql: str) -> str:
    """Le texte sans le bloc Markdown dont les modèles aiment l'entourer."""
    return fenced[2] if (fenced := _FENCE.fullmatch(sql.strip())) else sql


def other_statement(sql: str) -> str:
    """Le mot-clé du premier ordre qui n'est pas une lecture (« delete »), ou un texte vide."""
    text = [fold(word) for word in words(sql)]
    for before, word, after in zip([";", *text], text, [*text[1:], ""], strict=False):
        writes = word in ("delete", "insert", "update") or (word, after) == ("replace", "into")
        if (before == ";" and word in _STATEMENTS.split()) or (before in ("(", ")") and writes):
            return word
    return ""


def strict_names(sql: str) -> str:
    """Remplace "nom" par `nom`, que SQLite ne prend jamais pour du texte."""
    return _TOKEN.sub(lambda t: quote(unquote(t[0]), "`") if t[0][0] == '"' else t[0], sql)


@dataclass
class _Call:
    """Une parenthèse ouverte : le mot qui la précède, et ce qu'on y a déjà lu."""

    name: str
    commas: int = 0
    has_clock: bool = False


def pin_clock(sql: str) -> str:
    """Ramène à CURRENT_TIMESTAMP, que l'on peut redéfinir, les autres façons de lire l'horloge.

    Redéfinir date() elle-même coûterait un appel à Python par ligne. Chaque retouche garde en
    commentaire ce qu'elle remplace, pour `unpinned`.

    >>> pin_clock("date('now')")
    "date(/*<*/CURRENT_TIMESTAMP/*>'now'*/)"
    """
    calls, edits, before = [_Call("")], [], ""
    for token in tokens(sql):
        word, call, new, old = fold(token[0]), calls[-1], "", token[0]
        if word == "(":
            calls.append(_Call(before))
        elif word == ",":
            call.commas += 1
        elif word == ")" and len(calls) > 1:
            if call.name in DATE_FUNCTIONS and before == "(":  # date()
                new, old = "CURRENT_TIMESTAMP", ""
            elif call.name == "strftime" and not call.commas:  # strftime('%Y')
                new, old = ", CURRENT_TIMESTAMP", ""
            calls.pop()
            calls[-1].has_clock |= call.has_clock or bool(new)
        elif word in ("'now'", '"now"') and before not in ("=", ">", "like"):
            new = "CURRENT_TIMESTAMP" if any(c.name in DATE_FUNCTIONS for c in calls) else ""
        elif unquote(word) in ("localtime", "utc") and call.name in DATE_FUNCTIONS:
            new = "'+0 days'" if call.has_clock else ""  # cette horloge est déjà à l'heure locale
        call.has_clock |= bool(new) or word.startswith("current_")
        if new:
            edits.append((token.start(), len(old), f"/*<*/{new}/*>{old}*/"))
        before = word
    for start, size, text in reversed(edits):
        sql = sql[:start] + text + sql[start + size :]
    return sql


def unpinned(name: str) -> str:
    """Le nom d'une colonne du résultat, tel qu'il serait sans `pin_clock`."""
    return _PINNED.sub(r"\1", name)


@lru_cache(maxsize=4096)
def name_words(name: str) -> str:
    """Les mots d'un nom de colonne, en minuscules et sans accents.

    >>> name_words("numéroTéléphone2"), name_words("IBANClient")
    ('numero telephone 2', 'iban client')
    """
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", plain)).lower()
