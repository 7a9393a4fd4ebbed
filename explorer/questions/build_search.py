"""Finding a build by its name, branch, pull request, commit, state or date."""

import re
from datetime import datetime
from typing import NamedTuple

from explorer.questions.workspace import Workspace
from explorer.render.words import day, days, one_line, plural, shortened
from explorer.store import catalog
from explorer.store.database import Connection

LISTED = 500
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

    @property
    def label(self) -> str:
        """`ci-57502 · failed · 12 Mar 2026 · PR #37 · fix-lora`."""
        parts = [
            f"{self.pipeline}-{self.name}",
            self.state,
            day(self.created_at) if self.created_at else None,
            f"PR #{self.pull_request}" if self.pull_request else None,
            self.branch,
        ]
        return one_line(" · ".join(filter(None, parts)))


def latest(space: Workspace, pipeline: str) -> list[Listed]:
    """Newest first."""
    return space.ask(_latest, pipeline)


def _latest(con: Connection, pipeline: str) -> list[Listed]:
    newest = f"ORDER BY {catalog.NEWEST_FIRST} LIMIT {LISTED}"
    only = f"build_id IN (SELECT build_id FROM builds WHERE pipeline = $1 {newest})"
    query = f"SELECT {_COLUMNS} FROM {_BUILDS.format(only=only)} {newest}"
    rows = con.sql(query, params=[pipeline]).fetchall()
    return [Listed(*row) for row in rows]


def everywhere(space: Workspace, wanted: str) -> list[Listed]:
    """The builds of any pipeline that a number, `#number` or `<pipeline>-<number>` names."""
    return space.ask(_named, wanted.strip().removeprefix("#"))


def _named(con: Connection, name: str) -> list[Listed]:
    only = "$1 IN (build, pipeline || '-' || build)"
    query = f"SELECT {_COLUMNS} FROM {_BUILDS.format(only=only)}"
    return [Listed(*row) for row in con.sql(f"{query} ORDER BY ALL", params=[name]).fetchall()]


def named(space: Workspace, pipeline: str, wanted: str) -> Listed | None:
    return next((each for each in everywhere(space, wanted) if each.pipeline == pipeline), None)


def in_another_pipeline(space: Workspace, pipeline: str, wanted: str) -> Listed | None:
    """The one build of that name, if it is not this pipeline's."""
    found = everywhere(space, wanted)
    return found[0] if len(found) == 1 and found[0].pipeline != pipeline else None


def matching(space: Workspace, pipeline: str, text: str, most: int) -> tuple[list[Listed], int]:
    """The latest builds in which every word of `text` is found, and how many there are in all."""
    return space.ask(_matching, pipeline, tuple(text.lower().split()[:MOST_WORDS]), most)


def _matching(
    con: Connection, pipeline: str, words: tuple[str, ...], most: int
) -> tuple[list[Listed], int]:
    has_word = f' AND (regexp_matches({_WORDS}, ?) OR starts_with("commit", ?))'
    has_words = "".join(has_word for _ in words)
    sought = [each for word in words for each in _pattern_and_commit(word)]
    query = f"""SELECT {_COLUMNS}, count(*) OVER () FROM {_BUILDS.format(only="pipeline = ?")}
        WHERE true{has_words}
        ORDER BY {catalog.NEWEST_FIRST} LIMIT ?"""
    rows = con.sql(query, params=[pipeline, pipeline, *sought, most]).fetchall()
    return [Listed(*row[:-1]) for row in rows], rows[0][-1] if rows else 0


def _pattern_and_commit(word: str) -> tuple[str, str | None]:
    """A number is sought whole, so that 12 does not find pull request 512."""
    pattern = rf"\b{word}\b" if word.isdigit() else re.escape(word)
    return pattern, word if len(word) >= SHORTEST_COMMIT else None


def why_missing(space: Workspace, pipeline: str, wanted: str) -> str:
    shown = shortened(wanted, 80)
    if others := everywhere(space, wanted):
        return f"Build {shown} is not a build of {pipeline}, but of {others[0].pipeline}."
    held = next(each for each in space.ask(catalog.pipelines) if each.pipeline == pipeline)
    return (
        f"Build {shown} is not in this store: it has not been imported, or was forgotten. "
        f"The store has {plural(held.builds, 'build')} of {pipeline}"
        f"{days(held.first_at, held.last_at)}."
    )
