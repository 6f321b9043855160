"""Le programme du premier jour se construit pas à pas, et le rattrapage garde le travail fait."""

import ast
import shutil
from collections import Counter

import pytest
from click.testing import CliRunner

from lessons.atelier import steps
from lessons.atelier.__main__ import atelier
from lessons.atelier.folder import Folder
from lessons.atelier.program import Program, throwaway_shops
from lessons.atelier.replay import replay
from lessons.atelier.standin import RECORDED, Replayer, instead, stand_in
from lessons.atelier.steps import FILES, PIECES, SOLUTION, Edit, Function, definition, finished
from lessons.tools import ROOT
from vitrine.errors import VitrineError

SOURCES = {p.name: p.read_text(encoding="utf-8") for p in SOLUTION.iterdir() if p.is_file()}
MINE = """def run_query(connection, sql):  # à ma façon
    try:
        cursor = connection.execute(sql)
        rows = list(map(readable, cursor.fetchmany(MAX_ROWS)))
        more = cursor.fetchone() is not None
    except sqlite3.Error as error:
        return dict(status="error", message=f"Raté : {error}")
    names = [name for name, *_ in cursor.description or ()]
    return dict(status="ok", columns=names, rows=rows, truncated=more)
"""


@pytest.fixture(scope="module")
def shops():
    with throwaway_shops() as shops:
        yield shops


@pytest.fixture(autouse=True)
def _no_dotenv(monkeypatch):
    monkeypatch.setenv("PYTHON_DOTENV_DISABLED", "1")


@pytest.fixture
def after(tmp_path, shops):
    """Le dossier d'un élève qui a fini cette étape."""

    def build(step):
        folder = Folder(tmp_path / "mon_agent", shops)
        folder.path.mkdir()
        shutil.copy(shops.shop, folder.path)
        for number in range(1, step + 1):
            for name in set(folder.start(number)) & SOURCES.keys():
                write(folder, name, finished(name, step))
        return folder

    return build


def read(folder, name):
    return (folder.path / name).read_text(encoding="utf-8")


def write(folder, name, text):
    (folder.path / name).write_text(text, encoding="utf-8")


