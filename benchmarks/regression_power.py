"""Les fausses alarmes et la puissance de `vitrine compare`, par simulation.

    python benchmarks/regression_power.py [--trials 2000]

Aucun modèle n'intervient : chaque essai est un tirage au sort, de probabilité connue, et les
résultats passent par le vrai `compare_runs`.
"""

import argparse
import random
from collections.abc import Sequence
from functools import cache

from vitrine.evaluation.compare import compare_runs
from vitrine.evaluation.results import Results, Run

# La probabilité de réussite de quatorze cas. Le quinzième est celui que l'on fait chuter.
PROFILES = {
    "tous à 100 %": [1.0] * 14,
    "tous à 90 %": [0.9] * 14,
    "tous à 70 %": [0.7] * 14,
    "tous à 50 %": [0.5] * 14,
    "la plupart sûrs": [1.0] * 9 + [0.9, 0.8, 0.6, 0.3, 0.0],
    "étalés de 5 à 95 %": [0.05 + 0.9 * step / 13 for step in range(14)],
}


@cache
def _run(case: int, repeat: int, passed: bool) -> Run:
    verdict = "passed" if passed else "failed"
    return Run(case=f"cas_{case}", model="tirage", repeat=repeat, verdict=verdict, simulated=True)


def draw(rates: Sequence[float], repeats: int, rng: random.Random) -> Results:
    """Une évaluation tirée au sort."""
    runs = [
        _run(case, repeat, rng.random() < rate)
        for case, rate in enumerate(rates)
        for repeat in range(1, repeats + 1)
    ]
    return Results(runs=runs)


def alarm_rate(
    before: Sequence[float], after: Sequence[float], trials: int, repeats: int = 10
) -> float:
    """La part des comparaisons qui concluent à une régression."""
    rng = random.Random(0)
    alarms = sum(
        compare_runs(draw(before, repeats, rng), draw(after, repeats, rng)).regression
        for _ in range(trials)
    )
    return alarms / trials


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=2000, help="comparaisons par mesure")
    trials = parser.parse_args().trials
    print(f"15 cas, 10 répétitions, {trials} comparaisons simulées par mesure.\n")
    print("| Profil | Fausses alarmes | Un cas de 100 à 20 % | Tous les cas, 15 points de moins |")
    print("|---|---|---|---|")
    holds = True
    for name, others in PROFILES.items():
        steady = [*others, others[-1]]
        false_alarms = alarm_rate(steady, steady, trials)
        one = alarm_rate([*others, 1.0], [*others, 0.2], trials)
        spread = alarm_rate(steady, [max(0, rate - 0.15) for rate in steady], trials)
        cells = [f"{100 * rate:.1f} %".replace(".", ",") for rate in (false_alarms, one, spread)]
        print(f"| {name} | {' | '.join(cells)} |")
        holds = holds and false_alarms <= 0.05 and one >= 0.8
    verdict = "oui" if holds else "NON"
    print(f"\nAu plus 5 % de fausses alarmes, au moins 80 % de chutes vues : {verdict}.")
    return 0 if holds else 1


if __name__ == "__main__":
    raise SystemExit(main())
