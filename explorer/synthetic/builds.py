"""Plays the demo's weeks of builds from its ground truth."""

import heapq
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from typing import Any

import polars as pl

from explorer import shapes
from explorer.model.suite import Case
from explorer.names import MIRROR_PREFIX, key_from_label
from explorer.synthetic.truth import Step, Truth, truth

LOST_AGENT = 0.01  # of all attempts
BAD_PULL_REQUEST = 0.15

Row = dict[str, Any]


def generate() -> shapes.Batch:
    world = truth()
    builds = list(_calendar(world))
    for build in builds:
        build.play()

    def frame(rows: list[Row], shape: shapes.Shape) -> pl.DataFrame:
        return pl.DataFrame({name: [row.get(name) for row in rows] for name in shape}, shape)

    return shapes.Batch(
        builds=frame([build.row() for build in builds], shapes.BUILDS),
        jobs=frame([job for build in builds for job in build.jobs], shapes.JOBS),
        tests=frame([test for build in builds for test in build.tests], shapes.TESTS),
    )


def _calendar(world: Truth) -> Iterator["_Build"]:
    number = 1000
    for day in range(world.days):
        midnight = datetime.combine(world.first_day + timedelta(day), time())
        for slot in range(world.pull_requests_a_day + 1):
            number += 1
            nightly = slot == world.pull_requests_a_day
            created_at = midnight + timedelta(hours=21 if nightly else 9 + 5 * slot)
            rng = random.Random(world.seed * 100_000 + number)
            yield _Build(world, number, day, nightly, created_at, rng)


def _since(day: int, first_day: int | None) -> bool:
    return first_day is not None and day >= first_day


@dataclass
class _Build:
    world: Truth
    number: int
    day: int
    nightly: bool
    created_at: datetime
    rng: random.Random
    jobs: list[Row] = field(default_factory=list)
    tests: list[Row] = field(default_factory=list)
    failed: bool = False
    free_at: dict[str, list[float]] = field(default_factory=dict)  # each queue's agents

    def play(self) -> None:
        self.free_at = {name: [0.0] * queue.agents for name, queue in self.world.queues.items()}
        steps = [step for step in self.world.steps if self.nightly or not step.nightly_only]
        is_bad = not self.nightly and self.rng.random() < BAD_PULL_REQUEST
        spoiled = self.rng.choice([step for step in steps if step.tests > 1]) if is_bad else None
        done: dict[str, float] = {}
        for step in steps:
            ready = max((done[name] for name in step.depends_on), default=1.0)
            queue = step.moves_to if _since(self.day, step.moves_on) else step.queue
            shards = step.reshard_to if _since(self.day, step.reshard_on) else step.shards
            done[step.label] = max(
                self._shard(step, step.label, queue, index, shards, ready, step is spoiled)
                for index in range(shards)
            )
            for index in range(shards if step.mirror and self.nightly else 0):
                label = MIRROR_PREFIX + step.label
                self._shard(step, label, str(step.mirror), index, shards, ready, False)

    def _shard(
        self, step: Step, label: str, queue: str, index: int, shards: int, ready: float, bad: bool
    ) -> float:
        """Run one shard, once more if it flakes or loses its agent. Gives when it ends."""
        cases = step.shard(index, shards)
        is_mirror = label != step.label
        name = label + (f" {index + 1}" if shards > 1 else "")
        for attempt in (1, 2):
            job: Row = {
                **self._key(),
                "step": label,
                "step_key": "amd-" * is_mirror + key_from_label(step.label),
                "job": name + (f" ({queue.removeprefix('amd_')})" if is_mirror else ""),
                "queue": queue,
                "shard": index + 1,
                "shards": shards,
                "attempt": attempt,
                "depends_on": step.depends_on,
                "exact": True,
            }
            failures = self._failures(step, cases, bad)
            lost = attempt == 1 and self.rng.random() < LOST_AGENT
            seconds = self._run_tests(step, cases, failures, job, lost)
            start = max(ready, heapq.heappop(self.free_at[queue])) + self.rng.uniform(2, 12)
            heapq.heappush(self.free_at[queue], start + seconds)
            job |= {
                "state": "failed" if failures or lost else "passed",
                "soft_failed": bool(failures) and step.soft_fail,
                "exit_status": -1 if lost else int(bool(failures)),
                "runnable_at": self._at(ready),
                "started_at": self._at(start),
                "finished_at": self._at(start + seconds),
                "duration_seconds": seconds,
                "wait_seconds": start - ready,
            }
            self.jobs.append(job)
            ready = start + seconds
            if not lost and not (failures and step.flaky):
                break
        self.failed |= job["state"] == "failed" and not step.soft_fail
        return ready

    def _failures(self, step: Step, cases: list[Case], bad: bool) -> dict[str, str]:
        found = {}
        if _since(self.day, step.broken_on):
            found[step.cases[2].id] = "KeyError: 'finish_reason'"
        if self.rng.random() < step.flaky:
            found[step.cases[5].id] = "TimeoutError: rank 2 did not join within 60 s"
        if bad:
            found[step.cases[-1].id] = "AssertionError: outputs differ from the reference"
        return {case.id: found[case.id] for case in cases if case.id in found}

    def _run_tests(
        self, step: Step, cases: list[Case], failures: dict[str, str], job: Row, lost: bool
    ) -> float:
        """Record what the job reports of its tests, and give its duration."""
        queue = self.world.queues[job["queue"]]
        pace = queue.speed * self.rng.lognormvariate(0, 0.025)
        pace *= step.slower_by if _since(self.day, step.slower_on) else 1
        loads = {name: step.loads[name] * pace for case in cases for name in case.needs}
        work = pace * (sum(case.seconds for case in cases) if step.tests else step.work)
        work += sum(loads.values())
        seconds = queue.setup * self.rng.lognormvariate(0, 0.06) + work
        if lost:
            return seconds * self.rng.random()
        if cases:
            job |= {"test_seconds": work, "tests_passed": len(cases) - len(failures)}
        is_timed = step.timed and self.nightly and job["step"] == step.label
        is_timed &= self.day >= self.world.days - self.world.timed_nights
        self.tests += [
            {
                **{name: job[name] for name in ("pipeline", "build", "step", "queue", "shard")},
                "attempt": job["attempt"],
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
        return seconds

    def row(self) -> Row:
        pull_request = None if self.nightly else str(self.number - 600)
        return {
            **self._key(),
            "service": "synthetic",
            "branch": f"change-{pull_request}" if pull_request else "main",
            "default_branch": "main",
            "commit": f"{self.rng.getrandbits(160):040x}",
            "pull_request": pull_request,
            "state": "failed" if self.failed else "passed",
            "created_at": self.created_at,
            "finished_at": max(job["finished_at"] for job in self.jobs),
        }

    def _key(self) -> Row:
        return {"pipeline": self.world.pipeline, "build": str(self.number)}

    def _at(self, seconds: float) -> datetime:
        return self.created_at + timedelta(seconds=seconds)
