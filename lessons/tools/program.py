"""Lancer un petit programme du cours : ses erreurs sont des phrases, pas des traces d'appels."""

import io
import sys
from typing import NoReturn

import click

from vitrine.cli.program import explain_usage
from vitrine.errors import VitrineError


def launch(command: click.Command, module: str) -> NoReturn:
    for stream in sys.stdin, sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # une console en cp1252 ne sait pas écrire « ✓ »
            stream.reconfigure(errors="replace")
    try:
        sys.exit(command.main(prog_name=f"python -m {module}", standalone_mode=False) or 0)
    except click.Abort:
        sys.exit(130)
    except click.UsageError as error:
        click.echo(explain_usage(error), err=True)
    except VitrineError as error:
        click.echo(f"Erreur : {error}", err=True)
    sys.exit(2)
