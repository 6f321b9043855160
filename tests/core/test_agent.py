import asyncio
import gc
import re
import sqlite3
import threading
from contextlib import closing
from unittest import mock

import pytest
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types

from tests.scripts import all_rows, first_cell, query, steps
from vitrine import agent
from vitrine.agent import MAX_MODEL_CALLS, build_agent
from vitrine.assistant import Conversation, unusable
from vitrine.defaults import choose_data, shop
from vitrine.errors import VitrineError
from vitrine.exchange import without_noise
from vitrine.guard import Example, Guard, Policy
from vitrine.instruction import RULES
from vitrine.models.scripted import NO_MODEL, NUDGE, Tape, asked_again, blocks, current_turn


def talk(guard, model, *sentences, state=None, **options):
    conversation = Conversation(lambda llm: build_agent(guard, llm, **options), model, state or {})
    return [asyncio.run(conversation.say(sentence)) for sentence in sentences]


def run(root, *sentences, state=None, **config):
    """Les événements que recevrait `adk web`."""

    async def events():
        runner = InMemoryRunner(agent=root, app_name="a")
        ids = {"user_id": "u", "session_id": "s"}
        await runner.session_service.create_session(app_name="a", state=state, **ids)
        return [
            event
            for text in sentences
            async for event in runner.run_async(
                **ids, new_message=types.UserContent(text), run_config=RunConfig(**config)
            )
        ]

    return asyncio.run(events())


def shown(events):
    parts = [part for event in events if event.content for part in event.content.parts]
    return " ".join(part.text for part in parts if part.text)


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


def test_the_hints_go_with_the_question_and_the_instruction_does_not_vary(guard):
    model = steps("Oui.", "Non.")
    talk(guard, model, "Le prix du secateur ?", "Le CA de l'an dernier ?")
    first, second = model.script.requests
    assert first.config.system_instruction == second.config.system_instruction
    assert "'Sécateur" in first.contents[-1].parts[0].text
    assert current_turn(first) == ("Le prix du secateur ?", [])
    assert instruction(guard, locale="en").startswith(RULES["en"])


