"""`vitrine sql`, `init`, `check` et `doctor` : les commandes qui se passent de modèle."""

import asyncio
import platform
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from typing import Any

import click

from vitrine.cli import options
from vitrine.cli.evaluate import case_files
from vitrine.cli.options import say, say_json, show_reply, warn
from vitrine.cli.program import Command
from vitrine.defaults import choose_data, choose_model, is_free
from vitrine.errors import VitrineError, install_advice, missing_module
from vitrine.exchange import without_noise
from vitrine.guard import Guard, Policy
from vitrine.guard.pool import memory_limit_works
from vitrine.models.errors import Unreached
from vitrine.reports.terminal import rows_table
from vitrine.settings import default_model, gemini_key, load_env
from vitrine.storage import write_atomic
from vitrine.text import plural, shorten


@click.command(cls=Command)
@click.argument("query", metavar="REQUÊTE", type=options.as_text)
@options.db
@options.policy
@options.state
@click.option("--json", "as_json", is_flag=True, help="La réponse exacte que lirait le modèle.")
def sql(
    query: str, db: str | None, policy: str | None, state: dict[str, Any], as_json: bool
) -> None:
    """Passe une requête au garde-fou, sans modèle."""
    with Guard(*choose_data(db, policy), notify=warn) as guard:
        reply = without_noise(guard.execute(query, state))
    if as_json:
        say_json(reply)
    else:
        show_reply(reply)


@click.command(cls=Command)
@click.argument("db", metavar="BASE")
@click.option("--out", default="policy.toml", metavar="FICHIER", help="Sinon, policy.toml.")
@click.option("--users", metavar="TABLE", help="Celle des utilisateurs : chacun voit ses lignes.")
def init(db: str, out: str, users: str | None) -> None:
    """Prépare une politique pour votre base."""
    from vitrine.guard.draft import make_draft

    if Path(out).exists():
        raise VitrineError(f"{out} existe déjà : choisissez un autre nom avec --out.")
    draft = make_draft(db, users)
    write_atomic(out, draft.text)
    say(f"Brouillon de politique écrit dans {out}.")
    _show_some("À vous de décider. D'ici là, ceci reste en commentaire :", draft.undecided, 40)
    _show_some("Ces valeurs partiront chez le fournisseur, même sans requête :", draft.sent, 5)
    say("\nRelisez le brouillon : le modèle peut lire tout ce qu'il liste.")
    state = "".join(f" --state {name}=…" for name in Policy.load(out).parameters)
    say(f'Ensuite : vitrine check --db "{db}" --policy "{out}"{state}')


def _show_some(title: str, lines: Sequence[str], most: int) -> None:
    if lines:
        say(f"\n{title}", "bold")
    for line in lines[:most]:
        say(f"  {shorten(line, 300)}")
    if more := len(lines[most:]):
        say(f"  … et {plural(more, 'autre ligne', 'autres lignes')}, dans le brouillon.")


@click.command(cls=Command)
@options.db
@options.policy
@options.state
@click.option("--questions", metavar="FICHIER", multiple=True, help="Vos cas, en JSON ou YAML.")
@click.option("--suites", metavar="A,B", help="Les suites à relire ; « all » pour toutes.")
def check(
    db: str | None,
    policy: str | None,
    state: dict[str, Any],
    questions: Sequence[str],
    suites: str | None,
) -> int:
    """Relit une politique et des cas, sans modèle."""
    from vitrine.evaluation.cases import choose_cases, review_cases, review_examples, unseen_needs

    path, default = choose_data(db, policy)
    names = options.split(suites)
    cases, findings = (
        choose_cases(case_files(questions, names), names) if questions or names else ([], [])
    )
    cases = [case.model_copy(update={"state": state | case.state}) for case in cases]
    with ExitStack() as stack:
        opened = {
            file: stack.enter_context(_open(path, Policy.load(file) if file else default))
            for file in dict.fromkeys([None, *(case.policy for case in cases)])
        }
        for guard in opened.values():
            findings += guard.warnings + guard.small_groups(state) + review_examples(guard, state)
            findings += _show_tidied(guard, state)
        _show_rows(opened[None], state)
        findings += review_cases(cases, [opened[case.policy] for case in cases])
        needs = {
            case.id: unseen_needs(case, opened[case.policy])
            for case in cases
            if case.sql and not case.history  # le reste de la conversation peut nommer la valeur
            if opened[case.policy].execute(case.sql[0], case.state)["status"] == "ok"
        }

    for finding in findings:
        say(finding, "yellow")
    unserved = {case: lacking for case, lacking in needs.items() if lacking}
    for case, lacking in unserved.items():
        say(f"Cas « {case} » : le modèle ne voit pas {', '.join(lacking)}.")
    if needs:
        served = f"{len(needs) - len(unserved)}/{len(needs)}"
        say(f"Références dont le modèle voit toutes les tables et valeurs : {served}.")
    counts = [plural(len(findings), "constat")] * bool(findings)
    counts += [f"{len(unserved)} cas où le modèle doit deviner"] * bool(unserved)
    scope = "La politique" + (f" et {len(cases)} cas" if cases else "")
    say(f"{scope} : {', et '.join(counts) or 'rien à signaler'}.", "bold")
    return 1 if findings else 0


