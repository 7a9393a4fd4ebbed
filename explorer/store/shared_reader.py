"""One connection for all the reads of a question."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from explorer.store.connections import Connection

IDLE_SECONDS = 0.25


class SharedReader:
    """Opens on first use. It lets go when idle, so a long computation keeps no writer waiting."""

    def __init__(self, open_store: Callable[[], AbstractContextManager[Connection]]) -> None:
        self._open_store = open_store
        self._held = ExitStack()
        self._con: Connection | None = None
        self._timer: threading.Timer | None = None
        self._in_use = threading.RLock()

    @contextmanager
    def use(self) -> Iterator[Connection]:
        with self._in_use:
            self._stop_timer()
            if self._con is None:
                self._con = self._held.enter_context(self._open_store())
            try:
                yield self._con
            finally:
                self._stop_timer()
                self._timer = threading.Timer(IDLE_SECONDS, self.release)
                self._timer.start()

    def release(self) -> None:
        with self._in_use:
            self._stop_timer()
            self._con = None
            self._held.close()

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
