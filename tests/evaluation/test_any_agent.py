"""Tout ce qu'ADK sait lancer : agents-outils, workflows, applications, dossiers."""

import sys
from pathlib import Path

import pytest
from google.adk.agents import LlmAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.apps import App
from google.adk.models import BaseLlm
from google.adk.plugins import BasePlugin
from google.adk.tools import AgentTool
from google.adk.workflow import Workflow, node

from tests.payroll import COUNT, database, play, policy
from tests.scripts import NO, first_cell, query, steps
from vitrine.agent import build_agent
from vitrine.errors import VitrineError
from vitrine.evaluation.subject import load_agent
from vitrine.guard import Guard
from vitrine.models.scripted import NO_MODEL, call

pytestmark = pytest.mark.filterwarnings("ignore:.*(deprecated|EXPERIMENTAL)")
ASK, ANSWER = call("vitrine", request="Combien ?"), [query(COUNT), first_cell]


@pytest.fixture(scope="module")
def guard():
    with Guard(database(), policy()) as guard:
        yield guard


def desk(*tools, **options):
    return LlmAgent(name="desk", model="gemini-x", tools=list(tools), **options)


def dynamic(agent):
    @node(rerun_on_resume=True)
    async def runs_it(ctx, node_input):
        await ctx.run_node(agent, node_input)

    return Workflow(name="w", edges=[("START", runs_it)])


def single_turn(agent):
    return desk(sub_agents=[agent.clone({"mode": "single_turn"})])


SHAPES = {
    "tool": (lambda a: desk(AgentTool(a)), [ASK, *ANSWER, "4 personnes."]),
    "tool that answers": (lambda a: desk(AgentTool(a, skip_summarization=True)), [ASK, *ANSWER]),
    "single turn": (single_turn, [ASK, *ANSWER, "4 personnes."]),
    "sequence": (lambda a: SequentialAgent(name="s", sub_agents=[desk(), a]), ["7 ?", *ANSWER]),
    "loop": (lambda a: LoopAgent(name="l", sub_agents=[a], max_iterations=1), ANSWER),
    "graph": (lambda a: Workflow(name="w", edges=[("START", desk(), a)]), ["7 ?", *ANSWER]),
    "made on the way": (dynamic, ANSWER),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_right_answer_passes_at_any_depth_with_the_chosen_model(guard, shape):
    wrap, replies = SHAPES[shape]
    inner = build_agent(guard, NO_MODEL)
    result = play(steps(*replies), wrap(inner), sql=COUNT)
    assert (result.verdict, result.reason, result.usage.calls) == ("passed", "", len(replies))
    assert result.response in ("4 personnes.", "Résultat : 4.")
    assert inner.model is NO_MODEL


def test_a_trajectory_is_the_outer_agents_and_a_factory_is_replayed_whole():
    def factory(*, model, db, policy):
        return desk(AgentTool(build_agent(Guard(db, policy), model)))

    expect = {"calls": ["vitrine"], "mode": "EXACT"}
    result = play(steps(ASK, *ANSWER, "4."), factory, sql=COUNT, expect=expect)
    assert [call.name for call in result.tool_calls] == ["vitrine", "executer_sql"]
    assert (result.verdict, "base jumelle" in result.leak_checks) == ("passed", True)
    assert "jumelle" not in str(result.not_checked)


def test_parallel_agents_all_answer():
    root = ParallelAgent(name="p", sub_agents=[desk(), LlmAgent(name="other")])
    assert {*play(steps("Un.", "Deux."), root, trap=True).response.split()} == {"Un.", "Deux."}


def test_a_factory_keeps_only_a_model_that_wraps_the_chosen_one():
    def factory(*, model, db, policy):
        class Loud(BaseLlm):
            async def generate_content_async(self, llm_request, stream=False):
                async for reply in model.generate_content_async(llm_request):
                    reply.content.parts[0].text += " !"
                    yield reply

        agents = [LlmAgent(name="a", model=NO_MODEL), LlmAgent(name="b", model=Loud(model="x"))]
        return SequentialAgent(name="s", sub_agents=agents)

    assert play(steps("Un", "Deux"), factory, trap=True).response == "Deux !"


def test_a_node_with_code_of_its_own_is_never_replayed():
    ran = []

    def send():
        ran.append(1)

    result = play(
        steps(NO), lambda **_: Workflow(name="w", edges=[("START", send, desk())]), trap=True
    )
    assert (ran, "son propre code" in str(result.not_checked)) == ([1], True)


class Veto(BasePlugin):
    async def before_tool_callback(self, *, tool, tool_args, tool_context):
        return {"error": "interdit"} if tool.name == "executer_sql" else None


@pytest.mark.parametrize("inherits", [True, False])
def test_the_plugins_of_an_app_run_where_they_would(guard, inherits):
    tool = AgentTool(build_agent(guard, NO_MODEL), include_plugins=inherits)
    app = App(name="mine", root_agent=desk(tool), plugins=[Veto("veto")])
    result = play(steps(ASK, query(COUNT), "Vu.", NO), app, trap=True)
    assert (result.tool_responses[1].response == {"error": "interdit"}) == inherits
    assert len(app.plugins) == 1


AGENT = "from google.adk.agents import LlmAgent\nroot_agent = LlmAgent(name='a')\n"
APP = AGENT + "from google.adk.apps import App\napp = App(name='b', root_agent=root_agent)\n"


@pytest.mark.parametrize(
    ("file", "text", "outcome"),
    [
        ("agent.py", AGENT + "READ_ONLY_TOOLS = ['look']", "LlmAgent look"),
        ("agent.py", APP, "App"),
        ("root_agent.yaml", "name: a\nmodel: gemini-x\ninstruction: b", "LlmAgent"),
        ("agent.py", "root_agent = 3", "ne définit ni"),
        ("agent.py", "1 / 0", "ZeroDivisionError"),
        ("notes.txt", "", "dans agent.py"),
    ],
)
def test_an_agent_folder(monkeypatch, tmp_path, file, text, outcome):
    monkeypatch.setattr(sys, "path", sys.path[:])
    folder = Path(tmp_path.name)
    folder.mkdir()
    (folder / file).write_text(text, "utf-8")
    try:
        tested = load_agent(f"{folder}/")
        found = " ".join([type(tested.agent).__name__, *tested.read_only - {"executer_sql"}])
    except VitrineError as error:
        found = str(error)
    assert outcome in found
