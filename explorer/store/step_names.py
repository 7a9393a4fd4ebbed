"""The names in a store, as a StepIndex reads them and as SQL does.

Each write works out the step of every test report's name and keeps it in `report_names`. The view
`tests` and the index both read it from there, so they cannot disagree.
"""

import json

from duckdb import DuckDBPyConnection

from explorer.core.duck import literal
from explorer.store.step_index import StepIndex, StepNames


def step_index(con: DuckDBPyConnection) -> StepIndex:
    """The steps that have had a job, and those that only test reports name."""
    steps = _steps_with_jobs(con)
    reports = con.sql("SELECT step_pipeline, step, name FROM report_names").fetchall()
    for pipeline, step, name in reports:
        names = steps.setdefault((pipeline, step), StepNames(pipeline, step, has_jobs=False))
        if not names.has_jobs:
            names.labels.add(name)
    return StepIndex(steps.values())


def assign_reports(con: DuckDBPyConnection) -> None:
    """Bring `report_names` up to date. A new job may give an old report its step."""
    reports = con.sql("SELECT DISTINCT pipeline, name FROM report_names").fetchall()
    if not reports:
        return
    assigned = StepIndex(_steps_with_jobs(con).values()).assign_reports(reports)
    rows = [[pipeline, name, to.pipeline, to.step, to.shard] for pipeline, name, to in assigned]
    con.execute(f"""
        DELETE FROM report_names;
        INSERT INTO report_names SELECT r[1], r[2], r[3], r[4], r[5]::INTEGER
        FROM unnest(from_json({literal(json.dumps(rows))}, '[["VARCHAR"]]')) AS rows(r)""")


def _steps_with_jobs(con: DuckDBPyConnection) -> dict[tuple[str, str], StepNames]:
    rows = con.sql("""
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
