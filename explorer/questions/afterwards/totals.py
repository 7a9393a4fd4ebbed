"""What a record said of the whole pipeline, against the builds since all of its change landed.

As for a step, the predicted figures play no part in finding those builds.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated

import numpy as np

from explorer.core.durations import DAY, DAYS_A_MONTH, format_duration
from explorer.core.errors import ExplorerError
from explorer.core.estimate import Estimate
from explorer.core.scenario import Scenario
from explorer.model import series
from explorer.model.arrays import Floats, Mask
from explorer.model.forecast.forecast import forecast
from explorer.model.forecast.outcome import Outcome
from explorer.questions.afterwards.comparison import Sides, Status, Verdict, status_of
from explorer.questions.afterwards.steps import Landed, StepOutcome
from explorer.questions.forecasts import history_of, ready_for
from explorer.questions.workspace import Workspace
from explorer.render.rows import About, Column, Row
from explorer.render.view import Figure
from explorer.render.words import listed
from explorer.store import traffic
from explorer.store.records import Record, RecordedTotals, Total

SEARCHED_DAYS = 90
MOST_WEEKS = 4  # only the first count, so that what happens months later changes no verdict
SAME = 0.01  # figures that are this near are the same
_LAG_SECONDS = 120  # from a newer commit or a timeout until the job has ended
_TELL = "if it is made, name its first build with --since"

LABELS: Mapping[Total, str] = {
    "wall_seconds": "Wall time of a build",
    "machine_seconds_per_day": "Machine time a day",
    "builds_per_day": "Builds a day",
}


class TotalRow(Row):
    """One figure of the whole pipeline."""

    name: Annotated[str, Column("Name", detail=True)]
    figure: Annotated[
        Total,
        Column("Figure", lambda row: LABELS[row.figure]),
        About("wall_seconds, machine_seconds_per_day or builds_per_day."),
    ]
    status: Annotated[Status, Column("Status")]
    before: Annotated[float, Column("Before", lambda row: row.show(row.before))]
    predicted: Annotated[float, Column("Predicted", lambda row: row.show(row.predicted))]
    low: float
    high: Annotated[float, Column("80% range", lambda row: row.show(row.low, row.high))]
    actual: Annotated[float | None, Column("Measured", lambda row: row.show(row.actual))]

    def show(self, *values: float | None) -> str:
        known = [value for value in values if value is not None]
        if self.figure == "builds_per_day":
            return " to ".join(f"{round(count, 1):,g}" for count in known)
        return " to ".join(map(format_duration, known))

    def shown(self) -> Figure:
        sides = Sides(self.before, self.predicted, self.actual)
        return replace(sides.figure(LABELS[self.figure], self.show), in_headline=True)


class Past:
    """Some builds as they really ran, measured as the forecast measures them."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome, self.builds = outcome, outcome.month.builds
        self.walls = outcome.month.draws().walls[0]
        self.machine = outcome.spend.machine_seconds[0]

    def complete(self, trigger: str | None) -> Mask:
        return self.builds.complete & self.builds.on(trigger) & (self.walls > 0)


def builds_between(
    space: Workspace,
    pipeline: str,
    since: datetime,
    until: datetime | None = None,
    branch: str | None = None,
) -> Past | None:
    """None if no job has finished in any."""
    choice = traffic.Choice(pipeline, branch=branch, until=until, since=since)
    if not space.ask(traffic.listing, choice).in_month.any():
        return None
    history = history_of(space, pipeline, branch=branch, since=since, until=until)
    return Past(forecast(history, Scenario()).before)


