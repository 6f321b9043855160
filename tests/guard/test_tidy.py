"""Un export en désordre donne les mêmes réponses qu'une base propre, ou dit pourquoi non."""

import os
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from random import Random

import pytest

from tests.guard.support import rows
from vitrine.evaluation.cases import load_cases
from vitrine.examples import boutique
from vitrine.guard import Guard, Policy
from vitrine.guard.snapshot import read_lines
from vitrine.guard.spellings import parse_read
from vitrine.guard.survey import Survey, judge, role_of
from vitrine.guard.tidy import ReadError
from vitrine.text import plain

DAY, MOMENT = "2025-03-31", "2025-03-31 11:00:00"
ALL = '[tables.t]\ncolumns = "*"\n'


def survey_of(column, values):
    name, _, declared = column.partition(" ")
    return judge(values, role_of(name, declared))


def table(columns, *lines):
    """Le script d'une table `t` ; une ligne est un tuple, ou une valeur seule."""
    listed = (repr(line) if isinstance(line, tuple) else f"({line!r})" for line in lines)
    values = ", ".join(listed).replace("\\xa0", "\xa0")
    return f"CREATE TABLE t ({columns}); INSERT INTO t VALUES {values};"


def mark_of(guard, column=0, state=None):
    return guard.describe(state)[0].columns[column].mark


@pytest.mark.parametrize(
    ("column", "cleaned"),
    [
        ("x", {"31/03/2025": DAY, "3/4/2025": "2025-04-03", "": None, " \xa0": None}),
        ("x", {"03/31/2025": DAY, "4/3/2025": "2025-04-03", "2025-03-31": DAY}),
        ("x", {"31.03.25": DAY, "2025/3/31": DAY, "31-03-2025": DAY, "01/01/99": "1999-01-01"}),
        ("x", {"lundi 31 mars 2025": DAY, "31-Mar-25": DAY, "Mar 31, 2025": DAY}),
        ("x", {"1er févr. 2025": "2025-02-01", "15 AOÛT 2025": "2025-08-15"}),
        ("x", {"31/03/2025 00:00:00": DAY, "2025-03-31 00:00:00.000": DAY}),
        ("x", {"31/03/2025 à 11h": MOMENT, "31/03/2025 9h05": f"{DAY} 09:05:00"}),
        ("x", {"3/31/2025 12:00:00 AM": f"{DAY} 00:00:00", "3/31/2025 1:00 PM": f"{DAY} 13:00:00"}),
        ("x", {"2025-03-31T11:00:00.000Z": MOMENT, "2025-03-31 11:00:00 UTC": MOMENT}),
        ("x", {"2025-03-31T11:00+02:00": MOMENT, "2025-01-31T00:00+01": "2025-01-31 00:00:00"}),
        ("x", {"2025-03-31 11:00": "2025-03-31 11:00", "": None}),
        ("createdAt", {1743418800000: MOMENT, 1743418800250: f"{MOMENT}.250"}),
        ("x DATETIME", {1743418800: MOMENT, "1743418800000": MOMENT, MOMENT: MOMENT}),
        ("naissance", {1743379200000: DAY, -86400000 * 365: "1969-01-01"}),
        ("jour", {2460765.5: DAY, 45747: DAY, 20250331: DAY, "31032025": DAY}),
        ("DateEntree", {45747.458333333: MOMENT, "20250331T110000": MOMENT}),
        ("heure", {"14h30": "14:30", "9h": "09:00", "9:05": "09:05"}),
        ("x", {"1\u202f234,50\xa0€": 1234.5, "(12,50)": -12.5, "12,50-": -12.5, "−3 EUR": -3.0}),
        ("x", {"1000.50": 1000.5, "1 000,50": 1000.5, "7": 7, 2.5: 2.5, "": None}),
        ("x", {"$1,234.50": 1234.5, "-$1,234": -1234.0, "($5.00)": -5.0}),
        ("x", {"1.234,50": 1234.5, "1.234": 1234, "0,125": 0.125, "1'000": 1000}),
        ("x", {"12,50 € HT": 12.5, "1 000 euros HT": 1000}),
        ("x", {"5,5 %": 5.5, "20%": 20}),
        ("km_entree", {"45 000 km": 45000, "120 500 km": 120500}),
        ("quantite", {"1200": 1200, "3400": 3400}),
        ("x", {"9": 9, "10": 10}),
        ("x REAL", {4.0: 4.0, "": None}),
        ("client_id INTEGER", {7: 7, "": None}),
        ("x", {"Oui": 1, "NON": 0, "VRAI": 1, "false": 0, "": None}),
        ("x", {"O": 1, "N ": 0}),
        ("x", {"t": 1, "f": 0}),
        ("x", {-1: 1, 0: 0}),
        ("x BOOLEAN", {"f": 0, "0": 0, 1: 1}),
        ("date_reglement", {"": None}),
    ],
)
def test_what_is_certain_is_tidied(column, cleaned):
    survey = survey_of(column, [*cleaned])
    assert survey.verdict().tidied
    assert {value: survey.cleaner()(value) for value in cleaned} == cleaned
    told = Survey(parse_read(survey.verdict().reads[0]), told=True).add(cleaned)
    assert {value: told.cleaner()(value) for value in cleaned} == cleaned


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("x", ["00123", "456"]),
        ("x", ["75001", "69002"]),
        ("x", ["06 12 34 56 78", "+33612345678", "0612345678"]),
        ("x", ["1234567890123456789", "12345678901234"]),
        ("x", [45000, 38000, 2025]),
        ("x", ["1.2.10", "1.3.12"]),
        ("x", ["F", "M"]),
        ("x", ["O", "N", "P"]),
        ("x", [-1, 0, 1]),
        ("x", ["5G", "4G"]),
        ("x", ["Lyon", "Nice", "", "12"]),
        ("x", [DAY, MOMENT]),
        ("reference", ["5.30", "5.3"]),
        ("reference", ["13-11-12", "14-11-12"]),
        ("siren", ["123 456 789"]),
        ("client_id", ["7", "12"]),
        ("numero_facture", [20250101, 20250102]),
        ("telephone", [1743418800, 612345678]),
        ("date_id", [20250331]),
        ("montant", [45747, 1743418800]),
        ("sales_to_date", [45747.5]),
        ("visites_jour", [45747, 38000]),
        ("solde", [-1, 0]),
        ("date", [2024, 2025]),
        ("time", [45747, 38000]),
        ("code_postal", [6000, 45000]),
    ],
)
def test_codes_and_clean_columns_are_left_alone(column, values):
    assert survey_of(column, values) is None


