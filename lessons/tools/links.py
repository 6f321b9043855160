"""Les liens : chacun mène à un fichier du dépôt, et chaque ancre à un titre."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lessons.tools.pages import Page, slug
from lessons.tools.starters import is_learners
from vitrine.errors import suggest


def resolve(page: Page, target: str) -> Path | None:
    """Le fichier que vise un lien ; None s'il mène à un autre site."""
    url = urlsplit(target)
    if url.scheme or url.netloc:
        return None
    return Path(os.path.normpath(page.path.parent / unquote(url.path))) if url.path else page.path


def check_links(page: Page) -> Iterator[str]:
    for link in page.links:
        path = resolve(page, link.target)
        if path is None:
            continue
        anchor = unquote(urlsplit(link.target).fragment)
        if not (is_learners(path) or _exists(path, page.root)):
            yield page.problem(link.line, f"le lien « {unquote(link.target)} » ne mène nulle part.")
        elif anchor and path.suffix != ".md":
            yield page.problem(link.line, f"« #{anchor} » ne suivra pas le code : retirez l'ancre.")
        elif anchor:
            known = anchors(page if path == page.path else Page(path, page.root))
            if anchor not in known:
                hint = suggest(anchor, known)
                yield page.problem(link.line, f"{path.name} n'a pas d'ancre « {anchor} ».{hint}")


def anchors(page: Page) -> set[str]:
    counts = Counter(slug(heading.text) for heading in page.headings)
    repeated = {f"{name}-{n}" for name, count in counts.items() for n in range(1, count)}
    return {*counts, *repeated, *re.findall(r'<a (?:id|name)="([^"]+)"', page.text)}


def _exists(path: Path, root: Path) -> bool:
    """Dans le dépôt, et avec la même casse : Windows et macOS pardonnent, pas GitHub."""
    if path == root or not path.is_relative_to(root) or not path.exists():
        return path == root
    return path.name in {p.name for p in path.parent.iterdir()} and _exists(path.parent, root)
