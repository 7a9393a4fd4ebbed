"""What a record said of the whole pipeline, against the builds since all of its change landed.

As for a step, the predicted figures play no part in finding those builds.
"""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, timedelta
from functools import partial
from typing import NamedTuple

import numpy as np

from explorer.core.durations import DAYS_A_MONTH
from explorer.core.errors import ExplorerError
from explorer.core.scenario import Scenario
from explorer.model import series
from explorer.model.arrays import Floats
from explorer.model.forecast.forecast import forecast
from explorer.model.forecast.history import DAY
from explorer.questions.afterwards.past import Past, builds_between
from explorer.questions.afterwards.record import Record, RecordedTotals, Total
from explorer.questions.afterwards.steps import Landed, StepOutcome
from explorer.questions.forecasts import ready_for
from explorer.questions.workspace import Workspace

SEARCHED_DAYS = 90
MOST_WEEKS = 4  # only the first count, so that what happens months later changes no verdict
_LAG_SECONDS = 120  # from a newer commit or a timeout until the job has ended
_TELL = "if it is made, name its first build with --since"


class Measured(NamedTuple):
    why_lacking: str  # of a figure that has no value yet
    values: Mapping[Total, float] = {}
    builds: Sequence[str] = ()
    on_trunk: bool = False


def measure(
    space: Workspace,
    record: Record,
    totals: RecordedTotals,
    steps: Sequence[StepOutcome],
    landed: Landed,
) -> Measured:
    branch = landed.branch or totals.branch
    try:
        if (cutoff := (landed.since or record.cutoff).created_at) is None:
            raise ExplorerError("the builds have no dates")
        since = cutoff + timedelta(microseconds=1)
        merged = [] if landed.is_told else [step.merged_at for step in steps]
        if None in merged:
            raise ExplorerError("not all of the steps have changed on the default branch")
        first = max(filter(None, merged), default=since)
        between = partial(builds_between, space, record.pipeline, branch=branch)
        if not (later := between(since, first + timedelta(SEARCHED_DAYS))):
            raise ExplorerError("the store has no later build")
        start = first.replace(tzinfo=UTC).timestamp()
        if totals.levers and not landed.is_told:
            earlier = between(since - timedelta(DAYS_A_MONTH), since)
            start = max(start, _landing(space, totals, earlier, later, has_steps=bool(steps)))
    except ExplorerError as reason:
        return Measured(str(reason).removesuffix("."))
    return _since(totals, later, start, is_all_traffic=branch == totals.branch)


def _landing(
    space: Workspace, totals: RecordedTotals, earlier: Past | None, later: Past, *, has_steps: bool
) -> float:
    """When the first build came that shows the levers, in seconds since the epoch."""
    if earlier and totals.skipping:
        scenario = Scenario.from_toml(totals.skipping)
        was, now = (_altered(space, scenario, each) for each in (earlier, later))
        if any(was) and now:
            if (row := series.stopped_at(now, was)) is not None:
                return float(later.builds.created[row])
            if not any(now):
                raise ExplorerError("there are too few later builds to tell")
            raise ExplorerError(f"{sum(now):,} of {len(now):,} later builds lack it; {_TELL}")
    if has_steps:
        return 0.0  # the levers came with them, as far as anything tells
    if not earlier or (totals.skipping and not totals.reordered):
        raise ExplorerError(f"nothing in the store shows the change; {_TELL}")
    old, new = (_held_until(each, totals) for each in (earlier, later))
    rows = np.flatnonzero(~np.isnan(new))
    row = series.first_shift(old[~np.isnan(old)].tolist(), new[rows].tolist())
    if row is None:
        raise ExplorerError(f"the later builds show no lasting change; {_TELL}")
    return float(later.builds.created[rows[row]])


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


def _since(totals: RecordedTotals, later: Past, start: float, *, is_all_traffic: bool) -> Measured:
    """Figures a day take whole weeks, since weekends are quiet."""
    days = (later.builds.created - start) / DAY
    weeks = min(MOST_WEEKS, math.ceil(days.max() + 1e-9) // 7) if is_all_traffic else 0
    counted = (days >= 0) & (days < 7 * MOST_WEEKS)
    actual: dict[Total, float] = {}
    why = "a figure a day takes a week of all builds with the change"
    if (walls := later.walls[counted & later.complete(totals.trigger)]).size >= series.SHIFT_RUNS:
        actual["wall_seconds"] = float(np.median(walls))
    elif weeks:
        why = f"fewer than {series.SHIFT_RUNS} complete builds have the change"
    if weeks:
        own = counted & (days < 7 * weeks) & later.outcome.month.started
        scale = 7 * weeks * later.outcome.history.stored_share
        actual["machine_seconds_per_day"] = float(later.machine[own].sum() / scale)
        actual["builds_per_day"] = float(own.sum() / scale)
    builds = later.builds.take(counted)
    return Measured(why, actual, builds.name.tolist(), bool(builds.trunk.any()))