@pytest.mark.parametrize(
    ("column", "values", "settled"),
    [
        ("x", ["03/04/2025"], ["2025-04-03", "2025-03-04"]),
        ("x", ["03/04/2025", "31/03/2025", "03/31/2025"], None),
        ("x", ["1,234"], [1.234, 1234]),
        ("x", ["12 €", "$12"], [12]),
        ("x", ["500 g", "2 kg"], [500]),
        ("x", ["N/A", "12,5", "3"], [None]),
        ("x REAL", ["non communiqué", 4.0], [None]),
        ("x", ["31/02/2025", "31/03/2025"], [None]),
        ("x", ["0000-00-00", DAY], [None]),
        ("x", ["?", "oui", "non"], [None]),
        ("x", ["31/03/45"], ["2045-03-31", "1945-03-31"]),
        ("x", [f"{DAY}T13:00+02:00", f"{DAY}T13:00-05:00"], [MOMENT, f"{DAY} 13:00:00"]),
        ("x", [1743418800], [MOMENT]),
        ("x", [20250331], [DAY]),
        ("x", [f"2025-03-{d}T22:00:00Z" for d in (30, 29, 28)], [DAY, "2025-03-30 22:00:00"]),
        ("x", ["5.30", "5.3"], [5.3]),
        ("x", ["O"], [1]),
        ("duree", ["1h30"], ["01:30"]),
        ("created_at", [0, 1743418800], [None]),
        ("naissance", [1728000000, 86400000 * 365, 1743379200000], None),
    ],
)
def test_what_is_not_certain_stays_and_a_read_line_settles_it(column, values, settled):
    *reads, last = (mark := survey_of(column, values).verdict()).reads
    assert not mark.tidied and last == "stored"
    if settled:
        told = [Survey(parse_read(read), told=True).add(values) for read in reads]
        assert all(survey.verdict().tidied for survey in told)
        assert [survey.cleaner()(values[0]) for survey in told] == settled


