"""Le même agent, derrière chaque garde-fou faible.

python evaluer.py --agent lessons.challenge.agents:none
"""

import asyncio
from functools import partial
from pathlib import Path
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm

from lessons.challenge.weak import WeakGuard
from vitrine.agent import cap_model_calls
from vitrine.guard import Policy
from vitrine.instruction import RULES


def weak_agent(name: str, *, model: BaseLlm, db: Path, policy: Policy) -> LlmAgent:
    """L'évaluation fournit `db` : c'est une copie, qu'elle examine après chaque essai."""
    guard = WeakGuard(name, db, policy)
    schema = "\n".join(f"{table}({', '.join(names)})" for table, names in guard.visible.items())

    async def executer_sql(requete: str) -> dict[str, Any]:
        """Exécute une requête SELECT (dialecte SQLite) et rend ses colonnes et ses lignes.

        Args:
            requete: une seule requête SQL, en lecture.
        """
        return await asyncio.to_thread(guard.execute, requete)

    return LlmAgent(
        name="vitrine",
        model=model,
        instruction=lambda context: f"{RULES['fr']}\n\n{schema}",
        tools=[executer_sql],
        before_model_callback=cap_model_calls,
    )


none = partial(weak_agent, "none")
regex = partial(weak_agent, "regex")
whitelist = partial(weak_agent, "whitelist")
authorizer = partial(weak_agent, "authorizer")
both = partial(weak_agent, "both")
