"""How often a schedule fires."""

import re
from datetime import date, timedelta
from functools import lru_cache

from explorer.core.durations import DAYS_A_MONTH

_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_NAMES = {
    **{name: number for number, name in enumerate(_MONTHS, 1)},
    **{name: number for number, name in enumerate(_WEEKDAYS)},
}
_PART = re.compile(r"(?:\*|(\d\d?)(?:-(\d\d?))?)(?:/([1-9]\d?))?")
_MOST_AN_HOUR = 12  # GitHub starts a schedule at most every five minutes
_DAYS = 52 * 7


@lru_cache(maxsize=1024)
def runs_a_month(cron: str) -> float | None:
    """None for what is no cron line."""
    fields = re.sub("[a-z]+", lambda name: str(_NAMES.get(name[0], "?")), cron.lower()).split()
    sets = [_numbers(text, *ends) for text, ends in zip(fields, _RANGES, strict=False)]
    if len(fields) != len(_RANGES) or not all(sets):
        return None
    minutes, hours, days, months, weekdays = sets
    # Where both kinds of day are given, either will do.
    combine = all if "*" in (fields[2][0], fields[4][0]) else any
    weekdays = {number % 7 for number in weekdays}
    year = (date(2025, 1, 1) + timedelta(offset) for offset in range(_DAYS))
    count = sum(
        day.month in months and combine((day.day in days, day.isoweekday() % 7 in weekdays))
        for day in year
    )
    return min(len(minutes), _MOST_AN_HOUR) * len(hours) * count / _DAYS * DAYS_A_MONTH


def _numbers(text: str, least: int, most: int) -> set[int]:
    found: set[int] = set()
    for part in text.split(","):
        if not (match := _PART.fullmatch(part)):
            return set()
        first, last, step = match.groups()
        if first and not last and not step:
            last = first
        found.update(range(int(first or least), int(last or most) + 1, int(step or 1)))
    return {number for number in found if least <= number <= most}
