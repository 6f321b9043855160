"""Ce que le modèle reçoit, d'après des tables décrites à la main."""

from datetime import date

import pytest

from vitrine.guard import Column, ForeignKey, Policy, Table
from vitrine.instruction import MAX_SCHEMA_CHARS, build_instruction, build_prompt, find_periods
from vitrine.matching import ValueIndex

STORED = ["AC/DC", "São Paulo", "Saint-Étienne", "Lyon", "Jardin", "Gants de jardin", "Lille"]
STORED += ["Moulin à café", "Moulin à poivre", "Thé vert", "Panier tressé", "CMD-104233", "L'Œuf"]
STORED += ["Machine à expresso", "Couteau d'office", "Chaise longue"]
TABLES = [Table("t", "", (Column("ville", "TEXT", index=ValueIndex(STORED)),))]
GLOSSARY = {"CA, recette": "la somme", "panier moyen": "le CA par commande", "rupture": "zéro"}


def policy(**keys):
    return Policy(tables={}, **keys)


@pytest.mark.parametrize(
    ("question", "found"),
    [
        ("les albums d'acdc", {"AC/DC"}),
        ("clients à SAO PAULO ou à St Etiene", {"São Paulo", "Saint-Étienne"}),
        ("les lyonnais", {"Lyon"}),
        ("le rayon hardin", {"Jardin"}),
        ("des gants de jardin", {"Gants de jardin"}),
        ("il reste des moulins ?", {"Moulin à café", "Moulin à poivre"}),
        ("le moulin a cafe", {"Moulin à café"}),
        ("du thé, un oeuf", {"Thé vert", "L'Œuf"}),
        ("la 104233", {"CMD-104233"}),
        ("la 104234", set()),
        ("the panier moyen par ville", set()),
        ("", set()),
        ("que veut dire l'expression ?", set()),
        ("combien coûte celui dont je t'ai parlé ?", set()),
        ("la plus longue livraison", set()),
        ("des couteaux, une expresso", {"Couteau d'office", "Machine à expresso"}),
    ],
)
def test_stored_values_are_found_from_the_question(question, found):
    prompt = build_prompt(TABLES, policy(glossary=GLOSSARY), question)
    assert prompt.values == found
    assert prompt.hints.count("t.ville") == len(found)


@pytest.mark.parametrize(
    ("question", "found"),
    [
        ("les agences du Morbihan", {"Morbihan"}),
        ("l'agence Morbihan Sud", {"Agence Morbihan Sud"}),
        ("le siège 7", {"Siège 7"}),
        ("la prime régionale", set()),
    ],
)
def test_a_large_column_does_not_answer_to_every_word(question, found):
    names = [f"{kind} {n}" for kind in ("Agence", "Sud") for n in range(150)]
    names += ["Agence Morbihan Sud", "Agence Régionale", "Siège 7", "Siège 8"]
    columns = (
        Column("agence", "TEXT", index=ValueIndex(names)),
        Column("departement", "TEXT", index=ValueIndex(["Morbihan"])),
        Column("p2", "REAL", about="la prime régionale"),
    )
    assert build_prompt([Table("t", "", columns)], policy(), question).values == found


@pytest.mark.parametrize(("question", "recalled"), [("à nimes", True), ("à nîmes", False)])
def test_a_listed_value_is_recalled_only_if_the_question_misspells_it(question, recalled):
    column = Column("ville", "TEXT", values=("Lyon", "Nîmes"), index=ValueIndex(["Lyon", "Nîmes"]))
    prompt = build_prompt([Table("t", "", (column,))], policy(), question)
    assert "'Nîmes'" in prompt.instruction
    assert ("'Nîmes'" in prompt.hints) == recalled


def test_a_term_is_recalled_with_those_that_define_it():
    prompt = build_prompt(
        TABLES, policy(glossary=GLOSSARY, notes="Hors taxes."), "Paniers moyens ?"
    )
    assert [meaning in prompt.hints for meaning in GLOSSARY.values()] == [True, True, False]
    assert all(text in prompt.instruction for text in [*GLOSSARY.values(), "Hors taxes."])


@pytest.mark.parametrize(
    ("question", "bounds"),
    [
        ("le mois dernier", "2025-12-01 2026-01-01"),
        ("au dernier trimestre", "2025-10-01 2026-01-01"),
        ("l'année passée", "2025-01-01 2026-01-01"),
        ("ce mois-ci", "2026-01-01 2026-02-01"),
        ("le semestre en cours", "2026-01-01 2026-07-01"),
        ("last week", "2026-01-05 2026-01-12"),
        ("les 12 derniers mois", ""),
        ("le dernier trimestre de 2024", ""),
        ("l'avant-dernier mois", ""),
    ],
)
def test_relative_periods_get_their_bounds(question, bounds):
    periods = find_periods(question, date(2026, 1, 15))
    assert "".join(f"{start} {end}" for _, start, end in periods) == bounds


def test_the_day_is_the_policy_s_or_else_the_clock_s():
    assert "2001-02-03" in build_prompt([], policy(today=date(2001, 2, 3))).instruction
    before, text = date.today(), build_prompt([], policy()).instruction
    assert str(before) in text or str(date.today()) in text


def test_among_many_examples_the_nearest_comes_last():
    subjects = ["factures impayées", *(f"dossiers {n}" for n in range(20))]
    examples = [{"question": f"Combien de {name} ?", "sql": "SELECT 1"} for name in subjects]
    chosen = build_prompt([], policy(examples=examples), "Combien de factures ?").examples
    assert (len(chosen), chosen[-1].question) == (5, "Combien de factures impayées ?")


def schema(count, width=20):
    columns = tuple(Column(f"colonne_{n}", "VARCHAR(255)") for n in range(width))
    link = ForeignKey(("colonne_0",), "table_0", ("colonne_1",))
    tables = [Table(f"table_{n}", "", columns, (), (link,)) for n in range(count)]
    described = (Column("etat", "", about="R réglée"), *columns)
    to_last = ForeignKey(("colonne_1",), tables[-1].name, ("colonne_0",))
    return [*tables, Table("t_fac", "Les factures.", described, (), (to_last,))]


def test_a_large_schema_is_shortened_and_keeps_its_keys_and_descriptions():
    text = build_instruction(schema(60))
    assert text.count("colonne_0 -> table_0(colonne_1)") == 60
    assert all(part in text for part in ("abrégé", "Les factures.", "R réglée"))


def test_a_larger_one_is_cut_by_the_question_and_names_every_table():
    tables = schema(150)
    prompt = build_prompt(tables, policy(), "Et en mars ?", earlier="Combien de factures ?")
    assert {"t_fac", "table_149"} < prompt.tables
    assert "table_148" not in prompt.tables
    assert "coupé" in prompt.instruction
    assert ", ".join(table.name for table in tables) in prompt.instruction
    assert len(prompt.instruction) < MAX_SCHEMA_CHARS + 2000


def test_even_names_have_a_limit_and_the_cut_is_told():
    text = build_instruction([Table(f"t{n}{'x' * 90}", "", ()) for n in range(300)])
    assert len(text) < MAX_SCHEMA_CHARS + 2000
    assert "autres tables" in text
