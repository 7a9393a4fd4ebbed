"""What can be asked of a dialect's patch. Each edit is of steps that share one YAML entry."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SetShards:
    count: int | None  # None where a planner picks it
    splitter: str | None = None  # as the scenario names it
    assumed_splitter: str | None = None  # for a command that does not split yet
    plan: str | None = None  # the text of a plan file, where test timings give one


@dataclass(frozen=True)
class SetWorkers:
    count: int


@dataclass(frozen=True)
class SetTimeout:
    minutes: int


@dataclass(frozen=True)
class SetQueue:
    queue: str
    on: str | None = None  # the one trigger that it is for


@dataclass(frozen=True)
class Remove:
    on: str | None = None


@dataclass(frozen=True)
class Add:
    names: tuple[str, ...]  # one for each step, which it is like


Edit = SetShards | SetWorkers | SetTimeout | SetQueue | Remove | Add


class UnsafeEditError(Exception):
    """An edit that a person must make. `snippet` is what they would write."""

    def __init__(self, reason: str, snippet: str = "") -> None:
        super().__init__(reason)
        self.reason, self.snippet = reason, snippet


@dataclass(frozen=True)
class ByHand:
    """What is left to do: a whole change, or something that a patched one needs."""

    step: str
    change: str
    reason: str
    snippet: str = ""
    file: str = ""
    line: int | None = None
    is_patched: bool = False


def described(edit: Edit) -> str:
    match edit:
        case SetShards(count=None):
            return "automatic sharding"
        case SetShards(count=count):
            return "one job" if count == 1 else f"{count} shards"
        case SetWorkers(count=count):
            return "1 worker" if count == 1 else f"{count} workers"
        case SetTimeout(minutes=minutes):
            return f"a timeout of {minutes} min"
        case SetQueue(queue=queue, on=on):
            return f"to {queue} on {on}" if on else f"to {queue}"
        case Remove(on=on):
            return f"not run on {on}" if on else "removed"
        case Add():
            return "added"
