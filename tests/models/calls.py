"""Appeler un modèle, seul ou à travers un vrai agent."""

import asyncio

from google.adk.agents import LlmAgent
from google.adk.models import LlmRequest
from google.adk.runners import InMemoryRunner
from google.genai import types


def request(question="Combien ?", *history, **config):
    first = types.Content(role="user", parts=[types.Part(text=question)])
    config = types.GenerateContentConfig(**config)
    return LlmRequest(model="un-autre-nom", contents=[first, *history], config=config)


def step(role, *parts):
    return types.Content(role=role, parts=[types.Part(**part) for part in parts])


async def reply_to(model, sent=None, stream=False):
    [reply] = [reply async for reply in model.generate_content_async(sent or request(), stream)]
    return reply


def ask(model, sent=None, stream=False):
    return asyncio.run(reply_to(model, sent, stream))


def together(*calls):
    async def gather():
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(gather())


def said(reply):
    return reply.content.parts[0].text


def chercher(ville: str) -> dict:
    """Rend la ville demandée."""
    return {"ville": ville}


def converse(model):
    """Un tour complet d'un agent ADK doté d'un outil ; rend sa dernière phrase."""
    runner = InMemoryRunner(LlmAgent(name="essai", model=model, tools=[chercher]))
    return said(asyncio.run(runner.run_debug("Où ?", quiet=True))[-1])
