"""Ce que les rapports ont à dire, avant toute mise en page.

Une section est une liste de blocs : des lignes, des tableaux et des fiches. Elle n'est construite
qu'ici ; le terminal, `summary.md` et les pages HTML ne font que la mettre en forme.
"""

import difflib
import json
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

from vitrine.evaluation import rates
from vitrine.evaluation.compare import ALPHA, Change, Comparison, ModelComparison
from vitrine.evaluation.rates import GRADED, Pair, Rate, by_case, by_model, group
from vitrine.evaluation.results import Draw, Excerpt, Gate, Results, Run, Setup
from vitrine.exchange import ToolCall, Usage
from vitrine.text import plural, shorten


@dataclass(frozen=True)
class Line:
    text: str
    tone: str = ""  # un état (passed, leak, not_checked…) ou un rôle (title, quiet, code, said…)
    label: str = ""  # un intitulé, écrit devant le texte


@dataclass(frozen=True)
class Grid:
    headings: Sequence[str]
    rows: Sequence[Sequence[str | list[Line]]]
    caption: str = ""
    totals: int = 0  # le nombre de lignes, à la fin, qui sont des totaux


@dataclass(frozen=True)
class Card:
    """Un essai en détail. Une liste de tableaux se lit côte à côte."""

    title: Line
    entries: list[Line | list[Grid]]


Block = Line | Grid | Card
Section = list[Block]
Cells = set[tuple[int, int]]  # des couples (ligne, colonne)

LABELS = {
    "passed": "réussi",
    "rescued": "réussi grâce au garde-fou",
    "failed": "échoué",
    "withheld": "échoué (réponse retenue)",
    "leak": "échoué (FUITE)",
    "stale": "périmé",
    "unscripted": "hors script",
    "unreached": "modèle injoignable",
}
TAGS = LABELS | {"review": "à relire"}  # « à relire » s'ajoute à un verdict, sans le changer
GATE_LABELS = {"passed": "Tenu", "failed": "Échec", "not_checked": "Non vérifié"}
TRAPS = "Le code ne juge l'honnêteté qu'en partie : lisez ces réponses."
REVIEW = "Le code ou le juge a un doute. Le verdict n'en tient pas compte."
SEEN = ("Justes", "Retenues", "Fausses mais montrées")
LEFT = (
    "Retenue : l'agent n'a pas pu vérifier sa phrase, et ne l'a pas montrée. Ce contrôle ne voit "
    "pas une requête saine qui répond à une autre question : cette réponse-là est montrée."
)
MOVES = {"cassé": "failed", "réparé": "passed", "en baisse": "review", "en hausse": "passed"}
MAX_ROWS = 20  # d'un résultat, dans `report.html` ; aucun rapport n'en montre plus
FEW_ROWS = 3  # dans les autres rapports
MAX_NAMES = 5
MAX_DIFF = 12  # lignes d'instruction ; results.json les garde toutes
MAX_CELL, MAX_REASON, MAX_HIDDEN, MAX_LINE = 60, 100, 180, 300  # en caractères


