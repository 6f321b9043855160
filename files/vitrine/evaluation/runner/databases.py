"""Les données d'une évaluation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vitrine.evaluation.results import Setup
from vitrine.evaluation.runner.secrets import Secrets
from vitrine.evaluation.runner.twins import Twins
from vitrine.guard import Guard, Policy

if TYPE_CHECKING:  # `--help` lit ce module, et n'importe pas ADK
    from vitrine.evaluation.runner.conversation import Turn


@dataclass(frozen=True)
class Dataset:
    db: Path
    policy: Policy
    others: Sequence[Path] = ()  # même forme, autres données : elles démasquent la chance
    twin: Path | None = None  # une jumelle de plus : `db`, sauf les colonnes de `twin_changes`
    twin_changes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    policy_name: str = ""  # pour les rapports

    def twin_for(self, policy: Policy) -> Path | None:
        """La jumelle ne prouve rien si la politique montre ou consulte ce qui la distingue."""
        filters = " ".join(rule.where or rule.sql or "" for rule in policy.tables.values())
        words = set(re.findall(r"\w+", filters.lower()))
        for table, columns in self.twin_changes.items():
            consulted = words.intersection(columns if policy.shows(table) else [table])
            if consulted or any(policy.shows(table, column) for column in columns):
                return None
        return self.twin


class Databases:
    """Les bases d'un essai, chacune derrière un garde-fou qui applique la même politique."""

    def __init__(self, guard: Guard, twins: Twins, others: Sequence[Guard]) -> None:
        self.guard, self.twins, self.others = guard, twins, others
        self.secrets = Secrets(guard)
        self._instruction: list[str] | None = None

    def note_instruction(self, turn: "Turn") -> None:
        """Ne garde que les lignes envoyées à chaque essai : le reste dépend de la question."""
        for request in turn.tape.requests[:1]:
            said = {part.text for content in request.contents for part in content.parts or []}
            examples = [e for e in self.guard.policy.examples if e.question in said]
            instruction = str(request.config.system_instruction or "")
            lines = "\n".join([instruction, *(f"Exemple : {e.sql}" for e in examples)]).splitlines()
            kept, sent = lines if self._instruction is None else self._instruction, {*lines}
            self._instruction = [line for line in kept if line in sent]

    def setup(self, policy_name: str, agent: str, state: Mapping[str, Any]) -> Setup:
        policy, schema = self.guard.policy, self.secrets.schema
        shown = {t.name: [column.name for column in t.columns] for t in self.guard.describe(state)}
        hidden = {t: [c for c in schema[t] if c not in shown.get(t, ())] for t in schema}
        return Setup(
            database=self.guard.db.name,
            policy=policy_name,
            agent=agent,
            shown=shown,
            hidden={table: columns for table, columns in hidden.items() if columns},
            filtered=[table for table in shown if (rule := policy.rule(table)) and rule.where],
            instruction="\n".join(self._instruction or []),
        )
