"""Steps that got slower and stayed so."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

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
    """Of each step that still runs, the largest rise that has not been undone."""
    every = [line for step in model.profiles for line in lines(sound_runs(model, step))]
    lately = current_from(run for line in every for run in line)
    found = []
    for line in every:
        lasting = [move for move in moves(line, len(model.profiles)) if _is_still_slower(move)]
        if lasting and line[-1].position >= lately:
            found.append(max(lasting, key=lambda move: move.reached_seconds - move.before_seconds))
    return found


def moves(line: Line, steps: int) -> list[Move]:
    """Oldest first. `steps` is how many the pipeline has, any of which might have been asked."""
    shifts = series.shifts([run.machine_seconds for run in line], steps)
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
    """Of one step: a line through its moves, or one for each queue that it has at once."""
    trigger = _telling_trigger(runs)
    stays = grouped((run.queue, run) for run in runs if run.trigger == trigger)
    line: Line = ()
    for stay in sorted(stays.values(), key=lambda stay: stay[0].position):
        if line and line[-1].position >= stay[0].position:
            yield line
            line = ()
        line += tuple(stay)
    if line:
        yield line


def usual_seconds(line: Line) -> float:
    return series.usual(_on_last_queue(line), [run.created_at for run in line])


def _telling_trigger(runs: Sequence[Run]) -> str | None:
    """The default branch's commonest, if it has runs enough to show a shift; else the commonest."""
    on_trunk = Counter(run.trigger for run in runs if run.trunk)
    is_enough = max(on_trunk.values(), default=0) >= 2 * series.SHIFT_RUNS
    counts = on_trunk if is_enough else Counter(run.trigger for run in runs)
    return max(counts, key=counts.__getitem__, default=None)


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
