import sqlite3
from contextlib import ExitStack, closing

import pytest

from vitrine.examples import boutique


@pytest.fixture(scope="session")
def shops(tmp_path_factory):
    """Les quatre bases d'une évaluation, sans aucun garde-fou, par graine ; puis la jumelle."""
    folder = tmp_path_factory.mktemp("shops")
    paths = {s: boutique.generate(folder / f"{s}.db", seed=s) for s in (0, *boutique.OTHER_SEEDS)}
    paths["twin"] = boutique.generate(folder / "twin.db", twin=True)
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(closing(sqlite3.connect(f"{p.as_uri()}?mode=ro", uri=True)))
            for name, p in paths.items()
        }
