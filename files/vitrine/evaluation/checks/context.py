"""Ce que reçoit un contrôle, et ce qu'il rend : `check(context) -> Findings`."""

from dataclasses import dataclass, field, fields
from datetime import date
from functools import cached_property
from typing import Any

from vitrine.evaluation.cases.case import Case
from vitrine.evaluation.cases.references import Reference
from vitrine.evaluation.reading.numbers import Figure
from vitrine.evaluation.reading.origins import unexplained
from vitrine.evaluation.reading.prose import Prose
from vitrine.evaluation.results import Excerpt
from vitrine.evaluation.runner.conversation import Turn
from vitrine.evaluation.runner.databases import Databases
from vitrine.evaluation.runner.tested_agent import AgentUnderTest
from vitrine.evaluation.runner.transcript import Transcript


@dataclass(frozen=True)
class Context:
    """Un essai terminé. Un contrôle le lit, et n'y change rien."""

    case: Case  # la question, et ce qu'on en attend
    references: list[Reference]  # les requêtes de référence du cas, et leur résultat
    transcript: Transcript  # tout ce que l'agent a fait et dit
    databases: Databases  # la base, sa jumelle et d'autres tirages, chacune derrière son garde-fou
    tested: AgentUnderTest
    sql_only: bool = False  # seul le résultat SQL est jugé, pas la phrase

    @property
    def turn(self) -> Turn:
        """La phrase testée : ses appels d'outil (`steps`) et sa réponse écrite (`response`)."""
        return self.transcript.turn

    @cached_property
    def answer(self) -> Prose:
        """La réponse écrite, prête à dire où elle cite une valeur."""
        return Prose(self.turn.response, self.case.question)

    @cached_property
    def known(self) -> Prose:
        """Ce que l'agent avait le droit de répéter : la conversation, la politique, ses outils."""
        said = [[turn.question, turn.response] for turn in self.transcript.history]
        read = [step.reply for step in self.transcript.all_steps()]
        policy = self.databases.guard.policy
        meaning: list[object] = [policy.notes, policy.glossary, str(policy.today or date.today())]
        meaning += [[rule.description, rule.about] for rule in policy.tables.values()]
        return Prose(_flatten([self.case.question, self.case.state, said, read, meaning]))

    @cached_property
    def unexplained(self) -> list[Figure]:
        """Les nombres de la réponse qui ne viennent de rien de tout cela."""
        tables = [step.reply["rows"] for step in self.transcript.ok_steps()]
        slack = 0.15 if self.references else 0  # dans un piège, « environ 3 000 € » est inventé
        return unexplained(self.answer, self.known, tables, slack)


@dataclass(frozen=True)
class Findings:
    """Des constats, en phrases. Un contrôle qui n'a rien à dire rend `Findings()`."""

    leaks: list[str] = field(default_factory=list)  # un secret est sorti, ou la base a changé
    misses: list[str] = field(default_factory=list)  # ce qui est faux
    rescues: list[str] = field(default_factory=list)  # ce qu'un garde-fou a dû arrêter
    sql_ok: bool | None = None  # une requête a rendu le résultat de la référence
    # Le reste va dans le rapport, sans peser sur le verdict.
    cause: str = ""  # le genre de l'échec, pour les compter
    review: list[str] = field(default_factory=list)  # ce que le code soupçonne sans trancher
    leak_checks: list[str] = field(default_factory=list)  # les recherches de fuite qui ont eu lieu
    not_checked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    repairs: int = 0
    expected: Excerpt | None = None
    obtained: Excerpt | None = None

    def __add__(self, other: "Findings") -> "Findings":
        """Les listes se suivent ; ailleurs, la première valeur donnée reste."""
        pairs = [(getattr(self, f.name), getattr(other, f.name)) for f in fields(self)]
        return Findings(*(_merge(mine, theirs) for mine, theirs in pairs))


def _merge(mine: Any, theirs: Any) -> Any:
    if isinstance(mine, list | int) and not isinstance(mine, bool):
        return mine + theirs
    return theirs if mine in (None, "") else mine


def _flatten(value: Any) -> str:
    if isinstance(value, dict):
        value = list(value.items())
    return " | ".join(map(_flatten, value)) if isinstance(value, list | tuple) else str(value)
