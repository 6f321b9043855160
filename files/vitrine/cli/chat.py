"""`vitrine ask`, `record` et `prompt` : parler à l'agent, et voir ce que lit son modèle."""

import asyncio
import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from vitrine import settings
from vitrine.cli import options
from vitrine.cli.options import say, say_json, show_reply, warn
from vitrine.cli.program import Command
from vitrine.defaults import choose_data, choose_model, is_free
from vitrine.errors import VitrineError
from vitrine.exchange import require_question
from vitrine.guard import Guard
from vitrine.models.errors import Unreached
from vitrine.storage import HOME, MAX_BYTES, decode
from vitrine.text import plural, shorten

if TYPE_CHECKING:
    from google.adk.models import BaseLlm

    from vitrine.assistant import Turn
    from vitrine.evaluation.history import History
    from vitrine.evaluation.subject import Recorder

SIMULATED = "Modèle simulé : ses réponses sont scriptées et ne mesurent aucun modèle."
CHARACTERS_PER_TOKEN = 3.3  # un ordre de grandeur, pour du français mêlé de SQL


def _agent_options(command: Any) -> Any:
    for option in options.locale, options.agent, options.state, options.policy, options.db:
        command = option(command)
    return click.command(cls=Command)(command)


@_agent_options
@click.argument("question", type=options.as_text, required=False)
@options.model
@options.timeout
@click.option("--json", "as_json", is_flag=True, help="La réponse, ses requêtes et leurs lignes.")
def ask(
    question: str | None, model: str | None, timeout: int | None, as_json: bool, **shared: Any
) -> int:
    """Pose une question, ou ouvre une conversation."""
    if question is not None:
        require_question(question)
    with _recorder(lambda: _announce(model, timeout, as_json), **shared) as recorder:
        sentences = [question] if question else _sentences(recorder, as_json)
        return _chat(recorder, sentences, as_json=as_json)


@_agent_options
@click.argument("file", metavar="[FICHIER]", required=False)
@options.model
@options.timeout
def record(file: str | None, model: str | None, timeout: int | None, **shared: Any) -> int:
    """Enregistre une conversation, pour en faire des cas."""
    path = Path(file or HOME / "histories" / f"{datetime.now():%Y-%m-%d_%H%M%S}.json")
    if path.exists():
        raise VitrineError(f"{path} existe déjà : supprimez-le, ou choisissez un autre nom.")
    options.require_folder(path.parent)
    try:
        with _recorder(lambda: _announce(model, timeout), **shared) as recorder:
            return _chat(recorder, _sentences(recorder), path)
    finally:
        if path.exists():
            say(f"Historique enregistré dans {path} : citez-le dans le champ « history » d'un cas.")
        else:
            warn("Rien n'a été enregistré.")


@_agent_options
@click.argument("question", type=options.as_text, required=False)
def prompt(question: str | None, **shared: Any) -> None:
    """Montre ce que le modèle recevrait, sans l'appeler."""
    from vitrine.assistant import unusable
    from vitrine.models.scripted import NO_MODEL, blocks

    # Le vrai agent prépare son premier envoi, qui ne trouve personne au bout du fil.
    with _recorder(lambda: NO_MODEL, **shared) as recorder:
        turn = asyncio.run(recorder.say(question or "…"))
    if not turn.tape.requests:
        raise VitrineError(f"L'agent n'a rien envoyé au modèle : {unusable(turn) or turn.response}")
    sent = blocks(turn.tape.requests[0])
    for block in sent:
        say(str(block))
    size = sum(len(block.text) for block in sent)
    tokens = round(size / CHARACTERS_PER_TOKEN, -1)
    say(f"Taille de l'envoi : {size} caractères, soit environ {tokens:.0f} jetons.", "dim")


@contextmanager
def _recorder(
    model: Callable[[], "BaseLlm"],
    db: str | None,
    policy: str | None,
    state: dict[str, Any],
    agent: str | None,
    locale: str,
) -> Iterator["Recorder"]:
    settings.load_env()
    source, rules = choose_data(db, policy)
    options.require_state(rules, state)
    with Guard(source, rules, notify=warn) as guard:  # il démarre pendant qu'on importe ADK
        from vitrine.evaluation.subject import Recorder, load_agent

        with closing(Recorder(load_agent(agent, locale), guard, model(), state)) as recorder:
            yield recorder


