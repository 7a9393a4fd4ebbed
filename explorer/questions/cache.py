"""What has been worked out from a store, kept until the store changes."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from cachetools import LRUCache

MAX_ENTRIES = 256

T = TypeVar("T")


class Cache:
    """Safe to share between threads. The entry that was used longest ago goes first."""

    def __init__(self, revision: Callable[[], Hashable]) -> None:
        self._current_revision = revision
        self._revision: Hashable = None
        self._entries: LRUCache[Hashable, Any] = LRUCache(MAX_ENTRIES)
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            if (revision := self._current_revision()) != self._revision:
                self._revision, self._entries = revision, LRUCache(MAX_ENTRIES)
            # If the store changes during `compute`, its value goes out with these entries.
            entries = self._entries
            if key in entries:
                return cast(T, entries[key])
        value = compute()
        with self._lock:
            entries[key] = value
        return value

    def clear(self) -> None:
        with self._lock:
            self._entries = LRUCache(MAX_ENTRIES)
