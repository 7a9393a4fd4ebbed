"""Runs and jobs that were saved from GitHub's API, a webhook or `gh run view --json`."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from pydantic.alias_generators import to_snake

from explorer.core.errors import ExplorerError
from explorer.core.shapes import Defaults
from explorer.formats.batches import BuildRows, Row, in_batches
from explorer.formats.files import File
from explorer.providers.github.builds import build_of
from explorer.providers.github.replies import CountedList, WorkflowJob, WorkflowRun
from explorer.providers.replies import Reply, saved

_ONLY_GH_HAS = ("databaseId", "workflowName", "displayTitle", "headBranch", "completedAt")
# gh has the API's keys in camel case, except for these.
_API_KEYS = {
    "databaseId": "id",
    "workflowDatabaseId": "workflow_id",
    "number": "run_number",
    "attempt": "run_attempt",
    "url": "html_url",
}


def read(files: Sequence[File], defaults: Defaults) -> Iterator[list[BuildRows]]:
    found = _Found(defaults)
    for file in files:
        for reply in saved(file):
            found.add(reply, file)
    found.check(files)
    runs, jobs = found.runs, found.jobs
    return in_batches(
        build_of(runs.get(run, {"build": run}), jobs.pop(run, []), defaults) for run in runs | jobs
    )


class _Found:
    """The runs and jobs in an import's files, and what they show to be missing."""

    def __init__(self, defaults: Defaults) -> None:
        self._defaults = defaults
        self.runs: dict[str, Row] = {}
        self.jobs: dict[str, list[Row]] = {}
        self._totals: dict[str, tuple[int, File]] = {}  # how many jobs a reply says a run has
        self._from_gh: File | None = None

    def add(self, reply: Reply, file: File) -> None:
        if any(each.has_any(*_ONLY_GH_HAS) for each in (reply, *reply.under("jobs")[:1])):
            self._from_gh = self._from_gh or file
            entries = _as_from_api(reply)
        else:
            entries = [reply] if "id" in reply.fields else []
            # A list's reply has one of the first two, and a webhook one of the others.
            for key in ("workflow_runs", "jobs", "workflow_run", "workflow_job"):
                entries += reply.under(key)
        runs = {self._add_entry(entry) for entry in entries}
        if len(runs) == 1 and {"jobs", "total_count"} <= reply.fields.keys():
            self._totals[runs.pop()] = int(reply.parse(CountedList).total_count), file

    def _add_entry(self, reply: Reply) -> str:
        """Gives the id of the run that it is or belongs to."""
        if not reply.has_any("run_id", "completed_at", "steps"):
            row = reply.parse(WorkflowRun).row()
            known = self.runs.get(row["build"], row)
            self.runs[row["build"]] = max(row, known, key=lambda run: run["as_of"])
            return row["build"]
        job = reply.parse(WorkflowJob)
        if (run := job.run_id or self._defaults.build) is None:
            raise ExplorerError(f'{reply.location}: it has no "run_id". Say which with --build.')
        self.jobs.setdefault(run, []).append(job.row())
        return run

    def check(self, files: Sequence[File]) -> None:
        if not self.runs and not self.jobs:
            raise files[0].error("the reply lists no runs and no jobs.")
        if self._from_gh and self._defaults.queue is None:
            self._from_gh.warn(
                "gh gives neither runner labels nor waits, so these jobs have no queue and no "
                "price. Name one with --queue, or use `ci-explorer sync github`."
            )
        self._warn_of_missing_pages()
        alone = [jobs[0]["workflow"] for run, jobs in self.jobs.items() if run not in self.runs]
        if len(alone) > 2 and len(set(alone)) == len(alone):
            files[0].warn(
                f"each of {len(alone):,} runs has a workflow name of its own. If those are titles "
                "from `run-name`, import the runs with their jobs, so that they make one pipeline."
            )

    def _warn_of_missing_pages(self) -> None:
        short = []
        for run, (total, file) in self._totals.items():
            jobs = self.jobs.get(run, [])
            count = len({job["id"] or position for position, job in enumerate(jobs)})
            if count < total:
                short.append((run, count, total, file))
        if not short:
            return
        run, count, total, file = short[0]
        others = f" So are jobs of {len(short) - 1:,} more of the runs." if short[1:] else ""
        file.warn(
            f"it has {count:,} of the {total:,} jobs of run {run}, so {total - count:,} are "
            f"missing.{others} Save every page, with `gh api --paginate`."
        )


def _as_from_api(printed: Reply) -> list[Reply]:
    """gh's run, if enough of its fields were asked for, and its jobs."""
    if printed.has_any("completedAt"):  # as `--jq .jobs` leaves them
        return [_job_as_from_api(printed, {})]
    run = _renamed(printed)
    jobs = [_job_as_from_api(job, run) for job in printed.under("jobs")]
    run.setdefault("id", jobs[0].fields["run_id"] if jobs else _run_in(run))
    starts = [job.fields.get("started_at") for job in jobs]
    known = [start for start in starts if isinstance(start, str) and start > "1971"]
    run.setdefault("created_at", min(known, default=None))
    return [Reply(run, printed.location), *jobs] if run["id"] and run["created_at"] else jobs


def _job_as_from_api(printed: Reply, run: dict[str, Any]) -> Reply:
    # What the run says matters where the user chose too few fields for a record of its own.
    job = {key: run.get(key) for key in ("workflow_name", "head_branch", "head_sha", "run_attempt")}
    job |= _renamed(printed) | {"attempt_started_at": run.get("started_at")}
    job["run_id"] = run.get("id") or _run_in(job)
    job["steps"] = [_renamed(step) for step in printed.under("steps")]
    if not job["steps"] and job.get("conclusion") == "cancelled":
        job["runner_name"] = None  # gh names no runner, but a job that got one has steps
    return Reply(job, printed.location)


def _renamed(printed: Reply) -> dict[str, Any]:
    return {_api_key(key): value for key, value in printed.fields.items()}


@lru_cache
def _api_key(key: str) -> str:
    return _API_KEYS.get(key) or to_snake(key)


def _run_in(fields: dict[str, Any]) -> str | None:
    found = re.search(r"/actions/runs/(\d+)", str(fields.get("html_url")))
    return found[1] if found else None
