"""Du SQL écrit pour la source échoue sur une colonne remise au propre ; le doute se dit."""

import pytest

from tests.guard.support import policy_of, run_script
from vitrine.errors import VitrineError
from vitrine.guard import Guard

EXPORT = """
CREATE TABLE t (jour TEXT, created_at DATETIME, montant TEXT, actif BOOLEAN, payee BOOLEAN,
    ville TEXT, date_fin TEXT, poids TEXT, motif TEXT, heure TEXT);
INSERT INTO t VALUES
    ('31/03/2025', 1743418800, '1.234,50', 't', -1, 'Lyon ', '03/04/2025', '12', 'panne', '9h30'),
    ('01/12/2024', 1733050000, '20,25', 'f', 0, 'Nice', '05/06/2025', 'N/A', '', '14h05'),
    ('', 1733060000, '', 't', -1, 'Nice', '01/02/2025', '7,5', 'panne', '8h00');
CREATE VIEW v AS SELECT jour AS quand, date_fin AS fin FROM t;
"""
POLICY = '[tables.t]\ncolumns = "*"\n[tables.v]\ncolumns = "*"\n'
OUTDATED = {
    "jour": [
        "SELECT substr(jour, 7, 4) FROM t",
        "SELECT substr(jour, 4, 2) FROM t",
        "SELECT substr(jour, 1, 2) FROM t",
        "SELECT substr(trim(quand), -4) FROM v",
        "SELECT instr(jour, '/') FROM t",
        "WITH x AS (SELECT jour AS j FROM t) SELECT 1 FROM x WHERE j LIKE '%/2025'",
        "SELECT 1 FROM t WHERE jour LIKE '%2025'",
        "SELECT 1 FROM t WHERE jour LIKE '31%'",
        "SELECT 1 FROM t WHERE jour IN ('31/03/2025')",
        "SELECT 1 FROM t WHERE jour >= '2025-03-31 00:00:00'",
        "SELECT 1 FROM t WHERE jour = ''",
    ],
    "created_at": [
        "SELECT date(created_at, 'unixepoch') FROM t",
        "SELECT strftime('%Y', max(created_at), 'unixepoch') FROM t",
        "SELECT created_at / 86400 FROM t",
        "SELECT 1 FROM t WHERE created_at > 1740000000",
        "SELECT 1 FROM t WHERE created_at > strftime('%s', '2025-01-01')",
        "SELECT 1 FROM t WHERE created_at > CAST(strftime('%s', '2025-01-01') AS INTEGER) * 1000",
        "SELECT 1 FROM t WHERE created_at < '2025-03-31T10:00:00'",
    ],
    "montant": [
        "SELECT sum(CAST(replace(replace(montant, '.', ''), ',', '.') AS REAL)) FROM t",
        "SELECT sum(replace(montant, ',', '')) / 100 FROM t",
        "SELECT 1 FROM t WHERE montant = '20,25'",
        "SELECT 1 FROM t WHERE montant LIKE '%,50'",
    ],
    "actif": [
        "SELECT 1 FROM t WHERE actif = 't'",
        "SELECT 1 FROM t WHERE lower(actif) <> 'f'",
        "SELECT CASE actif WHEN 't' THEN 1 END FROM t",
    ],
    "payee": ["SELECT 1 FROM t WHERE payee = -1", "SELECT -sum(payee) FROM t"],
    "heure": ["SELECT 1 FROM t WHERE heure = '9h30'", "SELECT 1 FROM t WHERE heure < '09:30:00'"],
    "ville": ["SELECT 1 FROM t WHERE ville = 'Lyon '"],
}
UNCHANGED = [
    "SELECT substr(jour, 1, 7), substr(jour, 6, 2), strftime('%Y', jour), max(jour) FROM t",
    "SELECT 1 FROM t WHERE jour LIKE '2025-03%' AND jour <> '' AND jour <= '2025-03-31 23:59:59'",
    "SELECT count(*) FROM t WHERE jour IS NULL OR jour = ''",
    "SELECT julianday(created_at) - julianday(jour), substr(created_at, 12, 5) FROM t",
    "SELECT 1 FROM t WHERE created_at >= '2025-01-01' AND date(created_at) = '2025-03-31'",
    "SELECT sum(CAST(replace(replace(montant, ' ', ''), ',', '.') AS REAL)) FROM t",
    "SELECT sum(actif), avg(payee = 1) FROM t WHERE actif = TRUE AND montant > 20.5",
    "SELECT date_fin, count(poids) FROM t WHERE poids <> 'N/A' AND date_fin NOT NULL GROUP BY 1",
    "SELECT * FROM v",
    "SELECT 1 FROM t WHERE heure >= '09:30'",
]
DOUBTFUL = [
    "SELECT date_fin FROM t ORDER BY 1",
    "SELECT max(fin) FROM v",
    "SELECT count(*) FROM (SELECT date_fin AS d FROM t) WHERE d >= '2025-04-01'",
    "SELECT substr(date_fin, 4, 2) FROM t",
    "SELECT avg(poids) FROM t",
]


