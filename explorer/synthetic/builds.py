"""Plays the demo's weeks of builds from its ground truth."""

import heapq
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from explorer.core import shapes
from explorer.core.names import MIRROR_PREFIX, key_from_label
from explorer.model.splitting.suite import Case
from explorer.store import merge
from explorer.store.database import Store
from explorer.synthetic.github import github_rows
from explorer.synthetic.truth import DemoStep, Truth, truth

BAD_PULL_REQUEST = 0.15
PUSHED_AGAIN = 0.12
SECOND_PUSH_SECONDS = 1200
LOST_AGENT = 0.01  # of all first attempts
UNLUCKY_STEP = "Basic Correctness"  # loses its agent in the unlucky build, and is not retried

Row = dict[str, Any]


def write_demo(path: Path) -> None:
    """Create the demo's store."""
    builds = [_GeneratedBuild(truth(), scheduled) for scheduled in _schedule(truth())]
    for build in builds:
        build.play()
    github_builds, github_jobs = github_rows()
    batch = shapes.Batch(
        builds=_frame([build.row() for build in builds] + github_builds, shapes.BUILDS),
        jobs=_frame([job for build in builds for job in build.jobs] + github_jobs, shapes.JOBS),
        tests=_frame([test for build in builds for test in build.tests], shapes.TESTS),
    )
    merge.add(Store(path), [batch])


def _frame(rows: list[Row], shape: shapes.Shape) -> pl.DataFrame:
    columns = []
    for name, kind in shape.items():
        values = [row.get(name) for row in rows]
        if kind.is_nested():  # Polars reads lists from JSON many times faster than from Python
            columns.append(pl.Series(name, list(map(json.dumps, values))).str.json_decode(kind))
        else:
            columns.append(pl.Series(name, values, kind))
    return pl.DataFrame(columns)


@dataclass(frozen=True)
class ScheduledBuild:
    number: int
    day: int
    created_at: datetime
    pull_request: str | None = None
    breaks: str | None = None  # the step that the pull request's own change fails
    canceled_after: float | None = None
    # The last pull request meets every kind of failure, to show what triage makes of each.
    unlucky: bool = False


def _schedule(demo: Truth) -> Iterator[ScheduledBuild]:
    """Which builds the demo has, and what is to go wrong in each."""
    rng, numbers = random.Random(demo.seed), count(1001)
    tested = [s.label for s in demo.steps if s.tests > 1 and not s.nightly_only and not s.optional]
    for day in range(demo.days):
        midnight = datetime.combine(demo.first_day + timedelta(day), time())
        for slot in range(demo.pull_requests_a_day):
            number = next(numbers)
            push = ScheduledBuild(
                number, day, midnight + timedelta(hours=9 + 5 * slot), str(number - 600)
            )
            if (day, slot) == (demo.days - 1, demo.pull_requests_a_day - 1):
                push = replace(push, unlucky=True, breaks="Engine")
            elif rng.random() < BAD_PULL_REQUEST:
                push = replace(push, breaks=rng.choice(tested))
            elif rng.random() < PUSHED_AGAIN:
                yield replace(push, canceled_after=rng.choice([None, SECOND_PUSH_SECONDS]))
                again = push.created_at + timedelta(seconds=SECOND_PUSH_SECONDS)
                push = replace(push, number=next(numbers), created_at=again)
            yield push
        yield ScheduledBuild(next(numbers), day, midnight + timedelta(hours=21))


