"""What the predictor answers."""

from dataclasses import dataclass
from typing import NamedTuple

from explorer.core.changes import StepChange
from explorer.core.estimate import Basis, Estimate
from explorer.model.prices.prices import PriceBook
from explorer.model.splitting.suite import Split
from explorer.model.step.dealing import Dealt
from explorer.model.step.imbalance import Imbalance
from explorer.model.step.model import Speed
from explorer.model.step.phases import Phase
from explorer.model.step.planner import Planner
from explorer.model.step.profile import Failing
from explorer.model.step.setups import Setup


class Load(NamedTuple):
    """One shard's job."""

    setup_seconds: float
    shared_seconds: float
    test_seconds: float
    repeated_seconds: float = 0.0  # after the setup, what every shard pays in full

    @property
    def fixed_seconds(self) -> float:
        """What it takes however few its tests."""
        return self.setup_seconds + self.repeated_seconds

    @property
    def work_seconds(self) -> float:
        return self.repeated_seconds + self.shared_seconds + self.test_seconds

    @property
    def seconds(self) -> float:
        return self.setup_seconds + self.work_seconds


class Workers(NamedTuple):
    """How many tests each job runs at once."""

    asked: int
    used: int
    most: int | None  # the queue's cores or devices, if they are known


class LessMemory(NamedTuple):
    """A machine with less memory than any that the step has passed on."""

    gb: float
    passed_on_gb: float

    def __str__(self) -> str:
        return (
            f"it has {self.gb:g} GB of memory, and the step has not passed on less than "
            f"{self.passed_on_gb:g} GB"
        )


@dataclass(frozen=True)
class Assumptions:
    """What a prediction rests on, apart from the step's own runs."""

    setup: Setup
    speed: Speed | None  # None where the step has run on this queue
    splitter: str | None  # None where none was named, and no test timings call for one
    workers: Workers | None = None
    less_memory: LessMemory | None = None
    unit: str | None = None  # None unless the splitter placed timed tests
    imbalance: Imbalance | None = None  # for tests that are split anew with no timings
    failing: Failing | None = None  # the figures are then those of a step that has been mended
    dealt: Dealt | None = None  # how today's shards are taken to hold the tests, for a drop

    @property
    def workers_used(self) -> int:
        return self.workers.used if self.workers else 1

    @property
    def is_speed_assumed(self) -> bool:
        return self.speed is not None and self.speed.basis == "assumed"


@dataclass(frozen=True)
class Prediction:
    """One way to run a step: so many shards on one queue."""

    step: str
    from_queue: str  # where it runs today
    queue: str
    loads: tuple[Load, ...]
    wall: Estimate
    machine: Estimate
    basis: Basis
    assumptions: Assumptions
    phases: tuple[Phase, ...]  # on this queue, in a job at today's shard count
    change: StepChange  # of its count of shards, it tells only whether one was named
    planner: Planner | None  # of its test timings, if they are used

    @property
    def shards(self) -> int:
        return len(self.loads)

    @property
    def job_seconds(self) -> tuple[float, ...]:
        return tuple(load.seconds for load in self.loads)

    @property
    def split(self) -> Split | None:
        """Where the splitter puts the timed tests."""
        return self.planner.split(self.shards) if self.planner else None

    def cost_usd(self, book: PriceBook) -> float | None:
        return book.cost_usd(self.queue, self.job_seconds)
