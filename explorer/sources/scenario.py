"""Scenarios: built in Python, or read from TOML and written back."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from explorer.errors import ExplorerError, suggest
from explorer.model.scenario import Change, Proposal, Retirement, StepChange
from explorer.model.split import SPLITTERS, UNITS
from explorer.names import MAX_SHARDS
from explorer.sources.files import read_text
from explorer.sources.toml_fields import Fields, quoted

MAX_CHANGES = 1_000
MAX_BUILDS = 200
MAX_CHARACTERS = 10**6

_SETTINGS = ("title", "pipeline", "build", "branch", "last", "builds_per_day")
_STEP_KEYS = (
    *("step", "from_queue", "shards", "queue", "splitter", "unit"),
    *("setup", "speed", "drop_tests", "remove"),
)
_QUEUE_KEYS = ("retire_queue", "move_to")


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
        object.__setattr__(self, "_proposal", _proposal(_fields(said, Proposal.source)))

    @classmethod
    def load(cls, path: str | Path) -> "Scenario":
        """From a TOML file."""
        return parse(read_text(Path(path)), str(path))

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
        names = [n for test in tests for n in (test if isinstance(test, list | tuple) else [test])]
        return self._add(step=step, from_queue=from_queue, drop_tests=names)

    def remove(self, step: str, *, from_queue: str | None = None) -> "Scenario":
        """Stop running a step."""
        return self._add(step=step, from_queue=from_queue, remove=True)

    def retire(self, queue: str, move_to: str | None = None) -> "Scenario":
        """Stop using a queue. Its steps go to `move_to`, or go altogether."""
        return self._add(retire_queue=queue, move_to=move_to)

    def agents(self, queue: str, count: int) -> "Scenario":
        """Limit a queue to so many agents, which replaces its observed waits by simulated ones."""
        own = self._proposal
        limit = _agents(Fields({queue: _plain(count)}, f"{own.source}, agents"))
        return scenario_of(replace(own, agents={**own.agents, **limit}))

    def price(self, queue: str, usd_per_hour: float) -> "Scenario":
        """Give a queue another price, or bring in a new queue."""
        own = self._proposal
        price = _prices(Fields({queue: _plain(usd_per_hour)}, f"{own.source}, prices"))
        return scenario_of(replace(own, prices={**own.prices, **price}))

    def toml(self) -> str:
        """The text that `load` and `from_toml` read back as this scenario."""
        return _dump(self._proposal)

    def save(self, path: str | Path) -> Path:
        try:
            Path(path).write_text(self.toml(), encoding="utf-8")
        except OSError as error:
            raise ExplorerError(f"{path}: cannot write it: {error.strerror}.") from None
        return Path(path)

    def _add(self, **entry: Any) -> "Scenario":
        own = self._proposal
        change = _change(_fields(entry, own.place(len(own.changes))))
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
    own, said = scenario._proposal, _proposal(fields)
    if said.branch or said.last:
        own = replace(own, build=None)
    return scenario_of(replace(own, **{key: getattr(said, key) for key in fields.values}))


def parse(text: str, name: str) -> Scenario:
    if len(text) > MAX_CHARACTERS:
        raise ExplorerError(f"{name}: over the limit of {MAX_CHARACTERS // 10**6} MB.")
    return scenario_of(_proposal(Fields.parse(text.removeprefix("\ufeff"), name)))


def _plain(value: Any) -> Any:
    """A NumPy number as Python's own."""
    return value.item() if hasattr(value, "item") else value


def _fields(values: Mapping[str, Any], place: str) -> Fields:
    return Fields({k: _plain(v) for k, v in values.items() if v is not None}, place)


