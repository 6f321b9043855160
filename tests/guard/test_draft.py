"""Le brouillon de politique."""

import re
from pathlib import Path

import pytest

from tests.guard.support import policy_of, rows, run_script
from vitrine.errors import VitrineError
from vitrine.guard import Guard
from vitrine.guard.draft import (
    MAX_COLUMNS,
    context_of,
    draft_policy,
    make_draft,
    name_reason,
    values_reason,
)
from vitrine.guard.sqltext import quote

PERSONAL = """email EMail contactEmail courriel numéroTéléphone tel_fixe Fax mot_de_passe
    passwordHash apiKey IBANClient BillingAddress code_postal BirthDate date_de_naissance salaire
    cout_achat ssn ip_client"""
HARMLESS = "id nom ville description prix shipping Title genre DATECOMMANDE qté_2 créé_le"


def test_columns_are_left_out_by_name():
    personal, harmless = PERSONAL.split()[1:], HARMLESS.split()
    db = run_script("a.db", f"CREATE TABLE ventes ({', '.join(map(quote, personal + harmless))})")
    text = draft_policy(db)
    assert policy_of(text).tables["ventes"].columns == harmless
    assert text.count("son nom évoque") == len(personal)


def test_what_is_not_recognised_waits_for_the_owner():
    unknown = ["SALBRT", "DTNAI", "code_porte", "PA HT", "gehalt", "passwort", "field4", "工资 id"]
    listed = ", ".join(map(quote, unknown))
    db = run_script(
        "a.db",
        f"""CREATE TABLE serres (CSER PRIMARY KEY, nom);
        CREATE TABLE articles (id, serre_id, X1 REFERENCES serres, {listed});
        CREATE TABLE parametres (cle, valeur); CREATE TABLE acces (token PRIMARY KEY, nom);
        CREATE TABLE commandes (client_id, passee_le);
        INSERT INTO commandes VALUES (1, '2025-03-01 10:15:00.000')""",
    )
    draft = make_draft(db)
    assert {name: rule.columns for name, rule in policy_of(draft.text).tables.items()} == {
        "serres": ["CSER", "nom"],
        "articles": ["id", "serre_id", "X1"],
        "acces": ["nom"],
        "commandes": ["client_id", "passee_le"],
    }
    assert all(" ".join(draft.undecided).count(name) == 1 for name in [*unknown, "parametres"])
    decided = policy_of(draft.text.replace('# "gehalt"', '"gehalt"'))
    assert decided.shows("articles", "gehalt") and not decided.shows("articles", "passwort")


def test_a_table_past_the_limit_is_left_closed():
    columns = ", ".join(f"prix{number}" for number in range(MAX_COLUMNS + 1))
    draft = make_draft(run_script("a.db", f"CREATE TABLE large ({columns}); CREATE TABLE t (id)"))
    assert list(policy_of(draft.text).tables) == ["t"] and str(MAX_COLUMNS) in draft.undecided[0]


def test_a_draft_per_user_shows_no_row_of_another():
    db = run_script(
        "a.db",
        """CREATE TABLE clients (id INTEGER PRIMARY KEY, nom);
        CREATE TABLE factures (id INTEGER PRIMARY KEY, id_client, date);
        CREATE TABLE reglements (num REFERENCES factures, montant);
        CREATE TABLE messages (pour, titre); CREATE VIEW v AS SELECT titre FROM messages;
        INSERT INTO clients VALUES (1, 'A'), (2, 'B'); INSERT INTO messages VALUES (2, 'x');
        INSERT INTO factures VALUES (1, 1, '03/04/2025'), (2, 2, '31/03/2025');
        INSERT INTO reglements VALUES (1, 10), (2, 20), (2, 5)""",
    )
    draft, state = make_draft(db, users="Clients"), {"client_id": 1}
    with Guard(db, policy_of(draft.text)) as guard:
        counts = {"clients": (1, 2), "factures": (1, 2), "reglements": (1, 3)}
        assert guard.row_counts(state) == counts
        # Sa seule date se lirait de deux façons : celles des autres ont tranché.
        assert guard.execute("SELECT date FROM factures", state)["rows"] == [["2025-04-03"]]
    assert [line.split(",")[0] for line in draft.undecided] == ["messages", "v"]
    with pytest.raises(VitrineError, match="Vouliez-vous dire « clients »"):
        make_draft(db, users="client")


# Le nom d'une table, ses colonnes à écarter, puis celles à garder.
NAMES = [
    (
        "Feuil1",
        "Brut mensuel;Prime;Tx horaire;Né(e) le;RQTH;Syndiqué;Motif absence;Nationalité;Net;Âge;"
        "Nb enfants;Situation familiale;Origine;Observations;DATENAISS;Échelon;Lieu de naissance",
        "Matricule;Nom;Prénom;Service;Poste;Date d'embauche;Type de contrat;Site",
    ),
    (
        "staff",
        "AnnualPay;hourly_rate;sick_days;UnionMember;Race;dependents;ManagerNotes;visa_status",
        "id;first_name;last_name;department;job_title;hire_date;manager_id",
    ),
    ("clients", "revenus;montant;code", "pays;segment"),
    ("salaries", "montant;amount;salaire", "id;nom;service;from_date"),
    ("élèves", "genre;régime;père;allergies;appréciation", "id;nom;classe"),
    ("produits", "marge;prix d'achat;prix_fournisseur", "origine;famille;poids brut;description"),
    ("commandes", "code postal", "client_id;employe_id;montant;montant_brut;taux;total"),
    ("t", "total;montant", "id;nom"),
]


