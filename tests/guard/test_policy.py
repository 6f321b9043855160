"""La politique : son format, sa confrontation à la base, ses filtres de lignes."""

import re
from pathlib import Path

import pytest

from tests.guard.support import policy_of, rows, run_script
from vitrine.errors import VitrineError
from vitrine.guard import Limits, Policy

SHOP = """
CREATE TABLE clients (id INTEGER PRIMARY KEY, nom TEXT, email TEXT,
    domaine AS (substr("EMAIL", instr([email], '@'))), initiale AS (substr(nom, 1, 1)) STORED);
CREATE TABLE commandes (id INTEGER PRIMARY KEY, client_id REFERENCES clients, prive);
CREATE TABLE lignes (commande_id REFERENCES commandes, produit);
CREATE TABLE envois (id, email);
CREATE VIEW noms (numero, nom) AS SELECT id, nom FROM clients -- fin
;
CREATE VIEW contacts AS SELECT "email" AS contact FROM clients;
CREATE VIEW joints AS SELECT clients.nom, envois.id FROM clients NATURAL JOIN envois;
CREATE VIEW comptes AS SELECT count(envois.id) FROM envois NATURAL JOIN clients;
CREATE VIEW joints_2 AS SELECT nom FROM clients JOIN (SELECT 'a' AS email) USING (email);
INSERT INTO clients VALUES (1, 'Léa', 'a@x.invalid'), (2, 'Noé', 'b@x.invalid');
INSERT INTO commandes VALUES (10, 1, 0), (11, 2, 0), (12, 2, 1);
INSERT INTO lignes VALUES (10, 'thé'), (11, 'café'), (12, 'miel');
"""
CLIENTS = '[tables.clients]\ncolumns = ["id", "nom"]\n'
OWN = CLIENTS + 'where = "id = :client_id"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_policy_loads_as_windows_saves_it(encoding):
    text = OWN + 'description = "Abonnés"\n'
    Path("politique.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert Policy.load("politique.txt") == policy_of(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[table.t]\ncolumns = "*"', "Vouliez-vous dire « tables »"),
        ('[tables.t]\ncolumns = "*"\nwere = "1"', "Vouliez-vous dire « where »"),
        ("[tables.t]", "obligatoire"),
        ("[tables.t]\ncolumns = []", "liste non vide"),
        ('[tables.t]\ncolumns = "id, nom"', "liste non vide"),
        ('[tables.t]\ncolumns = "*"\nwhere = " "', "filtre est vide"),
        ('[tables.t]\ncolumns = "*"\nwhere = "id = ?"', ":client_id"),
        ('[tables.t]\ncolumns = "*"\nread = { a = "nombre" }', "tables.t.read"),
        ('read = "number"\n[tables.t]\ncolumns = "*"', "attendu 'stored'"),
        ('[tables.t]\ncolumns = "*"\n[tables.T]\ncolumns = "*"', "deux fois"),
    ],
)
def test_bad_policy_file(text, message):
    Path("p.toml").write_text(text, "utf-8")
    with pytest.raises(VitrineError, match=f"^p.toml.*{message}"):
        Policy.load("p.toml")


def test_policy_follows_the_case_rules_of_sqlite():
    policy = policy_of("""[tables."École"]\ncolumns = ["Nom"]\nwhere = "a = :x AND b = ':y'" """)
    assert policy.shows("ÉCOLE", "NOM") and policy.filters("ÉCOLE")
    assert not policy.shows("école") and not policy.shows("École", "email")
    assert policy.parameters == {"x"}
    assert Policy.allow_all().shows("t", "c") and not Policy.allow_all().shows("sqlite_master")


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ('[tables.client]\ncolumns = "*"', "Vouliez-vous dire « clients »"),
        ('[tables.clients]\ncolumns = ["non"]', "Vouliez-vous dire « nom »"),
        ('[tables.clients]\ncolumns = ["*"]', 'columns = "*"'),
        ('[tables.clients]\ncolumns = ["domaine"]', "à partir de « email »"),
        (CLIENTS + 'read = { email = "stored" }', "« clients.email », qui n'est pas en vitrine"),
        (CLIENTS + 'where = "idd = 1"', "Vouliez-vous dire « id »"),
        (CLIENTS + """where = '"non" != 1'""", "Vouliez-vous dire « nom »"),
        (CLIENTS + 'where = "id IN commande"', "Vouliez-vous dire « commandes »"),
        (CLIENTS + 'where = "id = = 1"', "condition SQL valide"),
        (CLIENTS + '[tables.contacts]\ncolumns = "*"', "« clients.email »"),
        (CLIENTS + '[tables.envois]\ncolumns = "*"\n[tables.joints]\ncolumns = "*"', "email"),
        (CLIENTS + '[tables.envois]\ncolumns = "*"\n[tables.comptes]\ncolumns = "*"', "email"),
        (CLIENTS + '[tables.joints_2]\ncolumns = "*"', "email"),
        ('[tables.noms]\ncolumns = "*"', "« clients »"),
        (
            CLIENTS + '[tables.noms]\ncolumns = "*"\nwhere = "numero = 1"',
            "est une vue",
        ),
    ],
)
def test_policy_that_does_not_fit_the_database(guarded, policy, message):
    with pytest.raises(VitrineError, match=re.escape(message)):
        guarded(SHOP, policy)


