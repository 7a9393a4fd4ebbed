"""Buildkite builds as its REST API gives them: one, a list, or one a line."""

import re
from collections.abc import Iterator, Sequence

import duckdb
import polars as pl

from explorer.core.names import MAX_SHARDS
from explorer.core.shapes import Batch, Defaults, seconds_between
from explorer.formats.files import File
from explorer.formats.job_table import MAX_SKEW_SECONDS, with_step
from explorer.store.duck import read_json

NAME = "Buildkite builds (JSON)"

MAX_BUILD_BYTES = 64 * 2**20
_BYTES_PER_BATCH = 256 * 2**20

# Declaring the columns lets DuckDB skip the rest of each job, which is most of the file.
_COLUMNS = {
    "number": "BIGINT",
    **dict.fromkeys(("state", "branch", "commit", "web_url", "source"), "VARCHAR"),
    **dict.fromkeys(("created_at", "finished_at"), "TIMESTAMPTZ"),
    "pipeline": "STRUCT(slug VARCHAR, default_branch VARCHAR)",
    "pull_request": "STRUCT(id VARCHAR, draft BOOLEAN)",
    "jobs": """STRUCT(
        id VARCHAR, type VARCHAR, name VARCHAR, step_key VARCHAR, state VARCHAR,
        agent_query_rules VARCHAR[], soft_failed BOOLEAN, exit_status INTEGER,
        signal_reason VARCHAR, command VARCHAR, agent STRUCT(name VARCHAR),
        priority STRUCT(number INTEGER), retried BOOLEAN, retries_count INTEGER,
        retry_source STRUCT(retry_type VARCHAR), parallel_group_index INTEGER,
        parallel_group_total INTEGER, created_at TIMESTAMPTZ, runnable_at TIMESTAMPTZ,
        started_at TIMESTAMPTZ, finished_at TIMESTAMPTZ, unblocked_at TIMESTAMPTZ
    )[]""",
}

_NO_MACHINE = ("waiter", "manual", "trigger")  # the other types of entry
_JOB_STATES = {
    **{state: state for state in ("passed", "failed", "timed_out", "canceled", "blocked")},
    **dict.fromkeys(("skipped", "broken", "waiting_failed"), "skipped"),
    **dict.fromkeys(("blocked_failed", "unblocked_failed"), "skipped"),
    "expired": "canceled",
}
OPEN_STATES = ["creating", "scheduled", "running", "failing", "canceling"]
# A build that waits at a manual block has ended, as far as its machines go.
_BUILD_STATES = {
    **dict.fromkeys(("passed", "blocked"), "passed"),
    **dict.fromkeys(("failed", "waiting_failed"), "failed"),
    **dict.fromkeys(("canceled", "skipped", "not_run"), "canceled"),
}


def recognises(file: File) -> bool:
    own_keys = {"agent_query_rules", "graphql_id", "parallel_group_index"}
    has_scripts = '"script"' in file.head and file.has_keys("number")
    is_bare = file.mentions("number", "jobs") or file.has_keys("number", "slug")
    return has_scripts or is_bare or bool(file.keys & own_keys)


def read(files: Sequence[File], defaults: Defaults) -> Iterator[Batch]:
    group: list[File] = []
    size = 0
    for file in files:
        group.append(file)
        size += file.path.stat().st_size
        if size > _BYTES_PER_BATCH or file is files[-1]:
            yield _batch(group, defaults)
            group, size = [], 0


def _batch(files: Sequence[File], defaults: Defaults) -> Batch:
    builds, jobs = frames(files, defaults)
    seconds = pl.col("duration_seconds")
    faults = {
        "it finishes before it starts, a negative duration.": seconds < -MAX_SKEW_SECONDS,
        f"it has over {MAX_SHARDS:,} shards, which is the limit.": pl.col("shards") > MAX_SHARDS,
    }
    for cause, wrong in faults.items():
        for index, build, job in jobs.filter(wrong).head(1).select("file", "build", "job").rows():
            raise files[index].error(cause, f'build {build}, job "{job}"')
    finished_at = pl.when(seconds < 0).then("started_at").otherwise("finished_at")
    return Batch(builds=builds, jobs=jobs.with_columns(seconds.clip(0), finished_at=finished_at))


