"""The changes that a scenario makes, and whether they can all hold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

from explorer.core.errors import ExplorerError

if TYPE_CHECKING:
    from explorer.core.scenario import Scenario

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

    def with_whole_filter(self, changes: Sequence["Change"]) -> "Gate":
        """A filter takes the place of today's, but two entries may each give one of its keys."""
        if (self.paths, self.paths_ignore) == (None, None):
            return self
        own = [c for c in changes if isinstance(c, Gate) and (c.step, c.on) == (self.step, self.on)]
        paths = next((c.paths for c in own if c.paths), self.paths)
        ignored = next((c.paths_ignore for c in own if c.paths_ignore), self.paths_ignore)
        return replace(self, paths=paths, paths_ignore=ignored)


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


def refuse_contradictions(scenario: "Scenario") -> None:
    """Refuse changes that contradict each other. Names must have their one spelling by now."""
    earlier: dict[str | None, list[tuple[int, Change]]] = defaultdict(list)
    for index, change in enumerate(scenario.changes):
        location = scenario.location(index)
        if isinstance(change, StepChange) and change.remove and len(change.settings()) > 1:
            key = next(key for key in change.settings() if key != "remove")
            raise ExplorerError(
                f'{location}: it removes "{change.step}" and also gives it {key}. Keep one.'
            )
        for name in _names(change):
            for number, other in earlier[name]:
                if _share_builds(change, other) and (cause := _clash(name, number, other, change)):
                    raise ExplorerError(f"{location}: {cause}")
            earlier[name].append((scenario.number(index), change))
    _refuse_uses_of_retired_queues(scenario)


def _names(change: Change) -> list[str | None]:
    """The steps or the queue that it is about."""
    if isinstance(change, Merge):
        return list(dict.fromkeys(change.steps))
    return [change.queue if isinstance(change, Retirement) else change.step]


def _share_builds(one: Change, other: Change) -> bool:
    return one.on is None or other.on is None or one.on == other.on


def _clash(name: str | None, number: int, first: Change, later: Change) -> str | None:
    """Why `later` cannot follow `first`, which has that number, and what to do."""
    start = f"it contradicts change {number}"
    match first, later:
        case Merge(), Merge():
            return f'{start}, which also merges "{name}". Keep one.'
        case Merge(), Gate() | StepChange() if name != first.into and first.on in (None, later.on):
            advice = "Name that, or put this change first."
            return f'change {number} merges "{name}" into "{first.into}". {advice}'
        case Retirement(), Retirement() if first.move_to != later.move_to:
            return f'{start}, which also retires "{name}" and sends its steps elsewhere. Keep one.'
        case Gate(), Gate() if key := _first_to_differ(first.settings(), later.settings()):
            return f"{start}, which also sets {key}. Keep one."
        case StepChange(), StepChange() if cause := _step_clash(first, later):
            return f"{start}: {cause}. Keep one."
    return None


def _step_clash(first: StepChange, later: StepChange) -> str | None:
    if first.from_queue and later.from_queue and first.from_queue != later.from_queue:
        return None
    if first.remove != later.remove:
        removal, kept = (first, later) if first.remove else (later, first)
        is_exception = removal.on and not kept.on
        return None if is_exception else f'one removes "{first.step}" and the other changes it'
    old, new = _single_values(first), _single_values(later)
    key = _first_to_differ(old, new)
    return key and f'"{first.step}" cannot have both {key} = {old[key]} and {new[key]}'


def _single_values(change: StepChange) -> dict[str, object]:
    """What a step can have only one of."""
    return {
        **{key: value for key, value in change.settings().items() if key not in LISTS},
        **{f'"{phase}" takes': seconds for phase, seconds in change.phase_times},
        **{f'"{phase}"': "repeats" for phase in change.repeats},
        **{f'"{phase}"': "splits" for phase in change.splits},
    }


def _first_to_differ(old: dict[str, object], new: dict[str, object]) -> str | None:
    return next((key for key in new if key in old and old[key] != new[key]), None)


def _refuse_uses_of_retired_queues(scenario: "Scenario") -> None:
    retired = {
        change: f'"{change.queue}", which change {scenario.number(index)} retires'
        for index, change in enumerate(scenario.changes)
        if isinstance(change, Retirement)
    }
    for index, change in enumerate(scenario.changes):
        if isinstance(change, StepChange):
            moved, target = f'"{change.step}"', change.queue
        elif isinstance(change, Retirement):
            moved, target = "steps", change.move_to
        else:
            continue
        for retirement, words in retired.items():
            if target == retirement.queue and _share_builds(change, retirement):
                cause = f"it moves {moved} to {words}. Choose a queue that stays."
                raise ExplorerError(f"{scenario.location(index)}: {cause}")
    for retirement, words in retired.items():
        if retirement.queue in scenario.agent_limits and retirement.on is None:
            cause = f"it gives agents to {words}. Keep one."
            raise ExplorerError(f"{scenario.source}, agents: {cause}")
