import contextlib
import os
from importlib.util import find_spec
from unittest import mock

import pytest

from tests.loopback import Loopback


@pytest.fixture(autouse=True)
def own_environment():
    """`load_env` écrit dans l'environnement : rien ne doit en rester après le test."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture
def serve(monkeypatch):
    """Lance un faux fournisseur et y dirige les deux clients, sans attente entre les tentatives."""
    monkeypatch.setattr("vitrine.models.remote.RETRY_WAITS", (0, 0))
    with contextlib.ExitStack() as stack:

        def start(*replies):
            server = stack.enter_context(Loopback(*replies))
            os.environ.update(server.env)
            return server

        yield start


@pytest.fixture(params=["gemini-essai", "openai/essai:1b"])
def name(request):
    if request.param.startswith("openai/") and not find_spec("openai"):
        pytest.skip("l'option « local » n'est pas installée")
    return request.param