class TotalsOutcome:
    """Its `rows` have each recorded figure, which waits until enough builds have the change."""

    def __init__(
        self, space: Workspace, record: Record, steps: Sequence[StepOutcome], landed: Landed
    ) -> None:
        assert record.totals
        self._space, self._record, self._said, self._steps = space, record, record.totals, steps
        self._branch = landed.branch or self._said.branch
        self._actual: dict[Total, float] = {}
        self._builds: list[str] = []
        self._on_trunk = False
        self._why_lacking = "a figure a day takes a week of all builds with the change"
        try:
            later, start = self._later_builds(landed)
        except ExplorerError as reason:
            self._why_lacking = str(reason).removesuffix(".")
        else:
            self._measure(later, start)
        self.rows = [self._row(figure) for figure in self._said.figures]

    def _row(self, figure: Total) -> TotalRow:
        recorded, actual = self._said.figures[figure], self._actual.get(figure)
        after = Estimate(*recorded.after)
        return TotalRow(
            name=self._record.name,
            figure=figure,
            status=status_of(actual, after, SAME * after.expected),
            before=recorded.before,
            predicted=after.expected,
            low=after.low,
            high=after.high,
            actual=actual,
        )

    def verdict(self) -> Verdict:
        """On the changes that retime no step, by the time that they were to move the most."""
        times = [row for row in self.rows if row.figure != "builds_per_day"]
        if self._steps and self._said.skipping and not self._said.reordered:
            # The wall time's move is then the steps' doing, and they have their own verdicts.
            times = [row for row in times if row.figure != "wall_seconds"] or times
        main = max(times, key=lambda row: abs(row.predicted - row.before) / (row.before or 1))
        count = next((row for row in self.rows if row not in times), None)
        predicted = Estimate(main.predicted, main.low, main.high)
        why = self._why_lacking if main.status == "waiting" else ""
        cause = None
        if main.status == "missed" and main.figure != "wall_seconds" and count and count.actual:
            at_foreseen_traffic = (main.actual or 0) * count.predicted / count.actual
            if status_of(at_foreseen_traffic, predicted, SAME * main.predicted) == "held":
                why, cause = "the number of builds explains the miss", "traffic"
        return Verdict.of(
            self._record,
            Sides(main.before, main.predicted, main.actual),
            predicted,
            step=None,
            change=listed(self._said.levers, 3),
            status=main.status,
            figure=main.figure,
            runs=len(self._builds),
            first_build=next(iter(self._builds), None),
            cause=cause,
            why=why,
            on_default_branch=self._on_trunk,
        )

    def _later_builds(self, landed: Landed) -> tuple[Past, float]:
        """And when the first came that has all of the change, in seconds since the epoch."""
        if (cutoff := (landed.since or self._record.cutoff).created_at) is None:
            raise ExplorerError("the builds have no dates")
        since = cutoff + timedelta(microseconds=1)
        merged = [] if landed.is_told else [step.merged_at for step in self._steps]
        if None in merged:
            raise ExplorerError("not all of the steps have changed on the default branch")
        first = max(filter(None, merged), default=since)
        between = partial(builds_between, self._space, self._record.pipeline, branch=self._branch)
        if not (later := between(since, first + timedelta(SEARCHED_DAYS))):
            raise ExplorerError("the store has no later build")
        start = first.replace(tzinfo=UTC).timestamp()
        if self._said.levers and not landed.is_told:
            earlier = between(since - timedelta(DAYS_A_MONTH), since)
            start = max(start, self._landing(earlier, later))
        return later, start

    def _landing(self, earlier: Past | None, later: Past) -> float:
        """When the first build came that shows the levers."""
        said = self._said
        if earlier and said.skipping:
            scenario = Scenario.from_toml(said.skipping)
            was, now = (_altered(self._space, scenario, each) for each in (earlier, later))
            if any(was) and now:
                if (row := series.stopped_at(now, was)) is not None:
                    return float(later.builds.created[row])
                if not any(now):
                    raise ExplorerError("there are too few later builds to tell")
                raise ExplorerError(f"{sum(now):,} of {len(now):,} later builds lack it; {_TELL}")
        if self._steps:
            return 0.0  # the levers came with them, as far as anything tells
        if not earlier or (said.skipping and not said.reordered):
            raise ExplorerError(f"nothing in the store shows the change; {_TELL}")
        old, new = (_held_until(each, said) for each in (earlier, later))
        rows = np.flatnonzero(~np.isnan(new))
        row = series.first_shift(old[~np.isnan(old)].tolist(), new[rows].tolist())
        if row is None:
            raise ExplorerError(f"the later builds show no lasting change; {_TELL}")
        return float(later.builds.created[rows[row]])

    def _measure(self, later: Past, start: float) -> None:
        """Figures a day take whole weeks, since weekends are quiet, and all of the traffic."""
        days = (later.builds.created - start) / DAY
        weeks = min(MOST_WEEKS, math.ceil(days.max() + 1e-9) // 7)
        has_weeks = weeks and self._branch == self._said.branch
        counted = (days >= 0) & (days < 7 * MOST_WEEKS)
        self._builds = later.builds.name[counted].tolist()
        self._on_trunk = bool(later.builds.trunk[counted].any())
        walls = later.walls[counted & later.complete(self._said.trigger)]
        if walls.size >= series.SHIFT_RUNS:
            self._actual["wall_seconds"] = float(np.median(walls))
        elif has_weeks:
            self._why_lacking = f"fewer than {series.SHIFT_RUNS} complete builds have the change"
        if has_weeks:
            own = counted & (days < 7 * weeks) & later.outcome.month.started
            scale = 7 * weeks * later.outcome.history.stored_share
            self._actual["machine_seconds_per_day"] = float(later.machine[own].sum() / scale)
            self._actual["builds_per_day"] = float(own.sum() / scale)


def _altered(space: Workspace, scenario: Scenario, past: Past) -> list[bool]:
    """For each build, whether the scenario would still change it; nothing if that is unknown."""
    count = len(past.builds)
    found = forecast(ready_for(space, past.outcome.history, scenario), scenario)
    if found.not_priced:
        return []
    old, new, altered = found.before, found.after, np.zeros(count, bool)
    for step, ends in old.schedule.ends.items():
        altered |= old.month.has(step) != new.month.has(step)[:count]
        altered |= abs(ends - new.schedule.ends[step][:count]) > _LAG_SECONDS
    return list(altered.tolist())


def _held_until(past: Past, totals: RecordedTotals) -> Floats:
    """When each complete build let the last job of the reordered steps go; else its wall time."""
    times = past.outcome.schedule.times
    moments = np.full(len(past.builds), np.nan) if totals.reordered else past.walls
    for each in (each for step in totals.reordered for each in times.get(step, ())):
        # With a lag added, a few seconds more or less are no new level.
        last = each.runnable[:, :, 0].max(axis=1).clip(0) + _LAG_SECONDS
        moments[each.runs.builds] = np.fmax(moments[each.runs.builds], last)
    return np.where(past.complete(totals.trigger), moments, np.nan)
