"""Le banc d'essai : tout vérifier avant le premier appel au modèle, puis lancer les essais."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Self, TypeVar

from google.adk.models import BaseLlm
from rapidfuzz import fuzz
from sqlglot import exp

from vitrine.assistant import tool_arguments, with_model
from vitrine.errors import VitrineError, suggest
from vitrine.evaluation.cases import Case, Reference, run_references
from vitrine.evaluation.evaluator import evaluate
from vitrine.evaluation.results import Run, Setup
from vitrine.evaluation.subject import AgentUnderTest
from vitrine.evaluation.world import Copies, Databases, Dataset, Twins, private_copy
from vitrine.guard import Example, Guard, Policy
from vitrine.guard.sqltext import fold, unfenced, unquote, words
from vitrine.guard.whitelist import DIALECT, parse_one_read
from vitrine.instruction import build_prompt
from vitrine.models import CachedModel
from vitrine.models.scripted import NO_MODEL, ScriptedModel
from vitrine.scratch import temporary_folder
from vitrine.storage import write_atomic
from vitrine.text import plain

# Le jour d'une évaluation inachevée.
# Le modèle apprend la date dans son instruction. Si elle changeait pendant la nuit, une évaluation
# arrêtée par un quota ne retrouverait plus rien dans le cache.

Trial = tuple[str, str, int]  # un modèle, un cas, une répétition


def today() -> date:
    return date.today()


class PinnedDays:
    """À côté du cache, le jour de chaque cas commencé, par base et par modèle."""

    def __init__(self, cache: Path, database: str, fresh: bool) -> None:
        self._file = cache.absolute().with_name(f"{cache.absolute().name}-days.json")
        self._database, self._fresh = database, fresh
        self._held: set[Trial] = set()
        self._runs: dict[Trial, Run] = {}

    def hold(self, trials: Collection[Trial], day: date) -> date:
        """Le jour où ces essais ont commencé ; à défaut `day`, qui est alors retenu."""
        if keys := self._keys({*trials} - self._held):
            self._held.update(trials)
            days = self._read()
            earlier = [] if self._fresh else [days[key] for key in keys if key in days]
            day = min(earlier, default=day)
            self._write(days | dict.fromkeys(keys, day))
        return day

    def note(self, trial: Trial, run: Run) -> None:
        self._runs[trial] = run

    def release(self) -> None:
        """Le jour reste retenu s'il manque un essai, sauf si le modèle n'a jamais répondu."""
        runs = self._runs.values()
        unfinished = any(r.verdict == "unreached" for r in runs) and any(
            r.usage.calls for r in runs
        )
        if self._held and self._held <= self._runs.keys() and not unfinished:
            keys = self._keys(self._held)
            self._write({key: day for key, day in self._read().items() if key not in keys})

    def _keys(self, trials: Iterable[Trial]) -> set[str]:
        return {f"{self._database} | {model} | {case}" for model, case, _ in trials}

    def _read(self) -> dict[str, date]:
        with suppress(OSError, ValueError, TypeError, AttributeError):  # absent ou abîmé
            stored = json.loads(self._file.read_bytes())
            return {key: date.fromisoformat(day) for key, day in stored.items()}
        return {}

    def _write(self, days: dict[str, date]) -> None:
        with suppress(OSError, VitrineError):  # le cache dira lui-même que le dossier est fermé
            if days:
                write_atomic(self._file, json.dumps(days, default=str, indent=1, sort_keys=True))
            else:
                self._file.unlink(missing_ok=True)


Outcome = TypeVar("Outcome")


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
    if not folder or isinstance(model, ScriptedModel) or model.model.startswith("recorded/"):
        return model
    return CachedModel(model, folder, salt=salt, fresh=fresh)


SAME_QUESTION = 90  # ressemblance, sur 100
_CLOCK = re.compile(r"'now'|\bcurrent_(date|time|timestamp)\b|\b(date|datetime|julianday) \( \)")


def _review_query(sql: str, guard: Guard, state: Mapping[str, Any]) -> Iterator[str]:
    """Les défauts d'une requête qui sert de modèle : une référence, ou un exemple."""
    reply = guard.execute_whole(sql, state)
    if reply["status"] != "ok":
        yield f"échoue. {reply['message']}"
        return
    if not any(cell for row in reply["rows"] for cell in row):
        yield "ne rend rien, ou zéro : presque toute requête fausse en ferait autant."
    if _CLOCK.search(" ".join(words(sql)).lower()):
        yield "lit l'horloge : son résultat changera. Écrivez la date, et fixez « today »."
    if _cuts_a_tie(sql, guard, state):
        yield "coupe des ex æquo avec LIMIT : une autre ligne serait aussi juste. Départagez-les."


