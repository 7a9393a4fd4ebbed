"""How a job or a test that failed in one build fared in the builds around it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from itertools import takewhile
from math import inf

from explorer.model.triage.causes import same_message
from explorer.model.triage.records import (
    CaseResult,
    NearbyBuild,
    Outcome,
    ShardRun,
    StepRun,
    StoredReport,
)

LATELY = timedelta(days=7)
LATELY_BUILDS = 20  # where builds have no times
RECENT_RUNS = 20

_WORST_FIRST = ("failed", None, "flaky", "passed")


@dataclass(frozen=True, slots=True)
class Observation:
    build: NearbyBuild
    outcome: Outcome | None
    job: ShardRun  # the one that tells
    message: str | None = None
    ran: bool = True  # False: the job passed without the test, which it skips or does not have

    @property
    def failed(self) -> bool:
        return self.outcome == "failed"


@dataclass(frozen=True)
class Counterpart:
    """The jobs of another run that stand for a failed one."""

    run: StepRun
    observation: Observation
    reports: Sequence[StoredReport]
    explained: bool  # every failure of these jobs is in the reports

    @property
    def lists_passes(self) -> bool:
        return any(report.lists_passes for report in self.reports)

    @property
    def ending(self) -> Observation:
        """As evidence on a hang: a job that failed only by its tests did end."""
        ended = self.explained and not self.observation.job.timed_out
        return replace(self.observation, outcome="passed") if ended else self.observation

    def observe(self, test: str) -> Observation | None:
        """None where the run does not tell whether the test passed."""
        build, job = self.run.build, self.observation.job
        results = [report.results[test] for report in self.reports if test in report.results]
        if ran := [result for result in results if result.outcome != "skipped"]:
            owner = self.run.owner_of(test, job.queue)
            message = next((result.message for result in reversed(ran) if result.message), None)
            return Observation(build, outcome_of(ran, owner), owner, message)
        if results or self.lists_passes:
            # A job that failed may have stopped before the test's turn.
            return Observation(build, "passed", job, ran=False) if results or job.passed else None
        return Observation(build, "passed", job) if self.explained else None


def counterparts(job: ShardRun, own: StepRun, runs: Sequence[StepRun]) -> Iterator[Counterpart]:
    """In each of `runs` that has a result for the job."""
    ours = {each.queue for each in own.jobs}
    repeated = {
        (each.shard, each.shards)
        for each in own.jobs
        if each.queue == job.queue and each.outcome == "failed"
    }
    for run in runs:
        # A step that runs on several queues is compared queue by queue; one that moved is followed.
        there = [each for each in run.jobs if each.queue == job.queue]
        there = there or [each for each in run.jobs if each.queue not in ours]
        twins = [each for each in there if (each.shard, each.shards) == (job.shard, job.shards)]
        # Tests move between shards, so another shard's failure counts unless it is repeated here.
        failed = [each for each in there if each.outcome == "failed"]
        moved = [each for each in failed if (each.shard, each.shards) not in repeated]
        jobs = [*twins, *moved] if twins else there
        worst = min(jobs, key=lambda each: _WORST_FIRST.index(each.outcome), default=None)
        if worst and worst.outcome:
            theirs = {report for each in there for report in run.reports_of[each]}
            yield Counterpart(
                run=run,
                observation=Observation(run.build, worst.outcome, worst),
                reports=[report for report in run.reports if report in theirs],
                explained=all(_explained(each, run.reports_of[each]) for each in jobs),
            )


def _explained(job: ShardRun, reports: Sequence[StoredReport]) -> bool:
    if job.passed:
        return True
    if job.outcome is None or job.hung:
        return False
    return sum(report.failures for report in reports) >= (job.tests_failed or 1)


def outcome_of(results: Sequence[CaseResult], job: ShardRun) -> Outcome:
    """A test's outcome over the attempts of its job, given in order."""
    if all(result.outcome == "passed" for result in results):
        return "passed"
    recovered = results[-1].outcome != "failed" or (job.passed and bool(job.failures))
    return "flaky" if recovered else "failed"


