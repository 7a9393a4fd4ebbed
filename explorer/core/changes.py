"""The changes that a scenario makes."""

from dataclasses import dataclass, fields, replace

SPLITTERS = (
    "optimal",
    "longest-first",
    "chunks",
    "contiguous",
    "hash",
    "round-robin",
    "vllm",
    "even",
)
NO_SPLITTER = "none"  # nothing divides the tests, so each job runs them all
AUTOMATIC_SPLITTER = "vllm"  # a planner of the pipeline's own, which also picks how many shards
UNITS = ("file", "test")
MIN_SPEED, MAX_SPEED = 0.01, 100
MAX_WORKERS = 1_024
TRIGGERS = ("pull_request", "push", "schedule")  # a service may have others of its own
OCCASIONS = ("pull_request", "default_branch", "merge_queue", "nightly")  # for `only_on`
LISTS = ("drop_tests", "phase_times", "cache", "repeats", "splits")  # a later change adds to these

_SCOPE = ("step", "from_queue", "on", "add", "like")


@dataclass(frozen=True)
class StepChange:
    """What becomes of one step. None leaves a thing as it is."""

    step: str
    from_queue: str | None = None  # for a step that runs on several
    shards: int | None = None
    queue: str | None = None
    splitter: str | None = None
    unit: str | None = None
    setup: float | None = None  # seconds that each job pays today, in place of what was learned
    speed: float | None = None  # test time on `queue`, as a multiple of today's
    drop_tests: tuple[str, ...] = ()
    remove: bool = False
    workers: int | None = None  # tests that each job runs at once
    phase_times: tuple[tuple[str, float], ...] = ()  # a phase or "setup", and what it would take
    cache: tuple[str, ...] = ()  # phases that take what their hits do, or else what is usual
    repeats: tuple[str, ...] = ()  # phases that every shard pays in full
    splits: tuple[str, ...] = ()  # phases that shards divide
    timeout: float | None = None  # seconds, after which each of its jobs is stopped
    needs: tuple[str, ...] | None = None  # all the steps that it waits for
    max_parallel: int | None = None  # how many of its jobs may run at once; 0 lifts the cap
    build_once: str | None = None  # a phase that becomes a step of its own, which its jobs need
    on: str | None = None  # the one trigger whose builds it is for
    add: bool = False  # whether `step` is new
    like: str | None = None  # the step that a new one takes its times and dependencies from

    @property
    def alters_jobs(self) -> bool:
        """Whether it changes what the step's jobs take, and not only what is assumed of them."""
        split = self.shards or self.splitter or self.workers
        return bool(split or self.queue or self.drop_tests or self.phase_times or self.cache)

    def settings(self) -> dict[str, object]:
        """What it does to the step, apart from which step and builds it is about."""
        return _settings(self)

    def then(self, later: "StepChange") -> "StepChange":
        joined = {k: tuple(dict.fromkeys(getattr(self, k) + getattr(later, k))) for k in LISTS}
        return replace(self, **{**later.settings(), **joined})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Retirement:
    queue: str
    move_to: str | None = None  # without it, the queue's steps go
    on: str | None = None


@dataclass(frozen=True)
class Gate:
    """When a step runs or, without one, the whole pipeline. None leaves a thing as it is."""

    step: str | None = None
    paths: tuple[str, ...] | None = None  # only if a changed file matches; () lifts the filter
    paths_ignore: tuple[str, ...] | None = None  # not if all changed files match; () likewise
    skip_drafts: bool | None = None
    skip_duplicates: bool | None = None  # a push whose commit a pull request builds too
    cancel_superseded: bool | None = None
    only_on: tuple[str, ...] | None = None  # of OCCASIONS
    on: str | None = None

    def settings(self) -> dict[str, object]:
        return _settings(self)


@dataclass(frozen=True)
class Merge:
    """Steps that become one job, which pays setup and rounding once."""

    steps: tuple[str, ...]
    into: str
    on: str | None = None


Change = StepChange | Retirement | Gate | Merge


def _settings(change: StepChange | Gate) -> dict[str, object]:
    return {
        field.name: getattr(change, field.name)
        for field in fields(change)
        if field.name not in _SCOPE and getattr(change, field.name) != field.default
    }
