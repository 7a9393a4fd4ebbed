"""The cheapest run on main that would settle an unknown verdict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import median

from explorer.predict.level import WINDOW
from explorer.questions.triage.records import Evidence, ShardRun
from explorer.questions.triage.verdicts import Finding
from explorer.runners.prices import PriceBook


@dataclass(frozen=True)
class Bill:
    machine_seconds: float | None  # None where no job has a time
    cost_usd: float | None  # None where no queue has a price
    unpriced_seconds: float

    @classmethod
    def of(cls, jobs: Iterable[tuple[str, float | None]], book: PriceBook) -> "Bill":
        """For jobs given as their queue and seconds."""
        timed = [(s, book.cost_usd(queue, [s])) for queue, s in jobs if s is not None]
        costs = [cost for _, cost in timed if cost is not None]
        return cls(
            machine_seconds=sum(seconds for seconds, _ in timed) if timed else None,
            cost_usd=sum(costs) if costs else None,
            unpriced_seconds=sum(seconds for seconds, cost in timed if cost is None),
        )


@dataclass(frozen=True)
class Settlement:
    tests: tuple[str, ...]  # to run alone; none means the whole job
    needs: tuple[str, ...]  # the steps that must run first
    jobs: Mapping[ShardRun, float | None]  # with the seconds that each would take
    bill: Bill


def settle(finding: Finding, evidence: Evidence, book: PriceBook) -> Settlement:
    """The one job, or only its tests in doubt where their times are known, and what it needs."""
    job = finding.job
    passes = [
        seconds
        for mark in finding.track.marks
        if mark.job.passed and (mark.job.queue, mark.job.shards) == (job.queue, job.shards)
        if (seconds := mark.job.attempts[-1].seconds) is not None
    ]
    seconds = median(passes[-WINDOW:]) if passes else job.seconds
    doubted = {str(t.test): t.result for t in finding.tests if t.verdict == "unknown"}
    times = [r.seconds for r in doubted.values() if r and r.seconds is not None]
    tests: tuple[str, ...] = ()
    if doubted and len(times) == len(doubted) and job.setup_seconds is not None:
        alone = job.setup_seconds + sum(times)
        if seconds is None or alone < seconds:
            seconds, tests = alone, tuple(doubted)
    needed = _needed(job, evidence)
    jobs = {**{each: each.seconds for each in needed}, job: seconds}
    needs = tuple(dict.fromkeys(each.step for each in needed))
    return Settlement(tests, needs, jobs, Bill.of(((j.queue, s) for j, s in jobs.items()), book))


def together(settlements: Iterable[Settlement], book: PriceBook) -> Bill:
    """One build for all of them, which runs a step that several need once."""
    jobs = {job: seconds for each in settlements for job, seconds in each.jobs.items()}
    return Bill.of(((job.queue, seconds) for job, seconds in jobs.items()), book)


def whole_build(evidence: Evidence, book: PriceBook) -> Bill:
    return Bill.of(((j.queue, j.seconds) for run in evidence.steps for j in run.jobs), book)


def _needed(job: ShardRun, evidence: Evidence) -> list[ShardRun]:
    runs = {run.step: run for run in evidence.steps}
    needed: list[ShardRun] = []
    seen, waiting = {job.step}, list(job.depends_on or ())
    while waiting:
        name = waiting.pop()
        step = name if name in runs else evidence.keys.get(name, name)
        if step in runs and step not in seen:
            seen.add(step)
            needed += runs[step].jobs
            waiting += [other for each in runs[step].jobs for other in each.depends_on or ()]
    return needed[::-1]
