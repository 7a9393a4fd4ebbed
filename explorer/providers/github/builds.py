"""A run and its jobs as a build: their steps, shards, queues and attempts."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import groupby

from explorer.core import names
from explorer.core.groups import grouped
from explorer.core.moments import seconds_between
from explorer.core.shapes import Defaults
from explorer.formats import matrix
from explorer.formats.batches import BuildRows, Row
from explorer.providers.github import queues

PROMPTLY = timedelta(seconds=60)  # in which a hosted runner takes a job


def build_of(run: Row, jobs: list[Row], defaults: Defaults) -> BuildRows:
    """A run with its jobs of every attempt. What `run` lacks is taken from them."""

    def told(column: str) -> object:
        return min((job[column] for job in jobs if job[column]), default=None)

    row: Row = {column: told(column) for column in ("branch", "commit", "url")}
    row["created_at"] = told("created_at") or told("started_at")
    row |= {column: value for column, value in run.items() if value is not None}
    row["pipeline"] = run.get("pipeline") or told("workflow") or defaults.pipeline
    jobs = [job | {"queue": _queue(job, row) or defaults.queue} for job in jobs if job["is_job"]]
    by_name = matrix.steps_and_shards(job["job"] for job in jobs)
    numbered = []
    for same_name in _by_name(jobs):
        for twin, job in _attempts(same_name):
            job |= by_name[job["job"]]._asdict()
            job["step"] = names.numbered(job["step"], twin + 1)
            job["manual"] = job["attempt"] > 1 and not job["is_copy"]
            numbered.append(job)
    for cells in _hosted_matrices(numbered):
        _release_held(cells)
    return BuildRows(row | {"service": "github"}, numbered)


def _queue(job: Row, run: Row) -> str:
    values = run["build"], run.get("number"), run["commit"]
    labels = (queues.without_run(label, *values) for label in job["labels"])
    return queues.queue_of(labels, job["runner_group"])


def _by_name(jobs: list[Row]) -> Iterable[list[Row]]:
    """Each job once, in its latest state, with the others of its name and queue, in order."""
    ended_last = sorted(jobs, key=lambda job: job["finished_at"] is not None)
    latest = {job["id"] or position: job for position, job in enumerate(ended_last)}
    in_order = sorted(latest.values(), key=lambda j: (j["attempt"], (j["id"] or "").zfill(20)))
    return grouped(((job["job"], job["queue"]), job) for job in in_order).values()


def _attempts(jobs: list[Row]) -> Iterator[tuple[int, Row]]:
    """The jobs of one name that really ran, each with the number of the twin that it is.

    GitHub cuts long names, so one attempt may have twins. A re-run of failed jobs copies the
    others, with new ids and the old times.
    """

    def times(job: Row) -> object:
        return job["started_at"], job["finished_at"]

    twins: dict[int, Row] = {}
    for _, attempt in groupby(jobs, key=lambda job: job["attempt"]):
        earlier = grouped((times(job), twin) for twin, job in twins.items())
        fresh = []
        for job in attempt:
            if job["finished_at"] and earlier.get(times(job)):
                earlier[times(job)].pop()
            else:
                fresh.append(job)
        free = [twin for left in earlier.values() for twin in left]
        free.sort(key=lambda twin: (twins[twin]["state"] == "passed", twin), reverse=True)
        for job in fresh:
            twin = free.pop() if free else len(twins)
            twins[twin] = job
            # A copy whose original was not saved stands for it.
            number = job["attempt"] - 1 if job["is_copy"] else job["attempt"]
            yield twin, job | {"attempt": max(1, number)}


def _hosted_matrices(jobs: list[Row]) -> Iterable[list[Row]]:
    """Jobs that take turns on a team's own machines look just like jobs under a cap."""
    hosted = [job for job in jobs if job["is_hosted"] and job["runnable_at"] and job["started_at"]]
    hosted.sort(key=lambda job: job["started_at"])
    return grouped(((j["step"].partition(" (")[0], j["attempt"]), j) for j in hosted).values()


def _release_held(cells: list[Row]) -> None:
    """Time that `max-parallel` held a job is no wait, though GitHub may have created it at once.

    Under a cap of k, k cells start at once, and each other one as soon as another ends.
    """
    ends = sorted(job["finished_at"] for job in cells if job["finished_at"])
    held = [job for job in cells if ends and job["started_at"] >= ends[0]]
    turns = list(zip(held, ends, strict=False))
    is_prompt = cells[0]["started_at"] - cells[0]["runnable_at"] <= PROMPTLY
    if is_prompt and all(end <= job["started_at"] <= end + PROMPTLY for job, end in turns):
        for job, end in turns:
            job["runnable_at"] = max(job["runnable_at"], end)
            job["wait_seconds"] = seconds_between(job["runnable_at"], job["started_at"])
