import pytest

from vitrine.cli.evaluate import choose_dataset
from vitrine.evaluation.bench import Bench
from vitrine.evaluation.subject import load_agent


@pytest.fixture(scope="module")
def shop():
    """Les données de l'analyste, sans ses exemples : un modèle scripté ne les lit pas."""
    with Bench(choose_dataset(None, "glossary")) as bench:
        yield bench


@pytest.fixture(scope="module")
def support():
    tested = load_agent("vitrine.examples.support.assistant:agent")
    with Bench(choose_dataset(None, "glossary"), tested) as bench:
        yield bench
