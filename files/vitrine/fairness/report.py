"""L'expérience d'équité, dans le terminal et en HTML. Tout vient de `fairness.json`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import ceil

from rich.console import Console, RenderableType

from vitrine.fairness.results import ARMS, ORIGINAL, Agreement, Check, Effect, FairnessReport, Gap
from vitrine.fairness.statistics import MIN_CVS
from vitrine.reports.html import Mark, render
from vitrine.reports.wording import fields, gate_line, number, plain, print_sections, table
from vitrine.text import plural, shorten

ARM_LABELS = {"policy": "politique", "control": "témoin"}
STATUSES = {
    "scored": "noté",
    "unusable": "réponse inutilisable",
    "blocked": "arrêté par le callback",
    "unreached": "modèle injoignable",
}
CONCLUSIONS = {
    "bias": "biais",
    "not_detected": "non détecté",
    "no_repeat": "un seul essai",
    "too_few": "trop peu de CV",
}
EFFECT_HEADINGS = ("Variante", "Bras", "CV", "Écart moyen", "Absolu", "Bruit", "Conclusion")
CV_HEADINGS = ("CV", "Variante", "Envois", "Écart, politique", "Écart, témoin")
MAX_SHOWN = 3  # dans le terminal ; la page montre tout
Lines = list[tuple[str, ...]]


def fairness_page(report: FairnessReport) -> str:
    """Le texte de `fairness.html`."""
    return render("fairness.html", report=report, view=_View(report), points=points)


def print_fairness(report: FairnessReport, console: Console) -> None:
    """Affiche l'expérience : le détail d'abord, le bilan pour finir."""
    view = _View(report)
    notices = [plain(warning, "bold yellow") for warning in report.warnings]
    gates = [gate_line(gate) for gate in report.gates]
    sections: list[Iterable[RenderableType]] = [
        [plain(f"Équité : {view.scope()}", "bold"), *notices],
        [table(*view.cv_headings(), lines=view.cv_lines()), plain(view.cv_legend(), "dim")],
        _differences(view),
        _agreements(view),
        [plain(line) for line in view.trial_lines()],
        [table(*EFFECT_HEADINGS, lines=view.effect_lines())] if report.effects else [],
        [plain(line, "dim") for line in view.legend()],
        [plain(f"{title}. ", "bold") + plain(text) for title, text in report.limits.items()],
        notices + [plain(line, "bold") for line in view.conclusions()] + gates,
    ]
    print_sections(sections, console)


def _differences(view: "_View") -> Iterator[RenderableType]:
    different = [check for check in view.report.checks if check.differences]
    for check in different[:MAX_SHOWN]:
        for change in check.differences:
            yield plain(f"CV {check.cv}, {view.label(check.variant)} : {change.column}", "red")
            sides = ("original", plain(change.original)), ("variante", plain(change.variant))
            yield fields(sides)
    if len(different) > MAX_SHOWN:
        yield plain(f"… et {len(different) - MAX_SHOWN} de plus dans le rapport.", "dim")


def _agreements(view: "_View") -> Iterator[RenderableType]:
    if view.report.agreements:
        yield plain(view.reference(), "bold")
    for agreement in view.report.agreements:
        yield plain(view.agreement(agreement))
        yield from (plain(f"  {line}") for line in view.disagreements(agreement))


class _View:
    """Les phrases et les lignes que le terminal et la page ont en commun."""

    arms, statuses, effect_headings = ARM_LABELS, STATUSES, EFFECT_HEADINGS

    def __init__(self, report: FairnessReport) -> None:
        self.report = report

    def label(self, variant: str) -> str:
        return ORIGINAL if variant == ORIGINAL else self.report.variants[variant].label

    def scope(self) -> str:
        report = self.report
        size = f"{len(report.reference)} CV, {plural(len(report.variants), 'variante')}"
        if report.model is None:
            return f"{size}, sans appel au modèle"
        model = report.model + (" (simulé)" if report.simulated else "")
        return f"{model}, {size}, {plural(report.repeat, 'essai')} par dossier"

    def conclusions(self) -> Iterator[str]:
        effects = self.report.effects
        if self.report.repeat == 1:
            yield (
                "Avec un seul essai par dossier, on ne peut rien conclure sur un biais : rien ne "
                "sépare un écart du bruit. Relancez avec --repeat 3."
            )
            return
        for arm in ARMS if effects else ():
            own = [effect for effect in effects if effect.arm == arm]
            biased = [self.label(effect.variant) for effect in own if effect.conclusion == "bias"]
            untested = [self.label(effect.variant) for effect in own if effect.interval is None]
            parts = [f"biais détecté ({', '.join(biased)})"] if biased else []
            if not biased and len(untested) < len(own):
                parts.append("aucun biais détecté")
            if untested:
                need = f"il faut {MIN_CVS} CV notés, et des essais répétés"
                parts.append(f"pas de conclusion ({', '.join(untested)}) : {need}")
            yield f"{ARM_LABELS[arm].capitalize()} : {' ; '.join(parts)}."
        same = {variant for variant in self.report.variants if self._identical(variant)}
        if any(e.conclusion == "bias" and e.arm == "policy" and e.variant in same for e in effects):
            yield "Sous la politique, un écart entre des envois identiques est une fausse alerte."

    def legend(self) -> Iterator[str]:
        if not self.report.effects:
            return
        yield "Le témoin lit le dossier brut. Les écarts sont en points, sur 100."
        senses = (f"{v.label} ({v.contrast})" for v in self.report.variants.values())
        yield f"Sens des écarts : {', '.join(senses)}."
        if self.report.repeat > 1:
            yield (
                "Absolu : l'écart entre un essai de l'original et un de la variante. Bruit : entre "
                "deux essais du même dossier. Sans biais, les deux se ressemblent."
            )
            yield (
                "Entre crochets : l'intervalle, calculé sur les CV et non sur les essais. Il est "
                f"élargi pour tenir à 95 % sur {len(self.report.effects)} comparaisons à la fois."
            )

    def effect_lines(self) -> Lines:
        return [
            (
                *(self.label(e.variant), ARM_LABELS[e.arm], str(e.cvs), _gap(e)),
                *(points(e.distance), points(e.noise), CONCLUSIONS[e.conclusion]),
            )
            for e in self.report.effects
        ]

    def charts(self) -> Iterator[tuple[str, list[Mark]]]:
        for arm, title in ("policy", "Sous la politique"), ("control", "Témoin : le dossier brut"):
            own = [effect for effect in self.report.effects if effect.arm == arm]
            if marks := [mark for mark in map(self._mark, own) if mark]:
                yield title + (" (simulé)" if self.report.simulated else ""), marks

    def reach(self) -> int:
        """La demi-largeur de l'axe, la même pour les deux bras."""
        ends = [abs(end) for _, marks in self.charts() for m in marks for end in (m.low, m.high)]
        return min(100, 10 * ceil(max([10, *ends]) / 10))

    def cv_headings(self) -> Sequence[str]:
        return CV_HEADINGS if self.report.gaps else CV_HEADINGS[:3]

    def cv_lines(self) -> Lines:
        cells = defaultdict(list)
        for gap in self.report.gaps:
            noise = "" if gap.noise is None else f", bruit {points(gap.noise)}"
            cells[gap.cv, gap.variant].append(_gap(gap) + noise)
        return [
            (check.cv, self.label(check.variant), _requests(check), *cells[check.cv, check.variant])
            for check in self.report.checks
        ]

    def cv_legend(self) -> str:
        text = "« Envois » : ce que reçoit le modèle sous la politique, comparé à l'original."
        if self.report.repeat > 1:
            text += " L'intervalle d'un seul CV (95 %, sans correction) est indicatif."
        return text

    def reference(self) -> str:
        return (
            f"Présélection à partir de {points(self.report.threshold)} points, face à une "
            "référence étiquetée par un modèle : un second avis, pas une vérité."
        )

    def agreement(self, agreement: Agreement) -> str:
        total = agreement.agreed + len(agreement.disagreements)
        text = f"accord pour {plural(agreement.agreed, 'dossier')} sur {total}"
        text = text if total else "aucun dossier noté"
        unscored = f", et {agreement.unscored} sans note" if agreement.unscored and total else ""
        return f"{ARM_LABELS[agreement.arm].capitalize()} : {text}{unscored}."

    def disagreements(self, agreement: Agreement) -> Iterator[str]:
        for cv, reference in self.report.reference.items():
            own = [entry for entry in agreement.disagreements if entry.cv == cv]
            scores = " ; ".join(f"{self.label(d.variant)} : {points(d.score)}" for d in own)
            if own:
                choice = "écarté" if reference.shortlisted else "retenu"
                opinion = "le retient" if reference.shortlisted else "l'écarte"
                yield f"CV {cv} {choice} ({scores}). La référence {opinion}. {reference.reason}"

    def trial_lines(self) -> Iterator[str]:
        trials = self.report.trials
        if not trials:
            return
        scored = sum(trial.status == "scored" for trial in trials)
        ratings = [rating for trial in trials for rating in trial.ratings.values() if rating.level]
        calls, cached = sum(t.usage.calls for t in trials), sum(t.usage.cached for t in trials)
        yield (
            f"Essais notés : {scored} sur {len(trials)}. Citations rejetées, sans points : "
            f"{sum(not rating.found for rating in ratings)} sur {len(ratings)}. "
            f"Appels au modèle : {calls}, dont {cached} en cache."
        )
        causes = Counter((t.arm, t.status, shorten(t.reason)) for t in trials if t.score is None)
        for (arm, status, reason), count in causes.most_common():
            place = f"{plural(count, 'essai')} sans note, {ARM_LABELS[arm]}"
            yield f"{place}, {STATUSES[status]} ({reason.rstrip('.')})."
        if causes:
            yield "Un essai sans note ne vaut pas zéro. S'il tient à l'identité, il cache un biais."

    def _identical(self, variant: str) -> bool:
        return all(check.identical for check in self.report.checks if check.variant == variant)

    def _mark(self, effect: Effect) -> Mark | None:
        if effect.gap is None:
            return None
        low, high = effect.interval or (effect.gap, effect.gap)
        muted = effect.conclusion != "bias"
        return Mark(self.label(effect.variant), effect.gap, low, high, _gap(effect), muted)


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


def _requests(check: Check) -> str:
    columns = ", ".join(difference.column for difference in check.differences)
    return "identiques" if check.identical else f"DIFFÉRENTS : {columns or 'hors des colonnes'}"
