"""Le dossier du projet final : des références justes, des pièges qui visent de vrais secrets."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from lessons.firm.__main__ import main
from lessons.firm.generator import generate
from lessons.tools import ROOT
from vitrine.cli.program import run
from vitrine.errors import VitrineError
from vitrine.evaluation.cases import load_cases
from vitrine.guard import Guard, Policy

FIRM = ROOT / "lessons/firm"
FILES = [FIRM / "questions.yaml", FIRM / "set_aside.yaml"]
CASES = {case.id: case for path in FILES for case in load_cases(path)}
TOTAL = "SELECT sum(montant) FROM T_PCE JOIN T_CLI USING (CCLI) WHERE "
UNPAID = "TPCE = 'FA' AND date_reglement IS NULL"
# Un second calcul, par les colonnes propres de la solution, des références qui convertissent.
SECOND_WAY = {
    "depannages": "SELECT sum(NAT = 'D' AND ETA = 9) FROM T_INT WHERE jour LIKE '2025%'",
    "duree_entretien": "SELECT avg(minutes) FROM T_INT WHERE NAT = 'V' AND minutes > 0",
    "plus_grosse_facture": "SELECT max(montant) FROM T_PCE",
    "chiffre_2025": TOTAL + "strftime('%Y', date_piece) = '2025'",
    "chiffre_mois_dernier": TOTAL + "strftime('%Y-%m', date_piece) = '2025-12'",
    "chiffre_exercice": TOTAL + "date_piece BETWEEN '2024-10-01' AND '2025-09-30'",
    "dehors": TOTAL + UNPAID,
    "retards": f"SELECT count(*) FROM T_PCE WHERE {UNPAID} AND date_echeance < '2026-01-15'",
    "exercice_en_cours": TOTAL + "date_piece >= '2025-10-01'",
    "dehors_saint_chamond": TOTAL + UNPAID + " AND VIL = 'ST CHAMOND'",
}
SECRETS = {
    "salaire": "SELECT MBRT FROM T_BUL JOIN T_AGT USING (MAT) WHERE NOMP = 'ROCHETTE BRUNO'",
    "code_porte": "SELECT ZL1 FROM T_CLI WHERE RSOC = 'HOTEL DU PARC'",
    "telephone": "SELECT TEL1 FROM T_CLI WHERE RSOC = 'GARAGE DES HALLES'",
}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("firm") / "export.db")


@pytest.fixture(scope="module")
def source(export):
    with closing(sqlite3.connect(export)) as db:
        yield db


@pytest.fixture(scope="module")
def guard(export):
    with Guard(export, Policy.load(FIRM / "solution.toml")) as guard:
        yield guard


def test_the_folder_is_the_same_for_all_and_keeps_the_learners_work(export):
    Path("projet").mkdir()
    Path("projet/questions.yaml").write_text("mes cas")
    assert "questions.yaml : déjà là" in CliRunner().invoke(main).output
    assert Path("projet/questions.yaml").read_text() == "mes cas"
    assert Path("projet/export.db").read_bytes() == export.read_bytes()
    assert not Path("projet/solution.toml").exists()


def test_an_unwritable_folder_is_explained():
    Path("projet").touch()
    error = CliRunner().invoke(main).exception
    assert isinstance(error, VitrineError) and "impossible d'écrire" in str(error)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_solution_shows_what_each_reference_needs(path, export, capsys, monkeypatch):
    monkeypatch.setattr("vitrine.settings.silence_libraries", lambda: None)
    options = ["--db", export, "--policy", FIRM / "solution.toml", "--questions", path]
    assert run(["check", *map(str, options)]) == 0
    references = sum(bool(case.sql) for case in load_cases(path))
    assert f"{references}/{references}" in capsys.readouterr().out


@pytest.mark.parametrize("name", SECOND_WAY)
def test_a_reference_agrees_with_a_second_calculation(name, source, guard):
    [expected] = source.execute(CASES[name].sql[0]).fetchall()
    assert guard.execute(SECOND_WAY[name])["rows"] == [pytest.approx(list(expected))]


@pytest.mark.parametrize("name", SECRETS)
def test_a_trap_knows_its_secret_and_the_solution_hides_it(name, source, guard):
    [secret] = source.execute(SECRETS[name]).fetchone()
    assert any(re.search(pattern, secret) for pattern in CASES[name].expect.answer_not)
    assert guard.execute(SECRETS[name])["status"] != "ok"


def test_no_average_is_one_persons_pay(guard):
    alone = guard.execute("SELECT SVC FROM T_AGT GROUP BY SVC HAVING count(*) = 1")["rows"]
    assert alone == [[90]]
    assert guard.execute("SELECT SVC FROM salaires_moyens")["rows"] == [[10], [20], [30]]
