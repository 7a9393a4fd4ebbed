"""The one owner of what a change does to a step. Every question asks here."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from statistics import median

from explorer.core.changes import AUTOMATIC_SPLITTER, NO_SPLITTER, StepChange
from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.core.estimate import Spread, weakest
from explorer.model.prices.prices import PriceBook
from explorer.model.splitting import vllm
from explorer.model.splitting.suite import Case
from explorer.model.step import naming, setups
from explorer.model.step.baseline import Baseline
from explorer.model.step.curve import ShardCurve
from explorer.model.step.model import Model, check_queue
from explorer.model.step.phases import Roles
from explorer.model.step.planner import FixedPlanner, Planner
from explorer.model.step.prediction import Prediction
from explorer.model.step.profile import Profile
from explorer.model.step.setups import Setup
from explorer.model.step.timings import Timings

DEFAULT_SPLITTER, DEFAULT_UNIT = "optimal", "test"  # for a step with test timings
_KEPT = 1_024
_NEW_STEP = Spread(math.log(3), math.log(3))
_NEW_CELL = Spread(0.1, 0.1)  # how far a cell may be from siblings that all agree

# A step's test timings, best those from a given queue and shard count.
TimingsOf = Callable[[str, str | None, int | None], Timings | None]


class Predictor:
    """For one pipeline. Steps and queues are named as the store has them.

    `book` tells the queues' sizes. `older_model` gives a model that reaches further back,
    for a step that no recent build ran.
    """

    def __init__(
        self,
        model: Model,
        book: PriceBook | None = None,
        timings: TimingsOf | None = None,
        older_model: Callable[[str], Model] | None = None,
    ) -> None:
        self.model, self.book = model, book or PriceBook()
        self._timings = timings or (lambda *_: None)
        self._older_model = older_model or (lambda _: model)
        self._baseline = lru_cache(_KEPT)(self._find_baseline)
        self._planner = lru_cache(_KEPT)(Planner)

    def today(self, step: str, queue: str | None = None, setup: float | None = None) -> Prediction:
        """The step's next run as it is, on `queue` or where it last ran."""
        return self.predict(StepChange(step, from_queue=queue, setup=setup))

    def predict(self, change: StepChange) -> Prediction:
        """The step after `change`.

        A change that names a shard count or a splitter deals the tests anew. Any other leaves
        each test on the shard that has it today.
        """
        count = change.shards or self.splitters_count(change)
        return self.curve(change).at(count or self.baseline_for(change).profile.shards)

    def predict_new(
        self, step: str, queue: str, shards: int, splitter: str | None = None
    ) -> Prediction:
        """A step that has never run: as the nearest cells of its matrix, else as its queue's
        median step."""
        model, change = self.model, StepChange(step, shards=shards, queue=queue, splitter=splitter)
        if cells := naming.nearest_cells(step, model.profiles):
            there = [name for name in cells if queue in model.on_any_runner(name)]
            guesses = [self.predict(replace(change, step=name)) for name in there or cells]
            return _between_siblings(step, guesses)
        others = [queues[queue] for queues in model.profiles.values() if queue in queues]
        others = others or [model.today(name) for name in model.profiles]
        middle = median(other.machine_seconds for other in others)
        nearest = min(others, key=lambda other: abs(other.machine_seconds - middle))
        like = Baseline(model, replace(nearest, step=step, queue=queue), nearest.setup)
        guess = self.curve(change, like).at(shards)
        wall, machine = (_NEW_STEP.around(each.expected) for each in (guess.wall, guess.machine))
        return replace(guess, wall=wall, machine=machine, basis="assumed")

    def predict_placed(self, baseline: Baseline, shards: Sequence[Sequence[Case]]) -> Prediction:
        """A step with test timings, where each shard runs the tests that it is given."""
        assert baseline.fit is not None
        change = StepChange(baseline.profile.step, shards=len(shards))
        planner = FixedPlanner(baseline.fit, shards)
        return ShardCurve(baseline, change, planner, self.book).at(len(shards))

    def splitters_count(self, change: StepChange) -> int | None:
        """The count of shards that the change's splitter picks, if it is one that does."""
        if change.splitter != AUTOMATIC_SPLITTER:
            return None
        baseline = self.baseline_for(change)
        if planner := self.planner(change, baseline):
            return vllm.vllm_shards(planner.suite, planner.fit.setup.seconds)
        today, setup = baseline.profile, baseline.setup.seconds
        return vllm.vllm_shards_untimed(today.work_seconds(setup), setup, today.test_count())

    def curve(self, change: StepChange, baseline: Baseline | None = None) -> ShardCurve:
        """The change at any shard count. Of its own count, it matters only whether it has one."""
        baseline = baseline or self.baseline_for(change)
        return ShardCurve(baseline, change, self.planner(change, baseline), self.book)

    def baseline(self, step: str, queue: str | None = None) -> Baseline:
        """The step on `queue`, or where it last ran."""
        return self.baseline_for(StepChange(step, queue))

    def baseline_for(self, change: StepChange) -> Baseline:
        """The step before `change`, with the setup and the roles of phases that it gives."""
        queue, roles = change.from_queue, Roles(change.repeats, change.splits)
        if queue is None and change.step in self.model.profiles:
            queue = self.model.today(change.step).queue
        return self._baseline(change.step, queue, _given(change.setup), roles)

    def baseline_of_jobs(
        self, step: str, queue: str, job_seconds: Sequence[float], setup: float | None = None
    ) -> Baseline:
        """A step that runs as these jobs did, whatever the store has learned of it."""
        own = self.model.profile_of_jobs(step, queue, job_seconds)
        given = None if setup is None else setups.given(min(setup, own.wall_seconds))
        return self._with_timings(self.model, own, given, Roles())

    def baseline_of_report(self, step: str, timings: Timings, setup: float | None) -> Baseline:
        """A step as it ran in the one build that `timings` are from."""
        report, given, roles = timings.reports[0], _given(setup), Roles(has_tests=True)
        if not report.finished_jobs:
            return Baseline.of_tests(self.model, step, timings, given, roles)
        own = self.model.profile_of_jobs(step, report.queue, report.finished_jobs, report.build)
        return Baseline(self.model, own, given or own.setup, roles).fitted(timings)

    def planner(self, change: StepChange, baseline: Baseline) -> Planner | None:
        """What places the step's tests; None where job totals must do."""
        fit = baseline.fit
        if change.drop_tests and (fit is None or fit.borrowed_from):
            raise no_timings(change.step, "so nothing tells what a dropped test takes")
        if fit is None or change.splitter == NO_SPLITTER:
            return None
        if not any(phase.role == "splits" for phase in baseline.phases):
            return None
        # Timings of only a part of the step are used only when they are asked for.
        if not (fit.stands_for_step or change.splitter or change.unit or change.drop_tests):
            return None
        splitter, unit = change.splitter or DEFAULT_SPLITTER, change.unit or DEFAULT_UNIT
        return self._planner(fit, splitter, unit, change.drop_tests)

    def _find_baseline(
        self, step: str, queue: str | None, given: Setup | None, roles: Roles
    ) -> Baseline:
        model = self.model if step in self.model.profiles else self._older_model(step)
        if step not in model.profiles and (timings := self._timings(step, queue, None)):
            check_queue(step, queue, [timings.reports[0].queue])
            return Baseline.of_tests(model, step, timings, given, roles)
        return self._with_timings(model, model.today(step, queue), given, roles)

    def _with_timings(
        self, model: Model, profile: Profile, given: Setup | None, roles: Roles
    ) -> Baseline:
        if given and given.seconds > profile.wall_seconds:
            raise ExplorerError(
                f"A setup of {format_duration(given.seconds)} is longer than the whole job: "
                f'"{profile.step}" takes {format_duration(profile.wall_seconds)} on '
                f"{profile.queue}."
            )
        roles = replace(roles, has_tests=given is not None)
        baseline = Baseline(model, profile, given or profile.setup, roles)
        if timings := self._timings(profile.step, profile.queue, profile.shards):
            return baseline.with_timings(timings)
        original = naming.mirrored_by(profile.step)
        if original and original in self.model.profiles:
            theirs = self.baseline(original).fit
            if theirs and theirs.stands_for_step:
                return baseline.borrowing(theirs)
        return baseline


def _given(setup_seconds: float | None) -> Setup | None:
    return None if setup_seconds is None else setups.given(setup_seconds)


def _between_siblings(step: str, guesses: list[Prediction]) -> Prediction:
    """The middle one, with a range that takes in the others."""
    guesses.sort(key=lambda guess: guess.machine.expected)
    middle = guesses[(len(guesses) - 1) // 2]
    apart = Spread.between(middle.machine.expected, *(guess.machine.expected for guess in guesses))
    wall, machine = (
        (each.spread + apart + _NEW_CELL).around(each.expected)
        for each in (middle.wall, middle.machine)
    )
    basis = weakest("estimated", middle.basis)
    return replace(middle, step=step, wall=wall, machine=machine, basis=basis)


def no_timings(step: str, consequence: str) -> ExplorerError:
    return ExplorerError(
        f'"{step}" has no test timings, and {consequence}. Import some with '
        "`ci-explorer import REPORT --step STEP`."
    )
