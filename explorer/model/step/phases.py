"""The parts of a step's job, and which of them more shards would divide."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal, NamedTuple

from explorer.core.errors import ExplorerError, suggest
from explorer.core.groups import grouped
from explorer.model.series import WINDOW
from explorer.model.step import naming
from explorer.model.step.history import Run
from explorer.model.step.profile import Profile

Role = Literal["repeats", "splits"]

SETUP = "setup"
OTHER = "other"  # job time outside any named phase
START_UP = "start-up and collection"  # what the tests' phase takes beyond its timed tests
TESTS, JOB = "tests", "job"  # the one phase of a step that has none on record

_LONG_ENOUGH_SECONDS = 20  # a shorter phase's times are mostly noise
AS_GIVEN = "as given"
_NO_TESTS = "by its name it may run no tests"


@dataclass(frozen=True)
class Phase:
    name: str
    seconds: float  # in the mean job
    role: Role
    reason: str  # for its role, in words
    in_setup: bool = False  # a part of the job's setup, as an install is
    is_recorded: bool = True
    is_doubtful: bool = False  # it splits only if it runs tests, and nothing says that it does


@dataclass(frozen=True)
class Roles:
    """What is told of a step's phases, apart from its runs."""

    repeats: tuple[str, ...] = ()
    splits: tuple[str, ...] = ()
    has_tests: bool = False  # the user has named a splitter or a setup, or there are test timings
    test_seconds: float | None = None  # of all its timed tests
    start_up_seconds: float = 0.0  # in each job, before its first test


class PhaseSums(NamedTuple):
    """A job's seconds in the phases of one role."""

    in_setup: float
    after_setup: float
    total: float


def sums(phases: Sequence[Phase], role: Role) -> PhaseSums:
    in_setup = sum(phase.seconds for phase in phases if phase.role == role and phase.in_setup)
    total = sum(phase.seconds for phase in phases if phase.role == role)
    return PhaseSums(in_setup, total - in_setup, total)


def phases_of(profile: Profile, setup_seconds: float, roles: Roles) -> tuple[Phase, ...]:
    """Those marked `in_setup` lie within the setup. The others add up to the rest of the job."""
    work = profile.work_seconds(setup_seconds) / profile.shards
    recorded = typical_phases(profile.runs)
    has_tests = (
        roles.has_tests or profile.shards > 1 or any(run.tests_passed for run in profile.runs)
    )
    if not recorded:
        return _as_told([_whole(profile.step, work, has_tests)], roles, profile.step)

    phases = _within([phase for phase in recorded if phase.in_setup], setup_seconds)
    later = _within([phase for phase in recorded if not phase.in_setup], work)
    rest = work - sum(phase.seconds for phase in later)
    other = []
    if rest > 1e-6:
        other.append(Phase(OTHER, rest, "repeats", "outside any phase", is_recorded=False))
    if all(rest > phase.seconds for phase in later):
        later, other = later + other, []  # no gap between phases, but work that may be the tests
    phases += _with_start_up(_with_roles(later, profile, roles, has_tests), roles.start_up_seconds)
    phases += other
    return _as_told(phases, roles, profile.step)


def typical_phases(runs: Sequence[Run]) -> list[Phase]:
    """The median of each phase that at least half of the runs with phases have."""
    with_phases = [run for run in runs if run.phases]
    with_phases.sort(key=lambda run: (-len(run.phases), -run.position))  # for the phases' order
    every = (phase for run in with_phases for phase in run.phases)
    times = grouped(((name, in_setup), seconds) for name, seconds, in_setup in every)
    return [
        Phase(name, median(seconds), "repeats", "by its name", in_setup)
        for (name, in_setup), seconds in times.items()
        if 2 * len(seconds) >= len(with_phases)
    ]


def _whole(step: str, seconds: float, has_tests: bool) -> Phase:
    if has_tests or naming.kind_of_step(step) in ("tests", "unknown"):
        return Phase(TESTS, seconds, "splits", "no phases are known", is_recorded=False)
    return Phase(JOB, seconds, "splits", _NO_TESTS, is_recorded=False, is_doubtful=True)


def _within(phases: list[Phase], most_seconds: float) -> list[Phase]:
    """Medians of the parts may add up to more than the median of the whole."""
    total = sum(phase.seconds for phase in phases)
    if total <= most_seconds:
        return phases
    return [replace(phase, seconds=phase.seconds * most_seconds / total) for phase in phases]


