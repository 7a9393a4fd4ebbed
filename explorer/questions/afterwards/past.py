"""What really happened in some builds, measured as the forecast measures it."""

from datetime import datetime
from typing import NamedTuple

from explorer.core.scenario import Scenario
from explorer.model.arrays import Floats, Mask
from explorer.model.forecast.forecast import forecast
from explorer.model.forecast.month import Builds
from explorer.model.forecast.outcome import Outcome
from explorer.questions.forecasts import history_of
from explorer.questions.workspace import Workspace
from explorer.store import traffic


class Past(NamedTuple):
    """Some builds as they ran, with each one's wall time and machine time."""

    outcome: Outcome
    builds: Builds
    walls: Floats
    machine: Floats

    def complete(self, trigger: str | None) -> Mask:
        return self.builds.complete & self.builds.on(trigger) & (self.walls > 0)


def builds_between(
    space: Workspace,
    pipeline: str,
    since: datetime,
    until: datetime | None = None,
    branch: str | None = None,
) -> Past | None:
    """None if no job has finished in any."""
    choice = traffic.Choice(pipeline, branch=branch, until=until, since=since)
    listed = space.ask(traffic.listing, choice)
    if not listed.in_month.any():
        return None
    history = history_of(space, pipeline, branch=branch, since=since, until=until)
    outcome = forecast(history, Scenario()).before
    walls = outcome.month.draws().walls[0]
    return Past(outcome, outcome.month.builds, walls, outcome.spend.machine_seconds[0])
