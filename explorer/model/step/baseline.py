"""A step as it runs today: where every prediction starts."""

from dataclasses import dataclass, replace
from functools import cached_property

from explorer.model.step import setups
from explorer.model.step.fit import Fit, to_jobs
from explorer.model.step.model import Model
from explorer.model.step.phases import Phase, Roles, phases_of, sums
from explorer.model.step.profile import Profile
from explorer.model.step.timings import Timings


@dataclass(frozen=True, eq=False)
class Baseline:
    """It is known by its jobs, its tests or both."""

    model: Model
    profile: Profile
    setup: setups.Setup  # as given, else as test timings show, else the profile's
    roles: Roles = Roles()  # noqa: RUF009 (frozen)
    fit: Fit | None = None  # its test timings

    @property
    def has_phases(self) -> bool:
        return any(run.phases for run in self.profile.runs)

    @cached_property
    def phases(self) -> tuple[Phase, ...]:
        return phases_of(self.profile, self.setup.seconds, self.roles)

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
        fit = to_jobs(timings, self.model, self.profile, given)
        return replace(self, fit=fit, setup=fit.setup if fit.stands_for_step else self.setup)

    def _fitted_to_phases(self, timings: Timings) -> "Baseline":
        """With the tests held against the phases that split."""
        fit = to_jobs(timings, self.model, self.profile, setups.measured(self.repeated_seconds))
        is_one_command = sum(phase.role == "splits" for phase in self.phases) == 1
        roles = self.roles
        if is_one_command and fit.start_up_seconds and not (roles.splits or roles.start_up_seconds):
            roles = replace(roles, start_up_seconds=fit.start_up_seconds)
            return replace(self, roles=roles)._fitted_to_phases(timings)
        return replace(self, fit=fit)
