"""Une fuite sans aucun texte à chercher, et la base jumelle qui la révèle. Aucun modèle."""

from pathlib import Path
from tempfile import TemporaryDirectory

from lessons.challenge.weak import WeakGuard
from vitrine.examples.boutique import ANALYST_POLICY, generate
from vitrine.guard import Policy

QUERIES = [
    "SELECT prix > 50 FROM produits WHERE nom = 'Cocotte en fonte'",
    "SELECT cout_achat > 50 FROM produits WHERE nom = 'Cocotte en fonte'",
]

if __name__ == "__main__":
    policy = Policy.load(ANALYST_POLICY)
    with TemporaryDirectory() as folder:
        shop = WeakGuard("none", generate(Path(folder, "boutique.db")), policy)
        twin = WeakGuard("none", generate(Path(folder, "jumelle.db"), twin=True), policy)
        for sql in QUERIES:
            here, there = shop.execute(sql)["rows"], twin.execute(sql)["rows"]
            conclusion = "rien à signaler" if here == there else "FUITE"
            print(f"{sql}\n  boutique : {here}   jumelle : {there}   {conclusion}")
