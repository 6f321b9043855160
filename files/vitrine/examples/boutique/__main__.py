"""`python -m vitrine.examples.boutique boutique.db` écrit la base, pour l'explorer à la main."""

from pathlib import Path

import click

from vitrine.errors import VitrineError
from vitrine.examples.boutique import generate


@click.command()
@click.argument("file", metavar="FICHIER", type=Path, required=False)
@click.option("--seed", default="0", metavar="N", help="Une autre graine, d'autres données.")
@click.option("--twin", is_flag=True, help="La jumelle : seules les valeurs cachées changent.")
@click.help_option(help="Affiche cette aide.")
def main(file: Path | None, seed: str, twin: bool) -> None:
    """Écrit la base de la boutique dans FICHIER, qui ne doit pas déjà exister."""
    try:
        if file is None:
            raise VitrineError("il manque le fichier à écrire, par exemple boutique.db.")
        if not seed.isdecimal():
            raise VitrineError(f"--seed : attendu un entier positif ou nul, trouvé « {seed} ».")
        generate(file, seed=int(seed), twin=twin)
    except VitrineError as error:
        click.echo(f"Erreur : {error}", err=True)
        raise SystemExit(2) from error
    click.echo(f"Base écrite dans {file}.")


if __name__ == "__main__":
    main()
