"""Many readers or one writer, across threads and processes.

The lock is a transaction on an empty SQLite file. It is portable, it ends with its process, and a
waiting writer goes before new readers. A locking library would add a tenth to the start-up time.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from explorer.core.errors import ExplorerError

WAIT_SECONDS = 600
_TRY_SECONDS = 1  # Ctrl-C is not heard while SQLite waits


@contextmanager
def locked(file: Path, *, write: bool) -> Iterator[None]:
    """Raises TimeoutError after WAIT_SECONDS."""
    deadline = time.monotonic() + WAIT_SECONDS
    with ExitStack() as held:
        try:
            con = sqlite3.connect(file, _TRY_SECONDS, isolation_level=None, check_same_thread=False)
            held.enter_context(closing(con))
            while not _try_lock(con, write=write):
                if time.monotonic() > deadline:
                    raise TimeoutError
        except sqlite3.Error as error:
            advice = "Delete it: it holds no data." if file.exists() else "Check its folder."
            raise ExplorerError(
                f"Cannot use the lock file {file}: {error}. The store was not touched. {advice}"
            ) from None
        yield


def _try_lock(con: sqlite3.Connection, *, write: bool) -> bool:
    try:
        if write:
            con.execute("PRAGMA journal_mode = MEMORY")
            con.execute("BEGIN EXCLUSIVE")
        else:
            con.execute("BEGIN")
            con.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        con.rollback()
        return False
    return True
