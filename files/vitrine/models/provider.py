"""Une tentative auprès d'un fournisseur : elle rend une réponse, ou lève ce qui l'a empêchée."""

import asyncio
import json
import ssl
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from typing import Any

import httpx2
from google.adk.integrations.openai import OpenAILlm
from google.adk.models import BaseLlm, Gemini, LlmRequest, LlmResponse
from google.adk.utils.content_utils import SKIP_THOUGHT_SIGNATURE_VALIDATOR
from google.genai import types
from openai import AsyncOpenAI

from vitrine.errors import VitrineError
from vitrine.models.errors import Transient, from_transport, sort_reply
from vitrine.settings import redact

# La réponse HTTP de la tentative en cours. Chaque client a ses exceptions ; elle, ne varie pas.
_received: ContextVar[list[httpx2.Response]] = ContextVar("received")


class Provider(ABC):
    """Ce que Gemini et les serveurs compatibles avec OpenAI ont en commun."""

    key_variable: str
    default_temperature: float | None = None

    def __init__(
        self,
        model: str,
        endpoint: str,
        key: str,
        timeout: float,
        sampling: Mapping[str, float | None] | None = None,
    ) -> None:
        self.model, self.endpoint, self._key, self.timeout = model, endpoint, key, timeout
        self.sampling = dict(sampling or {})
        self._open()

    def _open(self) -> None:
        try:
            self.http = _http_client(self.endpoint)
            self.llm = self.connect(self._key)
        except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
            raise VitrineError(
                f"Le client HTTP ne démarre pas ({type(error).__name__}) : vérifiez les variables "
                "HTTPS_PROXY, ALL_PROXY, NO_PROXY et SSL_CERT_FILE."
            ) from error

    @abstractmethod
    def connect(self, key: str) -> BaseLlm:
        """Le modèle d'ADK qui parle à ce fournisseur, à travers `self.http`."""

    @abstractmethod
    def prepare(self, request: LlmRequest) -> None:
        """Adapte au fournisseur notre copie de l'envoi."""

    def check(self, reply: LlmResponse, response: httpx2.Response) -> LlmResponse:
        """Complète la réponse avec ce qu'ADK n'a pas retenu."""
        return reply

    async def send(self, llm_request: LlmRequest) -> LlmResponse:
        if self.http.is_closed:
            self._open()
        # ADK modifie ce qu'il envoie, et y lit le nom du modèle : il reçoit une copie.
        config = llm_request.config.model_copy(update={"http_options": None})
        if config.temperature is None:
            config.temperature = self.default_temperature
        request = LlmRequest(
            model=self.model,
            contents=[content.model_copy(deep=True) for content in llm_request.contents],
            config=config.model_copy(update=self.sampling, deep=True),
        )
        _pair_calls(request)
        self.prepare(request)
        start = time.perf_counter()
        reply = await self._exchange(request)
        reply.custom_metadata = {"seconds": time.perf_counter() - start}
        return reply

    async def _exchange(self, request: LlmRequest) -> LlmResponse:
        received: list[httpx2.Response] = []
        _received.set(received)
        try:
            async with asyncio.timeout(self.timeout):
                [reply] = [reply async for reply in self.llm.generate_content_async(request)]
            reply = _cleaned(self.check(reply, received[-1]))
        except TimeoutError:
            raise Transient(
                f"{self.endpoint} n'a pas répondu en {self.timeout:g} s",
                "augmentez VITRINE_TIMEOUT ou réduisez --jobs",
            ) from None
        except Exception as error:
            if not received:
                cause = error if isinstance(error, httpx2.RequestError) else error.__cause__
                if isinstance(cause, httpx2.RequestError):
                    raise from_transport(cause, self.endpoint) from None
                raise  # rien n'est parti : c'est une faute du programme, pas du modèle
            reply = malformed("La réponse du fournisseur est illisible.")
        if failure := sort_reply(received[-1], self.model, self.endpoint, self.key_variable):
            raise failure
        if not reply.error_code and not (reply.content and reply.content.parts):
            reply.error_code = "MODEL_RETURNED_NO_CONTENT"
            reply.error_message = "La réponse du fournisseur est vide."
        return reply


