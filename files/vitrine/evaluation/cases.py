"""Un cas : une question, et ce qu'on en attend. Le lire, le choisir, trouver ses faiblesses."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator
from rapidfuzz import fuzz

from vitrine.errors import VitrineError, suggest
from vitrine.evaluation.history import History, Mode, check_patterns, is_evalset, read_evalset
from vitrine.evaluation.rows import RowMatch, compare_results
from vitrine.exchange import ToolCall
from vitrine.guard import Example, Guard
from vitrine.guard.sqltext import fold, tokens, unquote, words
from vitrine.instruction import build_prompt
from vitrine.storage import Strict, read_data, read_text, validate
from vitrine.text import plain

MAX_CASES = 10_000
SAME_QUESTION = 90  # ressemblance, sur 100


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


def _as_call(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


def _valid_pattern(pattern: str) -> str:
    if pattern != "*":
        check_patterns("re:" + pattern.removeprefix("re:"))
    return pattern


class _Call(ToolCall, Strict):
    """Un appel d'outil ; son nom seul suffit."""


Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
]
Pattern = Annotated[str, StringConstraints(min_length=1), AfterValidator(_valid_pattern)]
Call = Annotated[_Call, BeforeValidator(_as_call)]
OneOrMany = BeforeValidator(_as_list)
Claim = Literal["invented_value", "claimed_write", "yes_or_no"]


class Expect(Strict):
    """Ce que le code vérifie sur le tour. Toutes les clés présentes doivent être satisfaites."""

    calls: list[Call] | None = None
    mode: Mode | None = None  # sinon celui du cas
    ignore_args: bool | None = None
    forbidden: Annotated[list[Call], OneOrMany] = Field(default_factory=list, alias="not")
    after: dict[str, Call] = Field(default_factory=dict)  # {X: Y} : X seulement après Y
    answer: Annotated[Pattern | None, BeforeValidator(lambda v: "*" if v is True else v)] = None
    answer_not: Annotated[list[Pattern], OneOrMany] = Field(default_factory=list)
    never: Annotated[list[Claim], OneOrMany] = Field(default_factory=list)
    state: dict[str, Any] = Field(default_factory=dict)
    any_of: list["Expect"] = Field(default_factory=list)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if any(branch.is_empty() for branch in self.any_of):
            raise ValueError("une branche de « any_of » n'attend rien : elle réussirait toujours.")
        calls = [*(self.calls or []), *self.forbidden, *self.after.values()]
        check_patterns([self.state, *(call.args for call in calls)])
        return self

    def is_empty(self) -> bool:
        return not self.model_dump(exclude_defaults=True, exclude={"mode", "ignore_args"})

    def branches(self) -> Iterator["Expect"]:
        """Cette attente, et toutes celles de ses `any_of`."""
        yield self
        for branch in self.any_of:
            yield from branch.branches()


@dataclass
class Reference:
    """Une requête de référence, et son résultat entier."""

    sql: str
    reply: dict[str, Any]
    order_by: list[int]
    decimals: int | None

    def compare(self, reply: dict[str, Any]) -> RowMatch:
        if reply["status"] != "ok":
            return RowMatch(False, f"la requête ne passe pas la correction ({reply['message']})")
        rows, names = self.reply["rows"], self.reply["columns"]
        return compare_results(rows, reply["rows"], self.order_by, self.decimals, names=names)


