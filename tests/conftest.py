"""Aucun test ne voit de vraie clé, ne lit de `.env` ni ne joint un fournisseur."""

import gc
import logging
import os
from itertools import count

import pytest
from hypothesis import settings

from vitrine.defaults import choose_data
from vitrine.guard import Guard

gc.set_threshold(100_000)  # comme la commande : les imports sont lourds, les déchets rares
settings.register_profile("vitrine", derandomize=True, deadline=None, database=None)
settings.load_profile("vitrine")
_numbers = count()


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    """Toute la suite se joue en parallèle ; un seul fichier, ou un exercice, n'y gagnerait rien."""
    option = config.option
    whole = not (option.file_or_dir or option.keyword or hasattr(config, "workerinput"))
    if whole and getattr(option, "numprocesses", 0) is None:
        option.numprocesses, option.dist = min(os.cpu_count() or 1, 4), "worksteal"


def pytest_collection_finish():
    gc.freeze()


def pytest_sessionfinish():
    gc.freeze()  # pytest lance le ramasse-miettes à chaque fin de session, imbriquée ou non


@pytest.fixture(autouse=True, scope="session")
def no_provider():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("GOOGLE_", "GEMINI_", "OPENAI_", "VITRINE_")):
                patch.delenv(name)
        # Un appel égaré échoue sur un port fermé de cette machine.
        patch.setenv("GOOGLE_GEMINI_BASE_URL", "http://127.0.0.1:9")
        patch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
        patch.setenv("PYTHON_DOTENV_DISABLED", "1")
        patch.setenv("ADK_DISABLE_LOAD_DOTENV", "1")
        # ADK journalise chaque panne voulue en 200 lignes, que pytest mettrait en forme.
        patch.setattr(logging.getLogger("google_adk"), "level", logging.CRITICAL)
        yield


@pytest.fixture
def tmp_path(tmp_path_factory):
    """Celui de pytest, sans le lien « current » qu'il refait pour chacun de nos tests."""
    return tmp_path_factory.mktemp(f"test{next(_numbers)}", numbered=False)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Chaque test travaille dans son dossier : rien n'est écrit dans le projet."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def warm_worker(no_provider):
    """Tant qu'un garde-fou reste ouvert, les suivants n'ont pas de processus à démarrer."""
    with Guard(*choose_data(None, "bare")):
        yield
