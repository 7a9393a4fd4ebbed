"""Step identity for a whole frame of jobs."""

import polars as pl

from explorer.core.names import step_label

_NAMING = ["step", "job", "queue", "shard", "shards"]


def with_step(jobs: pl.LazyFrame) -> pl.LazyFrame:
    """`step` as the store knows it: from the job's name, where it is null.

    `shard` must be null, or `shards` 1, for a job that is not a shard.
    """
    names = jobs.select(_NAMING).unique().collect(engine="streaming")
    # Shards that all have one name carry no number: the 2 of "Tests (2 GPUs)" is part of it.
    repeated = pl.col("shard").n_unique().over("job", "queue", "shards") > 1
    numbered = pl.when(~repeated | pl.col("job").str.contains("%[Nn]")).then("shard")
    labels = [_label(*name) for name in names.with_columns(numbered).iter_rows()]
    names = names.with_columns(label=pl.Series(labels, dtype=pl.String))
    joined = jobs.join(
        names.lazy(), on=_NAMING, how="left", nulls_equal=True, maintain_order="left"
    )
    return joined.with_columns(step="label").drop("label")


def _label(
    step: str | None, job: str | None, queue: str | None, shard: int | None, shards: int | None
) -> str | None:
    if step is not None:
        return step_label(step, queue or "")
    if job is None:
        return None
    return step_label(job, queue or "", shard if shards != 1 else None, shards)
