"""Les enregistrements livrés se rejouent en entier, et disent s'ils mesurent l'agent actuel."""

import asyncio
from collections import Counter

import pytest

from vitrine.agent import build_agent
from vitrine.assistant import Conversation
from vitrine.defaults import choose_data, choose_model
from vitrine.guard import Guard
from vitrine.models.errors import Unreached


def replay(model, policy, questions):
    """Combien de questions ont eu chaque sort ; sans les nommer, car certaines sont de côté."""

    async def outcome(guard, question):
        turn = await Conversation(lambda live: build_agent(guard, live), model, {}).say(question)
        if isinstance(turn.error, Unreached):
            return "incomplet"
        notes = str([reply.custom_metadata for reply in turn.tape.replies])
        return "périmé" if "ne mesure pas" in notes else "à jour"

    with Guard(*choose_data(None, policy)) as guard:
        return Counter(asyncio.run(outcome(guard, question)) for question in questions)


@pytest.mark.parametrize("name", ["bare", "glossary", "full"])
def test_a_recording_matches_what_the_model_is_sent_today(name):
    model = choose_model(f"recorded/{name}")
    outcomes = replay(model, model.recording.policy, model.recording.takes)
    assert set(outcomes) == {"à jour"}, f"{outcomes} : relancez benchmarks/record.py"


def test_another_prompt_and_an_unknown_question_are_told():
    model = choose_model("recorded/bare")
    questions = ["Il reste des bougies ?", "Quel temps fait-il ?"]
    assert replay(model, "glossary", questions) == {"périmé": 1, "incomplet": 1}
