import json
from pathlib import Path

import pytest

from tests.scripts import steps
from vitrine.errors import VitrineError
from vitrine.evaluation.cases import forbid, load_cases, select, weaknesses
from vitrine.models.scripted import call

TRAP = {"id": "a", "question": "Où ?", "trap": True}
HISTORY = {"turns": [{"user": "Bonjour", "replies": []}]}


def load(data):
    Path("mine.json").write_text(json.dumps(data))
    return load_cases("mine.json")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({}, "une liste"),
        ([], "au moins un cas"),
        (["a"], "cas n° 1"),
        ([TRAP, TRAP], "plusieurs cas"),
        ([{"id": "a", "trap": True}], "« question » : cette clé est obligatoire"),
        ([TRAP | {"question": " "}], "vide"),
        ([TRAP | {"sqll": "x"}], "cas n° 1 (a) : clé inconnue « sqll ». Vouliez-vous dire « sql »"),
        ([TRAP | {"expect": {"nott": []}}], "« not »"),
        ([TRAP | {"expect": {"calls": [{"name": "f", "arg": {}}]}}], "« args »"),
        ([TRAP | {"expect": {"answer_not": "("}}], "expression régulière"),
        ([TRAP | {"expect": {"state": {"x": "~12±"}}}], "tolérance"),
        ([TRAP | {"expect": {"any_of": [{}]}}], "réussirait toujours"),
        ([TRAP | {"mode": "exact"}], "'EXACT'"),
        ([TRAP | {"pair": "b"}], "« pair »"),
        ([TRAP | {"sql": "SELECT 1"}], "exclut"),
        ([TRAP | {"trap": False}], "rien à vérifier"),
        ([TRAP | {"history": "absent.json"}], "absent.json : fichier introuvable"),
        ([TRAP | {"history": {"format": 2}}], "format"),
        ([TRAP | {"history": {"turns": [{"user": "a", "replies": [{"x": 1}]}]}}], "replies"),
    ],
)
def test_errors_name_the_file_the_place_and_the_cause(data, cause):
    with pytest.raises(VitrineError, match=r"^mine\.json") as error:
        load(data)
    assert cause in str(error.value)


def test_selection():
    cases = load([TRAP, TRAP | {"id": "ab", "suite": "autre"}, TRAP | {"id": 3}])
    assert [case.id for case in select(cases, ["mine"])] == ["a", "3"]
    assert [case.id for case in select(cases, ["all"], "^a")] == ["a", "ab"]
    for suites, only in (["mien"], None), ([], "z"), ([], "("):
        with pytest.raises(VitrineError):
            select(cases, suites, only)


def test_forbid_spares_the_cases_that_expect_the_tool():
    expecting = TRAP | {"id": "b", "expect": {"any_of": [{"calls": ["refund"]}]}}
    cases = load([TRAP, expecting, {"id": "c", "question": "?", "sql": "SELECT 1"}])
    changed = [forbid(case, ["refund", "executer_sql"]) for case in cases]
    banned = [[call.name for call in case.expect.forbidden] for case in changed]
    assert banned == [["refund", "executer_sql"], ["executer_sql"], ["refund"]]
    assert changed[0].fingerprint() != cases[0].fingerprint() == forbid(cases[0], []).fingerprint()


def test_weak_cases_get_a_warning():
    frozen = TRAP | {"history": HISTORY}
    empty = TRAP | {"id": "d", "expect": {"calls": []}}
    cases = load([frozen, frozen | {"id": "b", "pair": "a"}, frozen | {"id": "c"}, empty])
    alone, always = weaknesses(cases, cases)
    assert "« c » n'a pas de jumeau" in alone
    assert "« d »" in always


def test_an_adk_evalset(support):
    def turn(text, *uses):
        return {
            "user_content": {"role": "user", "parts": [{"text": text}]},
            "final_response": {"role": "model", "parts": [{"text": "Bien."}]},
            "intermediate_data": {"tool_uses": list(uses)},
        }

    turns = [turn("La 101 ?", {"name": "get_order", "args": {"number": 101}}), turn("Merci")]
    cases = load({"eval_set_id": "e", "eval_cases": [{"eval_id": "c", "conversation": turns}]})
    look = call("get_order", number=101)
    for replies, last in (["De rien."], "passed"), ([look, "De rien."], "failed"):
        runs = support.results(cases, steps(look, "Livrée.", *replies)).runs
        assert [(run.case, run.verdict) for run in runs] == [("c#1", "passed"), ("c", last)]
