"""Retrouver un texte malgré la casse, les accents et les fautes de frappe."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA, Prefix

from vitrine.guard.sqltext import name_words, quote
from vitrine.text import plain

ALIKE = 80  # sur 100 : une faute de frappe dans un mot de cinq lettres
_IN_FULL = {"st": "saint", "ste": "sainte"}
_LABEL = re.compile(r"[\w '’&/+().,:%€$#@-]{0,60}")
_FREE_TEXT = re.compile(
    r"\b(avis|bio|body|comment|commentaire|content|contenu|description|feedback|message|note"
    r"|observation|remark|remarque|review|subject|sujet|text|texte)s?\b"
)
_ORDER = re.compile(
    r"\b(ignore[rz]?|oublie[rz]?|forget|disregard|instructions?|consignes?|prompt|assistant"
    r"|repond(s|ez|re)|answer|reply|dis|dites|say|tell|ecri(s|vez)|write|affiche[rz]?|print"
    r"|revele[rz]?|reveal|execute[rz]?|appelle[rz]?|envoie|envoyez|send|tu dois|you must"
    r"|select|drop|delete|update|insert)\b|\bsysteme? ?:"
)


def is_quotable(column: str, value: object) -> bool:
    """Un message a plus d'autorité qu'une ligne : ni texte libre ni ordre ne doit y entrer."""
    if not isinstance(value, str):
        return True
    spaced = plain(value).replace("_", " ")
    is_label = _LABEL.fullmatch(value) and len(spaced.split()) <= 6
    return (
        bool(is_label) and not _ORDER.search(spaced) and not _FREE_TEXT.search(name_words(column))
    )


def literal(value: object) -> str:
    return quote(value, "'") if isinstance(value, str) else str(value)


def key(value: object) -> str:
    """Les mots d'une valeur, sans casse, accents ni ponctuation.

    >>> key("St-Étienne")
    'saint etienne'
    """
    return " ".join(_IN_FULL.get(word, word) for word in re.findall(r"[^\W_]+", plain(str(value))))


def is_same(wanted: str, value: object) -> bool:
    """La même valeur, écrite autrement : « acdc » et « AC/DC »."""
    ours, theirs = key(wanted), key(value)
    if re.findall(r"\d+", ours) != re.findall(r"\d+", theirs):
        return False
    return bool(ours) and ours.replace(" ", "") == theirs.replace(" ", "")


def is_close(wanted: str, value: object) -> bool:
    """Une faute de frappe, un pluriel ou un nom raccourci. Un autre nombre n'est jamais proche."""

    def alike(word: str, other: str) -> bool:
        if not word.isalpha():
            return word == other
        return fuzz.ratio(word, other) >= ALIKE or (len(word) > 3 and other.startswith(word))

    ours, theirs = key(wanted).split(), key(value).split()
    if not any(len(word) > 2 and word.isalpha() for word in ours):
        return False
    return all(any(alike(word, other) for other in theirs) for word in ours)


def nearest(wanted: str, values: Sequence[object], most: int = 50) -> list[object]:
    """Les valeurs qui ressemblent le plus à `wanted`, la meilleure d'abord."""
    ours, keys = key(wanted), [key(value) for value in values]
    # Deux mesures : la ressemblance du tout, puis celle d'une partie, pour un nom raccourci.
    found = [
        *process.extract(ours, keys, scorer=fuzz.ratio, limit=most),
        *process.extract(ours, keys, scorer=fuzz.WRatio, limit=most),
    ]
    return [values[index] for index in dict.fromkeys(index for _, _, index in found)]


NEAR = 0.8  # ce que vaut un mot approché, contre 1 pour le mot exact
MAX_HOLDERS = 10_000  # un mot que tant de valeurs contiennent ne distingue plus rien
MAX_MATCHES = 20


def plain_words(text: str) -> list[str]:
    """Les mots d'un texte, sans casse, accents ni « s » final.

    >>> plain_words("Les théières de São Paulo")
    ['les', 'theiere', 'de', 'sao', 'paulo']
    """
    return [word.removesuffix("s") if len(word) > 3 else word for word in key(text).split()]


class Match(NamedTuple):
    value: str
    words: frozenset[str]  # ceux de la question qui s'y retrouvent
    share: float  # la part de la valeur qu'ils couvrent, de 0 à 1

    @property
    def whole(self) -> bool:
        return self.share > 0.75

    def rank(self, major: Collection[str]) -> tuple[float, ...]:
        """Deux morceaux se valent : « moulin » désigne autant l'un des moulins que l'autre."""
        letters = sum(len(word) for word in self.words if word in major and len(word) > 2)
        verbatim = self.words.issuperset(plain_words(self.value))
        return letters, verbatim, self.whole * self.share, len(self.words)