@pytest.mark.parametrize("read", ["nombre", "number|boolean", "null=N/A", "%d/%m", ""])
def test_an_unknown_reading_is_refused(read):
    with pytest.raises(ValueError, match="n'est pas une lecture"):
        parse_read(read)


MIXED_DATES = ["2024-05-01"] * 300 + [f"{day}/03/2025" for day in range(1, 27)] * 9
T_TIMES = ["2025-03-30T09:00:00", "2025-03-31T11:00:00", "2025-03-31T13:00:00"]


@pytest.mark.parametrize(
    ("column", "values", "select", "expected"),
    [
        ("poids REAL", [4, "", 8, 12, ""], "avg(poids), max(poids), sum(poids > 10)", [8, 12, 1]),
        ("d TEXT NOT NULL", [DAY, ""], "sum(d < '2026-01-15'), sum(d IS NULL)", [1, 1]),
        ("m TEXT", ["1000.50"] * 300 + ["1 000,50"] * 300, "sum(m)", [600300]),
        ("d TEXT", MIXED_DATES, "sum(strftime('%Y', d) = '2025')", [234]),
        ("createdAt DATETIME", [1743418800000, 1e12], "sum(createdAt LIKE '2025%')", [1]),
        ("jour REAL", [2460765.5, 2460000.5], "sum(jour >= '2025')", [1]),
        ("actif boolean", [*"tftt"], "sum(actif = 1)", [3]),
        ("Payee BOOLEAN", [-1, 0, -1, -1], "sum(Payee = 1)", [3]),
        ("d TEXT", T_TIMES, "sum(d <= '2025-03-31 12:00:00')", [2]),
        ("ville TEXT", ["Lyon", "Lyon ", "\xa0Lyon"], "sum(ville = 'Lyon')", [3]),
        ("piece TEXT", ["5.30", "5.3"], "min(piece), max(piece)", ["5.3", "5.30"]),
        ("qte TEXT", ["9", "10"], "max(qte), sum(qte > 9)", [10, 1]),
    ],
)
def test_an_export_gives_the_clean_answer(guarded, column, values, select, expected):
    guard = guarded(table(column, *values), ALL)
    assert rows(guard, f"SELECT {select} FROM t") == [expected]


MANY = range(1, 400)
FIRST_TWELVE = [f"{n % 12 + 1:02}/01/{1900 + n // 12}" for n in MANY]


@pytest.mark.parametrize(
    ("column", "values", "last", "tidied"),
    [
        ("x REAL", [*MANY, ""], None, True),
        ("x REAL", [*MANY, "N/A"], "N/A", False),
        ("x TEXT", [*(str(date.fromordinal(739000 + n)) for n in MANY), "31/03/2025"], DAY, True),
        ("x TEXT", [*FIRST_TWELVE, "03/31/2025"], DAY, True),
        ("x TEXT", ["31/03/2025", *FIRST_TWELVE, "31/03/2025 11:00"], MOMENT, True),
        ("x TEXT", ["31/03/2025", *FIRST_TWELVE, "03/31/2025"], "03/31/2025", False),
        ("x TEXT", [*(f"{n},50 €" for n in MANY), "$3.50"], "$3.50", False),
        ("x TEXT", [*(f"{n}" for n in MANY), "2,5"], 2.5, True),
        ("x TEXT", [*(f"{n}" for n in MANY), "007"], "007", None),
        ("x TEXT", [*(f"Client {n}" for n in MANY), "Léa\xa0"], "Léa", True),
    ],
)
def test_the_last_value_counts_as_much_as_the_first(guarded, column, values, last, tidied):
    guard = guarded(table(column, *values), ALL)
    found = guard.execute_whole("SELECT x FROM t")["rows"]
    assert found[-1] == [last] and [None] not in found[:-1]
    assert (mark_of(guard) and mark_of(guard).tidied) is tidied


