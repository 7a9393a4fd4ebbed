"""Steps that got slower and stayed so."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median

from explorer.core.durations import DAYS_A_MONTH
from explorer.core.estimate import percentile
from explorer.core.groups import grouped
from explorer.model import series
from explorer.model.step.history import Run, current_from
from explorer.model.step.model import Model

LEAST_SECONDS = 60.0

Line = tuple[Run, ...]  # a step's runs under one trigger, oldest first


@dataclass(frozen=True, eq=False)
class Move:
    """A shift in a step's machine time."""

    before: Line  # back to the shift before
    after: Line  # from the first run at the new level to the latest
    reached_seconds: float  # the new level, whatever came later

    @property
    def before_seconds(self) -> float:
        return median(_on_last_queue(self.before))

    @property
    def after_seconds(self) -> float:
        return usual_seconds(self.after)


def rises(model: Model) -> list[Move]:
    """Of each step that still runs, the largest rise that has not been undone.

    Where several triggers show one, it is that of the first of its `lines`.
    """
    every = [line for step in model.profiles for line in lines(sound_runs(model, step))]
    lately = _current_by_trigger([run for line in every for run in line])
    found: dict[tuple[str, str], Move] = {}
    for line in every:
        last = line[-1]
        is_current = last.position >= lately.get(last.trigger, math.inf)
        if is_current and (move := largest_rise(line, len(model.profiles))):
            found.setdefault((last.step, last.queue), move)
    return list(found.values())


def largest_rise(line: Line, steps: int) -> Move | None:
    lasting = filter(_is_still_slower, moves(line, steps))
    return max(lasting, key=lambda move: move.reached_seconds - move.before_seconds, default=None)


def by_trigger(model: Model, rise: Move) -> dict[str, Move | None]:
    """What became of the step under each trigger that runs it there. None if it got no slower."""
    now, found = rise.after[-1], {}
    for line in lines(sound_runs(model, now.step)):
        if line[-1].queue == now.queue:
            found[line[-1].trigger] = largest_rise(line, len(model.profiles)) or _alike(line, rise)
    return found


def _alike(line: Line, rise: Move) -> Move | None:
    """A rise that is sure elsewhere needs less evidence: a level nearer to it than to none."""
    before = tuple(run for run in line if run.position <= rise.before[-1].position)
    after = tuple(run for run in line if run.position >= rise.after[0].position)
    half = (rise.after_seconds - rise.before_seconds) / 2
    if not after:
        return rise
    if not before:
        return None if abs(usual_seconds(after) - rise.before_seconds) < half else rise
    own = Move(before[-len(rise.before) :], after, usual_seconds(after))
    least = half * min(1.0, own.before_seconds / (rise.before_seconds or 1.0))
    return own if own.after_seconds - own.before_seconds > least else None


def _current_by_trigger(runs: Sequence[Run]) -> dict[str, float]:
    """Where each trigger's latest builds start, unless it has started none for a month."""
    newest = max((run.created_at for run in runs if run.created_at), default=datetime.max)
    since = newest - timedelta(days=DAYS_A_MONTH)
    triggers = grouped((run.trigger, run) for run in runs)
    return {
        trigger: current_from(own)
        for trigger, own in triggers.items()
        if any(run.created_at is None or run.created_at >= since for run in own)
    }


def moves(line: Line, steps: int) -> list[Move]:
    """Oldest first. `steps` is how many the pipeline has, any of which might have been asked."""
    seconds = [run.machine_seconds for run in line]
    if shifts := series.shifts(seconds, steps):
        dates = (run.created_at for run in line)
        created = [(at - datetime.min).total_seconds() if at else math.nan for at in dates]
        lasting = series.without_spells(series.levels(seconds, steps), created)
        shifts = [shift for shift in shifts if lasting[shift.index] != lasting[shift.index - 1]]
    cuts = [_at_edit(line, shift.index) for shift in shifts]
    found = [
        Move(line[start:cut], line[cut:], shift.after)
        for start, cut, shift in zip([0, *cuts], cuts, shifts, strict=False)
    ]
    # One pull request that is pushed again and again may be slow by its own doing.
    return [move for move in found if _branches(move.after) > 1 or _branches(line) == 1]


def sound_runs(model: Model, step: str) -> list[Run]:
    return [run for profile in model.profiles[step].values() for run in profile.sound_runs]


def lines(runs: Sequence[Run]) -> Iterator[Line]:
    """Of one step under each trigger, the most telling first: a line through its moves, or one for
    each queue that it has at once."""
    triggers = grouped((run.trigger, run) for run in runs).values()
    for own in sorted(triggers, key=_weight, reverse=True):
        stays = grouped((run.queue, run) for run in own)
        line: Line = ()
        for stay in sorted(stays.values(), key=lambda stay: stay[0].position):
            if line and line[-1].position >= stay[0].position:
                yield line
                line = ()
            line += tuple(stay)
        yield line


def usual_seconds(line: Line) -> float:
    return series.usual(_on_last_queue(line), [run.created_at for run in line])


def _weight(runs: Sequence[Run]) -> tuple[bool, int]:
    """The default branch tells most, if it has runs enough to show a shift; else the commonest."""
    return runs[0].trunk and len(runs) >= 2 * series.SHIFT_RUNS, len(runs)


def _is_still_slower(move: Move) -> bool:
    """A level within the span of the runs before is no news, however sure."""
    before, span = move.before_seconds, percentile(sorted(_on_last_queue(move.before)), 0.9)
    enough = max(before * series.SHIFT_FACTOR, before + LEAST_SECONDS)
    return move.reached_seconds > span and move.after_seconds >= enough


def _at_edit(line: Line, cut: int) -> int:
    """A shift just after a change of queue or shards came with that change."""
    forms = [(run.queue, run.shards) for run in line]
    nearby = range(cut, cut - series.SHIFT_RUNS, -1)
    return next((at for at in nearby if forms[at] != forms[at - 1]), cut)


def _branches(runs: Line) -> int:
    return len({None if run.trunk else run.branch for run in runs})


def _on_last_queue(runs: Line) -> list[float]:
    """Machine times. One from another queue would be shown, and priced, under the wrong name."""
    return [run.machine_seconds for run in runs if run.queue == runs[-1].queue]
