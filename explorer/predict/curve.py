"""The prediction itself: one step on one queue, as any number of shards."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from statistics import median

from explorer.core.changes import NO_SPLITTER, StepChange
from explorer.core.errors import ExplorerError
from explorer.core.estimate import Basis, Spread, log_ratio, weakest
from explorer.core.names import MAX_SHARDS
from explorer.predict import imbalance, setups, speeds
from explorer.predict.baseline import Baseline
from explorer.predict.level import WINDOW
from explorer.predict.planner import Part, Planner
from explorer.predict.prediction import Assumptions, Load, Prediction
from explorer.predict.profile import Profile


@dataclass(frozen=True)
class ShardCurve:
    change: StepChange
    queue: str
    today: Profile  # with the setup that was given, or that test timings show
    anchor: Profile  # the runs that the figures start from: on `queue` if it has any, else today's
    anchor_setup: setups.Setup
    setup: setups.Setup
    speed: speeds.Speed | None  # None where the anchor is on `queue`
    imbalance: imbalance.Imbalance
    noise: Spread
    planner: Planner | None
    work_share: float

    def at(self, shards: int) -> Prediction:
        if not 1 <= shards <= MAX_SHARDS:
            raise ExplorerError(f"Shards must be from 1 to {MAX_SHARDS:,}; got {shards}.")
        loads = self.loads(shards)
        wall, machine = _totals(loads)
        wall_spread = machine_spread = self.noise
        for lower, higher in self._extremes(shards):
            walls, machines = zip(_totals(lower), _totals(higher), strict=True)
            wall_spread += Spread.between(wall, *walls)
            machine_spread += Spread.between(machine, *machines)
        return Prediction(
            self.today.step,
            self.queue,
            loads,
            wall_spread.around(wall),
            machine_spread.around(machine),
            self._basis(shards),
            self._assumptions(shards),
        )

    def keeps_split(self, shards: int) -> bool:
        """Whether each test stays on the shard that has it in the anchor's runs."""
        if shards != self.anchor.shards:
            return False
        if not (self.change.shards or self.change.splitter):
            return True
        if self.planner:
            return False
        # With no timings, a splitter that ignores them is taken for the one that runs today.
        return shards == 1 or self.change.splitter in (None, *imbalance.UNTIMED_SPLITTERS)

    def loads(
        self, shards: int, setup_by: float = 1, speed_by: float = 1, lumpiness_by: float = 1
    ) -> tuple[Load, ...]:
        """The shards' jobs, with the setup, the speed or the imbalance off by a factor."""
        paid = min(self.anchor_setup.seconds * setup_by, self.anchor.wall_seconds)
        setup = self.setup.seconds * setup_by if self.speed else paid
        factor = self.work_share * (self.speed.factor * speed_by if self.speed else 1.0)
        work = self.anchor.work_seconds(paid) * factor
        lumpiness = self.imbalance.lumpiness * lumpiness_by
        if self.keeps_split(shards) and not self.change.drop_tests:
            return self._as_run(paid, setup, factor)
        if planner := self.planner:
            timed = self.today.work_seconds(self.today.setup.seconds * setup_by)
            scale = work / timed if timed else factor
            setup = max(0.0, setup - planner.dropped.setup_seconds)
            if shards == self.today.shards and not (self.change.shards or self.change.splitter):
                parts = planner.as_it_runs()
            else:
                parts = self._with_untimed(planner, shards, timed, lumpiness)
            return tuple(Load(setup, shared * scale, tests * scale) for shared, tests in parts)
        if self.change.splitter == NO_SPLITTER:
            return (Load(setup, 0, work),) * shards
        share = imbalance.slowest_share(lumpiness, shards)
        if self.change.splitter != "even" and (count := self.today.test_count()):
            share = max(share, math.ceil(count / shards) / count)
        rest = Load(setup, 0, work * (1 - share) / max(1, shards - 1))
        return (Load(setup, 0, work * share), *[rest] * (shards - 1))

    def _as_run(self, paid: float, setup: float, factor: float) -> tuple[Load, ...]:
        known = self.planner.shared_today if self.planner and self.anchor is self.today else ()
        loads = []
        for job, shared in zip_longest(self.anchor.shard_seconds, known, fillvalue=0.0):
            work = max(0, job - paid)
            own_setup = setup * min(1, job / paid) if paid else setup
            shared = min(shared, work)
            loads.append(Load(own_setup, shared * factor, (work - shared) * factor))
        return tuple(loads)

    def _with_untimed(
        self, planner: Planner, shards: int, work: float, lumpiness: float
    ) -> list[Part]:
        """Work that no report times splits as unevenly as that of a step with no timings."""
        parts = planner.parts(shards)
        if not (untimed := planner.fit.untimed_seconds):
            return parts
        untimed = max(0.0, untimed + work - self.today.work_seconds(self.today.setup.seconds))
        share = imbalance.slowest_share(lumpiness, shards)
        added = [untimed * (1 - share) / max(1, shards - 1)] * shards
        added[max(range(shards), key=lambda shard: sum(parts[shard]))] = untimed * share
        return [(shared, tests + more) for (shared, tests), more in zip(parts, added, strict=True)]

    def _basis(self, shards: int) -> Basis:
        if self.speed:
            return weakest(self.speed.basis, self.setup.basis)
        has_run = self.keeps_split(shards) or shards == self.anchor.shards == 1
        if not has_run:
            return weakest("estimated", self.setup.basis)
        return "estimated" if self.change.drop_tests or self.work_share != 1 else "measured"

    def _assumptions(self, shards: int) -> Assumptions:
        if self.keeps_split(shards):
            return Assumptions(self.setup, self.speed, self.change.splitter, None, None)
        if planner := self.planner:
            return Assumptions(self.setup, self.speed, planner.splitter, planner.unit, None)
        divides = shards > 1 and self.change.splitter != NO_SPLITTER
        uneven = self.imbalance if divides else None
        return Assumptions(self.setup, self.speed, self.change.splitter, None, uneven)

    def _extremes(self, shards: int) -> list[tuple[tuple[Load, ...], tuple[Load, ...]]]:
        """The jobs at each end of each uncertain input's range."""
        spreads = {
            "setup_by": self.setup.spread,
            "speed_by": self.speed.spread if self.speed else Spread(),
            "lumpiness_by": self.imbalance.spread,
        }
        return [
            (
                self.loads(shards, **{name: math.exp(-spread.down)}),
                self.loads(shards, **{name: math.exp(spread.up)}),
            )
            for name, spread in spreads.items()
            if spread != Spread()
        ]


