"""Les fichiers : les lire tels que les gens les enregistrent, les valider, écrire sans perte."""

import json
import os
import re
import tomllib
import uuid
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from vitrine.errors import VitrineError, explain, suggest
from vitrine.text import shorten

MAX_BYTES = 5_000_000
HOME = Path(".vitrine")  # le cache et les rapports, dans le dossier de travail


def read_text(path: str | Path, max_bytes: int = MAX_BYTES) -> str:
    """Le texte d'un fichier en UTF-8, UTF-16 ou cp1252, avec des fins de ligne `\\n`."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise VitrineError(f"{path} : {explain(error)}.") from error
    if len(data) > max_bytes:
        raise VitrineError(f"{path} : le fichier dépasse la limite de {max_bytes // 10**6} Mo.")
    text = decode(data)
    if "\0" in text:
        raise VitrineError(f"{path} : ce n'est pas du texte lisible ; enregistrez-le en UTF-8.")
    if garbled := re.search("Ã[\xa0-\xbf]", text):  # un accent d'UTF-8, lu en cp1252
        line = text.count("\n", 0, garbled.start()) + 1
        raise VitrineError(
            f"{path}, ligne {line} : le fichier mêle deux encodages, et « {garbled[0]} » tient "
            "lieu d'un accent. Vérifiez ses accents, et enregistrez-le tout entier en UTF-8."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes) -> str:
    """Le texte de ces octets : selon leur marque d'ordre, sinon en UTF-8, sinon en cp1252."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def make_folder(folder: Path) -> None:
    """Crée un dossier. Le nôtre contient des lignes de la base : git doit l'ignorer."""
    folder.mkdir(parents=True, exist_ok=True)
    for home in (folder, *folder.parents):
        if home.name == HOME.name and not (home / ".gitignore").exists():
            (home / ".gitignore").write_text("*\n")


def write_atomic(path: str | Path, text: str) -> None:
    """Écrit à côté, puis renomme : une interruption laisse l'ancien fichier intact."""
    path = Path(path)
    draft = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        make_folder(path.parent)
        try:
            # Un demi-caractère Unicode devient \udXXX, ce qui reste du JSON valide.
            with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            _patiently(draft.replace, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise VitrineError(f"Impossible d'écrire {path} : {explain(error)}.") from error


# Windows refuse de remplacer un fichier qu'un antivirus ou un autre essai est en train de lire.
_patiently = Retrying(
    retry=retry_if_exception_type(PermissionError),
    wait=wait_fixed(0.2),
    stop=stop_after_attempt(6),
    reraise=True,
)


MAX_YAML_BYTES = 1_000_000  # PyYAML lit lentement
MAX_DEPTH = 50
Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "string": "un texte",
    "int": "un nombre entier",
    "float": "un nombre",
    "bool": "true ou false",
    **dict.fromkeys(["list", "tuple"], "une liste"),
    **dict.fromkeys(["dict", "model"], "des paires clé-valeur"),
}


class Strict(BaseModel):
    """Un objet écrit à la main : une clé inconnue est une faute de frappe, pas un détail."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                raise ValueError(f"clé inconnue « {key} ».{suggest(str(key), known)}")
        return data

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Lit et valide un fichier."""
        return validate(cls, read_data(path), str(path))


def read_data(path: str | Path, syntax: str = "", max_bytes: int = MAX_BYTES) -> Any:
    """Le contenu d'un fichier. Par défaut, son extension donne la syntaxe."""
    by_suffix = {".toml": "TOML", ".yaml": "YAML", ".yml": "YAML"}
    syntax = syntax or by_suffix.get(Path(path).suffix.lower(), "JSON")
    text = read_text(path, MAX_YAML_BYTES if syntax == "YAML" else max_bytes)
    if not text.strip():
        raise VitrineError(f"{path} : le fichier est vide.")
    parse_json = json.JSONDecoder(object_pairs_hook=_unique_keys).decode
    parsers: dict[str, Callable[[str], Any]]
    parsers = {"JSON": parse_json, "YAML": _parse_yaml, "TOML": _parse_toml}
    try:
        data = parsers[syntax](text)
        _check_size(data, _children, budget=len(text) + 100_000)
    except RecursionError as error:
        raise VitrineError(f"{path} : plus de {MAX_DEPTH} niveaux d'imbrication.") from error
    except VitrineError as error:
        raise VitrineError(f"{path} : {error}") from error
    except ValueError as error:
        raise VitrineError(f"{path}{_syntax_error(syntax, text, str(error))}") from error
    return data