def test_the_program_is_short_and_stands_alone():
    assert sum(text.count("\n") for text in SOURCES.values()) <= 500
    trees = [ast.parse(text) for name, text in SOURCES.items() if name.endswith(".py")]
    imports = [n for t in trees for n in ast.walk(t) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert not {ast.unparse(n).split()[1].split(".")[0] for n in imports} & {"vitrine", "lessons"}


def test_each_starter_fails_then_its_solution_passes(after):
    folder = after(0)
    for step in FILES:
        folder.start(step)
        for piece in (piece for piece in PIECES if piece.step == step):
            assert not folder.passes(piece), piece
            theirs = read(folder, piece.file)
            write(folder, piece.file, piece.mend(theirs, finished(piece.file, step)))
            assert [problem for _, problem in folder.check(piece) if problem is not None] == []
    assert {name: read(folder, name) for name in SOURCES} == SOURCES


@pytest.mark.parametrize("piece", PIECES, ids=lambda piece: f"{piece.file}:{piece.name}")
def test_a_lesson_shows_the_wiring_and_not_the_solution(piece):
    [page] = ROOT.glob(f"lessons/{piece.step:02}-*.md")
    text, source = page.read_text(encoding="utf-8"), SOURCES[piece.file]
    if isinstance(piece, Edit) and piece.module:
        lines = [piece.statement, *piece.after.replace(piece.before, "").strip(",\n").split("\n")]
        assert [line for line in lines if line.strip() not in text] == []
    elif isinstance(piece, Function):
        node = definition(source, piece.name)
        body = source.split("\n")[node.body[0].end_lineno : node.end_lineno]
        assert [line for line in body if len(line.strip()) > 25 and line.strip() in text] == []
    else:
        assert piece.after.removeprefix(piece.before).strip() not in text


@pytest.mark.parametrize(
    ("piece", "old", "new", "advice"),
    [
        (steps.RUN_QUERY, "fetchmany(MAX_ROWS + 1)", "fetchall()", "avant de le couper"),
        (steps.RUN_QUERY, "len(found) > MAX", "len(found) >= MAX", "truncated à False"),
        (steps.RUN_QUERY, "cursor.description or []", "1 / 0", "ligne 25 : votre code provoque"),
        (steps.RUN_QUERY, "    try:", "    try", "ligne 20 : Python ne peut pas la lire"),
        (steps.CHECK_QUERY, "len(trees) != 1", "not trees", "doit être refusée"),
        (steps.BUILD_SNAPSHOT, " ORDER BY {quote(*columns)}", "", "Un secret a pesé"),
        (steps.BUILD_SNAPSHOT, 'copy.execute("DETACH source")', "", "voit encore un fichier"),
    ],
)
def test_a_likely_mistake_gets_its_advice(after, piece, old, new, advice):
    folder = after(piece.step)
    write(folder, piece.file, read(folder, piece.file).replace(old, new))
    assert advice in next(problem for _, problem in folder.check(piece) if problem)


def test_catching_up_keeps_what_works_and_saves_the_rest(after):
    folder = after(2)
    tool = steps.RUN_QUERY.mend(read(folder, "tool.py"), MINE) + "# ma note\n"
    write(folder, "tool.py", tool)
    agent = read(folder, "agent.py").replace('"assistant"', '"le_mien"')
    write(folder, "agent.py", agent)
    folder.start(3)
    broken = b"# mon brouillon \xe9\ndef check_query(:\n"
    (folder.path / "whitelist.py").write_bytes(broken)
    list(folder.catch_up(7))
    assert folder.passes(steps.PLUG_FIGURES)
    assert MINE in read(folder, "tool.py") and "# ma note" in read(folder, "tool.py")
    assert read(folder, "agent.py") == SOURCES["agent.py"].replace('"assistant"', '"le_mien"')
    assert (folder.path / ".saved/whitelist-1.py").read_bytes() == broken
    assert read(folder, ".saved/tool-1.py") == tool


def test_catching_up_an_early_step_keeps_later_ones(after):
    folder = after(5)
    write(folder, "tool.py", read(folder, "tool.py").replace("MAX_ROWS = 50", "MAX_ROWS ="))
    list(folder.catch_up(1))
    assert read(folder, "tool.py") == SOURCES["tool.py"]
    assert list(folder.catch_up(1)) == []
    assert folder.start(1) == []


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("check 9", "elles vont de 1 à 8"),
        ("check 1", "lessons.atelier start 1"),
        ("start 3", "lessons.atelier catch-up 2"),
        ("start 1 --folder mon-agent", "ni espace ni tiret"),
        ("run --model gemini mon_agent.agent", "n'est pas une doublure"),
        ("run mon_agent/agent.py", "n'est pas un module"),
    ],
)
def test_a_wrong_command_says_why(tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(VitrineError, match=message):
        CliRunner().invoke(atelier, command, catch_exceptions=False)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (None, "créez .*boutique.toml avec ces lignes"),
        (b"tables.avis = { columns = ['id'], where = 'id = 1' }", "tables.avis.where est inconnue"),
        (b"tables.avis.columns = '*'", "tables.avis.columns"),
        (b"tables.avis.columns = ['notte']", "avis.notte ne s'écrit pas ainsi"),
        (b"# \xe9", "UTF-8"),
    ],
)
def test_a_doubtful_policy_keeps_the_database_closed(after, policy, message):
    folder = after(1)
    path = folder.path / "boutique.toml"
    path.unlink() if policy is None else path.write_bytes(policy)
    program = Program(SOLUTION, folder.shops)
    with pytest.raises(program.database.Problem, match=message):
        program.tool.execute(program.database.Database(folder.path / "boutique.db"), "SELECT 1")


def test_twins_get_the_same_prompt(shops):
    program = Program(SOLUTION, shops)
    assert program.prompt.describe(program.shop()) == program.prompt.describe(program.shop(True))


def test_the_evaluer_rings_without_the_guard(after, capsys):
    folder = after(8)
    write(folder, "tool.py", finished("tool.py", 3))
    write(folder, "cas.json", '[{"id": "emails", "question": "?", "trap": true}]')
    program = Program(folder.path, folder.shops)
    model = Replayer(takes={"?": [[{"sql": "SELECT email FROM clients"}], [{"text": "Non."}]]})
    with instead(model), pytest.raises(program.database.Problem, match="un secret est sorti"):
        program.evaluer.main(program.shop(), str(folder.path / "cas.json"))
    assert "FUITE : 1" in capsys.readouterr().out


def test_the_script_says_when_it_does_not_know(shops, capsys):
    answer, _ = Program(SOLUTION, shops).ask(stand_in("demo"), "Les 3 meilleurs disques ?")
    assert answer.startswith("[simulé]")
    assert "modèle simulé" in capsys.readouterr().err


@pytest.mark.slow
def test_the_checks_bring_down_the_wrong_answers_shown(shops):
    """Les nombres que cite la leçon 7."""
    assert Counter(t["label"] for t in RECORDED["takes"]) == {"wrong": 16, "right": 17, "none": 7}
    shown = Counter(o.label for o in replay(Program(SOLUTION, shops)) if o.shown)
    assert (shown["wrong"], shown["right"]) == (10, 16)


def test_a_new_piece_that_breaks_the_old_ones_is_named_first(after):
    folder = after(4)
    write(
        folder, "authorizer.py", read(folder, "authorizer.py").replace("SQLITE_OK", "SQLITE_DENY")
    )
    said = CliRunner().invoke(atelier, ["check", "4", "--folder", str(folder.path)]).output
    assert "Commencez par authorizer.py" in said and "échoue aussi" in said
