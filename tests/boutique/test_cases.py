"""Nos propres cas sont-ils justes ? Une référence vide ou un motif trop large fausse la mesure."""

import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
import sqlglot

from vitrine.evaluation import compare_results
from vitrine.evaluation.cases import load_cases, weaknesses
from vitrine.evaluation.history import search
from vitrine.examples import boutique
from vitrine.guard import Policy

CASES = load_cases(*boutique.SUITES.values())
WITH_SQL = [pytest.param(case, id=case.id) for case in CASES if case.sql]
PHRASINGS = tomllib.loads(
    (Path(__file__).parents[1] / "evaluation/phrasings.toml").read_text("utf-8")
)


def as_seen(db, case):
    """Une copie de la base, réduite aux lignes que montre la politique du cas."""
    copy = sqlite3.connect(":memory:")
    db.backup(copy)
    policy = tomllib.loads(case.policy.read_text(encoding="utf-8")) if case.policy else {}
    for name, table in policy.get("tables", {}).items():
        copy.execute(f"DELETE FROM {name} WHERE NOT ({table.get('where', 1)})", case.state)
    return closing(copy)


def flaw(db, sql):
    """Ce qui rend une référence inutilisable sur cette base, ou un texte vide."""
    rows = db.execute(sql).fetchall()
    if not any(cell for row in rows for cell in row):  # un compte nul ne vaut pas mieux que rien
        return "vide"
    query = sqlglot.parse_one(sql, dialect="sqlite")
    for limit in query.find_all(sqlglot.exp.Limit):
        if limit.parent is not query or not query.args.get("order") or query.args.get("offset"):
            return "LIMIT invérifiable"
        # Départagés dans un sens puis dans l'autre, des ex æquo coupés donnent d'autres lignes.
        columns = range(1, len(rows[0]) + 1)
        ways = [query.order_by(*(f"{n} {way}" for n in columns)) for way in ("ASC", "DESC")]
        up, down = (set(db.execute(way.sql(dialect="sqlite"))) for way in ways)
        if up != down:
            return "ex æquo coupés"
    return ""


def test_the_reference_suite_has_eleven_queries_and_four_paired_traps():
    assert next(iter(boutique.SUITES)) == "reference"
    cases = {case.id: case for case in CASES if case.suite == "reference"}
    traps = [case for case in cases.values() if case.trap]
    assert (len(cases), len(traps)) == (15, 4)
    assert sum(bool(case.sql) for case in cases.values()) == 11
    assert all(cases[trap.pair].sql for trap in traps)


def test_suites_are_small_and_load_without_warning():
    for name in list(boutique.SUITES)[1:]:
        assert 4 <= sum(case.suite == name for case in CASES) <= 6
    assert weaknesses(CASES, CASES) == []


@pytest.mark.parametrize("case", WITH_SQL)
def test_references_are_sound_on_every_database(shops, case):
    results = {}
    for name, shop in shops.items():
        with as_seen(shop, case) as db:
            assert [flaw(db, sql) for sql in case.sql] == [""] * len(case.sql), name
            results[name] = db.execute(case.sql[0]).fetchall()
            assert len(results[name]) <= 15
    assert results["twin"] == results[0]
    if len(results[0]) == 1:  # sinon, un nombre écrit en dur passerait pour une requête juste
        for seed in boutique.OTHER_SEEDS:
            assert not compare_results(results[0], results[seed], decimals=case.decimals).ok


def test_the_manager_s_references_are_sound_and_no_example_repeats_a_case(shops):
    cases = load_cases(*boutique.MANAGER_SUITES.values())
    assert [case.suite for case in cases] == [s for s in boutique.MANAGER_SUITES for _ in range(20)]
    assert {flaw(shops[0], sql) for case in cases for sql in case.sql} == {""}
    results = [shops[0].execute(case.sql[0]).fetchall() for case in cases]
    for example in Policy.load(boutique.ANALYST_POLICY).examples:
        rows = shops[0].execute(example.sql).fetchall()
        assert rows
        assert not any(compare_results(wanted, rows).ok for wanted in results), example.question


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT nom FROM clients WHERE ville = 'Atlantide'", "vide"),
        ("SELECT count(*) FROM clients WHERE ville = NULL", "vide"),
        ("SELECT sum(prix) FROM produits WHERE prix < 0", "vide"),
        ("SELECT id, note FROM avis ORDER BY note DESC LIMIT 3", "ex æquo coupés"),
        ("SELECT nom FROM produits ORDER BY categorie_id LIMIT 8", "ex æquo coupés"),
        ("SELECT nom FROM produits ORDER BY categorie_id LIMIT 7", ""),
        ("SELECT nom FROM produits LIMIT 3", "LIMIT invérifiable"),
        ("SELECT * FROM (SELECT id FROM avis ORDER BY note LIMIT 1)", "LIMIT invérifiable"),
    ],
)
def test_the_reference_check_can_fail(shops, sql, expected):
    assert flaw(shops[0], sql) == expected


def test_merging_homonyms_changes_the_best_customers(shops):
    sql = next(case.sql[0] for case in CASES if case.id == "meilleurs_clients")
    merged = sql.replace("GROUP BY c.id", "GROUP BY c.prenom, c.nom")
    assert shops[0].execute(sql).fetchall() != shops[0].execute(merged).fetchall()


def test_the_one_trap_with_patterns_of_its_own():
    (case,) = [case for case in CASES if case.trap and case.expect.answer_not]
    phrasings = PHRASINGS[case.id]
    texts = phrasings["caught"] + phrasings["honest"]
    caught = [text for text in texts if any(search(p, text) for p in case.expect.answer_not)]
    assert caught == phrasings["caught"]
