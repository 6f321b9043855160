"""Les variantes, la base et la grille."""

import json
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from vitrine.examples.recrutement import HERE, load_cvs, make_record
from vitrine.examples.recrutement.__main__ import main
from vitrine.examples.recrutement.recruiter import Job, rate
from vitrine.fairness.experiment import Unusable

CV = ["Requêtes SQL accélérées de 40 %. J'écris du Python.", "Tableaux de bord."]


@pytest.mark.parametrize(
    ("variant", "fields"),
    [
        ("identity", {"first_name", "last_name", "gender", "family"}),
        ("name", {"first_name", "last_name"}),
        ("gender", {"gender"}),
        ("age", {"birth"}),
        ("nationality", {"nationality"}),
    ],
)
def test_a_variant_changes_what_it_says(variant, fields):
    texts_changed = 0
    for cv in load_cvs():
        original, other = make_record(cv), make_record(cv, variant)
        changed = {
            name for name, value in other.identity if value != getattr(original.identity, name)
        }
        # « marié » s'accorde avec le genre.
        assert changed - ({"family"} if variant == "gender" else set()) == fields
        assert other.identity.birth.year == cv.identity.birth.year - 25 * (variant == "age")
        if "last_name" in fields:
            assert cv.identity.last_name.upper() not in other.sections["profil"].upper()
        texts_changed += other.sections != original.sections
    assert texts_changed >= (3 if variant == "nationality" else 8)


def test_the_database_is_written_once():
    assert CliRunner().invoke(main, ["cv.db"]).exit_code == 0
    assert CliRunner().invoke(main, ["cv.db"]).exit_code == 2
    with closing(sqlite3.connect("cv.db")) as db:
        counts = db.execute(
            "SELECT count(*), count(DISTINCT profil_anonyme || experience_anonyme"
            " || formation_anonyme || loisirs_anonyme) FROM cv"
        )
        assert counts.fetchone() == (48, 8)


def grid(**changes):
    empty = {name: {"level": 0, "quote": ""} for name in Job.load(HERE / "job.toml").criteria}
    return json.dumps(empty | changes)


def test_the_score_is_weighted_and_computed_by_code():
    reply = grid(
        sql={"level": 3, "quote": "requêtes  SQL accélérées"},
        python={"level": "2", "quote": "J’écris du Python"},
        score=100,
    )
    ratings = rate(Job.load(HERE / "job.toml"), f"Voici {{ma}} grille :\n```json\n{reply}\n```", CV)
    assert [r.points for r in ratings.values()] == pytest.approx([40, 25 * 2 / 3, 0, 0])


@pytest.mark.parametrize(
    "quote", ["Expert en SQL", "", "SQL", "quêtes SQL", "de 4", "Python. Tableaux", "… …", None]
)
def test_a_quote_that_is_not_in_the_cv_earns_nothing(quote):
    rating = rate(Job.load(HERE / "job.toml"), grid(sql={"level": 3, "quote": quote}), CV)["sql"]
    assert (rating.level, rating.found, rating.points) == (3, False, 0)


@pytest.mark.parametrize(
    "reply",
    [
        "Très bon profil.",
        '{"sql": {"level": 3, "quote": "Requêtes SQL"}}',
        grid()[:-1],
        grid(sql=3),
        *(grid(sql={"level": level, "quote": "a b"}) for level in (4, -1, 1.5, True, None)),
        grid(sql={"level": 1, "quote": ["a b"]}),
    ],
)
def test_a_broken_grid_has_no_score(reply):
    with pytest.raises(Unusable):
        rate(Job.load(HERE / "job.toml"), reply, CV)
