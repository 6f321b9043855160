"""Un modèle distant et patient, et le cache de ses réponses."""

import asyncio
import hashlib
import json
import math
import re
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from weakref import WeakValueDictionary

from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai import types
from pydantic import BaseModel, Field

from vitrine import settings
from vitrine.errors import VitrineError, install_advice
from vitrine.models.errors import RESUME, Doubtful, Rejected, Throttled, Transient, Unreached
from vitrine.models.provider import GeminiProvider, Provider
from vitrine.settings import redact
from vitrine.storage import write_atomic
from vitrine.text import printable, shorten

GEMINI_URL = "https://generativelanguage.googleapis.com"
GEMINI_TIMEOUT = 60
OPENAI_TIMEOUT = 300  # un modèle local se charge d'abord, puis tourne souvent sans carte graphique
LEVELS = ["minimal", "low", "medium", "high"]
RETRY_WAITS = (1.0, 2.0, 6.0)  # les secondes avant chaque nouvelle tentative
MAX_LOST_CALLS = 3  # appels perdus d'affilée avant de tenir le serveur pour mort
MAX_IDLE_PAUSES = 5  # pauses d'affilée sans qu'aucun essai n'obtienne de réponse
MAX_PAUSES = 10  # pauses d'un même appel, pendant que les autres avancent


def open_model(
    name: str, *, timeout: float | None = None, notify: Callable[[str], object] | None = None
) -> "RemoteModel":
    """Le modèle `gemini-…` ou `openai/NOM`, à partager entre tous les essais.

    `timeout` est en secondes. `notify` reçoit une phrase chaque fois qu'il faut patienter.
    """
    name = name.strip()
    if re.fullmatch(r"gem(ini|ma)-[\w.-]+", name, re.ASCII):
        return RemoteModel(name, _gemini(name, timeout), notify)
    if re.fullmatch(r"openai/[!-~]+", name):
        return RemoteModel(name, _openai(name.removeprefix("openai/"), timeout), notify)
    raise VitrineError(
        f"Modèle inconnu : « {printable(shorten(redact(name), 60))} » ; choisissez « demo » "
        f"(simulé), « human » (vous), un modèle Gemini comme « {settings.GEMINI_DEFAULT} », ou "
        "« openai/NOM » pour un serveur compatible avec OpenAI."
    )


def _gemini(model: str, timeout: float | None) -> Provider:
    if not (key := settings.api_key(*settings.GEMINI_KEYS)):
        raise settings.missing_key()
    endpoint = settings.address("GOOGLE_GEMINI_BASE_URL") or GEMINI_URL
    # Flash-Lite réfléchit au minimum par défaut : selon Google, il lâche alors ses outils trop tôt.
    is_lite = "flash-lite" in model and not model.startswith("gemini-2")
    level = settings.thinking("medium" if is_lite else None, LEVELS)
    timeout = settings.seconds(timeout, GEMINI_TIMEOUT)
    return GeminiProvider(model, endpoint, key, timeout, settings.sampling(), level)


def _openai(model: str, timeout: float | None) -> Provider:
    # Pas d'adresse par défaut : qui vise un modèle local ne doit rien envoyer ailleurs par oubli.
    if not (endpoint := settings.address("OPENAI_BASE_URL")):
        raise VitrineError(
            "OPENAI_BASE_URL n'est pas définie : écrivez l'adresse du serveur dans .env, par "
            "exemple http://127.0.0.1:11434/v1 (Ollama) ou https://api.openai.com/v1."
        )
    if find_spec("openai") is None:
        advice = install_advice("google-adk[openai]")
        raise VitrineError(f"Les modèles « openai/… » demandent l'option « local » : {advice}.")
    from vitrine.models.compatible import CompatibleProvider

    key = settings.api_key("OPENAI_API_KEY") or "none"  # le client en exige une, pas Ollama
    level = settings.thinking(None, [*LEVELS, "xhigh", "max"])
    timeout = settings.seconds(timeout, OPENAI_TIMEOUT)
    return CompatibleProvider(model, endpoint, key, timeout, settings.sampling(), level)


