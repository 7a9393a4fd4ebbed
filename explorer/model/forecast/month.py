"""A month of one pipeline: its traffic, and what each build runs."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple

import numpy as np

from explorer.core.errors import ExplorerError
from explorer.core.groups import OnDemand, grouped
from explorer.model.arrays import Columns, Floats, Mask, Names
from explorer.model.fleet.demand import NO_DEMAND, Demand
from explorer.model.fleet.pools import Fleet
from explorer.model.forecast.runs import Jobs, Needs, Runs, RunsByStep, presence, within
from explorer.model.forecast.schedule import Schedule, Scheduler, Spans, Stops
from explorer.model.prices.prices import PriceBook

EVENT_OF = {"merge_queue": "merge_group", "nightly": "schedule"}
_WAITS = "wait", "queued", "simulated", "untold"
_FAR_APART = 1e7  # seconds between builds that have no date, so that they never meet


@dataclass(frozen=True, eq=False)
class Builds(Columns):
    """The traffic: a row a build, the oldest first."""

    name: Names
    created: Floats  # seconds since the epoch; NaN where unknown, as in `draft`
    trigger: Names
    trunk: Mask
    ref: Names  # its pull request or its branch; blank where unknown, as is `commit`
    commit: Names
    draft: Floats  # 1 or 0
    files: Names  # a tuple of those that changed, or None
    finished: Mask
    complete: Mask  # it finished, was not cut short, and ran most of the usual steps
    stop: Floats  # when it was cancelled, from its creation; infinite if never
    weight: Floats  # how many builds it stands for

    @classmethod
    def made_up(cls, names: Sequence[str], trigger: str, **columns: object) -> "Builds":
        """Complete builds of the default branch, of which nothing else is known."""
        usual = {"created": np.nan, "trunk": True, "draft": np.nan, "stop": np.inf, "weight": 1.0}
        figures = {"finished": True, "complete": True, **usual, **columns}
        texts = {"name": names, "trigger": trigger, "ref": "", "commit": "", "files": None}
        return cls(
            **{column: np.full(len(names), value) for column, value in figures.items()},
            **{column: np.full(len(names), value, object) for column, value in texts.items()},
        )

    def on(self, trigger: str | None) -> Mask:
        """The builds of an event, or the pushes to the "default_branch" or an "other_branch"."""
        if trigger is None:
            return np.ones(len(self), bool)
        if trigger in ("default_branch", "other_branch"):
            return self.on("push") & (self.trunk == (trigger == "default_branch"))
        return np.asarray(self.trigger == EVENT_OF.get(trigger, trigger))

    @cached_property
    def by_trigger(self) -> dict[str, Mask]:
        return {trigger: self.on(trigger) for trigger in sorted(set(self.trigger))}

    @cached_property
    def kinds(self) -> list[Mask]:
        """Each trigger's builds on the default branch, and those off it."""
        sides = self.trunk, ~self.trunk
        kinds = (own & side for own in self.by_trigger.values() for side in sides)
        return [kind for kind in kinds if kind.any()]

    @property
    def whole(self) -> Mask:
        """Those that ran their usual steps, or would have but for being cancelled."""
        return self.complete | np.isfinite(self.stop)

    @cached_property
    def moments(self) -> Floats:
        """When each was created, with a made-up moment for one that has no date."""
        return np.where(np.isnan(self.created), -_FAR_APART * np.arange(len(self)), self.created)

    @cached_property
    def duplicates(self) -> Mask:
        """The pushes, off the default branch, whose commit a pull request builds too."""
        commits = set(self.commit[self.on("pull_request")]) - {""}
        return self.on("other_branch") & np.array([each in commits for each in self.commit], bool)

    @property
    def lone_pushes(self) -> int:
        """How many pushes off the default branch are known to be no duplicates."""
        return int((self.on("other_branch") & (self.commit != "") & ~self.duplicates).sum())

    def standing_for(self, few: Mask, month: Mask) -> "Builds":
        """With weights by which a `few` of the month's builds each stand for its own trigger's."""
        had, has = Counter(self.trigger[month]), Counter(self.trigger[few])
        weights = [had[on] * has.total() / ((has[on] or 1) * had.total()) for on in self.trigger]
        return replace(self, weight=np.array(weights))

    def until_superseded(self, started: Mask) -> Floats:
        """How long after each the next of the `started` ones came, for its trigger and its ref."""
        seconds = np.full(len(self), np.inf)
        latest: dict[tuple[str, str], int] = {}
        for row in np.flatnonzero(started & (self.ref != "") & ~np.isnan(self.created)).tolist():
            key = self.trigger[row], self.ref[row]
            if key in latest:
                seconds[latest[key]] = self.created[row] - self.created[latest[key]]
            latest[key] = row
        return seconds


