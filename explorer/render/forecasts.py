"""A forecast's before and after, in the keys, words and picture that every such answer uses."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from explorer.core.durations import format_duration
from explorer.core.estimate import Estimate
from explorer.core.groups import grouped
from explorer.model.arrays import Indexes
from explorer.model.forecast.forecast import Forecast
from explorer.model.forecast.outcome import Outcome
from explorer.model.forecast.schedule import Timeline
from explorer.model.prices.billing import Bill
from explorer.render import marks, style
from explorer.render.rows import About, Row, Seconds, Usd, range_keys, time_keys
from explorer.render.totals import (
    CostChange,
    Times,
    Totals,
    compared_figures,
    cost_figure,
    price_phrase,
)
from explorer.render.view import Figure
from explorer.render.words import money, more_or_less, plural, signed

_TRIGGERS = {"schedule": "scheduled", "nightly": "scheduled", "merge_group": "merge queue"}
_MOST_STEPS = 8


class Side(Row):
    """The typical complete build of the trigger, and the month of all triggers."""

    wall_seconds: Annotated[Seconds, About("The median. Its range holds 80% of the builds.")]
    wall_low_seconds: Seconds
    wall_high_seconds: Seconds
    wall_p90_seconds: Seconds
    wall_with_manual_seconds: Annotated[Seconds, About("With what people retried or unblocked.")]
    machine_seconds: Annotated[Seconds, About("The mean, as are the wait and the cost.")]
    machine_low_seconds: Seconds
    machine_high_seconds: Seconds
    wait_seconds: Seconds | None
    cost_usd: Usd | None
    cost_low_usd: Usd | None
    cost_high_usd: Usd | None
    cost_per_month_usd: Annotated[Usd | None, About("Of all builds, with own machines.")]
    unpriced_seconds: Seconds


class Difference(Times):
    """After less before, with the 80% range of that difference."""

    cost_usd: Annotated[Usd | None, About("On priced queues, as is the month's.")]
    cost_low_usd: Usd | None
    cost_high_usd: Usd | None
    cost_per_month_usd: Usd | None
    cost_per_month_low_usd: Usd | None
    cost_per_month_high_usd: Usd | None


class NotPricedRow(Row):
    step: str | None
    edit: str
    why: str
    at_most_usd_per_month: Annotated[Usd | None, About("The most that it could save.")]


def side(outcome: Outcome) -> Side:
    return Side(
        **time_keys(outcome.wall, outcome.machine),
        **range_keys("cost", "usd", outcome.cost),
        wall_p90_seconds=outcome.wall_p90_seconds,
        wall_with_manual_seconds=outcome.wall_with_manual_seconds,
        wait_seconds=outcome.wait_seconds,
        cost_per_month_usd=outcome.cost_per_month_usd,
        unpriced_seconds=outcome.bill.unpriced_seconds,
    )


def difference(found: Forecast) -> Difference:
    wall, machine, cost, monthly = found.difference
    dollars = range_keys("cost", "usd", cost) | range_keys("cost_per_month", "usd", monthly)
    return Difference(**time_keys(wall, machine), **dollars)


def not_priced(found: Forecast) -> list[NotPricedRow]:
    return [NotPricedRow(**edit._asdict()) for edit in found.not_priced]


def subject(found: Forecast) -> str:
    """`the typical pull request build`: what the figures of a build are about."""
    history = found.history
    if history.is_chosen and len(found.builds) == 1:
        return f"build {found.builds[0]}"
    if found.trigger and len(found.changed.builds.by_trigger) > 1:
        name = _TRIGGERS.get(found.trigger, found.trigger.replace("_", " "))
        return f"the typical {name} build"
    return "the median build" if history.is_chosen else "the typical build"


def effect(found: Forecast) -> str:
    """`goes from 2 h to 1 h, for $3 more a build and $90 more a month`: after the subject."""
    was, now = (format_duration(each.wall_seconds) for each in (found.before, found.after))
    if not found.changed.started.any():
        return f"no longer runs, {price(found)}"
    wall = f"stays at {now}" if was == now else f"goes from {was} to {now}"
    if not found.not_priced:
        return f"{wall}, {price(found)}"
    caveat = _not_priced(found)
    changes = build_change(found.before, found.after), month_change(found.before, found.after)
    if all(change.is_nil for change in changes if change):
        return f"{wall} as far as can be told; {caveat}"
    return f"{wall}, {price(found)}; {caveat}"


def sentence(found: Forecast) -> str:
    """The whole effect, for an answer whose headline is about something else."""
    words = f"{subject(found)} {effect(found)}."
    return words[0].upper() + words[1:]


def _not_priced(found: Forecast) -> str:
    """`1 edit is not priced, and could save up to $40 a month`."""
    bounds = [edit.at_most_usd_per_month for edit in found.not_priced]
    count = len({(edit.step, edit.edit) for edit in found.not_priced})
    words = f"{plural(count, 'edit')} {'is' if count == 1 else 'are'} not priced"
    if None in bounds or not any(bounds):
        return words
    most = min(sum(filter(None, bounds)), found.before.cost_per_month_usd or 0.0)
    return f"{words}, and could save up to {money(most)} a month"


def price(found: Forecast) -> str:
    """`for $3 more a build and $90 more a month`, or whichever of the two changes."""
    old, new = found.before, found.after
    build, month = build_change(old, new), month_change(old, new)
    words = price_phrase(_totals(old), _totals(new), "build")
    if month is None or month.is_nil:
        return words
    if build.is_nil:
        words = price_phrase(_monthly(old), _monthly(new), "month")
        is_bare_amount = words.startswith("for ") and not words.endswith(" a month")
        return f"{words} a month" if is_bare_amount else words
    if month.usd is None or build.usd is None:
        return words
    return f"{words} and {more_or_less(month.usd, money)} a month"


def build_change(old: Outcome, new: Outcome) -> CostChange:
    usd = (new.bill - old.bill).priced_usd
    return CostChange.of(usd, _unpriced(old.bills), _unpriced(new.bills))


def month_change(old: Outcome, new: Outcome) -> CostChange | None:
    """None if nothing tells how often builds come."""
    if old.monthly is None:
        return None
    usd = (new.cost_per_month_usd or 0.0) - (old.cost_per_month_usd or 0.0)
    return CostChange.of(usd, _unpriced(old.monthly_bills), _unpriced(new.monthly_bills))


def _unpriced(bills: Mapping[str, Bill]) -> dict[str, float]:
    return {queue: bill.unpriced_seconds for queue, bill in bills.items() if bill.has_unpriced}


def _totals(side: Outcome) -> Totals:
    return Totals(side.wall, side.machine, side.cost, _unpriced(side.bills))


def _monthly(side: Outcome) -> Totals:
    bill, usd = side.monthly or Bill(), side.cost_per_month_usd
    machine, cost = Estimate.of([bill.machine_seconds]), None if usd is None else Estimate.of([usd])
    return Totals(side.wall, machine, cost, _unpriced(side.monthly_bills))


def figures(found: Forecast) -> list[Figure]:
    """Wall time, machine time, and the cost of a build and of a month."""
    shown = compared_figures(_totals(found.before), _totals(found.after), "build")
    old, new = _monthly(found.before), _monthly(found.after)
    if old.cost or new.cost:
        rate = found.after.builds_per_day or 0.0
        figure = cost_figure(old, new, "month")
        detail = f"at {round(rate, 2 if rate < 1 else 1):,g} builds a day"
        shown.append(replace(figure, detail=figure.detail or detail))
    shows = format_duration, format_duration, money, money
    shown = [_with_range(*each) for each in zip(shown, found.difference, shows, strict=False)]
    if found.not_priced:
        return [replace(f, change="not priced") if f.change == "no change" else f for f in shown]
    return shown


def _with_range(figure: Figure, change: Estimate | None, show: Callable[[float], str]) -> Figure:
    """With that of its change in place of one side's, where there is a change to tell of."""
    if change is None or not figure.change or show(abs(change.expected)) == show(0):
        return figure
    low, high = (signed(end, show, "seconds") or "0" for end in (change.low, change.high))
    detail = f"80% range of change: {low} to {high}"
    return figure if low == high else replace(figure, detail=detail)


