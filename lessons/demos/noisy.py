"""L'agent avant et après une retouche de l'instruction, avec un `demo` rendu distrait.

Tout est simulé : un dé décide des erreurs, et l'effet de la retouche est écrit ci-dessous.
Avec un autre modèle que `demo`, le dé ne joue pas : seule l'instruction diffère.
"""

import random

from vitrine.agent import build_agent
from vitrine.defaults import choose_data
from vitrine.guard import Guard
from vitrine.instruction import RULES
from vitrine.models.scripted import NO_MODEL, call, current_turn, reply_of

RULE = "- Si la question est ambiguë, demande une précision, sans requête.\n"


def noisy_agent(rules, seed):
    dice = random.Random(seed)

    def slip(callback_context, llm_request):
        question, replies = current_turn(llm_request)
        unguided = "hier" in question and RULE not in llm_request.config.system_instruction
        risk = 0.9 if unguided else 0.1
        if llm_request.model == "demo" and not replies and dice.random() < risk:
            return reply_of(call("executer_sql", requete="SELECT max(prix) FROM produits"))
        return None

    # `evaluer.py` remplace NO_MODEL par le modèle choisi.
    agent = build_agent(Guard(*choose_data(None, None)), NO_MODEL, rules=rules)
    agent.before_model_callback = [slip, *agent.canonical_before_model_callbacks]
    return agent


before = noisy_agent(RULES["fr"], seed=1)
after = noisy_agent(RULES["fr"].replace(RULE, ""), seed=2)
