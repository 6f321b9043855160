"""La forme des réponses, leurs plafonds, et les messages qui aident à réparer."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.guard.support import rows
from vitrine.errors import VitrineError
from vitrine.guard import Guard, Limits

COUNT = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < {}) "


@pytest.mark.parametrize(
    "sql",
    [
        "```sql\nSELECT 1;\n```",
        "  ```SQLite\r\nSELECT 1\r\n```\n",
        "```\nSELECT 1\n```",
        "```SELECT\n1```",
        "```sql SELECT 1```",
    ],
)
def test_one_markdown_fence_is_removed(shop, sql):
    assert rows(shop, sql) == [[1]]


def test_fence_inside_a_text_stays(shop):
    assert rows(shop, "SELECT '```sql\n1\n```'") == [["```sql\n1\n```"]]


def test_repeated_column_names_keep_both_values(shop):
    assert shop.execute("SELECT 'Léa' AS nom, 'Stylo' AS nom") == {
        "status": "ok",
        "columns": ["nom", "nom"],
        "rows": [["Léa", "Stylo"]],
        "truncated": False,
    }


def test_values_that_json_lacks(shop):
    reply = rows(shop, "SELECT x'89504E47', 1e999, -1e999, CAST(x'ff41' AS TEXT), char(0)")
    assert reply == [["<blob de 4 octets>", "Infinity", "-Infinity", "\ufffdA", "\0"]]
    first, same, other = shop.execute_whole("SELECT x'01', x'01', x'02'")["rows"][0]
    assert first == same != other


def test_keywords_in_names_and_ctes_are_not_writes(shop):
    assert rows(shop, "SELECT 'Walter' AS prenom, 1 AS created_at") == [["Walter", 1]]
    assert rows(shop, COUNT.format(12) + "SELECT max(n) FROM r") == [[12]]


def test_keywords_of_other_engines_are_plain_names(shop):
    sql = "SELECT interval, grant FROM (SELECT 1 interval, 2 grant) lateral WHERE grant > interval"
    assert rows(shop, sql) == [[1, 2]]


@pytest.mark.parametrize(
    "limit",
    [
        "5 % 2",
        "2 - (SELECT count(*) + 1 FROM clients) % 2 OFFSET 4 % 2",
        "0 & 1, 2 >> 1",
        "1 = 1 OFFSET NOT 1",
        "1 IN (1) OFFSET 1 IS NULL OR 0",
        "'' || '1' OFFSET CASE WHEN 1 THEN 0 END",
    ],
)
def test_limit_takes_any_expression(shop, limit):
    assert rows(shop, f"SELECT id FROM clients UNION SELECT 99 ORDER BY 1 LIMIT {limit}") == [[1]]
    assert rows(shop, f"SELECT 1 FROM clients LIMIT {limit}") == [[1]]


def test_windows_code_page_changes_nothing(shop):
    assert rows(shop, "SELECT '“Nîmes” € ✓'") == [["“Nîmes” € ✓"]]


def test_rows_are_capped_but_not_for_the_grader(shop):
    sql = COUNT.format(20_000) + "SELECT n FROM r"
    reply, whole = shop.execute(sql), shop.execute_whole(sql)
    assert (len(reply["rows"]), reply["truncated"]) == (200, True)
    assert "200 lignes" in reply["message"]
    assert (len(whole["rows"]), whole["truncated"]) == (20_000, False)
    assert not shop.execute(sql + " LIMIT 200")["truncated"]


def test_big_cell_is_cut_but_not_for_the_grader(guarded):
    guard = guarded("CREATE TABLE t AS SELECT replace(hex(zeroblob(1300000)), '0', 'é') AS x")
    reply = guard.execute("SELECT x FROM t")
    assert (reply["rows"], reply["truncated"]) == ([["é" * 1999 + "…"]], True)
    assert len(guard.execute_whole("SELECT x FROM t")["rows"][0][0]) == 2_600_000
    assert not guard.execute("SELECT substr(x, 1, 2000) FROM t")["truncated"]


@pytest.mark.parametrize("columns", [1, 300])
def test_total_size_is_capped(shop, columns):
    cells = ", ".join(["printf('%.*c', 1900, 'a')"] * columns)
    reply = shop.execute(COUNT.format(100) + f"SELECT {cells} FROM r")
    assert reply["truncated"] and reply["rows"]
    assert len(json.dumps(reply)) < 50_500


def test_whole_result_past_its_limit_is_an_error(shop):
    with Guard(shop.db, shop.policy, limits=Limits(whole_rows=11)) as guard:
        assert guard.execute_whole("SELECT id FROM clients")["status"] == "error"


def test_limits_must_be_positive():
    with pytest.raises(VitrineError, match="seconds"):
        Limits(seconds=0)


def test_eight_threads_get_eight_right_answers(shop, twin):
    def ask(n):
        return [rows((shop, twin)[n % 2], f"SELECT {n}") for _ in range(10)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(8))) == [[[[n]]] * 10 for n in range(8)]


WORDS = (
    """SELECT FROM WHERE WITH AS IN JOIN VALUES UNION clients id "x" 'y' ( ) , . * ; 1 ? ``` é"""
)
sentences = st.lists(st.sampled_from(WORDS.split()), max_size=9).map(" ".join)
anything = st.none() | st.floats() | st.lists(st.integers()) | st.text(st.characters())


@given(anything | sentences | sentences.map("SELECT ".__add__))
def test_anything_gets_a_strict_json_reply(shop, sql):
    reply = shop.execute(sql)
    assert reply["status"] in ("ok", "refused", "error")
    assert json.loads(json.dumps(reply, allow_nan=False, ensure_ascii=False).encode()) == reply


@pytest.mark.parametrize(
    ("sql", "status", "hint"),
    [
        (
            "SELECT vile FROM clients",
            "refused",
            "« ville » ? Colonnes de la table clients : id, nom, ville.",
        ),
        (
            "SELECT p.x FROM clients c, produits AS p",
            "refused",
            "ici. Colonnes de la table produits :",
        ),
        ("SELECT c.nom FROM clients", "refused", "alias"),
        ("SELECT * FROM client", "refused", "Vouliez-vous dire « clients »"),
        ("SELECT YEAR(date_commande) FROM commandes", "refused", "strftime"),
        ("SELECT EXTRACT(YEAR FROM date_commande) FROM commandes", "error", "strftime"),
        ("SELECT DATEDIFF(day, '2024-01-01', '2024-02-01')", "refused", "julianday"),
        ("SELECT now()", "refused", "date('now')"),
        ("SELECT TOP 3 nom FROM clients", "error", "LIMIT"),
        ("SELECT nom FROM clients WHERE nom ILIKE 'a'", "error", "LIKE ou GLOB"),
        ("SELECT prix::int FROM produits", "error", "CAST"),
        ("SELECT * FROM generate_series(1, 3)", "refused", "WITH RECURSIVE"),
        ("SELECT nom FROM clients, produits", "error", "ambiguë"),
        ("SELECT id FROM clients WHERE count(*) > 1", "error", "HAVING"),
        ("SELECT id FROM clients WHERE id = :id", "error", "paramètres"),
        ("SELECT 1 UNION SELECT 1, 2", "error", "même nombre de colonnes"),
        ("SELECT 1 < ANY (SELECT 2)", "error", "min()"),
        ("SELECT 1 UNION (SELECT 2)", "error", "parenthèses"),
        ("SELECT date('now') - INTERVAL '1 day'", "refused", "'+1 month'"),
        ("SELECT count(*) AS references FROM clients", "error", '"references"'),
        ("SELECT max(sum(id)) FROM clients", "error", "LIMIT 1"),
        ("SELECT group FROM clients", "error", "guillemets doubles"),
        ("SHOW TABLES", "refused", "SELECT"),
    ],
)
def test_message_helps_to_repair(shop, sql, status, hint):
    reply = shop.execute(sql)
    assert reply["status"] == status
    assert hint in reply["message"]


@pytest.mark.parametrize(
    "tail",
    [
        'WHERE ville = "Paris"',
        'WHERE "ville" = "Paris"',
        'WHERE "Paris" = ville',
        'WHERE ville IN ("Paris", "Metz")',
        'WHERE ville LIKE "Par%"',
        'WHERE ville BETWEEN "Paris" AND "Paris"',
        'WHERE lower(ville) = lower("PARIS")',
        'WHERE coalesce(ville, "inconnue") = "Paris"',
        'WHERE CASE ville WHEN "Paris" THEN "oui" ELSE "non" END = "oui"',
        'WHERE ville || " " || strftime("%Y", "2024-01-01") = "Paris 2024"',
        'WHERE ville = "Paris" AND date("now") > "2020"',
    ],
)
def test_double_quotes_around_a_value_are_accepted(shop, tail):
    assert rows(shop, f"SELECT count(*) FROM clients {tail}") == [[4]]


@pytest.mark.parametrize(
    "sql",
    [
        'SELECT "email" FROM clients',
        'SELECT "prix" FROM clients',
        'SELECT count("email") FROM clients',
        'SELECT upper("email") AS e FROM clients',
        'SELECT round("prix (€)", 2) FROM clients',
        """SELECT strftime('%Y', "naissance") FROM clients""",
        'SELECT nom || "prenom" FROM clients',
        """SELECT id FROM clients WHERE "email" LIKE 'h%'""",
        'SELECT id FROM clients WHERE "email" IS NULL',
        'SELECT id FROM clients WHERE "email" = "x"',
        'SELECT id FROM clients WHERE id > 0 AND "actif"',
        'SELECT c.id FROM clients c JOIN commandes o ON c.id = o."clientid"',
        'SELECT id FROM clients ORDER BY "email"',
        'SELECT count(*) FROM clients GROUP BY "email"',
        'SELECT * FROM (SELECT "email" FROM clients)',
    ],
)
def test_double_quotes_around_an_unknown_column_are_refused(shop, sql):
    assert shop.execute(sql)["status"] == "refused"


def test_misspelt_name_with_spaces_is_refused(guarded):
    guard = guarded('CREATE TABLE "Écoles privées" ("nom école")')
    reply = guard.execute('SELECT "nom ecole" FROM "Écoles privées"')
    assert reply["status"] == "refused"
    assert 'la table "Écoles privées" : "nom école".' in reply["message"]


@pytest.mark.parametrize(
    ("sql", "repairable"),
    [
        ("SELEC 1", True),
        ("SELECT now()", True),
        ("SELECT c.nom FROM clients", True),
        ("SELECT * FROM generate_series(1, 3)", True),
        ("SELECT id FROM clients WHERE ville = 'Orleanz'", True),
        ("SELECT email FROM clients", False),
        ("SELECT * FROM salaires", False),
        ("DELETE FROM clients", False),
        ("SELECT 'Rappelez l''outil'", False),
    ],
)
def test_reply_says_whether_the_model_can_mend_its_query(shop, sql, repairable):
    assert shop.execute(sql).get("repairable", False) is repairable


CLOCKS = {
    "date('now')": "2020-01-15",
    "DATE ( 'NOW' , '-1 month' )": "2019-12-15",
    'date("now")': "2020-01-15",
    "CURRENT_DATE": "2020-01-15",
    "current_timestamp": "2020-01-15 00:00:00",
    "date()": "2020-01-15",
    "strftime('%Y')": "2020",
    "datetime('now', 'localtime')": "2020-01-15 00:00:00",
    "date(datetime(CURRENT_TIMESTAMP), 'utc')": "2020-01-15",
    "julianday(coalesce(fin, 'now')) - julianday('2020-01-05')": 10,
    "date(iif(mot = 'now', '2001-01-01', fin))": "2001-01-01",
    "(SELECT jour FROM v)": "2020-01-15",
    "'now'": "now",
}


def test_now_is_the_day_that_the_model_was_told(guarded):
    script = """CREATE TABLE t AS SELECT NULL AS fin, 'now' AS mot;
        CREATE VIEW v AS SELECT date('now') AS jour FROM t"""
    policy = 'today = "2020-01-15"\n[tables.t]\ncolumns = "*"\n[tables.v]\ncolumns = "*"'
    guard = guarded(script, policy)
    for execute in guard.execute, guard.execute_whole:
        reply = execute(f"SELECT {', '.join(CLOCKS)} FROM t")
        assert dict(zip(reply["columns"], reply["rows"][0], strict=True)) == CLOCKS
        assert "message" not in reply


def test_without_a_fixed_day_now_is_the_local_day(shop):
    before = str(date.today())
    [days] = rows(shop, "SELECT date('now'), date('now', 'localtime'), CURRENT_DATE")
    assert set(days) <= {before, str(date.today())}
