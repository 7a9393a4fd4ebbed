"""What the questions about one step share: its name, its options, its month, and the answer."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

from explorer.core.changes import NO_SPLITTER, SPLITTERS, UNITS, StepChange
from explorer.core.durations import parse_duration
from explorer.core.errors import ExplorerError, one_of
from explorer.core.names import MAX_SHARDS
from explorer.core.scenario import Scenario
from explorer.model.prices.prices import PriceBook
from explorer.model.step.prediction import Prediction
from explorer.model.step.predictor import Predictor
from explorer.model.sweep import Goal, Sweep
from explorer.questions.options import Duration
from explorer.questions.pools import StepPools
from explorer.questions.predictors import predictor_of
from explorer.questions.workspace import Workspace
from explorer.render import shard_charts, step_notes
from explorer.render.result import Result
from explorer.render.rows import Column, Row, Seconds, Usd, table_of
from explorer.render.totals import Totals, compared_figures
from explorer.render.view import BarChart, Table
from explorer.render.words import command, flags

if TYPE_CHECKING:
    from explorer.model.forecast.forecast import Forecast

USUAL_SHARDS = 8
MAX_COUNTS = 64
MAX_COMPARED_TESTS = 20_000

Counts = int | str | Iterable[int] | None


class SplitterRow(Row):
    splitter: Annotated[str, Column("Splitter")]
    wall_seconds: Annotated[Seconds, Column("Wall time")]
    machine_seconds: Annotated[Seconds, Column("Machine time")]
    shared_seconds: Annotated[Seconds, Column("Shared fixtures")]
    cost_usd: Annotated[Usd | None, Column("Cost")]
    empty_shards: Annotated[int, Column("Empty shards", lambda row: str(row.empty_shards or ""))]


def asked(
    space: Workspace,
    step: str,
    pipeline: str | None,
    queue: str | None,
    setup: Duration | None,
    splitter: str | None = None,
    unit: str | None = None,
    drop: str | Iterable[str] = (),
) -> tuple[Predictor, StepChange]:
    """The step that a user means, and what is to become of its tests."""
    pipeline, step = space.step(step, pipeline)
    if queue and space.step_index().has_jobs(pipeline, step):
        queue = space.queue(queue)
    if splitter is not None:
        splitter = one_of(splitter, (*SPLITTERS, NO_SPLITTER), "splitter")
    return predictor_of(space, pipeline), StepChange(
        step,
        from_queue=queue or None,
        setup=seconds(setup, "The setup"),
        splitter=splitter,
        unit=None if unit is None else one_of(unit, UNITS, "unit"),
        drop_tests=texts(drop),
    )


def seconds(duration: Duration | None, what: str) -> float | None:
    return None if duration is None else parse_duration(duration, what)


def texts(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def timeout_seconds(found: Sweep, given: Duration | None) -> float | None:
    return seconds(given, "The timeout") or found.baseline.profile.runs[-1].timeout_seconds


def swept(
    space: Workspace,
    predictor: Predictor,
    changes: Sequence[StepChange],
    shards: Counts,
    budget: Duration | None,
    *,
    named: Sequence[str] = (),
    also: int | None = None,
    with_wait: bool = False,
) -> Sweep:
    """Each change at each count. Waits count where a queue's agents can all be busy."""
    today = predictor.baseline_for(changes[0]).profile
    counts, budget_seconds = _counts(shards, today.shards, also), seconds(budget, "The budget")
    if budget_seconds == 0:
        raise ExplorerError("The budget must be longer than 0.")
    is_default = shards is None

    def compute() -> Sweep:
        queues = {today.queue, *(change.queue for change in changes if change.queue)}
        pools = StepPools(space, predictor.model.pipeline, today.step, queues)
        can_fill = frozenset(queue for queue in queues if with_wait or pools.fleet.agents_of(queue))
        goal = Goal(budget_seconds, cache(pools.waits), can_fill)
        return Sweep(predictor, changes, counts, goal, is_default, named)

    # The app's slider changes only which option is shown.
    key = "sweep", predictor, *changes, counts, is_default, *named, budget_seconds, with_wait
    return space.remember(key, compute)


