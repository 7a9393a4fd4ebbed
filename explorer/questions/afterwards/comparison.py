"""A step's runs with a change, beside its runs before: what `check` and `verify` both say."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from explorer.core.durations import format_duration
from explorer.core.groups import grouped
from explorer.core.names import display
from explorer.model.step import setups
from explorer.model.step.profile import too_fast_runs
from explorer.render.view import Figure
from explorer.render.words import change, listed, money, plural
from explorer.store.records import FinishedRun, Way

FEWER_TESTS = 0.9  # of those that passed before

Runs = Sequence[FinishedRun]
Sides = Sequence[float | None]  # before, predicted and measured
Trouble = tuple[str, str, str]  # what is wrong, with which step, and the figures that show it


@dataclass
class Comparison:
    earlier: Runs  # the latest passed ones, as the step was
    runs: Runs  # with the change

    def medians(self, field: str) -> list[float | None]:
        return [middle(getattr(run, field) for run in side) for side in (self.earlier, self.runs)]

    def times(self, field: str) -> str:
        return " → ".join(map(format_duration, self.medians(field)))

    def lost_work(self, setup_seconds: float) -> Iterator[Trouble]:
        """A sign that the runs no longer do what the earlier ones did."""
        was, now = self.medians("tests_passed")
        if was and now is not None and now < FEWER_TESTS * was:
            trouble = "Fewer tests pass than before, so this is not the same work"
            yield trouble, self.runs[0].step, f"{was:,.0f} → {now:,.0f}"
        elif self._is_too_fast(setup_seconds):
            trouble = "Too fast to be true; check that the tests still run"
            yield trouble, self.runs[0].step, self.times("wall_seconds")

    def _is_too_fast(self, setup_seconds: float) -> bool:
        """Whether most of the runs seem to have stopped testing, by the model's own rule."""
        in_order = enumerate((*self.earlier, *self.runs))
        by_queue = grouped((run.queue, replace(run, position=n)) for n, run in in_order)
        found = too_fast_runs(by_queue, dict.fromkeys(by_queue, setups.given(setup_seconds)))
        return sum(run.position >= len(self.earlier) for run in found) > len(self.runs) / 2


def middle(values: Iterable[float | None]) -> float | None:
    """The median of those that are known."""
    known = [value for value in values if value is not None]
    return median(known) if known else None


def moved(before: Way, after: Way) -> str:
    """`1 → 4 shards, to h200`."""
    (old_queue, old_shards), (queue, shards) = before, after
    parts = [f"{old_shards} → {plural(shards, 'shard')}"] if shards != old_shards else []
    return ", ".join(parts if queue == old_queue else [*parts, f"to {queue}"])


def warnings(troubles: Iterable[Trouble]) -> list[str]:
    """One for each kind of trouble, however many steps have it."""
    steps = grouped((trouble, f'"{display(step)}" ({sign})') for trouble, step, sign in troubles)
    return [f"{trouble}: {listed(names)}." for trouble, names in steps.items()]


def figure(label: str, show: Callable[[Any], str], sides: Sides) -> Figure:
    before, predicted, actual = sides
    detail = "" if predicted is None else f"predicted {show(predicted)}"
    was = "" if before is None else show(before)
    return Figure(label, show(actual), was, change(before, actual), detail)


def figures(wall: Sides, machine: Sides, cost: Sides) -> list[Figure]:
    """Those that were measured."""
    kinds = [
        ("Wall time", format_duration, wall),
        ("Machine time a run", format_duration, machine),
        ("Cost a run", money, cost),
    ]
    return [figure(label, show, sides) for label, show, sides in kinds if sides[-1] is not None]
