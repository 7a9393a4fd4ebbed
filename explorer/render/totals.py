"""Before and after, for a step or a build: the three headline figures and the price in words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from explorer.core.durations import format_duration
from explorer.core.estimate import Estimate
from explorer.core.number import Number
from explorer.model.prices.billing import Bill
from explorer.model.prices.prices import PriceBook
from explorer.model.step.prediction import Prediction
from explorer.render.rows import Row, Seconds
from explorer.render.view import Figure
from explorer.render.words import change, money, more_or_less, signed

_UNNAMED = ""  # for unpriced time whose queue is not given
_DEAREST_USD_PER_HOUR = 100  # that a CI machine is likely to cost
_NEGLIGIBLE = 0.1  # of the change in dollars


class Times(Row):
    """The keys that `time_keys` fills, with which a row may start."""

    wall_seconds: Seconds
    wall_low_seconds: Seconds
    wall_high_seconds: Seconds
    machine_seconds: Seconds
    machine_low_seconds: Seconds
    machine_high_seconds: Seconds


@dataclass(frozen=True)
class Totals:
    """One side of a comparison."""

    wall: Estimate
    machine: Estimate
    cost: Estimate | None  # dollars on priced queues; None if all machine time is unpriced
    unpriced: Mapping[str, float]  # the seconds on each queue that has no price

    @classmethod
    def of(cls, wall: Estimate, machine: Estimate, bill: Bill, queue: str = _UNNAMED) -> "Totals":
        """The cost is taken to be as uncertain as the machine time. `queue` is the bill's one."""
        cost = None
        if (usd := bill.cost_usd) is not None:
            rate = usd / machine.expected if machine.expected else 0.0
            cost = Estimate(usd, rate * machine.low, rate * machine.high)
        return cls(wall, machine, cost, {queue: bill.unpriced_seconds})

    @classmethod
    def of_steps(cls, steps: Sequence[Prediction], book: PriceBook) -> "Totals":
        """Side by side. They share their assumptions, so their errors are taken to add up."""
        ends = ("expected", "low", "high")
        wall = (max((getattr(each.wall, end) for each in steps), default=0.0) for end in ends)
        machine = (sum(getattr(each.machine, end) for each in steps) for end in ends)
        bill = Bill.total(book.bill(each.queue, each.job_seconds) for each in steps)
        queue = steps[0].queue if len(steps) == 1 else _UNNAMED
        return cls.of(Estimate(*wall), Estimate(*machine), bill, queue)


