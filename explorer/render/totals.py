"""Before and after, for a step or a build: the three headline figures and the price in words."""

from collections.abc import Callable
from dataclasses import dataclass

from explorer.core.durations import format_duration
from explorer.core.estimate import Estimate
from explorer.render.view import Figure
from explorer.render.words import change, money, more_or_less
from explorer.runners.billing import Bill


@dataclass(frozen=True)
class Totals:
    """One side of a comparison."""

    wall: Estimate
    machine: Estimate
    cost: Estimate | None  # dollars on priced queues; None if all machine time is unpriced
    unpriced_seconds: float

    @classmethod
    def of(cls, wall: Estimate, machine: Estimate, bill: Bill) -> "Totals":
        """The cost is taken to be as uncertain as the machine time."""
        cost = None
        if (usd := bill.cost_usd) is not None:
            rate = usd / machine.expected if machine.expected else 0.0
            cost = Estimate(usd, rate * machine.low, rate * machine.high)
        return cls(wall, machine, cost, bill.unpriced_seconds)


def compared_figures(
    before: Totals, after: Totals, per: str, wall_label: str = "Wall time"
) -> list[Figure]:
    """Wall time, machine time and cost. `per` is what is paid for: a "run" or a "build"."""
    return [
        _figure(wall_label, before.wall, after.wall, format_duration),
        _figure("Machine time", before.machine, after.machine, format_duration),
        _figure(f"Cost a {per}", before.cost, after.cost, money),
    ]


def _figure(
    label: str, old: Estimate | None, new: Estimate | None, show: Callable[[float | None], str]
) -> Figure:
    was, now = old.expected if old else None, new.expected if new else None
    detail = ""
    if new and show(new.low) != show(new.high):
        detail = f"80% range: {show(new.low)} to {show(new.high)}"
    return Figure(label, show(now), show(was), change(was, now), detail)


def price_phrase(before: Totals, after: Totals, per: str) -> str:
    """`for $3 more a build`, to end a headline. In machine time, where a side has no price."""
    if before.cost is None or after.cost is None:
        return _in_machine_time(before, after)
    parts = []
    extra_usd = after.cost.expected - before.cost.expected
    if money(abs(extra_usd)) != money(0):
        parts.append(f"{more_or_less(extra_usd, money)} a {per}")
    extra_unpriced = after.unpriced_seconds - before.unpriced_seconds
    # Beside a sum of dollars, under 1% of the machine time is not worth a clause.
    least_seconds = max(1, 0.01 * before.machine.expected) if parts else 1
    if abs(extra_unpriced) >= least_seconds:
        parts.append(f"{more_or_less(extra_unpriced, format_duration)} on unpriced queues")
    return f"for {' and '.join(parts)}" if parts else "at the same cost"


def _in_machine_time(before: Totals, after: Totals) -> str:
    extra_seconds = after.machine.expected - before.machine.expected
    if format_duration(abs(extra_seconds)) == format_duration(0):
        return "for the same machine time"
    return f"for {more_or_less(extra_seconds, format_duration)} machine time"
