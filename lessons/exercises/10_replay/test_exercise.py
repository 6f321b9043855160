"""Les vérifications de l'exercice 10, de la plus simple à la plus fine."""

import asyncio

from google.adk.agents import LlmAgent

from vitrine.assistant import Conversation
from vitrine.models.scripted import NO_MODEL, ScriptedModel, call, reply_of

TOOLS = {"count_customers"}


def history():
    return [reply_of(call("count_customers", city="Lyon")), reply_of("30 clients.")]


def replay(exercise, live=NO_MODEL):
    return exercise.Replay(recorded=history(), live=live)


def is_stale(exercise, action):
    try:
        action()
    except exercise.Stale:
        return True
    except IndexError:
        pass
    return False


def test_in_order(exercise):
    """Les réponses sont servies dans l'ordre."""
    model = replay(exercise)
    first, second = model.next_reply(TOOLS), model.next_reply(TOOLS)
    assert first == history()[0], "Le premier appel doit rendre la première réponse de `recorded`."
    assert second == history()[1], "Avancez `served` d'un cran après chaque réponse."


def test_copy(exercise):
    """L'historique reste intact."""
    model = replay(exercise)
    model.next_reply(TOOLS).content.parts[0].function_call.id = "ajouté par ADK"
    assert model.recorded == history(), (
        "`recorded` a changé, alors qu'il resservira à l'essai suivant. N'en retirez rien, et\n"
        "rendez une copie profonde (deep=True) : ADK modifie les réponses qu'il reçoit."
    )


def test_one_more(exercise):
    """Une réponse de plus périme l'historique."""
    model = replay(exercise)
    model.next_reply(TOOLS), model.next_reply(TOOLS)
    assert is_stale(exercise, lambda: model.next_reply(TOOLS)), (
        "L'historique a deux réponses, et le code en demande une troisième : levez Stale.\n"
        "Passer la main au vrai modèle ferait payer un appel, et changerait la conversation."
    )


def test_one_less(exercise):
    """Une réponse de moins aussi."""
    model = replay(exercise)
    model.next_reply(TOOLS)
    assert is_stale(exercise, model.go_live), (
        "Une réponse n'a pas été servie : la conversation n'est plus celle qui a été enregistrée.\n"
        "go_live doit lever Stale."
    )


def test_missing_tool(exercise):
    """Un outil disparu aussi, mais pas un outil ajouté."""
    assert is_stale(exercise, lambda: replay(exercise).next_reply({"count_clients"})), (
        "La réponse appelle count_customers, qui n'est plus dans `tools` : levez Stale.\n"
        "Chaque appel que rend get_function_calls() a un attribut `name`."
    )
    assert not is_stale(exercise, lambda: replay(exercise).next_reply({*TOOLS, "refund"})), (
        "Un outil de plus ne gêne pas le rejeu : vérifiez seulement ceux que la réponse appelle."
    )


def test_real_agent(exercise):
    """Dans un vrai agent, l'outil tourne, et seule la phrase testée atteint le modèle."""
    cities, paid = [], []

    def count_customers(city: str) -> dict:
        cities.append(city)
        return {"count": 30}

    def build(model):
        return LlmAgent(name="boutique", model=model, tools=[count_customers])

    async def talk():
        model = replay(exercise, ScriptedModel(script=lambda request: paid.append(1) or "De rien."))
        conversation = Conversation(build, model, {})
        if error := (await conversation.say("Combien de clients à Lyon ?")).error:
            raise error
        assert not paid, "Le vrai modèle a été appelé pendant l'historique : gardez `frozen` vrai."
        assert not is_stale(exercise, model.go_live), "Tout a été servi : rien n'est périmé."
        return await conversation.say("Merci.")

    turn = asyncio.run(talk())
    assert cities == ["Lyon"], "L'appel enregistré doit être rendu tel quel : ADK l'exécutera."
    assert turn.response == "De rien." and len(paid) == 1, (
        "La phrase testée n'a pas atteint le vrai modèle : go_live doit mettre `frozen` à False."
    )