def _with_roles(
    phases: list[Phase], profile: Profile, roles: Roles, has_tests: bool
) -> list[Phase]:
    holds_tests = _holding_tests(phases, profile, roles.test_seconds)
    found, untelling = [], []
    for phase in phases:
        if role := _by_shard_counts(phase.name, profile):
            phase = replace(phase, role=role, reason="by its times at other shard counts")
        elif phase is holds_tests:
            phase = replace(phase, role="splits", reason="the timed tests lie in it")
        elif naming.kind_of_phase(phase.name) == "tests":
            phase = replace(phase, role="splits")
        elif naming.kind_of_phase(phase.name) == "unknown":
            untelling.append(phase)
        found.append(phase)
    if not untelling or any(phase.role == "splits" for phase in found):
        return found

    # A script's name may not say that it tests.
    longest, kind = max(untelling, key=lambda each: each.seconds), naming.kind_of_step(profile.step)
    is_whole_job = naming.is_whole_script(longest.name) and kind == "unknown"
    is_doubtful = not (has_tests or kind == "tests" or is_whole_job)
    reason = _NO_TESTS if is_doubtful else "the longest that may be the tests"
    guess = replace(longest, role="splits", reason=reason, is_doubtful=is_doubtful)
    found[found.index(longest)] = guess
    return found


def _with_start_up(phases: list[Phase], seconds: float) -> list[Phase]:
    found = []
    for phase in phases:
        if phase.role == "splits" and 0 < seconds < phase.seconds:
            found.append(Phase(START_UP, seconds, "repeats", "in no timed test"))
            phase = replace(phase, seconds=phase.seconds - seconds)
        found.append(phase)
    return found


def _holding_tests(
    phases: list[Phase], profile: Profile, test_seconds: float | None
) -> Phase | None:
    """The phase that is about as long as the timed tests, unless those named as tests are."""
    if test_seconds is None:
        test_seconds = median([run.test_seconds for run in profile.runs if run.test_seconds] or [0])
    if not test_seconds or any(naming.kind_of_phase(phase.name) == "tests" for phase in phases):
        return None
    per_job = test_seconds / profile.shards
    alike = [phase for phase in phases if 0.9 * per_job <= phase.seconds <= 1.5 * per_job]
    return min(alike, key=lambda phase: abs(phase.seconds - per_job), default=None)


def _by_shard_counts(name: str, profile: Profile) -> Role | None:
    """A phase splits if its time a job was nearer to the divided one than to the same."""
    runs = profile.sound_runs
    by_count = grouped((r.shards, time) for r in runs for each, time, _ in r.phases if each == name)
    if len(by_count) < 2:
        return None
    few, many = min(by_count), max(by_count)
    before, after = median(by_count[few][-WINDOW:]), median(by_count[many][-WINDOW:])
    if before < _LONG_ENOUGH_SECONDS:
        return None
    return "splits" if after < before * (1 + few / many) / 2 else "repeats"


def _as_told(phases: list[Phase], roles: Roles, step: str) -> tuple[Phase, ...]:
    repeating = [named(name, phases, step) for name in roles.repeats if name.casefold() != SETUP]
    told: dict[str, Role] = dict.fromkeys(repeating, "repeats")
    for name in (named(wanted, phases, step) for wanted in roles.splits):
        if name in repeating:
            raise ExplorerError(f'The phase "{name}" cannot both repeat and split. Keep one.')
        told[name] = "splits"
    return tuple(
        replace(phase, role=told[phase.name], reason=AS_GIVEN, is_doubtful=False)
        if phase.name in told
        else phase
        for phase in phases
    )


def named(wanted: str, phases: Collection[Phase], step: str) -> str:
    """The phase that a user means, in any letter case, with _ for a space or with phase_ before."""

    def plain(name: str) -> str:
        return " ".join(name.casefold().removeprefix("phase_").replace("_", " ").split())

    names = [phase.name for phase in phases]
    for name in sorted(names, key=lambda name: name != wanted):
        if plain(name) == plain(wanted):
            return name
    raise ExplorerError(f'"{step}" has no phase "{wanted}". {suggest(wanted, names)}')
