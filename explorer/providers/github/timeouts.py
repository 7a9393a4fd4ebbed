"""GitHub ends a job at its time limit as `cancelled`.

The job's annotations say why. Where the token may not read them, the workflow's file has the limit.
"""

import re
from datetime import timedelta
from urllib.parse import quote

from explorer.core.errors import ExplorerError
from explorer.definitions.dialect import DefinitionSource
from explorer.definitions.trees import Tree
from explorer.formats.batches import BuildRows, Row
from explorer.providers.client import Client, RefusedError
from explorer.providers.github.schema import CheckAnnotation, FileContent

SHORTEST_LIMIT_SECONDS = 60
SAME_CANCEL = timedelta(seconds=30)  # jobs that one cancellation stops end this close together

# "... of 1h30m0s", and until 2025 "... of 90 minutes."
_EXCEEDED = re.compile(
    r"exceeded the maximum execution time of "
    r"(?=\d)(?:(\d{1,6})h)?(?:(\d{1,6})(?:m| minute))?(?:(\d{1,6})s)?"
)


class TimeoutFinder:
    """Asks about one job for each cancellation. A token that may not read that is no fault."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._is_allowed = True
        self._may_read_files = True

    def mark(self, build: BuildRows) -> None:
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
            messages = self._messages(job)
            if found := _EXCEEDED.search("\n".join(messages)):
                hours, minutes, seconds = (int(part or 0) for part in found.groups())
                limit = hours * 3_600 + minutes * 60 + seconds
                job |= {"state": "timed_out", "timeout_seconds": limit or None}
                continue
            stopped.append(job)
            if messages:  # so that the store does not take its length for a limit
                job["failure_reason"] = "canceled"
        if any(job["failure_reason"] is None for job in stopped):
            limits = self._limits(build.row)
            for job in canceled:  # the store marks those that reached theirs
                job.setdefault("timeout_seconds", limits.get(job["step"]))

    def _limits(self, run: Row) -> dict[str, float | None]:
        """Each step's `timeout-minutes` in seconds, at the run's commit."""
        from explorer.providers.github.workflows.dialect import DIALECT
        from explorer.providers.github.workflows.workflow import HOME

        path = run["definition"] or ""
        if not (self._may_read_files and run["commit"] and path.startswith(HOME)):
            return {}
        try:
            source = DefinitionSource(path, _RemoteCommit(self._client, run["commit"]), path)
            steps = DIALECT.read(source).jobs.values()
        except ExplorerError as error:
            self._may_read_files = not (isinstance(error, RefusedError) and error.denies_token)
            return {}
        return {step.name: step.timeout_seconds for step in steps}

    def _messages(self, job: Row) -> list[str]:
        if not self._is_allowed:
            return []
        check = quote(job["id"], safe="")  # a job is a check run, with the same id
        path = f"/repos/{self._client.access.target}/check-runs/{check}/annotations"
        try:
            return [each.message or "" for each in self._client.items(CheckAnnotation, path)]
        except ExplorerError as error:
            self._is_allowed = isinstance(error, RefusedError) and not error.denies_token
            return []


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
            address = f"/repos/{self._client.access.target}/contents/{quote(path)}"
            content = self._client.get(address, {"ref": self._commit}).whole(FileContent).content
            self._texts[path] = content.decode("utf-8-sig", errors="replace")
        return self._texts[path]