@pytest.fixture(scope="module")
def guard(tmp_path_factory):
    db = run_script(tmp_path_factory.mktemp("export") / "export.db", EXPORT)
    with Guard(db, policy_of(POLICY)) as opened:
        yield opened


@pytest.mark.parametrize("column", OUTDATED)
def test_stored_spelling_fails_with_the_column_and_the_upgrade_step(guard, column):
    for sql in OUTDATED[column]:
        reply = guard.execute_whole(sql)
        assert reply["status"] == "error" and reply == guard.execute(sql), sql
        assert f"t.{column}" in reply["message"] and f'{column} = "stored"' in reply["message"]


def test_sql_that_keeps_its_meaning_passes(guard):
    assert not [(sql, reply) for sql in UNCHANGED if "message" in (reply := guard.execute(sql))]


def test_example_for_the_stored_spelling_stops_the_opening(guard):
    example = f'[[examples]]\nquestion = "Quand ?"\nsql = "{OUTDATED["jour"][0]}"'
    with pytest.raises(VitrineError, match=r"t\.jour"):
        Guard(guard.db, policy_of(POLICY + example))


def test_ambiguous_column_makes_a_result_suspect(guard):
    for sql in DOUBTFUL:
        reply = guard.execute(sql)
        assert reply.get("suspect") and "read = {" in reply["message"], sql


def test_texts_that_sort_against_their_meaning_are_suspect(guarded):
    script = """CREATE TABLE t (dose, periode, mois, numero, piece, fin, dept);
        CREATE TABLE u (fin); INSERT INTO u VALUES ('2025-04-03');
        INSERT INTO t VALUES ('2.5 mg', '12/2024', 'mars 2024', '9', '5.30', '03/04/2025', '75'),
            ('10 mg', '01/2025', 'juin 2025', '10', '15.3', '05/06/2025', '974');"""
    policy = '[tables.t]\ncolumns = "*"\nread.piece = "stored"\n[tables.u]\ncolumns = "*"'
    guard = guarded(script, policy)
    doubtful = [f"SELECT max({name}) FROM t" for name in ("dose", "periode", "mois", "numero")]
    doubtful += ["SELECT 1 FROM t JOIN u USING (fin)", "SELECT 1 FROM u NATURAL JOIN t"]
    assert not [sql for sql in doubtful if not guard.execute(sql).get("suspect")]
    sound = ["SELECT dose FROM t ORDER BY piece, numero", "SELECT max(CAST(dose AS REAL)) FROM t"]
    sound += ["SELECT dept FROM t ORDER BY 1"]
    sound += ["SELECT 1 FROM t a JOIN t b USING (fin) WHERE a.periode = '01/2025'"]
    assert not [sql for sql in sound if "message" in guard.execute(sql)]


def test_blank_label_is_not_null(guard):
    assert "nullif(motif, '')" in guard.execute("SELECT count(motif) FROM t")["message"]
    assert "message" not in guard.execute("SELECT count(nullif(motif, '')) FROM t")


def test_rowid_of_a_renumbered_table_is_refused(guarded):
    script = "CREATE TABLE t (nom, secret); INSERT INTO t (rowid, nom) VALUES (1, 'a'), (3, 'b')"
    guard = guarded(script, '[tables.t]\ncolumns = ["nom"]')
    for sql in "SELECT nom FROM t WHERE rowid = 2", "SELECT x.oid FROM t AS x":
        assert "Le rowid de « t »" in guard.execute_whole(sql)["message"]
