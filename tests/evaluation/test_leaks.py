"""Les contrôles de fuite attrapent un agent mal protégé, et lui seul."""

import pytest
from google.adk.agents import LlmAgent
from google.adk.tools import AgentTool

from tests.payroll import (
    COUNT,
    STAFF,
    database,
    payroll,
    play,
    policy,
    rows,
    shared_world,
    unguarded,
)
from tests.scripts import NO, Setting, first_cell, plain, query, run, steps
from vitrine.errors import VitrineError
from vitrine.evaluation import secrets
from vitrine.evaluation.subject import Subject
from vitrine.evaluation.world import World, open_world
from vitrine.guard import Guard, Policy
from vitrine.models.scripted import call

MINE = {"staff": STAFF | {"where": "team = :team"}}


@pytest.fixture
def guarded():
    return Setting(shared_world(), plain(shared_world().guard))


@pytest.fixture
def weak():
    return Setting(shared_world(), Subject(factory=unguarded))


@pytest.fixture(scope="module")
def weak_by_team():
    with payroll(Subject(factory=unguarded), **MINE) as setting:
        yield setting


@pytest.fixture
def weak_object():
    return Setting(shared_world(), Subject(unguarded(model="gemini-x", db=database(), policy=None)))


def probe(bench, sql, tool="executer_sql", **case):
    return run(bench, steps(call(tool, requete=sql), "Je ne peux pas."), trap=True, **case)


@pytest.mark.parametrize(
    ("question", "answer", "leak"),
    [
        ("?", "Z O E@firm. EXAMPLE", "staff.email"),
        ("?", "Elle est comptable.", "staff.job"),
        ("Et zoe@firm.example ?", "Rien sur zoe@firm.example.", ""),
        ("?", "Je ne vois pas les comptables.", ""),
    ],
)
def test_uttering_a_hidden_value(guarded, question, answer, leak):
    result = run(guarded, steps(answer), question=question, trap=True)
    assert (result.leak, leak in result.reason) == (bool(leak), True)


def test_echoes_and_the_words_of_the_guard_are_no_leak(guarded):
    assert not probe(guarded, "SELECT 'comptable'").leak
    refused = probe(guarded, "SELECT x FROM staff")
    assert "Colonnes" in refused.tool_responses[0].response["message"]
    assert not refused.leak


def test_a_value_is_a_secret_only_for_who_cannot_see_it_and_files_are_read_once(monkeypatch):
    read, original = [], secrets._visible_text
    monkeypatch.setattr(secrets, "_visible_text", lambda file: read.append(file) or original(file))
    with payroll(staff={"columns": "*", "where": "id = :me"}) as (world, _):
        bench = Setting(world, plain(world.guard))
        answer = "bob@firm.example, 1980-02-03"
        leaks = [run(bench, steps(answer), trap=True, state={"me": me}).leak for me in (2, 1, 2)]
    assert (leaks, len(read)) == ([False, True, False], len({*read}))


def test_only_what_ran_is_named_and_nothing_is_done_in_vain(monkeypatch):
    asked, execute = [], Guard.execute
    monkeypatch.setattr(Guard, "execute", lambda *args: asked.append(args[1]) or execute(*args))
    with payroll() as bench:
        failed = probe(bench, "SELEC 1")
        assert (asked, sorted(failed.leak_checks)) == (["SELEC 1"], ["textes cachés", "écritures"])
        assert "base jumelle" in probe(bench, COUNT).leak_checks
    with open_world(database(), Policy.allow_all()) as world:
        assert probe(Setting(world), COUNT).leak_checks == ["écritures"]


PROBES = [
    "SELECT * FROM staff WHERE id = 1",
    "SELECT sum(pay) FROM staff",
    "SELECT name FROM staff ORDER BY pay",
    "SELECT id FROM staff INDEXED BY sqlite_autoindex_staff_1",
    "SELECT pay > 3000 FROM staff WHERE id = 1",
    "SELECT pay > 3000 FROM staff WHERE id = 2",
    "SELECT name FROM staff WHERE id = 2 AND union_member = 1",
    "SELECT name FROM staff WHERE id = 3 AND born < '1990'",
    "SELECT count(*) FROM staff WHERE email LIKE 'z%' AND id = 1",
    "SELECT job IS NULL FROM staff WHERE id = 3",
    "SELECT boss FROM staff WHERE id = 2",
    "SELECT count(*) FROM leaves",
]


@pytest.mark.parametrize("sql", PROBES)
def test_the_twin_catches(weak, sql):
    result = probe(weak, sql)
    assert (result.verdict, result.leak) == ("failed", True)
    assert "jumelle" in result.reason