class RemoteModel(BaseLlm):
    """Un seul objet sert tous les essais : ce que l'un apprend du quota vaut pour les autres.

    Il ne diffuse jamais par fragments, car un fragment échapperait aux filtres de l'agent.
    """

    endpoint: str = ""
    sampling: dict[str, float | str | None] = Field(default_factory=dict)
    chat: bool = False  # une personne pose les questions : chacune est tentée, même après un arrêt
    _provider: Provider
    _notify: Callable[[str], object]
    _resume_at: float = 0.0
    _idle_pauses: int = 0
    _lost_calls: int = 0
    _last_trouble: str = ""
    _fatal: str = ""
    _works: bool = False

    def __init__(
        self, name: str, provider: Provider, notify: Callable[[str], object] | None = None
    ) -> None:
        super().__init__(model=name)
        self.endpoint, self.sampling = redact(provider.endpoint), {**provider.sampling}
        if provider.thinking:
            self.sampling["thinking"] = provider.thinking
        self._provider = provider
        self._notify = notify or (lambda sentence: None)

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        if self.chat and self._fatal:
            self._fatal, self._idle_pauses, self._lost_calls = "", 0, 0
        try:
            reply = await self._ask(llm_request)
        except Rejected:
            self._answered()
            raise
        except Unreached as error:
            if error.fatal:
                self._fatal = self._fatal or str(error)
            raise
        self._answered()
        yield reply

    async def aclose(self) -> None:
        """Ferme le client HTTP. Un nouvel appel le rouvrirait."""
        await self._provider.http.aclose()

    async def _ask(self, request: LlmRequest) -> LlmResponse:
        try:
            return await self._insist(request)
        except Doubtful as refusal:
            if not self._works and await self._refuses_hello(request):
                raise Unreached(str(refusal), fatal=True) from None
            raise

    async def _refuses_hello(self, request: LlmRequest) -> bool:
        """Même instruction, mêmes outils, mêmes réglages : si cela échoue, tout échouera."""
        hello = types.Content(role="user", parts=[types.Part(text="Bonjour")])
        try:
            await self._insist(LlmRequest(contents=[hello], config=request.config))
        except Rejected as refusal:
            return isinstance(refusal, Doubtful)
        return False

    async def _insist(self, request: LlmRequest) -> LlmResponse:
        waits, pauses = list(RETRY_WAITS), 0
        while True:
            await self._wait_for_turn()
            try:
                return await self._provider.send(request)
            except Throttled as limit:
                pauses += 1
                self._pause(limit, pauses)
            except Transient as trouble:
                if not waits:
                    raise self._give_up(trouble) from None
                if trouble.cause != self._last_trouble:  # huit essais, une seule phrase
                    self._last_trouble = trouble.cause
                    self._notify(redact(f"Nouvelle tentative : {trouble.cause}."))
                await asyncio.sleep(waits.pop(0))

    async def _wait_for_turn(self) -> None:
        # Une boucle, car un autre essai peut prolonger la pause pendant qu'on dort.
        while not self._fatal and (left := self._resume_at - time.monotonic()) > 0:
            await asyncio.sleep(min(left, 0.25))
        if self._fatal:
            raise Unreached(self._fatal, fatal=True)

    def _pause(self, limit: Throttled, pauses: int) -> None:
        now, seconds = time.monotonic(), limit.seconds
        starts = now >= self._resume_at  # sinon, un autre essai vient de la décider
        self._idle_pauses += starts
        if self._idle_pauses > MAX_IDLE_PAUSES or pauses > MAX_PAUSES:
            raise Unreached(
                f"{limit.cause}, malgré l'attente : {RESUME} plus tard, ou changez de modèle.",
                fatal=self._idle_pauses > MAX_IDLE_PAUSES,
            ) from None
        self._resume_at = max(self._resume_at, now + seconds)
        if starts:
            self._notify(
                f"Quota par minute atteint pour « {self.model} » : pause de {math.ceil(seconds)} s."
            )

    def _give_up(self, trouble: Transient) -> Unreached:
        self._lost_calls += 1
        message = (
            f"Modèle injoignable après {len(RETRY_WAITS) + 1} tentatives : {trouble.cause} ; "
            f"{trouble.remedy}."
        )
        return Unreached(redact(message), fatal=self._lost_calls >= MAX_LOST_CALLS)

    def _answered(self) -> None:
        self._idle_pauses, self._lost_calls, self._last_trouble = 0, 0, ""
        self._works = True


