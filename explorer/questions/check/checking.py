"""A sharded run held against an earlier run of the step, and against what was predicted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from explorer.predict.fit import loads
from explorer.predict.suite import Case, Suite
from explorer.predict.timings import Report
from explorer.predict.weights import NAME, last_attempts, rerooted, weigh

OUTCOMES = ("passed", "skipped", "failed")


@dataclass(frozen=True)
class Planned:
    """What a plan file says."""

    tests: Sequence[Sequence[str]]  # by shard
    seconds: Sequence[float]
    setup_seconds: float


@dataclass(frozen=True)
class Checked:
    before: Report
    after: Report
    counts: Mapping[str, tuple[int, int]]  # before and after: tests, and each of OUTCOMES
    missing: Sequence[str]
    added: Sequence[str]
    repeated: Sequence[str]
    changed: Sequence[tuple[str, str, str]]  # a test, and its outcome before and after
    setup_seconds: float
    before_seconds: Sequence[float]  # each job
    predicted: Sequence[float] | None  # each shard's job; None where the shards are not known
    actual: Sequence[float] | None
    from_jobs: bool  # otherwise `actual` is the tests' time and the setup

    @property
    def same(self) -> bool:
        return not (self.missing or self.added or self.repeated or self.changed)


def check(
    rows: pl.DataFrame, before: Report, after: Report, plan: Planned | None, setup: float | None
) -> Checked:
    """`rows` has the sharded run as run 0 and the earlier one as run 1."""
    rows = rows.with_columns(pl.col("file").fill_null(""))
    files = rows.filter(run=0)["file"].unique().to_list()
    if plan:
        files = list({test.partition("::")[0] for tests in plan.tests for test in tests}) or files
    rows = rerooted(rows, files)
    old_rows, new_rows = rows.filter(run=1).with_columns(run=0), rows.filter(run=0)
    repeated = _repeated(new_rows)
    if plan and new_rows["shard"].is_null().all():
        new_rows = new_rows.with_columns(shard=_planned_shard(plan))
    old, new = _outcomes(old_rows), _outcomes(new_rows)
    earlier = weigh(old_rows, [before])
    if setup is None:
        setup = plan.setup_seconds if plan else _setup(before, earlier.reported_seconds)
        setup = setup or sum(earlier.setups.values())
    tested, predicted = _shard_seconds(new_rows, after, earlier.suite, setup)
    if plan:
        predicted = [seconds - plan.setup_seconds + setup for seconds in plan.seconds]
    return Checked(
        before=before,
        after=after,
        counts={
            "tests": (len(old), len(new)),
            **{o: (list(old.values()).count(o), list(new.values()).count(o)) for o in OUTCOMES},
        },
        missing=[test for test in old if test not in new],
        added=[test for test in new if test not in old],
        repeated=repeated,
        changed=[
            (test, was, now)
            for test, was in old.items()
            if was and (now := new.get(test)) and was != now
        ],
        setup_seconds=setup,
        before_seconds=_jobs(before)
        or _shard_seconds(old_rows, before, earlier.suite, setup)[0]
        or [setup + earlier.reported_seconds],
        predicted=predicted,
        actual=_jobs(after) or tested,
        from_jobs=bool(_jobs(after)),
    )


def _jobs(report: Report) -> list[float]:
    ended = [seconds for seconds in report.job_seconds if seconds is not None]
    return ended if len(ended) == report.job_shards else []


def _setup(report: Report, reported_seconds: float) -> float:
    jobs = _jobs(report)
    return max(0.0, sum(jobs) - reported_seconds) / len(jobs) if jobs else 0.0


def _planned_shard(plan: Planned) -> pl.Expr:
    """A test that the plan does not list goes with its file, as the plugin has it."""
    listed = {test: shard for shard, tests in enumerate(plan.tests, 1) for test in tests}
    files = {test.partition("::")[0]: shard for test, shard in listed.items()}
    return pl.coalesce(
        pl.col("test").replace_strict(listed, default=None, return_dtype=pl.Int32),
        pl.col("file").replace_strict(files, default=1, return_dtype=pl.Int32),
    )


def _outcomes(rows: pl.DataFrame) -> dict[str, str | None]:
    """A flaky test passed. One that several commands run has its worst outcome."""
    tests = last_attempts(rows.filter(pl.col("kind") != "setup"))
    outcome = pl.col("outcome").replace("flaky", "passed").min()
    return dict(tests.group_by(NAME, maintain_order=True).agg(outcome).iter_rows())


def _repeated(rows: pl.DataFrame) -> list[str]:
    """Every shard reports a module that skips itself, and a retry runs a shard's tests again."""
    ran = rows.filter(pl.col("kind") == "test", pl.col("outcome").ne_missing("skipped"))
    name, is_twice = NAME, pl.col("shard").n_unique() > 1
    if ran["shard"].has_nulls() and "failed" not in ran["outcome"]:
        name, is_twice = pl.col("test"), pl.len() > 1
    found = ran.group_by("command", name).agg(twice=is_twice).filter("twice")
    return found["test"].unique().sort().to_list()


def _shard_seconds(
    rows: pl.DataFrame, report: Report, earlier: Suite, setup: float
) -> tuple[list[float] | None, list[float] | None]:
    """What each shard took, and what the earlier run's times give for the same tests."""
    tests = rows.filter(pl.col("kind") != "setup")
    if tests["shard"].has_nulls():
        return None, None
    known = {case.id: case for case in earlier.cases}
    took, foreseen = [], []
    for shard in range(1, max(report.job_shards or 1, *tests["shard"].unique()) + 1):
        held = tests.filter(shard=shard)
        ran = None if held.is_empty() else weigh(held, [report])
        cases: Sequence[Case] = ran.suite.cases if ran else ()
        took.append(setup + (ran.reported_seconds if ran else 0.0))
        [load] = loads(earlier, ((known.get(case.id, case), 0) for case in cases), 1)
        foreseen.append(setup + sum(load))
    return took, foreseen
