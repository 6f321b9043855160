"""Leçon 4 : ce que SQLite annonce à un autorisateur. Les requêtes sont préparées, pas exécutées."""

import argparse
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from vitrine.examples.boutique import generate

NAMES = "SELECT", "READ", "FUNCTION", "RECURSIVE", "INSERT", "UPDATE", "DELETE", "PRAGMA", "ATTACH"
ACTIONS = {getattr(sqlite3, f"SQLITE_{name}"): name for name in NAMES}


def announce(action: int, first: str | None, second: str | None, *_: object) -> int:
    print(" ", ACTIONS.get(action, action), *filter(None, [first, second]))
    return sqlite3.SQLITE_OK


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", nargs="+", metavar="REQUÊTE")
    queries = parser.parse_args().queries
    with (
        TemporaryDirectory() as folder,
        closing(sqlite3.connect(generate(Path(folder, "boutique.db")))) as connection,
    ):
        for sql in queries:
            print(sql)
            connection.set_authorizer(announce)
            try:
                connection.execute(f"EXPLAIN {sql}")
            except sqlite3.Error as error:
                print(f"  Erreur : {error}")


if __name__ == "__main__":
    main()
