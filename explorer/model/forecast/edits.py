"""What a scenario's entries do to a month."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from explorer.core.changes import Change, Gate, Merge, Retirement, StepChange
from explorer.core.durations import DAYS_A_MONTH
from explorer.core.errors import ExplorerError, suggest
from explorer.core.groups import grouped
from explorer.core.scenario import Scenario
from explorer.model.arrays import Floats, Mask
from explorer.model.forecast import dependencies, failures, former, gates
from explorer.model.forecast.history import History
from explorer.model.forecast.month import EVENT_OF, Cap, Month
from explorer.model.forecast.reshaping import joined, planned_runs, taking_after
from explorer.model.forecast.runs import PASSED, Runs, are_side_by_side, copy_of, within
from explorer.model.prices.prices import Price, PriceBook
from explorer.model.step.phases import named

ARTIFACT_SECONDS = 30.0  # to upload what a step has built, and again to download it


class Limit(NamedTuple):
    queue: str
    agents: int


class Repricing(NamedTuple):
    queue: str
    old_usd_per_hour: float | None
    usd_per_hour: float


class Traffic(NamedTuple):
    factor: float


Entry = Change | Limit | Repricing | Traffic


def applied(
    history: History, scenario: Scenario, nights: float, tolerant: Collection[str]
) -> Iterator[tuple[Entry, Month]]:
    """Each entry, and the month with it and those before it.

    Limits, prices and traffic come first, so that each change is judged under them.
    """
    month, limits = history.today, {}
    for queue, agents in scenario.agent_limits.items():
        limits[queue] = agents
        month = replace(month, fleet=history.today.fleet.with_agents(limits))
        yield Limit(queue, agents), month
    for queue, rate in scenario.queue_prices.items():
        entry = Repricing(queue, month.book.of(queue).usd_per_hour, rate)
        month = replace(month, book=PriceBook({queue: Price(rate)}).over(month.book))
        yield entry, month
    if scenario.traffic is not None:
        month = replace(month, traffic=scenario.traffic)
        yield Traffic(scenario.traffic), month
    editor = Editor(history, scenario.changes, nights, tolerant)
    numbered = enumerate(scenario.changes)
    cells = grouped((scenario.number(n), c.step) for n, c in numbered if isinstance(c, StepChange))
    for index, change in _in_order(scenario.changes):
        try:
            month = editor.apply(month, change, cells.get(scenario.number(index), ()))
        except ExplorerError as error:
            raise ExplorerError(f"{scenario.location(index)}: {error}") from None
        yield change, month


def _in_order(changes: Sequence[Change]) -> list[tuple[int, Change]]:
    """Numbered, and as they are written but for three kinds.

    Gates go after changes of needs, which decide where a step can run and what runs with it.
    A gate that starts whole builds goes before the other gates, so that they rule those builds.
    Building once goes last, so that the new step runs just where the step that needs it does.
    """
    first_gate = next((index for index, each in enumerate(changes) if isinstance(each, Gate)), 0)
    merged = {step for each in changes if isinstance(each, Merge) for step in each.steps}

    def place(index: int, change: Change) -> float:
        if isinstance(change, Gate) and not change.step:
            starts_builds = any(occasion in EVENT_OF for occasion in change.only_on or ())
            return first_gate - 0.5 if starts_builds else index
        if isinstance(change, StepChange) and change.build_once:
            return index if change.add or change.step in merged else len(changes)
        return index

    ordered = sorted(enumerate(changes), key=lambda each: place(*each))
    gated, last_need = {each.step for each in changes if isinstance(each, Gate)}, first_gate
    for position, (_, change) in enumerate(ordered[first_gate:], first_gate):
        is_merged = isinstance(change, Merge) and gated.intersection(change.steps)
        if is_merged or change.on in (*EVENT_OF, *EVENT_OF.values()):
            break  # it builds on what the gates before it have done
        if isinstance(change, StepChange) and change.needs is not None:
            last_need = position + 1
    ordered[:last_need] = sorted(ordered[:last_need], key=lambda each: isinstance(each[1], Gate))
    return ordered


@dataclass(frozen=True)
class Editor:
    history: History
    changes: Sequence[Change] = ()  # all that there are to apply
    nights: float = DAYS_A_MONTH  # how many builds a month a new schedule starts
    tolerant: Collection[str] = ()  # the steps that run although one that they need has failed

    def apply(self, month: Month, change: Change, cells: Sequence[str] = ()) -> Month:
        """`cells` are all the steps that the change's entry names."""
        if isinstance(change, Gate):
            gated = gates.apply(self.history, month, change, self.changes, self.nights)
            return self._followed(month, gated, change.step) if change.step else gated
        if isinstance(change, Merge):
            return self._followed(month, self._merge(month, change))
        if isinstance(change, Retirement):
            return self._followed(month, self._retire(month, change))
        if change.add:
            month = self._add(month, change)
        month = self._change_jobs(month, change)
        is_new = change.step not in self.history.today.runs
        if change.on and not is_new and (change.needs, change.max_parallel) != (None, None):
            edit = f"{'max_parallel' if change.needs is None else 'needs'} on {change.on}"
            why = "dependencies and caps are taken to be the same for all triggers"
            return month.unpriced(change.step, edit, why, None)
        if change.needs is not None:
            month = self._need(month, change.step, change.needs)
        if change.max_parallel is not None:
            month = _cap(month, tuple(cells or [change.step]), change.max_parallel)
        if change.build_once:
            month = self._build_once(month, change, cells or [change.step])
        return month

    def _change_jobs(self, month: Month, change: StepChange) -> Month:
        met, rest = _split(month, change)
        if change.queue and are_side_by_side(met):
            names = " and ".join(sorted({runs.queue for runs in met}))
            raise ExplorerError(
                f'"{change.step}" runs on {names} in one build. Say which to move with from_queue.'
            )
        kept = [self.history.reshaper.changed(runs, change) for runs in met if not change.remove]
        changed = month.with_runs({change.step: [*kept, *rest]})
        return self._followed(month, changed) if change.remove else changed

    def _followed(self, old: Month, new: Month, gated: str | None = None) -> Month:
        return failures.followed(self.history, old, new, self.tolerant, gated)

    def _retire(self, month: Month, change: Retirement) -> Month:
        """A step that an entry of its own moves goes there."""
        own = [c for c in self.changes if isinstance(c, StepChange) and not c.remove]
        moved = {c.step for c in own if c.queue and c.from_queue in (None, change.queue)}
        moved &= {c.step for c in own if c.on in (None, change.on)}
        for step in {runs.step for runs in month.on(change.queue)} - moved:
            move = StepChange(step, queue=change.move_to, on=change.on)
            met, rest = _split(month, move)
            rest += [runs for runs in met if runs.queue != change.queue]
            kept = [runs for runs in met if runs.queue == change.queue and change.move_to]
            kept = [self.history.reshaper.changed(runs, move) for runs in kept]
            month = month.with_runs({step: [*kept, *rest]})
        return month if change.on else replace(month, retired=month.retired | {change.queue})

    def _add(self, month: Month, change: StepChange) -> Month:
        step, scope = change.step, month.builds.on(change.on)
        if change.like == step and not self._has_gone(month, step):
            return gates.filled(self.history, month, [step], scope)
        lacking = scope & month.started & ~month.has(step)
        if change.like and change.like != step:
            return self._add_beside(month, change, change.like, lacking)
        if change.like or not change.queue or former.has_run(self.history, step):
            return self._bring_back(month, change, lacking)
        queue, shards = str(change.queue), change.shards or 1
        guess = self.history.predictor.predict_new(step, queue, shards, change.splitter)
        new = self.history.today.moved(planned_runs(step, guess, np.flatnonzero(lacking)), queue)
        return month.adding([new]).with_needs({step: month.needs.get(step, ())})

    def _has_gone(self, month: Month, step: str) -> bool:
        """Whether neither today's pipeline runs it, nor an earlier entry has made it up."""
        is_made = step in month.needs and not former.has_run(self.history, step)
        return not (self.history.today.runs.get(step) or is_made)

    def _bring_back(self, month: Month, change: StepChange, lacking: Mask) -> Month:
        """Where it used to run. With a trigger, or as like itself, in each build."""
        step = change.step
        own = former.runs_of(self.history, step, lacking if change.like or change.on else None)
        return month.adding(within(own, lacking)).with_needs({step: month.needs.get(step, ())})

    def _add_beside(self, month: Month, change: StepChange, like: str, lacking: Mask) -> Month:
        """What needs the step that it is like needs both."""
        step, scope = change.step, month.builds.on(change.on)
        source = self.history.today if self.history.today.runs.get(like) else month
        if not source.runs.get(like) and self._has_gone(month, like):
            source = source.adding(
                former.runs_of(self.history, like, lacking if change.on else None)
            )
        alike = [runs for runs in source.every([like]) if change.from_queue in (None, runs.queue)]
        if change.on and not within(alike, scope):
            alike = list(gates.filled(self.history, source, [like], scope).every([like]))
        needs = {each: (*its, step) for each, its in month.needs.items() if like in its}
        needs[step] = month.needs.get(like, ())
        if dependencies.matrix_of(like) == dependencies.matrix_of(step):
            caps = (Cap((*c.steps, step), c.most) if like in c.steps else c for c in month.caps)
            month = replace(month, caps=tuple(caps))
        new = [taking_after(runs, step) for runs in within(alike, lacking)]
        return month.adding(new).with_needs(needs)

    def _need(self, month: Month, step: str, needs: tuple[str, ...]) -> Month:
        if set(needs) == set(month.needs.get(step, ())):
            return month
        changed = self._followed(month, month.with_needs({step: needs}))
        # Time that a job spent for no known cause may have been for these very steps.
        later = np.maximum(changed.schedule.ready[step] - month.schedule.ready[step], 0)
        return changed.with_runs({step: [self._less_idle(r, later) for r in changed.every([step])]})

    def _less_idle(self, runs: Runs, seconds: Floats) -> Runs:
        jobs, left = copy_of(runs.jobs), seconds[runs.builds, None]
        for name in ("delay",) if self.history.has_waits else ("delay", "wait"):
            taken = np.clip(jobs[name][:, :, 0], 0, left)
            jobs[name][:, :, 0] -= taken
            left = left - taken
        return replace(runs, jobs=jobs)

    def _merge(self, month: Month, change: Merge) -> Month:
        scope, reshaper = month.builds.on(change.on), self.history.reshaper
        if change.into not in change.steps and month.runs.get(change.into):
            raise ExplorerError(f'"{change.into}" is a step already. Merge into a new name.')
        parts = within(month.every(change.steps), scope)
        if len(queues := {runs.queue: runs.step for runs in parts}) > 1:
            where = " and ".join(f'"{step}" runs on {queue}' for queue, step in queues.items())
            raise ExplorerError(f"one job has one queue, but {where}. Move them to one first.")
        if len({runs.step for runs in parts}) < 2:
            return month
        repeated = [reshaper.repeated_phases(runs) for runs in parts]
        # A phase that they all have is setup, unless it is all that one of them does.
        shared = set.intersection(*repeated)
        shared = set() if shared in repeated else shared
        setups = [(runs, reshaper.setup_seconds(runs, shared)) for runs in parts]
        merged = joined(change.into, setups, len(month.builds))
        members = set(change.steps)
        own = dict.fromkeys(n for step in change.steps for n in month.needs.get(step, ()))
        needs = {
            step: tuple(dict.fromkeys((*its, change.into)))
            for step, its in month.needs.items()
            if step not in members and members.intersection(its)
        }
        needs[change.into] = tuple(need for need in own if need not in members)
        return month.without(change.steps, scope).adding([merged]).with_needs(needs)

    def _build_once(self, month: Month, change: StepChange, cells: Sequence[str]) -> Month:
        """The phase becomes a step on each queue, and the jobs fetch what it has built."""
        (met, rest), reshaper = _split(month, change), self.history.reshaper
        queues = {runs.queue for runs in month.every(cells)}
        family, needs = dependencies.matrix_of(cells[0]), month.needs[change.step]
        for runs in met:
            today = reshaper.prediction(runs)
            phase = named(str(change.build_once), today.phases, change.step)
            phases = [each.name for each in today.phases]
            seconds = reshaper.setup_seconds(runs, phases[: phases.index(phase) + 1])
            name = f"{family}: {phase}" + (f" ({runs.queue})" if len(queues) > 1 else "")
            for own in within([runs], ~month.has(name)):
                luck = own.mean_of_shards(own.whole) * today.shards / today.machine.expected
                first = own.automatic.jobs[:, :1, :1]
                new = Runs(name, own.queue, own.builds, first, own.priority, basis="estimated")
                taken = luck[:, None, None] * seconds + ARTIFACT_SECONDS
                month = month.adding([new.having(seconds=taken, state=PASSED)])
            month = month.with_needs({name: needs, change.step: (*month.needs[change.step], name)})
            fetching = StepChange("", phase_times=((phase, ARTIFACT_SECONDS),))
            rest.append(reshaper.changed(runs, fetching))
        return month.with_runs({change.step: rest})


def _split(month: Month, change: StepChange) -> tuple[list[Runs], list[Runs]]:
    """The step's runs that the change meets, and the others."""
    blocks = month.runs.get(change.step, ())
    met = [r for r in blocks if r.is_from(change.from_queue)]
    if blocks and not met:
        hint = suggest(str(change.from_queue), {runs.queue for runs in blocks})
        raise ExplorerError(f'"{change.step}" does not run on "{change.from_queue}". {hint}')
    rest, scope = [runs for runs in blocks if runs not in met], month.builds.on(change.on)
    return list(within(met, scope)), [*within(met, ~scope), *rest]


def _cap(month: Month, steps: tuple[str, ...], most: int) -> Month:
    others = (Cap(tuple(s for s in cap.steps if s not in steps), cap.most) for cap in month.caps)
    caps = (*(cap for cap in others if cap.steps), *([Cap(steps, most)] if most else []))
    return replace(month, caps=caps)
