"""Ces noms ont déménagé."""

from vitrine.reports.sections import LABELS, outcome, unbreakable
from vitrine.reports.terminal import rows_table

__all__ = ["LABELS", "outcome", "rows_table", "unbreakable"]
