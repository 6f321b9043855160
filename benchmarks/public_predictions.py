"""`compare_results` face à l'évaluateur officiel de Spider, sur des prédictions publiées.

    python benchmarks/public_predictions.py DOSSIER

DOSSIER contient `spider/predictions.jsonl` et `spider/databases/`. Chaque ligne porte `db`,
`gold`, `pred`, `ordered` et `official`, le verdict de l'évaluateur de Spider.
"""

import argparse
import json
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from vitrine.evaluation import compare_results
from vitrine.guard.source import open_source


def classify(entry: dict[str, Any], databases: Path) -> str:
    with closing(open_source(databases / f"{entry['db']}.sqlite")) as db:
        gold = db.execute(entry["gold"])
        order_by = range(len(gold.description)) if entry["ordered"] else None
        expected = gold.fetchall()
        try:
            result = compare_results(expected, db.execute(entry["pred"]).fetchall(), order_by)
        except sqlite3.Error:
            result = None
    accepted = bool(result and result.ok)
    if accepted == entry["official"]:
        return "acceptées par les deux" if accepted else "refusées par les deux"
    if result and result.extra_columns:
        return "acceptées ici seulement, pour des colonnes en plus"
    print(f"Désaccord sur {entry['db']} :\n  {entry['gold']}\n  {entry['pred']}\n  {result}")
    return "désaccords"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    spider = parser.parse_args().folder / "spider"
    if not (spider / "predictions.jsonl").is_file():
        parser.exit(2, f"{spider / 'predictions.jsonl'} : fichier introuvable.\n")
    lines = (spider / "predictions.jsonl").read_text("utf-8").splitlines()
    graded = [entry for entry in map(json.loads, lines) if entry["official"] is not None]
    counts = Counter({"désaccords": 0})
    counts.update(classify(entry, spider / "databases") for entry in graded)
    print(f"{len(graded)} prédictions notées")
    for label, count in counts.most_common():
        print(f"{count:6} {label}")
    return 1 if counts["désaccords"] or not graded else 0


if __name__ == "__main__":
    raise SystemExit(main())
