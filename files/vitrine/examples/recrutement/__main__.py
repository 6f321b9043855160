"""`python -m vitrine.examples.recrutement cv.db` écrit la base, pour l'explorer à la main."""

import sqlite3
from pathlib import Path

import click

from vitrine.examples.recrutement import choose_records
from vitrine.examples.recrutement.recruiter import generate


@click.command()
@click.argument("file", metavar="FICHIER", type=Path)
@click.help_option(help="Affiche cette aide.")
def main(file: Path) -> None:
    """Écrit les CV et leurs variantes dans FICHIER, qui ne doit pas déjà exister."""
    try:
        if file.exists():
            raise FileExistsError
        generate(file, choose_records())
    except (OSError, sqlite3.Error) as error:
        click.echo(f"Erreur : {file} existe déjà, ou l'on ne peut pas y écrire.", err=True)
        raise SystemExit(2) from error
    click.echo(f"Base écrite dans {file}.")


if __name__ == "__main__":
    main()
