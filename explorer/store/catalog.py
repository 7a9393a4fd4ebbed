"""What a store holds: its pipelines, builds, steps and settings."""

import polars as pl

from explorer.store.database import Connection

# Builds with no time are taken as just recorded.
NEWEST_FIRST = "created_at DESC NULLS FIRST, number DESC NULLS FIRST, build_id DESC"


def pipelines(con: Connection) -> pl.DataFrame:
    """A row a pipeline, the one with the latest build first."""
    return con.sql("""
        SELECT pipeline, count(*) AS builds, min(created_at) AS first_at,
            max(created_at) AS last_at, count(*) FILTER (trunk) AS trunk_builds,
            coalesce(bool_or(service = 'synthetic'), false) AS synthetic,
            pipeline IN (SELECT pipeline FROM job_names) AS has_jobs
        FROM builds GROUP BY pipeline ORDER BY last_at DESC, pipeline""").pl()


def builds(con: Connection, pipeline: str, limit: int) -> pl.DataFrame:
    """The pipeline's latest builds, newest first."""
    query = f"FROM builds WHERE pipeline = ? ORDER BY {NEWEST_FIRST} LIMIT ?"
    return con.sql(query, params=[pipeline, limit]).pl()


def builds_named(con: Connection, build: str) -> pl.DataFrame:
    """The builds of any pipeline that are called `build`, or `<pipeline>-<build>`."""
    query = "FROM builds WHERE $1 IN (build, pipeline || '-' || build) ORDER BY pipeline"
    return con.sql(query, params=[build]).pl()


def step_names(con: Connection) -> dict[str, dict[str, tuple[str, ...]]]:
    """For each pipeline and each step that has had a job: its keys and other labels."""
    found: dict[str, dict[str, tuple[str, ...]]] = {}
    for pipeline, step, others in (
        con.sql("""
        SELECT pipeline, step, list_sort(list_distinct(list(label) || list(n.step_key)))
        FROM steps JOIN job_names n USING (pipeline, label) GROUP BY ALL ORDER BY ALL""").fetchall()
    ):
        found.setdefault(pipeline, {})[step] = tuple(others)
    return found


def setting(con: Connection, name: str) -> str | None:
    rows = con.sql("SELECT value FROM settings WHERE name = ?", params=[name]).fetchall()
    return str(rows[0][0]) if rows else None


def queues(con: Connection) -> list[str]:
    """The queues that each pipeline's latest builds asked for."""
    rows = con.sql(f"""
        SELECT DISTINCT queue FROM job_records WHERE build_id IN (
            SELECT build_id FROM builds
            QUALIFY row_number() OVER (PARTITION BY pipeline ORDER BY {NEWEST_FIRST}) <= 500
        ) ORDER BY queue""").fetchall()
    return [queue for (queue,) in rows]
