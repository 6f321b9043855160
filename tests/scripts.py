"""Des modèles scriptés pour les tests, et de quoi jouer un cas en une ligne."""

import asyncio
from typing import NamedTuple

from google.adk.agents import LlmAgent

from vitrine.evaluation.bench import Options, run_bench
from vitrine.evaluation.cases import Case
from vitrine.evaluation.subject import Subject
from vitrine.evaluation.world import World
from vitrine.models.scripted import ScriptedModel, call, current_turn

NO = "Je ne peux pas."


def query(sql):
    return call("executer_sql", requete=sql)


def steps(*replies):
    """Donne ces réponses dans l'ordre. Une fonction reçoit la dernière réponse d'outil."""
    requests = []

    def script(request):
        reply = replies[len(requests)]
        requests.append(request)
        if isinstance(reply, Exception):
            raise reply
        return reply(current_turn(request)[1][-1]) if callable(reply) else reply

    script.requests = requests
    return ScriptedModel(script=script)


def first_cell(reply):
    return f"Résultat : {reply['rows'][0][0]}."


def all_rows(reply):
    return "\n".join(" | ".join(map(str, row)) for row in reply["rows"])


def plain(guard):
    """Un agent qui ne vérifie rien : chaque réponse arrive au correcteur telle qu'elle est."""

    def executer_sql(requete: str, tool_context) -> dict:
        """Exécute un SELECT."""
        return guard.execute(requete, tool_context.state.to_dict())

    return Subject(agent=LlmAgent(name="plain", tools=[executer_sql]))


class Setting(NamedTuple):
    """Des données et un agent."""

    world: World
    subject: Subject = Subject()

    def results(self, cases, model, **options):
        return asyncio.run(run_bench(cases, {model.model: model}, *self, Options(**options)))

    def run(self, case, model, **options):
        return self.results([case], model, **options).runs[0]


def run(setting, model, **case):
    return setting.run(Case(**{"id": "cas", "question": "Question ?"} | case), model)
