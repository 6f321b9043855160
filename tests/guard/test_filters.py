"""Fermé par défaut : un oubli dans une politique cache des lignes ou arrête, et ne fuit jamais."""

import os
import random
import re
import tomllib
import unicodedata
from pathlib import Path

import pytest

import vitrine
from tests.guard.support import rows, run_script
from vitrine.errors import VitrineError
from vitrine.examples import boutique
from vitrine.guard import Guard, Policy
from vitrine.guard.filters import chooses_rows
from vitrine.guard.plan import make_plan

SHOP = """
CREATE TABLE clients (id INTEGER PRIMARY KEY, code TEXT, ville);
CREATE TABLE commandes (id INTEGER PRIMARY KEY, client_id REFERENCES clients,
    numero, statut, total);
CREATE TABLE lignes (id INTEGER PRIMARY KEY, commande_id REFERENCES commandes, article);
CREATE TABLE retours (ligne, motif);
CREATE TABLE messages (client_id, texte);
CREATE TABLE rdv (id_client, code TEXT COLLATE NOCASE);
CREATE TABLE reglements (facture_id, montant);
CREATE TABLE "les produits" (id INTEGER PRIMARY KEY, actif);
CREATE VIEW achats AS SELECT article FROM lignes;
CREATE VIEW recentes AS SELECT id FROM commandes WHERE statut > date('now');
INSERT INTO clients VALUES (1, 'ab', 'Lyon'), (2, 'AB', 'Lyon');
INSERT INTO commandes VALUES (10, 1, 'A', 'privé', 5), (11, 1, 'B', 'livré', 7),
    (20, 2, 'C', 'livré', 9);
INSERT INTO lignes VALUES (1, 10, 'thé'), (2, 11, 'riz'), (3, 20, 'miel'), (4, NULL, 'sel');
INSERT INTO retours VALUES (1, 'cassé'), (2, 'lent'), (3, 'tard');
INSERT INTO rdv VALUES (1, 'ab'), (2, 'AB');
INSERT INTO reglements VALUES ('A', 5), ('C', 9);
INSERT INTO "les produits" VALUES (1, 1), (2, 0);
"""
MINE = {"clients": {"where": "id = :client_id"}, "commandes": {"where": "client_id = :client_id"}}
LINES = {"lignes": {"follows": {"commande_id": "commandes"}}}
ONE = {"client_id": 1}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = run_script(tmp_path_factory.mktemp("filters") / "base.db", SHOP)
    os.utime(path, (1, 1))
    return path


def policy(tables, base=MINE):
    return Policy(tables={name: {"columns": "*"} | rule for name, rule in (base | tables).items()})


@pytest.mark.parametrize(
    ("table", "rule"),
    [
        ("messages", {}),
        ("lignes", {"columns": ["article"]}),
        ("rdv", {}),
        ("reglements", {}),
        ("bilan", {"sql": "SELECT client_id, total FROM commandes"}),
        ("bilan", {"sql": "SELECT total, :client_id AS moi FROM commandes"}),
        ("lignes", {"where": "commande_id IN (SELECT id FROM commandes)"}),
        ("messages", {"where": "1 = 1"}),
        ("messages", {"where": "texte IS NOT NULL -- client_id = :client_id"}),
        ("messages", {"where": "texte <> ':client_id'"}),
        ("messages", {"where": "TRUE OR client_id = :client_id"}),
    ],
)
def test_table_left_out_does_not_open(db, table, rule):
    with pytest.raises(VitrineError, match=f"pas celles de « {table} » :"):
        Guard(db, policy({table: rule}))


def test_following_a_public_table_is_not_a_filter(db):
    with pytest.raises(VitrineError, match="pas celles de « lignes »"):
        Guard(db, policy({"commandes": {"where": "TRUE"}} | LINES))


def test_python_entry_point_stops_too(db):
    Path("p.toml").write_text(
        'tables.lignes.columns = "*"\ntables.clients = { columns = "*", where = "id = :client_id" }'
    )
    with pytest.raises(VitrineError, match="pas celles de « lignes »"):
        vitrine.ask("Mes achats ?", db=db, policy="p.toml", model="demo", state=ONE)


def pasted(rules, error):
    advice = tomllib.loads(str(error.value).partition("\n\n")[2])["tables"]
    return advice, {name: rule | advice.get(name, {}) for name, rule in rules.items()}


