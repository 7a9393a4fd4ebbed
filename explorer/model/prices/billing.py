"""The rule for what a job costs, and the sum of such costs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass


def billed_seconds(job_seconds: float, round_up_seconds: float | None) -> float:
    """A job's time, rounded up to its queue's unit of billing if the queue has one.

    `store/spend.py` has the same rule in SQL.
    """
    if not round_up_seconds:
        return job_seconds
    # Without the inner rounding, an error in a float's last digit would bill a whole unit more.
    return math.ceil(round(job_seconds / round_up_seconds, 9)) * round_up_seconds


@dataclass(frozen=True, slots=True)
class Bill:
    """What some jobs come to. `PriceBook.bill` makes one, and `Bill()` is that of no job.

    Bills add, subtract and scale, so a mean and a difference are bills too.
    """

    machine_seconds: float = 0.0
    priced_usd: float = 0.0
    unpriced_seconds: float = 0.0  # the part of the machine time that the dollars leave out
    has_priced: bool = False
    has_unpriced: bool = False

    @property
    def cost_usd(self) -> float | None:
        """None where all of it is unpriced, which is not free."""
        return None if self.has_unpriced and not self.has_priced else self.priced_usd

    @classmethod
    def total(cls, bills: Iterable["Bill"]) -> "Bill":
        """Their exact sum, which is the same in any order."""
        parts = list(bills)
        return cls(
            math.fsum(part.machine_seconds for part in parts),
            math.fsum(part.priced_usd for part in parts),
            math.fsum(part.unpriced_seconds for part in parts),
            any(part.has_priced for part in parts),
            any(part.has_unpriced for part in parts),
        )

    def __add__(self, other: "Bill") -> "Bill":
        return Bill.total((self, other))

    def __sub__(self, other: "Bill") -> "Bill":
        return self + other * -1

    def __mul__(self, factor: float) -> "Bill":
        figures = self.machine_seconds, self.priced_usd, self.unpriced_seconds
        seconds, usd, left_out = (figure * factor for figure in figures)
        return Bill(seconds, usd, left_out, self.has_priced, self.has_unpriced)

    def __truediv__(self, count: float) -> "Bill":
        return self * (1 / count)
