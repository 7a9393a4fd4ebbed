"""What a forecast starts from: a month's traffic on today's pipeline, and what is known of it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from explorer.core.changes import Gate, StepChange
from explorer.core.durations import DAYS_A_MONTH
from explorer.model.fleet.demand import NO_DEMAND, Demand
from explorer.model.fleet.pools import Fleet
from explorer.model.forecast import queueing
from explorer.model.forecast.month import Month
from explorer.model.forecast.observed import Defined, Links, Recorded, observe
from explorer.model.forecast.reshaping import Reshaper
from explorer.model.forecast.runs import ABSENT, CANCELED, Runs, copied, no_jobs, within
from explorer.model.forecast.schedule import Scheduler
from explorer.model.forecast.skips import Skips
from explorer.model.forecast.today import as_today
from explorer.model.prices.billing import Bill
from explorer.model.step.predictor import Predictor

SAMPLE = 0.9  # a store with a smaller share of the builds cannot show how they follow each other
Files = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class History:
    pipeline: str
    today: Month
    observed: Month  # the same builds, before they became today's
    predictor: Predictor
    links: Links  # where the dependencies come from
    builds_per_day: float | None
    stored_share: float  # of the builds that the service counts; the rate has them all
    is_chosen: bool  # whether the builds stand for themselves, as they ran
    has_waits: bool  # whether waits are on record, and not only gaps before starts
    unknown_needs: tuple[str, ...]
    skips: Skips
    recent_changes: Sequence[Files] = ()  # of the default branch, for builds that tell none
    left_out: tuple[str, ...] = ()  # the steps that ran where the definition does not run them
    unnamed: tuple[str, ...] = ()  # those that it does not name, but may yet run
    predicted: tuple[StepChange | Gate, ...] = ()  # what it has that the builds do not show
    as_seen: Month | None = None  # today, but for the definition
    defined: Defined = Defined()  # noqa: RUF009 (frozen)

    @cached_property
    def reshaper(self) -> Reshaper:
        return Reshaper(self.today, self.predictor, self.is_chosen)

    @cached_property
    def others_monthly(self) -> dict[str, Bill]:
        """What other builds come to in a month, by queue."""
        jobs = self.today.others.started
        book, seconds = self.today.book, jobs.end - jobs.start
        by_queue = jobs.by_queue.items()
        return {q: book.bill(q, seconds[rows].tolist()) / jobs.months for q, rows in by_queue}

    @cached_property
    def peaks(self) -> dict[str, int]:
        """The most jobs seen at once on each queue, with those of other builds."""
        ran = _as_it_ran(self.observed)
        seen = queueing.demand_of(ran, ran.queues).followed_by(self.today.others).peaks()
        return dict.fromkeys(sorted(self.today.queues), 0) | seen

    def scale(self, builds_per_day: float | None = None) -> float | None:
        """What makes a month of the builds; None if nothing tells how often they come."""
        builds = self.today.builds
        if builds_per_day is not None:
            return builds_per_day * DAYS_A_MONTH / (float(builds.weight @ self.today.started) or 1)
        return self.builds_per_day * DAYS_A_MONTH / len(builds) if self.builds_per_day else None

    def under(self, defined: Defined) -> "History":
        """Without the runs that the definition would not have, unless that is all of them."""
        today, named = self.today, dict(defined.needs)
        own = np.any([today.has(step) for step in named], axis=0)
        skipped = {
            step: np.array([name in names for name in today.builds.name])
            for step, names in defined.absent
        }
        skipped |= dict.fromkeys(defined.gone, today.started)
        month, left_out = today, []
        for step, builds in skipped.items():
            # A step that never ran beside the definition's is another workflow's.
            if (today.has(step) & builds).any() and (today.has(step) & own).any():
                month = month.without([step], builds)
                left_out.append(step)
        if not month.started.any():
            return self
        month = month.since(today.runs)
        unnamed = tuple(step for step, runs in month.runs.items() if runs and step not in named)
        return replace(
            self, today=month, left_out=tuple(left_out), unnamed=unnamed, defined=defined
        )

    def timeout_seconds(self, runs: Runs) -> float | None:
        """The one that a change gave them, or else the definition's, or else the last on record.

        Some generators do not enforce a definition's, as jobs that pass after it show.
        """
        step, profile = runs.origin.step, self.reshaper.profile(runs)
        defined = self.written_timeout(runs)
        enforced = defined if defined and defined >= self.longest_pass_seconds(step) else None
        return runs.timeout or enforced or (profile.runs[-1].timeout_seconds if profile else None)

    def written_timeout(self, runs: Runs) -> float | None:
        return dict(self.defined.timeouts).get(runs.origin.step)

    def longest_pass_seconds(self, step: str) -> float:
        passes = (runs.last["seconds"][runs.passed] for runs in self.today.every([step]))
        return max((float(each.max(initial=0.0)) for each in passes), default=0.0)

    def filtered(self, step: str) -> set[str]:
        """The builds that today's path filter keeps the step out of, by name."""
        seen = self.today.builds.name[np.flatnonzero(self.skips.by_paths(step))]
        return {*seen, *dict(self.defined.filtered).get(step, ())}

    def having(self, steps: Collection[str], trigger: str | None = None) -> "History":
        """With exactly these steps in the trigger's builds, or in all if it has none."""
        month = self.today
        scope = month.builds.on(trigger)
        scope = scope if (scope & month.builds.complete).any() else month.builds.on(None)
        runs = {step: within(blocks, ~scope) for step, blocks in month.runs.items()}
        for step in filter(month.runs.get, steps):
            lacking = np.flatnonzero(scope & ~month.has(step))
            own = within(month.runs[step], scope) or month.runs[step]
            runs[step] = (*month.runs[step], *copied(own, lacking))
        return replace(self, today=month.with_runs(runs))

    def with_files(self, by_commit: Mapping[str, Files], recent: Sequence[Files]) -> "History":
        """With what a clone tells of the builds whose changed files are not on record."""
        builds = self.today.builds
        files = builds.files.copy()
        for row, commit in enumerate(builds.commit):
            files[row] = by_commit.get(commit) if files[row] is None else files[row]
        month = replace(self.today, builds=replace(builds, files=files))
        return replace(self, today=month, recent_changes=recent)


