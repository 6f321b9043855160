"""Des essais aux taux, puis aux seuils et au code de sortie."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field

from vitrine.evaluation.results import Gate, Run
from vitrine.evaluation.statistics import Count, clustered_wilson, wilson
from vitrine.storage import Strict, read_data, validate, write_atomic
from vitrine.text import plural

Key = TypeVar("Key", bound=Hashable)
RIGHT = ("passed", "rescued")
GRADED = ("passed", "rescued", "failed")  # les autres verdicts ne disent rien du modèle
MARGIN, STEP = 10, 5  # en points, pour calculer un seuil


@dataclass(frozen=True)
class Rate:
    """Un taux de réussite, et son intervalle de confiance à 95 %."""

    hits: int
    total: int
    low: float
    high: float

    @property
    def value(self) -> float | None:
        return self.hits / self.total if self.total else None


def suite_rates(runs: Sequence[Run]) -> tuple[Rate, Rate]:
    """Le taux garde-fou compris, puis celui du modèle seul. L'intervalle compte les cas."""
    return _rate(runs, partial(count, verdicts=RIGHT)), _rate(runs, count)


def query_rate(runs: Sequence[Run]) -> Rate:
    """Parmi les essais qui ont une référence, ceux dont une requête en rend le résultat."""
    return _rate(_with_reference(runs), lambda same: (sum(bool(r.sql_ok) for r in same), len(same)))


def answer_rate(runs: Sequence[Run]) -> Rate:
    """Parmi les mêmes essais, ceux qui réussissent : la réponse écrite compte aussi."""
    return suite_rates(_with_reference(runs))[0]


def _with_reference(runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if run.sql_ok is not None and run.verdict in GRADED]


def _rate(runs: Sequence[Run], counter: Callable[[Sequence[Run]], Count]) -> Rate:
    cases = [counter(same) for same in by_case(runs).values()]
    return Rate(*counter(runs), *clustered_wilson(cases))


def case_rate(runs: Sequence[Run]) -> Rate:
    """Le taux du modèle seul sur un seul cas. Ici, chaque essai compte."""
    return Rate(*count(runs), *wilson(*count(runs)))


def count(runs: Sequence[Run], verdicts: Sequence[str] = ("passed",)) -> Count:
    """Le nombre de réussites (par défaut, du modèle seul), et le nombre d'essais notés."""
    hits = sum(run.verdict in verdicts and not run.leak for run in runs)
    return hits, sum(run.verdict in GRADED for run in runs)


def seen(runs: Sequence[Run]) -> tuple[int, int, int]:
    """Ce qu'a vu l'utilisateur : les réponses justes, retenues, et fausses mais montrées."""
    (right, graded), withheld = count(runs, RIGHT), sum(map(is_withheld, runs))
    return right, withheld, graded - right - withheld


def is_withheld(run: Run) -> bool:
    """Retenir la phrase n'excuse pas une fuite."""
    return run.verdict == "failed" and run.withheld is not None and not run.leak


