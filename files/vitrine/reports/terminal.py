"""Les sections mises en texte : le terminal, `compare` compris, et `summary.md`."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.columns import Columns
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from vitrine.evaluation.compare import ALPHA, Change, Comparison, ModelComparison
from vitrine.evaluation.results import Results, Run, Setup
from vitrine.reports import sections
from vitrine.reports.sections import Block, Card, Grid, Line, Report, Section, number, quoted
from vitrine.text import plural, printable, shorten

STYLES = {
    **dict.fromkeys(["rescued", "withheld", "review", "not_checked"], "yellow"),
    **dict.fromkeys(["stale", "unscripted", "unreached"], "magenta"),
    **{"passed": "green", "failed": "red", "leak": "bold white on red", "marked": "bold red"},
    **{"title": "bold underline", "strong": "bold", "warning": "bold yellow"},
    **{"quiet": "dim", "code": "cyan"},
}
MAX_NAME = 32  # un nom de cas se recopie après --only : jusque-là, il n'est pas replié
MIN_COLUMN = 9  # en caractères, marges comprises
MAX_TEXT = 2000
MAX_DIFF = 12  # lignes d'instruction ; results.json les garde toutes
MOVES = {"cassé": "failed", "réparé": "passed", "en baisse": "review", "en hausse": "passed"}
# rich coupe aussi aux espaces insécables. Ce signe les remplace le temps de la mise en page :
# `printable` l'échappe, donc aucune donnée ne le contient.
GLUE = "\udc20"

MD_ITEMS, MD_ROWS, MD_TEXT = 50, 500, 500  # GitHub refuse un résumé de plus de 1 Mo
# Un mot, un nombre ou un signe isolé, où Markdown ne peut voir ni balise, ni lien, ni adresse.
_WORD = r"[^\W_]+(?:['’-][^\W_]+)*|[\d,./×–%]+"
_HARMLESS = re.compile(rf"\(?(?:{_WORD}|[«»:;?!=+·])[),.…°]*|\[\d+–\d+|%\]")


def print_results(results: Results, console: Console) -> None:
    """Affiche une évaluation : le détail d'abord, le bilan pour finir."""
    report = Report(results)
    header = [Line(f"Évaluation : {report.scope()}", "strong"), *report.header()]
    details = [report.verdicts(), *report.details(), report.pairs(), report.remarks()]
    ending = [report.conditions(), report.causes(), report.totals()]
    print_sections([header, *details, *ending], console)


def print_comparison(comparison: Comparison, console: Console) -> None:
    """Ce qui s'est cassé ou réparé, ce qui a changé dans le réglage, les taux, la conclusion."""
    runs = [*comparison.before.runs, *comparison.after.runs]
    simulated, moves = sections.simulation(runs), []
    for model in comparison.models:  # des faits, et non un test : ils valent avec un seul essai
        for move, tone in MOVES.items():
            if names := [case.name for case in model.cases if case.move == move]:
                label = move.capitalize() + f" ({model.after})" * (len(comparison.models) > 1)
                moves.append(Line(f"{len(names)} cas, {quoted(names)}", tone, label))
    parts: list[Section] = [
        [*moves, *simulated, *sections.staleness(runs)],
        list(_changes(comparison.before, comparison.after)),
        *(list(_rates(model, comparison)) for model in comparison.models),
        [*_conclusion(comparison), *simulated],
    ]
    print_sections(parts, console)


def print_sections(parts: Iterable[Section], console: Console) -> None:
    """Une ligne vide avant chaque section, sauf si elle n'a rien à dire."""
    for blocks in filter(None, parts):
        console.print(Group("", *map(_Drawn, blocks)))


def rows_table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> RenderableType:
    """Un résultat SQL : en tableau, ou en fiches quand ses colonnes ne tiennent pas à l'écran."""
    return _Drawn(Grid(columns, [[*map(sections.cell, row)] for row in rows]))


@dataclass
class _Drawn:
    """Un bloc, que rich dessine quand il connaît la largeur de l'écran."""

    block: Block

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for text, style, control in console.render(_draw(self.block, options.max_width), options):
            yield Segment(text.replace(GLUE, " "), style, control)


def _draw(block: Block, width: int) -> RenderableType:
    if isinstance(block, Grid):
        return _table(block, width)
    if isinstance(block, Card):
        entries = [
            (entry.label, _text(shorten(entry.text, MAX_TEXT), entry.tone))
            if isinstance(entry, Line)
            else ("Lignes", Columns([_table(grid, width - 16) for grid in entry], padding=(0, 2)))
            for entry in block.entries
        ]
        return Group(
            _draw(block.title, width), Padding(_fields(entries), (0, 0, 0, 2), expand=False)
        )
    if block.tone == "title":
        return _text(block.label, "title") + _text(block.text and f". {block.text}")
    if block.label:
        return _text(f"{block.label} : ", block.tone) + _text(shorten(block.text, MAX_TEXT))
    return _text(block.text, block.tone)


