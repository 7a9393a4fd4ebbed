"""The rules that give each job and test its verdict, and what would settle an unknown one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from math import inf
from statistics import median

from explorer.core.groups import grouped
from explorer.model.prices.billing import Bill
from explorer.model.prices.prices import PriceBook
from explorer.model.series import WINDOW
from explorer.model.step.timings import NEARLY_ALL, REPEAT_PATTERN
from explorer.model.triage.causes import FLAKY_BUILDS, is_flaky, message_fault, same_message
from explorer.model.triage.records import CaseResult, Evidence, NearbyBuild, ShardRun, StepRun
from explorer.model.triage.track import Counterpart, Observation, Track, counterparts, outcome_of

# In the order in which they need the author's attention.
VERDICTS = ("new", "unknown", "broken_on_main", "flaky", "infrastructure")
MAIN_VERDICTS = ("broken_on_main", "flaky", "unknown", "passes_on_main")  # of a test on its own

UNLIKELY = 0.02  # the chance below which several failed attempts are not put down to a flake

Jobs = Mapping[ShardRun, float | None]  # with the seconds that each takes


class Rule(Enum):
    """A verdict, and its ground."""

    PASSED_ON_RETRY = "flaky", "it passed on a retry"
    SAME_COMMIT_PASSED = "flaky", "another build of the commit passed"
    FLAKES = "flaky", "it is known to flake"
    MACHINE_FAULT = "infrastructure", "the machine failed"
    FAILS_ON_MAIN = "broken_on_main", "main's last run failed"
    JOB_FAILS_ON_MAIN = "broken_on_main", "main fails its job, and reported no tests"
    FAILS_ON_MAIN_NEXT = "broken_on_main", "main's next run failed"
    PASSES_ON_MAIN = "new", "main's last run passed"
    PASSES_ON_MAIN_NEXT = "new", "main's next run passed"
    ENDS_ON_MAIN = "new", "it timed out, where main's job only fails tests"
    NOT_ON_MAIN = "new", "main runs the step without this test"
    OTHERS_HIT_IT = "unknown", "other changes failed it since main's last run"
    NO_RECENT_RUN = "unknown", "main has no recent result"

    @property
    def verdict(self) -> str:
        return self.value[0]


@dataclass(frozen=True)
class Failure:
    """A failed job, with those of its tests that failed; or one such test."""

    job: ShardRun
    rule: Rule
    track: Track
    test: str | None = None
    result: CaseResult | None = None
    fault: str | None = None
    unreported: Sequence[Observation] = ()  # the job's failures on main since the test passed
    tests: Sequence["Failure"] = ()
    cut_short: tuple[int, int] | None = None  # the step's results here and on main, if far fewer

    @property
    def deciding(self) -> "Failure":
        """A job is judged by its worst test, unless its own fate says more."""
        # A test that passed on a rerun is not why its job failed.
        causes = [t for t in self.tests if self.job.passed or t.rule is not Rule.PASSED_ON_RETRY]
        if not causes or self.rule in (Rule.PASSED_ON_RETRY, Rule.MACHINE_FAULT):
            return self
        # A failed test does not explain a hang, though a fault of the machine may.
        is_worse = VERDICTS.index(self.rule.verdict) < causes[0].rank and not causes[0].fault
        return self if self.job.hung and is_worse else causes[0]

    @property
    def hangs_only_here(self) -> bool:
        """Whether it timed out, and is put down to failures of main that did not."""
        theirs = self.deciding.bad_runs
        return self.job.hung and bool(theirs) and not any(seen.job.timed_out for seen in theirs)

    @property
    def may_hide_more(self) -> bool:
        """Whether it is excused, though it ended in another way than on main."""
        is_excused = self.verdict in ("broken_on_main", "flaky") and not self.job.passed
        return is_excused and (self.hangs_only_here or self.cut_short is not None)

    @property
    def verdict(self) -> str:
        return self.deciding.rule.verdict

    @property
    def rank(self) -> int:
        return VERDICTS.index(self.verdict)

    @property
    def record(self) -> list[Observation]:
        """Main's results, with the job's own in its place among them."""
        own = Observation(self.track.build, self.job.outcome, self.job)
        return [*self.track.before, own, *self.track.after]

    @property
    def bad_runs(self) -> Sequence[Observation]:
        """The failures on main that it is blamed on, oldest first."""
        if self.rule is Rule.FAILS_ON_MAIN_NEXT:
            return self.track.after[:1]
        blamed = self.rule in (Rule.FAILS_ON_MAIN, Rule.JOB_FAILS_ON_MAIN)
        return self.track.streak if blamed else ()

    @property
    def message_matches(self) -> bool | None:
        """Against main's nearest failure that has a message."""
        observations = self.track.flakes if self.rule is Rule.FLAKES else self.bad_runs
        theirs = next((seen.message for seen in reversed(observations) if seen.message), None)
        return same_message(self.track.message, theirs)


