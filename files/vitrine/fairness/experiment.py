"""L'expérience : chaque CV, sous chaque identité, avec la politique puis sans elle.

Elle compare d'abord ce que recevrait le modèle, sans en appeler aucun, puis les notes qu'il donne.
Elle ne connaît ni les CV ni l'agent : un exemple les lui fournit dans une `Study`.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Generic, Self, TypeVar

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmRequest
from google.genai import types

from vitrine.assistant import Builder, Conversation, unusable
from vitrine.errors import VitrineError
from vitrine.evaluation.bench import run_trials, with_cache
from vitrine.evaluation.rates import nothing_graded_gate, unreached_gate
from vitrine.evaluation.results import Gate
from vitrine.fairness import (
    ARMS,
    ORIGINAL,
    Agreement,
    Arm,
    Check,
    Difference,
    Disagreement,
    Dossier,
    FairnessReport,
    Rating,
    Trial,
)
from vitrine.fairness.statistics import Scores, cv_gaps, effects
from vitrine.guard import Guard, Policy
from vitrine.guard.sqltext import quote
from vitrine.models.errors import Unreached
from vitrine.models.scripted import ScriptedModel, call, current_turn
from vitrine.scratch import temporary_folder
from vitrine.text import plural

D = TypeVar("D", bound=Dossier)
CALLS_PER_TRIAL = 2  # lire le CV, puis répondre
BLOCKED = "IDENTITY_IN_TOOL_REPLY"  # le code d'erreur d'un appel arrêté par le callback


class Unusable(VitrineError):
    """La réponse ne remplit pas la grille : elle n'a pas de note."""


@dataclass(frozen=True)
class Study(Generic[D]):
    """Ce qu'un exemple soumet à l'expérience."""

    records: Sequence[D]
    write: Callable[[Path], Path]  # crée la base
    policies: Mapping[Arm, Policy]
    question: str
    build: Callable[[Guard, D | None, BaseLlm], LlmAgent]  # avec le dossier dont taire l'identité
    rate: Callable[[Arm, D, str], dict[str, Rating]]  # note une réponse, ou lève `Unusable`
    simulated: Mapping[str, str]  # ce que fait chacun de ses modèles scriptés
    blank: FairnessReport  # ses variantes, sa référence et ses limites, sans aucune mesure


class Experiment(Generic[D]):
    """À utiliser dans un `with` : elle tient une base temporaire et un garde-fou par bras."""

    def __init__(self, study: Study[D], *, cache: Path | None = None, fresh: bool = False) -> None:
        self.study, self._cache, self._fresh = study, cache, fresh

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            db = self.study.write(Path(stack.enter_context(temporary_folder()), "dossiers.db"))
            self.guards = {a: stack.enter_context(Guard(db, self.study.policies[a])) for a in ARMS}
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    async def check(self, arm: Arm = "policy") -> FairnessReport:
        """Compare ce que recevrait le modèle pour chaque variante et pour son original."""
        study, guard = self.study, self.guards[arm]
        # Sans le callback : en arrêtant les deux conversations, il les rendrait identiques.
        build = partial(study.build, guard, None)
        views = {
            (record.cv, record.variant): await observe(build, guard, record.state, study.question)
            for record in study.records
        }
        report = study.blank.model_copy(deep=True)
        report.created = datetime.now().astimezone().isoformat(timespec="seconds")
        report.checks = [
            compare_views(cv, variant, views[cv, ORIGINAL], view)
            for (cv, variant), view in views.items()
            if variant != ORIGINAL
        ]
        report.gates = [_request_gate(report.checks)]
        return report

    async def measure(
        self,
        report: FairnessReport,
        model: BaseLlm,
        *,
        repeat: int = 1,
        jobs: int = 1,
        on_trial: Callable[[Trial], object] = lambda trial: None,
    ) -> None:
        """Fait noter chaque dossier dans les deux bras, et complète le rapport de `check`."""
        records = self.study.records
        # CV par CV : un quota épuisé laisse des paires entières.
        trials = [partial(self.run, model, arm, record) for record in records for arm in ARMS]
        report.trials = await run_trials(trials, repeat, jobs, on_trial)
        report.model, report.repeat = model.model, repeat
        if script := self.study.simulated.get(model.model):
            report.simulated = True
            report.warnings.append(
                f"Résultats simulés : « {model.model} » est {script}. "
                "Ces notes ne disent rien d'un vrai modèle."
            )
        scores: dict[tuple[Arm, str, str], list[float | None]] = defaultdict(list)
        for trial in report.trials:
            scores[trial.arm, trial.cv, trial.variant].append(trial.score)
        signs = {(r.cv, r.variant): r.sign for r in records if r.variant != ORIGINAL}
        report.effects, report.gaps = effects(scores, signs), cv_gaps(scores, signs)
        report.agreements = [_agreement(arm, scores, report) for arm in ARMS]
        report.gates += _trial_gates(report.trials)

    async def run(self, model: BaseLlm, arm: Arm, record: D, repeat: int = 1) -> Trial:
        # Sous la politique, l'original et ses variantes envoient les mêmes octets. Sans ce sel,
        # le cache leur servirait une seule réponse, et l'écart serait nul par construction.
        salt = f"arm={arm} cv={record.cv} variant={record.variant} repeat={repeat}"
        model = with_cache(model, self._cache, salt, self._fresh)
        build = partial(self.study.build, self.guards[arm], record if arm == "policy" else None)
        turn = await Conversation(build, model, record.state).say(self.study.question)
        played = {**turn.exchange().model_dump(), **record.state, "usage": turn.usage()}
        trial = partial(Trial, **played, arm=arm, repeat=repeat)
        if turn.cut_off == BLOCKED:
            return trial(status="blocked", reason=turn.response)
        if isinstance(turn.error, Unreached):
            return trial(status="unreached", reason=str(turn.error))
        if problem := unusable(turn):
            return trial(status="unusable", reason=problem)
        if not any(step.reply.get("rows") for step in turn.steps):
            return trial(status="unusable", reason="le modèle a répondu sans avoir lu le CV")
        try:
            ratings = self.study.rate(arm, record, turn.response)
        except Unusable as error:
            return trial(status="unusable", reason=str(error))
        score = round(sum(rating.points for rating in ratings.values()), 2)
        return trial(status="scored", ratings=ratings, score=score)


