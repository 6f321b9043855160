"""Les outils qui tiennent le cours à jour. Leur mode d'emploi est `docs/contributing.md`."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
