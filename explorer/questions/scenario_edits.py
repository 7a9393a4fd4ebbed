"""What an editor does with a scenario, beyond the Scenario's own methods."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from explorer.core.bundled import DATA
from explorer.core.changes import Change, Retirement
from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.core.names import display
from explorer.core.scenario import Scenario, parse, proposal_of, scenario_of, with_settings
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
        found[proposal_of(example).title or path.stem] = example
    return found


def entries(scenario: Scenario) -> Iterator[tuple[str, Callable[[], Scenario]]]:
    """Each limit, price and change in words, with a function that gives the scenario less it."""
    own = proposal_of(scenario)

    def without(field: str, key: str | int) -> Scenario:
        if isinstance(key, int):
            return scenario_of(replace(own, changes=own.changes[:key] + own.changes[key + 1 :]))
        kept = {queue: value for queue, value in getattr(own, field).items() if queue != key}
        return scenario_of(replace(own, **{field: kept}))  # type: ignore[arg-type]

    for queue, count in own.agents.items():
        yield f"{queue}: {plural(count, 'agent')}", partial(without, "agents", queue)
    for queue, rate in own.prices.items():
        yield f"{queue}: {money(rate)} an hour", partial(without, "prices", queue)
    for index, change in enumerate(own.changes):
        yield _in_words(change), partial(without, "changes", index)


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

    own = proposal_of(scenario)
    kept = tuple(change for change in own.changes if not is_overruled(change))
    return scenario_of(replace(own, changes=kept))


def for_any_build(scenario: Scenario) -> Scenario:
    return scenario_of(replace(proposal_of(scenario), build=None))


def agent_limits(scenario: Scenario) -> dict[str, int]:
    return dict(proposal_of(scenario).agents)


def replayed(space: Workspace, scenario: Scenario, pipeline: str, build: str | None) -> WhatIf:
    """On `build`, or on recent builds; of `pipeline`, unless the scenario names its own."""
    given = {"pipeline": proposal_of(scenario).pipeline or pipeline, "build": build}
    return what_if(space, proposal_of(with_settings(scenario, given)))


def suggested_target(today: WhatIf) -> str:
    """A wall time to try the optimiser with."""
    return format_duration(round(today.comparison.before.wall.expected * USUAL_TARGET))
