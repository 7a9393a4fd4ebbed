"""Finding a build by its name, branch, pull request, commit, state or date."""

import re
from datetime import datetime
from typing import NamedTuple

from explorer.store.catalog import NEWEST_FIRST
from explorer.store.database import Connection

LISTED = 500
MOST_MATCHES = 20
MOST_WORDS = 8
SHORTEST_COMMIT = 7

_COLUMNS = "pipeline, build, branch, pull_request, state, created_at"
# A table of jobs gives a build no state, so there it follows from each job's last attempt.
_BUILDS = """(
    SELECT b.* REPLACE (coalesce(b.state, ended.state) AS state) FROM builds b LEFT JOIN (
        SELECT build_id, CASE WHEN bool_or(state IN ('failed', 'timed_out')) THEN 'failed'
            WHEN bool_or(state = 'passed') THEN 'passed' END AS state
        FROM (
            SELECT build_id, arg_max(if(soft_failed, 'passed', state), attempt) AS state
            FROM job_records
            WHERE build_id IN (SELECT build_id FROM builds WHERE state IS NULL AND {only})
            GROUP BY build_id, step, queue, shard
        ) GROUP BY ALL
    ) ended USING (build_id) WHERE {only}
)"""
_WORDS = """lower(concat_ws(' ', pipeline || '-' || build, branch, 'pr #' || pull_request, state,
    strftime(created_at, '%Y-%m-%d %-d %b %Y')))"""


class Listed(NamedTuple):
    pipeline: str
    name: str
    branch: str | None
    pull_request: str | None
    state: str | None
    created_at: datetime | None


def latest(con: Connection, pipeline: str) -> list[Listed]:
    newest = f"ORDER BY {NEWEST_FIRST} LIMIT {LISTED}"
    only = f"build_id IN (SELECT build_id FROM builds WHERE pipeline = $1 {newest})"
    query = f"SELECT {_COLUMNS} FROM {_BUILDS.format(only=only)} {newest}"
    rows = con.execute(query, [pipeline]).fetchall()
    return [Listed(*row) for row in rows]


def named(con: Connection, name: str) -> list[Listed]:
    only = "$1 IN (build, pipeline || '-' || build)"
    query = f"SELECT {_COLUMNS} FROM {_BUILDS.format(only=only)}"
    return [Listed(*row) for row in con.execute(f"{query} ORDER BY ALL", [name]).fetchall()]


def matching(con: Connection, pipeline: str, text: str) -> tuple[list[Listed], int]:
    words = text.lower().split()[:MOST_WORDS]
    has_word = f' AND (regexp_matches({_WORDS}, ?) OR starts_with("commit", ?))'
    sought = [each for word in words for each in _pattern_and_commit(word)]
    query = f"""SELECT {_COLUMNS}, count(*) OVER () FROM {_BUILDS.format(only="pipeline = ?")}
        WHERE true{has_word * len(words)} ORDER BY {NEWEST_FIRST} LIMIT {MOST_MATCHES}"""
    rows = con.execute(query, [pipeline, pipeline, *sought]).fetchall()
    return [Listed(*row[:-1]) for row in rows], rows[0][-1] if rows else 0


def _pattern_and_commit(word: str) -> tuple[str, str | None]:
    """A number is sought whole, so that 12 does not find pull request 512."""
    pattern = rf"\b{word}\b" if word.isdigit() else re.escape(word)
    return pattern, word if len(word) >= SHORTEST_COMMIT else None
