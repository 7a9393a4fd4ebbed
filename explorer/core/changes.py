"""The changes that a scenario makes, and whether they can all hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace

from explorer.core.errors import ExplorerError

SPLITTERS = ("optimal", "longest-first", "chunks", "hash", "round-robin", "vllm", "even")
UNITS = ("file", "test")
MIN_SPEED, MAX_SPEED = 0.01, 100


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

    def settings(self) -> dict[str, object]:
        """What it says, by the keys of the TOML."""
        said = {each.name: getattr(self, each.name) for each in fields(self)[2:]}
        return {k: v for k, v in said.items() if v is not None and v is not False and v != ()}

    def then(self, later: "StepChange") -> "StepChange":
        dropped = tuple(dict.fromkeys(self.drop_tests + later.drop_tests))
        return replace(self, **{**later.settings(), "drop_tests": dropped})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Retirement:
    queue: str
    move_to: str | None = None  # without it, the queue's steps go


Change = StepChange | Retirement


@dataclass(frozen=True)
class Proposal:
    """All that a scenario says."""

    changes: tuple[Change, ...] = ()
    agents: Mapping[str, int] = field(default_factory=dict)
    prices: Mapping[str, float] = field(default_factory=dict)  # dollars an hour, by queue
    title: str | None = None
    pipeline: str | None = None
    build: str | None = None
    branch: str | None = None
    last: int | None = None
    builds_per_day: float | None = None
    source: str = field(default="The scenario", compare=False)  # for messages

    def place(self, index: int) -> str:
        return f"{self.source}, change {index + 1}"


def check(proposal: Proposal) -> None:
    """Refuse changes that contradict each other. Names must have their one spelling by now."""
    retired: dict[str, tuple[int, Retirement]] = {}
    by_step: dict[str, list[tuple[int, StepChange]]] = {}
    for index, change in enumerate(proposal.changes):
        place = proposal.place(index)
        if isinstance(change, StepChange):
            _check_step(change, place, by_step.setdefault(change.step, []))
            by_step[change.step].append((index, change))
            continue
        first, earlier = retired.setdefault(change.queue, (index, change))
        if earlier != change:
            raise ExplorerError(
                f'{place}: it contradicts change {first + 1}, which also retires "{change.queue}" '
                "and sends its steps elsewhere. Keep one."
            )
    for index, change in enumerate(proposal.changes):
        target = change.queue if isinstance(change, StepChange) else change.move_to
        if target in retired:
            moved = f'"{change.step}"' if isinstance(change, StepChange) else "steps"
            raise ExplorerError(
                f'{proposal.place(index)}: it moves {moved} to "{target}", which change '
                f"{retired[target][0] + 1} retires. Choose a queue that stays."
            )
    for queue in sorted(retired.keys() & proposal.agents):
        raise ExplorerError(
            f'{proposal.source}, agents: it gives agents to "{queue}", which change '
            f"{retired[queue][0] + 1} retires. Keep one."
        )


def _check_step(change: StepChange, place: str, earlier: Sequence[tuple[int, StepChange]]) -> None:
    own = change.settings()
    if change.remove and len(own) > 1:
        raise ExplorerError(
            f'{place}: it removes "{change.step}" and also gives it {next(iter(own))}. Keep one.'
        )
    for index, other in earlier:
        if change.from_queue and other.from_queue and change.from_queue != other.from_queue:
            continue
        theirs = other.settings()
        clashes = [
            key for key in own if key != "drop_tests" and theirs.get(key, own[key]) != own[key]
        ]
        if change.remove != other.remove:
            cause = f'one removes "{change.step}" and the other changes it'
        elif clashes:
            key = clashes[0]
            cause = f'"{change.step}" cannot have both {key} = {theirs[key]} and {own[key]}'
        else:
            continue
        raise ExplorerError(f"{place}: it contradicts change {index + 1}: {cause}. Keep one.")
