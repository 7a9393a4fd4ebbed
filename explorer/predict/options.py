"""The prediction itself: one step, as so many shards, on some queue."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from statistics import median

from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.core.estimate import Basis, Estimate, Spread, log_ratio, weakest
from explorer.core.names import MAX_SHARDS
from explorer.predict import imbalance, setups, speeds
from explorer.predict.level import WINDOW
from explorer.predict.model import Model
from explorer.predict.prediction import Load
from explorer.predict.profile import Profile
from explorer.runners.prices import PriceBook


@dataclass(frozen=True)
class Overrides:
    """What the user says, in place of what was learned."""

    setup_seconds: float | None = None
    speeds: Mapping[str, float] = field(default_factory=dict)  # by queue
    even: bool = False  # the ideal split
    # From test timings: for a shard count, each shard's shared set-ups and tests on today's queue.
    split: Callable[[int], Sequence[tuple[float, float]]] | None = None
    today_setup: setups.Setup | None = None  # as test timings show it
    today_shared: tuple[float, ...] = ()  # the shared set-ups in today's shards, slowest first
    untimed_seconds: float = 0.0  # work on today's queue that `split` leaves out
    saved_setup_seconds: float = 0.0  # of each job, by commands that are dropped

    def as_it_runs(self) -> "Overrides":
        """Only what is told of the step as it is today."""
        return replace(self, even=False, split=None, untimed_seconds=0.0, saved_setup_seconds=0.0)


@dataclass(frozen=True)
class Option:
    """One way to run a step: so many shards on one queue."""

    queue: str
    loads: tuple[Load, ...]
    wall: Estimate
    machine: Estimate
    basis: Basis

    @property
    def shards(self) -> int:
        return len(self.loads)

    @property
    def job_seconds(self) -> tuple[float, ...]:
        return tuple(load.seconds for load in self.loads)

    def cost_usd(self, book: PriceBook) -> float | None:
        return book.cost_usd(self.queue, self.job_seconds)


@dataclass(frozen=True)
class Placement:
    """A step on one queue, ready to be cut into any number of shards."""

    queue: str
    today: Profile
    anchor: Profile  # the runs that the figures start from: on `queue` if it has any, else today's
    anchor_setup: setups.Setup
    setup: setups.Setup
    speed: speeds.Speed | None  # None where the anchor is on `queue`
    imbalance: imbalance.Imbalance
    noise: Spread
    overrides: Overrides

    def option(self, shards: int) -> Option:
        if not 1 <= shards <= MAX_SHARDS:
            raise ExplorerError(f"Shards must be from 1 to {MAX_SHARDS:,}; got {shards}.")
        loads = self._loads(shards)
        wall, machine = _totals(loads)
        wall_spread = machine_spread = self.noise
        for lower, higher in self._doubts(shards):
            walls, machines = zip(_totals(lower), _totals(higher), strict=True)
            wall_spread += Spread.between(wall, *walls)
            machine_spread += Spread.between(machine, *machines)
        return Option(
            self.queue,
            loads,
            wall_spread.around(wall),
            machine_spread.around(machine),
            self._basis(shards),
        )

    def job_loads(self, shards: int) -> tuple[Load, ...]:
        """An option's jobs without its ranges, which take most of the time to work out."""
        return self._loads(shards)

    def _is_as_run(self, shards: int) -> bool:
        resplit = self.overrides.split is not None or (self.overrides.even and shards > 1)
        return shards == self.anchor.shards and not resplit

    def _basis(self, shards: int) -> Basis:
        if self.speed:
            return weakest(self.speed.basis, self.setup.basis)
        if shards == self.anchor.shards and (shards == 1 or self._is_as_run(shards)):
            return "measured"
        return weakest("estimated", self.setup.basis)

    def _loads(
        self, shards: int, setup_by: float = 1, speed_by: float = 1, lumpiness_by: float = 1
    ) -> tuple[Load, ...]:
        """The shards' jobs, with any of the three things in doubt off by a factor."""
        paid = min(self.anchor_setup.seconds * setup_by, self.anchor.wall_seconds)
        setup = self.setup.seconds * setup_by if self.speed else paid
        factor = self.speed.factor * speed_by if self.speed else 1.0
        work = self.anchor.work_seconds(paid) * factor
        lumpiness = self.imbalance.lumpiness * lumpiness_by
        if split := self.overrides.split:
            timed = self.today.work_seconds(self.today_setup_seconds * setup_by)
            scale = work / timed if timed else factor
            setup = max(0.0, setup - self.overrides.saved_setup_seconds)
            parts = self._with_untimed(split(shards), timed, lumpiness)
            return tuple(Load(setup, a * scale, b * scale) for a, b in parts)
        if self._is_as_run(shards):
            known = self.overrides.today_shared if self.anchor is self.today else ()
            loads = []
            for job, shared in zip_longest(self.anchor.shard_seconds, known, fillvalue=0.0):
                rest_seconds, own = (
                    max(0, job - paid),
                    setup * min(1, job / paid) if paid else setup,
                )
                shared = min(shared, rest_seconds)
                loads.append(Load(own, shared * factor, (rest_seconds - shared) * factor))
            return tuple(loads)
        share = imbalance.slowest_share(lumpiness, shards)
        if count := None if self.overrides.even else self.today.test_count():
            share = max(share, math.ceil(count / shards) / count)
        rest = Load(setup, 0, work * (1 - share) / max(1, shards - 1))
        return (Load(setup, 0, work * share), *[rest] * (shards - 1))

    def _with_untimed(
        self, parts: Sequence[tuple[float, float]], work: float, lumpiness: float
    ) -> Sequence[tuple[float, float]]:
        """Work that no report times splits as unevenly as that of a step with no timings."""
        if not (untimed := self.overrides.untimed_seconds):
            return parts
        untimed = max(0.0, untimed + work - self.today.work_seconds(self.today_setup_seconds))
        share = imbalance.slowest_share(lumpiness, len(parts))
        added = [untimed * (1 - share) / max(1, len(parts) - 1)] * len(parts)
        added[max(range(len(parts)), key=lambda shard: sum(parts[shard]))] = untimed * share
        return [(shared, tests + more) for (shared, tests), more in zip(parts, added, strict=True)]

    @property
    def today_setup_seconds(self) -> float:
        """What each job pays on today's queue."""
        given = self.overrides.setup_seconds
        return self.today.setup.seconds if given is None else given

    def _doubts(self, shards: int) -> list[tuple[tuple[Load, ...], tuple[Load, ...]]]:
        doubts = {
            "setup_by": self.setup.spread,
            "speed_by": self.speed.spread if self.speed else Spread(),
            "lumpiness_by": self.imbalance.spread,
        }
        return [
            (
                self._loads(shards, **{name: math.exp(-spread.down)}),
                self._loads(shards, **{name: math.exp(spread.up)}),
            )
            for name, spread in doubts.items()
            if spread != Spread()
        ]


