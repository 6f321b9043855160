"""Placer les exemples et les repères dans la conversation envoyée. La session ne les garde pas."""

from functools import lru_cache

from google.adk.models import LlmRequest
from google.genai import types

from vitrine.instruction import Prompt
from vitrine.instruction.schema import PHRASES


def apply_prompt(request: LlmRequest, prompt: Prompt) -> None:
    """Ajoute à l'envoi les exemples, et les repères juste avant la dernière question."""
    contents = list(request.contents)
    asked = [rank for rank, content in enumerate(contents) if text_of(content)]
    if prompt.hints and asked:
        parts = [types.Part(text=prompt.hints), *(contents[asked[-1]].parts or [])]
        contents[asked[-1]] = types.Content(role="user", parts=parts)
    examples = tuple((example.question, example.sql) for example in prompt.examples)
    # Google déconseille d'envoyer à Gemini des appels d'outil qu'il n'a pas écrits.
    if examples and "gemini" in (request.model or ""):
        pairs = [f"-- {' '.join(question.split())}\n{sql.strip()}" for question, sql in examples]
        request.append_instructions([PHRASES[prompt.locale]["examples"], *pairs])
    elif examples:
        contents[:0] = _example_turns(examples, prompt.locale)
    request.contents = contents


def text_of(content: types.Content | None) -> str:
    """Ce que l'utilisateur a écrit, si ce message est de lui."""
    parts = content.parts if content and content.role == "user" else None
    return "\n".join(part.text for part in parts or [] if part.text)


@lru_cache
def _example_turns(examples: tuple[tuple[str, str], ...], locale: str) -> list[types.Content]:
    """Un petit modèle imite mieux un échange qu'il ne suit un exemple cité dans l'instruction."""
    phrases = PHRASES[locale]
    # Un refus d'abord : à ne voir que des requêtes, le modèle en ferait une à toute demande.
    turns = [_said("user", phrases["example"].format(phrases["write"]))]
    turns.append(_said("model", phrases["refusal"]))
    for number, (question, sql) in enumerate(examples, 1):
        # Les fournisseurs exigent une réponse à chaque appel, avec le même identifiant.
        name, key = "executer_sql", f"example{number:02}"
        call = types.FunctionCall(id=key, name=name, args={"requete": sql})
        result = {"status": "ok", "message": phrases["no_rows"]}
        reply = types.FunctionResponse(id=key, name=name, response=result)
        turns += [
            _said("user", phrases["example"].format(question)),
            types.Content(role="model", parts=[types.Part(function_call=call)]),
            types.Content(role="user", parts=[types.Part(function_response=reply)]),
            _said("model", phrases["example_end"]),
        ]
    return turns


def _said(role: str, text: str) -> types.Content:
    return types.Content(role=role, parts=[types.Part(text=text)])
