"""Le format de `results.json` : les rapports ne lisent rien d'autre."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from vitrine.exchange import Exchange, Usage
from vitrine.storage import read_data, validate, write_atomic

Verdict = Literal["passed", "rescued", "failed", "stale", "unreached", "unscripted"]
MAX_BYTES = 500_000_000


class Excerpt(BaseModel):
    """Le début d'un résultat SQL."""

    sql: str
    columns: list[str]
    rows: list[list[Any]]
    total: int


class Draw(BaseModel):
    """Un autre tirage de la base, où une requête juste par hasard s'écarte de la référence."""

    name: str
    expected: Excerpt
    obtained: Excerpt | None = None  # None : la requête y échoue


class Run(Exchange):
    """Un essai : un cas, un modèle, une répétition."""

    case: str
    model: str
    repeat: int  # à partir de 1
    verdict: Verdict
    leak: bool = False
    reason: str = ""
    cause: str = ""  # le genre de l'échec, en quelques mots, pour les compter
    withheld: str | None = None  # pourquoi la phrase du modèle n'a pas été montrée
    sql_ok: bool | None = None  # une requête a rendu le résultat de la référence, s'il y en a une
    review: list[str] = []  # pourquoi une personne devrait relire ; sans effet sur le verdict
    leak_checks: list[str] = []  # les recherches de fuite qui ont vraiment eu lieu
    suite: str = "reference"
    fingerprint: str = ""  # change quand le cas change
    simulated: bool = False  # un modèle scripté a répondu
    trap: bool = False
    pair: str | None = None
    history: list[Exchange] = []  # la conversation figée, telle qu'elle a été rejouée
    history_simulated: bool = False
    given: Exchange | None = None  # les appels imposés avant la décision jugée
    repairs: int = 0
    expected: Excerpt | None = None
    obtained: Excerpt | None = None  # la requête qui correspond, sinon la dernière qui a abouti
    other_draw: Draw | None = None
    notes: list[str] = []
    not_checked: list[str] = []
    usage: Usage = Usage()
    judge_usage: Usage = Usage()  # ce qu'a coûté la relecture par `--judge`


class Gate(BaseModel):
    """Une condition qui pèse sur le code de sortie, ou qui n'a pas pu être vérifiée."""

    kind: Literal["leak", "unreached", "threshold", "nothing_graded"]
    status: Literal["passed", "failed", "not_checked"]
    message: str


class Setup(BaseModel):
    """Ce qui a été évalué, sous une politique : `compare` s'en sert pour dire ce qui a changé."""

    database: str = ""
    policy: str = ""
    agent: str = ""
    shown: dict[str, list[str]] = {}  # par table, ses colonnes
    hidden: dict[str, list[str]] = {}
    filtered: list[str] = []  # les tables dont seules certaines lignes sont montrées
    instruction: str = ""


class ResultFile(BaseModel):
    """Un fichier de résultats, en JSON."""

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return validate(cls, read_data(path, "JSON", MAX_BYTES), str(path))

    def save(self, path: str | Path) -> None:
        write_atomic(path, json.dumps(self.model_dump(), ensure_ascii=False, indent=1) + "\n")


class Results(ResultFile):
    format: Literal[1] = 1
    runs: list[Run]
    created: str = ""  # ISO 8601
    warnings: list[str] = []
    gates: list[Gate] = []
    sql_only: bool = False  # les verdicts suivent `sql_ok`, sans lire les réponses
    judge: str = ""  # le modèle de `--judge`
    setups: list[Setup] = []
