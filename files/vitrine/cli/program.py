"""Le programme `vitrine` : ses commandes, et ce qu'il fait d'une erreur."""

import io
import sys
from collections.abc import Sequence

import click

from vitrine import settings
from vitrine.cli import chat, database, evaluate
from vitrine.cli.database import check, doctor
from vitrine.cli.evaluate import fairness
from vitrine.cli.french import Group, explain_usage
from vitrine.cli.options import warn
from vitrine.errors import VitrineError, missing_module

program = Group(
    "vitrine",
    help="Un agent text-to-SQL qui ne voit que ce qu'on lui montre, et son banc d'essai.",
    commands=[
        *(evaluate.evaluate, evaluate.compare, check, fairness),
        *(chat.ask, chat.record, chat.prompt, database.sql, database.init, doctor),
    ],
)


def run(arguments: Sequence[str] | None, command: click.Command = program) -> int:
    """Exécute une commande et rend son code de sortie."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # une console en cp1252 ne sait pas écrire « ✓ »
            stream.reconfigure(errors="replace")
    debug = "--debug" in arguments
    if not debug:
        settings.silence_libraries()
    try:
        arguments = arguments or ["--help"] * (command is program)
        return command.main(arguments, command.name, standalone_mode=False) or 0
    except click.UsageError as error:
        warn(explain_usage(error))
        return 2
    except (click.Abort, KeyboardInterrupt):
        warn("Interrompu.")
        return 130
    except Exception as error:
        if debug:
            raise
        if isinstance(error, VitrineError):
            warn(f"Erreur : {error}")
        elif isinstance(error, ModuleNotFoundError):
            warn(missing_module(error))
        else:
            cause = f"{type(error).__name__} : {error}"
            warn(f"Erreur inattendue ({cause}). --debug en donne le détail.")
        return 2