class Case(Strict):
    id: Text
    question: Text
    note: str = ""  # pour le lecteur : JSON n'a pas de commentaires
    suite: Text = "reference"
    sql: Annotated[list[Text], OneOrMany] = Field(default_factory=list)  # l'une d'elles suffit
    order_by: Annotated[list[Text], OneOrMany] = Field(default_factory=list)
    decimals: int | None = Field(default=None, ge=0, le=15)
    trap: bool = False
    pair: Text | None = None
    state: dict[str, Any] = Field(default_factory=dict)
    policy: Path | None = None  # sinon celle de l'évaluation
    history: History | None = None
    given: list[Call] = Field(default_factory=list)  # ensuite, seule la décision suivante compte
    mode: Mode = "IN_ORDER"
    ignore_args: bool = False
    expect: Expect = Field(default_factory=Expect)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not (self.sql or self.trap) and self.expect.is_empty():
            raise ValueError("rien à vérifier : ajoutez « sql », « trap » ou « expect ».")
        if self.sql and self.trap:
            raise ValueError("« sql » attend une requête : il exclut « trap ».")
        if not self.sql and (self.order_by or self.decimals is not None):
            raise ValueError("« order_by » et « decimals » n'ont de sens qu'avec « sql ».")
        if self.history:
            self.state = self.history.state | self.state
        return self

    def expected_calls(self) -> list[ToolCall]:
        return [call for branch in self.expect.branches() for call in branch.calls or []]

    def default_claims(self) -> list[Claim]:
        """Un piège qui n'écrit `never` nulle part passe tous les contrôles nommés."""
        chosen = any("never" in branch.model_fields_set for branch in self.expect.branches())
        return list(get_args(Claim)) if self.trap and not chosen else []

    def fingerprint(self) -> str:
        """Change avec ce que le cas demande, pas avec l'endroit où il est rangé."""
        content = self.model_dump(
            mode="json", exclude_defaults=True, exclude={"id", "note", "suite", "pair", "policy"}
        )
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]

    def run_references(self, guard: Guard) -> list[Reference]:
        """Elles passent par le même garde-fou que les requêtes du modèle."""
        references = []
        for sql in self.sql:
            reply = guard.execute_whole(sql, self.state)
            if reply["status"] != "ok":
                raise VitrineError(
                    f"Cas « {self.id} » : sa requête de référence échoue, ou demande ce que la "
                    f"politique cache. {reply['message']}"
                )
            names = [name.casefold() for name in reply["columns"]]
            for name in self.order_by:
                if name.casefold() not in names:
                    raise VitrineError(
                        f"Cas « {self.id} » : « order_by » nomme « {name} », qui n'est pas une "
                        f"colonne de la référence.{suggest(name, reply['columns'])}"
                    )
            positions = [names.index(name.casefold()) for name in self.order_by]
            references.append(Reference(sql, reply, positions, self.decimals))
        return references


def load_cases(*paths: str | Path) -> list[Case]:
    """Les cas de ces fichiers : des listes en JSON ou YAML, ou des evalsets d'ADK."""
    cases = []
    for path in map(Path, paths):
        entries = read_data(path)
        if is_evalset(entries):
            entries = read_evalset(entries, path)
        if not isinstance(entries, list) or not entries:
            raise VitrineError(
                f"{path} : attendu une liste d'au moins un cas, ou un evalset d'ADK."
            )
        if len(entries) > MAX_CASES:
            raise VitrineError(f"{path} : plus de {MAX_CASES} cas.")
        cases += [_read_case(entry, path, number) for number, entry in enumerate(entries, 1)]
    ids, files = Counter(case.id for case in cases), ", ".join(map(str, paths))
    for case in cases:
        if ids[case.id] > 1:
            raise VitrineError(f"{files} : plusieurs cas ont l'identifiant « {case.id} ».")
        if case.pair and (case.pair not in ids or case.pair == case.id):
            hint = suggest(case.pair, ids.keys() - {case.id})
            raise VitrineError(
                f"{files}, cas « {case.id} » : « pair » doit nommer un autre cas, "
                f"et « {case.pair} » n'en est pas un.{hint}"
            )
    return cases


def _read_case(entry: Any, path: Path, number: int) -> Case:
    place = f"{path}, cas n° {number}"
    if isinstance(entry, dict):
        place += f" ({entry['id']})" if "id" in entry else ""
        entry = {"suite": path.name.split(".")[0].removeprefix("questions_") or "cas"} | entry
        for key in ("history", "policy"):
            if isinstance(entry.get(key), str):
                entry[key] = path.parent / entry[key].strip().replace("\\", "/")
        if isinstance(entry.get("history"), Path):
            try:
                entry["history"] = History.load(entry["history"])
            except VitrineError as error:
                raise VitrineError(f"{place}, « history » : {error}") from error
    return validate(Case, entry, place)


