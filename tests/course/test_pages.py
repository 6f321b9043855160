"""Le cours ne peut pas pourrir : chaque page est confrontée au code d'aujourd'hui."""

import pytest

from lessons.tools.excerpts import refresh_excerpts
from lessons.tools.form import check_fences, check_lesson
from lessons.tools.links import check_links
from lessons.tools.pages import Page, all_pages

PAGES = [Page(path) for path in all_pages()]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def having(mark):
    return [page for page in PAGES if any(mark in fence.marks for fence in page.fences)]


def report(page, broken, stale=()):
    cure = [f"Pour mettre à jour : python -m lessons.tools.refresh {page.name}"] if stale else []
    if problems := [*broken, *stale, *cure]:
        pytest.fail("\n".join(problems), pytrace=False)


@each(PAGES)
def test_fences_and_quizzes_are_well_formed(page):
    report(page, check_fences(page))


@each(PAGES)
def test_links_resolve(page):
    report(page, check_links(page))


@each([page for page in PAGES if page.lesson])
def test_lesson_has_its_form(page):
    report(page, check_lesson(page))


@each(having("title"))
def test_excerpts_equal_the_source(page):
    _, stale, broken = refresh_excerpts(page)
    report(page, broken, stale)


@pytest.mark.slow
@each(list(dict.fromkeys(having("run") + having("output"))))
def test_commands_print_what_is_shown(page, replays):
    _, stale, broken = replays[page].result()
    report(page, broken, stale)
