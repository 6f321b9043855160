"""Écrire du texte pour un lecteur : caractères de contrôle, longueur, pluriels, TOML."""

import json
import re
import unicodedata

# Tout ce qui pilote un terminal ou inverse le sens de lecture, et l'Unicode invalide.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PLAIN = str.maketrans({"’": "'", "‘": "'", "ʼ": "'", "œ": "oe", "æ": "ae", "ø": "o", "ł": "l"})
_PLAIN |= dict.fromkeys(range(0x300, 0x370), "")  # les accents, que NFKD détache des lettres


def printable(text: str) -> str:
    r"""Rend visibles les caractères de contrôle, sauf la tabulation et le saut de ligne.

    >>> print(printable("rouge\x1b[31m"))
    rouge\x1b[31m
    """
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def plain(text: str) -> str:
    """Le texte à comparer : sans casse ni accents, apostrophes et espaces ordinaires.

    >>> plain("L’Œuf à São Paulo")
    "l'oeuf a sao paulo"
    """
    return unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN)


def shorten(text: str, width: int = 120) -> str:
    """Le texte sur une seule ligne, coupé à `width` caractères."""
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"


def plural(count: int, singular: str, several: str = "") -> str:
    """Un nombre et son nom accordé.

    >>> plural(0, "ligne"), plural(2, "ligne"), plural(2, "cas", "cas")
    ('0 ligne', '2 lignes', '2 cas')
    """
    return f"{count} {singular if count < 2 else several or singular + 's'}"


def toml_comment(text: str) -> str:
    """Sans caractère qui puisse terminer un commentaire ou piloter un terminal."""
    return "".join(c if printable(c) == c and c != "\n" else f"\\u{ord(c):04x}" for c in text)


def toml_text(text: str) -> str:
    return toml_comment(json.dumps(text, ensure_ascii=False))  # en JSON, c'est aussi du TOML


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_text(name)