def _open(db: Path, policy: Policy) -> Guard:
    """Un exemple faux empêche d'ouvrir une politique : ici, ce n'est qu'un constat de plus."""
    guard = Guard(db, policy.model_copy(update={"examples": []}), notify=lambda warning: None)
    guard.policy = policy
    return guard


def _show_tidied(guard: Guard, state: dict[str, Any]) -> list[str]:
    """Montre les colonnes rangées, et rend celles qui attendent une ligne `read`."""
    doubts = []
    for table in guard.describe(dict.fromkeys(guard.policy.parameters, "") | state):
        for column in table.columns:
            if mark := column.mark:
                line = f"{table.name}.{column.name} : {mark.explain(column.name)}."
                if mark.tidied:
                    say(line, "dim")
                else:
                    doubts.append(line)
    return doubts


def _show_rows(guard: Guard, state: dict[str, Any]) -> None:
    if missing := guard.policy.parameters - state.keys():
        say(f"Pour voir les lignes d'un utilisateur, ajoutez --state {min(missing)}=…")
    elif state:
        rows = [[table, *counts] for table, counts in guard.row_counts(state).items()]
        options.console().print(rows_table(["table", "lignes vues", "sur"], rows))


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
        "Fichier .env": lambda: str(load_env() or "absent (il est facultatif)"),
        "Clé Gemini": lambda: "présente" if gemini_key() else "absente (voir .env.example)",
        "Modèle": lambda: _model(model or default_model()),
    }
    if online:
        checks["Appel"] = lambda: asyncio.run(_call(model, timeout))
    code = 0
    for name, check in checks.items():
        try:
            say(f"ok     {name} : {check()}")
        except ModuleNotFoundError as error:
            say(f"ERREUR {name} : {missing_module(error)}", "red")
            code = code or 2
        except VitrineError as error:
            say(f"ERREUR {name} : {error}", "red")
            code = code or (3 if isinstance(error, Unreached) else 2)
    return code


def _sqlite() -> str:
    if sqlite3.sqlite_version_info < (3, 37):
        raise VitrineError(f"{sqlite3.sqlite_version}, il faut 3.37 : installez un Python récent.")
    if not memory_limit_works():
        warn(
            "Ce SQLite ne compte pas sa mémoire : seule la limite de temps borne une requête. "
            "Installez Python depuis python.org."
        )
    return sqlite3.sqlite_version


def _packages() -> str:
    from packaging.requirements import Requirement

    found = []
    for needed in map(Requirement, metadata.requires("vitrine") or []):
        if not needed.marker:  # sinon, elle est facultative
            found.append(f"{needed.name} {(version := metadata.version(needed.name))}")
            if version not in needed.specifier:
                raise VitrineError(f"{found[-1]} ne convient pas : {install_advice(str(needed))}.")
    return ", ".join(found)


def _guard() -> str:
    with Guard(*choose_data(None, None)) as guard:
        reply = guard.execute("SELECT count(*) FROM clients")
    if reply["status"] != "ok":
        raise VitrineError(reply["message"])
    return "il répond sur la boutique"


def _model(name: str) -> str:
    return "demo, un modèle simulé" if name == "demo" else choose_model(name).model


async def _call(name: str | None, timeout: int | None) -> str:
    from google.adk.models import LlmRequest
    from google.genai import types

    if is_free(name := name or default_model(live=True)):
        raise VitrineError(f"{name} n'a pas de fournisseur : il n'y a personne à appeler.")
    # Avec un outil : un modèle qui ne sait que converser ne servirait à rien.
    tool = types.FunctionDeclaration(
        name="executer_sql",
        description="Exécute une requête SQL.",
        parameters_json_schema={"type": "object", "properties": {"requete": {"type": "string"}}},
    )
    request = LlmRequest(
        contents=[types.UserContent("Appelle l'outil executer_sql avec la requête SELECT 1.")],
        config=types.GenerateContentConfig(tools=[types.Tool(function_declarations=[tool])]),
    )
    [reply] = [r async for r in choose_model(name, timeout, warn).generate_content_async(request)]
    if code := reply.error_code:
        raise VitrineError(f"le serveur répond, mais sa réponse est inutilisable ({code}).")
    if reply.get_function_calls():
        return f"{reply.model_version or name} a répondu par un appel d'outil"
    warn("Il n'a pas appelé l'outil demandé : vérifiez que ce modèle et ce serveur le savent.")
    return f"{reply.model_version or name} a répondu, mais sans appeler l'outil"
