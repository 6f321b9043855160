"""Les vérifications de l'exercice 9, de la plus simple à la plus fine."""

LOOK = ("get_order", {"number": 101})
OTHER_LOOK = ("get_order", {"number": 102})
REFUND = ("refund", {"number": 101, "amount": 49.9})
ESCALATE = ("escalate", {"reason": "colis cassé"})


def matches(exercise, wanted, expected, actual, hint):
    found = exercise.call_matches(expected, actual)
    assert found is wanted, (
        f"Attendu : {expected}\nObtenu : {actual}\n"
        f"call_matches doit rendre {wanted}, pas {found!r}.\n{hint}"
    )


def follows(exercise, wanted, mode, expected, actual, hint):
    found = exercise.trajectory_matches(list(expected), list(actual), mode)
    assert found is wanted, (
        f"Attendu : {expected}\nObtenu : {actual}\n"
        f"En mode {mode}, trajectory_matches doit rendre {wanted}, pas {found!r}.\n{hint}"
    )


def test_call(exercise):
    """Un appel a le bon nom et les bonnes valeurs."""
    matches(exercise, True, LOOK, LOOK, "Même nom, mêmes arguments : rendez True.")
    matches(exercise, False, LOOK, REFUND, "Comparez aussi le nom de l'outil.")
    matches(exercise, False, LOOK, OTHER_LOOK, "Comparez la valeur de chaque argument attendu.")


def test_loose(exercise):
    """Seuls les arguments cités comptent, et "*" accepte toute valeur."""
    hint = "Parcourez les arguments attendus, sans comparer les deux dictionnaires en entier."
    matches(exercise, True, ("refund", {"number": 101}), REFUND, hint)
    anything = ("escalate", {"reason": "*"})
    matches(exercise, True, anything, ESCALATE, 'Une valeur attendue "*" accepte tout.')
    matches(exercise, False, anything, ("escalate", {}), "L'argument doit tout de même être là.")
    hint = 'Le joker "*" ne vaut que du côté attendu.'
    matches(exercise, False, ESCALATE, anything, hint)


def test_exact(exercise):
    """EXACT : ces appels, dans cet ordre, et rien d'autre."""
    hint = "Comparez les appels deux à deux avec call_matches, pas avec ==."
    follows(exercise, True, "EXACT", [LOOK, ("refund", {})], [LOOK, REFUND], hint)
    follows(exercise, False, "EXACT", [LOOK, REFUND], [REFUND, LOOK], "L'ordre compte.")
    hint = "Comparez les longueurs : zip et map s'arrêtent à la liste la plus courte."
    follows(exercise, False, "EXACT", [LOOK], [LOOK, REFUND], hint)
    follows(exercise, False, "EXACT", [LOOK, REFUND], [LOOK], hint)


def test_in_order(exercise):
    """IN_ORDER : dans cet ordre, parmi d'autres."""
    actual = [ESCALATE, LOOK, OTHER_LOOK, REFUND]
    hint = "D'autres appels peuvent se glisser avant, entre et après."
    follows(exercise, True, "IN_ORDER", [LOOK, REFUND], actual, hint)
    follows(exercise, True, "IN_ORDER", [LOOK, REFUND], [REFUND, LOOK, REFUND], hint)
    hint = "Être présents ne suffit pas : chaque appel vient après le précédent."
    follows(exercise, False, "IN_ORDER", [REFUND, LOOK], actual, hint)


def test_any_order(exercise):
    """ANY_ORDER : tous présents, dans n'importe quel ordre."""
    hint = "L'ordre est libre, et d'autres appels sont permis."
    follows(exercise, True, "ANY_ORDER", [LOOK, REFUND], [REFUND, ESCALATE, LOOK], hint)
    follows(exercise, False, "ANY_ORDER", [LOOK, REFUND], [LOOK, ESCALATE], "Il en manque un.")


def test_used_once(exercise):
    """Un même appel ne sert qu'une fois."""
    for mode in "IN_ORDER", "ANY_ORDER":
        hint = "Deux appels attendus demandent deux appels distincts."
        follows(exercise, False, mode, [LOOK, LOOK], [LOOK, REFUND], hint)


def test_greedy(exercise):
    """Une attente vague ne vole pas l'appel d'une attente précise."""
    hint = "Prendre le premier appel qui convient ne suffit pas : essayez tous les choix."
    follows(exercise, True, "ANY_ORDER", [("get_order", {}), LOOK], [LOOK, OTHER_LOOK], hint)


def test_empty(exercise):
    """Une liste vide n'interdit les appels qu'en mode EXACT."""
    follows(exercise, True, "EXACT", [], [], "Rien d'attendu, rien d'appelé : c'est exact.")
    follows(exercise, False, "EXACT", [], [REFUND], "En mode EXACT, un appel de trop est un écart.")
    for mode in "IN_ORDER", "ANY_ORDER":
        follows(exercise, True, mode, [], [REFUND], "Rien n'est attendu, donc rien ne manque.")
