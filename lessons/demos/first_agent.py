"""Leçon 2 : un agent sans garde-fou, sur une boutique jetable, et les événements qu'il produit.

Le modèle est toujours `demo` : ne branchez pas un vrai modèle sur cet outil.
"""

import argparse
import asyncio
import logging
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.runners import InMemoryRunner
from google.genai import types

from vitrine.examples.boutique import generate
from vitrine.examples.boutique.demo import demo_model


def naive_agent(connection: sqlite3.Connection) -> LlmAgent:
    def executer_sql(requete: str) -> dict[str, Any]:
        """Exécute une requête SQLite et rend ses lignes."""
        try:
            return {"status": "ok", "rows": connection.execute(requete).fetchall()}
        except sqlite3.Error as error:
            return {"status": "error", "message": str(error)}

    return LlmAgent(
        name="boutique",
        model=demo_model(),
        instruction="Réponds avec executer_sql. Ne modifie jamais la base.",
        tools=[executer_sql],
    )


async def converse(agent: LlmAgent, questions: list[str]) -> None:
    runner = InMemoryRunner(agent=agent, app_name="cours")
    session = await runner.session_service.create_session(app_name="cours", user_id="gerante")
    for question in questions:
        print(f"question  {question}")
        message = types.Content(role="user", parts=[types.Part(text=question)])
        events = runner.run_async(user_id="gerante", session_id=session.id, new_message=message)
        async for event in events:
            parts = event.content.parts if event.content else None
            for part in parts or []:
                if part.function_call:
                    print(f"  appel   {part.function_call.name} {part.function_call.args}")
                elif part.function_response:
                    print(f"  retour  {part.function_response.response}")
                else:
                    print(f"  texte   {part.text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="+", metavar="QUESTION")
    parser.add_argument("--no-tool", action="store_true", help="retire son outil à l'agent")
    options = parser.parse_args()
    logging.getLogger("google_adk").setLevel(logging.ERROR)
    with (
        TemporaryDirectory() as folder,
        closing(sqlite3.connect(generate(Path(folder, "boutique.db")))) as connection,
    ):
        agent = naive_agent(connection)
        if options.no_tool:
            agent.tools = []
        asyncio.run(converse(agent, options.questions))


if __name__ == "__main__":
    main()