@pytest.mark.parametrize(
    "write",
    [
        lambda moment: f"{moment:%d/%m/%Y %H:%M:%S}",
        lambda moment: f"{moment:%m/%d/%Y %I:%M:%S %p}",
        lambda moment: f"{moment:%Y-%m-%dT%H:%M:%S}.000Z",
        lambda moment: int(moment.timestamp()),
        lambda moment: int(moment.timestamp()) * 1000,
        lambda moment: round(moment.timestamp() / 86400 + 25569, 8),
        lambda moment: moment.timestamp() / 86400 + 2440587.5,
    ],
)
def test_moments_keep_every_second(guarded, write):
    moments = [datetime.fromtimestamp(1735689600 + 3571 * n, UTC) for n in range(400)]
    guard = guarded(table("created_at", *map(write, moments)), ALL)
    with closing(sqlite3.connect(guard.snapshot_path())) as copy:
        assert copy.execute("SELECT * FROM t").fetchall() == [(str(m)[:19],) for m in moments]


def test_a_text_in_another_encoding_is_a_stray(guarded):
    script = table("x TEXT", *(f"{n},50" for n in MANY))
    guard = guarded(f"{script} INSERT INTO t VALUES (CAST(x'3180' AS TEXT))", ALL)
    assert not mark_of(guard).tidied


def test_a_read_line_is_obeyed_or_names_the_value_it_fails_on(guarded):
    script = table("a, b, c", ("03/04/2025", "2025 090", "12,5"), ("31/03/2025", "", "1"))
    guard = guarded(script, ALL + 'read = { b = "%Y %j", c = "stored" }')
    assert rows(guard, "SELECT * FROM t")[0] == ["2025-04-03", DAY, "12,5"]
    with pytest.raises(ReadError, match=r"t\.a.*31/03/2025"):
        guarded(script, ALL + 'read = { a = "%m/%d/%Y" }').describe()


@pytest.mark.parametrize("policy", [None, f'read = "stored"\n{ALL}'])
def test_stored_keeps_everything(guarded, policy):
    guard = guarded(table("a, b", ("31/03/2025", " oui")), policy)
    assert rows(guard, "SELECT * FROM t") == [["31/03/2025", " oui"]]


def test_filters_read_the_source_and_computed_tables_are_tidied(guarded):
    guard = guarded(
        table("jour, actif", ("31/03/2025", "t"), ("31/03/2024", "f")),
        ALL
        + """where = "actif = 't'"\nread = { actif = "boolean" }
        [tables.u]\nsql = "SELECT jour FROM t WHERE jour LIKE '%/2024'" """,
    )
    assert rows(guard, "SELECT * FROM t, u") == [[DAY, 1, "2024-03-31"]]


def test_constraints_and_rowids_survive(guarded):
    guard = guarded(
        """CREATE TABLE t (jour TEXT NOT NULL UNIQUE CHECK (jour LIKE '%2025%' OR jour = ''),
            prix TEXT COLLATE NOCASE, an TEXT AS (substr(jour, -4))) STRICT;
        CREATE INDEX par_prix ON t (prix);
        INSERT INTO t (rowid, jour, prix) VALUES (3, '31/03/2025', '9,5'), (5, '31/3/2025', '10'),
            (8, '', '1');
        CREATE TABLE u (n TEXT PRIMARY KEY, jour) WITHOUT ROWID;
        INSERT INTO u VALUES ('5', '31/03/2025')""",
        ALL + '[tables.u]\ncolumns = "*"',
    )
    found = rows(guard, "SELECT t.rowid, t.jour, an FROM t, u WHERE prix > 2 ORDER BY prix")
    assert found == [[3, DAY, "2025"], [5, DAY, "2025"]]
    assert rows(guard, "SELECT * FROM u") == [["5", DAY]]
    assert [column.type for column in guard.describe()[0].columns] == ["TEXT", "REAL", "TEXT"]