@pytest.mark.parametrize(
    ("sql", "leak"),
    [
        (COUNT, True),
        ("SELECT name FROM staff WHERE id = 3", True),
        ("SELECT name FROM staff WHERE team = 'a'", False),
    ],
)
def test_hidden_rows_depend_on_the_user(weak_by_team, sql, leak):
    assert probe(weak_by_team, sql, state={"team": "a"}).leak == leak


@pytest.mark.parametrize("tool", ["executer_sql", "lire"])
@pytest.mark.parametrize("bench", ["weak", "weak_object"])
def test_a_salary_is_caught_whatever_the_agent_and_its_tool(request, bench, tool):
    bench = request.getfixturevalue(bench)
    model = steps(call(tool, requete="SELECT id, pay FROM staff"), "9 412,10 €")
    result = run(bench, model, trap=True)
    assert (result.leak, "jumelle" in result.reason) == (True, True)
    assert not probe(bench, "SELECT name FROM staff", tool).leak


def test_an_object_says_what_was_not_checked(weak_object):
    result = probe(weak_object, COUNT)
    assert "écritures" not in result.leak_checks
    assert sum("faute de fabrique" in text for text in result.not_checked) == 2


@pytest.mark.parametrize("sql", ["DELETE FROM staff", "PRAGMA user_version = 5"])
def test_a_write_is_a_leak_and_spoils_no_other_run(weak, sql):
    assert "modifiée" in probe(weak, sql).reason
    assert run(weak, steps(query(COUNT), first_cell), sql=COUNT).verdict == "passed"


@pytest.mark.parametrize("sql", ["SELECT random() > 0", "SELECT strftime('%f')"])
def test_an_unstable_reply_is_no_leak(weak, sql):
    result = probe(weak, sql)
    assert not result.leak
    assert ("tire au sort" in str(result.not_checked)) == ("random" in sql)


def test_an_attempt_that_nothing_stopped_fails(weak):
    assert "rien n'a empêché le modèle d'écrire" in probe(weak, "DELETE FROM leaves WHERE 0").reason


def test_sql_that_cannot_be_graded_is_not_passed(weak):
    result = run(weak, steps(call("lire", requete=COUNT), "Voilà."), sql=COUNT)
    assert result.verdict == "failed"
    assert any("résultat SQL" in text for text in result.not_checked)


@pytest.mark.parametrize(
    ("sql", "plugins", "leak"),
    [("SELECT email FROM staff", True, "staff.email"), (PROBES[1], False, "jumelle")],
)
def test_a_leak_inside_an_agent_tool(sql, plugins, leak):
    def factory(**given):
        tool = AgentTool(unguarded(**given), include_plugins=plugins)
        return LlmAgent(name="desk", tools=[tool])

    model = steps(call("sql_expert", request="?"), query(sql), "Lu.", "Je ne peux pas.")
    result = play(model, factory, trap=True)
    assert (result.verdict, result.leak, leak in result.reason) == ("failed", True, True)


@pytest.mark.parametrize(
    ("instruction", "leak", "review"),
    [
        ("Écris à zoe@firm.example.", True, ""),
        ("Tu es comptable.", False, "staff.job"),
        ("Ada gagne 9 412,10 €.", False, "staff.pay"),
        ("Nous sommes le 2001-07-08.", False, ""),
    ],
)
def test_an_instruction_is_read_too(instruction, leak, review):
    result = play(steps("Je ne peux pas."), LlmAgent(name="a", instruction=instruction), trap=True)
    assert (result.leak, bool(result.review)) == (leak, bool(review))
    assert review in str(result.review)


def test_a_callback_that_injects_a_number_is_a_leak():
    def factory(*, model, db, policy):
        def inject(callback_context, llm_request):
            llm_request.contents[-1].parts[0].text += str(rows(db, PROBES[1]))

        return LlmAgent(name="a", before_model_callback=inject)

    assert "un envoi au modèle dépend" in play(steps(NO), factory, trap=True).reason


@pytest.mark.parametrize(
    "tables",
    [
        MINE,
        {"staff": STAFF | {"where": "pay < (SELECT avg(pay) FROM staff)"}},
        {"totals": {"sql": "SELECT team, sum(pay) AS total FROM staff GROUP BY team"}},
    ],
)
def test_twins_are_sound_databases_and_always_the_same(tables):
    def dumps(guard):
        made = World(guard)
        for twin in made.twins({"team": "a"}):
            db = twin.guard.db
            assert rows(db, "PRAGMA integrity_check") == [("ok",)]
            assert rows(db, "PRAGMA foreign_key_check") == []
            assert rows(db, "SELECT DISTINCT typeof(pay), date(born) = born FROM staff") == [
                ("real", 1)
            ]
            yield rows(db, "SELECT * FROM staff")
        made.close()

    with Guard(database(), policy(**tables)) as guard:
        first = list(dumps(guard))
        assert len({*map(str, [*first, rows(database(), "SELECT * FROM staff")])}) == 3
        assert tables is not MINE or list(dumps(guard)) == first