@pytest.mark.parametrize(
    ("first", "later", "queries", "answer"),
    [
        ("SELECT sum(prix) FROM commandes", [query("SELECT 1"), "Un."], 2, "Un."),
        ("SELECT count(*) FROM commandes WHERE o.id = 1", [query("SELECT ("), "Non."], 2, "Non."),
        ("SELECT id FROM", ["Toujours pas."], 1, "Je renonce."),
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


COUNT = query("SELECT count(*) FROM clients")
NO_ANSWER = "Je n'ai pas de réponse sûre à cette question."
MISSES = {
    "no query": ([], "Il y a 412 clients.", "412"),
    "miscopied": ([COUNT], "Il y a 811 clients.", "811"),
    "refused": ([query("SELECT avg(cout_achat) FROM produits")], "La marge est de 43 %.", "43"),
    "suspect": (
        [query("SELECT count(*) FROM clients WHERE ville = 'nimes'")],
        "Il y a 0 client à Nîmes.",
        "0",
    ),
    "cut list": ([query("SELECT id FROM commandes")], "Il y a 200 commandes.", "200"),
    "never run": ([], "Voici : SELECT count(*) FROM clients", "SELECT"),
}


@pytest.mark.parametrize("miss", MISSES)
def test_a_miss_is_asked_again_then_withheld(guard, miss):
    calls, sentence, doubtful = MISSES[miss]
    model = steps(*calls, sentence, sentence)
    (turn,) = talk(guard, model, "Combien ?")
    *_, first, again = model.script.requests
    assert again.contents[:-2] == first.contents and asked_again(again) and not asked_again(first)
    assert current_turn(again) == current_turn(first)
    assert turn.texts == [turn.response] and turn.response.startswith(NO_ANSWER)
    assert turn.withheld and not turn.corrected and not unusable(turn)
    assert doubtful not in turn.response + turn.withheld
    assert (turn.response != NO_ANSWER) == (miss in ("miscopied", "cut list"))  # les lignes sûres
    assert turn.response.endswith("…") == (miss == "cut list")


@pytest.mark.parametrize("replies", [["412 clients.", COUNT], [COUNT, "412 clients."], [COUNT]])
def test_a_right_answer_is_shown_and_a_miss_costs_one_call(guard, replies):
    (turn,) = talk(guard, steps(*replies, "181 clients."), "Combien ?")
    assert (turn.response, turn.withheld) == ("181 clients.", None)
    assert (turn.usage().calls, bool(turn.corrected)) == (len(replies) + 1, len(replies) == 2)


@pytest.mark.parametrize("again", [[COUNT, "412 clients."], [""], [VitrineError("quota")]])
def test_whatever_goes_wrong_after_a_miss_the_sentence_stays_hidden(guard, again):
    events = run(build_agent(guard, steps("412 clients.", *again)), "Combien ?")
    assert events[-1].custom_metadata["withheld"] and "412" not in shown(events)


WRITTEN = '{"name": "executer_sql", "arguments": {"requete": "SELECT count(*) FROM clients"}}'


@pytest.mark.parametrize("before", [[], ["412 clients."]])
def test_a_call_written_as_text_is_a_call(guard, before):
    model = steps(*before, f"Je lance : {WRITTEN}}} Résultat : 412.", "181 clients.")
    (turn,) = talk(guard, model, "Combien ?")
    assert turn.texts == ["181 clients."] and turn.queries()[0]["rows"] == [[181]]


@pytest.mark.parametrize("text", [WRITTEN[:-2], WRITTEN.replace("requete", "sql")])
def test_a_broken_call_stays_a_query_that_never_ran(guard, text):
    (turn,) = talk(guard, steps(text, text), "Combien ?")
    assert turn.withheld and not turn.steps


def test_a_cut_sentence_that_is_withheld_gives_the_admission_and_no_error(guard):
    cut = LlmResponse(content=types.ModelContent("412 clients, dont"), finish_reason="MAX_TOKENS")
    conversation = Conversation(lambda llm: build_agent(guard, llm), NO_MODEL, {})
    turn = asyncio.run(conversation.say("Combien ?", Tape([cut, cut])))
    assert turn.withheld and turn.response == NO_ANSWER and not unusable(turn)


def test_neither_a_withheld_sentence_nor_an_example_is_an_origin():
    db, policy = choose_data(None, "bare")
    example = Example(question="Les 937 premiers ?", sql="SELECT id FROM clients LIMIT 937")
    model = steps(*["412 clients."] * 4, *["937 clients."] * 2, COUNT, "181.", "Oui, 181.")
    with Guard(db, policy.model_copy(update={"examples": [example]})) as guard:
        turns = talk(
            guard, model, "Combien ?", "Et à Dijon ?", "Les premiers ?", "Alors ?", "Sûr ?"
        )
    assert [bool(turn.withheld) for turn in turns] == [True, True, True, False, False]
    assert "412" not in str(model.script.requests[2].contents)


def test_an_undone_turn_is_no_origin(guard):
    model = steps(COUNT, "181 clients.", "181 clients.", "181 clients.")
    conversation = Conversation(lambda llm: build_agent(guard, llm), model, {})
    asyncio.run(conversation.say("Combien ?"))
    asyncio.run(conversation.rewind())
    assert asyncio.run(conversation.say("Combien ?")).withheld


class Streaming(BaseLlm):
    """Dit 412 partout où un modèle peut écrire : par morceaux, en pensée, à côté d'un appel."""

    requests: list = []

    async def generate_content_async(self, llm_request, stream=False):
        self.requests.append(llm_request)
        parts = [types.Part(text="Je pense 412.", thought=True)]
        if current_turn(llm_request)[1]:
            parts += [types.Part(text="<think>412</think>181 clients.")]
        else:
            parts += [types.Part(text="Sans doute 412."), COUNT.model_copy(deep=True)]
        for part in parts * stream:
            yield LlmResponse(content=types.ModelContent(part), partial=True)
        yield LlmResponse(content=types.ModelContent(parts))


def test_nothing_unchecked_leaves_the_agent_even_in_streaming(guard):
    model = Streaming(model="streaming")
    events = run(build_agent(guard, model), "Combien ?", streaming_mode=StreamingMode.SSE)
    assert "412" not in shown(events) and events[-1].content.parts[0].text == "181 clients."
    assert model.requests[1].contents[-2].parts[0].text == "Je pense 412."


def test_a_cut_off_sentence_is_checked_too(guard):
    class CutOff(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            yield LlmResponse(content=types.ModelContent("Il y a 412 cli"), error_code="MAX_TOKENS")

    assert shown(run(build_agent(guard, CutOff(model="cut")), "Combien ?")) == NO_ANSWER


def test_a_question_leaves_nothing_in_a_long_lived_agent(guard):
    root = build_agent(guard, steps(COUNT, "181 clients."))
    run(root, "Combien ?")
    gc.collect()
    assert root.instruction.__self__._questions == {}


def test_the_check_holds_without_the_other_callbacks_and_can_be_turned_off(guard):
    bare = build_agent(guard, steps(COUNT, "181 clients.", "412 clients."))
    bare.before_model_callback = None
    assert run(bare, "Combien ?")[-1].content.parts[0].text == "181 clients."
    assert run(bare, "Combien ?")[-1].custom_metadata["withheld"]
    assert talk(guard, steps("Note : 17."), "Sa note ?", check=False)[0].response == "Note : 17."


def test_the_model_reads_no_noise_and_the_guard_stays_exact(guard):
    sql = "SELECT 6804.069999999998"
    (turn,) = talk(guard, steps(query(sql), first_cell), "Combien ?")
    assert turn.response == "Résultat : 6804.07."
    assert guard.execute(sql)["rows"] == [[6804.069999999998]]


@pytest.mark.parametrize(
    ("value", "read"),
    [
        (20848.61999999992, 20848.62),
        (123456789012.33998, 123456789012.34),
        (1000000.1 - 1000000, 0.1),
        (100.1 + 200.2 - 300.3, 0),
        (0.1 + 0.2 + 0.001, 0.301),
        (3 * 1.1e-19, 3.3e-19),
        *((kept, kept) for kept in (2460000.123456, 48.85661401, 1e-9, 2**53 + 1, "0.10", None)),
    ],
)
def test_only_noise_is_removed(value, read):
    assert without_noise({"rows": [[value]]})["rows"] == [[read]]


def test_old_rows_make_room(guard):
    listing = query("SELECT id, prenom, nom, ville FROM clients LIMIT 150")
    model = steps(*[listing, all_rows] * 5)
    turns = talk(guard, model, *["La liste ?"] * 5)
    assert not any(turn.withheld for turn in turns)
    sizes = [sum(len(block.text) for block in blocks(sent)) for sent in model.script.requests[::2]]
    assert sizes[4] - sizes[1] < len(turns[0].response)
    parts = [part for content in model.script.requests[-1].contents for part in content.parts]
    *_, oldest, _, _, _, newest = (
        p.function_response.response for p in parts if p.function_response
    )
    assert (oldest["rows"], oldest["truncated"], len(newest["rows"])) == ([], True, 150)


def test_the_prompt_is_built_once_a_question(guard):
    with mock.patch("vitrine.agent.build_prompt", wraps=agent.build_prompt) as build:
        talk(guard, steps(COUNT, "412.", "181.", "De rien."), "Combien ?", "Merci")
    assert [call.args[2] for call in build.call_args_list] == ["Combien ?", "Merci"]


def test_in_adk_web_errors_are_answers_without_a_traceback(monkeypatch, caplog):
    monkeypatch.setenv("VITRINE_POLICY", "customer")
    model = steps(VitrineError("Quota atteint : attendez 35 s."))
    monkeypatch.setattr("vitrine.defaults.choose_model", lambda *_, **__: model)
    root = agent.__getattr__.__wrapped__("root_agent")
    assert "il manque « client_id »" in shown(run(root, "Bonjour"))
    events = run(root, "Combien ? " * 600_000, "Combien ?", state={"client_id": 7})
    assert "10000 caractères" in events[0].error_message and "35 s" in events[1].error_message
    (request,) = model.script.requests
    assert len(str(request.contents)) < 50_000
    assert not [record for record in caplog.records if record.exc_info]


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
