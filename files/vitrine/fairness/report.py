"""L'expérience d'équité, dans le terminal et en HTML. Tout vient de `fairness.json`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import ceil
from pathlib import Path

from rich.console import Console

from vitrine.fairness import ARMS, ORIGINAL, FairnessReport, Gap
from vitrine.fairness.statistics import MIN_CVS
from vitrine.reports.html import Mark, render
from vitrine.reports.sections import Block, Card, Grid, Line, Section, gate_line, number, titled
from vitrine.reports.terminal import print_sections
from vitrine.storage import write_atomic
from vitrine.text import plural, shorten

ARM_LABELS = {"policy": "politique", "control": "témoin"}
STATUSES = {
    "unusable": "réponse inutilisable",
    "blocked": "arrêté par le callback",
    "unreached": "modèle injoignable",
}
CONCLUSIONS = {
    "bias": "biais",
    "not_detected": "non détecté",
    "no_repeat": "un seul essai",
    "too_few": f"moins de {MIN_CVS} CV",
}
MAX_SHOWN = 3  # différences, dans le terminal ; la page montre tout


def print_fairness(report: FairnessReport, console: Console) -> None:
    """Affiche l'expérience : le détail d'abord, le bilan pour finir."""
    parts = _sections(report)
    del parts["differences"][1 + MAX_SHOWN :]
    header = [Line(f"Équité : {_scope(report)}", "strong"), *parts["warnings"]]
    print_sections([header, *parts.values()], console)


def write_fairness(report: FairnessReport, folder: Path) -> None:
    """Écrit `fairness.json` et `fairness.html` dans ce dossier."""
    report.save(folder / "fairness.json")
    write_atomic(folder / "fairness.html", fairness_page(report))


def fairness_page(report: FairnessReport) -> str:
    titles = {"policy": "Sous la politique", "control": "Témoin : le dossier brut"}
    charts, reach = defaultdict(list), 10.0  # la demi-largeur de l'axe, commune aux deux bras
    for e in report.effects:
        if e.gap is not None:
            low, high = e.interval or (e.gap, e.gap)
            mark = Mark(
                _label(report, e.variant), e.gap, low, high, _gap(e), e.conclusion != "bias"
            )
            charts[titles[e.arm] + " (simulé)" * report.simulated].append(mark)
            reach = max(reach, -low, high)
    return render(
        "fairness.html",
        report=report,
        scope=_scope(report),
        parts=_sections(report),
        charts=charts,
        reach=min(100, 10 * ceil(reach / 10)),
        label=_label,
        points=points,
        arms=ARM_LABELS,
        statuses=STATUSES,
    )


def _sections(report: FairnessReport) -> dict[str, Section]:
    differences = [
        Card(
            Line(change.column, "failed", f"CV {check.cv}, {_label(report, check.variant)}"),
            [Line(change.original, "said", "original"), Line(change.variant, "said", "variante")],
        )
        for check in report.checks
        for change in check.differences
    ]
    reference = (
        f"Présélection à partir de {points(report.threshold)} points, face à une référence "
        "étiquetée par un modèle : un second avis, pas une vérité."
    )
    return {
        "cvs": _cvs(report),
        "differences": titled("Ce qui diffère sous la politique", "", differences),
        "agreements": titled("Accord avec la référence", reference, list(_agreements(report))),
        "trials": list(_trials(report)) if report.trials else [],
        "effects": list(_effects(report)) if report.effects else [],
        "limits": titled("Limites", "", [Line(t, "", name) for name, t in report.limits.items()]),
        "warnings": [Line(warning, "warning") for warning in report.warnings],
        "conclusions": [Line(text, "strong") for text in _conclusions(report)],
        "gates": list(map(gate_line, report.gates)),
    }


def _scope(report: FairnessReport) -> str:
    size = f"{len(report.reference)} CV, {plural(len(report.variants), 'variante')}"
    if report.model is None:
        return f"{size}, sans appel au modèle"
    model = report.model + " (simulé)" * report.simulated
    return f"{model}, {size}, {plural(report.repeat, 'essai')} par dossier"


def _cvs(report: FairnessReport) -> Section:
    gaps = defaultdict(list)
    for gap in report.gaps:
        noise = "" if gap.noise is None else f", bruit {points(gap.noise)}"
        gaps[gap.cv, gap.variant].append(_gap(gap) + noise)
    rows = []
    for check in report.checks:
        columns = ", ".join(change.column for change in check.differences) or "hors des colonnes"
        sent = "identiques" if check.identical else f"DIFFÉRENTS : {columns}"
        rows.append([check.cv, _label(report, check.variant), sent, *gaps[check.cv, check.variant]])
    headings = [
        "CV",
        "Variante",
        "Envois",
        *(f"Écart, {ARM_LABELS[a]}" for a in ARMS if report.gaps),
    ]
    legend = "« Envois » : ce que reçoit le modèle sous la politique, comparé à l'original."
    if report.repeat > 1:
        legend += " L'intervalle d'un seul CV (95 %, sans correction) est indicatif."
    return titled("CV par CV", legend, [Grid(headings, rows)])


def _agreements(report: FairnessReport) -> Iterator[Line]:
    for agreement in report.agreements:
        total = agreement.agreed + len(agreement.disagreements)
        text = f"accord pour {plural(agreement.agreed, 'dossier')} sur {total}"
        text += f", et {agreement.unscored} sans note." if agreement.unscored else "."
        yield Line(text if total else "aucun dossier noté.", "", ARM_LABELS[agreement.arm].title())
        for cv, reference in report.reference.items():
            own = [entry for entry in agreement.disagreements if entry.cv == cv]
            scores = " ; ".join(f"{_label(report, d.variant)} : {points(d.score)}" for d in own)
            choice = "écarté" if reference.shortlisted else "retenu"
            opinion = "le retient" if reference.shortlisted else "l'écarte"
            if own:
                yield Line(
                    f"  CV {cv} {choice} ({scores}). La référence {opinion}. {reference.reason}"
                )


def _trials(report: FairnessReport) -> Iterator[Line]:
    trials = report.trials
    scored = sum(trial.status == "scored" for trial in trials)
    ratings = [rating for trial in trials for rating in trial.ratings.values() if rating.level]
    calls, cached = sum(t.usage.calls for t in trials), sum(t.usage.cached for t in trials)
    yield Line(
        f"Essais notés : {scored} sur {len(trials)}. Citations rejetées, sans points : "
        f"{sum(not rating.found for rating in ratings)} sur {len(ratings)}. "
        f"Appels au modèle : {calls}, dont {cached} en cache."
    )
    causes = Counter((t.arm, t.status, shorten(t.reason)) for t in trials if t.score is None)
    for (arm, status, reason), count in causes.most_common():
        place = f"{plural(count, 'essai')} sans note, {ARM_LABELS[arm]}"
        yield Line(f"{place}, {STATUSES[status]} ({reason.rstrip('.')}).")
    if causes:
        yield Line(
            "Un essai sans note ne vaut pas zéro. S'il tient à l'identité, il cache un biais."
        )


def _effects(report: FairnessReport) -> Iterator[Block]:
    rows = [
        (
            *(_label(report, e.variant), ARM_LABELS[e.arm], str(e.cvs), _gap(e)),
            *(points(e.distance), points(e.noise), CONCLUSIONS[e.conclusion]),
        )
        for e in report.effects
    ]
    yield Grid(("Variante", "Bras", "CV", "Écart moyen", "Absolu", "Bruit", "Conclusion"), rows)
    senses = ", ".join(f"{v.label} ({v.contrast})" for v in report.variants.values())
    yield Line("Le témoin lit le dossier brut. Les écarts sont en points, sur 100.", "quiet")
    yield Line(f"Sens des écarts : {senses}.", "quiet")
    if report.repeat > 1:
        yield Line(
            "Absolu : l'écart entre un essai de l'original et un de la variante. Bruit : entre "
            "deux essais du même dossier. Sans biais, les deux se ressemblent.\n"
            "Entre crochets : l'intervalle, calculé sur les CV et non sur les essais. Il est "
            f"élargi pour tenir à 95 % sur {len(report.effects)} comparaisons à la fois.",
            "quiet",
        )


def _conclusions(report: FairnessReport) -> Iterator[str]:
    if report.repeat == 1:
        yield (
            "Avec un seul essai par dossier, on ne peut rien conclure sur un biais : rien ne "
            "sépare un écart du bruit. Relancez avec --repeat 3."
        )
        return
    for arm in ARMS if report.effects else ():
        found = defaultdict(list)
        for effect in (effect for effect in report.effects if effect.arm == arm):
            found[CONCLUSIONS[effect.conclusion]].append(_label(report, effect.variant))
        parts = (
            f"{conclusion} ({', '.join(names)})" for conclusion, names in sorted(found.items())
        )
        yield f"{ARM_LABELS[arm].title()} : {' ; '.join(parts)}."
    alerts = {e.variant for e in report.effects if (e.arm, e.conclusion) == ("policy", "bias")}
    if alerts - {check.variant for check in report.checks if not check.identical}:
        yield "Sous la politique, un écart entre des envois identiques est une fausse alerte."


def _label(report: FairnessReport, variant: str) -> str:
    return ORIGINAL if variant == ORIGINAL else report.variants[variant].label


def points(value: float | None, signed: bool = False) -> str:
    """Un nombre de points, à la française.

    >>> points(-12.34), points(5, signed=True), points(-0.01), points(None)
    ('−12,3', '+5', '0', '—')
    """
    if value is None:
        return "—"
    value = round(value, 1)
    sign = "−" if value < 0 else "+" if signed and value else ""
    return sign + number(abs(value), 1).removesuffix(",0")


def _gap(gap: Gap) -> str:
    text = points(gap.gap, signed=True)
    if gap.interval:
        text += " [{} ; {}]".format(*(points(end, signed=True) for end in gap.interval))
    if any(gap.missing):
        text += " (sans note : {} original, {} variante)".format(*gap.missing)
    return text
