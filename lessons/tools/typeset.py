"""Ce qui rend une page lisible sur un écran étroit : ponctuation, sorties et tableaux."""

import re
from html import escape
from itertools import cycle

from vitrine.reports.sections import unbreakable

_NOT_PROSE = re.compile(r"(?s)(<pre\b.*?</pre>|<code\b.*?</code>|<[^>]*>)")
_SHORT_CODE = re.compile(r"(?<!<pre>)<code>(?=[^<\n]{1,20}</code>)")  # « --out » reste entier
# La marge d'une ligne de sortie : son retrait, et l'intitulé qui le suit (« Question  … »).
_MARGIN = re.compile(r" +(?:\S+(?: \S+)? {2,})?|")
_COLUMNS = re.compile(r" {2}|[\u2500-\u257f]")
MAX_MARGIN = 16
WIDE_ROW = 60  # caractères : au-delà, trois colonnes ne tiennent plus sur un téléphone


def punctuate(html: str) -> str:
    """Le code garde ses espaces ordinaires : on doit pouvoir le copier."""
    parts = _NOT_PROSE.split(html)
    parts[::2] = map(unbreakable, parts[::2])
    return _SHORT_CODE.sub('<code class="short">', "".join(parts))


def output_lines(text: str) -> str:
    """Une phrase se replie sous sa marge ; une ligne de tableau reste entière, et défile."""
    lines = []
    for line in text.splitlines():
        sentence = _MARGIN.sub("", line, count=1)
        margin = line.removesuffix(sentence)
        if not sentence or len(margin) > MAX_MARGIN or _COLUMNS.search(sentence):
            lines.append(escape(line))
        else:
            prose = escape(margin + unbreakable(sentence))
            lines.append(f'<span class="prose" style="--margin: {len(margin)}ch">{prose}</span>')
    return "\n".join(lines)


def label_tables(html: str) -> str:
    """Chaque cellule d'un tableau large porte le nom de sa colonne, pour se lire en fiche."""

    def text(markup: str) -> str:
        return re.sub("<[^>]*>", "", markup)

    def label(table: re.Match[str]) -> str:
        names = [text(name) for name in re.findall(r"<th\b[^>]*>(.*?)</th>", table[0])]
        if len(names) < 3 or all(len(text(row)) <= WIDE_ROW for row in table[0].split("<tr>")):
            return table[0]
        columns = cycle(names)
        labelled = re.sub(r"<td\b", lambda _: f'<td data-label="{next(columns)}"', table[0])
        return labelled.replace("<table>", "<table data-cards>")

    return re.sub(r"(?s)<table>.*?</table>", label, html)
