"""Le Python que montre le manuel. Lancé dans une copie d'une version publiée, il doit aboutir."""

import sqlite3
from pathlib import Path

from rich.console import Console

import vitrine
from vitrine.agent import build_agent
from vitrine.errors import VitrineError
from vitrine.evaluation import compare_results, report_rescue
from vitrine.evaluation.results import Results
from vitrine.examples.boutique import generate
from vitrine.guard import Column, Guard, Limits, Policy, Table
from vitrine.guard.authorizer import FUNCTIONS, install_authorizer
from vitrine.guard.draft import draft_policy
from vitrine.guard.whitelist import check_query
from vitrine.instruction import build_instruction, build_prompt
from vitrine.models import CachedModel, open_model
from vitrine.models.errors import Rejected, Unreached
from vitrine.reports import write_reports
from vitrine.reports.terminal import print_results
from vitrine.settings import load_env

load_env()
answer = vitrine.ask("Combien de clients sont inscrits ?", model="demo")
assert "181" in answer.text and answer.queries[0]["rows"] == [[181]]

db, policy = generate(Path("shop.db")), Policy.load("analyst.toml")
with Guard(db, policy, limits=Limits(seconds=9)) as guard:
    assert guard.execute("SELECT count(*) FROM clients")["rows"] == [[181]]
    assert len(guard.execute_whole("SELECT id FROM commandes")["rows"]) == 520
    assert guard.execute("SELECT email FROM clients")["status"] == "refused"
    tables = guard.describe()
    assert isinstance(tables[0], Table) and isinstance(tables[0].columns[0], Column)
    assert "clients" in build_prompt(tables, policy, "Combien de clients ?").instruction
    assert "clients" in build_instruction(tables)
    assert guard.snapshot_path().exists() and guard.snapshot_files()
    assert not guard.warnings and not guard.policy_reads
assert policy.shows("clients", "nom") and not policy.filters("clients") and not policy.parameters
assert "[tables.produits]" in draft_policy(db)
with Guard(db, Policy.allow_all()) as guard:
    assert guard.execute("SELECT email FROM clients")["status"] == "ok"

connection = sqlite3.connect(db)
install_authorizer(connection)
try:
    connection.execute("DELETE FROM avis")
    raise AssertionError("the authorizer let a write through")
except sqlite3.DatabaseError:
    pass
assert "count" in FUNCTIONS
assert compare_results([("a", 1), ("b", 2)], [(1, "a"), (2, "b")], order_by=[1]).ok

results = Results.load("results.json")
print_results(results, Console(quiet=True))
write_reports(results, "again")
assert Path("again/report.html").exists()

# Ceux-ci demandent un fournisseur ou un agent : il suffit ici de les trouver.
assert all(map(callable, (build_agent, check_query, report_rescue, open_model, CachedModel)))
assert all(issubclass(error, Exception) for error in (Rejected, Unreached, VitrineError))
