"""Les démonstrations montrent ce que disent les leçons, et refusent ce qu'elles ignorent."""

import re
import runpy

import pytest

from lessons.tools import ROOT
from lessons.tools.pages import Page
from vitrine.cli import commands
from vitrine.cli.program import run
from vitrine.evaluation import evaluator

DEMOS = [
    path for path in sorted(ROOT.glob("lessons/demos/*.py")) if b"__main__" in path.read_bytes()
]


@pytest.fixture
def launch(monkeypatch, capsys):
    monkeypatch.setattr("vitrine.settings.silence_libraries", lambda: None)

    def run(path, *arguments):
        monkeypatch.setattr("sys.argv", [path.name, *arguments])
        monkeypatch.setattr("sys.stdin", None)
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(path), run_name="__main__")
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("path", DEMOS, ids=lambda path: path.stem)
def test_an_unknown_option_is_refused(path, launch):
    code, out, err = launch(path, "--inconnue")
    assert (code, out) == (2, "")
    assert "--inconnue" in err


def test_the_silent_errors_are_those_that_lesson_13_explains(launch):
    code, out, _ = launch(ROOT / "lessons/demos/silent.py")
    assert code == 0
    assert [line.strip(" ->") for line in out.splitlines() if line.startswith("   ->")] == [
        "sur le fichier : 351.0 ; en vitrine : 1550.0",
        "sur le fichier : 28/02/2025 ; en vitrine : 2025-03-25",
        "sur le fichier : 3.0 ; en vitrine : 4.5",
        "2700.0 (suspect)",
        "0 (suspect)",
        "2 (suspect)",
        "0 (suspect)",
        "2",
    ]


def test_the_check_that_lesson_9_has_readers_add_fails_its_case(monkeypatch, capsys):
    monkeypatch.setattr("vitrine.settings.silence_libraries", lambda: None)
    fences = Page(ROOT / "lessons/09-trajectories.md").fences
    names = dict(vars(evaluator))
    exec(next(fence.body for fence in fences if "def short_answer" in fence.body), names)
    checks = [*evaluator.ANSWER_CHECKS, names["short_answer"]]
    monkeypatch.setattr(evaluator, "ANSWER_CHECKS", checks)
    assert run(["eval", "--model", "demo", "--only", "meilleurs"], commands()) == 0
    assert re.search(r"meilleurs_clients +échoué +plus de cinq lignes", capsys.readouterr().out)
