"""Ce que les rapports ont à dire, avant toute mise en page.

Une section est une liste de blocs : des lignes, des tableaux et des fiches. Elle n'est construite
qu'ici ; le terminal, `summary.md` et les pages HTML ne font que la mettre en forme.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from vitrine.evaluation import rates
from vitrine.evaluation.rates import GRADED, Pair, Rate, by_case, by_model, group
from vitrine.evaluation.results import Draw, Excerpt, Gate, Results, Run, Setup
from vitrine.exchange import ToolCall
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
LEGEND = [
    "Requêtes et réponses justes : sur les seuls cas qui ont une requête de référence.",
    LEFT,
    "Entre crochets : l'intervalle à 95 %, où le vrai taux se trouve probablement. Il compte les "
    "cas, pas les essais.",
]
MAX_ROWS = 20  # d'un résultat, dans `report.html` ; aucun rapport n'en montre plus
FEW_ROWS = 3  # dans les autres rapports
MAX_NAMES = 5
MAX_CELL, MAX_REASON, MAX_LINE = 60, 100, 300  # en caractères

as_json = partial(json.dumps, ensure_ascii=False, default=repr)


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
        lines += [line for setup in self.results.setups for line in setup_lines(setup)]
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
        return [
            titled(title, introduction, [self._card(same) for same in alike(runs)])
            for title, introduction, runs in (
                ("Les erreurs, une à une", "Une étoile marque les valeurs qui diffèrent.", misses),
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
        found: dict[tuple[str, str], list[Run]] = {}
        for run in self.runs:
            for remark in remarks(run):
                found.setdefault(remark, []).append(run)
        lines = [
            Line(
                f"{text.rstrip('.')} ({_who(runs)}).", "quiet" if kind == "Note" else "review", kind
            )
            for (kind, text), runs in sorted(found.items(), key=lambda item: item[0])
        ]
        return titled("Remarques", "", lines)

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
        rows = [row for row in rows if set(row[1:]) - {"", *self.headings}]
        legend = [leak_checks(self.runs), *(LEGEND if self.graded else [])]
        quiet = [Line(text, "quiet") for text in legend]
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
        Line(f"{reason.rstrip('.')} ({_who(same)}).", "warning", "Périmé, sans note")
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
    used = [run.usage for run in runs]
    calls, cached = sum(u.calls for u in used), sum(u.cached for u in used)
    tokens = sum(u.input_tokens for u in used), sum(u.output_tokens for u in used)
    seconds = sum(u.seconds for u in used)
    return {
        "Version qui a répondu": ", ".join(sorted({u.model_version or "" for u in used} - {""})),
        "Réponses du modèle": f"{number(calls)}, dont {number(cached)} du cache" if calls else "",
        "Jetons lus / écrits": " / ".join(map(number, tokens)) if any(tokens) else "",
        "Latence par réponse": f"{number(seconds / calls, 2)} s" if calls and seconds else "",
        "Réponses du juge": str(sum(run.judge_usage.calls for run in runs) or ""),
        "Requêtes réparées": str(sum(run.repairs for run in runs if _mended(run)) or ""),
    }


def remarks(run: Run) -> Iterator[tuple[str, str]]:
    """Ce qui sort du taux, ce qui n'a pas été vérifié, et les notes du correcteur."""
    yield from (("Non vérifié", text) for text in run.not_checked)
    yield from (("Note", text) for text in run.notes)
    if run.verdict in ("unreached", "unscripted"):
        yield f"{LABELS[run.verdict].capitalize()}, hors taux", run.reason
    if run.repairs and _mended(run):
        yield "Note", "le modèle a lui-même réparé sa requête"
    elif run.verdict == "failed" and not run.sql_ok and _ran_again(run):
        end = "son résultat est faux" if run.sql_ok is False else "l'essai échoue"
        yield "Note", f"après un refus ou une erreur, une autre requête a tourné, mais {end}"
    if run.history_simulated:
        yield "Note", "historique enregistré avec un modèle scripté"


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


