"""Ce que la politique dit du sens des données : ses clés, ses exemples, ses tables calculées."""

import re
from datetime import date
from pathlib import Path

import pytest

from tests.guard.support import policy_of, rows
from vitrine.errors import VitrineError
from vitrine.guard import Example, Limits, Policy

FIRM = """
CREATE TABLE paie (id INTEGER PRIMARY KEY, nom TEXT, service TEXT, brut REAL, prime,
    total AS (brut + prime));
CREATE INDEX par_brut ON paie (brut, nom);
CREATE TABLE primes (prime, motif);
CREATE VIEW noms AS SELECT nom FROM paie;
INSERT INTO paie VALUES (1, 'Zoé', 'RH', 10, 1), (2, 'Ali', 'RH', 30, 1), (3, 'Léa', 'SI', 20, 2);
"""
NAMES = '[tables.paie]\ncolumns = ["id", "nom"]\n'


def computed(sql, name="t"):
    return f'[tables.{name}]\nsql = """{sql}"""\n'


def example(sql):
    return f'[[examples]]\nquestion = "Qui ?"\nsql = "{sql}"\n'


@pytest.mark.parametrize("today", ['"2026-01-15"', "2026-01-15"])
def test_keys_are_read(today):
    head = f'today = {today}\nnotes = "HT"\n[glossary]\nCA = "ventes"\n[limits]\nseconds = 30\n'
    policy = policy_of(head + example("SELECT 1") + NAMES + 'about = { NOM = "le prénom" }')
    assert (policy.today, policy.notes) == (date(2026, 1, 15), "HT")
    assert (policy.glossary, policy.limits) == ({"CA": "ventes"}, Limits(seconds=30))
    assert policy.examples == [Example(question="Qui ?", sql="SELECT 1")]
    assert policy.rule("Paie").about_column("nom") == "le prénom"
    assert Policy.model_validate(policy.model_dump(mode="json")) == policy


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('today = "15/01/2026"', "AAAA-MM-JJ"),
        ("today = 2026-01-15T10:00:00", "AAAA-MM-JJ"),
        ("limits = 3", "attendu une section"),
        ("[limits]\nsecond = 3", "Vouliez-vous dire « seconds »"),
        ("[limits]\nseconds = 0", "strictement positif"),
        ("[limits]\nrows = 2.5", "nombre entier"),
        ('[[examples]]\nquestion = "Qui ?"', "obligatoire"),
        (computed("SELECT 1") + 'where = "1"', "mettez la condition dans sql"),
        (computed("SELECT ?"), ":client_id"),
    ],
)
def test_bad_key(text, message):
    Path("p.toml").write_text(f"{text}\n{NAMES}", "utf-8")
    with pytest.raises(VitrineError, match=f"^p.toml.*{message}"):
        Policy.load("p.toml")


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (NAMES + 'about = { non = "x" }', "Vouliez-vous dire « nom »"),
        (NAMES + 'about = { brut = "x" }', "« paie.brut », qui n'est pas en vitrine"),
        (computed("SELECT 1 AS un") + 'about = { brut = "x" }', "« brut » n'existe pas"),
        (computed("SELECT 1 AS un") + 'columns = ["une"]', "Vouliez-vous dire « un »"),
        (computed('SELECT "brute" FROM paie'), "Vouliez-vous dire « brut »"),
        (computed("DELETE FROM paie"), "n'est pas une lecture"),
        (computed("SELECT nom, nom FROM paie"), "deux fois « nom »"),
        (computed("SELECT id FROM paie", "paie") + '[tables.noms]\ncolumns = "*"', "« paie.nom »"),
        (NAMES + example("SELECT brut FROM paie"), "« Qui ? » échoue. La colonne « brut »"),
        (NAMES + 'where = "id = :id"\n' + example("DELETE FROM paie"), "Seule la lecture"),
    ],
)
def test_key_that_does_not_fit_the_database(guarded, policy, message):
    with pytest.raises(VitrineError, match=re.escape(message)):
        guarded(FIRM, policy)


