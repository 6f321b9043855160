"""Les vérifications de l'exercice 15 : ce que voient deux livreurs, face à la vraie base."""

import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from vitrine.errors import VitrineError
from vitrine.examples.boutique import HIDDEN
from vitrine.guard import Guard, Policy

CLIENTS = "SELECT id FROM clients WHERE ville = :ville"
ORDERS = f"SELECT id FROM commandes WHERE statut <> 'annulée' AND client_id IN ({CLIENTS})"


@pytest.fixture
def guard(exercise, shop):
    Path("POLICY").write_text(exercise.POLICY, encoding="utf-8")
    try:
        opened = Guard(shop, Policy.load("POLICY"))
    except VitrineError as error:
        raise AssertionError(str(error)) from None
    with opened:
        yield opened


def shows(guard, table, columns, wanted_sql, hint):
    for state in {"ville": "Lyon"}, {"ville": "Nîmes"}:
        reply = guard.execute_whole(f"SELECT {columns} FROM {table}", state)
        assert reply["status"] == "ok", f"Le livreur a besoin de {table}. {reply['message']}"
        with closing(sqlite3.connect(guard.db)) as source:
            wanted = Counter(source.execute(wanted_sql, state))
        seen = Counter(map(tuple, reply["rows"]))
        assert seen == wanted, (
            f"Dans {table}, le livreur de {state['ville']} a {(seen - wanted).total()} ligne(s) en "
            f"trop, et il lui en manque {(wanted - seen).total()}.\n{hint}"
        )


def test_clients(guard):
    """Un livreur voit les clients de sa ville."""
    shows(guard, "clients", "id", CLIENTS, "Le filtre doit lire l'état.")


def test_orders(guard):
    """Il voit les commandes qu'il livre, et elles seules."""
    shows(guard, "commandes", "id", ORDERS, "La gérante a posé deux conditions.")


def test_lines(guard):
    """Il sait ce qu'elles contiennent."""
    columns = "commande_id, produit_id, quantite"
    wanted = f"SELECT {columns} FROM lignes WHERE commande_id IN ({ORDERS})"
    shows(guard, "lignes", columns, wanted, "À quoi tient qu'une ligne soit visible ?")


def test_products(guard):
    """Il reconnaît tous les articles."""
    wanted = "SELECT id, nom FROM produits"
    shows(guard, "produits", "id, nom", wanted, "Le catalogue dépend-il du livreur ?")


def test_nothing_else(guard):
    """Il ne voit rien d'autre."""
    banned = [("clients", column) for column in HIDDEN["clients"]] + [("lignes", "prix_unitaire")]
    banned += [("produits", column) for column in ("prix", "stock", "cout_achat")]
    for table, column in banned:
        assert not guard.policy.shows(table, column), f"Un livreur verrait {table}.{column}."
    shown = {table.name for table in guard.describe({"ville": "Lyon"})}
    extra = shown - {"clients", "commandes", "lignes", "produits"}
    assert not extra, f"Un livreur n'a pas besoin de : {', '.join(sorted(extra))}."
