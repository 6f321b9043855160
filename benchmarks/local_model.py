"""Installe et sert un vrai modèle sans clé : SmolLM2-1.7B-Instruct, avec Ollama.

    python benchmarks/local_model.py DOSSIER

C'est un instrument d'essai, trop faible pour un usage réel. Il faut Linux ou macOS, 13 Go de
disque, et `ollama` ou `micromamba`. Tout s'installe dans DOSSIER. Relancé, le script saute les
étapes déjà faites. Il sert le modèle jusqu'à Ctrl-C.
"""

import argparse
import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

SOURCE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
NAME = "smollm2-1.7b"
DRAFT = f"{NAME}-import"
TEMPLATE = Path(__file__).with_suffix(".Modelfile")


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def once(name: str, title: str, step: Callable[[], None]) -> None:
    """Fait une étape, sauf si un témoin dit qu'elle est déjà allée à son terme."""
    witness = Path(f"{name}.done")
    if not witness.exists():
        print(f"{title}…", flush=True)
        step()
        witness.touch()


def find_ollama() -> str:
    if installed := shutil.which("ollama"):
        return installed
    if not shutil.which("micromamba"):
        sys.exit("Installez Ollama, ou micromamba pour que ce script s'en charge.")
    prefix = Path("ollama").resolve()
    create = ["micromamba", "create", "-y", "-p", str(prefix), "-c", "conda-forge"]
    once("ollama", "Installation d'Ollama", lambda: run(*create, "ollama=0.24.0=cpu*"))
    return str(prefix / "bin" / "ollama")


def install_tools() -> None:
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/python", "-m", "pip", "install", "--quiet", "huggingface_hub", "gguf")


def download() -> None:
    # Le dépôt porte aussi des copies ONNX, inutiles ici.
    code = (
        "import huggingface_hub as hub;"
        f"hub.snapshot_download({SOURCE!r}, local_dir='hf',"
        " allow_patterns=['*.json', '*.txt', '*.safetensors'])"
    )
    run("venv/bin/python", "-c", code)


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(ollama: str, port: int) -> Iterator[subprocess.Popen[bytes]]:
    if listening(port):
        sys.exit(f"Le port {port} est déjà pris : choisissez-en un autre avec --port.")
    os.environ.update(
        OLLAMA_HOST=f"127.0.0.1:{port}",
        OLLAMA_NO_CLOUD="1",
        OLLAMA_MODELS=str(Path("models").resolve()),
        OLLAMA_KEEP_ALIVE="1h",
    )
    with (
        Path("ollama.log").open("ab") as log,
        subprocess.Popen([ollama, "serve"], stdout=log, stderr=log) as server,
    ):
        try:
            while not listening(port):
                if server.poll() is not None:
                    sys.exit(f"Ollama s'est arrêté : voyez {Path(log.name).resolve()}.")
                time.sleep(0.2)
            yield server
        finally:
            server.terminate()


def create(ollama: str, name: str, modelfile: str, *options: str) -> None:
    Path("Modelfile").write_text(modelfile, encoding="utf-8")
    run(ollama, "create", name, "-f", "Modelfile", *options)


def fix_tokenizer(ollama: str) -> None:
    """L'import d'Ollama se trompe de pré-découpage : on corrige l'en-tête du fichier GGUF."""
    shown = subprocess.check_output([ollama, "show", "--modelfile", DRAFT], text=True)
    blob = re.findall(r"^FROM (.+)$", shown, re.MULTILINE)[0]
    run("venv/bin/gguf-new-metadata", "--force", "--pre-tokenizer", "smollm", blob, "model.gguf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="dossier de travail")
    parser.add_argument("--port", type=int, default=11500, help="port d'écoute (11500)")
    parser.add_argument("--threads", type=int, default=1, help="cœurs donnés au modèle (1)")
    options = parser.parse_args()
    template = TEMPLATE.read_text(encoding="utf-8") + f"PARAMETER num_thread {options.threads}\n"
    options.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(options.folder)

    ollama = find_ollama()
    once("tools", "Installation de huggingface_hub et gguf", install_tools)
    once("download", f"Téléchargement de {SOURCE} (3,3 Go)", download)
    with serving(ollama, options.port) as server:
        once("import", "Quantification", lambda: create(ollama, DRAFT, "FROM ./hf", "-q", "q4_K_M"))
        once("tokenizer", "Correction du découpage en jetons", lambda: fix_tokenizer(ollama))
        create(ollama, NAME, f"FROM ./model.gguf\n{template}")
        print(
            "\nLe modèle est prêt (Ctrl-C l'arrête). Dans un autre terminal :\n"
            f"  export OPENAI_BASE_URL=http://127.0.0.1:{options.port}/v1\n"
            f"  python evaluer.py --model openai/{NAME} --jobs 1",
            flush=True,
        )
        server.wait()


if __name__ == "__main__":
    # Arrêté par `kill` comme par Ctrl-C, le script arrête aussi son serveur.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
    except subprocess.CalledProcessError as error:
        sys.exit(f"« {error.cmd[0]} » a échoué. Relancez le script : il reprend à cette étape.")
