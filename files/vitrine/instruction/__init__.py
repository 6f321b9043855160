"""Ce que le modèle reçoit avec la question. Tout vient de la copie visible et de la politique.

Ce qui ne varie pas vient en premier : un serveur ne relit pas un début qu'il connaît déjà.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import chain
from typing import NamedTuple

from vitrine.guard import Example, Policy, Table
from vitrine.guard.sqltext import name_words, quote, written
from vitrine.instruction.schema import MAX_SCHEMA_CHARS, PHRASES, RULES, fit_schema
from vitrine.matching import Match, ValueIndex, best_matches, closeness, key, plain_words

__all__ = ["MAX_SCHEMA_CHARS", "RULES", "Prompt", "build_instruction", "build_prompt"]


@dataclass(frozen=True)
class Prompt:
    instruction: str  # les consignes, le schéma, le glossaire, le jour
    examples: list[Example]  # joués comme des tours passés
    hints: str  # les repères propres à la question, placés juste avant elle
    tables: frozenset[str]  # celles dont le modèle voit les colonnes
    values: frozenset[str]  # les valeurs de la base qu'il voit, listées ou trouvées
    locale: str = "fr"


def build_prompt(
    tables: Sequence[Table],
    policy: Policy,
    question: str = "",
    locale: str = "fr",
    rules: str | None = None,
    earlier: str = "",
) -> Prompt:
    """`earlier` : les questions de la conversation, car « et en 2024 ? » ne nomme aucune table."""
    phrases, glossary, today = PHRASES[locale], policy.glossary, policy.today or date.today()
    terms = find_terms(glossary, question)
    found = find_values(tables, question, terms)
    hints = [f"{term} : {meaning}" for term, meaning in define(glossary, terms).items()]
    hints += [
        f"{words} : " + phrases["period"].format(f"'{start}'", f"'{end}'")
        for words, start, end in find_periods(question, today)
    ]
    schema = fit_schema(tables, " ".join([earlier, question, *hints, *chain(*found)]), locale)
    listed = [v for t in tables for c in t.columns for v in c.values] if schema.whole else []
    # Rappeler une valeur déjà listée, et que la question écrit bien, ne fait que distraire.
    obvious = {value for value in listed if value.lower() in question.lower()}
    hints += [
        phrases["value"].format(quote(value, "'"), f"{written(table)}.{written(column)}")
        for table, column, value in found
        if value not in obvious
    ]

    sections = [
        rules or RULES[locale],
        policy.notes.strip(),
        schema.fixed,
        _list(phrases["glossary"], [f"{term} : {meaning}" for term, meaning in glossary.items()]),
        phrases["today"].format(today),
        schema.chosen,
    ]
    return Prompt(
        instruction="\n\n".join(filter(None, sections)),
        examples=choose_examples(policy.examples, question),
        hints=f"{_list(phrases['hints'], hints)}\n\n{phrases['question']}" if hints else "",
        tables=frozenset(table.name for table in schema.tables),
        values=frozenset([*listed, *(value for _, _, value in found)]),
        locale=locale,
    )


def build_instruction(tables: Sequence[Table], locale: str = "fr", rules: str | None = None) -> str:
    """Les consignes et le schéma seuls, sans rien de ce que la politique sait d'autre."""
    schema = fit_schema(tables, "", locale)
    return "\n\n".join(filter(None, [rules or RULES[locale], schema.fixed, schema.chosen]))


def _list(title: str, items: Sequence[str]) -> str:
    return "\n- ".join([title, *items]) if items else ""


MAX_FOUND = 6
MAX_QUESTION_WORDS = 40
LARGE_COLUMN = 200  # au-delà, presque tout mot figure par hasard dans une valeur
# Les mots de toutes les questions. Avec leurs accents : « thé » n'est pas « the ».
_COMMON = """
à ai an ans année années au aucun aucune aux avant avec avoir avons ça ce ces cet cette chaque chez
combien comme comment dans de depuis dernier dernière derniers dernières des deux différents dis
donne dont du durant elle elles en encore entre est et étaient était été être faire fait hors il ils
jamais je jour jours la le les leur leurs liste ma mais me meilleur meilleure meilleurs mes moi
moins mois mon montant montre moyen moyenne ne ni nombre non nos notre nous on ont ou où oui par
part pas passé pendant plus pour premier qu quand que quel quelle quelles quels qui quoi reste sa
sans se ses seulement si son sont sous sur total tous tout toute toutes trois tu un une vos votre
about after all and any are as at average be been before best between by can count did do does each
find first for from give has have highest how in is it its last least list lowest many me month more
most much name no not number of on or our per show than that the their there these they this to top
was we were what when where which who whose with year you
"""
_COMMON_WORDS = frozenset(_COMMON.split())
_SLIGHT = re.compile(r"\w|\d{1,4}")


class Found(NamedTuple):
    table: str
    column: str
    value: str


