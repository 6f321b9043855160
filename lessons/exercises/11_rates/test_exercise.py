"""Les vérifications de l'exercice 11, de la plus simple à la plus fine."""

from itertools import combinations

from pytest import approx


def spans(exercise, hits, total, wanted, hint):
    found = exercise.wilson(hits, total)
    assert found == approx(wanted, abs=0.001), (
        f"wilson({hits}, {total}) doit rendre environ {wanted}, pas {found!r}.\n{hint}"
    )


def gives(exercise, before, after, wanted, hint):
    found = exercise.chance_of_drop(before, after)
    assert found == approx(wanted, abs=0.0001), (
        f"chance_of_drop({before}, {after}) doit rendre {wanted:.4f}, pas {found!r}.\n{hint}"
    )


def test_interval(exercise):
    """12 sur 15 donne de 55 à 93 %."""
    hint = "Le centre n'est pas 12/15. Vérifiez les parenthèses, et que Z² s'écrit Z**2."
    spans(exercise, 12, 15, (0.548, 0.930), hint)
    spans(exercise, 120, 150, (0.729, 0.856), "Avec plus d'essais, l'intervalle se resserre.")


def test_perfect(exercise):
    """Un sans-faute laisse un doute."""
    hint = "Le terme Z²/4, sous la racine, empêche la marge de tomber à zéro."
    spans(exercise, 15, 15, (0.796, 1.0), hint)
    spans(exercise, 0, 15, (0.0, 0.204), hint)


def test_nothing(exercise):
    """Sans essai, on ne sait rien."""
    hint = "Traitez total == 0 à part : le taux peut être n'importe où entre 0 et 1."
    try:
        spans(exercise, 0, 0, (0.0, 1.0), hint)
    except ZeroDivisionError:
        raise AssertionError(hint) from None


def test_collapse(exercise):
    """De 3 sur 3 à 0 sur 3 : une chance sur vingt."""
    hint = "Un seul tirage sur comb(6, 3) n'a aucune réussite. range(n) s'arrête avant n."
    gives(exercise, (3, 3), (0, 3), 1 / 20, hint)


def test_or_worse(exercise):
    """Les baisses encore plus fortes comptent aussi."""
    hint = "Additionnez tous les k, de 0 à 3 : on cherche « aussi bas, ou plus bas »."
    gives(exercise, (8, 10), (3, 10), 0.0349, hint)


def test_rise(exercise):
    """Une hausse n'est pas une baisse."""
    hint = "Le test ne regarde que dans un sens : tous les tirages font aussi mal, ou pire."
    gives(exercise, (0, 3), (3, 3), 1.0, hint)


def test_by_hand(exercise):
    """Avec 7 essais d'un côté et 4 de l'autre, on retrouve le compte fait tirage par tirage."""
    draws = list(combinations([1] * 7 + [0] * 4, 4))
    wanted = sum(sum(draw) <= 1 for draw in draws) / len(draws)
    gives(exercise, (6, 7), (1, 4), wanted, "On tire autant d'essais qu'« après » en compte.")