@dataclass(frozen=True)
class Track:
    build: NearbyBuild
    observations: Sequence[Observation]  # of every other build that tells, oldest first
    message: str | None = None  # of the failure in question

    @cached_property
    def before(self) -> list[Observation]:
        return [seen for seen in self.observations if seen.build.trunk and seen.build.offset < 0]

    @cached_property
    def after(self) -> list[Observation]:
        return [seen for seen in self.observations if seen.build.trunk and seen.build.offset > 0]

    @property
    def recent(self) -> list[Observation]:
        return self.before[-RECENT_RUNS:]

    @property
    def last(self) -> Observation | None:
        """Main's result just before, if it is fresh enough to go by."""
        return self.before[-1] if self.before and self._is_near(self.before[-1]) else None

    @property
    def next(self) -> Observation | None:
        """Main's first result since, if it came soon enough to go by."""
        return self.after[0] if self.after and self._is_near(self.after[0]) else None

    @cached_property
    def streak(self) -> list[Observation]:
        """Main's unbroken failures up to this build, oldest first."""
        return list(takewhile(lambda seen: seen.failed, reversed(self.before)))[::-1]

    @property
    def passes(self) -> int:
        """How many of main's runs in a row passed at once, up to this build."""
        return len(list(takewhile(lambda seen: seen.outcome == "passed", reversed(self.before))))

    @property
    def last_good(self) -> Observation | None:
        return next((seen for seen in reversed(self.before) if not seen.failed), None)

    @property
    def mended(self) -> Observation | None:
        return next((seen for seen in self.after if not seen.failed), None)

    @cached_property
    def flakes(self) -> list[Observation]:
        """Main's recent runs that passed on a retry, or failed alone between two passes."""
        runs, flakes = self.recent, []
        for at, seen in enumerate(runs):
            is_alone = 0 < at < len(runs) - 1 and not (runs[at - 1].failed or runs[at + 1].failed)
            if self.is_alike(seen) and (seen.outcome == "flaky" or is_alone):
                flakes.append(seen)
        return flakes

    @cached_property
    def others(self) -> list[Observation]:
        """Other changes' results of about this time, the nearest first."""
        others = (
            seen
            for seen in self.observations
            if not seen.build.trunk and seen.build.change != self.build.change
        )
        return sorted(filter(self._is_near, others), key=lambda seen: abs(seen.build.offset))

    @property
    def hit_changes(self) -> list[str]:
        """The other pull requests or branches where it went wrong too."""
        return list(dict.fromkeys(seen.build.change for seen in self.others if self.is_alike(seen)))

    @property
    def same_commit_pass(self) -> Observation | None:
        """Another build of this very branch and commit, in which it passed."""
        ours = (seen for seen in self.observations if seen.build.change == self.build.change)
        passes = (seen for seen in ours if seen.ran and not seen.failed)
        return next(filter(self._is_same_commit, passes), None)

    def is_alike(self, seen: Observation) -> bool:
        """Whether it went wrong there too, and not in another way as far as is known."""
        return seen.outcome != "passed" and same_message(self.message, seen.message) is not False

    def hit_by_neighbours(self, count: int) -> bool:
        """Whether the nearest other changes between main's last run and its next all failed it."""
        start = self.before[-1].build.offset if self.before else -inf
        end = self.after[0].build.offset if self.after else inf
        by_change: dict[str, Observation] = {}
        for seen in self.others:
            if start < seen.build.offset < end:
                by_change.setdefault(seen.build.change, seen)
        nearest = list(by_change.values())[:count]
        return sum(seen.failed and self.is_alike(seen) for seen in nearest) == count

    def _is_same_commit(self, seen: Observation) -> bool:
        # A scheduled Buildkite build may keep "HEAD" as its commit.
        return self.build.commit not in (None, "HEAD") and seen.build.commit == self.build.commit

    def _is_near(self, seen: Observation) -> bool:
        other = seen.build
        if other.trunk and self._is_same_commit(seen):
            return True
        if other.created_at and self.build.created_at:
            return abs(self.build.created_at - other.created_at) <= LATELY
        return not other.trunk or other.trunk_distance <= LATELY_BUILDS
