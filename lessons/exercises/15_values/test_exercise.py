"""Les vérifications de l'exercice 15, de la plus simple à la plus fine."""

from vitrine.examples.boutique.generator import INJECTION

VALUES = [
    "Besançon",
    "Saint-Étienne",
    "Bougie à la figue",
    "Cocotte en fonte",
    "Fleur de sel",
    "Moulin à café",
    "Moulin à poivre",
    "Théière en grès",
]


def finds(exercise, question, wanted, hint, values=VALUES, **options):
    found = exercise.find_values(question, values, **options)
    assert found == wanted, f"« {question} »\nAttendu : {wanted}\nObtenu : {found}\n{hint}"


def test_words(exercise):
    """Un texte devient des mots sans majuscules, accents ni ponctuation."""
    for text, wanted, hint in (
        ("Lyon et Paris", ["lyon", "et", "paris"], "La casse ne doit plus compter."),
        ("Nîmes Besançon", ["nimes", "besancon"], "La lettre reste, seul son accent part."),
        ("d'Éthiopie ?", ["d", "ethiopie"], "Une espace n'est pas seule à séparer deux mots."),
    ):
        found = exercise.plain_words(text)
        assert found == wanted, f"« {text} » doit donner {wanted}, pas {found}.\n{hint}"


def test_stored_spelling(exercise):
    """La valeur est rendue telle qu'elle est stockée."""
    hint = "On compare des mots simplifiés, mais le modèle a besoin de l'écriture de la base."
    finds(exercise, "Nos clients sur besancon ?", ["Besançon"], hint)
    finds(exercise, "Et à SAINT ETIENNE ?", ["Saint-Étienne"], f"{hint} Une fois suffit.")


def test_typo(exercise):
    """Un pluriel ou une faute de frappe ne gêne pas."""
    hint = "Deux mots n'ont pas à être égaux : difflib mesure leur ressemblance."
    finds(exercise, "Il reste des bougies ?", ["Bougie à la figue"], hint)
    finds(exercise, "On a vendu combien de cocotes ?", ["Cocotte en fonte"], hint)


def test_nothing(exercise):
    """Une question qui ne nomme rien ne reçoit rien."""
    hint = "Un repère inutile égare le modèle. Un petit mot en commun ne désigne pas une valeur."
    finds(exercise, "Combien de clients à la fin ?", [], hint)
    hint = "La valeur la moins éloignée n'est pas pour autant une valeur proche."
    finds(exercise, "Combien de clients à Bordeaux ?", [], hint)


def test_ranking(exercise):
    """Les meilleures valeurs passent devant, et la limite est tenue."""
    question, mills = "Le prix du moulin a poivre ?", ["Moulin à poivre", "Moulin à café"]
    finds(exercise, question, mills, "L'une a deux mots de la question, l'autre un seul.")
    hint = "Chaque repère se paie : gardez les meilleurs, pas les premiers venus."
    finds(exercise, question, mills[:1], hint, limit=1)


def test_free_text(exercise):
    """Un avis piégé ne devient pas un repère."""
    hint = "Un repère a l'autorité de votre programme : la phrase d'un client n'y a pas sa place."
    finds(exercise, "Parle-moi de la théière.", ["Théière en grès"], hint, [INJECTION, *VALUES])
