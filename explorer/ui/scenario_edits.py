"""What an editor does with a scenario, beyond the Scenario's own methods."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from explorer.core.changes import Change, Gate, Merge, Retirement, StepChange
from explorer.core.errors import ExplorerError
from explorer.core.names import display
from explorer.core.scenario import Scenario
from explorer.render import effects
from explorer.render.words import money, plural


def on_build(scenario: Scenario, build: str) -> Scenario:
    """On one build, or with no name on recent ones."""
    if build:
        return scenario.replace(build=build, branch=None, last=None)
    return scenario.replace(build=None)


def cleared(scenario: Scenario) -> Scenario:
    """On the same builds, with no changes."""
    return scenario.replace(title=None, changes=(), agent_limits={}, queue_prices={}, traffic=None)


def size(scenario: Scenario) -> int:
    by_queue = len(scenario.agent_limits) + len(scenario.queue_prices)
    return len(scenario.changes) + by_queue + (scenario.traffic is not None)


def entries(scenario: Scenario) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each limit, price and change in words, with the fields of the scenario less it."""
    limits, prices, changes = scenario.agent_limits, scenario.queue_prices, scenario.changes
    for queue, count in limits.items():
        yield f"{queue}: {plural(count, 'agent')}", {"agent_limits": _without(limits, queue)}
    for queue, rate in prices.items():
        yield f"{queue}: {money(rate)} an hour", {"queue_prices": _without(prices, queue)}
    if scenario.traffic is not None:
        yield f"{scenario.traffic:g} times the builds", {"traffic": None}
    for index, change in enumerate(changes):
        others = changes[:index] + changes[index + 1 :]
        yield f"{effects.name_of(change)}: {effects.said(change)}", {"changes": others}


def _without(by_queue: Mapping[str, Any], queue: str) -> dict[str, Any]:
    return {name: value for name, value in by_queue.items() if name != queue}


def changed(scenario: Scenario, **entry: Any) -> Scenario:
    """With one more `[[change]]`, which overrules what it contradicts, and keeps the rest."""
    changes, limits = list(scenario.changes), scenario.agent_limits
    for new in Scenario(source="The change").change(**entry).changes:
        if isinstance(new, Retirement):
            limits = _without(limits, new.queue)
        same = [index for index, old in enumerate(changes) if _subject(old) == _subject(new)]
        for index in reversed(same):
            new = _on_top(changes.pop(index), new)
        changes.insert(min(same, default=len(changes)), new)
    return scenario.replace(changes=tuple(changes), agent_limits=limits)


def _subject(change: Change) -> tuple[object, ...]:
    if isinstance(change, Retirement):
        return Retirement, change.queue, change.on
    if isinstance(change, Merge):
        return Merge, change.into, change.on
    return type(change), change.step, getattr(change, "from_queue", None), change.on


def _on_top(old: Any, new: Change) -> Change:
    """Both have the same subject."""
    if isinstance(new, Gate):
        return replace(old, **new.settings())
    if not isinstance(new, StepChange) or old.remove or new.remove or new.add:
        return new
    if new.queue and new.queue != old.queue:
        old = replace(old, speed=None)  # it was the other queue's
    retimed, reassigned = dict(new.phase_times), {*new.repeats, *new.splits}
    return replace(
        old,
        phase_times=tuple(each for each in old.phase_times if each[0] not in retimed),
        repeats=tuple(name for name in old.repeats if name not in reassigned),
        splits=tuple(name for name in old.splits if name not in reassigned),
    ).then(new)


def with_option(scenario: Scenario, change: StepChange) -> Scenario:
    """With a whole way to run a step, in place of what it says of the step on that queue."""
    if not change.settings():
        raise ExplorerError(
            f"That is how {display(change.step)} runs today: choose a change first."
        )

    def is_kept(old: Change) -> bool:
        if not isinstance(old, StepChange) or old.step != change.step or old.on:
            return True
        return bool(change.from_queue and old.from_queue and change.from_queue != old.from_queue)

    return scenario.replace(changes=(*filter(is_kept, scenario.changes), change))
