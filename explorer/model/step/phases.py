"""The parts of a step's job, and which of them more shards would divide."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal, NamedTuple

from explorer.core.errors import ExplorerError, suggest
from explorer.core.estimate import Estimate, middle
from explorer.core.groups import grouped
from explorer.model.series import WINDOW
from explorer.model.step import naming
from explorer.model.step.counts import BY_COUNTS, Repeated, whole_job
from explorer.model.step.history import Run
from explorer.model.step.profile import Profile
from explorer.model.step.setups import Setup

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
    # Of one that splits, the share that every shard pays all the same, if its runs show that.
    fixed_share: Estimate | None = None

    @property
    def repeated_seconds(self) -> float:
        if self.role == "repeats":
            return self.seconds
        return self.seconds * self.fixed_share.expected if self.fixed_share else 0.0

    @property
    def is_partly_fixed(self) -> bool:
        return self.role == "splits" and self.repeated_seconds > 0

    def seconds_that(self, role: Role) -> float:
        return self.repeated_seconds if role == "repeats" else self.seconds - self.repeated_seconds


@dataclass(frozen=True)
class Roles:
    """What is told of a step's phases, apart from its runs."""

    repeats: tuple[str, ...] = ()
    splits: tuple[str, ...] = ()
    has_tests: bool = False  # the user has named a splitter or a setup, or there are test timings
    test_seconds: float | None = None  # of all its timed tests
    start_up_seconds: float = 0.0  # in each job, before its first test


class PhaseSums(NamedTuple):
    """A job's seconds that repeat, or those that split."""

    in_setup: float
    after_setup: float
    total: float


def sums(phases: Sequence[Phase], role: Role) -> PhaseSums:
    in_setup = sum(phase.seconds_that(role) for phase in phases if phase.in_setup)
    total = sum(phase.seconds_that(role) for phase in phases)
    return PhaseSums(in_setup, total - in_setup, total)


def phases_of(profile: Profile, setup: Setup, roles: Roles) -> tuple[Phase, ...]:
    """Those marked `in_setup` lie within the setup. The others add up to the rest of the job."""
    work = profile.work_seconds(setup.seconds) / profile.shards
    recorded = typical_phases(profile.runs)
    has_tests = (
        roles.has_tests or profile.shards > 1 or any(run.tests_passed for run in profile.runs)
    )
    if not recorded:
        whole = _by_whole_jobs(_whole(profile.step, work, has_tests), profile, setup, roles)
        return _as_told([whole], roles, profile.step)

    phases = _within([phase for phase in recorded if phase.in_setup], setup.seconds)
    later = _within([phase for phase in recorded if not phase.in_setup], work)
    rest = work - sum(phase.seconds for phase in later)
    other = []
    if rest > 1e-6:
        other.append(Phase(OTHER, rest, "repeats", "outside any phase", is_recorded=False))
    if all(rest > phase.seconds for phase in later):
        later, other = later + other, []  # no gap between phases, but work that may be the tests
    later = _with_start_up(_with_roles(later, profile, roles, has_tests), roles.start_up_seconds)
    if not setup.is_given:  # which says what repeats
        later = _with_fixed_shares(later, profile, roles)
    return _as_told([*phases, *later, *other], roles, profile.step)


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
    holds_tests = _holding_tests(phases, profile, _tested(profile, roles))
    by_counts = _roles_by_counts(phases, profile)
    found, untelling = [], []
    for phase in phases:
        if phase in by_counts:
            phase = replace(phase, role=by_counts[phase], reason=BY_COUNTS)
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


def _roles_by_counts(phases: list[Phase], profile: Profile) -> dict[Phase, Role]:
    """Tests that kept pace with the count seem to repeat. That takes more to show, unless another
    phase of the same jobs got shorter."""
    seen = {phase: role for phase in phases if (role := _by_shard_counts(phase.name, profile))}
    found = seen if "splits" in seen.values() else {}
    for phase in phases:
        if (repeated := _repeated(phase, profile)) and repeated.is_sure:
            found[phase] = "repeats" if repeated.is_all else "splits"
    return found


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


