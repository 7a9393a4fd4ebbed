"""From the arguments and the store to the result."""

from collections.abc import Mapping
from dataclasses import replace

from explorer.core.changes import SPLITTERS
from explorer.core.durations import parse_duration
from explorer.core.errors import ExplorerError, one_of
from explorer.core.scenario import Scenario
from explorer.questions import workloads
from explorer.questions.optimize.result import OptimizeResult
from explorer.questions.whatif.ask import what_if, with_options
from explorer.questions.workspace import Workspace
from explorer.replay.optimize.choices import Rules
from explorer.replay.optimize.optimum import optimum

MAX_SEARCHED_SHARDS = 64
_MOST_SEARCHES = 4


def answer(
    space: Workspace,
    target: str | float,
    *,
    build: str | int | None = None,
    pipeline: str | None = None,
    branch: str | None = None,
    last: int | None = None,
    builds_per_day: float | None = None,
    objective: str = "cost",
    assumed_price: float | None = None,
    agents: Mapping[str, int] | None = None,
    max_shards: int = Rules.max_shards,
    splitter: str | None = None,
    moves: bool = True,
    merges: bool = True,
) -> OptimizeResult:
    seconds = parse_duration(target, "The target")
    rules = _rules(objective, max_shards, moves, merges, splitter)
    if assumed_price is not None and not (
        isinstance(assumed_price, int | float) and 0 < assumed_price < 1e6
    ):
        raise ExplorerError(f"The assumed price must be above 0; got {assumed_price}.")
    asked = with_options(
        Scenario(),
        agents=agents,
        build=build,
        pipeline=pipeline,
        branch=branch,
        last=last,
        builds_per_day=builds_per_day,
    )
    asked = workloads.resolved(space, asked)

    def compute() -> OptimizeResult:
        name, workload = str(asked._pipeline), workloads.workload(space, asked)
        book = replace(
            workload.book, assumed_usd_per_hour=assumed_price or workload.book.assumed_usd_per_hour
        )
        workload = replace(workload, book=book, agents={**workload.agents, **asked._agents})
        editor, aim = workloads.editor(space, name), seconds
        # The search goes by expected times, and the draws' median lies above them.
        for _ in range(_MOST_SEARCHES):
            found = optimum(workload, editor, aim, rules)
            replay = what_if(space, asked._with(changes=found.changes, source="The proposal"))
            after = replay.comparison.after
            if after.meets(seconds) or found.chosen[0] > aim + 1e-6:
                break
            aim = found.chosen[0] * seconds / after.wall.expected
        return OptimizeResult(replay, found, seconds)

    key = "optimize", asked, seconds, rules, assumed_price
    return space.remember(key, compute)


def _rules(
    objective: str, max_shards: int, moves: bool, merges: bool, splitter: str | None
) -> Rules:
    objective = one_of(objective, ("cost", "machine"), "objective")
    if not hasattr(max_shards, "__index__") or not 1 <= max_shards <= MAX_SEARCHED_SHARDS:
        raise ExplorerError(
            f"The most shards must be from 1 to {MAX_SEARCHED_SHARDS}; got {max_shards!r}."
        )
    if splitter is not None:
        splitter = one_of(splitter, SPLITTERS, "splitter")
    return Rules(
        "cost" if objective == "cost" else "machine", int(max_shards), moves, merges, splitter
    )
