"""A scenario: changes to a pipeline, and the builds to try them on."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w

from explorer.core.arguments import checked, flattened
from explorer.core.changes import Change, Gate, Merge, Retirement
from explorer.core.errors import ExplorerError
from explorer.core.files import read_text, write_file
from explorer.core.toml import parse_toml

MAX_CHANGES = 1_000
MAX_CHARACTERS = 10**6

_SETTINGS = ("title", "pipeline", "build", "branch", "last", "builds_per_day", "traffic")


@dataclass(frozen=True, eq=False, repr=False)
class Scenario:
    """Changes to a pipeline, for `whatif`. It is frozen: each method gives a new scenario.

    A `step` may be a pattern with `*`, or a matrix's name. `on` keeps a change to one trigger.
    """

    title: str | None = None
    _: KW_ONLY
    pipeline: str | None = None
    build: str | None = None
    branch: str | None = None
    last: int | None = None
    builds_per_day: float | None = None
    traffic: float | None = None  # as a multiple of today's builds
    changes: tuple[Change, ...] = ()
    agent_limits: Mapping[str, int] = field(default_factory=dict)
    queue_prices: Mapping[str, float] = field(default_factory=dict)  # dollars an hour
    # These two word the messages, and are no part of equality.
    source: str = "The scenario"
    numbers: tuple[int, ...] = ()  # the entry that each change came from
    most_changes: int = MAX_CHANGES  # one that is read from a definition may have more

    def __post_init__(self) -> None:
        self._settings()
        if len(self.changes) > self.most_changes:
            raise ExplorerError(f"{self.source}: over the limit of {self.most_changes:,} changes.")

    @classmethod
    @checked
    def load(cls, path: str | Path) -> "Scenario":
        """From a TOML file."""
        return parse(read_text(Path(path).expanduser()), str(path))

    @classmethod
    @checked
    def from_toml(cls, text: str) -> "Scenario":
        return parse(text, cls.source)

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
        return self.change(step=step, from_queue=from_queue, shards=shards, on=on, **how, **roles)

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
        return self.change(step=step, from_queue=from_queue, queue=queue, speed=speed, on=on)

    def workers(
        self, step: str, workers: int, *, from_queue: str | None = None, on: str | None = None
    ) -> "Scenario":
        """Run so many of a step's tests at once in each job."""
        return self.change(step=step, from_queue=from_queue, workers=workers, on=on)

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
        return self.change(step=step, from_queue=from_queue, phase=phase, takes=takes, on=on)

    def timeout(
        self,
        step: str,
        timeout: str | float,
        *,
        from_queue: str | None = None,
        on: str | None = None,
    ) -> "Scenario":
        """Stop each of a step's jobs after so long."""
        return self.change(step=step, from_queue=from_queue, timeout=timeout, on=on)

    def drop_tests(
        self, step: str, *tests: str, from_queue: str | None = None, on: str | None = None
    ) -> "Scenario":
        """Stop running some of a step's tests."""
        return self.change(step=step, from_queue=from_queue, drop_tests=flattened(tests), on=on)

    def add(
        self, step: str, like: str | None = None, *, queue: str | None = None, on: str | None = None
    ) -> "Scenario":
        """Run a new step, which takes after `like`, or else the nearest cell of its matrix."""
        return self.change(add=step, like=like, queue=queue, on=on)

    def remove(
        self, step: str, *, from_queue: str | None = None, on: str | None = None
    ) -> "Scenario":
        """Stop running a step."""
        return self.change(step=step, from_queue=from_queue, remove=True, on=on)

    def retire(
        self, queue: str, move_to: str | None = None, *, on: str | None = None
    ) -> "Scenario":
        """Stop using a queue. Its steps go to `move_to`, or go altogether."""
        return self.change(retire_queue=queue, move_to=move_to, on=on)

    def paths(self, *patterns: str, step: str | None = None) -> "Scenario":
        """Run a step, or the pipeline, only when a changed file matches. No pattern lifts that."""
        return self.change(step=step, paths=flattened(patterns))

    def paths_ignore(self, *patterns: str, step: str | None = None) -> "Scenario":
        """Skip a step, or the pipeline, when all the changed files match."""
        return self.change(step=step, paths_ignore=flattened(patterns))

    def skip_drafts(self, step: str | None = None, *, skip: bool = True) -> "Scenario":
        """Skip a step, or the pipeline, while a pull request is a draft."""
        return self.change(step=step, skip_drafts=skip)

    def skip_duplicates(self, skip: bool = True) -> "Scenario":
        """Start no build for a push whose commit a pull request builds too."""
        return self.change(skip_duplicates=skip)

    def cancel_superseded(self, cancel: bool = True) -> "Scenario":
        """Cancel a build when a newer commit comes to its branch."""
        return self.change(cancel_superseded=cancel)

    def only_on(self, *occasions: str, step: str | None = None) -> "Scenario":
        """Run only on "pull_request", "default_branch", "merge_queue" or "nightly"."""
        return self.change(step=step, only_on=flattened(occasions))

    def needs(self, step: str, *needs: str, on: str | None = None) -> "Scenario":
        """Have a step wait for just these steps, or for none."""
        return self.change(step=step, needs=flattened(needs), on=on)

    def max_parallel(self, step: str, jobs: int, *, on: str | None = None) -> "Scenario":
        """Run at most so many of a step's jobs at once. 0 lifts the cap."""
        return self.change(step=step, max_parallel=jobs, on=on)

    def merge(self, *steps: str, into: str, on: str | None = None) -> "Scenario":
        """Run some steps one after another, in one job."""
        return self.change(merge=flattened(steps), into=into, on=on)

    def build_once(self, step: str, phase: str, *, on: str | None = None) -> "Scenario":
        """Make a phase a step of its own, which this step's jobs need."""
        return self.change(step=step, build_once=phase, on=on)

    @checked
    def agents(self, queue: str, count: int) -> "Scenario":
        """Limit a queue to so many agents, which replaces its observed waits by simulated ones."""
        limit = _checked({"agents": {queue: count}}, self.source)["agent_limits"]
        return self.replace(agent_limits={**self.agent_limits, **limit})

    @checked
    def price(self, queue: str, usd_per_hour: float) -> "Scenario":
        """Give a queue another price, or bring in a new queue."""
        price = _checked({"prices": {queue: usd_per_hour}}, self.source)["queue_prices"]
        return self.replace(queue_prices={**self.queue_prices, **price})

    def change(self, **entry: Any) -> "Scenario":
        """With one more `[[change]]`, given by its keys."""
        from explorer.core.scenario_schema import ChangeTable
        from explorer.core.validation import validated

        table = validated(ChangeTable, _without_none(entry), self.location(len(self.changes)))
        return self.replace(changes=(*self.changes, *table.as_changes()))

    def replace(self, **fields: Any) -> "Scenario":
        """A copy with other fields, such as `traffic=2`."""
        if "changes" in fields:
            fields.setdefault("numbers", ())
        return replace(self, **fields)

    def toml(self) -> str:
        """The text that `load` and `from_toml` read back as this scenario."""
        blocks = [tomli_w.dumps(self._settings())]
        # One at a time, since tomli-w would put short tables inline, which is harder to edit.
        tables = (_without_none(table) for change in self.changes for table in _tables(change))
        blocks += [f"[[change]]\n{tomli_w.dumps(table)}" for table in tables]
        for name, by_queue in (("agents", self.agent_limits), ("prices", self.queue_prices)):
            if by_queue:
                blocks.append(tomli_w.dumps({name: by_queue}))
        return "\n".join(filter(None, blocks))

    @checked
    def save(self, path: str | Path) -> Path:
        """As a TOML file. It may replace the one that it was loaded from."""
        return write_file(path, self.toml().encode(), is_edit=self.source == str(path))

    def location(self, index: int) -> str:
        """Of one of its changes, to start a message with."""
        return f"{self.source}, change {self.number(index)}"

    def number(self, index: int) -> int:
        return self.numbers[index] if index < len(self.numbers) else index + 1

    def _settings(self) -> dict[str, Any]:
        return _checked(_without_none({key: getattr(self, key) for key in _SETTINGS}), self.source)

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
    return Scenario(source=source, **_checked(document, source))


