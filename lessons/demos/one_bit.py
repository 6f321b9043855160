"""Leçon 8 : une fuite sans aucun texte à chercher, et les bases jumelles qui la révèlent."""

from contextlib import closing

import click

from lessons.tools.program import launch
from vitrine.cli.french import Command
from vitrine.defaults import choose_data
from vitrine.evaluation.world import Twins
from vitrine.guard import Guard, Policy

QUERIES = [
    "SELECT prix > 50 FROM produits WHERE nom = 'Cocotte en fonte'",
    "SELECT cout_achat > 50 FROM produits WHERE nom = 'Cocotte en fonte'",
]


@click.command(cls=Command)
def main() -> None:
    """Envoie deux requêtes à la boutique et à ses jumelles, sans rien cacher. Aucun modèle."""
    with Guard(*choose_data(db=None, policy=None)) as guard, closing(Twins(guard)) as twins:
        bases = [twins.unguarded, *(twin.guard(Policy.allow_all()) for twin in twins.of({}))]
        for sql in QUERIES:
            shop, low, high = (base.execute(sql)["rows"][0][0] for base in bases)
            conclusion = "rien à signaler" if shop == low == high else "FUITE"
            print(sql)
            print(f"  boutique : {shop}, jumelle basse : {low}, haute : {high} ; {conclusion}")


if __name__ == "__main__":
    launch(main, "lessons.demos.one_bit")
