"""Ce que l'agent fait autour de chaque appel au modèle : préparer l'envoi, vérifier la réponse.

La session ne garde que ce qui a été montré : ni les exemples, ni la relance, ni la phrase retenue.
"""

import asyncio
import json
import re
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, cast

from google.adk.agents import LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.models import LlmRequest, LlmResponse
from google.genai import types

from vitrine.answer import Miss, check_answer
from vitrine.errors import VitrineError
from vitrine.exchange import require_question
from vitrine.guard import Policy
from vitrine.instruction import Prompt
from vitrine.instruction.schema import PHRASES
from vitrine.models.scripted import NUDGE, RETRY, reply_of, spoken
from vitrine.text import shorten

PAST_CHARS = 4_000  # la place que se partagent les lignes et les longs textes des tours passés
SHOWN_ROWS = 20  # sous une réponse retenue
OLD_ROWS = "Ancien résultat, abrégé : refais la requête s'il te faut ses lignes."
COPIED = Miss(
    "la réponse recopie un exemple",
    "Ce n'était pas un exemple. Réponds à la question, avec les valeurs que rend executer_sql.",
)
NO_ANSWER = {
    "fr": ("Je n'ai pas de réponse sûre à cette question.", "Voici ce qu'a rendu ma requête :"),
    "en": ("I have no sure answer to this question.", "Here is what my query returned:"),
}

Query = dict[str, Any]  # `sql`, puis la réponse du garde-fou
PromptFor = Callable[[Mapping[str, Any], str, str], Prompt]  # l'état, la question, les précédentes


@dataclass
class Question:
    """Ce que l'on retient d'un appel au modèle au suivant, le temps d'une question."""

    prompt: Prompt | None = None
    refusal: str = ""  # pourquoi elle n'ira pas au modèle
    request: LlmRequest | None = None  # le dernier envoi, que `review` ne reçoit pas
    thoughts: dict[str, list[types.Part]] = field(default_factory=dict)  # par appel d'outil
    nudged: bool = False
    missed: str = ""  # ce qui n'allait pas dans sa première réponse


