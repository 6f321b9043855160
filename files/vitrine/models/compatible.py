"""Les serveurs qui parlent comme OpenAI : Ollama, LM Studio, vLLM, OpenAI lui-même."""

import json
import re
from contextvars import ContextVar
from typing import Any

import httpx2
from google.adk.integrations.openai import OpenAILlm
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai import types
from openai import AsyncOpenAI

from vitrine.errors import VitrineError
from vitrine.models.provider import Provider, malformed

# Certains serveurs (DeepSeek) livrent leur réflexion dans ce champ, et veulent l'y retrouver.
REASONING = "reasoning_content"
_OWN_THOUGHT = {"field": REASONING}
# Chaque serveur a son mot pour une fin normale (stop, eos, end_turn…) : on liste les autres.
_CUT_SHORT = {
    **dict.fromkeys(["length", "model_length", "max_tokens"], "length"),
    "content_filter": "content_filter",
}
# Ce qu'ADK ne sait pas envoyer : les champs à ajouter à chaque message du modèle.
_extras: ContextVar[list[dict[str, str]]] = ContextVar("extras")


class CompatibleProvider(Provider):
    key_variable = "OPENAI_API_KEY"
    default_temperature = 0  # sinon, un petit modèle écrit du SQL faux
    _wants_reasoning = False

    def connect(self, key: str) -> BaseLlm:
        client = _Client(
            base_url=self.endpoint, api_key=key, http_client=self.http, max_retries=0, timeout=None
        )
        client.provider = self
        return OpenAILlm(model=self.model, client=client)

    async def send(self, llm_request: LlmRequest) -> LlmResponse:
        """Deux exigences s'apprennent par un refus, car d'autres serveurs refusent l'inverse."""
        before = self._wants_reasoning, self.thinking
        try:
            return await super().send(llm_request)
        except VitrineError as error:
            self._wants_reasoning |= REASONING in str(error)  # même sur un exemple
            if re.search("reasoning_effort.*none", str(error)):  # sinon, pas d'outil
                self.thinking = self.thinking or "none"
            if before == (self._wants_reasoning, self.thinking):
                raise
        return await self.send(llm_request)

    def prepare(self, request: LlmRequest) -> None:
        extras = []
        for content in request.contents:
            parts = content.parts or []
            thought = "".join(p.text or "" for p in parts if p.part_metadata == _OWN_THOUGHT)
            content.parts = [part for part in parts if not part.thought]
            if content.role == "model" and any(p.text or p.function_call for p in content.parts):
                extras.append({REASONING: thought} if thought or self._wants_reasoning else {})
        _extras.set(extras)

    def check(self, reply: LlmResponse, response: httpx2.Response) -> LlmResponse:
        body, usage = response.json(), reply.usage_metadata
        message = body["choices"][0]["message"]
        if usage and usage.thoughts_token_count and usage.total_token_count:
            # OpenAI compte la réflexion parmi les jetons de la réponse ; Gemini, à part.
            written = usage.total_token_count - (usage.prompt_token_count or 0)
            usage.candidates_token_count = max(written - usage.thoughts_token_count, 0)
        # ADK remplace en silence des arguments illisibles par `{}`.
        if not all(_is_readable(call["function"]) for call in message.get("tool_calls") or []):
            reply = malformed("L'appel d'outil est illisible.", "MALFORMED_FUNCTION_CALL")
        elif reply.content and reply.content.parts and message.get(REASONING):
            thought = types.Part(text=message[REASONING], thought=True, part_metadata=_OWN_THOUGHT)
            reply.content.parts.insert(0, thought)
        reply.usage_metadata, reply.model_version = usage, str(body.get("model") or self.model)
        return reply


def _is_readable(function: dict[str, Any]) -> bool:
    arguments = function.get("arguments") or {}
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return False
    return isinstance(arguments, dict) and bool(function.get("name"))


class _Client(AsyncOpenAI):
    """Entre ADK et le serveur : retouche ce qui part, et ramène ce qui revient à un seul format."""

    provider: Provider

    async def post(self, path: str, **options: Any) -> Any:
        body, extras = options["body"], iter(_extras.get())
        for message in body["messages"]:
            if message["role"] == "assistant":
                message.update(next(extras, {}))
            if message["role"] == "tool" and message["content"]:
                message["content"] = _with_accents(message["content"])
            for call in message.get("tool_calls", []):
                call["function"]["arguments"] = _with_accents(call["function"]["arguments"])
        if self.provider.thinking:
            body["reasoning_effort"] = self.provider.thinking
        if self.provider.sampling.get("max_output_tokens", 1) is None:
            for name in "max_tokens", "max_completion_tokens":
                body.pop(name, None)
        completion = await super().post(path, **options)
        _standardize(completion.choices[0])
        return completion


def _standardize(choice: Any) -> None:
    choice.finish_reason = _CUT_SHORT.get(choice.finish_reason, "stop")
    if isinstance(chunks := choice.message.content, list):  # Mistral : réflexion, puis texte
        choice.message.content = "".join(c["text"] for c in chunks if c["type"] == "text")
    for call in choice.message.tool_calls or []:
        if isinstance(call.function.arguments, dict):
            call.function.arguments = json.dumps(call.function.arguments)


def _with_accents(text: str) -> str:
    r"""ADK écrit « N\u00eemes » dans les résultats d'outil, et un petit modèle le recopie."""
    plain = json.dumps(json.loads(text), ensure_ascii=False)
    return plain.encode(errors="backslashreplace").decode()