def frames(files: Sequence[File], defaults: Defaults) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The builds and their jobs, each job with its `id`."""
    replies = _parse(files).with_row_index("reply")
    replies = replies.with_columns(
        pipeline=pl.col("pipeline").struct.field("slug").fill_null(pl.lit(defaults.pipeline)),
        default_branch=pl.col("pipeline").struct.field("default_branch"),
        pull_request=pl.col("pull_request").struct.field("id"),
        draft=pl.col("pull_request").struct.field("draft"),
        build=pl.col("number").cast(pl.String),
    )
    for column in ("number", "jobs"):
        for (index,) in replies.filter(pl.col(column).is_null()).select("file").head(1).rows():
            raise files[index].error(f'a build has no "{column}". Save the whole REST reply.')
    entries = replies.select("reply", "file", "pipeline", "build", "jobs").explode("jobs")
    entries = entries.unnest("jobs").with_columns(_utc())
    return _builds(replies.with_columns(_utc()), entries), _jobs(entries, defaults)


def _parse(files: Sequence[File]) -> pl.DataFrame:
    try:
        return read_json([file.path for file in files], _COLUMNS, MAX_BUILD_BYTES)
    except duckdb.Error as error:
        cause = " ".join(str(error).split("\n")[0].split("Try ")[0].split())
        file = next((f for f in files if str(f.path.absolute()) in cause), files[0])
        cause = re.sub(r'^.*? Error: | in file ".*?"', "", cause)[:240]
        raise file.error(f"it is cut off or not a Buildkite build. {cause}") from None


def _word(column: str) -> pl.Expr:
    return pl.col(column).str.strip_chars().str.to_lowercase()


def _utc() -> pl.Expr:
    return pl.selectors.datetime().dt.replace_time_zone(None)


def _builds(replies: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    latest = entries.group_by("reply").agg(as_of=pl.max_horizontal(pl.selectors.datetime().max()))
    state = _word("state")
    # Buildkite adds states now and then. An unknown one has ended if the build has.
    is_over = pl.col("finished_at").is_not_null() & ~state.is_in(OPEN_STATES).fill_null(False)
    ended = state.is_in(list(_BUILD_STATES)) | is_over
    outcome = state.replace_strict(_BUILD_STATES, default=None, return_dtype=pl.String)
    trigger = _word("source").replace({"webhook": "push"})
    return replies.join(latest, on="reply", how="left").with_columns(
        service=pl.lit("buildkite"),
        url="web_url",
        event=pl.when(pl.col("pull_request").is_null())
        .then(trigger)
        .otherwise(pl.lit("pull_request")),
        state=pl.when(ended).then(outcome).when(state.is_not_null()).then(pl.lit("running")),
        as_of=pl.max_horizontal("as_of", "created_at", "finished_at"),
    )


def _jobs(entries: pl.DataFrame, defaults: Defaults) -> pl.DataFrame:
    rule = pl.col("agent_query_rules").list.eval(pl.element().str.extract(r"^queue=(.+)"))
    name = pl.col("name").str.strip_chars().replace("", None)
    # As Buildkite shows a step with no label, and as its definition is read.
    command = pl.col("command").str.extract(r"\S[^\r\n]*", 0).str.strip_chars()
    # Jobs do not say what they waited for, but one that an unblock let go is runnable right then.
    unblocks = entries.select("reply", "unblocked_at").drop_nulls().sort("unblocked_at")
    # An entry whose type is missing or unknown is a job if it has started.
    kind, has_started = _word("type").fill_null(""), pl.col("started_at").is_not_null()
    is_script = (kind == "script") | (has_started & ~kind.is_in(_NO_MACHINE))
    scripts = entries.drop("unblocked_at").with_row_index("order").filter(is_script)
    released = (
        scripts.drop_nulls("runnable_at")
        .sort("runnable_at")
        .join_asof(
            unblocks,
            left_on="runnable_at",
            right_on="unblocked_at",
            by="reply",
            tolerance="5s",
            check_sortedness=False,
        )
        .drop_nulls("unblocked_at")
    )
    jobs = scripts.with_columns(
        job=pl.coalesce(name, "step_key", command, pl.lit("(unnamed)")),
        step=pl.lit(None, pl.String),
        queue=rule.list.drop_nulls().list.first().fill_null(pl.lit(defaults.queue, pl.String)),
        shard=pl.when(pl.col("parallel_group_total") > 0).then(pl.col("parallel_group_index") + 1),
        shards=pl.when(pl.col("parallel_group_total") > 0).then("parallel_group_total"),
        state=_job_state(),
        manual=pl.col("retry_source").struct.field("retry_type").eq_missing("manual")
        | pl.col("order").is_in(released["order"].implode()),
        priority=pl.col("priority").struct.field("number"),
        agent=pl.col("agent").struct.field("name"),
        failure_reason="signal_reason",
        exact=pl.lit(True),
    ).with_columns(
        duration_seconds=pl.when(pl.col("state") != "skipped").then(
            seconds_between("started_at", "finished_at")
        ),
        wait_seconds=seconds_between("runnable_at", "started_at").clip(0),
    )
    return _told_apart(with_step(jobs.lazy()).collect())


def _job_state() -> pl.Expr:
    """Buildkite adds states now and then, so an unknown one is read from the job's times."""
    passed = (pl.col("exit_status") == 0).fill_null(pl.col("state").is_null())
    by_exit = pl.when(passed).then(pl.lit("passed")).otherwise(pl.lit("failed"))
    return pl.coalesce(
        _word("state").replace_strict(_JOB_STATES, default=None),
        pl.when(pl.col("started_at").is_null())
        .then(pl.lit("waiting"))
        .when(pl.col("finished_at").is_null())
        .then(pl.lit("running"))
        .otherwise(by_exit),
    )


def _told_apart(jobs: pl.DataFrame) -> pl.DataFrame:
    """Number the attempts, and the steps of one build that share a label and a queue."""
    same = ("reply", "step", "queue", "shard")
    retried = pl.col("retried").fill_null(False).cast(pl.Int32)
    retries = pl.coalesce("retries_count", retried.cum_sum().over(*same, "step_key") - retried)
    twin = pl.col("order").cum_count().over(*same, "attempt")
    return jobs.with_columns(attempt=retries + 1).with_columns(
        pl.when(twin == 1).then("step").otherwise(pl.format("{} #{}", "step", twin)).alias("step"),
        pl.col("shard", "shards").fill_null(1),
    )
