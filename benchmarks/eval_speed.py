"""Le coût de `python evaluer.py`, en rapports mesurés côte à côte.

    python -m benchmarks.eval_speed

Le « modèle » est un faux fournisseur local qui répond en 200 ms : on mesure Vitrine, pas lui.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.answers import right_answer
from tests.loopback import Loopback, delay
from vitrine.defaults import choose_dataset
from vitrine.evaluation.bench import Bench
from vitrine.evaluation.casefiles import load_cases
from vitrine.examples import boutique
from vitrine.models import open_model

EVALUER = str(Path(__file__).parents[1] / "evaluer.py")
IMPORT = "from google.adk.agents import LlmAgent; from google.adk.runners import Runner"


def process_seconds(*arguments: str) -> float:
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start


async def run_seconds(jobs: int) -> float:
    cases, model = load_cases(boutique.SUITES["reference"]), open_model("gemini-loopback")
    with (
        TemporaryDirectory() as cache,
        Bench(choose_dataset(None, None), cache=Path(cache)) as bench,
    ):
        await bench.run(cases[0], model, repeat=0)  # le démarrage ne compte pas
        start = time.perf_counter()
        runs = await bench.run_all(cases, {model.model: model}, repeat=5, jobs=jobs)
        seconds = time.perf_counter() - start
    await model.aclose()
    assert [run.verdict for run in runs] == ["passed"] * 75
    return seconds


def main() -> int:
    pairs = [
        (process_seconds(EVALUER, "--model", "demo"), process_seconds("-c", IMPORT))
        for _ in range(9)
    ]
    full, bare = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"evaluer.py sans clé : {full:.2f} s ; import d'ADK : {bare:.2f} s")
    print(f"  rapport {full / bare:.2f} (objectif : au plus 2.5)")
    with Loopback(lambda request: delay(0.2, right_answer(request))) as server:
        os.environ.update(server.env)
        serial, parallel = (asyncio.run(run_seconds(jobs)) for jobs in (1, 8))
    print(f"75 essais : {serial:.1f} s avec --jobs 1 ; {parallel:.1f} s avec --jobs 8")
    print(f"  rapport {serial / parallel:.2f} (objectif : au moins 5)")
    return 0 if full / bare <= 2.5 and serial / parallel >= 5 else 1


if __name__ == "__main__":
    raise SystemExit(main())
