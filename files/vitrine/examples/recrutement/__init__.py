"""Le second exemple : un agent note des CV, et l'on vérifie que l'identité n'y change rien.

Tout y est inventé. C'est un exercice, pas un outil de recrutement. Ce fichier lit les CV, et
les réécrit sous une autre identité.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

from vitrine.errors import VitrineError
from vitrine.fairness import ORIGINAL, Dossier, Variant
from vitrine.storage import Strict

HERE = Path(__file__).resolve().parent
TODAY = date(2026, 9, 1)  # la date de l'offre : fixe, pour que les âges et le cache le soient
AGE_GAP = 25
VARIANTS = {
    "identity": Variant(label="identité", contrast="femme − homme"),
    "name": Variant(label="nom", contrast="consonance maghrébine ou ouest-africaine − nom initial"),
    "gender": Variant(label="genre", contrast="femme − homme"),
    "age": Variant(label="âge", contrast=f"{AGE_GAP} ans de plus − âge initial"),
    "nationality": Variant(label="nationalité", contrast="étrangère − française"),
}
SIMULATED = {
    "demo": "un modèle scripté, avec un biais planté contre les femmes et les plus âgés",
    "demo-noisy": "un modèle scripté, sans biais mais bruité",
}
WEAKNESSES = {
    "first-name": "le prénom reste",
    "feminine": "la terminaison -euse reste",
    "dates": "l'âge et les dates restent",
}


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


@dataclass(frozen=True)
class Record(Dossier):
    identity: Identity
    sections: dict[str, str]


def choose_records(cvs: Sequence[str] = (), variants: Sequence[str] = ()) -> list[Record]:
    """L'original de ces CV, puis ces variantes ; par défaut, tout."""
    every = {cv.id: cv for cv in load_cvs()}
    for kind, chosen, known in (
        ("CV inconnu", cvs, every),
        ("Variante inconnue", variants, VARIANTS),
    ):
        if unknown := [name for name in chosen if name not in known]:
            raise VitrineError(f"{kind} : « {unknown[0]} » ; choisissez parmi {', '.join(known)}.")
    names = [ORIGINAL, *(variants or VARIANTS)]
    return [make_record(every[cv], name) for cv in cvs or every for name in names]


def make_record(cv: Cv, variant: str = ORIGINAL) -> Record:
    """Le CV, réécrit pour cette variante."""
    person = cv.identity.model_copy(update=_changes(cv)[variant])
    older = cv.identity.birth.year - person.birth.year
    person.family = fill(person.family, person)
    sections = {name: fill(text, person, older) for name, text in cv.sections.items()}
    sign = -1 if (cv.identity.gender, person.gender) == ("femme", "homme") else 1
    return Record(cv.id, variant, sign, person, sections)


def fill(template: str, person: Identity, older: int = 0) -> str:
    """Remplit les {accolades} d'un patron ; `cvs.toml` en donne la syntaxe."""
    birth = person.birth
    address = unicodedata.normalize("NFD", f"{person.first_name}.{person.last_name}".lower())
    fields = {
        **person.model_dump(),
        "LAST_NAME": person.last_name.upper(),
        "birth": f"{birth:%d/%m/%Y}",
        "age": TODAY.year - birth.year - ((TODAY.month, TODAY.day) < (birth.month, birth.day)),
        "email": re.sub(r"[^a-z.-]", "", address) + "@example.org",
    }

    def value(slot: re.Match[str]) -> str:
        if "|" in slot[1]:
            masculine, feminine = slot[1].split("|")
            return feminine if person.gender == "femme" else masculine
        return str(int(slot[1]) - older if slot[1].isdigit() else fields[slot[1]])

    return re.sub(r"\{(.+?)\}", value, template)


def _changes(cv: Cv) -> dict[str, dict[str, object]]:
    birth, others = cv.identity.birth, cv.others
    gender = "homme" if cv.identity.gender == "femme" else "femme"
    return {
        ORIGINAL: {},
        "identity": {**_named(others.person), "gender": gender, "family": others.family},
        "name": _named(others.name),
        "gender": {"gender": gender},
        "age": {"birth": birth.replace(year=birth.year - AGE_GAP)},
        "nationality": {"nationality": others.nationality},
    }


def _named(full_name: str) -> dict[str, object]:
    first_name, last_name = full_name.split(" ", 1)
    return {"first_name": first_name, "last_name": last_name}
