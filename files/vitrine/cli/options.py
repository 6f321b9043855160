"""Ce que les commandes partagent : leurs options, et leur façon d'écrire dans le terminal."""

import asyncio
import itertools
import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from vitrine.cli.program import Number
from vitrine.errors import VitrineError, explain
from vitrine.guard import Policy
from vitrine.reports.terminal import rows_table
from vitrine.settings import redact
from vitrine.storage import HOME, make_folder
from vitrine.text import plural, printable

CACHE = HOME / "cache"
# Par commande, ses rapports, et ce qui les fait reconnaître dès leurs premières lignes.
_JSON, _HTML = '{\n "format": 1,\n', " · Vitrine</title>"
_REPORTS = {
    "runs": {"results.json": _JSON, "summary.md": "# Évaluation Vitrine\n", "report.html": _HTML},
    "fairness": {"fairness.json": _JSON, "fairness.html": _HTML},
}


def as_text(typed: str) -> str:
    """Sous LC_ALL=C, Python laisse en octets les accents d'un argument ou d'une saisie."""
    return typed.encode(errors="surrogateescape").decode(errors="replace")


def _parse_state(context: click.Context, option: click.Parameter, pairs: list[str]) -> Any:
    state: dict[str, Any] = {}
    for pair in pairs:
        key, equals, value = (piece.strip() for piece in pair.partition("="))
        if not key or not equals:
            raise VitrineError(f"--state attend CLÉ=VALEUR (client_id=7), pas « {pair} ».")
        state[key] = int(value) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) else value
    return state


def require_state(policy: Policy, state: dict[str, Any]) -> None:
    if missing := policy.parameters - state.keys():
        raise VitrineError(f"Cette politique filtre les lignes : ajoutez --state {min(missing)}=…")


def require_folder(folder: Path) -> None:
    """Mieux vaut apprendre qu'on ne peut pas y écrire avant d'avoir dépensé."""
    try:
        make_folder(folder)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise VitrineError(f"Impossible d'écrire dans {folder} : {explain(error)}.") from error


def split(value: str | None) -> list[str]:
    """Une liste séparée par des virgules, sans doublon."""
    return list(dict.fromkeys(name.strip() for name in (value or "").split(",") if name.strip()))


db = click.option("--db", metavar="FICHIER", help="La base SQLite ; par défaut, la boutique.")
policy = click.option(
    "--policy",
    metavar="FICHIER",
    help="Ce que le modèle peut voir. Pour la boutique : analyst, bare, glossary ou customer.",
)
state = click.option(
    "--state",
    multiple=True,
    type=as_text,
    metavar="CLÉ=VALEUR",
    callback=_parse_state,
    help="Une valeur de la session, comme client_id=7.",
)
model = click.option(
    "--model",
    metavar="NOM",
    help="gemini-…, openai/NOM, recorded/NOM, demo (simulé) ou human (vous).",
)
agent = click.option("--agent", metavar="MODULE:NOM", help="Un autre agent ADK, ou sa fabrique.")
locale = click.option(
    "--locale", type=click.Choice(["fr", "en"]), default="fr", help="La langue de l'instruction."
)
timeout = click.option(
    "--timeout", type=Number(86_400), help="Le délai d'un appel au modèle, en secondes."
)
repeat = click.option("--repeat", type=Number(1000), default=1, help="Le nombre d'essais par cas.")
jobs = click.option("--jobs", type=Number(64), default=1, help="Le nombre d'essais simultanés.")
fresh = click.option("--fresh", is_flag=True, help="Ne lit pas le cache (mais le remplit).")
out = click.option("--out", metavar="DOSSIER", help="Où écrire les rapports ; sinon, .vitrine/.")


@cache
def console(stderr: bool = False) -> Console:
    # Sous Windows, rich prendrait un fichier ou un tube pour une vieille console, plus étroite.
    legacy = None if (sys.stderr if stderr else sys.stdout).isatty() else False
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, legacy_windows=legacy)


def say(text: str = "", style: str = "") -> None:
    console().print(Text(printable(redact(text)), style), soft_wrap=True)


def say_json(value: Any) -> None:
    """Une ligne de JSON, en ASCII si le terminal risque d'en altérer ou d'en exécuter un bout."""
    text = json.dumps(value, ensure_ascii=False)
    safe = printable(text) == text and sys.stdout.encoding.lower() == "utf-8"
    print(text if safe else json.dumps(value), flush=True)


def warn(text: str) -> None:
    """Sur la sortie d'erreur, pour que la sortie standard ne porte que le résultat."""
    console(stderr=True).print(Text(printable(redact(text)), "yellow"), soft_wrap=True)


@contextmanager
def progress(total: int, show: bool = True) -> Iterator[Callable[..., None]]:
    """Une barre de progression, et la fonction qui l'avance d'un cran."""
    columns = TextColumn("Essais"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    screen = console(stderr=True)
    hidden = not (show and screen.is_terminal)
    with Progress(*columns, console=screen, transient=True, disable=hidden) as bar:
        task = bar.add_task("", total=total)
        yield lambda *_: bar.advance(task)


def show_reply(reply: Mapping[str, Any]) -> None:
    """Une réponse du garde-fou."""
    if reply["status"] != "ok":
        say(f"{'Refusé' if reply['status'] == 'refused' else 'Erreur'} : {reply['message']}", "red")
        return
    console().print(rows_table(reply["columns"], reply["rows"]))
    remark = f". {reply['message']}" if reply.get("message") else ""
    say(plural(len(reply["rows"]), "ligne") + remark, "yellow" if reply.get("suspect") else "dim")


@contextmanager
def announced(
    names: Sequence[str], *, trials: int, calls: int, total: int, fresh: bool, paid: bool = True
) -> Iterator[Callable[..., None]]:
    """Dit ce que va coûter chaque modèle, puis montre l'avancement des `total` essais."""
    cost = f"{plural(trials, 'essai')}, soit environ {plural(calls, 'appel')} au modèle"
    if not paid:
        cost += " simulé, gratuits"
    elif names:
        require_folder(CACHE)
        cost += "" if fresh else ", moins ceux qui sont déjà en cache"
    for name in names:
        warn(f"{name} : {cost}.")
    try:
        with progress(total, show=total > 0) as advance:
            yield advance
    except asyncio.CancelledError:
        if paid and names:
            warn("Les réponses reçues sont en cache : relancez (sans --fresh) pour terminer.")
        raise


def require_out(out: str | None, kind: str) -> None:
    """Avant de dépenser : peut-on écrire les rapports, sans remplacer le fichier d'un autre ?"""
    require_folder(Path(out) if out else HOME / kind)
    for name, mark in _REPORTS[kind].items() if out else ():
        if (path := Path(out or "", name)).exists() and mark not in _opening(path):
            raise VitrineError(
                f"{path} n'a pas été écrit par Vitrine, et serait remplacé : déplacez-le, ou "
                "choisissez un autre dossier avec --out."
            )


def _opening(path: Path) -> str:
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
        return file.read(1000)
    return ""


def output_folders(out: str | None, kind: str) -> list[Path]:
    """Le dossier demandé ; sinon une archive datée, puis `.vitrine/` pour le dernier résultat."""
    require_out(out, kind)
    if out:
        return [Path(out)]
    stamp = f"{datetime.now():%Y-%m-%d_%H%M%S}"
    for number in itertools.count(1):
        archive = HOME / kind / (stamp if number == 1 else f"{stamp}_{number}")
        with suppress(FileExistsError):
            archive.mkdir()
            break
    return [archive, HOME]