def curve_of(
    baseline: Baseline, change: StepChange, planner: Planner | None, work_share: float
) -> ShardCurve:
    model, is_given = baseline.model, baseline.given_setup_seconds is not None
    today = replace(baseline.profile, setup=planner.fit.setup if planner else baseline.setup)
    queue = change.queue or today.queue
    own = model.profiles.get(today.step, {}).get(queue)
    anchor, speed = today, None
    if queue != today.queue:
        if change.speed is not None:
            speed = speeds.given(change.speed)
        elif own and not own.is_too_fast:
            anchor = own
        else:
            speed = model.speed(today.queue, queue)
    setup = anchor_setup = today.setup if is_given else anchor.setup
    if speed and not is_given:
        if speed.basis == "estimated" and {queue, today.queue} <= model.queue_setups.keys():
            # The speed was learned with each queue's setup taken out, so the rest moves with it.
            anchor_setup = model.queue_setups[today.queue].at_most(today.shard_seconds[-1])
        if anchor_setup.basis != "assumed":
            as_today = replace(anchor_setup, source=f"as on {today.queue}")
            setup = model.queue_setups.get(queue, as_today)
    noise = model.noise.spread(anchor.misses)
    if anchor is not today:
        noise += Spread.between(1, math.exp(drift(today, anchor)))
    uneven = imbalance.of_step(anchor, model.imbalance, change.splitter, change.unit)
    return ShardCurve(
        change, queue, today, anchor, anchor_setup, setup, speed, uneven, noise, planner, work_share
    )


def drift(today: Profile, earlier: Profile) -> float:
    """The log of how far the step has moved on today's queue since its last run on another."""
    position = earlier.runs[-1].position
    then = sorted(today.sound_runs, key=lambda run: abs(run.position - position))[: WINDOW // 2]
    if today.is_too_fast or not then:
        return 0.0
    setup = today.setup.seconds
    return log_ratio(
        setup + today.work_seconds(setup), setup + median(r.work_seconds(setup) for r in then)
    )


def _totals(loads: Sequence[Load]) -> tuple[float, float]:
    seconds = [load.seconds for load in loads]
    return max(seconds), sum(seconds)
