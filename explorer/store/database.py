"""The store's file: who may hold it, and for how long.

Any process that has a DuckDB file open blocks its writers. So nobody keeps it open: a reader holds
it for one question, a writer for one transaction, and both wait their turn on a lock file.
"""

import filecmp
import itertools
import logging
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path

import duckdb

from explorer.core.errors import ExplorerError
from explorer.store import lock, schema
from explorer.store.duck import Connection as Connection
from explorer.store.duck import SharedReader, connection, literal


class _ThisThread(threading.local):
    reader: SharedReader | None = None


class Store:
    """One DuckDB file. It reads as empty until the first write creates it."""

    def __init__(self, path: Path, *, backs_up: bool = True) -> None:
        self.path = path
        self._backs_up = backs_up  # before a migration
        self._thread = _ThisThread()

    def revision(self) -> tuple[tuple[int, int], ...]:
        """Changes with every write, and costs no query: the key for caches."""
        stats = []
        for file in (self.path, self._beside("wal")):
            with suppress(OSError):
                stats.append(file.stat())
        return tuple((stat.st_mtime_ns, stat.st_size) for stat in stats)

    @contextmanager
    def one_connection(self) -> Iterator[None]:
        """Within it, this thread's reads share a connection. Drop any temporary table after use."""
        if self._thread.reader is not None:
            yield
            return
        reader = self._thread.reader = SharedReader(self._open_to_read)
        try:
            yield
        finally:
            self._thread.reader = None
            reader.release()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A read-only connection. Fetch the rows and leave: a writer waits meanwhile."""
        reader = self._thread.reader
        with self._explained("read"), reader.use() if reader else self._open_to_read() as con:
            yield con

    @contextmanager
    def read_isolated(self) -> Iterator[Connection]:
        """A read-only connection that nothing else will use, so its settings may be changed."""
        self._release()
        with self._explained("read"), self._open_to_read(reusable=False) as con:
            yield con

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction: all of it is kept, or none."""
        self._release()
        with self._explained("write"):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._locked(write=True):
                # A new store takes its name only once it is whole.
                is_new = not self.path.exists()
                target = self._beside("new") if is_new else self.path
                if is_new:
                    for leftover in ("new.wal", "wal"):
                        self._beside(leftover).unlink(missing_ok=True)
                    target.write_bytes(_blank_store())
                with connection() as con:
                    _attach(con, target.absolute(), "READ_WRITE")
                    found = schema.format_of(con, str(self.path))
                    is_old = not is_new and found < len(schema.MIGRATIONS)
                    backup = self._back_up(con, found) if is_old and self._backs_up else None
                    con.begin()
                    schema.migrate(con, found)
                    yield con
                    con.commit()
                    if is_new:
                        con.execute("CHECKPOINT store")
                if is_new:
                    target.replace(self.path)
        if backup:
            logging.getLogger(__name__).warning(
                f"{self.path} was upgraded, and older versions of CI Explorer cannot open it. "
                f"The store as it was is kept as {backup.name}; delete that when you like."
            )

    def _back_up(self, con: Connection, found: int) -> Path:
        """Copy a store that is about to be migrated, to a name that holds nothing else."""
        con.execute("CHECKPOINT store; USE memory; DETACH store")
        partial = self._beside("new")
        shutil.copy(self.path, partial)
        for number in itertools.count(1):
            backup = self._beside(f"format-{found}" + (f"-{number}" if number > 1 else ""))
            if not backup.exists() or filecmp.cmp(backup, partial, shallow=False):
                break
        partial.replace(backup)
        _attach(con, self.path.absolute(), "READ_WRITE")
        return backup

    def _release(self) -> None:
        if self._thread.reader is not None:
            self._thread.reader.release()

    @contextmanager
    def _open_to_read(self, *, reusable: bool = True) -> Iterator[Connection]:
        if not self.path.exists():
            with tempfile.TemporaryDirectory(prefix="ci-explorer-") as folder:
                (blank := Path(folder, "blank.duckdb")).write_bytes(_blank_store())
                with connection(reusable=reusable) as con:
                    _attach(con, blank, "READ_ONLY")
                    yield con
            return
        with self._locked(write=False), connection(reusable=reusable) as con:
            _attach(con, self.path.absolute(), "READ_ONLY")
            if schema.format_of(con, str(self.path)) == len(schema.MIGRATIONS):
                yield con
                return
        if os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK):
            with self.write():  # brings an older format up to date
                current = self
        else:
            current, _folder = _writable_copy(self.path, self.revision())
        with current._open_to_read(reusable=reusable) as con:
            yield con

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")

    @contextmanager
    def _locked(self, *, write: bool) -> Iterator[None]:
        file = self._beside("lock")
        if not write and not os.access(file if file.exists() else file.parent, os.W_OK):
            yield  # a read-only mount: DuckDB's own lock still keeps a reader from a writer
            return
        with lock.locked(file, write=write):
            yield

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise ExplorerError(
                f"{self.path} has been busy for {lock.WAIT_SECONDS} s. Try again later."
            ) from None
        except (OSError, duckdb.Error) as error:
            if isinstance(error, duckdb.ProgrammingError | duckdb.DataError):
                raise  # a fault in our SQL, not in the file
            cause = str(error).splitlines()[0]
            raise ExplorerError(
                f"Cannot {verb} the store {self.path}: {cause} {_advice(cause)}"
            ) from None


def among(con: Connection, builds: str) -> str:
    """A condition on build_id, with the bounds spelled out for the zone maps."""
    [(low, high)] = con.execute(f"SELECT min(build_id), max(build_id) FROM {builds}").fetchall()
    if low is None:
        return "false"
    return f"build_id BETWEEN {low} AND {high} AND build_id IN (SELECT build_id FROM {builds})"


def has_rows(con: Connection, relation: str) -> bool:
    """A statement over wide rows takes long to plan, so it pays to ask first if it is needed."""
    return bool(con.execute(f"SELECT 1 FROM {relation} LIMIT 1").fetchall())


@cache
def _blank_store() -> bytes:
    """The file of a store with nothing in it. Copying it is much quicker than building it again."""
    with tempfile.TemporaryDirectory(prefix="ci-explorer-") as folder, connection() as con:
        _attach(con, path := Path(folder, "blank.duckdb"), "READ_WRITE")
        con.begin()
        schema.migrate(con, 0)
        con.execute("COMMIT; USE memory; DETACH store")
        return path.read_bytes()


def _attach(con: Connection, path: Path, mode: str) -> None:
    con.execute(f"ATTACH {literal(path)} AS store (TYPE duckdb, {mode}); USE store")


@lru_cache(maxsize=2)
def _writable_copy(path: Path, _revision: object) -> tuple[Store, tempfile.TemporaryDirectory[str]]:
    """A store of an older format on a read-only mount is upgraded, and read, in a copy."""
    folder = tempfile.TemporaryDirectory(prefix="ci-explorer-")
    original, copy = Store(path), Store(Path(folder.name, path.name), backs_up=False)
    with original._locked(write=False):
        shutil.copyfile(path, copy.path)
        if original._beside("wal").exists():
            shutil.copyfile(original._beside("wal"), copy._beside("wal"))
    return copy, folder


def _advice(cause: str) -> str:
    if "lock" in cause.lower().split():
        return "Close the program that has it open."
    if re.search("not a valid|corrupt|could not read|serial", cause.lower()):
        return "It is damaged or no store, and was left as it is. Restore a copy or choose another."
    return "Nothing was changed."
