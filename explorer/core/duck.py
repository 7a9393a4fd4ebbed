"""DuckDB as the store and the sources both want it."""

from pathlib import Path
from typing import Any

import duckdb


def literal(text: str | Path) -> str:
    """Text as an SQL string, for the few statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def connect(**settings: Any) -> duckdb.DuckDBPyConnection:
    """An in-memory connection in UTC that downloads nothing and prints nothing."""
    con = duckdb.connect(config={"autoinstall_known_extensions": False, **settings})
    con.execute("SET TimeZone = 'UTC'")
    # In Jupyter without ipywidgets the bar is off, and even switching it off is an error.
    if con.sql("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
        con.execute("SET enable_progress_bar = false")
    return con
