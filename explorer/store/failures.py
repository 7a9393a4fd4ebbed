"""A build's failures, and how the same steps and tests fared around it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from explorer.model.triage.records import (
    Attempt,
    CaseResult,
    Evidence,
    NearbyBuild,
    ShardRun,
    StepRun,
    StoredReport,
)
from explorer.store.catalog import NEWEST_FIRST
from explorer.store.database import Connection
from explorer.store.duck import frame
from explorer.store.step_index import StepIndex

# How far to look on each side of the build, so that a large store answers as fast as a small one.
TRUNK_BUILDS = 1_000
OTHER_BUILDS = 100
TRUNK_RUNS = 100  # of each step
MESSAGE_LENGTH = 2_000

# Two builds are ordered by their times, else by their numbers. Failing both, a pull request is
# taken as the latest. A build of main at the pull request's own commit comes just before it.
_AROUND = f"""
CREATE OR REPLACE TEMP TABLE around AS
WITH own AS (FROM builds WHERE pipeline = $pipeline AND build = $build),
base AS (
    SELECT b.* FROM builds b, own
    WHERE b.pipeline = $pipeline AND b.trunk AND NOT own.trunk AND b.commit = own.commit
        AND b.commit <> 'HEAD'
    ORDER BY b.created_at DESC, b.number DESC, b.build_id DESC LIMIT 1
),
anchor AS (FROM base UNION ALL FROM own WHERE NOT EXISTS (FROM base)),
sided AS (
    SELECT b.*, try_cast(regexp_extract(b.build, '^\\D*(\\d+)$', 1) AS BIGINT) AS ordinal, CASE
        WHEN b.build = $build THEN 0
        WHEN b.created_at <> a.created_at THEN if(b.created_at < a.created_at, -1, 1)
        WHEN b.number <> a.number THEN if(b.number < a.number, -1, 1)
        ELSE if(a.trunk AND b.build_id > a.build_id, 1, -1) END AS side
    FROM builds b, anchor a WHERE b.pipeline = $pipeline AND (
        -- A loose test report is no record of main, where main's own builds are known.
        b.build = $build OR b.branch IS NOT NULL OR b.created_at IS NOT NULL
        OR NOT EXISTS (FROM builds WHERE pipeline = $pipeline AND trunk AND branch IS NOT NULL)
    )
),
ranked AS (
    SELECT *, row_number() OVER (ORDER BY side, created_at, ordinal, build_id) AS rank FROM sided
),
with_offset AS (
    SELECT *, rank - (SELECT rank FROM ranked WHERE side = 0) AS build_offset FROM ranked
)
SELECT build_id, build, build_offset, trunk, branch, pull_request, "commit", created_at, url, state,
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
SELECT build_id, key, step, name, queue, shard, shards, attempts, soft_failed, tests_failed,
    setup_seconds, depends_on
FROM shards SEMI JOIN runs USING (build_id, step) ORDER BY build_id, step, queue, shard"""

_REPORTS = f"""
WITH results AS NOT MATERIALIZED (
    SELECT build_id, step, reported_as, queue, shard, attempt, test, outcome, message,
        seconds + coalesce(list_sum([s.seconds FOR s IN shared]), 0) AS seconds
    FROM tests WHERE pipeline = $pipeline AND kind = 'test' AND outcome IS NOT NULL
),
wanted AS (
    SELECT DISTINCT step, test, true AS is_wanted FROM results
    WHERE build_id = $own AND outcome IN ('failed', 'flaky')
    UNION
    SELECT unnest($steps::VARCHAR[]), unnest($tests::VARCHAR[]), true
)
SELECT build_id, step, reported_as, queue, shard, attempt, count(*) FILTER (outcome = 'failed'),
    bool_or(outcome = 'passed'),
    list((test, outcome, left(message, {MESSAGE_LENGTH}), seconds)
        ORDER BY outcome = 'failed', outcome = 'flaky', test) FILTER (is_wanted)