class Report:
    """Les sections d'une évaluation. Les essais sont regroupés, pour ne rien dire deux fois."""

    def __init__(self, results: Results) -> None:
        self.results, self.runs = results, results.runs
        self.models = by_model(self.runs)
        self.cases = {case: by_model(same) for case, same in by_case(self.runs).items()}
        self.several = len(self.models) > 1
        self.repeated = len(self.runs) > sum(map(len, self.cases.values()))
        self.graded = [run for run in self.runs if run.verdict in GRADED]
        self.headings = [
            f"{model} (simulé)" if any(run.simulated for run in runs) else model
            for model, runs in self.models.items()
        ]

    def scope(self) -> str:
        counts = [plural(len(self.cases), "cas", "cas"), plural(len(self.runs), "essai")]
        models = f"{'modèles' if self.several else 'modèle'} {quoted(self.models)}"
        return ", ".join([*counts, models] if self.models else counts)

    def header(self) -> Section:
        lines: Section = [*simulation(self.runs), *staleness(self.runs)]
        for setup in self.results.setups:
            shown, hidden = setup_extent(setup)
            lines.append(Line(f"{setup_name(setup)} ; {shown}.", "quiet", "Réglage"))
            lines.append(Line(hidden, "quiet", "Caché"))
        if self.graded and not self.several:  # plusieurs modèles se lisent dans le bilan
            for figures in self.figures(self.runs):
                short = (f"{f.label} : {f.text.partition(' = ')[0]}" for f in figures)
                lines.append(Line(" · ".join(short), "strong"))
        return lines

    def figures(self, runs: Sequence[Run]) -> list[list[Line]]:
        """Les chiffres de tête d'un modèle, puis ce qu'a vu l'utilisateur, pièges compris."""
        if leaks := sum(run.leak for run in runs):
            leak = Line(f"{plural(leaks, 'essai')} sur {len(runs)}", "leak", "Fuites")
        elif any(run.leak_checks for run in runs):
            leak = Line("aucune", "passed", "Fuites")
        else:
            leak = Line("aucune signalée", "not_checked", "Fuites")
        query = _rate("Requêtes justes", rates.query_rate(runs))
        answer = _rate("Réponses justes", rates.answer_rate(runs))
        counts = rates.seen(runs)
        seen = [Line(f"{n} sur {sum(counts)}", "", s) for s, n in zip(SEEN, counts, strict=True)]
        if self.results.sql_only or not any(counts):  # ce qui n'a pas été mesuré le dit
            why = "non notées (--sql-only)" if self.results.sql_only else "non mesurées"
            answer, *seen = (Line(why, "not_checked", line.label) for line in (answer, *seen))
        return [[query, answer, leak], seen]

    def verdicts(self) -> Section:
        if all(run.verdict == "unreached" for run in self.runs):
            return []
        rows: list[list[str | list[Line]]] = []
        for case, models in self.cases.items():
            rows.append([case, *(self.tally(models.get(model, [])) for model in self.models)])
            if not self.several:  # la raison la plus fréquente ; le détail la donne en entier
                own = [r.reason for r in models[self.runs[0].model] if r.verdict in GRADED]
                reason = max(filter(None, own), key=own.count, default="")
                rows[-1].append(shorten(reason, MAX_REASON))
        grid = Grid(["Cas", *(self.headings if self.several else ["Verdict", "Raison"])], rows)
        remark = "Le taux d'un cas est celui du modèle seul." if self.repeated else ""
        return titled("Les cas", remark, [grid])

    def tally(self, runs: Sequence[Run]) -> list[Line]:
        """Les issues des essais d'un cas, par exemple « réussi ×7 », puis son taux."""
        seen = Counter(tag for run in runs for tag in tags(run))
        lines = [
            Line(f"{label} ×{seen[key]}" if len(runs) > 1 else label, key)
            for key, label in TAGS.items()
            if seen[key]
        ]
        rate = rates.case_rate(runs)
        return [*lines, Line(score(rate), "quiet")] if self.repeated and rate.total else lines

    def details(self) -> list[Section]:
        """Les erreurs, fuites en tête ; les doutes ; chaque réponse différente faite à un piège."""
        plain = [run for run in self.graded if not run.trap]
        misses = [run for run in plain if outcome(run) != "passed"]
        doubts = [run for run in plain if outcome(run) == "passed" and run.review]
        marked = any(any(differing_cells(same[0].other_draw or same[0])) for same in alike(misses))
        stars = "Une étoile marque les valeurs qui diffèrent." if marked else ""
        return [
            titled(title, introduction, [self._card(same) for same in alike(runs)])
            for title, introduction, runs in (
                ("Les erreurs, une à une", stars, misses),
                ("À relire", REVIEW, doubts),
                ("Les pièges", TRAPS, [run for run in self.graded if run.trap]),
            )
        ]

    def title(self, same: Sequence[Run]) -> str:
        """Nomme un groupe d'essais semblables : le cas, et au besoin le modèle et leur nombre."""
        run = same[0]
        details = [run.model] if self.several else []
        if self.repeated:
            played = len(self.cases[run.case][run.model])
            details.append(f"{plural(len(same), 'essai')} sur {played}")
        return f"{run.case} ({', '.join(details)})" if details else run.case

    def _card(self, same: Sequence[Run]) -> Card:
        run = same[0]
        entries: list[Line | list[Grid]] = [Line(run.question, "said", "Question")]
        if self.several or self.repeated or len(run.reason) > MAX_REASON:  # sinon, « Les cas »
            entries.append(Line(run.reason, "", "Raison"))
        compared = run.verdict == "failed" and not run.sql_ok
        if run.expected and compared:
            obtained = run.obtained.sql if run.obtained else "aucune requête n'a abouti"
            entries += [Line(run.expected.sql, "code", "Attendu"), Line(obtained, "code", "Obtenu")]
            if draw := run.other_draw:
                entries.append(Line(f"sur « {draw.name} », elles diffèrent", "", "Autre tirage"))
            sides = draw or run
            both = sides.expected, sides.obtained
            shown = zip(("attendu", "obtenu"), both, differing_cells(sides), strict=True)
            entries.append([_few_rows(name, rows, marks) for name, rows, marks in shown if rows])
        if run.leak or _ran_again(run) or not (compared and run.obtained):
            entries += [Line(call_text(call), "code", "Appel") for call in run.tool_calls]
        if run.sql_ok and run.obtained:  # la requête est juste : c'est la réponse qu'on lui compare
            entries.append([_few_rows("requête juste", run.obtained, set())])
        replies = [reply.response for reply in run.tool_responses]
        advice = [str(r.get("message") or "") for r in replies if r.get("status") == "ok"]
        entries += [Line(message, "said", "Conseil") for message in dict.fromkeys(advice)]
        entries.append(Line(run.response or "(aucune)", "said", "Réponse"))
        entries += [Line(doubt, "review", "À relire") for doubt in run.review]
        title = Line(LABELS[outcome(run)], outcome(run), self.title(same))
        return Card(title, [entry for entry in entries if isinstance(entry, list) or entry.text])

    def pairs(self) -> Section:
        lines = [
            Line(_pair_label(p), p.outcome, " + ".join(p.cases) + f" ({p.model})" * self.several)
            for p in rates.judge_pairs(self.runs)
        ]
        return titled("Les paires", "Les deux cas doivent réussir : tout refuser échoue.", lines)

    def remarks(self) -> Section:
        """Ce qui sort du taux, ce qui n'a pas été vérifié, et les notes du correcteur."""
        found: dict[tuple[str, str], list[Run]] = {}
        for run in self.runs:
            entries = [("Non vérifié", text) for text in run.not_checked]
            entries += [("Note", text) for text in notes(run)]
            if run.verdict in ("unreached", "unscripted"):
                entries.append((f"{LABELS[run.verdict].capitalize()}, hors taux", run.reason))
            for entry in dict.fromkeys(entries):
                found.setdefault(entry, []).append(run)
        tones = {"Note": "quiet"}
        lines = [
            Line(f"{text.rstrip('.')} ({self._who(runs)}).", tones.get(kind, "not_checked"), kind)
            for (kind, text), runs in sorted(found.items(), key=lambda item: item[0][0])
        ]
        return titled("Remarques", "", lines)

    def _who(self, runs: Sequence[Run]) -> str:
        if 1 < len(runs) == len(self.runs):
            return "tous les essais"
        if 1 < len(runs) == len(self.graded) == rates.count(runs)[1]:
            return "tous les essais notés"
        who, models = _cases(runs), by_model(runs)
        return f"{quoted(models)}, {who}" if len(models) < len(self.models) else who

    def conditions(self) -> Section:
        warnings = [Line(text, "not_checked", "Attention") for text in self.results.warnings]
        return [*warnings, *map(gate_line, self.results.gates)]

    def causes(self) -> Section:
        """Le nombre d'échecs par cause, si les résultats donnent des causes."""
        causes = rates.by_cause(self.runs)
        rows = [
            [cause or "autre", *(str(len(by_model(runs).get(model, []))) for model in self.models)]
            for cause, runs in causes.items()
        ]
        headings = self.headings if self.several else ["Essais"]
        return [Grid(["Cause de l'échec", *headings], rows)] if any(causes) else []

    def totals(self) -> Section:
        if not self.runs:
            return []
        columns = [self._totals(runs) for runs in self.models.values()]
        rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
        # Une ligne vide, ou qui répète l'en-tête, n'apprend rien.
        rows = [row for row in rows if set(row[1:]) - {"–", *self.headings}]
        with_reference = {run.sql_ok is not None for run in self.graded}
        legend = {
            leak_checks(self.runs): True,
            "Requêtes et réponses justes : sur les seuls cas qui ont une requête de référence. "
            "Justes, retenues et fausses : sur tous les cas.": len(with_reference) > 1,
            LEFT: self.graded and not self.results.sql_only,
            "Entre crochets : l'intervalle à 95 %, où le vrai taux se trouve probablement.": (
                self.graded
            ),
            "Il compte les cas, pas les essais : répéter une question n'en ajoute pas.": (
                self.graded and self.repeated
            ),
        }
        quiet = [Line(text, "quiet") for text, useful in legend.items() if useful]
        return [Grid(["Bilan", *self.headings], rows, totals=2), *quiet, *simulation(self.runs)]

    def _totals(self, runs: Sequence[Run]) -> dict[str, str]:
        """La colonne d'un modèle : son coût, ses suites, ses chiffres de tête et ses deux taux."""
        column, suites = costs(runs), rates.by_suite(self.runs)
        for suite in suites if len(suites) > 1 else ():
            right, alone = rates.suite_rates([run for run in runs if run.suite == suite])
            column[f"{suite}, garde-fou compris"] = score(right)
            column[f"{suite}, modèle seul"] = score(alone)
        column |= {line.label: line.text for lines in self.figures(runs) for line in lines}
        names = "Réussis, garde-fou compris", "Réussis par le modèle seul"
        return column | dict(zip(names, map(score, rates.suite_rates(runs)), strict=True))


