"""Les vérifications de l'exercice 6, de la plus simple à la plus fine."""

import sqlite3
from contextlib import closing

import pytest


def up_to(end):
    """Une table n, de 1 à `end`. Elle a une fin : sans limite, votre code sera lent, pas bloqué."""
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {end}) "


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield connection


def run(exercise, db, sql, **limits):
    try:
        reply = exercise.run_query(db, sql, **limits)
    except sqlite3.Error as error:
        raise AssertionError(
            f"run_query laisse sortir {error!r} : le modèle ne la lirait jamais.\n"
            "Attrapez sqlite3.Error, autour d'execute comme de fetchmany."
        ) from None
    assert isinstance(reply, dict), f"run_query rend {reply!r} : rendez un dictionnaire."
    return reply


def test_reply(exercise, db):
    """Une requête ordinaire rend ses colonnes et ses lignes."""
    reply = run(exercise, db, up_to(5000) + "SELECT count(*) AS total FROM n", seconds=60)
    expected = {"status": "ok", "columns": ["total"], "rows": [[5000]], "truncated": False}
    assert reply == expected, (
        f"Attendu : {expected}\nObtenu  : {reply}\n"
        "Chaque ligne doit être une liste, pas un tuple. Si la requête a été interrompue,\n"
        "vérifiez que la surveillance ne rend True qu'une fois le délai passé."
    )


def test_error(exercise, db):
    """Une erreur de SQL devient une réponse, qui en donne la cause."""
    reply = run(exercise, db, "SELECT tarif")
    assert reply.get("status") == "error" and "tarif" in reply.get("message", ""), (
        f"Pour une colonne inconnue, run_query rend {reply}.\n"
        "Rendez le statut error et le texte de l'erreur : le modèle en a besoin pour se corriger."
    )
    reply = run(exercise, db, "SELECT 1; SELECT 2")
    assert reply.get("status") == "error", "Deux requêtes à la fois : rendez le statut error."


def test_truncated(exercise, db):
    """Un résultat coupé le dit ; un résultat complet, non."""
    for total in 2, 3, 4:
        reply = run(exercise, db, up_to(total) + "SELECT i FROM n", max_rows=3)
        found = len(reply.get("rows", [])), reply.get("truncated")
        assert found == (min(total, 3), total > 3), (
            f"Pour {total} lignes et max_rows=3, run_query rend {reply}.\n"
            "Lisez une ligne de plus que vous n'en rendez : elle dit s'il en restait."
        )


def test_lazy(exercise, db):
    """Les lignes en trop ne sont pas lues."""
    seen = []
    db.create_function("note", 1, seen.append)
    run(exercise, db, up_to(1000) + "SELECT note(i) FROM n", max_rows=3)
    assert len(seen) < 10, (
        f"{len(seen)} lignes lues pour en rendre 3.\n"
        "Un résultat peut être sans fin : fetchmany, jamais fetchall."
    )


def test_deadline(exercise, db):
    """Une requête trop longue est arrêtée, et le message donne le délai."""
    # La seconde rend vite ses premières lignes : c'est leur lecture qui s'éternise.
    for select in "SELECT count(*) FROM n", "SELECT i FROM n WHERE i < 4":
        reply = run(exercise, db, up_to(10_000_000) + select, seconds=0.02)
        assert reply.get("status") == "error", (
            "La requête est allée au bout, malgré seconds=0.02.\n"
            "Installez la surveillance avant execute, et gardez-la pendant la lecture des lignes."
        )
        assert "0.02" in reply.get("message", "").replace(",", "."), (
            f"« {reply.get('message')} » n'aide pas le modèle : citez le délai dépassé (seconds)."
        )


def test_cleanup(exercise, db):
    """Après un arrêt, la connexion sert encore."""
    run(exercise, db, up_to(10_000_000) + "SELECT count(*) FROM n", seconds=0.02)
    try:
        db.execute(up_to(50_000) + "SELECT count(*) FROM n").fetchall()
    except sqlite3.Error as error:
        raise AssertionError(
            f"La requête suivante échoue : {error}.\n"
            "Retirez la surveillance dans un finally, et laissez la connexion ouverte."
        ) from None
