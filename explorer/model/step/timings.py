"""Which of a step's test reports to plan from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from explorer.core.names import UNKNOWN_QUEUE
from explorer.model.series import WINDOW
from explorer.model.splitting.suite import Suite

DEFAULT_STEP = "tests"
REPEAT = " (repeat {})"  # ends the name of the second and later of namesakes in one report
REPEAT_PATTERN = r" \(repeat \d+\)$"
RUNS_READ = 12  # the latest runs of a step that are looked at
NEARLY_ALL = 0.95  # of a step's tests: a failed run that has fewer stopped early


@dataclass(frozen=True)
class Report:
    """What one build reported of one step's tests on one queue, and what its jobs did."""

    build: str
    key: tuple[int, str]  # by which the store finds its rows
    queue: str
    created_at: datetime | None
    trunk: bool
    tests: int
    timed: bool
    passes: bool
    failures: bool
    shards: tuple[int, ...] = ()  # those that it names
    log_gap: str | None = None
    job_shards: int | None = None
    job_states: tuple[str, ...] = ()  # of each shard's last attempt
    job_seconds: tuple[float | None, ...] = ()

    @property
    def lists_tests(self) -> bool:
        """A list of failures is not a list of the step's tests."""
        return self.timed or self.passes

    @property
    def finished_jobs(self) -> list[float]:
        """Each shard's job time, if all of them are known."""
        ended = [seconds for seconds in self.job_seconds if seconds is not None]
        return ended if len(ended) == self.job_shards else []

    @property
    def failed(self) -> bool:
        return "failed" in self.job_states if self.job_states else self.failures

    def gap(self, usual_shards: int | None = None) -> str | None:
        """Why it is known not to hold the whole step, if it is."""
        if self.shards:
            count = max(self.job_shards or usual_shards or 1, *self.shards)
            if self.job_shards is None and len(self.shards) == self.shards[-1] > 1:
                count = len(self.shards)  # the trial of another count
            if len(self.shards) < count:
                return f"it has {len(self.shards)} of {count} shards"
        if cut := set(self.job_states) - {"passed", "failed"}:
            return f"a job's state is {min(map(str, cut)).replace('_', ' ')}"
        return self.log_gap


def choose(reports: Sequence[Report], queue: str | None, shards: int | None) -> list[Report]:
    """Of reports newest first: the latest complete one, then those that steady its times.

    The step runs on `queue` as so many `shards`, where that is known. Only where no report is
    complete is the first an incomplete one.
    """
    found = [report for report in reports if report.lists_tests]
    found = [report for report in found if report.gap(shards) is None] or found
    if not any(report.timed for report in found):
        return []
    found = _preferring(found, [report for report in found if report.trunk])
    here = (queue or found[0].queue, UNKNOWN_QUEUE)
    found = _preferring(found, [report for report in found if report.queue in here])
    found = _preferring(found, [r for r in found if r.queue in (found[0].queue, *here)])
    # A run that failed may have stopped there.
    whole = next((report.tests for report in found if not report.failed), 0)
    first = next(n for n, r in enumerate(found) if not r.failed or r.tests >= NEARLY_ALL * whole)
    latest, *earlier = found[first:]
    chosen = [latest, *(report for report in earlier if report.timed)][:WINDOW]
    return chosen if any(report.timed for report in chosen) else []


def _preferring(reports: list[Report], better: list[Report]) -> list[Report]:
    return better if any(report.timed for report in better) else reports


@dataclass(frozen=True, eq=False)
class Timings:
    """A suite, and what else its reports tell."""

    suite: Suite
    reports: tuple[Report, ...]  # the first says which tests there are
    shards: tuple[int, ...] | None  # each case's shard in that run, from 0
    skipped: frozenset[str]
    whole_commands: tuple[str, ...]  # those that are timed, but not their tests
    reported_seconds: float  # by that run, with each shard's shared fixtures
    setups: Mapping[str, float]  # measured for one job, by command; under "" that of the job
    gone: int  # tests of the run before that the latest has not
