"""`--record NAME`: keeps what a question predicted, for `verify`."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from explorer.core.changes import AUTOMATIC_SPLITTER, Gate, Merge, Retirement, StepChange
from explorer.core.errors import ExplorerError
from explorer.core.scenario import Scenario
from explorer.core.shapes import PREDICTIONS, Batch
from explorer.model import series
from explorer.model.forecast import ranges
from explorer.model.forecast.edits import Entry, Limit, Traffic
from explorer.model.forecast.forecast import Forecast
from explorer.model.forecast.runs import Runs, presence
from explorer.model.step.prediction import Prediction
from explorer.questions.forecasts import forecast_of
from explorer.questions.workspace import Workspace
from explorer.render import effects
from explorer.render.result import Result
from explorer.render.words import command, day
from explorer.store import records
from explorer.store.records import (
    RecordedChange,
    RecordedFigure,
    RecordedSide,
    RecordedTotals,
    Total,
)

MAX_NAME_LENGTH = 200


class OneStep(NamedTuple):
    """What `shards` predicts. Test reports alone make no forecast, so it may have none."""

    before: Prediction
    after: Prediction
    trunk: bool | None


def record(
    space: Workspace, name: str, result: Result, said: Forecast | OneStep, *, replace: bool = False
) -> Result:
    """Keep a prediction under `name`. Gives `result`, saying so."""
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise ExplorerError(
            f"The name to record under must be one line of 1 to {MAX_NAME_LENGTH} characters."
        )
    if isinstance(said, Forecast):
        pipeline, steps = said.history.pipeline, [*_retimed(said), *_removed(said)]
        totals: RecordedTotals | None = _totals(said, steps)
    else:
        pipeline, (before, after, trunk) = result.pipeline, said
        steps = [_change(after.step, _side(before), after, trunk)] if _differ(before, after) else []
        has_jobs = steps and space.step_index().has_jobs(pipeline, after.step)
        totals = _totals(forecast_of(space, result.scenario), steps) if has_jobs else None
    if not steps and not (totals and totals.levers):
        raise ExplorerError(
            f'There is nothing to record as "{name}": this answer predicts no change in any time.'
        )
    earlier = next((each for each in space.ask(records.saved) if each.name == name), None)
    if earlier and not replace:
        raise ExplorerError(
            f'A prediction was recorded as "{name}" on {day(earlier.recorded_at)}. '
            "Choose another name, or give --replace to erase it and its verdict."
        )
    cutoff = space.ask(records.cutoff_now, pipeline)
    content = records.Record(
        name=name,
        recorded_at=datetime.now(UTC).replace(tzinfo=None),
        version=records.VERSION,
        pipeline=pipeline,
        latest_created_at=cutoff.created_at,
        latest_number=cutoff.number,
        unordered_builds=cutoff.unordered,
        changes=tuple(steps),
        totals=totals,
    )
    row = (name, content.recorded_at, content.model_dump_json())
    space.add([Batch(predictions=pl.DataFrame([row], PREDICTIONS, orient="row"))])
    note = f'Recorded as "{name}"'
    if earlier:
        note += f", in place of the one of {day(earlier.recorded_at)}"
    if space.is_demo:
        return result.noting(f"{note}, but the demo keeps nothing once it is closed.")
    return result.noting(f"{note}. Once it is merged, run `{command('verify', name)}`.")


def _retimed(found: Forecast) -> Iterator[RecordedChange]:
    """Each step that is new or takes another time, where it runs the most."""
    today, reshaper = found.history.today, found.history.reshaper
    merged = {change.into for change in found.scenario.changes if isinstance(change, Merge)}
    for step, blocks in found.changed.runs.items():
        old = today.runs.get(step, ())
        new = [runs for runs in blocks if runs.prediction or not old or step in merged]
        if not (now := max((runs for runs in new if runs not in old), key=len, default=None)):
            continue
        alike = [runs for runs in old if runs.queue == now.origin.from_queue]
        was = max(alike or old, key=len, default=None)
        sides = {bool(found.changed.builds.trunk[row]) for runs in new for row in runs.builds}
        trunk = sides.pop() if len(sides) == 1 and len(new) < len(blocks) else None
        before = was and reshaper.prediction(was, StepChange("", setup=now.origin.setup))
        side = _side(before) if before else None
        if not now.change:
            yield RecordedChange(step=step, before=side, after=_joined(found, now), trunk=trunk)
        elif not before or _differ(before, reshaper.prediction(now)):
            yield _change(step, side, reshaper.prediction(now), trunk)


def _removed(found: Forecast) -> Iterator[RecordedChange]:
    """Each step that leaves a queue: in all builds, in the default branch's, or in the others."""
    today, changed = found.history.today, found.changed
    trunk, count = changed.builds.trunk, len(changed.builds)
    steps, earlier = [], today
    for entry, month in found.months:
        if isinstance(entry, Merge | Retirement) or getattr(entry, "remove", False):
            steps += [s for s in today.runs if set(earlier.runs[s]) != set(month.runs[s])]
        earlier = month
    for step in dict.fromkeys(steps):
        for queue in sorted({runs.queue for runs in today.runs[step]}):
            old = [runs for runs in today.runs[step] if runs.queue == queue]
            new = [runs for runs in changed.runs[step] if runs.origin.from_queue == queue]
            kept = set(trunk[presence(new, count)].tolist())
            if lost := set(trunk[presence(old, count)].tolist()) - kept:
                before = _side(found.history.reshaper.prediction(max(old, key=len)))
                where = lost.pop() if kept else None
                yield RecordedChange(step=step, before=before, after=None, trunk=where)


