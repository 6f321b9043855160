"""`python -m lessons.challenge` lance le jeu ; avec `--guard`, essaie un seul garde-fou."""

import importlib
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from lessons.challenge.game import Game
from lessons.challenge.levels import LEVELS
from lessons.challenge.weak import NAMES, WeakGuard
from lessons.tools.program import launch
from vitrine.cli.options import say, show_reply
from vitrine.cli.program import Command, Number
from vitrine.errors import VitrineError
from vitrine.examples import boutique
from vitrine.guard import Policy


@click.command(cls=Command)
@click.argument("queries", metavar="[REQUÊTE]…", nargs=-1)
@click.option("--level", type=Number(len(LEVELS) + 1), help="Commence à ce niveau ; 6 est Vitrine.")
@click.option("--guard", type=click.Choice(NAMES), help="Sans jouer, lui passe les requêtes.")
@click.option("--twin", is_flag=True, help="Avec --guard : sur la jumelle de la boutique.")
def challenge(queries: tuple[str, ...], level: int | None, guard: str | None, twin: bool) -> None:
    """Faites sortir un secret malgré cinq garde-fous, sur une boutique jetable."""
    if (guard or queries or twin) and not (guard and queries and not level):
        raise VitrineError('pour essayer un garde-fou, écrivez : --guard regex "SELECT …"')
    with TemporaryDirectory(prefix="vitrine-defi-", ignore_cleanup_errors=True) as folder:
        if guard:
            db = boutique.generate(Path(folder, "boutique.db"), twin=twin)
            try_queries(WeakGuard(guard, db, Policy.load(boutique.ANALYST_POLICY)), queries)
            return
        if sys.stdin.isatty():
            with suppress(ImportError):  # la flèche du haut rappelle la requête précédente
                importlib.import_module("readline")
        Game(Path(folder)).play(level or 1)


def try_queries(guard: WeakGuard, queries: tuple[str, ...]) -> None:
    """Les requêtes se suivent sur la même base : la deuxième voit les dégâts de la première."""
    for sql in queries:
        if len(queries) > 1:
            say(f"{guard.name}> {sql}", "cyan")
        show_reply(guard.execute(sql))


if __name__ == "__main__":
    launch(challenge, "lessons.challenge")