def _counts(shards: Counts, today: int, also: int | None) -> tuple[int, ...]:
    shards = _typed(shards) if isinstance(shards, str) else shards
    if shards is None:
        top = max(USUAL_SHARDS, min(today + 2, MAX_SHARDS))
        tried = [*range(1, top + 1, math.ceil(top / (MAX_COUNTS - 1))), today]
    else:
        tried = list(islice(shards, MAX_COUNTS + 1)) if isinstance(shards, Iterable) else [shards]
    if not 1 <= len(tried) <= MAX_COUNTS:
        raise ExplorerError(f"Give from 1 to {MAX_COUNTS} shard counts to compare.")
    tried += [] if also is None else [also]
    for count in tried:
        if not 1 <= count <= MAX_SHARDS:
            raise ExplorerError(f"Shards must be from 1 to {MAX_SHARDS:,}; got {count!r}.")
    return tuple(sorted(set(tried)))


def _typed(text: str) -> Iterator[int]:
    for part in text.split(","):
        match = re.fullmatch(r" *([0-9]{1,9})(?: *[-–] *([0-9]{1,9}))? *", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ExplorerError(f'--shards must be like 3, 1-8 or 2,4,6; got "{text}".')
        yield from range(int(match[1]), int(match[2] or match[1]) + 1)


def figures(option: Prediction, book: PriceBook) -> dict[str, Any]:
    """The keys in which a row gives one run."""
    times = {"wall_seconds": option.wall.expected, "machine_seconds": option.machine.expected}
    return {**times, "cost_usd": option.cost_usd(book)}


def splitters_side_by_side(predictor: Predictor, chosen: Prediction) -> list[SplitterRow]:
    """The option under each real splitter, if there are test timings to place."""
    planner, shards = chosen.planner, chosen.shards
    if planner is None or shards == 1 or len(planner.suite.cases) > MAX_COMPARED_TESTS:
        return []
    real = (replace(chosen.change, shards=shards, splitter=n) for n in SPLITTERS if n != "even")
    return [
        SplitterRow(
            splitter=option.split.splitter,
            shared_seconds=sum(load.shared_seconds for load in option.loads),
            empty_shards=len(option.split.empty_shards),
            **figures(option, predictor.book),
        )
        for option in map(predictor.predict, real)
        if option.split
    ]


def splitters_table(rows: list[SplitterRow], shards: int, unit: str | None) -> Table:
    title = f"Splitters side by side: {shards} shards, by {unit}"
    return table_of(SplitterRow, rows, title, detail=True)


def in_builds(space: Workspace, pipeline: str, changes: Iterable[StepChange]) -> "Forecast | None":
    """The forecast of those changes whose steps run in the month's builds, if any do."""
    from explorer.questions import forecasts  # slow to import, and `shards` needs none

    with_jobs = [each for each in changes if space.step_index().has_jobs(pipeline, each.step)]
    running = forecasts.history_of(space, pipeline).today.runs if with_jobs else {}
    kept = tuple(change for change in with_jobs if running.get(change.step))
    return forecasts.forecast_of(space, Scenario(pipeline=pipeline, changes=kept)) if kept else None


def plan_command(pipeline: str, change: StepChange) -> str:
    """The command that writes this way to run a step as a plan for the pytest plugin."""
    given = flags(pipeline=pipeline, shards=change.shards)
    return command("plan", change.step, *given, *flags_of(change), "--out=plan.json")


def flags_of(change: StepChange) -> list[str]:
    """Those that `asked` reads."""
    return flags(
        from_queue=change.from_queue,
        setup=change.setup,
        splitter=change.splitter,
        unit=change.unit,
        drop=change.drop_tests,
    )


def before_and_after(
    headline: str,
    data: Row,
    before: Prediction,
    after: Prediction,
    book: PriceBook,
    budget_seconds: float | None = None,
    **said: Any,
) -> Result[Any]:
    """Two ways to run a step, side by side. `said` has the question's own words."""
    name = "Before" if before.change.alters_jobs else "Today"
    walls = [(name, before.wall.expected), ("After", after.wall.expected)]
    old, new = Totals.of_steps([before], book), Totals.of_steps([after], book)
    return Result(
        headline,
        data,
        figures=compared_figures(old, new, "run"),
        track_record=step_notes.track_record(after, book),
        bar_chart=BarChart("Wall time", walls),
        draw=lambda: [shard_charts.jobs(before, after, budget_seconds, name)],
        **said,
    )
