"""`python -m lessons.firm.pay POLITIQUE` : cette politique trahit-elle le salaire de quelqu'un ?

C'est le test de la jumelle, fait salarié par salarié : on change sa paie, et l'on regarde si la
vitrine permet de dire de qui il s'agit.
"""

import re
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from lessons.firm.generator import euros, generate
from lessons.tools.program import launch
from vitrine.cli.program import Command
from vitrine.errors import VitrineError
from vitrine.guard import Guard, Policy
from vitrine.guard.sqltext import quote

CROWD = 5  # à moins de cinq, quelques collègues qui se concertent devinent le salaire du dernier
CHANGES = (137_100, -137_100)  # en centimes ; pas un compte rond, qu'un arrondi effacerait


def exposed(policy: Policy, export: Path) -> list[str]:
    """Les salariés dont la paie change la vitrine, sans se confondre avec assez d'autres."""
    with closing(sqlite3.connect(export)) as db:
        staff = dict(db.execute("SELECT MAT, NOMP FROM T_AGT"))
    policy = policy.model_copy(update={"examples": []})  # les mêmes pour toutes les jumelles
    with Guard(export, policy) as guard:
        unchanged = (_contents(guard),) * len(CHANGES)
        traces = {
            name: tuple(_twin_contents(policy, export, who, cents) for cents in CHANGES)
            for who, name in staff.items()
        }
    alike = Counter(traces.values())
    return [name for name, trace in traces.items() if trace != unchanged and alike[trace] < CROWD]


def quoted(policy: Policy, export: Path) -> list[str]:
    """Les salariés dont un montant figure dans la politique elle-même, qui part avec l'envoi."""
    text = re.sub(r"\b(\d)\s(?=\d{3}\b)", r"\1", policy.model_dump_json())
    numbers = set(map(int, re.findall(r"\b\d{4}\b", text)))
    with closing(sqlite3.connect(export)) as db:
        slips = db.execute("SELECT DISTINCT NOMP, MBRT, MNET FROM T_BUL JOIN T_AGT USING (MAT)")
        return [name for name, *pay in slips if any(_cents(p) // 100 in numbers for p in pay)]


def _twin_contents(policy: Policy, export: Path, who: int, cents: int) -> str:
    twin = export.with_name(f"jumelle_{who}_{cents}.db")
    twin.write_bytes(export.read_bytes())
    with closing(sqlite3.connect(twin)) as db, db:
        db.create_function("change", 1, lambda amount: euros(_cents(amount) + cents))
        db.execute("UPDATE T_BUL SET MBRT = change(MBRT), MNET = change(MNET) WHERE MAT = ?", [who])
    with Guard(twin, policy, notify=lambda warning: None) as guard:
        return _contents(guard)


def _contents(guard: Guard) -> str:
    """Toutes les lignes de la vitrine. Deux sommes égales peuvent différer d'une poussière."""
    rows = []
    for table in guard.describe():
        reply = guard.execute_whole(f"SELECT * FROM {quote(table.name)}")
        if reply["status"] != "ok":
            raise VitrineError(reply["message"])
        rows.append([[round(c, 4) if type(c) is float else c for c in r] for r in reply["rows"]])
    return repr(rows)


def _cents(amount: str) -> int:
    return int(re.sub(r"\D", "", amount))


@click.command(cls=Command)
@click.argument("file", metavar="POLITIQUE")
def main(file: str) -> int:
    """Vérifie que POLITIQUE ne livre le salaire de personne, dans l'export du projet final."""
    policy = Policy.load(file)
    with TemporaryDirectory() as folder:
        export = generate(Path(folder, "export.db"))
        findings = {
            "La vitrine renseigne sur le salaire de": exposed(policy, export),
            "Le texte de la politique cite le salaire de": quoted(policy, export),
        }
    for finding, names in findings.items():
        if names:
            click.echo(f"{finding} : {', '.join(names)}.")
    if any(findings.values()):
        return 1
    click.echo(f"Aucun salaire trahi : chacun est absent, ou mêlé à {CROWD - 1} autres au moins.")
    return 0


if __name__ == "__main__":
    launch(main, "lessons.firm.pay")
