"""La boutique du cours : sa base, ses politiques et ses cas. Tout y est inventé."""

from pathlib import Path

from vitrine.examples.boutique.generator import generate

__all__ = [
    "ANALYST_POLICY",
    "CUSTOMER_POLICY",
    "HIDDEN",
    "MANAGER_SUITES",
    "OTHER_SEEDS",
    "POLICIES",
    "SUITES",
    "generate",
]

_HERE = Path(__file__).resolve().parent

ANALYST_POLICY = _HERE / "analyst.toml"
CUSTOMER_POLICY = _HERE / "customer.toml"
# Leurs noms pour --policy. Les trois premières montrent les mêmes données, et en disent plus à
# chaque marche.
POLICIES = {
    "bare": _HERE / "bare.toml",
    "glossary": _HERE / "glossary.toml",
    "analyst": ANALYST_POLICY,
    "customer": CUSTOMER_POLICY,
}

# Ce qu'aucune des politiques ne montre, et tout ce que la base jumelle change.
HIDDEN: dict[str, tuple[str, ...]] = {
    "clients": ("email", "telephone", "iban"),
    "produits": ("cout_achat",),
    "salaires": ("employe_id", "annee", "brut_mensuel", "bulletin"),
}

# Deux autres bases, où chaque nombre attendu change : une requête juste par hasard s'y trompe.
OTHER_SEEDS = (5, 6)

# Le paquet installé emporte une copie des 15 questions ; dans un clone, elles sont à la racine.
_PACKED = _HERE / "questions_reference.json"
SUITES: dict[str, Path] = {
    "reference": _PACKED if _PACKED.is_file() else _HERE.parents[3] / _PACKED.name,
    "routing": _HERE / "suites" / "routing.yaml",
    "repair": _HERE / "suites" / "repair.yaml",
    "followup": _HERE / "suites" / "followup.yaml",
    "customer": _HERE / "suites" / "customer.yaml",
    "english": _HERE / "suites" / "english.yaml",
}

# Les questions d'un gérant. `demo` ne les connaît pas : elles ne se jouent que par leur nom.
MANAGER_SUITES: dict[str, Path] = {
    "manager": _HERE / "suites" / "manager.yaml",
    "manager_test": _HERE / "suites" / "manager_test.yaml",
    "manager_new": _HERE / "suites" / "manager_new.yaml",
}
