"""Les vérifications de l'exercice 14. Aucune n'appelle un modèle, ni ne juge votre français."""

import re
from functools import cache
from pathlib import Path

import pytest

from vitrine.errors import VitrineError
from vitrine.evaluation.cases import load_cases, review_cases, review_examples
from vitrine.examples.boutique import HIDDEN, generate
from vitrine.guard import Guard, Policy
from vitrine.instruction import find_terms


def read(load, name, text):
    Path(name).write_text(text, encoding="utf-8")
    try:
        return load(name)
    except VitrineError as error:
        raise AssertionError(str(error)) from None


@pytest.fixture(scope="module")
def open_guard(tmp_path_factory):
    """Un seul garde-fou pour toutes les vérifications : la politique ne change pas entre elles."""
    shop, opened = generate(tmp_path_factory.mktemp("boutique") / "boutique.db"), []

    @cache
    def open_once(text):
        opened.append(read(lambda name: Guard(shop, Policy.load(name)), "POLICY", text))
        return opened[-1]

    yield open_once
    for guard in opened:
        guard.close()


@pytest.fixture
def guard(exercise, open_guard):
    return open_guard(exercise.POLICY)


@pytest.fixture
def cases(exercise):
    return {case.id: case for case in read(load_cases, "CASES.yaml", exercise.CASES)}


def meaning(policy, question):
    """Les définitions que cette question fait répéter dans les repères."""
    terms = find_terms(policy.glossary, question)
    assert terms, (
        f"« {question} » n'emploie aucune entrée de votre glossaire.\n"
        "Une entrée porte les mots de la gérante, avec leurs synonymes."
    )
    terms += find_terms(policy.glossary, " ".join(policy.glossary[term] for term in terms))
    return " ".join(policy.glossary[term] for term in terms)


def test_visible(guard):
    """La politique montre les clients et les commandes, et aucun secret."""
    for column in HIDDEN["clients"]:
        assert not guard.policy.shows("clients", column), f"Le modèle verrait clients.{column}."
    shown = {table.name for table in guard.describe()}
    assert shown == {"clients", "commandes"}, (
        f"La gérante a demandé clients et commandes. Vous montrez : {', '.join(sorted(shown))}."
    )
    needed = "clients.id clients.date_inscription commandes.client_id commandes.statut"
    for name in needed.split():
        assert guard.policy.shows(*name.split(".")), f"Ses questions ont besoin de {name}."


def test_today(guard):
    """Le modèle connaît le jour."""
    assert str(guard.policy.today) == "2026-01-15", (
        "Sans le jour qu'a donné la gérante, « l'an dernier » changerait de sens avec l'horloge."
    )


def test_description(guard):
    """Le schéma dit ce qu'est la date d'inscription."""
    rule = guard.policy.rule("clients")
    said = rule and (rule.about_column("date_inscription") or "inscription" in rule.description)
    assert said, (
        "Le nom date_inscription ne dit pas tout. Ce qui vaut pour une colonne s'écrit près "
        "d'elle, pas dans le glossaire."
    )


def test_waiting(guard):
    """« En attente » est défini avec les noms et les valeurs de la base."""
    definition = meaning(guard.policy, "On a combien de commandes en attente ?")
    either = {"en préparation", "expédiée"}, {"livrée", "annulée"}
    exact = any(all(value in definition for value in values) for values in either)
    assert "statut" in definition and exact, (
        "Un petit modèle recopie votre définition : elle doit nommer la colonne à lire, et ses "
        "valeurs telles qu'elles sont stockées."
    )


def test_regulars(guard):
    """« Habitué » et « fidèle » mènent à une définition complète."""
    for question in "Ça nous fait combien d'habitués ?", "Qui sont nos fidèles ?":
        definition = meaning(guard.policy, question)
        assert re.search(r"\b(3|trois)\b|> ?2\b", definition), (
            f"« {question} » : d'après votre définition, combien faut-il de commandes ?"
        )
        assert "annulée" in definition, (
            f"« {question} » : votre définition ne dit pas quelles commandes comptent."
        )


def test_references(guard, cases):
    """Vos deux références répondent à la gérante."""
    for name, wanted, hint in (
        ("en_attente", 19, "Une commande sans date de livraison n'est pas toujours en attente."),
        ("habitues", 60, "Il faut un seul nombre : celui des clients qui passent le seuil."),
    ):
        assert name in cases and cases[name].sql, f"Il manque le cas {name}, ou sa référence."
        for sql in cases[name].sql:
            reply = guard.execute(sql)
            assert reply["status"] == "ok", f"Cas {name} : {reply['message']}"
            assert reply["rows"] == [[wanted]], (
                f"La référence de {name} rend {str(reply['rows'])[:60]}, et la gérante en compte "
                f"{wanted}.\n{hint} Relisez sa définition."
            )


def test_own_case(guard, cases):
    """Un troisième cas est de vous, et vitrine check n'a rien à redire aux références."""
    references = {tuple(case.sql) for case in cases.values() if case.sql}
    assert len(references) >= 3, "Ajoutez une autre question de la gérante, avec sa référence."
    findings = review_cases(list(cases.values()), [guard] * len(cases))
    flaws = [finding for finding in findings if "sa référence" in finding]
    assert not flaws, "\n".join(flaws)


def test_example(guard, cases):
    """Un exemple emploie le glossaire, et ne souffle la réponse d'aucun cas."""
    policy = guard.policy
    assert any(find_terms(policy.glossary, example.question) for example in policy.examples), (
        "Montrez au modèle une question qui emploie un mot du glossaire, et sa bonne requête."
    )
    findings = review_examples(guard, {}) + review_cases(list(cases.values()), [guard] * len(cases))
    assert not findings, "\n".join(findings)
    answers = [guard.execute(sql).get("rows") for case in cases.values() for sql in case.sql]
    for example in policy.examples:
        assert guard.execute(example.sql).get("rows") not in answers, (
            f"L'exemple « {example.question} » rend le résultat d'un de vos cas : c'est sans doute "
            "la même question, autrement dite. Montrez la tournure sur une autre."
        )
