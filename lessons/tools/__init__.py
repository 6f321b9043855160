"""Les outils qui tiennent le cours à jour. Leur mode d'emploi est `README.md`, à côté."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
