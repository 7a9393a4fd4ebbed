"""A user's own SQL, which may read the store and nothing else."""

import io
import os
import pickle
import resource
import subprocess
import sys
import threading
import time
from pathlib import Path

import duckdb
import polars as pl

from explorer.core.errors import ExplorerError
from explorer.model.prices.prices import PriceBook
from explorer.store import reports
from explorer.store.database import Connection, Store
from explorer.store.spend import PRICED_JOBS, TIMED_BUILDS, register_prices

MAX_SECONDS = 20
MAX_ROWS = 100_000
MAX_CHARACTERS = 100_000
MAX_RESULT_BYTES = 200_000_000
MAX_MEGABYTES = 1_200  # of a visitor's process

# Python imports from the folder that it starts in, which must not be the user's repository.
_PACKAGES = Path(__file__).parents[2]
_REFUSED, _TOO_LARGE = 2, 3
_one_at_a_time = threading.Lock()


def select(con: Connection, query: str, book: PriceBook) -> pl.DataFrame:
    """Run one SELECT. It locks the connection down for good, so take it from `read_isolated`."""
    if len(query) > MAX_CHARACTERS:
        raise ExplorerError(f"A query may have {MAX_CHARACTERS:,} characters; got {len(query):,}.")
    register_prices(con, book)
    con.execute(f"CREATE TEMP VIEW jobs AS {PRICED_JOBS}")  # it hides the store's own
    con.execute(f"CREATE TEMP VIEW builds AS {TIMED_BUILDS}")
    con.execute(f"CREATE TEMP VIEW tests AS FROM {reports.tests(con)}")
    con.execute("""
        SET python_enable_replacements = false; SET autoload_known_extensions = false;
        SET max_temp_directory_size = '1GB'; SET enable_external_access = false;
        SET lock_configuration = true""")
    timer = threading.Timer(MAX_SECONDS, con.interrupt)
    timer.start()
    try:
        statements = con.extract_statements(query)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise ExplorerError(
                "Give exactly one SELECT: SQL here only reads. "
                "The tables are builds, jobs, steps and tests."
            )
        return _fetch(con, con.sql(statements[0].query))
    except duckdb.InterruptException:
        raise ExplorerError(f"The query was stopped after {MAX_SECONDS} s. Narrow it.") from None
    except duckdb.OutOfMemoryException:
        raise ExplorerError("The query needs too much memory. Narrow it.") from None
    except duckdb.Error as error:
        raise ExplorerError(f"The query failed. {str(error).split('LINE ')[0].strip()}") from None
    finally:
        timer.cancel()


def _fetch(con: Connection, rows: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    # Held by DuckDB first, under its memory limit, and measured before Polars gets a copy.
    con.register("asked", rows.limit(MAX_ROWS + 1))
    con.execute("CREATE TEMP TABLE answer AS FROM asked")
    [(count, size)] = con.execute(
        "SELECT count(*), coalesce(sum(strlen(answer::VARCHAR)), 0) FROM answer"
    ).fetchall()
    if count > MAX_ROWS or size > MAX_RESULT_BYTES:
        raise ExplorerError(
            f"The answer is over {MAX_ROWS:,} rows or {MAX_RESULT_BYTES // 10**6} MB. "
            "Add a LIMIT, or use `ci-explorer export`."
        )
    answer = con.table("answer")
    columns = [
        _readable(f"#{number}", str(kind)) + ' AS "' + name.replace('"', '""') + '"'
        for number, (name, kind) in enumerate(zip(answer.columns, answer.types, strict=True), 1)
    ]
    return con.sql(f"SELECT {', '.join(columns)} FROM answer").pl()


def _readable(column: str, kind: str) -> str:
    """The column in a type that Polars and JSON can hold."""
    if kind == "INTERVAL":
        return f"epoch({column})"
    if kind == "HUGEINT":
        return f"{column}::BIGINT"
    if kind.startswith("DECIMAL"):
        return f"{column}::DOUBLE"
    if kind in ("DATE", "TIMESTAMP") or kind.startswith(("TIMESTAMP_", "TIMESTAMP W")):
        # Python has no date for 'infinity', or for the year 10000.
        return f"CASE WHEN year({column}) BETWEEN 1 AND 9999 THEN {column} END"
    if "TIME" in kind or "DATE" in kind:
        return f"{column}::VARCHAR"
    odd = ("INTERVAL", "BLOB", "BIT", "UNION", "VARIANT", "BIGNUM", "GEOMETRY", "MAP")
    return f"{column}::VARCHAR" if any(name in kind for name in odd) else column


def select_in_a_process(store: Store, query: str, book: PriceBook) -> pl.DataFrame:
    """For the app's visitors.

    DuckDB's memory limit does not cover single values, so `repeat('x', 2e9)` would take it down.
    """
    request = pickle.dumps((query, book))
    command = [sys.executable, "-m", __name__, str(store.path.absolute())]
    try:
        with _one_at_a_time:
            ran = subprocess.run(
                command,
                input=request,
                capture_output=True,
                timeout=2 * MAX_SECONDS,
                cwd=_PACKAGES,
            )
    except subprocess.TimeoutExpired:
        raise ExplorerError("The query was stopped: it took too long. Narrow it.") from None
    if ran.returncode == _REFUSED:
        raise ExplorerError(ran.stdout.decode())
    if ran.returncode:
        cause = f"needs over {MAX_MEGABYTES:,} MB" if ran.returncode == _TOO_LARGE else "crashed"
        raise ExplorerError(f"The query was stopped: it {cause}. Narrow it.")
    return pl.read_ipc(io.BytesIO(ran.stdout))


def _peak_megabytes() -> float:
    if sys.platform == "linux":  # where getrusage would count the parent's memory too
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _watch_memory() -> None:
    while _peak_megabytes() < MAX_MEGABYTES:
        time.sleep(0.02)
    os._exit(_TOO_LARGE)


if __name__ == "__main__":
    threading.Thread(target=_watch_memory, daemon=True).start()
    try:
        with Store(Path(sys.argv[1])).read_isolated() as con:
            answer = select(con, *pickle.load(sys.stdin.buffer))
    except ExplorerError as error:
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(_REFUSED)
    answer.write_ipc(sys.stdout.buffer)
