"""Écrire dans le terminal. Le texte reste du texte : ni balises, ni caractères de contrôle."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from vitrine.reports.widgets import rows_table
from vitrine.settings import redact
from vitrine.text import plural, printable


@cache
def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: str = "", style: str = "") -> None:
    console().print(Text(printable(redact(text)), style), soft_wrap=True)


def warn(text: str) -> None:
    """Sur la sortie d'erreur, pour que la sortie standard ne porte que le résultat."""
    console(stderr=True).print(Text(printable(redact(text)), "yellow"), soft_wrap=True)


@contextmanager
def progress(total: int) -> Iterator[Callable[..., None]]:
    """Une barre de progression, et la fonction qui l'avance d'un cran."""
    columns = TextColumn("Essais"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    screen = console(stderr=True)
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task("", total=total)
        yield lambda *_: bar.advance(task)


def show_reply(reply: Mapping[str, Any]) -> None:
    """Une réponse du garde-fou."""
    if reply["status"] != "ok":
        say(f"{'Refusé' if reply['status'] == 'refused' else 'Erreur'} : {reply['message']}", "red")
        return
    console().print(rows_table(reply["columns"], reply["rows"]))
    cut = f". {reply.get('message', 'Résultat coupé.')}" if reply.get("truncated") else ""
    say(plural(len(reply["rows"]), "ligne") + cut, "dim")