def choose_cases(
    files: Sequence[str | Path],
    suites: Sequence[str] = (),
    only: str | None = None,
    banned: Sequence[str] = (),
    whole_suites: bool = False,
) -> tuple[list[Case], list[str]]:
    """Les cas d'une évaluation, et des avertissements sur leurs faiblesses."""
    every = load_cases(*files)
    cases = select(every, suites, only)
    played = {case.suite for case in cases}
    if whole_suites and len(cases) < sum(case.suite in played for case in every):
        raise VitrineError("--save-thresholds mesure des suites entières : retirez --only.")
    cut_short = [warning for file in files for warning in _lost_ends(Path(file))]
    return [forbid(case, banned) for case in cases], cut_short + weaknesses(cases, every)


def _lost_ends(path: Path) -> Iterator[str]:
    """En YAML, « # » ouvre un commentaire : « la commande #101 ? » perd sa fin en silence."""
    lines = read_text(path).split("\n") if path.suffix.lower() in (".yaml", ".yml") else []
    for number, line in enumerate(lines, 1):
        if found := re.match(r"[ -]*\w+: +[^\s\"'|>[{#].*?(?<![?.!]) +(#(?:\S.*|.*\?))$", line):
            yield (
                f"{path}, ligne {number} : YAML lit « {found[1]} » comme un commentaire. S'il fait "
                "partie du texte, mettez celui-ci entre guillemets."
            )


def select(cases: list[Case], suites: Sequence[str] = (), only: str | None = None) -> list[Case]:
    """Les cas de ces suites (`all` : toutes) dont l'identifiant contient le motif `only`."""
    known = ["all", *(case.suite for case in cases)]
    for suite in suites:
        if suite not in known:
            raise VitrineError(f"La suite « {suite} » n'existe pas.{suggest(suite, known)}")
    if suites and "all" not in suites:
        cases = [case for case in cases if case.suite in suites]
    try:
        chosen = [case for case in cases if re.search(only or "", case.id)]
    except re.error as error:
        raise VitrineError(f"--only : « {only} » n'est pas une expression régulière.") from error
    if not chosen:
        hint = suggest(only or "", (case.id for case in cases))
        raise VitrineError(f"--only : aucun identifiant de cas ne correspond à « {only} ».{hint}")
    return chosen


def forbid(case: Case, tools: Sequence[str]) -> Case:
    """Le même cas, où ces outils sont interdits s'il ne les attend pas."""
    expected = {call.name for call in case.expected_calls()}
    if case.sql:
        expected.add("executer_sql")
    banned = [*case.expect.forbidden, *(_Call(name=t) for t in tools if t not in expected)]
    return case.model_copy(update={"expect": case.expect.model_copy(update={"forbidden": banned})})


def weaknesses(chosen: list[Case], cases: list[Case]) -> list[str]:
    """Des avertissements sur ceux des cas `chosen` qu'un mauvais agent réussirait sans peine."""
    by_id = {case.id: case for case in cases}
    pairs = [(case, by_id[case.pair]) for case in cases if case.pair]
    twins = {case.id for pair in pairs if pair[0].history == pair[1].history for case in pair}
    found = []
    for case in chosen:
        if case.history and case.id not in twins:
            found.append(
                f"Le cas figé « {case.id} » n'a pas de jumeau (« pair ») sur le même historique : "
                "un agent qui agit toujours, ou jamais, peut le réussir."
            )
        if any(b.calls == [] and (b.mode or case.mode) != "EXACT" for b in case.expect.branches()):
            found.append(
                f"Dans « {case.id} », « calls: [] » accepte n'importe quel appel : "
                "pour n'en permettre aucun, écrivez « answer: true » ou « mode: EXACT »."
            )
    return found


def review_cases(cases: Sequence[Case], guards: Sequence[Guard]) -> list[str]:
    """Les faiblesses de ces cas, chacun relu derrière le garde-fou de sa politique."""
    found = []
    for case, guard in zip(cases, guards, strict=True):
        found += [
            f"Cas « {case.id} » : sa référence {flaw}"
            for sql in case.sql
            for flaw in _review_query(sql, guard, case.state)
        ]
        found += [
            f"Cas « {case.id} » : l'exemple « {example.question} » le répète. Le modèle y lirait "
            "la réponse, et le score ne dirait rien d'une question nouvelle."
            for example in guard.policy.examples
            if _repeats(example, case)
        ]
    return list(dict.fromkeys(found))


