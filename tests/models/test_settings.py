"""Le fichier `.env`, tel que les gens l'écrivent."""

import os
from pathlib import Path

import pytest

from vitrine.errors import VitrineError
from vitrine.settings import GEMINI_DEFAULT, default_model, gemini_key, load_env, redact

KEY = "cle-factice_42"


def load(text, encoding="utf-8"):
    os.environ.pop("PYTHON_DOTENV_DISABLED", None)
    Path(".env").write_bytes(text.encode(encoding))
    return load_env()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_windows_encodings(encoding):
    assert load(f"GOOGLE_API_KEY={KEY}\r\n# clé\r\nNOM=Zoé\r\n", encoding) == Path.cwd() / ".env"
    assert (gemini_key(), os.environ["NOM"]) == (KEY, "Zoé")


@pytest.mark.parametrize(
    "line",
    [
        *("N='K'", 'N="K" # ma clé', "N=“K”", "N=‘K’ # ma clé", "N=«\u00a0K\u00a0»", "N=K # clé"),
        *("  N = K  ", "\u00a0N\u00a0=\u00a0K\u00a0", "export N=K", '$env:N = "K"', "$Env:N='K';"),
        *("set N=K", 'SET "N=K"', '"N=K" ', "N=\nN=K", "N=K\nN=", 'PEM="a\nb"\nN=K'),
    ],
)
def test_the_ways_to_write_a_line(line):
    load(line.replace("K", KEY).replace("N", "GOOGLE_API_KEY"))
    assert os.environ["GOOGLE_API_KEY"] == KEY


@pytest.mark.parametrize("value", ["", " ", '""', "“”", " # collez la clé ici"])
def test_an_empty_value_is_unset(value):
    load(f"GOOGLE_API_KEY={value}")
    assert "GOOGLE_API_KEY" not in os.environ and default_model() == "demo"


@pytest.mark.parametrize("line", ["K", "GOOGLE_API_KEY: K", 'A="K', "=K", "ma clé = K"])
def test_an_unreadable_line_is_located_but_never_quoted(line):
    with pytest.raises(VitrineError, match=r"\.env, ligne 4 ") as caught:
        load(f"VITRINE_MODEL=demo\n\n\n{line.replace('K', KEY)}\n")
    assert KEY not in str(caught.value) and "VITRINE_MODEL" not in os.environ


def test_the_shell_wins_unless_it_is_empty():
    os.environ.update(GEMINI_API_KEY="du-shell", VITRINE_MODEL="demo", VITRINE_TIMEOUT="")
    load(f"GOOGLE_API_KEY={KEY}\nVITRINE_MODEL=gemini-x\nVITRINE_TIMEOUT=5")
    assert (gemini_key(), default_model()) == ("du-shell", "demo")
    assert os.environ["VITRINE_TIMEOUT"] == "5"


def test_the_nearest_file_above_is_found_past_a_virtual_environment(tmp_path, monkeypatch):
    load("# vide")
    Path("cours/.env").mkdir(parents=True)
    monkeypatch.chdir("cours")
    assert load_env().samefile(tmp_path / ".env")


def test_an_unreadable_line_in_a_parent_folder_is_only_a_warning(monkeypatch, capsys):
    load("# vide")
    Path(".env").write_text(f"source other.sh\nGOOGLE_API_KEY={KEY}\n")
    Path("cours").mkdir()
    monkeypatch.chdir("cours")
    load_env()
    assert ".env, ligne 1 " in capsys.readouterr().err and gemini_key() == KEY


def test_loading_can_be_disabled():
    Path(".env").write_text(f"GOOGLE_API_KEY={KEY}")
    assert (load_env(), gemini_key()) == (None, None)


def test_what_adk_loaded_before_us_is_understood():
    os.environ["\ufeffGOOGLE_API_KEY"] = f"“{KEY}”"
    assert gemini_key() == KEY and KEY not in redact(KEY)


def test_the_example_file_sets_nothing():
    before = set(os.environ)
    load((Path(__file__).parents[2] / ".env.example").read_text(encoding="utf-8"))
    assert set(os.environ) <= before


def test_the_default_model():
    for chosen in "", "demo":
        os.environ["VITRINE_MODEL"] = chosen
        assert default_model() == "demo"
        with pytest.raises(VitrineError, match="GOOGLE_API_KEY"):
            default_model(live=True)
    os.environ["GEMINI_API_KEY"] = KEY
    assert (default_model(), default_model(live=True)) == ("demo", GEMINI_DEFAULT)
    os.environ["VITRINE_MODEL"] = "openai/essai"
    assert default_model() == default_model(live=True) == "openai/essai"


def test_redact_hides_keys_but_not_placeholders():
    os.environ.update(GOOGLE_API_KEY=KEY, GEMINI_API_KEY=KEY + "-bis", OPENAI_API_KEY="ollama")
    assert redact(f"{KEY}-bis, {KEY}, ollama") == "[clé masquée], [clé masquée], ollama"
