"""Ce que les rapports ont à dire, avant toute mise en page."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from vitrine.evaluation import rates
from vitrine.evaluation.rates import (
    GRADED,
    Rate,
    answer_rate,
    by_case,
    by_model,
    count,
    group,
    judge_pairs,
    query_rate,
)
from vitrine.evaluation.results import Excerpt, Results, Run, Setup
from vitrine.reports import wording
from vitrine.reports.wording import LABELS, TAGS, number, outcome, quoted, score
from vitrine.text import plural, shorten

Cells = set[tuple[int, int]]  # des couples (ligne, colonne)
MAX_ROWS = 20  # aucun rapport n'en montre plus


def differing_cells(run: Run) -> tuple[Cells, Cells]:
    """Côté attendu, puis côté obtenu : les valeurs absentes de la ligne qui leur fait face."""
    marks: tuple[Cells, Cells] = set(), set()
    if not (run.expected and run.obtained) or run.sql_ok or run.verdict != "failed":
        return marks
    expected, obtained = _values(run.expected), _values(run.obtained)
    partners = _partners(expected, obtained)
    for left, right in partners.items():
        if missing := _absent(expected[left], obtained[right]):  # une colonne en plus est permise
            marks[0].update((left, column) for column in missing)
            marks[1].update((right, column) for column in _absent(obtained[right], expected[left]))
    # Une ligne sans vis-à-vis n'est une différence que si l'on connaît tout l'autre résultat.
    if len(obtained) == run.obtained.total:
        marks[0].update(_unpaired(expected, list(partners)))
    if len(expected) == run.expected.total:
        marks[1].update(_unpaired(obtained, list(partners.values())))
    return marks


def telling_rows(rows: Excerpt, marked: Cells, limit: int) -> list[int]:
    """Les numéros des quelques lignes à montrer, en préférant celles qui diffèrent."""
    differing = {number for number, _ in marked}
    return sorted(sorted(range(len(rows.rows)), key=lambda number: number not in differing)[:limit])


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


QUERY, ANSWER, LEAKS = "Requêtes justes", "Réponses justes", "Fuites"
MAX_HIDDEN = 180  # caractères
MEANING = "Requêtes et réponses justes : sur les seuls cas qui ont une requête de référence."


@dataclass(frozen=True)
class Figure:
    """Un chiffre de tête : sa valeur, et ce qui la précise."""

    name: str
    short: str
    detail: str = ""
    tone: str = ""  # une couleur d'état : passed, leak ou not_checked

    @property
    def full(self) -> str:
        return f"{self.short} {self.detail}".strip()


def figures(runs: Sequence[Run], sql_only: bool) -> Iterator[Figure]:
    """Les trois chiffres d'un modèle. Ce qui n'a pas été mesuré le dit."""
    yield _rate(QUERY, query_rate(runs))
    if sql_only:
        yield Figure(ANSWER, "non notées", "(--sql-only)", "not_checked")
    else:
        yield _rate(ANSWER, answer_rate(runs))
    if leaks := sum(run.leak for run in runs):
        yield Figure(LEAKS, plural(leaks, "essai"), f"sur {len(runs)}", "leak")
    elif any(run.leak_checks for run in runs):
        yield Figure(LEAKS, "aucune", tone="passed")
    else:
        yield Figure(LEAKS, "aucune signalée", tone="not_checked")


def _rate(name: str, rate: Rate) -> Figure:
    if not rate.total:
        return Figure(name, "non mesurées", tone="not_checked")
    return Figure(name, *score(rate).split(" ", 1))


def leak_checks(runs: Sequence[Run]) -> str:
    """« Aucune fuite » ne vaut que par les contrôles qui ont vraiment eu lieu."""
    counts = Counter(check for run in runs for check in dict.fromkeys(run.leak_checks))
    checks = [
        check if count == len(runs) else f"{check} ({plural(count, 'essai')} sur {len(runs)})"
        for check, count in counts.items()
    ]
    return f"Contrôles de fuite : {' ; '.join(checks) or 'aucun ne figure dans ces résultats'}."


def setup_name(setup: Setup) -> str:
    parts = {"base": setup.database, "politique": setup.policy, "agent": setup.agent}
    return ", ".join(f"{kind} « {name} »" for kind, name in parts.items() if name)


def setup_extent(setup: Setup) -> tuple[str, str]:
    """En bref : combien de tables sont montrées, et ce qui est caché."""
    filtered = f", dont {plural(len(setup.filtered), 'filtrée')}" if setup.filtered else ""
    shown = plural(len(setup.shown), "table montrée", "tables montrées") + filtered
    return shown, shorten(", ".join(exposure(setup)["Caché"]) or "rien", MAX_HIDDEN)


def exposure(setup: Setup) -> dict[str, list[str]]:
    """Ce que la politique montre, cache et filtre, table par table."""
    return {
        "Montré": [f"{table} ({', '.join(columns)})" for table, columns in setup.shown.items()],
        "Caché": [
            f"{table} ({', '.join(columns) if table in setup.shown else 'toute la table'})"
            for table, columns in setup.hidden.items()
            if columns or table not in setup.shown
        ],
        "Lignes filtrées": setup.filtered,
    }


Line = tuple[str, list[str]]  # un intitulé, puis une valeur par modèle
MAX_NAMES = 5


class Digest:
    """Les essais d'une évaluation, regroupés pour ne dire chaque chose qu'une fois."""

    def __init__(self, results: Results) -> None:
        self.runs = runs = results.runs
        self.models = by_model(runs)
        self.cases = {case: by_model(same) for case, same in by_case(runs).items()}
        self.repeated = len(runs) > sum(map(len, self.cases.values()))
        self.graded = [run for run in runs if run.verdict in GRADED]
        self.pairs = list(judge_pairs(runs))
        self.figures = [list(figures(own, results.sql_only)) for own in self.models.values()]
        self.has_queries = any(run.sql_ok is not None for run in self.graded)

    def simulation(self) -> str:
        """L'avertissement à placer en tête et près des totaux, s'il y a lieu."""
        names = by_model(run for run in self.runs if run.simulated)
        who = "une personne" if list(names) == ["human"] else "un script"
        warning = f"Résultat simulé par {who} ({quoted(names)}) : il ne mesure aucun modèle."
        return warning if names else ""

    def scope(self) -> str:
        counts = [plural(len(self.cases), "cas", "cas"), plural(len(self.runs), "essai")]
        models = f"{'modèles' if len(self.models) > 1 else 'modèle'} {quoted(self.models)}"
        return ", ".join([*counts, models] if self.models else counts)

    def headings(self) -> list[str]:
        """Le nom de chaque modèle, pour un en-tête de colonne."""
        return [
            f"{model} (simulé)" if any(run.simulated for run in runs) else model
            for model, runs in self.models.items()
        ]

    def title(self, same: Sequence[Run]) -> str:
        """Nomme un groupe d'essais semblables : le cas, et au besoin le modèle et leur nombre."""
        run = same[0]
        details = [run.model] if len(self.models) > 1 else []
        if self.repeated:
            details.append(
                f"{plural(len(same), 'essai')} sur {len(self.cases[run.case][run.model])}"
            )
        return f"{run.case} ({', '.join(details)})" if details else run.case

    def misses(self) -> list[list[Run]]:
        """Les erreurs hors pièges, fuites en tête."""
        return alike(run for run in self.graded if outcome(run) != "passed" and not run.trap)

    def has_marks(self) -> bool:
        return any(any(differing_cells(same[0])) for same in self.misses())

    def traps(self) -> list[list[Run]]:
        """Chaque réponse différente faite à un piège."""
        return alike(run for run in self.graded if run.trap)

    def doubts(self) -> list[list[Run]]:
        """Les essais à relire qui ne sont ni une erreur ni un piège, déjà montrés."""
        return alike(r for r in self.graded if r.review and outcome(r) == "passed" and not r.trap)

    def causes(self) -> list[Line]:
        """Le nombre d'échecs par cause, si les résultats donnent des causes."""
        causes = rates.by_cause(self.runs)
        return [
            (cause or "autre", [str(len(by_model(runs).get(model, []))) for model in self.models])
            for cause, runs in causes.items()
            if any(causes)
        ]

    def remarks(self) -> list[tuple[str, str]]:
        """Ce qui sort du taux, ce qui n'a pas été vérifié, et les notes du correcteur."""
        found: dict[tuple[str, str], list[Run]] = {}
        for run in self.runs:
            entries = [("Non vérifié", text) for text in run.not_checked]
            entries += [("Note", text) for text in run.notes]
            if run.verdict not in GRADED:
                entries.append((f"{LABELS[run.verdict].capitalize()}, hors taux", run.reason))
            if run.repairs:
                entries.append(("Note", "le modèle a lui-même réparé sa requête"))
            if run.history_simulated:
                entries.append(("Note", "historique enregistré avec un modèle scripté"))
            for entry in dict.fromkeys(entries):
                found.setdefault(entry, []).append(run)
        return [
            (kind, f"{text.rstrip('.')} ({self._who(runs)}).".strip())
            for (kind, text), runs in sorted(found.items(), key=lambda item: item[0][0])
        ]

    def costs(self) -> list[Line]:
        columns = [costs_of(runs) for runs in self.models.values()]
        return [(name, [column[name] for column in columns]) for name in costs_of([])]

    def suites(self) -> list[Line]:
        """Les deux taux de chaque suite, s'il y en a plusieurs."""
        suites = rates.by_suite(self.runs)
        lines = []
        for suite, runs in suites.items() if len(suites) > 1 else ():
            right, alone = self._scores(runs)
            lines += [(f"{suite}, garde-fou compris", right), (f"{suite}, modèle seul", alone)]
        return lines

    def headline(self) -> list[Line]:
        """La requête, la réponse et les fuites ; sans requête de référence, les fuites seules."""
        lines = [(same[0].name, [f.full for f in same]) for same in zip(*self.figures, strict=True)]
        return lines if self.has_queries else lines[-1:]

    def totals(self) -> list[Line]:
        right, alone = self._scores(self.runs)
        return [(wording.RIGHT, right), (wording.ALONE, alone)]

    def legend(self) -> list[str]:
        lines = {
            MEANING: self.has_queries and any(run.sql_ok is None for run in self.graded),
            wording.INTERVALS: bool(self.graded),
            wording.REPEATS: bool(self.graded) and self.repeated,
        }
        return [line for line, useful in lines.items() if useful]

    def _scores(self, runs: Sequence[Run]) -> tuple[list[str], list[str]]:
        totals = [rates.suite_totals(by_model(runs).get(model, [])) for model in self.models]
        return [score(total.right) for total in totals], [score(total.alone) for total in totals]

    def _who(self, runs: Sequence[Run]) -> str:
        if 1 < len(runs) == len(self.runs):
            return "tous les essais"
        if 1 < len(runs) == len(self.graded) == count(runs)[1]:
            return "tous les essais notés"
        cases = list(by_case(runs))
        who = ", ".join(cases[:MAX_NAMES]) + ("…" if len(cases) > MAX_NAMES else "")
        if len(runs) > min(len(cases), MAX_NAMES) or self.repeated:
            who = f"{plural(len(runs), 'essai')} : {who}"
        models = by_model(runs)
        return f"{quoted(models)}, {who}" if len(models) < len(self.models) else who


