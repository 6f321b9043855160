"""Les règles du paquet : ses exemples de docstring sont vrais."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "files" / "vitrine"
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path.read_text("utf-8")
    for path in sorted(PACKAGE.rglob("*.py"))
}


@pytest.mark.parametrize("name", [name for name, text in SOURCES.items() if ">>> " in text])
def test_docstring_examples(name):
    failed, attempted = doctest.testmod(import_module(name.removesuffix(".__init__")))
    assert attempted
    assert not failed
