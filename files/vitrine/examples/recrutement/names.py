"""Retrouver le nom d'une personne dans un texte, sans toucher aux mots ordinaires.

Effacer « rose » du seul CV de Rose la désignerait aussi sûrement que son prénom. D'où la règle :
le nom complet, ou précédé d'une civilité, part toujours ; un mot seul ne part que s'il porte une
majuscule, et que le début d'une phrase ne suffit pas à l'expliquer.
"""

import re
import unicodedata

from vitrine.examples.recrutement import words

_GAP = r"[ \xa0'’-]+"
_TITLE = r"(?:m\.|mr\.?|mme\.?|mlle\.?|monsieur|madame|mademoiselle)\s+"
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n•–-])\s*$")
# « Boulanger pendant deux ans » est un métier ; « Boulanger a dirigé… », une personne.
_COMPLEMENT = re.compile(r",? (?:(?:à|au|chez|dans|de|depuis|des|du|en|pendant)\b|d['’]|\(?\d{4})")


def fold(text: str) -> str:
    """Sans accents ni majuscules, lettre pour lettre : les positions ne bougent pas."""
    return "".join(unicodedata.normalize("NFD", letter)[0].lower() for letter in text)


def find_names(text: str, first_name: str, last_name: str) -> list[tuple[int, int]]:
    """Le début et la fin de chaque mention de cette personne."""
    first, last = _spellings(first_name), _spellings(last_name)
    initial = re.escape(fold(first_name[:1])) or "(?!)"
    initials = rf"{initial}(?:\.?-\w|\.\w)?\. ?"  # « J. », « J.-N. »
    word = rf"(?:{_spellings(first_name, last_name)})(?!\w)"
    mention = rf"(?<!\w)(?P<title>{_TITLE}|{initials})?{word}(?:{_GAP}{word})*"
    complete = rf"(?:{first}){_GAP}(?:{last})|(?:{last}){_GAP}(?:{first})"
    spans = []
    for found in re.finditer(mention, fold(text)):
        if re.search(complete, found[0]) or _is_proper_noun(text, *found.span()):
            spans.append(found.span())
    return spans


def _spellings(*names: str) -> str:
    """Un motif pour chaque nom entier, puis sans ses particules, puis pour chacun de ses mots."""
    forms = set()
    for name in names:
        parts = [part for part in re.split(_GAP, fold(unicodedata.normalize("NFC", name))) if part]
        for start in range(len(parts)):
            forms.add(tuple(parts[start:]))
        forms |= {(part,) for part in parts if part not in words.PARTICLES}
    longest_first = sorted(forms, key=lambda form: (-len(" ".join(form)), form))
    return "|".join(_GAP.join(map(re.escape, form)) for form in longest_first) or "(?!)"


def _is_proper_noun(text: str, start: int, end: int) -> bool:
    mention = text[start:end]
    if re.match(_TITLE, fold(mention)):
        return True
    parts = re.findall(r"\w+", mention)
    main = [part for part in parts if fold(part) not in words.PARTICLES] or parts
    if not any(part[0].isupper() for part in main):
        return False
    if mention.lower() in words.STATUSES:  # « Marié », dans le CV de Marie
        return False
    ordinary = mention.istitle() and mention.lower() in words.ORDINARY
    return not (ordinary and _SENTENCE_START.search(text[:start]) and _COMPLEMENT.match(text, end))
