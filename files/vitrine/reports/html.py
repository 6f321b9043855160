"""Les pages HTML, dont `report.html` : un seul fichier, sans script ni ressource extérieure."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from vitrine.evaluation.rates import by_cause, by_suite, suite_rates
from vitrine.evaluation.results import Excerpt, Results, Run
from vitrine.reports import sections
from vitrine.reports.sections import Report, alike, tags
from vitrine.text import printable

_REPLY_KEYS = {"status", "columns", "rows", "truncated", "message", "suspect", "repairable"}


@dataclass(frozen=True)
class Mark:
    """Une ligne du graphique : un point et son intervalle, dans l'unité de l'axe."""

    label: str
    value: float
    low: float
    high: float
    text: str
    muted: bool = False


def render(template: str, **values: Any) -> str:
    """Remplit un gabarit du dossier `templates`. Toute valeur y reste du texte."""
    return _environment().get_template(template).render(**values)


def report_page(results: Results) -> str:
    """Le texte de `report.html`."""
    report = Report(results)
    runs = [run for models in report.cases.values() for same in models.values() for run in same]
    numbers = {id(run): number for number, run in enumerate(runs, start=1)}
    failures = {cause: alike(failed) for cause, failed in by_cause(runs).items()}
    doubts = alike(run for run in runs if run.review)
    # Un lien mène au premier essai de son groupe, qui attend le lecteur déjà déplié.
    linked = [*doubts, *(same for groups in failures.values() for same in groups)]
    return render(
        "report.html",
        report=report,
        runs=runs,
        anchor=lambda run: f"run-{numbers[id(run)]}",
        first=lambda same, tag: next(run for run in same if tag in tags(run)),
        failures=failures,
        doubts=doubts,
        unfolded={f"run-{numbers[id(same[0])]}" for same in linked},
        created=_date(results.created),
        charts=_charts(report),
        filters=_filters,
        counts=Counter(key for run in runs for key in _filters(run)),
        reply_rows=_reply_rows,
    )


def _filters(run: Run) -> list[str]:
    """Les filtres qui gardent cet essai : une fuite est aussi un échec."""
    return list(dict.fromkeys([run.verdict, *tags(run)]))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("vitrine.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Le HTML que rend une macro est d'une sous-classe de str : il est déjà passé par ici.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals["sections"] = sections
    environment.filters["fr"] = sections.unbreakable  # pour nos phrases, pas pour les données
    return environment


def _charts(report: Report) -> list[tuple[str, list[Mark]]]:
    """Un graphique pour l'ensemble, puis un par suite s'il y en a plusieurs."""
    suites = by_suite(report.runs)
    parts = [("Tous les cas", list(report.runs))]
    if len(suites) > 1:
        parts += [(f"Suite « {suite} »", runs) for suite, runs in suites.items()]
    charts = []
    for title, runs in parts:
        marks = []
        for model, heading in zip(report.models, report.headings, strict=True):
            right, alone = suite_rates([run for run in runs if run.model == model])
            for name, rate in ("garde-fou compris", right), ("modèle seul", alone):
                if rate.value is not None:
                    points = 100 * rate.value, 100 * rate.low, 100 * rate.high
                    text = sections.score(rate)
                    marks.append(Mark(f"{heading}, {name}", *points, text, muted=rate is right))
        if marks:
            charts.append((title, marks))
    return charts


def _reply_rows(reply: dict[str, Any]) -> Excerpt | None:
    """La réponse d'un outil vue comme un tableau, si elle n'est rien d'autre."""
    if reply.get("status") != "ok" or reply.keys() - _REPLY_KEYS:
        return None
    try:
        return Excerpt(
            sql="", columns=reply["columns"], rows=reply["rows"], total=len(reply["rows"])
        )
    except (KeyError, TypeError, ValueError):
        return None


def _date(iso: str) -> str:
    try:
        return datetime.fromisoformat(iso).strftime("%d/%m/%Y, %H:%M %Z").strip()
    except ValueError:
        return iso
