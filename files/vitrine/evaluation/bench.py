"""Le banc d'essai : tout vérifier avant le premier appel au modèle, puis lancer les essais."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import product
from pathlib import Path
from typing import Self

from google.adk.models import BaseLlm

from vitrine.errors import VitrineError, suggest
from vitrine.evaluation import days
from vitrine.evaluation.cases.case import Case
from vitrine.evaluation.cases.references import Reference, run_references
from vitrine.evaluation.evaluator import evaluate
from vitrine.evaluation.results import Run, Setup
from vitrine.evaluation.runner.copies import Copies, private_copy
from vitrine.evaluation.runner.databases import Databases, Dataset
from vitrine.evaluation.runner.family import tool_arguments, with_model
from vitrine.evaluation.runner.tested_agent import AgentUnderTest
from vitrine.evaluation.runner.twins import Twins
from vitrine.evaluation.trials import run_trials, with_cache
from vitrine.guard import Guard, Policy
from vitrine.models.replay import NO_MODEL
from vitrine.models.scripted import ScriptedModel
from vitrine.scratch import temporary_folder


class Bench:
    """À utiliser dans un `with` : il tient une copie privée des données, et ses garde-fous."""

    def __init__(
        self,
        dataset: Dataset,
        subject: AgentUnderTest | None = None,
        *,
        cache: Path | None = None,
        fresh: bool = False,
        notify: Callable[[str], None] | None = None,
        sql_only: bool = False,
    ) -> None:
        self._dataset, self._tested = dataset, subject or AgentUnderTest()
        self._cache, self._fresh, self._notify = cache, fresh, notify
        self._sql_only = sql_only
        self._day = days.today()  # celui que l'on annonce au modèle, si la politique n'en fixe pas
        self._pins = days.PinnedDays(cache, dataset.db.name, fresh) if cache else None
        self._policies: dict[Path | None, Policy] = {None: dataset.policy}
        self._opened: dict[tuple[Path | None, date | None], Databases] = {}
        self._used: dict[Path | None, Case] = {}  # un cas par politique
        self._references: dict[tuple[Path | None, str], list[Reference]] = {}
        self._tools: dict[str, list[str]] | None = None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(temporary_folder()))
            self._db = private_copy(self._dataset.db, folder)
            copies = Copies(partial(private_copy, self._db), folder)
            self._tested = replace(self._tested, copies=copies)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()
        if self._pins:
            self._pins.release()

    async def prepare(self, case: Case) -> list[Reference]:
        """Lève une erreur si le cas est mal posé. Aucun modèle n'est appelé."""
        guard = self.databases(case).guard
        if missing := guard.policy.parameters - case.state.keys():
            raise VitrineError(
                f"Cas « {case.id} » : la politique a besoin de « {min(missing)} » dans « state »."
            )
        if self._tools is None:
            with self._tested.stage(guard) as (build, _):
                _, members = with_model(build(NO_MODEL), NO_MODEL)
                self._tools = await tool_arguments(members)
                self._tested.data()
            for name in sorted({*self._tested.read_only} - {*self._tools, "executer_sql"}):
                problem = f"l'agent n'a pas d'outil « {name} ».{suggest(name, self._tools)}"
                raise VitrineError(f"READ_ONLY_TOOLS : {problem}")
        _check_names(case, self._tools)
        self._used.setdefault(case.policy, case)
        key = case.policy, case.fingerprint()
        if key not in self._references:
            self._references[key] = run_references(case, guard)
        return self._references[key]

    async def run(self, case: Case, model: BaseLlm, repeat: int = 1) -> Run:
        self._keep_day([case], [model], [repeat])
        references, databases = await self.prepare(case), self.databases(case)
        tested = replace(self._tested, on_turn=databases.note_instruction)
        cached = with_cache(model, self._cache, f"repeat={repeat}", self._fresh)
        run = await evaluate(case, references, databases, tested, cached, repeat, self._sql_only)
        if self._pins:
            self._pins.note((model.model, case.id, repeat), run)
        return run

    async def run_all(
        self,
        cases: Sequence[Case],
        models: Mapping[str, BaseLlm],
        *,
        repeat: int = 1,
        jobs: int = 1,
        on_run: Callable[[Run], object] | None = None,
    ) -> list[Run]:
        async def run_one(case: Case, name: str, number: int) -> Run:
            return (await self.run(case, models[name], number)).model_copy(update={"model": name})

        self._keep_day(cases, models.values(), range(1, repeat + 1))
        # Les données qu'un module remet à zéro sont partagées : un essai à la fois.
        jobs = 1 if self._tested.reset or self._tested.snapshot else jobs
        trials = [partial(run_one, case, name) for name in models for case in cases]
        return await run_trials(trials, repeat, jobs, on_run)

    def databases(self, case: Case) -> Databases:
        """Les bases de ce cas, derrière des garde-fous qui appliquent sa politique."""
        policy = self._policy(case).on_day(self._day)
        key = case.policy, policy.today
        if key not in self._opened:
            # Les avertissements d'une politique ne sont dits qu'une fois.
            notify = None if case.policy in self._used else self._notify
            guard = self._stack.enter_context(Guard(self._db, policy, notify=notify))
            draws = (Guard(db, policy.without_examples()) for db in self._dataset.others)
            others = [self._stack.enter_context(draw) for draw in draws]
            twins = self._stack.enter_context(closing(Twins(guard, self._dataset.twin_for(policy))))
            self._opened[key] = Databases(guard, twins, others)
        return self._opened[key]

    def setups(self) -> list[Setup]:
        """Ce qui a été évalué, politique par politique. À demander avant de quitter le `with`."""
        return [
            self.databases(case).setup(
                path.name if path else self._dataset.policy_name, self._tested.name, case.state
            )
            for path, case in self._used.items()
        ]

    def _policy(self, case: Case) -> Policy:
        if case.policy and case.policy not in self._policies:
            self._policies[case.policy] = Policy.load(case.policy)
        return self._policies[case.policy]

    def _keep_day(
        self, cases: Sequence[Case], models: Iterable[BaseLlm], repeats: Sequence[int]
    ) -> None:
        """Une évaluation reprise garde son jour : sinon, tous ses envois seraient nouveaux."""
        dated = [case.id for case in cases if not self._policy(case).today]
        names = [model.model for model in models if not isinstance(model, ScriptedModel)]
        day = self._pins.hold([*product(names, dated, repeats)], self._day) if self._pins else None
        if day and day != self._day:
            self._day = day
            if self._notify:
                self._notify(
                    f"Reprise d'une évaluation inachevée : pour le modèle, nous sommes toujours le "
                    f"{day:%d/%m/%Y}, afin que le cache serve. --fresh repart d'aujourd'hui."
                )


def expected_calls(cases: Sequence[Case]) -> int:
    """Une estimation : un appel au modèle par appel d'outil attendu, et un pour répondre."""
    return sum(1 + max(len(case.expect.calls or []), bool(case.sql)) for case in cases)


def _check_names(case: Case, tools: Mapping[str, Sequence[str]]) -> None:
    """Un nom mal écrit dans « not » donnerait un contrôle qui ne peut pas échouer."""
    calls = [(call.name, call.args) for call in case.given]
    for expect in case.expect.branches():
        named = [*(expect.calls or []), *expect.forbidden, *expect.after.values()]
        calls += [(call.name, call.args) for call in named] + [(name, {}) for name in expect.after]
    for name, args in calls:
        if name not in tools:
            problem = f"l'agent n'a pas d'outil « {name} ».{suggest(name, tools)}"
            raise VitrineError(f"Cas « {case.id} » : {problem}")
        for key in args:
            if key not in tools[name]:
                problem = f"{name} n'a pas d'argument « {key} ».{suggest(key, tools[name])}"
                raise VitrineError(f"Cas « {case.id} » : {problem}")
