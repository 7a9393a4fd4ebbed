"""The frames that sources hand to the store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

EXPORT_MARK = "ci_explorer_table"  # the Parquet metadata key that names an exported table

# The name of a build whose table names none: its position in the file, and a hash of its rows.
GENERATED_BUILD = r"run-\d{4,}-[0-9a-f]{8}"

TIME = pl.Datetime("us")  # UTC

# Each state of a job, the least far on first, with the other words that services have for it.
_STATE_WORDS = {
    "blocked": "manual action_required",
    "waiting": "scheduled queued pending created assigned accepted reserved limited unblocked "
    "requested preparing waiting_for_resource",
    "running": "in_progress timing_out canceling",
    "skipped": "broken not_run waiting_failed blocked_failed unblocked_failed",
    "canceled": "cancelled aborted expired stale",
    "timed_out": "timeout timedout",
    "failed": "fail failure error errored failing soft_failed startup_failure infrastructure_fail",
    "passed": "pass success succeeded successful ok finished completed neutral",
}
JOB_STATES = tuple(_STATE_WORDS)
STATE_OF = {word: state for state, more in _STATE_WORDS.items() for word in (state, *more.split())}

# The services' words for the three usual triggers. Any other word is kept as it is.
EVENTS = {
    **dict.fromkeys(("pull_request_target", "external_pull_request_event", "pr"), "pull_request"),
    **dict.fromkeys(("merge_request_event", "merge_request"), "pull_request"),
    **dict.fromkeys(("scheduled", "cron"), "schedule"),
}

# `in_setup`: the phase lies within the job's setup_seconds.
PHASE = pl.Struct({"name": pl.String, "seconds": pl.Float64, "in_setup": pl.Boolean})

Shape = Mapping[str, pl.DataType | type[pl.DataType]]

BUILDS: Shape = {
    "pipeline": pl.String,
    "build": pl.String,
    "service": pl.String,  # buildkite, github, gitlab or synthetic; null for a table
    "branch": pl.String,
    "default_branch": pl.String,
    "commit": pl.String,
    "pull_request": pl.String,
    "url": pl.String,
    "state": pl.String,  # running, passed, failed or canceled; null where not told
    "created_at": TIME,
    "finished_at": TIME,
    "as_of": TIME,  # the latest moment that this state of the build knows of
    "event": pl.String,  # the trigger; the store spells it as EVENTS does
    "draft": pl.Boolean,  # its pull request was a draft; null where not told
    "changed_files": pl.List(pl.String),  # null where not told
}

JOBS: Shape = {
    "pipeline": pl.String,
    "build": pl.String,
    "step": pl.String,  # as names.step_label gives it
    "step_key": pl.String,
    "job": pl.String,  # the name as the service shows it
    "queue": pl.String,
    "shard": pl.Int32,  # from 1
    "shards": pl.Int32,  # null: the highest shard of the run
    "attempt": pl.Int32,  # from 1; null: a batch's repeats of a job are its attempts
    "state": pl.String,  # one of JOB_STATES
    "soft_failed": pl.Boolean,
    "manual": pl.Boolean,  # a person retried or unblocked it
    "priority": pl.Int32,
    "exit_status": pl.Int32,
    "failure_reason": pl.String,
    "runnable_at": TIME,
    "started_at": TIME,
    "finished_at": TIME,
    "duration_seconds": pl.Float64,  # null until the job has finished on a machine
    "wait_seconds": pl.Float64,
    "setup_seconds": pl.Float64,
    "test_seconds": pl.Float64,
    "timeout_seconds": pl.Float64,
    "tests_passed": pl.Int32,
    "tests_failed": pl.Int32,
    "tests_skipped": pl.Int32,
    "depends_on": pl.List(pl.String),
    "exact": pl.Boolean,  # the service's own record, which beats a table's rounded copy
    "phases": pl.List(PHASE),  # in running order; null where none is known
    "agent": pl.String,  # the machine that ran it
    "cache_hit_percent": pl.Float64,
}

TESTS: Shape = {
    "pipeline": pl.String,
    "build": pl.String,
    "step": pl.String,
    "queue": pl.String,
    "shard": pl.Int32,
    "attempt": pl.Int32,  # of the job
    "command": pl.String,
    "test": pl.String,
    "file": pl.String,
    "kind": pl.String,  # test, or file or command where a source times nothing finer
    "position": pl.Int32,  # in the order of the run
    "outcome": pl.String,  # passed, failed, skipped or flaky
    "seconds": pl.Float64,  # of the last try, without shared set-ups
    "rerun_seconds": pl.Float64,  # spent on earlier tries inside the same job
    "message": pl.String,
    "shared": pl.List(pl.Struct({"name": pl.String, "seconds": pl.Float64})),
}

PREDICTIONS: Shape = {
    "name": pl.String,
    "recorded_at": TIME,
    "content": pl.String,  # JSON
}

Frame = pl.DataFrame | pl.LazyFrame


@dataclass(frozen=True)
class Batch:
    """What one file or reply says. A frame may lack any column but its key.

    A lazy frame is streamed into the store, so a file need not fit in memory. A job or test whose
    build is in no frame of builds gets a bare one.
    """

    builds: Frame | None = None
    jobs: Frame | None = None
    tests: Frame | None = None
    # A sync's progress, saved with its data.
    settings: Mapping[str, str] = field(default_factory=dict)
    predictions: Frame | None = None  # each replaces an older one of its name
    warnings: Sequence[str] = ()  # whole sentences, for the import's report
    # Jobs as their logs show them, each `step` named as a report's is. They add no job, and only
    # give their setup and phases to those that the store has.
    logs: Frame | None = None


@dataclass(frozen=True)
class Defaults:
    """What the user says of a file, where the file does not."""

    pipeline: str | None = None
    step: str | None = None
    queue: str | None = None
    build: str | None = None
    default_branch: str | None = None


def conform(frame: Frame, shape: Shape) -> pl.LazyFrame:
    """`frame` with just the columns of `shape`, those it lacks as nulls."""
    has = frame.collect_schema()
    return frame.lazy().select(
        (pl.col(name) if name in has else pl.lit(None)).cast(kind).alias(name)
        for name, kind in shape.items()
    )


def seconds_between(start: str, end: str) -> pl.Expr:
    return (pl.col(end) - pl.col(start)).dt.total_microseconds() / 1e6
