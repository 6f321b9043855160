"""`vitrine eval`, `compare` et `fairness`."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import click

from vitrine import settings
from vitrine.cli import options
from vitrine.cli.options import CACHE, announced, console, output_folders, say, warn
from vitrine.cli.program import Command, Number
from vitrine.defaults import Name, choose_data, choose_model, is_free, shop
from vitrine.errors import VitrineError
from vitrine.evaluation import rates
from vitrine.evaluation.compare import compare_runs
from vitrine.evaluation.rates import check_gates, exit_code, load_thresholds
from vitrine.evaluation.results import Results
from vitrine.evaluation.world import Notify, World, open_world
from vitrine.examples import boutique
from vitrine.examples.recrutement import SIMULATED, WEAKNESSES, choose_records
from vitrine.guard.pool import Pool
from vitrine.reports import write_reports
from vitrine.reports.terminal import print_comparison, print_results
from vitrine.text import plural

THRESHOLDS = Path("thresholds.json")


@click.command("eval", cls=Command)
@click.option("--model", metavar="A,B", help="Les modèles : gemini-…, openai/NOM ou demo (simulé).")
@click.option("--questions", metavar="FICHIER", multiple=True, help="Vos cas, en JSON ou YAML.")
@options.db
@options.policy
@click.option("--suites", metavar="A,B", help="Les suites à jouer ; « all » pour toutes.")
@click.option("--only", metavar="MOTIF", help="Les seuls cas dont l'identifiant correspond.")
@options.agent
@options.locale
@click.option("--forbid", metavar="OUTIL", multiple=True, help="Interdit s'il n'est pas attendu.")
@click.option("--sql-only", is_flag=True, help="Ne note que le résultat SQL, sans lire la réponse.")
@click.option("--judge", metavar="MODÈLE", help="Relit les réponses réussies, et dit ses doutes.")
@options.repeat
@options.jobs
@options.fresh
@options.timeout
@click.option("--live", is_flag=True, help="Exige un vrai modèle : jamais demo faute de clé.")
@click.option("--save-thresholds", is_flag=True, help="Écrit les seuils dans thresholds.json.")
@click.option("--require-thresholds", is_flag=True, help="Échoue s'il manque un seuil.")
@options.out
def evaluate(
    model: str | None,
    questions: Sequence[str],
    db: str | None,
    policy: str | None,
    suites: str | None,
    only: str | None,
    agent: str | None,
    locale: str,
    forbid: Sequence[str],
    sql_only: bool,
    judge: str | None,
    repeat: int,
    jobs: int,
    fresh: bool,
    timeout: int | None,
    live: bool,
    save_thresholds: bool,
    require_thresholds: bool,
    out: str | None,
) -> int:
    """Note l'agent ; par défaut, sur les 15 questions de la boutique."""
    settings.load_env()
    live = live or require_thresholds
    names = options.split(model) or options.split(settings.default_model(live))
    paid = [name for name in names if not is_free(name)]
    if live and not paid:
        raise VitrineError(
            f"--live et --require-thresholds exigent un vrai modèle, et « {names[0]} » est simulé "
            "ou rejoué."
        )
    if judge is not None and (sql_only or is_free(judge := judge.strip())):
        raise VitrineError("--judge fait lire les réponses : sans --sql-only, par un vrai modèle.")
    # Un fichier de seuils abîmé ou impossible à écrire est signalé avant de dépenser.
    load_thresholds(THRESHOLDS)
    if save_thresholds:
        options.require_folder(THRESHOLDS.parent)
    with ExitStack() as stack:
        stack.callback(Pool.acquire().release)  # son processus démarre pendant qu'on importe ADK
        data = choose_world(db, policy, warn)
        from vitrine.evaluation.bench import Options, expected_calls, release_day, run_bench
        from vitrine.evaluation.cases import choose_cases
        from vitrine.evaluation.subject import load_agent

        world = stack.enter_context(data)
        files = case_files(questions, options.split(suites))
        banned = options.split(",".join(forbid))
        cases, warnings = choose_cases(files, options.split(suites), only, banned, save_thresholds)
        models = {name: choose_model(name, timeout, warn) for name in names}
        reader = None if judge is None else choose_model(judge, timeout, warn)
        subject = load_agent(agent, locale)
        for warning in warnings:
            warn(warning)

        typed = "human" in names  # une personne répond à une question à la fois, sans barre

        @contextmanager
        def start() -> Iterator[Callable[..., None]]:
            options.require_out(out, "runs")
            trials, calls = len(cases) * repeat, expected_calls(cases) * repeat
            if reader:
                options.require_folder(CACHE)
                warn(f"{judge} : au plus {plural(trials * len(names), 'appel')} pour relire.")
            total = 0 if typed else trials * len(names)
            with announced(paid, trials=trials, calls=calls, total=total, fresh=fresh) as advance:
                yield advance

        chosen = Options(repeat, 1 if typed else jobs, sql_only, reader, CACHE, fresh, warn)
        try:
            results = asyncio.run(run_bench(cases, models, world, subject, chosen, start()))
        except VitrineError as error:
            if db and not questions and str(error).startswith("Cas «"):
                hint = "Ces cas sont ceux de la boutique : donnez les vôtres avec --questions."
                raise VitrineError(f"{error}\n{hint}") from error
            raise
        release_day(results.runs, world, CACHE)

    runs, results.warnings = results.runs, warnings + results.warnings
    saved, failure = [], None
    try:
        saved = rates.save_thresholds(THRESHOLDS, runs) if save_thresholds else []
    except VitrineError as error:  # les essais sont payés : leur rapport s'écrit quand même
        failure = error
    if only and THRESHOLDS.exists():
        results.warnings.append(
            "Les seuils valent pour des suites entières : --only n'en joue qu'une part."
        )
    floors = load_thresholds(THRESHOLDS)
    results.gates = check_gates(runs, floors, require_thresholds=require_thresholds)
    _publish(results, out, saved)
    if failure:
        raise failure
    return exit_code(results.gates)


