"""What a sync keeps beside the builds: its progress, and what the service says of a repository."""

import json
from datetime import datetime, time, timedelta
from typing import Any, TypedDict

from explorer.store import catalog
from explorer.store.database import Connection

OWNERS = "sync pipelines"  # the host and target that each pipeline's name came from
PIPELINE_OF = "pipeline of "  # and `repository:path`
COUNTS = "runs of "  # and the repository: a DayCount for each day that is stored only in part
PUBLIC = "public "  # and the repository: true or false


def owners(con: Connection) -> dict[str, str]:
    return dict(json.loads(catalog.setting(con, OWNERS) or "{}"))


def definition_pipelines(con: Connection) -> dict[tuple[str, str], str]:
    """By repository (`owner/name` in lower case, or blank if it was not told) and path."""
    found = {}
    for name, pipeline in catalog.settings_under(con, PIPELINE_OF).items():
        repository, _, path = name.partition(":")
        found[repository, path] = pipeline
    return found


def github_runs(con: Connection, builds: list[str]) -> dict[str, list[dict[str, Any]]]:
    """The pipeline, commit and url of the stored runs that have each of these ids."""
    query = """
        SELECT build, list(struct_pack(pipeline, "commit", url) ORDER BY build_id)
        FROM build_records
        WHERE service = 'github' AND build IN (SELECT unnest(?::VARCHAR[])) GROUP BY build"""
    return dict(con.execute(query, [builds]).fetchall())


def forget(con: Connection, pipeline: str, *, is_whole: bool) -> None:
    """Have the next sync of a pipeline fetch the builds in `forgotten` again."""
    origin = owners(con).get(pipeline)
    con.execute(
        """DELETE FROM settings WHERE regexp_extract(name, '^sync [^ ]+ (.*)', 1) IN (
            SELECT $1 UNION ALL SELECT $1 || ' ' || build FROM forgotten
        )""",
        [origin or pipeline.partition(": ")[0]],
    )
    if origin is None:  # A table's progress names no pipeline. Reading one again is harmless.
        con.execute("DELETE FROM settings WHERE starts_with(name, 'sync ClickHouse ')")
    if is_whole:  # its file may take a new name with its next run
        query = "DELETE FROM settings WHERE starts_with(name, ?) AND value = ?"
        con.execute(query, [PIPELINE_OF, pipeline])


class DayCount(TypedDict):
    total: int
    is_over: bool  # when it was counted
    workflows: dict[str, int]  # the runs of each; empty until the day has been listed
    listings: int


def stored_share(con: Connection, pipeline: str, start: datetime, end: datetime) -> float:
    """The share of a pipeline's runs that the store has, from `start` to the day of `end`."""
    counted = _counted_runs(con, pipeline)
    if not counted:
        return 1.0
    query = """
        SELECT created_at::DATE::VARCHAR, count(*) FROM builds
        WHERE pipeline = ? AND created_at >= ? GROUP BY 1"""
    stored = dict(con.execute(query, [pipeline, start]).fetchall())
    first, last = start.date().isoformat(), end.date().isoformat()
    if first in counted and first < last:
        counted[first] *= 1 - (start - datetime.combine(start, time())) / timedelta(days=1)
    days = [day for day in stored | counted if first <= day <= last]
    kept = sum(stored.get(day, 0) for day in days)
    ran = sum(max(stored.get(day, 0), counted.get(day, 0)) for day in days)
    return float(kept / ran) if kept else 1.0


def _counted_runs(con: Connection, pipeline: str) -> dict[str, float]:
    """By day. On a day that was counted but not listed, it has its share of the listed days."""
    pipelines = definition_pipelines(con)
    for repository, days in _by_repository(con, COUNTS).items():
        listed = {
            day: sum(
                runs
                for workflow, runs in count["workflows"].items()
                if pipelines.get((repository, workflow), workflow) == pipeline
            )
            for day, count in days.items()
            if count["workflows"]
        }
        if any(listed.values()):
            share = sum(listed.values()) / sum(days[day]["total"] for day in listed)
            return {day: listed.get(day, share * count["total"]) for day, count in days.items()}
    return {}


def is_public(con: Connection) -> bool | None:
    """Whether all of the store's repositories are public; None if no service has said."""
    told = _by_repository(con, PUBLIC)
    return all(told.values()) if told else None


def _by_repository(con: Connection, prefix: str) -> dict[str, Any]:
    return {name: json.loads(text) for name, text in catalog.settings_under(con, prefix).items()}