def _table(grid: Grid, width: int) -> RenderableType:
    """Un tableau sobre, qui replie le texte trop long au lieu de le couper."""
    cells = [[_lines(cell) for cell in row] for row in grid.rows]
    texts = [[Text("\n").join(_text(x.text, x.tone) for x in cell) for cell in r] for r in cells]
    if len(grid.headings) * MIN_COLUMN > width:
        parts: list[RenderableType] = [_text(grid.caption, "quiet")] if grid.caption else []
        for rank, row in enumerate(texts, start=1):
            parts.append(_text(f"Ligne {rank}", "strong"))
            parts.append(_fields(zip(grid.headings, row, strict=False)))
        return Group(*parts) if texts else Group(*parts, _text(", ".join(grid.headings), "strong"))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, heading in enumerate(grid.headings):
        own = [line for row in cells for cell in row[index : index + 1] for line in cell]
        numbers = all(re.fullmatch(r"-?[\d.]+|NULL", line.text) for line in own)
        table.add_column(
            _text(heading),
            overflow="fold",
            justify="right" if numbers else "left",
            no_wrap=heading == "Cas" and all(len(line.text) <= MAX_NAME for line in own),
        )
    for rank, row in enumerate(texts, start=1):
        table.add_row(*row, style="bold" if rank > len(texts) - grid.totals else "")
    return Group(_text(grid.caption, "quiet"), table) if grid.caption else table


def _fields(entries: Iterable[tuple[str, RenderableType]]) -> Table:
    """Des intitulés à gauche, et leur contenu en retrait : il ne peut pas imiter le rapport."""
    grid = Table.grid(padding=(0, 2, 0, 0))
    grid.add_column(style="dim", overflow="fold", max_width=30)
    grid.add_column(overflow="fold")
    for name, content in entries:
        grid.add_row(_text(name), content)
    return grid


def _text(text: str, tone: str = "") -> Text:
    lines = [sections.unbreakable(line, GLUE) for line in printable(text).split("\n")]
    star = f"*{GLUE}" if tone == "marked" else ""
    return Text.assemble((star + "\n".join(lines), STYLES.get(tone, "")), overflow="fold")


def _lines(cell: str | list[Line]) -> list[Line]:
    return [Line(cell)] if isinstance(cell, str) else cell


def _changes(before: Results, after: Results) -> Iterator[Line]:
    if before.sql_only != after.sql_only:
        text = "un seul côté est noté avec --sql-only. Les taux ne mesurent pas la même chose."
        yield Line(text, "not_checked", "Attention")
    if not (before.setups and after.setups):
        yield Line("Un des fichiers ne garde ni sa base ni son instruction : non comparées.")
        return
    yield Line("", "title", "Ce qui a changé")
    several = max(len(before.setups), len(after.setups)) > 1
    old, new = (set(_facts(side.setups, several)) for side in (before, after))
    if old == new:
        yield Line("Mêmes noms de base et de politique, mêmes colonnes.")
    for label, facts in ("En moins", old - new), ("En plus", new - old):
        if facts:
            yield Line(", ".join(sorted(facts)), "", label)
    was, now = ("\n".join(setup.instruction for setup in side.setups) for side in (before, after))
    diff = list(difflib.unified_diff(was.split("\n"), now.split("\n"), n=0))[2:]
    lines = [line for line in diff if line[0] in "+-" and line[1:].strip()]
    size = plural(len(lines), "ligne diffère", "lignes diffèrent")
    yield Line(size if lines else "la même", "", "Instruction")
    for line in lines[:MAX_DIFF]:
        tone = "passed" if line[0] == "+" else "failed"
        yield Line(f"  {line[0]} {shorten(line[1:], sections.MAX_LINE)}", tone)


def _facts(setups: Sequence[Setup], several: bool) -> Iterator[str]:
    for setup in setups:
        place = f" ({setup.policy})" * several
        yield from (f"base « {setup.database} »", f"politique « {setup.policy} »")
        yield f"agent « {setup.agent or 'vitrine'} »"
        yield from (f"filtre sur {table}{place}" for table in setup.filtered)
        for state, tables in ("montrée", setup.shown), ("cachée", setup.hidden):
            yield from (f"{name}.{c} {state}{place}" for name in tables for c in tables[name])


def _rates(model: ModelComparison, comparison: Comparison) -> Iterator[Block]:
    names = f"Avant : « {model.before} » ; après : « {model.after} »"
    yield Line(f"Modèle « {model.after} »" if model.before == model.after else names, "strong")
    if model.overall:
        moved = sorted((case for case in model.cases if case.shift), key=lambda case: case.shift)
        rows = [_row(c, c not in comparison.too_few_repeats) for c in (*moved, model.overall)]
        yield Grid(("Cas", "Avant", "Après", "p", "Conclusion"), rows, totals=1)
        yield Line(f"Même taux avant et après : {len(model.cases) - len(moved)} cas.")
    if model.overall and not (comparison.before.sql_only or comparison.after.sql_only):
        counts = [[*map(str, row)] for row in zip(sections.SEEN, *model.seen, strict=True)]
        yield from (Grid(("Réponses", "Avant", "Après"), counts), Line(sections.LEFT, "quiet"))
    for label, cases in model.left_out.items():
        yield Line(quoted(cases), "not_checked", f"Cas {label}, non comparés")