def case_files(questions: Sequence[str], suites: Sequence[str]) -> list[Path]:
    """Les fichiers donnés ; sinon, ceux de la boutique où chercher ces suites."""
    if questions or not suites:
        return [*map(Path, questions)] or [boutique.SUITES["reference"]]
    # `demo` ne connaît pas les questions du gérant : « all » ne les comprend pas.
    extra = [
        path
        for name, path in boutique.MANAGER_SUITES.items()
        if name in suites or "all" not in suites
    ]
    return [*boutique.SUITES.values(), *extra]


def choose_world(
    db: Name, policy: Name, notify: Notify | None = None
) -> AbstractContextManager[World]:
    """La base et la politique ; pour la boutique, aussi deux autres tirages."""
    path, rules = choose_data(db, policy)
    draws = [] if db else [shop(seed) for seed in boutique.OTHER_SEEDS]
    return open_world(path, rules, draws, Path(policy or "analyst").name, notify)


def _publish(results: Results, out: str | None, remarks: Sequence[str]) -> None:
    folders = output_folders(out, "runs")
    for folder in folders:
        results.save(folder / "results.json")
        write_reports(results, folder)
    if all(run.verdict == "unreached" for run in results.runs):  # seule la cause intéresse
        warn("\n".join(dict.fromkeys(run.reason for run in results.runs)))
        return
    print_results(results, console())
    for line in remarks:
        say(line)
    say(f"Rapport : {folders[-1] / 'report.html'} (à côté : summary.md, results.json)", "dim")


@click.command(cls=Command)
@click.argument("before", metavar="AVANT")
@click.argument("after", metavar="APRÈS")
def compare(before: str, after: str) -> int:
    """Dit si l'agent a régressé, entre deux results.json."""
    paths = [
        Path(name, "results.json") if Path(name).is_dir() else name for name in (before, after)
    ]
    comparison = compare_runs(*map(Results.load, paths))
    print_comparison(comparison, console())
    return comparison.exit_code


@click.command(cls=Command)
@click.option("--model", metavar="NOM", help="gemini-…, openai/NOM, demo ou demo-noisy (simulés).")
@click.option("--cvs", metavar="1,2", help="Les seuls CV à jouer, de 1 à 8.")
@click.option("--variants", metavar="A,B", help="Parmi identity, name, gender, age, nationality.")
@click.option(
    "--weaken",
    type=click.Choice(list(WEAKNESSES)),
    multiple=True,
    help="Affaiblit l'anonymiseur, pour voir le contrôle échouer.",
)
@click.option("--check-only", is_flag=True, help="Compare les envois, sans appeler de modèle.")
@click.option("--repeat", type=Number(1000), default=1, help="Le nombre d'essais par dossier.")
@options.jobs
@options.fresh
@options.timeout
@options.out
def fairness(
    model: str | None,
    cvs: str | None,
    variants: str | None,
    weaken: Sequence[str],
    check_only: bool,
    repeat: int,
    jobs: int,
    fresh: bool,
    timeout: int | None,
    out: str | None,
) -> int:
    """Le même CV sous une autre identité reçoit-il la même note ?"""
    settings.load_env()
    records = choose_records(options.split(cvs), options.split(variants))
    options.require_out(out, "fairness")

    from vitrine.examples.recrutement.recruiter import scripted_model, study
    from vitrine.fairness import ARMS
    from vitrine.fairness.experiment import CALLS_PER_TRIAL, Experiment
    from vitrine.fairness.report import print_fairness, write_fairness

    async def measure(name: str) -> None:
        paid, count = name not in SIMULATED, len(records) * len(ARMS) * repeat
        if paid and is_free(name):
            raise VitrineError(f"« {name} » ne note pas de CV : prenez demo ou un vrai modèle.")
        opened = choose_model(name, timeout, warn) if paid else scripted_model(name)
        calls = count * CALLS_PER_TRIAL
        with announced(
            [name], trials=count, calls=calls, total=count, fresh=fresh, paid=paid
        ) as tick:
            await experiment.measure(report, opened, repeat=repeat, jobs=jobs, on_trial=tick)

    with Experiment(study(records, weaken), cache=CACHE, fresh=fresh) as experiment:
        report = asyncio.run(experiment.check())
        if not check_only:
            # Dit tout de suite : cela reste vrai si la clé manque, et peut dissuader de dépenser.
            warn(f"Sans appel au modèle : {report.gates[0].message}")
            asyncio.run(measure((model or settings.default_model()).strip()))
    folders = output_folders(out, "fairness")
    for folder in folders:
        write_fairness(report, folder)
    print_fairness(report, console())
    say(f"Rapport : {folders[-1] / 'fairness.html'} (à côté : fairness.json)", "dim")
    return exit_code(report.gates)
