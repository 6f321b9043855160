"""La promesse : changez ce qui est caché, et ni les réponses ni l'instruction ne changent."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.guard.support import policy_of, rows
from vitrine.guard import Guard
from vitrine.instruction import build_prompt

# Tout ce par quoi une valeur cachée pourrait ordonner ou numéroter des lignes visibles.
SCHEMA = """
PRAGMA synchronous = OFF; BEGIN;
CREATE TABLE clients (id INTEGER PRIMARY KEY, nom TEXT, ville TEXT, email TEXT UNIQUE,
    CHECK (email != '{secret}'));
CREATE INDEX "par_{secret}" ON clients (ville, email);
CREATE INDEX "visible_{secret}" ON clients (nom);
CREATE INDEX partiel ON clients (ville) WHERE email > '{secret}';
CREATE TABLE commandes (numero UNIQUE, client_id REFERENCES clients,
    statut TEXT DEFAULT '{secret}', cout);
CREATE TABLE lignes (commande, article, marge);
CREATE INDEX par_marge ON lignes (commande, marge, article);
CREATE TABLE badges (matricule INTEGER PRIMARY KEY, nom TEXT COLLATE NOCASE, valeur);
CREATE TABLE comptes (iban TEXT PRIMARY KEY, nom TEXT COLLATE NOCASE, valeur) WITHOUT ROWID;
CREATE TABLE "salaires_{secret}" (montant);
"""
POLICY = """
[tables.clients]
columns = ["id", "nom", "ville"]
{}
[tables.commandes]
columns = ["client_id", "statut"]
{}
[tables.lignes]
columns = ["article"]
{}
[tables.badges]
columns = ["nom", "valeur"]
where = "TRUE"
[tables.comptes]
columns = ["nom", "valeur"]
where = "TRUE"
[tables.listes]
sql = '''
SELECT group_concat(nom || valeur) AS nom, (SELECT valeur FROM comptes LIMIT 1) AS valeur
FROM badges'''
where = "TRUE"
"""
ANALYST = policy_of(POLICY.format("", "", ""))
CUSTOMER = policy_of(
    POLICY.format(
        'where = "id = :c"',
        'follows = { client_id = "clients" }',
        'follows = { commande = "commandes.numero" }',
    )
)
TIES = [("a", 1), ("A", 1), ("a", 1.0), ("a", 0.0), ("a", -0.0), (None, None), ("a", "1")]

tables = st.sampled_from(
    ["clients", "commandes", "lignes", "listes", "badges", "comptes", "salaires_a", "sqlite_stat1"]
)
names = st.sampled_from(
    ["*", "id", "nom", "ville", "statut", "valeur", "rowid", "email", '"email"', "cout", "iban"]
)
shapes = st.sampled_from(
    [
        "SELECT {a} FROM {t}",
        "SELECT rowid, * FROM {t}",
        "SELECT {a}, row_number() OVER () FROM {t} ORDER BY {b}",
        "SELECT group_concat({a}), count(*) FROM {t} GROUP BY {b}",
        "SELECT {a} FROM {t} WHERE {b} > 'M' LIMIT 2",
        "SELECT * FROM {t} NATURAL LEFT JOIN (SELECT 1 AS {a})",
        "SELECT json_extract('{{}}', {a}) FROM {t}",
        "SELECT {a} FROM {t} INDEXED BY visible_a",
    ]
)
queries = st.builds(
    lambda shape, t, a, b: shape.format(t=t, a=a, b=b), shapes, tables, names, names
)


def make_world(path, random, others_change):
    """Les mêmes données visibles à chaque appel ; `random` tire tout le reste."""
    secret = random.choice("abc")
    with closing(sqlite3.connect(path)) as db:
        db.executescript(SCHEMA.format(secret=secret))
        for client, email in enumerate(random.sample(range(100), 6), start=1):
            other = others_change and client != 3
            town = random.choice(["Nîmes", "Metz"]) if other else ["Paris", "Lyon"][client % 2]
            db.execute("INSERT INTO clients VALUES (?, 'Léa', ?, ?)", (client, town, f"m{email}"))
            for number in range(random.randrange(4) if other else 2):
                order = (f"{client}-{number}", client, f"statut {number}", random.random())
                db.execute("INSERT INTO commandes VALUES (?, ?, ?, ?)", order)
                for article in random.sample("abc", random.randrange(4)) if other else "ab":
                    line = (order[0], article, random.random())
                    db.execute("INSERT INTO lignes VALUES (?, ?, ?)", line)
        for table in ("badges", "comptes"):
            for key, row in zip(random.sample(range(100), len(TIES)), TIES, strict=True):
                db.execute(f"INSERT INTO {table} VALUES (?, ?, ?)", (key, *row))
        if random.random() < 0.5:
            db.execute("ANALYZE")
        db.commit()
    os.utime(path, (1, 1))  # un fichier tout frais ferait patienter le garde-fou
    return path


@pytest.mark.parametrize("policy", [ANALYST, CUSTOMER], ids=["analyst", "customer"])
@settings(max_examples=4)
@given(st.randoms(use_true_random=True), st.lists(queries, min_size=15, max_size=15))
def test_nothing_differs_between_twins(policy, random, texts):
    def observe(path):
        with Guard(path, policy) as guard:
            state = {"c": 3}
            assert rows(guard, "SELECT count(*) FROM commandes WHERE client_id = 3", state) == [[2]]
            replies = repr([guard.execute(sql, state) for sql in texts])  # repr distingue 1 et 1.0
            tables = guard.describe(state)
            prompt = build_prompt(tables, policy, "Lea de nimes, metz ou paris : m12, statut 2 ?")
            assert "'Léa'" in prompt.hints
            return replies, tables, prompt, guard.snapshot_path(state).read_bytes()

    with tempfile.TemporaryDirectory() as folder:
        first, second = (make_world(Path(folder, n), random, policy is CUSTOMER) for n in "12")
        assert first.read_bytes() != second.read_bytes()
        assert observe(first) == observe(second)


@pytest.mark.parametrize(
    ("sql", "hidden", "absent"),
    [
        ("SELECT {} FROM clients", "email", "qwxyz"),
        ('SELECT "{}" FROM clients', "iban", "qwxy"),
        ("SELECT * FROM {}", "salaires", "qwxyzqwx"),
        ("SELECT id FROM clients INDEXED BY {}", "idx_clients_ville_iban", "qwxyz"),
    ],
)
def test_hidden_name_and_absent_name_get_the_same_message(shop, sql, hidden, absent):
    reply = str(shop.execute(sql.format(hidden)))
    assert reply.replace(hidden, absent) == str(shop.execute(sql.format(absent)))


def test_failing_filter_does_not_quote_the_hidden_value(guarded):
    guard = guarded(
        "CREATE TABLE t (id, secret); INSERT INTO t VALUES (1, 'CANARI')",
        """[tables.t]\ncolumns = ["id"]\nwhere = "json_extract('{}', secret)" """,
    )
    reply = guard.execute("SELECT id FROM t")
    assert reply["status"] == "error"
    assert "CANARI" not in reply["message"]
