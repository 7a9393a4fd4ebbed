"""Which stored job an imported log or span is of, so that it gives that job its phases."""

from pathlib import Path

from explorer.store import step_names
from explorer.store.database import Connection, among
from explorer.store.duck import literal, relation
from explorer.store.step_index import Found


def match(con: Connection, logged: Path, target: Path) -> list[str]:
    """Write to `target` a record that fills the blanks of each log's job, and warn of the others.

    A log does not say which shard or attempt it is of, so it goes to the one that took as long.
    """
    con.execute(f"""
        CREATE TEMP TABLE logs AS SELECT row_number() OVER () AS log_id, *
        FROM read_parquet({literal(logged)})""")
    con.execute(f"""
        CREATE TEMP TABLE logged AS
        WITH candidates AS (
            SELECT log_id, l.pipeline, l.build, j.step, j.queue, j.shard, j.shards, j.attempt,
                l.setup_seconds, l.phases, l.batch, l.line,
                abs(j.duration_seconds - l.duration_seconds) AS difference
            FROM logs l JOIN touched USING (pipeline, build)
            JOIN {_steps(con)} n ON (n.pipeline, n.name) = (l.pipeline, l.step)
            JOIN steps s ON (s.pipeline, s.step) = (n.pipeline, n.step)
            JOIN (FROM job_records WHERE {among(con, "touched")}) j
                ON (j.build_id, j.step) = (touched.build_id, s.label)
            WHERE coalesce(n.shard = j.shard, true) AND coalesce(l.queue = j.queue, true)
            QUALIFY row_number() OVER (
                PARTITION BY log_id ORDER BY difference, j.attempt DESC, j.shard, j.queue
            ) = 1
        )
        FROM candidates QUALIFY row_number() OVER (
            PARTITION BY pipeline, build, step, queue, shard, attempt ORDER BY difference, log_id
        ) = 1;
        COPY (
            (SELECT * EXCLUDE (log_id) FROM logs LIMIT 0)
            UNION ALL BY NAME SELECT * EXCLUDE (log_id, difference) FROM logged
        ) TO {literal(target)} (FORMAT parquet)""")
    left = con.sql("""
        SELECT count(*) OVER () - 1, pipeline, build, step FROM logs ANTI JOIN logged USING (log_id)
        ORDER BY log_id LIMIT 1""").fetchall()
    if not left:
        return []
    [(others, pipeline, build, step)] = left
    more = f" (nor were those of {others:,} more)" if others else ""
    return [
        f'No job of "{step}" in build {build} of {pipeline} is left to take its phases, so they '
        f"were not stored{more}. Check the pipeline, or import this again after the build's jobs."
    ]


def _steps(con: Connection) -> str:
    """Each name that a log goes by, with its step and the shard that it tells."""
    names = con.sql("SELECT DISTINCT pipeline, step FROM logs").fetchall()
    index, rows = step_names.index_for(con, names), []
    for pipeline, name in names:
        if isinstance(found := index.find(name, pipeline), Found):
            rows.append([pipeline, name, found.step, found.shard])
    return relation(rows, pipeline="TEXT", name="TEXT", step="TEXT", shard="INT")
