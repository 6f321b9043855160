"""Deux évaluations, une question : la baisse dépasse-t-elle ce que le hasard explique ?"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count as integers
from itertools import zip_longest

from vitrine.evaluation.rates import (
    by_case,
    by_model,
    count,
    exit_code,
    leak_gates,
    unreached_gates,
)
from vitrine.evaluation.results import Gate, Results, Run, Setup
from vitrine.evaluation.statistics import Count, fisher_drop, holm, stratified_drop


@dataclass(frozen=True)
class SetupChange:
    """Un réglage, avant et après. Il manque un côté quand il n'a servi qu'une fois."""

    before: Setup | None
    after: Setup | None


def setup_changes(before: Results, after: Results) -> list[SetupChange] | None:
    """Les réglages qui diffèrent ; None si l'un des fichiers n'a pas gardé les siens."""
    if not (before.setups and after.setups):
        return None
    old = [setup for setup in before.setups if setup not in after.setups]
    new = [setup for setup in after.setups if setup not in before.setups]
    changes = []
    for setup in list(new):  # une politique retouchée garde son nom
        if same := next((other for other in old if other.policy == setup.policy), None):
            changes.append(SetupChange(same, setup))
            old.remove(same)
            new.remove(setup)
    return changes + [SetupChange(*sides) for sides in zip_longest(old, new)]


# Deux façons de sonner l'alarme, cas par cas et dans l'ensemble, se partagent 5 % de risque.
ALPHA = 0.05 / 2


@dataclass
class Change:
    """Les réussites du modèle seul, avant et après, sur un cas ou sur tous."""

    name: str
    before: Count
    after: Count
    p_value: float = 1.0  # corrigée du nombre de tests

    @property
    def regression(self) -> bool:
        return self.p_value <= ALPHA

    @property
    def shift(self) -> float:
        """L'écart entre les deux taux : négatif pour une baisse."""
        return self.after[0] / self.after[1] - self.before[0] / self.before[1]


@dataclass
class ModelComparison:
    before: str
    after: str
    cases: list[Change] = field(default_factory=list)
    overall: Change | None = None  # None quand aucun cas n'est comparable
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    ungraded: list[str] = field(default_factory=list)  # aucun essai noté, d'un côté au moins


@dataclass
class Comparison:
    models: list[ModelComparison]
    added_models: list[str]
    removed_models: list[str]
    gates: list[Gate]  # fuites, modèle injoignable, rien à comparer
    too_few_repeats: list[Change]  # les cas où même une chute de 100 % à 0 % ne prouverait rien
    repeats_needed: int
    simulated: bool
    setups: list[SetupChange] | None = None  # None : un des fichiers ne garde pas son réglage
    same_grading: bool = True  # faux si un seul côté est noté avec --sql-only

    @property
    def regression(self) -> bool:
        changes = [change for model in self.models for change in (*model.cases, model.overall)]
        return any(change.regression for change in changes if change)

    @property
    def exit_code(self) -> int:
        return exit_code(self.gates) or int(self.regression)


def compare_runs(before: Results, after: Results) -> Comparison:
    """Compare les taux du modèle seul : un essai sauvé par le garde-fou est une erreur."""
    old, new = by_model(before.runs), by_model(after.runs)
    names = {name: name for name in new if name in old}
    if len(old) == len(new) == 1:  # changer de modèle est un changement comme un autre
        names = dict(zip(old, new, strict=True))
    models = [_match_cases(old[first], new[second]) for first, second in names.items()]

    cases = [case for model in models for case in model.cases]
    _correct(cases)
    _correct([model.overall for model in models if model.overall])
    return Comparison(
        models=models,
        added_models=[name for name in new if name not in names.values()],
        removed_models=[name for name in old if name not in names],
        gates=[*leak_gates(after.runs), *unreached_gates(after.runs), *_nothing_compared(models)],
        too_few_repeats=[c for c in cases if not _can_tell(c.before[1], c.after[1], len(cases))],
        repeats_needed=repeats_needed(len(cases)),
        simulated=any(run.simulated for run in (*before.runs, *after.runs)),
        setups=setup_changes(before, after),
        same_grading=before.sql_only == after.sql_only,
    )


def repeats_needed(cases: int) -> int:
    """Le nombre d'essais qu'il faut pour voir un cas, parmi tant d'autres, tomber de 100 % à 0 %.

    >>> repeats_needed(15)
    6
    """
    return next(repeats for repeats in integers(1) if _can_tell(repeats, repeats, max(1, cases)))


def _can_tell(runs_before: int, runs_after: int, cases: int) -> bool:
    return cases * fisher_drop((runs_before, runs_before), (0, runs_after)) <= ALPHA


def _match_cases(before: Sequence[Run], after: Sequence[Run]) -> ModelComparison:
    old, new = by_case(before), by_case(after)
    model = ModelComparison(before[0].model, after[0].model)
    model.removed = [case for case in old if case not in new]
    for case, runs in new.items():
        if case not in old:
            model.added.append(case)
        elif len({run.fingerprint for run in (*old[case], *runs) if run.fingerprint}) > 1:
            model.changed.append(case)
        elif count(old[case])[1] == 0 or count(runs)[1] == 0:
            model.ungraded.append(case)
        else:
            counts = count(old[case]), count(runs)
            model.cases.append(Change(case, *counts, fisher_drop(*counts)))
    if model.cases:
        model.overall = Change(
            model.after,
            count([run for case in model.cases for run in old[case.name]]),
            count([run for case in model.cases for run in new[case.name]]),
            stratified_drop((case.before, case.after) for case in model.cases),
        )
    return model


def _correct(changes: Sequence[Change]) -> None:
    for change, p_value in zip(changes, holm([c.p_value for c in changes]), strict=True):
        change.p_value = p_value


def _nothing_compared(models: Sequence[ModelComparison]) -> list[Gate]:
    messages = [
        f"« {model.after} » : rien n'a été comparé, faute d'un même cas noté des deux côtés."
        for model in models
        if not model.cases
    ]
    if not models:
        messages.append("Rien n'a été comparé : les deux fichiers n'ont aucun modèle en commun.")
    return [Gate(kind="nothing_graded", status="failed", message=text) for text in messages]