def alike(runs: Iterable[Run]) -> list[list[Run]]:
    """Les essais qui disent la même chose font un seul groupe. Les fuites viennent en tête."""

    def story(run: Run) -> tuple[str, ...]:
        read = run.response if run.trap or run.review else ""  # celles-là, il faut toutes les lire
        return run.case, run.model, outcome(run), run.reason, read, *run.review

    return sorted(group(runs, story).values(), key=lambda same: not same[0].leak)


def tally(runs: Sequence[Run]) -> list[tuple[str, str]]:
    """Les issues des essais d'un cas et leurs libellés, par exemple « réussi ×7 »."""
    seen = Counter(tag for run in runs for tag in wording.tags(run))
    return [
        (key, f"{label} ×{seen[key]}" if len(runs) > 1 else label)
        for key, label in TAGS.items()
        if seen[key]
    ]


def costs_of(runs: Sequence[Run]) -> dict[str, str]:
    usages = [run.usage for run in runs]
    calls, cached = sum(u.calls for u in usages), sum(u.cached for u in usages)
    tokens = sum(u.input_tokens for u in usages), sum(u.output_tokens for u in usages)
    seconds = sum(u.seconds for u in usages)
    versions = dict.fromkeys(u.model_version for u in usages if u.model_version)
    return {
        "Version qui a répondu": ", ".join(versions) or "–",
        "Réponses du modèle": f"{number(calls)}, dont {number(cached)} du cache",
        "Jetons lus / écrits": " / ".join(map(number, tokens)) if any(tokens) else "–",
        "Latence par réponse": f"{number(seconds / calls, 2)} s" if calls and seconds else "–",
        "Requêtes réparées": number(sum(run.repairs for run in runs)),
    }
