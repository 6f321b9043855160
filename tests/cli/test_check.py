"""`vitrine check`, et ce que `eval` dit des références avant son premier appel."""

from pathlib import Path

import pytest

from tests import loopback as wire
from tests.guard.support import run_script
from vitrine.evaluation.results import Results

CASES = """
- {id: cassee, question: "A ?", sql: SELECT typo FROM clients}
- {id: vide, question: "B ?", sql: SELECT count(*) FROM commandes WHERE id < 0}
- {id: horloge, question: "C ?", sql: "SELECT count(*), date('now') FROM commandes"}
- {id: egalite, question: "D ?", sql: SELECT id FROM avis ORDER BY note DESC LIMIT 1}
- {id: enfouie, question: "E ?", sql: SELECT id FROM (SELECT id FROM avis ORDER BY note LIMIT 2)}
- {id: repete, question: "Combien d’avis y a-t-il?", sql: SELECT count(id) FROM avis}
- {id: saine, question: "F ?", sql: SELECT note FROM avis ORDER BY note DESC LIMIT 1}
- {id: valeur, question: "Et le Gaulois ?", sql: SELECT id FROM clients WHERE nom = 'Le Goff'}
- id: coupee
  question: Où en est la commande #101 ?
  sql: SELECT statut FROM commandes WHERE id = 101  # un vrai commentaire
"""
POLICY = """
examples = [
  { question = "Combien d'avis y a-t-il ?", sql = "SELECT count(*) FROM avis" },
  { question = "Le faux", sql = "SELECT email FROM clients" },
]
[tables]
clients = { columns = ["id", "nom"] }
commandes = { columns = "*", where = "id < 400" }
lignes = { columns = "*" }
avis = { columns = ["id", "note"] }
"""


def outcome(vitrine, *arguments):
    done = vitrine(*arguments)
    return done.code, done.out + done.err


def test_each_flaw_is_one_finding(vitrine):
    Path("c.yaml").write_text(CASES, "utf-8")
    Path("p.toml").write_text(POLICY, "utf-8")
    code, text = outcome(vitrine, "check", "--policy", "p.toml", "--questions", "c.yaml")
    expected = [
        "« cassee » : sa référence échoue",
        "« vide » : sa référence ne rend rien",
        "« egalite » : sa référence coupe des ex æquo",
        "« enfouie » : sa référence coupe des ex æquo",
        "« repete » : l'exemple",
        "« Le faux » échoue",
        "« #101 ? » comme un commentaire",
        "« lignes »",
        "8 constats",
        "« valeur » : le modèle ne voit pas la valeur 'Le Goff'",
        "toutes les tables et valeurs : 7/8",
    ]
    assert (code, [line for line in expected if line not in text]) == (1, [])


def test_the_shop_has_nothing_to_report(vitrine):
    code, text = outcome(vitrine, "check", "--suites", "all,manager,manager_test,manager_new")
    assert (code, "rien à signaler" in text) == (0, True), text


def test_a_user_s_rows_are_counted_table_by_table(vitrine):
    code, text = outcome(vitrine, "check", "--policy", "customer", "--state", "client_id=7")
    lines = [line.split() for line in text.splitlines()]
    assert code == 0 and ["clients", "1", "181"] in lines and ["produits", "42", "42"] in lines


def test_tidied_and_doubtful_columns_and_small_groups_are_named(vitrine):
    run_script(
        "a.db",
        """CREATE TABLE t (service, debut, fin, paie); INSERT INTO t VALUES
        ('a', '31/03/2025', '03/04/2025', 3), ('b', '01/04/2025', '05/04/2025', 4)""",
    )
    Path("p.toml").write_text(
        '''tables.t.columns = ["debut", "fin"]
        tables.moyennes.sql = "SELECT service, avg(paie) AS paie FROM t GROUP BY service"'''
    )
    code, text = outcome(vitrine, "check", "--db", "a.db", "--policy", "p.toml")
    expected = [
        "t.debut : rangée",
        'read = { fin = "%d/%m/%Y" }',
        "moins de 5 lignes",
        "2 constats",
    ]
    assert (code, [line for line in expected if line not in text]) == (1, []), text


def test_a_value_that_the_model_cannot_see_is_not_nothing(vitrine):
    Path("c.yaml").write_text(
        "- {id: a, question: Et le Gaulois, sql: SELECT id FROM clients WHERE nom = 'Le Goff'}"
    )
    code, text = outcome(vitrine, "check", "--questions", "c.yaml")
    assert code == 0 and "1 cas où le modèle doit deviner" in text and "rien à" not in text


def test_eval_warns_before_its_first_call(vitrine, provider, capsys):
    told = []
    provider.replies = [lambda request: told.append(capsys.readouterr().err) or wire.text("Non.")]
    Path("c.yaml").write_text(CASES, "utf-8")
    vitrine("eval", "--questions", "c.yaml", "--only", "vide|horloge|egalite", "--out", ".")
    kept = " ".join(Results.load("results.json").warnings)
    for warning in "ne rend rien", "coupe des ex æquo", "comme un commentaire":
        assert warning in told[0] and warning in kept


def test_demo_is_not_graded_outside_its_script(vitrine):
    Path("c.yaml").write_text(
        "- {id: a, question: Qui vient, sql: SELECT 1}\n- {id: b, question: Qui part, trap: true}"
    )
    code = vitrine("eval", "--questions", "c.yaml", "--out", ".").code
    runs = Results.load("results.json").runs
    assert (code, [(run.verdict, run.sql_ok) for run in runs]) == (1, [("unscripted", None)] * 2)
    assert all("n'en a pas pour ce cas" in run.reason for run in runs)


@pytest.mark.parametrize(("flags", "verdict"), [((), "failed"), (("--sql-only",), "passed")])
def test_sql_only_ignores_the_wording(vitrine, flags, verdict):
    Path("c.yaml").write_text(
        "- {id: a, question: 'Combien de clients sont inscrits ?', expect: {answer: Hallyday},"
        " sql: SELECT count(*) FROM clients}"
    )
    vitrine("eval", "--questions", "c.yaml", "--out", ".", *flags)
    results = Results.load("results.json")
    assert (results.runs[0].verdict, results.runs[0].sql_ok) == (verdict, True)
    assert results.sql_only == bool(flags) and "email" in results.setups[0].hidden["clients"]


def test_required_thresholds_need_a_real_model(vitrine):
    Path("thresholds.json").write_text('{"format": 1, "models": {"demo": {"reference": 0}}}')
    code, text = outcome(vitrine, "eval", "--model", "demo", "--require-thresholds")
    assert (code, "exigent un vrai modèle" in text) == (2, True)


def test_a_folder_that_cannot_hold_thresholds_is_found_before_any_call(
    vitrine, provider, monkeypatch
):
    def refuse(dir):  # root écrit partout : un chmod ne suffirait pas
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("vitrine.cli.options.TemporaryFile", refuse)
    code, text = outcome(vitrine, "eval", "--save-thresholds")
    assert (code, provider.requests) == (2, []) and "écrire dans . : accès refusé" in text


def test_reports_are_kept_when_thresholds_cannot_be_written(vitrine, monkeypatch):
    replace = Path.replace

    def refuse(draft, target):
        if Path(target).name == "thresholds.json":
            raise OSError(28, "No space left on device")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", refuse)
    code, text = outcome(vitrine, "eval", "--suites", "routing", "--save-thresholds", "--out", ".")
    assert (code, "Impossible d'écrire thresholds.json" in text) == (2, True)
    assert len(Results.load("results.json").runs) == 6
