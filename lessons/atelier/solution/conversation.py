"""Poser une question à un agent, et relever ses appels d'outil."""

import logging
from contextlib import suppress

from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.invocation_context import LlmCallsLimitExceededError
from google.adk.events import Event
from google.adk.runners import InMemoryRunner
from google.genai import types

from .database import Problem

Calls = list[tuple[str, dict]]  # chaque requête, avec la réponse de l'outil
RETRY = {"attempts": 4, "initial_delay": 10}  # de quoi attendre le quota de la minute suivante
CONFIG = RunConfig(max_llm_calls=8, http_options={"timeout": 600_000, "retry_options": RETRY})
logging.getLogger("google_adk").addHandler(logging.NullHandler())  # `ask` explique les pannes


async def ask(agent: LlmAgent, question: str) -> tuple[str, Calls]:
    """La réponse de l'agent (vide s'il n'en donne pas) et ses appels, dans une session neuve."""
    runner, events = InMemoryRunner(agent=agent, app_name="atelier"), []
    ids = {"user_id": "gerante", "session_id": "1"}
    await runner.session_service.create_session(app_name="atelier", **ids)
    message = types.Content(role="user", parts=[types.Part(text=question)])
    try:
        with suppress(LlmCallsLimitExceededError):  # un modèle qui tourne en rond ne répond pas
            async for event in runner.run_async(new_message=message, run_config=CONFIG, **ids):
                events.append(event)
    except Problem:
        raise
    except Exception as error:
        advice = "la clé (dans .env), le quota, le nom du modèle et le réseau"
        raise Problem(f"pas de réponse. Vérifiez {advice}.\nCause : {error!r}") from error
    answer = "".join(text_of(event.content) for event in events if event.is_final_response())
    return answer, calls_in(events)


def calls_in(events: list[Event]) -> Calls:
    queries = [str(call.args.get("requete")) for e in events for call in e.get_function_calls()]
    replies = [reply.response for e in events for reply in e.get_function_responses()]
    return list(zip(queries, replies, strict=False))


def text_of(content: types.Content | None) -> str:
    return "".join(p.text or "" for p in (content and content.parts) or [] if not p.thought)
