"""D'un nom à un modèle. Tout réglage fautif est signalé ici, avant le moindre appel."""

import math
import re
from collections.abc import Callable
from importlib.util import find_spec

import httpx2

from vitrine.errors import VitrineError, install_advice
from vitrine.models.provider import Provider
from vitrine.models.remote import RemoteModel
from vitrine.settings import GEMINI_DEFAULT, gemini_key, missing_key, redact, setting
from vitrine.text import printable, shorten

GEMINI_URL = "https://generativelanguage.googleapis.com"
GEMINI_TIMEOUT = 60
OPENAI_TIMEOUT = 300  # un modèle local se charge d'abord, puis tourne souvent sans carte graphique
_SAMPLING = {
    "temperature": ("VITRINE_TEMPERATURE", float, 0, 2),
    "max_output_tokens": ("VITRINE_MAX_TOKENS", int, 1, 1_000_000),
}


def open_model(
    name: str, *, timeout: float | None = None, notify: Callable[[str], object] | None = None
) -> RemoteModel:
    """Le modèle `gemini-…` ou `openai/NOM`, à partager entre tous les essais.

    `timeout` est en secondes. `notify` reçoit une phrase chaque fois qu'il faut patienter.
    """
    name = name.strip()
    if re.fullmatch(r"gem(ini|ma)-[\w.-]+", name, re.ASCII):
        provider = _gemini(name, _seconds(timeout, GEMINI_TIMEOUT))
    elif re.fullmatch(r"openai/[!-~]+", name):
        provider = _openai(name.removeprefix("openai/"), _seconds(timeout, OPENAI_TIMEOUT))
    else:
        raise VitrineError(
            f"Modèle inconnu : « {printable(shorten(redact(name), 60))} » ; choisissez « demo » "
            f"(simulé), « human » (vous), un modèle Gemini comme « {GEMINI_DEFAULT} », ou "
            "« openai/NOM » pour un serveur compatible avec OpenAI."
        )
    return RemoteModel(name, provider, notify)


def _gemini(model: str, timeout: float) -> Provider:
    from vitrine.models.provider import GeminiProvider

    key = gemini_key()
    if not key:
        raise missing_key()
    _check_key(key, "GOOGLE_API_KEY" if setting("GOOGLE_API_KEY") else "GEMINI_API_KEY")
    endpoint = _address("GOOGLE_GEMINI_BASE_URL") or GEMINI_URL
    return GeminiProvider(model, endpoint, key, timeout, _sampling())


def _openai(model: str, timeout: float) -> Provider:
    # Pas d'adresse par défaut : qui vise un modèle local ne doit rien envoyer ailleurs par oubli.
    endpoint = _address("OPENAI_BASE_URL")
    if not endpoint:
        raise VitrineError(
            "OPENAI_BASE_URL n'est pas définie : écrivez l'adresse du serveur dans .env, par "
            "exemple http://127.0.0.1:11434/v1 (Ollama) ou https://api.openai.com/v1."
        )
    if find_spec("openai") is None:
        advice = install_advice("google-adk[openai]")
        raise VitrineError(f"Les modèles « openai/… » demandent l'option « local » : {advice}.")
    from vitrine.models.provider import CompatibleProvider

    key = setting("OPENAI_API_KEY") or "none"  # le client en exige une, un serveur local non
    _check_key(key, "OPENAI_API_KEY")
    return CompatibleProvider(model, endpoint, key, timeout, _sampling())


def _check_key(key: str, variable: str) -> None:
    if odd := re.search(r"[^!-~]", key):
        raise VitrineError(
            f"{variable} contient une espace, un accent ou un caractère invisible (position "
            f"{odd.start() + 1}) : recopiez la clé, seule, sur une ligne."
        )


def _address(variable: str) -> str | None:
    text = setting(variable)
    if text is None:
        return None
    try:
        url = httpx2.URL(text)
        valid = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 65536
    except (httpx2.InvalidURL, ValueError):
        valid = False
    # L'adresse figure dans les messages : elle ne doit porter ni mot de passe ni paramètre.
    if not valid or re.search(r"[\s?#]", text) or url.userinfo:
        raise VitrineError(
            f"{variable} n'est pas une adresse utilisable : écrivez-la sous la forme "
            "http://hôte:port/chemin ou https://…, sans espace, identifiant ni paramètre."
        )
    return text.rstrip("/")


def _seconds(timeout: float | None, default: float) -> float:
    given = timeout if timeout is not None else setting("VITRINE_TIMEOUT") or default
    if not 0 < (seconds := _number(str(given).removesuffix("s"))) < math.inf:
        source = "Le délai" if timeout is not None else "VITRINE_TIMEOUT"
        raise VitrineError(f"{source} doit être un nombre de secondes positif, par exemple 120.")
    return seconds


def _sampling() -> dict[str, float | None]:
    """Les réglages que l'utilisateur impose à chaque envoi. « none » n'en envoie aucun."""
    chosen: dict[str, float | None] = {}
    for field, (variable, kind, low, high) in _SAMPLING.items():
        if (text := setting(variable)) is None:
            continue
        if text.lower() == "none":
            chosen[field] = None
        elif low <= (number := _number(text)) <= high and kind(number) == number:
            chosen[field] = kind(number)
        else:
            wanted = "un nombre entier" if kind is int else "un nombre"
            raise VitrineError(f"{variable} doit être {wanted} de {low} à {high}, ou « none ».")
    return chosen


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan  # hors de tout intervalle
