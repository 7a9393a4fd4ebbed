"""What a service says beyond the stored builds: how many ran, and whether they are public."""

import json
from datetime import datetime, time, timedelta
from typing import Any, TypedDict

from explorer.store import catalog, synced
from explorer.store.database import Connection

COUNTS = "runs of "  # and the repository: a DayCount for each day that is stored only in part
PUBLIC = "public "  # and the repository: true or false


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
    pipelines = synced.definition_pipelines(con)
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
