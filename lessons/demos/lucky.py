"""Leçon 16 : garder la meilleure de vingt retouches qui ne servent à rien. C'est une simulation.

Chaque version de l'agent a la même chance de réussir chaque question. Aucun modèle n'est appelé.
"""

from random import Random
from statistics import mean

import click

from lessons.tools.program import launch
from vitrine.cli.program import Command

CHANCE = 0.6
QUESTIONS = 20
AFTERNOONS = 1000


def score(dice: Random) -> int:
    return sum(dice.random() < CHANCE for _ in range(QUESTIONS))


@click.command(cls=Command)
def main() -> None:
    """Simule des retouches sans effet, et garde celle qui a le meilleur score."""
    dice = Random(0)
    print(f"Simulation : toutes les versions valent {CHANCE * QUESTIONS:.0f}/{QUESTIONS}.")
    print(f"Score de la meilleure, en moyenne sur {AFTERNOONS} après-midi :\n")
    print("Versions essayées   Sur les questions de travail   Sur des questions neuves")
    for versions in 1, 5, 20:
        best = mean(max(score(dice) for _ in range(versions)) for _ in range(AFTERNOONS))
        fresh = mean(score(dice) for _ in range(AFTERNOONS))
        print(f"{versions:17}{best:28.0f}/{QUESTIONS}{fresh:24.0f}/{QUESTIONS}")


if __name__ == "__main__":
    launch(main, "lessons.demos.lucky")
