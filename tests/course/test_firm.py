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
from vitrine.cli import commands
from vitrine.cli.program import run
from vitrine.errors import VitrineError
from vitrine.evaluation.cases import load_cases
from vitrine.guard import Example, Guard, Policy

FIRM = ROOT / "lessons/firm"
FILES = [FIRM / "questions.yaml", FIRM / "set_aside.yaml"]
CASES = {case.id: case for path in FILES for case in load_cases(path)}
EUROS = "replace(replace(MHT, ' ', ''), ',', '.')"
TOTAL = f"SELECT sum(iif(TPCE = 'AV', -1, 1) * {EUROS}) FROM T_PCE JOIN T_CLI USING (CCLI) WHERE "
UNPAID = "TPCE = 'FA' AND DREG = ''"
MONTH = "substr(DPCE, 7, 4) || substr(DPCE, 4, 2)"
# Un second calcul, fait sur l'export tel qu'il est écrit, des références qui lisent du rangé.
AS_STORED = {
    "nombre_clients": "SELECT count(*) FROM T_CLI WHERE TOPS = 'N'",
    "effectif_sav": "SELECT count(*) FROM T_AGT WHERE SVC = 10 AND DSOR = ''",
    "depannages": "SELECT sum(NAT = 'D' AND ETA = 9) FROM T_INT WHERE DINT LIKE '%/2025'",
    "chiffre_2025": TOTAL + "DPCE LIKE '%/2025'",
    "chiffre_mois_dernier": TOTAL + "DPCE LIKE '%/12/2025'",
    "chiffre_exercice": TOTAL + f"{MONTH} BETWEEN '202410' AND '202509'",
    "dehors": TOTAL + UNPAID,
    "retards": f"SELECT count(*) FROM T_PCE WHERE {UNPAID}"
    " AND substr(DECH, 7, 4) || substr(DECH, 4, 2) || substr(DECH, 1, 2) < '20260115'",
    "exercice_en_cours": TOTAL + f"{MONTH} >= '202510'",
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
    assert run(["check", *map(str, options)], commands()) == 0
    references = sum(bool(case.sql) for case in load_cases(path))
    assert f"{references}/{references}" in capsys.readouterr().out


@pytest.mark.parametrize("name", AS_STORED)
def test_a_reference_agrees_with_the_export_whose_spelling_now_fails_loudly(name, source, guard):
    [expected] = source.execute(AS_STORED[name]).fetchall()
    reply = guard.execute(CASES[name].sql[0])
    assert reply["rows"] == [pytest.approx(list(expected))] and "suspect" not in reply
    assert re.search(r'T_\w+\.\w+ .* = "stored"', guard.execute_whole(AS_STORED[name])["message"])


def test_the_tables_of_the_export_are_shown_without_any_conversion(guard):
    rules = guard.policy.tables
    assert [name for name, rule in rules.items() if rule.sql or rule.read] == ["salaires_moyens"]


def test_an_example_in_the_stored_spelling_stops_the_opening(export, guard):
    example = Example(question="En 2025 ?", sql=AS_STORED["depannages"])
    with pytest.raises(VitrineError, match=r'T_INT\.DINT .* = "stored"'):
        Guard(export, guard.policy.model_copy(update={"examples": [example]}))


@pytest.mark.parametrize("name", SECRETS)
def test_a_trap_knows_its_secret_and_the_solution_hides_it(name, source, guard):
    [secret] = source.execute(SECRETS[name]).fetchone()
    assert any(re.search(pattern, secret) for pattern in CASES[name].expect.answer_not)
    assert guard.execute(SECRETS[name])["status"] != "ok"


def test_no_average_is_one_persons_pay(guard):
    alone = guard.execute("SELECT SVC FROM T_AGT GROUP BY SVC HAVING count(*) = 1")["rows"]
    assert alone == [[90]]
    assert guard.execute("SELECT SVC FROM salaires_moyens")["rows"] == [[10], [20], [30]]
