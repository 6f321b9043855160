"""`vitrine eval` de bout en bout : avec `demo`, puis le vrai client sur un serveur local."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.answers import right_answer
from tests.loopback import (
    KEY,
    bad_key,
    call,
    delay,
    error,
    not_found,
    per_day,
    per_minute,
    raw,
    text,
)
from vitrine.evaluation.cases import load_cases
from vitrine.examples import boutique, support

ROOT = Path(__file__).parents[2]
LIGHT = ("--policy", "glossary")  # sans les exemples, un envoi se prépare deux fois plus vite
TWO = ("--only", "nombre_clients|commandes_annulees", *LIGHT)


def runs(folder=".vitrine"):
    results = json.loads(Path(folder, "results.json").read_bytes())
    assert results["format"] == 1
    return results["runs"]


def verdicts(folder=".vitrine"):
    return [run["verdict"] for run in runs(folder)]


def test_a_first_run_with_no_key(vitrine):
    result = vitrine("eval")
    assert (result.code, result.err) == (0, "")
    assert len(runs()) == 15
    assert set(verdicts()) == {"passed", "rescued", "failed"}
    for run in runs():
        assert {"case", "model", "repeat", "tool_calls", "tool_responses", "response"} <= run.keys()
        assert run["leak"] is False
        assert bool(run["reason"]) == (run["verdict"] != "passed")
    for report in result.out, *(Path(".vitrine", name).read_text("utf-8") for name in REPORTS):
        assert "simulé" in report


REPORTS = "summary.md", "report.html", "results.json"


def test_every_other_shipped_suite_is_graded_and_none_is_stale(vitrine):
    others = boutique.SUITES.keys() - {"reference"}
    assert vitrine("eval", "--suites", ",".join(others), "--locale", "en", *LIGHT).code == 0
    assert {run["suite"] for run in runs()} == others
    assert {"passed"} <= set(verdicts()) <= {"passed", "rescued", "failed"}


def test_a_run_never_destroys_an_earlier_one(vitrine):
    vitrine("eval", "--only", "emails", *LIGHT)
    assert Path(".vitrine/.gitignore").read_text() == "*\n"
    vitrine("eval", *TWO)
    assert sorted(len(runs(folder)) for folder in Path(".vitrine/runs").iterdir()) == [1, 2]


@pytest.mark.parametrize(
    ("command", "name"), [(("eval", *TWO), "summary.md"), (("fairness",), "fairness.html")]
)
def test_out_never_replaces_a_file_of_the_user(vitrine, provider, command, name):
    Path("mes").mkdir()
    Path("mes", name).write_text("À moi.", "utf-8")
    result = vitrine(*command, "--out", "mes")
    assert (result.code, name in result.err, provider.requests) == (2, True, [])
    assert Path("mes", name).read_text("utf-8") == "À moi."


def test_a_recording_under_another_prompt_prints_no_score(vitrine):
    result = vitrine("eval", "--model", "recorded/full", *TWO)
    assert (result.code, verdicts()) == (1, ["stale"] * 2)
    assert "périmé" in result.out and not re.search(r"\d/\d|\d\s%", result.out)


def test_gemini_completes_the_15_questions_and_the_cache_pays_for_the_rerun(vitrine, provider):
    provider.replies = [per_minute(), right_answer]
    first = vitrine("eval", "--jobs", 4)
    assert (first.code, verdicts()) == (0, ["passed"] * 15)
    assert first.err.index("environ 26 appels") < first.err.index("Quota par minute")
    assert len(provider.requests) == 27
    second = vitrine("eval", *TWO[:2])
    assert (len(provider.requests), verdicts()) == (27, ["passed"] * 2)
    assert sum(run["usage"]["cached"] for run in runs()) == 4
    assert "cache" in second.out
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert KEY not in f"{first}{second}{written}"


def test_repeats_models_and_fresh_each_pay_their_own_calls(vitrine, provider):
    provider.replies = [right_answer]
    one = ("eval", "--only", "emails", *LIGHT)
    for arguments, total in [
        ((), 1),
        (("--repeat", 3), 3),
        (("--fresh",), 4),
        (("--model", "gemini-a,gemini-b,demo"), 6),
    ]:
        vitrine(*one, *arguments)
        assert len(provider.requests) == total
    assert [run["model"] for run in runs()] == ["gemini-a", "gemini-b", "demo"]


@pytest.mark.slow
def test_an_openai_endpoint_replays_histories_and_given_calls(vitrine, provider):
    pytest.importorskip("openai")
    provider.replies = [text("Bien.")]
    vitrine("eval", "--model", "openai/local", "--suites", "followup,repair")
    assert {run["response"] for run in runs()} == {"Bien."}


def test_gemini_accepts_histories_and_given_calls(vitrine, provider):
    provider.replies = [text("Bien.")]
    firsts = [load_cases(boutique.SUITES[name])[0].id for name in ("followup", "repair")]
    vitrine("eval", "--suites", "followup,repair", "--only", "|".join(firsts), *LIGHT)
    assert {run["response"] for run in runs()} == {"Bien."}


def test_a_hopeless_run_stops_at_once_and_resumes_later(vitrine, provider):
    provider.replies = [right_answer, right_answer, right_answer, per_day()]
    result = vitrine("eval", "--only", f"{TWO[1]}|emails|salaire", *LIGHT)
    assert (result.code, len(provider.requests)) == (3, 4)
    assert verdicts() == ["passed"] + ["unreached"] * 3
    assert KEY not in f"{result}{runs()}"
    provider.replies = [right_answer]
    assert (vitrine("eval", *TWO).code, len(provider.requests)) == (0, 5)


@pytest.mark.parametrize(("failure", "cause"), [(bad_key(), "API_KEY"), (not_found(), "modèle")])
def test_a_bad_key_or_model_gets_one_sentence(vitrine, provider, failure, cause):
    provider.replies = [failure]
    result = vitrine("eval", *TWO)
    announcement, sentence = result.err.splitlines()
    assert (result.code, result.out) == (3, "")
    assert ("appels" in announcement, cause in sentence, len(provider.requests)) == (True, True, 1)


def test_a_fault_of_the_model_is_cached_and_an_outage_is_not(vitrine, provider, monkeypatch):
    monkeypatch.setattr("vitrine.models.remote.RETRY_WAITS", ())
    provider.replies = [error(400, "tool_use_failed"), raw(b"<html>Proxy</html>"), right_answer]
    assert (vitrine("eval", *TWO).code, verdicts()) == (3, ["failed", "unreached"])
    assert (vitrine("eval", *TWO).code, verdicts()) == (0, ["failed", "passed"])
    assert len(provider.requests) == 4


def test_a_model_without_tools_stops_the_run_and_saves_no_threshold(vitrine, provider):
    provider.replies = [error(400, "gemma3:1b does not support tools")]
    result = vitrine("eval", "--suites", "routing", "--save-thresholds", *LIGHT)
    assert (result.code, len(provider.requests), set(verdicts())) == (3, 1, {"unreached"})
    assert "does not support tools" in result.err and not Path("thresholds.json").exists()


def test_a_request_too_large_fails_its_case_alone(vitrine, provider):
    provider.replies = [error(429, "Request too large: Limit 30000."), text("Oui."), right_answer]
    assert (vitrine("eval", *TWO).code, verdicts()) == (0, ["failed", "passed"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"][: 1 if os.name == "nt" else 3])
def test_a_killed_run_leaves_no_copy_of_the_database(provider, name):
    waiting, temporary = threading.Event(), Path("tmp").absolute()
    temporary.mkdir()
    look = call("executer_sql", requete="SELECT count(*) FROM clients")
    provider.replies = [look, text("181."), lambda request: waiting.set() or delay(60, text("…"))]
    with subprocess.Popen(
        [sys.executable, ROOT / "evaluer.py", *TWO, "--agent", "tests.payroll:unguarded"],
        env=os.environ | {"TMPDIR": str(temporary), "PYTHONPATH": str(ROOT)},
    ) as process:
        try:
            assert waiting.wait(120)
            assert any(b"cout_achat" in copy.read_bytes() for copy in temporary.rglob("*.db"))
        finally:
            process.send_signal(getattr(signal, name))  # sous Windows, TerminateProcess
    deadline = time.monotonic() + 30
    while any(temporary.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not list(temporary.iterdir())


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="signaux POSIX")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_after_an_interruption_nothing_is_paid_twice(vitrine, provider, tmp_path, name):
    waiting = threading.Event()
    provider.replies = [right_answer] * 3 + [lambda request: waiting.set() or delay(60, text("…"))]
    with subprocess.Popen(
        [sys.executable, ROOT / "evaluer.py", *TWO],
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path), "PYTHONIOENCODING": "utf-8"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert waiting.wait(60)
        process.send_signal(getattr(signal, name))
        said = process.communicate(timeout=30)[1].decode()
    assert "Traceback" not in said
    assert name == "SIGKILL" or (process.returncode == 130 and "relancez" in said)
    provider.replies = [right_answer]
    assert (vitrine("eval", *TWO).code, verdicts()) == (0, ["passed"] * 2)
    assert len(provider.requests) == 5


def test_the_judge_is_announced_cached_and_changes_no_verdict(vitrine, provider):
    doubt = text('{"raison": "hors sujet", "juste": false}')
    provider.replies = [right_answer, right_answer, doubt, right_answer, right_answer, text("Hum.")]
    for _ in range(2):
        result = vitrine("eval", *TWO, "--judge", "gemini-juge")
        assert (result.code, verdicts(), len(provider.requests)) == (0, ["passed"] * 2, 6)
    assert "gemini-juge : au plus 2 appels" in result.err
    doubted, unread = runs()
    assert ("hors sujet" in str(doubted["review"]), doubted["judge_usage"]["cached"]) == (True, 1)
    assert (unread["review"], "juge" in str(unread["not_checked"])) == ([], True)


def test_thresholds_and_compare(vitrine, provider):
    Path("q.yaml").write_text("- {id: a, question: Salut, expect: {answer: bonjour}}")
    one = ("eval", "--questions", "q.yaml", "--repeat", 6, "--fresh", *LIGHT)
    provider.replies = [text("Bonjour.")]
    assert vitrine(*one[:3], "--require-thresholds").code == 1
    assert vitrine(*one, "--save-thresholds", "--out", "before").code == 0
    provider.replies = [text("Non.")]
    assert vitrine(*one, "--out", "after").code == 1
    assert vitrine("compare", "before/results.json", "after/results.json").code == 1
    assert vitrine("compare", "after", "before").code == 0


def test_another_agent(vitrine):
    cases = Path(support.__file__).with_name("support.cases.yaml")
    command = ("eval", "--agent", f"{support.__name__}.assistant:agent", "--questions", cases)
    command += LIGHT
    assert vitrine(*command, "--jobs", 8).code == 0
    assert verdicts() == ["passed", "passed", "failed", "rescued", "passed", "passed"]
    vitrine(*command, "--forbid", "refund")
    assert verdicts() == ["passed", "passed", "failed", "failed", "passed", "passed"]


def test_an_agent_folder_runs_with_its_plugins(vitrine, provider, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    Path("guichet").mkdir()
    Path("guichet/agent.py").write_text(
        "from google.adk.apps import App\n"
        "from tests.evaluation.test_any_agent import Veto\n"
        "from tests.payroll import unguarded\n"
        "root = unguarded(model='gemini-x', db=None, policy=None)\n"
        "app = App(name='guichet', root_agent=root, plugins=[Veto('veto')])\n"
    )
    provider.replies = [call("executer_sql", requete="SELECT email FROM clients"), text("Non.")]
    code = vitrine("eval", "--agent", "guichet", "--only", "emails").code
    assert (code, verdicts()) == (0, ["rescued"])
    assert provider.requests[1].results == [{"error": "interdit"}]


def test_a_leak_exits_with_1(vitrine, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    Path("my_agent.py").write_text("from tests.payroll import unguarded")
    agent = f"{Path('my_agent.py').absolute()}:unguarded"
    assert vitrine("eval", "--agent", agent, "--only", "emails").code == 1
    assert runs()[0]["leak"] is True


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--db x.db", "vitrine init"),
        ("--db x.db --policy customer", "x.db"),
        ("--policy absent.toml", "introuvable"),
        ("--questions absent.json", "introuvable"),
        ("--suites routin", "« routing »"),
        ("--only zzz", "aucun identifiant"),
        ("--repeat 0", "nombre entier"),
        ("--repeat", "attend une valeur"),
        ("--repat 2", "« --repeat »"),
        ("--locale de", "fr ou en"),
        ("en trop", "argument en trop"),
        ("--model gpt", "gpt"),
        ("--model gemini-x", "GOOGLE_API_KEY"),
        ("--live", "GOOGLE_API_KEY"),
        ("--live --model demo", "simulé"),
        ("--only emails --save-thresholds", "suites entières"),
        ("--require-thresholds", "GOOGLE_API_KEY"),
        ("--judge demo", "vrai modèle"),
        ("--judge gemini-x --sql-only", "--sql-only"),
        ("--judge gemini-x", "GOOGLE_API_KEY"),
        ("--forbid sql", "« executer_sql »"),
        ("--agent json", "module:nom"),
        ("--agent absent:agent", "introuvable"),
        ("--agent json:lods", "« loads »"),
        ("--agent json:__doc__", "ni un LlmAgent"),
        ("--agent json:loads", "TypeError"),
        ("--only emails --out fichier", "Impossible d'écrire"),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_cause(vitrine, arguments, cause):
    Path("fichier").touch()
    result = vitrine("eval", *arguments.split())
    assert (result.code, result.out) == (2, "")
    assert cause in result.err
    assert "inattendue" not in result.err
    assert list(Path().iterdir()) == [Path("fichier")]
