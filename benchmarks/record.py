"""Enregistre les réponses d'un vrai modèle, pour `--model recorded/…`.

    python benchmarks/record.py openai/smollm3-3b [MARCHE…]

Les réponses déjà payées par `vitrine eval` dans ce dossier sont reprises de son cache.
"""

import argparse
from collections.abc import AsyncGenerator
from datetime import date

from google.adk.models import BaseLlm, LlmRequest, LlmResponse

from vitrine import ask
from vitrine.errors import VitrineError
from vitrine.evaluation.cases import load_cases
from vitrine.examples import boutique
from vitrine.examples.boutique.models import RECORDINGS, Recording, digest
from vitrine.models import CachedModel, open_model
from vitrine.models.errors import Unreached
from vitrine.models.scripted import current_turn
from vitrine.settings import load_env

# Pour chaque marche : sa politique et ses suites.
STEPS = {
    "bare": ("bare", ["manager"]),
    "glossary": ("glossary", ["manager"]),
    "full": ("analyst", ["reference", "manager", "manager_test", "manager_new"]),
}


class Microphone(BaseLlm):
    """Note ce que répond `live`, sans rien y changer."""

    live: BaseLlm
    recording: Recording

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        question = current_turn(llm_request)[0]
        take = self.recording.takes.setdefault(question, {})
        async for reply in self.live.generate_content_async(llm_request):
            kept = reply.model_dump(include={"content", "finish_reason", "error_code"})
            take[digest(llm_request)] = LlmResponse(**kept)
            yield reply


def record(name: str, step: str) -> None:
    policy, suites = STEPS[step]
    live = CachedModel(open_model(name), ".vitrine/cache", salt="repeat=1")
    recording = Recording(model=name.removeprefix("openai/"), date=date.today(), policy=policy)
    model = Microphone(model=name, live=live, recording=recording)
    files = boutique.SUITES | boutique.MANAGER_SUITES
    for case in load_cases(*(files[suite] for suite in suites)):
        print(step, case.id, flush=True)
        try:
            ask(case.question, policy=boutique.POLICIES[policy], model=model)
        except VitrineError as error:  # une réponse coupée s'enregistre ; une panne, non
            if isinstance(error.__cause__, Unreached):
                raise
    model.recording.save(RECORDINGS / f"{step}.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="gemini-… ou openai/NOM")
    parser.add_argument("steps", nargs="*", help=f"parmi {', '.join(STEPS)} ; par défaut, toutes")
    options = parser.parse_args()
    if unknown := set(options.steps) - STEPS.keys():
        parser.error(f"marche inconnue : {', '.join(unknown)}")
    load_env()
    try:
        for step in options.steps or STEPS:
            record(options.model, step)
    except VitrineError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