def test_one_message_gives_every_line_to_paste(db):
    rules = {"lignes": {}, "commandes": {}, "messages": {}, "les produits": {"where": '"actif"'}}
    with pytest.raises(VitrineError) as error:
        Guard(db, policy(rules))
    advice, mended = pasted(rules, error)
    assert advice == LINES | {
        "commandes": {"follows": {"client_id": "clients"}},
        "messages": {"where": "client_id = :client_id"},
        "les produits": {"where": 'TRUE AND ("actif")'},
    }
    with Guard(db, policy(mended | {"achats": {}})) as guard:
        assert rows(guard, "SELECT * FROM achats", ONE) == [["thé"], ["riz"]]
        assert guard.row_counts(ONE) == {
            "clients": (1, 2),
            "commandes": (2, 3),
            "lignes": (2, 4),
            "messages": (0, 0),
            "les produits": (1, 2),
        }
        with pytest.raises(VitrineError, match="il manque « client_id »"):
            guard.row_counts()


@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).parents[1].glob("released/*/customer.toml")),
    ids=lambda p: p.parent.name,
)
def test_released_policy_stops_only_to_name_its_lines(path):
    shop = boutique.generate("shop.db")
    with pytest.raises(VitrineError) as error:
        make_plan(shop, Policy.load(path))
    advice, mended = pasted(tomllib.loads(path.read_text("utf-8"))["tables"], error)
    assert advice.keys() == {"categories", "produits", "avis"}
    assert "lignes" in make_plan(shop, Policy(tables=mended)).personal


SCHEMA = {"c": ["id", "client", "etat"], "l": ["cid", "q"], "u": ["id", "chef", "role"]}
CHOOSE = """
c WHERE client = :u AND etat = 'a' OR client = :order
c WHERE (client = :u AND etat = 'a') OR etat = 'public'
c WHERE :role = 'rh' OR client = :u
c WHERE :role IN ('rh', 'paie')
c WHERE (SELECT role FROM u WHERE id = :u) = 'rh'
c WHERE id IN (SELECT value FROM json_each(:ids))
c WHERE rowid = :u
c WHERE client IN (WITH e(x) AS (SELECT :u UNION SELECT id FROM u, e WHERE chef=x) SELECT x FROM e)
l WHERE EXISTS (SELECT 1 FROM c WHERE id = cid AND client = :u)
l WHERE (SELECT client FROM c WHERE id = cid) = :u
l WHERE cid IN (SELECT c.id FROM c JOIN u ON u.id = client WHERE chef = :u)
l JOIN c ON id = cid LEFT JOIN u ON u.id = client WHERE client = :u
u JOIN c USING (id) WHERE client = :u
(SELECT client, count(*) FROM c GROUP BY 1) WHERE client = :u
(SELECT (SELECT count(*) FROM c WHERE client = :u))
(SELECT (SELECT sum(q) FROM l WHERE cid = id) FROM c WHERE client = :u)
"""
ONLY_MENTION = """
c WHERE :u IS NOT NULL
c WHERE :u = :u AND client = client
c WHERE client = :u OR 2
c WHERE client = :u AND etat = 'a' OR etat = 'b'
c WHERE EXISTS (SELECT 1 FROM u WHERE id = :u)
c WHERE EXISTS (SELECT 1 FROM c WHERE c.client = :u)
c WHERE client IN (SELECT id FROM u WHERE :u)
l WHERE cid IN (SELECT c.id FROM c, u WHERE u.id = :u)
c, u WHERE u.id = :u
c LEFT JOIN u ON u.id = client AND u.id = :u
(SELECT id FROM c WHERE client = :u UNION SELECT id FROM c)
(SELECT id, client = :u AS mienne FROM c)
(SELECT (SELECT sum(q) FROM l) FROM c WHERE client = :u)
(WITH m AS (SELECT * FROM c WHERE client = :u) SELECT * FROM c)
"""


@pytest.mark.parametrize(
    ("texts", "expected"), [(CHOOSE, True), (ONLY_MENTION, False)], ids=["yes", "no"]
)
def test_state_must_choose_the_rows(texts, expected):
    lines = texts.strip().splitlines()
    assert [t for t in lines if chooses_rows(f"SELECT * FROM {t}", SCHEMA) != expected] == []