FROM results LEFT JOIN wanted USING (step, test)
WHERE build_id IN (SELECT unnest($ids)) AND build_id BETWEEN $low AND $high
    AND step IN (SELECT step FROM wanted)
GROUP BY build_id, step, reported_as, queue, shard, attempt ORDER BY 1, 2, 3, 4, 5, 6"""

_Key = tuple[int, str]  # a build's id and a step


def evidence(con: Connection, pipeline: str, build: str) -> Evidence:
    con.execute(_AROUND, {"pipeline": pipeline, "build": build})
    builds = {row[0]: NearbyBuild(*row[1:]) for row in con.sql("FROM around").fetchall()}
    [own] = [build_id for build_id, each in builds.items() if each.offset == 0]

    def job_rows(ids: Iterable[int], steps: list[str] | None) -> list[Any]:
        params = {"pipeline": pipeline, "ids": list(ids), "steps": steps}
        return con.sql(_JOBS, params=params).fetchall()

    own_rows = job_rows([own], None)
    jobs, reports = _jobs(own_rows), _reports(con, pipeline, own, [own])
    failed = {step for (_, step), each in jobs.items() if any(job.failures for job in each)}
    failed |= {step for _, step in reports}
    if failed and len(builds) > 1:
        jobs |= _jobs(job_rows(builds.keys() - {own}, sorted(failed)))
    if reports:
        # Builds that have only test results count too, if they are among the nearest.
        near = {i for i, each in builds.items() if each.trunk_distance <= TRUNK_RUNS}
        reports = _reports(con, pipeline, own, near | {build_id for build_id, _ in jobs})
    runs = _step_runs(builds, jobs, reports)
    keys: dict[str, set[str]] = defaultdict(set)
    for _, key, step, *_ in own_rows:
        keys[step].add(key or step)
    index = StepIndex.of(keys, pipeline)
    needed = {name for *_, depends_on in own_rows for name in depends_on or ()}
    return Evidence(
        pipeline=pipeline,
        build=builds[own],
        steps=tuple(run for each in runs.values() for run in each if run.build.offset == 0),
        around={step: tuple(run for run in runs[step] if run.build.offset) for step in failed},
        steps_named={name: index.dependency(name, pipeline) for name in needed},
    )


def tests_named(con: Connection, pipeline: str, text: str) -> list[tuple[str, str]]:
    """Each step and test of recent builds whose name has `text` in it, in any letter case."""
    query = f"""
        SELECT DISTINCT step, test FROM tests
        WHERE pipeline = $pipeline AND kind = 'test' AND outcome IS NOT NULL
            AND build_id IN (
                SELECT build_id FROM builds WHERE pipeline = $pipeline
                QUALIFY row_number() OVER (PARTITION BY trunk ORDER BY {NEWEST_FIRST})
                    <= if(trunk, {TRUNK_BUILDS}, {OTHER_BUILDS})
            ) AND contains(lower(test), lower($text))
        ORDER BY test, step"""
    return con.sql(query, params={"pipeline": pipeline, "text": text}).fetchall()


def latest_runs(
    con: Connection, pipeline: str, tests: Sequence[tuple[str, str]]
) -> dict[str, list[StepRun]]:
    """The latest runs of the steps of `tests`, oldest first, with those tests' results."""
    con.execute(
        _AROUND, {"pipeline": pipeline, "build": latest_builds(con, pipeline, 100)["build"][0]}
    )
    rows = con.sql("FROM around").fetchall()
    after_all = max(row[2] for row in rows) + 1
    builds = {row[0]: NearbyBuild(row[1], row[2] - after_all, *row[3:]) for row in rows}
    params = {"pipeline": pipeline, "ids": list(builds), "steps": [step for step, _ in tests]}
    jobs = _jobs(con.sql(_JOBS, params=params).fetchall())
    near = {i for i, each in builds.items() if each.trunk_distance <= TRUNK_RUNS}
    reports = _reports(con, pipeline, None, near | {build_id for build_id, _ in jobs}, tests)
    return _step_runs(builds, jobs, reports)


