"""Les vérifications de l'exercice 1, de la plus simple à la plus fine."""

import sqlite3
from contextlib import closing

TABLES = "categories", "produits", "clients", "commandes", "lignes", "avis", "employes", "salaires"
BOOKS = "CREATE TABLE livres (titre TEXT, pages INTEGER);"


def described(exercise, script):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(script)
        text = exercise.describe(connection)
    assert isinstance(text, str), (
        f"describe rend {text!r}, et non un texte.\n"
        'Assemblez les lignes avec "\\n".join(…), et rendez-les avec return plutôt que print.'
    )
    return text


def test_one_table(exercise):
    """Une table est décrite, avec ses colonnes et leurs types."""
    text, expected = described(exercise, BOOKS), "livres(titre TEXT, pages INTEGER)"
    assert "".join(text.split()) == "".join(expected.split()), (
        f"Attendu : {expected}\nObtenu  : {text}\n"
        "Lisez les noms et les types dans la connexion reçue, avec pragma_table_info."
    )


def test_shop(exercise, shop):
    """Chacune des huit tables de la boutique a sa ligne."""
    with closing(sqlite3.connect(shop)) as connection:
        lines = str(exercise.describe(connection)).strip().splitlines()
    for table in TABLES:
        assert any(line.partition("(")[0].strip() == table for line in lines), (
            f"Aucune ligne ne commence par « {table}( ».\n"
            'Séparez les tables par "\\n", et ne rendez le texte qu\'après la boucle.\n'
            "Un même curseur ne suit qu'une requête à la fois : appelez connection.execute."
        )


def test_index(exercise):
    """Un index n'est pas une table."""
    text = described(exercise, BOOKS + "CREATE INDEX par_titre ON livres (titre);")
    assert "par_titre" not in text, "sqlite_master liste aussi les index : WHERE type = 'table'."


def test_internal_table(exercise):
    """Les tables internes de SQLite sont écartées."""
    text = described(exercise, "CREATE TABLE prets (id INTEGER PRIMARY KEY AUTOINCREMENT);")
    assert "sqlite_sequence" not in text, (
        "SQLite a créé sqlite_sequence pour lui-même : sautez les noms en sqlite_."
    )


def test_odd_name(exercise):
    """Un nom de table peut contenir une espace ou une apostrophe."""
    hint = "Ne collez pas le nom dans le SQL : passez-le en paramètre, à la place du « ? »."
    try:
        text = described(exercise, """CREATE TABLE "bons d'achat" (montant REAL);""")
    except sqlite3.OperationalError as error:
        raise AssertionError(f"Sur la table « bons d'achat » : {error}.\n{hint}") from None
    assert "montant" in text, f"Il manque la colonne de la table « bons d'achat ».\n{hint}"