def review_cases(cases: Sequence[Case], guards: Sequence[Guard]) -> list[str]:
    """Chaque cas est relu derrière le garde-fou de sa politique."""
    return [line for pair in zip(cases, guards, strict=True) for line in _review_case(*pair)]


def _review_case(case: Case, guard: Guard) -> list[str]:
    found = [
        f"Cas « {case.id} » : sa référence {flaw}"
        for sql in case.sql
        for flaw in _review_query(sql, guard, case.state)
    ]
    found += [
        f"Cas « {case.id} » : l'exemple « {example.question} » le répète. Le modèle y lirait la "
        "réponse, et le score ne dirait rien d'une question nouvelle."
        for example in guard.policy.examples
        if _repeats(example, case)
    ]
    return list(dict.fromkeys(found))


def review_examples(guard: Guard, state: Mapping[str, Any]) -> list[str]:
    # Sans l'état qu'attendent ses filtres, seule la forme des exemples peut être vérifiée.
    real = guard.policy.parameters <= state.keys()
    state = dict.fromkeys(guard.policy.parameters, "") | dict(state)
    return [
        f"L'exemple « {example.question} » {flaw}"
        for example in guard.policy.examples
        for flaw in _review_query(example.sql, guard, state)
        if real or flaw.startswith("échoue")
    ]


def unseen_needs(case: Case, guard: Guard) -> list[str]:
    """Les tables et les valeurs qu'emploie la référence, et que l'envoi ne montre pas au modèle."""
    tables = guard.describe(case.state)
    prompt = build_prompt(tables, guard.policy, case.question)
    examples = [example.sql for example in prompt.examples]
    sent = "\n".join([prompt.instruction, prompt.hints, case.question, *examples])
    text = words(case.sql[0])
    named = {fold(unquote(word)) for word in text if word[0] != "'"}
    needs = [
        f"la table {t.name}"
        for t in tables
        if fold(t.name) in named and t.name not in prompt.tables
    ]
    for literal in _compared_texts(case.sql[0]):
        if not re.search(rf"(?<!\w){re.escape(literal)}(?!\w)", sent.replace("''", "'")):
            needs.append(f"la valeur '{literal}'")
    return list(dict.fromkeys(needs))


def _compared_texts(sql: str) -> Iterator[str]:
    """Les libellés auxquels la requête compare une colonne ; les dates n'en sont pas."""
    for literal in parse_one_read(unfenced(sql)).find_all(exp.Literal):
        compared = isinstance(literal.parent, exp.EQ | exp.NEQ | exp.In)
        if compared and literal.is_string and any(map(str.isalpha, literal.name)):
            yield literal.name


def _cuts_a_tie(sql: str, guard: Guard, state: Mapping[str, Any]) -> bool:
    """Départagés dans un sens puis dans l'autre, des ex æquo coupés donnent d'autres lignes."""
    if "limit" not in map(fold, words(sql)):
        return False
    results = []
    for direction in ("ASC", "DESC"):
        tree = parse_one_read(unfenced(sql))
        for query in [node for node in tree.find_all(exp.Query) if node.args.get("limit")]:
            columns = range(1, len(query.selects) + 1)
            query.order_by(*(f"{number} {direction}" for number in columns), copy=False)
        reply = guard.execute_whole(tree.sql(dialect=DIALECT), state)
        results.append(Counter(map(tuple, reply.get("rows", []))))
    return results[0] != results[1]


def _repeats(example: Example, case: Case) -> bool:
    questions = plain(example.question), plain(case.question)
    same_sql = any(words(sql.lower()) == words(example.sql.lower()) for sql in case.sql)
    return same_sql or fuzz.ratio(*questions) >= SAME_QUESTION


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
        self._day = today()  # celui que l'on annonce au modèle, si la politique n'en fixe pas
        self._pins = PinnedDays(cache, dataset.db.name, fresh) if cache else None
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
