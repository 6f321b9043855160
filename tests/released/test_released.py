"""Ce qu'une version publiée offrait marche encore : ses imports, leurs arguments, ses fichiers."""

import json
import tomllib
from pathlib import Path

import pytest
import yaml

from vitrine.evaluation.cases import load_cases
from vitrine.evaluation.history import History
from vitrine.evaluation.rates import Thresholds
from vitrine.evaluation.results import Results
from vitrine.fairness.report import fairness_page
from vitrine.fairness.results import FairnessReport
from vitrine.guard import Policy
from vitrine.reports import write_reports

RELEASE = Path(__file__).parent / "8820443"
STORED = {
    "analyst.toml": Policy,
    "chinook.toml": Policy,
    "customer.toml": Policy,
    "history.json": History,
    "results.json": Results,
    "fairness.json": FairnessReport,
    "thresholds.json": Thresholds,
}


def read(name):
    parse = {"toml": tomllib.loads, "json": json.loads, "yaml": yaml.safe_load}
    return parse[name.split(".")[1]]((RELEASE / name).read_text("utf-8"))


def lost(stored, loaded, place=""):
    """Les endroits où ce qui a été lu ne contient plus ce qui était écrit."""
    if isinstance(stored, dict):
        return [p for k, v in stored.items() for p in lost(v, loaded.get(k), f"{place}.{k}")]
    if isinstance(stored, list) and len(stored) == len(loaded or []):
        return [p for pair in zip(stored, loaded, strict=True) for p in lost(*pair, place)]
    return [] if loaded in (stored, [stored]) else [place]


@pytest.mark.parametrize("name", STORED)
def test_stored_files_open_whole(name):
    loaded = STORED[name].load(RELEASE / name)
    assert lost(read(name), loaded.model_dump(mode="json")) == []


def test_stored_results_still_make_reports(tmp_path):
    write_reports(Results.load(RELEASE / "results.json"), tmp_path)
    assert "nombre_clients" in (tmp_path / "report.html").read_text("utf-8")
    assert "<html" in fairness_page(FairnessReport.load(RELEASE / "fairness.json"))


def test_unchanged_cases_keep_their_fingerprints():
    cases = load_cases(RELEASE / "questions_reference.json", RELEASE / "cases.yaml")
    assert {case.id: case.fingerprint() for case in cases} == read("fingerprints.json")
