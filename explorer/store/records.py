"""The predictions that were recorded, and how far the history went at the time."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from explorer.store.database import Connection


class SavedPrediction(NamedTuple):
    name: str
    recorded_at: datetime
    content: str  # JSON


@dataclass(frozen=True)
class Cutoff:
    """Tells a pipeline's builds up to some moment from later ones, in any copy of the store."""

    created_at: datetime | None
    number: int | None
    unordered: tuple[str, ...] = ()  # the builds that have neither a time nor a number


# True for a row of `builds` after the cutoff. Old builds that are imported late are not.
IS_LATER = """CASE
    WHEN created_at <> $cutoff_at::TIMESTAMP THEN created_at > $cutoff_at::TIMESTAMP
    WHEN number IS NOT NULL AND $cutoff_number::BIGINT IS NOT NULL
        THEN number > $cutoff_number::BIGINT
    WHEN created_at = $cutoff_at::TIMESTAMP THEN false
    ELSE NOT list_contains($cutoff_unordered::VARCHAR[], build) END"""


def cutoff_params(cutoff: Cutoff) -> dict[str, object]:
    return {
        "cutoff_at": cutoff.created_at,
        "cutoff_number": cutoff.number,
        "cutoff_unordered": list(cutoff.unordered),
    }


def cutoff_now(con: Connection, pipeline: str) -> Cutoff:
    query = """
        SELECT max(created_at), max(number),
            list(build ORDER BY build) FILTER (created_at IS NULL AND number IS NULL)
        FROM builds WHERE pipeline = ?"""
    [(created_at, number, unordered)] = con.sql(query, params=[pipeline]).fetchall()
    return Cutoff(created_at, number, tuple(unordered or ()))


def cutoff_before(con: Connection, pipeline: str, build: str) -> Cutoff | None:
    """The one that makes `build` the first later build; None if it has no time or number."""
    query = """
        SELECT created_at - INTERVAL 1 MICROSECOND, number - 1 FROM builds
        WHERE pipeline = ? AND build = ? AND (created_at IS NOT NULL OR number IS NOT NULL)"""
    rows = con.sql(query, params=[pipeline, build]).fetchall()
    return Cutoff(*rows[0]) if rows else None


def saved(con: Connection) -> list[SavedPrediction]:
    """The latest first."""
    query = "SELECT name, recorded_at, content FROM predictions ORDER BY recorded_at DESC, name"
    return [SavedPrediction(*row) for row in con.sql(query).fetchall()]


def is_later(con: Connection, pipeline: str, build: str, cutoff: Cutoff) -> bool:
    query = f"FROM builds WHERE pipeline = $pipeline AND build = $build AND {IS_LATER}"
    params = {"pipeline": pipeline, "build": build, **cutoff_params(cutoff)}
    return bool(con.sql(query, params=params).fetchall())


def has_branch(con: Connection, pipeline: str, branch: str) -> bool:
    query = "FROM builds WHERE pipeline = ? AND branch = ? LIMIT 1"
    return bool(con.sql(query, params=[pipeline, branch]).fetchall())
