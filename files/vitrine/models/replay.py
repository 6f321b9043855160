"""Le relais posé devant le modèle : il sert des réponses enregistrées, et note ce qui passe."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field

from google.adk.models import BaseLlm, LlmRequest, LlmResponse

from vitrine.models.errors import Unreached
from vitrine.models.scripted import ScriptedModel


class Stopped(Exception):
    """L'agent demande une réponse de plus, et on ne veut pas la payer."""


@dataclass
class Tape:
    """Ce que le relais doit servir pendant une phrase, et ce qu'il y a vu."""

    served: list[LlmResponse] = field(default_factory=list)
    may_call: Callable[[list[LlmResponse]], bool] = lambda replies: True
    requests: list[LlmRequest] = field(default_factory=list)
    replies: list[LlmResponse] = field(default_factory=list)  # celles du vrai modèle
    error: Exception | None = None


class ReplayModel(BaseLlm):
    """Sert d'abord `tape.served`, puis passe la main à `live` tant que `may_call` le permet.

    C'est un modèle et non un callback : les callbacks de l'agent tournent donc tous, comme en vrai.
    """

    live: BaseLlm
    tape: Tape

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        tape, rank = self.tape, len(self.tape.requests)
        tape.requests.append(llm_request)
        # ADK modifie les réponses qu'il reçoit : on ne lui donne que des copies.
        if rank < len(tape.served):
            yield tape.served[rank].model_copy(deep=True)
            return
        try:
            if not tape.may_call(tape.replies):
                raise Stopped
            replies = [reply async for reply in self.live.generate_content_async(llm_request)]
        except Exception as error:
            tape.error = error  # un callback de l'agent peut avaler l'exception
            raise
        tape.replies += replies
        for reply in replies:
            yield reply.model_copy(deep=True)


def _absent(request: LlmRequest) -> str:
    raise Unreached("Aucun modèle n'est branché.")


NO_MODEL = ScriptedModel(model="none", script=_absent)  # pour faire tourner l'agent sans dépenser
