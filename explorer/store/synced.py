"""What a sync keeps beside the builds: its progress, and which pipeline each workflow file is."""

import json
from typing import NamedTuple

from explorer.store import catalog
from explorer.store.database import Connection

OWNERS = "sync pipelines"  # the host and target that each pipeline's name came from
PIPELINE_OF = "pipeline of "  # and `repository:path`


class StoredRun(NamedTuple):
    pipeline: str
    commit: str | None
    url: str | None


def owners(con: Connection) -> dict[str, str]:
    return dict(json.loads(catalog.setting(con, OWNERS) or "{}"))


def definition_pipelines(con: Connection) -> dict[tuple[str, str], str]:
    """By repository (`owner/name` in lower case, or blank if it was not told) and path."""
    found = {}
    for name, pipeline in catalog.settings_under(con, PIPELINE_OF).items():
        repository, _, path = name.partition(":")
        found[repository, path] = pipeline
    return found


def github_runs(con: Connection, builds: list[str]) -> dict[str, list[StoredRun]]:
    """The stored runs that have these ids."""
    query = """
        SELECT build, pipeline, "commit", url FROM build_records
        WHERE service = 'github' AND build IN (SELECT unnest(?::VARCHAR[])) ORDER BY build_id"""
    found: dict[str, list[StoredRun]] = {}
    for build, *run in con.execute(query, [builds]).fetchall():
        found.setdefault(build, []).append(StoredRun(*run))
    return found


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
