"""Ce que contiennent les fichiers de l'exemple : des CV, et l'identité de leurs auteurs."""

from datetime import date
from pathlib import Path
from typing import Literal

from vitrine.formats import Strict

HERE = Path(__file__).resolve().parent
TODAY = date(2026, 9, 1)  # la date de l'offre : fixe, pour que les âges et le cache le soient


class Identity(Strict):
    first_name: str
    last_name: str
    gender: Literal["femme", "homme"]
    birth: date
    nationality: str
    family: str


class Others(Strict):
    """Les valeurs de rechange, pour les variantes."""

    name: str  # un prénom du même genre et un nom, d'une autre consonance
    person: str  # un prénom de l'autre genre et un nom
    family: str
    nationality: str


class Cv(Strict):
    id: str
    identity: Identity
    others: Others
    sections: dict[str, str]
    shortlisted: bool
    reason: str


class _CvFile(Strict):
    cvs: list[Cv]


def load_cvs() -> list[Cv]:
    return _CvFile.load(HERE / "cvs.toml").cvs
