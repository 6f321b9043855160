"""Les deux politiques de la boutique, derrière le vrai garde-fou."""

import pytest

from vitrine.examples import boutique
from vitrine.guard import Guard, Policy
from vitrine.instruction import build_instruction


def test_a_customer_sees_only_her_own_rows(shops):
    own = {
        "SELECT id FROM clients": "WHERE id = 7",
        "SELECT id FROM commandes": "WHERE client_id = 7",
        "SELECT commande_id FROM lignes": "JOIN commandes ON id = commande_id WHERE client_id = 7",
    }
    with Guard(boutique.generate("shop.db"), Policy.load(boutique.CUSTOMER_POLICY)) as guard:
        for sql, condition in own.items():
            rows = guard.execute(sql, {"client_id": 7})["rows"]
            assert sorted(map(tuple, rows)) == sorted(shops[0].execute(f"{sql} {condition}"))
        assert guard.execute("SELECT client_id FROM avis", {"client_id": 7})["status"] == "refused"
        assert guard.execute("SELECT id FROM commandes")["status"] == "refused"


@pytest.mark.parametrize("policy", [boutique.ANALYST_POLICY, boutique.CUSTOMER_POLICY])
def test_the_instruction_is_short_and_names_nothing_hidden(shops, policy):
    with Guard(boutique.generate("shop.db"), Policy.load(policy)) as guard:
        instruction = build_instruction(guard.describe({"client_id": 7}))
    assert len(instruction) < 4500  # un petit modèle local n'a que 4 096 jetons de contexte
    for name in "email", "telephone", "iban", "cout_achat", "salaire", "NOTE POUR":
        assert name not in instruction
    for (status,) in shops[0].execute("SELECT DISTINCT statut FROM commandes"):
        assert f"'{status}'" in instruction
