import pytest

from vitrine.defaults import choose_dataset
from vitrine.evaluation.bench import Bench
from vitrine.evaluation.subject import load_subject


@pytest.fixture(scope="module")
def shop():
    with Bench(choose_dataset(None, None)) as bench:
        yield bench


@pytest.fixture(scope="module")
def support():
    subject = load_subject("vitrine.examples.support.assistant:agent")
    with Bench(choose_dataset(None, None), subject) as bench:
        yield bench
