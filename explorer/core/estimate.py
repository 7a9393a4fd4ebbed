"""A predicted figure, how wrong it may be, and what it rests on."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

Basis = Literal["measured", "estimated", "assumed"]

_STRONGEST_FIRST: tuple[Basis, ...] = ("measured", "estimated", "assumed")


def weakest(*bases: Basis) -> Basis:
    return max(bases, key=_STRONGEST_FIRST.index)


@dataclass(frozen=True, slots=True)
class Estimate:
    """Seconds, or a parameter. Four outcomes in five should lie between `low` and `high`."""

    expected: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> "Estimate":
        """Their median, and the range that one more of them would fall in."""
        ordered = sorted(values)
        return cls(*(quantile(ordered, share) for share in (0.5, 0.1, 0.9)))

    @property
    def spread(self) -> "Spread":
        return Spread.between(self.expected, self.low, self.high)


@dataclass(frozen=True, slots=True)
class Spread:
    """An 80% range, as the natural logs of the factors below and above a figure."""

    down: float = 0.0
    up: float = 0.0

    @classmethod
    def of_errors(cls, log_errors: Sequence[float]) -> "Spread":
        """The range that held four in five of these, each the log of actual over predicted."""
        ordered = sorted(log_errors)
        return cls(max(0.0, -quantile(ordered, 0.1)), max(0.0, quantile(ordered, 0.9)))

    @classmethod
    def between(cls, expected: float, *others: float) -> "Spread":
        errors = [log_ratio(other, expected) for other in (expected, *others)]
        return cls(-min(errors), max(errors))

    def __add__(self, other: "Spread") -> "Spread":
        """Two independent uncertainties together."""
        return Spread(math.hypot(self.down, other.down), math.hypot(self.up, other.up))

    def __mul__(self, factor: float) -> "Spread":
        return Spread(self.down * factor, self.up * factor)

    def around(self, expected: float) -> Estimate:
        return Estimate(expected, expected * math.exp(-self.down), expected * math.exp(self.up))


def middle(values: Iterable[float | None]) -> float | None:
    """The median of those that are known."""
    known = [value for value in values if value is not None]
    return median(known) if known else None


def log_ratio(actual: float, predicted: float) -> float:
    return math.log(max(actual, 0.001) / max(predicted, 0.001))


def quantile(ordered: Sequence[float], share: float) -> float:
    """Of sorted values, at the rank where `share` of further values would fall below."""
    return _at(ordered, min(max(share * (len(ordered) + 1) - 1, 0), len(ordered) - 1))


def percentile(ordered: Sequence[float], share: float) -> float:
    """Of sorted values, at the rank where `share` of these very values are below."""
    return _at(ordered, share * (len(ordered) - 1))


def _at(ordered: Sequence[float], rank: float) -> float:
    below = ordered[math.floor(rank)]
    return below + (ordered[math.ceil(rank)] - below) * (rank % 1)
