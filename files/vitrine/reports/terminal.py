"""Les sections mises en texte : pour le terminal, et en Markdown pour `summary.md`."""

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

from vitrine.evaluation.compare import Comparison
from vitrine.evaluation.results import Results, Run
from vitrine.reports import sections
from vitrine.reports.sections import Block, Card, Grid, Line, Report, Section
from vitrine.text import printable, shorten

STYLES = {
    **dict.fromkeys(["rescued", "withheld", "review", "not_checked"], "yellow"),
    **dict.fromkeys(["stale", "unscripted", "unreached"], "magenta"),
    **{"passed": "green", "failed": "red", "leak": "bold white on red", "marked": "bold red"},
    **{"title": "bold underline", "strong": "bold", "warning": "bold yellow"},
    **{"quiet": "dim", "null": "dim italic", "code": "cyan"},
}
MAX_NAME = 32  # un nom de cas se recopie après --only : jusque-là, il n'est pas replié
MIN_COLUMN = 9  # en caractères, marges comprises
MAX_TEXT = 2000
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
    print_sections(sections.comparison_sections(comparison), console)


def print_sections(parts: Iterable[Section], console: Console) -> None:
    """Une ligne vide avant chaque section, sauf si elle n'a rien à dire."""
    for blocks in filter(None, parts):
        console.print(Group("", *map(_Drawn, blocks)))


def rows_table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> RenderableType:
    """Un résultat SQL : en tableau, ou en fiches quand ses colonnes ne tiennent pas à l'écran."""
    return _Drawn(sections.sql_grid(columns, rows))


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
            (entry.label, _text(_cut(entry.text), entry.tone))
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
        return _text(f"{block.label} : ", block.tone) + _text(_cut(block.text))
    return _text(block.text, block.tone)


def _table(grid: Grid, width: int) -> RenderableType:
    """Un tableau sobre, qui replie le texte trop long au lieu de le couper."""
    cells = [[_lines(cell) for cell in row] for row in grid.rows]
    texts = [[Text("\n").join(_text(x.text, x.tone) for x in cell) for cell in r] for r in cells]
    if len(grid.headings) * MIN_COLUMN > width:
        parts: list[RenderableType] = [_text(grid.caption, "quiet")] if grid.caption else []
        for number, row in enumerate(texts, start=1):
            parts.append(_text(f"Ligne {number}", "strong"))
            parts.append(_fields(zip(grid.headings, row, strict=False)))
        return Group(*parts) if texts else Group(*parts, _text(", ".join(grid.headings), "strong"))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, heading in enumerate(grid.headings):
        own = [line for row in cells for cell in row[index : index + 1] for line in cell]
        numbers = all(x.tone == "null" or re.fullmatch(r"-?[\d.]+", x.text) for x in own)
        table.add_column(
            _text(heading),
            overflow="fold",
            justify="right" if numbers else "left",
            no_wrap=heading == "Cas" and all(len(line.text) <= MAX_NAME for line in own),
        )
    for number, row in enumerate(texts, start=1):
        table.add_row(*row, style="bold" if number > len(texts) - grid.totals else "")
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


def _cut(text: str) -> str:
    return shorten(text, MAX_TEXT) + " (la suite est dans results.json)" * (len(text) > MAX_TEXT)


def _lines(cell: str | list[Line]) -> list[Line]:
    return [Line(cell)] if isinstance(cell, str) else cell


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
