"""Les vérifications de l'exercice 7, de la plus simple à la plus fine."""

STAFF = [("achats", 4), ("dépôt", 4), ("gestion", 3)]


def judges(exercise, wanted, expected, actual, hint, order_by=()):
    found = exercise.same_result(expected, actual, order_by)
    order = f"order_by : {list(order_by)}\n" if order_by else ""
    assert found is wanted, (
        f"Attendu : {expected}\nObtenu : {actual}\n{order}"
        f"same_result doit rendre {wanted}, pas {found!r}.\n{hint}"
    )


def test_values(exercise):
    """Les mêmes valeurs passent, d'autres non."""
    judges(exercise, True, STAFF, STAFF, "Rendez True dès qu'un choix de colonnes convient.")
    judges(exercise, False, [(14,)], [(0,)], "Rendez False si aucun choix ne convient.")
    judges(exercise, True, [(14,)], [(14.0,)], "Comparez les valeurs, pas leur texte : 14 == 14.0.")


def test_row_count(exercise):
    """Il faut autant de lignes, même s'il n'y en a aucune."""
    hint = "Comparez les longueurs : zip s'arrête sans rien dire à la liste la plus courte."
    for actual in STAFF[:2], [*STAFF, ("vente", 1)], []:
        judges(exercise, False, STAFF, actual, hint)
    judges(exercise, False, [], STAFF, hint)
    judges(exercise, True, [], [], "Deux résultats vides sont égaux : traitez ce cas à part.")


def test_row_order(exercise):
    """Sans order_by, l'ordre des lignes est libre."""
    judges(
        exercise,
        True,
        STAFF,
        STAFF[::-1],
        "Deux Counter se comparent sans tenir compte de l'ordre.",
    )


def test_null(exercise):
    """NULL est une valeur comme une autre."""
    cities = [("Lyon", 30), (None, 14)]
    try:
        judges(exercise, True, cities, cities[::-1], "None est égal à None.")
    except TypeError:
        raise AssertionError("sorted ne sait pas ranger None : comptez avec Counter.") from None


def test_duplicates(exercise):
    """Les doublons comptent."""
    expected, actual = [("Lyon",), ("Lyon",), ("Lille",)], [("Lyon",), ("Lille",), ("Lille",)]
    judges(exercise, False, expected, actual, "Un set oublie les doublons ; un Counter les compte.")


def test_columns(exercise):
    """L'ordre des colonnes est libre, et une colonne en plus passe."""
    hint = "Essayez chaque choix : permutations(range(largeur obtenue), largeur attendue)."
    judges(exercise, True, STAFF, [(n, name) for name, n in STAFF], hint)
    judges(exercise, True, STAFF, [(7, n, name) for name, n in STAFF], hint)
    hint = "Chaque colonne attendue a besoin de sa propre colonne obtenue."
    judges(exercise, False, STAFF, [(name,) for name, _ in STAFF], hint)
    judges(exercise, False, [(4, 4)], [(4, 9)], hint)


def test_swapped(exercise):
    """Les bonnes valeurs sur les mauvaises lignes ne passent pas."""
    swapped = [("achats", 3), ("dépôt", 4), ("gestion", 4)]
    judges(
        exercise, False, STAFF, swapped, "Comparez des lignes entières, pas des colonnes isolées."
    )
    hint = "Le même choix de colonnes vaut pour toutes les lignes : ne triez pas dans une ligne."
    judges(exercise, False, [(1, 2), (3, 4)], [(1, 2), (4, 3)], hint)


def test_order_by(exercise):
    """Avec order_by, l'ordre compte, sauf entre ex æquo."""
    hint = "Sur une colonne de order_by, comparez la liste des valeurs, de haut en bas."
    judges(exercise, False, STAFF, STAFF[::-1], hint, [1])
    hint = "Les deux premiers sont ex æquo : ne regardez l'ordre que sur les colonnes de order_by."
    judges(exercise, True, STAFF, [STAFF[1], STAFF[0], STAFF[2]], hint, [1])
    hint = "order_by numérote les colonnes attendues : lisez l'ordre dans les lignes refaites."
    judges(exercise, True, STAFF, [(n, name) for name, n in STAFF], hint, [1])
    hint = "Le bon ordre ne suffit pas : il faut aussi les mêmes lignes."
    judges(exercise, False, STAFF, [STAFF[0], STAFF[1], ("vente", 3)], hint, [1])
