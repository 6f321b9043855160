"""`python -m lessons.tools.refresh [PAGE…]` remet à jour les extraits et les sorties du cours."""

from pathlib import Path

import click

from lessons.tools import ROOT
from lessons.tools.excerpts import refresh_excerpts
from lessons.tools.form import check_fences, check_lesson
from lessons.tools.links import check_links
from lessons.tools.outputs import refresh_outputs
from lessons.tools.pages import Page, all_pages
from lessons.tools.program import launch
from lessons.tools.starters import exercises, is_untouched, restore
from vitrine.cli.program import Command
from vitrine.errors import VitrineError
from vitrine.storage import read_text, write_atomic


@click.command(cls=Command)
@click.argument("names", metavar="[PAGE]…", nargs=-1)
@click.option("--check", is_flag=True, help="N'écrit rien, et échoue si une page est périmée.")
@click.option("--excerpts", is_flag=True, help="Ne rejoue pas les commandes : c'est immédiat.")
def refresh(names: tuple[str, ...], check: bool, excerpts: bool) -> int:
    """Remet à jour les extraits, les sorties et les énoncés, puis liste les défauts restants."""
    paths = [Path(name).resolve() for name in names] or all_pages()
    for path in paths:
        if path.suffix != ".md" or not path.is_relative_to(ROOT):
            raise VitrineError(f"{path} n'est pas une page Markdown du dépôt.")
    failed = False
    for page in map(Page, paths):
        problems = refresh_page(page, write=not check, replay=not excerpts)
        click.echo("\n".join(problems) or f"{page.name} : à jour.")
        failed |= bool(problems)
    return int(failed)


def refresh_page(page: Page, write: bool, replay: bool = True) -> list[str]:
    """Les défauts de la page. Avec `write`, seulement ceux qu'il faut corriger à la main."""
    if malformed := list(check_fences(page)):
        return malformed
    problems = _refresh_starter(page, write)
    quoted, stale_excerpts, broken_excerpts = refresh_excerpts(page)
    fresh = quoted if write else page
    fresh, stale_outputs, broken_outputs = refresh_outputs(fresh) if replay else (fresh, [], [])
    if not write:
        problems += stale_excerpts + stale_outputs
    elif read_text(page.path) != page.text:
        problems.append(f"{page.name} a été modifiée pendant ce temps : relancez la commande.")
    elif fresh.text != page.text:
        write_atomic(page.path, fresh.text)
    return [*problems, *broken_excerpts, *broken_outputs, *check_links(fresh), *check_lesson(fresh)]


def _refresh_starter(page: Page, write: bool) -> list[str]:
    for folder in exercises(page.root, page.lesson) if page.lesson else []:
        try:
            if is_untouched(folder):
                continue
            if not write:
                return [f"{folder.name}/exercise.py n'est pas l'énoncé tiré de solution.py."]
            if backup := restore(folder):
                click.echo(f"{folder.name}/exercise.py est réécrit ; l'ancien est {backup}.")
        except VitrineError as error:
            return [str(error)]
    return []


if __name__ == "__main__":
    launch(refresh, "lessons.tools.refresh")