@pytest.mark.parametrize(("table", "hidden", "shown"), NAMES, ids=[row[0] for row in NAMES])
def test_a_name_is_judged_by_what_its_table_is_about(table, hidden, shown):
    columns = f"{hidden};{shown}".split(";")
    context = context_of(table, columns)
    assert [name for name in columns if not name_reason(name, context)] == shown.split(";")


@pytest.mark.parametrize("table", ["Paie2025", "bulletins", "arrêts_maladie", "Diagnoses"])
def test_some_tables_tell_too_much_by_their_rows_alone(table):
    assert not policy_of(draft_policy(run_script("a.db", f"CREATE TABLE {table} (id)"))).tables


@pytest.mark.parametrize(
    ("table", "values", "hidden"),
    [
        ("t", "écrire à lea@exemple.invalid", True),
        ("t", "FR76 0000 0000 0000 0000 0000 000", True),
        ("t", "06 39 98 00 01;+33 6 39 98 00 01", True),
        ("t", "4111 1111 1111 1111", True),
        ("t", "2 85 05 78 006 084 36", True),
        ("t", "$2b$12$abcdefghijklmnopqrstuv", True),
        ("t", "192.0.2.1", True),
        ("t", "12 bis rue des Lilas", True),
        ("t", "CGT;CFDT;aucun", True),
        ("t", "Single;Married", True),
        ("t", "H;F", True),
        ("t", "Française;Marocaine;Autre", True),
        ("t", '{"poste": "A", "salaire": 3}', True),
        ("t", "2024-01-15;3017620422003;a@b", False),
        ("t", "S;M;L", False),
        ("t", "T;F", False),
        ("agents", "a;b;c;d;e;g;i;j;k;l;n;Cancer", True),
        ("agents", "Ne s'entend plus du tout avec son équipe", True),
        ("agents", "2 450,00 €;1 980,50 €", True),
        ("agents", "31000;45500", True),
        ("agents", "31/03/1971;01/12/1988", True),
        ("agents", "1;2;12", False),
        ("agents", "Christian;Zoé;Loïc", False),
        ("agents", "Paie;Ventes;Santé", False),
        ("produits", "Enceinte;Casque", False),
        ("produits", "Une théière en fonte qui garde longtemps la chaleur", False),
    ],
)
def test_a_column_is_judged_by_its_values(table, values, hidden):
    assert bool(values_reason("x", values.split(";"), context_of(table, ["x"]))) == hidden


@pytest.fixture(scope="module")
def staff(tmp_path_factory):
    db = run_script(
        tmp_path_factory.mktemp("draft") / "a.db",
        """CREATE TABLE salaries (nom, état, type, rôle); INSERT INTO salaries VALUES
        ('Zoé', 'A', 'Formation', 2450.5), ('Loïc', 'A', 'Cancer', 1980), ('Maël', 'P', '', 3100),
        ('Inès', 'P', 'Formation', 2200)""",
    )
    return db, make_draft(db)


def test_draft_lists_the_values_that_will_be_sent_and_no_other(staff):
    _, draft = staff
    assert draft.undecided == ["salaries : type, rôle"]
    assert "Envoyé à chaque question, salaries.état : 'A', 'P'." in draft.sent
    assert all(line in draft.text for line in draft.sent) and "'Zoé'" in draft.text
    assert "Cancer" not in draft.text and "2450" not in draft.text


def test_places_to_fill_in_work_once_uncommented(staff):
    db, draft = staff
    assert not policy_of(draft.text).notes
    policy = policy_of(re.sub(r'(?m)^# (?=\[|(\w+|".*") = )', "", draft.text))
    assert policy.today and policy.notes and policy.glossary
    assert policy.tables["salaries"].about == {"état": ""}
    with Guard(db, policy) as guard:
        assert rows(guard, policy.examples[0].sql) == [[4]]


@pytest.mark.parametrize(("name", "advice"), [("paie.csv", "--csv"), ("paie.XLSX", "CSV UTF-8")])
def test_spreadsheet_gets_the_way_to_a_database(name, advice):
    Path(name).write_text("nom;brut\n")
    with pytest.raises(VitrineError, match=f'(?s){advice}.*vitrine init "paie.db"'):
        draft_policy(name)


def test_what_depends_on_a_hidden_column_is_left_out_too():
    db = run_script(
        "a.db",
        """CREATE TABLE t (id, email, nom AS (upper(ref)),
            ref AS (substr(email, 2)), num AS (id + 1));
        CREATE TABLE salaires (id, montant); CREATE TABLE "x\n[tables.salaires]\x7f" (iban);
        CREATE VIEW bonne AS SELECT id FROM t; CREATE VIEW v AS SELECT email AS nom FROM t;
        CREATE VIEW w AS SELECT nom FROM v; INSERT INTO t VALUES (1, 'secret')""",
    )
    policy = policy_of(draft_policy(db))
    assert list(policy.tables) == ["t", "bonne"]
    with Guard(db, policy) as guard:
        assert rows(guard, "SELECT * FROM t, bonne") == [[1, 2, 1]]


def test_several_ways_to_the_users_are_the_owners_to_settle(tmp_path):
    script = """CREATE TABLE users (id INTEGER PRIMARY KEY);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, seller_id REFERENCES users,
        user_id REFERENCES users);
    CREATE TABLE invoices (id INTEGER PRIMARY KEY, order_id REFERENCES orders, by REFERENCES users);
    CREATE TABLE payments (id INTEGER PRIMARY KEY, invoice_id REFERENCES invoices);"""
    draft = make_draft(run_script(tmp_path / "base.db", script), users="users")
    tables = policy_of(draft.text).tables
    assert {name: list(rule.follows) for name, rule in tables.items()} == {
        "users": [],
        "orders": ["user_id"],
    }
    assert [line.split(",")[0] for line in draft.undecided] == ["invoices", "payments"]
