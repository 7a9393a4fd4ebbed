"""GitHub ends a job at its time limit as `cancelled`. Only the job's annotations say why."""

import re
from datetime import timedelta
from urllib.parse import quote

from explorer.core.errors import ExplorerError
from explorer.formats.batches import BuildRows, Row
from explorer.providers.client import Client, RefusedError
from explorer.providers.github.schema import CheckAnnotation

SHORTEST_LIMIT_SECONDS = 60
SAME_CANCEL = timedelta(seconds=30)  # jobs that one cancellation stops end this close together

# "... of 1h30m0s", and until 2025 "... of 90 minutes."
_EXCEEDED = re.compile(
    r"exceeded the maximum execution time of "
    r"(?=\d)(?:(\d{1,6})h)?(?:(\d{1,6})(?:m| minute))?(?:(\d{1,6})s)?"
)


class TimeoutAnnotations:
    """Asks about one job for each cancellation. A token that may not read them is no fault."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._is_allowed = True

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
            if any(abs(job["finished_at"] - s["finished_at"]) <= SAME_CANCEL for s in stopped):
                continue
            messages = self._messages(job)
            if found := _EXCEEDED.search("\n".join(messages)):
                hours, minutes, seconds = (int(part or 0) for part in found.groups())
                limit = hours * 3_600 + minutes * 60 + seconds
                job |= {"state": "timed_out", "timeout_seconds": limit or None}
                if build.row["state"] == "canceled":
                    build.row["state"] = "failed"
                continue
            stopped.append(job)
            if messages:  # so that the store does not take its length for a limit
                job["failure_reason"] = "canceled"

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
