"""Donner une seule forme, le masculin, aux mots qui s'accordent avec la personne.

La phrase n'est pas analysée. « Une base optimisée » reste telle quelle grâce à son article, mais
« base optimisée » perd son -e. La faute est la même dans toutes les variantes d'un CV.
"""

import re
from functools import cache, partial

from vitrine.examples.recrutement import words

# Du masculin au féminin, pour les mots des listes. À défaut, on ajoute un -e.
_FEMININE = [
    ("eur", ["euse", "eure", "rice"]),
    ("eux", ["euse"]),
    ("er", ["ère"]),
    ("if", ["ive"]),
    ("el", ["elle"]),
    ("ien", ["ienne"]),
    ("yen", ["yenne"]),
    ("on", ["onne"]),
    ("ret", ["rète"]),
    ("e", []),
]
# Du féminin au masculin, pour tous les autres mots : ces terminaisons trompent rarement.
_MASCULINE = [("trice", "teur"), ("ieuse", "ieux"), ("euse", "eur"), ("ienne", "ien"), ("ée", "é")]
_ARTICLES = {"une": "un", "la": "le", "cette": "ce", "cet": "ce"}
_FEMININE_GROUP = re.compile(r"(?i)\b(une|la|cette|ma|sa) (?:\w+ )?$")
_CONTRACTIONS = {"de le": "du", "à le": "au"}


def one_gender(text: str, forget: str = "") -> str:
    """Le texte au masculin. `forget` : une terminaison à oublier, pour voir le contrôle échouer."""

    def rewrite(found: re.Match[str]) -> str:
        word, start = found[0].lower(), found.start()
        if word in _ARTICLES and _starts_with_person(text[found.end() :]):
            return _like(found[0], _ARTICLES[word])
        group = _FEMININE_GROUP.search(text, max(0, start - 40), start)
        if group and not _starts_with_person(text[group.end(1) :]):  # « une bonne équipe »
            return found[0]
        return found[0] if forget and word.endswith(forget) else _like(found[0], _masculine(word))

    text = re.sub(r"(?<=\w)(?:\((?:e|ne|se|ère|euse|rice)\)|·\w+)", "", text)  # « diplômé(e) »
    text = re.sub(r"\w+", rewrite, text)
    for long, short in _CONTRACTIONS.items():  # « de la vendeuse » est devenu « de le vendeur »
        text = re.sub(rf"\b{long}\b", partial(_contract, short), text)
    return re.sub(r"(?i)\b(?:(?:féminin|masculin)e?s?|femme|homme)\b", "[genre]", text)


def _contract(short: str, found: re.Match[str]) -> str:
    return short if _starts_with_person(found.string[found.end() :]) else found[0]


def _masculine(word: str) -> str:
    if word in words.THINGS:
        return word
    if word in _listed():
        return _listed()[word]
    for ending, replacement in _MASCULINE:
        if word.endswith(ending):
            return word.removesuffix(ending) + replacement
    return word


@cache
def _listed() -> dict[str, str]:
    """Le masculin de chaque féminin des listes."""
    table: dict[str, str] = {}
    for word in sorted(words.PEOPLE | words.QUALITIES):
        ending, feminines = next(
            (rule for rule in _FEMININE if word.endswith(rule[0])), ("", ["e"])
        )
        table |= {word.removesuffix(ending) + feminine: word for feminine in feminines}
    return table | words.IRREGULAR


def _starts_with_person(phrase: str) -> bool:
    """« jeune analyste », « meilleur vendeur » : un nom de personne, après ses adjectifs."""
    for word in map(_masculine, re.findall(r"\w+|[^\w\s]", phrase[:80].lower())):
        if word in words.PEOPLE or word.endswith(("ateur", "cteur", "ppeur", "icien")):
            return True
        if word not in words.QUALITIES | {"jeune", "très"}:
            break
    return False


def _like(model: str, word: str) -> str:
    """`word`, avec les majuscules de `model`."""
    if word == model.lower():
        return model
    return word.upper() if model.isupper() else word.capitalize() if model[0].isupper() else word