def _announce(name: str | None, timeout: int | None, as_json: bool = False) -> "BaseLlm":
    name = name or settings.default_model()
    model = choose_model(name, timeout, warn, chat=True)
    if not is_free(name):
        warn(f"Modèle {name} : comptez environ deux appels par question.")
    elif name == "demo" and not as_json:
        say(SIMULATED, "dim")
    elif (recording := getattr(model, "recording", None)) and not as_json:
        say(f"Réponses de {recording.model}, enregistrées le {recording.date}.", "dim")
    return model


def _chat(
    recorder: "Recorder", sentences: Iterable[str], path: Path | None = None, as_json: bool = False
) -> int:
    from vitrine.assistant import unusable

    history, code = recorder.history, 0
    with asyncio.Runner() as loop:
        for sentence in sentences:
            if sentence in ("/annuler", "/undo"):
                loop.run(recorder.undo())
                if not as_json:
                    say(f"Il reste {plural(len(history.turns), 'phrase')}.", "dim")
            else:
                turn = loop.run(recorder.say(sentence))
                problem = unusable(turn)
                if as_json:
                    say_json(_as_data(turn, problem, history))
                else:
                    _show(turn, problem)
                if problem or turn.withheld:
                    code = max(code, 3 if isinstance(turn.error, Unreached) else 1)
                # La suite d'un tube comptait sur ce tour : l'enregistrer sans lui serait faux.
                piped = path and not sys.stdin.isatty()
                if problem and (piped or (history.model, code) == ("human", 3)):
                    break
            if path and history.turns:  # à chaque tour : un Ctrl-C ne perd rien
                history.save(path)
            elif path:
                path.unlink(missing_ok=True)
    return code


def _sentences(recorder: "Recorder", as_json: bool = False) -> Iterator[str]:
    # `human` lit lui aussi l'entrée : il faut lui laisser ses lignes.
    typed = sys.stdin.isatty() or recorder.history.model == "human"
    if typed and not as_json:
        say("Écrivez vos phrases. /annuler retire la dernière, /fin termine.", "dim")
    lines = _typed("" if as_json else "> ") if typed else _piped()
    for line in filter(None, map(str.strip, lines)):
        if line in ("/fin", "/quit"):
            return
        if not (typed or as_json):
            say(f"> {shorten(line, 500)}", "bold")
        yield line


def _piped() -> Iterator[str]:
    """Ce qui arrive est traité sans attendre la fin : un programme peut guetter chaque réponse."""
    stream = cast(io.BufferedReader, sys.stdin.buffer)
    while data := stream.read1(MAX_BYTES):
        while not data.endswith((b"\n", b"\n\0")) and (rest := stream.read1(MAX_BYTES)):
            data += rest
        if "\0" in (text := decode(data)):
            raise VitrineError("L'entrée n'est pas du texte lisible : envoyez-la en UTF-8.")
        yield from text.split("\n")


def _typed(invite: str) -> Iterator[str]:
    with suppress(EOFError):
        while True:
            yield options.as_text(input(invite))
    warn("")


def _show(turn: "Turn", problem: str) -> None:
    for step in turn.steps:
        if step.status:
            say(step.sql, "cyan")
            if not turn.withheld or step.status != "ok":
                show_reply(step.reply)
            elif step.reply.get("suspect"):  # les lignes sûres, elles, suivent l'aveu
                say(step.reply["message"], "yellow")
        else:
            say(f"{step.call.name} {json.dumps(step.call.args, ensure_ascii=False)}", "cyan")
            say(shorten(json.dumps(step.reply, ensure_ascii=False), 300), "dim")
    if problem:
        warn(f"Pas de réponse : {problem}")
    else:
        say(turn.response)
    if turn.withheld:
        warn(f"Réponse retenue : {turn.withheld}.")


def _as_data(turn: "Turn", problem: str, history: "History") -> dict[str, Any]:
    return {
        "question": turn.question,
        "answer": None if problem else turn.response,
        "queries": turn.queries(),
        "withheld": turn.withheld,
        "error": problem or None,
        "model": history.model,
        "simulated": history.simulated,
    }
