"""The prediction itself: one step on one queue, as any number of shards."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from statistics import median
from typing import NamedTuple

from explorer.core.changes import NO_SPLITTER, StepChange
from explorer.core.errors import ExplorerError
from explorer.core.estimate import Basis, Estimate, Spread, log_ratio, weakest
from explorer.core.names import MAX_SHARDS
from explorer.model.prices.prices import PriceBook
from explorer.model.splitting.suite import Part
from explorer.model.step import caches, imbalance
from explorer.model.step.baseline import Baseline
from explorer.model.step.counts import BY_COUNTS
from explorer.model.step.dealing import Dealt
from explorer.model.step.phases import SETUP, Phase, PhaseSums, named, sums
from explorer.model.step.planner import Planner
from explorer.model.step.prediction import Assumptions, Load, Prediction, Workers
from explorer.model.step.queues import carried_over

_TIMED_WORKERS = Spread(0.03, 0.25)  # workers slow each other down

Loads = tuple[Load, ...]


class Inputs(NamedTuple):
    """What is uncertain in a prediction. The last three are multiples of what is expected."""

    lumpiness: float
    hidden_share: float
    setup: float = 1.0
    speed: float = 1.0
    workers: float = 1.0


class ShardCurve:
    def __init__(
        self, baseline: Baseline, change: StepChange, planner: Planner | None, book: PriceBook
    ) -> None:
        self._baseline, self.change, self.planner, self._book = baseline, change, planner, book
        self._model, self._priors = baseline.model, baseline.model.priors
        today = _for_change(baseline, change, planner)
        self.there = there = carried_over(today, change, book)
        self.queue, self.today, self.anchor = there.queue, today.profile, there.anchor.profile
        self._failing = self._model.failing(self.today.step)
        self._old_phases = phases = there.anchor.phases
        # Shards would divide something, if the step runs tests. They are worth advising if it
        # does, as far as anything tells.
        self.may_split = any(phase.role == "splits" and phase.seconds for phase in phases)
        self.can_split = self.may_split and not any(phase.is_doubtful for phase in phases)
        # Its runs at other counts show all that repeats, however much of that is setup.
        self._knows_repeats = not there.speed and all(p.reason == BY_COUNTS for p in phases)
        self.workers = None
        if asked := change.workers:
            most = book.most_workers(self.queue)
            self.workers = Workers(asked, min(asked, most or asked), most)

        self._cached = {
            name: caches.cached(self.anchor, name, self._priors)
            for name in map(self._phase, change.cache)
        }
        self._given_times = {name: each.time.expected for name, each in self._cached.items()}
        self._given_times |= {self._phase(name): seconds for name, seconds in change.phase_times}
        self.phases = self._new_phases()
        self._imbalance = imbalance.of_step(
            self.anchor, there.anchor.repeated_seconds, self._model.imbalance, change, self._priors
        )
        self._hidden_share = self._find_hidden_share()
        self._expected = Inputs(self._imbalance.lumpiness.expected, self._hidden_share.expected)

    def at(self, shards: int) -> Prediction:
        if not 1 <= shards <= MAX_SHARDS:
            raise ExplorerError(f"Shards must be from 1 to {MAX_SHARDS:,}; got {shards}.")
        loads = self.loads(shards)
        wall, machine = _totals(loads)
        wall_spread = machine_spread = self._noise
        for ends in self._extremes(shards):
            walls, machines = zip(*map(_totals, ends), strict=True)
            wall_spread += Spread.between(wall, *walls)
            machine_spread += Spread.between(machine, *machines)
        if shards > 1 and self.may_split and not self.can_split:
            # With no tests to divide, each shard does it all.
            most_wall, most_machine = _totals(self.loads(shards, hidden_share=1.0))
            wall_spread = _reaching(wall_spread, wall, most_wall)
            machine_spread = _reaching(machine_spread, machine, most_machine)
        if self._guessed_deal(shards):  # the slowest may have none of the dropped tests
            wall_spread = _reaching(wall_spread, wall, self.anchor.wall_seconds * self.there.pace)
        return Prediction(
            self.today.step,
            self.today.queue,
            self.queue,
            loads,
            wall_spread.around(wall),
            machine_spread.around(machine),
            weakest(self._basis(shards), *(each.basis for each in self._cached.values())),
            self._assumptions(shards),
            self.phases,
            self.change,
            self.planner,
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

    def _new_phases(self) -> tuple[Phase, ...]:
        """The anchor's phases on this queue, with the times that the change gives them."""
        given, phases = self._given_times, []
        for phase, factor in zip(self._old_phases, self.there.factors, strict=True):
            if phase.role == "splits" and self.workers and self.there.is_resized:
                factor = 1.0  # the workers decide how many cores the tests use
            if not (phase.in_setup and SETUP in given):
                phases.append(replace(phase, seconds=given.get(phase.name, phase.seconds * factor)))
        return tuple(phases)

    def _phase(self, name: str) -> str:
        return SETUP if name.casefold() == SETUP else named(name, self._old_phases, self.today.step)

    @cached_property
    def _noise(self) -> Spread:
        """Between runs. A phase that is given a time no longer varies with hits and misses."""
        anchor, given = self.anchor, self._given_times
        if not given or anchor is not self.today:
            return self.there.noise
        walls = tuple(
            run.wall_seconds
            + sum(given[name] - old for name, old, _ in run.phases if name in given)
            for run in anchor.runs
        )
        steadied = replace(anchor, recent_walls=walls, shard_seconds=(median(walls),))
        return self._model.spread(steadied)

    def _find_hidden_share(self) -> Estimate:
        """Of the unsharded tests, what each shard pays again: start-up, compiling, fixtures."""
        prior = self._priors.hidden_share
        if self.planner or not self.may_split:
            return Estimate(0.0, 0.0, 0.0)
        if self.change.splitter in ("even", NO_SPLITTER):
            prior = Estimate(0.0, 0.0, 0.0)
        less, more = _doubt_in_fixed_shares(self.phases, self.anchor.shards)
        # A name that speaks of no tests moves it to the end of its range.
        expected = prior.expected if self.can_split else prior.high
        return Estimate(expected, prior.low + less, max(prior.high, more))

    @cached_property
    def _sums(self) -> tuple[PhaseSums, ...]:
        """The phases that repeat and those that split: in the anchor, and then after the change."""
        sides = self._old_phases, self.phases
        return tuple(sums(phases, role) for phases in sides for role in ("repeats", "splits"))

    def loads(self, shards: int, **varied: float) -> Loads:
        """The shards' jobs, with any `Inputs` that are not to be as expected."""
        inputs, there, anchor = self._expected._replace(**varied), self.there, self.anchor
        old_repeats, old_splits, repeats, splits = self._sums
        in_setup = old_repeats.in_setup + old_splits.in_setup
        after_setup = old_repeats.after_setup + old_splits.after_setup
        # What is taken off the setup or added to it comes out of the rest of the job.
        setup_by = 1.0 if in_setup else inputs.setup
        paid = min(there.anchor.setup.seconds * setup_by, anchor.wall_seconds)
        stretch = anchor.work_seconds(paid) / anchor.shards / after_setup if after_setup else 1.0
        setup = there.setup.seconds * setup_by if there.speed else paid
        setup = self._given_times.get(SETUP, max(0.0, setup - in_setup))
        setup += repeats.in_setup * (inputs.speed if there.is_resized else 1.0)
        if there.speed and there.speed.is_unknown:  # then nothing is known of the setup's either
            setup *= inputs.speed
        pace = stretch * inputs.speed
        whole = Load(setup, 0, splits.total * pace * anchor.shards, repeats.after_setup * pace)

        if self.keeps_split(shards) and not self.change.drop_tests:
            old_fixed = paid - old_splits.in_setup + old_repeats.after_setup * stretch
            loads = self._as_run(whole, old_fixed)
        elif self.planner:
            loads = self._by_timings(whole, shards, inputs, self.planner)
        else:
            loads = self._by_totals(whole, shards, inputs)
        if self.workers:
            return self._with_workers(self.workers, loads, inputs)
        if there.is_resized and self.planner:
            return _down_to_longest_test(loads, self.planner.longest_test_seconds)
        return loads

    # Three ways to divide `whole`, which is the step as one job.

    def _as_run(self, whole: Load, old_fixed_seconds: float) -> Loads:
        """As the anchor's jobs, each of which paid `old_fixed_seconds` and then ran tests."""
        anchor, loads = self.anchor, []
        old_tests = anchor.work_seconds(old_fixed_seconds)
        pace = whole.test_seconds / old_tests if old_tests else 0.0
        known = self.planner.shared_today if self.planner and anchor is self.today else ()
        for job, shared in zip_longest(anchor.shard_seconds, known, fillvalue=0.0):
            own = max(0.0, job - old_fixed_seconds) if self.may_split else 0.0
            part = (job - own) / old_fixed_seconds if old_fixed_seconds else 1.0
            shared = min(shared, own)
            setup, repeated = whole.setup_seconds * part, whole.repeated_seconds * part
            loads.append(Load(setup, shared * pace, (own - shared) * pace, repeated))
        return tuple(loads)

    def _by_timings(self, whole: Load, shards: int, inputs: Inputs, planner: Planner) -> Loads:
        fit = planner.fit
        setup_by = 1.0 if any(phase.is_recorded for phase in self._old_phases) else inputs.setup
        timed = fit.today.work_seconds(fit.setup.seconds * setup_by)
        scale = whole.test_seconds / timed if timed else 1.0
        saved = planner.dropped.setup_seconds
        repeated = max(0.0, whole.repeated_seconds - saved)
        setup = max(0.0, whole.setup_seconds - max(0.0, saved - whole.repeated_seconds))
        if self._stays_on_todays_shards(shards):
            parts = planner.as_it_runs()
        else:
            parts = _with_untimed(planner, shards, timed, inputs.lumpiness)
        return tuple(Load(setup, shared * scale, own * scale, repeated) for shared, own in parts)

    def _by_totals(self, whole: Load, shards: int, inputs: Inputs) -> Loads:
        today_count, share, tests = self.anchor.shards, inputs.hidden_share, whole.test_seconds
        hidden = tests * share / (1 + (today_count - 1) * share)  # each of today's shards pays it
        setup, repeated = whole.setup_seconds, whole.repeated_seconds + hidden
        tests -= hidden * today_count
        if self.change.splitter == NO_SPLITTER:
            return (Load(setup, 0, tests, repeated),) * shards
        slowest = imbalance.slowest_share(inputs.lumpiness, shards)
        if self.change.splitter != "even" and (count := self.today.test_count()):
            slowest = max(slowest, math.ceil(count / shards) / count)
        rest = Load(setup, 0, tests * (1 - slowest) / max(1, shards - 1), repeated)
        return (Load(setup, 0, tests * slowest, repeated),) + (rest,) * (shards - 1)

    def _stays_on_todays_shards(self, shards: int) -> bool:
        return shards == self.today.shards and not (self.change.shards or self.change.splitter)

    def _guessed_deal(self, shards: int) -> Dealt | None:
        """Which shard loses a dropped test decides the wall time, and the reports may not say."""
        is_asked = self.change.drop_tests and self._stays_on_todays_shards(shards)
        return self.planner.fit.guessed_deal if is_asked and self.planner else None

    def _with_workers(self, workers: Workers, loads: Loads, inputs: Inputs) -> Loads:
        """Workers load their shared fixtures side by side, and divide the tests."""
        if self.planner and self.planner.splitter != "even":
            stays = self._stays_on_todays_shards(len(loads))
            shares = self.planner.worker_shares(None if stays else len(loads), workers.used)
        else:
            shares = [self._untimed_workers(workers).expected] * len(loads)
        by = inputs.workers if workers.used > 1 else 1.0
        return tuple(
            load._replace(test_seconds=load.test_seconds * share * by)
            for load, share in zip(loads, shares, strict=True)
        )

    def _untimed_workers(self, workers: Workers) -> Estimate:
        """The tests' time, as a multiple of that with one worker."""
        gain, share = 1 - 1 / workers.used, self._priors.worker_share
        if self.change.splitter == "even":
            share = replace(share, expected=1.0, high=1.0)
        return Estimate(1 - gain * share.expected, 1 - gain * share.high, 1 - gain * share.low)

    def _basis(self, shards: int) -> Basis:
        there = self.there
        if self._guessed_deal(shards) or (self._failing and self._failing.is_slower):
            return "assumed"
        if there.speed:
            return weakest(there.speed.basis, there.setup.basis)
        if self.workers and self.workers.used > 1 and not self.planner:
            return "assumed"
        if not (self.keeps_split(shards) or shards == self.anchor.shards == 1):
            return "estimated" if self._knows_repeats else weakest("estimated", there.setup.basis)
        return "measured" if self._is_as_it_ran else "estimated"

    @property
    def _is_as_it_ran(self) -> bool:
        """Whether all but the number of shards is as in the anchor's runs."""
        is_changed = self.change.drop_tests or self._given_times or self.workers or self.there.speed
        return not is_changed and all(factor == 1 for factor in self.there.factors)

    def _assumptions(self, shards: int) -> Assumptions:
        there, splitter = self.there, self.change.splitter
        told = Assumptions(there.setup, there.speed, splitter, self.workers, there.less_memory)
        told = replace(told, failing=self._failing, dealt=self._guessed_deal(shards))
        if self.keeps_split(shards):
            return told
        if self.planner:
            return replace(told, splitter=self.planner.splitter, unit=self.planner.unit)
        if shards == 1 or splitter == NO_SPLITTER or not self.may_split:
            return told
        return replace(told, imbalance=self._imbalance)

    def _extremes(self, shards: int) -> Iterator[list[Loads]]:
        """The jobs at each end of the range of each uncertain input that bears on this count."""
        keeps_split = self.keeps_split(shards) and not self.change.drop_tests
        if keeps_split and self._is_as_it_ran:
            return
        ranges = {"setup": self.there.setup.spread.around(1)}
        if self.there.speed:
            ranges["speed"] = self.there.speed.spread.around(1)
        if self.workers:
            spread = _TIMED_WORKERS if self.planner else self._untimed_workers(self.workers).spread
            ranges["workers"] = spread.around(1)
        if not keeps_split:
            ranges |= {"lumpiness": self._imbalance.lumpiness, "hidden_share": self._hidden_share}
        for name, each in ranges.items():
            if each.low != each.high:
                yield [self.loads(shards, **{name: end}) for end in (each.low, each.high)]
        if cached := self._cached.items():
            best = tuple((name, each.time.low) for name, each in cached)
            worst = tuple((name, each.time.high) for name, each in cached)
            given = self.change.phase_times
            changes = (replace(self.change, phase_times=end + given) for end in (best, worst))
            curves = (ShardCurve(self._baseline, c, self.planner, self._book) for c in changes)
            yield [curve.loads(shards) for curve in curves]


