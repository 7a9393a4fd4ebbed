"""A step that has gone, as it would run if it had stayed."""

from dataclasses import replace

import numpy as np

from explorer.model.arrays import Mask
from explorer.model.forecast.history import History
from explorer.model.forecast.reshaping import planned_runs
from explorer.model.forecast.runs import Runs, copied, presence, within


def has_run(history: History, step: str) -> bool:
    return step in history.today.former or step in history.predictor.model.profiles


def runs_of(history: History, step: str, each_of: Mask | None = None) -> list[Runs]:
    """In `each_of` these builds, or else in each kind of build as often as it used to.

    It comes back as it ran when it passed, since its failures may be why it went.
    """
    today, builds = history.today, history.today.builds
    every = within(today.former.get(step, ()), today.started)
    blocks = [runs.take(~runs.failed) for runs in every if runs.passed.any()]
    if not blocks and (not every or step in history.predictor.model.profiles):
        return [_from_before_the_month(history, step, each_of)]
    blocks = blocks or list(every)
    if each_of is not None:
        found = list(copied(within(blocks, each_of) or blocks, np.flatnonzero(each_of)))
        return [replace(runs, basis="estimated") for runs in found]
    ran, rows = presence(every, len(builds)), np.arange(len(builds))
    first, last = rows[ran][[0, -1]]
    was_there, found = (first <= rows) & (rows <= last), list(blocks)
    failed = ran & ~presence(blocks, len(builds))
    for kind in builds.kinds:
        alike = within(blocks, kind) or blocks
        found += copied(alike, rows[kind & failed])
        whole = kind & builds.whole & today.started
        if (whole & ran).any():
            others = rows[whole & ~was_there]
            turns = np.resize(ran[whole & was_there], len(others))
            found += copied(alike, others[turns])
    return [replace(runs, basis="estimated") for runs in found]


def _from_before_the_month(history: History, step: str, builds: Mask | None) -> Runs:
    """As predicted: in those builds, or else in each of the triggers that it had."""
    today, predictor = history.today, history.predictor
    if builds is None:
        had = {(run.trunk, run.event) for run in predictor.baseline(step).profile.sound_runs}
        builds = np.any([(today.builds.trunk == t) & today.builds.on(on) for t, on in had], axis=0)
    guess = predictor.today(step)
    runs = planned_runs(step, guess, np.flatnonzero(builds & today.started))
    return replace(today.moved(runs, guess.queue), basis="estimated")