def test_examples_need_no_state_and_explicit_limits_win(guarded):
    policy = NAMES + 'where = "id <= :id"\n[limits]\nrows = 1\n' + example("SELECT nom FROM paie")
    assert rows(guarded(FIRM, policy), "SELECT id FROM paie", {"id": 2}) == [[1]]
    assert len(rows(guarded(FIRM, policy, limits=Limits()), "SELECT 1 FROM paie", {"id": 2})) == 2


def test_computed_table_is_typed_and_shows_only_its_result(guarded):
    sql = "SELECT service, avg(brut) AS moyen, count(*) AS n FROM paie GROUP BY 1 HAVING n > 1;"
    guard = guarded(FIRM, computed(sql + " -- fin"))
    assert rows(guard, "SELECT * FROM t WHERE n = '2'") == [["RH", 20.0, 2]]
    assert [column.type for column in guard.describe()[0].columns] == ["TEXT", "REAL", "INTEGER"]
    assert guard.execute("SELECT brut FROM paie")["status"] == "refused"
    assert b"paie" not in guard.snapshot_path().read_bytes()


def test_computed_table_owes_nothing_to_a_hidden_order(guarded):
    def observe(secrets):
        cells = zip(secrets, ["1", "1.0", "'a'", "'A'", "0.0", "-0.0"], strict=True)
        guard = guarded(
            "CREATE TABLE s (secret PRIMARY KEY, x COLLATE NOCASE) WITHOUT ROWID;"
            + "".join(f"INSERT INTO s VALUES ({secret}, {x});" for secret, x in cells),
            computed("SELECT x FROM s")
            + 'where = "TRUE"\n'
            + computed("SELECT x FROM s WHERE x IS NOT :c", "u"),
        )
        assert len(rows(guard, "SELECT * FROM t, u", {"c": 2})) == 36
        return [path.read_bytes() for path in guard.snapshot_files({"c": 2})]

    assert observe("123456") == observe("654321")


def test_computed_table_replaces_a_source_table_for_one_user(guarded):
    sql = "SELECT upper(nom) AS nom FROM paie INDEXED BY par_brut WHERE brut < :most"
    guard = guarded(FIRM, computed(sql, "PAIE") + '[tables.noms]\ncolumns = "*"')
    assert rows(guard, "SELECT * FROM noms", {"most": 25}) == [["LéA"], ["ZOé"]]
    assert guard.execute("SELECT * FROM paie")["status"] == "refused"
    assert guard.policy.shows("paie", "Nom") and not guard.policy.shows("paie", "brut")
    assert guard.policy.filters("paie") and guard.policy.parameters == {"most"}


@pytest.mark.parametrize(
    ("policy", "columns"),
    [
        (NAMES, set()),
        (NAMES + 'where = "BRUT > 0"', {"paie.brut"}),
        (NAMES + 'where = "total > 0"', {"paie.total", "paie.brut", "paie.prime"}),
        (computed("SELECT * FROM noms"), {"noms.nom", "paie.nom"}),
        (computed("SELECT 1 FROM paie NATURAL JOIN primes"), {"paie.prime", "primes.prime"}),
        (computed("SELECT 1 FROM paie JOIN primes USING (prime)"), {"paie.prime", "primes.prime"}),
    ],
)
def test_guard_says_what_the_policy_reads(guarded, policy, columns):
    reads = guarded(FIRM, policy).policy_reads
    assert {f"{table}.{column}" for table, column in reads if column} == columns


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT service, group_concat(nom) FROM paie GROUP BY service",
        "SELECT group_concat(nom) FROM main.paie INDEXED BY i WHERE service = 'RH'",
        "SELECT nom FROM equipe WHERE service = 'RH' LIMIT 1",
        "SELECT group_concat(rowid || nom) FROM paie WHERE service = 'RH'",
    ],
)
def test_no_hidden_index_orders_a_computation(guarded, sql):
    def result(first, second):
        script = f"""CREATE TABLE paie (nom, service, salaire);
            CREATE INDEX i ON paie (service, salaire, nom);
            CREATE VIEW equipe AS SELECT nom, service FROM main.paie;
            INSERT INTO paie VALUES ('Ali', 'RH', {first}), ('Zoé', 'RH', {second})"""
        return rows(guarded(script, computed(sql)), "SELECT * FROM t")

    assert result(10, 20) == result(20, 10) != []


