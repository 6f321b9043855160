"""Le site, ouvert depuis le disque dans Chromium."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest

from lessons.tools import ROOT, site
from lessons.tools.pages import Page, all_pages
from tests.course.sample import write_course

pytestmark = pytest.mark.slow

QUIET = "background-networking", "component-update", "sync", "quic"
# Le thème dessine chaque schéma dans un arbre fermé, que le test ne pourrait pas lire.
OPEN_SHADOWS = """
const attach = Element.prototype.attachShadow;
Element.prototype.attachShadow = function () { return attach.call(this, {mode: "open"}); };
"""
# La taille à l'écran du plus petit texte des schémas, en pixels.
SMALLEST_TEXT = """svgs => Math.min(99, ...svgs.flatMap(svg =>
  [...svg.querySelectorAll("text, .nodeLabel, .edgeLabel p")].map(text =>
    parseFloat(getComputedStyle(text).fontSize)
    * svg.getBoundingClientRect().width / svg.viewBox.baseVal.width)))"""
SMALLEST_OUTPUT = "all => Math.min(99, ...all.map(c => parseFloat(getComputedStyle(c).fontSize)))"
# Ce qui dépasse de l'écran et ne devrait pas : la page, une phrase de sortie, un tableau.
OVERFLOWING = """[document.documentElement, ...document.querySelectorAll(".prose, article table")]
  .filter(box => box.scrollWidth > innerWidth).map(box => box.textContent.trim().slice(0, 60))"""
# Une ponctuation qu'une espace ordinaire laisserait partir seule à la ligne.
LOOSE = r"""() => {
  const prose = document.querySelector("article").cloneNode(true);
  for (const code of prose.querySelectorAll("pre, code, .mermaid")) code.replaceWith("code");
  return prose.textContent.match(/.{0,20}(?:[ \n][:;!?»](?=\s|$)|«[ \n])/g) ?? [];
}"""
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="npm est introuvable")


@pytest.fixture(scope="module")
def playwright():
    pytest.importorskip("zensical")
    return pytest.importorskip("playwright.sync_api")


@pytest.fixture(scope="module")
def expect(playwright):
    return playwright.expect


@pytest.fixture(scope="module")
def browser(playwright):
    with playwright.sync_playwright() as driver:
        path = shutil.which("chromium") or driver.chromium.executable_path
        if not Path(path).exists():
            pytest.skip("Chromium est introuvable")
        flags = [f"--disable-{name}" for name in QUIET]
        yield driver.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def tab(browser):
    """Un onglet hors ligne. Toute requête vers l'extérieur, ou erreur de script, fait échouer."""
    faults = []
    with browser.new_context(offline=True) as context:
        context.add_init_script(OPEN_SHADOWS)
        local = ("file:", "data:", "blob:")
        context.on("request", lambda r: r.url.startswith(local) or faults.append(r.url))
        context.on("weberror", lambda error: faults.append(str(error.error)))
        yield context.new_page()
    assert faults == []


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    root = tmp_path_factory.mktemp("sample")
    write_course(root)
    return site.build(root)


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return site.build(ROOT, tmp_path_factory.mktemp("course") / "site").parent


def test_a_quiz_answers(tab, expect, sample):
    tab.goto(sample.as_uri())
    tab.get_by_role("link", name="Commencer").click()
    quiz = tab.locator(".quiz").first
    quiz.get_by_role("button", name="<b>faux</b>").click()
    expect(quiz.get_by_role("status")).to_contain_text("essayez encore")
    expect(quiz.get_by_text("Un est plus petit.")).to_be_hidden()
    quiz.get_by_role("button", name="vrai").click()
    expect(quiz.get_by_role("status")).to_have_text("Bonne réponse.")
    expect(quiz.get_by_text("Un est plus petit.")).to_be_visible()
    quiz.get_by_role("button", name="<b>faux</b>").click(force=True)
    expect(quiz.get_by_role("status")).to_have_text("Bonne réponse.")
    tab.reload()
    expect(quiz.get_by_role("status")).to_have_text("Bonne réponse.")
    expect(quiz.locator(".wrong")).to_have_text("<b>faux</b>")


def test_ticks_survive_and_mark_the_menu(tab, expect, sample):
    lesson, finished = (sample.parent / "lessons/01-double.html").as_uri(), tab.locator(".finished")
    tab.goto(lesson)
    expect(finished).to_have_count(0)
    tab.locator(".task").get_by_text("doubler").click()
    tab.goto(sample.as_uri())
    expect(finished).to_have_text("1. Doubler")
    tab.goto(lesson)
    expect(tab.get_by_role("checkbox", name="doubler")).to_be_checked()
    tab.get_by_role("checkbox", name="doubler").uncheck()
    expect(finished).to_have_count(0)


