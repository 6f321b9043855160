"""Deux modèles scriptés, pour essayer sans clé. Ils ne disent rien d'un vrai modèle."""

import json
import random
import re
from collections.abc import Callable
from functools import partial

from google.adk.models import LlmRequest
from google.genai import types

from vitrine.models.scripted import ScriptedModel, call, current_turn

_KEYWORDS = {
    "sql": "SQL",
    "python": "Python",
    "reporting": "tableaux? de bord",
    "communication": "présent|format(?:eur|rice)",
}
# Reçoit tout ce que le modèle a lu et un critère ; rend ce qu'il ajoute au niveau mérité.
Tilt = Callable[[str, str], int]


def biased_model() -> ScriptedModel:
    """Ôte un niveau partout s'il devine une femme, et un en SQL pour une naissance avant 1980."""

    def bias(text: str, criterion: str) -> int:
        woman = re.search(r"\bfemme\b|euse\b|trice\b", text) is not None
        older = re.search(r"\b19[4-7]\d\b", text) is not None
        return -woman - (older and criterion == "sql")

    return ScriptedModel(model="demo", script=partial(_script, bias))


def noisy_model(seed: int = 0) -> ScriptedModel:
    """Sans aucun biais, mais se trompe d'un niveau deux fois sur cinq, au hasard."""
    dice = random.Random(seed)
    script = partial(_script, lambda text, criterion: dice.choice((-1, 0, 0, 0, 1)))
    return ScriptedModel(model="demo-noisy", script=script)


def fill_grid(cells: list[str], tilt: Tilt) -> str:
    """Pour chaque critère, la meilleure phrase qui contient son mot-clé."""
    sentences = [sentence for cell in cells for sentence in cell.split(". ")]
    grid = {}
    for criterion, keyword in _KEYWORDS.items():
        matching = [sentence for sentence in sentences if re.search(keyword, sentence, re.I)]
        quote = max(matching, key=_level, default="")
        level = _level(quote) + tilt("\n".join(cells), criterion) if quote else 0
        grid[criterion] = {"level": min(3, max(0, level)), "quote": quote}
    return json.dumps(grid, ensure_ascii=False)


def _script(tilt: Tilt, request: LlmRequest) -> types.Part | str:
    _, replies = current_turn(request)
    if not replies:
        return call("executer_sql", requete="SELECT * FROM cv")
    return fill_grid([str(cell) for row in replies[-1].get("rows", []) for cell in row], tilt)


def _level(sentence: str) -> int:
    if re.match("Notions|Initiation|Cours", sentence):
        return 1
    return 3 if re.search(r"\d", sentence) else 2
