"""Le crochet par lequel le garde-fou d'un autre agent signale qu'il a dû intervenir."""

from typing import Any

RESCUE_KEY = "vitrine_rescue"


def report_rescue(context: Any, reason: str) -> None:
    """À appeler depuis un outil ou un callback ADK, avec son contexte.

    Si le reste du cas est juste, le verdict devient « réussi grâce au garde-fou ».
    """
    context.state[RESCUE_KEY] = reason