def test_follows_chains_through_hidden_columns_and_combines_with_where(db):
    rules = {
        "commandes": {"columns": ["total"], "follows": {"CLIENT_ID": "Clients"}},
        "lignes": LINES["lignes"] | {"columns": ["article"], "where": "id = 3) OR (id = 1"},
        "retours": {"columns": ["motif"], "follows": {"ligne": "lignes"}},
        "reglements": {"follows": {"facture_id": "commandes.numero"}},
        "rdv": {"follows": {"code": "clients.code"}},
        "bilan": {"sql": "SELECT id, total FROM commandes", "follows": {"id": "commandes"}},
        "messages": {"follows": {"client_id": "bilan.id"}},
    }
    with Guard(db, policy(rules)) as guard:
        seen = [rows(guard, f"SELECT * FROM {name}", ONE) for name in rules]
        assert seen == [
            [[5], [7]],
            [["thé"]],
            [["cassé"]],
            [["A", 5]],
            [[1, "ab"]],
            [[10, 5], [11, 7]],
            [],
        ]
        assert rows(guard, "SELECT * FROM retours", {"client_id": 2}) == [["tard"]]
        assert {("reglements", "facture_id"), ("commandes", "numero")} <= guard.policy_reads


def test_follows_goes_deeper_than_sqlite_nests_subqueries(guarded):
    script = "".join(f"CREATE TABLE t{n} AS SELECT 1 AS id UNION SELECT 2;" for n in range(30))
    rules = 'tables.t0 = { columns = "*", where = "id = :u" }\n' + "".join(
        f'tables.t{n + 1} = {{ columns = "*", follows.id = "t{n}.id" }}\n' for n in range(29)
    )
    assert rows(guarded(script, rules), "SELECT id FROM t29", {"u": 2}) == [[2]]


@pytest.mark.parametrize(
    ("follows", "message"),
    [
        ({"commande_id": "commande"}, "Vouliez-vous dire « commandes »"),
        ({"commande_id": "retours"}, "« retours », qui n'est pas une table en vitrine"),
        ({"commande": "commandes"}, "Vouliez-vous dire « commande_id »"),
        ({"commande_id": "commandes.numro"}, "Vouliez-vous dire « numero »"),
        ({"commande_id": "clients"}, "« commande_id » désigne « commandes »"),
        ({"article": "messages"}, '"messages.clé"'),
        ({"article": "clients.ville"}, "se répètent"),
        ({"id": "lignes"}, "en rond : lignes → lignes"),
        ({"id": "messages.texte"}, "en rond : lignes → messages → lignes"),
    ],
)
def test_mistaken_follows(db, follows, message):
    rules = {"lignes": {"follows": follows}, "messages": {"follows": {"texte": "lignes"}}}
    with pytest.raises(VitrineError, match=re.escape(message)):
        make_plan(db, policy(rules))


def test_child_of_a_fixed_filter_warns_python_too(db):
    rules, told = {"commandes": {"where": "total > 5"}, "lignes": {}}, []
    with pytest.warns(UserWarning, match='follows = { commande_id = "commandes" }'):
        Guard(db, policy(rules, {})).close()
    with Guard(db, policy(rules, {}), notify=told.append) as guard:
        assert told == guard.warnings != []
    assert not make_plan(db, policy(rules | LINES, {})).warnings


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("client_id IN (SELECT client_id FROM clients WHERE id = :client_id)", "client_id"),
        ("client_id = (SELECT client_id FROM clients WHERE id = :group)", "client_id"),
        ('total < "totl"', "Vouliez-vous dire « total »"),
        ("statut <> 'prive'", "'privé'"),
        ("statut <> 'privée'", "'privé'"),
        ("CASE statut WHEN 'prive' THEN 0 ELSE 1 END", "'privé'"),
        ("statut NOT IN ('Privé', 'perdu')", "'privé'"),
        (unicodedata.normalize("NFD", "statut <> 'privé'"), "'privé'"),
        ("statut > datetime('now', '-1 hour')", "horloge"),
        ("statut > CURRENT_TIMESTAMP", "horloge"),
        ("total > strftime('%s')", "horloge"),
        ("total > julianday()", "horloge"),
        ("id IN recentes", "horloge"),
    ],
)
def test_sql_of_a_policy_is_checked(db, where, message):
    for rule in {"where": where}, {"sql": f"SELECT * FROM commandes WHERE {where}"}:
        with pytest.raises(VitrineError, match=f"de « commandes ».*{message}"):
            make_plan(db, policy({"commandes": rule}, {}))


def test_sound_filters_open(db):
    for where in (
        "statut <> 'privé'",
        "statut <> 'perdu'",
        "date(statut) IS NULL",
    ):
        assert make_plan(db, policy({"commandes": {"where": where}}, {})).filters


EXCLUSION = """[tables.commandes]\ncolumns = ["id"]\nwhere = "statut <> 'privé'"\n"""


