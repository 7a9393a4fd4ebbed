"""A step as it runs today, with its test timings held against its jobs: where predictions start."""

from dataclasses import dataclass, replace
from functools import cached_property

from explorer.core.estimate import Spread
from explorer.core.names import UNKNOWN_QUEUE
from explorer.model.splitting.suite import Suite
from explorer.model.step import setups
from explorer.model.step.counts import BY_COUNTS
from explorer.model.step.dealing import NOISE, Dealt, dealt_today, works_of
from explorer.model.step.history import Jobs, Run
from explorer.model.step.model import Model
from explorer.model.step.phases import Phase, Roles, phases_of, sums
from explorer.model.step.profile import Profile
from explorer.model.step.setups import Setup
from explorer.model.step.timings import Timings

USUAL_SETUP_SECONDS = 300
SURE_SETUP_SHARE = 0.25  # of a job: a larger gap may hide a command that has no report
ENOUGH = 0.5  # of the work: timings that explain less are not used unless asked for

_NO_SETUP = Setup(0.0, "assumed", "none is known: give it with --setup")


@dataclass(frozen=True, eq=False)
class Fit:
    """A suite whose times are those of today's queue, and add up to today's jobs."""

    timings: Timings
    today: Profile  # made from the tests alone, for a step that has no passed job
    setup: Setup
    shards: tuple[int, ...]  # each case's shard today, from 0
    has_jobs: bool = True
    untimed_seconds: float = 0.0  # work that is in the jobs and in no report
    scale: float = 1.0  # of the reported times
    overlapping: bool = False  # several workers run the tests at once
    borrowed_from: str | None = None  # the step whose timings these are, for its mirror
    guessed_deal: Dealt | None = None  # how `shards` came about, if no report names them

    @cached_property
    def suite(self) -> Suite:
        return self.timings.suite.scaled(self.scale)

    @property
    def work_seconds(self) -> float:
        return self.today.work_seconds(self.setup.seconds)

    @property
    def coverage(self) -> float:
        return max(0.0, 1 - self.untimed_seconds / self.work_seconds) if self.work_seconds else 1.0

    @property
    def start_up_seconds(self) -> float:
        """A job's untimed work, if it is too little to be a command with no report."""
        seconds = self.untimed_seconds / self.today.shards
        is_small = self.coverage >= 3 / 4 and seconds <= USUAL_SETUP_SECONDS
        return seconds if is_small and self.gap is None else 0.0

    @property
    def gap(self) -> str | None:
        return self.timings.reports[0].gap(self.today.shards if self.has_jobs else None)

    @property
    def stands_for_step(self) -> bool:
        if self.borrowed_from:
            return False
        return not self.has_jobs or (self.gap is None and self.coverage >= ENOUGH)


@dataclass(frozen=True, eq=False)
class Baseline:
    """It is known by its jobs, its tests or both."""

    model: Model
    profile: Profile
    setup: Setup  # as given, else as test timings show, else the profile's
    roles: Roles = Roles()  # noqa: RUF009 (frozen)
    fit: Fit | None = None  # its test timings

    @staticmethod
    def of_tests(
        model: Model, step: str, timings: Timings, given: Setup | None, roles: Roles
    ) -> "Baseline":
        """A step that has no passed job."""
        report = timings.reports[0]
        setup = given or (_measured(timings) if timings.setups else _NO_SETUP)
        shards = timings.shards or (0,) * len(timings.suite.cases)
        works = sorted(works_of(timings.suite, shards), reverse=True)
        jobs = tuple(setup.seconds + work for work in works)
        run = Run(step, report.queue, report.build, 0, report.created_at, report.trunk, jobs)
        today = Profile(step, report.queue, (run,), jobs, setup, (run.wall_seconds,), (run,))
        fit = Fit(timings, today, setup, shards, has_jobs=False)
        return Baseline(model, today, setup, replace(roles, has_tests=True), fit)

    @property
    def has_phases(self) -> bool:
        return any(run.phases for run in self.profile.runs)

    @cached_property
    def phases(self) -> tuple[Phase, ...]:
        return phases_of(self.profile, self.setup, self.roles)

    @property
    def splitting_seconds(self) -> float:
        """The machine time that more shards would divide."""
        return sums(self.phases, "splits").total * self.profile.shards

    @property
    def repeated_seconds(self) -> float:
        """What every shard pays: the setup and the phases that repeat."""
        return (self.profile.machine_seconds - self.splitting_seconds) / self.profile.shards

    def with_timings(self, timings: Timings) -> "Baseline":
        if self.has_phases and len(timings.whole_commands) == len(timings.suite.cases):
            return self  # it times no test, and its commands are the phases again
        roles = replace(self.roles, has_tests=True, test_seconds=timings.reported_seconds)
        timed = replace(self, roles=roles)
        return timed._fitted_to_phases(timings) if self.has_phases else timed.fitted(timings)

    def fitted(self, timings: Timings) -> "Baseline":
        """With the tests held against the whole jobs, which may tell the setup."""
        given = self.setup if self.setup.is_given else None
        fit = _to_jobs(timings, self.model, self.profile, given)
        is_shown = fit.untimed_seconds and any(phase.is_partly_fixed for phase in self.phases)
        if is_shown and self.repeated_seconds > fit.setup.seconds:
            shown = Setup(self.repeated_seconds, "estimated", BY_COUNTS, Spread(0.1, 0.1))
            fit = _to_jobs(timings, self.model, self.profile, shown)
        return replace(self, fit=fit, setup=fit.setup if fit.stands_for_step else self.setup)

    def borrowing(self, original: Fit) -> "Baseline":
        """A mirror with no timings has the tests of its step, stretched to fill its own jobs."""
        ours, theirs = self.profile.work_seconds(self.setup.seconds), original.work_seconds
        factor = ours / theirs if theirs else 1.0
        shards, guess = dealt_today(original.timings, self.profile)
        fit = replace(
            original,
            today=self.profile,
            setup=self.setup,
            shards=shards,
            guessed_deal=guess,
            untimed_seconds=original.untimed_seconds * factor,
            scale=original.scale * factor,
            borrowed_from=original.today.step,
        )
        return replace(self, fit=fit)

    def _fitted_to_phases(self, timings: Timings) -> "Baseline":
        """With the tests held against the phases that split."""
        fit = _to_jobs(timings, self.model, self.profile, setups.measured(self.repeated_seconds))
        is_one_command = sum(phase.role == "splits" for phase in self.phases) == 1
        roles = self.roles
        if is_one_command and fit.start_up_seconds and not (roles.splits or roles.start_up_seconds):
            roles = replace(roles, start_up_seconds=fit.start_up_seconds)
            return replace(self, roles=roles)._fitted_to_phases(timings)
        return replace(self, fit=fit)


