"""Before and after for whole builds, in the words and keys that every such answer uses."""

from collections.abc import Callable
from typing import Any

from explorer.core.durations import DAYS_A_MONTH, format_duration
from explorer.core.estimate import Estimate
from explorer.render.view import Figure
from explorer.render.words import change, money, more_or_less
from explorer.replay.outcome import Outcome


def data(outcome: Outcome, builds_a_day: float | None = None) -> dict[str, Any]:
    """The JSON of one side."""
    cost = outcome.cost
    return {
        "wall_seconds": outcome.wall.expected,
        "wall_low_seconds": outcome.wall.low,
        "wall_high_seconds": outcome.wall.high,
        "wall_p90_seconds": outcome.wall_p90_seconds,
        "wall_with_manual_seconds": outcome.wall_with_manual_seconds,
        "machine_seconds": outcome.machine.expected,
        "machine_low_seconds": outcome.machine.low,
        "machine_high_seconds": outcome.machine.high,
        "wait_seconds": outcome.wait_seconds,
        "cost_usd": cost and cost.expected,
        "cost_low_usd": cost and cost.low,
        "cost_high_usd": cost and cost.high,
        "cost_per_month_usd": monthly_usd(outcome, builds_a_day),
        "unpriced_seconds": outcome.unpriced_seconds,
    }


def monthly_usd(outcome: Outcome, builds_a_day: float | None) -> float | None:
    if outcome.cost is None or builds_a_day is None:
        return None
    return outcome.cost.expected * builds_a_day * DAYS_A_MONTH


def figures(before: Outcome, after: Outcome) -> list[Figure]:
    """Wall time, machine time and cost."""
    return [
        _figure("Wall time", before.wall, after.wall, format_duration),
        _figure("Machine time", before.machine, after.machine, format_duration),
        _figure("Cost a build", before.cost, after.cost, money),
    ]


def _figure(
    label: str, old: Estimate | None, new: Estimate | None, show: Callable[[float | None], str]
) -> Figure:
    was, now = old.expected if old else None, new.expected if new else None
    has_range = new and show(new.low) != show(new.high)
    detail = f"80% range: {show(new.low)} to {show(new.high)}" if new and has_range else ""
    return Figure(label, show(now), show(was), change(was, now), detail)


def effect(before: Outcome, after: Outcome) -> str:
    """`goes from 2 h to 1 h, for $3 more a build`: a headline, less its subject."""
    was, now = format_duration(before.wall.expected), format_duration(after.wall.expected)
    wall = f"stays at {now}" if was == now else f"goes from {was} to {now}"
    return f"{wall}, {price(before, after)}"


def price(before: Outcome, after: Outcome) -> str:
    extra_seconds = after.machine.expected - before.machine.expected
    unpriced = after.unpriced_seconds - before.unpriced_seconds
    parts = []
    if before.cost or after.cost:
        extra = sum(side.cost.expected * by for side, by in ((after, 1), (before, -1)) if side.cost)
        if abs(extra) >= 0.0005:
            parts.append(f"{more_or_less(extra, money)} a build")
        if abs(unpriced) >= max(1, 0.01 * before.machine.expected * bool(parts)):
            parts.append(f"{more_or_less(unpriced, format_duration)} on unpriced queues")
        return f"for {' and '.join(parts)}" if parts else "at the same cost"
    if abs(extra_seconds) < 1:
        return "with the same machine time"
    return f"for {more_or_less(extra_seconds, format_duration)} machine time"


def unpriced_note(before: Outcome, after: Outcome) -> list[str]:
    """What the costs leave out, if anything."""
    was, now = (format_duration(side.unpriced_seconds) for side in (before, after))
    if not before.unpriced_seconds and not after.unpriced_seconds:
        return []
    amount = now if was == now else f"{was} before and {now} after"
    return [f"Costs leave out the machine time on unpriced queues: {amount}."]
