"""What a store holds: its pipelines, builds, steps and settings."""

from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from explorer.store.database import Connection
from explorer.store.duck import frame

if TYPE_CHECKING:
    import polars as pl

# Builds with no time are taken as just recorded.
NEWEST_FIRST = "created_at DESC NULLS FIRST, number DESC NULLS FIRST, build_id DESC"


class PipelineSummary(NamedTuple):
    pipeline: str
    builds: int
    first_at: datetime | None
    last_at: datetime | None
    trunk_builds: int
    synthetic: bool
    has_jobs: bool


def pipelines(con: Connection) -> list[PipelineSummary]:
    """The one with the latest build first."""
    rows = con.execute("""
        SELECT pipeline, count(*) AS builds, min(created_at) AS first_at,
            max(created_at) AS last_at, count(*) FILTER (trunk) AS trunk_builds,
            coalesce(bool_or(service = 'synthetic'), false) AS synthetic,
            pipeline IN (SELECT pipeline FROM job_names) AS has_jobs
        FROM builds GROUP BY pipeline ORDER BY last_at DESC, pipeline""").fetchall()
    return [PipelineSummary(*row) for row in rows]


def pipeline_names(con: Connection, builds: str = "build_records") -> list[str]:
    rows = con.execute(f"SELECT DISTINCT pipeline FROM {builds}").fetchall()
    return sorted(name for (name,) in rows)


def default_branch(con: Connection, pipelines: tuple[str, ...]) -> str | None:
    query = """
        SELECT arg_max(default_branch, build_id) FROM builds
        WHERE pipeline IN (SELECT unnest(?::VARCHAR[]))"""
    [(branch,)] = con.execute(query, [list(pipelines)]).fetchall()
    return str(branch) if branch else None


def latest_builds(con: Connection, pipeline: str, limit: int) -> list[str]:
    """Their names, newest first."""
    query = f"SELECT build FROM builds WHERE pipeline = ? ORDER BY {NEWEST_FIRST} LIMIT ?"
    return [build for (build,) in con.execute(query, [pipeline, limit]).fetchall()]


def builds_named(con: Connection, build: str) -> "pl.DataFrame":
    """The builds of any pipeline that are called `build`, or `<pipeline>-<build>`."""
    query = "FROM builds WHERE $1 IN (build, pipeline || '-' || build) ORDER BY pipeline"
    return frame(con.sql(query, params=[build]))


def setting(con: Connection, name: str) -> str | None:
    return settings(con, [name]).get(name)


def settings(con: Connection, names: list[str]) -> dict[str, str]:
    """The saved value of each of `names` that has one."""
    query = "SELECT name, value FROM settings WHERE name IN (SELECT unnest(?::VARCHAR[]))"
    return dict(con.execute(query, [names]).fetchall())


def settings_under(con: Connection, prefix: str) -> dict[str, str]:
    """Those whose names start with `prefix`, by the rest of the name."""
    query = "SELECT substr(name, length($1) + 1), value FROM settings WHERE starts_with(name, $1)"
    return dict(con.execute(query, [prefix]).fetchall())


def queues(con: Connection) -> list[tuple[str, str | None, str]]:
    """Each pipeline and its service, with each queue that its latest builds asked for."""
    return con.execute(f"""
        SELECT DISTINCT pipeline, service, queue FROM job_records JOIN (
            FROM builds
            QUALIFY row_number() OVER (PARTITION BY pipeline ORDER BY {NEWEST_FIRST}) <= 500
        ) USING (build_id)""").fetchall()


def all_queues(con: Connection) -> list[str]:
    rows = con.execute("SELECT DISTINCT queue FROM job_records ORDER BY queue").fetchall()
    return [queue for (queue,) in rows]
