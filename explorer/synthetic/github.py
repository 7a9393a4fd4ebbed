"""Plays a month of a small GitHub project's runs, as data/demo-github.toml describes them."""

import random
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from explorer.core.bundled import DATA

FIRST_RUN = 5001

Row = dict[str, Any]


@dataclass(frozen=True)
class DemoJob:
    name: str
    queue: str
    setup: dict[str, float]  # by phase
    work: dict[str, float]
    needs: str = ""
    shards: int = 1


@dataclass(frozen=True)
class DemoProject:
    pipeline: str
    seed: int
    first_day: date
    days: int
    pull_requests_a_day: int
    failing_pull_requests: float
    jobs: list[DemoJob]


def github_rows() -> tuple[list[Row], list[Row]]:
    """Its builds, and their jobs."""
    told = tomllib.loads((DATA / "demo-github.toml").read_text(encoding="utf-8"))
    told["jobs"] = [DemoJob(**job) for job in told["jobs"]]
    project = DemoProject(**told)
    rng, builds, jobs = random.Random(project.seed), list[Row](), list[Row]()
    for day in range(project.days):
        midnight = datetime.combine(project.first_day + timedelta(day), time())
        for slot in range(project.pull_requests_a_day + 1):
            number = FIRST_RUN + len(builds)
            pull_request = str(number - 4800) if slot < project.pull_requests_a_day else None
            fails = pull_request is not None and rng.random() < project.failing_pull_requests
            key = {"pipeline": project.pipeline, "build": str(number)}
            created_at = midnight + timedelta(hours=9 + 4 * slot)
            own = [key | job for job in _jobs(project, created_at, rng, fails=fails)]
            jobs += own
            builds.append(
                {
                    **key,
                    "service": "synthetic",
                    "event": "pull_request" if pull_request else "push",
                    "branch": f"change-{pull_request}" if pull_request else "main",
                    "default_branch": "main",
                    "commit": f"{rng.getrandbits(160):040x}",
                    "pull_request": pull_request,
                    "state": "failed" if fails else "passed",
                    "created_at": created_at,
                    "finished_at": max(job["finished_at"] for job in own),
                }
            )
    return builds, jobs


def _jobs(
    project: DemoProject, created_at: datetime, rng: random.Random, *, fails: bool
) -> Iterator[Row]:
    needed = {job.needs for job in project.jobs}
    failing = rng.choice([job for job in project.jobs if job.name not in needed]) if fails else None
    ended = {"": created_at}
    for job in project.jobs:
        for shard in range(1, job.shards + 1):
            phases = _phases(job, rng)
            seconds, wait = sum(phase["seconds"] for phase in phases), rng.randint(2, 9)
            started_at = ended[job.needs] + timedelta(seconds=wait)
            finished_at = started_at + timedelta(seconds=seconds)
            ended[job.name] = max(finished_at, ended.get(job.name, finished_at))
            has_failed = job is failing and shard == 1
            yield {
                "step": job.name,
                "job": f"{job.name} ({shard})" if job.shards > 1 else job.name,
                "queue": job.queue,
                "shard": shard,
                "shards": job.shards,
                "attempt": 1,
                "state": "failed" if has_failed else "passed",
                "runnable_at": ended[job.needs],
                "started_at": started_at,
                "finished_at": finished_at,
                "wait_seconds": wait,
                "duration_seconds": seconds,
                "setup_seconds": sum(phase["seconds"] for phase in phases if phase["in_setup"]),
                "phases": phases,
                "exact": True,
            }


def _phases(job: DemoJob, rng: random.Random) -> list[Row]:
    usual = job.setup | {name: seconds / job.shards for name, seconds in job.work.items()}
    return [
        {
            "name": name,
            "seconds": float(round(seconds * rng.lognormvariate(0, 0.03))),
            "in_setup": name in job.setup,
        }
        for name, seconds in usual.items()
    ]
