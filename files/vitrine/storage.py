"""Lire les fichiers tels que les gens les enregistrent, et en écrire sans rien perdre."""

import os
import re
import uuid
from pathlib import Path

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from vitrine.errors import VitrineError

MAX_BYTES = 5_000_000
HOME = Path(".vitrine")  # le cache et les rapports, dans le dossier de travail


def read_text(path: str | Path, max_bytes: int = MAX_BYTES) -> str:
    """Le texte d'un fichier en UTF-8, UTF-16 ou cp1252, avec des fins de ligne `\\n`."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise VitrineError(f"{path} : {explain(error)}.") from error
    if len(data) > max_bytes:
        raise VitrineError(f"{path} : le fichier dépasse la limite de {max_bytes // 10**6} Mo.")
    text = decode(data)
    if "\0" in text:
        raise VitrineError(f"{path} : ce n'est pas du texte lisible ; enregistrez-le en UTF-8.")
    if garbled := re.search("Ã[\xa0-\xbf]", text):  # un accent d'UTF-8, lu en cp1252
        line = text.count("\n", 0, garbled.start()) + 1
        raise VitrineError(
            f"{path}, ligne {line} : le fichier mêle deux encodages, et « {garbled[0]} » tient "
            "lieu d'un accent. Vérifiez ses accents, et enregistrez-le tout entier en UTF-8."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes) -> str:
    """Le texte de ces octets : selon leur marque d'ordre, sinon en UTF-8, sinon en cp1252."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def make_folder(folder: Path) -> None:
    """Crée un dossier. Le nôtre contient des lignes de la base : git doit l'ignorer."""
    folder.mkdir(parents=True, exist_ok=True)
    for home in (folder, *folder.parents):
        if home.name == HOME.name and not (home / ".gitignore").exists():
            (home / ".gitignore").write_text("*\n")


def write_atomic(path: str | Path, text: str) -> None:
    """Écrit à côté, puis renomme : une interruption laisse l'ancien fichier intact."""
    path = Path(path)
    draft = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        make_folder(path.parent)
        try:
            # Un demi-caractère Unicode devient \udXXX, ce qui reste du JSON valide.
            with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            _patiently(draft.replace, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise VitrineError(f"Impossible d'écrire {path} : {explain(error)}.") from error


# Windows refuse de remplacer un fichier qu'un antivirus ou un autre essai est en train de lire.
_patiently = Retrying(
    retry=retry_if_exception_type(PermissionError),
    wait=wait_fixed(0.2),
    stop=stop_after_attempt(6),
    reraise=True,
)


def explain(error: OSError) -> str:
    """La cause d'une erreur du système de fichiers, en français."""
    causes = {
        FileNotFoundError: "fichier introuvable",
        IsADirectoryError: "c'est un dossier, pas un fichier",
        NotADirectoryError: "un élément du chemin n'est pas un dossier",
        FileExistsError: "un élément du chemin n'est pas un dossier",
        PermissionError: "accès refusé",
    }
    return causes.get(type(error), f"erreur du système ({error.strerror})")
