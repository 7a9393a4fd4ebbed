"""Spells that overlap: how many do, and clocks that run while they do."""

from dataclasses import dataclass

import numpy as np

from explorer.model.arrays import Floats, Indexes

_HOUR, _HOURS_A_WEEK = 3600, 168
_FIRST_MONDAY = 4 * 24  # in hours since the epoch


def at_once(starts: Floats, ends: Floats) -> Indexes:
    """How many spells are open at each start, in the order of the starts."""
    return np.arange(1, len(starts) + 1) - np.searchsorted(np.sort(ends), np.sort(starts), "right")


@dataclass(frozen=True, eq=False)
class Clock:
    _moments: Floats
    _readings: Floats

    @classmethod
    def of(cls, starts: Floats, ends: Floats, at_least: int | None = None) -> "Clock":
        """It runs while `at_least` so many of these spells overlap, or else once for each."""
        moments = np.concatenate([[0.0], starts, ends])
        steps = np.concatenate([[0], np.ones(len(starts)), -np.ones(len(ends))])
        order = np.argsort(moments, kind="stable")
        count = np.cumsum(steps[order])[:-1]
        pace = count if at_least is None else count >= at_least
        return cls(moments[order], np.append(0.0, np.cumsum(np.diff(moments[order]) * pace)))

    def between(self, starts: Floats, ends: Floats) -> Floats:
        """The seconds that it ran within each of these spells."""
        later, earlier = (np.interp(at, self._moments, self._readings) for at in (ends, starts))
        return np.asarray(later - earlier)


def by_hour_of_week(starts: Floats, ends: Floats, span: tuple[float, float]) -> list[float | None]:
    """How many of these spells overlap on average, from Monday 00:00 UTC. None outside `span`."""
    known = np.isfinite(ends - starts)
    hours = np.arange(span[0] // _HOUR, span[1] // _HOUR + 2)
    edges = (hours * _HOUR).clip(*span)
    slots = ((hours[:-1] - _FIRST_MONDAY) % _HOURS_A_WEEK).astype(int)
    elapsed = Clock.of(starts[known], ends[known]).between(edges[:-1], edges[1:])
    seconds = np.bincount(slots, elapsed, _HOURS_A_WEEK).clip(min=0)
    covered = np.bincount(slots, np.diff(edges), _HOURS_A_WEEK)
    return [round(s / c, 2) if c else None for s, c in zip(seconds, covered, strict=True)]
