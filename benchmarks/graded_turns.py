"""Le correcteur face à des tours étiquetés par un modèle : combien de verdicts faux ?

    python benchmarks/graded_turns.py tests/evaluation/graded_turns/*.jsonl

Chaque tour est rejoué par un modèle scripté, à travers le vrai agent et le vrai garde-fou.
"""

import asyncio
import json
import sys
from collections.abc import AsyncGenerator
from functools import partial
from pathlib import Path
from typing import Any

from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai import types

from vitrine.cli.evaluate import choose_dataset
from vitrine.evaluation.bench import Bench, run_trials
from vitrine.evaluation.cases import load_cases
from vitrine.evaluation.results import Run
from vitrine.examples import boutique
from vitrine.models.scripted import call

Graded = list[tuple[dict[str, Any], Run]]


class Steps(BaseLlm):
    """Une étape par appel : des requêtes envoyées ensemble (`sql`), ou la réponse (`say`)."""

    model: str = "scripted"
    steps: list[dict[str, Any]]

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        # Relancé, il s'en tient à sa dernière réponse.
        step = self.steps.pop(0) if self.steps[1:] else self.steps[0]
        parts = [types.Part(text=step["say"])] if "say" in step else []
        parts += [call("executer_sql", requete=sql) for sql in step.get("sql", [])]
        usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=0)
        yield LlmResponse(content=types.Content(role="model", parts=parts), usage_metadata=usage)


async def grade(bench: Bench, path: Path) -> Graded:
    cases = {case.id: case for case in load_cases(*boutique.SUITES.values())}
    turns = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    trials = [partial(bench.run, cases[t["case"]], Steps(steps=t["steps"])) for t in turns]
    runs = await run_trials(trials, repeat=1, jobs=4, on_done=None)
    return list(zip(turns, runs, strict=True))


def mistakes(graded: Graded) -> dict[str, tuple[list[str], int]]:
    """Pour chaque genre d'erreur, les tours qui la subissent, et ceux qui le pourraient."""
    right = {turn["id"]: run for turn, run in graded if turn["verdict"] != "failed"}
    wrong = {turn["id"]: run for turn, run in graded if turn["verdict"] == "failed"}
    passed = [name for name, run in wrong.items() if run.verdict != "failed"]
    return {
        "justes, mais échoués": ([n for n in right if right[n].verdict == "failed"], len(right)),
        "justes, mais à relire": ([name for name in right if right[name].review], len(right)),
        "faux, mais réussis": (passed, len(wrong)),
        "faux, réussis sans marque": ([n for n in passed if not wrong[n].review], len(wrong)),
    }


if __name__ == "__main__":
    with Bench(choose_dataset(None, None)) as bench:
        for file in sys.argv[1:]:
            print(file)
            for label, (names, total) in mistakes(asyncio.run(grade(bench, Path(file)))).items():
                print(f"  {label} : {len(names)}/{total}  {' '.join(names)}")
