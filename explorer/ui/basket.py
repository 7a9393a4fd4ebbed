"""The visitor's scenarios. Every page adds to the open one. Each names its pipeline and build."""

from collections.abc import Callable
from functools import lru_cache

from explorer import ExplorerError, Scenario
from explorer.core.scenario import parse
from explorer.questions import forecasts
from explorer.ui import stores, visit
from explorer.ui.view_state import SLOTS, ViewState

_parsed = lru_cache(maxsize=32)(parse)  # every click reads the scenarios in the URL again


def open_slot() -> str:
    return visit.view().pages.scenario.show


def _as_written(slot: str | None) -> Scenario:
    slot = slot or open_slot()
    return _parsed(visit.view().scenarios.get(slot, ""), f"Scenario {slot}")


def read(slot: str | None = None) -> Scenario:
    """Of the page's pipeline, unless it names its own."""
    scenario = _as_written(slot)
    return scenario.replace(pipeline=scenario.pipeline or visit.view().pipeline or None)


def size(slot: str | None = None) -> int | None:
    """None for TOML with a mistake in it, which the Scenario page shows."""
    try:
        return size_of(_as_written(slot))
    except ExplorerError:
        return None


def put(scenario: Scenario, slot: str | None = None, view: ViewState | None = None) -> None:
    """Make this the open scenario, and its pipeline the page's."""
    view = view or visit.view()
    slot = view.pages.scenario.show = slot or view.pages.scenario.show
    pipeline = scenario.pipeline or view.pipeline
    is_blank = not scenario.replace(pipeline=None).toml()
    view.scenarios[slot] = "" if is_blank else scenario.replace(pipeline=pipeline or None).toml()
    if pipeline != view.pipeline and pipeline in stores.space().pipeline_names():
        view.switch_pipeline(pipeline)


def located(scenario: Scenario) -> Scenario:
    """With the pipeline that the command line would take it for, if there is one."""
    try:
        return scenario.replace(pipeline=forecasts.resolved(stores.space(), scenario).pipeline)
    except ExplorerError:
        return scenario


def free_slot() -> str | None:
    """One with no changes to lose: the open one, if it has none."""
    return next((slot for slot in (open_slot(), *SLOTS) if size(slot) == 0), None)


def switch_pipeline(name: str) -> None:
    visit.view().switch_pipeline(name)
    _follow_pipeline()


def _follow_pipeline() -> None:
    """Open a scenario of the page's pipeline, if there is one or room for one."""
    view = visit.view()
    for slot in (open_slot(), *SLOTS):
        if size(slot) is None or read(slot).pipeline == view.pipeline:
            view.pages.scenario.show = slot
            return
    if free := free_slot():
        put(Scenario(), free)


def own() -> Scenario:
    """The open scenario, which must be of the page's pipeline."""
    _follow_pipeline()
    if (scenario := read()).pipeline != visit.view().pipeline:
        raise ExplorerError(
            "Scenarios A, B and C are all for other pipelines. Clear one on the Scenario page."
        )
    return scenario


def add(edit: Callable[[Scenario], Scenario]) -> None:
    """Change the open scenario. An edit that cannot hold leaves it as it was."""
    changed = edit(own())
    forecasts.forecast_of(stores.space(), changed)
    put(changed)


def take(scenario: Scenario) -> None:
    """Open a whole scenario beside the visitor's own."""
    if (slot := free_slot()) is None:
        raise ExplorerError("Scenarios A, B and C all have changes. Clear one first.")
    put(scenario, slot)


def on_build(scenario: Scenario, build: str) -> Scenario:
    """On one build, or with no name on recent ones."""
    if build:
        return scenario.replace(build=build, branch=None, last=None)
    return scenario.replace(build=None)


def cleared(scenario: Scenario) -> Scenario:
    """On the same builds, with no changes."""
    return scenario.replace(title=None, changes=(), agent_limits={}, queue_prices={}, traffic=None)


def size_of(scenario: Scenario) -> int:
    by_queue = len(scenario.agent_limits) + len(scenario.queue_prices)
    return len(scenario.changes) + by_queue + (scenario.traffic is not None)
