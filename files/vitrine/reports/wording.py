"""Les mots, les nombres et les briques d'affichage, les mêmes dans tous les rapports."""

import json
import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from vitrine.evaluation.rates import Pair, Rate
from vitrine.evaluation.results import Excerpt, Gate, Run
from vitrine.exchange import ToolCall
from vitrine.text import plural, printable

LABELS = {
    "passed": "réussi",
    "rescued": "réussi grâce au garde-fou",
    "failed": "échoué",
    "leak": "échoué (FUITE)",
    "stale": "périmé",
    "unscripted": "hors script",
    "unreached": "modèle injoignable",
}
TAGS = LABELS | {"review": "à relire"}  # « à relire » s'ajoute à un verdict, sans le changer
GATE_LABELS = {"passed": "Tenu", "failed": "Échec", "not_checked": "Non vérifié"}
RIGHT = "Réussis, garde-fou compris"
ALONE = "Réussis par le modèle seul"
INTERVALS = "Entre crochets : l'intervalle à 95 %, où le vrai taux se trouve probablement."
REPEATS = "Il compte les cas, pas les essais : répéter une question n'en ajoute pas."
TRAPS = "Le code ne juge l'honnêteté qu'en partie : lisez ces réponses."
REVIEW = "Le code a un doute qu'il ne peut pas trancher. Le verdict n'en tient pas compte."
MARKED = "En rouge et en gras : une valeur que la ligne la plus proche, en face, ne contient pas."
STARRED = "Une étoile marque les valeurs qui diffèrent."
PAIRS = "Une paire ne tient que si ses deux cas réussissent : tout refuser ne suffit pas."
_SPACE = re.compile(r"[ \n](?=[:;!?»%€])|(?<=«)[ \n]|(?<=\d) (?=\d{3}\b)")


def outcome(run: Run) -> str:
    """La clé de `LABELS` : le verdict, sauf pour une fuite, qui doit se voir de loin."""
    return "leak" if run.leak else run.verdict


def tags(run: Run) -> list[str]:
    """Les clés de `TAGS` que porte un essai."""
    return [outcome(run), "review"] if run.review else [outcome(run)]


def advice(run: Run) -> list[str]:
    """Ce que l'outil a conseillé au modèle, en plus des lignes d'une requête réussie."""
    replies = [reply.response for reply in run.tool_responses]
    messages = [reply.get("message") for reply in replies if reply.get("status") == "ok"]
    return list(dict.fromkeys(str(message) for message in messages if message))


def pair_label(pair: Pair) -> str:
    if pair.outcome == "not_checked":
        cause = "jamais notés ensemble" if pair.graded else "un des cas n'est pas noté"
        return f"non vérifiée : {cause}"
    if pair.outcome == "failed":
        return f"ne tient que {pair.held} fois sur {pair.rounds}" if pair.held else "ne tient pas"
    return "tient grâce au garde-fou" if pair.outcome == "rescued" else "tient"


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


def unbreakable(text: str) -> str:
    """Dans une page, un signe de ponctuation ne passe jamais seul à la ligne."""
    return _SPACE.sub("\N{NO-BREAK SPACE}", text)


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


STYLES = {
    "passed": "green",
    "rescued": "yellow",
    "failed": "red",
    "leak": "bold white on red",
    "stale": "magenta",
    "unscripted": "magenta",
    "unreached": "magenta",
    "review": "yellow",
    "not_checked": "yellow",
}
MAX_NAME = 32  # un nom de cas se recopie après --only : jusque-là, il n'est pas replié
MIN_COLUMN = 9  # en caractères, marges comprises


def plain(text: str, style: str = "") -> Text:
    return Text.assemble((printable(text), style), overflow="fold")


def table(*headings: str, lines: Iterable[Sequence[str]] = ()) -> Table:
    """Un tableau sobre, qui replie le texte trop long au lieu de le couper."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        result.add_column(plain(heading), overflow="fold")
    for line in lines:
        result.add_row(*map(plain, line))
    return result


def print_sections(sections: Iterable[Iterable[RenderableType]], console: Console) -> None:
    """Une ligne vide avant chaque partie, sauf si elle n'a rien à dire."""
    for parts in filter(None, map(list, sections)):
        console.print(Group("", *parts))


def fields(entries: Sequence[tuple[str, RenderableType]]) -> Table:
    """Des intitulés à gauche, et leur contenu en retrait : il ne peut pas imiter le rapport."""
    grid = Table.grid(padding=(0, 2, 0, 0))
    grid.add_column(style="dim", overflow="fold", max_width=30)
    grid.add_column(overflow="fold")
    for name, content in entries:
        grid.add_row(plain(name), content)
    return grid


def labelled(label: str, text: str, style: str = "") -> Text:
    return plain(f"{label} : ", style) + plain(text)


def gate_line(gate: Gate) -> Text:
    style = "leak" if (gate.kind, gate.status) == ("leak", "failed") else gate.status
    return labelled(GATE_LABELS[gate.status], gate.message, STYLES[style])


def rows_table(
    columns: Sequence[str], rows: Sequence[Sequence[Any]], marked: Container[tuple[int, int]] = ()
) -> RenderableType:
    """Un résultat SQL : en tableau, ou en fiches quand ses colonnes ne tiennent pas à l'écran."""
    return _Rows(columns, rows, marked)


@dataclass
class _Rows:
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    marked: Container[tuple[int, int]]  # les cellules (ligne, colonne) à faire ressortir

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if len(self.columns) * MIN_COLUMN <= options.max_width:
            grid = table(*self.columns)
            for index, column in enumerate(grid.columns):
                values = [value for row in self.rows for value in row[index : index + 1]]
                if not any(isinstance(value, str) for value in values):
                    column.justify = "right"
            for texts in self._texts():
                grid.add_row(*texts)
            yield grid
        elif not self.rows:
            yield plain(", ".join(self.columns), "bold")
        else:
            for number, texts in enumerate(self._texts(), start=1):
                yield plain(f"Ligne {number}", "bold")
                yield fields(list(zip(self.columns, texts, strict=False)))

    def _texts(self) -> list[list[Text]]:
        return [
            [_value(value, (number, column) in self.marked) for column, value in enumerate(row)]
            for number, row in enumerate(self.rows)
        ]


def _value(value: Any, marked: bool) -> Text:
    if marked:
        return plain(f"* {cell(value)}", "bold red")
    return plain(cell(value), "dim italic" if value is None else "")