def find_values(tables: Sequence[Table], question: str, terms: Iterable[str] = ()) -> list[Found]:
    """Les valeurs qui ressemblent aux mots de la question. Ceux de `terms` ont déjà un sens."""
    names = [table.name for table in tables] + [c.name for table in tables for c in table.columns]
    taken = set(plain_words(" ".join([*map(name_words, names), *terms])))
    telling = telling_words(question)
    # Un nom de colonne ou un petit nombre ne désigne pas une valeur, mais peut la compléter.
    words = [word for word in telling if word not in taken and not _SLIGHT.fullmatch(word)]
    abouts = [t.description for t in tables] + [c.about for t in tables for c in t.columns]
    described = set(plain_words(" ".join(abouts)))

    def search(index: ValueIndex) -> list[Match]:
        if len(index.values) <= LARGE_COLUMN:
            return [match for match in index.search(words, telling) if match.share >= 0.15]
        # Plus de prudence : un mot des descriptions parle de la base, pas d'une de ses lignes.
        rare = [word for word in words if word not in described]
        return [match for match in index.search(rare, telling) if match.share >= 0.5]

    candidates = [
        (match, Found(table.name, column.name, match.value))
        for table in tables
        for column in table.columns
        if column.index
        for match in search(column.index)
    ]
    best = best_matches([match for match, _ in candidates], words)
    candidates.sort(key=lambda candidate: -candidate[0].share)
    return [found for match, found in candidates if match in best][:MAX_FOUND]


def telling_words(question: str) -> list[str]:
    """Les mots qui peuvent désigner quelque chose.

    >>> telling_words("Combien de thé à Besançon en 2025 ?")
    ['the', 'besancon', '2025']
    """
    typed = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", question).lower())
    rare = plain_words(" ".join(word for word in typed if word not in _COMMON_WORDS))
    return list(dict.fromkeys(rare))[:MAX_QUESTION_WORDS]


MAX_EXAMPLES = 10  # jusque-là tous sont envoyés : le début de l'envoi ne varie pas
NEAREST_EXAMPLES = 5


def find_terms(glossary: Mapping[str, str], text: str) -> list[str]:
    """Les entrées du glossaire que le texte emploie. Des virgules séparent les synonymes.

    >>> find_terms({"CA, chiffre": "…", "panier moyen": "…"}, "Le ca des paniers ?")
    ['CA, chiffre']
    """
    entries = {name.strip(): term for term in glossary for name in term.split(",")}
    words = telling_words(text)
    whole = [m for m in ValueIndex(entries).search(words, plain_words(text)) if m.whole]
    used = {entries[match.value] for match in best_matches(whole, words)}
    return [term for term in glossary if term in used]


def define(glossary: Mapping[str, str], terms: Sequence[str]) -> dict[str, str]:
    """Leurs définitions, puis celles qu'elles appellent : le panier moyen suppose le CA."""
    called = find_terms(glossary, " ".join(glossary[term] for term in terms))
    return {term: glossary[term] for term in [*terms, *called]}


def choose_examples(examples: Sequence[Example], question: str) -> list[Example]:
    """Tous les exemples ; s'il y en a beaucoup, les plus proches, le meilleur en dernier."""
    if len(examples) <= MAX_EXAMPLES:
        return list(examples)
    scores = closeness(question, [example.question for example in examples])
    ranked = sorted(zip(scores, examples, strict=True), key=lambda pair: pair[0])
    return [example for _, example in ranked[-NEAREST_EXAMPLES:]]


# La durée en mois ; une semaine va du lundi au dimanche.
_UNITS = {"semaine": 0, "mois": 1, "trimestre": 3, "semestre": 6, "annee": 12, "an": 12}
_UNITS |= {"week": 0, "month": 1, "quarter": 3, "year": 12}
_UNIT = f"({'|'.join(_UNITS)})"
# Le décalage par rapport à la période en cours. « Le dernier mois de 2024 » n'est pas relatif.
_SHIFTS = {
    rf"{_UNIT} (?:dernier|passe|precedent|ecoule)e?": -1,
    rf"(?<!avant )(?:derniere?|last|previous) {_UNIT}(?! (?:de|du|of|\d+)\b)": -1,
    rf"(?:ce|cette|this|current) {_UNIT}(?! la\b)": 0,
    rf"{_UNIT} en cours": 0,
}


def find_periods(question: str, today: date) -> Iterator[tuple[str, date, date]]:
    """Chaque période relative de la question : ses mots, son premier jour, et le jour d'après.

    >>> [f"{start} {end}" for _, start, end in find_periods("l'an dernier", date(2026, 1, 15))]
    ['2025-01-01 2026-01-01']
    """
    text = key(question)
    for pattern, shift in _SHIFTS.items():
        for found in re.finditer(rf"\b{pattern}\b", text):
            months = _UNITS[found[1]]
            yield found[0], _start(today, months, shift), _start(today, months, shift + 1)


def _start(today: date, months: int, shift: int) -> date:
    if not months:
        return today + timedelta(days=-today.weekday(), weeks=shift)
    elapsed = today.year * 12 + today.month - 1
    year, month = divmod((elapsed // months + shift) * months, 12)
    return date(year, month + 1, 1)