def validate(model: type[Model], data: Any, place: str) -> Model:
    """Valide `data`, ou lève une erreur qui commence par `place`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        steps = [str(step + 1) if isinstance(step, int) else step for step in problem["loc"]]
        # pydantic nomme aussi la branche d'une union (« list[str] ») : ce n'est pas une clé.
        keys = ".".join(s for s in steps if "[" not in s and s not in ("str", "int", "bool"))
        where = f"{place}, « {keys} »" if keys else place
        raise VitrineError(f"{where} : {_cause(problem)}") from error


def _cause(problem: Mapping[str, Any]) -> str:
    kind, context = problem["type"], problem.get("ctx", {})
    if kind == "value_error":
        return str(context["error"])
    if kind == "missing":
        return "cette clé est obligatoire."
    if kind in ("too_short", "string_too_short"):
        return "cette valeur ne doit pas être vide."
    found = shorten(json.dumps(problem["input"], ensure_ascii=False, default=str), 60)
    if "expected" in context:
        return f"attendu {context['expected'].replace(' or ', ' ou ')}, trouvé {found}."
    if expected := _EXPECTED.get(kind.split("_")[0]):
        return f"attendu {expected}, trouvé {found}."
    return f"la valeur {found} n'est pas admise."


def _syntax_error(syntax: str, text: str, detail: str) -> str:
    lines = text.rstrip().split("\n")
    found = re.search(r"line (\d+)", detail)
    number = min(int(found[1]), len(lines)) if found else len(lines)
    line = lines[number - 1]
    nearby = "\n".join(lines[max(number - 2, 0) : number])
    if line.startswith("```"):
        hint = "retirez les lignes ``` du Markdown"
    elif re.search("[“”‘]", nearby):
        hint = "remplacez les guillemets typographiques par des guillemets droits"
    elif "\xa0" in nearby:
        hint = "remplacez l'espace insécable par une espace ordinaire"
    elif "\t" in nearby and syntax == "YAML":
        hint = "indentez avec des espaces, pas avec des tabulations"
    elif syntax == "YAML" and re.search(r": +[^\s\"'\[{].*:(\s|$)", line):
        hint = "mettez entre guillemets un texte qui contient « : »"
    elif re.search("twice|overwrite", detail):
        hint = "ce nom est déjà défini plus haut"
    else:
        hint = "vérifiez guillemets, virgules, crochets et retraits, ici et à la ligne précédente"
    return f", ligne {number} : {syntax} invalide près de « {shorten(line, 60)} » ; {hint}."


def _unique_keys(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """JSON et YAML gardent en silence la dernière de deux clés égales : on le refuse."""
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise VitrineError(f"la clé « {key} » apparaît deux fois dans le même bloc.")
        mapping[key] = value
    return mapping


def _parse_toml(text: str) -> Any:
    # La mémoire de tomllib croît avec le carré du nombre de points d'une clé « a.b.c ».
    step = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
    if re.search(f"(?:{step}){{{MAX_DEPTH}}}", text):
        raise RecursionError
    return tomllib.loads(text)


def _parse_yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def fetch_flow_collection_start(self, kind: Any) -> None:
            if self.flow_level > MAX_DEPTH:  # PyYAML ralentit avec le carré de la profondeur
                raise RecursionError
            super().fetch_flow_collection_start(kind)

        def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
            # Comme en JSON : `no`, `2024-01-15`, `12:30` et `007` restent du texte.
            tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
            guessed = tag.endswith(("bool", "int", "float", "timestamp", "value"))
            plain = r"(?i)true|false|-?(0|[1-9]\d*)(\.\d+)?(e[-+]\d+)?"
            return self.DEFAULT_SCALAR_TAG if guessed and not re.fullmatch(plain, value) else tag

    written = 0  # les caractères qu'il y aurait, si chaque alias était recopié

    def children(node: Any) -> list[Any]:
        nonlocal written
        written += len(node.value) if node else 0
        if written > MAX_BYTES:
            raise VitrineError("ses alias YAML produisent trop de texte.")
        if isinstance(node, yaml.MappingNode):
            _unique_keys((key.value, None) for key, _ in node.value if isinstance(key.value, str))
            return [item for pair in node.value for item in pair]
        return node.value if isinstance(node, yaml.SequenceNode) else []

    try:
        # Quelques alias décrivent un milliard de valeurs : on les compte avant de les construire.
        loader = Loader(text)
        root = loader.get_single_node()
        _check_size(root, children, budget=len(text) + 100_000)
        return root and loader.construct_document(root)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        raise ValueError(f"line {line + 1}") from error


def _children(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _check_size(root: Any, children: Callable[[Any], Iterable[Any]], budget: int) -> None:
    level = [root]
    for _ in range(MAX_DEPTH + 1):
        level = list(islice((child for node in level for child in children(node)), budget))
        budget -= len(level)
        if not budget:
            raise VitrineError("ses alias YAML produisent trop de valeurs.")
    if level:
        raise RecursionError
