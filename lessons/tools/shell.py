"""Exécuter les commandes d'une leçon, sans clé, dans un dossier qui imite un clone neuf."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from lessons.tools import ROOT
from lessons.tools.starters import exercises, starter
from vitrine.errors import VitrineError, explain
from vitrine.storage import read_text

TIMEOUT = 300
PROGRAMS = {
    "python": [],
    "vitrine": ["-m", "vitrine"],
    "pytest": ["-m", "pytest"],
    "adk": ["-m", "google.adk.cli"],
}
_ALWAYS = ("lessons", "evaluer.py", "questions_reference.json", "pyproject.toml", ".env.example")
_DROPPED = re.compile(
    "GOOGLE_|GEMINI_|OPENAI_|VITRINE_|PYTEST_|GITHUB_|TTY_|FORCE_COLOR|PY_COLORS|BUILD_NUMBER|CI$"
)
_IF_NAMED = ("files", "tests", "benchmarks", "docs")


@contextmanager
def fresh_clone(root: Path = ROOT, commands: str = "") -> Iterator[Path]:
    """Un dossier jetable, avec le cours, les énoncés d'origine et ce que nomment les commandes."""
    ignore = shutil.ignore_patterns("__pycache__", "exercise.py", ".adk", ".env", ".*.tmp")
    with TemporaryDirectory(prefix="vitrine-cours-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve()
        for name in [*_ALWAYS, *(name for name in _IF_NAMED if name in commands)]:
            if (root / name).is_dir():
                shutil.copytree(root / name, folder / name, ignore=ignore)
            elif (root / name).is_file():
                shutil.copy(root / name, folder)
        for exercise in exercises(folder):
            try:
                (exercise / "exercise.py").write_text(starter(exercise), encoding="utf-8")
            except VitrineError:
                continue  # sa leçon le signalera : les autres n'ont pas à en souffrir
        yield folder


def run(line: str, folder: Path, typed: str = "") -> tuple[int, str]:
    """Le code de sortie d'une ligne de commande, et tout ce qu'elle affiche."""
    piped, words = split(line)
    program, *arguments = words
    if program in PROGRAMS and (arguments := PROGRAMS[program] + arguments):
        return python(arguments, folder, piped or typed)
    paths = [inside(folder, argument) for argument in arguments]
    try:
        match program, paths:
            case "cat", [path]:
                return 0, read_text(path)
            case "cp", [source, target]:
                shutil.copy(source, target)
            case "rm", [path]:
                path.unlink()
            case _:
                raise VitrineError(f"« {line} » ne fait pas partie des commandes vérifiables.")
    except OSError as error:
        raise VitrineError(f"« {line} » : {explain(error)}.") from error
    return 0, ""


def python(arguments: list[str], folder: Path, typed: str = "") -> tuple[int, str]:
    try:
        done = subprocess.run(
            [sys.executable, *arguments],
            input=typed,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            cwd=folder,
            env=environment(),
            timeout=TIMEOUT,
        )
    except subprocess.TimeoutExpired as error:
        raise VitrineError(f"la commande dure plus de {TIMEOUT} secondes.") from error
    return done.returncode, done.stdout


def environment() -> dict[str, str]:
    """Ni clé, ni `.env`, ni couleur ; un appel égaré échoue sur un port fermé de cette machine."""
    kept = {name: value for name, value in os.environ.items() if not _DROPPED.match(name)}
    return kept | {
        "GOOGLE_GEMINI_BASE_URL": "http://127.0.0.1:9",
        "OPENAI_BASE_URL": "http://127.0.0.1:9/v1",
        "PYTHON_DOTENV_DISABLED": "1",
        "ADK_DISABLE_LOAD_DOTENV": "1",
        "PYTHONPATH": str(ROOT / "files"),
        "PYTHONUTF8": "1",
        "PYTHONUNBUFFERED": "1",
        # Seul le greffon de Vitrine : ceux qui traînent sur la machine changeraient la sortie.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "vitrine.cli.pytest_plugin",
        "COLUMNS": "100",
        "NO_COLOR": "1",
    }


def split(line: str) -> tuple[str, list[str]]:
    """Le texte d'un éventuel `echo "…" |`, et les mots de la commande."""
    echo = re.match(r"""echo ("[^"]*"|'[^']*') *\| *""", line)
    command = line[echo.end() :] if echo else line
    quoted = r""""[^"]*"|'[^']*'"""
    bare = re.sub(quoted, "", command).partition(" #")[0]
    doubles = "".join(text for text in re.findall(quoted, line) if text.startswith('"'))
    odd = re.search(r"""[$`\\;&|<>(){}*"']""", bare) or re.search(r'[$`\\]|![^\s="]', doubles)
    if odd:
        raise VitrineError(f"« {odd[0]} » n'a pas le même sens dans bash et dans PowerShell.")
    return echo[1][1:-1] + "\n" if echo else "", shlex.split(command, comments=True)


def inside(folder: Path, name: str) -> Path:
    path = (folder / name).resolve()
    if not path.is_relative_to(folder):
        raise VitrineError(f"« {name} » sort du dossier de la leçon.")
    return path