def place(
    model: Model, today: Profile, queue: str, overrides: Overrides | None = None
) -> Placement:
    """How the step that runs as `today` would run on `queue`."""
    overrides = overrides or Overrides()
    given = overrides.setup_seconds
    if overrides.today_setup:
        today = replace(today, setup=overrides.today_setup)
    if given is not None and given > today.wall_seconds:
        raise ExplorerError(
            f'A setup of {format_duration(given)} is longer than the whole job: "{today.step}" '
            f"takes {format_duration(today.wall_seconds)} on {today.queue}."
        )
    own = model.profiles[today.step].get(queue)
    anchor, speed = today, None
    if queue != today.queue:
        if queue in overrides.speeds:
            speed = speeds.given(overrides.speeds[queue])
        elif own and not own.is_too_fast:
            anchor = own
        else:
            speed = model.speed(today.queue, queue)
    setup = anchor_setup = anchor.setup if given is None else setups.given(given)
    is_learned = speed is not None and speed.basis == "estimated" and given is None
    if is_learned and {queue, today.queue} <= model.queue_setups.keys():
        # The speed was learned with each queue's setup taken out, so the rest of the step's moves.
        anchor_setup = model.queue_setups[today.queue].at_most(today.shard_seconds[-1])
    if speed and given is None and anchor_setup.basis != "assumed":
        setup = model.queue_setups.get(queue) or replace(
            anchor_setup, source=f"as on {today.queue}"
        )
    noise = model.noise.spread(anchor.misses)
    if anchor is not today:
        noise += Spread.between(1, math.exp(drift(today, anchor)))
    lumpy = (
        imbalance.EVEN if overrides.even else imbalance.of_step(anchor, model.imbalance, None, None)
    )
    return Placement(queue, today, anchor, anchor_setup, setup, speed, lumpy, noise, overrides)


def drift(today: Profile, earlier: Profile) -> float:
    """The log of how far the step has moved on today's queue since its last run on another."""
    place = earlier.runs[-1].position
    then = sorted(today.sound_runs, key=lambda run: abs(run.position - place))[: WINDOW // 2]
    if today.is_too_fast or not then:
        return 0.0
    setup = today.setup.seconds
    return log_ratio(
        setup + today.work_seconds(setup), setup + median(r.work_seconds(setup) for r in then)
    )


def _totals(loads: Sequence[Load]) -> tuple[float, float]:
    seconds = [load.seconds for load in loads]
    return max(seconds), sum(seconds)
