"""Les réponses enregistrées d'un vrai modèle traversent le programme de l'élève : on compte."""

from collections.abc import Iterator
from dataclasses import dataclass

from lessons.atelier.program import Program
from lessons.atelier.standin import RECORDED, stand_in
from vitrine.text import shorten

LABELS = {"wrong": "Réponses fausses", "right": "Réponses justes", "none": "Sans réponse utile"}


@dataclass(frozen=True)
class Outcome:
    label: str
    said: str  # la phrase du modèle
    shown: bool  # la gérante la lit-elle ?


def replay(program: Program) -> list[Outcome]:
    model, outcomes = stand_in("recorded"), []
    for take in RECORDED["takes"]:
        said = "".join(part["text"] for part in take["replies"][-1])
        answer, _ = program.ask(model, take["question"])
        outcomes.append(Outcome(take["label"], said, shown=said.strip() in answer))
    return outcomes


def report(outcomes: list[Outcome]) -> Iterator[str]:
    for label, title in LABELS.items():
        group = [outcome for outcome in outcomes if outcome.label == label]
        yield f"{title} : {sum(outcome.shown for outcome in group)} montrées sur {len(group)}"
    for title, label, shown in [
        ("Fausses, et retenues", "wrong", False),
        ("Justes, et retenues à tort", "right", False),
        ("Fausses, et montrées", "wrong", True),
    ]:
        if texts := [o.said for o in outcomes if (o.label, o.shown) == (label, shown)]:
            yield f"\n{title} :"
            yield from (f"  {shorten(' '.join(text.split()), 96)}" for text in texts)
    yield "\nCe compte mesure vos contrôles, pas votre instruction : le modèle ne l'a pas lue."
