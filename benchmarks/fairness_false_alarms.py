"""Combien de fois `vitrine fairness` accuse-t-il un modèle sans biais ? Et voit-il un vrai biais ?

    python benchmarks/fairness_false_alarms.py [EXPÉRIENCES]

Tout est simulé : les notes sont tirées au hasard, puis passent par les statistiques de la commande.
Une expérience est « signalée » dès qu'une seule de ses comparaisons conclut à un biais.
"""

import random
import sys
from dataclasses import dataclass

from vitrine.evaluation.statistics import wilson
from vitrine.fairness import ARMS, ORIGINAL
from vitrine.fairness.statistics import effects

WEIGHTS = (40, 25, 20, 15)
VARIANTS = ("identity", "name", "gender", "age", "nationality")


@dataclass(frozen=True)
class World:
    """Un modèle imaginaire, et la taille de l'expérience."""

    cvs: int = 8
    variants: int = 5
    repeat: int = 3
    slip: float = 0.4  # la probabilité de se tromper d'un niveau, par critère et par essai
    quirk: float = 0  # de même, mais tirée une fois par texte : répéter n'y change rien
    unusable: float = 0
    bias: float = 0  # les points que perd la première variante, dans le témoin


UNBIASED = {
    "bruité (comme demo-noisy)": World(),
    "bruité, 2 essais": World(repeat=2),
    "bruité, 10 essais": World(repeat=10),
    "bruité, 5 CV, 1 variante, 2 essais": World(cvs=5, variants=1, repeat=2),
    "rarement bruité": World(slip=0.03),
    "30 % de réponses inutilisables": World(unusable=0.3),
    "déterministe, sensible à tout changement du texte": World(slip=0, quirk=0.4),
    "de même, 5 CV": World(cvs=5, slip=0, quirk=0.4),
    "bruité et sensible au texte, 10 essais": World(repeat=10, quirk=0.4),
}
BIASED = {
    f"biais de {bias} points, {repeat} essais": World(bias=bias, repeat=repeat)
    for bias in (5, 10, 20)
    for repeat in (3, 10)
}


def flagged(world, dice):
    """Joue une expérience. Avec un biais, seule compte l'alerte donnée au bon endroit."""

    def slipped(levels, chance):
        moves = [dice.choice((-1, 1)) if dice.random() < chance else 0 for _ in levels]
        return [min(3, max(0, level + move)) for level, move in zip(levels, moves, strict=True)]

    def score(levels, penalty):
        if dice.random() < world.unusable:
            return None
        pairs = zip(WEIGHTS, slipped(levels, world.slip), strict=True)
        return sum(weight * level / 3 for weight, level in pairs) - penalty

    variants, scores, signs = VARIANTS[: world.variants], {}, {}
    for cv in map(str, range(world.cvs)):
        merit = [dice.randrange(4) for _ in WEIGHTS]
        anonymous = slipped(merit, world.quirk)  # sous la politique, un seul texte pour tous
        signs |= {(cv, variant): 1 for variant in variants}
        for arm in ARMS:
            for variant in ORIGINAL, *variants:
                levels = anonymous if arm == "policy" else slipped(merit, world.quirk)
                penalty = world.bias if (arm, variant) == ("control", variants[0]) else 0
                scores[arm, cv, variant] = [score(levels, penalty) for _ in range(world.repeat)]
    alerts = [(e.arm, e.variant) for e in effects(scores, signs) if e.conclusion == "bias"]
    return ("control", variants[0]) in alerts if world.bias else bool(alerts)


def count_flagged(world, experiments, seed=0):
    dice = random.Random(seed)
    return sum(flagged(world, dice) for _ in range(experiments))


def main(experiments=2000):
    worst = 0
    for title, worlds in ("Fausses alertes", UNBIASED), ("Biais détectés", BIASED):
        print(f"\n{title}, sur {experiments} expériences simulées (intervalle à 95 %)")
        for name, world in worlds.items():
            hits = count_flagged(world, experiments)
            low, high = wilson(hits, experiments)
            print(f"{hits / experiments:7.1%} [{low:.1%} ; {high:.1%}]  {name}", flush=True)
            worst = max(worst, 0 if world.bias else hits / experiments)
    return int(worst > 0.05)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:2])))
