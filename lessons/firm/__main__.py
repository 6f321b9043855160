"""`python -m lessons.firm` prépare le dossier du projet final."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from lessons.firm.generator import generate
from lessons.tools.program import launch
from vitrine.cli.program import Command
from vitrine.errors import VitrineError, explain

HANDED_OVER = ["notes.md", "bare.toml", "questions.yaml", "set_aside.yaml", "final.yaml"]


@click.command(cls=Command)
@click.argument("folder", metavar="[DOSSIER]", type=Path, default="projet")
def main(folder: Path) -> None:
    """Écrit la base, les notes et les questions dans DOSSIER (projet), sans rien écraser."""
    with TemporaryDirectory() as temporary:
        sources = [generate(Path(temporary, "export.db"))]
        sources += [Path(__file__).with_name(name) for name in HANDED_OVER]
        for source in sources:
            target = folder / source.name
            outcome = "écrit" if _copy_if_absent(source, target) else "déjà là, laissé tel quel"
            click.echo(f"{target.as_posix()} : {outcome}.")


def _copy_if_absent(source: Path, target: Path) -> bool:
    try:
        if target.exists():
            return False
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    except OSError as error:
        raise VitrineError(f"impossible d'écrire {target} : {explain(error)}.") from error
    return True


if __name__ == "__main__":
    launch(main, "lessons.firm")
