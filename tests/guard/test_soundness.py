"""Des requêtes étourdies, et leurs sosies sans défaut, sur un club de sport : avec et sans clés."""

import re
import sqlite3
from contextlib import closing

import pytest

from tests.guard.support import run_script
from vitrine.advice import policy_faults
from vitrine.evaluation.cases import load_cases
from vitrine.examples import boutique
from vitrine.guard import Limits, Policy
from vitrine.guard.source import read_columns
from vitrine.guard.worker import Session

CLUB = """
CREATE TABLE membres (id INTEGER PRIMARY KEY, nom TEXT, ville TEXT, code_postal INTEGER,
    age INTEGER, groupe TEXT, parrain_id INTEGER REFERENCES membres, gouts TEXT, pays TEXT);
CREATE TABLE factures (id INTEGER PRIMARY KEY, membre_id INTEGER REFERENCES membres, jour TEXT,
    total REAL, payee INTEGER, statut TEXT);
CREATE TABLE paiements (id INTEGER PRIMARY KEY, facture_id INTEGER REFERENCES factures,
    montant REAL, mode TEXT, recu_le TEXT);
CREATE TABLE articles (id INTEGER PRIMARY KEY, nom TEXT, prix_ht REAL, stock INTEGER);
CREATE TABLE lignes (facture_id INTEGER REFERENCES factures, article_id INTEGER REFERENCES articles,
    quantite INTEGER, prix REAL);
CREATE TABLE seances (id INTEGER PRIMARY KEY, membre_id INTEGER REFERENCES membres, debut TEXT,
    minutes INTEGER, centimes INTEGER);
CREATE VIEW reglements AS SELECT f.id, f.total AS du, p.montant, p.mode, p.recu_le
    FROM factures f JOIN paiements p ON p.facture_id = f.id;
CREATE VIEW soldes (facture, verse) AS SELECT facture_id, sum(montant) FROM paiements GROUP BY 1;
INSERT INTO membres VALUES
    (1, 'Zoé', 'Lyon', 69001, 23, 'A+', NULL, '{"color": "red"}', 'France'),
    (2, 'Loïc', 'LYON', 69002, 37, 'A-', 1, '{"color": "blue", "size": 3}', 'France'),
    (3, 'Inès', 'lyon ', 69003, 41, 'O+', 1, NULL, 'France'),
    (4, 'Malo', 'Saint-Malo', 35400, 58, 'A+', NULL, '{}', 'France'),
    (5, 'Anna', 'Nice', 6000, 35, 'A-', 2, NULL, 'Suisse');
INSERT INTO factures VALUES (1, 1, '2025-03-01', 100, 1, 'réglée'), (2, 1, '2025-03-31', 50, 0,
    'émise'), (3, 2, '2025-04-02', 50, 0, 'annulée');
INSERT INTO paiements VALUES (1, 1, 60, 'carte', '2025-03-02 10:00:00'),
    (2, 1, 40, 'chèque', '2025-03-31 09:00:00'), (3, 2, 20, 'carte', '2025-04-01 12:00:00');
INSERT INTO articles VALUES (1, 'Thé vert', 5, 7), (2, 'Gourde', 15, 2), (3, 'Tapis', 25, 0);
INSERT INTO lignes VALUES (1, 1, 2, 5), (1, 2, 6, 15), (2, 1, 10, 5), (3, 3, 2, 25);
INSERT INTO seances VALUES (1, 1, '2025-03-01 08:00:00', 45, 1250),
    (2, 1, '2025-03-15 18:30:00', 90, 990), (3, 2, '2025-03-31 11:00:00', 50, 1250),
    (4, NULL, '2025-03-31 19:00:00', 60, 0), (5, 3, '2025-04-01 00:00:00', 30, 700);
"""
FP = "factures f JOIN paiements p ON p.facture_id = f.id"
FL = "factures f JOIN lignes l ON l.facture_id = f.id"
LA = "lignes l JOIN articles a ON a.id = l.article_id"
MF = "membres m JOIN factures f ON f.membre_id = m.id"
PAID = "(SELECT facture_id, sum(montant) AS verse FROM paiements GROUP BY facture_id)"

