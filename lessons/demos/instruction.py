"""Leçon 2 : l'instruction que l'agent de Vitrine envoie au modèle."""

from vitrine.defaults import choose_data
from vitrine.guard import Guard
from vitrine.instruction import build_instruction

if __name__ == "__main__":
    with Guard(*choose_data(db=None, policy=None)) as guard:
        print(build_instruction(guard.describe()))
