"""Exercice 4 : un autorisateur.

Écrivez `install_authorizer`. Dans `visible`, les noms sont en minuscules :
{"clients": ["id", "nom"]} ne laisse lire que ces deux colonnes de cette table.
Pour vérifier : pytest lessons/exercises/04_authorizer
"""

import sqlite3

from vitrine.guard.authorizer import FUNCTIONS


def install_authorizer(connection: sqlite3.Connection, visible: dict[str, list[str]]) -> None:
    """Ne laisse à `connection` que la lecture de `visible` et les fonctions de FUNCTIONS."""

    # À vous : 1. Écrivez authorize(action, first, second, *_), qui rend sqlite3.SQLITE_OK
    # ou sqlite3.SQLITE_DENY, et confiez-la à connection.set_authorizer.
    # 2. Pour sqlite3.SQLITE_READ, first est la table et second la colonne ("" pour count(*)).
    # 3. Pour sqlite3.SQLITE_FUNCTION, second est le nom de la fonction.
    # 4. Permettez aussi SQLITE_SELECT et SQLITE_RECURSIVE, et rien d'autre.
    raise NotImplementedError
    # Fin de votre code.
