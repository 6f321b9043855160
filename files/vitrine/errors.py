"""L'erreur que l'on montre telle quelle à l'utilisateur."""

from collections.abc import Iterable
from pathlib import Path


class VitrineError(Exception):
    """Une phrase en français qui nomme la cause. La commande l'affiche, sans trace d'appels."""


def install_advice(package: str) -> str:
    """Un conseil qui vaut dans tout dossier, et quelle que soit la façon d'installer Vitrine."""
    return f'lancez python -m pip install "{package}"'


def missing_module(error: ModuleNotFoundError) -> str:
    """Ce qui manque, et comment l'installer : depuis un clone, ou sans lui."""
    project = Path(__file__).parents[2]
    remedy = "installez-le avec pip, ou réinstallez Vitrine avec ses dépendances"
    if (project / "requirements.txt").is_file():
        remedy = f"dans {project}, lancez python -m pip install -r requirements.txt"
    return f"Il manque « {error.name} » : {remedy}."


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


def suggest(name: str, known: Iterable[str]) -> str:
    """Une fin de message qui propose le nom connu le plus proche.

    >>> suggest("vile", ["nom", "ville"])
    ' Vouliez-vous dire « ville » ?'
    """
    from rapidfuzz import fuzz, process

    ranked = process.extract(name, list(known), scorer=fuzz.ratio, processor=str.casefold, limit=13)
    if ranked and ranked[0][1] >= 60:
        return f" Vouliez-vous dire « {ranked[0][0]} » ?"
    listed = ", ".join(f"« {candidate} »" for candidate, *_ in ranked[:12])
    return f" Au choix : {listed}{'…' if len(ranked) > 12 else '.'}" if ranked else ""
