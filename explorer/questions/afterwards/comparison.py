"""What `check` and `verify` both say: a change's runs, beside those before and the prediction."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import zip_longest
from statistics import median
from typing import Annotated, Any, Literal, NamedTuple, Self

from explorer.core.durations import format_duration
from explorer.core.estimate import Estimate
from explorer.core.groups import grouped
from explorer.core.names import display
from explorer.model.step import setups
from explorer.model.step.profile import too_fast_runs
from explorer.render.rows import About, Column, Internal, Row, Seconds, Unit, Usd
from explorer.render.view import BarChart, Figure
from explorer.render.words import change, listed, money, plural, span
from explorer.store.records import FinishedRun, Record, Total, Way

FEWER_TESTS = 0.9  # of those that passed before
OUTCOMES = ("passed", "skipped", "failed")

Status = Literal["missed", "held", "waiting"]
Runs = Sequence[FinishedRun]
Trouble = tuple[str, str, str]  # what is wrong, with which step, and the figures that show it

_OR_BLANK = Unit(lambda seconds: "" if seconds is None else format_duration(seconds))


class Sides(NamedTuple):
    """One figure, on each side that is known."""

    before: float | None = None
    predicted: float | None = None
    actual: float | None = None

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
    earlier: Runs  # the latest passed ones, as the step was
    runs: Runs  # with the change

    def medians(self, field: str) -> list[float | None]:
        return [middle(getattr(run, field) for run in side) for side in (self.earlier, self.runs)]

    def times(self, field: str) -> str:
        return " → ".join(map(format_duration, self.medians(field)))

    def lost_work(self, setup_seconds: float) -> Iterator[Trouble]:
        """A sign that the runs no longer do what the earlier ones did."""
        was, now = self.medians("tests_passed")
        if was and now is not None and now < FEWER_TESTS * was:
            trouble = "Fewer tests pass than before, so this is not the same work"
            yield trouble, self.runs[0].step, f"{was:,.0f} → {now:,.0f}"
        elif self._is_too_fast(setup_seconds):
            trouble = "Too fast to be true; check that the tests still run"
            yield trouble, self.runs[0].step, self.times("wall_seconds")

    def _is_too_fast(self, setup_seconds: float) -> bool:
        """Whether most of the runs seem to have stopped testing, by the model's own rule."""
        in_order = enumerate((*self.earlier, *self.runs))
        by_queue = grouped((run.queue, replace(run, position=n)) for n, run in in_order)
        found = too_fast_runs(by_queue, dict.fromkeys(by_queue, setups.given(setup_seconds)))
        return sum(run.position >= len(self.earlier) for run in found) > len(self.runs) / 2


class Times(Row):
    wall_seconds: Seconds | None
    machine_seconds: Seconds | None

    @classmethod
    def of(cls, jobs: Sequence[float], **more: Any) -> Self:
        machine = sum(jobs) if jobs else None
        return cls(wall_seconds=max(jobs, default=None), machine_seconds=machine, **more)


class Side(Times):
    build: str
    tests: int | None
    passed: int | None
    skipped: int | None
    failed: int | None
    runs: Annotated[int, About("How many its times rest on.")] = 1
    queue: str | None = None
    shards: int | None = None
    cost_usd: Usd | None = None


class Shard(Row):
    shard: Annotated[int, Column("Shard")]
    predicted_seconds: Annotated[Seconds | None, Column("Predicted")]
    actual_seconds: Annotated[
        Seconds | None,
        Column("Actual"),
        Column("Off by", lambda row: change(row.predicted_seconds, row.actual_seconds, "0%")),
    ]

    @classmethod
    def each_of(cls, predicted: Sequence[float], actual: Sequence[float]) -> list[Self]:
        return [
            cls(shard=number, predicted_seconds=foreseen, actual_seconds=took)
            for number, (foreseen, took) in enumerate(zip_longest(predicted, actual), 1)
        ]


class Changed(Row):
    test: str
    before: str
    after: str


class Check(Row):
    pipeline: str
    step: str
    same: Annotated[bool | None, About("Whether the same tests ran; null if nothing tells.")]
    before: Side
    after: Side
    predicted: Times
    shards: list[Shard]
    missing: Annotated[Sequence[str], About("Tests that the run left out.")] = ()
    added: Sequence[str] = ()
    repeated: Annotated[Sequence[str], About("Tests that it ran more than once.")] = ()
    changed: Annotated[Sequence[Changed], About("Tests with another outcome.")] = ()
    lists_tests: Annotated[bool, Internal] = False  # without that, only their counts are known

    def counts(self, names: Sequence[str] = OUTCOMES) -> dict[str, tuple[int, int]]:
        """Those that both sides have."""
        pairs = {name: (getattr(self.before, name), getattr(self.after, name)) for name in names}
        return {name: pair for name, pair in pairs.items() if None not in pair}

    def sides(self, key: str) -> Sides:
        predicted = getattr(self.predicted, key, None)
        return Sides(getattr(self.before, key), predicted, getattr(self.after, key))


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
        About("Of a miss: setup, speed, imbalance or traffic. `wait` if that undid a hold."),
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

    @property
    def label(self) -> str:
        return display(self.step or "The pipeline")

    def sides(self, key: str) -> Sides:
        return Sides(*(getattr(self, f"{side}_{key}") for side in Sides._fields))

    @classmethod
    def of(
        cls,
        record: Record,
        before: float | None,
        predicted: Estimate,
        actual: float | None,
        **more: Any,
    ) -> Self:
        expected = predicted.expected
        return cls(
            name=record.name,
            pipeline=record.pipeline,
            recorded_at=record.recorded_at,
            predicted=predicted,
            predicted_low_seconds=predicted.low,
            predicted_high_seconds=predicted.high,
            error=actual / expected - 1 if actual is not None and expected else None,
            **Sides(before, expected, actual).fields("seconds"),
            **more,
        )


def status_of(actual: float | None, predicted: Estimate, slack: float) -> Status:
    if actual is None:
        return "waiting"
    return "held" if predicted.low - slack <= actual <= predicted.high + slack else "missed"


def middle(values: Iterable[float | None]) -> float | None:
    """The median of those that are known."""
    known = [value for value in values if value is not None]
    return median(known) if known else None


def moved(before: Way, after: Way) -> str:
    """`1 → 4 shards, to h200`."""
    (old_queue, old_shards), (queue, shards) = before, after
    parts = [f"{old_shards} → {plural(shards, 'shard')}"] if shards != old_shards else []
    return ", ".join(parts if queue == old_queue else [*parts, f"to {queue}"])


def warnings(troubles: Iterable[Trouble]) -> list[str]:
    """One for each kind of trouble, however many steps have it."""
    steps = grouped((trouble, f'"{display(step)}" ({sign})') for trouble, step, sign in troubles)
    return [f"{trouble}: {listed(names)}." for trouble, names in steps.items()]


def figures(wall: Sides, machine: Sides, cost: Sides) -> list[Figure]:
    """Those that were measured."""
    kinds = [
        ("Wall time", format_duration, wall),
        ("Machine time a run", format_duration, machine),
        ("Cost a run", money, cost),
    ]
    return [sides.figure(label, show) for label, show, sides in kinds if sides.actual is not None]
