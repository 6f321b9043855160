import json
import shutil
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest

from vitrine.errors import VitrineError
from vitrine.storage import decode, read_data, write_atomic

TEXTS = {
    "a.json": '{\n"ville": "“Nîmes” 5 €"\n}\n',
    "a.yaml": "ville: |-\n  “Nîmes” 5 €\n",
    "a.toml": 'ville = "“Nîmes” 5 €"\n',
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_files_as_windows_saves_them(name, encoding):
    Path(name).write_bytes(TEXTS[name].replace("\n", "\r\n").encode(encoding))
    assert read_data(name) == {"ville": "“Nîmes” 5 €"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line", ["N° 3", "Nîmes", "é", "« privé\xa0»", "12 €", "Où ça ?"])
def test_a_short_line_is_read_as_typed(line, encoding):
    assert decode(line.encode(encoding)) == line


def test_a_file_in_two_encodings_is_refused():
    Path("a.toml").write_bytes("\nwhere = \"statut <> 'privé'\"\n".encode() + b"# ajout\xe9\n")
    with pytest.raises(VitrineError, match="ligne 2 : le fichier mêle deux encodages"):
        read_data("a.toml")


@pytest.mark.skipif(not shutil.which("git"), reason="demande git")
def test_our_folder_is_ignored_by_git():
    subprocess.run(["git", "init", "-q"], check=True)
    write_atomic(".vitrine/cache/a.json", "[]")
    write_atomic("rapports/a.json", "[]")
    added = subprocess.run(["git", "add", "-An"], capture_output=True, text=True, check=True)
    assert added.stdout == "add 'rapports/a.json'\n"


def test_yaml_guesses_no_more_than_json():
    Path("a.yaml").write_text("[no, 2024-01-15, 12:30, 007, 1.5, -3, true, null, =]")
    assert read_data("a.yaml") == ["no", "2024-01-15", "12:30", "007", 1.5, -3, True, None, "="]


BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12)
)
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [{', '.join([f'*a{n}'] * 9)}]}}\n" for n in range(12)
)
BAD = {
    "empty.json": (" \n", "vide"),
    "comma.json": ('[\n{"a": 1}\n{"a": 2}]', "ligne 3"),
    "curly.toml": ("\n\na = “b”", "ligne 3 : TOML invalide près de « a = “b” » ; remplacez"),
    "tab.yaml": ("a:\n\tb: 1", "tabulations"),
    "colon.yaml": ("question: Dis-moi : combien ?", "entre guillemets un texte"),
    "twice.json": ('{"a": 1, "a": 2}', "deux fois"),
    "twice.yaml": ("a: 1\na: 2", "deux fois"),
    "code.yaml": ("!!python/object/apply:os.getcwd []", "invalide"),
    "deep.json": ("[" * 100_000, "imbrication"),
    "deep.yaml": ("[" * 60 + "]" * 60, "imbrication"),
    "deeper.yaml": ("[" * 100_000, "imbrication"),
    "deep.toml": ("a = " + "[" * 100_000, "imbrication"),
    "dots.toml": ("a." * 30_000 + "a = 1", "imbrication"),
    "quoted.toml": ("[" + '\'a\' . "\\"" . ' * 5000 + "a]", "imbrication"),
    "echo.yaml": (f"[&a {'x' * 20_000}{', *a' * 300}]", "alias"),
    "loop.yaml": ("&a [*a]", "imbrication"),
    "bomb.yaml": (BOMB, "alias"),
    "merges.yaml": (MERGES, "alias"),
    "big.json": (" " * 5_000_001, "5 Mo"),
    "binary.json": ("SQLite format 3" + "\0" * 85, "pas du texte"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_files(name):
    text, cause = BAD[name]
    Path(name).write_text(text, "utf-8")
    with pytest.raises(VitrineError) as error:
        read_data(name)
    assert str(error.value).startswith(name)
    assert cause in str(error.value)


def test_a_failed_write_keeps_the_old_file(monkeypatch, tmp_path):
    write_atomic("a.json", json.dumps("é\ud800", ensure_ascii=False))

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(VitrineError, match="Impossible d'écrire"):
        write_atomic("a.json", "[]")
    assert read_data("a.json") == "é\ud800"
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]


@pytest.mark.parametrize("locked", [2, 9])
def test_a_locked_file_is_retried_for_a_while(monkeypatch, locked):
    replace, refusals = Path.replace, [PermissionError(13, "Accès refusé")] * locked

    def busy(draft, path):
        if refusals:
            raise refusals.pop()
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", busy)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with nullcontext() if locked == 2 else pytest.raises(VitrineError, match="accès refusé"):
        write_atomic("a.json", "[]")
    assert [path.name for path in Path().iterdir()] == ["a.json"] * (locked == 2)
