"""A step's real runs, as they would have gone after a change.

The predictor says how the step's work spreads over shards and queues. Each build says how much work
there was that day, how long its jobs waited, and which were retried.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from explorer.core.changes import StepChange
from explorer.core.estimate import Spread, weakest
from explorer.model.arrays import Floats, Indexes
from explorer.model.forecast.month import Month
from explorer.model.forecast.runs import ABSENT, PASSED, Runs, no_jobs
from explorer.model.step.curve import ShardCurve
from explorer.model.step.model import Speed
from explorer.model.step.prediction import Prediction
from explorer.model.step.predictor import Predictor
from explorer.model.step.profile import Profile

_KEPT = 8_192
_LIKE = Spread(0.1, 0.1)  # how far a new step may be from the one that it takes after
# What a StepChange says that is no business of the predictor's.
_NOT_PREDICTED: dict[str, Any] = {
    **dict.fromkeys(("from_queue", "on", "like", "timeout", "needs", "max_parallel", "build_once")),
    "step": "",
    "add": False,
}


class Reshaper:
    """With `is_chosen`, a step that moves to where it has run takes its usual time there."""

    def __init__(self, today: Month, predictor: Predictor, is_chosen: bool) -> None:
        self._today, self._predictor, self._is_chosen = today, predictor, is_chosen
        self._predicted = lru_cache(_KEPT)(predictor.predict)
        self.changed = lru_cache(_KEPT)(self._change)

    def profile(self, runs: Runs) -> Profile | None:
        """None unless the predictor has sound runs of the step, on the queue where it is today."""
        origin = runs.origin
        profile = self._predictor.model.profiles.get(origin.step, {}).get(origin.from_queue or "")
        return None if profile is None or profile.is_too_fast else profile

    def prediction(self, runs: Runs, change: StepChange | None = None) -> Prediction:
        """Of the runs as they are, or with one more change."""
        if change is None and runs.prediction:
            return runs.prediction
        whole = runs.origin.then(change) if change else runs.origin
        if self.profile(runs):
            return self._predicted(whole)
        curve = self.curve(runs, whole)
        return curve.at(whole.shards or curve.today.shards)

    def as_made(self, runs: Runs) -> Prediction:
        """Also of runs that a forecast made up, as by a merge, of which no step's past tells."""
        if runs.change or runs.basis == "measured":
            return self.prediction(runs)
        jobs = self._predictor.baseline_of_jobs(runs.step, runs.queue, runs.usual.tolist())
        return self._predictor.curve(StepChange(runs.step), jobs).at(runs.shards)

    def curve(self, runs: Runs, change: StepChange) -> ShardCurve:
        """With one more change, at any count. Without sound runs, these themselves must do."""
        whole, baseline = runs.origin.then(change), None
        if not self.profile(runs):
            jobs = (runs.usual if runs.usual_before is None else runs.usual_before).tolist()
            queue = str(whole.from_queue)
            baseline = self._predictor.baseline_of_jobs(whole.step, queue, jobs, whole.setup)
        return self._predictor.curve(whole, baseline)

    def _change(self, runs: Runs, change: StepChange) -> Runs:
        runs = self._reshape(runs, replace(change, **_NOT_PREDICTED))
        if change.queue and change.queue != runs.queue:
            runs = self._today.moved(runs, change.queue)
        return replace(runs, timeout=change.timeout) if change.timeout else runs

    def _reshape(self, runs: Runs, change: StepChange) -> Runs:
        """`change` has only what the predictor knows of. The runs keep their waits."""
        change = self._effective(runs, change)
        whole = runs.origin.then(change)
        if whole == runs.origin:
            return runs
        if not whole.alters_jobs:
            return replace(runs, change=whole)
        assumed = StepChange("", setup=change.setup, repeats=change.repeats, splits=change.splits)
        before = runs.prediction or self.prediction(runs, assumed)
        after = self.prediction(runs, change)
        if (after.loads, after.queue) == (before.loads, before.queue):
            return replace(runs, change=whole)
        # A build has had its own luck already, which is all the range that today's has.
        bare = StepChange(whole.step, whole.from_queue)
        noise = self.prediction(replace(runs, change=bare, prediction=None), assumed)
        wall_spread = _less(after.wall.spread, noise.wall.spread)
        return replace(
            self._retimed(runs, change, before, after),
            change=whole,
            prediction=after,
            usual_before=runs.usual if runs.usual_before is None else runs.usual_before,
            basis=weakest(runs.basis, after.basis if self.profile(runs) else "assumed"),
            wall_spread=wall_spread,
            machine_spread=_less(after.machine.spread, noise.machine.spread),
            shared_doubt=_shared_doubt(after.assumptions.speed, wall_spread),
        )

    def _effective(self, runs: Runs, change: StepChange) -> StepChange:
        """The change, less what is true of the runs already."""
        if change.queue == runs.queue:
            change = replace(change, queue=None, speed=None)
        if change.shards == runs.shards and not change.splitter:
            # With test timings, even today's shard count may be split better than it is.
            is_timed = runs.shards > 1 and self.prediction(runs, change).assumptions.unit
            change = change if is_timed else replace(change, shards=None)
        return change

    def _retimed(self, runs: Runs, change: StepChange, old: Prediction, new: Prediction) -> Runs:
        setup, work = old.loads[0].setup_seconds, sum(load.work_seconds for load in old.loads)
        # Of the usual setup and the usual work, what each run got through.
        paid = np.minimum(runs.whole, setup)
        own_work = runs.whole - paid
        ones = np.ones(len(runs))
        setup_share = runs.mean_of_shards(paid) / setup if setup else ones
        work_share = runs.mean_of_shards(own_work) * runs.shards / work if work else ones
        if self._is_chosen and change.queue and new.assumptions.speed is None:
            setup_share = np.where(runs.passed, 1.0, setup_share)
            work_share = np.where(runs.passed, 1.0, np.minimum(work_share, 1.0))
        setups = new.loads[0].setup_seconds * setup_share[:, None]
        works = np.array(sorted((load.work_seconds for load in new.loads), reverse=True))
        if change.shards or change.splitter or change.drop_tests:
            return runs.resharded(setups + works * work_share[:, None])
        return runs.lasting(setups + _parts(own_work) * works.sum() * work_share[:, None])

    def repeated_phases(self, runs: Runs) -> set[str]:
        phases = self.prediction(runs).phases
        return {phase.name for phase in phases if phase.role == "repeats" and phase.is_recorded}

    def setup_seconds(self, runs: Runs, shared_phases: Collection[str] = ()) -> float:
        """What a job would not pay after another's. A guessed setup counts as none."""
        today = self.prediction(runs)
        is_guessed = today.assumptions.setup.basis == "assumed"
        phases = (p.seconds for p in today.phases if p.name in shared_phases and not p.in_setup)
        return (0.0 if is_guessed else today.loads[0].setup_seconds) + sum(phases)