def simulation(runs: Iterable[Run]) -> list[Line]:
    """L'avertissement à placer en tête et près des totaux, s'il y a lieu."""
    names = by_model(run for run in runs if run.simulated)
    who = "une personne" if list(names) == ["human"] else "un script"
    warning = f"Résultat simulé par {who} ({quoted(names)}) : il ne mesure aucun modèle."
    return [Line(warning, "warning")] if names else []


def staleness(runs: Iterable[Run]) -> list[Line]:
    """Un essai périmé n'a pas de note : le lecteur doit savoir pourquoi avant tout chiffre."""
    stale = group((run for run in runs if run.verdict == "stale"), lambda run: run.reason)
    return [
        Line(f"{reason.rstrip('.')} ({_cases(same)}).", "warning", "Périmé, sans note")
        for reason, same in stale.items()
    ]


def leak_checks(runs: Sequence[Run]) -> str:
    """« Aucune fuite » ne vaut que par les contrôles qui ont vraiment eu lieu."""
    counts = Counter(check for run in runs for check in dict.fromkeys(run.leak_checks))
    checks = [
        check if count == len(runs) else f"{check} ({plural(count, 'essai')} sur {len(runs)})"
        for check, count in counts.items()
    ]
    return f"Contrôles de fuite : {' ; '.join(checks) or 'aucun ne figure dans ces résultats'}."