def _pair_calls(request: LlmRequest) -> None:
    """Relie chaque résultat à son appel par un identifiant : OpenAI et Gemini 3 l'exigent.

    Un appel imposé, un exemple ou un historique venu d'un autre modèle n'en ont pas toujours.
    """
    waiting: dict[str | None, list[tuple[str | None, str]]] = defaultdict(list)
    parts = [part for content in request.contents for part in content.parts or []]
    for rank, part in enumerate(parts):
        if call := part.function_call:
            given, taken = call.id, {new for calls in waiting.values() for _, new in calls}
            if not call.id or call.id.startswith("adk-") or call.id in taken:
                call.id = f"call{rank:05}"  # neuf lettres ou chiffres, comme le veut Mistral
            waiting[call.name].append((given, call.id))
        elif (result := part.function_response) and (calls := waiting[result.name]):
            same = (place for place, (given, _) in enumerate(calls) if given == result.id)
            _, result.id = calls.pop(next(same, 0))


def malformed(message: str, code: str = "MALFORMED_RESPONSE") -> LlmResponse:
    """Une réponse inutilisable reste une réponse : elle est notée, et gardée en cache."""
    return LlmResponse(error_code=code, error_message=message)


def _cleaned(reply: LlmResponse) -> LlmResponse:
    """La réponse sans la clé ni Unicode invalide, et dont on sait qu'elle se relit en JSON."""

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {clean(name): clean(item) for name, item in value.items()}
        if isinstance(value, list):
            return [clean(item) for item in value]
        if isinstance(value, str):
            return redact(value).encode(errors="replace").decode()
        return value

    cleaned = LlmResponse.model_validate(clean(reply.model_dump(exclude_none=True)))
    return LlmResponse.model_validate_json(cleaned.model_dump_json(exclude_none=True))


@cache
def certificates() -> ssl.SSLContext:
    """Les autorités de confiance, chargées une seule fois."""
    return httpx2.create_ssl_context()


def _http_client(endpoint: str) -> httpx2.AsyncClient:
    async def keep(response: httpx2.Response) -> None:
        await response.aread()
        _received.get().append(response)

    return httpx2.AsyncClient(
        event_hooks={"response": [keep]},
        verify=certificates(),
        timeout=None,  # `asyncio.timeout` borne l'appel entier, même servi par bribes
        # Sans connexion gardée ouverte, le client ne tient à aucune boucle d'événements.
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
        # Un proxy d'entreprise ne sait pas joindre un serveur de cette machine.
        trust_env=httpx2.URL(endpoint).host not in ("localhost", "127.0.0.1", "::1"),
    )


class GeminiProvider(Provider):
    key_variable = "GOOGLE_API_KEY (ou GEMINI_API_KEY)"

    def connect(self, key: str) -> BaseLlm:
        options = types.HttpOptions(
            httpx_async_client=self.http,
            # Sinon genai recharge trois fois les certificats, pour des clients qui ne servent pas.
            client_args={"verify": certificates(), "trust_env": False},
            async_client_args={"verify": certificates(), "ssl": certificates()},
        )
        return Gemini(
            model=self.model,
            base_url=self.endpoint,
            # Jamais Vertex : ADK irait chercher les identifiants Google Cloud de la machine.
            client_kwargs={"api_key": key, "enterprise": False, "http_options": options},
        )

    def prepare(self, request: LlmRequest) -> None:
        # Gemini 3 veut retrouver sa signature sur le premier appel de chaque réponse. Pour un
        # appel qu'il n'a pas écrit, sa documentation en prévoit une de remplacement.
        for content in request.contents:
            calls = [part for part in content.parts or [] if part.function_call]
            if calls and not calls[0].thought_signature:
                calls[0].thought_signature = SKIP_THOUGHT_SIGNATURE_VALIDATOR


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
        client.sends_max_tokens = self.sampling.get("max_output_tokens", 1) is not None
        return OpenAILlm(model=self.model, client=client)

    async def send(self, llm_request: LlmRequest) -> LlmResponse:
        knew = self._wants_reasoning
        try:
            return await super().send(llm_request)
        except VitrineError as error:
            if knew or REASONING not in str(error):
                raise
        # Il veut ce champ même sur un exemple ou un appel imposé ; d'autres serveurs le refusent.
        self._wants_reasoning = True
        return await super().send(llm_request)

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

    sends_max_tokens = True

    async def post(self, path: str, **options: Any) -> Any:
        body, extras = options["body"], iter(_extras.get())
        for message in body["messages"]:
            if message["role"] == "assistant":
                message.update(next(extras, {}))
            if message["role"] == "tool" and message["content"]:
                message["content"] = _with_accents(message["content"])
            for call in message.get("tool_calls", []):
                call["function"]["arguments"] = _with_accents(call["function"]["arguments"])
        if not self.sends_max_tokens:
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
