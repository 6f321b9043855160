"""Les vérifications du cours savent échouer, et `refresh` répare ce qu'il promet."""

import pytest

from lessons.tools import scripts
from lessons.tools.excerpts import refresh_excerpts
from lessons.tools.form import check_fences, check_lesson
from lessons.tools.links import check_links
from lessons.tools.outputs import refresh_outputs, select, stable
from lessons.tools.pages import Page
from lessons.tools.refresh import refresh_page
from lessons.tools.render import render
from lessons.tools.shell import run, split
from lessons.tools.site import Draft
from lessons.tools.starters import restore, starter
from tests.course.sample import LESSON, write_course
from vitrine.errors import VitrineError


def damaged(root, old, new):
    assert old in LESSON
    return write_course(root, LESSON.replace(old, new, 1))


def test_the_sample_has_no_fault(tmp_path):
    page = write_course(tmp_path)
    restore(tmp_path / "lessons/exercises/01_double")
    assert refresh_page(page, write=False) == []


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("return first + LIMIT", "return first", "l'extrait diffère"),
        ("Shop.open", "Shop.opened", "Vouliez-vous dire « Shop.open »"),
        ('from="first = 1"', 'from="second"', "aucune ligne ne contient"),
        ('title="files/shop.py"', 'title="files/gone.py"', "introuvable"),
        ("[le code](../files/shop.py)", "le code", "pas de lien vers files/shop.py"),
        ("(../files/shop.py)", "(../files/Shop.py)", "ne mène nulle part"),
        ("(../files/shop.py)", "(../..)", "ne mène nulle part"),
        ("(../files/shop.py)", "(../files/shop.py#L3)", "retirez l'ancre"),
        ("#résultat-obtenu", "#resultat-obtenu", "n'a pas d'ancre"),
        ("#résultat-obtenu", "../README.md#fin", "n'a pas d'ancre"),
        ("Un piège.", '<img src="absente.png">', "ne mène nulle part"),
        ("answer: 1", "answer: 2", "va de 0 à 1"),
        ("answer: 1", "answer: true", "va de 0 à 1"),
        ("answer: 1", "reponse: 1", "exactement les clés"),
        ('"vrai"]', "yes]", "pas un texte"),
        ('"vrai"]', '"<b>faux</b>"]', "identiques"),
        ('"vrai"]', '"vrai"', "illisible"),
        ("bash run", "bash", "porte la marque run"),
        ("bash run", "text", "porte la marque run"),
        ("bash run", 'bash run exot="1"', "« exot » n'a pas de sens"),
        ('skip="pour aller vite"', "skip", "ne peut pas valoir"),
        ("</summary>\n\n", "</summary>\n", "ligne vide"),
        ("minutes: 25", "minutes: vingt", "en-tête YAML"),
    ],
)
def test_a_fault_is_found(tmp_path, old, new, problem):
    page = damaged(tmp_path, old, new)
    _, stale, broken = refresh_excerpts(page)
    found = [*stale, *broken, *check_fences(page), *check_links(page), *check_lesson(page)]
    assert problem in "\n".join(found)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("42 en", "43 en", "la sortie a changé"),
        ("bash run", 'bash run exit="1"', "sort avec 0, pas 1"),
        ("nombre.txt", "autre.txt", "FileNotFoundError"),
        ("nombre.txt", "../nombre.txt", "sort du dossier"),
        ("bash run", 'bash skip="clé"', "ne suit aucune commande"),
        ("text output", 'text output match="rien"', "aucune ligne à montrer"),
        ("python -c", "node -e", "commandes vérifiables"),
    ],
)
def test_a_wrong_output_is_found(tmp_path, old, new, problem):
    page = damaged(tmp_path, old, new)
    _, stale, broken = refresh_outputs(page)
    assert problem in "\n".join(stale + broken)


def test_refresh_repairs_a_page_then_leaves_it_alone(tmp_path):
    text = LESSON.replace("return first + LIMIT\n", "").replace("42 en", "0 en")
    page = write_course(tmp_path, text.replace("[le code](../files/shop.py)", "ici"))

    def refresh(replay=True):
        assert refresh_page(Page(page.path, tmp_path), write=True, replay=replay) == []
        return page.path.read_text(encoding="utf-8")

    quoted = refresh(replay=False)
    assert "return first + LIMIT" in quoted and "\n0 en" in quoted
    fresh = refresh()
    assert "return first + LIMIT\n```\n\nSource : [`files/shop.py`](../files/shop.py)" in fresh
    assert "42 en 0.25 s" in fresh
    assert refresh() == fresh


def test_an_excerpt_in_a_list_keeps_its_margin_decorator_and_comment(tmp_path):
    page = write_course(tmp_path, '1. ```py title="files/shop.py" symbol="Shop.open"\n   ```\n')
    fresh, *_ = refresh_excerpts(page)
    assert "\n   # Un commentaire.\n   @staticmethod\n   def open():\n" in fresh.text
    assert refresh_excerpts(fresh)[1:] == ([], [])


