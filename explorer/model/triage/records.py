"""What builds recorded of the steps that failed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from explorer.core.groups import grouped
from explorer.core.names import UNKNOWN_QUEUE
from explorer.model.triage.causes import machine_fault

Outcome = Literal["passed", "failed", "flaky"]


@dataclass(frozen=True, slots=True)
class NearbyBuild:
    name: str
    offset: int  # 0 for the build in question, below for earlier ones and above for later ones
    trunk: bool
    branch: str | None = None
    pull_request: str | None = None
    commit: str | None = None
    created_at: datetime | None = None
    state: str | None = None
    trunk_distance: int = 0  # 1 for the builds of main on either side of the build in question

    @property
    def change(self) -> str:
        """What the builds of one pull request or branch share."""
        return f"PR {self.pull_request}" if self.pull_request else self.branch or "main"


@dataclass(frozen=True, slots=True)
class Attempt:
    state: str | None
    seconds: float | None = None
    exit_status: int | None = None
    failure_reason: str | None = None

    @property
    def failed(self) -> bool:
        # Some exports call a job failed while it is still running.
        ended = (self.seconds, self.exit_status, self.failure_reason) != (None, None, None)
        return self.state == "timed_out" or (self.state == "failed" and ended)

    @property
    def fault(self) -> str | None:
        """How the machine failed, if it was the machine."""
        # A job that is killed at its time limit has the exit status of a lost agent.
        is_crash = self.state == "failed"
        return machine_fault(self.exit_status, self.failure_reason) if is_crash else None


@dataclass(frozen=True, eq=False)
class ShardRun:
    """One shard of a step on one queue, with all its attempts."""

    attempts: Sequence[Attempt]
    step: str
    name: str
    queue: str
    shard: int = 1
    shards: int = 1
    key: str | None = None
    soft_failed: bool = False
    tests_failed: int | None = None
    setup_seconds: float | None = None
    depends_on: Sequence[str] | None = None

    @cached_property
    def failures(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.failed]

    @property
    def passed(self) -> bool:
        return self.attempts[-1].state == "passed"

    @property
    def timed_out(self) -> bool:
        return any(attempt.state == "timed_out" for attempt in self.attempts)

    @property
    def hung(self) -> bool:
        """Whether it ended by timing out, which no failed test explains."""
        return not self.passed and self.timed_out and self.failures[-1].state == "timed_out"

    @property
    def seconds(self) -> float | None:
        """Its longest attempt, which got furthest."""
        return max((a.seconds for a in self.attempts if a.seconds is not None), default=None)

    @cached_property
    def outcome(self) -> Outcome | None:
        """What it says of the code: nothing, if it never ended or only its machine failed."""
        own = any(not attempt.fault for attempt in self.failures)
        if self.passed:
            return "flaky" if own else "passed"
        return "failed" if own else None


@dataclass(frozen=True, slots=True)
class CaseResult:
    """One test in one report."""

    outcome: str
    message: str | None = None
    seconds: float | None = None  # with the shared set-ups that it needs


@dataclass(frozen=True, eq=False)
class StoredReport:
    """The test results stored under one name."""

    results: Mapping[str, CaseResult]  # only of the tests being judged
    name: str  # of a job, or of the whole step
    queue: str
    shard: int | None
    attempt: int
    failures: int
    lists_passes: bool
    tests: int


@dataclass(frozen=True)
class StepRun:
    """One step in one build."""

    build: NearbyBuild
    step: str
    jobs: Sequence[ShardRun]
    reports: Sequence[StoredReport]  # in the order of their attempts

    @cached_property
    def reports_of(self) -> Mapping[ShardRun, list[StoredReport]]:
        """The reports that may be each job's."""
        names = {job.name for job in self.jobs}
        queues = {job.queue for job in self.jobs} - {UNKNOWN_QUEUE}
        shards = {job.shard for job in self.jobs}
        return {
            job: [
                report
                for report in self.reports
                if (report.name == job.name or report.name not in names)
                and (report.queue == job.queue or report.queue not in queues)
                and (report.shard == job.shard or report.shard not in shards)
            ]
            for job in self.jobs
        }

    @property
    def tests(self) -> int:
        """How many results its fullest attempt reported. 0 where only failures are listed."""
        if not any(report.lists_passes for report in self.reports):
            return 0
        jobs = grouped(((r.name, r.queue, r.shard), r.tests) for r in self.reports)
        return sum(map(max, jobs.values()))

    def jobs_with(self, test: str) -> list[ShardRun]:
        return [job for job in self.jobs if any(test in r.results for r in self.reports_of[job])]

    def owner_of(self, test: str, queue: str) -> ShardRun:
        """The job that ran a test. Of several that a report may mean, the one that fared worst."""
        jobs = self.jobs_with(test) or self.jobs
        return min(jobs, key=lambda job: (job.queue != queue, job.passed, not job.failures))


@dataclass(frozen=True)
class Evidence:
    """A build, and the runs around it of each step that failed in it."""

    pipeline: str
    build: NearbyBuild
    steps: Mapping[str, StepRun]  # every step of the build itself
    around: Mapping[str, Sequence[StepRun]]  # by step, oldest first
    steps_named: Mapping[str, Sequence[str]]  # the steps that each name in a `depends_on` means

    @property
    def jobs(self) -> list[ShardRun]:
        return [job for run in self.steps.values() for job in run.jobs]