def judge(evidence: Evidence) -> list[Failure]:
    """A failure for each job that failed or has a failed test, the most pressing first."""
    found: list[Failure] = []
    for step, own in evidence.steps.items():
        found += _of_step(own, evidence.around.get(step, ()))
    return sorted(found, key=lambda f: (f.rank, f.job.soft_failed, f.job.step, f.job.shard))


def _of_step(own: StepRun, around: Sequence[StepRun]) -> Iterator[Failure]:
    for job in own.jobs:
        failed_tests = dict(_failed_tests(job, own))
        if job.failures or failed_tests:
            others = list(counterparts(job, own, around))
            whole = _of_job(job, own.build, others, has_tests=bool(failed_tests))
            tests = [_of_test(test, tries, whole, others) for test, tries in failed_tests.items()]
            tests.sort(key=lambda each: (each.rank, -len(each.bad_runs), each.test))
            usual = next((o.run.tests for o in others if o.observation is whole.track.last), 0)
            cut_short = (own.tests, usual) if 0 < own.tests < NEARLY_ALL * usual else None
            yield replace(whole, tests=tests, cut_short=cut_short)


def _failed_tests(job: ShardRun, own: StepRun) -> Iterator[tuple[str, list[CaseResult]]]:
    """Each with its result in every attempt."""
    results = (each for report in own.reports_of[job] for each in report.results.items())
    ran = grouped((test, result) for test, result in results if result.outcome != "skipped")
    for test, tries in ran.items():
        # A report that names no queue is not blamed on a queue where the step passed.
        spared = not job.failures and any(other.failures for other in own.jobs_with(test))
        is_its_own = own.owner_of(test, job.queue) is job and not spared
        if is_its_own and outcome_of(tries, job) != "passed":
            yield test, tries


def _of_job(
    job: ShardRun, build: NearbyBuild, others: Sequence[Counterpart], *, has_tests: bool
) -> Failure:
    track = Track(build, [other.observation for other in others])
    if job.failures and job.outcome != "failed":
        rule = Rule.PASSED_ON_RETRY if job.passed else Rule.MACHINE_FAULT
        return Failure(job, rule, track, fault=job.failures[-1].fault)
    rule = _by_own_record(job, track)
    # A job that is known to flake, and names no failed test, may have hung as it flakes.
    if job.hung and (rule.verdict == "broken_on_main" or (rule is Rule.FLAKES and has_tests)):
        endings = Track(build, [other.ending for other in others])
        rule = Rule.ENDS_ON_MAIN if _by_own_record(job, endings).verdict == "new" else rule
    return Failure(job, rule, track)


def _by_own_record(job: ShardRun, track: Track) -> Rule:
    return _by_record(job, track, is_flaky(len(track.flakes), track.passes))


def _of_test(
    test: str, tries: Sequence[CaseResult], whole: Failure, others: Sequence[Counterpart]
) -> Failure:
    job = whole.job
    result = next(each for each in reversed(tries) if each.outcome != "passed")
    observations = [seen for other in others if (seen := other.observe(test))]
    track = Track(whole.track.build, observations, result.message)
    if outcome_of(tries, job) == "flaky":
        return Failure(job, Rule.PASSED_ON_RETRY, track, test, result)
    # That this very test has passed on a retry is proof; a lone failure is only a hint.
    proven = any(m.outcome == "flaky" and track.is_alike(m) for m in (*track.flakes, *track.others))
    flakes = len(track.flakes) >= FLAKY_BUILDS or (proven and not track.streak)
    rule = _by_record(job, track, flakes)
    red = whole.track.streak if whole.track.last else []
    if red and not any(seen.build.offset >= red[0].build.offset for seen in track.before):
        # The job fails on main, and nothing there says how this test fared.
        if any(o.lists_passes and o.explained for o in others if o.observation is red[-1]):
            rule = Rule.NOT_ON_MAIN
        else:
            rule, track = Rule.JOB_FAILS_ON_MAIN, replace(whole.track, message=result.message)
    fault = message_fault(result.message) if rule is not Rule.FAILS_ON_MAIN else None
    rule = Rule.MACHINE_FAULT if fault else rule
    return Failure(job, rule, track, test, result, fault, _unreported(track, whole.track))


