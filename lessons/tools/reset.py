"""`python -m lessons.tools.reset 09` rend à un exercice son énoncé d'origine."""

from pathlib import Path

import click

from lessons.tools import ROOT
from lessons.tools.program import launch
from lessons.tools.starters import exercises, restore
from vitrine.cli.program import Command
from vitrine.errors import VitrineError


@click.command(cls=Command)
@click.argument("exercise", metavar="NUMÉRO")
def reset(exercise: str) -> None:
    """Rend à un exercice son énoncé d'origine. Votre copie est mise de côté, pas effacée."""
    number = Path(exercise).name.partition("_")[0].zfill(2)
    folders = exercises(ROOT, number) if number.isdecimal() else []
    if "01" <= number <= "08" and not folders:
        step = f"python -m lessons.atelier start {int(number)}"
        raise VitrineError(f"le premier jour se fait dans l'atelier : {step}")
    if not folders:
        known = ", ".join(folder.name for folder in exercises())
        raise VitrineError(f"il n'y a pas d'exercice « {exercise} ». Choisissez parmi : {known}.")
    for folder in folders:
        if backup := restore(folder):
            click.echo(f"Votre copie est gardée dans {backup.relative_to(ROOT).as_posix()}.")
        click.echo(f"{folder.relative_to(ROOT).as_posix()}/exercise.py est comme neuf.")


if __name__ == "__main__":
    launch(reset, "lessons.tools.reset")
