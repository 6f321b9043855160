"""Les autres commandes, et le chemin d'un utilisateur qui apporte sa propre base."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib import metadata
from pathlib import Path
from unittest import mock

import pytest

from tests.loopback import KEY, bad_key, call, error, per_day, text
from vitrine.cli import commands, main

ROOT = Path(__file__).parents[2]
COUNT = "Combien de clients sont inscrits ?"


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, **options)


def test_sql(vitrine):
    mine = ("--policy", "customer", "--state", "client_id=7")
    reply = json.loads(vitrine("sql", "SELECT id FROM clients", "--json", *mine).out)
    assert reply == {"status": "ok", "columns": ["id"], "rows": [[7]], "truncated": False}
    assert vitrine("sql", "DELETE FROM clients").out.startswith("Refusé")
    assert "1 ligne" in vitrine("sql", "-- un commentaire\nSELECT 1").out
    assert "CLÉ=VALEUR" in vitrine("sql", "SELECT 1", "--state", "7").err
    assert "« --json »" in vitrine("sql", "--jsno", "SELECT 1").err
    assert "REQUÊTE" in vitrine("sql").err


def test_data_prints_as_text(vitrine):
    shown = vitrine("sql", "SELECT '[bold]a[/x] :cat:' || char(27) || '[2J' AS \"[red]b\"").out
    assert "[bold]a[/x] :cat:\\x1b[2J" in shown
    assert "[red]b" in shown


def test_sql_and_help_import_no_adk_and_survive_an_old_console_and_locale():
    Path(".env").write_text("NOM=Zoé €", "utf-8")
    code = (
        "import sys; from vitrine.cli import commands; from vitrine.cli.program import run;"
        "run(['--help'], commands()); run(['eval', '-h'], commands());"
        "run(['sql', \"SELECT '\\u201cN\\xeemes\\u201d \\u20ac \\u2713'\"], commands());"
        "from vitrine.settings import load_env, setting; load_env(); assert setting('NOM');"
        "sys.exit(any(name.startswith('google') for name in sys.modules if '.' in name))"
    )
    old = {"PYTHONIOENCODING": "cp1252", "LC_ALL": "C", "PYTHONUTF8": "0"}
    result = python("-c", code, env=os.environ | old | {"PYTHON_DOTENV_DISABLED": ""})
    assert (result.returncode, result.stderr) == (0, b"")
    assert "“Nîmes” € ?" in result.stdout.decode("cp1252")


@pytest.mark.parametrize(
    ("fault", "code", "told"),
    [(KeyboardInterrupt, 130, "Interrompu"), (ModuleNotFoundError(name="rich"), 2, "« rich »")],
)
def test_the_first_imports_fail_without_a_traceback(monkeypatch, capsys, fault, code, told):
    monkeypatch.setattr("vitrine.cli.gc", mock.Mock())
    with pytest.raises(SystemExit) as stop, mock.patch("builtins.__import__", side_effect=fault):
        main(["--help"])
    assert stop.value.code == code and told in capsys.readouterr().err


def test_version(vitrine):
    shown = f"vitrine {metadata.version('vitrine')}\n"
    assert vitrine("--version").out == vitrine("eval", "--version").out == shown


def test_prompt_shows_what_ask_sends(vitrine, provider):
    provider.replies = [text("Douze.")]
    shown = vitrine("prompt", COUNT, "--policy", "customer", "--state", "client_id=7")
    assert (shown.code, provider.requests) == (0, [])
    vitrine("ask", COUNT, "--policy", "customer", "--state", "client_id=7")
    body = provider.requests[0].body
    parts = [
        p for content in [body["systemInstruction"], *body["contents"]] for p in content["parts"]
    ]
    assert all(part.get("text", "").strip() in shown.out for part in parts)
    assert "── Outil executer_sql" in shown.out and "jetons" in shown.out


def test_ask_as_json_tries_the_next_question_after_a_fatal_error(vitrine, provider):
    provider.replies = [per_day(), call("executer_sql", requete="SELECT 12 AS n"), text("Douze.")]
    result = vitrine("ask", "--json", stdin="Un ?\nDeux ?\n")
    lost, answered = map(json.loads, result.out.splitlines())
    assert (result.code, lost["answer"]) == (3, None) and "quotidien" in lost["error"]
    assert (answered["answer"], answered["error"], answered["withheld"]) == ("Douze.", None, None)
    [query] = answered["queries"]
    assert (query["sql"], query["columns"], query["rows"]) == ("SELECT 12 AS n", ["n"], [[12]])


def test_a_person_plays_the_model(vitrine):
    typed = "Un ?\n\nexecuter_sql [1]\nDELETE FROM clients\nselect 6 \\\n* 7\n42.\nDeux ?\n"
    result = vitrine("ask", "--model", "human", "--json", stdin=typed)
    answered, abandoned = map(json.loads, result.out.splitlines())
    assert [query["status"] for query in answered["queries"]] == ["refused", "ok"]
    assert (answered["answer"], abandoned["answer"], result.code) == ("42.", None, 3)
    assert result.err.count("── Instruction") == 1
    assert "[[42]]" in result.err and "Ligne illisible" in result.err


def test_a_person_is_graded_and_never_cached(vitrine):
    Path("q.yaml").write_text("[{id: a, question: Combien, sql: SELECT count(*) FROM categories}]")
    [[count]] = json.loads(vitrine("sql", "SELECT count(*) FROM categories", "--json").out)["rows"]
    typed = "".join(f"SELECT count(*) FROM categories\nIl y en a {n}.\n" for n in (count, 999))
    typed += "Si, 999.\n"  # après la relance
    vitrine("eval", "--model", "human", "--questions", "q.yaml", "--repeat", "3", stdin=typed)
    runs = json.loads(Path(".vitrine/results.json").read_bytes())["runs"]
    assert [run["verdict"] for run in runs] == ["passed", "failed", "unreached"]
    assert not list(Path(".vitrine").glob("cache/*"))


def test_ask(vitrine):
    under_the_c_locale = "Combien de commandes ont été annulées ?".encode()
    result = vitrine("ask", under_the_c_locale.decode("ascii", "surrogateescape"))
    assert result.code == 0
    assert all(piece in result.out for piece in ("SELECT", "1 ligne", "[simulé]"))
    piped = vitrine("ask", stdin=f"{COUNT}\r\nQuel temps fait-il ?\r\n".encode("utf-16")).out
    assert piped.count("SELECT") == 1 and "GOOGLE_API_KEY" in piped
    assert "UTF-8" in vitrine("ask", stdin=b"SQLite format 3\0\x10\0").err
    assert "--state client_id" in vitrine("ask", COUNT, "--policy", "customer").err


@pytest.mark.parametrize(("typed", "encoding"), [("N° 3", "utf-8"), ("Nîmes", "cp1252")])
def test_a_short_piped_question_arrives_as_typed(vitrine, typed, encoding):
    assert (
        json.loads(vitrine("ask", "--json", stdin=typed.encode(encoding)).out)["question"] == typed
    )


def test_a_withheld_answer_exits_1_and_shows_clean_rows_without_its_figure(vitrine, provider):
    look, miscopied = call("executer_sql", requete="SELECT 20848.61999999992"), text("28 048,62 €")
    provider.replies = [look, miscopied, miscopied] * 2
    shown, data = vitrine("ask", "Le total ?"), vitrine("ask", "Le total ?", "--json")
    assert (shown.code, data.code) == (1, 1)
    assert "pas de réponse sûre" in shown.out and "    20848.62\n" in shown.out
    assert "048" not in shown.out + shown.err + data.out
    answer = json.loads(data.out)
    assert answer["withheld"] in shown.err and answer["answer"] in shown.out
    assert (answer["error"], answer["queries"][0]["rows"]) == (None, [[20848.62]])


def test_an_answer_put_right_exits_0_and_prints_no_noise(vitrine, provider):
    look = call("executer_sql", requete="SELECT 20848.62 - 8e-11")
    provider.replies = [text("412 €"), look, text("20 848,62 €")]
    result = vitrine("ask", "Le total ?")
    assert (result.code, len(provider.requests)) == (0, 3) and "20 848,62 €" in result.out
    assert "412" not in result.out and "999" not in result.out


def test_ask_advises_no_option_that_it_lacks(vitrine, provider):
    provider.replies = [error(400, "The input exceeds the maximum number of tokens allowed.")]
    told = vitrine("ask", COUNT).err
    assert "VITRINE_MAX_TOKENS" in told and "--fresh" not in told


def test_a_huge_question_is_refused_before_any_call(vitrine, provider):
    huge = "Combien ? " * 600_000
    for result in vitrine("ask", huge), vitrine("ask", stdin=huge), vitrine("record", stdin=huge):
        assert result.code and "10000 caractères" in result.err and len(result.out) < 1000
    assert provider.requests == []


def test_record_from_a_pipe_then_replay(vitrine, provider):
    look = call("executer_sql", requete="SELECT 1")
    provider.replies = [look, text("Un."), text("Raté."), text("Bien."), text("Fini.")]
    assert vitrine("record", "h.json", stdin="\ufeffUn ?\r\nOups\n/annuler\n\nDeux ?\n").code == 0
    history = json.loads(Path("h.json").read_bytes())
    assert [turn["user"] for turn in history["turns"]] == ["Un ?", "Deux ?"]
    assert history["simulated"] is False
    assert "existe déjà" in vitrine("record", "h.json").err
    Path("c.yaml").write_text(
        "- {id: a, question: Et ensuite, history: h.json, expect: {answer: fini}}"
    )
    result = vitrine("eval", "--questions", "c.yaml")
    assert (result.code, len(provider.requests)) == (0, 5)
    assert provider.requests[4].body["contents"][:-2] == provider.requests[3].body["contents"]
    assert "jumeau" in result.out


def test_from_init_to_eval_on_ones_own_database(vitrine, provider):
    with closing(sqlite3.connect("ma base #1.db")) as db:
        db.executescript(
            "CREATE TABLE membres(id INTEGER PRIMARY KEY, ville, email);"
            "INSERT INTO membres VALUES (1, 'Nîmes', 'a.b@example.org'), (2, 'Sète', NULL)"
        )
    before = Path("ma base #1.db").read_bytes()
    assert "Brouillon" in vitrine("init", "ma base #1.db").out
    assert "existe déjà" in vitrine("init", "ma base #1.db").err
    mine = ("--db", "ma base #1.db", "--policy", "policy.toml")
    provider.replies = [
        lambda r: (
            text("Nîmes et Sète.")
            if r.results
            else call("executer_sql", requete="SELECT * FROM membres")
        )
    ]
    assert "2 lignes" in vitrine("ask", "Qui ?", *mine).out
    for sql, code in ("SELECT email FROM membres", 2), ("SELECT ville FROM membres", 0):
        Path("q.json").write_text(
            json.dumps([{"id": "a", "question": "Où ?", "sql": sql}]), "utf-16"
        )
        assert len(provider.requests) == 2
        assert vitrine("eval", "--questions", "q.json", *mine).code == code
    assert json.loads(Path(".vitrine/results.json").read_bytes())["runs"][0]["verdict"] == "passed"
    assert "--questions" in vitrine("eval", *mine).err
    assert "example.org" not in str(provider.requests)
    assert Path("ma base #1.db").read_bytes() == before


def test_a_blob_and_a_lone_surrogate_do_not_stop_the_report(vitrine, provider):
    provider.replies = [call("executer_sql", requete="SELECT x'89504E47', 9e999"), text("a\ud800")]
    assert vitrine("eval", "--only", "nombre_clients").code == 0
    (run,) = json.loads(Path(".vitrine/results.json").read_bytes())["runs"]
    assert "4" in run["tool_responses"][0]["response"]["rows"][0][0]
    assert Path(".vitrine/report.html").exists()


def test_doctor(vitrine, provider):
    provider.replies = [text("ok"), bad_key()]
    offline = vitrine("doctor")
    assert (offline.code, provider.requests) == (0, [])
    assert "présente" in offline.out
    assert (vitrine("doctor", "--online").code, len(provider.requests)) == (0, 1)
    assert provider.requests[0].body["tools"]
    refused = vitrine("doctor", "--online")
    assert refused.code == 3
    assert KEY not in refused.out + offline.out


def test_doctor_notices_a_wrong_version_and_an_unbounded_sqlite(vitrine, monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda name: "0.1")
    monkeypatch.setattr("vitrine.cli.database.memory_limit_works", lambda: False)
    result = vitrine("doctor")
    assert "ne compte pas sa mémoire" in result.err
    assert result.code == 2
    assert "0.1 ne convient pas" in result.out


@pytest.mark.parametrize("name", commands().commands)
def test_every_command_and_option_is_documented_in_french(vitrine, name):
    manual = (ROOT / "docs" / "commands.md").read_text("utf-8")
    assert f"`vitrine {name}" in manual
    for parameter in commands().commands[name].params:
        assert parameter.param_type_name == "argument" or f"`{parameter.opts[-1]}" in manual
    assert "Montre cette aide" in vitrine(name, "--help").out


@pytest.mark.slow
def test_adk_finds_the_agent_and_importing_does_nothing():
    code = (
        "import os, sys, vitrine.agent;"
        "assert os.listdir() == [] and 'vitrine.defaults' not in sys.modules;"
        "from google.adk.cli.utils.agent_loader import AgentLoader;"
        "loader = AgentLoader(sys.argv[1]);"
        "print(loader.list_agents(), loader.load_agent('vitrine').model.model)"
    )
    assert python("-c", code, ROOT / "files").stdout.strip() == b"['vitrine'] demo"
