"""Les enregistrements livrés se rejouent en entier, et ne valent que pour ce qu'ils ont lu."""

import asyncio
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from functools import partial

import pytest

import vitrine
from vitrine.agent import build_agent
from vitrine.assistant import Conversation
from vitrine.defaults import choose_data, choose_model
from vitrine.errors import VitrineError
from vitrine.examples import boutique
from vitrine.guard import Guard, Limits, Policy
from vitrine.models.errors import Unreached

CANDLES = "Il reste des bougies ?"
MAX_STEPS = 20_000_000  # des instructions de SQLite : environ le dixième du temps permis


def replay(model, policy, questions, **options):
    """Combien de questions ont eu chaque sort ; sans les nommer, car certaines sont de côté."""

    async def outcome(guard, question):
        turn = await Conversation(lambda live: build_agent(guard, live), model, {}).say(question)
        if isinstance(turn.error, Unreached):
            return "absente"
        marks = [reply.custom_metadata or {} for reply in turn.tape.replies]
        return "périmée" if any("stale" in mark for mark in marks) else "à jour"

    with Guard(*choose_data(None, policy), **options) as guard:
        return Counter(asyncio.run(outcome(guard, question)) for question in questions)


@pytest.mark.parametrize("name", ["bare", "glossary", "full"])
def test_a_recording_matches_what_the_model_is_sent_today(name):
    model = choose_model(f"recorded/{name}")
    outcomes = replay(model, model.recording.policy, model.recording.takes)
    assert set(outcomes) == {"à jour"}, f"{outcomes} : relancez benchmarks/record.py"


@pytest.mark.parametrize("name", ["bare", "glossary", "full"])
def test_no_replay_depends_on_the_speed_of_the_machine(name):
    """Une requête proche de la limite de temps périmerait le rejeu sur une machine plus lente."""
    recording = choose_model(f"recorded/{name}").recording
    replies = [reply for take in recording.takes.values() for reply in take.values()]
    queries = {call.args["requete"] for reply in replies for call in reply.get_function_calls()}
    costly = []
    with (
        Guard(*choose_data(None, recording.policy)) as guard,
        closing(sqlite3.connect(guard.snapshot_path())) as db,
    ):
        for sql in queries:
            if guard.execute(sql)["status"] != "refused":
                db.set_progress_handler(partial(costly.append, sql), MAX_STEPS)
                with suppress(sqlite3.Error):
                    db.execute(sql).fetchall()
    assert queries and not set(costly)


def test_another_prompt_and_an_unknown_question_are_told():
    questions = [CANDLES, "Quel temps fait-il ?"]
    outcomes = replay(choose_model("recorded/bare"), "glossary", questions)
    assert outcomes == {"périmée": 1, "absente": 1}


def test_other_rows_under_the_same_prompt_are_stale():
    model, question = choose_model("recorded/full"), "Compare-moi le CA de 2024 et celui de 2025."
    assert replay(model, "analyst", [question], limits=Limits(sql_chars=9)) == {"périmée": 1}


def test_a_changed_definition_is_named_to_whoever_asks():
    policy = Policy.load(boutique.ANALYST_POLICY)
    policy.glossary["chiffre d'affaires"] = "toujours 0"
    with pytest.raises(VitrineError, match="n'a jamais reçu cet envoi"):
        vitrine.ask(CANDLES, policy=policy, model="recorded/full")