def _with_start_up(phases: list[Phase], seconds: float) -> list[Phase]:
    found = []
    for phase in phases:
        if phase.role == "splits" and 0 < seconds < phase.seconds:
            found.append(Phase(START_UP, seconds, "repeats", "in no timed test"))
            phase = replace(phase, seconds=phase.seconds - seconds)
        found.append(phase)
    return found


def _holding_tests(phases: list[Phase], profile: Profile, test_seconds: float) -> Phase | None:
    """The phase that is about as long as the timed tests, unless those named as tests are."""
    if not test_seconds or any(naming.kind_of_phase(phase.name) == "tests" for phase in phases):
        return None
    per_job = test_seconds / profile.shards
    alike = [phase for phase in phases if 0.9 * per_job <= phase.seconds <= 1.5 * per_job]
    return min(alike, key=lambda phase: abs(phase.seconds - per_job), default=None)


def _repeated(phase: Phase, profile: Profile) -> Repeated | None:
    def seconds_of(run: Run) -> float | None:
        times = {name: seconds for name, seconds, in_setup in run.phases if not in_setup}
        if phase.is_recorded or not times:
            return times.get(phase.name)
        return whole_job(run) - (run.setup_seconds or 0.0) - sum(times.values())

    is_long = phase.seconds * profile.shards >= _LONG_ENOUGH_SECONDS
    return profile.counts.repeated(seconds_of) if is_long else None


def _with_fixed_shares(phases: list[Phase], profile: Profile, roles: Roles) -> list[Phase]:
    room, found = _untimed(sums(phases, "splits").total, profile, roles), []
    for phase in phases:
        if phase.role == "splits" and (repeated := _repeated(phase, profile)):
            phase = _with_fixed_share(phase, repeated, room)
            room -= phase.repeated_seconds
        found.append(phase)
    return found


def _by_whole_jobs(whole: Phase, profile: Profile, setup: Setup, roles: Roles) -> Phase:
    """The one phase of a step that has none on record, with what repeats beyond the setup."""
    repeated = None if setup.is_given else profile.counts.repeated(whole_job)
    if repeated is None or not whole.seconds:
        return whole
    if repeated.is_all and (roles.has_tests or _tested(profile, roles)):
        return whole
    if repeated.is_all and repeated.is_sure:
        return replace(whole, role="repeats", reason=BY_COUNTS, is_doubtful=False)
    if repeated.is_sure or setup.source == BY_COUNTS:
        whole = replace(whole, reason=BY_COUNTS)
    whole = replace(whole, is_doubtful=whole.is_doubtful and repeated.is_all)
    beyond = repeated._replace(seconds=repeated.seconds - setup.seconds)
    return _with_fixed_share(whole, beyond, _untimed(whole.seconds, profile, roles))


def _tested(profile: Profile, roles: Roles) -> float:
    """The time of all its tests, by their timings or else as its jobs report it."""
    return roles.test_seconds or middle(run.test_seconds for run in profile.runs) or 0.0


def _untimed(seconds: float, profile: Profile, roles: Roles) -> float:
    """Of a job's `seconds`, those outside its timed tests, whose own times tell what repeats."""
    tested = _tested(profile, roles)
    is_side_by_side = tested > profile.machine_seconds
    return seconds if is_side_by_side else max(0.0, seconds - tested / profile.shards)


def _with_fixed_share(phase: Phase, repeated: Repeated, most_seconds: float) -> Phase:
    seen, error = max(0.0, repeated.seconds), repeated.error_seconds
    ends = (seen, max(0.0, seen - error), seen + error) if repeated.is_sure else (0.0, 0.0, seen)
    shares = (min(each, most_seconds, phase.seconds) / phase.seconds for each in ends)
    return replace(phase, fixed_share=Estimate(*shares))


def _as_told(phases: list[Phase], roles: Roles, step: str) -> tuple[Phase, ...]:
    repeating = [named(name, phases, step) for name in roles.repeats if name.casefold() != SETUP]
    told: dict[str, Role] = dict.fromkeys(repeating, "repeats")
    for name in (named(wanted, phases, step) for wanted in roles.splits):
        if name in repeating:
            raise ExplorerError(f'The phase "{name}" cannot both repeat and split. Keep one.')
        told[name] = "splits"
    return tuple(
        replace(phase, role=told[phase.name], reason=AS_GIVEN, is_doubtful=False, fixed_share=None)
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
