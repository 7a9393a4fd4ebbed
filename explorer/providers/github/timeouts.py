"""GitHub ends a job at its time limit as `cancelled`.

The job's annotations say why. Where the token may not read them, the workflow's file has the limit.
"""

import re
from contextlib import suppress
from datetime import timedelta
from urllib.parse import quote

from pydantic import Base64Bytes

from explorer.core.errors import ExplorerError
from explorer.definitions.dialect import DefinitionSource
from explorer.definitions.trees import Tree
from explorer.formats.batches import BuildRows, Row
from explorer.formats.json_fields import JsonObject
from explorer.providers.client import Client
from explorer.providers.replies import Text

SHORTEST_LIMIT_SECONDS = 60
SAME_CANCEL = timedelta(seconds=30)  # jobs that one cancellation stops end this close together

# "... of 1h30m0s", and until 2025 "... of 90 minutes."
_EXCEEDED = re.compile(
    r"exceeded the maximum execution time of "
    r"(?=\d)(?:(\d{1,6})h)?(?:(\d{1,6})(?:m| minute))?(?:(\d{1,6})s)?"
)


class _Annotation(JsonObject):
    message: Text = None


class _FileContent(JsonObject):
    content: Base64Bytes = b""


def mark_timeouts(client: Client, build: BuildRows) -> None:
    """Asks about one job for each cancellation. A token that may not read that is no fault."""
    canceled = [
        job
        for job in build.jobs
        if job["state"] == "canceled"
        and job["id"]
        and (job["duration_seconds"] or 0) >= SHORTEST_LIMIT_SECONDS
    ]
    stopped: list[Row] = []  # by a person, a newer run or a failed sibling
    for job in sorted(canceled, key=lambda job: -job["duration_seconds"]):
        ended_at = job["finished_at"]
        if same := [s for s in stopped if abs(ended_at - s["finished_at"]) <= SAME_CANCEL]:
            job["failure_reason"] = same[0]["failure_reason"]
            continue
        messages = client.if_possible(_messages, client, job["id"]) or []
        if found := _EXCEEDED.search("\n".join(messages)):
            hours, minutes, seconds = (int(part or 0) for part in found.groups())
            limit = hours * 3_600 + minutes * 60 + seconds
            job |= {"state": "timed_out", "timeout_seconds": limit or None}
            continue
        stopped.append(job)
        if messages:  # so that the store does not take its length for a limit
            job["failure_reason"] = "canceled"
    if any(job["failure_reason"] is None for job in stopped):
        limits = _limits(client, build.row)
        for job in canceled:  # the store marks those that reached theirs
            job.setdefault("timeout_seconds", limits.get(job["step"]))


def _messages(client: Client, job: str) -> list[str]:
    path = f"check-runs/{quote(job, safe='')}/annotations"  # a job is a check run, with its id
    return [each.message or "" for each in client.items(_Annotation, path)]


def _limits(client: Client, run: Row) -> dict[str, float | None]:
    """Each step's `timeout-minutes` in seconds, at the run's commit."""
    from explorer.providers.github.workflows.dialect import DIALECT
    from explorer.providers.github.workflows.workflow import HOME

    path = run["definition"] or ""
    if run["commit"] and path.startswith(HOME):
        with suppress(ExplorerError):
            source = DefinitionSource(path, _RemoteCommit(client, run["commit"]), path)
            return {step.name: step.timeout_seconds for step in DIALECT.read(source).jobs.values()}
    return {}


def _file(client: Client, commit: str, path: str) -> str:
    file = client.get(f"contents/{quote(path)}", {"ref": commit}).whole(_FileContent)
    return file.content.decode("utf-8-sig", errors="replace")


class _RemoteCommit(Tree):
    """The files of a commit, each fetched when it is first named. It lists no folder."""

    def __init__(self, client: Client, commit: str) -> None:
        self._client, self._commit = client, commit
        self._texts: dict[str, str] = {}

    def name(self, path: str) -> str:
        return f"{self._commit}:{path}"

    def has(self, path: str) -> bool:
        return ".." not in path.split("/") and bool(self.read(path))

    def below(self, folder: str) -> list[str]:
        return []

    def read(self, path: str) -> str:
        if path not in self._texts:
            text = self._client.if_possible(_file, self._client, self._commit, path)
            self._texts[path] = text or ""
        return self._texts[path]
