"""Keeping within a service's rate limits, over all of a sync's threads."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime

import httpx

from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.providers.access import Access

SHARE_LEFT = 0.55  # of GitHub's hourly limit, which all of a repository's workflows draw on

# Buildkite has a limit for the organisation and one for the user; GitHub's names start with x-.
_LIMITS = ("ratelimit", "ratelimit-user", "x-ratelimit")


class RateLimitError(ExplorerError):
    """It would take too long to wait."""


class StoppedError(Exception):
    """The sync has ended, so a thread that was waiting should too."""


class ShareSpentError(Exception):
    """A sync has fetched as much as it may: --max-builds, or its share of the rate limit."""


class RateLimiter:
    """Lets requests through: at most `workers` at once, and none while a limit is used up."""

    def __init__(
        self, access: Access, workers: int, max_wait_seconds: float, *, leaves_most: bool = False
    ) -> None:
        self.workers, self.max_wait_seconds = workers, max_wait_seconds
        self.spare = math.inf  # the requests that it may still make, if it leaves most to others
        self._leaves_most = leaves_most
        self._service = access.service.name
        self._gap_seconds = 60 / access.per_minute
        self._changed = threading.Condition()
        self._stopped = threading.Event()
        self._open_at = 0.0
        self._in_flight = 0
        self._remaining = math.inf

    @contextmanager
    def request_slot(self) -> Iterator[None]:
        with self._changed:
            while True:
                if self._stopped.is_set():
                    raise StoppedError
                if self.spare <= self._in_flight:
                    raise ShareSpentError
                wait = self.wait_seconds
                if wait > self.max_wait_seconds:
                    used_up = f"is used up for the next {format_duration(wait)}"
                    raise RateLimitError(f"{self._service}'s rate limit {used_up}.")
                if wait <= 0 and self._in_flight < max(1, min(self.workers, self._remaining)):
                    break
                self._changed.wait(wait if wait > 0 else None)
            self._in_flight += 1
            self._open_at = time.monotonic() + self._gap_seconds
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def learn(self, headers: httpx.Headers, fallback_seconds: float | None) -> None:
        """Learn from a reply. One that a limit refused comes with a wait for when it names none."""
        left = {name: _number(headers.get(f"{name}-remaining")) for name in _LIMITS}
        resets = {name: _seconds(headers, f"{name}-reset") for name in _LIMITS}
        waits = [resets[name] for name in _LIMITS if left[name] == 0]
        if fallback_seconds is not None:
            waits.append(_seconds(headers, "retry-after"))
            if all(wait is None for wait in waits):
                waits = [resets[name] for name in _LIMITS if left[name] is None]
        told = [wait for wait in waits if wait is not None]
        wait = max(told, default=fallback_seconds or 0.0)
        if fallback_seconds is not None and wait < 1:
            wait = min(1.0, fallback_seconds)  # a reset rounded down to 0 is not yet over
        with self._changed:
            self._remaining = min((n for n in left.values() if n is not None), default=math.inf)
            hourly, remaining = _number(headers.get("x-ratelimit-limit")), left["x-ratelimit"]
            if self._leaves_most and hourly and remaining is not None:
                self.spare = min(self.spare, remaining - hourly * SHARE_LEFT)
            self._open_at = max(self._open_at, time.monotonic() + wait)

    @property
    def wait_seconds(self) -> float:
        """Until the next request may be made."""
        return self._open_at - time.monotonic()

    def sleep(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise StoppedError

    def stop(self) -> None:
        self._stopped.set()
        with self._changed:
            self._changed.notify_all()


def _number(text: str | None) -> float | None:
    with suppress(ValueError):
        if math.isfinite(number := float(text or "")):
            return number
    return None


def _epoch(date: str | None) -> float | None:
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(date or "").timestamp()
    return None


def _seconds(headers: httpx.Headers, name: str) -> float | None:
    """Buildkite gives the seconds left, GitHub and GitLab an epoch, and HTTP allows a date."""
    value = _number(headers.get(name))
    value = _epoch(headers.get(name)) if value is None else value
    if value is not None and value > 1e9:
        value -= _epoch(headers.get("date")) or time.time()  # by the server's clock, not ours
    return None if value is None else max(0.0, value)