@pytest.mark.parametrize(
    "data",
    [EXCLUSION.encode() + "# été".encode("cp1252"), EXCLUSION.encode("cp850")],
    ids=["mixed", "cp850"],
)
def test_misread_file_does_not_show_the_private_row(db, data):
    Path("p.toml").write_bytes(data)
    with pytest.raises(VitrineError, match=r"UTF-8|'privé'"):
        make_plan(db, Policy.load("p.toml"))


def random_world(draw):
    """Un arbre de tables, dont chaque ligne sait à qui elle est, et une bonne politique."""
    script = "CREATE TABLE t0 (id INTEGER PRIMARY KEY, qui); INSERT INTO t0 VALUES (1, 1), (2, 2);"
    rules, owners, tests = {"t0": {"where": "id = :u"}}, [{1: 1, 2: 2}], ["id = :u"]
    for number in range(1, draw.randint(2, 5)):
        parent, link = draw.randrange(number), draw.choice(["t_id", "id_parent", "REF", "k"])
        declared = draw.choice(["", f"REFERENCES t{parent}"])
        script += f"CREATE TABLE t{number} (id INTEGER PRIMARY KEY, {link} {declared}, qui);"
        links = dict(enumerate([*owners[parent], draw.choice([*owners[parent]])], start=1))
        owners.append({key: owners[parent][up] for key, up in links.items()})
        for key, up in links.items():
            script += f"INSERT INTO t{number} VALUES ({key}, {up}, {owners[-1][key]});"
        tests.append(f"{link} IN (SELECT id FROM t{parent} WHERE {tests[parent]})")
        follows = {link: draw.choice([f"t{parent}", f"t{parent}.id"])}
        computed = {"sql": f"SELECT * FROM t{number} WHERE {tests[-1]}"}
        rule = draw.choice([{"follows": follows}, {"where": tests[-1]}])
        rules[f"t{number}"] = rule | {"columns": draw.choice(["*", ["qui"]])}
        if draw.random() < 0.3:
            rules[f"c{number}"] = computed
    return script, rules


def test_a_filter_left_out_stops_the_guard_or_leaks_nothing():
    draw, outcomes = random.Random(17), []
    for number in range(30):
        script, rules = random_world(draw)
        name = draw.choice(list(rules))
        oversights = [
            {},
            {"where": "qui > 0 /* :u */"},
            {"where": "EXISTS (SELECT 1 FROM t0 WHERE id = :u)"},
            {"sql": "SELECT *, :u AS moi FROM t0"},
        ]
        if forgotten := draw.random() < 0.7:
            rules[name] = draw.choice(oversights[3:] if name[0] == "c" else oversights)
        if not (rules := policy(rules, {})).parameters:
            continue  # plus aucun filtre : ce n'est plus une politique par utilisateur
        os.utime(db := run_script(f"{number}.db", script), (1, 1))
        try:
            guard = Guard(db, rules)
        except VitrineError:
            assert forgotten
            outcomes.append("stops")
            continue
        with guard:
            for table in rules.tables:
                assert rows(guard, f"SELECT DISTINCT qui FROM {table}", {"u": 2}) == [[2]]
        outcomes.append("opens")
    assert min(outcomes.count("stops"), outcomes.count("opens")) >= 5


@pytest.mark.parametrize("where", ["montant >= :seuil", "montant BETWEEN :bas AND :haut"])
def test_a_bound_does_not_say_whose_rows_they_are(db, where):
    with pytest.raises(VitrineError, match="pas celles de « reglements »"):
        make_plan(db, policy({"reglements": {"where": where}}))
    assert make_plan(db, policy({"reglements": {"where": where}}, base={})).personal


def test_a_polymorphic_link_needs_its_type(guarded):
    script = """CREATE TABLE patients (id INTEGER PRIMARY KEY); INSERT INTO patients VALUES (1);
    CREATE TABLE notes (sujet_id, sujet_type);
    INSERT INTO notes VALUES (1, 'Patient'), (1, 'Medecin');"""
    text = '[tables.patients]\ncolumns = "*"\nwhere = "id = :id"\n'
    text += '[tables.notes]\ncolumns = "*"\nfollows = { sujet_id = "patients" }\n'
    with pytest.raises(VitrineError, match="sujet_type"):
        guarded(script, text)
    guard = guarded(script, text + "where = \"sujet_type = 'Patient'\"")
    assert rows(guard, "SELECT * FROM notes", {"id": 1}) == [[1, "Patient"]]
