"""Le banc d'essai : tout vérifier avant le premier appel au modèle, puis lancer les essais."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from google.adk.models import BaseLlm

from vitrine.errors import VitrineError, suggest
from vitrine.evaluation.cases import Case, review_cases
from vitrine.evaluation.checks import Context
from vitrine.evaluation.evaluator import grade
from vitrine.evaluation.results import Results, Run, Setup
from vitrine.evaluation.subject import Subject, Transcript, play
from vitrine.evaluation.world import Notify, World
from vitrine.models import CachedModel
from vitrine.models.scripted import ScriptedModel
from vitrine.storage import write_atomic

Outcome = TypeVar("Outcome")
Progress = AbstractContextManager[Callable[[Run], object]]


@dataclass(frozen=True)
class Options:
    """Les options de `vitrine eval` qui règlent les essais."""

    repeat: int = 1
    jobs: int = 1
    sql_only: bool = False
    judge: BaseLlm | None = None
    cache: Path | None = None
    fresh: bool = False
    notify: Notify = lambda message: None


async def run_bench(
    cases: Sequence[Case],
    models: Mapping[str, BaseLlm],
    world: World,
    subject: Subject,
    options: Options,
    progress: Progress | None = None,
) -> Results:
    """Chaque modèle joue chaque cas. On n'entre dans `progress` qu'une fois tout vérifié."""
    paid = [name for name in models if _is_paid(models[name])] if options.cache else []
    keys = [_day_key(world, name, case.id) for name in paid for case in cases]
    day = _day_of(keys, options)
    worlds = [world.under(case.policy, day) for case in cases]
    warnings = await _prepare(cases, worlds, subject)
    for warning in warnings:
        options.notify(warning)
    judge = options.judge and with_cache(options.judge, options.cache, "judge", options.fresh)
    sent: dict[World, list[str]] = {}

    async def trial(case: Case, world: World, name: str, number: int) -> Run:
        model = with_cache(models[name], options.cache, f"repeat={number}", options.fresh)
        transcript = await play(case, model, world, subject)
        # Du réglage, on ne garde que les lignes de tous les envois : le reste tient à la question.
        if lines := _instruction(transcript, world):
            sent[world] = [line for line in sent.get(world, lines) if line in lines]
        context = Context(case, transcript, world, subject, options.sql_only)
        run = await grade(context, model, number, judge)
        return run.model_copy(update={"model": name})

    staged = list(zip(cases, worlds, strict=True))
    trials = [partial(trial, *stage, name) for name in models for stage in staged]
    # Les données qu'un module remet à zéro sont partagées : un essai à la fois.
    jobs = 1 if subject.reset or subject.snapshot else options.jobs
    with progress or nullcontext() as on_run:
        if options.cache and keys and any(w.guard.policy.today == day for w in worlds):
            _write_days(options.cache, _read_days(options.cache) | dict.fromkeys(keys, day))
        runs = await run_trials(trials, options.repeat, jobs, on_run)
    states = {world: case.state for case, world in staged}
    return Results(
        runs=_without_partial_scores(runs),
        created=datetime.now().astimezone().isoformat(timespec="seconds"),
        warnings=list(dict.fromkeys([*warnings, *(w for s in states for w in s.guard.warnings)])),
        sql_only=options.sql_only,
        judge=options.judge.model if options.judge else "",
        setups=[_setup(w, subject, state, sent.get(w, [])) for w, state in states.items()],
    )


async def run_trials(
    trials: Sequence[Callable[[int], Awaitable[Outcome]]],
    repeat: int,
    jobs: int,
    on_done: Callable[[Outcome], object] | None,
) -> list[Outcome]:
    """Joue chaque essai `repeat` fois, `jobs` à la fois. Il reçoit le numéro de sa répétition."""
    slots = asyncio.Semaphore(jobs)

    async def run_one(trial: Callable[[int], Awaitable[Outcome]], number: int) -> Outcome:
        async with slots:
            outcome = await trial(number)
        if on_done:
            on_done(outcome)
        return outcome

    # Tous passent une fois avant toute répétition : un quota épuisé les laisse à égalité.
    return await asyncio.gather(*(run_one(t, n) for n in range(1, repeat + 1) for t in trials))


def with_cache(model: BaseLlm, folder: Path | None, salt: str, fresh: bool) -> BaseLlm:
    """Seul un vrai modèle a des réponses qui valent d'être gardées."""
    if folder and _is_paid(model):
        return CachedModel(model, folder, salt=salt, fresh=fresh)
    return model


