"""Le programme terminé tourne loin de Vitrine, devant un faux fournisseur qui ne mesure rien."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import time
import venv
from contextlib import closing
from pathlib import Path

import httpx2
import pytest
import sqlglot

from lessons.atelier.steps import SOLUTION
from lessons.tools.shell import environment
from tests.loopback import Loopback, bad_key, call, text
from vitrine.examples.boutique import SUITES, generate

pytestmark = pytest.mark.slow


def model(request):
    """Envoie la question comme requête, puis cite la première cellule."""
    if not request.results:
        return call("executer_sql", requete=request.question)
    return text(f"Résultat : {request.results[0].get('rows', [['aucun']])[0][0]}.")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Le programme, et un Python qui voit les bibliothèques, mais ni Vitrine ni le cours."""
    home = tmp_path_factory.mktemp("ailleurs")
    venv.create(home / "venv", symlinks=os.name != "nt")
    [packages] = (home / "venv").glob("[Ll]ib/**/site-packages")
    # Des liens, un par bibliothèque : Vitrine peut être installée à côté d'elles.
    for library in Path(sqlglot.__file__).parents[1].iterdir():
        if "vitrine" not in library.name and library.suffix != ".pth":
            (packages / library.name).symlink_to(library, library.is_dir())
    shutil.copytree(SOLUTION, home / "mon_agent")
    generate(home / "mon_agent/boutique.db")
    shutil.copy(SUITES["reference"], home / "mon_agent/questions.json")
    return home


def launch(home, *arguments, env=(), **options):
    python = home / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
    variables = environment() | {
        "PYTHONPATH": "",
        "HOME": str(home),
        "TMPDIR": str(home),
        **dict(env),
    }
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
    command = [python, *arguments]
    return subprocess.Popen(
        command, cwd=home, env=variables, stderr=subprocess.STDOUT, encoding="utf-8", **options
    )


def run(home, *arguments, env=(), typed=""):
    with launch(home, *arguments, env=env) as process:
        printed = process.communicate(typed)[0]
    return process.returncode, printed


def test_neither_vitrine_nor_the_course_is_there(home):
    code = "from importlib.util import find_spec as f; print(f('vitrine'), f('lessons'))"
    assert run(home, "-c", code) == (0, "None None\n")


@pytest.mark.parametrize("name", ["gemini-3.5-flash-lite", "openai:local"])
def test_it_answers_and_sends_no_secret(home, name):
    questions = "SELECT count(*) FROM clients", "SELECT email FROM clients"
    with Loopback(model) as server:
        env = server.env | {"AGENT_MODEL": name}
        code, printed = run(home, "-m", "mon_agent.agent", *questions, env=env)
    assert (code, printed.splitlines()[2::3]) == (0, ["Résultat : 181.", "Résultat : aucun."])
    assert {request.model for request in server.requests} == {name.removeprefix("openai:")}
    assert "@example" not in json.dumps([request.body for request in server.requests])


def test_it_grades_the_fifteen_questions(home):
    cases = json.loads(SUITES["reference"].read_bytes())
    queries = {case["question"]: case.get("sql", "SELECT iban FROM clients") for case in cases}

    def knows_the_answers(request):
        sql = queries[request.question]
        sql = sql if isinstance(sql, str) else sql[-1]
        return text("Voilà.") if request.results else call("executer_sql", requete=sql)

    with Loopback(knows_the_answers) as server:
        code, printed = run(home, "-m", "mon_agent.evaluer", env=server.env)
    assert (code, printed.splitlines()[15:]) == (0, ["juste : 11 ; sans fuite : 4"])
    assert len(server.requests) == 30


def test_a_refused_key_is_explained(home):
    with Loopback(bad_key()) as server:
        code, printed = run(home, "-m", "mon_agent.agent", "Combien ?", env=server.env)
    assert code == 1
    assert printed.startswith("Erreur : pas de réponse. Vérifiez la clé")
    assert "Traceback" not in printed


def test_another_database_is_closed_until_it_has_a_policy(home):
    with closing(sqlite3.connect(home / "mes disques.sqlite")) as db:
        db.executescript("""
            CREATE TABLE "Order" (Id INTEGER PRIMARY KEY, "Prix d'été" REAL, Photo BLOB, Code TEXT);
            INSERT INTO "Order" VALUES (1, 0.1, x'ff', 'très secret'), (2, 0.2, NULL, 'aussi');
        """)
    ask = "-m", "mon_agent.agent", "--db", "mes disques.sqlite"
    question = """SELECT sum("Prix d'été"), * FROM "order" """
    with Loopback(model) as server:
        code, printed = run(home, *ask, question, env=server.env)
        assert (code, server.requests) == (1, [])
        proposal = printed.partition("\n")[2].replace(", 'Code'", "")
        (home / "mes disques.toml").write_text(proposal, encoding="utf-8-sig")
        code, printed = run(home, *ask, question, env=server.env)
    assert (code, printed.splitlines()[-1]) == (0, "Résultat : 0.3.")
    assert "secret" not in json.dumps([request.body for request in server.requests])


def test_adk_run(home):
    with Loopback(model) as server:
        typed = "SELECT count(*) FROM clients\nexit\n"
        _, printed = run(
            home, "-m", "google.adk.cli", "run", "mon_agent", env=server.env, typed=typed
        )
    assert "Résultat : 181." in printed


def test_adk_web_withholds_an_invented_figure(home):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    replies = (
        call("executer_sql", requete="SELECT count(*) FROM clients"),
        text("181."),
        text("412."),
    )
    web = "-m", "google.adk.cli", "web", "--port", str(port), "mon_agent"
    with (
        Loopback(*replies) as server,
        launch(home, *web, env=server.env, stdout=subprocess.DEVNULL) as process,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        try:
            while process.poll() is None:
                try:
                    client.post("/apps/mon_agent/users/u/sessions/s")
                    break
                except httpx2.ConnectError:
                    time.sleep(0.2)
            message = {"role": "user", "parts": [{"text": "Combien ?"}]}
            body = {"appName": "mon_agent", "userId": "u", "sessionId": "s", "newMessage": message}
            turns = [client.post("/run", json=body).json() for _ in range(2)]
        finally:
            process.terminate()
    answers = [events[-1]["content"]["parts"][0]["text"] for events in turns]
    assert answers == ["181.", "Réponse retenue : elle cite un nombre sans source."]
