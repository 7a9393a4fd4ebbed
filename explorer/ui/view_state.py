"""Everything that a visitor has chosen. `url.py` turns it into an address and back.

A field's name is its name in the URL, so renaming one breaks links. An empty text, an empty tuple
and None all mean that nothing is chosen. Where the default depends on the store, as a step or a
build does, the page fills it in, so that the link shows the same one after the next import.
"""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from pydantic import FiniteFloat

SLOTS = ("A", "B", "C")


@dataclass
class StepOptions:
    """What was tried on one step. No other step sees it."""

    shards: int | None = None  # None: the recommended count
    queue: tuple[str, ...] = ()
    on: str | None = None
    from_queue: str | None = None
    splitter: str | None = None
    unit: str | None = None
    setup: str = ""
    speed: FiniteFloat | None = None
    workers: int | None = None
    repeats: tuple[str, ...] = ()
    splits: tuple[str, ...] = ()
    phase: str | None = None
    takes: str = ""
    drop: tuple[str, ...] = ()


@dataclass
class ShardsPage:
    step: str = ""
    budget: str = ""
    trigger: str = "all"
    with_wait: bool = False
    panel: str = "Options"


@dataclass
class AdvicePage:
    goal: str = "cost"
    top: int = 5


@dataclass
class SpendPage:
    by: str = "step"
    rank: str = "machine"
    since: date | None = None
    until: date | None = None
    branch: str | None = None
    trigger: str | None = None
    step: str = ""  # the one that is open


@dataclass
class FleetPage:
    queue: str | None = None  # one of the pool's
    target: str = ""
    percentile: int = 90
    traffic: FiniteFloat = 1.0


@dataclass
class BuildPage:
    build: str = ""
    queue: str | None = None
    agents: int | None = None
    manual: bool = False


@dataclass
class ScenarioPage:
    show: str = "A"  # the scenario that every page adds to
    build: str = ""  # a link's build, until the page has moved it into the scenario
    target: str = ""
    least: str = "cost"
    moves: bool = True
    merges: bool = True
    most: int = 10  # changes that the optimiser may propose
    keep: tuple[str, ...] = ()


@dataclass
class PipelinePage:
    show: str = ""
    example: str = ""
    old: str = ""
    new: str = ""
    trigger: str = ""
    event: str | None = None
    changed: str = ""
    only: str = ""
    steps: str = ""


@dataclass
class FailuresPage:
    question: str = "My PR or main?"
    build: str = ""
    test: str = ""
    days: int = 90


@dataclass
class AccuracyPage:
    show: str = ""
    record: str | None = None


@dataclass
class DataPage:
    tab: str = ""
    service: str = ""
    queue: str = ""
    q: str = ""


@dataclass
class Pages:
    shards: ShardsPage = field(default_factory=ShardsPage)
    advice: AdvicePage = field(default_factory=AdvicePage)
    spend: SpendPage = field(default_factory=SpendPage)
    fleet: FleetPage = field(default_factory=FleetPage)
    build: BuildPage = field(default_factory=BuildPage)
    scenario: ScenarioPage = field(default_factory=ScenarioPage)
    pipeline: PipelinePage = field(default_factory=PipelinePage)
    failures: FailuresPage = field(default_factory=FailuresPage)
    accuracy: AccuracyPage = field(default_factory=AccuracyPage)
    data: DataPage = field(default_factory=DataPage)


@dataclass
class ViewState:
    pipeline: str = ""
    pages: Pages = field(default_factory=Pages)
    options: dict[str, StepOptions] = field(default_factory=dict)  # by step
    scenarios: dict[str, str] = field(default_factory=dict)  # TOML, by slot
    demo: bool = False  # in place of a store that is empty

    def switch_pipeline(self, pipeline: str) -> None:
        """Steps, builds and branches belong to the pipeline that is left."""
        self.pipeline, self.options = pipeline, {}
        reset(self.pages.build)
        reset(self.pages.shards, "step")
        reset(self.pages.spend, "step", "branch")
        reset(self.pages.failures, "build", "test")
        reset(self.pages.accuracy, "record")


def default(part: object, name: str) -> Any:
    return getattr(type(part), name)


def reset(part: object, *names: str) -> None:
    """Give these fields their defaults. With no names, all of them."""
    for name in names or vars(part):
        setattr(part, name, default(part, name))
