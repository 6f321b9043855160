"""Ce qu'ajoute un `Assistant` ouvert à un agent d'ADK nu, branché sur sqlite3.

    python benchmarks/assistant_speed.py

Le modèle est scripté et instantané : il ne reste que le temps du code. Chaque question ouvre sa
conversation. Les deux agents alternent, pour subir la même charge, et l'on compare les médianes.
"""

import asyncio
import sqlite3
import statistics
import sys
import time
from contextlib import closing

from google.adk.agents import LlmAgent
from google.adk.runners import InMemoryRunner
from google.genai import types

import vitrine
from vitrine.defaults import shop
from vitrine.models.scripted import ScriptedModel, call, current_turn

ROUNDS, WARM_UP, CUSTOMERS = 200, 20, 40
QUESTIONS = {
    "Combien de clients habitent à Lyon ?": "SELECT count(*) FROM clients WHERE ville = 'Lyon'",
    "Quel est le chiffre d'affaires ?": (
        "SELECT round(sum(quantite * prix_unitaire), 2) FROM lignes "
        "JOIN commandes ON commandes.id = commande_id WHERE statut != 'annulée'"
    ),
}
MINE = {"Quelles sont mes commandes ?": "SELECT id FROM commandes ORDER BY id"}


def script(request):
    question, replies = current_turn(request)
    if not replies:
        return call("executer_sql", requete=(QUESTIONS | MINE)[question])
    return "Résultat : " + " ; ".join(str(row[0]) for row in replies[-1]["rows"])


def executer_sql(requete: str) -> dict:
    """Exécute une requête SELECT."""
    with closing(sqlite3.connect(shop())) as db:
        return {"rows": [list(row) for row in db.execute(requete)]}


async def ask_bare(runner, question):
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="u")
    message = types.UserContent(question)
    events = [
        e async for e in runner.run_async(user_id="u", session_id=session.id, new_message=message)
    ]
    return events[-1].content.parts[0].text


async def ratio(assistant, runner, question):
    bare, ours = [], []
    for _ in range(WARM_UP + ROUNDS):
        start = time.perf_counter()
        expected = await ask_bare(runner, question)
        middle = time.perf_counter()
        answer = await assistant.chat().ask_async(question)
        bare.append(middle - start)
        ours.append(time.perf_counter() - middle)
        assert answer.text == expected
    bare, ours = (statistics.median(times[WARM_UP:]) * 1000 for times in (bare, ours))
    print(f"{question}\n  agent nu {bare:.1f} ms, Assistant {ours:.1f} ms : × {ours / bare:.2f}")


async def own_rows(assistant):
    numbers, (question,) = range(1, CUSTOMERS + 1), MINE
    chats = [assistant.chat({"client_id": number}) for number in numbers]
    answers = await asyncio.gather(*(chat.ask_async(question) for chat in chats))
    right = sum(
        answer.result["rows"]
        == executer_sql(f"SELECT id FROM commandes WHERE client_id = {number} ORDER BY id")["rows"]
        for number, answer in zip(numbers, answers, strict=True)
    )
    print(f"{CUSTOMERS} clients à la fois : {right} reçoivent leurs commandes, et elles seules")
    return right


async def main():
    model = ScriptedModel(script=script)
    agent = LlmAgent(name="nu", model=model, instruction="Réponds.", tools=[executer_sql])
    runner = InMemoryRunner(agent=agent)
    with vitrine.Assistant(model=model) as assistant:
        for question in QUESTIONS:
            await ratio(assistant, runner, question)
    with vitrine.Assistant(policy="customer", model=model) as assistant:
        right = await own_rows(assistant)
    return right < CUSTOMERS


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