CARELESS = {
    "répète des lignes": [
        f"SELECT sum(f.total) FROM {FP}",
        f"SELECT round(total(total), 2) FROM {FL}",
        f"SELECT avg(f.total) FROM {FP}",
        f"SELECT count(f.id) FROM {FP}",
        f"SELECT count(*) AS nb_membres FROM {MF}",
        f"SELECT f.id, sum(f.total) - sum(p.montant) FROM {FP} GROUP BY f.id",
        f"SELECT sum(f.total - coalesce(p.montant, 0)) FROM {FP.replace('JOIN', 'LEFT JOIN')}",
        f"SELECT sum(l.quantite * l.prix) FROM {FP} JOIN lignes l ON l.facture_id = f.id",
        f"SELECT sum(CASE WHEN p.montant > 0 THEN f.total ELSE 0 END) FROM {FP}",
        f"SELECT sum(f.total) FILTER (WHERE f.payee) FROM {FP}",
        f"SELECT sum(f.total) OVER () FROM {FP}",
        f"SELECT strftime('%m', jour) AS mois, sum(total) FROM {FL} GROUP BY mois",
        f"SELECT nom FROM {MF} JOIN seances USING (membre_id) GROUP BY 1 ORDER BY sum(total)",
        "SELECT sum(total) FROM factures, paiements WHERE facture_id = factures.id",
        "SELECT sum(montant) FROM paiements JOIN lignes USING (facture_id)",
        "SELECT sum(montant) FROM paiements NATURAL JOIN lignes",
        "SELECT sum(total) FROM factures, articles",
        f"WITH j AS (SELECT f.total AS t, p.mode FROM {FP}) SELECT sum(t) FROM j",
        f"WITH a(x) AS (SELECT total * 2 FROM {FP}), b AS (SELECT * FROM a) SELECT sum(x) FROM b",
        f"SELECT sum(total) FROM (SELECT f.*, p.mode FROM {FP})",
        f"SELECT sum(x.verse) FROM {PAID} x JOIN lignes l ON l.facture_id = x.facture_id",
        f"SELECT sum(t) FROM (SELECT f.total AS t, sum(montant) FROM {FP} GROUP BY f.id, p.mode)",
        f"SELECT nom, (SELECT sum(f.total) FROM {FP} WHERE f.membre_id = m.id) FROM membres m",
        f"SELECT 1 UNION ALL SELECT sum(f.total) FROM {FP}",
        "SELECT sum(du) FROM reglements",
        "SELECT sum(du - montant) FROM reglements",
        f"WITH r AS (SELECT f.total - p.montant AS reste FROM {FP}) SELECT sum(reste) FROM r",
        "SELECT sum(verse) FROM soldes JOIN lignes ON facture_id = facture",
    ],
    "DISTINCT": [f"SELECT sum(DISTINCT f.total) FROM {FL}"],
    "d'aucune table": [
        f"SELECT m.id, count(*) FROM {MF} JOIN seances s ON s.membre_id = m.id GROUP BY 1",
        f"SELECT nom, count(*) FROM {MF.replace('JOIN', 'LEFT JOIN')} GROUP BY m.id",
    ],
    "condition de jointure": [
        "SELECT a.nom, sum(l.quantite) FROM articles a, lignes l GROUP BY a.id",
        f"SELECT a.id, count(l.prix) FROM articles a, {FL} WHERE f.payee GROUP BY 1",
    ],
    "LEFT JOIN": [
        f"SELECT count(*) FROM {MF} WHERE f.id IS NULL",
        "SELECT nom FROM membres m, factures WHERE membre_id = m.id AND membre_id IS NULL",
    ],
    "le début d'une date": [
        "SELECT count(*) FROM factures WHERE strftime('%Y', jour) >= '2025-01-01'",
        "SELECT 1 FROM seances WHERE strftime('%Y-%m', debut) BETWEEN '2025-03-01' AND '2025-06'",
    ],
    "compter les groupes": ["SELECT count(*) FROM lignes GROUP BY facture_id HAVING sum(prix) > 1"],
    "'09:00'": ["SELECT count(*) FROM seances WHERE time(debut) BETWEEN '9:00' AND '12:00'"],
    "'2025-03-01'": ["SELECT count(*) FROM factures WHERE jour >= '2025-3-1'"],
    "écrites ainsi": ["SELECT count(*) FROM factures WHERE jour LIKE '%/2025'"],
    "division": [
        "SELECT 100 * (sum(payee) / count(*)) FROM factures",
        "SELECT round(100 * sum(payee) / count(*), 1) FROM factures",
        "SELECT sum(minutes) / 60 FROM seances",
        "SELECT membre_id, sum(minutes / 60) FROM seances GROUP BY membre_id",
        "SELECT id, centimes / 100 AS euros FROM seances",
        "SELECT id FROM seances WHERE centimes / minutes > 27",
        "SELECT CAST(sum(payee) / count(*) AS REAL) FROM factures",
        "SELECT CAST(sum(payee) AS DECIMAL(9, 2)) / count(*) FROM factures",
        "SELECT (SELECT count(*) FROM factures) / (SELECT count(*) FROM membres)",
        "WITH t AS (SELECT sum(payee) AS a, count(*) AS n FROM factures) SELECT a / n FROM t",
        "SELECT mode, 100 * count(*) / sum(count(*)) OVER () FROM paiements GROUP BY mode",
        "SELECT membre_id FROM factures GROUP BY 1 HAVING sum(payee) / count(*) > 0.4",
    ],
    "La borne": [
        "SELECT count(*) FROM seances WHERE debut BETWEEN '2025-03-01' AND '2025-03-31'",
        "SELECT count(*) FROM seances s WHERE s.debut >= '2025-03-01' AND '2025-03-31' >= debut",
        "SELECT count(*) FROM seances WHERE debut <= date('2025-04-01', '-1 day')",
        "SELECT count(*) FROM seances WHERE debut = date('now')",
        "SELECT count(*) FROM factures WHERE jour BETWEEN '2025-01' AND '2025-03'",
        "SELECT sum(iif(recu_le <= '2025-03-31', montant, 0)) FROM reglements",
        "WITH b AS (SELECT '2025-03-31' AS fin) SELECT count(*) FROM seances, b WHERE debut <= fin",
        "SELECT nom FROM membres m LEFT JOIN seances ON membre_id = m.id AND debut <= '2025-03-31'",
    ],
    "NOT IN": [
        "SELECT nom FROM membres WHERE id NOT IN (SELECT membre_id FROM seances)",
        "WITH p AS (SELECT parrain_id FROM membres) SELECT 1 WHERE NOT (4 IN (SELECT * FROM p))",
        "SELECT 1 WHERE 9 NOT IN (SELECT id FROM factures UNION SELECT membre_id FROM seances)",
        "SELECT id FROM membres WHERE id NOT IN (1, NULL)",
    ],
    "IS NULL": ["SELECT count(*) FROM seances WHERE membre_id = NULL"],
    "'LYON'": [
        "SELECT count(*) FROM membres WHERE ville = 'Lyon'",
        "SELECT count(*) FROM membres WHERE ville IN ('Lyon', 'Nice')",
        "SELECT count(*) FROM (SELECT ville AS v FROM membres) WHERE v <> 'Lyon'",
        "SELECT ville, count(*) FROM membres GROUP BY 1",
        "SELECT count(DISTINCT ville) FROM membres",
    ],
    "'lyon '": [
        "SELECT count(*) FROM membres WHERE lower(ville) = 'lyon'",
        "SELECT count(*) FROM membres WHERE ville LIKE 'Lyon'",
    ],
    "ville = 'Saint-Malo'": ["SELECT count(*) FROM membres WHERE ville = 'St Malo'"],
    "statut = 'émise'": ["SELECT count(*) FROM factures WHERE statut IN ('réglée', 'emise')"],
    "LIKE '%the%'": ["SELECT nom FROM articles WHERE unaccent(nom) LIKE '%thé%' OR nom = 'Tapis'"],
    "vaut NULL": [
        "SELECT strftime('%Q', jour), count(*) FROM factures GROUP BY 1",
        "SELECT count(*) FROM factures WHERE date(jour, '+1 quarter') > '2025'",
    ],
    "AS INTEGER)": ["SELECT count(*) FROM factures WHERE strftime('%m', jour) = '3'"],
    "l'année": ["SELECT count(*) FROM seances WHERE CAST(debut AS DATE) = '2025-03-31'"],
    "printf('%05d', code_postal)": [
        "SELECT substr(code_postal, 1, 2), count(*) FROM membres GROUP BY 1",
        "SELECT count(*) FROM membres WHERE code_postal LIKE '06%'",
    ],
    "'$.color', '$.size'": [
        "SELECT count(*) FROM membres WHERE json_extract(gouts, '$.couleur') = 'red'",
    ],
}
SOUND = [
    f"SELECT sum(l.quantite * a.prix_ht) FROM {LA}",
    f"SELECT sum(l.quantite * (l.prix - a.prix_ht)) FROM {LA} JOIN factures f ON f.id = facture_id",
    f"SELECT sum(p.montant), min(f.total), max(f.total), count(DISTINCT f.id), count(*) FROM {FP}",
    f"SELECT avg(julianday(p.recu_le) - julianday(f.jour)) FROM {FP}",
    f"SELECT sum(julianday(p.recu_le) - julianday(f.jour)) FROM {FP}",
    f"SELECT sum(CASE WHEN m.age > 30 THEN 1 ELSE 0 END), sum(m.age > 30) FROM {MF}",
    f"SELECT sum(CASE WHEN f.payee THEN p.montant END) FROM {FP}",
    f"SELECT sum(CASE WHEN p.mode = 'carte' THEN f.total ELSE 0 END) FROM {FP}",
    f"SELECT sum(f.total) FROM {FP} WHERE p.mode = 'carte'",
    f"SELECT p.mode, sum(f.total) FROM {FP} GROUP BY p.mode",
    f"SELECT m.nom, count(m.id), avg(m.age) FROM {MF} GROUP BY m.id",
    f"SELECT m.pays, count(m.pays) FROM {MF} GROUP BY m.pays",
    f"SELECT nom, count(f.id), total(total) FROM {MF.replace('JOIN', 'LEFT JOIN')} GROUP BY m.id",
    f"SELECT sum(total - coalesce(verse, 0)) FROM factures LEFT JOIN {PAID} ON facture_id = id",
    "SELECT sum(total), sum(verse) FROM factures JOIN soldes ON facture = id",
    f"SELECT sum(total) FROM (SELECT DISTINCT f.id, f.total FROM {FP})",
    f"SELECT sum(total) FROM (SELECT f.total, sum(montant) FROM {FP} GROUP BY f.id)",
    f"SELECT sum(prix_ht * n) FROM (SELECT prix_ht, count(*) n FROM {LA} GROUP BY id, facture_id)",
    f"SELECT sum(total) FROM (SELECT total, row_number() OVER (PARTITION BY f.id) n FROM {FP}) "
    "WHERE n = 1",
    f"SELECT f.id, sum(sum(p.montant)) OVER (ORDER BY f.id) FROM {FP} GROUP BY f.id",
    "SELECT sum(total) FROM factures WHERE id IN (SELECT facture_id FROM paiements)",
    "SELECT sum((SELECT prix_ht FROM articles a WHERE a.id = article_id)) FROM lignes",
    "SELECT sum(total) / max(t) FROM factures, (SELECT sum(total) AS t FROM factures)",
    f"SELECT count(*) FROM {MF.replace('JOIN', 'LEFT JOIN')} WHERE f.id IS NULL",
    "SELECT count(*) FROM seances s LEFT JOIN membres m ON m.id = s.membre_id",
    "SELECT nom, age / 10 AS tranche, CASE age / 20 WHEN 1 THEN 'jeune' END FROM membres",
    "SELECT count(*) FROM membres a JOIN membres b ON a.id < b.id",
    "SELECT sum(montant), count(*) FROM reglements",
    f"SELECT 1.0 * count(*) / (SELECT count(*) FROM factures WHERE payee) FROM {MF} GROUP BY nom",
    "SELECT sum(total), max(t) FROM factures, (SELECT sum(total) t FROM factures) GROUP BY jour",
    f"SELECT count(*) FROM {MF} WHERE m.parrain_id IS NULL AND f.id IS NOT NULL",
    "SELECT count(*) FROM factures WHERE strftime('%Y', jour) <= '2025-12-31'",
    "SELECT facture_id, count(*) FROM lignes GROUP BY 1 HAVING sum(prix) > 1",
    f"SELECT sum(m) FROM (SELECT l.quantite * (l.prix - a.prix_ht) AS m FROM {LA})",
    "SELECT a.id, sum(quantite) FROM articles a, lignes WHERE article_id = a.id GROUP BY 1",
    "SELECT a.id, sum(l.prix > a.prix_ht) FROM articles a, lignes l GROUP BY 1",
    "SELECT m.id, count(g.key) FROM membres m, json_each(m.gouts) g GROUP BY 1",
    "SELECT count(*) FROM seances WHERE debut > '2025-03-01 09:00:00.5'",
    "WITH RECURSIVE n(m) AS (SELECT 1 UNION ALL SELECT m + 1 FROM n WHERE m < 12) SELECT m, "
    "sum(total), count(id) FROM n LEFT JOIN factures ON strftime('%m', jour) + 0 = m GROUP BY m",
    "SELECT 100.0 * sum(payee) / count(*), sum(total) / count(*), avg(payee) / 2 FROM factures",
    "SELECT CAST(sum(payee) AS REAL) / nullif(count(*), 0) FROM factures",
    "SELECT sum(centimes) / 10 FROM seances",
    "SELECT age / 10 * 10 AS tranche, count(*) FROM membres GROUP BY tranche",
    "SELECT nom, (age / 10 + 1) * 10 FROM membres",
    "WITH t AS (SELECT age / 10 AS d FROM membres) SELECT d, count(*) FROM t GROUP BY d",
    "SELECT code_postal / 1000, count(*) FROM membres GROUP BY 1",
    "SELECT id, (CAST(strftime('%m', jour) AS INTEGER) + 2) / 3 FROM factures",
    "SELECT sum(minutes) / 60, sum(minutes) % 60 FROM seances",
    "SELECT CAST(sum(minutes) / 60 AS INTEGER) FROM seances",
    "SELECT age FROM membres ORDER BY age LIMIT 1 OFFSET (SELECT count(*) / 2 FROM membres)",
    "SELECT avg(age) FROM (SELECT age, row_number() OVER (ORDER BY age) r, count(*) OVER () n "
    "FROM membres) WHERE r IN ((n + 1) / 2, (n + 2) / 2)",
    "SELECT count(*) FROM factures WHERE jour BETWEEN '2025-03-01' AND '2025-03-31'",
    "SELECT count(*) FROM seances WHERE date(debut) BETWEEN '2025-03-01' AND '2025-03-31'",
    "SELECT count(*) FROM seances WHERE debut >= '2025-03-01' AND debut < '2025-04-01'",
    "SELECT count(*) FROM seances WHERE debut <= '2025-03-31 23:59:59'",
    "SELECT count(*) FROM seances WHERE debut <= '2025-03-30'",
    "SELECT count(*) FROM seances WHERE debut <= '2025-03-31' AND membre_id = 1",
    "SELECT nom FROM membres WHERE id NOT IN (SELECT membre_id FROM factures)",
    "SELECT nom FROM membres WHERE id NOT IN (SELECT membre_id FROM seances WHERE centimes > 0)",
    "SELECT nom FROM membres m WHERE NOT EXISTS (SELECT m.id FROM seances WHERE membre_id = m.id)",
    "SELECT count(*) FROM membres WHERE lower(trim(ville)) = 'lyon'",
    "SELECT count(*) FROM membres WHERE ville = 'Lyon' OR ville IN ('LYON', 'lyon ')",
    "SELECT count(*) FROM membres WHERE ville LIKE 'lyon%' OR ville = 'Brest'",
    "SELECT groupe, count(*) FROM membres WHERE groupe <> 'A+' GROUP BY groupe",
    "SELECT id, ville FROM membres GROUP BY id, ville",
    "SELECT count(*) FROM factures WHERE statut NOT IN ('annulée', 'annulee', 'annulé')",
    "SELECT nom FROM articles WHERE nom LIKE '%thé%' OR nom LIKE '%tisane%'",
    "SELECT substr(printf('%05d', code_postal), 1, 2), substr(code_postal, -3) FROM membres",
    "SELECT count(*) FROM membres WHERE code_postal LIKE '69%'",
    "SELECT json_extract(gouts, '$.size') FROM membres",
    "SELECT id FROM membres ORDER BY age LIMIT 2",
    "SELECT id FROM membres LIMIT 5",
    'SELECT id FROM membres WHERE pays = "Suisse" AND nom >= "Anna"',
]


