"""A scenario: changes to a pipeline, and the builds to try them on."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from explorer.core.arguments import checked, flattened
from explorer.core.changes import Change, Retirement
from explorer.core.errors import ExplorerError
from explorer.core.files import read_text, write_file
from explorer.core.toml import parse_toml

MAX_CHANGES = 1_000
MAX_CHARACTERS = 10**6

_SETTINGS = ("title", "pipeline", "build", "branch", "last", "builds_per_day")


class Scenario:
    """Changes to a pipeline, for `whatif`. It is frozen: each method gives a new scenario.

    A `step` may be a pattern with `*`, or a matrix's name. `on` keeps a change to one trigger.
    """

    # As on a named tuple, the underscore keeps a name out of the public API, not out of the
    # package: the layers above read these fields, and call `_with` and `_location`.
    _changes: tuple[Change, ...] = ()
    _agents: Mapping[str, int] = {}
    _prices: Mapping[str, float] = {}  # dollars an hour, by queue
    _title: str | None = None
    _pipeline: str | None = None
    _build: str | None = None
    _branch: str | None = None
    _last: int | None = None
    _builds_per_day: float | None = None
    _source: str = "The scenario"  # for messages; no part of equality
    _numbers: tuple[int, ...] = ()  # likewise: each change's entry, once patterns are expanded

    def __init__(
        self,
        title: str | None = None,
        *,
        pipeline: str | None = None,
        builds_per_day: float | None = None,
    ) -> None:
        given = {"title": title, "pipeline": pipeline, "builds_per_day": builds_per_day}
        self._set(_checked(_without_none(given), self._source))

    @classmethod
    @checked
    def load(cls, path: str | Path) -> "Scenario":
        """From a TOML file."""
        return parse(read_text(Path(path).expanduser()), str(path))

    @classmethod
    @checked
    def from_toml(cls, text: str) -> "Scenario":
        return parse(text, cls._source)

    def shard(
        self,
        step: str,
        shards: int,
        *,
        splitter: str | None = None,
        unit: str | None = None,
        setup: str | float | None = None,
        from_queue: str | None = None,
        repeats: str | Sequence[str] | None = None,
        splits: str | Sequence[str] | None = None,
        on: str | None = None,
    ) -> "Scenario":
        """Run a step as so many shards. `setup` is what each of its jobs pays today.

        Every shard pays the phases in `repeats` in full, and those in `splits` are divided.
        """
        how = {"splitter": splitter, "unit": unit, "setup": setup}
        roles = {"repeats": repeats, "splits": splits}
        return self._add(step=step, from_queue=from_queue, shards=shards, on=on, **how, **roles)

    def move(
        self,
        step: str,
        queue: str,
        *,
        speed: float | None = None,
        from_queue: str | None = None,
        on: str | None = None,
    ) -> "Scenario":
        """Run a step on another queue. `speed` is its test time there, as a multiple of today's."""
        return self._add(step=step, from_queue=from_queue, queue=queue, speed=speed, on=on)

    def workers(
        self, step: str, workers: int, *, from_queue: str | None = None, on: str | None = None
    ) -> "Scenario":
        """Run so many of a step's tests at once in each job."""
        return self._add(step=step, from_queue=from_queue, workers=workers, on=on)

    def phase(
        self,
        step: str,
        phase: str,
        takes: str | float,
        *,
        from_queue: str | None = None,
        on: str | None = None,
    ) -> "Scenario":
        """Have one of a step's phases, or its "setup", take another time, as a cache would."""
        return self._add(step=step, from_queue=from_queue, phase=phase, takes=takes, on=on)

    def timeout(
        self,
        step: str,
        timeout: str | float,
        *,
        from_queue: str | None = None,
        on: str | None = None,
    ) -> "Scenario":
        """Stop each of a step's jobs after so long."""
        return self._add(step=step, from_queue=from_queue, timeout=timeout, on=on)

    def drop_tests(
        self, step: str, *tests: str, from_queue: str | None = None, on: str | None = None
    ) -> "Scenario":
        """Stop running some of a step's tests."""
        return self._add(step=step, from_queue=from_queue, drop_tests=list(flattened(tests)), on=on)

    def add(
        self, step: str, like: str | None = None, *, queue: str | None = None, on: str | None = None
    ) -> "Scenario":
        """Run a new step, which takes after `like`, or else the nearest cell of its matrix."""
        return self._add(add=step, like=like, queue=queue, on=on)

    def remove(
        self, step: str, *, from_queue: str | None = None, on: str | None = None
    ) -> "Scenario":
        """Stop running a step."""
        return self._add(step=step, from_queue=from_queue, remove=True, on=on)

    def retire(
        self, queue: str, move_to: str | None = None, *, on: str | None = None
    ) -> "Scenario":
        """Stop using a queue. Its steps go to `move_to`, or go altogether."""
        return self._add(retire_queue=queue, move_to=move_to, on=on)

    @checked
    def agents(self, queue: str, count: int) -> "Scenario":
        """Limit a queue to so many agents, which replaces its observed waits by simulated ones."""
        limit = _checked({"agents": {queue: _plain(count)}}, self._source)["agents"]
        return self._with(agents={**self._agents, **limit})

    @checked
    def price(self, queue: str, usd_per_hour: float) -> "Scenario":
        """Give a queue another price, or bring in a new queue."""
        price = _checked({"prices": {queue: _plain(usd_per_hour)}}, self._source)["prices"]
        return self._with(prices={**self._prices, **price})

    def toml(self) -> str:
        """The text that `load` and `from_toml` read back as this scenario."""
        settings = {key: getattr(self, f"_{key}") for key in _SETTINGS}
        blocks = [tomli_w.dumps(_without_none(settings))]
        # One at a time, since tomli-w would put short tables inline, which is harder to edit.
        tables = (table for change in self._changes for table in _tables(change))
        blocks += [f"[[change]]\n{tomli_w.dumps(table)}" for table in tables]
        for name, by_queue in (("agents", self._agents), ("prices", self._prices)):
            if by_queue:
                blocks.append(tomli_w.dumps({name: by_queue}))
        return "\n".join(filter(None, blocks))

    @checked
    def save(self, path: str | Path) -> Path:
        """As a TOML file."""
        return write_file(path, self.toml().encode())

    def _add(self, **entry: Any) -> "Scenario":
        from explorer.core.scenario_schema import ChangeTable
        from explorer.core.validation import validated

        table = validated(ChangeTable, _without_none(entry), self._location(len(self._changes)))
        return self._with(changes=(*self._changes, table.as_change()))

    def _with(self, **fields: Any) -> "Scenario":
        """A copy with other fields, named without their underscore and taken as valid."""
        other = copy.copy(self)
        other._set({"numbers": (), **fields} if "changes" in fields else fields)
        if len(other._changes) > MAX_CHANGES:
            raise ExplorerError(f"{other._source}: over the limit of {MAX_CHANGES:,} changes.")
        return other

    def _set(self, fields: Mapping[str, Any]) -> None:
        vars(self).update({f"_{name}": value for name, value in fields.items()})

    def _location(self, index: int) -> str:
        """Of one of its changes, to start a message with."""
        return f"{self._source}, change {self._number(index)}"

    def _number(self, index: int) -> int:
        return self._numbers[index] if index < len(self._numbers) else index + 1

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A Scenario is frozen: its methods give a new one.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scenario) and self.toml() == other.toml()

    def __hash__(self) -> int:
        return hash(self.toml())

    def __repr__(self) -> str:
        return f"Scenario.from_toml('''\n{self.toml()}''')"


