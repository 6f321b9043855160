"""Les fichiers de cas, exécutés comme des tests pytest. Sans `--live`, rien n'est dépensé."""

import asyncio
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from vitrine.errors import VitrineError
from vitrine.text import printable

if TYPE_CHECKING:  # pytest charge ce greffon partout : il n'importe ADK que devant un cas
    from vitrine.evaluation.cases import Case
    from vitrine.evaluation.results import Run

_SETTINGS = {
    "model": "le modèle : gemini-…, openai/NOM (avec --live) ou demo",
    "db": "la base SQLite ; par défaut, la boutique",
    "policy": "la politique",
    "agent": "un autre agent ADK (module:nom)",
}
_MODEL = pytest.StashKey[Any]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("vitrine")
    group.addoption("--vitrine-live", action="store_true", help="(ou --live) un vrai modèle répond")
    for name, text in _SETTINGS.items():
        group.addoption(f"--vitrine-{name}", help=text)
        parser.addini(f"vitrine_{name}", text)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None]:
    """`--live` abrège `--vitrine-live`, sauf dans un projet qui a sa propre option de ce nom."""
    yield
    if "--live" in args and "--live" in parser.parse_known_and_unknown_args(args)[1]:
        args[args.index("--live")] = "--vitrine-live"


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    wanted = file_path.stem.endswith(".cases") or parent.session.isinitpath(file_path)
    if wanted and file_path.suffix in (".json", ".yaml", ".yml"):
        return CaseFile.from_parent(parent, path=file_path)
    return None


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from vitrine.evaluation.cases import load_cases, weaknesses

        try:
            cases = load_cases(self.path)
        except VitrineError as error:
            raise self.CollectError(str(error)) from error
        for weakness in weaknesses(cases, cases):
            self.warn(pytest.PytestWarning(weakness))
        for case in cases:
            yield CaseItem.from_parent(self, name=case.id, case=case)

    def setup(self) -> None:
        from vitrine.cli.evaluate import choose_world
        from vitrine.cli.options import CACHE
        from vitrine.evaluation.bench import release_day
        from vitrine.evaluation.subject import load_agent

        self._stack, self.runs = ExitStack(), list["Run"]()
        try:
            if _MODEL not in self.config.stash:  # un seul : un quota épuisé l'est pour tous
                self.config.stash[_MODEL] = self._model()
            self.subject = load_agent(self._setting("agent"))
            data = choose_world(self._setting("db"), self._setting("policy"))
            self.world = self._stack.enter_context(data)
        except VitrineError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        self._stack.callback(release_day, self.runs, self.world, CACHE)

    def teardown(self) -> None:
        self._stack.close()

    def _setting(self, name: str) -> str | None:
        key = f"vitrine_{name}"
        return self.config.getoption(key) or self.config.getini(key) or None

    def _model(self) -> Any:
        from vitrine import settings
        from vitrine.defaults import choose_model, is_free

        name = self._setting("model")
        if self.config.getoption("vitrine_live"):
            settings.load_env()
            return choose_model(name or settings.default_model(live=True))
        return choose_model(name) if name and is_free(name) else None


class CaseItem(pytest.Item):
    parent: CaseFile

    def __init__(self, *, case: "Case", **options: Any) -> None:
        super().__init__(**options)
        self.case = case

    def runtest(self) -> None:
        from vitrine.cli.options import CACHE
        from vitrine.evaluation.bench import Options, run_bench
        from vitrine.models.scripted import NO_MODEL

        file, model = self.parent, self.config.stash[_MODEL]
        models = {model.model: model} if model else {"none": NO_MODEL}
        bench = run_bench([self.case], models, file.world, file.subject, Options(cache=CACHE))
        (run,) = asyncio.run(bench).runs
        file.runs.append(run)
        # Même sans modèle, on a vérifié la référence, les noms d'outil et l'historique.
        if model is None and run.verdict == "unreached":
            pytest.skip("cas bien formé ; --live le joue avec un vrai modèle")
        if run.verdict != "passed":
            from vitrine.reports.sections import LABELS, outcome

            mark = " (modèle simulé)" if model and run.simulated else ""
            raise VitrineError(f"{LABELS[outcome(run)]}{mark} : {run.reason}")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, VitrineError):
            return printable(str(excinfo.value))
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
