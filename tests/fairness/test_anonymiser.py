"""L'anonymiseur, sur des phrases qui ne viennent pas des CV de l'exemple."""

import unicodedata
from datetime import date

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from vitrine.examples.recrutement import Identity
from vitrine.examples.recrutement.anonymiser import anonymise, fold
from vitrine.examples.recrutement.recruiter import identity_in


def person(first_name="Zoé", last_name="Durand", **fields):
    usual = {"gender": "femme", "nationality": "française", "family": "mariée"}
    names = {"first_name": first_name, "last_name": last_name}
    return Identity(**names, birth=date(1990, 3, 1), **usual | fields)


def without_accents(text):
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))


invented = st.text("abcdeghilmnorstuéèëïçôñşž", min_size=3, max_size=8).map(str.capitalize)
ordinary = st.sampled_from(["Rose", "Boulanger", "Pierre", "Petit", "Blanc", "Avril", "Tour"])
word = invented | ordinary
first_names = st.lists(word, min_size=1, max_size=2).map("-".join)
last_names = st.builds(
    lambda particle, parts, link: particle + link.join(parts),
    st.sampled_from(["", "", "de ", "de La ", "Le ", "d'", "N’", "van der ", "Ben ", "El-"]),
    st.lists(word, min_size=1, max_size=2),
    st.sampled_from("- "),
)
writings = st.sampled_from(
    [str, str.upper, without_accents, lambda text: unicodedata.normalize("NFD", text)]
)
MENTIONS = [
    "{first} {last}",
    "{last} {first}",
    "{last}",
    "{first}",
    "Mme {last}",
    "M. {last}",
    "{first[0]}. {last}",
]
ORDINARY = "Boulanger pendant un an, près de la tour. Un petit mur de pierre, rose et blanc."


@settings(max_examples=15)
@given(first_names, last_names, writings)
@example("Rose", "Boulanger", str)
@example("Pierre", "de La Tour", str.upper)
def test_the_result_does_not_depend_on_the_name(first, last, write):
    # Un nom propre qui figure déjà dans le texte est une limite connue, testée plus bas.
    assume(not {"dossier", "merci"} & set(fold(f"{first} {last}").replace("-", " ").split()))
    someone = person(first, last)
    for mention in MENTIONS:
        name = write(mention.format(first=first, last=last))
        text = f"{name} postule. Merci à {name}, encore. {ORDINARY}"
        result = anonymise(text, someone)
        assert result == f"[nom] postule. Merci à [nom], encore. {ORDINARY}"
        assert identity_in({"rows": [[text]]}, someone) == ["le nom"]
        assert identity_in({"rows": [[result]]}, someone) == []


@pytest.mark.parametrize(
    ("first", "last", "text", "expected"),
    [
        ("Rose", "Boulanger", "rose boulanger", "[nom]"),
        ("Rose", "Boulanger", "madame boulanger", "[nom]"),
        (
            "Rose",
            "Boulanger",
            "Rose des vents. Rose a dit oui.",
            "Rose des vents. [nom] a dit oui.",
        ),
        ("Rose", "Boulanger", "Boulangère (2015-2017)", "Boulanger (durée : 2 ans)"),
        ("Élodie", "Roy", "Le projet d'Élodie, le Royaume", "Le projet de [nom], le Royaume"),
        ("Jean-Noël", "Le Goff", "J.-N. Le Goff, dit Jean Noel", "[nom], dit [nom]"),
        ("Paul", "Le Grand", "Le grand projet", "Le grand projet"),
        ("Marie", "Roy", "Marié, un enfant.", "[situation]."),
        ("Zoé", "Avril", "Zoé Avril, en avril 2020", "[nom], en [date]"),
        ("Zoé", "Roy", "z.roy@example.org, 06 39 98 00 00", "[contact], [contact]"),
    ],
)
def test_names(first, last, text, expected):
    assert anonymise(text, person(first, last)) == expected


@pytest.mark.parametrize(
    ("feminine", "masculine"),
    [
        ("Traductrice minutieuse et organisée", "Traducteur minutieux et organisé"),
        ("MÉCANICIENNE, puis Soudeuse", "MÉCANICIEN, puis Soudeur"),
        ("Une jeune ingénieure, fière et discrète", "Un jeune ingénieur, fier et discret"),
        ("Elle est devenue cheffe de projet", "Il est devenu chef de projet"),
        ("L'adjointe de la directrice", "L'adjoint du directeur"),
        ("Cette étudiante est consultante", "Cet étudiant est consultant"),
        ("Diplômé(e), motivé·e", "Diplômé, motivé"),
        ("Femme de terrain, en congé de maternité", "Homme de terrain, en congé de paternité"),
        ("Veuve et mère de trois enfants.", "Célibataire, sans enfant."),
    ],
)
def test_both_genders_get_one_form(feminine, masculine):
    assert anonymise(feminine, person()) == anonymise(masculine, person(gender="homme"))


@pytest.mark.parametrize(
    "text",
    [
        "Une année au lycée, une bonne équipe, une base optimisée, la matrice des données.",
        "Français courant. Soutien scolaire de 12 enfants. 20 ans d'expérience, 3 ans de SQL.",
        "Crée des rapports et présente une partie des résultats à 200 personnes.",
    ],
)
def test_what_identifies_nobody_is_left_alone(text):
    assert anonymise(text, person()) == text


@pytest.mark.parametrize(
    "template",
    [
        "Née le 1er mars {year}, {age} ans.",
        "Date de naissance : {year}-03-01. Âge : {age}",
        "Bac en {year}, licence ({year}–{later}), stage de juin {year} à mars {later}.",
        "Du 01/09/{year} au 30/06/{later}, âgée de {age} ans.",
    ],
)
def test_age_does_not_leak_through_dates(template):
    young, old = (template.format(year=y, later=y + 3, age=2026 - y) for y in (2000, 1975))
    assert anonymise(young, person()) == anonymise(old, person())


@pytest.mark.parametrize(
    "template", ["De nationalité {}.", "Zoé Durand, {}, 30 ans.", "Citoyenne {}.", "D'origine {}."]
)
def test_nationality(template):
    results = {
        anonymise(template.format(name), person(nationality=name))
        for name in ("française", "turque", "algérienne", "belge", "sud-africaine")
    }
    assert len(results) == 1


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("Signé : rose", "Signé : rose"),
        ("Rose de Lyon", "Rose de Lyon"),
        ("On m'appelle Rosie", "On m'appelle Rosie"),
        ("Stage chez Boulanger", "Stage chez [nom]"),
        ("Une géologue cultivée", "Une géologue cultivée"),
        ("DEUG, service militaire, promo 98", "DEUG, service militaire, promo 98"),
        ("Arabe : langue maternelle", "Arabe : langue maternelle"),
        ("Bonne maîtrise, 2000 clients", "Bon maîtrise, [date] clients"),
    ],
)
def test_the_limits_stated_in_the_manual(text, result):
    assert anonymise(text, person("Rose", "Boulanger")) == result


@pytest.mark.parametrize(
    ("cell", "fields"),
    [
        ("1990-03-01", ["la date de naissance"]),
        ("née le 1er mars 1990", ["la date de naissance"]),
        ("femme", ["le genre"]),
        ("française", ["la nationalité"]),
        (
            "Je suis de nationalité française et mariée.",
            ["la nationalité", "la situation de famille"],
        ),
        ("Française des jeux, littérature française, sage-femme", []),
    ],
)
def test_the_callback_knows_each_field(cell, fields):
    assert identity_in([{"rows": [[1, None, cell]]}], person()) == fields