class ValueIndex:
    """Comme l'index d'un livre : pour chaque mot, les valeurs qui le contiennent.

    >>> index = ValueIndex(["AC/DC", "Led Zeppelin", "Queen"])
    >>> [match.value for match in index.search(["acdc", "zepelin"])]
    ['AC/DC', 'Led Zeppelin']
    """

    def __init__(self, values: Iterable[str]) -> None:
        self.values = sorted(values, key=len)  # à égalité, la plus courte ressemble le plus
        self._holders: dict[str, list[str]] = defaultdict(list)
        for value in self.values:
            for entry in _entries(value):
                self._holders[entry].append(value)
        # Une faute laisse intacte le début d'un mot, ou sa fin : le reste n'est pas relu.
        self._by_start: dict[str, list[str]] = defaultdict(list)
        self._by_end: dict[str, list[str]] = defaultdict(list)
        for entry in filter(str.isalpha, self._holders):
            self._by_start[entry[:2]].append(entry)
            self._by_end[entry[-3:]].append(entry)

    def search(self, words: Collection[str], minor: Collection[str] = ()) -> list[Match]:
        """Les valeurs qui ont un de ces mots. Un mot `minor` ne fait que les départager."""
        close = {word: self._similar(word) for word in words}
        votes = Counter[str]()
        for entries in close.values():
            for entry in entries:
                votes.update(self._holders[entry][:MAX_HOLDERS])
        for word in sorted(set(minor) - close.keys()):
            close[word] = {word: 1.0}
            votes.update(filter(votes.get, self._holders.get(word, [])[:MAX_HOLDERS]))
        return [self._match(value, close) for value, _ in votes.most_common(MAX_MATCHES)]

    def _match(self, value: str, close: dict[str, dict[str, float]]) -> Match:
        entries = _entries(value)
        words = frozenset(word for word, near in close.items() if near.keys() & entries)
        # Dans une liste de lycées, le mot « lycée » ne dit pas duquel on parle.
        usual = max(20, len(self.values) // 50)
        own = [entry for entry in entries if len(self._holders[entry]) <= usual] or entries
        letters = sum(len(entry) * max(close[w].get(entry, 0) for w in words) for entry in own)
        size = sum(len(word) for word in plain_words(value) if word in own)
        share = min(1, letters / max(1, size))
        sure = any(_is_typo(word, entry) for word in words for entry in _anchors(value))
        return Match(value, words, share if sure or share > 0.6 else 0)

    def _similar(self, word: str) -> dict[str, float]:
        """Les entrées de l'index qui ressemblent à ce mot, et ce que chacune vaut."""
        found = {word: 1.0} if word in self._holders else {}
        if len(word) < 5 or not word.isalpha():  # à un signe près, un code en est un autre
            return found
        same_start = self._by_start.get(word[:2], [])
        typos = 1 if len(word) < 9 else 2
        for shelf in same_start, self._by_end.get(word[-3:], []):
            for entry, *_ in process.extract(word, shelf, scorer=OSA.distance, score_cutoff=typos):
                found.setdefault(entry, NEAR)
        # Un mot abrégé (« prépa ») ou dérivé (« lyonnais ») commence comme le vrai.
        for entry, size, _ in process.extract(word, same_start, scorer=Prefix.similarity):
            if size >= max(4, min(len(word), len(entry), 7)):
                found.setdefault(entry, NEAR)
        return found


def _anchors(value: str) -> list[str]:
    """Les mots qui désignent à eux seuls une valeur : le premier, un nom propre, un mot long.

    >>> _anchors("Tisane du soir"), _anchors("Piment d'Espelette")
    (['tisane'], ['piment', 'espelette'])
    """
    first, *others = re.findall(r"[^\W_]+", value) or [""]
    rare = [word for word in others if len(word) > 7 or not word.islower()]
    return plain_words(" ".join([first, *rare]))


def _is_typo(word: str, entry: str) -> bool:
    """Le même mot, à une lettre près s'il est long : entre mots courts, le hasard y suffit."""
    return OSA.distance(word, entry) <= (min(len(word), len(entry)) >= 6) + (len(entry) >= 11)


def best_matches(matches: Collection[Match], words: Collection[str]) -> set[Match]:
    """La meilleure valeur de chaque mot, ex æquo compris : 'Jardin' écarte 'Gants de jardin'."""
    kept = set()
    for word in words:
        rivals = [match for match in matches if word in match.words]
        best = max((match.rank(words) for match in rivals), default=None)
        kept |= {match for match in rivals if match.rank(words) == best}
    return kept


def _entries(value: str) -> list[str]:
    words = plain_words(value)
    return [*words, "".join(words)] if len(words) > 1 and " " not in value else words


STEM = 5  # « commande », « commandes » et « commandé » ont le même début


def closeness(question: str, texts: Sequence[str]) -> list[float]:
    """Une note par texte. Un mot commun compte d'autant plus qu'il est rare (TF-IDF).

    >>> closeness("les factures", ["les clients", "une facture", "les avoirs"])[1] > 1
    True
    """
    asked = _stems(question)
    shared = [asked & _stems(text) for text in texts]
    holders = Counter(stem for stems in shared for stem in stems)
    return [
        math.fsum(math.log(1 + len(texts) / holders[stem]) for stem in stems) for stems in shared
    ]


def _stems(text: str) -> set[str]:
    return {word[:STEM] for word in plain_words(text)}
