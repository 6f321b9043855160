"""Le sommaire et la page du formateur annoncent les durées que donnent les pages."""

import re
from itertools import pairwise

import pytest
import yaml

from lessons.tools import ROOT
from lessons.tools.pages import Page

PAGES = {path.name: Page(path) for path in sorted(ROOT.glob("lessons/*.md"))}
MINUTES = {
    name: minutes
    for name, page in PAGES.items()
    if (minutes := (yaml.safe_load(page.front_matter) or {}).get("minutes"))
}
LESSONS = [name for name, page in PAGES.items() if page.lesson]
FIRST_DAY = [name for name in LESSONS if int(name[:2]) <= 8]
SECOND_DAY = [name for name in LESSONS if name not in FIRST_DAY]


def section(name, title):
    return PAGES[name].text.split(f"# {title}\n")[1].split("\n#")[0]


def lessons_in(text):
    return re.findall(r"\((\d\d-[\w-]+\.md)\)", text)


def test_the_index_lists_every_page_with_its_duration():
    rows = re.findall(r"(?m)^\| \[.*?\]\((.*?)\) \| (\d+) \|", PAGES["README.md"].text)
    assert {name: int(minutes) for name, minutes in rows} == MINUTES


@pytest.mark.parametrize(
    ("title", "day"), [("Le premier jour", FIRST_DAY), ("Le second jour", SECOND_DAY)]
)
def test_a_path_announces_its_total(title, day):
    text = section("README.md", title)
    hours, minutes = divmod(sum(MINUTES[name] for name in day), 60)
    assert lessons_in(text) == day
    assert f"{hours} h {minutes:02}" in text


@pytest.mark.parametrize("day", [FIRST_DAY, SECOND_DAY])
def test_each_lesson_leads_to_the_next_of_its_day(day):
    for name, following in pairwise(day):
        assert following in lessons_in(section(name, "Je sais faire")), name


@pytest.mark.parametrize(
    ("title", "day"), [("Le premier jour", FIRST_DAY), ("Le second jour", SECOND_DAY)]
)
def test_the_timetable_adds_up(title, day):
    rows = re.findall(r"(?m)^\| (\d+) h (\d+) \| (\d*) ?\| (.*?) \|", section("trainer.md", title))
    taught = [(name, int(length)) for *_, length, what in rows for name in lessons_in(what)]
    assert taught == [(name, MINUTES[name]) for name in day]
    starts = [60 * int(hour) + int(minute) for hour, minute, *_ in rows]
    assert [end - start for start, end in pairwise(starts)] == [int(row[2]) for row in rows[:-1]]


def test_the_steps_of_the_project_add_up():
    steps = re.findall(r"(?m)^\| \[\d\..*?\) \| (\d+) \|", PAGES["project.md"].text)
    assert sum(map(int, steps)) == MINUTES["project.md"]
