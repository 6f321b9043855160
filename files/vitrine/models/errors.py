"""Trier les pannes d'un fournisseur, pour qu'un score ne dépende pas de son humeur.

- La faute du modèle (`Rejected`) : l'essai est échoué, et le cache s'en souvient.
- Une panne passagère (`Transient`, `Throttled`) : on réessaie, puis l'essai n'est pas noté.
- Un réglage qui ne peut pas marcher (`Unreached`, fatale) : on s'arrête, en donnant le remède.
"""

import re
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING, Any

from vitrine.errors import VitrineError
from vitrine.settings import redact
from vitrine.text import printable, shorten

if TYPE_CHECKING:
    from httpx2 import Response


class Unreached(VitrineError):
    """Le modèle n'a pas été joint : cela ne dit rien de sa qualité.

    Si `fatal` est vrai, les appels suivants échoueraient de même : il faut s'arrêter.
    """

    def __init__(self, message: str, fatal: bool = False) -> None:
        super().__init__(message)
        self.fatal = fatal


class Rejected(VitrineError):
    """Le fournisseur a refusé cet envoi, ou ce que le modèle a écrit : l'essai est échoué."""


DEFAULT_PAUSE = 15.0  # quand un 429 ne dit pas combien de temps attendre
LONGEST_PAUSE = 120.0  # au-delà, ce n'est plus un quota par minute
RESUME = "relancez la même commande"

# Gemini annonce ces deux refus comme des fins de réponse, alors que le modèle n'y est pour rien.
_REFUSED_ENDING = re.compile(r'"finishReason": ?"(PUP_LIMITED_DISABLED|MISSING_THOUGHT_SIGNATURE)"')

# Un motif, cherché dans « statut corps » ; le tri ; la cause ; le remède. Le premier l'emporte.
# « request » : cet envoi est refusé, et il reste à voir si tous le seraient (voir `Doubtful`).
_RULES = [
    (
        r"tool_use_failed|output_parse_failed|(pars(e|ing)|malformed)\W(\w+\W)?(tool|function).call"
        r"|failed to parse input at pos|tool call validation failed",
        "model",
        "Le modèle a écrit un appel d'outil illisible",
        "",
    ),
    (
        r"^413|(request|prompt|input)( is)? too (large|long)|context.(length|size|window)"
        r"|maximum number of tokens|^4(00|22).*max_?(completion_?|output_?)?tokens",
        "request",
        "L'envoi, ou la réponse permise, dépasse ce que le serveur accepte",
        "réglez VITRINE_MAX_TOKENS, ou agrandissez le contexte du serveur",
    ),
    (
        r"^40[03].*(content.(filter|policy|management)|moderation)",
        "request",
        "Le filtre du fournisseur a bloqué l'envoi",
        "reformulez, ou changez de modèle",
    ),
    (
        r"^402|insufficient.(quota|balance|credit)|credits? (are|is) depleted|credit balance",
        "setup",
        "Le crédit du compte est épuisé",
        f"rechargez-le, puis {RESUME}",
    ),
    (
        r"spend(ing)?.(cap|limit)",
        "setup",
        "Le plafond de dépenses du compte est atteint",
        f"relevez-le chez le fournisseur, puis {RESUME}",
    ),
    (
        r"^429.*limit: 0(?![.\d]*\d)",
        "setup",
        "Votre offre ne donne aucun quota pour « {model} »",
        "attendre n'y changera rien ; changez de modèle, ou activez la facturation",
    ),
    (
        # Un quota quotidien peut lui aussi annoncer un délai court : seul son nom fait foi.
        r'^429(.*"quotaId"\s*:\s*"[^"]*|(?!.*"quotaId").*)per[ _-]?day',
        "setup",
        "Le quota quotidien de « {model} » est épuisé",
        f"{RESUME} quand il sera renouvelé (pour Gemini, vers 9 h, heure de Paris), ou changez "
        "de modèle",
    ),
    (r"^429", "quota", "Le quota de « {model} » est épuisé", RESUME),
    (
        r"^401|^40[03].*API.key",
        "setup",
        "La clé est refusée par {endpoint}",
        "vérifiez {key}, dans .env et dans le shell",
    ),
    (
        r"support(s|ed)? (tool|function)|(tools?|tool.use|calling)\W+(is |are )?(not |un)"
        r"(supported|enabled)|--jinja|--enable-auto-tool-choice",
        "setup",
        "« {model} » ne sait pas appeler d'outil sur ce serveur",
        "choisissez un modèle qui le sait, ou activez les outils du serveur",
    ),
    (
        r"^4(00|22).*temperature",
        "setup",
        "« {model} » refuse cette température",
        "écrivez VITRINE_TEMPERATURE=none dans .env, ou la valeur qu'il demande",
    ),
    (
        r"^4(00|22).*(thinking.?level|reasoning.effort)",
        "setup",
        "« {model} » refuse ce niveau de réflexion",
        "écrivez VITRINE_THINKING=none dans .env, ou un niveau qu'il accepte",
    ),
    (
        r"PUP_LIMITED_DISABLED",
        "setup",
        "Google a limité ou désactivé ce compte, au nom de ses règles d'usage",
        "voyez l'état du compte dans AI Studio",
    ),
    (
        r"^400.*(thought.signature|reasoning_content)",
        "setup",
        "« {model} » refuse la conversation que Vitrine lui renvoie",
        "mettez Vitrine à jour, ou changez de modèle",
    ),
    (
        r"requires more system memory",
        "setup",
        "« {model} » ne tient pas dans la mémoire du serveur",
        "prenez un modèle plus petit, ou réduisez son contexte",
    ),
    (
        r"^40[37]|FAILED_PRECONDITION",
        "setup",
        "L'accès à « {model} » est refusé",
        "vérifiez les droits de {key}, et que le service est offert dans votre pays",
    ),
    (
        r"^4(04|10)|model_(not_found|decommissioned)|(invalid|unknown|not a valid).model\b",
        "setup",
        "Le modèle « {model} » est inconnu de {endpoint}",
        "vérifiez son nom (--model ou VITRINE_MODEL) et cette adresse",
    ),
    (r"^(3|405)", "setup", "{endpoint} ne sert pas de modèle", "vérifiez cette adresse"),
    (
        r"^(5|40[89]|425|49[89])",
        "outage",
        "{endpoint} est surchargé ou en panne",
        "réessayez dans un moment, ou changez de modèle",
    ),
    (
        r"^2",
        "outage",
        "{endpoint} rend autre chose qu'une réponse de modèle",
        "vérifiez cette adresse et votre proxy, ou réessayez dans un moment",
    ),
    (
        r"",
        "request",
        "Le fournisseur a refusé l'envoi",
        "corrigez ce qu'il signale, ou changez de modèle",
    ),
]