class Cap(NamedTuple):
    """At most so many jobs of these steps run at once in a build."""

    steps: tuple[str, ...]
    most: int


class NotPriced(NamedTuple):
    """An edit whose effect cannot be told."""

    step: str | None
    edit: str
    why: str
    at_most_usd_per_month: float | None = None  # what it could save, where history bounds that


class Remark(NamedTuple):
    """Something that a change came across: `cases` of `of` builds or jobs."""

    kind: Literal["missed_failures", "no_match", "guessed", "already_so", "new_builds"]
    step: str | None
    cases: int = 0
    of: int = 0
    detail: str = ""


@dataclass(frozen=True, eq=False)
class Month:
    builds: Builds
    runs: RunsByStep
    needs: Needs  # each step after those that it needs. One with no run passes its needs on
    former: RunsByStep = field(default_factory=dict)  # of the steps that have gone, while they ran
    book: PriceBook = field(default_factory=PriceBook)
    fleet: Fleet = field(default_factory=Fleet)
    others: Demand = NO_DEMAND  # the jobs of other builds, which compete for agents
    caps: tuple[Cap, ...] = ()
    # The builds in which a newer commit cancels a step, or with None all of them.
    cancels: Mapping[str | None, Mask] = field(default_factory=dict)
    traffic: float = 1.0
    retired: frozenset[str] = frozenset()  # queues, whose own machines need no longer be paid for
    remarks: tuple[Remark, ...] = ()
    not_priced: tuple[NotPriced, ...] = ()
    anchor: Hashable = None  # all that its jobs' simulated waits depended on
    # Shared by the months that are made from it, so that each works out only what differs.
    scheduler: Callable[[int, int], Scheduler] = field(default_factory=lambda: cache(Scheduler))

    def every(self, steps: Iterable[str] | None = None) -> Iterator[Runs]:
        wanted = self.runs if steps is None else steps
        return (runs for step in wanted for runs in self.runs.get(step, ()))

    @cached_property
    def queues(self) -> set[str]:
        return {runs.queue for runs in self.every()}

    def on(self, queue: str) -> list[Runs]:
        return [runs for runs in self.every() if runs.queue == queue]

    def has(self, step: str | None) -> Mask:
        """The builds that run the step, or with None any step."""
        if step is None:
            return self.started
        return presence(self.runs.get(step, ()), len(self.builds))

    def failures(self, steps: Iterable[str]) -> Mask:
        """The builds in which any of these steps failed."""
        return presence((runs.take(runs.failed) for runs in self.every(steps)), len(self.builds))

    @cached_property
    def started(self) -> Mask:
        return presence(self.every(), len(self.builds))

    @cached_property
    def stops(self) -> Stops:
        stops: dict[str | None, Floats] = {None: self.builds.stop}
        for step in sorted(self.cancels, key=lambda step: step is not None):
            newer = self.builds.until_superseded(self.has(step))
            stops[step] = np.where(self.cancels[step], np.minimum(stops[None], newer), stops[None])
        return {step: seconds.tobytes() for step, seconds in stops.items()}

    @cached_property
    def schedule(self) -> Schedule:
        return self.scheduler(len(self.builds), 1).schedule(self.needs, self.runs, self.stops)

    def draws(self, rounds: int = 1) -> Spans:
        """Its steps if no person steps in, with the errors of predictions drawn so many times."""
        return self.scheduler(len(self.builds), rounds).draws(self.needs, self.runs)

    def with_runs(self, runs: Mapping[str, Sequence[Runs]]) -> "Month":
        return replace(self, runs={**self.runs, **{step: tuple(r) for step, r in runs.items()}})

    def adding(self, blocks: Iterable[Runs]) -> "Month":
        new = grouped((runs.step, runs) for runs in blocks if len(runs))
        return self.with_runs({step: (*self.every([step]), *new[step]) for step in new})

    def without(self, steps: Iterable[str], builds: Mask) -> "Month":
        return self.with_runs({step: within(self.every([step]), ~builds) for step in steps})

    def since(self, earlier: RunsByStep) -> "Month":
        """Remembering the steps that had those runs, and now have none."""
        gone = {step: blocks for step, blocks in earlier.items() if blocks and not self.runs[step]}
        return replace(self, former={**self.former, **gone})

    def with_needs(self, needs: Needs) -> "Month":
        return replace(self, needs=in_order({**self.needs, **needs}))

    def remarking(self, *remarks: Remark) -> "Month":
        return replace(self, remarks=(*self.remarks, *remarks))

    def unpriced(self, step: str | None, edit: str, why: str, most: float | None = 0.0) -> "Month":
        return replace(self, not_priced=(*self.not_priced, NotPriced(step, edit, why, most)))

    def upstream(self, steps: Iterable[str]) -> set[str]:
        """These steps, and all that they wait for."""
        found = set(steps)
        for step in reversed(list(self.needs)):
            if step in found:
                found.update(self.needs[step])
        return found

    def moved(self, runs: Runs, queue: str) -> Runs:
        """The runs on another queue, where they wait as its jobs did in the same build."""
        moved = replace(runs, queue=queue)
        if (usual := self._usual_waits.get(queue)) is None:
            own, pool = runs.jobs["wait"] - runs.jobs["queued"], self.fleet.pool_of(runs.queue)
            own = own if pool.is_elastic else np.minimum(own, pool.startup_seconds)
            startup = self.fleet.pool_of(queue).startup_seconds or own
            return moved.having(wait=startup, queued=0.0, simulated=0.0)
        like = usual[np.minimum(runs.builds, len(usual) - 1), None, None]
        return moved.having(**{name: like[name] for name in _WAITS})

    @cached_property
    def _usual_waits(self) -> Mapping[str, Jobs]:
        return OnDemand(self.queues, self._median_jobs)

    def _median_jobs(self, queue: str) -> Jobs:
        """The job with the median wait on the queue: of each build, and last of the month."""
        blocks = self.on(queue)
        builds = np.concatenate([runs.builds[runs.present.nonzero()[0]] for runs in blocks])
        jobs = np.concatenate([runs.jobs[runs.present] for runs in blocks])
        usual = np.full(len(self.builds) + 1, np.argsort(jobs["wait"])[len(jobs) // 2])
        order = np.lexsort((jobs["wait"], builds))
        there, first, counts = np.unique(builds[order], return_index=True, return_counts=True)
        usual[there] = order[first + counts // 2]
        return jobs[usual]


def in_order(needs: Needs) -> dict[str, tuple[str, ...]]:
    """Each step after those that it needs. A need that is no step is passed over."""
    known = {step: tuple(n for n in its if n in needs) for step, its in needs.items()}
    try:
        return {step: known[step] for step in TopologicalSorter(known).static_order()}
    except CycleError as error:
        names = [f'"{step}"' for step in reversed(error.args[1])]
        shown = names if len(names) <= 8 else [*names[:6], "...", names[-1]]
        raise ExplorerError(f"There is a dependency cycle: {' needs '.join(shown)}.") from None
