"""Lancer un petit programme du cours : ses erreurs sont des phrases, pas des traces d'appels."""

import io
import sys
from typing import NoReturn

import click

from vitrine.cli.program import run


def launch(command: click.Command, module: str) -> NoReturn:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    command.name = f"python -m {module}"
    sys.exit(run(None, command))
