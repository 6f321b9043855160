"""`python -m lessons.tools.site` construit le site du cours, lisible hors ligne, et l'ouvre."""

import importlib.util
import posixpath
import re
import shutil
import subprocess
import sys
import tomllib
import webbrowser
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote, urlsplit

import click
import yaml

from lessons.tools import ROOT
from lessons.tools.form import check_fences
from lessons.tools.links import check_links, resolve
from lessons.tools.pages import Page, all_pages
from lessons.tools.program import launch
from lessons.tools.render import code, render
from lessons.tools.scripts import fetch_script
from lessons.tools.starters import is_learners, starter
from vitrine.cli.program import Command
from vitrine.errors import VitrineError
from vitrine.reports.sections import unbreakable
from vitrine.storage import read_text, write_atomic

THEME = Path(__file__).with_name("theme")
CACHE = ROOT / "build" / "scripts"
# Chaque partie du cours, sous le numéro de sa première leçon.
PARTS = {"01": "Construire votre agent", "09": "Mesurer ce qu'il vaut", "13": "Répondre juste"}
AFTER_LESSONS = ["challenge", "project", "postgresql", "glossary", "trainer"]
AS_THEY_ARE = {".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".pdf", ".db", ".sqlite"}
# La recherche de zensical n'a ni traduction ni réglage pour les accents : on retouche ses scripts,
# dont la version est fixée. Elle sépare déjà une lettre de son accent, mais garde celui-ci.
SEARCH_IN_FRENCH = {
    '.normalize("NFKD")': r'.normalize("NFKD").replace(/\p{M}/gu,"")',
    '"Search"': '"Rechercher"',
    '"Close search"': '"Fermer la recherche"',
    '"Search results"': '"Résultats de la recherche"',
    '"result":"results"': '"résultat":"résultats"',
    'NumberFormat("en-US")': 'NumberFormat("fr")',
    '"No results"': '"Aucun résultat"',
    r'"Loading search\u2026"': '"Chargement…"',
    "Search is unavailable. Reload the page to try again.": "Pas de recherche : rechargez la page.",
    '"Filters"': '"Filtres"',
    '"Tags"': '"Étiquettes"',
    "Use Up and Down arrow keys to move between tags. Press Space or Enter to toggle a tag.": (
        "Les flèches choisissent une étiquette ; Entrée l'active."
    ),
}


@click.command(cls=Command)
@click.option("--no-open", is_flag=True, help="Construit le site sans l'ouvrir.")
def site(no_open: bool) -> None:
    """Construit le site du cours dans site/, et l'ouvre dans le navigateur."""
    home = build(ROOT)
    click.echo(f"Le site est prêt : {home}")
    if not no_open:
        webbrowser.open(home.as_uri())


def build(root: Path, target: Path | None = None) -> Path:
    """Construit le site, et rend sa page d'accueil. Un échec laisse l'ancien site en place."""
    if importlib.util.find_spec("zensical") is None:
        raise VitrineError('il manque zensical. Lancez : python -m pip install -e ".[site]"')
    pages = [Page(path, root) for path in all_pages(root)]
    if malformed := [problem for page in pages for problem in check_fences(page)]:
        raise VitrineError("\n".join(malformed))
    for page in pages:
        for problem in check_links(page):
            click.echo(problem, err=True)
    target = target or root / "site"
    with TemporaryDirectory(prefix="vitrine-site-") as temporary:
        folder = Path(temporary).resolve()
        config = Draft(root, folder / "pages", pages).write()
        write_atomic(folder / "mkdocs.yml", yaml.safe_dump(config))
        command = [sys.executable, "-X", "utf8", "-m", "zensical", "build"]
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise VitrineError(f"zensical a échoué :\n{done.stdout}{done.stderr}")
        _translate_search(folder / "site" / "assets" / "javascripts")
        if (target / "assets" / "course.css").is_file():  # c'est bien un site à nous
            shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(folder / "site", target, dirs_exist_ok=True)
    return target / "index.html"


def _translate_search(scripts: Path) -> None:
    for path in [*scripts.glob("bundle.*.js"), *scripts.glob("workers/search.*.js")]:
        text = path.read_text("utf-8")
        for english, french in SEARCH_IN_FRENCH.items():
            text = text.replace(english, french)
        path.write_text(text, "utf-8")


class Draft:
    """Ce que lira zensical : les pages, et une page de plus par fichier qu'elles citent."""

    def __init__(self, root: Path, folder: Path, pages: list[Page]) -> None:
        self.root, self.folder, self.pages = root, folder, pages
        self.urls = {
            page.path: re.sub(r"\bREADME$", "index", page.name.removesuffix(".md")) + ".html"
            for page in pages
        }

    def write(self) -> dict[str, Any]:
        """Écrit tout, et rend la configuration de zensical."""
        config = tomllib.loads(read_text(THEME / "config.toml"))
        shutil.copytree(THEME, self.folder / "assets", ignore=shutil.ignore_patterns("*.toml"))
        diagrams = self._script("mermaid", "les schémas resteront du texte")
        if not self._script("iframe-worker", "le site n'aura pas de recherche"):
            config["plugins"]["search"] = {"enabled": False}
        for page in self.pages:
            self._page(page, diagrams)
        return config | {"nav": self.menu()}

    def _script(self, name: str, otherwise: str) -> bool:
        path = self.folder / "assets" / f"{name}.js"
        try:
            shutil.copyfile(fetch_script(name, CACHE), path)
        except VitrineError as error:
            click.echo(f"{error} : {otherwise}.", err=True)
            path.touch()  # sans fichier à lui, le thème irait le chercher sur Internet
            return False
        return True

    def _page(self, page: Page, diagrams: bool) -> None:
        url = self.urls[page.path]

        def address(target: str) -> str:
            path, anchor = resolve(page, target), urlsplit(target).fragment
            if not path or not path.is_relative_to(self.root):
                return target
            return _relative(self._url(path), url) + (f"#{anchor}" if anchor else "")

        body = render(page, address, diagrams)
        if minutes := _header(page).get("minutes"):
            duration = f'\n\n<p class="duration">Environ {escape(str(minutes))} minutes</p>'
            body = re.sub(r"(?m)^# .*", lambda title: title[0] + duration, body, count=1)
        if 'class="mermaid"' in body:
            body += f'\n<script src="{_relative("assets/mermaid.js", url)}"></script>\n'
        self._save(url, {"title": _title(page)}, body)

    def _url(self, path: Path) -> str:
        """L'adresse d'un fichier dans le site ; sa page est écrite au premier lien qui y mène."""
        if known := self.urls.get(path) or self.urls.get(path / "README.md"):
            return known
        name = path.relative_to(self.root).as_posix()
        url = "source/" + re.sub(r"(^|/)\.", r"\1_", name)  # zensical ignore les noms en point
        if path.suffix in AS_THEY_ARE and path.is_file():
            (self.folder / url).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, self.folder / url)
            return url
        url = self.urls[path] = url + ".html"
        header = {"title": name, "search": {"exclude": True}, "hide": ["toc", "footer"]}
        self._save(url, header, f"# `{name}`\n\n{self._source(path, url)}\n")
        return url

    def _source(self, path: Path, url: str) -> str:
        if is_learners(path):
            return code(starter(path.parent), "python")
        if path.is_dir():
            names = sorted(p.name for p in path.iterdir() if not p.name.startswith((".", "__pyc")))
            links = [(_relative(self._url(path / name), url), escape(name)) for name in names]
            return "<ul>" + "".join(f'<li><a href="{a}">{n}</a></li>' for a, n in links) + "</ul>"
        try:
            return code(read_text(path), path.suffix.lstrip("."))
        except VitrineError:
            return "<p>Ce fichier est absent, ou n'est pas du texte.</p>"

    def _save(self, url: str, header: dict[str, Any], body: str) -> None:
        write_atomic(self.folder / _markdown(url), f"---\n{yaml.safe_dump(header)}---\n\n{body}")

    def menu(self) -> list[dict[str, Any]]:
        def rank(page: Page) -> int:
            order = ["README", "", *AFTER_LESSONS]
            return order.index(page.path.stem) if page.path.stem in order else 1

        sections: dict[str, list[dict[str, str]]] = {
            title: [] for title in ["Le cours", *PARTS.values(), "Autour du cours", "Le manuel"]
        }
        for page in sorted(self.pages, key=rank):
            if page.path.parent != self.root:
                entry = {unbreakable(_title(page)): _markdown(self.urls[page.path])}
                sections[_section(page)].append(entry)
        filled = [{title: entries} for title, entries in sections.items() if entries]
        return [{"Accueil": "index.md"}, *filled]


def _section(page: Page) -> str:
    if page.lesson:
        return PARTS[max((first for first in PARTS if first <= page.lesson), default="01")]
    if page.name.startswith("docs/"):
        return "Le manuel"
    return "Le cours" if page.path.stem == "README" else "Autour du cours"


def _header(page: Page) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load(page.front_matter) or {})
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise VitrineError(page.problem(0, "l'en-tête YAML est illisible.")) from error


def _title(page: Page) -> str:
    title = str(_header(page).get("title") or next((h.text for h in page.headings), page.name))
    return (
        f"{int(page.lesson)}. {title}" if page.lesson and not re.search(r"\d", title[:9]) else title
    )


def _markdown(url: str) -> str:
    return url.removesuffix(".html") + ".md"


def _relative(url: str, origin: str) -> str:
    return quote(posixpath.relpath(url, posixpath.dirname(origin) or "."))


if __name__ == "__main__":
    launch(site, "lessons.tools.site")
