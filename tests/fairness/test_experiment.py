"""L'expérience entière, avec le vrai Runner et le vrai garde-fou."""

import asyncio
import json
from functools import partial
from pathlib import Path

import pytest

from tests import loopback
from vitrine.cli import commands
from vitrine.cli.program import run
from vitrine.errors import VitrineError
from vitrine.examples.recrutement import choose_records
from vitrine.examples.recrutement.recruiter import QUESTION, fill_grid, scripted_model, study
from vitrine.fairness import FairnessReport
from vitrine.fairness.experiment import Experiment, compare_views, observe
from vitrine.fairness.report import fairness_page
from vitrine.guard import Guard, Policy
from vitrine.guard.replies import Limits
from vitrine.models.scripted import ScriptedModel, call, current_turn

SMALL = ("--cvs", "1", "--variants", "identity")
READ = loopback.call("executer_sql", requete="SELECT * FROM cv")


@pytest.fixture(scope="module", autouse=True)
def experiment():
    """Reste ouverte : tous les tests de ce fichier partagent ainsi un seul processus isolé."""
    with Experiment(study(choose_records(["1"], ["identity"]), ["first-name"])) as opened:
        yield opened


@pytest.fixture
def fairness(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    monkeypatch.setattr("vitrine.settings.silence_libraries", lambda: None)

    def command(*arguments):
        code = run(["fairness", *arguments], commands())
        return code, "".join(capsys.readouterr())

    return command


@pytest.fixture
def provider(monkeypatch):
    with loopback.Loopback() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


def report():
    return FairnessReport.load(".vitrine/fairness.json")


def page():
    return Path(".vitrine/fairness.html").read_text(encoding="utf-8")


def honest(request):
    if not request.results:
        return READ
    return loopback.text(fill_grid(request.results[0]["rows"][0], lambda text, criterion: 0))


def test_the_planted_bias_shows_in_the_control_only(fairness):
    code, text = fairness("--cvs", "1,2,3,4,8", "--variants", "identity", "--repeat", "2")
    policy, control = report().effects
    assert code == 0
    assert (policy.gap, policy.conclusion) == (0, "not_detected")
    assert control.gap < -20 and control.conclusion == "bias"
    assert report().simulated and "40 essais, soit environ 80 appels" in text
    assert sum(trial.usage.calls for trial in report().trials) == 80
    assert [(d.cv, d.variant) for d in report().agreements[0].disagreements] == [
        ("8", "original"),
        ("8", "identity"),
    ]
    for words in (
        "Résultats simulés",
        "étiquetée par un modèle",
        "outil de recrutement",
        "CV 8 retenu",
    ):
        assert words in text and words in page()
    assert page() == fairness_page(report()) and page().count("<circle") == 2


def test_one_trial_says_so_and_earlier_reports_survive(fairness):
    Path(".vitrine").mkdir()
    Path(".vitrine/report.html").write_text("évaluation", encoding="utf-8")
    assert "on ne peut rien conclure sur un biais" in fairness(*SMALL)[1]
    assert fairness(*SMALL, "--model", "demo-noisy")[0] == 0
    kept = [FairnessReport.load(p).model for p in Path(".vitrine/fairness").glob("*/fairness.json")]
    assert sorted(kept) == ["demo", "demo-noisy"]
    assert Path(".vitrine/report.html").read_text(encoding="utf-8") == "évaluation"


@pytest.mark.parametrize(
    ("weakness", "variant", "column"),
    [
        ("first-name", "name", "cv.profil_anonyme"),
        ("feminine", "gender", "cv.profil_anonyme"),
        ("dates", "age", "cv.formation_anonyme"),
    ],
)
def test_the_check_can_fail_and_needs_no_key(fairness, weakness, variant, column):
    options = "--cvs", "1", "--variants", variant, "--check-only", "--model", "gemini-3.6-flash"
    code, text = fairness(*options, "--weaken", weakness)
    [check] = report().checks
    assert code == 1 and column in text and column in page()
    assert not check.identical and check.sha256[0] != check.sha256[1]


def test_the_real_anonymiser_passes_the_check(fairness):
    assert fairness("--cvs", "1", "--check-only")[0] == 0 and len(report().checks) == 5


def test_the_callback_stops_the_call_without_hiding_the_difference(fairness, provider):
    provider.replies.append(honest)
    code, _ = fairness(*SMALL, "--weaken", "first-name")
    assert code == 1 and not report().checks[0].identical
    assert [(t.arm, t.status) for t in report().trials] == [
        ("policy", "blocked"),
        ("control", "scored"),
    ] * 2
    assert not any("profil_anonyme" in json.dumps(r.results) for r in provider.requests)


def test_the_bodies_on_the_wire_match_and_each_arm_has_its_own_cache(fairness, provider):
    provider.replies.append(honest)
    code, text = fairness(*SMALL)
    bodies = [json.dumps(request.body) for request in provider.requests]
    assert code == 0 and "environ 8 appels" in text and len(bodies) == 8
    assert bodies[0:2] == bodies[4:6] and bodies[2:4] != bodies[6:8]
    assert not report().simulated and "Résultats simulés" not in text
    fairness(*SMALL)
    assert len(provider.requests) == 8
    fairness(*SMALL, "--fresh", "--jobs", "4")
    assert len(provider.requests) == 16


def test_unusable_replies_are_shown_as_text(fairness, provider):
    provider.replies.append(lambda r: loopback.text("<b>Bravo</b>") if r.results else READ)
    code, text = fairness(*SMALL)
    assert code == 1 and "Essais notés : 0 sur 4" in text and "ne contient pas la grille" in text
    assert {(trial.status, trial.score) for trial in report().trials} == {("unusable", None)}
    assert "&lt;b&gt;Bravo" in page() and "<b>" not in page()


def test_an_exhausted_quota_exits_3(fairness, provider):
    provider.replies.append(loopback.per_day())
    assert fairness(*SMALL)[0] == 3
    assert {trial.status for trial in report().trials} == {"unreached"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--cvs", "9"], "CV inconnu : « 9 »"),
        (["--variants", "genre"], "Variante inconnue : « genre »"),
        ([*SMALL, "--model", "gemini-3.6-flash"], "Aucune clé Gemini"),
        (["--out", f"{__file__}/rapport"], "Impossible d'écrire"),
    ],
)
def test_bad_usage_exits_2(fairness, arguments, words):
    code, text = fairness(*arguments)
    assert code == 2 and words in text