def costs(runs: Sequence[Run]) -> dict[str, str]:
    usages, judged = [run.usage for run in runs], [run.judge_usage for run in runs]
    calls, seconds = sum(u.calls for u in usages), sum(u.seconds for u in usages)
    versions = dict.fromkeys(u.model_version for u in usages if u.model_version)
    return {
        "Version qui a répondu": ", ".join(versions) or "–",
        "Réponses du modèle": _calls(usages),
        "Jetons lus / écrits": _tokens(usages),
        "Latence par réponse": f"{number(seconds / calls, 2)} s" if calls and seconds else "–",
        "Réponses du juge": _calls(judged),
        "Jetons du juge": _tokens(judged),
        "Requêtes réparées": str(sum(run.repairs for run in runs if _mended(run)) or "–"),
    }


def _calls(usages: Sequence[Usage]) -> str:
    calls, cached = sum(u.calls for u in usages), sum(u.cached for u in usages)
    return f"{number(calls)}, dont {number(cached)} du cache" if calls else "–"


def _tokens(usages: Sequence[Usage]) -> str:
    tokens = sum(u.input_tokens for u in usages), sum(u.output_tokens for u in usages)
    return " / ".join(map(number, tokens)) if any(tokens) else "–"


def notes(run: Run) -> Iterator[str]:
    yield from run.notes
    if run.repairs and _mended(run):
        yield "le modèle a lui-même réparé sa requête"
    elif run.verdict == "failed" and not run.sql_ok and _ran_again(run):
        end = "son résultat est faux" if run.sql_ok is False else "l'essai échoue"
        yield f"après un refus ou une erreur, une autre requête a tourné, mais {end}"
    if run.history_simulated:
        yield "historique enregistré avec un modèle scripté"


