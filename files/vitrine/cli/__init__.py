"""La ligne de commande : des options et de l'affichage, aucune logique."""

from collections.abc import Sequence
from typing import NoReturn


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    # pytest charge ce paquet à chaque lancement, pour son greffon : il doit rester léger.
    from vitrine.cli.program import run

    raise SystemExit(run(arguments))
