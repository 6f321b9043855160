"""L'agent : un modèle, une instruction et un seul outil, qui passe par le garde-fou."""

import asyncio
from functools import cache
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.tools import ToolContext
from google.genai import types

from vitrine.errors import VitrineError
from vitrine.guard import Guard
from vitrine.instruction import Prompt, build_prompt
from vitrine.instruction.turns import Nudge, text_of, with_prompt
from vitrine.models.scripted import reply_of
from vitrine.settings import default_model, load_env, setting

MAX_MODEL_CALLS = 8  # par question
MAX_SAME_QUERY = 3  # d'affilée


def build_agent(
    guard: Guard, model: BaseLlm, *, locale: str = "fr", rules: str | None = None
) -> LlmAgent:
    """Un agent qui interroge `guard`. `rules` remplace les consignes placées avant le schéma."""

    async def executer_sql(requete: str, tool_context: ToolContext) -> dict[str, Any]:
        """Exécute une requête SELECT (dialecte SQLite) et rend ses colonnes et ses lignes.

        Args:
            requete: une seule requête SQL, en lecture.
        """
        # Dans un fil à part : une requête lente ne fige pas les autres conversations.
        return await asyncio.to_thread(guard.execute, requete, tool_context.state.to_dict())

    def prompt_for(context: ReadonlyContext) -> Prompt:
        tables, question = guard.describe(context.state), text_of(context.user_content)
        earlier = " ".join(text_of(event.content) for event in context.session.events)
        return build_prompt(tables, guard.policy, question, locale, rules, earlier)

    # Une fonction plutôt qu'un texte : ADK prendrait les {accolades} d'un texte pour des variables.
    async def instruction(context: ReadonlyContext) -> str:
        return (await asyncio.to_thread(prompt_for, context)).instruction

    async def add_help(callback_context: CallbackContext, llm_request: LlmRequest) -> None:
        """Ajoute à l'envoi les exemples de la politique et les repères de la question."""
        prompt = await asyncio.to_thread(prompt_for, callback_context)
        llm_request.contents = with_prompt(llm_request.contents, prompt)

    nudge = Nudge()
    return LlmAgent(
        name="vitrine",
        model=model,
        instruction=instruction,
        tools=[executer_sql],
        before_model_callback=[cap_model_calls, add_help, nudge.watch],
        after_model_callback=nudge.insist,
    )


def cap_model_calls(
    callback_context: CallbackContext, llm_request: LlmRequest
) -> LlmResponse | None:
    """Arrête un modèle qui tourne en rond, avant qu'il n'épuise le quota."""
    calls = callback_context.state.get("temp:model_calls", 0) + 1  # `temp:` dure une question
    callback_context.state["temp:model_calls"] = calls
    if calls <= MAX_MODEL_CALLS and not _repeats_itself(llm_request):
        return None
    text = f"Pas de réponse après {calls - 1} appels au modèle : reformulez la question."
    content = types.Content(role="model", parts=[types.Part(text=text)])
    return LlmResponse(content=content, error_code="MAX_MODEL_CALLS")


def _repeats_itself(request: LlmRequest) -> bool:
    """Vrai si la conversation finit par le même appel, encore et encore."""
    last = request.contents[-2 * MAX_SAME_QUERY :: 2]  # appels et réponses de l'outil alternent
    asked = [[p.function_call.args for p in c.parts or [] if p.function_call] for c in last]
    return len(asked) == MAX_SAME_QUERY and all(args and args == asked[0] for args in asked)


@cache
def __getattr__(name: str) -> LlmAgent:
    """Construit `root_agent` quand `adk web` le demande : importer ce module ne fait rien."""
    if name != "root_agent":
        raise AttributeError(name)
    from vitrine.defaults import choose_data, choose_model

    load_env()
    guard = Guard(*choose_data(setting("VITRINE_DB"), setting("VITRINE_POLICY")))
    agent = build_agent(guard, choose_model(default_model(), chat=True))

    def explain_missing_state(callback_context: CallbackContext) -> types.Content | None:
        try:
            guard.describe(callback_context.state.to_dict())
        except VitrineError as error:
            return reply_of(str(error)).content
        return None

    # Dans `adk web`, une exception ne laisse qu'une trace : nos erreurs deviennent une réponse.
    agent.before_agent_callback = explain_missing_state
    agent.on_model_error_callback = lambda callback_context, llm_request, error: (
        reply_of(str(error)) if isinstance(error, VitrineError) else None
    )
    return agent