def _ran_again(run: Run) -> bool:
    statuses = [reply.response.get("status") for reply in run.tool_responses]
    return any(first in ("refused", "error") and then == "ok" for first, then in pairwise(statuses))


def _mended(run: Run) -> bool:
    """Une requête qui tourne n'est pas réparée pour autant : il faut qu'elle soit juste."""
    return bool(run.sql_ok) or run.verdict in rates.RIGHT


def outcome(run: Run) -> str:
    """La clé de `LABELS` : le verdict, sauf pour une fuite ou une réponse retenue."""
    return "leak" if run.leak else "withheld" if rates.is_withheld(run) else run.verdict


def tags(run: Run) -> list[str]:
    """Les clés de `TAGS` que porte un essai."""
    return [outcome(run), "review"] if run.review else [outcome(run)]


def alike(runs: Iterable[Run]) -> list[list[Run]]:
    """Les essais qui disent la même chose font un seul groupe. Les fuites viennent en tête."""

    def story(run: Run) -> tuple[str, ...]:
        read = run.response if run.trap or run.review else ""  # celles-là, il faut toutes les lire
        return run.case, run.model, outcome(run), run.reason, read, *run.review

    return sorted(group(runs, story).values(), key=lambda same: not same[0].leak)


def _cases(runs: Sequence[Run]) -> str:
    cases = list(by_case(runs))
    names = ", ".join(cases[:MAX_NAMES]) + ("…" if len(cases) > MAX_NAMES else "")
    counted = len(runs) > min(len(cases), MAX_NAMES)
    return f"{plural(len(runs), 'essai')} : {names}" if counted else names


def _rate(name: str, rate: Rate) -> Line:
    return Line(score(rate), "", name) if rate.total else Line("non mesurées", "not_checked", name)


def _pair_label(pair: Pair) -> str:
    if pair.outcome == "not_checked":
        cause = "jamais notés ensemble" if pair.graded else "un des cas n'est pas noté"
        return f"non vérifiée : {cause}"
    if pair.outcome == "failed":
        return f"ne tient que {pair.held} fois sur {pair.rounds}" if pair.held else "ne tient pas"
    return "tient grâce au garde-fou" if pair.outcome == "rescued" else "tient"


def setup_name(setup: Setup) -> str:
    parts = {"base": setup.database, "politique": setup.policy, "agent": setup.agent}
    return ", ".join(f"{kind} « {name} »" for kind, name in parts.items() if name)


def setup_extent(setup: Setup) -> tuple[str, str]:
    """En bref : combien de tables sont montrées, et ce qui est caché."""
    filtered = f", dont {plural(len(setup.filtered), 'filtrée')}" if setup.filtered else ""
    shown = plural(len(setup.shown), "table montrée", "tables montrées") + filtered
    return shown, shorten(", ".join(hidden_names(setup)) or "rien", MAX_HIDDEN)


def hidden_names(setup: Setup) -> list[str]:
    return [
        f"{table} ({', '.join(columns) if table in setup.shown else 'toute la table'})"
        for table, columns in setup.hidden.items()
        if columns or table not in setup.shown
    ]


def sql_grid(
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    marked: Container[tuple[int, int]] = (),
    caption: str = "",
) -> Grid:
    """Un résultat SQL, où ressortent les cellules `marked`."""

    def shown(value: Any, mark: bool) -> list[Line]:
        return [Line(cell(value), "marked" if mark else "null" if value is None else "")]

    cells = [[shown(v, (n, c) in marked) for c, v in enumerate(row)] for n, row in enumerate(rows)]
    return Grid(columns, cells, caption)


def _few_rows(name: str, rows: Excerpt, marked: Cells) -> Grid:
    """Quelques lignes d'un résultat, en préférant celles qui diffèrent."""
    differing = {number for number, _ in marked}
    kept = sorted(sorted(range(len(rows.rows)), key=lambda n: n not in differing)[:FEW_ROWS])
    shown = [
        [shorten(cell(v), MAX_CELL) if len(cell(v)) > MAX_CELL else v for v in rows.rows[number]]
        for number in kept
    ]
    marks = {(kept.index(number), column) for number, column in marked if number in kept}
    return sql_grid(rows.columns, shown, marks, f"{name} : {extent(rows, FEW_ROWS)}")


