"""Leçon 11 : dix évaluations d'un agent qui ne change pas. L'agent est un dé."""

import random

import click

from lessons.tools.program import launch
from vitrine.cli.program import Command
from vitrine.evaluation.statistics import wilson

TRUE_RATE, QUESTIONS = 0.8, 15


@click.command(cls=Command)
def main() -> None:
    """Note dix fois un dé qui réussit huit questions sur dix. Aucun modèle n'est mesuré."""
    dice = random.Random(1)  # changez cette graine pour obtenir dix autres journées
    print("Simulation : un dé, qui réussit chaque question 8 fois sur 10.")
    for day in range(1, 11):
        hits = sum(dice.random() < TRUE_RATE for _ in range(QUESTIONS))
        low, high = (round(100 * bound) for bound in wilson(hits, QUESTIONS))
        print(f"jour {day:2}   {'#' * hits:15}   {hits:2}/{QUESTIONS}   [{low}–{high} %]")


if __name__ == "__main__":
    launch(main, "lessons.demos.dice")
