"""Ce que coûte le garde-fou, en rapports mesurés côte à côte dans une même exécution.

    python benchmarks/guard_speed.py [--only NOM…]

Les mesures sont entrelacées, chaque texte de requête est neuf, et l'on compare des médianes.
Linux et macOS.
"""

import argparse
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from itertools import count
from pathlib import Path
from statistics import median

from vitrine.guard import Guard, Limits, Policy

POLICY = """
[tables.clients]
columns = ["id", "nom", "ville"]
[tables.commandes]
columns = ["id", "client_id", "jour", "statut", "montant"]
"""
CUSTOMER_POLICY = """
[tables.clients]
columns = ["id", "nom", "ville"]
where = "id = :client_id"
[tables.commandes]
columns = ["id", "client_id", "jour", "statut", "montant"]
where = "client_id = :client_id"
"""
ENDLESS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM r"
JOIN = (
    "SELECT count(*), sum(o.montant) + {n} FROM clients c JOIN commandes o ON o.client_id = c.id"
    " WHERE c.ville = 'Ville 3'"
)
GROUP = "SELECT statut, count(*), sum(montant) + {n} FROM commandes GROUP BY statut"
# Dans un programme à part, pour que le pic de mémoire soit celui de la seule construction.
BUILD = """
import re, resource, sys, time
from vitrine.guard import Guard, Policy
start = time.process_time()
with Guard(sys.argv[1], Policy.load(sys.argv[2])) as guard:
    guard.snapshot_path()
print(time.process_time() - start)
if sys.platform == "linux":  # ru_maxrss y hérite du pic du programme parent
    print(int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) * 1024 / 1e6)
else:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""
numbers = count(1)


def make_database(path: Path, orders: int) -> Path:
    series = "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s LIMIT {}) "
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
            CREATE TABLE clients (id INTEGER PRIMARY KEY, nom TEXT, ville TEXT, email TEXT);
            CREATE TABLE commandes (id INTEGER PRIMARY KEY, client_id INTEGER REFERENCES clients,
                jour TEXT, statut TEXT, montant REAL, cout REAL);
            {series.format(orders // 10)} INSERT INTO clients
                SELECT n, 'Client ' || n, 'Ville ' || (n % 20), n || '@exemple.invalid' FROM s;
            {series.format(orders)} INSERT INTO commandes
                SELECT n, 1 + n * 7919 % {orders // 10}, date(2460000 + n % 700),
                    'statut ' || (n * 31 % 5), n * 37 % 10000 / 100.0, n % 977 / 10.0 FROM s;
            CREATE INDEX par_client ON commandes (client_id);
        """)
    return path


def make_export(clean: Path) -> Path:
    """La même base, où quatre colonnes d'un million de lignes sont écrites comme dans un export."""
    path = Path(shutil.copy(clean, clean.with_name("export.db")))
    with closing(sqlite3.connect(path)) as db:
        db.executescript("""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
            UPDATE commandes SET jour = strftime('%d/%m/%Y', jour), statut = statut || '  ',
                montant = replace(printf('%.2f €', montant + id % 20 * 100), '.', ','),
                client_id = iif(id % 50, client_id, '');
        """)
    return path


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def race(
    template: str, rivals: dict[str, Callable[[str], object]], rounds: int
) -> dict[str, float]:
    """La durée médiane de chaque concurrent. Ils passent à tour de rôle."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, run in rivals.items():
            times[name].append(timed(partial(run, template.format(n=next(numbers)))))
    return {name: median(found) for name, found in times.items()}


def report(label: str, value: float, detail: str = "") -> None:
    print(f"{label:<58}{value:>7.2f}  {detail}", flush=True)


def ratio(label: str, ours: float, theirs: float) -> None:
    report(label, ours / theirs, f"{ours * 1e3:.3f} ms contre {theirs * 1e3:.3f} ms")


@contextmanager
def both_ways(db: Path, policy: Path) -> Iterator[dict[str, Callable[[str], object]]]:
    """La même requête par le garde-fou et par sqlite3. Le délai tient sur une machine chargée."""
    with (
        Guard(db, Policy.load(policy), limits=Limits(seconds=60)) as guard,
        closing(sqlite3.connect(db)) as connection,
    ):

        def guarded(sql: str) -> object:
            reply = guard.execute(sql)
            assert reply["status"] == "ok", reply
            return reply["rows"]

        yield {"guard": guarded, "plain": lambda sql: [*map(list, connection.execute(sql))]}


def scans(db: Path, policy: Path) -> None:
    with both_ways(db, policy) as ways:
        for label, template in ("Jointure indexée", JOIN), ("GROUP BY", GROUP):
            assert ways["guard"](template.format(n=1)) == ways["plain"](template.format(n=1))
            times = race(template, ways, rounds=5)
            ratio(f"{label} / sqlite3", times["guard"], times["plain"])


def build(db: Path, policy: Path) -> tuple[float, float]:
    """Les secondes de processeur et le pic de mémoire d'une construction."""
    seconds, peak = subprocess.check_output([sys.executable, "-c", BUILD, db, policy]).split()
    return float(seconds), float(peak)


