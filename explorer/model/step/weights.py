"""A step's tests and what each takes, from the rows of its reports."""

from collections.abc import Sequence

import polars as pl

from explorer.core.groups import grouped
from explorer.model.series import WINDOW
from explorer.model.splitting.suite import Case, Suite
from explorer.model.step.timings import REPEAT_PATTERN, Report, Timings

NAME = pl.col("test").str.replace(REPEAT_PATTERN, "")  # as its runner knows it
_SHIFT = 1.05  # two runs in a row this far to one side of the median are a new level
_SPENT = pl.col("seconds") + pl.col("rerun_seconds").fill_null(0)
_SEVERITY = pl.col("outcome").replace_strict({"skipped": 0, "failed": 2}, default=1)
_IN_ONE_JOB = ("run", "attempt", "shard", "command", "test")
_FITS = 1.1  # of the jobs' time: tests that take more did not run one after another


def weigh(rows: pl.DataFrame, reports: Sequence[Report]) -> Timings:
    """From the rows of `reports`, which `run` numbers from 0."""
    is_setup = pl.col("kind") == "setup"
    setups = rows.filter(is_setup)
    setups = setups.filter(pl.col("command").is_in(setups.filter(run=0)["command"].implode()))
    rows = rows.filter(~is_setup).with_columns(pl.col("file").fill_null(""))
    rows = _with_repeats_added(rows, reports)
    latest = last_attempts(rows.filter(run=0))
    rows = _comparable(rerooted(rows, latest["file"].unique().to_list()), latest)
    cases = _with_guesses(_with_steady_times(latest, rows), rows)
    needs = pl.col("shared").list.eval(pl.element().struct["name"]).fill_null([])
    columns = cases.select("id", "file", "weight", needs, "command", "timed").to_dict(
        as_series=False
    )
    columns["shared"] = list(map(tuple, columns["shared"]))
    paid = _paid(rows)
    shared = paid.group_by("name").agg(pl.median("seconds"))
    before = rows.filter(run=1)["test"]
    return Timings(
        suite=Suite(tuple(map(Case, *columns.values())), dict(shared.iter_rows())),
        reports=tuple(reports),
        shards=None if cases["shard"].has_nulls() else tuple(cases["shard"].rank("dense") - 1),
        skipped=frozenset(cases.filter(outcome="skipped")["id"]),
        whole_commands=tuple(cases.filter(kind="command")["id"]),
        reported_seconds=cases.select(_SPENT.fill_null(pl.col("weight")).sum()).item()
        + paid.filter(run=0)["seconds"].sum(),
        setups=dict(setups.group_by("command").agg(pl.median("seconds")).iter_rows()),
        gone=before.filter(~before.is_in(latest["test"].implode())).n_unique(),
    )


def _with_repeats_added(rows: pl.DataFrame, reports: Sequence[Report]) -> pl.DataFrame:
    """A test that one attempt ran several times, as for each database, takes them all.

    Unless its jobs were too short for that: then they are copies, or ran side by side.
    """
    is_repeated = pl.struct(_IN_ONE_JOB).hash().is_duplicated()
    if not rows.select(is_repeated.any()).item():
        return rows
    room = {run: _FITS * sum(report.finished_jobs) for run, report in enumerate(reports)}
    spent = _SPENT.sum().over("run", "attempt").max().over("run")
    is_repeated &= spent <= pl.col("run").replace_strict(room, return_dtype=pl.Float64)
    repeats = rows.filter(is_repeated).sort(_SEVERITY, maintain_order=True)
    times = pl.col("seconds", "rerun_seconds")
    added = repeats.group_by(_IN_ONE_JOB).agg(
        pl.exclude("seconds", "rerun_seconds", "position", "shared").last(),
        pl.when(times.count() > 0).then(times.sum()),
        pl.min("position"),
    )
    needs = repeats.select(*_IN_ONE_JOB, "shared").explode("shared").drop_nulls("shared")
    needs = needs.unnest("shared").group_by(*_IN_ONE_JOB, "name").agg(pl.sum("seconds"))
    needs = needs.sort("name").group_by(_IN_ONE_JOB).agg(shared=pl.struct("name", "seconds"))
    added = added.join(needs, on=_IN_ONE_JOB, how="left", nulls_equal=True)
    return pl.concat([rows.filter(~is_repeated), added.select(rows.columns)])


