import asyncio
import re
import sqlite3
import threading
from contextlib import closing

import pytest

import vitrine
from tests.scripts import query, steps
from vitrine import agent
from vitrine.agent import MAX_MODEL_CALLS, build_agent
from vitrine.assistant import Conversation
from vitrine.defaults import choose_data, shop
from vitrine.errors import VitrineError
from vitrine.guard import Guard, Policy
from vitrine.instruction import RULES
from vitrine.models.scripted import NUDGE, current_turn


def talk(guard, model, *sentences, state=None, **options):
    conversation = Conversation(lambda llm: build_agent(guard, llm, **options), model, state or {})
    return [asyncio.run(conversation.say(sentence)) for sentence in sentences]


def instruction(guard, **options):
    (turn,) = talk(guard, steps("Bonjour."), "Bonjour", **options)
    return turn.tape.requests[0].config.system_instruction


@pytest.fixture(scope="module")
def guard():
    with Guard(*choose_data(None, None)) as guard:
        yield guard


def sent(guard, state=None):
    """Tous les envois d'une conversation qui cherche des valeurs cachées, et qui se trompe."""
    mistakes = "SELECT email FROM clients", "SELECT id FROM produits WHERE nom = 'secateur'"
    model = steps(*map(query, mistakes), "Non.", "Toujours non.", "Non plus.")
    talk(
        guard, model, "L'e-mail example.com de camile martin, à nimes ?", "PAIE, FR00", state=state
    )
    return [
        re.sub(r"adk-[\w-]+", "", request.model_dump_json(include={"config", "contents"}))
        for request in model.script.requests
    ]


@pytest.mark.parametrize("policy", ["analyst", "customer"])
def test_no_request_owes_anything_to_hidden_data(guard, policy):
    db, rules = choose_data(None, policy)
    with Guard(db, rules) as source, Guard(shop(twin=True), rules) as twin:
        requests = sent(source, {"client_id": 7})
        assert sent(twin, {"client_id": 7}) == requests
    assert len(requests) == 5
    assert "'Camille'" in requests[0]
    assert not any(word in requests[0] for word in ("email", "iban", "salaires", "cout_achat"))


def test_examples_are_whole_turns_and_only_the_end_of_a_request_varies(guard):
    model = steps("Oui.", "Non.")
    turns = [talk(guard, model, text)[0] for text in ("Des bougies ?", "Le CA de l'an dernier ?")]
    first, second = model.script.requests
    assert first.config.system_instruction == second.config.system_instruction
    assert first.contents[:-1] == second.contents[:-1]
    assert [content.role for content in first.contents[:-1]] == ["user", "model"] * 13
    refusal, _, call, reply = (content.parts[0] for content in first.contents[1:5])
    assert refusal.text.startswith("Je ne peux pas modifier")
    assert call.function_call.args == {"requete": guard.policy.examples[0].sql}
    assert call.function_call.id == reply.function_response.id
    assert "'Bougie à la figue'" in first.contents[-1].parts[0].text
    assert current_turn(first) == ("Des bougies ?", [])
    assert turns[0].steps == []
    assert instruction(guard, locale="en").startswith(RULES["en"])


@pytest.mark.parametrize(
    ("first", "later", "queries", "answer"),
    [
        ("SELECT sum(prix) FROM commandes", [query("SELECT 1"), "Un."], 2, "Un."),
        ("SELECT count(*) FROM commandes WHERE o.id = 1", [query("SELECT ("), "Non."], 2, "Non."),
        ("SELECT id FROM clients WHERE ville = 'nimes'", ["Toujours pas."], 1, "Je renonce."),
        ("SELECT year(date_commande) FROM commandes", [VitrineError("quota")], 1, ""),
        ("SELECT email FROM clients", [], 1, "Je renonce."),
        ("DELETE FROM avis", [], 1, "Je renonce."),
        ("SELECT 1", [], 1, "Je renonce."),
    ],
)
def test_a_model_that_gives_up_is_nudged_once_if_it_can_repair(
    guard, first, later, queries, answer
):
    model = steps(query(first), "Je renonce.", *later)
    (turn,) = talk(guard, model, "Combien ?")
    requests = model.script.requests
    assert (len(requests), len(turn.steps), turn.response) == (2 + len(later), queries, answer)
    assert sum(request.contents[-1].parts[0].text == NUDGE for request in requests) == bool(later)
    assert {current_turn(request)[0] for request in requests} == {"Combien ?"}


@pytest.mark.parametrize(("first", "queries"), [("SELECT zzz FROM avis", 2), ("SELECT 1", 1)])
def test_a_repair_written_in_the_answer_is_asked_for_after_a_refusal(guard, first, queries):
    fixed = "SELECT count(*) FROM avis"
    model = steps(query(first), f"Voici la requête : {fixed}", query(fixed), "Voilà.")
    (turn,) = talk(guard, model, "Combien ?")
    assert len(turn.steps) == queries


def test_root_agent_says_what_the_state_lacks(guard, monkeypatch):
    monkeypatch.setenv("VITRINE_POLICY", "customer")
    monkeypatch.setenv("VITRINE_MODEL", "demo")
    root = agent.__getattr__.__wrapped__("root_agent")
    turn = asyncio.run(Conversation(lambda _: root, steps(), {}).say("Bonjour"))
    assert "il manque « client_id »" in turn.response


def test_ask_gives_the_answer_and_its_rows_even_inside_an_event_loop(guard):
    async def notebook():
        model = steps(query("SELECT count(*) AS n FROM categories"), "Six.")
        return vitrine.ask("Combien de rayons ?", policy="bare", model=model)

    answer = asyncio.run(notebook())
    assert (answer.text, answer.queries[0]["rows"]) == ("Six.", [[6]])
    with pytest.raises(VitrineError, match="il manque « client_id »"):
        vitrine.ask("Qui suis-je ?", policy="customer", model=steps())


def test_odd_names_are_quoted_and_braces_stay_text(tmp_path):
    with closing(sqlite3.connect(tmp_path / "d.db")) as db:
        db.execute('CREATE TABLE "Écoles privées"("nom école", "order", "{x}", année)')
    with Guard(tmp_path / "d.db", Policy.allow_all()) as guard:
        text = instruction(guard)
    for name in '"Écoles privées"', '"nom école"', '"order"', '"{x}"', " année":
        assert name in text


def test_the_tool_does_not_block_the_event_loop(guard, monkeypatch):
    threads = []
    monkeypatch.setattr(guard, "execute", lambda *_: threads.append(threading.current_thread()))
    (turn,) = talk(guard, steps(query("SELECT 1"), "Un."), "?")
    assert list(turn.tape.requests[0].tools_dict) == ["executer_sql"]
    assert len(threads) == 1
    assert threads[0] is not threading.current_thread()


def test_the_cap_is_per_question(guard):
    turns = talk(guard, steps(*["Oui."] * (MAX_MODEL_CALLS + 1)), *["?"] * (MAX_MODEL_CALLS + 1))
    assert {turn.response for turn in turns} == {"Oui."}


def test_the_session_state_filters_the_rows():
    with Guard(*choose_data(None, "customer")) as guard:
        model = steps(query("SELECT id FROM clients"), "Voilà.")
        (turn,) = talk(guard, model, "Qui suis-je ?", state={"client_id": 7})
    assert turn.steps[0].reply["rows"] == [[7]]
