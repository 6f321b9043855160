"""Les extraits : ce qu'un bloc marqué `title="files/…"` doit contenir."""

import ast
import os
import textwrap
from collections.abc import Iterator
from pathlib import Path

from lessons.tools.links import resolve
from lessons.tools.pages import Fence, Page, fenced, span
from lessons.tools.starters import is_learners, starter
from vitrine.errors import VitrineError, suggest
from vitrine.storage import read_text

# L'élève a ces fichiers dans son dossier : un lien ne le mènerait qu'à la solution.
WORKSHOP = "lessons/atelier/solution/"


def refresh_excerpts(page: Page) -> tuple[Page, list[str], list[str]]:
    """La page à jour, ce qui y était périmé, et ce qu'on ne peut pas réparer."""
    blocks, stale, broken = {}, [], []
    linked = [(resolve(page, link.target), link.line) for link in page.links]
    for fence in page.fences:
        if "title" not in fence.marks:
            continue
        name = fence.marks["title"]
        path = page.root / name
        try:
            body = excerpt(path, fence)
        except VitrineError as error:
            broken.append(page.problem(fence.start, error))
            continue
        lines = fenced(page.info(fence), body)
        if body != fence.body:
            stale.append(page.problem(fence.start, f"l'extrait diffère de {name}."))
            blocks[fence] = lines
        owned = name.startswith(WORKSHOP)
        here = page.section(fence.start)
        if not owned and not any(to == path and line in here for to, line in linked):
            stale.append(page.problem(fence.start, f"la section n'a pas de lien vers {name}."))
            target = Path(os.path.relpath(path, page.path.parent)).as_posix()
            blocks[fence] = [*lines, "", f"Source : [`{name}`]({target})"]
            linked.append((path, fence.start))
    return page.replace(blocks), stale, broken


def excerpt(path: Path, fence: Fence) -> str:
    source = starter(path.parent) if is_learners(path) else read_text(path)
    if "symbol" in fence.marks:
        names = [name.strip() for name in fence.marks["symbol"].split(",")]
        source = "\n\n\n".join(_definition(source, name, path) for name in names)
    lines = source.split("\n")
    kept = "\n".join(lines[index] for index in span(lines, fence.marks))
    return textwrap.dedent(kept).strip("\n") + "\n"


def _definition(source: str, name: str, path: Path) -> str:
    try:
        nodes = dict(_symbols(ast.parse(source)))
    except SyntaxError as error:
        raise VitrineError(f"symbol : {path.name} n'est pas du Python valide.") from error
    if name not in nodes:
        raise VitrineError(f"{path.name} ne définit pas « {name} ».{suggest(name, nodes)}")
    node, lines = nodes[name], source.split("\n")
    start = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1
    while start and lines[start - 1].lstrip().startswith("#"):  # son commentaire vient avec lui
        start -= 1
    return textwrap.dedent("\n".join(lines[start : node.end_lineno]))


def _symbols(parent: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.stmt]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield prefix + node.name, node
            yield from _symbols(node, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                yield prefix + ast.unparse(target), node
