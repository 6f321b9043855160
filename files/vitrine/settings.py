"""Les réglages : le fichier `.env`, les clés, le modèle par défaut. N'importe pas ADK."""

import io
import logging
import math
import os
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from dotenv.parser import parse_stream

from vitrine.errors import VitrineError
from vitrine.storage import read_text
from vitrine.text import printable

GEMINI_DEFAULT = "gemini-3.5-flash-lite"
GEMINI_KEYS = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
KEYS = (*GEMINI_KEYS, "OPENAI_API_KEY")
# En dessous, c'est un bouche-trou (« ollama », « x ») : le masquer abîmerait des mots ordinaires.
SHORTEST_KEY = 8

_SAMPLING = {
    "temperature": ("VITRINE_TEMPERATURE", float, 0, 2),
    "max_output_tokens": ("VITRINE_MAX_TOKENS", int, 1, 1_000_000),
}
_BOM = "\ufeff"
_PADDING = " \t\r\n\u00a0\u202f\u200b\ufeff\"'“”‘’«»"
# Ce qu'on recopie d'un terminal ou d'un traitement de texte, ramené à la forme NOM=valeur.
_SPELLINGS = [
    (r"^(?:\$env:|set\s+(?!=))", ""),
    (r"""^(["'])(\w+=.*)\1$""", r"\2"),
    (r"^([^=]+=)\s*[“”‘’«](.*?)[“”‘’»](?=\s*(?:#|$))", r"\1'\2'"),
    (r"^([^=]+=)\s+#.*", r"\1"),
    (r"""^([^=]+=\s*(["']).*\2)\s*;$""", r"\1"),
]


def setting(name: str) -> str | None:
    """Une variable d'environnement, sans espaces ni guillemets autour ; None si elle est vide."""
    # `adk web` lit `.env` avant nous, et laisse le BOM du fichier collé au premier nom.
    values = (os.environ[key].strip(_PADDING) for key in os.environ if key.lstrip(_BOM) == name)
    return next(filter(None, values), None)


def load_env() -> Path | None:
    """Charge le `.env` du dossier de travail, sinon le plus proche au-dessus. Le shell gagne."""
    if (setting("PYTHON_DOTENV_DISABLED") or "").lower() in {"1", "true", "t", "yes", "y"}:
        return None
    here = Path.cwd()
    candidates = (folder / ".env" for folder in (here, *here.parents))
    # Un dossier nommé `.env` est un environnement virtuel : on passe.
    path = next(filter(os.path.isfile, candidates), None)
    if path is None:
        return None
    values, problems = _read_env(path)
    if problems and path.parent == here:
        raise VitrineError(problems[0])
    if problems:  # le `.env` d'un dossier parent est peut-être celui d'un autre projet
        print(printable(f"Ignoré : {problems[0]}"), file=sys.stderr)
    # La clé Gemini a deux noms : celle du shell gagne, quel que soit le sien.
    taken = GEMINI_KEYS if gemini_key() else ()
    for name, value in values.items():
        if name not in taken and not setting(name):
            # Sous LC_ALL=C, l'environnement n'accepte « é » que sous la forme de ses octets.
            os.environ[os.fsdecode(name.encode())] = os.fsdecode(value.encode())
    return path


def _read_env(path: Path) -> tuple[dict[str, str], list[str]]:
    """Les valeurs du fichier, et ce qui n'a pas pu en être lu."""
    try:
        lines = [line.strip().lstrip(_BOM) for line in read_text(path, 1_000_000).split("\n")]
    except VitrineError as unreadable:
        return {}, [str(unreadable)]
    for pattern, plain in _SPELLINGS:
        lines = [re.sub(pattern, plain, line, flags=re.IGNORECASE) for line in lines]
    values, problems = {}, []
    for name, value, (text, number), error in parse_stream(io.StringIO("\n".join(lines))):
        if name is None and not error:
            continue
        if name is None or value is None or not re.fullmatch(r"[A-Za-z_][\w.-]*", name):
            number += len(text) - len(text.lstrip("\n"))
            # La ligne n'est jamais citée : elle contient peut-être une clé.
            problems.append(
                f"{path}, ligne {number} : ligne illisible ; écrivez « NOM=valeur » et fermez "
                "les guillemets, ou commencez-la par « # »."
            )
        elif value.strip():
            values[name] = value.strip()
    return values, problems