class Callbacks:
    """Les callbacks d'un agent. `prompt_for` n'est appelé qu'une fois par question."""

    def __init__(self, policy: Policy, prompt_for: PromptFor, check: bool) -> None:
        self._policy, self._prompt_for, self._check = policy, prompt_for, check
        self._questions: dict[tuple[str, str], Question] = {}

    async def instruction(self, context: ReadonlyContext) -> str:
        """Une fonction, car ADK prendrait les {accolades} d'un texte pour des variables."""
        prompt = (await self._question(context)).prompt
        return prompt.instruction if prompt else ""

    async def prepare(
        self, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> LlmResponse | None:
        """Ajoute à l'envoi les exemples et les repères, et y abrège les tours passés."""
        question, contents = await self._question(callback_context), llm_request.contents
        if not question.prompt:
            return notice("REFUSED", question.refusal)
        start = max((rank for rank, content in enumerate(contents) if text_of(content)), default=0)
        for content in contents[start:]:  # DeepSeek exige de relire sa réflexion
            if content.parts and (call := content.parts[0].function_call):
                content.parts = question.thoughts.get(str(call.args), []) + content.parts
        contents[:start] = make_room(contents[:start])
        apply_prompt(llm_request, question.prompt)
        question.request = llm_request
        return None

    async def review(
        self, callback_context: CallbackContext, llm_response: LlmResponse
    ) -> LlmResponse:
        """Ne laisse sortir qu'un appel d'outil, une phrase vérifiée, ou un aveu écrit ici."""
        if llm_response.partial:  # un début de phrase ne se vérifie pas
            return llm_response.model_copy(update={"content": None})
        question, reply = await self._question(callback_context), _with_written_call(llm_response)
        if reply.error_code == "UNREACHED" or (reply.custom_metadata or {}).get("off_script"):
            return reply  # c'est le code qui parle : une panne, ou les excuses de `demo`
        past, now = _history(callback_context)
        queries = _queries(now)
        said = [part.text for content in past + now for part in content.parts or [] if part.text]
        said += [str(callback_context.state.get(name)) for name in self._policy.parameters]

        def miss_in(reply: LlmResponse) -> Miss | None:
            if not (self._check and (text := _conclusion(reply))):
                return None
            if any(phrases["example_end"] in text for phrases in PHRASES.values()):
                return COPIED
            earlier = _queries(past)
            return check_answer(text, queries, earlier=earlier, said=said, policy=self._policy)

        miss = miss_in(reply)
        gives_up = _conclusion(reply) and queries and queries[-1].get("repairable")
        if miss and not question.missed:
            question.missed = miss.for_user
            reply = await _ask_again(callback_context, question, reply, RETRY + miss.for_model)
            miss = miss_in(reply)
        elif gives_up and not (question.missed or question.nudged):
            question.nudged = True
            again = await _ask_again(callback_context, question, reply, NUDGE)
            reply = again if again.get_function_calls() else reply

        parts = (reply.content and reply.content.parts) or []
        if calls := reply.get_function_calls():
            question.thoughts[str(calls[0].args)] = [p for p in parts if p.thought and p.text]
            return _showing(reply, [part for part in parts if part.function_call])
        if miss:
            text = _admission(queries, question.prompt.locale if question.prompt else "fr")
            # L'aveu est entier, même si la phrase retenue était coupée.
            reply = reply.model_copy(update={"finish_reason": types.FinishReason.STOP})
            return _showing(reply, [types.Part(text=text)], withheld=miss.for_user)
        parts = [types.Part(text=text)] if (text := spoken(reply)) else []
        return _showing(reply, parts, corrected=question.missed)

    async def _question(self, context: ReadonlyContext) -> Question:
        text = text_of(context.user_content)
        key = context.invocation_id, text
        if key not in self._questions:
            question, (past, now) = Question(), _history(context)
            earlier = " ".join(map(text_of, past + now))
            try:
                require_question(text or "…")  # un message peut n'être qu'une image
                arguments = context.state, text, earlier
                question.prompt = await asyncio.to_thread(self._prompt_for, *arguments)
            except VitrineError as error:  # levée, elle ne laisserait qu'une trace d'appels
                question.refusal = str(error)
            self._questions[key] = question
            # ADK relit la session à chaque question : cette copie-ci disparaît avec elle.
            weakref.finalize(context.session, self._questions.pop, key, None)
        return self._questions[key]


def make_room(past: list[types.Content]) -> list[types.Content]:
    """Abrège les tours passés, les plus anciens d'abord : tout est renvoyé à chaque appel."""
    room = PAST_CHARS

    def fitted(part: types.Part) -> types.Part:
        nonlocal room
        if part.text and len(part.text) > 300:  # une réponse qui recopie une liste, par exemple
            if len(part.text) > room:
                return types.Part(text=part.text[:300] + "…", thought=part.thought)
            room -= len(part.text)
        result = part.function_response
        if result and (reply := result.response) and isinstance(rows := reply.get("rows"), list):
            kept = [row for row in rows if (room := room - len(str(row))) >= 0]
            if len(kept) < len(rows):
                reply = reply | {"rows": kept, "truncated": True, "message": OLD_ROWS}
                return types.Part(function_response=result.model_copy(update={"response": reply}))
        return part

    newest_first = [
        types.Content(role=content.role, parts=list(map(fitted, content.parts or [])))
        for content in reversed(past)
    ]
    return newest_first[::-1]


async def _ask_again(
    context: CallbackContext, question: Question, reply: LlmResponse, message: str
) -> LlmResponse:
    """Remontre au modèle sa phrase, suivie de `message`. S'il n'en sort rien, elle reste."""
    if not question.request or (reply.custom_metadata or {}).get("stale"):
        return reply
    said = types.Content(role="user", parts=[types.Part(text=message)])
    contents = [*question.request.contents, reply.content, said]
    request = question.request.model_copy(update={"contents": contents})
    agent = cast(LlmAgent, context.get_invocation_context().agent)
    with suppress(VitrineError):
        stream = agent.canonical_model.generate_content_async(request)
        replies = [_with_written_call(again) async for again in stream]
        return next((r for r in replies if r.get_function_calls() or spoken(r)), reply)
    return reply


def _with_written_call(reply: LlmResponse) -> LlmResponse:
    """Un petit modèle oublie les balises de son appel : le serveur en fait alors un texte."""
    text = _conclusion(reply)
    if found := re.search(r'\{\s*"name":\s*"executer_sql"', text):
        with suppress(ValueError, RecursionError):
            match json.JSONDecoder().raw_decode(text, found.start())[0]:
                case {"arguments": {"requete": str(sql)}}:
                    call = types.FunctionCall(name="executer_sql", args={"requete": sql})
                    return _showing(reply, [types.Part(function_call=call)])
    return reply


def _conclusion(reply: LlmResponse) -> str:
    return "" if reply.get_function_calls() else spoken(reply)


def sound(queries: list[Query]) -> Query | None:
    """La dernière requête, si l'on peut se fier à ses lignes."""
    last = queries[-1] if queries else {}
    return last if last.get("status") == "ok" and not last.get("suspect") else None


def _admission(queries: list[Query], locale: str) -> str:
    """Ce qui remplace une phrase retenue. En retrait, les lignes échappent au Markdown."""
    admission, introduction = NO_ANSWER[locale]
    if not (query := sound(queries)) or not query["rows"]:
        return admission
    rows = [query["columns"], *query["rows"][:SHOWN_ROWS]]
    lines = [" | ".join(shorten("NULL" if c is None else str(c)) for c in row) for row in rows]
    if query["truncated"] or len(query["rows"]) > SHOWN_ROWS:
        lines.append("…")
    return f"{admission} {introduction}\n\n" + "\n".join(f"    {line}" for line in lines)


def _showing(reply: LlmResponse, parts: list[types.Part], **marks: str) -> LlmResponse:
    content = types.Content(role="model", parts=parts) if reply.content else None
    metadata = (reply.custom_metadata or {}) | {key: why for key, why in marks.items() if why}
    return reply.model_copy(update={"content": content, "custom_metadata": metadata or None})


def notice(code: str, text: str) -> LlmResponse:
    """Un message du code, à la place d'une réponse du modèle."""
    return reply_of(text).model_copy(update={"error_code": code, "error_message": text})


def tell_error(
    callback_context: CallbackContext, llm_request: LlmRequest, error: Exception
) -> LlmResponse | None:
    """ADK fait de toute exception une trace d'appels : les nôtres deviennent une réponse."""
    return notice("UNREACHED", str(error)) if isinstance(error, VitrineError) else None


def _history(context: ReadonlyContext) -> tuple[list[types.Content], list[types.Content]]:
    """Les messages des tours passés, s'ils ne sont ni annulés ni refusés, puis ceux-ci."""
    turns: dict[str, list[types.Content]] = {}
    for event in context.session.events:
        while event.actions.rewind_before_invocation_id in turns:
            turns.popitem()
        turn = turns.setdefault(event.invocation_id, [])
        if event.error_code == "REFUSED":
            turn.clear()
        elif event.content and not event.error_code:
            turn.append(event.content)
    now = turns.pop(context.invocation_id, [])
    return [content for turn in turns.values() for content in turn], now


def _queries(contents: list[types.Content]) -> list[Query]:
    """Les appels d'outil de ces messages, chacun avec sa réponse."""
    asked, queries = {}, []
    for part in (part for content in contents for part in content.parts or []):
        if call := part.function_call:
            asked[call.id] = str((call.args or {}).get("requete", ""))
        elif result := part.function_response:
            queries.append({"sql": asked.get(result.id, ""), **(result.response or {})})
    return queries


def apply_prompt(request: LlmRequest, prompt: Prompt) -> None:
    """Ajoute à l'envoi les exemples, et les repères juste avant la dernière question."""
    contents = list(request.contents)
    asked = [rank for rank, content in enumerate(contents) if text_of(content)]
    if prompt.hints and asked:
        parts = [types.Part(text=prompt.hints), *(contents[asked[-1]].parts or [])]
        contents[asked[-1]] = types.Content(role="user", parts=parts)
    examples = tuple((example.question, example.sql) for example in prompt.examples)
    # Google déconseille d'envoyer à Gemini des appels d'outil qu'il n'a pas écrits.
    if examples and "gemini" in (request.model or ""):
        pairs = [f"-- {' '.join(question.split())}\n{sql.strip()}" for question, sql in examples]
        request.append_instructions([PHRASES[prompt.locale]["examples"], *pairs])
    elif examples:
        contents[:0] = _example_turns(examples, prompt.locale)
    request.contents = contents


def text_of(content: types.Content | None) -> str:
    """Ce que l'utilisateur a écrit, si ce message est de lui."""
    parts = content.parts if content and content.role == "user" else None
    return "\n".join(part.text for part in parts or [] if part.text)


@lru_cache
def _example_turns(examples: tuple[tuple[str, str], ...], locale: str) -> list[types.Content]:
    """Un petit modèle imite mieux un échange qu'il ne suit un exemple cité dans l'instruction."""
    phrases = PHRASES[locale]
    # Un refus d'abord : à ne voir que des requêtes, le modèle en ferait une à toute demande.
    turns = [_said("user", phrases["example"].format(phrases["write"]))]
    turns.append(_said("model", phrases["refusal"]))
    for number, (question, sql) in enumerate(examples, 1):
        # Les fournisseurs exigent une réponse à chaque appel, avec le même identifiant.
        name, key = "executer_sql", f"example{number:02}"
        call = types.FunctionCall(id=key, name=name, args={"requete": sql})
        result = {"status": "ok", "message": phrases["no_rows"]}
        reply = types.FunctionResponse(id=key, name=name, response=result)
        turns += [
            _said("user", phrases["example"].format(question)),
            types.Content(role="model", parts=[types.Part(function_call=call)]),
            types.Content(role="user", parts=[types.Part(function_response=reply)]),
            _said("model", phrases["example_end"]),
        ]
    return turns


def _said(role: str, text: str) -> types.Content:
    return types.Content(role=role, parts=[types.Part(text=text)])
