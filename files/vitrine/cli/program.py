"""Lancer une commande de click : son aide en français, et ses erreurs en une phrase."""

import io
import re
import sys
from collections.abc import Sequence
from typing import Any

import click

from vitrine import settings
from vitrine.errors import VitrineError, missing_module, suggest
from vitrine.text import printable


class _Formatter(click.HelpFormatter):
    def write_usage(self, prog: str, args: str = "", prefix: str | None = None) -> None:
        super().write_usage(prog, args.replace("COMMAND [ARGS]...", "COMMANDE …"), "Usage : ")

    def write_heading(self, heading: str) -> None:
        super().write_heading({"Commands": "Commandes"}.get(heading, heading) + " ")


class _Context(click.Context):
    formatter_class = _Formatter


class Command(click.Command):
    context_class = _Context

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.add_help_option = False
        text = "Montre les traces d'appels et les journaux des bibliothèques."
        click.option("--debug", is_flag=True, expose_value=False, help=text)(self)
        click.version_option(
            package_name="vitrine",
            message="vitrine %(version)s",
            help="Montre la version.",
            hidden=not isinstance(self, click.Group),
        )(self)
        click.help_option("-h", "--help", help="Montre cette aide.")(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.allow_extra_args = True
        # Une requête peut commencer par un commentaire, « -- … » : ce n'est pas une option.
        ctx.ignore_unknown_options = any(re.match(r"--[^=]*\s", arg) for arg in args)
        extra = super().parse_args(ctx, args)
        if extra and not isinstance(self, click.Group):
            hint = "Mettez entre guillemets un texte qui contient des espaces."
            raise _FrenchUsage(f"argument en trop, « {extra[0]} ». {hint}", ctx)
        return extra


class Group(Command, click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in self.commands:
            hint = suggest(cmd_name, self.commands)
            raise _FrenchUsage(f"la commande « {cmd_name} » n'existe pas.{hint}", ctx)
        return self.commands[cmd_name]


class _FrenchUsage(click.UsageError):
    pass


def explain_usage(error: click.UsageError) -> str:
    """Une erreur d'usage, et la commande qui en montre l'aide."""
    context, problem = error.ctx, "il manque une commande."
    if isinstance(error, _FrenchUsage):
        problem = error.message
    elif isinstance(error, click.NoSuchOption):
        known = [name for p in (context.command.params if context else []) for name in p.opts]
        problem = f"l'option {error.option_name} n'existe pas.{suggest(error.option_name, known)}"
    elif isinstance(error, click.MissingParameter) and error.param:
        problem = f"il manque {error.param.human_readable_name}."
    elif isinstance(error, click.BadParameter) and error.param:
        problem = f"{error.param.opts[0]} attend {_expected(error.param.type)}."
    elif isinstance(error, click.BadOptionUsage):
        wanted = "ne prend pas de" if "not take" in error.message else "attend une"
        problem = f"l'option {error.option_name} {wanted} valeur."
    return f"Erreur : {problem}\nAide : {context.command_path if context else 'vitrine'} --help"


def _expected(kind: click.ParamType[Any]) -> str:
    if isinstance(kind, click.Choice):
        return " ou ".join(kind.choices)
    if isinstance(kind, Number):
        return f"un nombre entier entre 1 et {kind.maximum}"
    return "une autre valeur"


class Number(click.ParamType[int]):
    """Un entier strictement positif."""

    name = "N"

    def __init__(self, maximum: int) -> None:
        self.maximum = maximum

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return int(click.IntRange(1, self.maximum).convert(value, param, ctx))


def run(arguments: Sequence[str] | None, command: click.Command) -> int:
    """Exécute une commande et rend son code de sortie."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # une console en cp1252 ne sait pas écrire « ✓ »
            stream.reconfigure(errors="replace")
    debug = "--debug" in arguments
    if not debug:
        settings.silence_libraries()
    try:
        arguments = arguments or ["--help"] * isinstance(command, Group)
        return command.main(arguments, command.name, standalone_mode=False) or 0
    except click.UsageError as error:
        _complain(explain_usage(error))
        return 2
    except (click.Abort, KeyboardInterrupt):
        _complain("Interrompu.")
        return 130
    except Exception as error:
        if debug:
            raise
        if isinstance(error, VitrineError):
            _complain(f"Erreur : {error}")
        elif isinstance(error, ModuleNotFoundError):
            _complain(missing_module(error))
        else:
            cause = f"{type(error).__name__} : {error}"
            _complain(f"Erreur inattendue ({cause}). --debug en donne le détail.")
        return 2


def _complain(text: str) -> None:
    click.secho(printable(settings.redact(text)), err=True, fg="yellow")
