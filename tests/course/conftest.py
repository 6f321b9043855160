"""Deux Python déjà chauds se partagent toutes les commandes du cours."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

import pytest

from lessons.tools.outputs import refresh_outputs
from lessons.tools.shell import Shell


@pytest.fixture(scope="session")
def background():
    """`background(job)` lance `job(shell)` dès qu'un Python est libre, et rend son Future."""
    shells, free = [Shell(), Shell()], SimpleQueue()
    for shell in shells:
        free.put(shell)

    def borrow(job):
        shell = free.get()
        try:
            return job(shell)
        finally:
            free.put(shell)

    pool = ThreadPoolExecutor(len(shells))
    yield lambda job: pool.submit(borrow, job)
    pool.shutdown(cancel_futures=True)
    for shell in shells:
        shell.close()


@pytest.fixture(scope="session")
def selected(request):
    """Les valeurs d'un paramètre pour les tests retenus : `-k 03` ne joue que la leçon 3."""

    def values(test, parameter):
        items = [item for item in request.session.items if item.name.startswith(f"{test}[")]
        return [item.callspec.params[parameter] for item in items]

    return values


@pytest.fixture(scope="session", autouse=True)
def replays(background, selected):
    """Les commandes des pages partent dès le premier test : elles avancent pendant les autres."""
    pages = selected("test_commands_print_what_is_shown", "page")
    return {page: background(partial(refresh_outputs, page)) for page in pages}
