"""`summary.md` et `report.html`, relus par un analyseur Markdown et un analyseur HTML."""

import re
from functools import cache
from html.parser import HTMLParser
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.reports.samples import HOSTILE, full, hostile, miss, run, varied
from vitrine.evaluation.results import Results
from vitrine.reports import write_reports
from vitrine.reports.html import Mark, _environment, report_page
from vitrine.reports.terminal import summary

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def structure(html):
    """Les balises d'une page et le nom de leurs attributs, sans le texte."""
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attrs: tags.append((tag, *dict(attrs)))
    parser.feed(html)
    return tags


def markdown_structure(results):
    return [tag for tag in structure(MARKDOWN.render(summary(results))) if tag != ("code",)]


@cache
def harmless_structure():
    return markdown_structure(hostile("mot"))


def written(results):
    write_reports(results, "sortie")
    return [Path("sortie", name).read_text("utf-8") for name in ("summary.md", "report.html")]


def test_reports_need_nothing_but_results_json():
    for results in (full(), hostile(), Results(runs=[]), Results(runs=[run("x", "unreached")])):
        results.save("results.json")
        assert written(Results.load("results.json")) == written(results)


def test_both_files_give_the_essentials():
    for text in written(full()):
        for expected in ["4/10 = 40", "v-001", "dont 14 du cache", "FUITE", "ne tient pas"]:
            assert expected in text
        for expected in ["count(DISTINCT nom)", "Nîmes", "que lire", "sans jumeau", "a eu lieu"]:
            assert expected in text
        for expected in ["Réponses justes", "mauvaises lignes", "salaires (toute la table)"]:
            assert expected in text
        for expected in ["valeurs cachées", "de nulle part", "Voyez DISTINCT.", "boutique.db"]:
            assert expected in text
        assert text.count("ne mesure aucun modèle") == 2
    assert not any("simulé" in text for text in written(Results(runs=varied())))


def test_both_files_mark_the_cells_that_differ():
    markdown, page = written(Results(runs=[miss()]))
    assert "`Paris, * 41`" in markdown and "<mark>41</mark>" in page and "<mark>Paris" not in page


def test_a_badge_leads_to_a_run_of_its_kind():
    runs = [
        run(),
        run(repeat=2, review=["?"]),
        miss(repeat=3),
        run(verdict="failed", repeat=4, leak=True),
    ]
    links = re.findall(r'<a class="badge (\w+)" href="#run-(\d)"', report_page(Results(runs=runs)))
    assert set(links) == {("passed", "1"), ("review", "2"), ("failed", "3"), ("leak", "4")}


def test_a_released_file_claims_no_new_measure():
    page = report_page(Results.load(Path(__file__).parents[1] / "released/8820443/results.json"))
    assert page.count("non mesurées") >= 2 and "aucun ne figure dans ces résultats" in page


def test_the_summary_does_not_publish_a_leaked_value():
    markdown, page = written(full())
    assert "FR76" not in markdown and "FR76" in page


def test_the_summary_stays_short_enough_for_a_job():
    runs = [run(f"c{n}", "failed", reason="r" * 5000, response="x" * 5000) for n in range(510)]
    text = summary(Results(runs=runs))
    assert len(text.encode()) < 1_000_000 and "460 de plus" in text


def test_foreign_text_adds_no_markup_and_no_control_character():
    assert structure(report_page(hostile())) == structure(report_page(hostile("mot")))
    assert markdown_structure(hostile()) == markdown_structure(hostile("mot"))
    for text in written(hostile()):
        assert not re.search("[\x00\x07\x1b\u202e]", text) and "\\ud83d" in text


def test_addresses_are_code_since_github_would_link_them():
    outside = re.sub("<code>.*?</code>", "", MARKDOWN.render(summary(hostile())))
    assert not re.search("http|www|@|:smile:", outside)


@settings(max_examples=15)
@given(st.lists(st.sampled_from([*"`|\\*_[]()<>!#~-=:\n 1", *HOSTILE.split()]), max_size=8))
def test_no_mix_of_signs_changes_the_markdown(signs):
    assert markdown_structure(hostile("".join(signs) + "z")) == harmless_structure()


def test_the_chart_accepts_a_negative_axis():
    intervals = _environment().get_template("chart.html").module.intervals
    chart = intervals("Écart", [Mark("<x>", -10, -35, 5, "")], start=-20, end=20, unit="pts")
    assert '"range" x1="0.0%" x2="62.5%"' in chart and 'cx="25.0%"' in chart
    assert '"zero" x1="50.0%"' in chart and "−20 pts" in chart and "&lt;x&gt;" in chart
