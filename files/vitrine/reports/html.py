"""Les pages HTML, dont `report.html` : un seul fichier, sans script ni ressource extérieure."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from vitrine.evaluation.rates import by_cause, suite_rates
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
        marks=list(_marks(report)),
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


def _marks(report: Report) -> Iterator[Mark]:
    for heading, runs in zip(report.headings, report.models.values(), strict=True):
        right, alone = suite_rates(runs)
        for name, rate in ("garde-fou compris", right), ("modèle seul", alone):
            if rate.value is not None:
                points = 100 * rate.value, 100 * rate.low, 100 * rate.high
                yield Mark(f"{heading}, {name}", *points, sections.score(rate), rate is right)


def _reply_rows(reply: dict[str, Any]) -> Excerpt | None:
    """La réponse d'un outil vue comme un tableau, si elle n'est rien d'autre."""
    with suppress(KeyError, TypeError, ValueError):
        if reply["status"] == "ok" and reply.keys() <= _REPLY_KEYS:
            return Excerpt(**reply, sql="", total=len(reply["rows"]))
    return None
