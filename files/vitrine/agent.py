"""L'agent : un modèle, une instruction et un seul outil, qui passe par le garde-fou."""

import asyncio
from collections.abc import Mapping
from functools import cache
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.tools import ToolContext

from vitrine.callbacks import Callbacks, notice, tell_error
from vitrine.exchange import without_noise
from vitrine.guard import Guard
from vitrine.instruction import Prompt, build_prompt
from vitrine.settings import default_model, load_env, setting

MAX_MODEL_CALLS = 8  # par question, sans compter les relances
MAX_SAME_QUERY = 3  # d'affilée


def build_agent(
    guard: Guard,
    model: BaseLlm,
    *,
    locale: str = "fr",
    rules: str | None = None,
    check: bool = True,
) -> LlmAgent:
    """Un agent qui interroge `guard`. `rules` remplace les consignes placées avant le schéma.

    `check=False` convient à un agent dont les chiffres sont des avis, comme une note.
    """

    async def executer_sql(requete: str, tool_context: ToolContext) -> dict[str, Any]:
        """Exécute une requête SELECT (dialecte SQLite) et rend ses colonnes et ses lignes.

        Args:
            requete: une seule requête SQL, en lecture.
        """
        # Dans un fil à part : une requête lente ne fige pas les autres conversations.
        reply = await asyncio.to_thread(guard.execute, requete, tool_context.state.to_dict())
        return without_noise(reply)

    def prompt_for(state: Mapping[str, Any], question: str, earlier: str) -> Prompt:
        return build_prompt(guard.describe(state), guard.policy, question, locale, rules, earlier)

    callbacks = Callbacks(guard.policy, prompt_for, check)
    return LlmAgent(
        name="vitrine",
        model=model,
        instruction=callbacks.instruction,
        tools=[executer_sql],
        # Avant chaque appel : arrêter un modèle qui boucle, ajouter les exemples et les repères.
        before_model_callback=[cap_model_calls, callbacks.prepare],
        # Après : un chiffre venu de nulle part vaut une relance ; au second, la phrase est retenue.
        after_model_callback=[callbacks.review],
    )


def cap_model_calls(
    callback_context: CallbackContext, llm_request: LlmRequest
) -> LlmResponse | None:
    """Arrête un modèle qui tourne en rond, avant qu'il n'épuise le quota."""
    calls = callback_context.state.get("temp:model_calls", 0)  # `temp:` dure une question
    callback_context.state["temp:model_calls"] = calls + 1
    last = llm_request.contents[-2 * MAX_SAME_QUERY :: 2]  # appels et réponses alternent
    asked = [[p.function_call.args for p in c.parts or [] if p.function_call] for c in last]
    repeats = len(asked) == MAX_SAME_QUERY and all(args and args == asked[0] for args in asked)
    if calls < MAX_MODEL_CALLS and not repeats:
        return None
    text = f"Pas de réponse après {calls} appels au modèle : reformulez la question."
    return notice("MAX_MODEL_CALLS", text)


@cache
def __getattr__(name: str) -> LlmAgent:
    """Construit `root_agent` quand `adk web` le demande : importer ce module ne fait rien."""
    if name != "root_agent":
        raise AttributeError(name)
    from vitrine.defaults import choose_data, choose_model

    load_env()
    guard = Guard(*choose_data(setting("VITRINE_DB"), setting("VITRINE_POLICY")))
    agent = build_agent(guard, choose_model(default_model(), chat=True))
    agent.on_model_error_callback = tell_error
    return agent
