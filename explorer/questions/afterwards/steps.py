"""Each recorded change to a step, against the later runs that have it.

The predicted time plays no part in choosing those runs: it would make every prediction hold.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from explorer.core.durations import format_duration
from explorer.model import series
from explorer.model.prices.prices import PriceBook
from explorer.model.step import setups
from explorer.model.step.history import Run
from explorer.questions.afterwards import comparison
from explorer.questions.afterwards.comparison import Comparison, Runs, Side, Verdict, status_of
from explorer.questions.workspace import Workspace
from explorer.render.words import more_or_less, plural
from explorer.store import records
from explorer.store.records import FinishedBuild, FinishedRun, Record, RecordedChange, RecordedSide
from explorer.store.step_index import Found, StepIndex

Builds = Sequence[FinishedBuild]

MAX_RUNS = 50  # only the first count, so that what happens months later changes no verdict
_ROUNDING_SECONDS = 0.5  # services give times in whole seconds
_NOTABLE_WAIT_SECONDS = 60
_GONE = Side(wall_seconds=0.0, machine_seconds=0.0, cost_usd=0.0)


class Landed(NamedTuple):
    """Where the user says that the change is: on one branch, from one build on, or both."""

    branch: str | None = None
    since: records.Cutoff | None = None  # the builds after it have the change

    @property
    def is_told(self) -> bool:
        return self != Landed()

    def counts(self, where: FinishedRun | FinishedBuild, change: RecordedChange) -> bool:
        if where.is_later and self.branch is not None:
            return where.branch == self.branch
        return change.trunk in (None, where.trunk)


class StepOutcome(Comparison):
    """Its `runs` are the passed ones. A removed step has none, but `builds` without it."""

    def __init__(
        self,
        record: Record,
        change: RecordedChange,
        runs: Runs,
        without: Builds,
        landed: Landed,
        book: PriceBook,
    ) -> None:
        self.record, self.change = record, change
        before, predicted = _side(change.before, book), _side(change.after, book)
        if change.before is None:
            before = replace(before, wall_seconds=None)
        way = before.queue, before.shards
        earlier = [run for run in runs if run.passed and not run.is_later and run.way == way]
        earlier = earlier[-series.LONGEST_WINDOW :]
        self.later = [run for run in runs if run.is_later]  # with the change or without
        self.alike = [r for r in self.later if _has_change(r, before, predicted, change.any_shards)]
        passed = [run for run in self.alike if run.passed]
        self.failed = [run for run in self.alike if not run.passed]
        # A cache or more workers show in no job's queue or shard count, only in its times.
        self.is_inferred = way == (predicted.queue, predicted.shards) and not landed.is_told
        if change.before and self.is_inferred:
            passed = _since_the_shift(earlier, passed, change.before.wall.expected)
            self.failed = [r for r in self.failed if passed and r.position > passed[0].position]
        if len(passed) >= MAX_RUNS:
            self.failed = [r for r in self.failed if r.position < passed[MAX_RUNS - 1].position]
            passed = passed[:MAX_RUNS]
        after = Side.of_runs(passed, book) if passed else _GONE if without else Side()
        super().__init__(change.step, before, after, predicted, earlier, passed)
        self.builds: Sequence[FinishedRun | FinishedBuild] = self.runs or without[:MAX_RUNS]
        self.status = status_of(after.wall_seconds, change.wall, _ROUNDING_SECONDS)
        if self.is_more_even:
            self.status = "held"

    @property
    def is_more_even(self) -> bool:
        """Whether it is under its range only because it needs less of the allowance for imbalance.

        Without test timings, a prediction cannot know how well the user will split the tests.
        """
        said, wall, machine = self.change.after, self.after.wall_seconds, self.after.machine_seconds
        if not (said and wall and self.change.allows_for_imbalance):
            return False
        is_under = wall < said.wall.low - _ROUNDING_SECONDS and self.off_by["imbalance"] < 0
        return is_under and status_of(machine, said.machine, _ROUNDING_SECONDS) == "held"

    def verdict(self) -> Verdict:
        return Verdict.of(
            self.record,
            self.sides("wall_seconds"),
            self.change.wall,
            step=self.step,
            change=self._what(),
            status=self.status,
            figure="wall_seconds",
            runs=len(self.builds),
            failed_runs=len(self.failed),
            first_build=self.builds[0].build if self.builds else None,
            cause=self.cause,
            why=self._why_waiting() if self.status == "waiting" else self._what_was_off(),
            on_default_branch=any(each.trunk for each in self.builds),
            **self.sides("machine_seconds").fields("machine_seconds"),
            **self.sides("cost_usd").fields("cost_usd"),
            **{f"{part}_off_seconds": seconds for part, seconds in self.off_by.items()},
        )

    def troubles(self) -> Iterator[tuple[str, str]]:
        yield from super().troubles()
        if (failed := len(self.failed)) > len(self.runs):
            share = f"{failed} of {failed + len(self.runs)}"
            yield "Most runs with the change failed, and only passed ones count", share
        if self.waits_longer:
            waits = " → ".join(map(format_duration, self.medians("wait_seconds")))
            yield "The wait for a machine grew, which wall time leaves out", waits

    @property
    def merged_at(self) -> datetime | None:
        """When more than a pull request's trial first had the change."""
        is_for_others = self.change.trunk is False or not any(run.trunk for run in self.earlier)
        is_for_others &= not any(run.trunk for run in self.later)
        return next((each.created_at for each in self.builds if each.trunk or is_for_others), None)

    @cached_property
    def off_by(self) -> dict[str, float]:
        """Seconds over the prediction. Setup, speed and imbalance add up to the wall time's miss.

        Where setup is not measured, speed includes it. The wait is held against that of earlier
        runs, and is no part of the wall time.
        """
        after, actual = self.change.after, self.after.wall_seconds
        if after is None or actual is None:
            return {}
        wall_off = job_off = actual - after.wall.expected
        if any(run.shards > 1 for run in self.runs):
            job_off = setups.mean_job(self.runs) - fmean(after.job_seconds)
        setup = self._actual_setup_seconds()
        parts = {} if setup is None else {"setup": setup - after.setup_seconds}
        parts |= {"speed": job_off - parts.get("setup", 0.0), "imbalance": wall_off - job_off}
        was, now = self.medians("wait_seconds")
        return parts if was is None or now is None else {**parts, "wait": now - was}

    @property
    def cause(self) -> str | None:
        """The part that was most off, in a miss or in a hold that needs explaining."""
        if self.status != "missed":
            reasons = {"wait": self.waits_longer, "imbalance": self.is_more_even}
            return next((part for part, applies in reasons.items() if applies), None)
        direction = 1 if (self.after.wall_seconds or 0) > self.change.wall.expected else -1
        parts = {part: off for part, off in self.off_by.items() if part != "wait" and off}
        if direction < 0 and self.change.allows_for_imbalance:
            parts.pop("imbalance", None)  # evenness alone would have held
        return max(parts, key=lambda part: direction * parts[part], default=None)

    @property
    def waits_longer(self) -> bool:
        """By enough to take the step out of its predicted range."""
        room = self.change.wall.high - (self.after.wall_seconds or 0)
        return self.off_by.get("wait", 0) > max(_NOTABLE_WAIT_SECONDS, room)

    def _actual_setup_seconds(self) -> float | None:
        if (measured := setups.recorded(self.runs)) is not None:
            return measured
        # Job time less test time is the setup only where the tests' time covers all of the work.
        gap = setups.gap_of(self.earlier)
        if gap is not None and setups.is_near(gap, self.before.setup_seconds):
            return setups.gap_of(self.runs)
        return None

    def _what(self) -> str:
        if self.change.after is None:
            return "removed"
        if self.change.before is None:
            return f"added on {self.predicted.queue}"
        return comparison.moved(self.before, self.predicted) or self.change.words

    def _what_was_off(self) -> str:
        """`setup took 3 min more`."""
        if (part := self.cause) is None:
            return ""
        amount = more_or_less(self.off_by[part], format_duration)
        work = "a job's work" if "setup" in self.off_by else "a job"
        return {
            "setup": f"setup took {amount}",
            "speed": f"speed was off: {work} took {amount}",
            "imbalance": f"imbalance between shards cost {amount} than was allowed for",
            "wait": f"it waited {amount} for a machine",
        }[part]

    def _why_waiting(self) -> str:
        change, later = self.change, self.later
        if self.failed:
            return f"it has failed in all of its {plural(len(self.failed), 'run')} with the change"
        if not later:
            return "no later build has run it" if change.after else "too few later builds lack it"
        if change.after is None:
            return f"it last ran in build {later[-1].build}"
        if self.is_inferred and self.alike:
            return f"its {plural(len(later), 'later run')} show no lasting change in time"
        latest = later[-1]
        return f"build {latest.build} ran it as {plural(latest.shards, 'shard')} on {latest.queue}"


