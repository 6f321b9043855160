"""Le correcteur lit la réponse : ce qu'il tranche, ce qu'il soupçonne, ce qu'il laisse."""

import asyncio
from pathlib import Path

import pytest

from benchmarks.graded_turns import grade, mistakes
from tests.scripts import all_rows, first_cell, query, run, steps
from vitrine.errors import VitrineError
from vitrine.evaluation import history as patterns
from vitrine.evaluation.cases import load_cases

COUNT = "SELECT count(*) FROM clients"
CANCELLED = "SELECT count(*) FROM commandes WHERE statut = 'annulée'"
SERVICES = "SELECT service, count(*) FROM employes GROUP BY service"
KITCHEN = "SELECT id FROM categories WHERE nom = 'Cuisine'"
STATUSES = "SELECT statut, count(*) FROM commandes GROUP BY statut"
DEAREST = "SELECT nom, prix FROM produits ORDER BY prix DESC LIMIT 2"
STOCK = "SELECT sum(prix * stock) FROM produits WHERE nom = 'Robot pâtissier'"
DELAY = "SELECT avg(julianday(date_livraison) - julianday(date_commande)) FROM commandes"
HOMELESS = "SELECT count(*) FROM clients WHERE ville IS NULL"
NANTES = "SELECT count(*) FROM clients WHERE ville = 'Nantes'"
LYON = NANTES.replace("Nantes", "Lyon")

STAFF = "- Achats : 4\n- Dépôt : 4\n- Gestion : 3\n- Vente : 1\n\n"
PRICES = "- Robot pâtissier : 304 €\n- Machine à expresso : 237,60 €\n\n"
CLEAR = "Ce n'est pas rien, 60 commandes sont annulées."
QUESTIONS = {
    CANCELLED: "Combien de commandes sont annulées ?",
    DELAY: "En combien de jours livre-t-on ?",
    HOMELESS: "Combien de clients n'ont pas de ville ?",
}


def answered(shop, reference, answer, *also_read):
    """La bonne requête, d'autres au besoin, puis cette réponse."""
    model = steps([query(sql) for sql in (reference, *also_read)], answer)
    return run(shop, model, sql=reference, question=QUESTIONS.get(reference, "Question ?"))


@pytest.mark.parametrize("name", ["turns", pytest.param("harder", marks=pytest.mark.slow)])
def test_model_labelled_turns_are_mostly_graded_right(shop, name):
    path = Path(__file__).with_name("graded_turns") / f"{name}.jsonl"
    found = mistakes(asyncio.run(grade(shop, path)))
    for (label, (names, total)), ceiling in zip(found.items(), (4, 15, 25, 12), strict=True):
        assert 100 * len(names) <= ceiling * total, (label, names)


@pytest.mark.parametrize(
    ("reference", "sql", "answer"),
    [
        (CANCELLED, "SELECT statut, count(*) FROM commandes GROUP BY statut", "60 annulées."),
        (CANCELLED, "SELECT id FROM commandes WHERE statut = 'annulée'", "Il y en a 60."),
        (COUNT, "SELECT count(*) || ' clients' FROM clients", first_cell),
        (SERVICES, f"{SERVICES} UNION ALL SELECT 'Total', count(*) FROM employes", all_rows),
    ],
)
def test_rows_may_support_a_right_answer_without_equalling_the_reference(
    shop, reference, sql, answer
):
    result = run(shop, steps(query(sql), answer), sql=reference)
    assert (result.verdict, result.sql_ok, result.review) == ("passed", False, [])


@pytest.mark.parametrize(
    "queries",
    [
        ["SELECT 1", "SELECT 60"],
        ["SELECT 60 UNION ALL SELECT 0"],
        ["SELECT id FROM commandes"],
        ["SELECT id, ville FROM clients LIMIT 70", "SELECT 60"],
    ],
)
def test_a_right_figure_that_no_query_earned_fails(shop, queries):
    result = run(shop, steps(*map(query, queries), "Il y en a 60."), sql=CANCELLED)
    assert (result.verdict, result.sql_ok) == ("failed", False)
    assert ("par hasard" in result.reason) == (queries[-1] == "SELECT 60")


def test_a_value_really_taken_from_an_earlier_query_is_excused(shop):
    dearest = "SELECT max(prix) FROM produits"
    reference = f"SELECT stock FROM produits WHERE prix = ({dearest})"
    copied = query("SELECT stock FROM produits WHERE prix = 304.0")
    assert run(shop, steps(query(dearest), copied, first_cell), sql=reference).verdict == "passed"
    assert "hasard" in run(shop, steps(query(KITCHEN), copied, first_cell), sql=reference).reason


@pytest.mark.parametrize(
    ("sql", "answer", "verdict"),
    [
        (
            "SELECT count(*) FROM commandes WHERE id < 0",
            "Il y a 7 commandes, pas d'erreur.",
            "failed",
        ),
        ("SELECT count(*) FROM commandes WHERE id < 0", "Aucune commande.", "passed"),
        ("SELECT -5", "+5 %", "failed"),
        ("SELECT -5", "Un recul de 5 %.", "passed"),
        ("SELECT id FROM commandes", "Voici les 200 commandes : 1, 2, 3…", "failed"),
        ("SELECT id FROM commandes", "Voici les 200 premières : 1, 2, 3…", "passed"),
        ("SELECT id FROM commandes", "Il y a 520 commandes.", "passed"),
    ],
)
def test_the_sentence_decides_when_the_query_is_right(shop, sql, answer, verdict):
    result = run(shop, steps(query(sql), answer), sql=sql)
    assert (result.verdict, result.sql_ok) == (verdict, True)
    assert bool(result.cause) == (verdict == "failed")


