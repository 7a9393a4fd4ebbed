"""The forecast, fed from the store."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from explorer.core.changes import Gate
from explorer.core.durations import DAY, DAYS_A_MONTH
from explorer.core.errors import ExplorerError
from explorer.core.moments import from_epoch
from explorer.core.scenario import Scenario, with_settings
from explorer.model.arrays import Mask
from explorer.model.fleet.demand import NO_DEMAND, Demand, builds_per_day
from explorer.model.forecast.as_defined import as_defined
from explorer.model.forecast.forecast import Forecast, forecast
from explorer.model.forecast.history import History, learn
from explorer.model.forecast.month import Builds
from explorer.model.forecast.observed import Defined
from explorer.questions import pools, scenario_names
from explorer.questions.predictors import predictor_of
from explorer.questions.workspace import Workspace
from explorer.store import demand, synced, traffic

_LONGEST_BUILD = 2 * DAY


def forecast_of(space: Workspace, scenario: Scenario, defined: Defined | None = None) -> Forecast:
    scenario = resolved(space, scenario, defined)
    history = history_for(space, scenario, defined)
    key = "forecast", scenario, scenario.numbers, defined
    return space.remember(key, lambda: forecast(ready_for(space, history, scenario), scenario))


def with_options(
    scenario: Scenario, *, agents: Mapping[str, int] | None = None, **settings: Any
) -> Scenario:
    """The scenario, with what a call's keywords say in place of what it says itself."""
    if settings.get("build") is not None and (settings.get("branch") or settings.get("last")):
        raise ExplorerError(
            "Give one build, or a branch and how many of its last builds; not both."
        )
    for queue, count in (agents or {}).items():
        scenario = scenario.agents(queue, count)
    return with_settings(scenario, settings)


def resolved(space: Workspace, scenario: Scenario, defined: Defined | None = None) -> Scenario:
    """The scenario with its pipeline, and with each name as the store spells it."""
    scenario = scenario_names.with_pipeline(space, scenario)
    return scenario_names.spelled(space, scenario, history_for(space, scenario, defined).today)


def history_for(space: Workspace, scenario: Scenario, defined: Defined | None) -> History:
    which = {"build": scenario.build, "branch": scenario.branch, "last": scenario.last}
    return history_of(space, str(scenario.pipeline), defined, **which)


def history_of(
    space: Workspace, pipeline: str, defined: Defined | None = None, **which: Any
) -> History:
    """Of the latest month, or of the builds that `which` names as a `traffic.Choice` does."""
    choice = traffic.Choice(pipeline, **which)
    links = Defined(defined.needs, defined.caps) if defined else Defined()
    seen = space.remember(("history", choice, links), lambda: _load(space, choice, links))
    if defined is None:
        return seen
    return space.remember(("as defined", choice, defined), lambda: as_defined(seen, defined))


def _load(space: Workspace, choice: traffic.Choice, links: Defined) -> History:
    pipeline, until = choice.pipeline, choice.until
    listed = space.ask(traffic.listing, choice)
    chosen = _chosen(listed, choice)
    with space.store.read() as con:
        recorded = traffic.recorded(con, pipeline, listed, chosen)
    rate, share = _rate(space, pipeline, listed)
    builds = listed.builds.take(chosen)
    latest, jobs = np.fmax.reduce(builds.created), pools.demand_of(space, until)
    if len(jobs) and latest < jobs.span[0]:  # older builds met the pools of their own time
        until = from_epoch(latest + _LONGEST_BUILD)
    return learn(
        recorded,
        predictor_of(space, pipeline),
        fleet=pools.fleet_of(space, until),
        others=_others(space, pipeline, builds, until),
        defined=links,
        is_chosen=(choice.build, choice.last, choice.since) != (None, None, None),
        builds_per_day=rate,
        stored_share=share,
    )


def _rate(space: Workspace, pipeline: str, listed: traffic.Listing) -> tuple[float | None, float]:
    """The builds a day in the store, and their share of those that ran."""
    month = listed.builds.created[listed.in_month]
    has_older = len(month) < listed.is_wanted.sum()
    if not (rate := builds_per_day(month, has_older=has_older)):
        return None, 1.0
    last = np.nanmax(month)
    first = last - DAYS_A_MONTH * DAY if has_older else np.nanmin(month)
    return rate, space.ask(synced.stored_share, pipeline, from_epoch(first), from_epoch(last))


def _chosen(listed: traffic.Listing, choice: traffic.Choice) -> Mask:
    on = f' on branch "{choice.branch}"' if choice.branch else ""
    subject = f"Pipeline {choice.pipeline} has no build{on} with a"
    chosen = listed.in_month
    if choice.build is not None:
        chosen = listed.builds.name == choice.build
        subject = f"Build {choice.build} of {choice.pipeline} has no"
    elif choice.last or not chosen.any():
        whole = listed.is_wanted & listed.builds.complete
        chosen = whole if whole.any() else listed.is_wanted.copy()
        chosen[np.flatnonzero(chosen)[: -(choice.last or traffic.UNDATED_BUILDS)]] = False
    if not chosen.any():
        raise ExplorerError(f"{subject} finished job to replay.")
    return chosen


def _others(space: Workspace, pipeline: str, builds: Builds, until: datetime | None) -> Demand:
    """The jobs of all other builds that ran at about the same time."""
    dates = builds.created[~np.isnan(builds.created)]
    if not len(dates):
        return NO_DEMAND
    first, last = float(dates.min() - _LONGEST_BUILD), float(dates.max() + _LONGEST_BUILD)
    jobs = pools.demand_of(space, until).followed_by(space.ask(demand.untimed, first, last))
    is_own = (jobs.pipeline == pipeline) & np.isin(jobs.created, dates)
    return jobs.take(~is_own & (first <= jobs.created) & (jobs.created <= last))


def ready_for(
    space: Workspace, history: History, scenario: Scenario, clone: str | Path = "."
) -> History:
    """With the changed files, if the scenario filters by them."""
    if any(isinstance(c, Gate) and (c.paths or c.paths_ignore) for c in scenario.changes):
        return with_changed_files(space, history, clone)
    return history


def with_changed_files(space: Workspace, history: History, repository: str | Path = ".") -> History:
    """With what the git clone in `repository` tells of the builds whose files are not on record."""
    from explorer.definitions.clone import changes_in  # the definitions are slow to import
    from explorer.providers.reading import nearby

    builds = history.today.builds
    unknown = [c for c, files in zip(builds.commit, builds.files, strict=True) if files is None]
    if not unknown or space.is_synthetic(history.pipeline):
        return history
    branch = next((ref for ref in builds.ref[builds.trunk] if ref), None)
    changes = changes_in(Path(repository), set(filter(None, unknown)), branch)
    # A clone that has none of the commits, or no pipeline, is some other project's.
    is_ours = changes.by_commit or (not any(unknown) and nearby())
    return history.with_files(changes.by_commit, changes.recent if is_ours else ())
