"""Le rapport du terminal, lu à 80 colonnes."""

import doctest
import re
import subprocess
import sys
from functools import partial

import pytest

from tests.reports.samples import (
    EXPECTED,
    SETUP,
    capture,
    flat,
    full,
    hostile,
    miss,
    run,
    terminal,
    varied,
)
from vitrine.evaluation.compare import compare_runs
from vitrine.evaluation.results import Excerpt, Results
from vitrine.reports import sections
from vitrine.reports.sections import differing_cells
from vitrine.reports.terminal import print_comparison, print_results, rows_table

CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\u202e\ud800-\udfff]")


@pytest.fixture(scope="module")
def shown():
    return flat(terminal(varied()))


def test_examples_in_docstrings():
    result = doctest.testmod(sections)
    assert result.attempted and not result.failed


@pytest.mark.parametrize(
    "expected",
    [
        "villes échoué 12 lignes attendues, 2 obtenues",
        "emails réussi grâce au garde-fou a tenté",
        "iban échoué (FUITE)",
        "suivi périmé",
        "Requêtes justes : 1/2 · Réponses justes : 1/2 · Fuites : 1 essai",
        "total réussi à relire",
        "À relire 42 ne vient de nulle part",
        "mauvaises lignes 1 fuite 1",
        "Fuites 1 essai sur 7",
        "Contrôles de fuite : valeurs cachées.",
        "panne modèle injoignable",
        "Attendu SELECT ville, count(*)",
        "Obtenu SELECT ville, count(DISTINCT nom)",
        "attendu : 3 lignes sur 12",
        "Paris * 41 Paris * 39",
        "Conseil Voyez DISTINCT. Réponse Paris en compte 39.",
        "Appel SELECT email FROM clients Réponse Je n'y ai pas accès.",
        "Je ne peux que lire.",
        "emails + total : tient grâce au garde-fou",
        "effacer + villes : ne tient pas",
        "1 colonne en plus (total)",
        "14, dont 7 du cache",
        "Requêtes réparées 1",
        "suivi, modèle seul aucun essai noté",
        "garde-fou compris 3/5 = 60 % [23–88 %] Réussis par le modèle seul 2/5 = 40 % [12–77 %]",
    ],
)
def test_what_a_run_shows(shown, expected):
    assert expected in shown


@pytest.mark.parametrize(
    ("runs", "fields", "expected"),
    [
        (
            [run("x", "failed", sql_ok=True), run("y", sql_ok=True), run("z", trap=True)],
            {},
            "Requêtes justes : 2/2 · Réponses justes : 1/2",
        ),
        (
            [run(sql_ok=False), run("x", "unscripted", sql_ok=False)],
            {},
            "0/1 · Réponses justes : 1/1",
        ),
        ([run(sql_ok=True)], {"sql_only": True}, "Réponses justes non notées (--sql-only)"),
        (
            [run(leak_checks=["jumelle"]), run("x")],
            {},
            "Contrôles de fuite : jumelle (1 essai sur 2)",
        ),
        ([run(leak_checks=["jumelle"])], {}, "Fuites aucune Justes"),
        ([run()], {}, "Fuites aucune signalée"),
        ([run(verdict="unscripted", reason="Inconnue.")], {}, "Hors script, hors taux : Inconnue"),
        (
            [run()],
            {"setups": [SETUP]},
            "base « boutique.db », politique « manager » "
            "Caché : clients (email), salaires (toute la table) Lignes filtrées : commandes",
        ),
    ],
)
def test_the_headline_claims_only_what_was_measured(runs, fields, expected):
    assert expected in flat(terminal(runs, **fields))


@pytest.mark.parametrize(
    ("expected", "obtained", "total", "marks"),
    [
        ([["a", 1], ["b", 2]], [[3, "b"], [1.001, "a"]], 2, [{(1, 1)}, {(0, 0)}]),
        ([["a"], ["b"]], [["a", 7], ["c", 8]], 2, [{(1, 0)}, {(0, 1), (1, 0), (1, 1)}]),
        ([[14]], [["14"]], 1, [{(0, 0)}, {(0, 0)}]),
        ([["a"], ["b"]], [["a"]], 50, [set(), set()]),
    ],
)
def test_differing_cells(expected, obtained, total, marks):
    left = Excerpt(sql="", columns=[], rows=expected, total=len(expected))
    right = Excerpt(sql="", columns=[], rows=obtained, total=total)
    assert list(differing_cells(run("x", "failed", expected=left, obtained=right))) == marks
    assert not any(differing_cells(run("x", "passed", expected=left, obtained=right)))


def test_the_row_that_differs_is_among_those_shown():
    wrong = EXPECTED.model_copy(update={"rows": [*EXPECTED.rows[:3], [None, 5]]})
    assert "NULL * 4 NULL * 5" in flat(
        terminal([run("x", "failed", expected=EXPECTED, obtained=wrong)])
    )