def _side(said: RecordedSide | None, book: PriceBook) -> Side:
    if said is None:
        return _GONE
    side = Side.of(said.job_seconds, said.queue, book, setup_seconds=said.setup_seconds)
    side = replace(side, wall_seconds=said.wall.expected, machine_seconds=said.machine.expected)
    return replace(side, wall_range=said.wall, jobs=())


def of_pipeline(space: Workspace, pipeline: str) -> list[StepOutcome]:
    """Of all its records, the latest first."""
    found, _ = space.ask(records.readable, pipeline)
    return [step for record in found for step in of_record(space, record, Landed())]


def behind(space: Workspace, pipeline: str, run: Run, earlier: Sequence[Run]) -> StepOutcome | None:
    """The latest recorded change that `run` has, and not all of the `earlier` ones."""
    identity = attrgetter("step", "queue", "build")
    for outcome in space.remember(("outcomes", pipeline), lambda: of_pipeline(space, pipeline)):
        changed = set(map(identity, outcome.runs))
        if identity(run) in changed and not changed.issuperset(map(identity, earlier)):
            return outcome
    return None


def of_record(space: Workspace, record: Record, landed: Landed) -> list[StepOutcome]:
    names = [_names(space.step_index(), record.pipeline, change) for change in record.changes]
    asked = record.pipeline, tuple(sorted(set().union(*names))), landed.since or record.cutoff
    every_run = space.ask(records.finished_runs, *asked) if names else []
    outcomes = []
    for change, known_as in zip(record.changes, names, strict=True):
        runs = [run for run in every_run if run.step in known_as and landed.counts(run, change)]
        without: Builds = ()
        if change.before and change.after is None:
            builds = space.ask(records.finished_builds, *asked)
            builds = [each for each in builds if landed.counts(each, change)]
            without = _without(known_as[0], change.before.queue, builds, landed)
        outcomes.append(StepOutcome(record, change, runs, without, landed, space.prices()))
    return outcomes


