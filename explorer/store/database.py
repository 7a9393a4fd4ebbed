"""The store's file: who may hold it, and for how long.

Any process that has a DuckDB file open blocks its writers. So nobody keeps it open: a reader holds
it for one question, a writer for one transaction, and both wait their turn on a lock file.
"""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
from filelock import ReadWriteLock, Timeout

from explorer.core import duck
from explorer.core.duck import literal as literal
from explorer.core.errors import ExplorerError
from explorer.store import schema

Connection = duckdb.DuckDBPyConnection

LOCK_WAIT_SECONDS = 600
MEMORY_LIMIT = "768MB"  # DuckDB spills to disk past it


@contextmanager
def scratch_connection() -> Iterator[Connection]:
    """A connection with no store attached, which spills to a folder of its own."""
    with tempfile.TemporaryDirectory(prefix="ci-explorer-") as spill:
        # Without a bound on vacuuming, a small write would repack all that a bulk import left.
        con = duck.connect(memory_limit=MEMORY_LIMIT, temp_directory=spill, max_vacuum_tasks=2)
        with closing(con):
            try:
                yield con
            except RuntimeError as error:
                if str(error) == "Query interrupted":  # DuckDB's word for Ctrl-C
                    raise KeyboardInterrupt from None
                raise


@dataclass(frozen=True)
class Store:
    """One DuckDB file. It reads as empty until the first write creates it."""

    path: Path

    def revision(self) -> tuple[tuple[int, int], ...]:
        """Changes with every write, and costs no query: the key for caches."""
        files = (self.path, self._beside("wal"))
        stats = []
        for file in files:
            try:
                stats.append(file.stat())
            except OSError:
                continue
        return tuple((stat.st_mtime_ns, stat.st_size) for stat in stats)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A read-only connection. Keep it only for the length of one question."""
        with self._explained("read"), scratch_connection() as con:
            if not self.path.exists():
                schema.migrate(con, 0)
                yield con
                return
            with self._lock(write=False), self._attached(con, self.path, "READ_ONLY"):
                if schema.format_of(con, str(self.path)) == len(schema.MIGRATIONS):
                    yield con
                    return
        with self.write():  # brings an older format up to date
            pass
        with self.read() as con:
            yield con

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction: all of it is kept, or none."""
        with self._explained("write"):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with scratch_connection() as con, self._lock(write=True):
                # A new store takes its name only once it is whole.
                is_new = not self.path.exists()
                target = self._beside("new") if is_new else self.path
                for leftover in ("new", "new.wal", "wal") if is_new else ():
                    self._beside(leftover).unlink(missing_ok=True)
                with self._attached(con, target, "READ_WRITE"):
                    found = 0 if is_new else schema.format_of(con, str(self.path))
                    con.begin()
                    schema.migrate(con, found)
                    yield con
                    con.commit()
                    if is_new:
                        con.execute("CHECKPOINT store")
                if is_new:
                    target.replace(self.path)

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")

    @contextmanager
    def _attached(self, con: Connection, path: Path, mode: str) -> Iterator[None]:
        # Closing here lets go of the file before the lock is released.
        with closing(con):
            con.execute(f"ATTACH {literal(path.absolute())} AS store (TYPE duckdb, {mode})")
            con.execute("USE store")
            yield

    @contextmanager
    def _lock(self, *, write: bool) -> Iterator[None]:
        file = self._beside("lock")
        if not write and not os.access(file if file.exists() else file.parent, os.W_OK):
            yield  # a read-only mount: DuckDB's own lock still keeps a reader from a writer
            return
        lock = ReadWriteLock(file, LOCK_WAIT_SECONDS, is_singleton=False)
        with closing(lock), lock.write_lock() if write else lock.read_lock():
            yield

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except Timeout:
            raise ExplorerError(
                f"{self.path} has been busy for {LOCK_WAIT_SECONDS} s. Try again later."
            ) from None
        except (OSError, sqlite3.Error, duckdb.Error) as error:
            if isinstance(error, duckdb.ProgrammingError | duckdb.DataError):
                raise  # a fault in our SQL, not in the file
            cause = str(error).splitlines()[0]
            raise ExplorerError(
                f"Cannot {verb} the store {self.path}: {cause} {_advice(cause)}"
            ) from None


def _advice(cause: str) -> str:
    if "lock" in cause.lower().split():
        return "Close the program that has it open."
    if any(
        sign in cause.lower() for sign in ("not a valid", "corrupt", "could not read", "serial")
    ):
        return "It is damaged or no store, and was left as it is. Restore a copy or choose another."
    return "Nothing was changed."
