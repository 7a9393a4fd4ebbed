"""The one owner of a build's and a month's before and after."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, reduce
from threading import Lock
from typing import Literal, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from cachetools import cached

from explorer.core.changes import Change, Gate, Merge, Retirement, StepChange
from explorer.core.durations import DAYS_A_MONTH
from explorer.core.errors import ExplorerError
from explorer.core.estimate import Basis, Estimate, weakest
from explorer.core.scenario import Scenario
from explorer.model.arrays import Floats, Indexes
from explorer.model.forecast import ranges
from explorer.model.forecast.as_defined import less_undone
from explorer.model.forecast.edits import Editor, Entry, Limit, Repricing, Traffic, applied
from explorer.model.forecast.history import History
from explorer.model.forecast.month import Month, NotPriced, Remark
from explorer.model.forecast.outcome import Outcome
from explorer.model.forecast.queueing import settled
from explorer.model.forecast.runs import PASSED, Runs, within
from explorer.model.step.prediction import Prediction

_RESAMPLES, _PICKS = 40, 10_000  # many builds leave little to chance, and need fewer
_KEPT_TRIALS = 32


class Difference(NamedTuple):
    """After less before, for the typical build and the month. Dollars are those of priced queues.

    A range covers how wrong the steps' predictions may be, and which builds happened to come. A
    median can jump a gap between builds, so the wall time's spans both these builds' and others'.
    """

    wall: Estimate
    machine: Estimate
    cost: Estimate | None
    cost_per_month: Estimate | None


class Overrun(NamedTuple):
    """A changed step that would or may pass its timeout."""

    step: str
    # The change makes it longer, or gives it the timeout; or else it runs past that today too.
    cause: Literal["longer", "timeout", "today"]
    timeout_seconds: float
    wall_seconds: float
    jobs: int  # of the `passes`, those that would take longer. If none, the top of its range does
    passes: int


@dataclass(frozen=True, eq=False)
class Effect:
    """One entry, on top of those before it."""

    entry: Entry
    before: Outcome
    after: Outcome

    @property
    def wall_change_seconds(self) -> float:
        return round(self.after.wall_seconds - self.before.wall_seconds, 6)

    @cached_property
    def steps(self) -> list[str]:
        """Those whose runs it alters."""
        old, new = self.before.edited.runs, self.after.edited.runs
        return [step for step, blocks in new.items() if set(blocks) != set(old.get(step, ()))]

    @property
    def is_so_already(self) -> bool:
        """Whether it names only the queue or the shard count that its step has today."""
        entry = self.entry
        if not isinstance(entry, StepChange) or self.steps:
            return False
        has_run = (self.before.month.has(entry.step) & self.before.month.builds.on(entry.on)).any()
        return bool(has_run) and entry.settings().keys() <= {"queue", "shards"}

    @property
    def is_priced(self) -> bool:
        """Whether it meets a priced queue."""
        steps = self.steps or ([self.entry.step] if isinstance(self.entry, StepChange) else [])
        queues = {r.queue for side in (self.before, self.after) for r in side.month.every(steps)}
        if isinstance(self.entry, Limit | Repricing):
            queues = {self.entry.queue}
        return any(map(self.after.month.book.is_priced, queues or self.after.bills))

    @property
    def basis(self) -> Basis:
        entry = self.entry
        is_capped = isinstance(entry, StepChange) and entry.max_parallel is not None
        is_simulated = is_capped or isinstance(entry, Limit | Traffic)
        own = self.after.month.every([] if isinstance(entry, Gate) else self.steps)
        return weakest("estimated" if is_simulated else "measured", *(runs.basis for runs in own))

    @cached_property
    def old(self) -> Runs | None:
        """A StepChange's own step, where that runs the most. None if the step is new."""
        return self._main_runs(self.before.edited)

    @cached_property
    def new(self) -> Runs | None:
        is_removed = isinstance(self.entry, StepChange) and self.entry.remove
        return None if is_removed else self._main_runs(self.after.edited)

    def _main_runs(self, month: Month) -> Runs | None:
        if not isinstance(entry := self.entry, StepChange):
            return None
        blocks = within(month.every([entry.step]), month.builds.on(entry.on))
        met = (runs for runs in blocks if runs.is_from(entry.from_queue))
        return max(met, key=lambda runs: (len(runs), runs.builds[-1]), default=None)

    @cached_property
    def prediction(self) -> Prediction | None:
        """None if the step goes, or has no sound run to predict from."""
        reshaper = self.after.history.reshaper
        return reshaper.prediction(self.new) if self.new and reshaper.profile(self.new) else None

    def step_wall_seconds(self, runs: Runs | None) -> float | None:
        """Of `old` or `new`: the predictor's figure, which `shards` gives too.

        For one named build, or a step with no sound run to predict from, it is the builds' own.
        """
        history, some = self.after.history, self.new or self.old
        if not (some and runs):
            return 0.0 if some else None
        is_one_build = history.is_chosen and len(history.today.builds) == 1
        if is_one_build or not history.reshaper.profile(some):
            seconds = float(np.median(runs.last["seconds"].max(axis=1)))
        else:
            given = StepChange("", setup=getattr(self.entry, "setup", None))
            seconds = (runs.prediction or history.reshaper.prediction(runs, given)).wall.expected
        return min(seconds, runs.timeout or np.inf)


