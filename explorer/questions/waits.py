"""How long a step would wait for agents, as any number of shards on any queue."""

from bisect import insort
from dataclasses import dataclass
from statistics import median

from explorer.core.errors import ExplorerError
from explorer.core.scenario import Scenario
from explorer.predict.prediction import Prediction
from explorer.questions import workloads
from explorer.questions.workspace import Workspace
from explorer.replay.build import Job
from explorer.replay.typical import LATEST_BUILDS


@dataclass(frozen=True)
class _Arrival:
    """A step's coming to a queue in one build, in seconds from when it was runnable."""

    jobs: list[Job]  # whose waits its shards take, in turn
    ends: list[float]  # of the jobs that were ahead of it, sorted


def agents_of(space: Workspace, queue: str) -> int | None:
    """The limit in the price book, or else the one that history shows. None if it is elastic."""
    learned = workloads.capacities(space).get(queue)
    return space.prices().of(queue).agents or (
        learned.peak if learned and learned.is_full else None
    )


def step_wait_seconds(space: Workspace, pipeline: str, prediction: Prediction) -> float | None:
    """How much later than its wall time the step would end, in the median recent build.

    None where no wait on its queue is on record, and the queue has no limit.
    """
    step, queue = prediction.step, prediction.queue
    arrivals = space.remember(
        ("arrivals", pipeline, step, queue), lambda: _arrivals(space, pipeline, step, queue)
    )
    if not arrivals:
        return None
    agents, seconds = agents_of(space, queue), sorted(prediction.job_seconds, reverse=True)
    return round(median(_end(each, seconds, agents) for each in arrivals) - seconds[0], 6)


def _end(arrival: _Arrival, job_seconds: list[float], agents: int | None) -> float:
    """By the rule of the replay, with the longest shard first."""
    ends, last = list(arrival.ends), 0.0
    for index, seconds in enumerate(job_seconds):
        job = arrival.jobs[index % len(arrival.jobs)]
        start = job.wait_seconds - job.queued_seconds
        most = min(agents, job.agents or agents) if agents else None
        if most and len(ends) >= most:
            start = max(start, ends[-most] + (start if job.queued_seconds else 0.0))
        insort(ends, start + seconds)
        last = max(last, start + seconds)
    return last


def _arrivals(space: Workspace, pipeline: str, step: str, queue: str) -> list[_Arrival]:
    try:
        workload = workloads.workload(space, Scenario()._with(pipeline=pipeline))
    except ExplorerError:  # it has only test timings, or a cycle
        return []
    is_limited = queue in workload.limits
    firsts = [
        shard[0].wait_seconds
        for build in workload.builds
        if build.has_waits
        for each in build.steps
        if each.queue == queue
        for shard in each.shards
    ]
    learned = workloads.capacities(space).get(queue)
    if not (firsts or learned or queue in workload.agents):
        return []
    usual = Job(0.0, median(firsts) if firsts else learned.idle_wait_seconds if learned else 0.0)
    found: dict[bool, list[_Arrival]] = {True: [], False: []}  # by whether it ran on this queue
    for network, indexes in space.remember(("networks", pipeline), lambda: [*workload.networks()]):
        times = network.run()
        ahead = [n for n, each in enumerate(network.steps) if is_limited and each.queue == queue]
        for position in range(len(indexes)):
            named = [jobs for jobs in network.step_jobs[position] if jobs]
            named = [jobs for jobs in named if network.steps[jobs[0]].name == step]
            if not named:
                continue
            own = max(named, key=lambda jobs: network.steps[jobs[0]].queue == queue)
            ran, runnable = network.steps[own[0]], network.runnable(times, own[0])
            jobs, turn = [usual], (runnable + usual.wait_seconds, own[0])
            if ran.queue == queue:
                jobs = sorted((shard[0] for shard in ran.shards), key=lambda job: job.wait_seconds)
                turn = min((times.starts[n], n) for n in own)
            ends = (times.ends[n] for n in ahead if n not in own and (times.starts[n], n) < turn)
            later = sorted(end - runnable for end in ends if end > runnable)
            found[ran.queue == queue].append(_Arrival(jobs, later))
    return (found[True] or found[False])[-LATEST_BUILDS:] or [_Arrival([usual], [])]
