"""Ce qu'une version publiée offrait marche encore : ses fichiers, et le Python du manuel."""

import json
import runpy
import shutil
import tomllib
from pathlib import Path

import pytest
import yaml

from vitrine.defaults import shop
from vitrine.errors import VitrineError
from vitrine.evaluation.cases import load_cases
from vitrine.evaluation.history import History
from vitrine.evaluation.rates import Thresholds
from vitrine.evaluation.results import Results
from vitrine.fairness import FairnessReport
from vitrine.fairness.report import fairness_page
from vitrine.guard import Guard, Policy
from vitrine.reports import write_reports

HERE = Path(__file__).parent
RELEASES = [HERE / "8820443", HERE / "eb0f351"]
STORED = {
    "analyst.toml": Policy,
    "chinook.toml": Policy,
    "customer.toml": Policy,
    "firm.toml": Policy,
    "history.json": History,
    "results.json": Results,
    "fairness.json": FairnessReport,
    "thresholds.json": Thresholds,
}


def read(path):
    parse = {"toml": tomllib.loads, "json": json.loads, "yaml": yaml.safe_load}
    return parse[path.suffix[1:]](path.read_text("utf-8"))


def lost(stored, loaded, place=""):
    """Les endroits où ce qui a été lu ne contient plus ce qui était écrit."""
    if isinstance(stored, dict):
        return [p for k, v in stored.items() for p in lost(v, loaded.get(k), f"{place}.{k}")]
    if isinstance(stored, list) and len(stored) == len(loaded or []):
        return [p for pair in zip(stored, loaded, strict=True) for p in lost(*pair, place)]
    return [] if loaded in (stored, [stored]) else [place]


FILES = [release / name for release in RELEASES for name in STORED if (release / name).exists()]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_stored_files_open_whole(path):
    assert lost(read(path), STORED[path.name].load(path).model_dump(mode="json")) == []


@each_release
def test_stored_results_still_make_reports(release, tmp_path):
    write_reports(Results.load(release / "results.json"), tmp_path)
    assert "nombre_clients" in (tmp_path / "report.html").read_text("utf-8")
    assert "<html" in fairness_page(FairnessReport.load(release / "fairness.json"))


@each_release
def test_unchanged_cases_keep_their_fingerprints(release):
    cases = load_cases(release / "questions_reference.json", release / "cases.yaml")
    assert {case.id: case.fingerprint() for case in cases} == read(release / "fingerprints.json")


@each_release
def test_the_customer_policy_stops_only_to_name_the_lines_to_add(release):
    with pytest.raises(VitrineError, match=r'(?s)tables.produits.*where = "TRUE"'):
        Guard(shop(), Policy.load(release / "customer.toml"))


def test_the_python_of_the_manual_runs():
    shutil.copytree(RELEASES[-1], ".", dirs_exist_ok=True)
    assert runpy.run_path(str(HERE / "program.py"))["answer"].withheld is None