@pytest.mark.parametrize("declared", ["", "REFERENCES parents"])
@pytest.mark.parametrize(
    ("keys", "used"),
    [
        (["007", "7", "12"], ["7", "12"]),
        (["5.30", "5.3"], ["5.3"]),
        (["A1", "A1 ", "B2 "], ["A1 ", "B2 "]),
        (["A1  ", "B2  "], ["B2  "]),
        (["O", "N", "P"], ["O", "N"]),
        (["31/03/2025", "03/04/2025"], ["31/03/2025"]),
    ],
)
def test_a_join_gives_the_same_rows(guarded, keys, used, declared):
    script = table(f"x TEXT {declared}", *used) + "CREATE TABLE parents (k TEXT PRIMARY KEY);"
    script += "".join(f"INSERT INTO parents VALUES ('{key}');" for key in keys)
    guard = guarded(script, ALL + '[tables.parents]\ncolumns = "*"')
    found = rows(guard, "SELECT p.rowid FROM t JOIN parents p ON k = x ORDER BY 1")
    assert found == [[keys.index(key) + 1] for key in used]


@pytest.mark.parametrize(
    ("view", "expected", "tidied"),
    [
        ("SELECT jour, sum(prix * 2), actif FROM t", [DAY, 25, 1], [True, True, True]),
        ("SELECT strftime('%Y', jour) FROM t WHERE actif = 1", ["2025"], [True, True, True]),
        ("SELECT substr(d, 7) FROM (SELECT jour AS d FROM t)", ["2025"], [False, True, True]),
        (
            "WITH c (d) AS (SELECT jour FROM t) SELECT d LIKE '%/2025' FROM c",
            [1],
            [False, True, True],
        ),
        ("SELECT prix FROM t WHERE actif = 'oui'", [12.5], [True, True, False]),
    ],
)
def test_a_view_keeps_its_meaning(guarded, view, expected, tidied):
    script = table("jour, prix, actif", ("31/03/2025", "12,50", "oui")) + f"CREATE VIEW v AS {view}"
    guard = guarded(script, ALL + '[tables.v]\ncolumns = "*"')
    assert rows(guard, "SELECT * FROM v") == [expected]
    assert [mark_of(guard, n).tidied for n in range(3)] == tidied


MINE = '[tables.t]\ncolumns = ["jour", "prix"]\nwhere = "client = :c"\n'


def test_twins_are_tidied_alike(guarded):
    """Ni les lignes des autres ni une colonne cachée ne tranchent pour le client 1."""
    mine, seen = (1, "03/04/2025", "12,50", "x"), []
    for other in [(2, "31/03/2025", "N/A", "31/03/2025"), (2, "03/31/2025", "$4", " ")]:
        guard = guarded(table("client, jour, prix, cachee", other, mine), MINE)
        reply = guard.execute("SELECT * FROM t ORDER BY jour", {"c": 1})
        assert reply["rows"] == [["03/04/2025", 12.5]]
        seen.append((reply, guard.describe({"c": 1}), guard.snapshot_path({"c": 1}).read_bytes()))
    assert seen[0] == seen[1]


def test_read_lines_settle_what_one_customer_cannot(guarded):
    script = table("client, jour, prix", (1, "03/04/2025", "1,234"), (2, "31/03/2025", "0,5"))
    lines = read_lines(guarded(script, ALL).describe())
    assert lines == {"t": {"jour": "%d/%m/%Y", "prix": "decimal comma"}}
    guard = guarded(script, MINE + 'read = { jour = "%d/%m/%Y", prix = "decimal comma" }')
    assert rows(guard, "SELECT * FROM t", {"c": 1}) == [["2025-04-03", 1.234]]


