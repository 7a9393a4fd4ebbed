"""A step before and after a change, and its prediction. `check` and `verify` choose the sides."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from statistics import median
from typing import Annotated, Any, Literal, NamedTuple, Self

from explorer.core.durations import format_duration
from explorer.core.estimate import Estimate, middle
from explorer.core.groups import grouped
from explorer.core.names import display
from explorer.model.prices.prices import PriceBook
from explorer.model.series import SHIFT_RUNS
from explorer.model.step import setups
from explorer.model.step.profile import too_fast_runs
from explorer.render.rows import About, Column, Internal, Row, Seconds, Unit, Usd
from explorer.render.view import BarChart, Figure
from explorer.render.words import billing, change, days, listed, money, plural, quoted, span
from explorer.store.records import FinishedRun, Record, Total

FEWER_TESTS = 0.9  # of those that passed before

Status = Literal["missed", "held", "waiting"]
Runs = Sequence[FinishedRun]

_OR_BLANK = Unit(lambda seconds: "" if seconds is None else format_duration(seconds))


class Times(Row):
    wall_seconds: Seconds | None = None
    machine_seconds: Seconds | None = None


class Side(Times):
    """A step as it ran, or as it was predicted to."""

    build: str = ""
    tests: int | None = None
    passed: int | None = None
    skipped: int | None = None
    failed: int | None = None
    runs: Annotated[int, About("How many its times rest on.")] = 1
    queue: str | None = None
    shards: int | None = None
    cost_usd: Usd | None = None
    jobs: Annotated[Sequence[float], Internal] = ()  # by shard, where their order is known
    setup_seconds: Annotated[float, Internal] = 0.0
    wall_range: Annotated[Estimate | None, Internal] = None

    @classmethod
    def of(cls, jobs: Sequence[float], queue: str | None, book: PriceBook, **more: Any) -> Self:
        """Of one run."""
        if jobs:
            cost = book.cost_usd(queue, jobs) if queue else None
            more |= {"wall_seconds": max(jobs), "machine_seconds": sum(jobs), "cost_usd": cost}
        return cls(jobs=jobs, queue=queue, shards=len(jobs) or None, **more)

    @classmethod
    def of_runs(cls, runs: Runs, book: PriceBook, typical: Callable[..., float] = median) -> Self:
        """Times are the typical ones. Counts are the latest, since a suite grows."""
        last = runs[-1]
        counted = next((run for run in reversed(runs) if run.tests_passed is not None), last)
        passed, skipped, failed = counted.tests_passed, counted.tests_skipped, counted.tests_failed
        costs = [c for r in runs if (c := book.cost_usd(r.queue, r.shard_seconds)) is not None]
        return cls(
            build=last.build,
            runs=len(runs),
            queue=last.queue,
            shards=last.shards,
            tests=None if passed is None else passed + (skipped or 0) + (failed or 0),
            passed=passed,
            skipped=skipped,
            failed=failed,
            wall_seconds=typical([run.wall_seconds for run in runs]),
            machine_seconds=typical([run.machine_seconds for run in runs]),
            cost_usd=typical(costs) if costs else None,
            jobs=last.shard_seconds,
            setup_seconds=last.setup_seconds or 0.0,
        )


class Sides(NamedTuple):
    """One figure, on each side that is known."""

    before: float | None
    predicted: float | None
    actual: float | None

    def fields(self, key: str) -> dict[str, Any]:
        """As a verdict has them: `before_cost_usd`, `predicted_cost_usd`, `actual_cost_usd`."""
        return {f"{side}_{key}": value for side, value in self._asdict().items()}

    def figure(self, label: str, show: Callable[[Any], str]) -> Figure:
        detail = "" if self.predicted is None else f"predicted {show(self.predicted)}"
        was = "" if self.before is None else show(self.before)
        return Figure(label, show(self.actual), was, change(self.before, self.actual), detail)

    def bar_chart(self, title: str) -> BarChart:
        bars = zip(("Before", "Predicted", "Measured"), self, strict=True)
        return BarChart(title, [(label, value) for label, value in bars if value is not None])


@dataclass
class Comparison:
    step: str
    before: Side
    after: Side
    predicted: Side
    earlier: Runs = ()  # the latest ones, as the step was. Test reports alone make no runs.
    runs: Runs = ()  # with the change

    def sides(self, key: str) -> Sides:
        return Sides(*(getattr(side, key) for side in (self.before, self.predicted, self.after)))

    def medians(self, field: str) -> list[float | None]:
        return [middle(getattr(run, field) for run in side) for side in (self.earlier, self.runs)]

    @property
    def passed(self) -> bool:
        return all(run.passed for run in self.runs)

    def took(self) -> str:
        """`took 8 min as 3 shards`, held against the prediction, or else the time before."""
        before, after, predicted = self.before, self.after, self.predicted
        text = f"took {format_duration(after.wall_seconds)}"
        text += f" as {after.shards} shards" if (after.shards or 1) > 1 else ""
        text += f" over {after.runs} runs" if after.runs > 1 else ""
        if predicted.wall_seconds:
            return f"{text}, {foreseen(predicted.wall_seconds, predicted.wall_range)}"
        whose = f"build {before.build}'s"
        if before.runs > 1:
            whose = f"{self.earlier[-1].branch or 'main'}'s usual"
        return f"{text}, against {whose} {format_duration(before.wall_seconds)}"

    def troubles(self) -> Iterator[tuple[str, str]]:
        """Each reason to doubt the figures, with what shows it."""
        for run in (*self.runs, *self.earlier):
            if not run.passed:
                yield "The step failed, so it may have stopped early", f"build {run.build}"
        if not self.passed:
            return
        usual, now = self.medians("tests_passed")
        was = self.before.passed or usual
        if was and now is not None and now < FEWER_TESTS * was:
            trouble = "Fewer tests pass than before, so this is not the same work"
            yield trouble, f"{was:,.0f} → {now:,.0f}"
        elif self._is_too_fast():
            times = (format_duration(side.wall_seconds) for side in (self.before, self.after))
            yield "Too fast to be true; check that the tests still run", " → ".join(times)

    def _is_too_fast(self) -> bool:
        """Whether most of the runs seem to have stopped testing, by the model's own rule."""
        in_order = enumerate((*self.earlier, *self.runs))
        by_queue = grouped((run.queue, replace(run, position=n)) for n, run in in_order)
        setup = setups.given(self.before.setup_seconds)
        found = too_fast_runs(by_queue, dict.fromkeys(by_queue, setup))
        return sum(run.position >= len(self.earlier) for run in found) > len(self.runs) / 2

    def scatter(self) -> Iterator[str]:
        """Which runs each side has, and how far apart they were."""
        for which, runs in (("with the change", self.runs), ("before", self.earlier)):
            if len(runs) < 2 or not self.runs:
                continue
            walls, first, last = [run.wall_seconds for run in runs], runs[0], runs[-1]
            is_among = min(walls) <= (self.after.wall_seconds or 0) <= max(walls)
            is_chance = is_among and runs is self.earlier and len(self.runs) < SHIFT_RUNS
            yield (
                f"Its {len(runs)} passed runs {which} (builds {first.build} to {last.build}"
                f"{days(first.created_at, last.created_at)}) took from "
                f"{format_duration(min(walls))} to {format_duration(max(walls))}"
                f"{', so the difference may be chance' if is_chance else ''}."
            )


