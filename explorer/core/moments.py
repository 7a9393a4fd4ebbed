"""Dates as people type them."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from explorer.core.durations import parse_duration
from explorer.core.errors import ExplorerError


def parse_moment(value: str | date, what: str) -> datetime:
    """A time in UTC, from a date, a date and time, or an age such as `30d`."""
    text = str(value).strip()
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text.upper())
        if moment.year < datetime.max.year:  # callers add a day
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    with suppress(ExplorerError, ValueError, OverflowError):
        # Days and weeks may go past the year that a duration is limited to.
        days = {"d": 1, "w": 7}.get(text[-1:].lower())
        age = timedelta(float(text[:-1]) * days) if days else timedelta(0, parse_duration(text))
        if age > timedelta(0) and text[-1].isalpha():
            return datetime.now(UTC).replace(tzinfo=None) - age
    raise ExplorerError(
        f'{what} must be a date such as 2026-03-11, or an age such as 30d or 12h; got "{value}".'
    )


def is_whole_day(value: str | date) -> bool:
    """Whether it is a date with no time of day."""
    try:
        date.fromisoformat(str(value).strip())
    except ValueError:
        return False
    return True