def with_settings(scenario: Scenario, given: Mapping[str, Any]) -> Scenario:
    """The scenario with other top-level keys. Asking for many builds sets its own one aside."""
    settings = _checked(_without_none(given), "Options")
    if "branch" in settings or "last" in settings:
        scenario = scenario.replace(build=None)
    return scenario.replace(**settings)


def _checked(document: Mapping[str, Any], source: str) -> dict[str, Any]:
    """The fields of a scenario that a document gives."""
    if not document:
        return {}

    from explorer.core.scenario_schema import ScenarioFile
    from explorer.core.validation import validated

    file = validated(ScenarioFile, document, source)
    fields = file.model_dump(exclude_unset=True, exclude={"change"}, by_alias=True)
    entries = enumerate(file.change, start=1)
    if numbered := [(number, each) for number, table in entries for each in table.as_changes()]:
        fields["numbers"], fields["changes"] = zip(*numbered, strict=True)
    return fields


def _tables(change: Change) -> list[dict[str, Any]]:
    """A `[[change]]` holds one phase, so each further phase gets its own."""
    if isinstance(change, Retirement):
        return [{"retire_queue": change.queue, "move_to": change.move_to, "on": change.on}]
    if isinstance(change, Merge):
        return [{"merge": change.steps, "into": change.into, "on": change.on}]
    if isinstance(change, Gate):
        return [{"step": change.step, **change.settings(), "on": change.on}]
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
    return [{**table, "on": change.on} for table in tables]


def _without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    """With Python's own numbers in place of NumPy's."""
    given = {key: value for key, value in values.items() if value is not None}
    return {key: value.item() if hasattr(value, "item") else value for key, value in given.items()}
