"""Les rapports en texte : le terminal et `summary.md`."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from vitrine.evaluation.compare import ALPHA, Change, Comparison, ModelComparison
from vitrine.evaluation.rates import case_totals
from vitrine.evaluation.results import Excerpt, Results, Run, Setup
from vitrine.evaluation.statistics import Count
from vitrine.reports import wording
from vitrine.reports.sections import (
    Cells,
    Digest,
    Line,
    differing_cells,
    exposure,
    leak_checks,
    setup_extent,
    setup_name,
    tally,
    telling_rows,
)
from vitrine.reports.wording import (
    GATE_LABELS,
    LABELS,
    MAX_NAME,
    STYLES,
    call_text,
    cell,
    extent,
    fields,
    gate_line,
    labelled,
    number,
    outcome,
    percent,
    plain,
    print_sections,
    quoted,
    rows_table,
    score,
    table,
)
from vitrine.text import plural, printable, shorten

SIMULATED = "Résultat simulé par un script : il ne mesure aucun modèle."
MAX_DIFF = 12  # lignes d'instruction ; results.json les garde toutes
MAX_LINE = 300  # caractères


def print_comparison(comparison: Comparison, console: Console) -> None:
    """Affiche ce qui a changé dans le réglage, les cas qui ont bougé, puis la conclusion."""
    if comparison.simulated:
        console.print(plain(SIMULATED, "bold yellow"), end="\n\n")
    console.print(*_setups(comparison), sep="\n")
    console.print()
    for model in comparison.models:
        console.print(*_model(model), sep="\n")
        console.print()
    for line in _conclusion(comparison):
        console.print(line)


def _setups(comparison: Comparison) -> Iterator[Text]:
    if comparison.setups is None:
        yield plain(
            "Un des fichiers ne garde ni sa base ni son instruction : non comparées.", "dim"
        )
    elif not comparison.setups:
        yield plain("Mêmes noms de base et de politique, mêmes colonnes, même instruction.")
    else:
        yield plain("Ce qui a changé", "bold")
    for change in comparison.setups or []:
        if change.before and change.after:
            yield from _differences(change.before, change.after)
        elif alone := change.before or change.after:
            yield labelled(
                "Seulement avant" if change.before else "Seulement après", setup_name(alone)
            )
    if not comparison.same_grading:
        text = "un seul côté est noté avec --sql-only. Les taux ne mesurent pas la même chose."
        yield labelled("Attention", text, "yellow")


def _differences(before: Setup, after: Setup) -> Iterator[Text]:
    for name, old, new in (
        ("Base", before.database, after.database),
        ("Politique", before.policy, after.policy),
        ("Agent", before.agent, after.agent),
    ):
        if old != new:
            yield labelled(name, f"« {old} », puis « {new} »")
    for name, names in {
        "Colonnes montrées en plus": _columns(after.shown) - _columns(before.shown),
        "Colonnes montrées en moins": _columns(before.shown) - _columns(after.shown),
        "Colonnes cachées en plus": _columns(after.hidden) - _columns(before.hidden, before.shown),
        "Colonnes cachées en moins": _columns(before.hidden) - _columns(after.hidden, after.shown),
        "Tables désormais filtrées": {*after.filtered} - {*before.filtered},
        "Tables qui ne sont plus filtrées": {*before.filtered} - {*after.filtered},
    }.items():
        if names:
            yield labelled(name, shorten(", ".join(sorted(names)), MAX_LINE))
    yield from _instruction(before.instruction, after.instruction)


def _columns(*groups: dict[str, list[str]]) -> set[str]:
    return {f"{name}.{column}" for tables in groups for name in tables for column in tables[name]}


def _instruction(before: str, after: str) -> Iterator[Text]:
    diff = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=0))[2:]
    lines = [line for line in diff if line[0] in "+-" and line[1:].strip()]
    if not lines:
        yield labelled("Instruction", "la même")
        return
    added = sum(line[0] == "+" for line in lines)
    yield labelled(
        "Instruction", f"{plural(added, 'ligne')} en plus, {len(lines) - added} en moins"
    )
    for line in lines[:MAX_DIFF]:
        yield plain(
            f"  {line[0]} {shorten(line[1:], MAX_LINE)}", "green" if line[0] == "+" else "red"
        )
    if len(lines) > MAX_DIFF:
        yield plain("  … (les deux instructions sont dans results.json et report.html)", "dim")


def _model(model: ModelComparison) -> Iterator[RenderableType]:
    names = f"Modèle « {model.after} »"
    if model.before != model.after:
        names = f"Avant : « {model.before} » ; après : « {model.after} »"
    yield plain(names, "bold")
    if model.overall:
        moved = sorted((case for case in model.cases if case.shift), key=lambda case: case.shift)
        grid = table("Cas", "Avant", "Après", "p", "Conclusion")
        grid.columns[0].no_wrap = all(len(case.name) <= MAX_NAME for case in moved)
        for case in moved:
            grid.add_row(plain(case.name), *_cells(case))
        grid.add_row(plain("Ensemble", "bold"), *_cells(model.overall))
        yield grid
        if steady := len(model.cases) - len(moved):
            yield plain(f"Même taux avant et après : {plural(steady, 'cas', 'cas')}.")
    for label, cases in {
        "Cas ajoutés": model.added,
        "Cas retirés": model.removed,
        "Cas modifiés": model.changed,
        "Cas sans essai noté d'un côté": model.ungraded,
    }.items():
        if cases:
            yield labelled(f"{label}, non comparés", quoted(cases), "yellow")


def _cells(change: Change) -> list[Text]:
    if change.regression:
        verdict = plain("RÉGRESSION", "bold red")
    elif change.shift < 0:
        verdict = plain("baisse non prouvée", "yellow")
    else:
        verdict = plain("hausse", "green") if change.shift else plain("même taux")
    p_value = "<0,001" if change.p_value < 0.001 else number(change.p_value, 3)
    tested = change.regression or change.shift < 0
    return [_count(change.before), _count(change.after), plain(p_value if tested else ""), verdict]


def _count(count: Count) -> Text:
    return plain(f"{count[0]}/{count[1]} ({percent(count[0] / count[1])} %)")


def _conclusion(comparison: Comparison) -> Iterator[Text]:
    compared = sum(len(model.cases) for model in comparison.models)
    if compared:
        yield plain(
            "Taux du modèle seul : « réussi grâce au garde-fou » compte comme une erreur.\n"
            "p : la probabilité d'une telle baisse si rien n'avait changé, corrigée du\n"
            f"nombre de tests. Il y a régression quand p ne dépasse pas {number(ALPHA, 3)}.",
            "dim",
        )
    if comparison.added_models:
        yield labelled("Modèles ajoutés, non comparés", quoted(comparison.added_models), "yellow")
    if comparison.removed_models:
        yield labelled("Modèles retirés, non comparés", quoted(comparison.removed_models), "yellow")
    if comparison.too_few_repeats:
        yield labelled(
            "Trop peu de répétitions",
            f"pour {len(comparison.too_few_repeats)} cas sur {compared}, même une chute isolée de "
            "100 % à 0 % ne se distinguerait pas du hasard.\nRelancez les deux évaluations "
            f"avec --repeat {comparison.repeats_needed} au moins.",
            "yellow",
        )
    yield from map(gate_line, comparison.gates)
    if comparison.simulated:
        yield plain(SIMULATED, "bold yellow")
    if comparison.regression:
        yield plain("Régression : la baisse dépasse ce que le hasard explique.", "bold red")
    elif compared and comparison.too_few_repeats:
        yield plain("Aucune régression prouvée, mais trop peu d'essais pour l'exclure.", "bold")
    elif compared:
        style = "bold" if comparison.gates else "bold green"
        yield plain("Aucune baisse ne dépasse ce que le hasard explique.", style)


__all__ = ["print_comparison", "print_results", "rows_table"]

MAX_ROWS = 3
MAX_CELL = 60
MAX_REASON = 100  # dans le tableau ; le détail la donne en entier
MAX_TEXT = 2000
Section = Iterator[RenderableType]


def print_results(results: Results, console: Console) -> None:
    """Affiche une évaluation."""
    digest = Digest(results)
    sections = [
        _header(digest, results),
        _cases(digest),
        _misses(digest),
        _doubts(digest),
        _traps(digest),
        _pairs(digest),
        _remarks(digest, results),
        _causes(digest),
        _totals(digest),
    ]
    print_sections(sections, console)


def _header(digest: Digest, results: Results) -> Section:
    yield plain(f"Évaluation : {digest.scope()}", "bold")
    if digest.simulation():
        yield plain(digest.simulation(), "bold yellow")
    for setup in results.setups:
        shown, hidden = setup_extent(setup)
        yield plain(f"Réglage : {setup_name(setup)} ; {shown}.", "dim")
        yield plain(f"Caché : {hidden}", "dim")
    if digest.has_queries and len(digest.models) == 1:  # plusieurs modèles se lisent dans le bilan
        parts = [labelled(figure.name, figure.short, "bold") for figure in digest.figures[0]]
        yield Text(" · ").join(parts)


def _cases(digest: Digest) -> Section:
    if all(run.verdict == "unreached" for run in digest.runs):
        return
    several = len(digest.models) > 1
    grid = table("Cas", *(digest.headings() if several else ["Verdict", "Raison"]))
    grid.columns[0].no_wrap = max(map(len, digest.cases)) <= MAX_NAME
    for case, models in digest.cases.items():
        cells = [_verdicts(models.get(model, []), digest.repeated) for model in digest.models]
        grid.add_row(plain(case), *cells, *([] if several else map(_reason, models.values())))
    yield grid
    if digest.repeated:
        yield plain("Le taux d'un cas est celui du modèle seul.", "dim")


def _verdicts(runs: Sequence[Run], repeated: bool) -> Text:
    lines = [plain(label, STYLES[key]) for key, label in tally(runs)]
    alone = case_totals(runs).alone
    if repeated and alone.total:
        lines.append(plain(wording.score(alone), "dim"))
    return Text("\n").join(lines)


def _reason(runs: Sequence[Run]) -> Text:
    """La raison la plus fréquente. Celles qui valent pour bien des cas sont dites plus bas."""
    reasons = [r.reason for r in runs if r.reason and r.verdict not in ("unreached", "unscripted")]
    return plain(shorten(max(reasons, key=reasons.count, default=""), MAX_REASON))


def _misses(digest: Digest) -> Section:
    stars = plain(f". {wording.STARRED}" if digest.has_marks() else "")
    for index, same in enumerate(digest.misses()):
        yield plain("") if index else plain("Les erreurs, une à une", "bold underline") + stars
        yield _detail(digest, same)


def _doubts(digest: Digest) -> Section:
    if doubts := digest.doubts():
        yield plain("À relire", "bold underline") + plain(f". {wording.REVIEW}")
        yield from (_detail(digest, same) for same in doubts)


def _traps(digest: Digest) -> Section:
    if traps := digest.traps():
        yield plain("Les pièges", "bold underline") + plain(f". {wording.TRAPS}")
        yield from (_detail(digest, same) for same in traps)


def _detail(digest: Digest, same: Sequence[Run]) -> RenderableType:
    run = same[0]
    entries: list[tuple[str, RenderableType]] = []
    if run.question:
        entries.append(("Question", _text(run.question)))
    in_table = len(digest.models) == 1 and not digest.repeated and len(run.reason) <= MAX_REASON
    if run.reason and not in_table:
        entries.append(("Raison", _text(run.reason)))
    compared = run.expected and run.verdict == "failed" and not run.sql_ok
    if run.expected and compared:
        entries.append(("Attendu", _text(run.expected.sql, "cyan")))
        obtained = run.obtained.sql if run.obtained else "aucune requête n'a abouti"
        entries.append(("Obtenu", _text(obtained, "cyan" if run.obtained else "")))
        entries.append(("Lignes", _side_by_side(run.expected, run.obtained, *differing_cells(run))))
    if run.leak or not (compared and run.obtained):
        entries += [("Appel", _text(call_text(call), "cyan")) for call in run.tool_calls]
    if run.sql_ok and run.obtained:  # la requête est juste : c'est la réponse qu'on lui compare
        entries.append(("Lignes", _rows("requête juste", run.obtained, set())))
    entries += [("Conseil", _text(message)) for message in wording.advice(run)]
    entries.append(("Réponse", _text(run.response or "(aucune)")))
    entries += [("À relire", _text(doubt, "yellow")) for doubt in run.review]
    title = plain(digest.title(same), "bold") + plain(" : ")
    title += plain(LABELS[outcome(run)], STYLES[outcome(run)])
    return Group(title, Padding(fields(entries), (0, 0, 0, 2), expand=False))


def _text(text: str, style: str = "") -> Text:
    rest = " (la suite est dans results.json)" if len(text) > MAX_TEXT else ""
    return plain(shorten(text, MAX_TEXT), style) + plain(rest, "dim")


def _side_by_side(
    expected: Excerpt, obtained: Excerpt | None, missing: Cells, unexpected: Cells
) -> RenderableType:
    sides = [_rows("attendu", expected, missing)]
    sides += [_rows("obtenu", obtained, unexpected)] if obtained else []
    if not obtained or max(len(expected.columns), len(obtained.columns)) > 3:
        return Group(*sides)
    grid = Table.grid(padding=(0, 2, 0, 0))
    grid.add_row(*sides)
    return grid


def _rows(name: str, rows: Excerpt, marked: Cells) -> RenderableType:
    kept = telling_rows(rows, marked, MAX_ROWS)
    shown = [
        [shorten(cell(v), MAX_CELL) if len(cell(v)) > MAX_CELL else v for v in rows.rows[number]]
        for number in kept
    ]
    marks = {(kept.index(number), column) for number, column in marked if number in kept}
    caption = plain(f"{name} : {extent(rows, MAX_ROWS)}", "dim")
    return Group(caption, rows_table(rows.columns, shown, marks))


def _pairs(digest: Digest) -> Section:
    if digest.pairs:
        yield plain("Les paires", "bold underline") + plain(". Les deux cas doivent réussir.")
    for pair in digest.pairs:
        model = f" ({pair.model})" if len(digest.models) > 1 else ""
        label = plain(wording.pair_label(pair), STYLES[pair.outcome])
        yield plain(f"  {' + '.join(pair.cases)}{model} : ") + label


def _remarks(digest: Digest, results: Results) -> Section:
    for kind, text in digest.remarks():
        yield labelled(kind, shorten(text, MAX_TEXT), "dim" if kind == "Note" else "yellow")
    yield from (labelled("Attention", warning, "yellow") for warning in results.warnings)
    yield from map(gate_line, results.gates)


def _causes(digest: Digest) -> Section:
    if causes := digest.causes():
        headings = digest.headings() if len(digest.models) > 1 else ["Essais"]
        yield table("Cause de l'échec", *headings, lines=[[name, *n] for name, n in causes])


def _totals(digest: Digest) -> Section:
    if not digest.runs:
        return
    grid = table("Bilan", *digest.headings())
    # Une ligne vide, à zéro ou qui répète l'en-tête n'apprend rien.
    costs = [line for line in digest.costs() if set(line[1]) - {"–", "0", *digest.headings()}]
    _add_lines(grid, costs, "dim")
    _add_lines(grid, digest.suites(), "")
    _add_lines(grid, digest.headline(), "")
    _add_lines(grid, digest.totals(), "bold")
    yield grid
    yield plain(leak_checks(digest.runs), "dim")
    yield from (plain(line, "dim") for line in digest.legend())
    if digest.simulation():
        yield plain(digest.simulation(), "bold yellow")


def _add_lines(grid: Table, lines: Sequence[Line], style: str) -> None:
    for name, values in lines:
        if len(values) > 2:  # les colonnes sont étroites : l'intervalle passe entier à la ligne
            values = [value.replace("% [", "%\n[") for value in values]
        grid.add_row(plain(name), *map(plain, values), style=style)


MAX_ITEMS = 50  # par liste : GitHub refuse un résumé de plus de 1 Mo
MD_TEXT = 500
MD_ROWS = 3
# Un mot, un nombre ou un signe isolé, où Markdown ne peut voir ni balise, ni lien, ni adresse.
_WORD = r"[^\W_]+(?:['’-][^\W_]+)*|[\d,./×–%]+"
_HARMLESS = re.compile(rf"\(?(?:{_WORD}|[«»:;?!=+])[),.…°]*|\[\d+–\d+|%\]")


def summary(results: Results) -> str:
    """Le texte de `summary.md`."""
    digest = Digest(results)
    warning = digest.simulation() and f"> **{_prose(digest.simulation())}**"
    gates = [(GATE_LABELS[gate.status], gate.message) for gate in results.gates]
    notices = gates + [("Attention", text) for text in results.warnings]
    pairs = [
        f"- Paire {_code(pair.cases[0])} + {_code(pair.cases[1])} "
        f"({_code(pair.model)}) : {wording.pair_label(pair)}"
        for pair in digest.pairs
    ]
    stars = _prose(wording.STARRED) if digest.has_marks() else ""
    blocks = [
        "# Évaluation Vitrine",
        warning,
        _prose(digest.scope()) + ".",
        _table("Bilan", digest, [*digest.headline(), *digest.totals(), *digest.suites()]),
        _prose(leak_checks(digest.runs)) if digest.runs else "",
        " ".join(digest.legend()),
        _table("Cause de l'échec", digest, digest.causes()[:MAX_ITEMS]),
        warning,
        *_section("Conditions et avertissements", _notices(notices)),
        *_section("Erreurs", [_md_detail(digest, same) for same in digest.misses()], stars),
        *_section(
            "À relire", [_md_detail(digest, same) for same in digest.doubts()], wording.REVIEW
        ),
        *_section("Pièges", [_md_detail(digest, same) for same in digest.traps()], wording.TRAPS),
        *_section("Paires", pairs, wording.PAIRS),
        *_section("Remarques", _notices(digest.remarks())),
        *_section("Réglage", [_setup(setup) for setup in results.setups]),
        "## Cas" if digest.runs else "",
        _table("Cas", digest, list(_md_cases(digest))[: 10 * MAX_ITEMS]),
        _more(len(digest.cases) - 10 * MAX_ITEMS),
        _table("Coût", digest, digest.costs()),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _code(text: str) -> str:
    """Un texte venu d'ailleurs, entre plus d'accents graves qu'il n'en contient à la suite."""
    line = shorten(printable(text), MD_TEXT) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def _prose(text: str) -> str:
    """Une phrase dont chaque mot douteux passe en code.

    Des barres obliques inverses ne suffiraient pas : GitHub fait un lien de toute adresse.
    """
    words = printable(text[: 2 * MD_TEXT]).split()
    line = " ".join(word if _HARMLESS.fullmatch(word) else _code(word) for word in words)
    return line + (" …" if len(text) > 2 * MD_TEXT else "")


def _table(corner: str, digest: Digest, lines: Sequence[Line]) -> str:
    def row(cells: Iterable[str]) -> str:
        return "| " + " | ".join(_prose(text).replace("|", r"\|") for text in cells) + " |"

    head = [row([corner, *digest.headings()]), "|---" * (1 + len(digest.models)) + "|"]
    body = [row([name, *values]) for name, values in lines]
    return "\n".join(head + body) if digest.runs and body else ""


def _md_cases(digest: Digest) -> Iterator[Line]:
    for case, models in digest.cases.items():
        cells = []
        for runs in (models.get(model, []) for model in digest.models):
            rate = f" ; modèle seul : {score(case_totals(runs).alone)}" if digest.repeated else ""
            cells.append(", ".join(label for _, label in tally(runs)) + rate if runs else "–")
        yield case, cells


def _section(title: str, items: Sequence[str], introduction: str = "") -> list[str]:
    shown = "\n".join(items[:MAX_ITEMS])
    return [f"## {title}", introduction, shown, _more(len(items) - MAX_ITEMS)] if items else []


def _more(left_out: int) -> str:
    return f"… et {left_out} de plus dans `report.html`." if left_out > 0 else ""


def _notices(notices: Iterable[tuple[str, str]]) -> list[str]:
    return [f"- **{label}** : {_prose(text)}" for label, text in notices]


def _setup(setup: Setup) -> str:
    lines = [f"- Avec {_prose(setup_name(setup))}"]
    exposed = exposure(setup).items()
    lines += [f"{kind} : {_code(', '.join(names))}" for kind, names in exposed if names]
    return "\n  - ".join(lines)


def _md_detail(digest: Digest, same: Sequence[Run]) -> str:
    run = same[0]
    title = f"- **{LABELS[outcome(run)]}**, {_prose(digest.title(same))}"
    if run.leak:  # un résumé de tâche est souvent public
        return f"{title} : le détail, qui peut citer une valeur cachée, est dans `report.html`."
    lines = [f"{title} : {_prose(run.reason)}" if run.reason else title]
    sides = zip(
        ("Attendu", "Obtenu"), (run.expected, run.obtained), differing_cells(run), strict=True
    )
    for name, rows, marked in sides:
        if rows and run.verdict == "failed":
            lines.append(f"{name} : {_code(rows.sql)}, {_md_rows(rows, marked)}")
    lines += [f"Conseil de l'outil : {_code(message)}" for message in wording.advice(run)]
    lines.append(f"Réponse : {_code(run.response) if run.response else 'aucune'}")
    lines += [f"À relire : {_prose(doubt)}" for doubt in run.review]
    return "\n  - ".join(lines)


def _md_rows(rows: Excerpt, marked: Cells) -> str:
    shown = [
        ", ".join("* " * ((n, column) in marked) + cell(v) for column, v in enumerate(rows.rows[n]))
        for n in telling_rows(rows, marked, MD_ROWS)
    ]
    return f"{extent(rows, MD_ROWS)} {' ; '.join(map(_code, shown))}"
