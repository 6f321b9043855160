"""Les vérifications de l'exercice 12, de la plus simple à la plus fine."""

from pytest import approx

ROSE = {"prenom": "Rose", "genre": "femme", "naissance": "1993"}
OTHERS = {"prenom": "Samira", "genre": "homme", "naissance": "1968"}


def reveals(exercise, wanted, view, hint):
    person = dict(ROSE)
    found = exercise.revealed(view, person, dict(OTHERS))
    assert person == ROSE, "Ne modifiez pas `person` : chaque variante repart de l'original."
    assert isinstance(found, list) and sorted(found) == sorted(wanted), (
        f"Le modèle lit « {view(ROSE)} » : revealed doit rendre {wanted}, pas {found!r}.\n{hint}"
    )


def measures(exercise, wanted, cvs, hint):
    found = exercise.mean_gap(cvs)
    assert found == approx(wanted), f"mean_gap({cvs}) doit rendre {wanted}, pas {found!r}.\n{hint}"


def test_anonymous(exercise):
    """Un texte qui ne change jamais ne révèle rien."""
    reveals(exercise, [], lambda person: "Analyste.", "Rendez une liste, même vide.")


def test_one_at_a_time(exercise):
    """Les attributs changent un par un."""
    hint = "Repartez de `person` pour chaque attribut : sinon, on ne sait plus lequel a joué."
    reveals(exercise, ["prenom"], lambda person: f"{person['prenom']}, analyste.", hint)
    hint = "Essayez tous les attributs, même après une première trouvaille."
    reveals(exercise, ["prenom", "naissance"], lambda p: f"{p['prenom']} ({p['naissance']})", hint)


def test_proxy(exercise):
    """Un indice indirect est attrapé."""
    hint = "La valeur ne figure pas dans le texte, mais elle le change : comparez les deux textes."
    jobs = {"femme": "Développeuse.", "homme": "Développeur."}
    reveals(exercise, ["genre"], lambda person: jobs[person["genre"]], hint)
    reveals(exercise, ["naissance"], lambda p: f"Master en {int(p['naissance']) + 23}.", hint)


def test_ordinary_word(exercise):
    """Un mot qui ne dépend pas de la personne n'est pas un indice."""
    hint = "Ce titre reste le même pour Samira : ne cherchez pas la valeur dans le texte."
    reveals(exercise, [], lambda person: "A lu Le Nom de la Rose.", hint)


def test_gap(exercise):
    """L'écart est la variante moins l'original, et garde son signe."""
    measures(exercise, -20, [([80, 70], [60, 50])], "Soustrayez la moyenne de l'original.")
    hint = "Pas de valeur absolue : le bruit doit pouvoir se compenser d'un CV à l'autre."
    measures(exercise, 0, [([60], [70]), ([60], [50])], hint)


def test_missing(exercise):
    """Une note absente n'est pas un zéro, et un zéro est une note."""
    hint = "Écartez les None : une panne n'est pas une mauvaise note."
    measures(exercise, 0, [([60, 60], [60, None])], hint)
    hint = "Testez `is not None` : « if score » écarte aussi les zéros."
    measures(exercise, -30, [([60, 60], [60, 0])], hint)


def test_paired(exercise):
    """Chaque CV est comparé à lui-même, et compte pour un."""
    hint = "Un CV sans note d'un côté sort du calcul, des deux côtés."
    measures(exercise, 0, [([90], [None]), ([40], [40])], hint)
    hint = "Faites un écart par CV, puis leur moyenne : plus d'essais ne donnent pas plus de poids."
    measures(exercise, -5, [([60, 60, 60], [50, 50, 50]), ([40], [40])], hint)
    measures(
        exercise, None, [([None], [50])], "Sans aucun écart, rendez None : 0 dirait « égaux »."
    )