class _GeneratedBuild:
    def __init__(self, demo: Truth, scheduled: ScheduledBuild) -> None:
        self.demo, self.scheduled = demo, scheduled
        self.nightly = scheduled.pull_request is None
        self.rng = random.Random(demo.seed * 100_000 + scheduled.number)
        self.key = {"pipeline": demo.pipeline, "build": str(scheduled.number)}
        self.free_at = {name: [0.0] * queue.agents for name, queue in demo.queues.items()}
        self.jobs: list[Row] = []
        self.tests: list[Row] = []
        self.failed = False

    def play(self) -> None:
        done: dict[str, float] = {}
        for step in self.demo.steps:
            if step.nightly_only and not self.nightly:
                continue
            if step.optional and not self.scheduled.unlucky:
                continue
            ready = max((done[name] for name in step.depends_on), default=1.0)
            queue = step.moves_to if self._since(step.moves_on) else step.queue
            shards = step.reshard_to if self._since(step.reshard_on) else step.shards
            done[step.label] = max(
                self._run(step, self._job(step, queue, shard, shards), ready)
                for shard in range(1, shards + 1)
            )
            if step.mirror and self.nightly:
                for shard in range(1, shards + 1):
                    self._run(step, self._job(step, step.mirror, shard, shards), ready)

    def _job(self, step: DemoStep, queue: str, shard: int, shards: int) -> Row:
        label, key, device = step.label, key_from_label(step.label), ""
        if queue == step.mirror:
            label, key = MIRROR_PREFIX + label, f"amd-{key}"
            device = f" ({queue.removeprefix('amd_')})"
        number = f" {shard}" if shards > 1 else ""
        return {
            **self.key,
            "step": label,
            "step_key": key,
            "job": label + number + device,
            "queue": queue,
            "shard": shard,
            "shards": shards,
            "depends_on": step.depends_on,
            "timeout_seconds": step.timeout,
            "exact": True,
        }

    def _run(self, step: DemoStep, job: Row, ready: float) -> float:
        """Run one shard, once more if it flakes or loses its agent. Gives when it ends."""
        agents, cancel = self.free_at[job["queue"]], self.scheduled.canceled_after
        for attempt in (1, 2):
            start = max(ready, agents[0]) + self.rng.uniform(2, 12)
            job = {**job, "attempt": attempt, "runnable_at": self._at(ready)}
            if cancel and start >= cancel:
                self.jobs.append({**job, "state": "canceled"})
                return cancel
            outcome, tests, retry = self._attempt(step, job)
            if cancel and start + outcome["duration_seconds"] > cancel:
                outcome, tests = {"state": "canceled", "duration_seconds": cancel - start}, []
            end = start + outcome["duration_seconds"]
            heapq.heapreplace(agents, end)
            times = {"started_at": self._at(start), "finished_at": self._at(end)}
            self.jobs.append({**job, **outcome, **times, "wait_seconds": start - ready})
            self.tests += tests
            ready = end
            if not retry:
                break
        self.failed |= outcome["state"] != "passed" and not step.soft_fail
        return ready

    def _attempt(self, step: DemoStep, job: Row) -> tuple[Row, list[Row], bool]:
        """How the job ends, what it reports of its tests, and whether it is retried."""
        queue, cases = self.demo.queues[job["queue"]], step.shard(job["shard"] - 1, job["shards"])
        pace = queue.speed * self.rng.lognormvariate(0, 0.025)
        pace *= step.slower_by if self._since(step.slower_on) else 1
        loads = {name: step.loads[name] * pace for case in cases for name in case.needs}
        work = pace * (sum(case.seconds for case in cases) if step.tests else step.work)
        work += sum(loads.values())
        seconds = queue.setup * self.rng.lognormvariate(0, 0.06) + work
        doomed = self.scheduled.unlucky and step.label == UNLUCKY_STEP
        if doomed or (job["attempt"] == 1 and self.rng.random() < LOST_AGENT):
            seconds *= self.rng.random()
            lost = {"state": "failed", "exit_status": -1, "duration_seconds": seconds}
            return lost, [], not doomed
        if self.rng.random() < step.hangs and not self.scheduled.unlucky:
            return {"state": "timed_out", "duration_seconds": step.timeout}, [], False
        failures = self._failures(step, cases, job["attempt"])
        outcome: Row = {
            "state": "failed" if failures else "passed",
            "soft_failed": bool(failures) and step.soft_fail,
            "exit_status": int(bool(failures)),
            "duration_seconds": seconds,
        }
        if cases:
            outcome |= {"test_seconds": work, "tests_passed": len(cases) - len(failures)}
        is_timed = step.timed and self.nightly and job["step"] == step.label
        is_timed &= self._since(self.demo.days - self.demo.timed_nights)
        tests = [
            {
                **{name: job[name] for name in (*self.key, "step", "queue", "shard", "attempt")},
                "test": case.id,
                "file": case.file,
                "outcome": "failed" if case.id in failures else "passed",
                "message": failures.get(case.id),
                "seconds": case.seconds * pace if is_timed else None,
                "shared": [{"name": name, "seconds": loads[name]} for name in case.needs],
            }
            for case in cases
            if is_timed or case.id in failures
        ]
        return outcome, tests, bool(failures and step.flaky)

    def _failures(self, step: DemoStep, cases: list[Case], attempt: int) -> dict[str, str]:
        found = {}
        if self._since(step.broken_on):
            found[step.cases[2].id] = "KeyError: 'finish_reason'"
        if step.flaky and (
            attempt == 1 if self.scheduled.unlucky else self.rng.random() < step.flaky
        ):
            found[step.cases[5].id] = "TimeoutError: rank 2 did not join within 60 s"
        if step.label == self.scheduled.breaks or step.optional:
            found[step.cases[-1].id] = "AssertionError: outputs differ from the reference"
        return {case.id: found[case.id] for case in cases if case.id in found}

    def row(self) -> Row:
        pull_request = self.scheduled.pull_request
        outcome = "failed" if self.failed else "passed"
        return {
            **self.key,
            "service": "synthetic",
            "branch": f"change-{pull_request}" if pull_request else "main",
            "default_branch": "main",
            "commit": f"{self.rng.getrandbits(160):040x}",
            "pull_request": pull_request,
            "state": "canceled" if self.scheduled.canceled_after else outcome,
            "created_at": self.scheduled.created_at,
            "finished_at": max(job["finished_at"] for job in self.jobs if "finished_at" in job),
        }

    def _since(self, first_day: int | None) -> bool:
        return first_day is not None and self.scheduled.day >= first_day

    def _at(self, seconds: float) -> datetime:
        return self.scheduled.created_at + timedelta(seconds=seconds)
