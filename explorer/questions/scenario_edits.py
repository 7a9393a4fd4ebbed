"""What an editor does with a scenario, beyond the Scenario's own methods."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from explorer.core.bundled import DATA
from explorer.core.changes import Change, Retirement, StepChange
from explorer.core.errors import ExplorerError
from explorer.core.names import display
from explorer.core.scenario import Scenario, parse
from explorer.questions.workspace import Workspace
from explorer.render.words import money, plural


def read(content: str | bytes, name: str) -> Scenario:
    """From typed or uploaded TOML, which messages call `name`."""
    try:
        return _parsed(content if isinstance(content, str) else content.decode("utf-8-sig"), name)
    except UnicodeDecodeError:
        raise ExplorerError(f"{name}: not UTF-8 text. Save it as UTF-8.") from None


_parsed = lru_cache(maxsize=32)(parse)  # every click reads the scenarios in the URL again


def examples() -> dict[str, Scenario]:
    """The scenarios that come with the demo, by title."""
    found = {}
    for path in sorted((DATA / "scenarios").glob("*.toml")):
        example = Scenario.load(path)
        found[example._title or path.stem] = example
    return found


def pipeline_of(scenario: Scenario) -> str | None:
    return scenario._pipeline


def build_of(scenario: Scenario) -> str | None:
    return scenario._build


def of_pipeline(scenario: Scenario, pipeline: str) -> Scenario:
    """With `pipeline`, unless it names its own."""
    return scenario._with(pipeline=scenario._pipeline or pipeline or None)


def on_build(scenario: Scenario, build: str | None) -> Scenario:
    """On one build, or with None on recent ones."""
    if build:
        return scenario._with(build=build, branch=None, last=None)
    return scenario._with(build=None)


def located(space: Workspace, scenario: Scenario, otherwise: str) -> Scenario:
    """With the pipeline that the command line would take it for; failing that, `otherwise`."""
    from explorer.questions import workloads

    try:
        return scenario._with(pipeline=workloads.resolved(space, scenario)._pipeline)
    except ExplorerError:
        return of_pipeline(scenario, otherwise)


def check(space: Workspace, scenario: Scenario) -> None:
    """Refuse unknown names and changes that contradict each other."""
    from explorer.questions import workloads

    workloads.resolved(space, scenario)


def size(scenario: Scenario) -> int:
    return len(scenario._changes) + len(scenario._agents) + len(scenario._prices)


def is_blank(scenario: Scenario) -> bool:
    """Whether it says nothing but its pipeline."""
    return not scenario._with(pipeline=None).toml()


def cleared(scenario: Scenario) -> Scenario:
    """On the same builds, with no changes."""
    return scenario._with(title=None, changes=(), agents={}, prices={})


def agent_limits(scenario: Scenario) -> dict[str, int]:
    return dict(scenario._agents)


def builds_asked(scenario: Scenario) -> dict[str, Any]:
    """Which builds it is about, as the keywords of `whatif` and `optimize`."""
    if scenario._build:
        return {"pipeline": scenario._pipeline, "build": scenario._build}
    return {"pipeline": scenario._pipeline, "branch": scenario._branch, "last": scenario._last}


def entries(scenario: Scenario) -> list[tuple[str, Callable[[], Scenario]]]:
    """Each limit, price and change in words, with a function that gives the scenario less it."""
    found: list[tuple[str, Callable[[], Scenario]]] = []
    for queue, count in scenario._agents.items():
        less = partial(scenario._with, agents=_without(scenario._agents, queue))
        found.append((f"{queue}: {plural(count, 'agent')}", less))
    for queue, rate in scenario._prices.items():
        less = partial(scenario._with, prices=_without(scenario._prices, queue))
        found.append((f"{queue}: {money(rate)} an hour", less))
    for index, change in enumerate(scenario._changes):
        changes = scenario._changes[:index] + scenario._changes[index + 1 :]
        found.append((_in_words(change), partial(scenario._with, changes=changes)))
    return found


def _without(by_queue: Mapping[str, Any], queue: str) -> dict[str, Any]:
    return {name: value for name, value in by_queue.items() if name != queue}


def _in_words(change: Change) -> str:
    from explorer.questions.whatif.rows import said

    if not isinstance(change, Retirement):
        return f"{display(change.step)}: {said(change)}"
    if change.move_to:
        return f"{change.queue}: retired, to {change.move_to}"
    return f"{change.queue}: retired, and its steps removed"


def changed(scenario: Scenario, **entry: Any) -> Scenario:
    """With one more `[[change]]`, given by its keys."""
    return joined(scenario, Scenario()._with(source="The change")._add(**entry))


def retired(scenario: Scenario, queue: str, move_to: str | None) -> Scenario:
    return changed(scenario, retire_queue=queue, move_to=move_to)


def joined(scenario: Scenario, more: Scenario) -> Scenario:
    """With the entries of `more`. Each overrules what it contradicts, and keeps the rest."""
    scenario = scenario._with(
        agents={**scenario._agents, **more._agents}, prices={**scenario._prices, **more._prices}
    )
    for change in more._changes:
        scenario = _with_change(scenario, change)
    return scenario


def _with_change(scenario: Scenario, new: Change) -> Scenario:
    changes = list(scenario._changes)
    same = [index for index, old in enumerate(changes) if _subject(old) == _subject(new)]
    if isinstance(new, Retirement):
        scenario = scenario._with(agents=_without(scenario._agents, new.queue))
    else:
        for index in reversed(same):
            new = _on_top(changes[index], new)
    kept = [old for index, old in enumerate(changes) if index not in same]
    kept.insert(same[0] if same else len(kept), new)
    return scenario._with(changes=tuple(kept))


def _subject(change: Change) -> tuple[str | None, ...]:
    if isinstance(change, Retirement):
        return (change.queue, change.on)
    return (change.step, change.from_queue, change.on)


def _on_top(old: Change, new: StepChange) -> StepChange:
    if not isinstance(old, StepChange) or old.remove or new.remove or new.add:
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


def has_step(scenario: Scenario, step: str) -> bool:
    return any(isinstance(each, StepChange) and each.step == step for each in scenario._changes)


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

    return scenario._with(changes=(*filter(is_kept, scenario._changes), change))
