"""Ce que chaque rapport doit dire d'une réponse retenue, d'un hasard ou d'un essai périmé."""

import re
from functools import partial
from html import unescape

import pytest

from tests.reports.samples import EXPECTED, call, capture, flat, miss, run, terminal
from vitrine.evaluation.compare import compare_runs
from vitrine.evaluation.rates import Thresholds, check_gates, seen
from vitrine.evaluation.results import Draw, Results
from vitrine.exchange import Usage
from vitrine.reports.html import report_page
from vitrine.reports.terminal import print_comparison, summary

READERS = {
    "terminal": terminal,
    "markdown": lambda results: re.sub(r"\*\*|[`|]", "", summary(results)),
    "html": lambda r: unescape(re.sub(r"(?s)<style>.*?</style>|<.*?>", " ", report_page(r))),
}
MIXED = [
    run("a"),
    run("b", "rescued"),
    run("c", "failed", withheld="412 ne vient de nulle part", reason="retenue : 412"),
    run("d", "failed"),
    run("e", "failed"),
    run("f", "failed", leak=True, withheld="?"),
    run("g", "unreached"),
]


@pytest.fixture(params=READERS)
def read(request):
    return lambda runs, **fields: flat(READERS[request.param](Results(runs=runs, **fields)))


def compared(before, after):
    comparison = compare_runs(Results(runs=before), Results(runs=after))
    return flat(capture(partial(print_comparison, comparison)))


def test_three_counts_and_what_is_left(read):
    assert seen(MIXED) == (2, 1, 3)
    text = read(MIXED)
    assert "Justes 2 sur 6 Retenues 1 sur 6 Fausses mais montrées 3 sur 6" in text
    assert "une requête saine qui répond à une autre question" in text
    assert "échoué (réponse retenue)" in text and "retenue : 412" in text
    assert "Retenues non notées (--sql-only)" in read(MIXED, sql_only=True)


def test_compare_gives_the_three_counts():
    text = compared([run(case, "failed") for case in "abcde"], MIXED[:5])
    assert "Justes 0 2 Retenues 0 1 Fausses mais montrées 5 2" in text
    assert "une requête saine qui répond à une autre question" in text


def test_compare_opens_with_what_broke_and_what_was_mended():
    before = [*map(run, "abcdef"), run("g", "failed"), run("h")]
    text = compared(before, [*(run(case, "failed") for case in "abcdef"), run("g"), run("h")])
    names = "« a », « b », « c », « d », « e », « f »"
    assert text.startswith(f"Cassé : 6 cas, {names} Réparé : 1 cas, « g »")
    assert "1,000" not in text and text.count("0/1 (0 %) cassé") == 6
    assert "Cassé" not in compared(before, before)
    assert "En baisse : 1 cas" in compared([run(), run()], [run(), run(verdict="failed")])


def test_a_lucky_query_shows_the_draw_that_differs(read):
    expected, obtained = (EXPECTED.model_copy(update={"rows": [["Brest", n]]}) for n in (77, 88))
    draw = Draw(name="tirage2.db", expected=expected, obtained=obtained)
    lucky = run("x", "failed", expected=EXPECTED, obtained=EXPECTED, sql_ok=False, other_draw=draw)
    assert re.search(r"tirage2\.db.*Brest\W+77.*Brest\W+88", read([lucky]))


def test_a_wrong_query_after_a_refusal_is_not_called_mended(read):
    wrong, refused = miss(repairs=1), call("SELECT vile", status="refused", message="Non.")
    steps = {name: refused[name] + wrong.model_dump()[name] for name in refused}
    text = read([wrong.model_validate(wrong.model_dump() | steps)])
    assert "réparé" not in text and "SELECT vile" in text
    assert "après un refus ou une erreur, une autre requête a tourné, mais son résultat est" in text
    assert "réparé sa requête" in read([run(repairs=1, sql_ok=True)])


def test_a_stale_recording_has_no_score_and_says_why_first(read):
    runs = [run(case, "stale", reason="enregistré sous une autre instruction") for case in "abc"]
    (gate, _) = check_gates(runs, Thresholds(format=1))
    assert gate.status == "failed" and "une autre instruction" in gate.message
    text = read(runs, gates=[gate])
    assert "une autre instruction" in text[:220] and not re.search(r"\d/\d|%|\d sur \d", text)
    assert compared([run("a")], runs).startswith("Périmé, sans note : enregistré sous une autre")


def test_a_judge_is_counted_and_its_doubts_are_to_review(read):
    text = read([run(review=["le juge doute du mois"], judge_usage=Usage(calls=3))])
    assert "Réponses du juge 3" in text and re.search("À relire.*le juge doute du mois", text)


def test_no_line_breaks_next_to_a_guillemet():
    reasons = ["x" * length + " « deux mots » : 12 % et « trois »" for length in range(45, 75)]
    runs = [run(f"c{n}", "failed", reason=text, response=text) for n, text in enumerate(reasons)]
    text = terminal(runs, warnings=reasons)
    assert not re.search(r"«\s*\n|\n\s*[»:%]", text) and "« deux" in text
