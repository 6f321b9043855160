"""Le garde-fou accepte-t-il du SQL légitime qu'il n'a jamais vu, et rend-il les bonnes lignes ?

    python benchmarks/public_queries.py DOSSIER

DOSSIER contient spider/ et bird/. Chacun a un gold.jsonl (une ligne {"db", "sql"} par requête de
référence) et ses bases dans databases/<db>.sqlite. Les lignes sont comparées, dans l'ordre, à
celles de SQLite seul. Chaque requête jugée suspecte est affichée : reste à la lire, car une
référence peut être fausse.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

from vitrine.errors import VitrineError
from vitrine.guard import Guard, Policy
from vitrine.guard.source import open_source
from vitrine.storage import read_text


def check(folder: Path) -> Counter[str]:
    queries = defaultdict(list)
    for line in read_text(folder / "gold.jsonl").splitlines():
        record = json.loads(line)
        queries[folder / "databases" / f"{record['db']}.sqlite"].append(record["sql"])
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        for db, texts in queries.items():
            guard = stack.enter_context(Guard(db, Policy.allow_all()))
            plain = stack.enter_context(closing(open_source(db)))
            for sql in texts:
                expected = [list(row) for row in plain.execute(sql)]
                shown, whole = guard.execute(sql), guard.execute_whole(sql)
                accepted = shown["status"] == whole["status"] == "ok"
                start = expected[: len(shown["rows"])] if shown.get("truncated") else expected
                same = accepted and whole["rows"] == expected and shown["rows"] == start
                counts.update(total=1, accepted=accepted, same=same, filled=bool(expected))
                if shown.get("suspect"):
                    counts.update(suspect=1)
                    print(f"{db.stem} : {sql}", *shown["message"].splitlines()[1:], sep="\n  ")
                if not same:
                    print(f"{db.stem} : {sql}\n  {whole.get('message', 'autres lignes')}")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description="Passe Spider et BIRD au garde-fou.")
    parser.add_argument("folder", type=Path, help="le dossier qui contient spider/ et bird/")
    folder = parser.parse_args().folder
    try:
        results = {name: check(folder / name) for name in ("spider", "bird")}
    except VitrineError as error:
        print(error, file=sys.stderr)
        return 2
    results["total"] = total = sum(results.values(), Counter())
    for name, counts in results.items():
        print(
            f"{name} : {counts['total']} requêtes, {counts['accepted']} acceptées, "
            f"{counts['same']} aux mêmes lignes que SQLite seul "
            f"({counts['filled']} rendent au moins une ligne), {counts['suspect']} suspectes"
        )
    return 0 if total["same"] == total["total"] > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
