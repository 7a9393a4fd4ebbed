"""What a set of builds comes to: wall time, machine time, wait and cost, with ranges."""

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import NormalDist, fmean, median

from explorer.core.estimate import Estimate, percentile, quantile
from explorer.predict.model import Model
from explorer.replay.build import Build, Step
from explorer.replay.engine import Network
from explorer.replay.timeline import Timeline, timeline
from explorer.runners.billing import Bill
from explorer.runners.prices import PriceBook

USUAL_BUILDS = 20  # the latest that are replayed, and that waits are learned from
DRAWS = 200
ENOUGH_BUILDS = 5  # with this many, the builds themselves show how runs vary
SEED = 0

_Z_90 = NormalDist().inv_cdf(0.9)


@dataclass(frozen=True)
class Workload:
    """Builds to replay, and all that they are replayed with."""

    builds: Sequence[Build]
    book: PriceBook
    agents: Mapping[str, int] = field(default_factory=dict)  # the queues that have a limit
    others: Sequence[Build] = ()  # they overlap the builds, and compete for those agents

    def networks(self, *, manual: bool = False) -> Iterator[tuple[Network, list[Build]]]:
        """Each set of builds that share agents, and those of `builds` that it starts with."""
        builds = [build if manual else build.without_manual() for build in self.builds]
        together = [build for build in builds if build.created_at and self.agents]
        if together:
            yield Network([*together, *self.others], self.agents), together
        for build in builds:
            if not (build.created_at and self.agents):
                yield Network([build], self.agents), [build]

    def walls(self, *, manual: bool = False) -> list[float]:
        found = []
        for network, builds in self.networks(manual=manual):
            times = network.run()
            found += [network.wall_seconds(times, index) for index in range(len(builds))]
        return found

    def timelines(self, *, manual: bool = False) -> list[Timeline]:
        found = []
        for network, builds in self.networks(manual=manual):
            times = network.run()
            found += [timeline(build, network, times, i) for i, build in enumerate(builds)]
        return found


@dataclass(frozen=True)
class Outcome:
    """Wall time is the median build's, without what people started. The rest are means."""

    wall: Estimate
    wall_p90_seconds: float
    wall_with_manual_seconds: float
    machine: Estimate
    wait_seconds: float
    cost: Estimate | None  # dollars on priced queues; None if all machine time is unpriced
    unpriced_seconds: float
    timelines: Sequence[Timeline]  # of the machine's own part of each build

    @property
    def typical(self) -> Timeline:
        """The build of median wall time."""
        ordered = sorted(self.timelines, key=lambda each: each.wall_seconds)
        return ordered[len(ordered) // 2]


def outcome(workload: Workload, model: Model | None = None) -> Outcome:
    """Replay the builds. The runs in `model` give the range where the builds are few."""
    own = workload.timelines()
    has_manual = any(build.has_manual for build in workload.builds)
    whole = workload.timelines(manual=True) if has_manual else own
    walls, count = sorted(each.wall_seconds for each in own), len(own)
    steps = [step for build in workload.builds for step in build.steps]
    mean = bill_of(steps, workload.book) / count
    draws = _Draws(model if count < ENOUGH_BUILDS else None, math.ceil(DRAWS / count))
    machines, dollars = draws.spend(workload)
    return Outcome(
        wall=_around(median(walls), draws.walls(workload)),
        wall_p90_seconds=percentile(walls, 0.9),
        wall_with_manual_seconds=median(each.wall_seconds for each in whole),
        machine=_around(mean.machine_seconds, machines),
        wait_seconds=fmean(sum(bar.wait_seconds for bar in each.bars) for each in whole),
        cost=None if mean.cost_usd is None else _around(mean.cost_usd, dollars),
        unpriced_seconds=mean.unpriced_seconds,
        timelines=own,
    )


def bill_of(steps: Iterable[Step], book: PriceBook) -> Bill:
    return Bill.total(book.bill(step.queue, step.job_seconds) for step in steps)


def _around(expected: float, drawn: list[float]) -> Estimate:
    drawn.sort()
    low, high = round(quantile(drawn, 0.1), 6), round(quantile(drawn, 0.9), 6)
    return Estimate(expected, min(expected, low), max(expected, high))


@dataclass(frozen=True)
class _Draws:
    """The builds, each many times over, with every step as long as it might have been.

    A step draws the same luck before and after a change, so that only the change differs.
    """

    model: Model | None
    rounds: int

    def factors(self, build: Build, step: Step, *, wall: bool) -> list[float] | None:
        """What the step's time is multiplied by in each round; None if by 1 in all."""
        profile = self.model and self.model.profiles.get(step.name, {}).get(step.queue)
        if not step.shards or not (step.spread or profile):
            return None
        seed = f"{SEED} {build.name} {step.name}"
        if step.spread:
            spread = step.spread.wall if wall else step.spread.machine
            return [
                math.exp(luck * (spread.up if luck > 0 else spread.down))
                for luck in _luck(seed, self.rounds)
            ]
        runs = [run.machine_seconds for run in profile.runs] if profile else []
        usual = median(runs)
        return (
            random.Random(seed).choices([run / usual for run in runs], k=self.rounds)
            if usual
            else None
        )

    def walls(self, workload: Workload) -> list[float]:
        found = []
        for network, builds in workload.networks():
            varied = [
                (job, factors)
                for build, ranges in zip(builds, network.step_jobs, strict=False)
                for step, jobs in zip(build.steps, ranges, strict=True)
                if (factors := self.factors(build, step, wall=True))
                for job in jobs
            ]
            for turn in range(self.rounds):
                seconds = network.seconds.copy()
                for job, factors in varied:
                    seconds[job] *= factors[turn]
                times = network.run(seconds)
                found += [network.wall_seconds(times, index) for index in range(len(builds))]
        return found

    def spend(self, workload: Workload) -> tuple[list[float], list[float]]:
        machines: list[float] = []
        dollars: list[float] = []
        for build in workload.builds:
            machine, cost = [0.0] * self.rounds, [0.0] * self.rounds
            for step in build.steps:
                bill = workload.book.bill(step.queue, step.job_seconds)
                total, usd = bill.machine_seconds, bill.priced_usd
                factors = self.factors(build, step, wall=False) or [1.0] * self.rounds
                machine = [sofar + total * f for sofar, f in zip(machine, factors, strict=True)]
                cost = [sofar + usd * f for sofar, f in zip(cost, factors, strict=True)]
            machines += machine
            dollars += cost
        return machines, dollars


@lru_cache(maxsize=4096)
def _luck(seed: str, rounds: int) -> tuple[float, ...]:
    """Normal draws, of which four in five lie between -1 and 1."""
    rng = random.Random(seed)
    return tuple(rng.gauss() / _Z_90 for _ in range(rounds))


def usual_waits(builds: Sequence[Build]) -> dict[str, float]:
    """The median observed wait on each queue."""
    waits: dict[str, list[float]] = {}
    for build in builds:
        for step in build.steps:
            for shard in step.shards:
                waits.setdefault(step.queue, []).append(shard[0].wait_seconds)
    return {queue: median(each) for queue, each in waits.items()}
