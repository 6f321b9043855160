"""`python -m vitrine.examples.page` : une page à remettre au gérant, bâtie sur `Assistant`.

Streamlit rejoue `show` à chaque geste du visiteur. Il lit presque tout texte comme du Markdown :
ce qui vient du modèle ou de la base ne passe donc que par un gabarit, qui l'échappe.
"""

import csv
import io
import re
import socket
import sys
import threading
import uuid
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import uvicorn
import yaml
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from vitrine.assistant import Answer, Assistant
from vitrine.cli import options
from vitrine.cli.program import Command, Number, run
from vitrine.errors import VitrineError
from vitrine.reports.html import render
from vitrine.reports.sections import cell, number
from vitrine.storage import read_text, write_atomic
from vitrine.text import shorten

CASES = Path("cas_a_completer.yaml")
HOW_TO = f"# Remplissez chaque « sql », puis : vitrine eval --db … --policy … --questions {CASES}\n"
SETTINGS = {
    "browser.gatherUsageStats": False,
    "client.toolbarMode": "minimal",
    "client.showErrorDetails": "none",
    "server.fileWatcherType": "none",
    "server.headless": True,
    "theme.primaryColor": "#24558f",
}
MAX_BARS = 30
# Le nom d'une colonne dont les nombres ne sont pas des quantités.
_CODE = re.compile(r"(?i:(^|[\W_])(id|code|cp|num[ée]ro|sire[nt]|ann[ée]e)([\W_]|$))|[a-z]Id$")
_SAVING = threading.Lock()


@dataclass
class Entry:
    """Une question du visiteur, et ce que la page en montre."""

    question: str
    answer: Answer | None = None
    error: str = ""
    export: bytes = b""  # le CSV
    whole: bool = True  # a-t-il toutes les lignes ?
    reported: bool = False


def show(assistant: Assistant, state: dict[str, Any]) -> None:
    import streamlit as st

    st.set_page_config("Vitrine")
    st.html(render("page.html", assistant=assistant), unsafe_allow_javascript=True)
    if "chat" not in st.session_state:  # un onglet, une conversation
        st.session_state.update(chat=assistant.chat(state), entries=[])
    chat, entries = st.session_state.chat, st.session_state.entries
    question = st.chat_input("Posez votre question")
    for rank, entry in enumerate(entries):
        st.html(render("answer.html", entry=entry, readable=readable, chart=chart))
        buttons = st.container(horizontal=True)
        if entry.export:
            label = f"Télécharger {'les' if entry.whole else 'le début des'} lignes (CSV)"
            # Sans « ignore », le clic rejouerait la page, qui peut alors perdre le téléchargement.
            buttons.download_button(
                label, entry.export, "lignes.csv", key=f"c{rank}", on_click="ignore"
            )
        if entry.answer and buttons.button("Cette réponse est fausse", key=f"f{rank}"):
            try:
                save_case(entries[: rank + 1], state)
            except VitrineError as error:
                st.text(f"La question n'a pas été notée. {error}")
        if entry.reported:
            st.text(f"Merci : la question est notée dans {CASES}, pour être corrigée.")
    if question:
        entry = Entry(question)
        with st.spinner("Je cherche…"):
            try:
                entry.answer = chat.ask(question)
                if (result := entry.answer.result) and result["rows"]:
                    # Le modèle n'a peut-être lu que le début des lignes, ou d'un long texte.
                    whole = assistant.guard.execute_whole(result["sql"], state)
                    result = whole if whole["status"] == "ok" else result
                    entry.export = to_csv(result["columns"], result["rows"])
                    entry.whole = not result["truncated"]
            except VitrineError as error:
                entry.error = str(error)
            entries.append(entry)
        st.rerun()


def readable(value: Any, column: str) -> str:
    """Un nombre à la française. Une année ou un code ne se découpe pas en milliers."""
    if not isinstance(value, int | float):
        return "–" if value is None else str(value)
    if isinstance(value, int):
        return str(value) if abs(value) < 10_000 or _CODE.search(column) else number(value)
    return number(value, 2) if abs(value) >= 1 else f"{value:.4g}".replace(".", ",")