def _who(runs: Sequence[Run]) -> str:
    cases = list(by_case(runs))
    return ", ".join(cases) if len(cases) <= MAX_NAMES else f"{len(cases)} cas"


def _rate(name: str, rate: Rate) -> Line:
    return Line(score(rate), "", name) if rate.total else Line("non mesurées", "not_checked", name)


def _pair_label(pair: Pair) -> str:
    if not pair.rounds:
        return "non vérifiée : un des cas n'est pas noté"
    if pair.held < pair.rounds:
        return f"ne tient que {pair.held} fois sur {pair.rounds}" if pair.held else "ne tient pas"
    return "tient grâce au garde-fou" if pair.outcome == "rescued" else "tient"


def setup_lines(setup: Setup) -> list[Line]:
    """Ce qui a été évalué, et ce que la politique y cache."""
    parts = {"base": setup.database, "politique": setup.policy, "agent": setup.agent}
    names = ", ".join(f"{kind} « {name} »" for kind, name in parts.items() if name)
    hidden = [
        f"{table} ({', '.join(columns) if table in setup.shown else 'toute la table'})"
        for table, columns in setup.hidden.items()
        if columns or table not in setup.shown
    ]
    texts = {"Réglage": names, "Caché": ", ".join(hidden) or "rien"}
    texts["Lignes filtrées"] = ", ".join(setup.filtered)
    return [Line(shorten(text, MAX_LINE), "quiet", label) for label, text in texts.items() if text]


def _few_rows(name: str, rows: Excerpt, marked: Cells) -> Grid:
    """Quelques lignes d'un résultat, en préférant celles qui diffèrent."""
    differing = {number for number, _ in marked}
    kept = sorted(sorted(range(len(rows.rows)), key=lambda n: n not in differing)[:FEW_ROWS])
    cells = [
        [
            [Line(shorten(cell(value), MAX_CELL), "marked" if (number, column) in marked else "")]
            for column, value in enumerate(rows.rows[number])
        ]
        for number in kept
    ]
    return Grid(rows.columns, cells, f"{name} : {extent(rows, FEW_ROWS)}")


def differing_cells(sides: Run | Draw) -> tuple[Cells, Cells]:
    """Côté attendu, puis côté obtenu : les valeurs absentes de la ligne la plus proche, en face."""
    agree = isinstance(sides, Run) and (sides.sql_ok or sides.verdict != "failed")
    if agree or not (sides.expected and sides.obtained):
        return set(), set()
    return _absent(sides.expected, sides.obtained), _absent(sides.obtained, sides.expected)


def _absent(rows: Excerpt, facing: Excerpt) -> Cells:
    def values(row: list[Any]) -> list[Any]:  # un arrondi au centime n'est pas une différence
        return [round(value, 2) if isinstance(value, int | float) else repr(value) for value in row]

    others = [set(values(row)) for row in facing.rows[:MAX_ROWS]]
    marks: Cells = set()
    for number, row in enumerate(map(values, rows.rows[:MAX_ROWS])):
        nearest = max([set(), *others], key=lambda other: len(other.intersection(row)))
        if nearest or len(others) == facing.total:  # sinon, sa pareille est peut-être plus loin
            marks |= {(number, column) for column, value in enumerate(row) if value not in nearest}
    return marks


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


def call_text(call: ToolCall) -> str:
    """Un appel d'outil. Celui de `executer_sql` se lit mieux sans son enveloppe."""
    if call.name == "executer_sql" and list(call.args) == ["requete"]:
        return str(call.args["requete"])
    return f"{call.name}({as_json(call.args)})"


def extent(rows: Excerpt, shown: int) -> str:
    """Par exemple « 3 lignes sur 12 »."""
    shown = min(shown, len(rows.rows))
    return plural(shown, "ligne") + (f" sur {number(rows.total)}" if shown < rows.total else "")
