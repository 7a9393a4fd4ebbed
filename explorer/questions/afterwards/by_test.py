"""What `check` finds, and how it finds that test by test where two runs list their tests."""

import tempfile
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import polars as pl

from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.core.names import MAX_SHARDS, UNKNOWN_QUEUE
from explorer.formats import json_fields
from explorer.formats.files import open_file
from explorer.formats.json_fields import JsonObject, parsed
from explorer.model.prices.prices import PriceBook
from explorer.model.step.timings import Report, Timings
from explorer.model.step.weights import NAME, last_attempts, rerooted, weigh
from explorer.pytest_plugin.plan import Plan
from explorer.questions.afterwards.comparison import Comparison, Side, Times
from explorer.questions.predictors import predictor_of
from explorer.questions.workspace import Workspace
from explorer.render.rows import About, Column, Internal, Row, Seconds
from explorer.render.words import change, plural
from explorer.store import timings as stored
from explorer.store.records import FinishedRun

OUTCOMES = ("passed", "skipped", "failed")

T = TypeVar("T", Report, FinishedRun)


class Shard(Row):
    shard: Annotated[int, Column("Shard")]
    predicted_seconds: Annotated[Seconds | None, Column("Predicted")]
    actual_seconds: Annotated[
        Seconds | None,
        Column("Actual"),
        Column("Off by", lambda row: change(row.predicted_seconds, row.actual_seconds, "0%")),
    ]


class Changed(Row):
    test: str
    before: str
    after: str


class Check(Row):
    pipeline: str
    step: str
    same: Annotated[bool | None, About("Whether the same tests ran; null if nothing tells.")]
    before: Side
    after: Side
    predicted: Times
    shards: list[Shard]
    missing: Annotated[Sequence[str], About("Tests that the run left out.")] = ()
    added: Sequence[str] = ()
    repeated: Annotated[Sequence[str], About("Tests that it ran more than once.")] = ()
    changed: Annotated[Sequence[Changed], About("Tests with another outcome.")] = ()
    compared: Annotated[Comparison, Internal]

    @classmethod
    def of(cls, pipeline: str, compared: Comparison, **more: Any) -> Self:
        said = compared.predicted
        shards = enumerate(zip_longest(said.jobs, compared.after.jobs), 1)
        return cls(
            pipeline=pipeline,
            step=compared.step,
            before=compared.before,
            after=compared.after,
            predicted=Times(wall_seconds=said.wall_seconds, machine_seconds=said.machine_seconds),
            shards=[Shard(shard=n, predicted_seconds=p, actual_seconds=a) for n, (p, a) in shards],
            compared=compared,
            **more,
        )


class _SavedShard(JsonObject):
    tests: list[str]
    seconds: json_fields.Seconds


class _SavedPlan(JsonObject):
    """The file that `plan --out` writes."""

    shards: tuple[_SavedShard, ...] = ()
    setup_seconds: json_fields.Seconds = None
    dropped: tuple[str, ...] = ()


def _load(path: str | Path) -> _SavedPlan:
    with tempfile.TemporaryDirectory(prefix="ci-explorer-") as scratch:
        file = open_file(Path(path).expanduser(), Path(scratch))
        document = next(file.documents())
    plan = parsed(_SavedPlan, document if isinstance(document, dict) else {}, file.name)
    if not 1 <= len(plan.shards) <= MAX_SHARDS:
        raise file.error("not a plan. `ci-explorer plan STEP --shards N --out FILE` writes one.")
    return plan


def of_build(newest_first: Sequence[T], build: str, what: str) -> list[T]:
    if found := [each for each in newest_first if each.build == build]:
        return found
    latest = ", ".join(list(dict.fromkeys(each.build for each in newest_first))[:5]) or "none"
    raise ExplorerError(f"Build {build} has no {what}. These do: {latest}.")


def pair(
    reports: list[Report], step: str, build: str | None, against: str | None
) -> tuple[Report, Report]:
    """Of reports newest first, the one to check and the one to hold it against."""
    others, what = [r for r in reports if r.build != against], f'list of "{step}"\'s tests'
    after = of_build(reports, build, what)[0] if build else next(iter(others), None)
    others = [report for report in reports if after and report.build != after.build]
    if after is None or not others:
        raise ExplorerError(
            f'A check needs two runs of "{step}". Import the unsharded run\'s report, then the '
            "reports of all shards in one go."
        )
    if against:
        return after, of_build(reports, against, what)[0]
    later = reports[: reports.index(after)]

    def flaws(report: Report) -> tuple[bool, ...]:
        is_sharded = max(report.job_shards or 1, len(report.shards)) > 1
        return bool(report.gap()), is_sharded, not report.trunk, report in later, report.failed

    return after, min(others, key=flaws)


