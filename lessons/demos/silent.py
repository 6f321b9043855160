"""Leçon 13 : huit requêtes qui s'exécutent sans erreur, sur une base qui se vérifie de tête."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from lessons.tools.program import launch
from vitrine.cli.program import Command
from vitrine.guard import Guard, Policy

EXPORT = """
CREATE TABLE factures (id INTEGER PRIMARY KEY, jour TEXT, montant TEXT, note INTEGER);
INSERT INTO factures VALUES
    (1, '28/02/2025', '1 200,00', 4),
    (2, '14/03/2025', '300,00', ''),
    (3, '25/03/2025', '50,00', 5);

CREATE TABLE paiements (facture_id INTEGER, recu_le TEXT, moyen TEXT);
INSERT INTO paiements VALUES
    (1, '2025-03-03 09:30:00', 'chèque'),
    (1, '2025-03-17 14:00:00', 'carte'),
    (2, '2025-03-31 11:00:00', NULL),
    (NULL, '2025-04-02 10:15:00', 'carte');
"""
POLICY = Policy.model_validate(
    {"tables": {"factures": {"columns": "*"}, "paiements": {"columns": "*"}}}
)
# La requête est juste : c'est l'écriture des données qui la trahit.
MISREAD = {
    "Combien avons-nous facturé ?": "SELECT sum(montant) FROM factures",
    "De quand date la dernière facture ?": "SELECT max(jour) FROM factures",
    "Quelle est la note moyenne ?": "SELECT avg(note) FROM factures",
}
# La requête est fausse, même sur des données propres.
CARELESS = {
    "Que pèsent les factures qui ont reçu un paiement ?": (
        "SELECT sum(f.montant) FROM factures f JOIN paiements p ON p.facture_id = f.id"
    ),
    "Quel pourcentage des factures a une note ?": (
        "SELECT count(note) / count(*) * 100 FROM factures"
    ),
    "Combien de paiements en mars ?": (
        "SELECT count(*) FROM paiements WHERE recu_le BETWEEN '2025-03-01' AND '2025-03-31'"
    ),
    "Combien de factures n'ont reçu aucun paiement ?": (
        "SELECT count(*) FROM factures WHERE id NOT IN (SELECT facture_id FROM paiements)"
    ),
    "Combien de paiements ne sont pas notés « chèque » ?": (
        "SELECT count(*) FROM paiements WHERE moyen <> 'chèque'"
    ),
}


@click.command(cls=Command)
def main() -> None:
    """Passe huit requêtes au garde-fou de Vitrine. Aucun modèle n'intervient."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "export.db")
        with closing(sqlite3.connect(path)) as db:
            db.executescript(EXPORT)
            stored = {sql: db.execute(sql).fetchone()[0] for sql in MISREAD.values()}
        with Guard(path, POLICY) as guard:
            for number, (question, sql) in enumerate((MISREAD | CARELESS).items(), 1):
                reply = guard.execute(sql)
                print(f"{number}. {question}\n   {sql}")
                if sql in stored:
                    print(f"   -> sur le fichier : {stored[sql]} ; en vitrine :", *reply["rows"][0])
                else:
                    print("   ->", *reply["rows"][0], "(suspect)" * ("suspect" in reply))
                    for line in reply.get("message", "").splitlines()[1:]:
                        print(f"   {line}")


if __name__ == "__main__":
    launch(main, "lessons.demos.silent")
