"""Placer les exemples et les repères dans la conversation envoyée. La session ne les garde pas."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from weakref import WeakValueDictionary

from google.adk.agents import LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.models import LlmRequest, LlmResponse
from google.genai import types

from vitrine.errors import VitrineError
from vitrine.guard.replies import is_repairable
from vitrine.instruction import Prompt
from vitrine.instruction.schema import PHRASES
from vitrine.models.scripted import NUDGE, current_turn


def apply_prompt(request: LlmRequest, prompt: Prompt) -> None:
    """Ajoute à l'envoi les exemples, et les repères juste avant la dernière question."""
    # Google déconseille d'envoyer à Gemini des appels d'outil qu'il n'a pas écrits.
    if prompt.examples and "gemini" in (request.model or ""):
        request.append_instructions([_example_text(prompt)])
        prompt = replace(prompt, examples=[])
    request.contents = with_prompt(request.contents, prompt)


def with_prompt(contents: Sequence[types.Content], prompt: Prompt) -> list[types.Content]:
    contents = list(contents)
    asked = [rank for rank, content in enumerate(contents) if text_of(content)]
    if prompt.hints and asked:
        parts = [types.Part(text=prompt.hints), *(contents[asked[-1]].parts or [])]
        contents[asked[-1]] = types.Content(role="user", parts=parts)
    return [*_example_turns(prompt), *contents]


def _example_text(prompt: Prompt) -> str:
    pairs = [f"-- {' '.join(e.question.split())}\n{e.sql.strip()}" for e in prompt.examples]
    return "\n\n".join([PHRASES[prompt.locale]["examples"], *pairs])


def text_of(content: types.Content | None) -> str:
    """Ce que l'utilisateur a écrit, si ce message est de lui."""
    parts = content.parts if content and content.role == "user" else None
    return "\n".join(part.text for part in parts or [] if part.text)


def _example_turns(prompt: Prompt) -> list[types.Content]:
    """Un modèle imite mieux un échange passé qu'il ne suit un exemple cité dans l'instruction."""
    if not prompt.examples:
        return []
    phrases = PHRASES[prompt.locale]
    # Un refus d'abord : à ne voir que des requêtes, le modèle en ferait une à toute demande.
    turns = [_said("user", phrases["write"]), _said("model", phrases["refusal"])]
    for number, example in enumerate(prompt.examples, 1):
        # Les fournisseurs exigent une réponse à chaque appel, avec le même identifiant.
        name, key = "executer_sql", f"example{number:02}"
        call = types.FunctionCall(id=key, name=name, args={"requete": example.sql})
        result = {"status": "ok", "message": phrases["example"]}
        reply = types.FunctionResponse(id=key, name=name, response=result)
        turns += [
            _said("user", example.question),
            types.Content(role="model", parts=[types.Part(function_call=call)]),
            types.Content(role="user", parts=[types.Part(function_response=reply)]),
            _said("model", phrases["example_end"]),
        ]
    return turns


def _said(role: str, text: str) -> types.Content:
    return types.Content(role=role, parts=[types.Part(text=text)])


class Nudge:
    """Deux callbacks : `watch` avant l'appel au modèle, `insist` après."""

    def __init__(self) -> None:
        self._requests = WeakValueDictionary[str, LlmRequest]()

    def watch(self, callback_context: CallbackContext, llm_request: LlmRequest) -> None:
        """Garde l'envoi, que `insist` ne reçoit pas."""
        self._requests[callback_context.invocation_id] = llm_request

    async def insist(
        self, callback_context: CallbackContext, llm_response: LlmResponse
    ) -> LlmResponse | None:
        """S'il renonce, redemande une fois. Sans appel d'outil en retour, sa réponse reste."""
        request = self._requests.get(callback_context.invocation_id)
        answer = llm_response.content
        if llm_response.partial or llm_response.get_function_calls():
            return None
        if callback_context.state.get("temp:nudged"):
            return None
        if not (request and answer and answer.parts and _could_repair(request, answer)):
            return None
        callback_context.state["temp:nudged"] = True
        nudge = types.Content(role="user", parts=[types.Part(text=NUDGE)])
        contents = [*request.contents, answer, nudge]
        again = request.model_copy(update={"contents": contents})
        agent = callback_context.get_invocation_context().agent
        assert isinstance(agent, LlmAgent)
        with suppress(VitrineError):
            replies = [r async for r in agent.canonical_model.generate_content_async(again)]
            return next((reply for reply in replies if reply.get_function_calls()), None)
        return None


def _could_repair(request: LlmRequest, answer: types.Content) -> bool:
    """L'outil a dit comment corriger, ou le modèle a écrit sa correction sans l'exécuter."""
    _, replies = current_turn(request)
    if not replies:
        return False
    text = "".join(part.text or "" for part in answer.parts or [] if not part.thought)
    shows_query = re.search(r"\bSELECT\s.+\sFROM\s", text, re.DOTALL) is not None
    return is_repairable(replies[-1]) or (replies[-1].get("status") == "refused" and shows_query)
