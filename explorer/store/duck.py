"""DuckDB itself: its literals, its frames, and connections with no store attached.

Starting DuckDB takes ten times as long as attaching a file, so an idle instance is kept for the
next use. It holds no file, and only one thread has it at a time.
"""

import atexit
import json
import os
import re
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

if TYPE_CHECKING:
    import polars as pl

Connection = duckdb.DuckDBPyConnection

MEMORY_LIMIT = "768MB"  # DuckDB spills to disk past it
SMALL_JSON_BYTES = 10**6
MAX_IDLE = 2
IDLE_SECONDS = 0.25


def literal(text: str | Path) -> str:
    """Text as an SQL string, for the few statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def relation(rows: Iterable[Sequence[object]], **types: str) -> str:
    """Rows as SQL, with a column for each of `types`. JSON parses far quicker than VALUES."""
    cells = (f"r[{at}]::{kind} AS {name}" for at, (name, kind) in enumerate(types.items(), 1))
    text = literal(json.dumps(list(rows), default=str))
    return f"""(SELECT {", ".join(cells)} FROM unnest(from_json({text}, '[["VARCHAR"]]')) t(r))"""


def _connect(**settings: Any) -> Connection:
    """An in-memory connection in UTC that downloads nothing and prints nothing."""
    con = duckdb.connect(config={"autoinstall_known_extensions": False, **settings})
    con.execute("SET GLOBAL TimeZone = 'UTC'")
    return _without_progress_bar(con)


def _without_progress_bar(con: Connection) -> Connection:
    # In Jupyter without ipywidgets the bar is off, and even switching it off is an error.
    if con.execute("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
        con.execute("SET enable_progress_bar = false")
    return con


def frame(rows: duckdb.DuckDBPyRelation) -> "pl.DataFrame":
    """As `rows.pl()`, without the time that importing PyArrow and NumPy takes."""
    import polars as pl

    try:
        return pl.DataFrame(rows)
    except pl.exceptions.ComputeError as error:  # the query failed while its rows were streamed
        raise duckdb.OperationalError(str(error)) from None


class _Instance:
    def __init__(self) -> None:
        self._spill = tempfile.TemporaryDirectory(prefix="ci-explorer-")
        self.con = _connect(
            memory_limit=MEMORY_LIMIT,
            temp_directory=self._spill.name,
            enable_external_file_cache=False,
            # Without a bound, a small write would repack all that a bulk import left.
            max_vacuum_tasks=2,
        )

    def reset(self) -> bool:
        """Let go of the store. False if an error has left the instance unfit for more."""
        try:
            self.con.execute("DETACH DATABASE IF EXISTS store; RESET preserve_insertion_order")
        except duckdb.Error:
            return False
        return True

    def close(self) -> None:
        self.con.close()
        self._spill.cleanup()


_idle: dict[int, list[_Instance]] = defaultdict(list)  # by process: a fork has none of the threads
_idle_lock = threading.Lock()


@atexit.register
def _close_idle() -> None:
    with _idle_lock:
        for instance in _idle.pop(os.getpid(), []):
            instance.close()


@contextmanager
def connection(*, reusable: bool = True) -> Iterator[Connection]:
    """Its temporary tables end with it, and a database attached as `store` is let go.

    Whoever changes DuckDB's settings must ask for one that is not `reusable`.
    """
    with _idle_lock:
        idle = _idle[os.getpid()]
        instance = idle.pop() if idle and reusable else None
    instance = instance or _Instance()
    keep = False
    try:
        with closing(_without_progress_bar(instance.con.cursor())) as con:
            yield con
        keep = reusable and instance.reset()
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # DuckDB has no class for Ctrl-C
            raise KeyboardInterrupt from None
        raise
    finally:
        if keep and len(idle) < MAX_IDLE:
            idle.append(instance)
        else:
            instance.close()


class SharedReader:
    """One connection for a question's reads. It lets go when idle, to keep no writer waiting."""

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


def read_json(paths: Sequence[Path], columns: Mapping[str, str], max_bytes: int) -> "pl.DataFrame":
    """A row for each object of at most `max_bytes`: its `columns`, and the index of its `file`."""
    query = """
        SELECT *, file_index::INTEGER AS file
        FROM read_json($1, columns = $2, maximum_object_size = $3,
            compression = 'uncompressed', hive_partitioning = false)"""
    # DuckDB reads a path as a pattern.
    patterns = [re.sub(r"([\[*?])", r"[\1]", str(path.absolute())) for path in paths]
    # Starting DuckDB takes longer than a small page of a sync. More could pass MEMORY_LIMIT.
    is_small = len(paths) == 1 and paths[0].stat().st_size < SMALL_JSON_BYTES
    with connection() if is_small else closing(_connect()) as con:
        return con.sql(query, params=[patterns, columns, max_bytes]).pl()