def learn(
    recorded: Recorded,
    predictor: Predictor,
    *,
    fleet: Fleet = Fleet(),  # noqa: B008 (frozen)
    others: Demand = NO_DEMAND,
    defined: Defined = Defined(),  # noqa: B008
    is_chosen: bool = False,
    builds_per_day: float | None = None,
    stored_share: float = 1.0,
) -> History:
    """Builds that are `chosen` stay as they ran. Otherwise they become today's."""
    observed, links = observe(recorded, defined, fleet)
    skips, timeouts = Skips(observed), recorded.jobs.changed_timeouts()
    month = _as_it_ran(observed) if is_chosen else as_today(observed, timeouts, skips)
    # The history's waits came from the pools that it shows, as their agents came and went.
    then = [pool for pool in fleet.pools if pool.is_learned]
    if not is_chosen:
        then = [replace(pool, agents=pool.past_agents) for pool in then]
    month = replace(month, fleet=Fleet(tuple(then)), others=others, scheduler=cache(Scheduler))
    return History(
        recorded.pipeline,
        replace(queueing.anchored(month), fleet=fleet, book=predictor.book),
        observed,
        predictor,
        links,
        None if builds_per_day is None else builds_per_day / stored_share,
        stored_share,
        is_chosen,
        has_waits=not np.isnan(recorded.jobs.wait).all(),
        unknown_needs=recorded.unknown_needs,
        skips=skips,
    )


def _as_it_ran(month: Month) -> Month:
    """With each cancelled job as short as it was, and without those that never started."""

    def ran(runs: Runs) -> Runs:
        jobs = runs.having(stop=np.inf).jobs
        jobs[(jobs["state"] == CANCELED) & (jobs["seconds"] == 0)] = no_jobs(())
        return replace(runs, jobs=jobs).take((jobs["state"] != ABSENT).any(axis=(1, 2)))

    return replace(month, runs=dict.fromkeys(month.runs, ())).adding(map(ran, month.every()))