def test_generated_column_and_view_over_visible_data(guarded):
    policy = '[tables.CLIENTS]\ncolumns = ["initiale", "NOM", "id"]\nwhere = "id = 2"\n'
    guard = guarded(SHOP, policy + '[tables.noms]\ncolumns = ["nom"]')
    assert rows(guard, "SELECT * FROM clients") == [[2, "Noé", "N"]]
    assert rows(guard, "SELECT * FROM noms") == [["Noé"]]


def test_filter_runs_on_the_source(guarded):
    guard = guarded(
        SHOP,
        """
        [tables.commandes]
        columns = ["id"]
        where = "client_id = :client_id AND NOT prive -- les siennes"
        [tables.lignes]
        columns = "*"
        where = "commande_id IN (SELECT id FROM commandes WHERE client_id = :client_id)"
        """,
    )
    state = {"client_id": 2, "panier": [{}]}
    assert rows(guard, "SELECT * FROM commandes", state) == [[11]]
    assert rows(guard, "SELECT produit FROM lignes", state) == [["café"], ["miel"]]
    assert rows(guard, "SELECT * FROM lignes", {"client_id": "1 OR 1"}) == []


@pytest.mark.parametrize("value", [None, [1], {}, 2**63, float("nan"), "\ud800"], ids=ascii)
def test_filter_without_a_usable_value_refuses(guarded, value):
    guard = guarded(SHOP, OWN)
    for state in (None, {}, {"client_id": value}):
        reply = guard.execute("SELECT * FROM clients", state)
        assert reply["status"] == "refused" and "« client_id »" in reply["message"]
        with pytest.raises(VitrineError, match="client_id"):
            guard.describe(state)


def test_comments_of_the_schema_stay_out(guarded):
    guard = guarded("""
        CREATE TABLE t (prix DECIMAL(10, /* secret */ 2), "a--b");
        CREATE VIEW v AS SELECT "a--b", count(*) -- secret
        FROM t; CREATE VIEW w AS SELECT * FROM v""")
    assert b"secret" not in guard.snapshot_path().read_bytes()
    assert guard.describe()[0].columns[0].type == "DECIMAL(10, 2)"
    assert guard.execute("SELECT * FROM w")["columns"] == ["a--b", "count(*)"]


def test_many_customers_leave_few_snapshots(guarded):
    guard = guarded(SHOP, OWN, limits=Limits(snapshots=3))
    for client in [*range(20), 1, 2, 1]:
        expected = [[client]] if client in (1, 2) else []
        assert rows(guard, "SELECT id FROM clients", {"client_id": client}) == expected
    assert len(list(guard.snapshot_path({"client_id": 1}).parent.iterdir())) == 3


def test_policy_error_after_a_migration_stays_away_from_the_model(guarded):
    guard = guarded(SHOP, '[tables.envois]\ncolumns = ["id"]')
    run_script(guard.db, "ALTER TABLE envois RENAME id TO id_secret")
    reply = guard.execute("SELECT 1")
    assert reply["status"] == "error" and "id_secret" not in reply["message"]
    with pytest.raises(VitrineError, match="id_secret"):
        guard.describe()