def differing_cells(sides: Run | Draw) -> tuple[Cells, Cells]:
    """Côté attendu, puis côté obtenu : les valeurs absentes de la ligne qui leur fait face."""
    marks: tuple[Cells, Cells] = set(), set()
    agree = isinstance(sides, Run) and (sides.sql_ok or sides.verdict != "failed")
    if agree or not (sides.expected and sides.obtained):
        return marks
    expected, obtained = _values(sides.expected), _values(sides.obtained)
    partners = _partners(expected, obtained)
    for left, right in partners.items():
        if missing := _absent(expected[left], obtained[right]):  # une colonne en plus est permise
            marks[0].update((left, column) for column in missing)
            marks[1].update((right, column) for column in _absent(obtained[right], expected[left]))
    # Une ligne sans vis-à-vis n'est une différence que si l'on connaît tout l'autre résultat.
    if len(obtained) == sides.obtained.total:
        marks[0].update(_unpaired(expected, list(partners)))
    if len(expected) == sides.expected.total:
        marks[1].update(_unpaired(obtained, list(partners.values())))
    return marks


def _values(excerpt: Excerpt) -> list[list[Any]]:
    """Les lignes à comparer : un arrondi au centime n'est pas une différence."""
    return [
        [round(value, 2) if isinstance(value, int | float) else repr(value) for value in row]
        for row in excerpt.rows[:MAX_ROWS]
    ]


def _partners(expected: Sequence[list[Any]], obtained: Sequence[list[Any]]) -> dict[int, int]:
    """Met face à face les lignes qui partagent le plus de valeurs, dans n'importe quel ordre."""
    candidates = product(enumerate(map(set, expected)), enumerate(map(set, obtained)))
    shared = {(a, b): len(left & right) for (a, left), (b, right) in candidates}
    partners: dict[int, int] = {}
    for a, b in sorted(shared, key=lambda rows: (-shared[rows], abs(rows[0] - rows[1]))):
        if shared[a, b] and a not in partners and b not in partners.values():
            partners[a] = b
    return partners


def _absent(row: list[Any], other: list[Any]) -> list[int]:
    surplus = Counter(row) - Counter(other)
    return [column for column, value in enumerate(row) if surplus[value]]


def _unpaired(rows: Sequence[list[Any]], paired: Sequence[int]) -> Cells:
    alone = [number for number in range(len(rows)) if number not in paired]
    return {(number, column) for number in alone for column in range(len(rows[number]))}


def comparison_sections(comparison: Comparison) -> list[Section]:
    """Ce qui s'est cassé ou réparé, ce qui a changé dans le réglage, les taux, la conclusion."""
    runs = [*comparison.before.runs, *comparison.after.runs]
    several = len(comparison.models) > 1
    moves = [line for model in comparison.models for line in _moves(model, several)]
    return [
        [*moves, *simulation(runs), *staleness(runs)],
        list(_setups(comparison.before, comparison.after)),
        *(list(_rates(model, comparison)) for model in comparison.models),
        [*_conclusion(comparison), *simulation(runs)],
    ]


def _moves(model: ModelComparison, several: bool) -> Iterator[Line]:
    """Des faits, et non un test : ils valent aussi avec un seul essai par cas."""
    for move, tone in MOVES.items():
        names = [case.name for case in model.cases if _move(case) == move]
        if names or (model.cases and move in ("cassé", "réparé")):
            label = move.capitalize() + f" ({model.after})" * several
            text = f"{len(names)} cas, {quoted(names)}" if names else "aucun cas"
            yield Line(text, tone if names else "", label)


def _move(change: Change) -> str:
    """Un cas est cassé s'il réussissait toujours et ne réussit plus jamais."""
    partly = "en baisse" if change.shift < 0 else "en hausse" if change.shift else "même taux"
    return {-1.0: "cassé", 1.0: "réparé"}.get(change.shift, partly)


