"""Ce qui n'est pas rangé ne se lit pas comme s'il l'était : ni la source, ni un texte inconnu."""

import pytest

from tests.guard.support import rows
from vitrine.errors import VitrineError


def column(kind, values):
    return f"CREATE TABLE t (x {kind}); INSERT INTO t VALUES ({'), ('.join(values.split(';'))});"


@pytest.mark.parametrize(
    ("kind", "values", "wrong", "right"),
    [
        ("BOOLEAN", "'f';'t'", "NOT x", "x = 'f'"),
        ("TEXT", "'Non';'Oui'", "x IS NOT TRUE", "x <> 'Oui'"),
        ("BOOLEAN", "0;-1", "x <> 1", "NOT x"),
        ("TEXT", "'15/01/2025';'14/12/2027'", "x <= '2026-01-15'", "substr(x, 7) < '2026'"),
        ("TEXT", "'15/01/2025';'00/00/0000'", "x <= '15/01/2026'", "substr(x, 7) = '2025'"),
        ("REAL", "12;''", "x > 10", "nullif(x, '') > 10"),
    ],
)
def test_a_filter_written_for_the_tidy_form_does_not_open(guarded, kind, values, wrong, right):
    script, policy = column(kind, values), '[tables.t]\ncolumns = "*"\nwhere = "{}"'
    with pytest.raises(VitrineError, match=r"t\.x a un autre format"):
        guarded(script, policy.format(wrong))
    assert rows(guarded(script, policy.format(right)), "SELECT count(*) FROM t") == [[1]]


def test_a_computed_table_does_not_sum_texts(guarded):
    script, policy = column("TEXT", "'1 200,50';'300,25'"), '[tables.c]\nsql = "SELECT {} n FROM t"'
    for wrong in "sum(x)", "sum(CAST(x AS REAL))", "max(x)":
        with pytest.raises(VitrineError, match="lit la source"):
            guarded(script, policy.format(wrong))
    converted = "sum(replace(replace(x, ' ', ''), ',', '.'))"
    assert rows(guarded(script, policy.format(converted)), "SELECT n FROM c") == [[1500.75]]


@pytest.mark.parametrize(
    ("kind", "values", "sql", "suspect"),
    [
        ("TEXT", "'9 ans';'35 ans'", "* FROM t WHERE x > 18", True),
        ("TEXT", "'9 ans';'35 ans'", "* FROM t WHERE CAST(x AS INTEGER) > 18", False),
        ("TEXT", "'1:30';'10:00'", "sum(x) FROM t", True),
        ("TEXT", "'06 12 34 56 78';'07 12 34 56 78'", "* FROM t ORDER BY x", False),
        ("TEXT", "'12';'A1';'B2'", "* FROM t WHERE x = 12", False),
        ("INTEGER", "0;1", "* FROM t WHERE x = 'oui'", True),
        ("TEXT", "'2025-03-31 11:00:00'", "* FROM t WHERE x >= '2025-03-31T00:00:00'", True),
        ("TEXT", "'2025-03-31'", "* FROM t WHERE x >= '2025-03-31 00:00:00'", True),
        ("TEXT", "'2025-03-31'", "* FROM t WHERE x >= '2025-03-01 00:00:00'", False),
        ("TEXT", "'2025-03-31'", "* FROM t WHERE x > date('now') - 30", True),
        ("TEXT", "'2025-03-31'", "strftime('%m', x) - 1 FROM t", False),
    ],
)
def test_a_text_is_not_read_as_a_number_in_silence(guarded, kind, values, sql, suspect):
    reply = guarded(column(kind, values), '[tables.t]\ncolumns = "*"').execute(f"SELECT {sql}")
    assert (reply["status"], reply.get("suspect", False)) == ("ok", suspect)


def test_a_day_joined_to_a_moment_is_suspect(guarded):
    script = column("TEXT", "'2025-03-13'") + column("TEXT", "'2025-03-13 10:00:00'").replace(
        " t ", " u "
    )
    guard = guarded(script)
    assert guard.execute("SELECT count(*) FROM t JOIN u ON t.x = u.x")["suspect"]
    assert "suspect" not in guard.execute("SELECT count(*) FROM u a JOIN u b ON a.x = b.x")


@pytest.mark.parametrize(
    ("name", "values"),
    [("taux", "'20%';0.2"), ("heure", "'9.30';'14.15'"), ("ids", "'1,2';'3,10'")],
)
def test_what_has_two_meanings_stays_as_stored(guarded, name, values):
    guard = guarded(column("", values).replace("(x ", f"({name} "), '[tables.t]\ncolumns = "*"')
    assert rows(guard, "SELECT * FROM t")[0] == [values.split("'")[1]]
