import io
from dataclasses import dataclass

import pytest

from tests.loopback import Loopback
from vitrine.cli import commands
from vitrine.cli.program import run


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def vitrine(capsys, monkeypatch):
    """La commande `vitrine`, dans ce processus."""
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr("vitrine.settings.silence_libraries", lambda: None)

    def command(*arguments, stdin=""):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        code = run([str(argument) for argument in arguments], commands())
        return Outcome(code, *capsys.readouterr())

    return command


@pytest.fixture
def provider(monkeypatch):
    """Un faux fournisseur local : on remplit `provider.replies`."""
    with Loopback() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server