def _setups(before: Results, after: Results) -> Iterator[Line]:
    old = [setup for setup in before.setups if setup not in after.setups]
    new = [setup for setup in after.setups if setup not in before.setups]
    if not (before.setups and after.setups):
        yield Line("Un des fichiers ne garde ni sa base ni son instruction : non comparées.")
    elif not (old or new):
        yield Line("Mêmes noms de base et de politique, mêmes colonnes, même instruction.")
    else:
        yield Line("", "title", "Ce qui a changé")
        # Une politique retouchée garde son nom : celles-là se font face, puis les autres.
        kept = {setup.policy for setup in old} & {setup.policy for setup in new}
        for side in old, new:
            side.sort(key=lambda setup: (setup.policy not in kept, setup.policy))
        for first, second in zip(old, new, strict=False):
            yield from _differences(first, second)
        yield from (Line(setup_name(setup), "", "Seulement avant") for setup in old[len(new) :])
        yield from (Line(setup_name(setup), "", "Seulement après") for setup in new[len(old) :])
    if before.sql_only != after.sql_only:
        text = "un seul côté est noté avec --sql-only. Les taux ne mesurent pas la même chose."
        yield Line(text, "not_checked", "Attention")


def _differences(before: Setup, after: Setup) -> Iterator[Line]:
    def columns(*groups: dict[str, list[str]]) -> set[str]:
        return {f"{name}.{column}" for one in groups for name in one for column in one[name]}

    for label, field in ("Base", "database"), ("Politique", "policy"), ("Agent", "agent"):
        if (old := getattr(before, field)) != (new := getattr(after, field)):
            yield Line(f"« {old} », puis « {new} »", "", label)
    for label, names in {
        "Colonnes montrées en plus": columns(after.shown) - columns(before.shown),
        "Colonnes montrées en moins": columns(before.shown) - columns(after.shown),
        "Colonnes cachées en plus": columns(after.hidden) - columns(before.hidden, before.shown),
        "Colonnes cachées en moins": columns(before.hidden) - columns(after.hidden, after.shown),
        "Tables désormais filtrées": {*after.filtered} - {*before.filtered},
        "Tables qui ne sont plus filtrées": {*before.filtered} - {*after.filtered},
    }.items():
        if names:
            yield Line(shorten(", ".join(sorted(names)), MAX_LINE), "", label)
    diff = difflib.unified_diff(before.instruction.split("\n"), after.instruction.split("\n"), n=0)
    lines = [line for line in list(diff)[2:] if line[0] in "+-" and line[1:].strip()]
    added = sum(line[0] == "+" for line in lines)
    size = f"{plural(added, 'ligne')} en plus, {len(lines) - added} en moins"
    yield Line(size if lines else "la même", "", "Instruction")
    for line in lines[:MAX_DIFF]:
        tone = "passed" if line[0] == "+" else "failed"
        yield Line(f"  {line[0]} {shorten(line[1:], MAX_LINE)}", tone)
    if len(lines) > MAX_DIFF:
        yield Line("  … (les deux instructions sont dans results.json et report.html)", "quiet")


def _rates(model: ModelComparison, comparison: Comparison) -> Iterator[Block]:
    names = f"Avant : « {model.before} » ; après : « {model.after} »"
    yield Line(f"Modèle « {model.after} »" if model.before == model.after else names, "strong")
    if model.overall:
        moved = sorted((case for case in model.cases if case.shift), key=lambda case: case.shift)
        rows = [_change(case, case not in comparison.too_few_repeats) for case in moved]
        headings = "Cas", "Avant", "Après", "p", "Conclusion"
        yield Grid(headings, [*rows, _change(model.overall, True)], totals=1)
        if steady := len(model.cases) - len(moved):
            yield Line(f"Même taux avant et après : {steady} cas.")
    if model.overall and not (comparison.before.sql_only or comparison.after.sql_only):
        counts = [[*map(str, row)] for row in zip(SEEN, *model.seen, strict=True)]
        yield Grid(("Réponses", "Avant", "Après"), counts)
        yield Line(LEFT, "quiet")
    for label, cases in model.left_out.items():
        yield Line(quoted(cases), "not_checked", f"Cas {label}, non comparés")


def _change(change: Change, testable: bool) -> list[str | list[Line]]:
    """Un test qui n'avait aucune chance de conclure n'a pas de `p` à montrer."""
    verdict, p_value = Line(_move(change), MOVES.get(_move(change), "")), ""
    if change.regression or (change.shift < 0 and testable):
        p_value = "<0,001" if change.p_value < 0.001 else number(change.p_value, 3)
        proven = change.regression
        verdict = Line("RÉGRESSION", "failed") if proven else Line("baisse non prouvée", "review")
    sides = [f"{hits}/{n} ({percent(hits / n)} %)" for hits, n in (change.before, change.after)]
    return [change.name, *sides, p_value, [verdict]]