class Doubtful(Rejected):
    """Un refus qui tient à cette conversation, sauf si un simple bonjour est refusé aussi."""


@dataclass
class Transient(Exception):
    """Une panne peut-être passagère : on réessaie."""

    cause: str
    remedy: str


@dataclass
class Throttled(Exception):
    """Le quota par minute est atteint : tous les essais attendent."""

    seconds: float
    cause: str


def sort_reply(response: "Response", model: str, endpoint: str, key: str) -> Exception | None:
    """Ce qu'il faut lever, ou None si le modèle a répondu. `key` est le nom d'une variable."""
    status, body = response.status_code, _body(response)
    # Les mots d'une page web ne sont pas ceux du fournisseur.
    words = "" if response.text.lstrip().startswith("<") else response.text[:20_000]
    if ending := _REFUSED_ENDING.search(response.text):
        status, words = 400, ending[1]
    elif response.is_success:
        if _is_answer(body):
            return None
        # Une passerelle qui a déjà répondu « 200 » glisse le vrai statut dans le corps.
        inner = re.search(r'"code"\s*:\s*"?(40[1-4]|429|5\d\d)\b', response.text)
        status = int(inner[1]) if inner else status
    kind, cause, remedy = next(
        rule for pattern, *rule in _RULES if re.search(pattern, f"{status} {words}", re.I | re.S)
    )
    cause = redact(cause.format(model=model, endpoint=endpoint))
    cause += f" (HTTP {response.status_code}{_quote(body, words)})"
    remedy = remedy.format(key=key)
    if kind == "model":
        return Rejected(f"{cause}.")
    if kind == "request":
        return Doubtful(f"{cause} : {remedy}.")
    if kind == "outage":
        return Transient(cause, remedy)
    if kind == "quota":
        if (seconds := _delay(response)) <= LONGEST_PAUSE:
            return Throttled(seconds, cause)
        remedy += f" dans {seconds / 60:.0f} minutes"
    return Unreached(f"{cause} : {remedy}.", fatal=True)


def _body(response: "Response") -> dict[str, Any]:
    try:
        body = response.json()
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def _is_answer(body: dict[str, Any]) -> bool:
    """Vrai si un modèle a fait son travail, même pour ne rien dire."""
    if body.get("error"):
        return False
    match body:
        case {"choices": [{"finish_reason": "error" | "abort" | "insufficient_system_resource"}]}:
            return False
        case {"choices": [{"message": dict()} as choice, *_]}:
            return not choice.get("error")
        case {"candidates": [dict(), *_]} | {"promptFeedback": dict()} | {"usageMetadata": dict()}:
            return True
    return False


def _delay(response: "Response") -> float:
    """L'attente demandée : `retryDelay` chez Gemini, l'en-tête `Retry-After` ailleurs."""
    header = response.headers.get("retry-after", "")
    found = re.search(r'"retryDelay"\s*:\s*"(\d+(?:\.\d+)?)s"', response.text)
    if found := found or re.fullmatch(r"(\d+(?:\.\d+)?)", header):
        return float(found[1]) or 1.0  # « 0s » : moins d'une seconde, arrondie vers le bas
    if date := parsedate_tz(header):
        return max(mktime_tz(date) - time.time(), 1.0)
    return DEFAULT_PAUSE


def _quote(body: dict[str, Any], words: str) -> str:
    """L'explication du fournisseur, courte et sans la clé."""
    match body:
        case {"error": {"message": text}} | {"error": text} | {"message": text}:
            words = str(text)
    return f", « {printable(shorten(redact(words), 450))} »" if words.strip() else ""
