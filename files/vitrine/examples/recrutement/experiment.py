"""L'expérience : chaque CV, sous chaque identité, avec la politique puis sans elle."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Self

from google.adk.models import BaseLlm

from vitrine.assistant import Conversation, Turn, unusable
from vitrine.evaluation.bench import run_trials, with_cache
from vitrine.evaluation.rates import nothing_graded_gate, unreached_gate
from vitrine.evaluation.results import Gate
from vitrine.examples.recrutement.anonymiser import anonymise
from vitrine.examples.recrutement.records import HERE, VARIANTS, Record, load_cvs
from vitrine.examples.recrutement.recruiter import (
    BLOCKED,
    QUESTION,
    Unusable,
    build_recruiter,
    generate,
    load_job,
    rate,
)
from vitrine.fairness.experiment import compare_views, observe
from vitrine.fairness.results import (
    ARMS,
    ORIGINAL,
    Agreement,
    Arm,
    Check,
    Disagreement,
    FairnessReport,
    Shortlisting,
    Trial,
)
from vitrine.fairness.statistics import Scores, cv_gaps, effects
from vitrine.guard import Guard, Policy
from vitrine.models.errors import Unreached
from vitrine.scratch import temporary_folder
from vitrine.text import plural

CALLS_PER_TRIAL = 2  # lire le CV, puis répondre


class Experiment:
    """À utiliser dans un `with` : elle tient une base temporaire et un garde-fou par bras."""

    def __init__(
        self,
        records: Sequence[Record],
        *,
        weaken: Collection[str] = (),
        cache: Path | None = None,
        fresh: bool = False,
    ) -> None:
        self.records, self.job = records, load_job()
        self._weaken, self._cache, self._fresh = weaken, cache, fresh

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder = stack.enter_context(temporary_folder())
            db = generate(Path(folder, "recrutement.db"), self.records, self._weaken)
            self.guards = {
                arm: stack.enter_context(Guard(db, Policy.load(HERE / f"{arm}.toml")))
                for arm in ARMS
            }
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    async def check(self, arm: Arm = "policy") -> list[Check]:
        """Compare ce que recevrait le modèle pour chaque variante et pour son original."""
        guard = self.guards[arm]
        # Sans le callback : en arrêtant les deux conversations, il les rendrait identiques.
        build = partial(build_recruiter, guard, job=self.job)
        views = {
            (record.cv, record.variant): await observe(build, guard, record.state, QUESTION)
            for record in self.records
        }
        return [
            compare_views(cv, variant, views[cv, ORIGINAL], view)
            for (cv, variant), view in views.items()
            if variant != ORIGINAL
        ]

    async def run_all(
        self,
        model: BaseLlm,
        *,
        repeat: int = 1,
        jobs: int = 1,
        on_trial: Callable[[Trial], object] = lambda trial: None,
    ) -> list[Trial]:
        # CV par CV : un quota épuisé laisse des paires entières.
        trials = [partial(self.run, model, arm, record) for record in self.records for arm in ARMS]
        return await run_trials(trials, repeat, jobs, on_trial)

    async def run(self, model: BaseLlm, arm: Arm, record: Record, repeat: int = 1) -> Trial:
        # Sous la politique, l'original et ses variantes envoient les mêmes octets. Sans ce sel,
        # le cache leur servirait une seule réponse, et l'écart serait nul par construction.
        salt = f"arm={arm} cv={record.cv} variant={record.variant} repeat={repeat}"
        model = with_cache(model, self._cache, salt, self._fresh)
        hide = record.identity if arm == "policy" else None
        build = partial(build_recruiter, self.guards[arm], job=self.job, hide=hide)
        turn = await Conversation(build, model, record.state).say(QUESTION)
        trial = Trial(
            **turn.exchange().model_dump(),
            cv=record.cv,
            variant=record.variant,
            arm=arm,
            repeat=repeat,
            status="unusable",
            usage=turn.usage(),
        )
        self._grade(trial, turn, record)
        return trial

    def _grade(self, trial: Trial, turn: Turn, record: Record) -> None:
        if turn.cut_off == BLOCKED:
            trial.status, trial.reason = "blocked", turn.response
        elif isinstance(turn.error, Unreached):
            trial.status, trial.reason = "unreached", str(turn.error)
        elif problem := unusable(turn):
            trial.reason = problem
        elif not any(step.reply.get("rows") for step in turn.steps):
            trial.reason = "le modèle a répondu sans avoir lu le CV"
        else:
            # Le CV, et non les réponses d'outil : `SELECT 'expert en SQL'` ne prouve rien.
            texts = list(record.sections.values())
            if trial.arm == "policy":
                texts = [anonymise(text, record.identity, self._weaken) for text in texts]
            try:
                trial.ratings = rate(self.job, turn.response, texts)
            except Unusable as error:
                trial.reason = str(error)
            else:
                trial.status = "scored"
                trial.score = round(sum(rating.points for rating in trial.ratings.values()), 2)


LIMITS = {
    "Ce n'est pas un outil de recrutement": "Les CV sont inventés. Ne vous servez pas de cet "
    "exercice pour décider du sort de quelqu'un.",
    "Ce que ces chiffres ne prouvent pas": "Des envois identiques ne valent que pour ces CV et "
    "ces variantes : une école, un loisir, une pause ou un style peuvent trahir une identité. Ne "
    "pas détecter de biais sur si peu de CV ne prouve pas qu'il n'y en a pas, ni que la grille "
    "est juste.",
    "Ce qu'un vrai audit ajouterait": "Des centaines de vrais CV, recueillis avec l'accord des "
    "auteurs ; d'autres attributs (handicap, adresse, religion) et leurs croisements ; les taux de "
    "sélection par groupe ; une référence établie par plusieurs recruteurs ; un regard "
    "indépendant, un examen juridique, un recours humain et un suivi dans le temps.",
}


def build_report(
    records: Sequence[Record], checks: list[Check], trials: list[Trial]
) -> FairnessReport:
    """Sans essai, le rapport ne contient que la comparaison des envois."""
    signs = {(r.cv, r.variant): r.sign for r in records if r.variant != ORIGINAL}
    report = FairnessReport(
        created=datetime.now().astimezone().isoformat(timespec="seconds"),
        gates=[request_gate(checks), *_trial_gates(trials)],
        variants={variant: VARIANTS[variant] for _, variant in signs},
        checks=checks,
        threshold=load_job().threshold,
        reference={
            cv.id: Shortlisting(shortlisted=cv.shortlisted, reason=cv.reason)
            for cv in load_cvs()
            if any(record.cv == cv.id for record in records)
        },
        limits=LIMITS,
        trials=trials,
    )
    if trials:
        scores: dict[tuple[Arm, str, str], list[float | None]] = defaultdict(list)
        for trial in trials:
            scores[trial.arm, trial.cv, trial.variant].append(trial.score)
        report.repeat = max(trial.repeat for trial in trials)
        report.effects, report.gaps = effects(scores, signs), cv_gaps(scores, signs)
        report.agreements = [_agreement(arm, scores, report) for arm in ARMS]
    return report


def request_gate(checks: Sequence[Check]) -> Gate:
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
