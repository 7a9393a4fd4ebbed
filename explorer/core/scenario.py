"""A scenario: changes to a pipeline, and the builds to try them on."""

import copy
from collections.abc import Mapping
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
    """Changes to a pipeline, for `whatif`. It is frozen: each method gives a new scenario."""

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
    ) -> "Scenario":
        """Run a step as so many shards. `setup` is what each of its jobs pays today."""
        how = {"splitter": splitter, "unit": unit, "setup": setup}
        return self._add(step=step, from_queue=from_queue, shards=shards, **how)

    def move(
        self, step: str, queue: str, *, speed: float | None = None, from_queue: str | None = None
    ) -> "Scenario":
        """Run a step on another queue. `speed` is its test time there, as a multiple of today's."""
        return self._add(step=step, from_queue=from_queue, queue=queue, speed=speed)

    def drop_tests(self, step: str, *tests: str, from_queue: str | None = None) -> "Scenario":
        """Stop running some of a step's tests."""
        return self._add(step=step, from_queue=from_queue, drop_tests=list(flattened(tests)))

    def remove(self, step: str, *, from_queue: str | None = None) -> "Scenario":
        """Stop running a step."""
        return self._add(step=step, from_queue=from_queue, remove=True)

    def retire(self, queue: str, move_to: str | None = None) -> "Scenario":
        """Stop using a queue. Its steps go to `move_to`, or go altogether."""
        return self._add(retire_queue=queue, move_to=move_to)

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
        blocks += [f"[[change]]\n{tomli_w.dumps(_table(change))}" for change in self._changes]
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
        other._set(fields)
        if len(other._changes) > MAX_CHANGES:
            raise ExplorerError(f"{other._source}: over the limit of {MAX_CHANGES:,} changes.")
        return other

    def _set(self, fields: Mapping[str, Any]) -> None:
        vars(self).update({f"_{name}": value for name, value in fields.items()})

    def _location(self, index: int) -> str:
        """Of one of its changes, to start a message with."""
        return f"{self._source}, change {index + 1}"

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


def _table(change: Change) -> dict[str, Any]:
    if isinstance(change, Retirement):
        return _without_none({"retire_queue": change.queue, "move_to": change.move_to})
    settings = change.settings() or {"remove": False}
    return _without_none({"step": change.step, "from_queue": change.from_queue, **settings})


def _plain(value: Any) -> Any:
    """A NumPy number as Python's own."""
    return value.item() if hasattr(value, "item") else value


def _without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _plain(value) for key, value in values.items() if value is not None}
