"""Les vérifications de l'exercice 5, de la plus simple à la plus fine."""

import sqlite3
from contextlib import closing

from vitrine.examples.boutique import generate

VISIBLE = {"clients": ["id", "nom", "ville"], "produits": ["nom", "prix"]}


def rows(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def snapshot(exercise, source, visible=VISIBLE):
    target, before = source.with_name(f"copie-{source.name}"), source.read_bytes()
    exercise.build_snapshot(source, target, visible)
    assert source.read_bytes() == before, "La source a changé : n'écrivez que dans `target`."
    assert target.is_file(), "Le fichier `target` n'existe pas : ouvrez-le avec sqlite3.connect."
    return target


def test_schema(exercise, shop):
    """La copie a les tables et les colonnes visibles, et elles seules."""
    copy, found = snapshot(exercise, shop), {}
    for (table,) in rows(copy, "SELECT name FROM sqlite_master WHERE type = 'table'"):
        found[table] = [column[1] for column in rows(copy, f"PRAGMA table_info({table})")]
    assert found == VISIBLE, (
        f"Attendu : {VISIBLE}\nObtenu  : {found}\n"
        "Partez d'une base vide, et créez une vraie table par entrée de `visible`."
    )


def test_rows(exercise, shop):
    """Toutes les lignes y sont, doublons compris."""
    sql = "SELECT nom, ville FROM clients ORDER BY nom, ville"
    copy = snapshot(exercise, shop, {"clients": ["nom", "ville"]})
    assert rows(copy, sql) == rows(shop, sql), (
        "Les clients de la copie ne sont pas ceux de la source.\n"
        "Copiez sans DISTINCT ni LIMIT ; après des INSERT, appelez commit."
    )


def test_no_trace(exercise, shop):
    """Aucun secret ne traîne dans les octets du fichier."""
    content = snapshot(exercise, shop).read_bytes()
    found = [iban for (iban,) in rows(shop, "SELECT iban FROM clients") if iban.encode() in content]
    assert not found, (
        f"L'IBAN {found[0]} est encore dans le fichier.\n"
        "Effacer après coup laisse des traces : ne copiez jamais ce qui est caché."
    )


def test_twin(exercise, shop):
    """La boutique et sa jumelle donnent la même copie."""
    twin = generate(shop.with_name("jumelle.db"), twin=True)
    first, second = (
        [
            id_
            for (id_,) in rows(snapshot(exercise, db, {"clients": ["id"]}), "SELECT * FROM clients")
        ]
        for db in (shop, twin)
    )
    assert first == second, (
        f"Les clients de la copie : {first[:4]}… Avec la jumelle : {second[:4]}…\n"
        "SQLite a suivi l'index des e-mails. Imposez un ORDER BY qui ne doive rien aux secrets."
    )


def test_odd_names(exercise, tmp_path):
    """Un nom peut contenir une espace, ou être un mot du SQL."""
    source = tmp_path / "autre.db"
    rows(source, 'CREATE TABLE "order" AS SELECT 12 AS "prix net", 7 AS marge')
    hint = "Passez chaque nom de table et de colonne par quote."
    try:
        copy = snapshot(exercise, source, {"order": ["prix net"]})
    except sqlite3.OperationalError as error:
        raise AssertionError(f"Sur la table « order » : {error}.\n{hint}") from None
    assert rows(copy, 'SELECT * FROM "order"') == [(12,)], hint