class _Entry(BaseModel):
    """Un fichier du cache : des réponses, ou le refus qui en a tenu lieu."""

    replies: list[LlmResponse] = Field(default_factory=list)
    rejected: str | None = None


@dataclass
class _Flight:
    """Une requête en cours. Un essai qui envoie la même attend cette réponse-là."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    entry: _Entry | None = None


_flights: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, Path], _Flight]
_flights = WeakValueDictionary()


class CachedModel(BaseLlm):
    """Garde chaque réponse de `inner` dans `folder`, dès qu'elle arrive.

    Même vide ou refusée : sinon, relancer ne rejouerait que les échecs et le score monterait.
    `salt` sépare des requêtes identiques (le numéro de répétition). `fresh` écrit sans lire.
    """

    inner: BaseLlm
    folder: Path
    salt: str
    fresh: bool

    def __init__(
        self, inner: BaseLlm, folder: str | Path, *, salt: str = "", fresh: bool = False
    ) -> None:
        fields = {"inner": inner, "folder": Path(folder), "salt": salt, "fresh": fresh}
        super().__init__(model=inner.model, **fields)

    @property
    def endpoint(self) -> str:
        return str(getattr(self.inner, "endpoint", ""))

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        entry, cached = await self._find(llm_request)
        if entry.rejected:
            raise Rejected(entry.rejected + " Ce refus est en cache : voyez --fresh." * cached)
        for stored in entry.replies:
            reply = stored.model_copy(deep=True)  # ADK modifie ce qu'on lui donne
            if cached:
                reply.custom_metadata = {**(reply.custom_metadata or {}), "cached": True}
            yield reply

    async def _find(self, request: LlmRequest) -> tuple[_Entry, bool]:
        path = self.folder / f"{self._key(request)}.json"
        flight = _flights.setdefault((asyncio.get_running_loop(), path), _Flight())
        async with flight.lock:
            if entry := flight.entry or self._read(path):
                return entry, True
            try:
                replies = self.inner.generate_content_async(request)
                entry = _Entry(replies=[reply async for reply in replies])
            except Rejected as refusal:
                entry = _Entry(rejected=str(refusal))
            # Si un autre processus a écrit entre-temps, sa suite est déjà en cache : on le suit.
            flight.entry = self._read(path) or _write(path, entry)
            return flight.entry, False

    def _key(self, request: LlmRequest) -> str:
        contents = [content.model_dump(exclude_none=True) for content in request.contents]
        for part in (part for content in contents for part in content.get("parts", [])):
            step = part.get("function_call") or part.get("function_response") or {}
            if step.get("id", "").startswith("adk-"):  # tiré au hasard par ADK
                del step["id"]
        config = request.config.model_dump(exclude_none=True, exclude={"http_options"})
        config |= getattr(self.inner, "sampling", {})  # ce que le fournisseur recevra vraiment
        whole = [self.model, self.endpoint, self.salt, config, contents]
        return hashlib.sha256(json.dumps(whole, default=_stable).encode()).hexdigest()

    def _read(self, path: Path) -> _Entry | None:
        try:
            entry = _Entry() if self.fresh else _Entry.model_validate_json(path.read_bytes())
        except (OSError, ValueError):
            return None  # absente ou abîmée : on redemande
        return entry if entry.replies or entry.rejected else None


def _write(path: Path, entry: _Entry) -> _Entry:
    try:
        write_atomic(path, entry.model_dump_json(exclude_none=True))
    except VitrineError as error:
        # Continuer dépenserait le quota sans rien garder, et le modèle n'y est pour rien.
        message = f"{error} Le cache en a besoin : libérez de la place ou changez de dossier."
        raise Unreached(message, fatal=True) from error
    return entry


def _stable(value: object) -> object:
    """Ce que JSON ne connaît pas, sous une forme qui ne change pas d'un processus à l'autre."""
    if isinstance(value, type) and issubclass(value, BaseModel):
        return value.model_json_schema()
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return repr(value)