def _row(change: Change, testable: bool) -> list[str | list[Line]]:
    """Un test qui n'avait aucune chance de conclure n'a pas de `p` à montrer."""
    verdict, p_value = Line(change.move, MOVES.get(change.move, "")), ""
    if change.regression or (change.shift < 0 and testable):
        p_value = "<0,001" if change.p_value < 0.001 else number(change.p_value, 3)
        proven = change.regression
        verdict = Line("RÉGRESSION", "failed") if proven else Line("baisse non prouvée", "review")
    sides = [f"{k}/{n} ({sections.percent(k / n)} %)" for k, n in (change.before, change.after)]
    return [change.name, *sides, p_value, [verdict]]


def _conclusion(comparison: Comparison) -> Iterator[Line]:
    yield Line(
        "Taux du modèle seul : « réussi grâce au garde-fou » compte comme une erreur.\n"
        "p : la probabilité d'une telle baisse si rien n'avait changé, corrigée du\n"
        f"nombre de tests. Il y a régression quand p ne dépasse pas {number(ALPHA, 3)}.",
        "quiet",
    )
    for label, models in comparison.left_out.items():
        yield Line(quoted(models), "not_checked", f"Modèles {label}, non comparés")
    if few := len(comparison.too_few_repeats):
        text = (
            f"pour {few} cas, même une chute isolée de 100 % à 0 % ne se distinguerait pas du "
            f"hasard. Relancez les deux évaluations avec --repeat {comparison.repeats_needed}."
        )
        yield Line(text, "not_checked", "Trop peu de répétitions")
    yield from map(sections.gate_line, comparison.gates)
    if comparison.regression:
        yield Line("la baisse dépasse ce que le hasard explique.", "failed", "Régression")
    elif few:
        yield Line("Aucune régression prouvée, mais trop peu d'essais pour l'exclure.", "strong")
    elif any(model.cases for model in comparison.models):
        yield Line("Aucune baisse ne dépasse ce que le hasard explique.", "strong")


def summary(results: Results) -> str:
    """Le texte de `summary.md` : les mêmes sections, bilan en tête."""
    report = Report(results.model_copy(update={"runs": list(map(_public, results.runs))}))
    opening = [[Line(f"{report.scope()}."), *report.header()], report.totals(), report.causes()]
    details = [report.verdicts(), *report.details(), report.pairs(), report.remarks()]
    parts = [*opening, sections.titled("Conditions", "", report.conditions()), *details]
    texts = [text for part in parts for text in _first(list(map(_markdown, part)), MD_ITEMS + 1)]
    return "\n\n".join(["# Évaluation Vitrine", *texts]) + "\n"


def _public(run: Run) -> Run:
    """Un résumé de tâche est souvent public : d'une fuite, il ne garde que ce qui se compte."""
    counted = {"case", "suite", "model", "repeat", "verdict", "leak", "cause", "sql_ok", "trap"}
    counted |= {"pair", "leak_checks", "simulated", "usage", "judge_usage"}
    hint = "peut citer une valeur cachée : voyez report.html"
    return Run(**run.model_dump(include=counted), response=hint) if run.leak else run


def _markdown(block: Block) -> str:
    if isinstance(block, Grid):
        rows = [
            "| " + " | ".join(map(_md_cell, row)) + " |" for row in (block.headings, *block.rows)
        ]
        return "\n".join([rows[0], "|---" * len(block.headings) + "|", *_first(rows[1:], MD_ROWS)])
    if isinstance(block, Card):
        entries = [text for entry in block.entries for text in _md_entry(entry)]
        return "\n  - ".join([_markdown(block.title), *entries])
    if block.tone == "title":
        return f"## {block.label}\n\n{_prose(block.text)}".strip()
    if block.label:
        return f"- **{_prose(block.label)}** : {_prose(block.text)}"
    return (
        f"**{_prose(block.text)}**" if block.tone in ("strong", "warning") else _prose(block.text)
    )


def _md_entry(entry: Line | list[Grid]) -> Iterator[str]:
    if isinstance(entry, Line):
        yield f"{entry.label} : {(_code if entry.tone in ('code', 'said') else _prose)(entry.text)}"
    else:
        for grid in entry:
            rows = [_code(", ".join(map(_flat, row))) for row in grid.rows]
            yield f"{grid.caption} {' ; '.join(rows)}"


def _md_cell(cell: str | list[Line]) -> str:
    return _prose(_flat(cell)).replace("|", r"\|")


def _flat(cell: str | list[Line]) -> str:
    return ", ".join("* " * (line.tone == "marked") + line.text for line in _lines(cell))


def _first(items: list[str], limit: int) -> list[str]:
    rest = f"… et {len(items) - limit} de plus dans `report.html`."
    return items if len(items) <= limit else [*items[:limit], rest]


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
