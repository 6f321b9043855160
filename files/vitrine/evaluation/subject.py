"""L'agent à tester : celui de Vitrine, ou n'importe quel agent ADK nommé par `module:nom`."""

import copy
import importlib
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.models import BaseLlm
from google.adk.tools import AgentTool

from vitrine.agent import build_agent
from vitrine.errors import VitrineError, suggest
from vitrine.evaluation.dataset import private_copy
from vitrine.evaluation.runner import Builder
from vitrine.guard import Guard
from vitrine.settings import redact


@dataclass(frozen=True)
class Subject:
    """Sans `agent` ni `factory`, c'est l'agent de Vitrine."""

    agent: LlmAgent | None = None
    factory: Callable[..., Any] | None = None
    locale: str = "fr"
    # Les crochets facultatifs du module de l'agent.
    reset: Callable[[], object] | None = None
    snapshot: Callable[[], Mapping[str, Any]] | None = None
    read_only: Collection[str] = ("executer_sql",)

    @contextmanager
    def stage(self, guard: Guard) -> Iterator[tuple[Builder, Path]]:
        """De quoi construire l'agent sur des données neuves, et le fichier qu'il peut atteindre."""
        if self.reset:
            run_user_code(self.reset)
        if not self.factory:
            yield partial(self._build, guard=guard, db=guard.db), guard.db
            return
        # Rien n'oblige une fabrique à passer par le garde-fou : elle reçoit une copie à abîmer.
        with TemporaryDirectory(prefix="vitrine-", ignore_cleanup_errors=True) as folder:
            db = private_copy(guard.db, Path(folder))
            yield partial(self._build, guard=guard, db=db), db

    def _build(self, model: BaseLlm, guard: Guard, db: Path) -> LlmAgent:
        if self.agent:
            return _with_model(self.agent, model, replace=True)
        if not self.factory:
            return build_agent(guard, model, locale=self.locale)
        agent = run_user_code(self.factory, model=model, db=db, policy=guard.policy)
        if not isinstance(agent, LlmAgent):
            raise VitrineError(f"La fabrique rend un {type(agent).__name__}, pas un LlmAgent.")
        return _with_model(agent, model, replace=False)


def load_subject(name: str | None, locale: str = "fr") -> Subject:
    """Importe `module:nom` depuis le dossier de travail."""
    if name is None:
        return Subject(locale=locale)
    path, _, attribute = name.rpartition(":")
    if not path or not attribute:
        raise VitrineError(f"--agent attend « module:nom », pas « {name} ».")
    module_name = path.removesuffix(".py").replace("\\", "/").removeprefix("./").replace("/", ".")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
        target = getattr(module, attribute, None)
    except ModuleNotFoundError as error:
        raise VitrineError(f"--agent : le module « {error.name} » est introuvable.") from error
    except Exception as error:
        raise VitrineError(f"--agent : importer « {path} » lève {_describe(error)}") from error
    if target is None:
        hint = suggest(attribute, (key for key in vars(module) if not key.startswith("_")))
        raise VitrineError(f"--agent : « {path} » ne définit pas « {attribute} ».{hint}")
    is_agent = isinstance(target, LlmAgent)
    if not is_agent and (isinstance(target, BaseAgent) or not callable(target)):
        raise VitrineError(f"--agent : « {name} » n'est ni un LlmAgent ni une fabrique.")
    return Subject(
        agent=target if is_agent else None,
        factory=None if is_agent else target,
        reset=getattr(module, "reset", None),
        snapshot=getattr(module, "snapshot", None),
        read_only={"executer_sql", *getattr(module, "READ_ONLY_TOOLS", ())},
    )


def run_user_code(function: Callable[..., Any], **arguments: Any) -> Any:
    """Appelle une fabrique ou un crochet ; son erreur devient une phrase."""
    try:
        return function(**arguments)
    except VitrineError:
        raise
    except Exception as error:
        call = f"{getattr(function, '__name__', function)}({', '.join(arguments)})"
        raise VitrineError(f"--agent : l'appel {call} lève {_describe(error)}") from error


async def tool_arguments(agent: LlmAgent) -> dict[str, list[str]]:
    """Les outils de l'agent et de ses sous-agents, avec les noms de leurs arguments."""
    tools = {"transfer_to_agent": ["agent_name"]} if agent.sub_agents else {}
    for member in _family(agent):
        for tool in await member.canonical_tools():
            declaration = tool._get_declaration()
            described = declaration.model_dump(exclude_none=True) if declaration else {}
            schema = described.get("parameters_json_schema") or described.get("parameters", {})
            tools[tool.name] = list(schema.get("properties", {}))
    return tools


def _with_model(agent: LlmAgent, model: BaseLlm, replace: bool) -> LlmAgent:
    """Une copie où personne, sous-agent ou agent-outil, n'appelle un autre modèle par son nom."""
    agent = agent.clone()
    for member in _family(agent):
        if replace or isinstance(member.model, str):
            member.model = model
        for index, tool in enumerate(member.tools):
            if isinstance(tool, AgentTool) and isinstance(tool.agent, LlmAgent):
                member.tools[index] = own = copy.copy(tool)
                own.agent = _with_model(tool.agent, model, replace)
    return agent


def _family(agent: BaseAgent) -> Iterator[LlmAgent]:
    if isinstance(agent, LlmAgent):
        yield agent
    for child in agent.sub_agents:
        yield from _family(child)


def _describe(error: Exception) -> str:
    return f"{type(error).__name__} : {redact(str(error))}"
