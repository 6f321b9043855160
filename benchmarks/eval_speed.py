"""Le coût de `python evaluer.py`, en rapports mesurés côte à côte.

    python -m benchmarks.eval_speed

Le « modèle » est un faux fournisseur local qui répond en 200 ms : on mesure Vitrine, pas lui.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.answers import right_answer
from tests.loopback import Loopback, Request, delay

EVALUER = str(Path(__file__).parents[1] / "evaluer.py")
LATENCY = 0.2
IMPORT = "from google.adk.agents import LlmAgent; from google.adk.runners import Runner"


def process_seconds(*arguments: str) -> float:
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start


def run_seconds(jobs: int) -> float:
    """La durée de 75 essais, vue du fournisseur : du premier appel à la dernière réponse."""
    arrivals = []

    def answer(request: Request) -> object:
        arrivals.append(time.perf_counter())
        return delay(LATENCY, right_answer(request))

    with Loopback(answer) as server:
        os.environ.update(server.env)
        process_seconds(EVALUER, "--model", "gemini-local", "--repeat", "5", "--jobs", str(jobs))
    assert len(arrivals) == 5 * 26  # deux appels par question, un par piège
    return arrivals[-1] + LATENCY - arrivals[0]


def main() -> None:
    pairs = [
        (process_seconds(EVALUER, "--model", "demo"), process_seconds("-c", IMPORT))
        for _ in range(9)
    ]
    full, bare = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"evaluer.py sans clé : {full:.2f} s ; import d'ADK : {bare:.2f} s")
    print(f"  rapport {full / bare:.2f}")
    serial, parallel = run_seconds(1), statistics.median(run_seconds(8) for _ in range(3))
    print(f"75 essais : {serial:.1f} s avec --jobs 1 ; {parallel:.1f} s avec --jobs 8")
    print(f"  rapport {serial / parallel:.2f}")


if __name__ == "__main__":
    main()