def last_attempts(rows: pl.DataFrame) -> pl.DataFrame:
    """Each test of one run once, in order. Of one attempt's results, the worst."""
    last = rows.sort("attempt", _SEVERITY).unique(["command", "test"], keep="last")
    if last["shard"].n_unique() == 1:
        return last.sort("position", "test")
    # Each shard has its own order. Runners collect file by file.
    return last.sort(pl.min("position").over("command"), "command", "file", "position", "test")


def rerooted(rows: pl.DataFrame, files: Sequence[str]) -> pl.DataFrame:
    """Rows from under another root folder, with the path that their file has among `files`."""
    known, ending_in = set(files), grouped((tail, file) for file in files for tail in _tails(file))
    spelled = {}
    for file in set(rows["file"].unique()) - known:
        fits = ending_in.get(file) or [tail for tail in _tails(file) if tail in known][:1]
        if len(fits) == 1:
            spelled[file] = fits[0]
    if not spelled:
        return rows
    test, old, new = pl.col("test"), pl.col("file"), pl.col("file").replace(spelled)
    moved = pl.when(test.str.starts_with(old)).then(new + test.str.strip_prefix(old))
    return rows.with_columns(test=moved.otherwise(test), file=new)


def _tails(file: str) -> list[str]:
    parts = file.split("/")[-32:]
    return ["/".join(parts[start:]) for start in range(1, len(parts))]


def _comparable(rows: pl.DataFrame, latest: pl.DataFrame) -> pl.DataFrame:
    """A source that knows no shared fixtures books them to a test, so the two kinds do not mix."""
    if latest["seconds"].is_null().all():
        return rows
    knows = (pl.col("shared").list.len() > 0).any().over("run")
    return rows.filter(knows == bool((latest["shared"].list.len() > 0).any()))


def _with_steady_times(latest: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The level of a test's passes; failing that, of its failures. A skip takes what it took."""
    # A command's text changes more often than its tests, so it counts only to tell two apart.
    twice = latest.filter(pl.col("test").is_duplicated())["test"].implode()
    within = pl.when(pl.col("test").is_in(twice)).then("command").otherwise(pl.lit(""))
    key = pl.struct("test", within).hash().alias("key")  # a number is far lighter to group by
    seen = rows.select(
        key,
        "run",
        "attempt",
        "outcome",
        spent=_SPENT,
        failed=pl.col("outcome").eq_missing("failed"),
    )
    seen = seen.filter(pl.col("spent").is_not_null(), pl.col("outcome").ne_missing("skipped"))
    seen = seen.drop("outcome").filter(~pl.col("failed") | pl.col("failed").all().over("key"))
    times = seen.sort("run", -pl.col("attempt")).group_by("key").agg(pl.col("spent").head(WINDOW))
    spent = pl.col("spent").list
    usual, last_two = spent.median(), spent.head(2).list
    shifted = (last_two.min() > usual * _SHIFT) | (last_two.max() < usual / _SHIFT)
    level = pl.when(shifted).then(spent.head(3).list.median()).otherwise(usual)
    cases = latest.with_columns(key).join(
        times.select("key", level=level), on="key", how="left", maintain_order="left"
    )
    is_skipped = pl.col("outcome") == "skipped"
    return cases.with_columns(
        weight=pl.when(is_skipped).then(_SPENT.fill_null(0)).otherwise("level"),
        id=NAME,
    )


def _with_guesses(cases: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """A test with no time takes that of its name in a file that is gone, else of its relatives."""
    cases = cases.with_columns(timed=pl.col("weight").is_not_null())
    if cases["timed"].all():
        return cases
    name = pl.col("test").str.replace(r"^.*?::", "").alias("name")
    gone = rows.filter(~pl.col("test").is_in(cases["test"].implode()))
    moved = gone.group_by(name).agg(moved=_SPENT.median())
    cases = cases.with_columns(name).join(moved, on="name", how="left", maintain_order="left")
    usual = pl.when(pl.col("outcome").ne_missing("skipped")).then("weight").median()
    function = pl.col("test").str.replace(r"(?s)\[.*", "")
    return cases.with_columns(
        weight=pl.coalesce("weight", "moved", usual.over(function), usual.over("file"), usual, 1.0)
    )


def _paid(rows: pl.DataFrame) -> pl.DataFrame:
    """What each shard of each run paid for each shared fixture."""
    needs = rows.select("run", "shard", "shared").filter(pl.col("shared").list.len() > 0)
    pairs = needs.explode("shared").unnest("shared")
    return pairs.group_by("run", "shard", "name").agg(pl.max("seconds"))
