"""`python -m vitrine` est la commande `vitrine`."""

from vitrine.cli import main

if __name__ == "__main__":
    main()