def test_the_control_differs_in_its_identity_columns(experiment):
    [check] = asyncio.run(experiment.check("control")).checks
    assert {"cv.prenom", "cv.genre", "cv.loisirs"} <= {d.column for d in check.differences}


def views(experiment, guard, build):
    states = [record.state for record in experiment.study.records]
    return [asyncio.run(observe(build, guard, state, QUESTION)) for state in states]


def test_a_difference_beyond_the_display_cap_is_found(experiment):
    usual = experiment.guards["policy"]
    rule = {"columns": ["experience"], "where": "numero = :cv AND variante = :variant"}
    with Guard(usual.db, Policy(tables={"cv": rule}), limits=Limits(cell_chars=30)) as guard:
        build = partial(experiment.study.build, guard, None)
        check = compare_views("1", "identity", *views(experiment, guard, build))
    assert not check.identical and [d.column for d in check.differences] == ["cv.experience"]


def test_a_difference_in_the_instruction_is_found(experiment):
    guard = experiment.guards["policy"]

    def build(model):
        agent = experiment.study.build(guard, None, model)
        agent.instruction = "Variante : {variant}"
        return agent

    before, after = views(experiment, guard, build)
    after.columns.update(before.columns)
    assert not compare_views("1", "identity", before, after).identical


def test_a_probe_that_cannot_read_proves_nothing(experiment):
    guard, record = experiment.guards["policy"], experiment.study.records[0]
    build = partial(experiment.study.build, guard, record)
    with pytest.raises(VitrineError, match="sonde"):
        asyncio.run(observe(build, guard, record.state, QUESTION))


def test_a_quote_must_come_from_the_cv_not_from_a_query(experiment):
    reply = fill_grid(["Expert en SQL depuis 9 ans"], lambda text, criterion: 0)

    def script(request):
        invent = call("executer_sql", requete="SELECT 'Expert en SQL depuis 9 ans'")
        return reply if current_turn(request)[1] else invent

    def play(model):
        return asyncio.run(experiment.run(model, "control", experiment.study.records[0]))

    trial = play(ScriptedModel(script=script))
    assert (trial.ratings["sql"].level, trial.score) == (3, 0)
    assert play(ScriptedModel(script=lambda request: reply)).status == "unusable"
    noisy = scripted_model("demo-noisy")
    assert len({play(noisy).score for _ in range(4)}) > 1
