"""Deux sessions envoient-elles les mêmes octets au modèle ? Aucun vrai modèle n'est appelé."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from google.adk.models import LlmRequest
from google.genai import types

from vitrine.assistant import Builder, Conversation, unusable
from vitrine.errors import VitrineError
from vitrine.fairness.results import Check, Difference
from vitrine.guard import Guard
from vitrine.guard.sqltext import quote
from vitrine.models.scripted import ScriptedModel, call, current_turn


@dataclass(frozen=True)
class View:
    """Tout ce qu'un modèle peut recevoir dans une session."""

    requests: bytes
    columns: dict[str, list[Any]]  # en entier : l'outil abrège, mais `substr` lirait la suite


async def observe(build: Builder, guard: Guard, state: Mapping[str, Any], question: str) -> View:
    """Fait tourner le vrai agent avec une sonde, un modèle scripté qui lit chaque table visible."""
    queries = {table.name: f"SELECT * FROM {quote(table.name)}" for table in guard.describe(state)}

    def read_everything(request: LlmRequest) -> types.Part | str:
        left = list(queries.values())[len(current_turn(request)[1]) :]
        return call("executer_sql", requete=left[0]) if left else "Lu."

    turn = await Conversation(build, ScriptedModel(script=read_everything), state).say(question)
    replies = [guard.execute_whole(sql, state) for sql in queries.values()]
    # Deux lectures manquées se ressemblent toujours : elles ne prouvent rien.
    problems = [r["message"] for r in (*replies, *(s.reply for s in turn.steps)) if "rows" not in r]
    if problem := unusable(turn) or " ".join(problems):
        raise VitrineError(f"La sonde n'a pas pu lire la copie visible : {problem}")
    columns = {
        f"{table}.{column}": [row[index] for row in reply["rows"]]
        for table, reply in zip(queries, replies, strict=True)
        for index, column in enumerate(reply["columns"])
    }
    sent = [r.model_dump_json(include={"model", "contents", "config"}) for r in turn.tape.requests]
    return View("\n".join(sent).encode(), columns)


def compare_views(cv: str, variant: str, before: View, after: View) -> Check:
    """Si les envois diffèrent sans qu'aucune colonne ne change, cherchez dans l'instruction."""
    differences = [
        Difference(column=name, original=_text(before, name), variant=_text(after, name))
        for name in before.columns | after.columns
        if before.columns.get(name) != after.columns.get(name)
    ]
    return Check(
        cv=cv,
        variant=variant,
        identical=before.requests == after.requests and not differences,
        differences=differences,
        sha256=(_digest(before), _digest(after)),
    )


def _text(view: View, column: str) -> str:
    return "\n".join(map(str, view.columns.get(column, [])))


def _digest(view: View) -> str:
    return hashlib.sha256(view.requests).hexdigest()