def gemini_key() -> str | None:
    """La clé Gemini : `GOOGLE_API_KEY`, sinon `GEMINI_API_KEY`."""
    return next(filter(None, map(setting, GEMINI_KEYS)), None)


def missing_key() -> VitrineError:
    """L'erreur qui dit comment se procurer une clé et où la mettre."""
    notepad = " (renommez « .env.txt » en « .env »)" if Path(".env.txt").exists() else ""
    return VitrineError(
        "Aucune clé Gemini : créez-en une sur https://aistudio.google.com/apikey, puis écrivez "
        f"« GOOGLE_API_KEY=votre-clé » dans le fichier .env{notepad}."
    )


def default_model(live: bool = False) -> str:
    """`VITRINE_MODEL`, sinon Gemini s'il y a une clé, sinon `demo`, que `live` interdit."""
    chosen = setting("VITRINE_MODEL")
    if chosen and not (live and chosen == "demo"):
        return chosen
    if gemini_key():
        return GEMINI_DEFAULT
    if live:
        raise missing_key()
    return "demo"


def redact(text: str) -> str:
    """Le texte, sans aucune des clés présentes dans l'environnement."""
    keys = [key for key in map(setting, KEYS) if key and len(key) >= SHORTEST_KEY]
    for key in sorted(keys, key=len, reverse=True):
        text = text.replace(key, "[clé masquée]")
    return text


def silence_libraries() -> None:
    """Fait taire les journaux et les avertissements des bibliothèques."""
    # ADK appelle `logging.warning`, qui branche la racine sur stderr si elle n'a aucune sortie.
    # Les autres noms restent muets même si le code de l'utilisateur configure la racine.
    libraries = ["google_adk", "google_genai", "google", "openai", "httpx", "httpx2"]
    for name in ["", *libraries, "opentelemetry", "sqlglot", "asyncio", "py.warnings"]:
        logger = logging.getLogger(name)
        logger.propagate = False
        if not any(isinstance(handler, logging.NullHandler) for handler in logger.handlers):
            logger.addHandler(logging.NullHandler())
    warnings.simplefilter("ignore")
    logging.captureWarnings(True)  # une bibliothèque importée plus tard peut lever ce filtre


def api_key(*variables: str) -> str | None:
    """La première clé définie, si elle peut tenir dans un en-tête HTTP."""
    for variable in filter(setting, variables):
        if odd := re.search(r"[^!-~]", key := setting(variable) or ""):
            raise VitrineError(
                f"{variable} contient une espace, un accent ou un caractère invisible (position "
                f"{odd.start() + 1}) : recopiez la clé, seule, sur une ligne."
            )
        return key
    return None


def address(variable: str) -> str | None:
    """Une adresse de serveur. Elle figure dans les messages : ni mot de passe ni paramètre."""
    text = setting(variable)
    found = re.fullmatch(r"(?i)https?://([\w.-]+|\[[\da-f:]+])(:\d{1,5})?(/[^\s?#]*)?", text or "")
    if text and not (found and int((found[2] or ":0")[1:]) < 65536):
        raise VitrineError(
            f"{variable} n'est pas une adresse utilisable : écrivez-la sous la forme "
            "http://hôte:port/chemin ou https://…, sans espace, identifiant ni paramètre."
        )
    return text and text.rstrip("/")


def thinking(default: str | None, levels: Sequence[str]) -> str | None:
    """Le niveau de réflexion à demander au modèle. « none » n'en envoie aucun."""
    level = (setting("VITRINE_THINKING") or default or "none").lower()
    if level not in (*levels, "none"):
        raise VitrineError(f"VITRINE_THINKING doit valoir {', '.join(levels)} ou « none ».")
    return None if level == "none" else level


def seconds(timeout: float | None, default: float) -> float:
    """Le délai d'un appel au modèle."""
    given = timeout if timeout is not None else setting("VITRINE_TIMEOUT") or default
    if not 0 < (number := _number(str(given).removesuffix("s"))) < math.inf:
        source = "Le délai" if timeout is not None else "VITRINE_TIMEOUT"
        raise VitrineError(f"{source} doit être un nombre de secondes positif, par exemple 120.")
    return number


def sampling() -> dict[str, float | None]:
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