@dataclass(frozen=True)
class CostChange:
    """What a change does to the bill. Where it shifts unpriced time, the dollars are only a part.

    That part is then never called a saving or a cost. Word every difference of costs through this.
    """

    priced_usd: float
    unpriced: Mapping[str, float]  # the seconds that each unpriced queue gains or loses

    @classmethod
    def of(
        cls, priced_usd: float, before: Mapping[str, float], after: Mapping[str, float]
    ) -> "CostChange":
        """From the seconds on each unpriced queue. Those that could hardly matter are left out."""
        gains = {q: after.get(q, 0.0) - before.get(q, 0.0) for q in sorted({*before, *after})}
        gains = {queue: gain for queue, gain in gains.items() if abs(gain) >= 1}
        at_most_usd = sum(map(abs, gains.values())) / 3600 * _DEAREST_USD_PER_HOUR
        return cls(priced_usd, gains if at_most_usd > _NEGLIGIBLE * abs(priced_usd) else {})

    @classmethod
    def between(cls, before: Totals, after: Totals) -> "CostChange":
        old, new = (side.cost.expected if side.cost else 0.0 for side in (before, after))
        return cls.of(new - old, before.unpriced, after.unpriced)

    @property
    def usd(self) -> float | None:
        """The whole change, or None where that is unknown."""
        return None if self.unpriced else self.priced_usd

    @property
    def is_nil(self) -> bool:
        return not (self.unpriced or self._has_dollars)

    @property
    def break_even_usd_per_hour(self) -> float | None:
        """The price of the unpriced time at which the bill stays the same, if there is one."""
        seconds = sum(self.unpriced.values())
        if not self._has_dollars or self._is_between_unpriced or seconds * self.priced_usd >= 0:
            return None
        return -self.priced_usd / seconds * 3600

    @property
    def _has_dollars(self) -> bool:
        return money(abs(self.priced_usd)) != money(0)

    @property
    def _is_between_unpriced(self) -> bool:
        return len({gain > 0 for gain in self.unpriced.values()}) > 1

    def phrase(self, per: str) -> str:
        """`for $3 more a build`, to end a headline."""
        dollars, seconds = f"{money(abs(self.priced_usd))} a {per}", sum(self.unpriced.values())
        if not self.unpriced:
            if not self._has_dollars:
                return "at the same cost"
            return f"for {more_or_less(self.priced_usd, money)} a {per}"
        if self._is_between_unpriced:
            return "at an unknown cost, since time moves both to and from unpriced queues"
        [first, *others] = self.unpriced
        where = "unpriced queues" if others or first == _UNNAMED else f"unpriced {first}"
        time = f"{format_duration(abs(seconds))} on {where}"
        if not self._has_dollars:
            return f"for {more_or_less(seconds, format_duration)} on {where}"
        if (price := self.break_even_usd_per_hour) is None:
            return f"{'adding' if seconds > 0 else 'freeing'} {time} as well as {dollars}"
        if seconds > 0:
            return f"trading {dollars} for {time}, which pays only below {money(price)} an hour"
        return f"trading {time} for {dollars}, which pays only above {money(price)} an hour"

    def cell(self) -> str:
        """`+$3`, for a table; blank for no change."""
        if not self.unpriced:
            return signed(self.priced_usd, money, "usd")
        price = self.break_even_usd_per_hour
        return Number(f"unpriced, even at {money(price)}/h" if price else "unpriced", None, "usd")


def compared_figures(
    before: Totals, after: Totals, per: str, wall_label: str = "Wall time"
) -> list[Figure]:
    """Wall time, machine time and cost. `per` is what is paid for: a "run" or a "build"."""
    return [
        _figure(wall_label, before.wall, after.wall, format_duration),
        _figure("Machine time", before.machine, after.machine, format_duration),
        cost_figure(before, after, per),
    ]


def cost_figure(before: Totals, after: Totals, per: str) -> Figure:
    is_partial = any(side.cost and any(side.unpriced.values()) for side in (before, after))
    label = f"Priced cost a {per}" if is_partial else f"Cost a {per}"
    figure = _figure(label, before.cost, after.cost, money)
    difference = CostChange.between(before, after)
    if difference.usd is not None or not (before.cost or after.cost):
        return figure
    detail = "The whole change is unknown"
    if (price := difference.break_even_usd_per_hour) is not None:
        detail = f"Breaks even at {money(price)} an hour"
    return replace(figure, change="", detail=detail)


def _figure(
    label: str, old: Estimate | None, new: Estimate | None, show: Callable[[float | None], str]
) -> Figure:
    was, now = old.expected if old else None, new.expected if new else None
    detail = ""
    if new and show(new.low) != show(new.high):
        detail = f"80% range: {show(new.low)} to {show(new.high)}"
    return Figure(label, show(now), show(was), change(was, now), detail)


def price_phrase(before: Totals, after: Totals, per: str) -> str:
    """`for $3 more a build`, to end a headline. In machine time, where neither side has a price."""
    if before.cost or after.cost or len({*before.unpriced} ^ {*after.unpriced}) > 1:
        return CostChange.between(before, after).phrase(per)
    extra_seconds = after.machine.expected - before.machine.expected
    if format_duration(abs(extra_seconds)) == format_duration(0):
        return "for the same machine time"
    return f"for {more_or_less(extra_seconds, format_duration)} machine time"