def _for_change(baseline: Baseline, change: StepChange, planner: Planner | None) -> Baseline:
    """A splitter shows that it has tests, and timings that are used bring their setup."""
    roles = baseline.roles
    if change.splitter not in (None, NO_SPLITTER):
        roles = replace(roles, has_tests=True)
    setup = planner.fit.setup if planner and not baseline.has_phases else baseline.setup
    profile = baseline.profile
    profile = profile if setup is profile.setup else replace(profile, setup=setup)
    return Baseline(baseline.model, profile, setup, roles)


def _doubt_in_fixed_shares(phases: Sequence[Phase], shards: int) -> tuple[float, float]:
    """As a hidden share, where the step's own runs show what each of today's `shards` repeats."""
    shown = [(phase.seconds, phase.fixed_share) for phase in phases if phase.fixed_share]
    tests = sums(phases, "splits").total * shards
    if not tests:
        return 0.0, 0.0
    less = sum(seconds * (share.low - share.expected) for seconds, share in shown)
    more = sum(seconds * (share.high - share.expected) for seconds, share in shown)
    return less / (tests - (shards - 1) * less), more / (tests - (shards - 1) * more)


def _with_untimed(planner: Planner, shards: int, work: float, lumpiness: float) -> list[Part]:
    """Work that no report times splits as unevenly as that of a step with no timings."""
    fit, parts = planner.fit, planner.parts(shards)
    if not fit.untimed_seconds:
        return parts
    untimed = max(0.0, fit.untimed_seconds + work - fit.work_seconds)
    slowest = imbalance.slowest_share(lumpiness, shards)
    added = [untimed * (1 - slowest) / max(1, shards - 1)] * shards
    added[max(range(shards), key=lambda shard: sum(parts[shard]))] = untimed * slowest
    return [(shared, tests + more) for (shared, tests), more in zip(parts, added, strict=True)]


def _down_to_longest_test(loads: Loads, longest_seconds: float) -> Loads:
    """More cores do not shorten one test."""
    at = max(range(len(loads)), key=lambda index: loads[index].test_seconds)
    floored = loads[at]._replace(test_seconds=max(loads[at].test_seconds, longest_seconds))
    return (*loads[:at], floored, *loads[at + 1 :])


def _reaching(spread: Spread, expected: float, most: float) -> Spread:
    return Spread(spread.down, max(spread.up, log_ratio(most, expected)))


def _totals(loads: Loads) -> tuple[float, float]:
    seconds = [load.seconds for load in loads]
    return max(seconds), sum(seconds)
