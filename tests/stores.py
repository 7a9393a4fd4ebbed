import polars as pl

import explorer
from explorer.store.duck import frame


def select(ci, query):
    """What a store holds, as a frame. `ci.sql` takes ten times as long, to lock a user's SQL in."""
    with ci._space.store.read() as con:
        return frame(con.sql(query))


def holding(tmp_path_factory, jobs, prices=""):
    """A store of these rows, under that price book, for a module's tests that only read."""
    folder = tmp_path_factory.mktemp("store")
    pl.DataFrame(jobs, infer_schema_length=None).write_csv(folder / "jobs.csv")
    (folder / "prices.toml").write_text(prices)
    ci = explorer.open(folder / "store.duckdb", prices=folder / "prices.toml")
    ci.add(folder / "jobs.csv")
    return ci
