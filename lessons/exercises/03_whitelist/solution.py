"""Exercice 3 : une liste blanche.

Écrivez `check`, qui lit une requête avec sqlglot et dit pourquoi il faut la refuser.
Pour vérifier : pytest lessons/exercises/03_whitelist
"""

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError


def check(sql: str, tables: set[str]) -> str | None:
    """La raison de refuser `sql`, ou None si c'est une seule lecture, limitée à `tables`."""
    # À vous : 1. sqlglot.parse(sql, read="sqlite") rend un arbre par instruction (ou None,
    # si elle est vide), et lève SqlglotError sur un texte qu'il ne comprend pas.
    # 2. Une lecture est un arbre de type exp.Query.
    # 3. arbre.find_all(exp.Table) trouve toutes les tables ; chacune a un attribut `name`.
    try:
        trees = [tree for tree in sqlglot.parse(sql, read="sqlite") if tree]
    except SqlglotError:
        return "Cette requête est illisible."
    if len(trees) != 1 or not isinstance(trees[0], exp.Query):
        return "Envoyez un seul SELECT."
    for table in trees[0].find_all(exp.Table):
        if table.name.lower() not in tables:
            return f"La table {table.name} n'existe pas."
    return None
    # Fin de votre code.
