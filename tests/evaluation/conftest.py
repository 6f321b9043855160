import pytest

from tests.scripts import Setting, plain
from vitrine.cli.evaluate import choose_world
from vitrine.evaluation.subject import load_agent


@pytest.fixture(scope="session")
def shop_world():
    """Les données de l'analyste, sans ses exemples : un modèle scripté ne les lit pas."""
    with choose_world(None, "glossary") as world:
        yield world


@pytest.fixture(scope="session")
def shop(shop_world):
    """La boutique, devant un agent qui ne vérifie pas ses réponses."""
    return Setting(shop_world, plain(shop_world.guard))


@pytest.fixture(scope="session")
def careful(shop_world):
    """La boutique, devant l'agent de Vitrine."""
    return Setting(shop_world)


@pytest.fixture(scope="session")
def support(shop_world):
    return Setting(shop_world, load_agent("vitrine.examples.support.assistant:agent"))
