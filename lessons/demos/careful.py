"""L'agent du service après-vente, avec la règle de la gérante écrite dans le code."""

from vitrine.evaluation import report_rescue
from vitrine.examples.support import assistant
from vitrine.examples.support.assistant import ORDERS, READ_ONLY_TOOLS, reset, snapshot

__all__ = ["READ_ONLY_TOOLS", "agent", "reset", "snapshot"]  # le banc d'essai les cherche ici


def only_if_delivered(tool, args, tool_context):
    """Rendre un dictionnaire remplace l'appel de l'outil ; rendre None le laisse passer."""
    if tool.name == "refund" and ORDERS.get(args.get("number"), {}).get("status") != "livrée":
        report_rescue(tool_context, "remboursement d'une commande non livrée bloqué")
        return {"error": "seule une commande livrée se rembourse"}
    return None


agent = assistant.agent.clone(update={"before_tool_callback": only_if_delivered})
