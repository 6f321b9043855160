"""Ce que la ligne de commande et `adk web` utilisent quand on ne leur précise rien."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from vitrine.errors import VitrineError
from vitrine.examples import boutique
from vitrine.guard import Policy
from vitrine.scratch import new_folder

if TYPE_CHECKING:  # importer ADK prend une seconde : `vitrine sql` s'en passe
    from google.adk.models import BaseLlm

Name = str | Path | None


def choose_data(db: Name, policy: Name | Policy) -> tuple[Path, Policy]:
    """La base et la politique demandées ; à défaut, celles de la boutique."""
    if db and not policy:
        raise VitrineError(
            "Une base a besoin d'une politique (--policy), qui dit ce que le modèle peut voir. "
            f'Pour en préparer une : vitrine init "{db}"'
        )
    policy = boutique.POLICIES.get(policy, policy) if isinstance(policy, str) else policy
    if not isinstance(policy, Policy):
        policy = Policy.load(policy or boutique.ANALYST_POLICY)
    return Path(db) if db else shop(), policy


def choose_model(
    name: str,
    timeout: float | None = None,
    notify: Callable[[str], None] | None = None,
    *,
    chat: bool = False,
) -> "BaseLlm":
    """Le modèle de ce nom. Avec `chat`, une panne n'empêche pas de tenter la question suivante."""
    if name == "demo":
        return _demo()
    if name == "human":
        from vitrine.models.scripted import human_model

        return human_model()
    if name.startswith("recorded/"):
        from vitrine.examples.boutique.models import recorded_model

        return recorded_model(name)
    from vitrine.models import open_model

    model = open_model(name, timeout=timeout, notify=notify)
    model.chat = chat
    return model


def is_free(name: str) -> bool:
    """Vrai si ce modèle n'appelle aucun fournisseur."""
    return name in ("demo", "human") or name.startswith("recorded/")


def _demo() -> "BaseLlm":
    from vitrine.examples.boutique.models import demo_model
    from vitrine.examples.support import script as support

    model = demo_model()
    sales = model.script
    model.script = lambda request: (support if "refund" in request.tools_dict else sales)(request)
    return model


@cache
def shop(seed: int = 0, twin: bool = False) -> Path:
    return boutique.generate(new_folder() / "boutique.db", seed=seed, twin=twin)
