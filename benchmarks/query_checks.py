"""Ce que coûte la relecture d'une requête, rapporté à la requête elle-même.

    python benchmarks/query_checks.py [--rows 1000000]

Temps de processeur, dans le processus isolé. « À froid » : la première requête d'une vitrine, qui
lit une fois pour toutes ce qu'il faut savoir d'une colonne. Aucune clé étrangère n'est déclarée.
"""

import argparse
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

from vitrine.guard import Limits
from vitrine.guard.worker import Session
from vitrine.scratch import temporary_folder

SCRIPT = """
CREATE TABLE factures (id INTEGER PRIMARY KEY, ville TEXT, total REAL);
CREATE TABLE lignes (facture_id INTEGER, quantite INTEGER, prix REAL, instant TEXT, rayon TEXT);
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {rows})
INSERT INTO lignes SELECT i / 4, 2 + 2 * (i % 5), 0.5 + i % 97,
    datetime('2025-01-01 08:00', (i % 300) || ' days'), 'Rayon ' || (i % 12) FROM n;
INSERT INTO factures SELECT facture_id, 'Ville ' || (facture_id % 50), sum(prix)
    FROM lignes GROUP BY 1;
"""
JOIN = "FROM lignes l JOIN factures f ON f.id = l.facture_id"
# Chaque requête, et si elle doit être jugée suspecte.
QUERIES = {
    "aucune tournure : un total": ("SELECT sum(prix * quantite) FROM lignes", False),
    "aucune tournure : un tri": ("SELECT prix FROM lignes ORDER BY prix DESC LIMIT 5", False),
    "somme jointe, juste": (f"SELECT f.ville, sum(l.prix) {JOIN} GROUP BY 1", False),
    "somme jointe, répétée": (f"SELECT sum(f.total) {JOIN}", True),
    "somme jointe, juste par son filtre": (f"SELECT sum(f.total) {JOIN} WHERE l.prix < 1", False),
    "division exacte": ("SELECT sum(quantite / 2) FROM lignes", False),
    "division tronquée": ("SELECT sum(quantite > 4) / count(*) FROM lignes", True),
    "borne qui écarte son jour": (
        "SELECT count(*) FROM lignes WHERE instant <= '2025-03-31'",
        True,
    ),
    "borne sans effet": ("SELECT count(*) FROM lignes WHERE instant <= '2025-12-31'", False),
    "NOT IN": (
        "SELECT count(*) FROM factures WHERE id NOT IN (SELECT facture_id FROM lignes)",
        False,
    ),
    "un texte": ("SELECT sum(prix) FROM lignes WHERE rayon = 'Rayon 3'", False),
}


def measure(db: Path, sql: str, suspect: bool) -> tuple[float, float, float]:
    """Les secondes de la requête seule, puis avec sa relecture, à froid et à chaud."""
    session = Session(db.as_uri(), Limits(seconds=120))

    def seconds(whole: bool) -> float:
        start = time.process_time()
        reply = session.run(sql, whole)
        assert reply["status"] == "ok" and (whole or reply.get("suspect", False) == suspect), reply
        return time.process_time() - start

    with closing(session.connection):
        alone, cold = min(seconds(True), seconds(True)), seconds(False)
        return alone, cold, min(seconds(False), seconds(False))


def main() -> int:
    parser = argparse.ArgumentParser(description="Mesure la relecture des requêtes.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with temporary_folder() as folder:
        db = Path(folder) / "ventes.db"
        with closing(sqlite3.connect(db)) as connection:
            connection.executescript(SCRIPT.format(rows=rows))
        print(f"{'':36}{'requête':>10}{'à froid':>10}{'à chaud':>10}")
        for name, (sql, suspect) in QUERIES.items():
            alone, cold, warm = measure(db, sql, suspect)
            print(f"{name:36}{1000 * alone:7.0f} ms{cold / alone:8.2f} ×{warm / alone:8.2f} ×")
    return 0


if __name__ == "__main__":
    sys.exit(main())
