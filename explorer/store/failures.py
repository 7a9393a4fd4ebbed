"""A build's failures, and how the same steps and tests fared around it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from explorer.model.triage.records import (
    Attempt,
    CaseResult,
    Evidence,
    NearbyBuild,
    ShardRun,
    StepRun,
    StoredReport,
)
from explorer.store import reports as stored
from explorer.store.catalog import NEWEST_FIRST
from explorer.store.database import Connection
from explorer.store.step_index import StepIndex

# How far to look on each side of the build, so that a large store answers as fast as a small one.
TRUNK_BUILDS = 1_000
OTHER_BUILDS = 100
TRUNK_RUNS = 100  # of each step
LATEST_BUILDS = 300  # among which one is chosen, if none is named
MESSAGE_LENGTH = 2_000

# Two builds are ordered by their times, else by their numbers. Failing both, a pull request is
# taken as the latest. A build of main at the pull request's own commit comes just before it.
_AROUND = f"""
CREATE OR REPLACE TEMP TABLE around AS
WITH known AS (FROM {{builds}} WHERE pipeline = $pipeline),
own AS (FROM known WHERE build = $build),
anchor AS (
    SELECT b.* FROM known b, own WHERE b.build_id = own.build_id
        OR b.trunk AND NOT own.trunk AND b.commit = own.commit AND b.commit <> 'HEAD'
    ORDER BY b.trunk DESC, b.created_at DESC, b.number DESC, b.build_id DESC LIMIT 1
),
sided AS (
    SELECT b.*, try_cast(regexp_extract(b.build, '^\\D*(\\d+)$', 1) AS BIGINT) AS ordinal, CASE
        WHEN b.build = $build THEN 0
        WHEN b.created_at <> a.created_at THEN if(b.created_at < a.created_at, -1, 1)
        WHEN b.number <> a.number THEN if(b.number < a.number, -1, 1)
        ELSE if(a.trunk AND b.build_id > a.build_id, 1, -1) END AS side
    FROM known b, anchor a WHERE (
        -- A loose test report is no record of main, where main's own builds are known.
        b.build = $build OR b.branch IS NOT NULL OR b.created_at IS NOT NULL
        OR NOT EXISTS (FROM known WHERE trunk AND branch IS NOT NULL)
    )
),
with_offset AS (
    SELECT *, row_number() OVER (ORDER BY side, created_at, ordinal, build_id)
        - count(*) FILTER (side <= 0) OVER () AS build_offset
    FROM sided
)
SELECT build_id, build, build_offset, trunk, branch, pull_request, "commit", created_at, state,
    row_number() OVER (PARTITION BY side, trunk ORDER BY abs(build_offset)) AS distance
FROM with_offset QUALIFY distance <= if(trunk, {TRUNK_BUILDS}, {OTHER_BUILDS})"""

_JOBS = f"""
WITH shards AS (
    SELECT build_id, s.step, queue, shard, max(shards) AS shards, any_value(j.step_key) AS key,
        coalesce(arg_max(job, attempt), s.step || if(max(shards) > 1, ' ' || shard, '')) AS name,
        list((state, duration_seconds, exit_status, failure_reason) ORDER BY attempt) AS attempts,
        coalesce(bool_or(soft_failed), false) AS soft_failed,
        arg_max_null(tests_failed, attempt) AS tests_failed,
        coalesce(max(setup_seconds), max(duration_seconds - test_seconds)
            FILTER (test_seconds <= duration_seconds)) AS setup_seconds,
        any_value(depends_on) AS depends_on, count(duration_seconds) > 0 AS ended
    FROM job_records j JOIN steps s ON s.pipeline = $pipeline AND s.label = j.step
    WHERE build_id IN (SELECT unnest($ids))
        AND ($steps IS NULL OR s.step IN (SELECT unnest($steps)))
    GROUP BY build_id, s.step, queue, shard
),
runs AS (
    SELECT build_id, step FROM (
        SELECT build_id, step FROM shards GROUP BY ALL HAVING bool_or(ended) OR $steps IS NULL
    ) JOIN around USING (build_id)
    QUALIFY row_number() OVER (
        PARTITION BY step, trunk, sign(build_offset) ORDER BY abs(build_offset)
    ) <= {TRUNK_RUNS}
)
SELECT build_id, attempts, step, name, queue, shard, shards, key, soft_failed, tests_failed,
    setup_seconds, depends_on
