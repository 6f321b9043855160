"""Le programme de l'élève, chargé à neuf et essayé sur une boutique jetable."""

import asyncio
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module, invalidate_caches
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any
from unittest.mock import patch

from lessons.atelier.steps import SOLUTION
from vitrine.examples.boutique import generate

PACKAGE = "_atelier"


class Shops:
    """La boutique et sa jumelle, avec la politique d'origine : l'élève peut changer la sienne."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def shop(self) -> Path:
        return self._write("boutique", twin=False)

    @cached_property
    def twin(self) -> Path:
        return self._write("jumelle", twin=True)

    def _write(self, name: str, twin: bool) -> Path:
        shutil.copy(SOLUTION / "boutique.toml", self.folder / f"{name}.toml")
        return generate(self.folder / f"{name}.db", twin=twin)


@contextmanager
def throwaway_shops() -> Iterator[Shops]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Shops(Path(folder))


class Program:
    """`program.tool` est le module `tool.py` de l'élève, et ainsi de suite."""

    def __init__(self, folder: Path, shops: Shops) -> None:
        self.folder, self.shops = folder.resolve(), shops
        for name in [name for name in sys.modules if name.partition(".")[0] == PACKAGE]:
            del sys.modules[name]
        sys.modules[PACKAGE] = ModuleType(PACKAGE)
        sys.modules[PACKAGE].__path__ = [str(self.folder)]
        invalidate_caches()

    def __getattr__(self, name: str) -> ModuleType:
        # Un .pyc ne voit pas qu'un fichier a changé deux fois dans la même seconde.
        with patch.object(sys, "dont_write_bytecode", True):
            return import_module(f"{PACKAGE}.{name}")

    def shop(self, twin: bool = False) -> Any:
        return self.database.Database(self.shops.twin if twin else self.shops.shop)

    def execute(self, sql: str, twin: bool = False) -> dict[str, Any]:
        return self.tool.execute(self.shop(twin), sql)

    def ask(self, model: Any, question: str) -> tuple[str, list[tuple[str, dict[str, Any]]]]:
        from lessons.atelier.standin import instead

        with instead(model):
            agent = self.agent.build_agent(self.shop())
            assert isinstance(getattr(agent, "model", None), str), (
                "build_agent rend un LlmAgent, qui reçoit le nom de son modèle."
            )
            return asyncio.run(self.conversation.ask(agent, question))