def parse(text: str, source: str) -> Scenario:
    if len(text) > MAX_CHARACTERS:
        raise ExplorerError(f"{source}: over the limit of {MAX_CHARACTERS // 10**6} MB.")
    document = parse_toml(text.removeprefix("\ufeff"), source)
    return Scenario()._with(source=source, **_checked(document, source))


def with_settings(scenario: Scenario, given: Mapping[str, Any]) -> Scenario:
    """The scenario with other top-level keys. Asking for many builds sets its own one aside."""
    settings = _checked(_without_none(given), "Options")
    if "branch" in settings or "last" in settings:
        scenario = scenario._with(build=None)
    return scenario._with(**settings)


def _checked(document: Mapping[str, Any], source: str) -> dict[str, Any]:
    """The fields of a scenario that a document gives."""
    if not document:
        return {}

    from explorer.core.scenario_schema import ScenarioFile
    from explorer.core.validation import validated

    file = validated(ScenarioFile, document, source)
    fields = file.model_dump(exclude_unset=True, exclude={"change"})
    if file.change:
        fields["changes"] = tuple(table.as_change() for table in file.change)
    return fields


def _tables(change: Change) -> list[dict[str, Any]]:
    """A `[[change]]` holds one phase, so each further phase gets its own."""
    if isinstance(change, Retirement):
        table = {"retire_queue": change.queue, "move_to": change.move_to, "on": change.on}
        return [_without_none(table)]
    settings = change.settings()
    settings.pop("phase_times", None)
    phases = [{"phase": phase, "takes": seconds} for phase, seconds in change.phase_times]
    settings.update(phases[0] if phases else {})
    named = {"step": change.step, "from_queue": change.from_queue}
    if change.add:
        first = {"add": change.step, "like": change.like, "from_queue": change.from_queue}
    else:
        first, settings = named, settings or {"remove": False}
    tables = [{**first, **settings}, *({**named, **phase} for phase in phases[1:])]
    return [_without_none({**table, "on": change.on}) for table in tables]


def _plain(value: Any) -> Any:
    """A NumPy number as Python's own."""
    return value.item() if hasattr(value, "item") else value


def _without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _plain(value) for key, value in values.items() if value is not None}
