"""`report.html` dans un vrai navigateur. Ignoré sans Playwright ou sans Chromium."""

from pathlib import Path

import pytest

from tests.reports.samples import full, hostile
from vitrine.reports import write_reports

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(offline=True)


@pytest.fixture
def show(tab):
    """Ouvre un rapport, puis vérifie que la page n'a rien chargé ni rien signalé."""
    address, events = Path("report.html").absolute().as_uri(), []

    def note(event):
        events.append(getattr(event, "url", event))

    def open_report(results):
        write_reports(results, ".")
        tab.goto(address)
        return tab

    for kind in ("request", "console"):
        tab.on(kind, note)
    yield open_report
    for kind in ("request", "console"):
        tab.remove_listener(kind, note)
    assert events == [address]
    tab.goto("about:blank")


def test_filter_then_read_a_run(show):
    page = show(full())
    visible = page.locator(".run:visible")
    assert visible.count() == 28 and page.locator("svg circle").first.is_visible()
    for value, cases in {"leak": {"iban"}, "failed": {"villes", "iban"}}.items():
        page.check(f"input[value={value}]")
        assert set(visible.locator("summary strong").all_inner_texts()) == cases
    for expected in ["par ville ?", "count(DISTINCT nom)", "Nîmes", "NULL", "en compte 39"]:
        assert expected in visible.first.inner_text()
    assert "Nîmes" not in visible.nth(1).inner_text()
    visible.nth(1).locator("summary").click()
    assert "Nîmes" in visible.nth(1).inner_text()


@pytest.mark.parametrize("width", [1280, 390])
def test_a_link_shows_its_run_until_the_next_filter(show, width):
    page = show(full())
    page.set_viewport_size({"width": width, "height": 844})
    link, failed = (
        page.locator("#failures a.failed").first,
        page.locator("[data-verdict=failed]:visible"),
    )
    assert link.bounding_box()["y"] < 844
    page.check("input[value=passed]")
    link.click()
    assert failed.count() == 1 and 0 <= failed.bounding_box()["y"] < 100
    assert failed.locator("mark").first.is_visible()
    page.get_by_text("périmé (4)").click()
    assert failed.count() == 0 and page.locator(".run:visible").count() == 4


def test_foreign_text_is_inert_and_fits_a_phone_in_both_themes(show):
    page = show(hostile())
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("details").evaluate_all("runs => runs.forEach(run => run.open = true)")
    assert page.locator("script, img, a[href^=http]").count() == 0
    assert "<script>document.title='vu'</script>" in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    backgrounds = set()
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
