"""What an editor does with a scenario, beyond the Scenario's own methods."""

from collections.abc import Callable, Iterator
from functools import partial

from explorer.core.bundled import DATA
from explorer.core.changes import Change, Retirement
from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.core.names import display
from explorer.core.scenario import Scenario, parse, with_settings
from explorer.questions.whatif.ask import what_if
from explorer.questions.whatif.result import WhatIf
from explorer.questions.whatif.rows import said
from explorer.questions.workspace import Workspace
from explorer.render.words import money, plural

USUAL_TARGET = 0.75  # of today's wall time


def read(content: str | bytes, name: str) -> Scenario:
    """From typed or uploaded TOML, which messages call `name`."""
    try:
        return parse(content if isinstance(content, str) else content.decode("utf-8-sig"), name)
    except UnicodeDecodeError:
        raise ExplorerError(f"{name}: not UTF-8 text. Save it as UTF-8.") from None


def examples() -> dict[str, Scenario]:
    """The scenarios that come with the demo, by title."""
    found = {}
    for path in sorted((DATA / "scenarios").glob("*.toml")):
        example = Scenario.load(path)
        found[example._title or path.stem] = example
    return found


def entries(scenario: Scenario) -> Iterator[tuple[str, Callable[[], Scenario]]]:
    """Each limit, price and change in words, with a function that gives the scenario less it."""
    for queue, count in scenario._agents.items():
        agents = {name: each for name, each in scenario._agents.items() if name != queue}
        yield f"{queue}: {plural(count, 'agent')}", partial(scenario._with, agents=agents)
    for queue, rate in scenario._prices.items():
        prices = {name: each for name, each in scenario._prices.items() if name != queue}
        yield f"{queue}: {money(rate)} an hour", partial(scenario._with, prices=prices)
    for index, change in enumerate(scenario._changes):
        changes = scenario._changes[:index] + scenario._changes[index + 1 :]
        yield _in_words(change), partial(scenario._with, changes=changes)


def _in_words(change: Change) -> str:
    if not isinstance(change, Retirement):
        return f"{display(change.step)}: {said(change)}"
    if change.move_to:
        return f"{change.queue}: retired, to {change.move_to}"
    return f"{change.queue}: retired"


def without_contradictions(
    scenario: Scenario,
    step: str,
    from_queue: str | None,
    *,
    removes: bool,
    shards: bool,
    moves: bool,
) -> Scenario:
    """Less the changes that a new one, which `removes`, `shards` or `moves` the step, overrules."""

    def is_overruled(change: Change) -> bool:
        if isinstance(change, Retirement) or (change.step, change.from_queue) != (step, from_queue):
            return False
        if removes or change.remove:
            return True
        return (shards and change.shards is not None) or (moves and change.queue is not None)

    kept = tuple(change for change in scenario._changes if not is_overruled(change))
    return scenario._with(changes=kept)


def for_any_build(scenario: Scenario) -> Scenario:
    return scenario._with(build=None)


def agent_limits(scenario: Scenario) -> dict[str, int]:
    return dict(scenario._agents)


def replayed(space: Workspace, scenario: Scenario, pipeline: str, build: str | None) -> WhatIf:
    """On `build`, or on recent builds; of `pipeline`, unless the scenario names its own."""
    given = {"pipeline": scenario._pipeline or pipeline, "build": build}
    return what_if(space, with_settings(scenario, given))


def suggested_target(today: WhatIf) -> str:
    """A wall time to try the optimiser with."""
    return format_duration(round(today.comparison.before.wall.expected * USUAL_TARGET))
