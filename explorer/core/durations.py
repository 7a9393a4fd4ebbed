"""Durations as people type and read them."""

import re
from datetime import timedelta

from explorer.core.errors import ExplorerError
from explorer.core.number import Number

DAY, DAYS_A_MONTH = 86_400, 30
MAX_SECONDS = 366 * DAY
DURATION_FORMS = "like 90 (seconds), 19m or 1h30m, from 0 to a year"

_NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"
_TYPED = re.compile(
    rf"(?:{_NUMBER}d(?:ays?)?)?(?:{_NUMBER}h(?:ours?|rs?)?)?"
    rf"(?:{_NUMBER}m(?:in(?:ute)?s?)?)?(?:{_NUMBER}(?:s(?:ec(?:ond)?s?)?)?)?"
)
_UNIT_SECONDS = (86_400, 3_600, 60, 1)


def parse_duration(value: str | float | timedelta, what: str = "A duration") -> float:
    """Seconds, from a number or from text such as `90`, `19m` or `1h30m`."""
    seconds = float("nan")
    if isinstance(value, int | float) and not isinstance(value, bool):
        seconds = float(value)
    elif isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, str) and len(value) <= 40:
        match = _TYPED.fullmatch(re.sub(r"(?<!\d) | (?!\d)", "", value.lower()))
        # "1h30" could be 30 minutes or 30 seconds.
        if match and any(match.groups()) and not re.search(r"[a-z] *[\d.]+ *$", value.lower()):
            parts = zip(match.groups(), _UNIT_SECONDS, strict=True)
            seconds = sum(float(part) * unit for part, unit in parts if part)
    if not 0 <= seconds <= MAX_SECONDS:
        raise ExplorerError(f'{what} must be {DURATION_FORMS}; got "{value}".')
    return seconds


def format_duration(seconds: float | None) -> str:
    """`45 s`, `4 min 30 s`, `41 min`, `1 h 12 min`, `260 h`."""
    return Number(_in_words(seconds), seconds, "seconds")


def _in_words(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    if seconds < 0:
        return "−" + _in_words(-seconds)
    if seconds < 9.95:
        return f"{round(seconds, 1):g} s"
    if round(seconds) < 60:
        return f"{seconds:.0f} s"
    if round(seconds) < 600:
        minutes, rest = divmod(round(seconds), 60)
        return f"{minutes} min {rest} s" if rest else f"{minutes} min"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 100:
        return f"{seconds / 3600:,.0f} h"
    if not hours:
        return f"{minutes} min"
    return f"{hours} h {minutes} min" if minutes else f"{hours} h"
