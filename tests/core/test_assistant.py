"""`Assistant`, et les modèles qu'une conversation remplace ou refuse."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import BaseLlm, Gemini
from google.adk.plugins import BasePlugin

import vitrine
from tests.scripts import first_cell, query, steps
from vitrine.assistant import Conversation
from vitrine.errors import VitrineError
from vitrine.guard import Guard
from vitrine.instruction.schema import PHRASES
from vitrine.models.scripted import NO_MODEL, ScriptedModel, current_turn

OTHER = Gemini(model="gemini-x", base_url="http://127.0.0.1:9", client_kwargs={"api_key": "x"})


def who_am_i(request):
    replies = current_turn(request)[1]
    return first_cell(replies[-1]) if replies else query("SELECT group_concat(id) FROM clients")


@pytest.fixture(scope="module")
def assistant():
    with vitrine.Assistant(policy="customer", model=ScriptedModel(script=who_am_i)) as assistant:
        yield assistant


def test_forty_customers_at_once_each_get_their_own_rows(assistant):
    async def everyone():
        chats = [assistant.chat({"client_id": number}) for number in range(1, 41)]
        return await asyncio.gather(*(chat.ask_async("Qui suis-je ?") for chat in chats))

    assert [str(a) for a in asyncio.run(everyone())] == [f"Résultat : {n}." for n in range(1, 41)]


def test_one_chat_answers_in_turn_from_threads_and_inside_a_running_loop(assistant):
    async def notebook():
        return chat.ask("Qui ?")

    chat = assistant.chat(state={"client_id": 40})
    with ThreadPoolExecutor(3) as threads:
        answers = [*threads.map(chat.ask, ["Qui ?"] * 3), asyncio.run(notebook())]
    assert [(len(a.queries), a.result["rows"], a.withheld) for a in answers] == [
        (1, [["40"]], None)
    ] * 4


@pytest.mark.parametrize(
    ("question", "cause"),
    [("Qui ?", "il manque « client_id »"), (" ", "vide"), (None, "texte"), ("a" * 10_001, "10000")],
    ids=range(4),
)
def test_bad_input_names_its_cause_without_a_traceback(assistant, caplog, question, cause):
    with pytest.raises(VitrineError, match=cause):
        assistant.chat().ask(question)
    assert not [record for record in caplog.records if record.exc_info]


def test_a_chat_remembers_its_answers_and_forgets_its_failures():
    model = steps("Bonjour.", VitrineError("quota"), "Je ne sais pas.")
    with vitrine.Assistant(model=model) as assistant:
        chat = assistant.chat()
        chat.ask("Salut")
        for question in "Perdue ?", "":
            with pytest.raises(VitrineError):
                chat.ask(question)
        answer = chat.ask("Le panier moyen ?")
    sent = str(model.script.requests[-1].contents)
    assert "Salut" in sent and "Perdue" not in sent
    assert {"panier moyen", "chiffre d'affaires"} <= {*answer.definitions} and answer.result is None
    with pytest.raises(VitrineError, match="fermé"):
        chat.ask("Encore ?")


def test_a_question_given_up_on_is_forgotten():
    started, requests = threading.Event(), []

    class Slow(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            requests.append(llm_request)
            if not started.is_set():
                started.set()
                await asyncio.Event().wait()
            async for reply in steps("Oui.").generate_content_async(llm_request):
                yield reply

    async def impatient(chat):
        task = asyncio.create_task(chat.ask_async("Perdue ?"))
        await asyncio.to_thread(started.wait, 30)
        task.cancel()
        return await chat.ask_async("Prêt ?")

    with vitrine.Assistant(policy="bare", model=Slow(model="slow")) as assistant:
        assert asyncio.run(impatient(assistant.chat())).text == "Oui."
    assert "Perdue" not in str(requests[-1].contents)


def test_the_warnings_of_the_guard_reach_python(monkeypatch):
    def warning(*arguments, notify):
        notify("Un oubli probable.")
        return Guard(*arguments)

    monkeypatch.setattr("vitrine.assistant.Guard", warning)
    with pytest.warns(UserWarning, match="oubli probable"):
        assert vitrine.ask("Salut", policy="bare", model=steps("Bonjour.")).text == "Bonjour."


@pytest.mark.slow
def test_a_program_imports_no_grader_and_ends_without_closing():
    code = (
        "import sys, vitrine; chat = vitrine.Assistant(model='demo').chat();"
        "assert '181' in chat.ask('Combien de clients ?').text;"
        "assert not [name for name in sys.modules if name.startswith('vitrine.evaluation')]"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert result.returncode == 0, result.stderr


class Chain(BaseLlm):
    models: list[BaseLlm]

    async def generate_content_async(self, llm_request, stream=False):
        async for reply in self.models[0].generate_content_async(llm_request):
            reply.content.parts[0].text += " !"
            yield reply


async def second_opinion(callback_context, llm_request):
    return await anext(OTHER.generate_content_async(llm_request))


class Stand(BasePlugin):
    def __init__(self):
        super().__init__("stand")
        self.llm = OTHER

    async def before_model_callback(self, *, callback_context, llm_request):
        return await anext(self.llm.generate_content_async(llm_request))


@pytest.mark.parametrize(
    ("build", "answer"),
    [
        (lambda model: LlmAgent(name="a", model=Chain(model="c", models=[model])), "Oui !"),
        (lambda model: LlmAgent(name="a", model=Chain(model="c", models=[OTHER])), "Oui"),
        (lambda model: App(name="b", root_agent=LlmAgent(name="a"), plugins=[Stand()]), "Oui"),
    ],
)
def test_only_the_chosen_model_is_called(build, answer):
    assert asyncio.run(Conversation(build, steps("Oui"), {}).say("Alors ?")).response == answer


@pytest.mark.parametrize(
    "build",
    [
        lambda model: LlmAgent(name="a", model=Chain(model="c", models=[model, OTHER])),
        lambda model: LlmAgent(name="a", before_model_callback=second_opinion),
    ],
)
def test_a_model_that_cannot_be_replaced_is_refused(build):
    with pytest.raises(VitrineError, match="tient le modèle « gemini-x »"):
        Conversation(build, steps(), {})


def test_a_model_that_fails_logs_no_traceback(caplog):
    with caplog.at_level("ERROR", "google_adk"), pytest.raises(VitrineError, match="branché"):
        vitrine.ask("Combien ?", policy="bare", model=NO_MODEL)
    assert not [record for record in caplog.records if record.exc_info]


def test_the_end_of_an_example_is_no_answer():
    parrot = ScriptedModel(script=lambda request: PHRASES["fr"]["example_end"])
    assert "exemple" in vitrine.ask("Combien ?", policy="bare", model=parrot).withheld