def _parts(values: Floats) -> Floats:
    """Each one's part of its row; equal parts of a row of zeros."""
    totals = values.sum(axis=1, keepdims=True)
    equal = np.full_like(values, 1 / values.shape[1])
    return np.divide(values, totals, out=equal, where=totals > 0)


def _less(whole: Spread, part: Spread) -> Spread:
    """What is left of an uncertainty without one of its independent parts."""
    squares = whole.down**2 - part.down**2, whole.up**2 - part.up**2
    return Spread(*(math.sqrt(square) if square > 1e-12 else 0.0 for square in squares))


def _shared_doubt(speed: Speed | None, whole: Spread) -> float:
    """A machine has one speed, however many steps move to it."""
    if not (speed and speed.shared.up):
        return 0.0
    return (speed.shared.up / max(speed.spread.up, whole.up)) ** 2


def taking_after(runs: Runs, step: str) -> Runs:
    """The runs, as those of a new step."""
    return replace(
        runs,
        step=step,
        change=runs.origin,
        basis=weakest(runs.basis, "estimated"),
        wall_spread=runs.wall_spread + _LIKE,
        machine_spread=runs.machine_spread + _LIKE,
    )


def planned_runs(step: str, guess: Prediction, builds: Indexes) -> Runs:
    """A step that passes as predicted in each of these builds."""
    jobs = no_jobs((len(builds), guess.shards, 1))
    jobs["seconds"], jobs["state"] = np.array(guess.job_seconds)[:, None], PASSED
    runs = Runs(step, guess.queue, builds, jobs, basis=guess.basis)
    return replace(runs, wall_spread=guess.wall.spread, machine_spread=guess.machine.spread)


def joined(step: str, parts: Sequence[tuple[Runs, float]], builds: int) -> Runs:
    """One job that does the work of several, each given with its setup, after the longest of those.

    It waits as the first did, and ends as the worst. Their earlier attempts become one of its own,
    in which the parts that needed no retry run again too.
    """
    jobs, (work, setup, wasted, steady) = no_jobs((builds, 1, 2)), np.zeros((4, builds))
    (worst, retries), is_hard = np.zeros((2, builds), int), np.zeros(builds, bool)
    for runs, seconds in reversed(parts):
        rows, paid = runs.builds, np.minimum(runs.last["seconds"], seconds)
        jobs[rows, 0, 0] = runs.jobs[np.arange(len(runs)), runs.present[:, :, 0].argmax(axis=1), 0]
        jobs["stop"][rows, 0, 0] = runs.jobs["stop"].min(axis=(1, 2))
        work[rows] += (runs.last["seconds"] - paid).sum(axis=1)
        setup[rows] = np.maximum(setup[rows], paid.max(axis=1))
        wasted[rows] += runs.jobs["seconds"].sum(axis=(1, 2)) - runs.last["seconds"].sum(axis=1)
        steady[rows] += ((runs.last["seconds"] - paid) * (runs.present.sum(axis=2) < 2)).sum(axis=1)
        retries[rows] = np.maximum(retries[rows], runs.present.sum(axis=2).max(axis=1) - 1)
        worst[rows] = np.maximum(worst[rows], runs.last["state"].max(axis=1))
        is_hard[rows] |= runs.halts
    rows, retried = np.arange(builds), wasted > 1e-6
    jobs["seconds"][:, 0, 0], jobs["soft"] = wasted + retries * steady, ~is_hard[:, None, None]
    last = rows, 0, retried.astype(int)
    jobs["seconds"][last], jobs["state"][last] = setup + work, worst
    first = parts[0][0]
    merged = Runs(step, first.queue, rows, jobs, first.priority, basis="estimated")
    return merged.take(worst != ABSENT)
