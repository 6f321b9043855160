"""`vitrine doctor` : l'installation est-elle en état de marche ?"""

import asyncio
import platform
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib import metadata

import click

from vitrine import settings
from vitrine.cli import options
from vitrine.cli.french import Command
from vitrine.cli.output import say, warn
from vitrine.defaults import choose_data, choose_model
from vitrine.errors import VitrineError
from vitrine.guard import Guard
from vitrine.models.errors import Unreached

INSTALL = "lancez python -m pip install -r requirements.txt"


@click.command(cls=Command)
@click.option("--online", is_flag=True, help="Fait en plus un appel au modèle.")
@options.model
@options.timeout
def doctor(online: bool, model: str | None, timeout: int | None) -> int:
    """Vérifie l'installation et la clé."""
    checks: dict[str, Callable[[], str]] = {
        "Python": platform.python_version,  # trop ancien, il n'arrive pas jusqu'ici
        "SQLite": _sqlite,
        "Bibliothèques": _packages,
        "Garde-fou": _guard,
        "Fichier .env": lambda: str(settings.load_env() or "absent (il est facultatif)"),
        "Clé Gemini": lambda: (
            "présente" if settings.gemini_key() else "absente (voir .env.example)"
        ),
        "Modèle": partial(_model, model),
    }
    if online:
        checks["Appel"] = partial(_call, model, timeout)
    code = 0
    for name, check in checks.items():
        try:
            say(f"ok     {name} : {check()}")
        except VitrineError as error:
            say(f"ERREUR {name} : {error}", "red")
            code = code or (3 if isinstance(error, Unreached) else 2)
    return code


def _sqlite() -> str:
    if sqlite3.sqlite_version_info < (3, 37):
        raise VitrineError(f"{sqlite3.sqlite_version}, il faut 3.37 : installez un Python récent.")
    return sqlite3.sqlite_version


def _packages() -> str:
    def numbers(version: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", version)]

    found = []
    try:
        for line in metadata.requires("vitrine") or []:
            if ";" in line:  # une dépendance facultative
                continue
            name, *bounds = re.split(r",?(>=|<)", line)
            version, limits = (
                metadata.version(name),
                dict(zip(bounds[::2], bounds[1::2], strict=True)),
            )
            if not numbers(limits[">="]) <= numbers(version) < numbers(limits["<"]):
                raise VitrineError(f"{name} {version} ne convient pas ({line}) : {INSTALL}.")
            found.append(f"{name} {version}")
    except metadata.PackageNotFoundError as error:
        raise VitrineError(f"il manque {error.name} : {INSTALL}.") from error
    return ", ".join(found)


def _guard() -> str:
    with closing(Guard(*choose_data(None, None))) as guard:
        reply = guard.execute("SELECT count(*) FROM clients")
    if reply["status"] != "ok":
        raise VitrineError(reply["message"])
    return "il répond sur la boutique"


def _model(name: str | None) -> str:
    name = name or settings.default_model()
    if name == "demo":
        return "demo, un modèle simulé"
    choose_model(name)
    return name


def _call(name: str | None, timeout: int | None) -> str:
    from google.adk.models import LlmRequest
    from google.genai import types

    name = name or settings.default_model(live=True)
    if name == "demo":
        raise VitrineError("demo est simulé : il n'y a personne à appeler.")
    question = types.Content(role="user", parts=[types.Part(text="Réponds seulement : ok")])
    replies = choose_model(name, timeout, warn).generate_content_async(
        LlmRequest(contents=[question])
    )

    async def first() -> str:
        reply = [reply async for reply in replies][-1]
        if reply.error_code:
            raise VitrineError(
                f"le serveur répond, mais sa réponse est inutilisable ({reply.error_code})."
            )
        return f"{reply.model_version or name} a répondu"

    return asyncio.run(first())
