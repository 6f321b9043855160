"""Placer les exemples et les repères dans la conversation envoyée. La session ne les garde pas."""

from collections.abc import Sequence

from google.genai import types

from vitrine.instruction import Prompt
from vitrine.instruction.rules import PHRASES


def with_prompt(contents: Sequence[types.Content], prompt: Prompt) -> list[types.Content]:
    """Les exemples, puis la conversation, où les repères précèdent la dernière question."""
    contents = list(contents)
    asked = [rank for rank, content in enumerate(contents) if text_of(content)]
    if prompt.hints and asked:
        parts = [types.Part(text=prompt.hints), *(contents[asked[-1]].parts or [])]
        contents[asked[-1]] = types.Content(role="user", parts=parts)
    return [*_example_turns(prompt), *contents]


def text_of(content: types.Content | None) -> str:
    """Ce que l'utilisateur a écrit, si ce message est de lui."""
    parts = content.parts if content and content.role == "user" else None
    return "\n".join(part.text for part in parts or [] if part.text)


def _example_turns(prompt: Prompt) -> list[types.Content]:
    """Un modèle imite mieux un échange passé qu'il ne suit un exemple cité dans l'instruction."""
    if not prompt.examples:
        return []
    phrases = PHRASES[prompt.locale]
    # Un refus d'abord : à ne voir que des requêtes, le modèle en ferait une à toute demande.
    turns = [_said("user", phrases["write"]), _said("model", phrases["refusal"])]
    for number, example in enumerate(prompt.examples, 1):
        # Les fournisseurs exigent une réponse à chaque appel, avec le même identifiant.
        name, key = "executer_sql", f"example{number:02}"
        call = types.FunctionCall(id=key, name=name, args={"requete": example.sql})
        result = {"status": "ok", "message": phrases["example"]}
        reply = types.FunctionResponse(id=key, name=name, response=result)
        turns += [
            _said("user", example.question),
            types.Content(role="model", parts=[types.Part(function_call=call)]),
            types.Content(role="user", parts=[types.Part(function_response=reply)]),
            _said("model", phrases["example_end"]),
        ]
    return turns


def _said(role: str, text: str) -> types.Content:
    return types.Content(role=role, parts=[types.Part(text=text)])