def _proposal(top: Fields) -> Proposal:
    top = top.only([*_SETTINGS, "change", "agents", "prices"])
    entries = top.values.get("change", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise top.wrong("change", "a list of tables, each under [[change]]")
    if (top.count("last") or 0) > MAX_BUILDS:
        raise top.wrong("last", f"at most {MAX_BUILDS}")
    build = top.values.get("build")
    blank = Proposal(source=top.place)
    return replace(
        blank,
        changes=tuple(_change(Fields(entry, blank.place(i))) for i, entry in enumerate(entries)),
        agents=_agents(top.table("agents")),
        prices=_prices(top.table("prices")),
        title=top.text("title"),
        pipeline=top.text("pipeline"),
        build=str(build) if type(build) is int else top.text("build"),
        branch=top.text("branch"),
        last=top.count("last"),
        builds_per_day=top.number("builds_per_day"),
    )


def _agents(table: Fields) -> dict[str, int]:
    return {queue.strip(): table.count(queue) or 1 for queue in table.values}


def _prices(table: Fields) -> dict[str, float]:
    return {queue.strip(): table.number(queue) or 0.0 for queue in table.values}


def _change(entry: Fields) -> Change:
    entry = entry.only([*_STEP_KEYS, *_QUEUE_KEYS])
    if queue := entry.text("retire_queue"):
        for key in (key for key in _STEP_KEYS if key in entry.values):
            raise ExplorerError(
                f"{entry.place}: {key} does not go with retire_queue, which takes only move_to. "
                "Give it a [[change]] of its own."
            )
        return Retirement(queue, entry.text("move_to"))
    if not (step := entry.text("step")):
        raise ExplorerError(f"{entry.place}: it names no step, and no retire_queue. Add one.")
    if "move_to" in entry.values:
        raise ExplorerError(f"{entry.place}: move_to goes with retire_queue. A step takes queue.")
    change = _step_change(step, entry)
    if not change.settings() and "remove" not in entry.values:
        raise ExplorerError(
            f'{entry.place}: it says nothing of "{step}". Give shards, queue, drop_tests or remove.'
        )
    return change


def _step_change(step: str, entry: Fields) -> StepChange:
    shards, speed = entry.count("shards"), entry.number("speed")
    tests, remove = entry.values.get("drop_tests", []), entry.values.get("remove", False)
    tests = [tests] if isinstance(tests, str) else tests
    if (shards or 0) > MAX_SHARDS:
        raise entry.wrong("shards", f"from 1 to {MAX_SHARDS:,}")
    if speed is not None and not (0.01 <= speed <= 100 and "queue" in entry.values):
        raise entry.wrong("speed", "from 0.01 to 100, and go with a queue to move to")
    if not isinstance(tests, list) or not all(isinstance(t, str) and t.strip() for t in tests):
        raise entry.wrong("drop_tests", "a list of tests, files or folders, each in quotes")
    if not isinstance(remove, bool):
        raise entry.wrong("remove", "true or false, without quotes")
    return StepChange(
        step=step,
        from_queue=entry.text("from_queue"),
        shards=shards,
        queue=entry.text("queue"),
        splitter=_one_of(entry, "splitter", list(SPLITTERS)),
        unit=_one_of(entry, "unit", list(UNITS)),
        setup=entry.duration("setup"),
        speed=speed,
        drop_tests=tuple(test.strip() for test in tests),
        remove=remove,
    )


def _one_of(entry: Fields, key: str, known: list[str]) -> str | None:
    name = entry.text(key)
    name = name and name.lower().replace("_", "-")
    if name and name not in known:
        raise ExplorerError(f'{entry.place}: no {key} "{name}". {suggest(name, known)}')
    return name


def _dump(proposal: Proposal) -> str:
    blocks = [_lines({key: getattr(proposal, key) for key in _SETTINGS})]
    for change in proposal.changes:
        if isinstance(change, Retirement):
            entry: dict[str, Any] = {"retire_queue": change.queue, "move_to": change.move_to}
        else:
            said = change.settings() or {"remove": False}
            entry = {"step": change.step, "from_queue": change.from_queue, **said}
        blocks.append("[[change]]\n" + _lines(entry))
    for name, table in (("agents", proposal.agents), ("prices", proposal.prices)):
        if table:
            blocks.append(f"[{name}]\n" + _lines({quoted(q): n for q, n in table.items()}))
    return "\n".join(filter(None, blocks))


def _lines(values: Mapping[str, Any]) -> str:
    def literal(value: Any) -> str:
        if isinstance(value, tuple):
            return f"[{', '.join(map(quoted, value))}]"
        return quoted(value) if isinstance(value, str) else str(value).lower()

    return "".join(f"{k} = {literal(v)}\n" for k, v in values.items() if v is not None)
