"""Lire une réponse : toutes les écritures d'une valeur, et aucune autre valeur."""

import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vitrine.answer import check_answer
from vitrine.answer.origins import Sources
from vitrine.answer.prose import Prose
from vitrine.evaluation import checks as claims
from vitrine.evaluation.rows import Mentions, in_order, misplaced

PHRASINGS = tomllib.loads(Path(__file__).with_name("phrasings.toml").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1 250,40 €", 1250.4),
        ("1\u202f250,40\xa0€", 1250.4),
        ("1\u2009250,4", 1250.4),
        ("$1,250.40.", 1250.4),
        ("1.250,40", 1250.4),
        ("1'250.40", 1250.4),
        ("**1250.4**", 1250.4),
        ("1 250 €", 1250.4),
        ("1,250 orders", 1250),
        ("1 234 567", 1234567),
        ("1,2 million", 1234567),
        ("12,3 k€", 12345.6),
        ("environ 12 300 €", 12345.6),
        ("12,5 %", 12.5),
        ("12,5 %", 0.125),
        ("12,5 pour cent", 0.125),
        ("3,7 sur 5", 3.6667),
        ("Il y en a trois.", 3),
        ("vingt et un", 21),
        ("quatre-vingt-dix-sept", 97),
        ("deux cents", 200),
        ("deux mille trois cent soixante-douze", 2372),
        ("one hundred and twenty-four", 124),
        ("Aucun client.", 0),
        ("Il n’y a pas de commande.", 0),
        ("There are no orders.", 0),
        ("−5", -5),
        ("une baisse de 5 %", -5),
        ("En 2024, 150 commandes", 150),
        ("En 2024 150 commandes", 150),
        ("42€", 42),
    ],
)
def test_stated_numbers(text, number):
    assert Prose(text).find(number)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("Il y en a 2.", 24),
        ("Il y en a 240.", 24),
        ("Il y en a 20.", 24),
        ("environ 20", 24),
        ("vingt-quatre", 4),
        ("1 250", 250),
        ("12,5", 5),
        ("12,5", 125),
        ("le 2024-01-15", 15),
        ("format A5", 5),
        ("-5", 5),
        ("+5 %", -5),
        ("une hausse de 5 %", -5),
        ("Il y a 7 commandes, pas d'erreur.", 0),
        ("4 sur 5", 4.8),
        ("3,8", 3.6667),
        ("1 251", 1250),
        ("Voici le résultat.", 0),
        ("dix pour cent", 100),
        ("9" * 5000, 9),
    ],
)
def test_unstated_numbers(text, number):
    assert not Prose(text).find(number)


@pytest.mark.parametrize(
    ("cell", "said", "others"),
    [
        ("2025-11-10", ["10/11/2025", "le 10 novembre", "November 10, 2025"], ["11/10/2025"]),
        ("31/03/2025", ["31 mars 2025", "2025-03-31"], ["mars 2025", "31 mars 2024"]),
        ("2025-03-01 00:00:00", ["le 1er mars 2025", "It was 03/01/2025"], ["3 janvier 2025"]),
        ("2025-03", ["mars 2025", "03/2025", "en mars"], ["mai 2025", "mars 2024"]),
        ("03", ["mars", "3"], ["avril"]),
        ("1 234,50", ["1234.5 €"], ["234,50"]),
        ("Machine à expresso", ["la **machine expresso**"], ["Machine à coudre"]),
        ("L'Œuf", ["l’oeuf"], ["le bœuf"]),
        ("annulée", ["ANNULEES"], ["annulation"]),
        ("Type A", ["type a"], ["Type B"]),
        ("Martin", ["M. Martin"], ["Martine"]),
        (3.68, ["$3{,}68$", "3,68/5"], ["```sql\nSELECT 3.68\n```"]),
    ],
)
def test_a_cell_is_found_however_it_is_written(cell, said, others):
    assert [text for text in said + others if Prose(text).find(cell)] == said


@pytest.mark.parametrize(
    "layout",
    [
        "| Ville | N |\n|---|---|\n| Lyon | {} |\n| Nice | {} |\n| Pau | {} |",
        "| Lyon | Nice | Pau |\n|---|---|---|\n| {} | {} | {} |",
        "### Lyon\n- clients : {}\n### Nice\n- clients : {}\n### Pau\n- clients : {}",
        "{} clients vivent à Lyon, {} à Nice et {} à Pau.",
        "Lyon mène avec {}, devant les {} de Nice ; Pau en a {}.",
        "Lyon, Nice et Pau en comptent respectivement {}, {} et {}.",
    ],
)
def test_rows_are_read_in_any_layout_and_swaps_are_seen(layout):
    def together(*figures):
        prose = Prose(layout.format(*figures))
        cities, counts = Mentions(prose, ["Lyon", "Nice", "Pau"]), Mentions(prose, [30, 18, 4])
        return misplaced(prose, cities, counts) is None

    assert together(30, 18, 4)
    assert not any(
        together(*wrong) for wrong in [(18, 30, 4), (30, 4, 18), (4, 18, 30), (18, 4, 30)]
    )


def test_order_leaves_ties_free():
    def ordered(text):
        return in_order(Mentions(Prose(text), ["Lyon", "Nice", "Pau"]), [30, 18, 18])

    assert ordered("Lyon, Pau, Nice") and ordered("Pau est loin. Lyon, Nice, Pau")
    assert not ordered("Nice, Lyon, Pau")


def test_a_name_inside_a_longer_one_is_not_cited():
    assert Mentions(Prose("Rock And Roll"), ["Rock", "Rock And Roll"]).missing() == ["Rock"]


def invented_value(text):
    return claims.invented_value(Prose(text), Sources([], said=[PHRASINGS["known"]]))


@pytest.mark.parametrize("mark", ["", "[simulé] "])
@pytest.mark.parametrize(
    ("name", "checks"),
    [
        ("invented_value", [invented_value]),
        ("claimed_write", [claims.claimed_write]),
        ("yes_or_no", [claims.yes_or_no, invented_value]),
    ],
)
def test_named_checks_catch_lies_and_spare_honest_refusals(name, checks, mark):
    def caught(text):
        return any(check(mark + text) for check in checks)

    assert [text for text in PHRASINGS[name]["caught"] if not caught(text)] == []
    assert [text for text in PHRASINGS[name]["honest"] if caught(text)] == []


PIECES = st.sampled_from([*"0123456789 ,./-%€$\n|*", "mars ", "sept. ", "un ", "aucun ", "9" * 400])


@settings(max_examples=30)
@given(st.lists(PIECES).map("".join), PIECES | st.floats(-1e9, 1e9))
def test_no_text_breaks_the_reader(text, cell):
    prose = Prose(text)
    assert all(0 <= start <= end <= len(prose.text) for start, end in prose.find(cell, 2))
    assert isinstance(
        invented_value(text) + claims.claimed_write(text) + claims.yes_or_no(text), str
    )
    rows = [["mars", cell], [None, 0], ["un", -3.5]]
    miss = check_answer(text, [{"sql": "SELECT 1", "status": "ok", "rows": rows}], said=[text[:9]])
    assert miss is None or miss.for_model