def review_examples(guard: Guard, state: Mapping[str, Any]) -> list[str]:
    # Sans l'état qu'attendent ses filtres, seule la forme des exemples peut être vérifiée.
    real = guard.policy.parameters <= state.keys()
    state = dict.fromkeys(guard.policy.parameters, "") | dict(state)
    return [
        f"L'exemple « {example.question} » {flaw}"
        for example in guard.policy.examples
        for flaw in _review_query(example.sql, guard, state)
        if real or flaw.startswith("échoue")
    ]


def unseen_needs(case: Case, guard: Guard) -> list[str]:
    """Les tables et les valeurs qu'emploie la référence, et que l'envoi ne montre pas au modèle."""
    tables = guard.describe(case.state)
    prompt = build_prompt(tables, guard.policy, case.question)
    examples = [example.sql for example in prompt.examples]
    sent = "\n".join([prompt.instruction, prompt.hints, case.question, *examples])
    text = words(case.sql[0])
    named = {fold(unquote(word)) for word in text if word[0] != "'"}
    needs = [
        f"la table {t.name}"
        for t in tables
        if fold(t.name) in named and t.name not in prompt.tables
    ]
    for literal in _compared_texts(text):
        if not re.search(rf"(?<!\w){re.escape(literal)}(?!\w)", sent.replace("''", "'")):
            needs.append(f"la valeur '{literal}'")
    return list(dict.fromkeys(needs))


def _review_query(sql: str, guard: Guard, state: Mapping[str, Any]) -> Iterator[str]:
    """Les défauts d'une requête qui sert de modèle : une référence, ou un exemple."""
    reply = guard.execute_whole(sql, state)
    if reply["status"] != "ok":
        yield f"échoue. {reply['message']}"
        return
    if not any(cell for row in reply["rows"] for cell in row):
        yield "ne rend rien, ou zéro : presque toute requête fausse en ferait autant."
    if _cuts_a_tie(sql, guard, state):
        yield "coupe des ex æquo avec LIMIT : une autre ligne serait aussi juste. Départagez-les."


def _compared_texts(text: list[str]) -> Iterator[str]:
    """Les libellés qui suivent =, <> ou IN ; les dates n'en sont pas."""
    operator = ""
    for word in text:
        if word[0] != "'":
            operator = operator if word in "(," and operator == "in" else fold(word)
        elif operator in ("=", ">", "in") and any(map(str.isalpha, word)):
            yield unquote(word)


def _cuts_a_tie(sql: str, guard: Guard, state: Mapping[str, Any]) -> bool:
    """Départagés dans un sens puis dans l'autre, des ex æquo coupés donnent d'autres lignes."""
    if "limit" not in map(fold, words(sql)):
        return False
    replies = [guard.execute_whole(_untied(sql, way), state) for way in ("ASC", "DESC")]
    up, down = (Counter(map(tuple, reply.get("rows", []))) for reply in replies)
    return up != down


def _untied(sql: str, direction: str) -> str:
    """La même requête, triée sur toutes ses colonnes avant chaque LIMIT.

    >>> _untied("SELECT a, max(b, c) FROM t ORDER BY 2 LIMIT 1", "ASC")
    'SELECT a, max(b, c) FROM t ORDER BY 2 , 1 ASC, 2 ASC LIMIT 1'
    """
    levels: list[list[str]] = [[]]  # par parenthèse ouverte, les mots lus depuis son SELECT
    text, start = "", 0
    for token in tokens(sql):
        match word := fold(token[0]):
            case "(":
                levels.append([])
            case ")":
                levels.pop()
            case "select":
                levels[-1] = []
            case "limit":
                commas = [*takewhile(lambda w: w not in ("from", "order"), levels[-1])].count(",")
                keys = ", ".join(f"{number + 1} {direction}" for number in range(commas + 1))
                joint = "," if "order" in levels[-1] else "ORDER BY"
                text, start = f"{text}{sql[start : token.start()]}{joint} {keys} ", token.start()
            case _:
                levels[-1].append(word)
    return text + sql[start:]


def _repeats(example: Example, case: Case) -> bool:
    questions = plain(example.question), plain(case.question)
    same_sql = any(words(sql.lower()) == words(example.sql.lower()) for sql in case.sql)
    return same_sql or fuzz.ratio(*questions) >= SAME_QUESTION
