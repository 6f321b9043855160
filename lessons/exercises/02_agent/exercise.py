"""Exercice 2 : un agent et son outil.

Écrivez `build_agent`. La base ne vous concerne pas ici : `execute(sql)` fait le travail.
Pour vérifier : pytest lessons/exercises/02_agent
"""

from collections.abc import Callable
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm

Reply = dict[str, Any]


def build_agent(model: BaseLlm, execute: Callable[[str], Reply], schema: str) -> LlmAgent:
    """Un agent qui connaît `schema`, et dont le seul outil confie le SQL à `execute`."""

    # À vous : 1. Définissez ici l'outil executer_sql(requete: str), avec une docstring.
    # 2. Rédigez l'instruction : vos consignes, puis le schéma.
    # 3. Rendez LlmAgent(name=…, model=…, instruction=…, tools=[…]).
    raise NotImplementedError
    # Fin de votre code.
