"""Ce que coûte la recherche des valeurs, sur une table d'un million de lignes.

    python benchmarks/value_search.py [--rows N]

Presque tous les noms sont distincts. Chaque question en cite un, en minuscules et avec une faute.
"""

import argparse
import gc
import random
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from vitrine.guard import Guard, Policy
from vitrine.instruction import build_prompt

PROMPTS_PER_QUESTION = 4  # deux appels au modèle, et pour chacun l'instruction puis les repères
dice = random.Random(0)


def word(syllables: int) -> str:
    letters = (dice.choice("bcdfglmnprstvz") + dice.choice("aeiouéè") for _ in range(syllables))
    return "".join(letters).capitalize()


def misspelt(name: str) -> str:
    place = dice.randrange(name.index(" ") + 1, len(name))
    return (name[:place] + name[place + 1 :]).lower()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    first_names, towns = [word(3) for _ in range(500)], [word(4) for _ in range(5_000)]
    rows = [
        (f"{dice.choice(first_names)} {word(4)}", dice.choice(towns))
        for _ in range(parser.parse_args().rows)
    ]
    with tempfile.TemporaryDirectory() as folder:
        with closing(sqlite3.connect(Path(folder, "big.db"))) as db, db:
            db.execute("CREATE TABLE clients (id INTEGER PRIMARY KEY, nom TEXT, ville TEXT)")
            db.executemany("INSERT INTO clients (nom, ville) VALUES (?, ?)", rows)
        with Guard(Path(folder, "big.db"), Policy.allow_all()) as guard:
            guard.execute("SELECT 1")
            start = time.process_time()
            tables = guard.describe()
            gc.collect()  # le ramasse-miettes relit une fois l'index neuf : on le compte ici
            print(f"Index, construit une fois : {time.process_time() - start:.1f} s")
    found, times = 0, []
    for name, town in dice.sample(rows, 100):
        question = f"Combien de factures impayées pour {misspelt(name)}, qui habite {town} ?"
        start = time.process_time()
        for _ in range(PROMPTS_PER_QUESTION):
            prompt = build_prompt(tables, guard.policy, question)
        times.append(1000 * (time.process_time() - start))
        found += {name, town} <= prompt.values
    print(
        f"Par question : {statistics.median(times):.0f} ms (médiane), {max(times):.0f} ms au plus"
    )
    print(f"Nom et ville retrouvés : {found} fois sur 100")


if __name__ == "__main__":
    main()
