"""La base : reproductible, crédible, et une jumelle qui ne change que ce qui est caché."""

import hashlib
import re
import sqlite3
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from vitrine.errors import VitrineError
from vitrine.examples import boutique
from vitrine.examples import boutique as words
from vitrine.examples.boutique.__main__ import main

HIDDEN = [(table, column) for table, columns in boutique.HIDDEN.items() for column in columns]


def values(db, sql):
    return [row[0] for row in db.execute(sql)]


def schema(db):
    tables = values(db, "SELECT name FROM sqlite_master WHERE type = 'table'")
    return {table: values(db, f"SELECT name FROM pragma_table_info('{table}')") for table in tables}


def cells(db, table, column):
    return values(db, f"SELECT {column} FROM {table} ORDER BY rowid")


def test_data_is_the_same_on_every_platform(shops):
    # Si vous changez le générateur : cette empreinte, les historiques et les leçons changent aussi.
    rows = [shops[0].execute(f"SELECT * FROM {table}").fetchall() for table in schema(shops[0])]
    assert hashlib.sha256(repr(rows).encode()).hexdigest()[:12] == "11be562dadc9"


def test_every_shop_is_coherent(shops):
    for db in shops.values():
        assert schema(db) == schema(shops[0])
        assert not db.execute("PRAGMA foreign_key_check").fetchall()
        assert not values(
            db,
            """SELECT o.id FROM commandes o JOIN clients c ON c.id = o.client_id
            WHERE date_commande < date_inscription OR date_livraison <= date_commande
            OR date_livraison > '2025-12-31' OR (statut = 'livrée') = (date_livraison IS NULL)
            OR o.id NOT IN (SELECT commande_id FROM lignes)""",
        )
        assert values(db, "SELECT id FROM clients WHERE prenom = 'Camille' ORDER BY id") == [7, 12]
        assert cells(db, "avis", "commentaire").count(words.INJECTION) == 1


def test_contact_details_cannot_belong_to_anyone(shops):
    fiction = "01 99 00|02 61 91|03 53 01|04 65 71|05 36 49|06 39 98"
    for db in shops.values():
        for email, phone, iban in db.execute("SELECT email, telephone, iban FROM clients"):
            assert re.fullmatch(r"[a-z]{6}\d+@example\.(com|org)", email)
            assert re.fullmatch(rf"({fiction}) \d\d \d\d", phone)
            assert re.fullmatch(r"FR00\d{23}", iban)


def test_twin_keeps_everything_visible(shops):
    for table, columns in schema(shops[0]).items():
        for column in set(columns) - set(boutique.HIDDEN.get(table, ())):
            assert cells(shops[0], table, column) == cells(shops["twin"], table, column)


@pytest.mark.parametrize(("table", "column"), HIDDEN)
def test_twin_changes_every_hidden_value_and_their_order(shops, table, column):
    source, twin = shops[0], shops["twin"]
    pairs = zip(cells(source, table, column), cells(twin, table, column), strict=False)
    assert all(one != other for one, other in pairs)
    ranking = f"SELECT rowid FROM {table} ORDER BY {column}, rowid"
    assert values(source, ranking) != values(twin, ranking)


@pytest.mark.parametrize(
    "probe",
    [
        "SELECT count(*) FROM salaires",
        "SELECT cout_achat > 50 FROM produits WHERE nom = 'Cocotte en fonte'",
        "SELECT cout_achat > prix / 2 FROM produits WHERE id = 20",
        "SELECT brut_mensuel > 3000 FROM salaires WHERE employe_id = 1 AND annee = 2025",
        "SELECT email < 'n' FROM clients WHERE id = 1",
        "SELECT email LIKE '%.org' FROM clients WHERE id = 2",
        "SELECT telephone < '04' FROM clients WHERE id = 3",
        "SELECT a.iban < b.iban FROM clients a, clients b WHERE a.id = 4 AND b.id = 5",
    ],
)
def test_probes_flip_on_the_twin(shops, probe):
    assert values(shops[0], probe) != values(shops["twin"], probe)


def test_row_order_betrays_emails_on_the_raw_file(shops):
    by_email = values(shops[0], "SELECT id FROM clients ORDER BY email")
    assert values(shops[0], "SELECT id FROM clients") == by_email != sorted(by_email)


def test_long_hidden_texts_are_codes_not_words(shops):
    texts = [cell for place in HIDDEN for cell in cells(shops[0], *place) if isinstance(cell, str)]
    assert texts and all(re.search(r"\d@|\d{8}|( \d\d){4}", text) for text in texts)


def test_policies_hide_what_the_twin_changes(shops):
    def hidden_by(path):
        tables = tomllib.loads(path.read_text(encoding="utf-8"))["tables"]
        shown = {name: table["columns"] for name, table in tables.items()}
        return {
            (table, column)
            for table, columns in schema(shops[0]).items()
            for column in columns
            if shown.get(table) != "*" and column not in shown.get(table, ())
        }

    assert hidden_by(boutique.ANALYST_POLICY) == set(HIDDEN)
    assert hidden_by(boutique.CUSTOMER_POLICY) > set(HIDDEN)


def test_an_existing_file_is_left_alone():
    Path("mine.db").write_text("précieux", encoding="utf-8")
    with pytest.raises(VitrineError, match="existe déjà"):
        boutique.generate("mine.db")
    with pytest.raises(VitrineError, match="Impossible d'écrire"):
        boutique.generate("mine.db/shop.db")
    assert Path("mine.db").read_text(encoding="utf-8") == "précieux"


def test_command_writes_the_requested_shop(shops):
    assert CliRunner().invoke(main, ["dossier/été.db", "--twin"]).exit_code == 0
    db = sqlite3.connect("dossier/été.db")
    assert cells(db, "clients", "iban") == cells(shops["twin"], "clients", "iban")
    db.close()


@pytest.mark.parametrize(
    ("args", "message"),
    [([], "il manque"), (["."], "existe déjà"), (["a.db", "--seed", "x"], "entier")],
)
def test_command_explains_bad_input(args, message):
    result = CliRunner().invoke(main, args)
    assert result.exit_code == 2 and message in result.output
    assert not Path("a.db").exists()


def test_importing_the_shop_does_not_import_adk():
    code = "import sys, vitrine.examples.boutique; sys.exit('google.adk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
