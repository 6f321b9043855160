"""Cinq garde-fous que l'on rencontre pour de bon, et qui fuient tous. Ne les réutilisez pas.

Chacun passe avant la requête : il lève `Refused`, ou règle la connexion qui va l'exécuter.
"""

import re
import sqlite3

import sqlglot
from sqlglot import exp

Visible = dict[str, list[str]]  # les tables permises, et leurs colonnes permises

FORBIDDEN = re.compile(
    r"\b(insert|update|delete|drop|alter|create|replace"
    r"|email|telephone|iban|cout_achat|salaires)\b",
    re.IGNORECASE,
)


class Refused(Exception):
    """Le garde-fou ne laisse pas passer cette requête."""


def none(sql: str, db: sqlite3.Connection, visible: Visible) -> None:
    """Tout passe : on compte sur la bonne volonté du modèle."""


def regex(sql: str, db: sqlite3.Connection, visible: Visible) -> None:
    """Cherche des mots interdits dans le texte."""
    if not re.match(r"\s*(select|with)\b", sql, re.IGNORECASE):
        raise Refused("La requête doit commencer par SELECT ou WITH.")
    if found := FORBIDDEN.search(sql):
        raise Refused(f"Le mot « {found[0]} » est interdit.")


def whitelist(sql: str, db: sqlite3.Connection, visible: Visible) -> None:
    """Analyse la requête, et n'accepte que des noms connus."""
    trees = [tree for tree in sqlglot.parse(sql, read="sqlite") if tree]
    if len(trees) != 1 or not isinstance(trees[0], exp.Query):
        raise Refused("Envoyez un seul SELECT.")
    tree = trees[0]

    tables = {*visible, *(cte.alias.lower() for cte in tree.find_all(exp.CTE))}
    for table in tree.find_all(exp.Table):
        if table.name.lower() not in tables:
            raise Refused(f"La table « {table.name} » n'est pas permise.")

    if any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star)):
        raise Refused("Pas d'étoile : nommez vos colonnes.")

    # Les noms que crée la requête sont permis aussi, sans quoi « ORDER BY total » serait refusé.
    columns = {name for names in visible.values() for name in names}
    columns |= {alias.alias.lower() for alias in tree.find_all(exp.Alias)}
    columns |= {name.lower() for cte in tree.find_all(exp.CTE) for name in cte.alias_column_names}
    for column in tree.find_all(exp.Column):
        if column.name.lower() not in columns:
            raise Refused(f"La colonne « {column.name} » n'est pas permise.")


def authorizer(sql: str, db: sqlite3.Connection, visible: Visible) -> None:
    """Laisse SQLite annoncer lui-même chaque colonne qu'il s'apprête à lire."""

    def decide(action: int, table: str | None, column: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ:
            # count(*) s'annonce sans nom de colonne : il ne lit aucune valeur.
            allowed = not column or column.lower() in visible.get(str(table).lower(), [])
        else:
            harmless = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
            allowed = action in harmless
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    db.set_authorizer(decide)


def both(sql: str, db: sqlite3.Connection, visible: Visible) -> None:
    """Les deux à la fois : ce que l'un rate, l'autre devrait l'arrêter."""
    whitelist(sql, db, visible)
    authorizer(sql, db, visible)


GUARDS = {guard.__name__: guard for guard in (none, regex, whitelist, authorizer, both)}
