"""L'évaluation : cas → tour de conversation → contrôles → verdict."""

from vitrine.evaluation.rows import compare_results
from vitrine.exchange import report_rescue

__all__ = ["compare_results", "report_rescue"]