class Verdict(Row):
    """One step's change, or with no `step` all the changes that retime none."""

    name: Annotated[str, Column("Name")]
    pipeline: str
    step: Annotated[str | None, Column("Step", lambda row: row.label)]
    change: Annotated[str, Column("Change")]
    status: Annotated[Status, Column("Status")]
    figure: Annotated[Total, About("What the next five keys are: a wall time, or time a day.")]
    before_seconds: Annotated[Seconds | None, _OR_BLANK, Column("Before")]
    predicted_seconds: Annotated[Seconds, Column("Predicted")]
    predicted_low_seconds: Seconds
    predicted_high_seconds: Annotated[Seconds, Column("80% range", lambda r: span(r.predicted))]
    actual_seconds: Annotated[Seconds | None, _OR_BLANK, Column("Measured")]
    error: Annotated[float | None, About("The miss, as a share of the prediction.")]
    runs: Annotated[int, Column("Runs"), About("Passed runs with the change, or else builds.")]
    failed_runs: int = 0
    first_build: str | None
    cause: Annotated[
        str | None,
        Column("Why", lambda row: row.why),
        About("Of a miss: setup, speed, imbalance or traffic. Of a hold: wait or imbalance."),
    ]
    on_default_branch: bool
    setup_off_seconds: Annotated[Seconds | None, About("Null if unmeasured: then speed.")] = None
    speed_off_seconds: Annotated[Seconds | None, About("The rest of the mean job.")] = None
    imbalance_off_seconds: Annotated[Seconds | None, About("These three make the miss.")] = None
    wait_off_seconds: Annotated[Seconds | None, About("Over the wait of earlier runs.")] = None
    before_machine_seconds: Annotated[Seconds | None, About("Of a run, as all below.")] = None
    predicted_machine_seconds: Seconds | None = None
    actual_machine_seconds: Seconds | None = None
    before_cost_usd: Usd | None = None
    predicted_cost_usd: Usd | None = None
    actual_cost_usd: Usd | None = None
    recorded_at: datetime
    why: Annotated[str, Internal]
    predicted: Annotated[Estimate, Internal]
    sides: Annotated[Sides, Internal]

    @property
    def label(self) -> str:
        return display(self.step or "The pipeline")

    @classmethod
    def of(cls, record: Record, sides: Sides, predicted: Estimate, **more: Any) -> Self:
        actual, expected = sides.actual, predicted.expected
        return cls(
            name=record.name,
            pipeline=record.pipeline,
            recorded_at=record.recorded_at,
            sides=sides,
            predicted=predicted,
            predicted_low_seconds=predicted.low,
            predicted_high_seconds=predicted.high,
            error=actual / expected - 1 if actual is not None and expected else None,
            **sides.fields("seconds"),
            **more,
        )


