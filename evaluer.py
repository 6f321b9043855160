"""`python evaluer.py …` est `vitrine eval …` : l'évaluation de l'agent."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parent / "files"))
    try:
        from vitrine.cli import main
    except ModuleNotFoundError as error:
        sys.exit(f"Il manque « {error.name} ». Lancez : python -m pip install -r requirements.txt")
    main(["eval", *sys.argv[1:]])
