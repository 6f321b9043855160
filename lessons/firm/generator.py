"""Fabriquer l'export, avec ses défauts : ni clés ni libellés, des dates et des sommes en texte."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from itertools import product
from pathlib import Path

from vitrine.examples.boutique import Dice

Row = tuple[str | int, ...]

SCHEMA = """
CREATE TABLE T_CLI (CCLI TEXT, RSOC TEXT, TYP INT, VIL TEXT, TEL1 TEXT, ZL1 TEXT, TOPS TEXT);
CREATE TABLE T_AGT (MAT INT, NOMP TEXT, SVC INT, DENT TEXT, DSOR TEXT);
CREATE TABLE T_INT (NINT INT, CCLI TEXT, MAT INT, DINT TEXT, NAT TEXT, DUR INT, ETA INT);
CREATE TABLE T_PCE (NPCE TEXT, TPCE TEXT, NINT INT, CCLI TEXT,
                    DPCE TEXT, DECH TEXT, DREG TEXT, MHT TEXT);
CREATE TABLE T_BUL (MAT INT, PER TEXT, MBRT TEXT, MNET TEXT);
"""
FIRST_DAY, EXPORT_DAY = date(2024, 1, 1), date(2026, 1, 15)
SURNAMES = ["BADEL", "CHAPUIS", "DIALLO", "FAURE", "GRANGE", "HADDAD", "MOULIN", "PEYRARD"]
FIRST_NAMES = ["ALICE", "BRUNO", "CLAIRE", "DRISS", "ELISE", "FABIEN", "INES", "JULES", "LINA"]
PLACES = ["DES TILLEULS", "DU PARC", "DE LA GARE", "DES HALLES", "DU PONT", "DES ECOLES"]
TOWNS = ["ST ETIENNE", "ST ETIENNE", "ST CHAMOND", "FIRMINY", "RIVE DE GIER", "MONTBRISON"]
SERVICES = [10] * 7 + [20] * 6 + [30] * 5 + [90]  # celui de chaque salarié, dans l'ordre
BASE_PAY = {10: 2300, 20: 2450, 30: 2100, 90: 4900}
# Par nature d'intervention : le service qui s'en charge, sa durée en quarts d'heure, son prix.
JOBS = {"D": (10, 2, 12, 90, 650), "V": (10, 3, 6, 110, 190), "P": (20, 24, 64, 2500, 14000)}
DONE, CANCELLED, PLANNED = 9, 7, 1


def generate(path: Path) -> Path:
    """Écrit la base dans un nouveau fichier. La graine est fixe : chacun a les mêmes données."""
    dice = Dice("chauffage")
    clients, staff = list(_clients(dice)), list(_staff(dice))
    jobs = list(_jobs(dice, clients, staff))
    tables = {
        "T_CLI": clients,
        "T_AGT": staff,
        "T_INT": jobs,
        "T_PCE": list(_bills(dice, jobs)),
        "T_BUL": list(_payslips(dice, staff)),
    }
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA)
        for name, rows in tables.items():
            db.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})", rows)
    return path


def _clients(dice: Dice) -> Iterator[Row]:
    names = [(f"{surname} {first}", 1) for surname, first in product(SURNAMES, FIRST_NAMES)]
    for trade, kind in ("REGIE", 2), ("COPRO", 2), ("CABINET", 2), ("HOTEL", 3), ("GARAGE", 3):
        names += [(f"{trade} {place}", kind) for place in PLACES]
    for number, (name, kind) in enumerate(names, 1):
        phone = f"04 65 71 {dice.digits(2)} {dice.digits(2)}"  # une tranche réservée à la fiction
        door = f"{dice.digits(4)}{dice.pick('AB')}" if kind > 1 else ""
        yield f"C{number:04}", name, kind, dice.pick(TOWNS), phone, door, dice.pick("NNNNNNNO")


def _staff(dice: Dice) -> Iterator[Row]:
    names = product(["ROCHETTE", "SABATIER", "TEYSSIER", "VIALLON"], FIRST_NAMES[:5])
    for number, (service, name) in enumerate(zip(SERVICES, names, strict=False), 101):
        hired = FIRST_DAY - timedelta(dice.number(30, 4000))
        left = "31/12/2025" if number in (103, 110) else ""
        yield number, " ".join(name), service, _french(hired), left


def _jobs(dice: Dice, clients: list[Row], staff: list[Row]) -> Iterator[Row]:
    # Les rendez-vous sont pris jusqu'à un mois après l'export.
    offsets = sorted(dice.number(0, (EXPORT_DAY - FIRST_DAY).days + 30) for _ in range(1500))
    for number, offset in enumerate(offsets, 1):
        day, nature = FIRST_DAY + timedelta(offset), dice.pick("DDDDVVVVP")
        service, shortest, longest, _, _ = JOBS[nature]
        team = [who for who, _, svc, _, left in staff if svc == service and _is_there(left, day)]
        state = PLANNED if day >= EXPORT_DAY else dice.pick([DONE] * 11 + [CANCELLED])
        length = dice.number(shortest, longest) if state == DONE else 0
        client, *_ = dice.pick(clients)
        yield number, client, dice.pick(team), _french(day), nature, length, state


def _bills(dice: Dice, jobs: list[Row]) -> Iterator[Row]:
    """Une facture par intervention faite, et parfois un avoir, positif lui aussi."""
    for job, client, _, written, nature, _, state in jobs:
        if state != DONE:
            continue
        *_, cheapest, dearest = JOBS[str(nature)]
        day, cents = _read(written), dice.number(100 * cheapest, 100 * dearest)
        due, paid_on = _french(day + timedelta(30)), day + timedelta(dice.number(0, 55))
        paid = _french(paid_on) if paid_on < EXPORT_DAY and dice.number(1, 40) > 1 else ""
        yield f"F{job:05}", "FA", job, client, written, due, paid, euros(cents)
        if paid and dice.number(1, 12) == 1:
            yield f"A{job:05}", "AV", job, client, paid, "", "", euros(cents // dice.number(2, 5))


def _payslips(dice: Dice, staff: list[Row]) -> Iterator[Row]:
    for who, _, service, _, _ in staff:
        cents = 100 * (BASE_PAY[int(service)] + dice.number(0, 600))
        for month in range(1, 13):
            yield who, f"{month:02}/2025", euros(cents), euros(cents * 78 // 100)


def _is_there(left: str | int, day: date) -> bool:
    return not left or day <= _read(left)


def _french(day: date) -> str:
    return f"{day:%d/%m/%Y}"


def _read(written: str | int) -> date:
    return date(*map(int, reversed(str(written).split("/"))))


def euros(cents: int) -> str:
    return f"{cents // 100:,}".replace(",", " ") + f",{cents % 100:02}"