def status_of(actual: float | None, predicted: Estimate, slack: float) -> Status:
    if actual is None:
        return "waiting"
    return "held" if predicted.low - slack <= actual <= predicted.high + slack else "missed"


def foreseen(seconds: float, within: Estimate | None) -> str:
    """`where 8 min (7 min to 9 min) was predicted`."""
    return f"where {format_duration(seconds)}{f' ({span(within)})' if within else ''} was predicted"


def moved(old: Side, new: Side) -> str:
    """`1 → 4 shards, to h200`, as far as both sides tell."""
    parts = []
    if old.shards and new.shards and old.shards != new.shards:
        parts.append(f"{old.shards} → {plural(new.shards, 'shard')}")
    if old.queue and new.queue and old.queue != new.queue:
        parts.append(f"to {new.queue}")
    return ", ".join(parts)


def figures(compared: Sequence[Comparison], *, is_part: bool = False) -> list[Figure]:
    """Of the steps that were measured, together. In part of an answer, they say whose they are."""
    measured = [each for each in compared if each.after.machine_seconds is not None]
    if not measured:
        return []
    kinds: dict[str, tuple[str, Callable[[Any], str]]] = {
        "wall_seconds": ("Wall time", format_duration),
        "machine_seconds": ("Machine time a run", format_duration),
        "cost_usd": ("Cost a run", money),
    }
    whose = quoted([display(measured[0].step)])
    if len(measured) > 1:
        whose = plural(len(measured), "step")
        del kinds["wall_seconds"]  # steps run side by side, so it has no sum
    found = []
    for key, (label, show) in kinds.items():
        by_side = zip(*(each.sides(key) for each in measured), strict=True)
        sides = Sides(*(None if None in values else sum(values) for values in by_side))
        if sides.actual is not None:
            title = f"{label.removesuffix(' a run')} of {whose}" if is_part else label
            found.append(sides.figure(title, show))
    return found if measured[0].passed else [replace(each, change="") for each in found]


def warnings(compared: Iterable[Comparison]) -> list[str]:
    """One for each kind of trouble, however many steps have it."""
    steps = grouped(
        (trouble, f'"{display(each.step)}" ({sign})')
        for each in compared
        for trouble, sign in each.troubles()
    )
    return [f"{trouble}: {listed(names)}." for trouble, names in steps.items()]


def notes(compared: Sequence[Comparison], book: PriceBook) -> list[str]:
    """What the figures rest on."""
    sides = (side for each in compared if each.after.shards for side in (each.before, each.after))
    scatter = compared[0].scatter() if len(compared) == 1 else ()
    return [*scatter, *billing((side.queue for side in sides if side.queue), book)]