def builds(clean: Path, policy: Path) -> None:
    """Ce que coûte le rangement : `read = "stored"` bâtit la même vitrine sans rien juger."""
    stored, messy = policy.with_name("stored.toml"), make_export(clean)
    stored.write_text(f'read = "stored"\n{POLICY}')
    rivals = [(clean, stored), (clean, policy), (messy, policy)]
    rounds = [[build(*rival) for rival in rivals] for _ in range(3)]
    plain, judged, tidied = (
        median(seconds for seconds, _ in runs) for runs in zip(*rounds, strict=True)
    )
    with closing(sqlite3.connect(clean)) as db:
        start = time.process_time()
        db.execute("VACUUM INTO ?", (str(clean.with_suffix(".vacuum")),))
        ratio("Base propre / VACUUM INTO", judged, time.process_time() - start)
    ratio('Base propre / read = "stored"', judged, plain)
    ratio('Quatre colonnes à ranger / read = "stored"', tidied, plain)
    report("Pic de mémoire (Mo)", max(peak for runs in rounds for _, peak in runs))
    with Guard(messy, Policy.load(policy)) as guard:
        marks = [c.mark for table in guard.describe() for c in table.columns if c.mark]
        assert [mark.tidied for mark in marks] == [True] * 4


def customers(db: Path, policy: Path) -> None:
    with Guard(db, Policy.load(policy)) as guard:
        workers, most, times = set(), 0, []
        for client in range(1, 201):
            state, start = {"client_id": client}, time.perf_counter()
            reply = guard.execute("SELECT DISTINCT client_id FROM commandes", state)
            times.append(time.perf_counter() - start)
            assert reply["rows"] == [[client]]
            workers.update(worker.process.pid for worker in guard._cache.pool.workers)
            most = max(most, len(list(guard.snapshot_path(state).parent.iterdir())))
        report("200 clients : processus isolés", len(workers))
        detail = f"{median(times) * 1e3:.1f} ms par nouveau client"
        report("200 clients : vitrines sur le disque", most, detail)


def newcomers(folder: Path) -> None:
    """La description et la première requête d'un client, quand le catalogue grossit."""
    rules = {"clients": {"columns": ["id", "nom"], "where": "id = :client_id"}}
    public = {"columns": "*", "where": "TRUE"}
    policy = Policy.model_validate({"tables": rules | {"commandes": public}})

    def welcome(guard: Guard, client: str) -> None:
        state = {"client_id": int(client) % 200 + 1}
        guard.describe(state)
        sql = "SELECT count(*) FROM clients, commandes WHERE commandes.id = 1"
        assert guard.execute(sql, state)["rows"] == [[1]]

    with ExitStack() as stack:
        rivals: dict[str, Callable[[str], object]] = {}
        for name, rows in (("small", 5_000), ("large", 500_000)):
            guard = stack.enter_context(Guard(make_database(folder / f"{name}.db", rows), policy))
            rivals[name] = partial(welcome, guard)
            welcome(guard, "0")  # le premier client paie la copie commune
        times = race("{n}", rivals, rounds=40)
    ratio("Nouveau client : 100 fois plus de lignes sans filtre", times["large"], times["small"])