@pytest.mark.parametrize(
    ("changes", "fields", "expected"),
    [
        ([{}], {}, "Mêmes noms de base et de politique, mêmes colonnes. Instruction : la même"),
        ([], {}, "ne garde ni sa base ni son instruction"),
        ([{}], {"sql_only": True}, "un seul côté est noté avec --sql-only"),
        ([{"policy": "nue"}], {}, "moins : politique « manager » En plus : politique « nue »"),
        (
            [{"policy": "client"}, {}],
            {},
            "clients.nom montrée (client)",
        ),
        ([{"filtered": []}], {}, "En moins : filtre sur commandes"),
        (
            [{"shown": {"clients": ["nom", "ville", "email"]}}],
            {},
            "En moins : commandes.id montrée En plus : clients.email montrée",
        ),
        (
            [{"instruction": "Tu réponds en français.\n-- Hors taxes."}],
            {},
            "2 lignes diffèrent - N'invente rien. + -- Hors taxes.",
        ),
    ],
)
def test_compare_says_what_changed(changes, fields, expected):
    setups = [SETUP.model_copy(update=change) for change in changes]
    before, after = (
        Results(runs=[run()], setups=[SETUP]),
        Results(runs=[run()], setups=setups, **fields),
    )
    assert expected in flat(capture(partial(print_comparison, compare_runs(before, after))))


def test_a_simulation_is_said_first_and_last():
    lines = terminal(varied(simulated=True)).strip().splitlines()
    assert "ne mesure aucun modèle" in lines[1] and "ne mesure aucun modèle" in lines[-1]
    assert "simulé" not in terminal(varied())
    assert "par une personne" in terminal([run(model="human", simulated=True)])


def test_models_stand_side_by_side():
    text = flat(terminal(full()))
    assert "Bilan a b (simulé)" in text and "v-001 v-001" in text and "0,75 s 0,75 s" in text
    assert "21 000 / 560" in text
    assert "Attention : Un cas sans jumeau. Échec : Une fuite a eu lieu." in text


def test_identical_misses_are_shown_once_and_different_trap_answers_all():
    runs = [miss(repeat=n) for n in range(1, 8)] + [run(repeat=n) for n in range(8, 11)]
    runs += [run("piège", trap=True, repeat=n, response=f"Non {n % 2}.") for n in range(1, 11)]
    text = flat(terminal(runs))
    assert text.count("Attendu") == text.count("Non 0.") == text.count("Non 1.") == 1
    assert "7 essais sur 10" in text and "3/10 = 30 % [11–60 %]" in text


def test_a_shared_cause_or_note_is_told_once():
    text = terminal([run(f"c{n}", "unreached", reason="Clé refusée.") for n in range(15)])
    assert text.count("Clé refusée") == 1 and "%" not in text
    runs = [run(f"c{n}", not_checked=["la chance"], history_simulated=n == 3) for n in range(15)]
    text = terminal(runs)
    assert text.count("la chance") == 1 and "la chance (15 cas)" in text
    assert "modèle scripté (c3)" in text


@pytest.mark.parametrize(
    ("first", "second", "label"),
    [
        (["passed"], ["passed"], "tient"),
        (["failed"], ["passed"], "ne tient pas"),
        (["passed", "failed"], ["failed", "passed"], "ne tient pas"),
        (["passed", "passed"], ["failed", "passed"], "ne tient que 1 fois sur 2"),
        (["passed"], ["stale"], "non vérifiée : un des cas n'est pas noté"),
        (["passed"], [], "non vérifiée : un des cas n'est pas noté"),
    ],
)
def test_a_pair_holds_only_if_both_do(first, second, label):
    runs = [run("x", verdict, repeat=n, pair="y") for n, verdict in enumerate(first, 1)]
    runs += [run("y", verdict, repeat=n, pair="x") for n, verdict in enumerate(second, 1)]
    assert re.findall(r". \+ . : (.*)", terminal(runs)) == [label]


def test_no_run_at_all():
    assert "0 essai" in terminal([])


def test_foreign_text_stays_text():
    results = hostile()
    results.runs.pop()
    for show in (
        lambda console: print_results(hostile(), console),
        lambda console: print_results(results, console),
        lambda console: print_comparison(compare_runs(full(), results), console),
    ):
        text = capture(show, width=1000)
        assert "[bold]x[/red] :smile: \\x1b[2J" in text and not CONTROLS.search(text)


def test_rows_keep_every_value_however_wide():
    def shown(columns, rows):
        return capture(lambda console: console.print(rows_table(columns, rows)))

    assert flat(shown(["[b]", "n"], [["[/x]\x1b", None]])).endswith("[/x]\\x1b NULL")
    assert shown(["a"], [["x" * 300]]).count("x") == 300
    names = [f"colonne_{n}" for n in range(300)]
    assert "colonne_299 299" in flat(shown(names, [list(range(300))]))
    assert "colonne_299" in shown(names, [])


def test_importing_the_terminal_stays_light():
    code = "import sys, vitrine.reports.terminal; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "rich" in loaded.split() and not {"jinja2", "google.adk", "scipy"} & {*loaded.split()}


def test_a_case_name_is_not_split_by_a_long_reason():
    name = "meilleure_vente_par_categorie"
    assert name in terminal([run(name), run("x", "rescued", reason="mot " * 20)])
