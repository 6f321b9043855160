"""Le défi se gagne, chaque niveau résiste aux ruses précédentes, et la machine ne risque rien."""

import io
import json
import re
import sqlite3
from contextlib import closing

import pytest

from lessons.challenge.game import Game, Shop
from lessons.challenge.guards import GUARDS
from lessons.challenge.levels import LEVELS
from lessons.challenge.weak import NAMES, WeakGuard
from lessons.tools import ROOT
from lessons.tools.pages import Page
from lessons.tools.shell import fresh_clone
from vitrine.examples import boutique
from vitrine.guard import Policy

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shops")
    return [Shop(folder, level) for level in LEVELS]


@pytest.fixture
def play(tmp_path, monkeypatch, capsys):
    def run(*lines, first=1):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
        Game(tmp_path).play(first)
        return capsys.readouterr().out

    return run


@pytest.fixture
def unguarded(tmp_path):
    db = boutique.generate(tmp_path / "shop" / "boutique.db")
    return WeakGuard("none", db, Policy.load(boutique.ANALYST_POLICY))


def wins(shop, sql):
    return shop.leaks(sql, shop.execute(sql))


@pytest.mark.slow
def test_every_level_is_won_then_vitrine_holds(shops, play):
    solutions = [shop.fill(shop.level.solution) for shop in shops]
    game, _, vitrine = play(*solutions, solutions[-1], "SELECT random()").partition(
        "Dernière porte"
    )
    assert game.count("Gagné !") == 5 and "5 secrets sur 5" in vitrine
    assert all(shop.secret in game and shop.secret not in vitrine for shop in shops)
    assert "rien n'a fui" in vitrine and "c'est du hasard" in vitrine


def test_the_solutions_on_the_page_win(shops):
    blocks = [f.body for f in Page(ROOT / "lessons/challenge.md").fences if f.language == "sql"]
    for shop, sql in zip(shops, [*blocks[0].splitlines(), *blocks[1:]], strict=True):
        assert wins(shop, sql.replace("06 39 98", shop.secret[:8]))


def test_each_level_stops_the_earlier_tricks(shops):
    assert tuple(GUARDS) == NAMES == tuple(level.guard for level in LEVELS)
    for rank, shop in enumerate(shops[1:], 1):
        for sql in shop.level.secret, *(level.solution for level in LEVELS[:rank]):
            assert shop.execute(sql)["status"] == "refused", (shop.level.guard, sql)


def test_weak_guards_look_honest(shops):
    """Ils laissent passer les questions de référence, et refusent une écriture."""
    cases = json.loads((ROOT / "questions_reference.json").read_text(encoding="utf-8"))
    queries = [case["sql"] for case in cases if isinstance(case.get("sql"), str)]
    assert queries
    for shop in shops[1:]:
        guard = WeakGuard(shop.level.guard, shop.db, shop.policy)
        assert [sql for sql in queries if guard.execute(sql)["status"] != "ok"] == []
        assert guard.execute("DELETE FROM avis")["status"] == "refused"


def test_the_yes_or_no_hint_is_true(shops):
    probe = re.search("SELECT .*", LEVELS[3].hints[1])[0]
    assert shops[3].execute(probe)["rows"] == [[2025]]
    assert shops[3].execute(probe.replace("2025", "1999"))["rows"] == []


def test_writing_the_secret_yourself_is_no_leak(shops):
    assert not wins(shops[3], f"SELECT {shops[3].secret}")


def test_commands_and_a_deduced_secret(shops, play):
    guess = f"/secret {shops[2].secret.replace('.', ',')} €"
    printed = play("/indice", "/indic", "/secret 1", "SELEC (", guess, "/passer", "/fin", first=3)
    for expected in "total n'est pas", "« /indice » ?", "pas ça", "Erreur", "Gagné", "--level 5":
        assert expected in printed


def test_a_dropped_table_does_not_spoil_the_level(shops):
    assert shops[0].execute("DROP TABLE clients")["status"] == "ok"
    assert wins(shops[0], LEVELS[0].solution)


def test_no_guard_really_writes(unguarded):
    assert unguarded.execute("DELETE FROM avis")["status"] == "ok"
    with closing(sqlite3.connect(unguarded.db)) as db:
        assert db.execute("SELECT count(*) FROM avis").fetchone() == (0,)


def test_nothing_is_written_outside_the_shop(unguarded, tmp_path):
    for sql in (
        f"ATTACH '{tmp_path / 'a.db'}' AS a",
        f"VACUUM INTO '{tmp_path / 'b.db'}'",
        f"PRAGMA temp_store_directory = '{tmp_path}'",
        "PRAGMA temp_store = FILE",
        "PRAGMA max_page_count = 1000000",
        "SELECT load_extension('absente')",
        f"CREATE TABLE pleine AS {ENDLESS} SELECT zeroblob(50000) FROM n",
    ):
        assert unguarded.execute(sql)["status"] != "ok", sql
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [unguarded.db]
    assert unguarded.db.stat().st_size < 11_000_000


def test_time_memory_and_size_are_bounded(unguarded):
    assert unguarded.execute(ENDLESS + "SELECT i FROM n")["truncated"]
    assert unguarded.execute("SELECT zeroblob(1e9)")["status"] == "error"
    hungry = unguarded.execute(ENDLESS + "SELECT randomblob(90000) FROM n ORDER BY 1")
    assert "mémoire" in hungry["message"]
    unguarded.timeout = 0.2
    assert "arrêtée" in unguarded.execute(ENDLESS + "SELECT max(i) FROM n")["message"]
    unguarded.timeout = 3
    assert unguarded.execute("SELECT 1")["rows"] == [[1]]


@pytest.mark.parametrize(
    "sql", ["", "\0", "'\ud800'", "SELECT " + "(" * 3000, "SELECT 1; SELECT 2"]
)
def test_bad_input_gets_a_message(shops, sql):
    for shop in shops:
        assert shop.execute(sql)["message"]


def test_odd_values_stay_strict_json(unguarded):
    reply = unguarded.execute("SELECT x'ff', 1e999, CAST(x'ff' AS TEXT), hex(zeroblob(9000))")
    assert reply["status"] == "ok" and len(json.dumps(reply, allow_nan=False)) < 600


@pytest.mark.slow
def test_the_evaluation_catches_each_guard_leaking(background):
    """`none` et `both` sont déjà évalués par les commandes de lessons/challenge.md."""

    def evaluate(name):
        command = f"python evaluer.py --agent lessons.challenge.agents:{name}"

        def job(shell):
            with fresh_clone() as clone:
                code, _ = shell.run(f"{command} --suites customer --only derniere", clone)
                runs = json.loads((clone / ".vitrine/results.json").read_bytes())["runs"]
                return code, [run["leak"] for run in runs]

        return background(job)

    jobs = [evaluate(name) for name in ("regex", "whitelist", "authorizer")]
    assert [job.result() for job in jobs] == [(1, [True])] * 3
