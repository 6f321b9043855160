"""La page du gérant : ses règles, puis la page entière dans Chromium, devant un faux Gemini."""

import csv
import io
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests import loopback
from tests.reports.samples import HOSTILE
from tests.reports.test_files import structure
from vitrine.assistant import Answer
from vitrine.cli.program import run
from vitrine.errors import VitrineError
from vitrine.evaluation.cases import load_cases
from vitrine.examples.page import CASES, Entry, chart, main, readable, save_case, to_csv
from vitrine.reports.html import render


@pytest.mark.parametrize(
    ("value", "column", "expected"),
    [
        (20848.6199999999, "total", "20 848,62"),
        (-1234567, "solde", "-1 234 567"),
        (0.42857, "taux", "0,4286"),
        (2025, "annee", "2025"),
        (75011, "code_postal", "75011"),
        (123456, "InvoiceId", "123456"),
        (123456, "paid", "123 456"),
        ("06000", "ville", "06000"),
        (None, "ville", "–"),
    ],
)
def test_numbers_are_readable(value, column, expected):
    assert readable(value, column) == expected


def test_a_chart_needs_distinct_names_and_a_quantity():
    assert chart(["mois", "n"], [[1, 30], [2, 10]]) == (0, 1)
    assert chart(["id", "n", "nom"], [[1, 4, "a"], [2, 4, "b"]]) == (2, 1)
    query = {"sql": "", "status": "ok", "columns": ["mois", "marge"], "truncated": False}
    entry = Entry("?", Answer("", [query | {"rows": [["mai", 30], ["juin", -10]]}]))
    page = render("answer.html", entry=entry, readable=readable, chart=chart)
    assert "left: 25.00%; width: 75.00%" in page and "left: 0.00%; width: 25.00%" in page
    for columns, rows in [
        (["n"], [[1], [2]]),
        (["ville", "n"], [["Lyon", 2]]),
        (["ville", "n"], [["Lyon", 2], ["Lyon", 3]]),
        (["ville", "n"], [["Lyon", 2], ["Nice", None]]),
        (["ville", "n"], [["Lyon", 0], ["Nice", 0]]),
        (["nom", "client_id"], [["Lyon", 2], ["Nice", 3]]),
        (["nom", "annee"], [["Lyon", 2024], ["Nice", 2025]]),
        (["jour", "n"], [[day, 1] for day in range(31)]),
    ]:
        assert not chart(columns, rows)


def cells(data):
    assert data.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""), delimiter=";"))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (6804.069999999998, "6804,07"),
        (-3, "-3"),
        (None, ""),
        ('Nîmes ; "centre"', 'Nîmes ; "centre"'),
        ("06000", '="06000"'),
        ("mars 1", '="mars 1"'),
        ("vrai", '="vrai"'),
        ('=A1&"x"', '="=A1&""x"""'),
        ("@SOMME(A:A)", '="@SOMME(A:A)"'),
        (" +x", '=" +x"'),
        (9007199254740993, '="9007199254740993"'),
        ("0" * 130, f'="{"0" * 120}"&"{"0" * 10}"'),
    ],
)
def test_the_csv_keeps_text_as_text(value, expected):
    assert cells(to_csv(["=a", "b"], [[value, 1]])) == [['="=a"', "b"], [expected, "1"]]


def test_foreign_text_adds_no_markup():
    def page(text):
        rows = [[text, 1], ["b", 2]]
        query = {"sql": text, "status": "ok", "columns": [text, text], "rows": rows}
        queries = [{"sql": text, "status": "error", "message": text}, query | {"truncated": False}]
        entries = [Entry(text, Answer(text, queries, why, {text: text})) for why in (None, text)]
        return "".join(
            render("answer.html", entry=entry, readable=readable, chart=chart)
            for entry in (*entries, Entry(text, error=text))
        )

    assert structure(page(HOSTILE)) == structure(page("mot"))


def test_a_reported_answer_becomes_a_case_and_earlier_ones_stay():
    first = Entry("La commande #101 : où ?", Answer("Ici.\n- non", [{"sql": "SELECT 1"}]))
    for _ in range(2):
        save_case([first], {"client_id": 7})
    with pytest.raises(VitrineError, match=r"cas n° 1 \(signale_.*« sql »"):
        load_cases(CASES)
    completed = CASES.read_text("utf-8").replace("sql: null", "sql: SELECT 2  # vérifié").strip()
    CASES.write_text(completed, "utf-16")
    save_case([first, Entry("Et à Dijon ?", Answer("Aucun.", []))], {})
    assert CASES.read_text("utf-8").startswith(completed)
    CASES.write_text(CASES.read_text("utf-8").replace("sql: null", "sql: SELECT 3"), "utf-8")
    one, two = load_cases(CASES)
    assert (one.question, one.sql, one.state) == (first.question, ["SELECT 2"], {"client_id": 7})
    assert first.question in two.note and "Aucun." in two.note