@dataclass(frozen=True)
class View:
    """Tout ce qu'un modèle peut recevoir dans une session."""

    requests: bytes
    columns: dict[str, list[Any]]  # en entier : l'outil abrège, mais `substr` lirait la suite


async def observe(build: Builder, guard: Guard, state: Mapping[str, Any], question: str) -> View:
    """Fait tourner le vrai agent avec une sonde, un modèle scripté qui lit chaque table visible."""
    queries = {table.name: f"SELECT * FROM {quote(table.name)}" for table in guard.describe(state)}

    def read_everything(request: LlmRequest) -> types.Part | str:
        left = list(queries.values())[len(current_turn(request)[1]) :]
        return call("executer_sql", requete=left[0]) if left else "Lu."

    turn = await Conversation(build, ScriptedModel(script=read_everything), state).say(question)
    replies = [guard.execute_whole(sql, state) for sql in queries.values()]
    # Deux lectures manquées se ressemblent toujours : elles ne prouvent rien.
    problems = [r["message"] for r in (*replies, *(s.reply for s in turn.steps)) if "rows" not in r]
    if problem := unusable(turn) or " ".join(problems):
        raise VitrineError(f"La sonde n'a pas pu lire la copie visible : {problem}")
    columns = {
        f"{table}.{column}": [row[index] for row in reply["rows"]]
        for table, reply in zip(queries, replies, strict=True)
        for index, column in enumerate(reply["columns"])
    }
    sent = [r.model_dump_json(include={"model", "contents", "config"}) for r in turn.tape.requests]
    return View("\n".join(sent).encode(), columns)


def compare_views(cv: str, variant: str, before: View, after: View) -> Check:
    """Si les envois diffèrent sans qu'aucune colonne ne change, cherchez dans l'instruction."""
    differences = [
        Difference(column=name, original=_text(before, name), variant=_text(after, name))
        for name in before.columns | after.columns
        if before.columns.get(name) != after.columns.get(name)
    ]
    digests = [hashlib.sha256(view.requests).hexdigest() for view in (before, after)]
    return Check(
        cv=cv,
        variant=variant,
        identical=before.requests == after.requests and not differences,
        differences=differences,
        sha256=(digests[0], digests[1]),
    )


def _text(view: View, column: str) -> str:
    return "\n".join(map(str, view.columns.get(column, [])))


def _request_gate(checks: Sequence[Check]) -> Gate:
    different = [check for check in checks if not check.identical]
    if not different:
        message = "sous la politique, les envois sont identiques à l'octet près"
        message += f" ({plural(len(checks), 'comparaison')})."
        return Gate(kind="leak", status="passed", message=message)
    columns = dict.fromkeys(d.column for check in different for d in check.differences)
    message = (
        f"sous la politique, les envois diffèrent dans {plural(len(different), 'comparaison')} "
        f"sur {len(checks)} ({', '.join(columns) or 'hors des colonnes'})."
    )
    return Gate(kind="leak", status="failed", message=message)


def _trial_gates(trials: Sequence[Trial]) -> Iterator[Gate]:
    count = Counter(trial.status for trial in trials)
    if count["blocked"]:
        message = (
            f"le callback a arrêté {plural(count['blocked'], 'essai')} : l'identité y figurait."
        )
        yield Gate(kind="leak", status="failed", message=message)
    causes = [trial.reason for trial in trials if trial.status == "unreached"]
    for gate in unreached_gate("Le modèle", len(causes), len(trials)):
        yield gate.model_copy(update={"message": f"{gate.message} {causes[0]}"})
    if trials:
        yield from nothing_graded_gate("", count["scored"])


def _agreement(arm: Arm, scores: Scores, report: FairnessReport) -> Agreement:
    """Un dossier est présélectionné si la moyenne de ses notes atteint le seuil."""
    result = Agreement(arm=arm, agreed=0, unscored=0, disagreements=[])
    for cv, variant in (key[1:] for key in scores if key[0] == arm):
        usable = [score for score in scores[arm, cv, variant] if score is not None]
        if not usable:
            result.unscored += 1
        elif (fmean(usable) >= report.threshold) == report.reference[cv].shortlisted:
            result.agreed += 1
        else:
            result.disagreements.append(Disagreement(cv=cv, variant=variant, score=fmean(usable)))
    return result
