"""La ligne de commande : des options et de l'affichage, aucune logique."""

import gc
from collections.abc import Sequence
from typing import NoReturn


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    # Importer ADK crée beaucoup d'objets et aucun déchet : le ramasse-miettes peut attendre.
    gc.set_threshold(100_000)
    # pytest charge ce paquet à chaque lancement, pour son greffon : il doit rester léger.
    from vitrine.cli.program import run

    code = run(arguments)
    gc.freeze()  # inutile de les examiner une dernière fois en sortant
    raise SystemExit(code)
