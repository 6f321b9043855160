"""Ce que partagent les exercices : charger votre copie, et dire en clair ce qui ne va pas."""

import _thread
import os
import re
import sys
import threading
import traceback
from collections.abc import Generator, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from vitrine.examples.boutique import generate
from vitrine.text import printable

HERE = Path(__file__).resolve().parent
ENDLESS = "Votre code ne rend pas la main : cherchez une boucle ou une requête sans fin."
# Par exercice, chaque vérification : sa phrase, et ce qui ne va pas (None si elle passe).
_RESULTS = pytest.StashKey[dict[Path, list[tuple[str, str | None]]]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("exercices")
    group.addoption("--solution", action="store_true", help="vérifie la solution, pas votre copie")
    group.addoption("--patience", type=float, default=20, help="secondes par vérification")


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_RESULTS] = {}
    # Le bilan ci-dessous remplace celui de pytest. `--tb=short` ramène les traces d'appels.
    alone = all(Path(name).resolve().is_relative_to(HERE) for name in config.args)
    if alone and config.option.tbstyle == "auto":
        config.option.tbstyle = "no"
        config.option.verbose -= 1
        config.option.disable_warnings = True


@pytest.fixture
def exercise(request: pytest.FixtureRequest) -> Iterator[ModuleType]:
    """Votre `exercise.py`, relu pour chaque vérification."""
    solution = request.config.getoption("solution")
    path = request.path.with_name("solution.py" if solution else "exercise.py")
    if not path.is_file():
        pytest.fail(f"{path.name} a disparu : python -m lessons.tools.reset {path.parent.name[:2]}")
    module = sys.modules["exercise"] = ModuleType("exercise")
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    yield module
    del sys.modules["exercise"]


@pytest.fixture
def shop(tmp_path: Path) -> Path:
    """Une boutique neuve, que la vérification peut abîmer."""
    return generate(tmp_path / "boutique.db")


@pytest.fixture(autouse=True)
def _sheltered(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Un exercice ne dépense rien, et n'écrit rien dans le projet."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("GOOGLE_", "GEMINI_", "OPENAI_", "VITRINE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHON_DOTENV_DISABLED", "1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Interrompt un code qui ne s'arrête pas, sauf si vous l'explorez au débogueur."""
    done, late = threading.Event(), threading.Event()

    def watch() -> None:
        if done.wait(item.config.getoption("patience")) or _debugging():
            return
        late.set()
        _thread.interrupt_main()
        if not done.wait(2):  # une requête SQLite n'entend pas l'interruption
            item.config.pluginmanager.getplugin("capturemanager").suspend_global_capture()
            print(f"\n{ENDLESS}", flush=True)
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    try:
        return (yield)
    except KeyboardInterrupt:
        if not late.is_set():
            raise
        item.session.shouldfail = "les vérifications suivantes attendront"
        raise AssertionError(ENDLESS) from None
    finally:
        done.set()


pytest_runtest_setup = pytest_runtest_call  # une boucle peut aussi tourner dès le chargement


def _debugging() -> bool:
    frame = sys._current_frames()[threading.main_thread().ident or 0]
    stack = [frame for frame, _ in traceback.walk_stack(frame)]
    return "debugpy" in sys.modules or any(f.f_globals.get("__name__") == "pdb" for f in stack)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Function, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed or (report.when == "call" and report.passed):
        title = (item.function.__doc__ or item.name).strip().splitlines()[0]
        problem = _explain(call.excinfo.value) if call.excinfo else None
        if problem and report.capstdout:
            problem += f"\n\nVotre code a affiché :\n{report.capstdout[-1000:].rstrip()}"
        item.config.stash[_RESULTS].setdefault(item.path.parent, []).append((title, problem))
    return report


def _explain(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    mine = [f for f in frames if Path(f.filename).name in ("exercise.py", "solution.py")]
    place = f"{Path(mine[-1].filename).name}, ligne {mine[-1].lineno} : " if mine else ""
    if isinstance(error, SyntaxError) and not mine:
        return f"exercise.py, ligne {error.lineno} : Python ne peut pas la lire ({error.msg})."
    if isinstance(error, NotImplementedError):
        return f"{place}à vous d'écrire ce passage, à la place de « raise NotImplementedError »."
    if isinstance(error, AssertionError | pytest.fail.Exception) and not mine:
        # pytest ajoute au message son analyse de l'assertion, et un retrait à chaque ligne.
        return re.split(r"\n\s*assert ", str(error))[0].replace("\n  ", "\n")
    code = f"\n    {mine[-1].line}" if mine else ""
    detail = re.sub(r"\x1b\[\d*m", "", str(error))[:500]
    return f"{place}votre code provoque une erreur {type(error).__name__} : {detail}{code}"


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    write = terminalreporter.write_line
    if config.option.tbstyle == "no" and config.stash[_RESULTS]:
        terminalreporter.reportchars = ""
    for folder, results in config.stash[_RESULTS].items():
        write(f"\nExercice {folder.name}", bold=True)
        for title in dict.fromkeys(title for title, _ in results):
            failed = any(problem is not None for other, problem in results if other == title)
            write(f"  {'✗' if failed else '✓'} {title}", red=failed, green=not failed)
        failures = [(title, problem) for title, problem in results if problem is not None]
        if failures:
            write(f"\nCommencez par : {failures[0][0]}", bold=True)
            write(printable(failures[0][1]) + "\n")
        else:
            write("\nTout passe, bravo !\n", green=True, bold=True)
