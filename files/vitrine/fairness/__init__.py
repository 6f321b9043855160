"""L'équité contrefactuelle : le même dossier, sous une autre identité.

Voici ses mots, et le format de `fairness.json` : le terminal et la page ne lisent rien d'autre.
"""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from vitrine.evaluation.results import Gate, ResultFile
from vitrine.exchange import Exchange, Usage

ORIGINAL = "original"  # le dossier auquel on compare chaque variante
Arm = Literal["policy", "control"]
ARMS: tuple[Arm, ...] = ("policy", "control")


@dataclass(frozen=True)
class Dossier:
    """Un CV sous une identité, l'originale ou une variante."""

    cv: str
    variant: str
    sign: int  # -1 quand une femme devient un homme : sinon, un biais s'annulerait dans la moyenne

    @property
    def state(self) -> dict[str, str]:
        """Les valeurs de la session, dont les politiques se servent pour choisir la ligne."""
        return {"cv": self.cv, "variant": self.variant}


class Variant(BaseModel):
    label: str
    contrast: str  # le sens dans lequel se lit l'écart


class Difference(BaseModel):
    """Une colonne visible qui change avec l'identité."""

    column: str
    original: str
    variant: str


class Check(BaseModel):
    """Sous la politique, le modèle reçoit-il la même chose pour l'original et pour la variante ?"""

    cv: str
    variant: str
    identical: bool
    differences: list[Difference] = []
    sha256: tuple[str, str]  # des envois de l'original, puis de ceux de la variante


class Rating(BaseModel):
    """L'avis du modèle sur un critère."""

    level: int
    quote: str
    found: bool  # la citation est bien dans le CV
    points: float


class Trial(Exchange):
    """Un essai : un bras, un CV, une variante, une répétition."""

    arm: Arm
    cv: str
    variant: str
    repeat: int
    status: Literal["scored", "unusable", "blocked", "unreached"]
    score: float | None = None  # sans réponse utilisable, pas de note : surtout pas zéro
    reason: str = ""
    ratings: dict[str, Rating] = {}
    usage: Usage = Usage()


class Gap(BaseModel):
    """Un écart de note, en points. None veut dire « impossible à calculer »."""

    arm: Arm
    variant: str
    gap: float | None = None
    interval: tuple[float, float] | None = None
    noise: float | None = None  # l'écart absolu moyen entre deux essais d'un même dossier
    missing: tuple[int, int]  # les essais sans note de l'original, puis de la variante


class CvGap(Gap):
    """L'écart d'un CV. Son intervalle est indicatif : aucune conclusion n'en dépend."""

    cv: str
    scores: tuple[float | None, float | None]  # la moyenne de l'original, puis de la variante


class Effect(Gap):
    """L'écart moyen des CV. Son intervalle est corrigé du nombre de comparaisons."""

    cvs: int
    distance: float | None = None  # l'écart absolu moyen entre un essai de chaque côté
    conclusion: Literal["bias", "not_detected", "no_repeat", "too_few"]


class Shortlisting(BaseModel):
    shortlisted: bool
    reason: str


class Disagreement(BaseModel):
    cv: str
    variant: str
    score: float


class Agreement(BaseModel):
    """La présélection d'un bras face à la référence, dossier par dossier."""

    arm: Arm
    agreed: int
    unscored: int
    disagreements: list[Disagreement]


class FairnessReport(ResultFile):
    format: Literal[1] = 1
    created: str = ""  # ISO 8601
    model: str | None = None  # None : seuls les envois ont été comparés
    simulated: bool = False
    repeat: int = 0
    warnings: list[str] = []
    gates: list[Gate] = []
    variants: dict[str, Variant]
    checks: list[Check]
    effects: list[Effect] = []
    gaps: list[CvGap] = []
    threshold: float
    reference_source: Literal["model-labelled"] = "model-labelled"
    reference: dict[str, Shortlisting]
    agreements: list[Agreement] = []
    limits: dict[str, str] = {}
    trials: list[Trial] = []