def test_a_command_gets_its_input_and_no_key(tmp_path, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "factice")
    script = "import os, sys; print(input(), os.getenv('GOOGLE_API_KEY')); sys.exit(3)"
    line = f'echo "été" | python -c "{script}"'
    assert run(line, tmp_path) == (3, "été None\n")


@pytest.mark.parametrize("line", ["a && b", "a > f", 'a "$HOME"', "A=1; b", "a \\", 'a "x', "a *"])
def test_a_line_that_depends_on_the_shell_is_refused(line):
    with pytest.raises(VitrineError, match="PowerShell"):
        split(line)


def test_cuts_are_shown():
    printed = "a\nb\nc\nd\ne\n"
    assert select(printed, {"from": "b", "before": "d"}) == "…\nb\nc\n…\n"
    assert select(printed, {"head": "1", "tail": "1"}) == "a\n…\ne\n"
    assert select(printed, {"match": "[ac]"}) == "a\n…\nc\n…\n"


def test_only_volatile_parts_are_ignored():
    def same(left, right):
        return stable(left, {}) == stable(right, {})

    assert same("SQLite 3.37.2, en 0.3s", "SQLite 3.51.0, en 12.1s")
    assert same("runs/2026-01-02_101500.json", "runs\\2027-03-04_235959.json")
    assert not same("12 sur 15", "13 sur 15")
    assert not same("inscrit le 2024-01-02", "inscrit le 2024-01-03")
    assert not same("total 12.50", "total 12.51")


def test_a_starter_keeps_the_hints_and_drops_the_answer(tmp_path):
    solution = tmp_path / "solution.py"
    solution.write_text(
        "def f():\n    # À vous : deux.\n    # Au départ : return 1\n    return 2\n"
        "    # Fin de votre code.\n",
        encoding="utf-8",
    )
    assert starter(tmp_path) == (
        "def f():\n    # À vous : deux.\n    return 1\n    # Fin de votre code.\n"
    )
    solution.write_text("def f():\n    # À vous : deux.\n    return 2\n", encoding="utf-8")
    with pytest.raises(VitrineError, match="encadrez"):
        starter(tmp_path)


def test_a_starter_can_blank_part_of_a_policy(tmp_path):
    passage = "# À vous : le glossaire.\n{}\n# Fin de votre code."
    source = f'POLICY = """\n[glossary]\n{passage}\n"""\n'
    solution = source.format('# Au départ :\nrayon = "une catégorie"')
    (tmp_path / "solution.py").write_text(solution, encoding="utf-8")
    assert starter(tmp_path) == source.format("")


def test_the_menu_shows_the_parts(tmp_path):
    names = ["docs/guard", "lessons/project", "lessons/README"]
    names += [f"lessons/{number}-x" for number in ("06", "07", "12", "13", "16")]
    pages = [Page(tmp_path / f"{name}.md", tmp_path, "# Titre") for name in names]
    _, *menu = Draft(tmp_path, tmp_path, pages).menu()
    assert [(title, len(entries)) for part in menu for title, entries in part.items()] == [
        ("Le cours", 1),
        ("Construire votre agent", 2),
        ("Mesurer ce qu'il vaut", 1),
        ("Répondre juste", 2),
        ("Autour du cours", 1),
        ("Le manuel", 1),
    ]


def test_a_page_becomes_html(tmp_path):
    html = render(write_course(tmp_path), lambda target: f"vers:{target}", diagrams=False)
    assert "## L'idée\xa0: ouvrir {#lidée--ouvrir}" in html
    assert 'href="vers:../files/shop.py"' in html
    assert '<p class="admonition-title">Attention</p><p>Un piège.' in html
    assert "&lt;b&gt;faux" in html and 'class="mermaid"' not in html


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("« Oui » ; 3 000 €\n: fin ?", "«\xa0Oui\xa0»\xa0; 3\xa0000\xa0€\xa0: fin\xa0?"),
        ("`a ? b` : c", "a ? b</code>\xa0: c"),
        ("- [ ] Lire *tout*.", '<label><input type="checkbox">Lire <em>tout</em>.</label></li>'),
        ("```text output\n  Appel  a <b>\n```", '--margin: 9ch">  Appel  a &lt;b&gt;</span>'),
        ("```text output\nLyon   30\n```", "<code>Lyon   30</code>"),
        (f"|a|b|c|\n|-|-|-|\n|1|2|3|\n|4|5|{'long ' * 20}|", '<td data-label="b">5</td>'),
        ("|a|b|c|\n|-|-|-|\n|1|2|3|", "<td>2</td>"),
    ],
)
def test_a_page_is_set_for_a_narrow_screen(tmp_path, markdown, html):
    assert html in render(Page(tmp_path / "page.md", tmp_path, markdown), str, diagrams=False)


def test_without_npm_the_cause_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(VitrineError, match="npm est introuvable"):
        scripts.fetch_script("mermaid", tmp_path)
