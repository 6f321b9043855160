"""Les rapports : terminal, Markdown et HTML, tous tirés de `results.json` et de rien d'autre."""

from pathlib import Path

from vitrine.evaluation.results import Results
from vitrine.storage import write_atomic


def write_reports(results: Results, folder: str | Path) -> None:
    """Écrit `summary.md` et `report.html` dans ce dossier."""
    # Importés ici : `vitrine sql` affiche un tableau sans payer le chargement de Jinja.
    from vitrine.reports.html import report_page
    from vitrine.reports.terminal import summary

    write_atomic(Path(folder) / "summary.md", summary(results))
    write_atomic(Path(folder) / "report.html", report_page(results))
