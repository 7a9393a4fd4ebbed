"""The Scenario that users build in Python."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from explorer.core import scenario_toml
from explorer.core.arguments import flattened
from explorer.core.changes import Proposal
from explorer.core.errors import ExplorerError
from explorer.core.files import read_text, write_file
from explorer.core.toml_fields import Fields

MAX_CHANGES = 1_000
MAX_CHARACTERS = 10**6


class Scenario:
    """Changes to a pipeline, for `whatif`. It is frozen: each method gives a new scenario."""

    __slots__ = ("_proposal",)
    _proposal: Proposal

    def __init__(
        self,
        title: str | None = None,
        *,
        pipeline: str | None = None,
        builds_per_day: float | None = None,
    ) -> None:
        said = {"title": title, "pipeline": pipeline, "builds_per_day": builds_per_day}
        object.__setattr__(
            self, "_proposal", scenario_toml.read_proposal(_fields(said, Proposal.source))
        )

    @classmethod
    def load(cls, path: str | Path) -> "Scenario":
        """From a TOML file."""
        return parse(read_text(Path(path).expanduser()), str(path))

    @classmethod
    def from_toml(cls, text: str) -> "Scenario":
        return parse(text, Proposal.source)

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

    def agents(self, queue: str, count: int) -> "Scenario":
        """Limit a queue to so many agents, which replaces its observed waits by simulated ones."""
        own = self._proposal
        limit = scenario_toml.read_agents(Fields({queue: _plain(count)}, f"{own.source}, agents"))
        return scenario_of(replace(own, agents={**own.agents, **limit}))

    def price(self, queue: str, usd_per_hour: float) -> "Scenario":
        """Give a queue another price, or bring in a new queue."""
        own = self._proposal
        price = scenario_toml.read_prices(
            Fields({queue: _plain(usd_per_hour)}, f"{own.source}, prices")
        )
        return scenario_of(replace(own, prices={**own.prices, **price}))

    def toml(self) -> str:
        """The text that `load` and `from_toml` read back as this scenario."""
        return scenario_toml.dump(self._proposal)

    def save(self, path: str | Path) -> Path:
        """As a TOML file."""
        return write_file(path, self.toml().encode())

    def _add(self, **entry: Any) -> "Scenario":
        own = self._proposal
        change = scenario_toml.read_change(_fields(entry, own.place(len(own.changes))))
        return scenario_of(replace(own, changes=(*own.changes, change)))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A Scenario is frozen: its methods give a new one.")

    def __reduce__(self) -> tuple[Any, ...]:
        return scenario_of, (self._proposal,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scenario) and self.toml() == other.toml()

    def __hash__(self) -> int:
        return hash(self.toml())

    def __repr__(self) -> str:
        return f"Scenario.from_toml('''\n{self.toml()}''')"


def scenario_of(proposal: Proposal) -> Scenario:
    if len(proposal.changes) > MAX_CHANGES:
        raise ExplorerError(f"{proposal.source}: over the limit of {MAX_CHANGES:,} changes.")
    scenario = object.__new__(Scenario)
    object.__setattr__(scenario, "_proposal", proposal)
    return scenario


def proposal_of(scenario: Scenario) -> Proposal:
    """For the layers above; the proposal is no part of the public API."""
    return scenario._proposal


def with_settings(scenario: Scenario, given: Mapping[str, Any]) -> Scenario:
    """The scenario with other top-level keys. Asking for many builds sets its own one aside."""
    fields = _fields(given, "Options")
    own, said = scenario._proposal, scenario_toml.read_proposal(fields)
    if said.branch or said.last:
        own = replace(own, build=None)
    return scenario_of(replace(own, **{key: getattr(said, key) for key in fields.values}))


def parse(text: str, name: str) -> Scenario:
    if len(text) > MAX_CHARACTERS:
        raise ExplorerError(f"{name}: over the limit of {MAX_CHARACTERS // 10**6} MB.")
    return scenario_of(scenario_toml.read_proposal(Fields.parse(text.removeprefix("\ufeff"), name)))


def _plain(value: Any) -> Any:
    """A NumPy number as Python's own."""
    return value.item() if hasattr(value, "item") else value


def _fields(values: Mapping[str, Any], place: str) -> Fields:
    return Fields({k: _plain(v) for k, v in values.items() if v is not None}, place)
