"""Whether a scenario's changes can all hold."""

from collections import defaultdict

from explorer.core.changes import LISTS, Change, Gate, Merge, Retirement, StepChange
from explorer.core.errors import ExplorerError
from explorer.core.scenario import Scenario


def refuse_contradictions(scenario: Scenario) -> None:
    """Refuse changes that contradict each other. Names must have their one spelling by now."""
    earlier: dict[str | None, list[tuple[int, Change]]] = defaultdict(list)
    for index, change in enumerate(scenario.changes):
        location = scenario.location(index)
        if isinstance(change, StepChange) and change.remove and len(change.settings()) > 1:
            key = next(key for key in change.settings() if key != "remove")
            raise ExplorerError(
                f'{location}: it removes "{change.step}" and also gives it {key}. Keep one.'
            )
        for name in _names(change):
            for number, other in earlier[name]:
                if _share_builds(change, other) and (cause := _clash(name, number, other, change)):
                    raise ExplorerError(f"{location}: {cause}")
            earlier[name].append((scenario.number(index), change))
    _refuse_uses_of_retired_queues(scenario)


def _names(change: Change) -> list[str | None]:
    """The steps or the queue that it is about."""
    if isinstance(change, Merge):
        return list(dict.fromkeys(change.steps))
    return [change.queue if isinstance(change, Retirement) else change.step]


def _share_builds(one: Change, other: Change) -> bool:
    return one.on is None or other.on is None or one.on == other.on


def _clash(name: str | None, number: int, first: Change, later: Change) -> str | None:
    """Why `later` cannot follow `first`, which has that number, and what to do."""
    start = f"it contradicts change {number}"
    match first, later:
        case Merge(), Merge():
            return f'{start}, which also merges "{name}". Keep one.'
        case Merge(), Gate() | StepChange() if name != first.into and first.on in (None, later.on):
            advice = "Name that, or put this change first."
            return f'change {number} merges "{name}" into "{first.into}". {advice}'
        case Retirement(), Retirement() if first.move_to != later.move_to:
            return f'{start}, which also retires "{name}" and sends its steps elsewhere. Keep one.'
        case Gate(), Gate() if key := _first_to_differ(first.settings(), later.settings()):
            return f"{start}, which also sets {key}. Keep one."
        case StepChange(), StepChange() if cause := _step_clash(first, later):
            return f"{start}: {cause}. Keep one."
    return None


def _step_clash(first: StepChange, later: StepChange) -> str | None:
    if first.from_queue and later.from_queue and first.from_queue != later.from_queue:
        return None
    if first.remove != later.remove:
        removal, kept = (first, later) if first.remove else (later, first)
        is_exception = removal.on and not kept.on
        return None if is_exception else f'one removes "{first.step}" and the other changes it'
    old, new = _single_values(first), _single_values(later)
    key = _first_to_differ(old, new)
    return key and f'"{first.step}" cannot have both {key} = {old[key]} and {new[key]}'


def _single_values(change: StepChange) -> dict[str, object]:
    """What a step can have only one of."""
    return {
        **{key: value for key, value in change.settings().items() if key not in LISTS},
        **{f'"{phase}" takes': seconds for phase, seconds in change.phase_times},
        **{f'"{phase}"': "repeats" for phase in change.repeats},
        **{f'"{phase}"': "splits" for phase in change.splits},
    }


def _first_to_differ(old: dict[str, object], new: dict[str, object]) -> str | None:
    return next((key for key in new if key in old and old[key] != new[key]), None)


def _refuse_uses_of_retired_queues(scenario: Scenario) -> None:
    retired = {
        change: f'"{change.queue}", which change {scenario.number(index)} retires'
        for index, change in enumerate(scenario.changes)
        if isinstance(change, Retirement)
    }
    for index, change in enumerate(scenario.changes):
        if isinstance(change, StepChange):
            moved, target = f'"{change.step}"', change.queue
        elif isinstance(change, Retirement):
            moved, target = "steps", change.move_to
        else:
            continue
        for retirement, words in retired.items():
            if target == retirement.queue and _share_builds(change, retirement):
                cause = f"it moves {moved} to {words}. Choose a queue that stays."
                raise ExplorerError(f"{scenario.location(index)}: {cause}")
    for retirement, words in retired.items():
        if retirement.queue in scenario.agent_limits and retirement.on is None:
            cause = f"it gives agents to {words}. Keep one."
            raise ExplorerError(f"{scenario.source}, agents: {cause}")