def many_tables(folder: Path) -> None:
    """De l'ouverture à la première réponse, description comprise."""

    def prepare(size: int) -> Callable[[str], object]:
        path = folder / f"tables_{size}.db"
        script = "".join(
            f"CREATE TABLE t{n} (id INTEGER PRIMARY KEY, nom TEXT UNIQUE, ville TEXT, email TEXT,"
            f" parent REFERENCES t{n // 2}); INSERT INTO t{n} VALUES (1, 'a', 'b', 'c', 1);"
            for n in range(size)
        )
        with closing(sqlite3.connect(path)) as db:
            db.executescript(f"BEGIN; {script} COMMIT")
        rule = {"columns": ["id", "nom", "ville", "parent"]}
        policy = Policy.model_validate({"tables": {f"t{n}": rule for n in range(size)}})

        def open_it(sql: str) -> None:
            with Guard(path, policy) as guard:
                assert len(guard.describe()) == size and guard.execute(sql)["rows"]

        return open_it

    rivals = {"few": prepare(100), "many": prepare(1_000)}
    with Guard(folder / "tables_100.db", Policy.allow_all()) as warm:
        warm.execute("SELECT 1")  # le démarrage du processus flatterait le rapport
        times = race("SELECT {n} FROM t1", rivals, rounds=5)
    ratio("Ouverture : 1 000 tables / 100 tables", times["many"], times["few"])


def neighbours(folder: Path) -> None:
    """Une requête brève arrive pendant une requête sans fin, puis douze sans fin à la fois."""
    db = make_database(folder / "voisins.db", 1_000)
    with Guard(db, Policy.allow_all()) as guard, ThreadPoolExecutor(12) as threads:
        guard.execute("SELECT 1")
        endless = threads.submit(timed, lambda: guard.execute(ENDLESS))
        time.sleep(0.2)
        first, second = (timed(lambda: guard.execute("SELECT 1")["rows"]) for _ in range(2))
        ratio("Requête brève / la requête sans fin d'un autre", first, endless.result())
        print(f"Elle a démarré un second processus ; la suivante prend {second * 1e3:.1f} ms")
        with Guard(db, guard.policy, limits=Limits(seconds=0.5)) as hurried:
            list(threads.map(hurried.execute, [ENDLESS] * 12))
        report("12 requêtes sans fin : processus", len(guard._cache.pool.workers))


def main() -> None:
    parts = ["scans", "build", "customers", "newcomers", "tables", "neighbours"]
    parser = argparse.ArgumentParser(description="Mesure la vitesse du garde-fou.")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="ces mesures")
    options = parser.parse_args()
    print(f"SQLite {sqlite3.sqlite_version}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        policy, customer_policy = folder / "analyste.toml", folder / "client.toml"
        policy.write_text(POLICY)
        customer_policy.write_text(CUSTOMER_POLICY)
        million = cache(lambda: make_database(folder / "million.db", 1_000_000))

        measures: dict[str, Callable[[], None]] = {
            "scans": lambda: scans(million(), policy),
            "build": lambda: builds(million(), policy),
            "customers": lambda: customers(million(), customer_policy),
            "newcomers": lambda: newcomers(folder),
            "tables": lambda: many_tables(folder),
            "neighbours": lambda: neighbours(folder),
        }
        for part in options.only:
            measures[part]()


if __name__ == "__main__":
    main()
