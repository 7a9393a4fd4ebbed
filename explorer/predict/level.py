"""What a series of run times will be next, and how far off that has been."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median

from explorer.core.estimate import Spread, log_ratio

WINDOW = 7
SHIFT = 1.05  # two runs in a row this far to one side of the median are a new level

_ERRORS_KEPT = 12
_PRIOR_ERROR = 0.05  # the usual miss of a step that nothing is known of
_PRIOR_SPREAD = Spread(2.0, 2.6)  # in usual misses; runs overshoot more than they undershoot


def level(values: Sequence[float]) -> float:
    """The median of the last seven, or of the last three after a shift."""
    return _level(tuple(values[-WINDOW:]))


@lru_cache(maxsize=2**16)
def _level(values: tuple[float, ...]) -> float:
    usual, last_two = median(values), values[-2:]
    if min(last_two) > usual * SHIFT or max(last_two) < usual / SHIFT:
        return median(values[-3:])
    return usual


def misses(values: Sequence[float]) -> list[float]:
    """The log error of `level` on each value after the first, from the values before it."""
    return [
        log_ratio(values[i], _level(tuple(values[max(0, i - WINDOW) : i])))
        for i in range(1, len(values))
    ]


@dataclass(frozen=True)
class Noise:
    """How much runs vary, learned from the misses on every step of a pipeline."""

    usual_miss: float = _PRIOR_ERROR
    shape: Spread = _PRIOR_SPREAD

    @classmethod
    def learn(cls, series: Iterable[Sequence[float]]) -> "Noise":
        """Choose the range that would have held four in five of the recent misses in `series`."""
        series = list(series)
        recent = [abs(miss) for each in series for miss in each[-_ERRORS_KEPT:]]
        if len(recent) < 30:
            return cls()
        noise = cls(max(median(recent), 0.001))
        scaled = [
            each[i] / noise._scale(each[:i])
            for each in series
            for i in range(max(0, len(each) - _ERRORS_KEPT), len(each))
        ]
        return cls(noise.usual_miss, Spread.of_errors(scaled))

    def spread(self, own_misses: Sequence[float]) -> Spread:
        return self.shape * self._scale(own_misses)

    def _scale(self, own_misses: Sequence[float]) -> float:
        """A step's own usual miss, pulled towards the pipeline's while it has few runs."""
        own = [abs(miss) for miss in own_misses[-_ERRORS_KEPT:]]
        return (len(own) * median(own or [0.0]) + 2 * self.usual_miss) / (len(own) + 2)
