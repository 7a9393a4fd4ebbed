"""Whether a scenario's changes can all hold."""

from collections.abc import Sequence

from explorer.core.changes import Retirement, StepChange
from explorer.core.errors import ExplorerError
from explorer.core.scenario import Scenario


def refuse_contradictions(scenario: Scenario) -> None:
    """Refuse changes that contradict each other. Names must have their one spelling by now."""
    retired: dict[str, tuple[int, Retirement]] = {}
    by_step: dict[str, list[tuple[int, StepChange]]] = {}
    for index, change in enumerate(scenario._changes):
        location = scenario._location(index)
        if isinstance(change, StepChange):
            _check_step(change, location, by_step.setdefault(change.step, []))
            by_step[change.step].append((index, change))
            continue
        first, earlier = retired.setdefault(change.queue, (index, change))
        if earlier != change:
            raise ExplorerError(
                f"{location}: it contradicts change {first + 1}, which also retires "
                f'"{change.queue}" and sends its steps elsewhere. Keep one.'
            )
    for index, change in enumerate(scenario._changes):
        target = change.queue if isinstance(change, StepChange) else change.move_to
        if target in retired:
            location = scenario._location(index)
            moved = f'"{change.step}"' if isinstance(change, StepChange) else "steps"
            raise ExplorerError(
                f'{location}: it moves {moved} to "{target}", which change '
                f"{retired[target][0] + 1} retires. Choose a queue that stays."
            )
    if both := sorted(retired.keys() & scenario._agents):
        queue = both[0]
        raise ExplorerError(
            f'{scenario._source}, agents: it gives agents to "{queue}", which change '
            f"{retired[queue][0] + 1} retires. Keep one."
        )


def _check_step(
    change: StepChange, location: str, earlier: Sequence[tuple[int, StepChange]]
) -> None:
    own = change.settings()
    if change.remove and len(own) > 1:
        raise ExplorerError(
            f'{location}: it removes "{change.step}" and also gives it {next(iter(own))}. Keep one.'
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
        raise ExplorerError(f"{location}: it contradicts change {index + 1}: {cause}. Keep one.")