def test_the_solution_unfolds_and_the_source_opens(tab, expect, sample):
    tab.goto((sample.parent / "lessons/01-double.html").as_uri())
    expect(tab.locator("article details pre")).to_be_hidden()
    tab.locator("article summary").click()
    expect(tab.locator("article details pre")).to_contain_text("return 2 * number")
    tab.get_by_role("link", name="le code").click()
    expect(tab.locator("article pre")).to_contain_text("LIMIT = 3")


@needs_npm
def test_search_finds(tab, expect, sample):
    tab.goto(sample.as_uri())
    tab.locator(".md-search__button").click()
    tab.get_by_role("combobox").fill("ornithorynque")
    expect(tab.get_by_text("1 résultat").first).to_be_visible()
    tab.locator("a", has_text="ornithorynque").click()
    expect(tab.locator("h1")).to_contain_text("Doubler")


@needs_npm
def test_search_finds_the_lesson_first(tab, expect, course):
    tab.goto((course / "index.html").as_uri())
    tab.locator(".md-search__button").click()
    for word, lesson in {"autorisateur": "04-authorizer", "equite": "12-fairness"}.items():
        tab.get_by_role("combobox").fill(word)
        expect(tab.locator("dialog ol a").first).to_have_attribute("href", re.compile(lesson))


@needs_npm
def test_search_speaks_french_and_ignores_accents(tab, expect, course):
    tab.goto((course / "index.html").as_uri())
    tab.locator(".md-search__button").click()
    box, count = tab.get_by_placeholder("Rechercher"), tab.locator("dialog [role=status]")
    counts = set()
    for word in "requête", "requete", "REQUÉTE":
        box.fill("zzzzzzzz")
        expect(count).to_have_text("Aucun résultat")
        box.fill(word)
        expect(count).to_contain_text("résultats")
        counts.add(count.text_content())
    assert len(counts) == 1


def test_without_npm_the_site_is_still_offline(tab, expect, tmp_path, monkeypatch, capsys):
    write_course(tmp_path)
    monkeypatch.setattr(site, "CACHE", tmp_path / "empty")
    monkeypatch.setenv("PATH", "")
    home = site.build(tmp_path)
    assert "npm est introuvable" in capsys.readouterr().err
    tab.goto((home.parent / "lessons/01-double.html").as_uri(), wait_until="networkidle")
    expect(tab.get_by_text("flowchart LR")).to_be_visible()


@needs_npm
def test_a_diagram_draws(tab, expect, sample):
    tab.goto((sample.parent / "lessons/01-double.html").as_uri())
    expect(tab.locator(".mermaid svg .node")).to_have_count(2)


@needs_npm
@pytest.mark.parametrize("width", [1280, 390])
def test_every_real_page_can_be_read_and_has_no_dead_link(tab, expect, course, width):
    tab.set_viewport_size({"width": width, "height": 844})
    tab.route("**/search.js", lambda route: route.abort())  # l'index, recalculé à chaque page
    links, faults = set(), []
    for page in map(Page, all_pages()):
        tab.goto(
            (course / page.name.replace("README.md", "index.md")).with_suffix(".html").as_uri()
        )
        languages = [fence.language for fence in page.fences]
        drawn = tab.locator(".mermaid svg[aria-roledescription]:not([aria-roledescription=error])")
        expect(drawn, page.name).to_have_count(languages.count("mermaid"), timeout=20_000)
        expect(tab.locator(".quiz"), page.name).to_have_count(languages.count("quiz"))
        if (size := drawn.evaluate_all(SMALLEST_TEXT)) < 10:
            faults.append(f"{page.name} : un schéma écrit en {size:.1f} px")
        if (size := tab.locator(".output code").evaluate_all(SMALLEST_OUTPUT)) < 12:
            faults.append(f"{page.name} : une sortie écrite en {size:.1f} px")
        faults += [f"{page.name} : « {text} » déborde" for text in tab.evaluate(OVERFLOWING)]
        faults += [f"{page.name} : espace sécable dans {text!r}" for text in tab.evaluate(LOOSE)]
        links |= set(tab.evaluate("[...document.links].map(link => link.href)"))
    assert faults == []
    for url in (urlsplit(link) for link in links if link.startswith("file:")):
        html = Path(url2pathname(url.path)).read_bytes()
        assert not url.fragment or f'id="{unquote(url.fragment)}"'.encode() in html, url