def _unreported(test: Track, job: Track) -> list[Observation]:
    start = test.last_good.build.offset if test.last_good else -inf
    end = test.streak[0].build.offset if test.streak else 0
    return [seen for seen in job.before if seen.failed and start < seen.build.offset < end]


def _by_record(job: ShardRun, track: Track, flakes: bool) -> Rule:
    last = track.last
    following = None if track.build.trunk else track.next
    flakes = flakes and _could_be_chance(job, track)
    if last and last.failed:
        return Rule.FLAKES if flakes and len(track.streak) == 1 else Rule.FAILS_ON_MAIN
    if track.same_commit_pass:
        return Rule.SAME_COMMIT_PASSED
    if last is None:
        if following is None:
            return Rule.NO_RECENT_RUN
        return Rule.FAILS_ON_MAIN_NEXT if following.failed else Rule.PASSES_ON_MAIN_NEXT
    # Main's next failure alone proves nothing: this change may have been merged by then.
    if following and following.failed and track.is_alike(following) and track.hit_by_neighbours(1):
        return Rule.FAILS_ON_MAIN_NEXT
    if flakes:
        return Rule.FLAKES
    if not track.build.trunk and following is None and track.hit_by_neighbours(2):
        return Rule.OTHERS_HIT_IT
    return Rule.PASSES_ON_MAIN if last.ran else Rule.NOT_ON_MAIN


def _could_be_chance(job: ShardRun, track: Track) -> bool:
    """Whether a flake of the rate seen on main could fail as many attempts as this job did."""
    tries = sum(not attempt.fault for attempt in job.failures)
    rate = max(len(track.flakes), 1) / max(len(track.recent), 1)
    return tries <= 1 or rate**tries >= UNLIKELY


@dataclass(frozen=True)
class Settlement:
    """The cheapest run on main that would settle an unknown verdict."""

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


@dataclass(frozen=True)
class MainRecord:
    """How a test has fared on the default branch, with no build in question."""

    test: str
    step: str
    track: Track  # as seen from just after the latest build
    unreported: int  # main's later failures of its job that name no tests

    @property
    def verdict(self) -> str:
        track = self.track
        if not track.before or not track.before[-1].ran:
            return "unknown"
        # That this very test has passed on a retry is proof enough.
        retried = any(seen.outcome == "flaky" for seen in track.flakes)
        flakes = is_flaky(FLAKY_BUILDS if retried else len(track.flakes), track.passes)
        if track.streak:
            return "flaky" if flakes and len(track.streak) == 1 else "broken_on_main"
        if self.unreported:
            return "unknown"
        return "flaky" if flakes else "passes_on_main"

    @property
    def failures(self) -> list[Observation]:
        return [seen for seen in self.track.before if seen.failed]


def main_record(test: str, runs: Sequence[StepRun]) -> MainRecord | None:
    """From the runs of the test's step, oldest first. None if none of them lists it."""
    listing = [run for run in runs if any(test in report.results for report in run.reports)]
    if not listing:
        return None
    own = ([run for run in listing if run.build.trunk] or listing)[-1]
    observations, unreported = [], 0
    for other in counterparts(own.owner_of(test, ""), own, runs):
        if seen := other.observe(test):
            observations.append(seen)
        if other.run.build.trunk:
            unreported = 0 if seen else unreported + other.observation.failed
    times = [run.build.created_at for run in runs if run.build.created_at]
    now = NearbyBuild("", 0, trunk=True, created_at=max(times, default=None))
    return MainRecord(test, own.step, Track(now, observations), unreported)


def best_matches(tests: set[str], wanted: str) -> set[str]:
    """The test of that very id, else those of that function, else all that contain the text."""
    ids = {test: re.sub(REPEAT_PATTERN, "", test) for test in tests}
    if exact := {test for test in tests if wanted in (test, ids[test])}:
        return exact
    cases = {test for test in tests if f"::{ids[test].partition('[')[0]}".endswith(f"::{wanted}")}
    return cases or {test for test in tests if wanted.lower() in test.lower()}
