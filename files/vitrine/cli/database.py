"""`vitrine sql` et `vitrine init` : le garde-fou seul, sans modèle."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from vitrine.cli import options
from vitrine.cli.french import Command
from vitrine.cli.output import say, show_reply, warn
from vitrine.defaults import choose_data
from vitrine.errors import VitrineError
from vitrine.guard import Guard
from vitrine.guard.draft import draft_policy
from vitrine.storage import write_atomic
from vitrine.text import printable


@click.command(cls=Command)
@click.argument("query", metavar="REQUÊTE")
@options.db
@options.policy
@options.state
@click.option("--json", "as_json", is_flag=True, help="La réponse exacte que lirait le modèle.")
def sql(
    query: str, db: str | None, policy: str | None, state: dict[str, Any], as_json: bool
) -> None:
    """Passe une requête au garde-fou, sans modèle."""
    with Guard(*choose_data(db, policy), notify=warn) as guard:
        reply = guard.execute(query, state)
    if not as_json:
        show_reply(reply)
        return
    text = json.dumps(reply, ensure_ascii=False)
    safe = printable(text) == text and sys.stdout.encoding.lower() == "utf-8"
    print(text if safe else json.dumps(reply))


@click.command(cls=Command)
@click.argument("db", metavar="BASE")
@click.option("--out", default="policy.toml", metavar="FICHIER", help="Sinon, policy.toml.")
def init(db: str, out: str) -> None:
    """Prépare une politique pour votre base."""
    draft = draft_policy(db)
    if Path(out).exists():
        raise VitrineError(f"{out} existe déjà : choisissez un autre nom avec --out.")
    write_atomic(out, draft)
    say(f"Brouillon de politique écrit dans {out}.")
    say(
        "Les colonnes qui semblent personnelles ou secrètes en sont exclues. Ce n'est qu'une "
        "supposition : relisez-le, car tout ce qu'il liste peut partir chez le fournisseur."
    )
    say(f'Ensuite : vitrine ask --db "{db}" --policy "{out}" "votre question"')
