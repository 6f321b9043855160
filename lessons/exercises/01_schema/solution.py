"""Exercice 1 : décrire une base à un modèle.

Écrivez `describe`, qui rend une ligne par table : categories(id INTEGER, nom TEXT)
Pour vérifier : pytest lessons/exercises/01_schema
"""

import sqlite3


def describe(connection: sqlite3.Connection) -> str:
    """Les tables de la base, une par ligne, avec le nom et le type de leurs colonnes."""
    # À vous : 1. SELECT name FROM sqlite_master WHERE type = 'table' liste les tables.
    # Celles dont le nom commence par sqlite_ appartiennent à SQLite : sautez-les.
    # 2. connection.execute("SELECT name, type FROM pragma_table_info(?)", (table,))
    # rend un couple (nom, type) par colonne.
    lines = []
    for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
        if table.startswith("sqlite_"):
            continue
        columns = connection.execute("SELECT name, type FROM pragma_table_info(?)", (table,))
        details = ", ".join(f"{name} {kind}" for name, kind in columns)
        lines.append(f"{table}({details})")
    return "\n".join(lines)
    # Fin de votre code.