def compared(
    space: Workspace,
    pipeline: str,
    step: str,
    reports: tuple[Report, Report],
    plan_file: str | Path | None,
    setup: float | None,
) -> tuple[Check, list[str], list[str]]:
    """With its warnings and notes."""
    (after, before), plan = reports, _load(plan_file) if plan_file else None
    with space.store.read() as con:
        rows = stored.results(con, pipeline, step, [after, before])  # as runs 0 and 1
    rows = rows.with_columns(pl.col("file").fill_null(""))
    planned = [shard.tests for shard in plan.shards] if plan else []
    files = {test.partition("::")[0] for tests in planned for test in tests}
    rows = rerooted(rows, list(files) or rows.filter(run=0)["file"].unique().to_list())
    old_rows, new_rows = rows.filter(run=1).with_columns(run=0), rows.filter(run=0)
    old, new, repeated = _outcomes(old_rows), _outcomes(new_rows), _repeated(new_rows, old_rows)
    missing, added = [t for t in old if t not in new], [t for t in new if t not in old]
    changed = [
        Changed(test=test, before=was, after=now)
        for test, was in old.items()
        if was and (now := new.get(test)) and was != now
    ]
    notes = []
    predicted: Sequence[float] = ()
    if plan:
        jobs, its_setup = [each.seconds or 0.0 for each in plan.shards], plan.setup_seconds or 0.0
        plugin, setup = Plan(planned, jobs, plan.dropped), its_setup if setup is None else setup
        predicted = [seconds - its_setup + setup for seconds in jobs]
        if dropped := sum(map(plugin.drops, missing)):
            missing = [test for test in missing if not plugin.drops(test)]
            notes.append(f"The plan drops {plural(dropped, 'test')}, which count as no difference.")
        if new_rows["shard"].is_null().all():
            placed = [plugin.shard_of(test)[0] for test in new_rows.select(NAME)["test"]]
            new_rows = new_rows.with_columns(shard=pl.Series(placed, dtype=pl.Int32))

    predictor = predictor_of(space, pipeline)
    baseline = predictor.baseline_of_report(step, weigh(old_rows, [before]), setup)
    assert baseline.fit is not None
    setup, ran = baseline.fit.setup.seconds, _by_shard(new_rows, after)
    actual = after.finished_jobs or [setup + (t.reported_seconds if t else 0.0) for t in ran]
    if ran and not plan:
        cases = [each.suite.cases if each else () for each in ran]
        predicted = predictor.predict_placed(baseline, cases).job_seconds
        notes.append(
            f"The prediction is build {before.build}'s test times on the shards that ran them, "
            f"with {format_duration(setup)} of setup a job."
        )
    if not predicted:
        notes.append("The reports do not say which shard ran what. For the times, give --plan.")
    elif not after.finished_jobs:
        notes.append(
            "The store has no jobs of this run: actual times are its tests' and "
            f"{format_duration(setup)} of setup."
        )

    gaps = [f"Build {r.build} is incomplete: {gap}." for r in (before, after) if (gap := r.gap())]
    differs = bool(missing or added or repeated or changed)
    book = space.prices()
    earlier = _side(before, old, before.finished_jobs or baseline.profile.shard_seconds, book)
    later = _side(after, new, actual, book)
    data = Check.of(
        pipeline,
        Comparison(step, earlier, later, Side.of(predicted, later.queue, book)),
        same=None if gaps and not differs else not differs,
        missing=missing,
        added=added,
        repeated=repeated,
        changed=changed,
    )
    if predicted and actual and len(predicted) != len(actual):
        gaps.append(f"The plan has {plural(len(predicted), 'shard')}, and the run {len(actual)}.")
    return data, gaps, notes


def _side(
    report: Report, outcomes: Mapping[str, str | None], jobs: Sequence[float], book: PriceBook
) -> Side:
    queue = None if report.queue == UNKNOWN_QUEUE else report.queue
    counts = {name: list(outcomes.values()).count(name) for name in OUTCOMES}
    return Side.of(jobs, queue, book, build=report.build, tests=len(outcomes), **counts)


def _outcomes(rows: pl.DataFrame) -> dict[str, str | None]:
    """A flaky test passed. One that several commands run has its worst outcome."""
    tests = last_attempts(rows.filter(pl.col("kind") != "setup"))
    outcome = pl.col("outcome").replace("flaky", "passed").min()
    return dict(tests.group_by(NAME, maintain_order=True).agg(outcome).iter_rows())


def _repeated(rows: pl.DataFrame, before: pl.DataFrame) -> list[str]:
    """Every shard reports a module that skips itself, and a retry runs a shard's tests again.

    Nor is a test repeated that one job ran as often before, as for each database.
    """
    has_run = (pl.col("kind") == "test") & pl.col("outcome").ne_missing("skipped")
    ran = rows.filter(has_run)
    name, is_twice = NAME, pl.col("shard").n_unique() > 1
    if ran["shard"].has_nulls() and "failed" not in ran["outcome"]:
        usual = before.filter(has_run).group_by("command", "test", "shard", "attempt").len("usual")
        ran = ran.join(usual.group_by("test").agg(pl.max("usual")), on="test", how="left")
        name, is_twice = pl.col("test"), pl.len() > pl.max("usual").fill_null(1)
    found = ran.group_by("command", name).agg(twice=is_twice).filter("twice")
    return found["test"].unique().sort().to_list()


def _by_shard(rows: pl.DataFrame, report: Report) -> list[Timings | None]:
    """What each shard ran; nothing where a test does not say which shard ran it."""
    tests = rows.filter(pl.col("kind") != "setup")
    if tests["shard"].has_nulls():
        return []
    count = max(report.job_shards or 1, *tests["shard"].unique())
    held = (tests.filter(shard=shard) for shard in range(1, count + 1))
    return [None if each.is_empty() else weigh(each, [report]) for each in held]
