"""Une tentative auprès d'un fournisseur : elle rend une réponse, ou lève ce qui l'a empêchée."""

import asyncio
import ssl
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from typing import Any

import httpx2
from google.adk.models import BaseLlm, Gemini, LlmRequest, LlmResponse
from google.genai import types

from vitrine.errors import VitrineError
from vitrine.models.errors import Transient, sort_reply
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
        sampling: Mapping[str, float | None],
        thinking: str | None,
    ) -> None:
        self.model, self.endpoint, self._key, self.timeout = model, endpoint, key, timeout
        self.sampling, self.thinking = dict(sampling), thinking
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
                    raise _from_transport(cause, self.endpoint) from None
                raise  # rien n'est parti : c'est une faute du programme, pas du modèle
            reply = malformed("La réponse du fournisseur est illisible.")
        if failure := sort_reply(received[-1], self.model, self.endpoint, self.key_variable):
            raise failure
        if not reply.error_code and not (reply.content and reply.content.parts):
            reply.error_code = "MODEL_RETURNED_NO_CONTENT"
            reply.error_message = "La réponse du fournisseur est vide."
        return reply


def _from_transport(error: httpx2.RequestError, endpoint: str) -> Transient:
    """Aucune réponse HTTP n'est arrivée."""
    if "CERTIFICATE" in str(error).upper():
        remedy = "vérifiez l'heure de la machine, ou indiquez votre autorité dans SSL_CERT_FILE"
        return Transient(f"le certificat de {endpoint} n'est pas reconnu", remedy)
    if isinstance(error, httpx2.ConnectError | httpx2.ProxyError):
        remedy = "vérifiez l'adresse, votre réseau, et que le serveur est lancé"
        return Transient(f"impossible de se connecter à {endpoint}", remedy)
    return Transient(f"la connexion à {endpoint} a été coupée", "réessayez dans un moment")


def _pair_calls(request: LlmRequest) -> None:
    """Relie chaque résultat à son appel par un identifiant : OpenAI et Gemini 3 l'exigent.

    Un appel imposé ou un historique venu d'un autre modèle n'en ont pas toujours.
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


DUMMY_SIGNATURE = "skip_thought_signature_validator"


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
        if self.thinking and not request.config.thinking_config:
            level = types.ThinkingLevel(self.thinking.upper())
            request.config.thinking_config = types.ThinkingConfig(thinking_level=level)
        # Gemini 3 veut retrouver sa signature sur les appels du tour en cours, et sur eux seuls.
        # Pour un appel imposé, sa documentation en prévoit une de remplacement, en toutes lettres.
        current = True
        for content in reversed(request.contents):
            parts = content.parts or []
            current &= not (content.role == "user" and any(part.text for part in parts))
            for rank, part in enumerate(part for part in parts if part.function_call):
                if part.thought_signature in (None, DUMMY_SIGNATURE.encode()):
                    # Des octets partiraient en base 64.
                    signature: Any = DUMMY_SIGNATURE if current and rank == 0 else None
                    part.thought_signature = signature