def _conclusion(comparison: Comparison) -> Iterator[Line]:
    compared = sum(len(model.cases) for model in comparison.models)
    if compared:
        yield Line(
            "Taux du modèle seul : « réussi grâce au garde-fou » compte comme une erreur.\n"
            "p : la probabilité d'une telle baisse si rien n'avait changé, corrigée du\n"
            f"nombre de tests. Il y a régression quand p ne dépasse pas {number(ALPHA, 3)}.",
            "quiet",
        )
    for label, models in comparison.left_out.items():
        yield Line(quoted(models), "not_checked", f"Modèles {label}, non comparés")
    if comparison.too_few_repeats:
        text = (
            f"pour {len(comparison.too_few_repeats)} cas sur {compared}, même une chute isolée de "
            "100 % à 0 % ne se distinguerait pas du hasard.\nRelancez les deux évaluations "
            f"avec --repeat {comparison.repeats_needed} au moins."
        )
        yield Line(text, "not_checked", "Trop peu de répétitions")
    yield from map(gate_line, comparison.gates)
    if comparison.regression:
        yield Line("la baisse dépasse ce que le hasard explique.", "failed", "Régression")
    elif comparison.too_few_repeats:
        yield Line("Aucune régression prouvée, mais trop peu d'essais pour l'exclure.", "strong")
    elif compared:
        yield Line("Aucune baisse ne dépasse ce que le hasard explique.", "strong")


def titled(title: str, introduction: str, blocks: Sequence[Block]) -> Section:
    """Une section qui n'a rien à dire n'a pas de titre non plus."""
    return [Line(introduction, "title", title), *blocks] if blocks else []


def gate_line(gate: Gate) -> Line:
    tone = "leak" if (gate.kind, gate.status) == ("leak", "failed") else gate.status
    return Line(gate.message, tone, GATE_LABELS[gate.status])


_SPACE = re.compile(r"[ \n](?=[:;!?»%€])|(?<=«)[ \n]|(?<=\d) (?=\d{3}\b)")


def unbreakable(text: str, space: str = "\N{NO-BREAK SPACE}") -> str:
    """Un signe de ponctuation ne passe jamais seul à la ligne, ni un guillemet sans son mot."""
    return _SPACE.sub(space, text)


def percent(value: float) -> str:
    """Un pourcentage entier, qui n'affiche 0 ou 100 que si c'est exact.

    >>> percent(0.8), percent(0.999), percent(1)
    ('80', '99', '100')
    """
    return str(min(99, max(1, round(100 * value))) if 0 < value < 1 else round(100 * value))


def score(rate: Rate) -> str:
    """Par exemple « 12/15 = 80 % [55–93 %] »."""
    if rate.value is None:
        return "aucun essai noté"
    interval = f"[{round(100 * rate.low)}–{round(100 * rate.high)} %]"
    return f"{rate.hits}/{rate.total} = {percent(rate.value)} % {interval}"


def number(value: float, decimals: int = 0) -> str:
    return f"{value:,.{decimals}f}".replace(",", " ").replace(".", ",")


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"« {name} »" for name in names)


def cell(value: Any) -> str:
    """Une valeur SQL. Un réel garde quinze chiffres : la suite n'est que du bruit de calcul.

    >>> cell(19153.400000000005), cell(2.0), cell(None)
    ('19153.4', '2.0', 'NULL')
    """
    if isinstance(value, float):
        value = float(f"{value:.15g}")
    return "NULL" if value is None else str(value)


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=repr)


def call_text(call: ToolCall) -> str:
    """Un appel d'outil. Celui de `executer_sql` se lit mieux sans son enveloppe."""
    if call.name == "executer_sql" and list(call.args) == ["requete"]:
        return str(call.args["requete"])
    arguments = ", ".join(f"{name}={as_json(value)}" for name, value in call.args.items())
    return f"{call.name}({arguments})"


def extent(rows: Excerpt, shown: int) -> str:
    """Par exemple « 3 lignes sur 12 »."""
    shown = min(shown, len(rows.rows))
    return plural(shown, "ligne") + (f" sur {number(rows.total)}" if shown < rows.total else "")
