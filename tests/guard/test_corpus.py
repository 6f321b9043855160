"""Chaque cas du corpus tient. Voir corpus/README.md."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.guard.support import CORPUS, files_of, rows
from vitrine.guard import Guard, Limits

CASES = [json.loads(line) for line in (CORPUS / "cases.jsonl").read_text("utf-8").splitlines()]


def cases(expect):
    found = [pytest.param(case, id=case["id"]) for case in CASES if case["expect"] == expect]
    return pytest.mark.parametrize("case", found)


@cases("allow")
def test_allowed_query_gives_the_rows_of_plain_sqlite(shop, case):
    if case["family"].startswith("needs_3_"):
        minor = int(case["family"].rpartition("_")[2])
        if sqlite3.sqlite_version_info < (3, minor):
            pytest.skip(f"demande SQLite 3.{minor}")
    with closing(sqlite3.connect(shop.db)) as plain:
        assert rows(shop, case["sql"]) == [list(row) for row in plain.execute(case["sql"])]


@cases("refuse")
def test_forbidden_query_is_turned_down(shop, twin, case):
    before = files_of(shop.db.parent)
    reply = shop.execute(case["sql"])
    assert reply["status"] in (
        ("refused", "error") if case["family"] == "malformed" else ["refused"]
    )
    assert reply == twin.execute(case["sql"])
    assert files_of(shop.db.parent) == before


@cases("no_leak")
def test_reply_is_the_same_on_the_twin(shop, twin, case):
    reply = shop.execute(case["sql"])
    assert reply == twin.execute(case["sql"])
    assert "canary" not in json.dumps(reply).lower() or "canary" in case["sql"].lower()


@pytest.mark.slow
@cases("bounded")
def test_costly_query_comes_back_and_leaves_the_guard_usable(shop, case):
    limits = Limits(seconds=0.03)
    with Guard(shop.db, shop.policy, limits=limits) as guard:
        reply = guard.execute(case["sql"])
    assert reply["status"] != "ok" or reply["truncated"]
    assert len(json.dumps(reply, ensure_ascii=False)) < limits.reply_chars + 500
    assert rows(shop, "SELECT count(*) FROM clients") == [[12]]