def chart(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> tuple[int, int] | None:
    """Les colonnes d'un graphique en barres, s'il y en a : des noms distincts, et une quantité."""
    values = dict(enumerate(zip(*rows, strict=True))) if 1 < len(rows) <= MAX_BARS else {}
    numeric = [i for i in values if all(isinstance(value, int | float) for value in values[i])]
    quantities = [i for i in numeric if any(values[i]) and not _CODE.search(columns[i])]
    names = [i for i in values if i not in quantities[-1:] and len(set(values[i])) == len(rows)]
    return (min(names, key=numeric.count), quantities[-1]) if names and quantities else None


def to_csv(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> bytes:
    """Pour un Excel français : UTF-8 annoncé, point-virgule, virgule décimale."""
    file = io.StringIO()
    csv.writer(file, delimiter=";").writerows(map(_for_excel, row) for row in (columns, *rows))
    return file.getvalue().encode("utf-8-sig", errors="replace")


def _for_excel(value: Any) -> str:
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
        return cell(value).replace(".", ",")  # au-delà de quinze chiffres, Excel arrondit
    text = "" if value is None else str(value)
    if re.fullmatch(r"([^\W\d]\D*)?", text) and text.strip().upper() not in ("VRAI", "FAUX"):
        return text
    # Excel ferait de « 06000 » un nombre, de « 1/2 » une date, et exécuterait « =… ». Il laisse
    # tel quel un texte écrit ="…", par morceaux de 255 caractères au plus.
    pieces = [text[start : start + 120].replace('"', '""') for start in range(0, len(text), 120)]
    return "=" + "&".join(f'"{piece}"' for piece in pieces)


def save_case(entries: Sequence[Entry], state: dict[str, Any]) -> None:
    """Ajoute la dernière question à la fin du fichier, sans réécrire ce qu'on y a déjà complété."""
    *earlier, entry = entries
    note = [f"Question précédente : {before.question}" for before in earlier[-3:]]
    note += [f"Requête : {query['sql']}" for query in entry.answer.queries] if entry.answer else []
    note.append(f"Réponse jugée fausse : {entry.answer}")
    case = {"id": f"signale_{uuid.uuid4().hex[:8]}", "question": entry.question, "sql": None}
    context = {"state": state, "note": shorten(" — ".join(note), 2000)}
    text = yaml.safe_dump([case | context], allow_unicode=True, sort_keys=False)
    with _SAVING:
        if not entry.reported:
            kept = read_text(CASES) if CASES.exists() else HOW_TO
            write_atomic(CASES, f"{kept}\n{text}")
        entry.reported = True


def local_only(app: ASGIApp) -> ASGIApp:
    """Un autre site, ouvert dans le même navigateur, ne doit pas pouvoir interroger la base."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        host = headers.get("host", "localhost")
        local = host.partition(":")[0] in ("127.0.0.1", "localhost")
        allowed = local and headers.get("origin") in (None, f"http://{host}")
        await (app if allowed else PlainTextResponse("Accès refusé.", 403))(scope, receive, send)

    return guarded


@click.command("python -m vitrine.examples.page", cls=Command)
@options.db
@options.policy
@options.model
@options.state
@click.option("--port", type=Number(65_535), default=8501, help="Par défaut, 8501.")
def main(
    db: str | None, policy: str | None, model: str | None, state: dict[str, Any], port: int
) -> None:
    """Sert la page du gérant, sur cet ordinateur seulement."""
    try:
        from streamlit import App
        from streamlit.web.bootstrap import load_config_options
    except ImportError as error:
        raise VitrineError('Cette page demande Streamlit : pip install -e ".[page]"') from error
    warnings.filterwarnings("default", module="vitrine")  # ceux de la politique, par exemple
    warnings.showwarning = lambda message, *_: options.warn(str(message))
    with Assistant(db, policy, model) as assistant:
        options.require_state(assistant.guard.policy, state)
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise VitrineError(
                f"Le port {port} est pris ou interdit : changez de --port."
            ) from error
        load_config_options(SETTINGS)
        app = local_only(App(lambda: show(assistant, state)))
        options.say(f"La page est sur http://127.0.0.1:{port} (Ctrl-C pour l'arrêter).")
        uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


if __name__ == "__main__":
    sys.exit(run(None, main))
