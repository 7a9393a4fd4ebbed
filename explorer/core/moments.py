"""Times as people type them, as the store keeps them, and as the services take them."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from explorer.core.durations import parse_duration
from explorer.core.errors import ExplorerError


def in_utc(moment: datetime) -> datetime:
    """As the store keeps times. One without a zone is taken to be in UTC."""
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def from_epoch(seconds: float) -> datetime:
    return in_utc(datetime.fromtimestamp(seconds, UTC))


def now() -> datetime:
    return in_utc(datetime.now(UTC))


def seconds_between(start: datetime | None, end: datetime | None) -> float | None:
    return max(0.0, (end - start).total_seconds()) if start and end else None


def iso(moment: datetime) -> str:
    """In whole seconds, rounded down, as all the services take it."""
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def parse_moment(value: str | date, what: str) -> datetime:
    """A time in UTC, from a date, a date and time, or an age such as `30d`."""
    text = str(value).strip()
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text.upper())
        if moment.year < datetime.max.year:  # callers add a day
            return in_utc(moment)
    with suppress(ExplorerError, ValueError, OverflowError):
        # Days and weeks may go past the year that a duration is limited to.
        days = {"d": 1, "w": 7}.get(text[-1:].lower())
        age = timedelta(float(text[:-1]) * days) if days else timedelta(0, parse_duration(text))
        if age > timedelta(0) and text[-1].isalpha():
            return now() - age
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