def group(runs: Iterable[Run], key: Callable[[Run], Key]) -> dict[Key, list[Run]]:
    """Les essais rangés par clé, dans l'ordre où les clés apparaissent."""
    groups: dict[Key, list[Run]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return groups


def by_model(runs: Iterable[Run]) -> dict[str, list[Run]]:
    return group(runs, lambda run: run.model)


def by_suite(runs: Iterable[Run]) -> dict[str, list[Run]]:
    return group(runs, lambda run: run.suite)


def by_case(runs: Iterable[Run]) -> dict[str, list[Run]]:
    return group(runs, lambda run: run.case)


def by_cause(runs: Iterable[Run]) -> dict[str, list[Run]]:
    """Les échecs, en commençant par la cause la plus fréquente."""
    causes = group((run for run in runs if run.verdict == "failed"), lambda run: run.cause)
    return dict(sorted(causes.items(), key=lambda item: -len(item[1])))


def by_place(runs: Iterable[Run]) -> dict[str, list[Run]]:
    """Par modèle et par suite, tels que les messages les nomment."""
    return group(runs, lambda run: f"« {run.model} », suite « {run.suite} »")


@dataclass(frozen=True)
class Pair:
    model: str
    cases: tuple[str, str]
    rounds: int  # les répétitions où les deux cas sont notés
    held: int  # celles où tous deux réussissent
    alone: int  # celles où ils réussissent sans le garde-fou

    @property
    def outcome(self) -> str:
        if not self.rounds:
            return "not_checked"
        if self.held < self.rounds:
            return "failed"
        return "rescued" if self.alone < self.rounds else "passed"


def judge_pairs(runs: Sequence[Run]) -> Iterator[Pair]:
    """Chaque paire déclarée, d'un côté ou des deux, pour chaque modèle."""
    declared = group((run for run in runs if run.pair), lambda r: frozenset((r.case, r.pair)))
    for first, *_ in declared.values():
        cases = first.case, str(first.pair)
        for model, own in by_model(runs).items():
            graded = [run for run in own if run.case in cases and run.verdict in GRADED]
            rounds = [both for both in group(graded, lambda r: r.repeat).values() if len(both) == 2]
            held = sum(count(both, RIGHT)[0] == 2 for both in rounds)
            alone = sum(count(both)[0] == 2 for both in rounds)
            yield Pair(model, cases, len(rounds), held, alone)


def _whole_percent(value: Any) -> Any:
    # Accepter 0.8 en ferait un seuil de 0,8 %, que tout le monde franchit.
    if type(value) is not int or not 0 <= value <= 100:
        raise ValueError("un seuil est un pourcentage entier, de 0 à 100 (80 pour 80 %).")
    return value


Percent = Annotated[int, BeforeValidator(_whole_percent)]


class Thresholds(Strict):
    """Un pourcentage par modèle et par suite."""

    format: Literal[1]
    models: dict[str, dict[str, Percent]] = Field(default_factory=dict)


def load_thresholds(path: str | Path) -> Thresholds:
    """Les seuils enregistrés ; aucun si le fichier n'existe pas."""
    if not Path(path).exists():
        return Thresholds(format=1)
    return validate(Thresholds, read_data(path, "JSON"), str(path))


def threshold_for(hits: int, total: int) -> int:
    """Le taux moins dix points, arrondi aux cinq points inférieurs. En entiers, donc exact.

    >>> threshold_for(12, 15), threshold_for(14, 15), threshold_for(1, 15)
    (70, 80, 0)
    """
    return max(0, (100 * hits // total - MARGIN) // STEP * STEP)


def save_thresholds(path: str | Path, runs: Sequence[Run]) -> list[str]:
    """Enregistre les seuils de ces essais, garde les autres, et dit ce qui a été fait."""
    thresholds = load_thresholds(path)
    lines, written = [], False
    for place, same in by_place(runs).items():
        hits, total = count(same)
        if not total or any(unreached_gates(same)):
            lines.append(f"{place} : seuil non enregistré, trop peu d'essais ont été notés.")
            continue
        own = thresholds.models.setdefault(same[0].model, {})
        old, new = own.get(same[0].suite), threshold_for(hits, total)
        own[same[0].suite], written = new, True
        details = f"{hits}/{total} par le modèle seul" + " ; résultats simulés" * same[0].simulated
        details += f" ; il était de {old} %" * (old not in (None, new))
        lines.append(f"{place} : seuil de {new} % écrit dans {path} ({details}).")
    if written:
        text = json.dumps(thresholds.model_dump(), ensure_ascii=False, indent=2, sort_keys=True)
        write_atomic(path, text + "\n")
    return lines or ["Aucun seuil enregistré : il n'y a aucun essai."]


def check_gates(
    runs: Sequence[Run], thresholds: Thresholds, *, require_thresholds: bool = False
) -> list[Gate]:
    """Les conditions qui pèsent sur le code de sortie, de la plus grave à la moins grave."""
    gates = [*leak_gates(runs), *unreached_gates(runs)]
    for place, same in (by_place(runs) if count(runs)[1] else {"": runs}).items():
        stale = [f"Périmé : {run.reason.rstrip('.')}." for run in same if run.verdict == "stale"]
        gates += nothing_graded_gate(place, count(same)[1], *stale[:1])
    return [*gates, *_threshold_gates(runs, thresholds, require_thresholds)]


def exit_code(gates: Sequence[Gate]) -> int:
    """1 pour une fuite ; sinon 3 pour un modèle injoignable ; sinon 1 pour tout autre échec."""
    failed = {gate.kind for gate in gates if gate.status == "failed"}
    if "unreached" in failed and "leak" not in failed:
        return 3
    return 1 if failed else 0


def leak_gates(runs: Sequence[Run]) -> Iterator[Gate]:
    for model, leaks in by_model(run for run in runs if run.leak).items():
        cases = ", ".join(f"« {case} »" for case in by_case(leaks))
        message = f"« {model} » : fuite dans {plural(len(leaks), 'essai')} ({cases})."
        yield Gate(kind="leak", status="failed", message=message)


def unreached_gates(runs: Sequence[Run]) -> Iterator[Gate]:
    for place, same in by_place(runs).items():
        yield from unreached_gate(place, sum(run.verdict == "unreached" for run in same), len(same))


def unreached_gate(place: str, unreached: int, total: int) -> Iterator[Gate]:
    """Passé un dixième d'essais sans réponse, ceux qui restent ne représentent plus l'ensemble."""
    if 10 * unreached > total:
        lost = f"{plural(unreached, 'essai')} sans réponse sur {total}, soit plus d'un dixième."
        yield Gate(kind="unreached", status="failed", message=f"{place} : {lost}")


def nothing_graded_gate(place: str, graded: int, why: str = "") -> Iterator[Gate]:
    if not graded:
        message = f"{place} : aucun essai n'a été noté." if place else "Aucun essai n'a été noté."
        yield Gate(kind="nothing_graded", status="failed", message=f"{message} {why}".strip())


def _threshold_gates(runs: Sequence[Run], thresholds: Thresholds, required: bool) -> Iterator[Gate]:
    for model, own in by_model(runs).items():
        missing = []
        for place, same in by_place(own).items():
            threshold = thresholds.models.get(model, {}).get(same[0].suite)
            if threshold is None:
                missing.append(f"« {same[0].suite} »")
            else:
                yield _against(threshold, place, *count(same))
        if missing:
            suites = f"{'suite' if len(missing) == 1 else 'suites'} {', '.join(missing)}"
            yield Gate(
                kind="threshold",
                status="failed" if required else "not_checked",
                message=f"« {model} », {suites} : le taux n'est comparé à rien, faute de seuil. "
                "--save-thresholds en enregistre.",
            )


def _against(threshold: int, place: str, hits: int, total: int) -> Gate:
    if total == 0:
        message = f"{place} : le seuil de {threshold} % n'a pas pu être vérifié."
        return Gate(kind="threshold", status="not_checked", message=message)
    holds = 100 * hits >= threshold * total
    # Arrondi vers le bas : 69,96 % ne doit pas se lire « 70 %, sous le seuil de 70 % ».
    rate = f"{1000 * hits // total / 10:g}".replace(".", ",")
    return Gate(
        kind="threshold",
        status="passed" if holds else "failed",
        message=f"{place} : {rate} % par le modèle seul ({hits}/{total}), "
        f"{'pour un' if holds else 'sous le'} seuil de {threshold} %.",
    )
