"""Everything that a visitor has chosen, and the query string that holds it.

A field's name is its name in the URL, so renaming one breaks links. An empty text, an empty tuple
and None all mean that nothing is chosen. Where the default depends on the store, as a step or a
build does, the page fills it in, so that the link shows the same one after the next import.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, dataclass_transform

from pydantic import FiniteFloat

from explorer.core.errors import ExplorerError
from explorer.core.validation import validated
from explorer.render.words import shortened

SLOTS = ("A", "B", "C")

Query = dict[str, list[str]]


@dataclass_transform()
class Choices:
    """One part of the state. Subclasses are dataclasses in which every field has a default."""

    def __init_subclass__(cls) -> None:
        dataclass(cls)

    def default(self, name: str) -> Any:
        return getattr(type(self), name)

    def is_changed(self, name: str) -> bool:
        return bool(getattr(self, name) != self.default(name))

    def reset(self, *names: str) -> None:
        """Give these fields their defaults. With no names, all of them."""
        for name in names or vars(self):
            setattr(self, name, self.default(name))


class StepOptions(Choices):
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


class ShardsPage(Choices):
    step: str = ""
    budget: str = ""
    trigger: str = "all"
    with_wait: bool = False
    panel: str = "Options"


class AdvicePage(Choices):
    goal: str = "cost"
    top: int = 5


class SpendPage(Choices):
    by: str = "step"
    rank: str = "machine"
    since: date | None = None
    until: date | None = None
    branch: str | None = None
    trigger: str | None = None
    step: str = ""  # the one that is open


class FleetPage(Choices):
    queue: str | None = None  # one of the pool's
    target: str = ""
    percentile: int = 90
    traffic: FiniteFloat = 1.0


class BuildPage(Choices):
    build: str = ""
    queue: str | None = None
    agents: int | None = None
    manual: bool = False


class ScenarioPage(Choices):
    show: str = "A"  # the scenario that every page adds to
    build: str = ""  # a link's build, until the page has moved it into the scenario
    target: str = ""
    least: str = "cost"
    moves: bool = True
    merges: bool = True
    most: int = 10  # changes that the optimiser may propose
    keep: tuple[str, ...] = ()


class PipelinePage(Choices):
    show: str = ""
    example: str = ""
    old: str = ""
    new: str = ""
    trigger: str = ""
    event: str | None = None
    changed: str = ""
    only: str = ""
    steps: str = ""


class FailuresPage(Choices):
    question: str = "My PR or main?"
    build: str = ""
    test: str = ""
    days: int = 90


class AccuracyPage(Choices):
    show: str = ""
    record: str | None = None


class DataPage(Choices):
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
        self.pages.build.reset()
        self.pages.shards.reset("step")
        self.pages.spend.reset("step", "branch")
        self.pages.failures.reset("build", "test")
        self.pages.accuracy.reset("record")


def encode(view: ViewState, page: str) -> Query:
    """The open page's fields go by their own names, defaults included: `/build?build=57502`.

    What was chosen on another page has that page's name in front, as in `spend.by=queue`. What was
    tried on a step that is not open has the step's name behind, as in `setup@LoRA=4m`.
    """
    query = {"pipeline": [view.pipeline]} if view.pipeline else {}
    query |= {"demo": ["true"]} if view.demo else {}

    def add(part: Choices, prefix: str = "", suffix: str = "", *, is_open: bool = False) -> None:
        for name, value in vars(part).items():
            if value not in (None, "", ()) and (is_open or part.is_changed(name)):
                query[prefix + name.replace("from_queue", "from") + suffix] = _texts(value)

    add(getattr(view.pages, page), is_open=True)
    for step, options in view.options.items():
        is_shown = page == "shards" and step == view.pages.shards.step
        add(options, suffix="" if is_shown else f"@{step}")
    for other, part in vars(view.pages).items():
        if other != page:
            add(part, prefix=f"{other}.")
    return query | {slot.lower(): [text] for slot, text in view.scenarios.items() if text.strip()}


def _texts(value: object) -> list[str]:
    if isinstance(value, tuple):
        return list(value)
    return [str(value).lower() if isinstance(value, bool) else str(value)]


def decode(query: Mapping[str, Sequence[str]], page: str) -> tuple[ViewState, list[str]]:
    """The state, and a message for each value that could not be read. Other names are ignored."""
    view, problems = ViewState(), []
    for key, texts in query.items():
        if key.upper() in SLOTS:
            view.scenarios[key.upper()] = texts[-1]
            continue
        part, name = _place(view, key, page, open_step=query.get("step", [""])[-1])
        if part and name in vars(part) and any(texts):
            try:
                setattr(part, name, _value(type(part).__annotations__[name], texts))
            except ExplorerError:
                given = shortened(texts[-1], 40)
                problems.append(f'The link gives {name} as "{given}", which is left out.')
    view.options = {step: each for step, each in view.options.items() if each != StepOptions()}
    if view.pages.scenario.show not in SLOTS:
        view.pages.scenario.show = SLOTS[0]
    return view, problems


def _place(view: ViewState, key: str, page: str, open_step: str) -> tuple[object, str]:
    """The part of the state that a name in the URL is for, if any, and its field there."""
    if key in ("pipeline", "demo"):
        return view, key
    path, at, step = key.partition("@")
    owner, _, name = path.rpartition(".")
    name = "from_queue" if name == "from" else name
    if at or (page == "shards" and not owner and hasattr(StepOptions, name)):
        return view.options.setdefault(step if at else open_step, StepOptions()), name
    return vars(view.pages).get(owner or page), name


def _value(kind: Any, texts: Sequence[str]) -> object:
    if kind == tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, texts)))
    return validated(kind, texts[-1], "The link")
