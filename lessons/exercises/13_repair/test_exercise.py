"""Les vérifications de l'exercice 13. Les nombres attendus sont calculés en Python, sans SQL."""

import sqlite3
from contextlib import closing
from datetime import date
from statistics import mean

import pytest

from vitrine.examples.boutique import generate
from vitrine.text import plain

# Une requête réparée doit rester juste quand les données changent.
LATER = """
    UPDATE produits SET prix = prix + 10, stock = stock + 1;
    DELETE FROM avis WHERE produit_id = 2;
    UPDATE avis SET commentaire = 'La livraison a traîné.' WHERE id <= 5;
    INSERT INTO commandes (client_id, date_commande, statut, date_livraison) VALUES
        (1, '2025-12-01', 'livrée', '2026-01-14'), (1, '2026-01-01', 'expédiée', NULL);
"""


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    path = generate(tmp_path_factory.mktemp("boutique") / "boutique.db")
    with closing(sqlite3.connect(path)) as now, closing(sqlite3.connect(":memory:")) as later:
        now.backup(later)
        later.executescript(LATER)
        for db in now, later:
            db.create_function("unaccent", 1, lambda text: text and plain(text))
            db.execute("PRAGMA query_only = ON")
        yield now, later


def column(db, table, name):
    return [value for (value,) in db.execute(f"SELECT {name} FROM {table}")]


def number(db, sql):
    assert isinstance(sql, str), "La fonction doit rendre le texte de la requête."
    try:
        rows = db.execute(sql).fetchall()
    except sqlite3.Error as error:
        raise AssertionError(f"SQLite n'exécute pas cette requête : {error}") from None
    assert len(rows) == 1 and len(rows[0]) == 1, "La requête doit rendre un seul nombre."
    return rows[0][0]


def answers(shops, sql, truth, hint):
    now, later = shops
    found, wanted = number(now, sql), truth(now)
    assert found == pytest.approx(wanted, abs=0.006), (
        f"La requête rend {found} au lieu de {round(wanted, 2)}.\n{hint}"
    )
    assert number(later, sql) == pytest.approx(truth(later), abs=0.006), (
        f"Juste par hasard : quand les données changent, la requête se trompe.\n{hint}"
    )


def test_share(exercise, shops):
    """share_of_dear_products répond à sa question."""
    answers(
        shops,
        exercise.share_of_dear_products(),
        lambda db: 100 * mean(price > 50 for price in column(db, "produits", "prix")),
        "Le robot pâtissier coûte 304 €. Calculez l'expression morceau par morceau.",
    )


def test_average(exercise, shops):
    """reviews_per_product répond à sa question."""
    answers(
        shops,
        exercise.reviews_per_product(),
        lambda db: len(column(db, "avis", "id")) / len(column(db, "produits", "id")),
        "Multipliez ce nombre par celui des produits : retrouvez-vous celui des avis ?",
    )


def test_reviews(exercise, shops):
    """reviews_not_about_delivery répond à sa question."""
    answers(
        shops,
        exercise.reviews_not_about_delivery(),
        lambda db: sum("livraison" not in (t or "") for t in column(db, "avis", "commentaire")),
        "Comptez aussi les avis qui contiennent le mot : les deux nombres font-ils le total ?",
    )


def test_last_month(exercise, shops):
    """orders_last_month répond à sa question."""
    answers(
        shops,
        exercise.orders_last_month(),
        lambda db: sum(day[:7] == "2025-12" for day in column(db, "commandes", "date_commande")),
        "Listez les dates que votre filtre retient.",
    )


def test_delay(exercise, shops):
    """days_to_deliver répond à sa question."""

    def truth(db):
        days = db.execute("SELECT date_commande, date_livraison FROM commandes")
        return mean((date.fromisoformat(b) - date.fromisoformat(a)).days for a, b in days if b)

    hint = "Quel est le plus petit délai, ainsi calculé ? Regardez cette commande."
    answers(shops, exercise.days_to_deliver(), truth, hint)


def test_stock(exercise, shops):
    """stock_of_reviewed_products répond à sa question."""

    def truth(db):
        reviewed = set(column(db, "avis", "produit_id"))
        products = db.execute("SELECT id, stock FROM produits")
        return sum(stock for product, stock in products if product in reviewed)

    hint = "Comparez au stock de toute la boutique. Que représente une ligne, avant la somme ?"
    answers(shops, exercise.stock_of_reviewed_products(), truth, hint)
