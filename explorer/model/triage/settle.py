"""The cheapest run on main that would settle an unknown verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

from explorer.model.prices.billing import Bill
from explorer.model.prices.prices import PriceBook
from explorer.model.series import WINDOW
from explorer.model.triage.records import Evidence, ShardRun
from explorer.model.triage.verdicts import Failure

Jobs = Mapping[ShardRun, float | None]  # with the seconds that each takes


@dataclass(frozen=True)
class Settlement:
    tests: list[str]  # to run alone; none means the whole job
    jobs: Jobs  # those that must run first, and then the failed one
    bill: Bill | None


def settle(failure: Failure, evidence: Evidence, book: PriceBook) -> Settlement:
    """The one job, or only its undecided tests where their times are known, and what it needs."""
    job = failure.job
    passes = [
        seconds
        for seen in failure.track.observations
        if seen.job.passed and (seen.job.queue, seen.job.shards) == (job.queue, job.shards)
        if (seconds := seen.job.attempts[-1].seconds) is not None
    ]
    seconds = median(passes[-WINDOW:]) if passes else job.seconds
    undecided = {str(t.test): t.result for t in failure.tests if t.verdict == "unknown"}
    times = [r.seconds for r in undecided.values() if r and r.seconds is not None]
    tests = []
    if undecided and len(times) == len(undecided) and job.setup_seconds is not None:
        alone = job.setup_seconds + sum(times)
        if seconds is None or alone < seconds:
            seconds, tests = alone, list(undecided)
    jobs = {each: each.seconds for each in _needed(job, evidence)} | {job: seconds}
    return Settlement(tests, jobs, bill_of(jobs, book))


def bill_of(jobs: Jobs, book: PriceBook) -> Bill | None:
    """None where no job has a time."""
    bills = [book.bill(job.queue, [time]) for job, time in jobs.items() if time is not None]
    return Bill.total(bills) if bills else None


def _needed(job: ShardRun, evidence: Evidence) -> list[ShardRun]:
    needed: list[ShardRun] = []
    seen, waiting = {job.step}, list(job.depends_on or ())
    while waiting:
        for step in evidence.steps_named[waiting.pop()]:
            if step not in seen:
                seen.add(step)
                jobs = evidence.steps[step].jobs
                needed += jobs
                waiting += [name for each in jobs for name in each.depends_on or ()]
    return needed[::-1]
