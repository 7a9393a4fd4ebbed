"""What a step takes today on one queue, apart from runs that are too fast to be true."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise, takewhile
from operator import attrgetter
from statistics import median

from explorer.model import series
from explorer.model.evidence import Priors
from explorer.model.step import naming, setups
from explorer.model.step.counts import BY_COUNTS, Counts, whole_job
from explorer.model.step.history import Failure, Jobs, Run
from explorer.model.step.setups import Setup

SETTLED_RUNS = 3  # this many too-fast or failed runs in a row are what the step now does
_LOOKED_AT = 90  # runs; further back, a change to the step would pass for one of trigger

# A run is too fast at:
MUCH_FASTER = 0.6  # of the usual work, along with
FAR_FEWER_TESTS = 0.5  # of the usual passed tests
COLLAPSED = 0.1  # of the usual work, whatever the tests
RECOVERIES = 3  # a step that is back to normal so often has a cache

Setups = Mapping[str, Setup]  # by queue


@dataclass(frozen=True)
class TooFast:
    """A run that passed but seems to have stopped testing, and the sound runs before it."""

    run: Run
    usual_seconds: float
    usual_passed: float | None
    lost_tests: bool  # otherwise it collapsed to about its setup time


@dataclass(frozen=True)
class Failing:
    """A step's runs since it last passed."""

    runs: int
    since_build: str
    timed_out: bool  # most of them
    wall_seconds: float  # their median
    is_slower: bool  # than its passes, which then no longer tell its time


@dataclass(frozen=True)
class Profile(Jobs):
    step: str
    queue: str
    runs: tuple[Run, ...]  # those behind the figures, oldest first
    shard_seconds: tuple[float, ...]  # slowest first
    setup: Setup
    recent_walls: tuple[float, ...]  # those behind the range, oldest first
    sound_runs: tuple[Run, ...]  # all that may be compared with another queue's
    too_fast: TooFast | None = None  # if the latest run was
    is_too_fast: bool = False  # the figures themselves come from too-fast runs
    # The median wall time on the default branch (True) and off it, where they differ.
    by_trigger: Mapping[bool, float] | None = None
    counts: Counts = Counts()  # noqa: RUF009 (frozen)

    @property
    def last_on_trunk(self) -> int | None:
        """The position of the latest build of the default branch that ran it."""
        return max((run.position for run in self.sound_runs + self.runs if run.trunk), default=None)

    @property
    def own_work_seconds(self) -> float:
        return self.work_seconds(self.setup.seconds)

    def test_count(self) -> float | None:
        """How many tests make up the step, if the reported ones account for its time."""
        counts = [run.tests_passed for run in self.runs if run.tests_passed]
        timed = [run.test_seconds for run in self.runs if run.test_seconds is not None]
        if counts and timed and median(timed) >= 0.8 * self.own_work_seconds:
            return counts[-1]
        return None


def profile_of(
    runs: Sequence[Run],
    queue_setup: Setup | None,
    priors: Priors,
    flags: Mapping[Run, TooFast],
    trunk: bool | None = None,
) -> Profile:
    """From one step's runs on one queue, oldest first.

    Where triggers differ, `trunk` picks one. With None, the time is that of the commoner trigger
    and the range covers both.
    """
    sound = [run for run in runs if run not in flags] if flags else list(runs)
    suspects = list(takewhile(flags.__contains__, reversed(runs)))[::-1] if flags else []
    is_too_fast = len(suspects) >= SETTLED_RUNS or not sound
    usable = _at_todays_count(suspects if is_too_fast else sound)

    by_trigger = _by_trigger(usable[-_LOOKED_AT:])
    if trunk is not None and by_trigger:
        usable = [run for run in usable if run.trunk == trunk]
    varied = typical = _since_shift(usable)
    if trunk is None and by_trigger:
        varied = usable[-series.LONGEST_WINDOW :]
        commoner = 2 * sum(run.trunk for run in varied) >= len(varied)
        typical = _since_shift([run for run in usable if run.trunk == commoner])

    half_life = series.half_life([run.created_at for run in typical])
    typical = typical[-series.window(half_life) :]
    ranks = zip(*(sorted(run.shard_seconds, reverse=True) for run in typical), strict=True)
    shard_seconds = tuple(
        sorted((series.weighted_median(each, half_life) for each in ranks), reverse=True)
    )
    setup = setups.of_step(typical, queue_setup, priors)
    if setup.basis != "measured" and any(run.phases for run in typical):
        setup = replace(setups.measured(0.0), source="its phases are listed instead")
    alike = [run for run in sound if run.trunk == typical[-1].trunk] if by_trigger else sound
    counts = Counts() if is_too_fast else Counts.of(alike, typical, priors)
    # Tests that grew with the count overstate what repeats, so a low figure need not be sure.
    if setup.basis != "measured" and (repeated := counts.repeated(whole_job)):
        most = repeated.seconds + (0.0 if setup.basis == "assumed" else repeated.error_seconds)
        if most < setup.seconds:
            setup = replace(setup, seconds=repeated.seconds, source=BY_COUNTS)
    return Profile(
        step=runs[-1].step,
        queue=runs[-1].queue,
        runs=tuple(typical),
        shard_seconds=shard_seconds,
        setup=setup.at_most(shard_seconds[-1]),
        recent_walls=tuple(run.wall_seconds for run in varied),
        sound_runs=tuple(sound),
        too_fast=flags.get(runs[-1]),
        is_too_fast=is_too_fast,
        by_trigger=by_trigger,
        counts=counts,
    )


