"""An even sample of a month that has more builds than one sync may fetch.

Every day is counted, which takes a request. Some days are listed, and builds are drawn from those.
The next sync lists other days, so the sample grows, and the counts say what share it is.
"""

import math
from abc import abstractmethod
from collections import Counter
from concurrent.futures import Executor
from datetime import date, datetime, time, timedelta

from explorer.providers.client import PER_PAGE
from explorer.providers.source import BuildSource, ListedBuild
from explorer.store.synced import DayCount

LISTS_PER_BUILD = 0.4  # the requests for lists, for each build that is wanted
GOLDEN = (math.sqrt(5) - 1) / 2  # any run of its multiples is spread evenly between 0 and 1


class CountingSource(BuildSource):
    """A service that counts its builds without listing them."""

    @abstractmethod
    def count(self, low: datetime, high: datetime) -> int: ...

    @abstractmethod
    def since(self, low: datetime) -> tuple[float, datetime | None]:
        """How many builds there are, and when the newest was created."""

    def sample(
        self,
        low: datetime,
        newest: datetime,
        counts: dict[str, DayCount],
        wanted: float,
        pool: Executor,
    ) -> tuple[list[ListedBuild], bool]:
        """Bring `counts` up to date, and list enough days to draw `wanted` builds from.

        Gives their builds, in an order of which any start is even, and whether that was every day.
        """

        def bounds(day: str) -> tuple[datetime, datetime]:
            start = datetime.fromisoformat(day)
            return max(low, start), datetime.combine(start, time(23, 59, 59))

        def counted(day: str) -> DayCount:
            total = self.count(*bounds(day))
            return DayCount(total=total, is_over=day < today, workflows={}, listings=0)

        def listed(day: str) -> list[ListedBuild]:
            pages = self.created(*bounds(day))
            return list({build.build: build for page in pages for build in page}.values())

        today, length = newest.date().isoformat(), (newest.date() - low.date()).days + 1
        days = [str(newest.date() - timedelta(n)) for n in range(length)]
        stale = [day for day in days if day not in counts or not counts[day]["is_over"]]
        counts.update(zip(stale, pool.map(counted, stale), strict=True))
        days = [day for day in days if counts[day]["total"]]
        days.sort(key=lambda day: (day < today, counts[day]["listings"], _offset(day)))
        chosen = days[: _enough_days([counts[day]["total"] for day in days], wanted)]
        by_day = dict(zip(chosen, pool.map(listed, chosen), strict=True))
        for day, builds in by_day.items():
            counts[day]["total"] = len(builds)
            counts[day]["workflows"] = Counter(build.workflow for build in builds)
            counts[day]["listings"] += 1
        return _in_even_order(by_day), chosen == days


def _enough_days(totals: list[int], wanted: float) -> int:
    for days in range(len(totals)):
        requests = sum(math.ceil(total / PER_PAGE) for total in totals[:days])
        if requests >= wanted * LISTS_PER_BUILD and sum(totals[:days]) >= wanted:
            return days
    return len(totals)


def _offset(day: str) -> float:
    return date.fromisoformat(day).toordinal() * GOLDEN % 1


def _in_even_order(by_day: dict[str, list[ListedBuild]]) -> list[ListedBuild]:
    """Even over the days, and over each workflow's triggers and hours. A build keeps its place.

    A rare workflow gets a larger share of its runs, or it would get none.
    """
    sizes = Counter(build.workflow for builds in by_day.values() for build in builds)
    places = []
    for day, builds in by_day.items():
        # Days are chosen by their offsets, so the chosen ones have similar offsets.
        start = date.fromisoformat(day).toordinal() * math.sqrt(2)
        in_order = sorted(builds, key=lambda b: (b.workflow, b.event, b.created_at, b.build))
        for index, build in enumerate(in_order):
            place = (start + index * GOLDEN) % 1 * math.sqrt(sizes[build.workflow])
            places.append((build.is_open, place, build))
    return [build for *_, build in sorted(places, key=lambda entry: entry[:2])]