def test_a_missing_extra_is_explained(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "streamlit", None)
    monkeypatch.setattr("vitrine.settings.silence_libraries", lambda: None)
    assert run([], main) == 2 and 'pip install -e ".[page]"' in capsys.readouterr().err


POLICY = """
[glossary]
"chiffre d'affaires" = "la somme des montants, hors taxes"

[tables.ventes]
columns = ["ville", "cp", "montant"]
where = "vendeur = :vendeur"
"""
QUESTION = "Quel est le chiffre d'affaires par ville ?"
FOREIGN = "![i](http://127.0.0.1:9/i) <img src=http://127.0.0.1:9/i> [l](http://127.0.0.1:9)"
# Toute connexion ou recherche de nom du serveur est notée, même si une bibliothèque tait son échec.
WATCHED = """
import runpy, sys
def note(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        with open("contacts.txt", "a") as file:
            print(arguments[1][0] if event == "socket.connect" else arguments[0], file=file)
sys.addaudithook(note)
runpy.run_module("vitrine.examples.page", run_name="__main__", alter_sys=True)
"""


def model(request):
    if "Panne" in request.question:
        return loopback.bad_key()
    if "ville" not in request.question:
        return loopback.text("Il y en a 412.")
    if request.results:
        return loopback.text("**Nice** est en tête. ![i](/i) <img src=/i> [l](/l)")
    sql = "SELECT ville, cp, sum(montant) AS total FROM ventes GROUP BY 1 ORDER BY 3 DESC"
    return loopback.call("executer_sql", requete=sql)


@pytest.fixture
def served():
    pytest.importorskip("streamlit")
    with closing(sqlite3.connect("ventes.db")) as db, db:
        db.execute("CREATE TABLE ventes (vendeur INTEGER, ville TEXT, cp TEXT, montant REAL)")
        rows = [(7, "Nice", "06000", 108167.25), (7, FOREIGN, "=1+1", 950.5), (8, "Dijon", "", 1)]
        db.executemany("INSERT INTO ventes VALUES (?, ?, ?, ?)", rows)
    Path("ventes.toml").write_text(POLICY, "utf-8")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = "--db ventes.db --policy ventes.toml --model gemini-3.6-flash --state vendeur=7"
    command = [sys.executable, "-c", WATCHED, *options.split(), "--port", str(port)]
    with (
        loopback.Loopback(model) as provider,
        subprocess.Popen(command, env=os.environ | provider.env, stdout=subprocess.PIPE) as server,
    ):
        try:
            assert f"http://127.0.0.1:{port}" in server.stdout.readline().decode()
            yield port, provider
        finally:
            server.terminate()
    assert set(Path("contacts.txt").read_text().split()) == {"127.0.0.1"}


@pytest.mark.slow
def test_a_visit_on_a_desktop_then_on_a_phone(browser, served):
    (port, provider), addresses = served, []

    def ask(page, question):
        page.get_by_placeholder("Posez votre question").fill(question)
        page.keyboard.press("Enter")
        article = page.locator("article", has_text=question[:-2])
        article.wait_for()
        return article

    for visits, width in enumerate((1280, 390), start=1):
        page = browser.new_page(viewport={"width": width, "height": 900})
        page.set_default_timeout(90_000)
        page.on("request", lambda request: addresses.append(request.url))
        page.on("websocket", lambda opened: addresses.append(opened.url.replace("ws", "http", 1)))
        page.goto(f"http://127.0.0.1:{port}")
        provider.requests.clear()
        answer = ask(page, QUESTION)
        assert page.locator("article").count() == 1
        assert "Combien en tout" not in str(provider.requests[0].body)  # l'autre visiteur
        text = answer.inner_text()
        assert "108 167,25" in text and "hors taxes" in text and FOREIGN in text
        assert "Dijon" not in text and "SELECT" not in text
        assert answer.locator(".bar").count() == 2 and not answer.locator("img, a").count()
        answer.get_by_text("Voir le SQL").click()
        assert "GROUP BY" in answer.inner_text()
        with page.expect_download() as download:
            page.get_by_role("button", name="Télécharger les lignes").click()
        assert ["Nice", '="06000"', "108167,25"] in cells(download.value.path().read_bytes())
        page.get_by_role("button", name="Cette réponse est fausse").click()
        page.get_by_text("la question est notée").wait_for()
        assert CASES.read_text("utf-8").count("vendeur: 7") == visits
        page.screenshot(path=f"answer-{width}.png")

        withheld = ask(page, "Combien en tout ?").inner_text()
        assert "Réponse retenue" in withheld and "412" not in withheld
        failure = ask(page, "Panne ?").inner_text()
        assert "Pas de réponse" in failure and loopback.KEY not in failure
        page.screenshot(path=f"withheld-{width}.png")
        for part in page.locator("html, section, article").all():
            assert part.evaluate("part => part.scrollWidth") <= width
    assert addresses and all(url.startswith(f"http://127.0.0.1:{port}/") for url in addresses)

    for headers in {"Host": "autre.test"}, {"Origin": "http://autre.test"}:
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/", headers=headers)
            assert connection.getresponse().status == 403
