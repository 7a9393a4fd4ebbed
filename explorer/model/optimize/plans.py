"""A plan picks one choice for each step. The forecast says what it takes and what it costs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from explorer.core.changes import StepChange
from explorer.model.forecast.forecast import Forecast
from explorer.model.optimize import frontier
from explorer.model.optimize.candidates import Option, Placed, Rules, candidates

Picks = tuple[int, ...]  # for each step, the index of one of its choices; 0 leaves it as it is

FEW_STEPS = 40
# Too small to matter, but of two choices that cost the same, they favour the one with no change,
# and then the one with fewer jobs.
_TIE_BREAK_PER_CHANGE, _TIE_BREAK_PER_JOB = 1e-7, 1e-8
_NEGLIGIBLE_GAIN = 0.02  # of a step's time: what one more shard must save, among many steps
_NEAR_TARGET = 0.7
_NEAR_QUICKEST = 0.1  # of a step's time today
_NEAR_MEDIAN, _OFTEN = 1.1, 0.1
_JOBS_A_STEP = 5  # simulating so many waits takes as long as timing a step in all builds


class Choice(NamedTuple):
    """One way to run a step, roughly: the search takes these figures as hints only."""

    change: StepChange
    seconds: float  # from the end of what it needs to its own end, with today's waits
    cost: float  # dollars a build, with unpriced queues at the assumed price; or machine hours
    jobs: int
    free_share: float = 0.0  # of a build's machine time: what further shards add at no cost

    @property
    def tie_break(self) -> float:
        changes = (self.change.shards is not None) + (self.change.queue is not None)
        return _TIE_BREAK_PER_CHANGE * changes + _TIE_BREAK_PER_JOB * (self.change.shards or 0)


class Plans:
    """A step on each of its queues is a row. `needs` are those of each row, all before it."""

    def __init__(
        self, base: Forecast, rules: Rules, target_seconds: float, progress: Callable[[float], None]
    ) -> None:
        self._base, self.rules, self.placed = base, rules, candidates(base, rules)
        self.tried: dict[Picks, tuple[float, float]] = {}
        self.work = 0.0  # so far, in steps timed
        self._frontier = cache(self._solve)
        month, today = base.changed, base.after
        self.needs = _rows_needed(self.placed, month.needs)
        self._limited = month.queues & month.fleet.limited
        queued = sum(r.present.sum() for r in month.every() if r.queue in self._limited)
        self._work_a_simulation = queued / _JOBS_A_STEP
        self._waited_for = month.upstream([p.step for p in self.placed if p.queue in self._limited])
        self._simulated: set[frozenset[StepChange]] = set()

        draws, spans, shares = today.month.draws(today.rounds), [], []
        for placed in self.placed:
            has = np.isin(today.rows, placed.runs.builds)
            seconds = today.by_round(draws.ends[placed.step] - draws.ready[placed.step])[:, has]
            spans.append(float(np.median(seconds)) if has.any() else 0.0)
            shares.append(float(has.mean()))
        self.today_paths = paths = self.longest_paths(spans)
        # Usual times may be far below those of the median build, which has its bad luck.
        near = _NEAR_TARGET * target_seconds * min(1, max(paths) / (today.wall_seconds or 1))
        self.choices: list[list[Choice]] = []
        for placed, span, share, path in zip(self.placed, spans, shares, paths, strict=True):
            # Among many steps, one that ends long before the target has no use for more shards.
            may_hurry = len(spans) <= FEW_STEPS or path > near
            options = self._options(placed, may_hurry) if span else []
            choices = [self._choice(option, span, share) for option in options]
            self.choices.append(choices or [Choice(placed.change, 0.0, 0.0, 0)])
            progress(len(self.choices) / len(spans))

    def _choice(self, option: Option, span: float, share: float) -> Choice:
        today, new = option.placed.today, option.prediction
        scale = float(option.placed.runs.usual[0]) / (today.wall_seconds or 1)
        seconds = span + scale * (option.wall_seconds - today.wall_seconds)
        cost = option.ranking_usd if self.rules.objective == "cost" else new.machine.expected / 3600
        added = 0.0
        if not cost and new.shards > option.placed.shards:
            added = max(0.0, new.machine.expected - today.prediction.machine.expected)
        free_share = share * added / (self._base.after.bill.machine_seconds or 1)
        return Choice(option.change, max(seconds, 0.0), share * cost, new.shards, free_share)

    def _options(self, placed: Placed, may_hurry: bool) -> list[Option]:
        options = [placed.today, *placed.moves]
        for queue in (None, *(move.change.queue for move in placed.moves)):
            options += self._resharded(placed, queue, may_hurry)
        return [option for option in options if option.is_within(placed.timeout_seconds)]

    def _resharded(self, placed: Placed, queue: str | None, may_hurry: bool) -> Iterator[Option]:
        wall = np.inf
        for count in placed.counts():
            if count > placed.shards and not may_hurry:
                return
            option = placed.option(count, queue)
            yield option
            gain, wall = wall - option.wall_seconds, option.wall_seconds
            if len(self.placed) > FEW_STEPS and count > placed.shards:
                may_hurry = gain >= _NEGLIGIBLE_GAIN * placed.today.wall_seconds

    def changes(self, picks: Picks) -> list[StepChange]:
        return [self.choices[row][pick].change for row, pick in enumerate(picks) if pick]

    def point(self, picks: Picks) -> tuple[float, float]:
        """The typical build's wall time, and the mean one's cost."""
        if picks not in self.tried:
            self.tried[picks] = self._forecast(self.changes(picks))
        return self.tried[picks]

    def _forecast(self, changes: Sequence[StepChange]) -> tuple[float, float]:
        queueing = frozenset(
            c for c in changes if c.step in self._waited_for or c.queue in self._limited
        )
        simulation = 0.0 if queueing in self._simulated else self._work_a_simulation
        self.work += len(self.placed) + simulation
        self._simulated.add(queueing)
        outcome = self._base.trial(changes)
        if self.rules.objective == "cost":
            return outcome.wall_seconds, outcome.ranking_usd()
        return outcome.wall_seconds, outcome.bill.machine_seconds / 3600

    def lateness(self, picks: Picks, target_seconds: float) -> dict[int, float]:
        """By how much each step usually ends after the target, if it does; the latest first."""
        found = self._base.trial(self.changes(picks))
        walls, ends = found.walls, found.month.draws(found.rounds).ends
        # Only a narrow miss counts: a build with a hang is late whatever is done.
        near = (walls > target_seconds) & (walls <= _NEAR_MEDIAN * self.point(picks)[0])
        late = {}
        for row, placed in enumerate(self.placed):
            over = found.by_round(ends[placed.step])[near] - target_seconds
            if len(self.choices[row]) > 1 and (over > 0).sum() > _OFTEN * len(over):
                late[row] = float(np.median(over[over > 0]))
        return dict(sorted(late.items(), key=lambda each: -each[1]))

    # The rest go by the choices' rough figures alone.

    def within(self, wall_seconds: float, *, savings: bool = False) -> Picks:
        """The cheapest plan. Without `savings`, a step changes only if it has to."""
        curve = self._frontier(savings)
        if quick_enough := [point for point in curve if point[0] <= wall_seconds]:
            return frontier.picks(quick_enough[-1], len(self.placed))
        # The step that sets the floor may be shorter or absent in many builds, so go on without it.
        picks, needed = frontier.picks(curve[0], len(self.placed)), set().union(*self.needs)
        for row, start in enumerate(self._ready_times(self.seconds(picks))):
            if row not in needed:
                options = self._counted(self.choices[row], savings)
                quickest, room = min(options)[0], wall_seconds - start
                if room < quickest:
                    room = quickest + _NEAR_QUICKEST * options[0][0]
                fitting = ((c, pick) for pick, (s, c) in enumerate(options) if s <= room)
                picks = with_pick(picks, row, min(fitting)[1])
        return picks

    def _solve(self, savings: bool) -> frontier.Curve:
        return frontier.frontier([self._counted(own, savings) for own in self.choices], self.needs)

    def _counted(self, choices: Sequence[Choice], savings: bool) -> list[tuple[float, float]]:
        """Each choice's seconds and cost, as the plan counts them."""
        if savings:
            return [(each.seconds, each.cost + each.tie_break) for each in choices]
        today, options = choices[0], []
        for each in choices:
            # These times hold no new wait for agents, so a move that may bring one is no gain here.
            seconds = today.seconds if each.change.queue in self._limited else each.seconds
            options.append((seconds, max(each.cost, today.cost) + each.tie_break))
        return options

    def curve_of(self, row: int) -> frontier.Curve:
        """The picks that no other beats on both time and cost."""
        counted = enumerate(self._counted(self.choices[row], savings=True))
        return frontier.pareto((seconds, cost, pick) for pick, (seconds, cost) in counted)

    def seconds(self, picks: Picks) -> list[float]:
        return [choices[pick].seconds for choices, pick in zip(self.choices, picks, strict=True)]

    def _ready_times(self, seconds: Sequence[float]) -> list[float]:
        """When each step may start, if each takes so long."""
        starts: list[float] = []
        for needs in self.needs:
            starts.append(max((starts[need] + seconds[need] for need in needs), default=0.0))
        return starts

    def longest_paths(self, seconds: Sequence[float]) -> list[float]:
        """For each step, the length of the longest path through it."""
        tails = [0.0] * len(seconds)
        for row in reversed(range(len(seconds))):
            for need in self.needs[row]:
                tails[need] = max(tails[need], seconds[row] + tails[row])
        return list(map(sum, zip(self._ready_times(seconds), seconds, tails, strict=True)))


def _rows_needed(placed: Sequence[Placed], needs: Mapping[str, Sequence[str]]) -> list[set[int]]:
    """For each row. A step with no runs passes its needs on."""
    before: dict[str, set[int]] = {}
    rows: dict[str, set[int]] = {}
    for step, its in needs.items():
        before[step] = {row for need in its for row in rows[need]}
        rows[step] = {row for row, each in enumerate(placed) if each.step == step} or before[step]
    return [before[each.step] for each in placed]


def with_pick(picks: Picks, row: int, pick: int) -> Picks:
    return (*picks[:row], pick, *picks[row + 1 :])


def change_count(picks: Picks) -> int:
    return len(picks) - picks.count(0)