def _step_runs(
    builds: Mapping[int, NearbyBuild],
    jobs: Mapping[_Key, list[ShardRun]],
    reports: Mapping[_Key, list[StoredReport]],
) -> dict[str, list[StepRun]]:
    runs: dict[str, list[StepRun]] = defaultdict(list)
    for key in sorted(jobs.keys() | reports.keys(), key=lambda key: (builds[key[0]].offset, key)):
        told = tuple(reports.get(key, ()))
        ran = tuple(jobs.get(key) or _implied_jobs(key[1], told))
        runs[key[1]].append(StepRun(builds[key[0]], key[1], ran, told))
    return runs


def _jobs(rows: list[Any]) -> dict[_Key, list[ShardRun]]:
    jobs: dict[_Key, list[ShardRun]] = defaultdict(list)
    for build_id, _, step, name, queue, shard, shards, tries, soft, failed, setup, needs in rows:
        attempts = tuple(Attempt(*each) for each in tries)
        needs = None if needs is None else tuple(needs)
        job = ShardRun(step, name, queue, shard, shards, attempts, soft, failed, setup, needs)
        jobs[build_id, step].append(job)
    return jobs


def _reports(
    con: Connection,
    pipeline: str,
    own: int | None,
    ids: Iterable[int],
    tests: Sequence[tuple[str, str]] = (),
) -> Mapping[_Key, list[StoredReport]]:
    """With the results of the tests that failed in the build `own`, and of `tests`."""
    ids = sorted(ids)
    builds = {"pipeline": pipeline, "own": own, "ids": ids, "low": ids[0], "high": ids[-1]}
    params = builds | {"steps": [step for step, _ in tests], "tests": [test for _, test in tests]}
    reports: dict[_Key, list[StoredReport]] = defaultdict(list)
    for build_id, step, *fields, listed in con.sql(_REPORTS, params=params).fetchall():
        results = {test: CaseResult(*rest) for test, *rest in listed or ()}
        reports[build_id, step].append(StoredReport(*fields, results))  # type: ignore[call-arg]
    return reports


def _implied_jobs(step: str, reports: Iterable[StoredReport]) -> list[ShardRun]:
    """A job for each queue of a step that is known only by its tests."""
    failed: dict[str, dict[int, bool]] = defaultdict(lambda: defaultdict(bool))
    for report in reports:
        failed[report.queue][report.attempt] |= report.failures > 0
    attempt = {True: Attempt("failed", failure_reason="test_failure"), False: Attempt("passed")}
    return [
        ShardRun(step, step, queue, 1, 1, tuple(attempt[tries[n]] for n in sorted(tries)))
        for queue, tries in failed.items()
    ]


def latest_builds(con: Connection, pipeline: str, limit: int) -> pl.DataFrame:
    """The latest builds, and whether anything `failed`. Newest first, loose test reports last."""
    query = f"""
        WITH latest AS (FROM builds WHERE pipeline = ? ORDER BY {NEWEST_FIRST} LIMIT ?),
        ran AS (
            SELECT build_id,
                bool_or(state IN ('failed', 'timed_out') AND duration_seconds IS NOT NULL) AS red
            FROM job_records WHERE build_id IN (SELECT build_id FROM latest) GROUP BY ALL
        )
        SELECT build, branch, trunk, coalesce(red, build_id IN (
            SELECT build_id FROM test_records WHERE outcome = 'failed'
                AND build_id IN (SELECT build_id FROM latest ANTI JOIN ran USING (build_id))
        )) OR coalesce(state = 'failed', false) AS failed
        FROM latest LEFT JOIN ran USING (build_id)
        ORDER BY red IS NULL AND state IS NULL, {NEWEST_FIRST}"""
    return frame(con.sql(query, params=[pipeline, limit]))
