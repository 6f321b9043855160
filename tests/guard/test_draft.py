"""Le brouillon de politique."""

import pytest

from tests.guard.support import policy_of, rows, run_script
from vitrine.guard import Guard
from vitrine.guard.draft import draft_policy
from vitrine.guard.sqltext import quote

PERSONAL = """email EMail contactEmail courriel numéroTéléphone tel_fixe Fax mot_de_passe
    passwordHash apiKey IBANClient BillingAddress code_postal BirthDate date_de_naissance salaire
    cout_achat ssn ip_client"""
HARMLESS = "id nom ville hotel description prix adresse_id shipping passager Title genre"


def test_columns_are_left_out_by_name():
    personal, harmless = PERSONAL.split()[1:], HARMLESS.split()
    db = run_script("a.db", f"CREATE TABLE t ({', '.join(map(quote, personal + harmless))})")
    text = draft_policy(db)
    assert policy_of(text).tables["t"].columns == harmless
    assert text.count("son nom évoque") == len(personal)
    assert "supposition" in text


@pytest.mark.parametrize(
    "value",
    [
        "écrire à lea@exemple.invalid",
        "FR76 0000 0000 0000 0000 0000 000",
        "06 39 98 00 01",
        "+33 6 39 98 00 01",
        "4111 1111 1111 1111",
        "2 85 05 78 006 084 36",
        "$2b$12$abcdefghijklmnopqrstuv",
        "192.0.2.1",
    ],
)
def test_columns_are_left_out_by_content(value):
    script = f"CREATE TABLE t AS SELECT '2024-01-15' a, '{value}' b, '3017620422003' c, 'a@b' d"
    text = draft_policy(run_script("a.db", script))
    assert policy_of(text).tables["t"].columns == ["a", "c", "d"]
    assert "b, elle semble contenir" in text
    assert value not in text


def test_what_depends_on_a_hidden_column_is_left_out_too():
    db = run_script(
        "a.db",
        """CREATE TABLE t (id, email, b AS (upper(a)), a AS (substr(email, 2)), c AS (id + 1));
        CREATE TABLE salaires (id, montant); CREATE TABLE "x\n[tables.salaires]\x7f" (iban);
        CREATE VIEW bonne AS SELECT id FROM t; CREATE VIEW v AS SELECT email AS z FROM t;
        CREATE VIEW w AS SELECT z FROM v; INSERT INTO t VALUES (1, 'secret')""",
    )
    policy = policy_of(draft_policy(db))
    assert list(policy.tables) == ["t", "bonne"]
    with Guard(db, policy) as guard:
        assert rows(guard, "SELECT * FROM t, bonne") == [[1, 2, 1]]
