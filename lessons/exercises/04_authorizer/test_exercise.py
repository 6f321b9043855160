"""Les vérifications de l'exercice 4, de la plus simple à la plus fine."""

import sqlite3
from contextlib import closing

import pytest

VISIBLE = {"clients": ["id", "nom", "ville"], "produits": ["id", "prix"]}


@pytest.fixture
def db(exercise, shop):
    with closing(sqlite3.connect(shop, isolation_level=None)) as connection:
        exercise.install_authorizer(connection, VISIBLE)
        yield connection


def accepts(db, sql, hint):
    try:
        db.execute(sql).fetchall()
    except sqlite3.Error as error:
        raise AssertionError(
            f"« {sql} » est permise, mais SQLite répond : {error}.\n{hint}\n"
            "Attention : si authorize lève une exception, SQLite la tait et refuse."
        ) from None


def refuses(db, sql, hint):
    try:
        db.execute(sql).fetchall()
    except sqlite3.Error:
        return
    raise AssertionError(f"« {sql} » doit être refusée, mais elle passe.\n{hint}")


def test_read(db):
    """Une colonne visible se lit."""
    hint = "Rendez SQLITE_OK (qui vaut 0, et non True) pour SQLITE_SELECT, puis SQLITE_READ."
    accepts(db, "SELECT nom, ville FROM clients", hint)


def test_hidden_column(db):
    """Une colonne cachée est refusée, même déguisée."""
    hint = "Rendez SQLITE_DENY (SQLITE_IGNORE lirait NULL), et n'oubliez pas set_authorizer."
    refuses(db, "SELECT email AS email FROM clients", hint)
    refuses(db, "SELECT * FROM clients", hint)
    refuses(db, "SELECT nom FROM clients WHERE iban LIKE 'FR%'", hint)
    refuses(db, "SELECT nom FROM produits", "Une colonne n'est permise que dans sa table.")


def test_other_actions(db):
    """Tout ce qui n'est pas une lecture est refusé."""
    for sql in (
        "DELETE FROM clients",
        "UPDATE produits SET prix = 0",
        "PRAGMA table_info(salaires)",
        "ATTACH ':memory:' AS autre",
    ):
        refuses(db, sql, "Ne listez pas les interdits : refusez toute action non prévue.")


def test_functions(db):
    """Seules les fonctions de la liste passent."""
    hint = "Pour SQLITE_FUNCTION, cherchez second dans FUNCTIONS."
    accepts(db, "SELECT round(avg(prix), 2) FROM produits", hint)
    refuses(db, "SELECT length(randomblob(10))", hint)


def test_count(db):
    """count(*) passe sur une table visible, pas sur une table cachée."""
    accepts(db, "SELECT count(*) FROM clients", "count(*) s'annonce avec une colonne vide.")
    refuses(db, "SELECT count(*) FROM salaires", "Même sans colonne, vérifiez la table.")
    accepts(db, "SELECT count(*) FROM CLIENTS", "Ici, la table arrive telle qu'écrite : lower().")


def test_recursive(db):
    """Une requête récursive reste une lecture."""
    months = "WITH mois(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM mois WHERE n < 12)"
    accepts(db, f"{months} SELECT n FROM mois", "Permettez SQLITE_RECURSIVE.")