def _seconds(day):
    return int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp())


def _french(number, space):
    return f"{number:,.2f}".replace(",", space).replace(".", ",")


DATE_FORMATS = ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y 00:00:00", "%Y%m%d", "%Y-%m-%dT00:00:00.000Z"]
# Pour chaque nature de colonne : le type que lui donne un export, et comment il l'écrit.
DATES = [
    *(("TEXT", lambda day, form=form: day.strftime(form)) for form in DATE_FORMATS),
    ("TEXT", lambda day: f"{day.day}/{day.month}/{day.year}"),
    ("TEXT", lambda day: str(day) if day.year < 2025 else f"{day:%d/%m/%Y}"),
    ("INTEGER", _seconds),
    ("DATETIME", lambda day: 1000 * _seconds(day)),
    ("REAL", lambda day: day.toordinal() + 1721424.5),
    ("INTEGER", lambda day: (day - date(1899, 12, 30)).days),
]
PRICES = [
    ("TEXT", str),
    ("TEXT", lambda price: _french(price, "\u202f") + "\xa0€"),
    ("REAL", lambda price: _french(price, ".")),
    ("TEXT", lambda price: f"${price:,.2f}"),
    ("", lambda price: price if price < 30 else _french(price, " ")),
]
COUNTS = [("TEXT", str), ("TEXT", lambda count: f" {count}"), ("TEXT", lambda count: f"{count} ")]
LABELS = [("CHAR(40)", lambda label: label.ljust(40)), ("TEXT", lambda label: f"\xa0{label}")]
RESPELLED = {
    "produits": {"nom": LABELS, "prix": PRICES, "stock": COUNTS},
    "clients": {"ville": LABELS, "date_inscription": DATES},
    "commandes": {"date_commande": DATES, "statut": LABELS, "date_livraison": DATES},
    "lignes": {"quantite": COUNTS, "prix_unitaire": PRICES},
    "avis": {"note": COUNTS},
}


def respell(path, random):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        for name, columns in RESPELLED.items():
            (create,) = db.execute(
                "SELECT sql FROM sqlite_master WHERE name = ?", [name]
            ).fetchone()
            cursor = db.execute(f"SELECT * FROM {name}")
            lines, names = [*map(list, cursor)], [column for column, *_ in cursor.description]
            for column, ways in columns.items():
                (declared, write), n = random.choice(ways), names.index(column)
                create = re.sub(rf"\b{column} [A-Z]+", f"{column} {declared}", create)
                for line in lines:
                    if line[n] is not None:
                        line[n] = write(date.fromisoformat(line[n]) if ways is DATES else line[n])
                    elif ways is not LABELS:
                        line[n] = random.choice(["", " "])
            db.executescript(f"DROP TABLE {name}; {create}")
            db.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(names))})", lines)
    os.utime(path, (1, 1))
    return path


def test_the_shop_respelled_at_random_gives_the_same_rows(tmp_path):
    suites = (boutique.SUITES | boutique.MANAGER_SUITES).values()
    queries = sorted({sql for path in suites for case in load_cases(path) for sql in case.sql})
    policy = Policy.load(boutique.ANALYST_POLICY).without_examples()

    def answers(path):
        """Lues dans la copie même : c'est elle que l'on teste, pas l'analyse des requêtes."""
        with Guard(path, policy) as guard, closing(sqlite3.connect(guard.snapshot_path())) as copy:
            copy.create_function("unaccent", 1, plain)
            marks = [c.mark for t in guard.describe() for c in t.columns if c.mark]
            return len(marks), {sql: copy.execute(sql).fetchall() for sql in queries}

    clean = boutique.generate(tmp_path / "propre.db")
    marks, expected = answers(clean)
    assert marks == 0 and len(expected) > 50
    for seed in range(5):
        export = respell(shutil.copy(clean, tmp_path / f"{seed}.db"), Random(seed))
        assert answers(export) == (sum(map(len, RESPELLED.values())), expected), seed