class _Span(NamedTuple):
    start: float = 0.0
    end: float = 0.0

    @property
    def seconds(self) -> float:
        return self.end - self.start


def chart(found: Forecast) -> style.Chart:
    """The headline's wall times, over the steps that changed or end last in one build like them."""
    before, after = found.before, found.after
    rows = np.intersect1d(before.rows, after.rows[after.month.started[after.rows]])[::-1]
    row = None
    if len(rows):
        rows = _most_changed(before, after, rows)
        was, now = (side.unaided.walls[rows] - side.wall_seconds for side in (before, after))
        row = rows[(abs(was) + abs(now) + abs(now - was)).argmin()]
    old, new = before.timeline(row), after.timeline(row)
    several = _on_several_queues(old) | _on_several_queues(new)
    sides = {"Before": _spans(old, several), "After": _spans(new, several)}
    shown = _chosen(*sides.values())

    def bar(position: int, name: str, side: str, span: _Span) -> dict[str, Any]:
        ends = {**span._asdict(), "ends after": format_duration(span.end)}
        return {"position": position, "step": name, "side": side, **ends}

    walls = {"Before": before.wall_seconds, "After": after.wall_seconds}
    top = "Whole build" if len(before.rows) == 1 else "The typical build"
    whole = [bar(0, top, side, _Span(end=wall)) for side, wall in walls.items()]
    parts = [
        bar(position, name, side, spans[name])
        for side, spans in sides.items()
        for position, name in enumerate(shown, 1)
        if name in spans
    ]
    # The rest of the axis is room for the labels of the whole build's bars.
    longest = max(old.wall_seconds, new.wall_seconds, 1.15 * max(walls.values()))
    lanes = marks.lanes("position", [top, *shown])
    x = marks.durations("x", "start", "Time since the build began", longest) | marks.ends(x="end")
    colour = marks.key(whole, "side", marks.SIDES)
    tooltip = marks.tooltip("step", "side", "ends after")
    return marks.chart(
        marks.layer("bar", [*whole, *parts], x, lanes, colour, tooltip, cornerRadius=2),
        marks.text(whole, "ends after", marks.number("x", "end"), lanes, dx=5, fontWeight="bold"),
        title=f"Wall time, and the steps that changed or end last in build {old.build}",
        height=32 * (len(shown) + 1),
    )