def _to_jobs(timings: Timings, model: Model, today: Profile, given: Setup | None) -> Fit:
    """What is setup, and what the tests leave unexplained."""
    report = timings.reports[0]
    shards, guess = dealt_today(timings, today)
    speed = _speed(model, today, report.queue)
    tested = sum(works_of(timings.suite, shards)) * speed
    # The run that the report came from shows best what the report leaves out.
    own = next((run for run in today.sound_runs if run.build == report.build), None)
    own = own if speed == 1 and own and own.shards == today.shards else None
    jobs = own or today
    is_as_reported = own and (today.shards == 1 or shards is timings.shards)
    reported = timings.reported_seconds if is_as_reported else tested
    setup = given or _setup(timings, model, today, jobs, reported)
    untimed = jobs.work_seconds(setup.seconds) - reported
    overlapping = reported > jobs.machine_seconds * (1 + NOISE) and speed == 1
    work = today.work_seconds(setup.seconds)
    untimed = min(work, untimed) if untimed > NOISE * jobs.work_seconds(setup.seconds) else 0.0
    scale = (work - untimed) / tested if tested else 1.0
    # The jobs' level lags behind a change to the list of tests, which the latest run shows at once.
    is_ahead = own is today.runs[-1] and abs(scale - 1) > NOISE and not overlapping
    if not tested:
        untimed = work
    elif is_ahead or abs(scale - 1) < 1e-9 or not scale:
        scale = 1.0
    return Fit(
        timings, today, setup, shards, True, untimed, scale * speed, overlapping, None, guess
    )


def _speed(model: Model, today: Profile, queue: str) -> float:
    """Test time on today's queue, as a multiple of that on `queue`."""
    if queue in (today.queue, UNKNOWN_QUEUE):
        return 1.0
    there = model.profiles.get(today.step, {}).get(queue)
    if there and not today.is_too_fast and there.own_work_seconds:
        return today.own_work_seconds / there.own_work_seconds
    return model.speed(queue, today.queue).factor


def _measured(timings: Timings) -> Setup:
    return setups.measured(sum(timings.setups.values()))


def _setup(timings: Timings, model: Model, today: Profile, jobs: Jobs, reported: float) -> Setup:
    """What was measured; else the gap between the jobs and their tests, if it can be all setup."""
    report, shortest = timings.reports[0], today.shard_seconds[-1]
    if "" in timings.setups and report.queue in (today.queue, UNKNOWN_QUEUE):
        return _measured(timings).at_most(shortest)
    job = jobs.machine_seconds / jobs.shards
    gap, known = job - reported / jobs.shards, model.queue_setups.get(today.queue)
    if known:
        is_credible = setups.is_near(gap, known.seconds)
    else:
        is_one_shard = jobs.shards > 1 and not timings.shards and reported <= jobs.wall_seconds
        is_whole = not (is_one_shard or report.gap(today.shards))
        is_credible = is_whole and gap <= max(job / 2, USUAL_SETUP_SECONDS)
    if today.setup.basis == "measured" or gap < -1e-6 or not is_credible:
        return today.setup
    setup = setups.from_gap(max(0.0, gap)).at_most(shortest)
    is_sure = known or gap <= job * SURE_SETUP_SHARE
    return setup if is_sure else replace(setup, basis="estimated", spread=Spread(1.0, 0.05))