FROM shards SEMI JOIN runs USING (build_id, step) ORDER BY build_id, step, queue, shard"""

_RESULTS = "WHERE pipeline = $pipeline AND kind = 'test' AND outcome IS NOT NULL"

_REPORTS = f"""
WITH wanted AS (SELECT unnest($steps) AS step, unnest($tests::VARCHAR[]) AS test, true AS is_wanted)
SELECT build_id, step, list(
        (test, outcome, left(message, {MESSAGE_LENGTH}),
            seconds + coalesce(list_sum([s.seconds FOR s IN shared]), 0))
        ORDER BY outcome = 'failed', outcome = 'flaky', test
    ) FILTER (is_wanted),
    reported_as, queue, shard, attempt, count(*) FILTER (outcome = 'failed'),
    bool_or(outcome = 'passed'), count(DISTINCT test)
FROM (FROM {{rows}} {_RESULTS}) LEFT JOIN wanted USING (step, test)
WHERE step IN (SELECT step FROM wanted)
GROUP BY ALL ORDER BY attempt, reported_as, queue, shard"""

_LATEST = f"""
WITH latest AS (FROM {{builds}} WHERE pipeline = ? ORDER BY {NEWEST_FIRST} LIMIT {LATEST_BUILDS}),
ran AS (
    SELECT build_id,
        bool_or(state IN ('failed', 'timed_out') AND duration_seconds IS NOT NULL) AS red
    FROM job_records WHERE build_id IN (SELECT build_id FROM latest) GROUP BY ALL
)
SELECT build, trunk, coalesce(red, build_id IN (
    SELECT build_id FROM {{rows}} WHERE outcome = 'failed'
        AND build_id IN (SELECT build_id FROM latest ANTI JOIN ran USING (build_id))
)) OR coalesce(state = 'failed', false)
FROM latest LEFT JOIN ran USING (build_id) ORDER BY red IS NULL AND state IS NULL, {NEWEST_FIRST}"""

_Builds = Mapping[int, NearbyBuild]  # by id
_Tests = Sequence[tuple[str, str | None]]  # each with its step before it


def evidence(con: Connection, pipeline: str, build: str) -> Evidence:
    others = _around(con, pipeline, build)
    [own_id] = [build_id for build_id, each in others.items() if each.offset == 0]
    own = others.pop(own_id)
    query = f"""
        SELECT DISTINCT step, test FROM {stored.tests(con, f"build_id = {own_id}")} {_RESULTS}
        AND outcome IN ('failed', 'flaky')"""
    tests = con.execute(query, {"pipeline": pipeline}).fetchall()
    steps = {step: run for step, [run] in _runs(con, pipeline, {own_id: own}, None, tests).items()}
    failed = [s for s, run in steps.items() if run.reports or any(j.failures for j in run.jobs)]
    # A job that is killed may report nothing, and main's reports tell why its own job failed.
    tests += [(step, None) for step in failed if any(job.hung for job in steps[step].jobs)]
    around = _runs(con, pipeline, others, failed, tests) if failed and others else {}
    keys = {step: {job.key or step for job in run.jobs} for step, run in steps.items()}
    index = StepIndex.of(keys, pipeline)
    needed = {name for run in steps.values() for job in run.jobs for name in job.depends_on or ()}
    named = {name: index.dependency(name, pipeline) for name in needed}
    return Evidence(pipeline, own, steps, around, named)


def tests_named(con: Connection, pipeline: str, text: str) -> list[tuple[str, str]]:
    """Those of recent builds whose name has `text` in it, in any letter case."""
    query = f"""
        SELECT DISTINCT step, test FROM {stored.tests(con)} {_RESULTS} AND build_id IN (
            SELECT build_id FROM {stored.builds(con)} WHERE pipeline = $pipeline
            QUALIFY row_number() OVER (PARTITION BY trunk ORDER BY {NEWEST_FIRST})
                <= if(trunk, {TRUNK_BUILDS}, {OTHER_BUILDS})
        ) AND contains(lower(test), lower($text))
        ORDER BY test, step"""
    return con.execute(query, {"pipeline": pipeline, "text": text}).fetchall()


def latest_builds(con: Connection, pipeline: str) -> list[tuple[str, bool, bool]]:
    """Each name, whether it is main's and whether it failed. Newest first, loose reports last."""
    query = _LATEST.format(builds=stored.builds(con), rows=stored.tests(con))
    return con.execute(query, [pipeline]).fetchall()


