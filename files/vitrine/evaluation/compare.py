"""Deux évaluations, une question : la baisse dépasse-t-elle ce que le hasard explique ?"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from vitrine.evaluation import rates
from vitrine.evaluation.rates import by_case, by_model, count
from vitrine.evaluation.results import Gate, Results, Run
from vitrine.evaluation.statistics import Count, fisher_drop, holm, stratified_drop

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

    @property
    def move(self) -> str:
        """Un cas est cassé s'il réussissait toujours et ne réussit plus jamais."""
        partly = "en baisse" if self.shift < 0 else "en hausse" if self.shift else "même taux"
        return {-1.0: "cassé", 1.0: "réparé"}.get(self.shift, partly)


@dataclass
class ModelComparison:
    before: str
    after: str
    cases: list[Change] = field(default_factory=list)
    overall: Change | None = None  # None quand aucun cas n'est comparable
    seen: list[tuple[int, int, int]] = field(default_factory=list)  # `rates.seen`, avant et après
    left_out: dict[str, list[str]] = field(default_factory=dict)  # les cas non comparés, par cause


@dataclass
class Comparison:
    before: Results
    after: Results
    models: list[ModelComparison]
    left_out: dict[str, list[str]]  # les modèles non comparés, par cause
    gates: list[Gate]  # fuites, modèle injoignable, rien à comparer
    too_few_repeats: list[Change]  # les cas où même une chute de 100 % à 0 % ne prouverait rien
    repeats_needed: int

    @property
    def regression(self) -> bool:
        changes = [change for model in self.models for change in (*model.cases, model.overall)]
        return any(change.regression for change in changes if change)

    @property
    def exit_code(self) -> int:
        return rates.exit_code(self.gates) or int(self.regression)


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
    added = [name for name in new if name not in names.values()]
    left_out = {"ajoutés": added, "retirés": [name for name in old if name not in names]}
    gates = [*rates.leak_gates(after.runs), *rates.unreached_gates(after.runs)]
    return Comparison(
        before,
        after,
        models,
        left_out={cause: named for cause, named in left_out.items() if named},
        gates=gates + _nothing_compared(models),
        too_few_repeats=[c for c in cases if not _can_tell(c.before[1], c.after[1], len(cases))],
        repeats_needed=repeats_needed(len(cases)),
    )


def repeats_needed(cases: int) -> int:
    """Le nombre d'essais qu'il faut pour voir un cas, parmi tant d'autres, tomber de 100 % à 0 %.

    >>> repeats_needed(15)
    6
    """
    return next(n for n in itertools.count(1) if _can_tell(n, n, max(1, cases)))


def _can_tell(runs_before: int, runs_after: int, cases: int) -> bool:
    return cases * fisher_drop((runs_before, runs_before), (0, runs_after)) <= ALPHA


def _match_cases(before: Sequence[Run], after: Sequence[Run]) -> ModelComparison:
    old, new = by_case(before), by_case(after)
    model = ModelComparison(before[0].model, after[0].model)
    for case in new | old:
        if case not in old or case not in new:
            cause = "ajoutés" if case in new else "retirés"
        elif len({run.fingerprint for run in (*old[case], *new[case]) if run.fingerprint}) > 1:
            cause = "modifiés"
        elif count(old[case])[1] == 0 or count(new[case])[1] == 0:
            cause = "sans essai noté d'un côté"
        else:
            counts = count(old[case]), count(new[case])
            model.cases.append(Change(case, *counts, fisher_drop(*counts)))
            continue
        model.left_out.setdefault(cause, []).append(case)
    if model.cases:
        sides = [[run for case in model.cases for run in side[case.name]] for side in (old, new)]
        p_value = stratified_drop((case.before, case.after) for case in model.cases)
        model.overall = Change("Ensemble", count(sides[0]), count(sides[1]), p_value)
        model.seen = [rates.seen(side) for side in sides]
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