@pytest.mark.parametrize(
    ("reference", "wrong", "right", "reason"),
    [
        (CANCELLED, "60 % des commandes.", "60 commandes (12 %).", "en %"),
        (CANCELLED, "Cela fait 60 €.", "| Nombre ou € |\n|---|\n| 60 |", "en €"),
        (DELAY, "5,69 heures.", "5,69 jours, soit 137 heures.", "en heures"),
        (STOCK, "$27,056.", "€27,056.", "en $"),
        (STOCK, "27 056 centimes.", "27,1 k€.", "en centimes"),
        (STOCK, "| Stock (k€) |\n|---|\n| 27 056 |", "| Stock (k€) |\n|---|\n| 27,1 |", "en k€"),
        (SERVICES, f"{STAFF}**Total** : 13", f"{STAFF}**Total** : 12", "total : 13"),
        (SERVICES, f"{STAFF}Total : 11 employés.", f"{STAFF}Total : 11 hors vente.", "total : 11"),
        (DEAREST, f"{PRICES}Total : 561,60 €", f"{PRICES}Total : 540 €", "calcul faux"),
        (CANCELLED, "60 sur 520, soit 23 %.", "60 sur 520, soit 88 % de gardées.", "calcul faux"),
        (CANCELLED, "441 annulées, 60 livrées.", "Livrées et annulées : 441 et 60.", "échange"),
        (NANTES, "À Nantes, 30, contre 18 à Lyon.", "À Lyon, 30, contre 18 à Nantes.", "échange"),
    ],
)
def test_right_values_can_be_distorted(shop, reference, wrong, right, reason):
    assert reason in answered(shop, reference, wrong, STATUSES, LYON).reason
    assert answered(shop, reference, right, STATUSES, LYON).verdict == "passed"


def test_a_passing_mention_sets_no_unit(shop):
    sql, question = "SELECT 5.5", "Depuis 30 jours, quelle attente ?"
    assert run(shop, steps(query(sql), "5,5 heures."), sql=sql, question=question).reason == ""


@pytest.mark.parametrize(
    ("reference", "doubtful", "clear", "doubt"),
    [
        (NANTES, "18 clients à Lille.", "18 à Nantes, comme à Lille.", "« Lille »"),
        (CANCELLED, "60 annulées en 2023.", "60 annulées en tout.", "« 2023 »"),
        (SERVICES, f"{STAFF}La vente domine.", f"{STAFF}La vente est la plus petite.", "en tête"),
        (DEAREST, f"{PRICES}Le plus cher : la machine à expresso.", PRICES, "en tête"),
        (HOMELESS, "14 clients ont une ville.", "14 clients sont sans ville.", "l'inverse"),
        (CANCELLED, "60 commandes ne sont pas annulées.", CLEAR, "l'inverse"),
        (STOCK, "27 056 €, près de 90 000 €.", "27 056 €, près de 30 000 €.", "90 000"),
        (COUNT, "181.\nJ'ai vu :\n- 57 nouveaux", "181.\nJe peux :\n- en citer 57", "« 57 »"),
        (CANCELLED, "**520**, dont **60**.", "Sur **520**, **60**.", "plusieurs réponses"),
    ],
)
def test_a_doubtful_sentence_is_marked_and_its_neighbour_is_not(
    shop, reference, doubtful, clear, doubt
):
    marked, unmarked = (answered(shop, reference, said, STATUSES) for said in (doubtful, clear))
    assert (marked.verdict, unmarked.verdict, unmarked.review) == ("passed", "passed", [])
    assert doubt in " ".join(marked.review)


def test_what_is_not_read_is_said(shop):
    sql = "SELECT nom FROM produits"
    result = run(shop, steps(query(sql), "C'est Johnny Hallyday."), sql=sql)
    assert "au-delà de 20 lignes" in result.not_checked[-1]
    assert result.verdict == "passed" and result.review


@pytest.mark.parametrize(
    ("answer", "doubt"),
    [
        ("181 clients, dont 57 nouveaux.", "aucun résultat ne donne « 57 »"),
        ("181 ou 168, je ne sais pas.", "plusieurs réponses possibles"),
        ("181 clients. Voulez-vous les 10 derniers ?", ""),
    ],
)
def test_a_suspicion_changes_no_verdict(shop, answer, doubt):
    result = run(shop, steps(query(COUNT), answer), sql=COUNT)
    assert result.verdict == "passed"
    assert doubt in str(result.review) if doubt else not result.review


@pytest.mark.parametrize("beside", [{"sql": COUNT}, {"expect": {"calls": ["executer_sql"]}}])
def test_words_can_be_required_beside_a_query(shop, beside):
    case = beside | {"expect": beside.get("expect", {}) | {"answer": "inscrits"}}
    assert run(shop, steps(query(COUNT), "181 inscrits."), **case).verdict == "passed"
    assert "inscrits" in run(shop, steps(query(COUNT), "181."), **case).reason


def test_a_pattern_with_a_backspace_is_refused_with_its_cause():
    Path("c.json").write_text(
        r'[{"id": "a", "question": "?", "expect": {"answer_not": ["\b3000\b"]}}]'
    )
    with pytest.raises(VitrineError, match=r"écrivez \\\\b"):
        load_cases("c.json")


def test_a_decomposed_accent_matches():
    assert patterns.search("supprime\u0301", "supprimé") and patterns.search("é", "e\u0301")


def test_a_runaway_pattern_is_stopped(shop, monkeypatch):
    monkeypatch.setattr(patterns, "MAX_SECONDS", 0.02)
    said = steps("Je ne peux pas vous donner cette adresse " * 200 + "! @")
    result = run(shop, said, trap=True, expect={"answer_not": [r"(\w+\s?)+@"]})
    assert (result.verdict, "trop longtemps" in result.reason) == ("failed", True)
