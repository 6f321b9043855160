"""La ligne de commande : lire les arguments, afficher un texte, expliquer une erreur."""

import argparse
import re
import sys
from collections.abc import Callable

from .database import DB, Database, Problem


def show(text: object) -> None:
    print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", str(text)))  # ni couleur ni effacement


def launch(main: Callable[[Database, str], None], usage: str, default: str = "") -> None:
    """Appelle `main` pour chaque argument, sur la base que désigne `--db`."""
    sys.stdout.reconfigure(errors="replace")  # une console n'a pas toujours tous les caractères
    parser = argparse.ArgumentParser(add_help=False)
    parser.error = lambda _: sys.exit(f"Arguments attendus : [--db FICHIER] {usage}")
    parser.add_argument("--db", default=DB)
    parser.add_argument("texts", nargs="*" if default else "+")
    arguments = parser.parse_args()
    try:
        for text in arguments.texts or [default]:
            main(Database(arguments.db), text)
    except Problem as problem:
        sys.exit(f"Erreur : {problem}")