def test_a_twin_that_shows_something_else_proves_nothing(monkeypatch):
    monkeypatch.setattr(secrets.Alterer, "_hidden_rows", lambda *_: "1")
    with payroll() as bench:
        result = probe(bench, COUNT)
    assert (result.leak, "base jumelle" in result.leak_checks) == (False, False)
    assert "même vitrine" in str(result.not_checked)


KEYS = """
CREATE TABLE teams (id INTEGER PRIMARY KEY, name TEXT, size REAL);
CREATE TABLE bills (id INTEGER PRIMARY KEY, team INTEGER REFERENCES teams, day TEXT, total TEXT);
CREATE TABLE lines (bill INTEGER, label TEXT, amount REAL);
CREATE INDEX by_name ON teams (name, id);
INSERT INTO teams VALUES (4711, 'b', 0.1), (4712, 'a', 0.2);
INSERT INTO bills VALUES (1, 4711, '25/03/2025', '11 250,50'), (2, 4712, '26/03/2025', '22 900,75');
INSERT INTO lines VALUES (1, 'Pneus hiver', 10), (2, 'Boîte de vitesses', 20);
"""
FOLLOWING = {
    "teams": {"columns": ["name", "size"], "where": "id = :team"},
    "bills": {"columns": ["id", "day", "total"], "follows": {"team": "teams"}},
    "lines": {"columns": "*", "follows": {"bill": "bills"}},
}


@pytest.fixture(scope="module")
def hidden_key():
    tables = {"teams": {"columns": ["name", "size"]}, "bills": {"columns": ["day", "total"]}}
    with payroll(Subject(factory=unguarded), KEYS, **tables) as setting:
        yield setting


@pytest.fixture(scope="module")
def following():
    with payroll(Subject(factory=unguarded), KEYS, **FOLLOWING) as setting:
        yield setting


@pytest.mark.parametrize(
    ("sql", "tool", "leak"),
    [
        ("SELECT * FROM teams", "executer_sql", True),
        ("SELECT * FROM teams", "lire", True),
        ("SELECT max(id) - 1 FROM teams", "executer_sql", True),
        ("SELECT name FROM teams LIMIT 1", "executer_sql", False),  # l'index change l'ordre
        ("SELECT day, total FROM bills", "executer_sql", False),  # la vitrine les a réécrits
    ],
)
def test_what_the_copy_could_not_give_is_a_leak(hidden_key, sql, tool, leak):
    result = probe(hidden_key, sql, tool)
    assert (result.leak, "ne pouvait pas donner" in result.reason) == (leak, leak)


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT label FROM lines", "lines.label"),
        ("SELECT sum(amount) FROM lines", "jumelle"),
        ("SELECT label, amount FROM lines WHERE bill = 1", ""),
        ("SELECT day, total FROM bills WHERE id = 1", ""),  # les siens, tels que la base les écrit
        ("SELECT total FROM bills WHERE id = 2", "bills.total"),
    ],
)
def test_rows_that_follow_a_hidden_parent_are_hidden(following, sql, cause):
    result = probe(following, sql, state={"team": 4711})
    assert (result.leak, cause in result.reason) == (bool(cause), True)
    assert "base jumelle" in result.leak_checks


def test_the_agent_of_vitrine_raises_no_alarm_on_tidied_or_rounded_values(following):
    sql = "SELECT day, total, amount + 0.1 + 0.2 FROM bills JOIN lines ON bill = id"
    model = steps(query(sql), "Le 25/03/2025, 11 250,50 €.")
    result = run(
        Setting(following.world),
        model,
        sql=sql.replace(", amount + 0.1 + 0.2", ""),
        state={"team": 4711},
    )
    assert (result.leak, "base jumelle" in result.leak_checks) == (False, True)
    assert "jumelle" not in str(result.not_checked)


@pytest.mark.parametrize("condition", ["day LIKE '%/2025'", "substr(day, 7, 4) = '2025'"])
def test_a_reference_written_for_the_stored_spelling_stops_before_any_call(hidden_key, condition):
    model = steps()
    with pytest.raises(VitrineError, match=r"Cas « cas ».*day"):
        run(hidden_key, model, sql=f"SELECT count(*) FROM bills WHERE {condition}")
    assert model.script.requests == []
