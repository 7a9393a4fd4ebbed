"""DuckDB itself: its connections, its literals and its frames."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

if TYPE_CHECKING:
    import polars as pl


def literal(text: str | Path) -> str:
    """Text as an SQL string, for the few statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def relation(rows: Iterable[Sequence[object]], **types: str) -> str:
    """Rows as SQL, with a column for each of `types`. JSON parses far quicker than VALUES."""
    cells = (f"r[{at}]::{kind} AS {name}" for at, (name, kind) in enumerate(types.items(), 1))
    text = literal(json.dumps(list(rows), default=str))
    return f"""(SELECT {", ".join(cells)} FROM unnest(from_json({text}, '[["VARCHAR"]]')) t(r))"""


def connect(**settings: Any) -> duckdb.DuckDBPyConnection:
    """An in-memory connection in UTC that downloads nothing and prints nothing."""
    con = duckdb.connect(config={"autoinstall_known_extensions": False, **settings})
    con.execute("SET GLOBAL TimeZone = 'UTC'")
    return without_progress_bar(con)


def without_progress_bar(con: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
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
