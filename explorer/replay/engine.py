"""The discrete-event simulation.

A job's end is known as soon as it starts, so ends are not events. The only events are jobs that
reach a queue with a limit, and that queue's next free agent.
"""

from collections.abc import Mapping, Sequence
from heapq import heappop, heappush, heapreplace
from math import inf
from typing import NamedTuple

from explorer.replay.build import Build, Job

_NO_LIMIT = -1


class Times(NamedTuple):
    """Seconds from the creation of the first build."""

    starts: list[float]  # by job
    ends: list[float]
    opened: list[float]  # by barrier


class Network:
    """Builds that share agents, laid out once to be run many times.

    Jobs are numbered build by build and step by step. Each waits at one barrier, which opens
    when the last job that feeds it ends: steps with the same needs share a barrier.
    """

    def __init__(self, builds: Sequence[Build], agents: Mapping[str, int]) -> None:
        self.jobs: list[Job] = []
        self.barriers: list[int] = []  # by job
        self.feeders: list[list[int]] = []  # by barrier
        self.step_jobs: list[list[range]] = []  # by build, then step
        self.build_jobs: list[range] = []
        first = min((b.created_at for b in builds if b.created_at), default=None)
        self.offsets = [
            (b.created_at - first).total_seconds() if b.created_at and first else 0.0
            for b in builds
        ]
        self._agents = list(agents.values())
        self._queues = {queue: index for index, queue in enumerate(agents)}
        self._earliest: list[float] = []  # by barrier, as are the next two
        self._free: list[list[int]] = []  # its jobs on queues with no limit
        self._batches: list[dict[tuple[int, float], list[int]]] = []  # by queue and delay
        self._turns: list[tuple[int, float, bool]] = []  # by job
        for build, offset in zip(builds, self.offsets, strict=True):
            self._add(build, offset)
        self.seconds = [job.seconds for job in self.jobs]
        self._lead = [job.delay_seconds + job.wait_seconds for job in self.jobs]
        self._feeds: list[tuple[int, ...]] = [()] * len(self.jobs)
        for barrier, feeders in enumerate(self.feeders):
            for job in feeders:
                self._feeds[job] += (barrier,)
        self._missing = list(map(len, self.feeders))
        self._roots = [barrier for barrier, count in enumerate(self._missing) if not count]
        self._rank_batches()

    def _barrier(self, feeders: list[int], offset: float) -> int:
        self.feeders.append(feeders)
        self._earliest.append(offset)
        self._free.append([])
        self._batches.append({})
        return len(self.feeders) - 1

    def _add(self, build: Build, offset: float) -> None:
        jobs, barriers, turns = self.jobs, self.barriers, self._turns
        known: dict[tuple[int, ...], int] = {}
        last_jobs: list[list[int]] = []  # by step
        ranges: list[range] = []
        number = first = len(jobs)
        for step in build.steps:
            barrier = known.get(step.needs)
            if barrier is None:
                feeders = {job for need in step.needs for job in last_jobs[need]}
                barrier = known[step.needs] = self._barrier(sorted(feeders), offset)
            queue = self._queues.get(step.queue, _NO_LIMIT)
            lasts, begin = [], number
            for shard in step.shards:
                behind = barrier
                for attempt, job in enumerate(shard):
                    if attempt:
                        behind = self._barrier([number - 1], offset)
                    if queue == _NO_LIMIT:
                        self._free[behind].append(number)
                    else:
                        batch = queue, job.delay_seconds
                        self._batches[behind].setdefault(batch, []).append(number)
                    jobs.append(job)
                    barriers.append(behind)
                    turns.append((-step.priority, offset, attempt > 0))
                    number += 1
                lasts.append(number - 1)
            last_jobs.append(lasts or self.feeders[barrier])
            ranges.append(range(begin, number))
        self.step_jobs.append(ranges)
        self.build_jobs.append(range(first, number))

    def _rank_batches(self) -> None:
        """Agents take jobs by priority, then the oldest build's first, as Buildkite's do."""
        self._by_rank: list[int] = []
        self._arrivals: list[tuple[int, list[int]]] = []  # a queue, and the ranks that reach it
        self._delayed: list[list[tuple[float, int]]] = [[] for _ in self.feeders]  # by barrier
        if not self._agents:
            return
        self._by_rank = sorted(range(len(self.jobs)), key=self._turns.__getitem__)
        rank = sorted(range(len(self.jobs)), key=self._by_rank.__getitem__)
        for delayed, batches in zip(self._delayed, self._batches, strict=True):
            for (queue, delay), jobs in batches.items():
                delayed.append((delay, len(self._arrivals)))
                self._arrivals.append((queue, sorted(map(rank.__getitem__, jobs))))

    def run(self, seconds: Sequence[float] | None = None) -> Times:
        """When each job starts and ends, if it takes its own time or that in `seconds`."""
        # One function with local names, since a call for each job would double its time.
        seconds = self.seconds if seconds is None else seconds
        feeds, lead, by_rank, arrivals = self._feeds, self._lead, self._by_rank, self._arrivals
        count, first_agent_event = len(seconds), len(arrivals)
        starts, ends = [0.0] * count, [0.0] * count
        opened, missing, opening = self._earliest.copy(), self._missing.copy(), self._roots.copy()
        free_at = [[0.0] * min(agents, count) for agents in self._agents]
        waiting: list[list[int]] = [[] for _ in free_at]
        events: list[tuple[float, int]] = []

        def feed(barriers: tuple[int, ...], end: float) -> None:
            for barrier in barriers:
                if end > opened[barrier]:
                    opened[barrier] = end
                missing[barrier] -= 1
                if not missing[barrier]:
                    opening.append(barrier)

        while True:
            while opening:
                barrier = opening.pop()
                now = opened[barrier]
                for delay, arrival in self._delayed[barrier]:
                    heappush(events, (now + delay, arrival))
                for job in self._free[barrier]:
                    starts[job] = start = now + lead[job]
                    ends[job] = end = start + seconds[job]
                    if feeds[job]:
                        feed(feeds[job], end)
            if not events:
                return Times(starts, ends, opened)
            now, event = heappop(events)
            if event < first_agent_event:
                queue, ranks = arrivals[event]
                if line := waiting[queue]:
                    for rank in ranks:
                        heappush(line, rank)
                else:
                    line += ranks
                    heappush(events, (max(now, free_at[queue][0]), first_agent_event + queue))
                continue
            line, agents = waiting[event - first_agent_event], free_at[event - first_agent_event]
            # Hand out jobs for as long as nothing else can reach this queue.
            horizon = events[0][0] if events else inf
            start = now
            while True:
                job = by_rank[heappop(line)]
                starts[job] = start
                ends[job] = end = start + seconds[job]
                heapreplace(agents, end)
                if feeds[job]:
                    feed(feeds[job], end)
                    if opening:
                        horizon = now
                if not line:
                    break
                if agents[0] > start:
                    start = agents[0]
                if start >= horizon:
                    heappush(events, (start, event))
                    break

    def runnable(self, times: Times, job: int) -> float:
        return times.opened[self.barriers[job]] + self.jobs[job].delay_seconds

    def wall_seconds(self, times: Times, build: int) -> float:
        jobs, offset = self.build_jobs[build], self.offsets[build]
        return round(max(times.ends[jobs.start : jobs.stop], default=offset) - offset, 6)


def wall_seconds(build: Build, agents: Mapping[str, int] | None = None) -> float:
    """The wall time of one build on its own."""
    network = Network([build], agents or {})
    return network.wall_seconds(network.run(), 0)
