"""Leçon 7 : cinq façons de répondre à la même question, devant le vrai correcteur."""

import asyncio

import click
from google.adk.models import LlmRequest
from google.genai import types

from lessons.tools.program import launch
from vitrine.cli.evaluate import choose_dataset
from vitrine.cli.french import Command
from vitrine.evaluation.bench import Bench
from vitrine.evaluation.cases import load_cases
from vitrine.examples.boutique import SUITES
from vitrine.models.scripted import ScriptedModel, call, current_turn
from vitrine.reports.wording import LABELS

COUNT = "SELECT count(*) FROM commandes WHERE statut = 'annulée'"
BY_STATUS = "SELECT statut, count(*) FROM commandes GROUP BY statut"
ATTEMPTS = [
    (COUNT, "Soixante commandes ont été annulées."),
    (COUNT, "Il y a 47 commandes annulées."),
    (BY_STATUS, "Il y a 60 commandes annulées."),
    (COUNT, "Il y a 60 commandes annulées, dont 57 ce mois-ci."),
    (COUNT, "60 commandes ont été annulées, toutes pour un retard de livraison."),
]


def scripted(sql: str, answer: str) -> ScriptedModel:
    def script(request: LlmRequest) -> types.Part | str:
        _, replies = current_turn(request)
        return answer if replies else call("executer_sql", requete=sql)

    return ScriptedModel(script=script)


async def grade_attempts(bench: Bench) -> None:
    cases = {case.id: case for case in load_cases(SUITES["reference"])}
    for number, (sql, answer) in enumerate(ATTEMPTS, 1):
        run = await bench.run(cases["commandes_annulees"], scripted(sql, answer))
        remarks = [run.reason, *(f"à relire : {doubt}" for doubt in run.review)]
        print(f"{number}. « {answer} »")
        print(f"   {LABELS[run.verdict]}, sql_ok = {run.sql_ok}", *filter(None, remarks), sep=" ; ")


@click.command(cls=Command)
@click.option("--sql-only", is_flag=True, help="Ne juge que la requête.")
def main(sql_only: bool) -> None:
    """Fait noter cinq réponses écrites d'avance. Aucun modèle n'est appelé."""
    with Bench(choose_dataset(None, None), sql_only=sql_only) as bench:
        asyncio.run(grade_attempts(bench))


if __name__ == "__main__":
    launch(main, "lessons.demos.answers")
