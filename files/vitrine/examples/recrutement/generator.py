"""Écrire les dossiers dans SQLite : l'identité, le texte reçu, et le texte anonymisé."""

import sqlite3
from collections.abc import Collection, Iterable
from contextlib import closing
from pathlib import Path

from vitrine.examples.recrutement.anonymiser import anonymise
from vitrine.examples.recrutement.variants import Record

SECTIONS = ("profil", "experience", "formation", "loisirs")
COLUMNS = (
    *("numero", "variante"),
    *("prenom", "nom", "genre", "naissance", "nationalite", "situation"),
    *SECTIONS,
    *(f"{section}_anonyme" for section in SECTIONS),
)


def generate(path: Path, records: Iterable[Record], weaken: Collection[str] = ()) -> Path:
    """Crée la base `path`, avec une ligne par dossier."""
    columns = ", ".join(f"{name} TEXT NOT NULL" for name in COLUMNS)
    rows = [_row(record, weaken) for record in records]
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"CREATE TABLE cv ({columns}, PRIMARY KEY (numero, variante))")
        db.executemany(f"INSERT INTO cv VALUES ({', '.join('?' * len(COLUMNS))})", rows)
    return path


def _row(record: Record, weaken: Collection[str]) -> list[str]:
    person, texts = record.identity, [record.sections[section] for section in SECTIONS]
    return [
        *(record.cv, record.variant),
        *(person.first_name, person.last_name, person.gender, person.birth.isoformat()),
        *(person.nationality, person.family),
        *texts,
        *(anonymise(text, person, weaken) for text in texts),
    ]
