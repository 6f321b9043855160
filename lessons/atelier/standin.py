"""Les doublures du modèle. ADK les reçoit de l'extérieur : le programme n'en sait rien."""

import json
import sys
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.models.registry import LLMRegistry
from google.genai import types

from vitrine.defaults import choose_model
from vitrine.models.scripted import OffScript, ScriptedModel

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_bytes())
NOTICES = {
    "demo": "Doublure : un script tient le rôle du modèle, et ne mesure rien.",
    "human": "Doublure : vous tenez le rôle du modèle.",
    "recorded": f"Doublure : les réponses de {RECORDED['model']}, enregistrées le "
    f"{RECORDED['date']} avec une autre instruction.",
}
UNKNOWN = [[{"text": "[doublure] Cette question n'a pas été enregistrée."}]]
Replies = list[list[dict[str, str]]]  # des répliques, faites de morceaux `sql` ou `text`


class Replayer(BaseLlm):
    """Rend à chaque question ses répliques, dans l'ordre, quoi que réponde l'outil."""

    model: str = "doublure"
    takes: dict[str, Replies]
    requests: list[LlmRequest] = []

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        self.requests.append(llm_request)
        replies, rank = UNKNOWN, 0
        for content in llm_request.contents:
            if content.role == "model":
                rank += 1
            elif question := content.parts[0].text:
                replies, rank = self.takes.get(question.strip(), UNKNOWN), 0
        parts = [
            types.Part.from_function_call(name="executer_sql", args={"requete": part["sql"]})
            if "sql" in part
            else types.Part(text=part["text"])
            for part in replies[min(rank, len(replies) - 1)]
        ]
        usage = types.GenerateContentResponseUsageMetadata()
        yield LlmResponse(content=types.Content(role="model", parts=parts), usage_metadata=usage)


def stand_in(name: str) -> BaseLlm:
    if name == "recorded":
        return Replayer(takes={take["question"]: take["replies"] for take in RECORDED["takes"]})
    model = choose_model(name)

    def script(request: LlmRequest) -> types.Part | str:
        if not isinstance(said := model.script(request), OffScript):
            return said
        # Ses suggestions contiennent des nombres : le contrôle des chiffres les retiendrait.
        print(said, "Avec --model human, c'est vous qui répondez.", sep="\n", file=sys.stderr)
        return "[simulé] Je ne sais pas répondre à cette question."

    return ScriptedModel(model=name, script=script)


@contextmanager
def instead(model: BaseLlm) -> Iterator[None]:
    """Quel que soit le nom de modèle qu'un agent demande à ADK, il reçoit celui-ci."""
    with patch.object(LLMRegistry, "new_llm", lambda name: model):
        yield
