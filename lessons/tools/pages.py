"""Lire une page Markdown comme GitHub la lit : ses blocs, ses titres et ses liens."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from lessons.tools import ROOT
from vitrine.errors import VitrineError
from vitrine.storage import read_text

_MARK = re.compile(r"""([^\s=]+)(?:="([^"]*)"|='([^']*)'|=(\S*))?""")
_FRONT_MATTER = re.compile(r"\A---\n(.*?\n)---\n", re.DOTALL)
_HTML_LINK = re.compile(r"""<(?:a|img)\b[^>]*\b(?:href|src)="([^"]*)\"""")
_MARKDOWN = MarkdownIt("commonmark").enable("table")


@dataclass(frozen=True, eq=False)
class Fence:
    """Un bloc de code. Les lignes se comptent à partir de 0 ; `end` est exclue."""

    language: str
    marks: dict[str, str]
    body: str
    start: int
    end: int


@dataclass(frozen=True)
class Heading:
    level: int
    text: str
    line: int


@dataclass(frozen=True)
class Link:
    target: str
    line: int


class Page:
    def __init__(self, path: Path, root: Path = ROOT, text: str | None = None) -> None:
        self.path, self.root = path, root
        self.name = path.relative_to(root).as_posix()
        self.text = read_text(path) if text is None else text
        self.lines = self.text.split("\n")
        found = _FRONT_MATTER.match(self.text)
        self.front_matter = found[1] if found else ""
        # Des lignes vides à la place de l'en-tête : les numéros de ligne restent justes.
        body = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), self.text)
        self.tokens = _MARKDOWN.parse(body)

    @property
    def lesson(self) -> str | None:
        """Le numéro de la leçon (« 03 »), si la page en est une."""
        found = re.fullmatch(r"lessons/(\d\d)-[^/]+\.md", self.name)
        return found[1] if found else None

    @cached_property
    def fences(self) -> list[Fence]:
        fences = []
        for token in self.tokens:
            if token.type == "fence" and token.map:
                language, _, rest = token.info.strip().partition(" ")
                marks = {name: "".join(value) for name, *value in _MARK.findall(rest)}
                fences.append(Fence(language, marks, token.content, *token.map))
        return fences

    @cached_property
    def headings(self) -> list[Heading]:
        return [
            Heading(int(token.tag[1]), _plain(self.tokens[index + 1]), token.map[0])
            for index, token in enumerate(self.tokens)
            if token.type == "heading_open" and token.map
        ]

    @cached_property
    def links(self) -> list[Link]:
        return [
            Link(target, token.map[0])
            for token in self.tokens
            if token.map
            for target in _targets(token)
        ]

    def section(self, line: int, level: int = 2) -> range:
        """Les lignes de la section où se trouve celle-ci."""
        starts = [heading.line for heading in self.headings if heading.level <= level]
        start = max((other for other in starts if other <= line), default=0)
        return range(start, min((other for other in starts if other > line), default=10**9))

    def problem(self, line: int, text: object) -> str:
        return f"{self.name}:{line + 1} : {text}"

    def margin(self, fence: Fence) -> str:
        """Ce qui précède chaque ligne d'un bloc placé dans une liste ou une citation."""
        return re.sub(r"[^>\s]", " ", re.split("```|~~~", self.lines[fence.start])[0])

    def replace(self, blocks: dict[Fence, list[str]]) -> "Page":
        """La même page, où ces blocs ont laissé la place à ces lignes."""
        lines = list(self.lines)
        for fence in sorted(blocks, key=lambda fence: -fence.start):
            lead = re.split("```|~~~", lines[fence.start])[0]
            first, *rest = blocks[fence]
            margin = self.margin(fence)
            rest = [margin + line if line else margin.rstrip() for line in rest]
            lines[fence.start : fence.end] = [lead + first, *rest]
        return Page(self.path, self.root, "\n".join(lines))

    def info(self, fence: Fence) -> str:
        """Le langage et les marques d'un bloc, tels qu'ils sont écrits."""
        return re.split("`{3,}|~{3,}", self.lines[fence.start], maxsplit=1)[1]


def fenced(info: str, body: str) -> list[str]:
    """Les lignes d'un bloc, avec assez d'accents graves pour que le corps ne le ferme pas."""
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return [ticks + info, *body.removesuffix("\n").split("\n"), ticks]


def all_pages(root: Path = ROOT) -> list[Path]:
    patterns = "README*.md", "docs/**/*.md", "lessons/*.md", "lessons/*/README.md"
    return sorted(path for pattern in patterns for path in root.glob(pattern))


def slug(title: str, separator: str = "-") -> str:
    """L'ancre que GitHub donne à un titre.

    >>> slug("L'agent : un outil")
    'lagent--un-outil'
    """
    return re.sub(r"[^\w\- ]", "", title.strip().lower()).replace(" ", separator)


def span(lines: list[str], marks: dict[str, str]) -> range:
    """Les lignes que désignent les marques `from`, `to` et `before`."""

    def find(mark: str, start: int) -> int:
        for index in range(start, len(lines)):
            if marks[mark] in lines[index]:
                return index
        raise VitrineError(f"{mark} : aucune ligne ne contient « {marks[mark]} ».")

    start = find("from", 0) if "from" in marks else 0
    if "to" in marks:
        return range(start, find("to", start) + 1)
    return range(start, find("before", start + 1) if "before" in marks else len(lines))


def _plain(inline: Token) -> str:
    kept = ("text", "code_inline")
    return "".join(child.content for child in inline.children or [] if child.type in kept)


def _targets(token: Token) -> Iterator[str]:
    if token.type in ("link_open", "image"):
        yield str(token.attrs.get("href", token.attrs.get("src")))
    elif token.type in ("html_block", "html_inline"):
        yield from _HTML_LINK.findall(token.content)
    for child in token.children or []:
        yield from _targets(child)
