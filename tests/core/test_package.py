"""Les règles du paquet : ses exemples de docstring sont vrais, ses imports vont dans un sens."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "files" / "vitrine"
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path.read_text("utf-8")
    for path in sorted(PACKAGE.rglob("*.py"))
}
LAYERS = {"guard": 0, "models": 0, "agent": 1, "evaluation": 2, "reports": 3}
ABOVE = {"examples": 4, "defaults": 4, "cli": 4}


@pytest.mark.parametrize("name", [name for name, text in SOURCES.items() if ">>> " in text])
def test_docstring_examples(name):
    failed, attempted = doctest.testmod(import_module(name.removesuffix(".__init__")))
    assert attempted
    assert not failed


def test_imports_run_one_way():
    upward = [
        (name, target)
        for name, text in SOURCES.items()
        if (own := name.split(".")[1]) in LAYERS
        for target in re.findall(r"(?:from|import) vitrine\.(\w+)", text)
        if (LAYERS | ABOVE).get(target, 0) > LAYERS[own]
    ]
    assert upward == [("vitrine.agent", "defaults")]  # pour `root_agent` seulement
