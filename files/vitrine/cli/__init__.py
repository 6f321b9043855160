"""La ligne de commande : des options et de l'affichage, aucune logique."""

import gc
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from vitrine.errors import missing_module

if TYPE_CHECKING:
    import click


def commands() -> "click.Group":
    # pytest charge ce paquet à chaque lancement, pour son greffon : il doit rester léger.
    from vitrine.cli.chat import ask, prompt, record
    from vitrine.cli.database import check, doctor, init, sql
    from vitrine.cli.evaluate import compare, evaluate, fairness
    from vitrine.cli.program import Group

    return Group(
        "vitrine",
        help="Un agent text-to-SQL qui ne voit que ce qu'on lui montre, et son banc d'essai.",
        commands=[evaluate, compare, check, fairness, ask, record, prompt, sql, init, doctor],
    )


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    # Importer ADK crée beaucoup d'objets et aucun déchet : le ramasse-miettes peut attendre.
    gc.set_threshold(100_000)
    try:
        from vitrine.cli.program import run

        code = run(arguments, commands())
    except KeyboardInterrupt:  # pendant les imports ; ensuite, `run` s'en charge
        print("Interrompu.", file=sys.stderr)
        code = 130
    except ModuleNotFoundError as error:
        if "--debug" in sys.argv:
            raise
        print(missing_module(error), file=sys.stderr)
        code = 2
    gc.freeze()  # inutile de les examiner une dernière fois en sortant
    raise SystemExit(code)
