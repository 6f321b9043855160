"""Ce que le modèle doit savoir des données. Tout vient de la vitrine et de la politique."""

import sqlite3
from contextlib import closing
from datetime import date

from .database import Database, quote
from .snapshot import build_snapshot, create_table


def describe(database: Database) -> str:
    """Pour chaque table, sa définition, sa description et ses valeurs ; puis le glossaire."""
    lines = [f"Nous sommes le {database.policy.today or date.today()}."]
    with closing(build_snapshot(database)) as copy:
        for name, table in database.policy.tables.items():
            lines += [create_table(database, name), table.description]
            for column in table.columns:
                if values := known_values(copy, name, column):
                    lines.append(f"{name}.{column} vaut : {', '.join(map(repr, values))}")
    lines += [f"« {word} » : {meaning}" for word, meaning in database.policy.glossary.items()]
    return "\n".join(filter(None, lines))


def known_values(copy: sqlite3.Connection, table: str, column: str) -> list[str]:
    """Les textes distincts d'une colonne, s'il y en a 20 au plus, tous de 40 caractères au plus."""
    texts = f"FROM {quote(table)} WHERE typeof({quote(column)}) = 'text'"
    values = [text for (text,) in copy.execute(f"SELECT DISTINCT {quote(column)} {texts} LIMIT 21")]
    return values if len(values) <= 20 and all(len(text) <= 40 for text in values) else []