def test_computed_table_compares_and_counts_like_its_source(guarded):
    guard = guarded(
        """CREATE TABLE s (ville TEXT COLLATE NOCASE, code COLLATE RTRIM, n, x);
        INSERT INTO s VALUES ('Lyon', 'a', 9007199254740993, 1), ('LYON', 'A', 0.5, 0.5)""",
        'read = "stored"\n' + computed("SELECT * FROM s"),
    )
    assert rows(guard, "SELECT sum(ville = 'Lyon'), sum(code = 'a ') FROM t") == [[2, 1]]
    assert rows(guard, "SELECT max(n), typeof(max(x)) FROM t") == [[9007199254740993, "real"]]


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("SELECT service, avg(brut) FROM paie GROUP BY 1", "« RH » (2 lignes), « SI » (1 ligne)"),
        ("WITH p AS (SELECT * FROM paie) SELECT * FROM (SELECT max(brut) FROM p)", "(3 lignes)"),
        ("SELECT sum(brut) FROM paie WHERE id < :n", "(1 ligne)"),
        ("SELECT service, avg(brut) FROM paie GROUP BY 1 HAVING count(*) >= 5", ""),
        ("SELECT service, count(*), max(id) FROM paie GROUP BY 1", ""),
    ],
)
def test_group_under_five_rows_is_named(guarded, sql, named):
    findings = guarded(FIRM, NAMES + 'where = "TRUE"\n' + computed(sql)).small_groups({"n": 2})
    assert [named in finding for finding in findings] == [True] * bool(named)


@pytest.mark.parametrize("line", ['where = "id = 1"', "today = 2026-01-15", 'notes = "HT"'])
def test_key_written_below_the_glossary(line):
    Path("p.toml").write_text(f'{NAMES}[glossary]\nCA = "ventes"\n{line}', "utf-8")
    with pytest.raises(VitrineError, match=r"est écrit sous \[glossary\]"):
        Policy.load("p.toml")


def test_glossary_may_define_the_word_notes():
    Path("p.toml").write_text(f'{NAMES}[glossary]\n"notes" = "de 1 à 5"', "utf-8")
    assert Policy.load("p.toml").glossary == {"notes": "de 1 à 5"}


@pytest.mark.parametrize("test", ["substr(jour, 7, 4) = '2025'", "jour LIKE '%/2025'"])
def test_example_written_for_the_stored_spelling_stops_the_opening(guarded, test):
    script = "CREATE TABLE t (u, jour TEXT); INSERT INTO t VALUES (1, '31/03/2025')"
    policy = example(f"SELECT u FROM t WHERE {test}") + '[tables.t]\ncolumns = "*"\n'
    for where in "", 'where = "u = :u"\n':
        with pytest.raises(VitrineError, match=r'(?s)« Qui \? ».*t\.jour.*jour = "stored"'):
            guarded(script, policy + where)
    assert guarded(script, policy + 'read = { jour = "stored" }')


def test_value_that_defies_its_read_line_is_named(guarded):
    script = "CREATE TABLE t (prix TEXT); INSERT INTO t VALUES ('12'), ('N/A')"
    guard = guarded(script, '[tables.t]\ncolumns = "*"\nread = { prix = "number" }')
    reply = guard.execute("SELECT sum(prix) FROM t")
    assert reply["status"] == "error" and "N/A" in reply["message"] and "repairable" not in reply