def _names(index: StepIndex, pipeline: str, change: RecordedChange) -> list[str]:
    """What the store calls the step now. A matrix cell's name may hold its queue."""
    labels = [change.step]
    if change.before and change.after:
        old, new = change.before.queue, change.after.queue
        labels += [change.step.replace(old, new), change.step.replace(new, old)]
    found = (index.find(label, pipeline) for label in labels)
    return [each.step for each in found if isinstance(each, Found)] or [change.step]


def _has_change(run: FinishedRun, before: Side, after: Side, any_shards: bool) -> bool:
    if run.queue != after.queue:
        return False
    if before.queue != run.queue and before.queue in run.queues:
        return False  # the step runs on both queues, so it has not moved
    return run.shards == after.shards or (any_shards and run.shards != before.shards)


def _since_the_shift(earlier: Runs, later: Runs, usual_seconds: float) -> list[FinishedRun]:
    """Other branches may lack a change for long after its merge, so the default branch decides."""
    if on_trunk := [run for run in later if run.trunk]:
        earlier, later = [run for run in earlier if run.trunk], on_trunk
    old = [run.wall_seconds for run in earlier]
    old += [usual_seconds] * (series.SHIFT_RUNS - len(old))
    start = series.first_shift(old, [run.wall_seconds for run in later])
    return [] if start is None else list(later[start:])


def _without(step: str, queue: str, builds: Builds, landed: Landed) -> Builds:
    """The later builds that lack a removed step; none if a path filter could explain that."""
    ran_before = [each for each in builds if not each.is_later and (step, queue) in each.ran]
    if not landed.is_told and any(each.trunk for each in ran_before):
        builds = [each for each in builds if each.trunk]
    # A step that ran on two queues may lose one. On any other queue, it has only moved.
    kept = set(ran_before[-1].ran) - {(step, queue)} if ran_before else set()
    later = [each for each in builds if each.is_later]
    seen = [any(pair[0] == step and pair not in kept for pair in each.ran) for each in later]
    if landed.is_told:
        last_seen = max((n for n, has_it in enumerate(seen) if has_it), default=-1)
        return later[last_seen + 1 :]
    start = series.stopped_at(seen, [(step, queue) in b.ran for b in builds if not b.is_later])
    return [] if start is None else [later[n] for n in range(start, len(later)) if not seen[n]]
