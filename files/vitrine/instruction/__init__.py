"""Ce que le modèle reçoit avec la question. Tout vient de la copie visible et de la politique.

Ce qui ne varie pas vient en premier : un serveur ne relit pas un début qu'il connaît déjà.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain

from vitrine.guard import Example, Policy, Table
from vitrine.guard.sqltext import quote, written
from vitrine.instruction.hints import choose_examples, find_periods, find_terms, find_values
from vitrine.instruction.schema import MAX_SCHEMA_CHARS, PHRASES, RULES, fit_schema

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
    # Une définition peut en appeler une autre : le panier moyen suppose le chiffre d'affaires.
    terms += find_terms(glossary, " ".join(glossary[term] for term in terms))
    hints = [f"{term} : {glossary[term]}" for term in dict.fromkeys(terms)]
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