def latest_runs(con: Connection, pipeline: str, tests: _Tests) -> dict[str, list[StepRun]]:
    """Of the steps of `tests`, as seen from just after the latest build."""
    builds = _around(con, pipeline, latest_builds(con, pipeline)[0][0])
    now = max(each.offset for each in builds.values()) + 1
    builds = {at: replace(each, offset=each.offset - now) for at, each in builds.items()}
    return _runs(con, pipeline, builds, [step for step, _ in tests], tests)


def _around(con: Connection, pipeline: str, build: str) -> dict[int, NearbyBuild]:
    con.execute(_AROUND.format(builds=stored.builds(con)), {"pipeline": pipeline, "build": build})
    return {build_id: NearbyBuild(*row) for build_id, *row in con.execute("FROM around").fetchall()}


def _runs(
    con: Connection, pipeline: str, builds: _Builds, steps: list[str] | None, tests: _Tests
) -> dict[str, list[StepRun]]:
    """The runs of `steps`, or of all, oldest first, with the results of `tests`."""
    jobs, reports, runs = defaultdict(list), defaultdict(list), defaultdict(list)
    params: dict[str, object] = {"pipeline": pipeline, "ids": list(builds), "steps": steps}
    for build_id, attempts, step, *row in con.execute(_JOBS, params).fetchall():
        jobs[build_id, step].append(ShardRun([Attempt(*each) for each in attempts], step, *row))
    # Builds that have only test results count too, if they are among the nearest.
    near = {build_id for build_id, each in builds.items() if each.trunk_distance <= TRUNK_RUNS}
    ids = sorted(near | {build_id for build_id, _ in jobs})
    if tests:
        only = f"build_id BETWEEN {ids[0]} AND {ids[-1]}"
        only += f" AND build_id IN (SELECT unnest('{ids}'::INT[]))"
        query = _REPORTS.format(rows=stored.tests_by_attempt(con, only))
        params = {"pipeline": pipeline, "steps": [step for step, _ in tests]}
        params["tests"] = [test for _, test in tests]
        for build_id, step, listed, *row in con.execute(query, params).fetchall():
            results = {test: CaseResult(*result) for test, *result in listed or ()}
            reports[build_id, step].append(StoredReport(results, *row))
    for build_id, step in sorted({*jobs, *reports}, key=lambda key: (builds[key[0]].offset, key)):
        told = reports[build_id, step]
        ran = jobs[build_id, step] or _implied_jobs(step, told)
        runs[step].append(StepRun(builds[build_id], step, ran, told))
    return dict(runs)


def _implied_jobs(step: str, reports: Sequence[StoredReport]) -> list[ShardRun]:
    """A job for each queue of a step that is known only by its tests."""
    attempts: dict[str, dict[int, Attempt]] = defaultdict(dict)
    for report in reports:
        attempts[report.queue].setdefault(report.attempt, Attempt("passed"))
        if report.failures:
            attempts[report.queue][report.attempt] = Attempt("failed", failure_reason="test")
    return [ShardRun(list(each.values()), step, step, queue) for queue, each in attempts.items()]