def expected_calls(cases: Sequence[Case]) -> int:
    """Une estimation : un appel au modèle par appel d'outil attendu, et un pour répondre."""
    return sum(1 + max(len(case.expect.calls or []), bool(case.sql)) for case in cases)


async def _prepare(cases: Sequence[Case], worlds: Sequence[World], subject: Subject) -> list[str]:
    """Lève une erreur si un cas est mal posé, et rend des avertissements s'il est fragile."""
    tools = None
    for case, world in zip(cases, worlds, strict=True):
        if missing := world.guard.policy.parameters - case.state.keys():
            raise VitrineError(
                f"Cas « {case.id} » : la politique a besoin de « {min(missing)} » dans « state »."
            )
        tools = await subject.tools(world) if tools is None else tools
        _check_names(case, tools)
        world.references(case)
    return review_cases(cases, [world.guard for world in worlds])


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


def _is_paid(model: BaseLlm) -> bool:
    return not isinstance(model, ScriptedModel) and not model.model.startswith("recorded/")


def _without_partial_scores(runs: list[Run]) -> list[Run]:
    """Un enregistrement périmé pour une question l'est pour sa suite : le reste ferait un score."""
    kept = {"verdict", "reason", "cause", "sql_ok", "withheld", "review"}
    lost = [run for run in runs if run.verdict == "stale" and not run.history]
    stale = {(run.model, run.suite): run.model_dump(include=kept) for run in lost}
    return [r if r.leak else r.model_copy(update=stale.get((r.model, r.suite))) for r in runs]


def _instruction(transcript: Transcript, world: World) -> list[str]:
    """Les lignes de l'instruction du premier envoi, puis les exemples qui l'accompagnaient."""
    for request in transcript.turn.tape.requests[:1]:
        earlier = [part for content in request.contents[:-1] for part in content.parts or []]
        said = "\n".join(part.text or "" for part in earlier)
        examples = [f"Exemple : {e.sql}" for e in world.guard.policy.examples if e.question in said]
        return "\n".join([str(request.config.system_instruction or ""), *examples]).split("\n")
    return []


def _setup(world: World, subject: Subject, state: Mapping[str, Any], lines: list[str]) -> Setup:
    guard, schema = world.guard, world.secrets.schema
    shown = {t.name: [column.name for column in t.columns] for t in guard.describe(state)}
    hidden = {t: [c for c in schema[t] if c not in shown.get(t, ())] for t in schema}
    return Setup(
        database=guard.db.name,
        policy=world.name,
        agent=subject.name,
        shown=shown,
        hidden={table: columns for table, columns in hidden.items() if columns},
        filtered=[table for table in shown if table in guard.row_filters],
        instruction="\n".join(lines),
    )


def release_day(runs: Sequence[Run], world: World, cache: Path) -> None:
    """Oublie le jour d'une évaluation finie, ou dont le modèle n'a jamais répondu."""
    if all(run.verdict != "unreached" for run in runs) or not any(run.usage.calls for run in runs):
        done = {_day_key(world, run.model, run.case) for run in runs}
        _write_days(cache, {key: day for key, day in _read_days(cache).items() if key not in done})


def _day_of(keys: Collection[str], options: Options) -> date:
    """Aujourd'hui, sauf pour reprendre une évaluation : la date fait partie de ses envois."""
    held = _read_days(options.cache) if options.cache and not options.fresh else {}
    day = min((held[key] for key in keys if key in held), default=date.today())
    if day != date.today():
        options.notify(
            f"Reprise d'une évaluation inachevée : pour le modèle, nous sommes toujours le "
            f"{day:%d/%m/%Y}, afin que le cache serve. --fresh repart d'aujourd'hui."
        )
    return day


def _day_key(world: World, model: str, case: str) -> str:
    return f"{world.guard.db.name} | {model} | {case}"


def _read_days(cache: Path) -> dict[str, date]:
    with suppress(OSError, ValueError, TypeError, AttributeError):  # absent ou abîmé
        stored = json.loads(Path(f"{cache}-days.json").read_bytes())
        return {key: date.fromisoformat(day) for key, day in stored.items()}
    return {}


def _write_days(cache: Path, days: dict[str, date]) -> None:
    file = Path(f"{cache}-days.json")
    with suppress(OSError, VitrineError):  # le cache dira lui-même que le dossier est fermé
        if days:
            write_atomic(file, json.dumps(days, default=str, indent=1, sort_keys=True))
        else:
            file.unlink(missing_ok=True)