def _most_changed(before: Outcome, after: Outcome, rows: Indexes) -> Indexes:
    """Those of the builds in which the most of the edited steps come, go or end at another time."""
    old, new, counts = before.month, after.month, np.zeros(len(rows))
    for step in {**old.runs, **new.runs}:
        if old.runs.get(step) != new.runs.get(step):
            has_both = old.has(step)[rows] & new.has(step)[rows]
            counts += old.has(step)[rows] != new.has(step)[rows]
            if has_both.any():
                moved = before.unaided.ends[step][rows] - after.unaided.ends[step][rows]
                counts += has_both & (abs(moved) >= 1)
    return rows[counts == counts.max()]


def _on_several_queues(timeline: Timeline) -> set[str]:
    queues = grouped((bar.step, bar.queue) for bar in timeline.bars)
    return {step for step, own in queues.items() if len(set(own)) > 1}


def _spans(timeline: Timeline, several: Collection[str]) -> dict[str, _Span]:
    """Each step's first start and last end. One that runs on `several` queues has one for each."""
    names = (f"{b.step} ({b.queue})" if b.step in several else b.step for b in timeline.bars)
    return {
        name: _Span(min(bar.start for bar in bars), max(bar.end for bar in bars))
        for name, bars in grouped(zip(names, timeline.bars, strict=True)).items()
    }


def _chosen(old: dict[str, _Span], new: dict[str, _Span]) -> list[str]:
    pairs = {name: (old.get(name, _Span()), new.get(name, _Span())) for name in {**old, **new}}
    ends = {name: max(was.end, now.end) for name, (was, now) in pairs.items()}
    names = sorted(ends, key=lambda name: -ends[name])
    changed = [name for name in names if abs(pairs[name][0].seconds - pairs[name][1].seconds) >= 1]
    last_after = sorted(new, key=lambda name: -new[name].end)[:2]
    wanted = dict.fromkeys([*names[:2], *last_after, *changed, *names])
    return sorted(list(wanted)[:_MOST_STEPS], key=lambda name: -ends[name])
