"""Each recorded change to a step, against the later runs that have it.

The predicted time plays no part in choosing those runs: it would make every prediction hold.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from statistics import median
from typing import NamedTuple

from explorer.core.durations import format_duration
from explorer.model import series
from explorer.model.prices.prices import PriceBook
from explorer.model.step import setups
from explorer.questions.afterwards.comparison import (
    Comparison,
    Runs,
    Sides,
    Trouble,
    Verdict,
    middle,
    moved,
    status_of,
)
from explorer.questions.workspace import Workspace
from explorer.render.words import more_or_less, plural
from explorer.store import records
from explorer.store.records import FinishedBuild, FinishedRun, Record, RecordedChange, RecordedSide
from explorer.store.step_index import Found, StepIndex

Builds = Sequence[FinishedBuild]

MAX_RUNS = 50  # only the first count, so that what happens months later changes no verdict
_ROUNDING_SECONDS = 0.5  # services give times in whole seconds
_NOTABLE_WAIT_SECONDS = 60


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
    """Its `runs` are the passed ones. A removed step has none, but builds `without` it."""

    def __init__(
        self, record: Record, change: RecordedChange, runs: Runs, without: Builds, landed: Landed
    ) -> None:
        self.record, self.change = record, change
        way = change.before and change.before.way
        earlier = [run for run in runs if run.passed and not run.is_later and run.way == way]
        self.earlier = earlier[-series.LONGEST_WINDOW :]
        self.later = [run for run in runs if run.is_later]  # with the change or without
        self.alike = [run for run in self.later if _is_as_recorded(run, change)]
        passed = [run for run in self.alike if run.passed]
        self.failed = [run for run in self.alike if not run.passed]
        # A cache or more workers show in no job's queue or shard count, only in its times.
        self.is_inferred = bool(change.after and change.after.way == way) and not landed.is_told
        if change.before and self.is_inferred:
            passed = _since_the_shift(self.earlier, passed, change.before.wall.expected)
            self.failed = [r for r in self.failed if passed and r.position > passed[0].position]
        if len(passed) >= MAX_RUNS:
            self.failed = [r for r in self.failed if r.position < passed[MAX_RUNS - 1].position]
        self.runs, self.without = passed[:MAX_RUNS], without[:MAX_RUNS]
        self.builds: Sequence[FinishedRun | FinishedBuild] = self.runs or self.without
        self.actual_seconds = 0.0 if without else middle(run.wall_seconds for run in self.runs)
        self.status = status_of(self.actual_seconds, change.wall, _ROUNDING_SECONDS)

    def verdict(self, book: PriceBook) -> Verdict:
        before, after, builds = self.change.before, self.change.after, self.builds
        (old_seconds, old_usd), (new_seconds, new_usd) = _spend(before, book), _spend(after, book)
        seconds = middle(run.machine_seconds for run in self.runs)
        usd = middle(book.cost_usd(run.queue, run.shard_seconds) for run in self.runs)
        if self.without:
            seconds = usd = 0.0
        return Verdict.of(
            self.record,
            before.wall.expected if before else None,
            self.change.wall,
            self.actual_seconds,
            step=self.change.step,
            change=_what(self.change),
            status=self.status,
            figure="wall_seconds",
            runs=len(builds),
            failed_runs=len(self.failed),
            first_build=builds[0].build if builds else None,
            cause=self.cause,
            why=self._why_waiting() if self.status == "waiting" else self._what_was_off(),
            on_default_branch=any(each.trunk for each in builds),
            **Sides(old_seconds, new_seconds, seconds).fields("machine_seconds"),
            **Sides(old_usd, new_usd, usd).fields("cost_usd"),
            **{f"{part}_off_seconds": seconds for part, seconds in self.off_by.items()},
        )

    def troubles(self) -> Iterator[Trouble]:
        step, before, failed = self.change.step, self.change.before, len(self.failed)
        if before:
            yield from self.lost_work(before.setup_seconds)
        if failed > len(self.runs):
            share = f"{failed} of {failed + len(self.runs)}"
            yield "Most runs with the change failed, and only passed ones count", step, share
        if self.waits_longer:
            waits = self.times("wait_seconds")
            yield "The wait for a machine grew, which wall time leaves out", step, waits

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
        after, actual = self.change.after, self.actual_seconds
        if after is None or actual is None:
            return {}
        mean_job = median(run.machine_seconds / run.shards for run in self.runs)
        wall_off = job_off = actual - after.wall.expected
        if any(run.shards > 1 for run in self.runs):
            job_off = mean_job - sum(after.job_seconds) / after.shards
        setup = self._actual_setup_seconds()
        parts = {} if setup is None else {"setup": setup - after.setup_seconds}
        parts |= {"speed": job_off - parts.get("setup", 0.0), "imbalance": wall_off - job_off}
        was, now = self.medians("wait_seconds")
        return parts if was is None or now is None else {**parts, "wait": now - was}

    @property
    def cause(self) -> str | None:
        """The part that was most off, where the prediction missed or a longer wait undoes it."""
        if self.status != "missed":
            return "wait" if self.waits_longer else None
        direction = 1 if (self.actual_seconds or 0) > self.change.wall.expected else -1
        parts = {part: off for part, off in self.off_by.items() if part != "wait" and off}
        return max(parts, key=lambda part: direction * parts[part], default=None)

    @property
    def waits_longer(self) -> bool:
        """By enough to take the step out of its predicted range."""
        room = self.change.wall.high - (self.actual_seconds or 0)
        return self.off_by.get("wait", 0) > max(_NOTABLE_WAIT_SECONDS, room)

    def _actual_setup_seconds(self) -> float | None:
        if (measured := middle(run.setup_seconds for run in self.runs)) is not None:
            return measured
        # Job time less test time is the setup only where the tests' time covers all of the work.
        before, gap = self.change.before, _gap(self.earlier)
        if before and gap is not None and setups.is_near(gap, before.setup_seconds):
            return _gap(self.runs)
        return None

    def _what_was_off(self) -> str:
        """`setup took 3 min more`."""
        if (part := self.cause) is None:
            return ""
        amount = more_or_less(self.off_by[part], format_duration)
        work = "a job's work" if "setup" in self.off_by else "a job"
        return {
            "setup": f"setup took {amount}",
            "speed": f"speed was off: {work} took {amount}",
            "imbalance": f"imbalance between shards cost {amount}",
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


def _spend(side: RecordedSide | None, book: PriceBook) -> tuple[float, float | None]:
    """Its machine time, and what that costs."""
    if side is None:
        return 0.0, 0.0
    return side.machine.expected, book.cost_usd(side.queue, side.job_seconds)


def _what(change: RecordedChange) -> str:
    """`1 → 4 shards, to h200`."""
    before, after = change.before, change.after
    if after is None:
        return "removed"
    if before is None:
        return f"added on {after.queue}"
    return moved(before.way, after.way) or "same queue and shards"


def _gap(runs: Runs) -> float | None:
    return middle(
        (run.machine_seconds - run.test_seconds) / run.shards
        for run in runs
        if run.test_seconds is not None and run.test_seconds <= run.machine_seconds
    )


def of_pipeline(space: Workspace, pipeline: str) -> list[StepOutcome]:
    """Of all its records, the latest first."""
    found, _ = space.ask(records.readable, pipeline)
    return [step for record in found for step in of_record(space, record, Landed())]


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
        outcomes.append(StepOutcome(record, change, runs, without, landed))
    return outcomes


def _names(index: StepIndex, pipeline: str, change: RecordedChange) -> list[str]:
    """What the store calls the step now. A matrix cell's name may hold its queue."""
    labels = [change.step]
    if change.before and change.after:
        old, new = change.before.queue, change.after.queue
        labels += [change.step.replace(old, new), change.step.replace(new, old)]
    found = (index.find(label, pipeline) for label in labels)
    return [each.step for each in found if isinstance(each, Found)] or [change.step]


def _is_as_recorded(run: FinishedRun, change: RecordedChange) -> bool:
    before, after = change.before, change.after
    if after is None or run.queue != after.queue:
        return False
    if before and before.queue != run.queue and before.queue in run.queues:
        return False  # the step runs on both queues, so it has not moved
    is_new_count = before is None or run.shards != before.shards
    return run.shards == after.shards or (change.any_shards and is_new_count)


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