@pytest.fixture(scope="module", params=["avec clés", "sans clés"])
def ask(request, tmp_path_factory):
    script = (
        CLUB if request.param == "avec clés" else re.sub(r"PRIMARY KEY|REFERENCES \w+", "", CLUB)
    )
    db = run_script(tmp_path_factory.mktemp("club") / "club.db", script)
    session = Session(db.as_uri(), Limits(memory_bytes=10**12), "2025-03-31")
    yield lambda sql: session.run(sql, whole=False)
    session.connection.close()


@pytest.mark.parametrize("said", CARELESS)
def test_careless_queries_are_suspect(ask, said):
    replies = {sql: ask(sql) for sql in CARELESS[said]}
    assert not [
        (s, r) for s, r in replies.items() if not (r.get("suspect") and said in r["message"])
    ]


def test_sound_look_alikes_stay_quiet(ask):
    assert not [(sql, reply["message"]) for sql in SOUND if "message" in (reply := ask(sql))]


@pytest.mark.parametrize(
    ("query", "wrong", "right"),
    [
        (f"SELECT {{}} FROM {FP}", "count(f.id)", 2),
        ("SELECT round({}, 2) FROM factures", "sum(payee) / count(*)", 0.33),
        ("SELECT count(*) FROM seances WHERE {}", "debut BETWEEN '2025-03-01' AND '2025-03-31'", 4),
        ("SELECT count(*) FROM membres WHERE {}", "ville = 'Lyon'", 3),
        ("SELECT count(*) FROM membres WHERE {}", "ville LIKE 'Lyon'", 3),
        ("SELECT count(DISTINCT {}) FROM membres", "ville", 3),
        ("SELECT min(substr({}, 1, 2)) FROM membres", "code_postal", "06"),
    ],
)
def test_the_rewrite_gives_the_right_result_and_no_doubt(ask, query, wrong, right):
    remedy = ask(query.format(wrong))["message"].rpartition(" : ")[2]
    reply = ask(query.format(remedy))
    assert reply["rows"] == [[right]] and "message" not in reply


