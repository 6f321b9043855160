"""Chaque solution passe, chaque énoncé échoue, et la copie de l'élève ne compte pas."""

import pytest

from lessons.tools import ROOT
from lessons.tools.shell import fresh_clone
from lessons.tools.starters import exercises, starter
from tests.course.sample import CHECK, SOLUTION

each = pytest.mark.parametrize("name", [folder.name for folder in exercises()])
MODEL = "lessons/exercises/99_double"


@each
def test_solution_passes(name, runs):
    # Les autres exercices du clone sont des énoncés : aucun ne peut donc servir à celui-ci.
    assert set(runs["test_solution_passes"].result()[name]) == {None}


@each
def test_starter_fails(name, runs):
    compile(starter(ROOT / "lessons/exercises" / name), "exercise.py", "exec")
    assert any(runs["test_starter_fails"].result()[name])


@pytest.fixture
def clone():
    """Un clone neuf, avec un tout petit exercice de plus."""
    with fresh_clone() as folder:
        (folder / MODEL).mkdir()
        (folder / MODEL / "solution.py").write_text(SOLUTION, encoding="utf-8")
        (folder / MODEL / "test_exercise.py").write_text(CHECK, encoding="utf-8")
        yield folder


@pytest.fixture
def attempt(background, clone):
    """Lance une commande dans un clone où l'élève a écrit `source` (None : il a tout effacé)."""

    def run(source, command=f"pytest {MODEL} -x"):
        if source is not None:
            (clone / MODEL / "exercise.py").write_text(source, encoding="utf-8")
        (clone / "test_other.py").write_text("def test_other(): pass")
        return background(lambda shell: shell.run(command, clone)).result()

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("def double(number):\n    return 5", "Multipliez par 2."),
        ("def double(number):\n    return 1 / 0", "exercise.py, ligne 2 : votre code provoque"),
        ("\n\ndef double(:", "exercise.py, ligne 3 : Python ne peut pas la lire"),
        (None, "python -m lessons.tools.reset 99"),
    ],
)
def test_a_failure_teaches(attempt, source, advice):
    code, printed = attempt(source)
    assert code == 1
    assert advice in printed
    assert "assert" not in printed and len(printed.splitlines()) < 15


@pytest.mark.slow
def test_an_endless_loop_is_stopped(attempt):
    code, printed = attempt("while True: pass", f"pytest {MODEL} --patience 0.3")
    assert code == 1
    assert "ne rend pas la main" in printed


def test_the_plain_suite_ignores_the_learners_copy(attempt):
    code, printed = attempt("raise SystemExit(", "pytest . -q")
    assert code == 0
    assert printed.splitlines()[-1].startswith("1 passed in")


def test_reset_restores_the_starter_and_keeps_the_work(background, clone):
    path = clone / MODEL / "exercise.py"
    path.write_bytes(b"mon travail \xe9")
    command = "python -m lessons.tools.reset 99"
    assert background(lambda shell: shell.run(command, clone)).result()[0] == 0
    assert path.read_text(encoding="utf-8") == starter(clone / MODEL)
    kept = [backup.read_bytes() for backup in (clone / ".vitrine/exercises").iterdir()]
    assert kept == [b"mon travail \xe9"]
