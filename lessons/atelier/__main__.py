"""`python -m lessons.atelier` : les commandes du premier jour."""

import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import click

from lessons.atelier.folder import Folder
from lessons.atelier.program import Program, throwaway_shops
from lessons.atelier.steps import FILES, PIECES, SOLUTION
from lessons.tools.program import launch
from vitrine.cli.program import Command, Group
from vitrine.errors import VitrineError, explain
from vitrine.text import printable

COMMAND = "python -m lessons.atelier"
DEFAULT = "mon_agent"


def read_step(context: click.Context, parameter: click.Parameter, text: str) -> int:
    if not text.isdecimal() or int(text) not in FILES:
        raise VitrineError(f"il n'y a pas d'étape « {text} » : elles vont de 1 à {len(FILES)}.")
    return int(text)


step_argument = click.argument("step", metavar="ÉTAPE", callback=read_step)
folder_option = click.option(
    "--folder", "name", default=DEFAULT, metavar="DOSSIER", help=f"Le vôtre ; sinon {DEFAULT}."
)


@contextmanager
def opened(name: str) -> Iterator[Folder]:
    path = Path(name)
    if not path.resolve().name.isidentifier():
        raise VitrineError(f"Python ne peut pas importer « {name} » : ni espace ni tiret.")
    if SOLUTION.is_relative_to(path.resolve()):
        raise VitrineError(f"« {name} » contient le cours : choisissez un dossier à vous.")
    try:
        with throwaway_shops() as shops:
            yield Folder(path, shops)
    except OSError as error:
        raise VitrineError(f"{error.filename or name} : {explain(error)}.") from error


def advise(folder: Folder, action: str, step: int) -> str:
    option = "" if folder.path == Path(DEFAULT) else f' --folder "{folder.path}"'
    return f"{COMMAND} {action} {step}{option}"


def require(folder: Folder, step: int, current: int = 0) -> None:
    """Les fichiers des étapes 1 à `step` sont-ils là ?"""
    for number in range(step, 0, -1):
        if names := folder.missing(number):
            cure = advise(folder, "start" if number == current else "catch-up", number)
            raise VitrineError(f"il manque {(folder.path / names[-1]).as_posix()}. Lancez : {cure}")


def verify(folder: Folder, step: int) -> int:
    """Affiche les vérifications de l'étape, et la première chose à corriger."""
    require(folder, step, current=step)
    results = [(p, *result) for p in PIECES if p.step <= step for result in folder.check(p)]
    for piece, title, problem in results:
        if piece.step == step:
            click.echo(f"  {'✓' if problem is None else '✗'} {title}")
    failures = [(piece, title, problem) for piece, title, problem in results if problem is not None]
    if failures:
        # Une nouvelle pièce fautive fait aussi échouer les anciennes, qui passent par elle.
        piece, title, problem = min(failures, key=lambda failure: failure[0].step != step)
        where = piece.file if piece.step == step else f"l'étape {piece.step}, {piece.file}"
        click.echo(f"\nCommencez par {where} : {title}\n{printable(problem)}")
        if (first := failures[0][0].step) < piece.step:
            cure = advise(folder, "check", first)
            click.echo(f"\nL'étape {first} échoue aussi. Si vous ne l'aviez pas finie : {cure}")
        return 1
    click.echo(f"\nÉtape {step} : tout passe.")
    return 0


@click.group(cls=Group)
def atelier() -> None:
    """Construire son agent, une étape par leçon."""


@atelier.command(cls=Command)
@step_argument
@folder_option
def start(step: int, name: str) -> None:
    """Pose dans votre dossier les fichiers d'une étape. N'écrase rien."""
    with opened(name) as folder:
        require(folder, step - 1)
        added = folder.start(step)
    for file in FILES[step]:
        click.echo(f"{Path(name, file).as_posix()} : {'nouveau' if file in added else 'déjà là'}")


@atelier.command(cls=Command)
@step_argument
@folder_option
def check(step: int, name: str) -> int:
    """Vérifie une étape, et dit quoi corriger en premier."""
    with opened(name) as folder:
        return verify(folder, step)


@atelier.command("catch-up", cls=Command)
@step_argument
@folder_option
def catch_up(step: int, name: str) -> int:
    """Complète tout jusqu'à une étape. Garde ce qui marche, et sauvegarde le reste."""
    with opened(name) as folder:
        for news in folder.catch_up(step):
            click.echo(news)
        return verify(folder, step)


@atelier.command(cls=Command, context_settings={"allow_interspersed_args": False})
@click.option("--model", default="demo", metavar="NOM", help="demo (par défaut), human, recorded.")
@click.argument("module", metavar="MODULE")
@click.argument("arguments", metavar="[ARGUMENT]…", nargs=-1)
def run(model: str, module: str, arguments: tuple[str, ...]) -> None:
    """Comme `python -m MODULE`, ou `adk`, mais une doublure remplace le modèle."""
    from lessons.atelier.standin import NOTICES, instead, stand_in

    if model not in NOTICES:
        raise VitrineError(f"« {model} » n'est pas une doublure : {', '.join(NOTICES)}.")
    module = "google.adk.cli.__main__" if module == "adk" else module
    try:
        found = find_spec(module)
    except (ImportError, ValueError):
        found = None
    if found is None or found.submodule_search_locations is not None:
        raise VitrineError(f"« {module} » n'est pas un module, comme {DEFAULT}.agent.")
    click.echo(NOTICES[model], err=True)
    sys.argv[1:] = arguments
    with instead(stand_in(model)):
        runpy.run_module(module, run_name="__main__", alter_sys=True)


@atelier.command(cls=Command)
@folder_option
def replay(name: str) -> None:
    """Compte les réponses fausses d'un vrai modèle que votre programme laisse voir."""
    from lessons.atelier.replay import replay, report
    from lessons.atelier.standin import NOTICES

    with opened(name) as folder:
        require(folder, 2)
        try:
            outcomes = replay(Program(folder.path, folder.shops))
        except Exception as error:
            raise VitrineError(folder.explain(error)) from error
    click.echo("\n".join([NOTICES["recorded"], *report(outcomes)]))


if __name__ == "__main__":
    launch(atelier, "lessons.atelier")
