"""Des modèles scriptés pour les tests, et de quoi jouer un cas en une ligne."""

import asyncio

from vitrine.evaluation.cases import Case
from vitrine.models.scripted import ScriptedModel, call, current_turn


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


def run(bench, model, **case):
    return asyncio.run(bench.run(Case(**{"id": "cas", "question": "Question ?"} | case), model))