def _by_trigger(runs: Sequence[Run]) -> dict[bool, float] | None:
    """None where pull requests and the default branch can be pooled."""
    trunk, others = (
        [run.wall_seconds for run in runs if run.trunk == side][-2 * series.WINDOW :]
        for side in (True, False)
    )
    return {True: median(trunk), False: median(others)} if series.differ(trunk, others) else None


def _at_todays_count(runs: Sequence[Run]) -> list[Run]:
    """The runs since the shard count last changed. A pull request's trial has not changed it."""
    on_trunk = [run for run in runs[-series.LONGEST_WINDOW :] if run.trunk]
    count = (on_trunk or runs)[-1].shards
    kept = []
    for run in reversed(runs):
        if run.shards == count:
            kept.append(run)
        elif run.trunk or not on_trunk:
            break
    return kept[::-1]


def _since_shift(runs: Sequence[Run]) -> Sequence[Run]:
    recent = runs[-series.LONGEST_WINDOW :]
    return recent[series.start_of_level([run.wall_seconds for run in recent]) :]


def failing(failures: Sequence[Failure], today: Profile) -> Failing | None:
    """None while a few changes of their own may explain them. `failures` are oldest first."""
    slow = series.SHIFT_FACTOR * max(today.recent_walls)
    # GitHub calls a timeout canceled. A run that was canceled sooner tells nothing.
    failures = [each for each in failures if each.state != "canceled" or each.wall_seconds > slow]
    changes = {each.build if each.trunk else each.branch or each.build for each in failures}
    if len(changes) < SETTLED_RUNS:
        return None
    latest = failures[-series.WINDOW :]
    wall = median(each.wall_seconds for each in latest)
    timed_out = 2 * sum(each.state == "timed_out" for each in latest) > len(latest)
    runs = len({each.build for each in failures})
    return Failing(runs, failures[0].build, timed_out, wall, wall > slow)


def too_fast_runs(queues: Mapping[str, Sequence[Run]], queue_setups: Setups) -> dict[Run, TooFast]:
    """Of one step's runs on all its queues, those that are no real speed-up."""
    runs = list(chain.from_iterable(queues.values()))
    if not _is_worth_a_look(runs, queue_setups):
        return {}
    found: dict[Run, TooFast] = {}
    sound: dict[str, list[Run]] = {queue: [] for queue in queues}
    last_count: dict[str, int] = {}
    latest: list[Run] = []  # the sound runs of the queue where it last had one
    for run in sorted(runs, key=attrgetter("position")):
        if run.tests_passed is not None:
            last_count[run.queue] = run.tests_passed
        # On a new queue there is only the old queue to compare with.
        usual = (sound[run.queue] or latest)[-series.WINDOW :]
        if usual and (flag := _compare(run, last_count.get(run.queue), usual, queue_setups)):
            found[run] = flag
        else:
            latest = sound[run.queue]
            latest.append(run)
    cached = {queue for queue, own in queues.items() if found and _has_cache_hits(own, found)}
    return {run: flag for run, flag in found.items() if flag.lost_tests or run.queue not in cached}


def _is_worth_a_look(runs: Sequence[Run], queue_setups: Setups) -> bool:
    """Most steps never lose tests or collapse, which is quick to tell."""
    counts = [run.tests_passed for run in runs if run.tests_passed is not None]
    if counts and min(counts) <= FAR_FEWER_TESTS * max(counts):
        return True
    most = COLLAPSED * max((run.machine_seconds for run in runs), default=0.0)
    return any(run.work_seconds(_setup_of(run, queue_setups)) <= most for run in runs)


def _has_cache_hits(runs: Sequence[Run], flagged: Mapping[Run, TooFast]) -> bool:
    """A step that runs no tests cannot have lost them, and one that keeps recovering has not."""
    if naming.kind_of_step(runs[0].step) in ("compile", "transfer", "other"):
        return not any(run.tests_passed for run in runs)
    recoveries = sum(one in flagged and other not in flagged for one, other in pairwise(runs))
    return recoveries >= RECOVERIES


def _setup_of(run: Run, queue_setups: Setups) -> float:
    return queue_setups[run.queue].seconds if run.queue in queue_setups else 0.0


def _compare(
    run: Run, passed: int | None, usual: Sequence[Run], queue_setups: Setups
) -> TooFast | None:
    """`passed` is the latest count on the run's queue: a blank one neither accuses nor clears."""
    setup, usual_setup = _setup_of(run, queue_setups), _setup_of(usual[0], queue_setups)
    work = run.work_seconds(setup)
    if work > MUCH_FASTER * usual[-1].machine_seconds:
        return None
    usual_work = median(other.work_seconds(usual_setup) for other in usual)
    # A step that was mostly setup all along moves as much with its setup alone.
    if usual_work < max(120.0, usual_setup) or work > MUCH_FASTER * usual_work:
        return None
    counts = [other.tests_passed for other in usual if other.tests_passed is not None]
    usual_passed = median(counts) if counts else None
    lost_tests = kept_tests = False
    if usual_passed and passed is not None:
        lost_tests = passed <= FAR_FEWER_TESTS * usual_passed
        kept_tests = run.tests_passed is not None and passed >= usual_passed
    near_setup = work / run.shards <= max(120.0, setup / 2)
    if lost_tests or (near_setup and work <= COLLAPSED * usual_work and not kept_tests):
        usual_seconds = median(other.machine_seconds for other in usual)
        return TooFast(run, usual_seconds, usual_passed, lost_tests)
    return None