@dataclass(frozen=True, eq=False)
class Forecast:
    history: History
    scenario: Scenario
    trigger: str | None  # whose builds the figures of a build are about; None for any
    months: Sequence[tuple[Entry, Month]]  # each entry, and the month with it and those before it
    not_priced: Sequence[NotPriced]
    queueing: bool = True  # without it, jobs wait for today's pools as long as they do today
    # By step, those that an edited definition has and the scenario does not. Infinite for none.
    timeouts: Mapping[str, float] = field(default_factory=dict)

    @property
    def changed(self) -> Month:
        return self.months[-1][1] if self.months else self.history.today

    @property
    def remarks(self) -> Sequence[Remark]:
        return list(dict.fromkeys(self.changed.remarks))

    @cached_property
    def overruns(self) -> list[Overrun]:
        """The longest first."""
        today = set(self.history.today.every())
        found = (self._overrun(runs) for runs in self.changed.every() if runs not in today)
        return sorted(filter(None, found), key=lambda each: -each.wall_seconds)

    def _overrun(self, runs: Runs) -> Overrun | None:
        history, limit = self.history, runs.timeout or self.timeouts.get(runs.step)
        if runs.prediction and not limit:
            limit = history.timeout_seconds(runs) or history.written_timeout(runs)
        if not limit:
            return None
        passes = runs.jobs["seconds"][runs.jobs["state"] == PASSED]
        late, after = int((passes > limit).sum()), history.reshaper.as_made(runs)
        own = (r for r in history.today.every([runs.step]) if r.is_from(runs.origin.from_queue))
        was = max((history.reshaper.as_made(r).wall.expected for r in own), default=0.0)
        now, figures = after.wall.expected, (limit, after.wall.expected, late, len(passes))
        if runs.timeout and late:
            return Overrun(runs.step, "timeout", *figures)
        if history.longest_pass_seconds(runs.step) > limit and not was <= limit < now:
            return Overrun(runs.step, "today", *figures) if now > was else None
        # The range of a step that is a mere guess would pass most timeouts.
        top = now if after.basis == "assumed" else after.wall.high
        return (
            Overrun(runs.step, "longer", *figures) if late or (now > was and top > limit) else None
        )

    @property
    def builds(self) -> list[str]:
        """The names of those that the figures of a build rest on."""
        return list(self.history.today.builds.name[self.before.rows])

    def on(self, trigger: str | None) -> "Forecast":
        return replace(self, trigger=trigger)

    @cached_property
    def before(self) -> Outcome:
        history, today = self.history, self.history.today
        limits = self.scenario.agent_limits
        is_limited = any(q in limits or today.book.of(q).agents for q in self.changed.queues)
        return _today(history, self.trigger, self.scenario.builds_per_day, is_limited)

    @cached_property
    def after(self) -> Outcome:
        return self._outcome(self.changed)

    def trial(self, changes: Sequence[Change] = ()) -> Outcome:
        """With these changes too, for little more than the cost of the steps that they reach."""
        return self._trials(tuple(changes))

    @cached_property
    def _trials(self) -> Callable[[tuple[Change, ...]], Outcome]:
        return lru_cache(_KEPT_TRIALS)(
            lambda each: self._outcome(reduce(Editor(self.history, each).apply, each, self.changed))
        )

    def _outcome(self, month: Month) -> Outcome:
        before, today = self.before, self.history.today
        if month is today:
            return before
        ignored = () if self.queueing else [pool for pool in today.fleet.pools if pool.is_learned]
        after = replace(before, edited=month, month=settled(month, ignored))
        if month.started[before.rows].any():
            return replace(after, paired=before)
        rows = _rows(self.history, month, self.trigger)
        return replace(after, rows=rows) if len(rows) else after

    @cached_property
    def effects(self) -> list[Effect]:
        """They add up to the whole difference."""
        between = [self._outcome(month) for _, month in self.months[:-1]]
        sides = [self.before, *between, self.after]
        return [Effect(entry, *sides[n : n + 2]) for n, (entry, _) in enumerate(self.months)]

    @cached_property
    def difference(self) -> Difference:
        old, new = self.before, self.after
        # The same builds, drawn again with repeats, on both sides.
        count = len(self.changed.builds)
        picks = np.random.default_rng(0).random((min(_RESAMPLES, _PICKS // count + 8), count))

        def drawn(values: Floats) -> Floats:
            return values[:, (picks[:, : values.shape[1]] * values.shape[1]).astype(int)]

        def mean_change(was: Floats, now: Floats) -> Floats:
            was, now = drawn(was[:, old.rows]), drawn(now[:, new.rows])
            return np.asarray(now.mean(axis=2) - was.mean(axis=2))

        machine = mean_change(old.spend.machine_seconds, new.spend.machine_seconds)
        bill, cost, monthly = new.bill - old.bill, None, None
        if old.cost or new.cost:
            cost = _change(bill.priced_usd, mean_change(old.spend.priced_usd, new.spend.priced_usd))
        if old.monthly and new.monthly and (old.monthly.has_priced or new.monthly.has_priced):
            added, fixed = new.spend.priced_usd * new.times_a_month, new.fixed_usd - old.fixed_usd
            added[:, : len(old.month.builds)] -= old.spend.priced_usd * old.times_a_month
            usage = new.monthly.priced_usd - old.monthly.priced_usd
            # The share of that which a plan's included minutes do not make up for.
            paid = 1 - (new.included_usd - old.included_usd) / usage if usage else 1.0
            monthly = _change(usage * paid + fixed, drawn(added).sum(axis=2) * paid + fixed)
        seconds = new.wall_seconds - old.wall_seconds
        others = np.median(drawn(new.walls), axis=2) - np.median(drawn(old.walls), axis=2)
        own, again = _change(seconds, new.median_walls - old.median_walls), _change(seconds, others)
        wall = Estimate(own.expected, min(own.low, again.low), max(own.high, again.high))
        return Difference(wall, _change(bill.machine_seconds, machine), cost, monthly)

    @cached_property
    def lost_steps(self) -> Mapping[str, list[str]]:
        """Each step that stops running on a trigger, or on a queue, with those triggers."""
        today, changed, lost = self.history.today, self.changed, {}
        goes = {c.step for c in self.scenario.changes if isinstance(c, StepChange) and c.remove}
        merged = {s for c in self.scenario.changes if isinstance(c, Merge) for s in c.steps}
        skips = any(isinstance(c, Gate) and c.skip_duplicates for c in self.scenario.changes)
        for step, blocks in today.runs.items():
            if step in merged or blocks == changed.runs[step]:
                continue
            old = set(today.builds.trigger[today.has(step)])
            triggers = old - set(changed.builds.trigger[changed.has(step)])
            if skips and step not in goes:
                triggers.discard("push")  # pull requests still build those commits
            if triggers or step in goes:
                lost[step] = sorted(triggers) if triggers < old or changed.has(step).any() else []
        return lost


def forecast(
    history: History,
    scenario: Scenario,
    *,
    trigger: str | None = None,
    nights: float = DAYS_A_MONTH,
    tolerant: Collection[str] = (),
) -> Forecast:
    """The history's traffic on today's pipeline, and on that with the scenario's changes.

    Steps and queues are named as the history has them. The `Editor` takes `nights` and `tolerant`.
    """
    months = list(applied(history, scenario, nights, tolerant))
    if months and (shown := less_undone(history, scenario, months[-1][1])) is not history:
        history, months = shown, list(applied(shown, scenario, nights, tolerant))
    changed = months[-1][1] if months else history.today
    _refuse_changes_to_what_goes(scenario, history.today, changed)
    if trigger is None:
        trigger = _trigger_to_tell_of(history, scenario, changed)
    not_priced = list(dict.fromkeys(changed.not_priced))
    return Forecast(history, scenario, trigger, months, not_priced)


@cached(WeakValueDictionary(), lock=Lock())
def _today(history: History, trigger: str | None, per_day: float | None, limited: bool) -> Outcome:
    """The forecasts of one history share it."""
    today, scale = history.today, history.scale(per_day)
    rows = _rows(history, today, trigger)
    rows = rows if len(rows) else _rows(history, today, _commonest(history, today))
    rounds = ranges.rounds_for(len(rows))
    return Outcome(history, today, settled(today), rows, rounds, scale, limited)


def _trigger_to_tell_of(history: History, scenario: Scenario, changed: Month) -> str | None:
    """The one that the whole scenario is for, or else the commonest."""
    own = {change.on for change in scenario.changes}
    if len(own) == 1 and (on := own.pop()) and len(_rows(history, changed, on)):
        return on
    if history.is_chosen:
        return None
    commonest = _commonest(history, changed)
    if commonest != "pull_request" and len(_rows(history, changed, "pull_request")):
        # Drafts and a new check bear on pull requests alone, without saying so.
        old, new = history.today.schedule.machine, changed.schedule.machine
        if set(history.today.builds.trigger[~np.isclose(old, new[: len(old)])]) == {"pull_request"}:
            return "pull_request"
    return commonest


def _rows(history: History, month: Month, trigger: str | None) -> Indexes:
    """The trigger's complete builds; if no trigger has any, those begun."""
    own = month.started & month.builds.on(trigger)
    if history.is_chosen or not (month.builds.complete & month.started).any():
        return np.flatnonzero(own)
    return np.flatnonzero(own & month.builds.complete)


def _commonest(history: History, month: Month) -> str | None:
    """Of the triggers that have a build to tell of. Pull requests win a tie."""
    counts = {
        trigger: (float(month.builds.weight @ (alike & month.started)), trigger == "pull_request")
        for trigger, alike in month.builds.by_trigger.items()
        if len(_rows(history, month, trigger))
    }
    if not counts and month is not history.today:
        return _commonest(history, history.today)
    return max(counts, key=counts.__getitem__, default=None)


def _change(expected: float, drawn: Floats) -> Estimate:
    return ranges.of_draws(round(expected, 9), drawn.round(9))


def _refuse_changes_to_what_goes(scenario: Scenario, today: Month, changed: Month) -> None:
    """A change to a step that is in no build any more cannot have been meant."""
    for other, retirement in enumerate(scenario.changes):
        if not isinstance(retirement, Retirement) or retirement.move_to:
            continue
        for index, change in enumerate(scenario.changes):
            if not isinstance(change, StepChange) or change.remove or changed.runs.get(change.step):
                continue
            if any(runs.step == change.step for runs in today.on(retirement.queue)):
                raise ExplorerError(
                    f"{scenario.location(index)}: it contradicts change {scenario.number(other)}: "
                    f'"{change.step}" goes when "{retirement.queue}" is retired. Give it a queue, '
                    "or add a move_to."
                )
