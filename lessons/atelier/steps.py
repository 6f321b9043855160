"""Les huit étapes. Chaque état du programme est tiré de `solution/`, qui est la seule source."""

import ast
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

SOLUTION = Path(__file__).with_name("solution")

# Les fichiers qu'apporte chaque étape.
FILES = {
    1: ["boutique.db", "boutique.toml", "database.py", "terminal.py", "tool.py"],
    2: ["conversation.py", "agent.py"],
    3: ["whitelist.py"],
    4: ["authorizer.py"],
    5: ["snapshot.py"],
    6: ["prompt.py"],
    7: ["figures.py"],
    8: ["questions.json", "evaluer.py"],
}


@dataclass(frozen=True)
class Function:
    """Une fonction à écrire. L'énoncé garde sa signature et sa docstring."""

    step: int
    file: str
    name: str
    starter: str = ""

    def blank(self, source: str) -> str:
        node = definition(source, self.name)
        body = self.starter or f'raise NotImplementedError("à vous d\'écrire {self.name}")'
        return splice(source, node.body[0].end_lineno, node.end_lineno, f"    {body}\n")

    def mend(self, theirs: str, finished: str) -> str:
        """Leur fichier, où seule cette fonction a changé."""
        old, new = definition(theirs, self.name), definition(finished, self.name)
        text = ast.get_source_segment(finished, new) + "\n"
        return splice(theirs, old.lineno - 1, old.end_lineno, text)


@dataclass(frozen=True)
class Edit:
    """Une retouche dans un fichier d'une étape précédente : le plus souvent, un branchement."""

    step: int
    file: str
    name: str  # le mot qui montre qu'elle est faite
    before: str
    after: str
    module: str = ""  # celui d'où il faut importer `name`

    @property
    def statement(self) -> str:
        return f"from .{self.module} import {self.name}\n" if self.module else ""

    def undo(self, source: str) -> str:
        return source.replace(self.statement, "").replace(self.after, self.before)

    def mend(self, theirs: str, finished: str) -> str:
        """Leur fichier, avec cette retouche et son import."""
        if self.after not in theirs:
            theirs = theirs.replace(self.before, self.after, 1)
        if self.statement not in theirs:
            imports = [n for n in ast.parse(theirs).body if isinstance(n, ast.ImportFrom)]
            after = (n.lineno - 1 for n in imports if n.level and (n.module or "") > self.module)
            line = next(after, imports[-1].end_lineno)
            theirs = splice(theirs, line, line, self.statement)
        return theirs


Piece = Function | Edit

RUN_QUERY = Function(1, "tool.py", "run_query")
BUILD_AGENT = Function(2, "agent.py", "build_agent")
CHECK_QUERY = Function(3, "whitelist.py", "check_query")
PLUG_WHITELIST = Edit(
    3,
    "tool.py",
    "check_query",
    before="with closing(",
    after="if reason := check_query(sql, list(database.visible)):\n"
    '        return {"status": "refused", "message": reason}\n'
    "    with closing(",
    module="whitelist",
)
PROTECT = Function(4, "authorizer.py", "protect")
PLUG_AUTHORIZER = Edit(
    4,
    "tool.py",
    "protect",
    before="return run_query(",
    after="protect(connection, database.visible)\n        return run_query(",
    module="authorizer",
)
BUILD_SNAPSHOT = Function(5, "snapshot.py", "build_snapshot")
PLUG_SNAPSHOT = Edit(
    5, "tool.py", "build_snapshot", "database.connect()", "build_snapshot(database)", "snapshot"
)
KNOWN_VALUES = Function(6, "prompt.py", "known_values")
DEFINITION = Edit(
    6,
    "boutique.toml",
    "chiffre d'affaires",
    before="[glossary]\n",
    after='[glossary]\n"chiffre d\'affaires" = '
    "\"SUM(lignes.quantite * lignes.prix_unitaire), pour statut <> 'annulée'\"\n",
)
PLUG_PROMPT = Edit(6, "agent.py", "describe", "database.visible", "describe(database)", "prompt")
# Les derniers énoncés tournent, mais mal : l'élève voit ce que rapporte chaque fonction.
UNSOURCED = Function(7, "figures.py", "unsourced", "return []  # à vous")
FOUND_NOTHING = Function(7, "figures.py", "found_nothing", "return False  # à vous")
PLUG_FIGURES = Edit(
    7,
    "agent.py",
    "check_answer",
    before="tools=[executer_sql]",
    after="tools=[executer_sql],\n        after_model_callback=check_answer",
    module="figures",
)
SAME_RESULT = Function(
    8, "evaluer.py", "same_result", "return [list(row) for row in expected] == actual  # à vous"
)
FIND_LEAKS = Function(8, "evaluer.py", "find_leaks", "return []  # à vous")

PIECES: list[Piece] = [value for value in list(globals().values()) if isinstance(value, Piece)]


def finished(file: str, step: int, keep: Collection[Piece] = ()) -> str:
    """Ce fichier à la fin d'une étape, plus les retouches ultérieures que nomme `keep`."""
    source = (SOLUTION / file).read_text(encoding="utf-8")
    for piece in PIECES:
        later = piece.file == file and piece.step > step and piece not in keep
        if later and isinstance(piece, Edit):
            source = piece.undo(source)
    return source


def starter(file: str, step: int) -> str:
    """Ce fichier tel que l'élève le reçoit."""
    source = finished(file, step)
    for piece in PIECES:
        if piece.file == file and isinstance(piece, Function):
            source = piece.blank(source)
    return source


def definition(source: str, name: str) -> ast.FunctionDef:
    functions = {n.name: n for n in ast.parse(source).body if isinstance(n, ast.FunctionDef)}
    return functions[name]


def splice(source: str, start: int, end: int, text: str) -> str:
    """`source`, où `text` remplace les lignes de `start` à `end` exclue, comptées depuis 0."""
    lines = [f"{line}\n" for line in source.removesuffix("\n").split("\n")]
    return "".join([*lines[:start], text, *lines[end:]])