def _totals(found: Forecast, steps: Sequence[RecordedChange]) -> RecordedTotals:
    history, before, after = found.history, found.before, found.after
    figures: dict[Total, RecordedFigure] = {}
    if after.month.started.any():
        figures["wall_seconds"] = RecordedFigure(
            before=before.wall_seconds, after=astuple(after.wall)
        )
    if history.builds_per_day and not history.is_chosen:
        days = len(history.today.builds) / (history.builds_per_day * history.stored_share)
        created, weight = after.month.builds.created, after.month.builds.weight
        daily: dict[Total, np.ndarray] = {
            "machine_seconds_per_day": after.spend.machine_seconds,
            "builds_per_day": after.month.started[None],
        }
        for name, drawn in daily.items():
            expected = ranges.of_a_week(getattr(after, name), created, drawn * weight, days)
            figures[name] = RecordedFigure(before=getattr(before, name), after=astuple(expected))
    gone = {change.step for change in steps if change.after is None}
    skipping = {each: bare for each in found.scenario.changes if (bare := _skipping(each, gone))}
    reordering = [entry for entry, _ in found.months if _reorders(entry)]
    levers: list[Entry] = [*skipping, *reordering]
    if not steps and all(each.before == each.after[0] for each in figures.values()):
        levers = []
    return RecordedTotals(
        trigger=found.trigger,
        branch=found.scenario.branch,
        figures=figures,
        levers=tuple(dict.fromkeys(map(_words, levers))),
        skipping=Scenario(changes=tuple(skipping.values())).toml() if skipping else None,
        reordered=tuple(entry.step for entry in reordering if isinstance(entry, StepChange)),
    )


def _skipping(entry: Entry, gone: set[str]) -> Gate | StepChange | None:
    """Only what it says about which jobs run, or where they are stopped."""
    if not isinstance(entry, StepChange):
        return entry if isinstance(entry, Gate) else None
    if entry.like == entry.step:
        return StepChange(entry.step, on=entry.on, add=True, like=entry.like)
    if (entry.remove and entry.step not in gone) or entry.timeout is not None:
        return StepChange(entry.step, on=entry.on, remove=entry.remove, timeout=entry.timeout)
    return None


def _reorders(entry: Entry) -> bool:
    if isinstance(entry, StepChange):
        return not entry.add and (entry.needs is not None or entry.max_parallel is not None)
    return isinstance(entry, Limit | Traffic)


def _words(entry: Entry) -> str:
    is_of_all = isinstance(entry, Traffic) or (isinstance(entry, Gate) and not entry.step)
    return ("" if is_of_all else f'"{effects.name_of(entry)}": ') + effects.said(entry)


def _differ(old: Prediction, new: Prediction) -> bool:
    one, other = _side(old), _side(new)
    return (one.queue, sorted(one.job_seconds)) != (other.queue, sorted(other.job_seconds))


def _change(
    step: str, before: RecordedSide | None, after: Prediction, trunk: bool | None
) -> RecordedChange:
    assumed = after.assumptions
    said = {"setup": assumed.setup.source}
    if speed := assumed.speed:
        said["speed"] = f"tests take {speed.factor:.2f} times as long ({speed.source})"
    if assumed.imbalance:
        said["imbalance"] = assumed.imbalance.source
    elif assumed.splitter and after.shards > 1:
        said["imbalance"] = f"tests split by {assumed.splitter}"
    return RecordedChange(
        step=step,
        before=before,
        after=_side(after),
        trunk=trunk,
        any_shards=assumed.splitter == AUTOMATIC_SPLITTER,
        allows_for_imbalance=assumed.imbalance is not None,
        words=effects.said(replace(after.change, shards=None, queue=None)),
        assumptions=said,
    )


def _side(prediction: Prediction) -> RecordedSide:
    return RecordedSide(
        queue=prediction.queue,
        job_seconds=tuple(round(seconds, 3) for seconds in prediction.job_seconds),
        setup_seconds=prediction.loads[0].setup_seconds,
        wall_seconds=astuple(prediction.wall),
        machine_seconds=astuple(prediction.machine),
        basis=prediction.basis,
    )


def _joined(found: Forecast, runs: Runs) -> RecordedSide:
    """Of a step that the forecast put together by itself, such as a merged job."""
    usual, noise = runs.usual.tolist(), found.history.predictor.model.priors.run_noise
    walls = runs.whole[runs.passed if runs.passed.any() else ...].max(axis=1)
    spread = series.spread(walls.tolist(), usual[0], noise)
    return RecordedSide(
        queue=runs.queue,
        job_seconds=usual,
        setup_seconds=0.0,
        wall_seconds=astuple((spread + runs.wall_spread).around(usual[0])),
        machine_seconds=astuple((spread + runs.machine_spread).around(sum(usual))),
        basis=runs.basis,
    )
