"""The names in a store, as a StepIndex reads them and as SQL does.

Each write works out the step of every test report's name and keeps it in `report_names`. The view
`tests` and the index both read it from there, so they cannot disagree.
"""

from collections.abc import Sequence
from dataclasses import replace

from explorer.core.names import loose_spelling
from explorer.store.duck import Connection, literal, relation
from explorer.store.step_index import Missing, StepIndex, StepNames

# This tells a step's latest label. Builds with no date stand long ago, in the order of their
# numbers, and those with no number after them, in the order of their import.
_BUILD_TIME = """coalesce(created_at, make_timestamp(if(
    try_cast(build AS BIGINT) BETWEEN 0 AND 1e14, try_cast(build AS BIGINT), 1e14::BIGINT + build_id
)))"""


def step_index(con: Connection) -> StepIndex:
    """The steps that have had a job, and those that only test reports name."""
    steps = _steps_with_jobs(con)
    reports = con.execute("SELECT step_pipeline, step, name, shard FROM report_names").fetchall()
    for pipeline, step, name, shard in reports:
        names = steps.setdefault((pipeline, step), StepNames(pipeline, step, has_jobs=False))
        if not names.has_jobs:
            names.labels.add(name)
        elif shard is not None:
            names.jobs.setdefault(name, shard)
    return StepIndex(steps.values())


def index_for(con: Connection, wanted: Sequence[tuple[str, str]]) -> StepIndex:
    """The steps that have had a job, to find these pipelines' names of reports or logs in.

    A table may leave its shards unnamed. They are counted only if a name needs that.
    """
    steps = _steps_with_jobs(con)
    index = StepIndex(steps.values())
    numbered = (each for each in wanted if loose_spelling(each[1])[-1:].isdigit())
    if not any(isinstance(index.find(name, pipeline), Missing) for pipeline, name in numbered):
        return index
    query = "SELECT DISTINCT pipeline, step, shards FROM jobs WHERE shards > 1"
    for pipeline, step, shards in con.execute(query).fetchall():
        names = steps[pipeline, step]
        steps[pipeline, step] = replace(names, shard_counts=(*names.shard_counts, shards))
    return StepIndex(steps.values())


def note_jobs(con: Connection, jobs: str) -> None:
    """Add the names in `jobs`, a relation of whole builds with their jobs, to `job_names`."""
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE seen AS
        SELECT pipeline, job, label, step_key, bool_or(shared_key) AS shared_key,
            max(last_seen) AS last_seen,
            if(count(shard) = count(*) AND min(shard) = max(shard), min(shard), NULL) AS shard
        FROM (
            SELECT pipeline, coalesce(job, step) AS job, step AS label, step_key,
                if(shards > 1, shard, NULL) AS shard,
                step_key IS NOT NULL AND min(step) OVER one_key <> max(step) OVER one_key
                    AS shared_key,
                {_BUILD_TIME} AS last_seen
            FROM {jobs}
            WINDOW one_key AS (PARTITION BY build_id, step_key)
            UNION ALL BY NAME FROM job_names
        ) GROUP BY ALL;
        DELETE FROM job_names;
        INSERT INTO job_names BY NAME FROM seen""")


def note_reports(con: Connection, tests: str) -> None:
    """As `note_jobs`, for `report_names`. Call `assign_reports` afterwards."""
    con.execute(f"""
        INSERT INTO report_names (pipeline, name)
        SELECT pipeline, step FROM {tests} EXCEPT SELECT pipeline, name FROM report_names""")


def rebuild(con: Connection, pipelines: list[str]) -> None:
    """Work out these pipelines' names again, after rows have been taken out."""
    if not pipelines:
        return
    chosen = f"pipeline IN ({', '.join(map(literal, pipelines))})"
    con.execute(f"DELETE FROM job_names WHERE {chosen}; DELETE FROM report_names WHERE {chosen}")
    builds = f"(FROM build_records WHERE {chosen})"
    note_jobs(con, f"job_records JOIN {builds} USING (build_id)")
    note_reports(con, f"test_records JOIN {builds} USING (build_id)")
    assign_reports(con)


def assign_reports(con: Connection) -> None:
    """Bring `report_names` up to date. A new job may give an old report its step."""
    reports = con.execute("SELECT DISTINCT pipeline, name FROM report_names").fetchall()
    if not reports:
        return
    assigned = index_for(con, reports).assign_reports(reports)
    rows = [[pipeline, name, to.pipeline, to.step, to.shard] for pipeline, name, to in assigned]
    names = relation(
        rows, pipeline="TEXT", name="TEXT", step_pipeline="TEXT", step="TEXT", shard="INT"
    )
    con.execute(f"DELETE FROM report_names; INSERT INTO report_names FROM {names}")


def _steps_with_jobs(con: Connection) -> dict[tuple[str, str], StepNames]:
    rows = con.execute("""
        SELECT pipeline, step, label, job, shard, n.step_key
        FROM job_names n JOIN steps USING (pipeline, label) ORDER BY last_seen, shard""").fetchall()
    steps: dict[tuple[str, str], StepNames] = {}
    for pipeline, step, label, job, shard, key in rows:
        if (pipeline, step) not in steps:
            steps[pipeline, step] = StepNames(pipeline, step)
        names = steps[pipeline, step]
        names.labels.add(label)
        if job != label:
            names.jobs[job] = shard
        if key is not None:
            names.keys.add(key)
    return steps