def test_limit_without_order_says_that_there_is_more(ask):
    reply = ask("SELECT nom FROM membres LIMIT 2")
    assert "il y en a d'autres" in reply["message"] and "suspect" not in reply


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT articles.id FROM lignes l JOIN factures f ON f.id = l.facture_id",
        "SELECT article.id FROM lignes l JOIN factures f ON f.id = l.facture_id",
        "SELECT articles.id FROM lignes l WHERE l.prix > (SELECT min(prix_ht) FROM articles)",
    ],
)
def test_table_absent_from_from_gets_its_join(ask, sql):
    message = ask(sql)["message"]
    assert "JOIN articles ON articles.id = l.article_id." in message and "f.id" not in message


@pytest.mark.parametrize(
    "test", ['stock < "prixht"', 'stock = "seuil"', '"prixht" > stock', 'coalesce(stock, "prixht")']
)
def test_mistyped_name_is_not_taken_for_a_text(ask, test):
    assert ask(f"SELECT nom FROM articles WHERE {test}")["status"] == "refused"


@pytest.mark.parametrize(
    ("where", "faulty"),
    [
        ("statut <> 'annulee'", True),
        ("statut IS NOT 'Annulée'", True),
        ("NOT (statut = 'annule\u0301e')", True),
        ("lower(`statut`) NOT IN ('annulÃ©e')", True),
        ("statut NOT LIKE 'r‚gl%'", True),
        ("membre_id NOT IN (SELECT id FROM membres WHERE ville = 'Lyon')", True),
        ("NOT EXISTS (SELECT 1 FROM membres m WHERE m.id = membre_id AND nom = 'Zoe')", True),
        ("membre_id IN (SELECT membre_id FROM membres WHERE id = :id)", True),
        ("membre_id = (SELECT membre_id FROM membres JOIN articles ON stock = :id)", True),
        ("membre_id IN (SELECT id FROM membres WHERE id = :id AND ville = 'Lyon')", False),
        ("statut NOT IN ('annulée', 'annulee', 'non réglée')", False),
        ("statut <> 'annulé'", True),
        ("CASE statut WHEN 'annulee' THEN 0 ELSE 1 END", True),
        ("statut = 'annulee'", False),
        ("statut <> <>", False),
    ],
)
def test_policy_sql_gets_the_same_checks(where, faulty):
    with closing(sqlite3.connect(":memory:")) as source:
        source.executescript(CLUB)
        sql = f"SELECT 1 FROM factures WHERE {where}"
        assert bool(policy_faults(source, sql, read_columns(source))) is faulty


def test_no_reference_or_example_of_the_shop_is_suspect(tmp_path):
    cases = load_cases(*boutique.SUITES.values(), *boutique.MANAGER_SUITES.values())
    texts = {sql for case in cases for sql in case.sql}
    texts |= {e.sql for path in boutique.POLICIES.values() for e in Policy.load(path).examples}
    db = boutique.generate(tmp_path / "shop.db")
    session = Session(db.as_uri(), Limits(memory_bytes=10**12), "2026-01-15")
    with closing(session.connection):
        replies = {sql: session.run(sql, whole=False) for sql in texts}
    assert len(replies) > 50
    assert not [(s, r) for s, r in replies.items() if r["status"] != "ok" or "suspect" in r]
