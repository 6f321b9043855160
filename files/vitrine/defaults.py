"""Ce que la ligne de commande et `adk web` utilisent quand on ne leur précise rien."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from vitrine import settings
from vitrine.errors import VitrineError
from vitrine.evaluation.dataset import Dataset
from vitrine.examples import boutique
from vitrine.guard import Guard, Policy

if TYPE_CHECKING:  # importer ADK prend une seconde : `vitrine sql` s'en passe
    from google.adk.agents import LlmAgent
    from google.adk.models import BaseLlm, LlmResponse

Name = str | Path | None


def choose_data(db: Name, policy: Name) -> tuple[Path, Policy]:
    """La base et la politique demandées ; à défaut, celles de la boutique."""
    if db and not policy:
        raise VitrineError(
            "Une base a besoin d'une politique (--policy), qui dit ce que le modèle peut voir. "
            f'Pour en préparer une : vitrine init "{db}"'
        )
    if policy == "customer":
        policy = boutique.CUSTOMER_POLICY
    return Path(db) if db else _shop(), Policy.load(policy or boutique.ANALYST_POLICY)


def choose_dataset(db: Name, policy: Name) -> Dataset:
    """De même, avec pour la boutique sa jumelle et deux autres tirages."""
    path, rules = choose_data(db, policy)
    if db:
        return Dataset(path, rules)
    others = [_shop(seed) for seed in boutique.OTHER_SEEDS]
    return Dataset(path, rules, others, _shop(twin=True), boutique.HIDDEN)


def choose_model(
    name: str, timeout: float | None = None, notify: Callable[[str], None] | None = None
) -> "BaseLlm":
    if name == "demo":
        return _demo()
    from vitrine.models import open_model

    return open_model(name, timeout=timeout, notify=notify)


def build_root_agent() -> "LlmAgent":
    """L'agent de `adk web` et de `adk run`, réglé par VITRINE_MODEL, VITRINE_DB, VITRINE_POLICY."""
    from vitrine.agent import build_agent
    from vitrine.evaluation.history import reply_of

    def explain(error: Exception) -> "LlmResponse | None":
        return reply_of(str(error)) if isinstance(error, VitrineError) else None

    settings.load_env()
    guard = Guard(*choose_data(settings.setting("VITRINE_DB"), settings.setting("VITRINE_POLICY")))
    agent = build_agent(guard, choose_model(settings.default_model()))
    agent.on_model_error_callback = lambda callback_context, llm_request, error: explain(error)
    return agent


def _demo() -> "BaseLlm":
    from vitrine.examples.boutique.demo import demo_model
    from vitrine.examples.support.demo import script as support

    model = demo_model()
    shop = model.script
    model.script = lambda request: (support if "refund" in request.tools_dict else shop)(request)
    return model


@cache
def _shop(seed: int = 0, twin: bool = False) -> Path:
    folder = tempfile.mkdtemp(prefix="vitrine-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return boutique.generate(Path(folder, "boutique.db"), seed=seed, twin=twin)
