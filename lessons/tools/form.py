"""La forme d'une page : ses marques, ses quiz et, pour une leçon, l'ordre de ses parties."""

import re
from collections.abc import Iterator

import yaml

from lessons.tools.pages import Fence, Page
from lessons.tools.quiz import read_quiz
from lessons.tools.starters import exercises
from vitrine.errors import VitrineError

SHELLS = {"bash", "sh", "shell", "zsh", "console", "powershell", "pwsh", "ps1", "bat", "cmd"}
# Chaque sorte de bloc, et les marques qui peuvent l'accompagner.
KINDS = {
    "title": {"symbol", "from", "to", "before"},
    "run": {"exit", "sqlite"},
    "skip": set(),
    "input": set(),
    "output": {"from", "to", "before", "match", "head", "tail", "volatile"},
    "file": set(),
}
ENDING = ["Résultat obtenu", "Exercice", "Je sais faire"]
_VALUES = {"exit": r"\d+", "head": r"\d+", "tail": r"\d+", "sqlite": r"\d+\.\d+"}
_VALUES |= dict.fromkeys(["run", "input", "output"], "")
_COMMAND = re.compile(r"\A(\$ )?(python3?|vitrine|pytest|adk|pip) ")


def check_fences(page: Page) -> Iterator[str]:
    for fence in page.fences:
        try:
            _check_marks(fence, strict=page.name.startswith("lessons/"))
            if fence.language == "quiz":
                read_quiz(fence.body)
        except VitrineError as error:
            yield page.problem(fence.start, error)
    for token in page.tokens:
        if token.type == "html_block" and token.map and "```" in token.content:
            yield page.problem(token.map[0], "laissez une ligne vide entre le HTML et le bloc.")


def _check_marks(fence: Fence, strict: bool) -> None:
    kind = next((kind for kind in KINDS if kind in fence.marks), None)
    if "=" in fence.language or fence.language in KINDS:
        raise VitrineError("écrivez le langage du bloc avant ses marques.")
    for name, value in fence.marks.items():
        if kind is None or name not in {kind, *KINDS[kind]}:
            raise VitrineError(f"la marque « {name} » n'a pas de sens sur ce bloc.")
        if not re.fullmatch(_VALUES.get(name, ".+"), value):
            raise VitrineError(f"la marque « {name} » ne peut pas valoir « {value} ».")
    disguised = fence.language in ("", "text") and _COMMAND.match(fence.body)
    if strict and kind is None and (fence.language.lower() in SHELLS or disguised):
        raise VitrineError('une commande porte la marque run, ou skip="raison".')


def check_lesson(page: Page) -> Iterator[str]:
    if not page.lesson:
        return
    if not _has_front_matter(page):
        yield page.problem(
            0, "l'en-tête YAML donne « title » (un texte) et « minutes » (un entier)."
        )
    sections = [heading for heading in page.headings if heading.level == 2][-3:]
    if [heading.text for heading in sections] != ENDING:
        yield page.problem(0, f"les trois dernières sections sont : {', '.join(ENDING)}.")
        return
    result, exercise, skills = (page.section(heading.line) for heading in sections)
    yield from _check_body(page, range(result.start))
    if not any("output" in fence.marks for fence in _fences(page, result)):
        yield page.problem(result.start, "il manque une sortie vraie (un bloc « text output »).")
    if not _lines(page, result, r"(?i)\bdemo\b|modèle"):
        yield page.problem(
            result.start, "dites quel modèle a donné ce résultat, ou « aucun modèle »."
        )
    yield from _check_exercise(page, exercise)
    if not _lines(page, skills, r"^[-*] \[ \] "):
        yield page.problem(skills.start, "il manque la liste de « - [ ] ».")


def _has_front_matter(page: Page) -> bool:
    try:
        fields = yaml.safe_load(page.front_matter)
        return isinstance(fields["title"], str) and type(fields["minutes"]) is int
    except (yaml.YAMLError, TypeError, KeyError):
        return False


def _check_body(page: Page, body: range) -> Iterator[str]:
    quizzes = [fence.start for fence in page.fences if fence.language == "quiz"]
    if len(quizzes) not in (2, 3) or any(line not in body for line in quizzes):
        yield page.problem(0, f"il faut deux ou trois quiz, avant « {ENDING[0]} ».")
    sources = [
        f.start for f in _fences(page, body) if f.marks.get("title", "").startswith("files/")
    ]
    parts = {
        "un titre « # »": [heading.line for heading in page.headings if heading.level == 1],
        "un encadré [!NOTE]": _lines(page, page.section(0, 0), r"^> \[!NOTE\]$")[:1],
        "un extrait de files/": sources,
        "un encadré [!WARNING]": _lines(page, body, r"^> \[!WARNING\]$"),
        "un quiz": quizzes,
    }
    previous, position = "l'en-tête", -1
    for part, lines in parts.items():
        later = [line for line in lines if line > position]
        if not later:
            yield page.problem(max(position, 0), f"il manque {part} après {previous}.")
            return
        previous, position = part, later[0]


def _check_exercise(page: Page, section: range) -> Iterator[str]:
    folders = exercises(page.root, page.lesson or "")
    if len(folders) != 1:
        yield page.problem(
            section.start, f"il faut un dossier lessons/exercises/{page.lesson}_nom."
        )
        return
    folder = folders[0].relative_to(page.root).as_posix()
    if not _lines(page, section, rf"pytest .*{folder}\b"):
        yield page.problem(section.start, f"il manque la commande « pytest {folder} ».")
    folds = zip(
        _lines(page, section, "^<details"), _lines(page, section, "^</details>"), strict=False
    )
    hidden = [fence for start, end in folds for fence in _fences(page, range(start, end))]
    if not any(fence.marks.get("title") == f"{folder}/solution.py" for fence in hidden):
        yield page.problem(
            section.start, f"il manque un extrait de {folder}/solution.py dans <details>."
        )


def _fences(page: Page, lines: range) -> list[Fence]:
    return [fence for fence in page.fences if fence.start in lines]


def _lines(page: Page, lines: range, pattern: str) -> list[int]:
    return [n for n, line in enumerate(page.lines) if n in lines and re.search(pattern, line)]
