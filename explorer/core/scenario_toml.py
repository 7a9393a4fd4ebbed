"""A scenario's TOML, checked entry by entry and written back."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from explorer.core.changes import (
    MAX_SPEED,
    MIN_SPEED,
    SPLITTERS,
    UNITS,
    Change,
    Proposal,
    Retirement,
    StepChange,
)
from explorer.core.errors import ExplorerError, one_of
from explorer.core.names import MAX_SHARDS
from explorer.core.toml_fields import Fields, quoted

MAX_BUILDS = 200

_SETTINGS = ("title", "pipeline", "build", "branch", "last", "builds_per_day")
_STEP_KEYS = (
    *("step", "from_queue", "shards", "queue", "splitter", "unit"),
    *("setup", "speed", "drop_tests", "remove"),
)
_QUEUE_KEYS = ("retire_queue", "move_to")


def read_proposal(top: Fields) -> Proposal:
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
        changes=tuple(
            read_change(Fields(entry, blank.place(i))) for i, entry in enumerate(entries)
        ),
        agents=read_agents(top.table("agents")),
        prices=read_prices(top.table("prices")),
        title=top.text("title"),
        pipeline=top.text("pipeline"),
        build=str(build) if type(build) is int else top.text("build"),
        branch=top.text("branch"),
        last=top.count("last"),
        builds_per_day=top.number("builds_per_day"),
    )


def read_agents(table: Fields) -> dict[str, int]:
    return {queue.strip(): table.count(queue) or 1 for queue in table.values}


def read_prices(table: Fields) -> dict[str, float]:
    return {queue.strip(): table.number(queue) or 0.0 for queue in table.values}


def read_change(entry: Fields) -> Change:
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
    shards, speed = entry.count("shards", MAX_SHARDS), entry.number("speed")
    tests, remove = entry.values.get("drop_tests", []), entry.values.get("remove", False)
    tests = [tests] if isinstance(tests, str) else tests
    if speed is not None and not (MIN_SPEED <= speed <= MAX_SPEED and "queue" in entry.values):
        raise entry.wrong(
            "speed", f"from {MIN_SPEED} to {MAX_SPEED}, and go with a queue to move to"
        )
    if not isinstance(tests, list) or not all(isinstance(t, str) and t.strip() for t in tests):
        raise entry.wrong("drop_tests", "a list of tests, files or folders, each in quotes")
    if not isinstance(remove, bool):
        raise entry.wrong("remove", "true or false, without quotes")
    return StepChange(
        step=step,
        from_queue=entry.text("from_queue"),
        shards=shards,
        queue=entry.text("queue"),
        splitter=_one_of(entry, "splitter", SPLITTERS),
        unit=_one_of(entry, "unit", UNITS),
        setup=entry.duration("setup"),
        speed=speed,
        drop_tests=tuple(test.strip() for test in tests),
        remove=remove,
    )


def _one_of(entry: Fields, key: str, known: Collection[str]) -> str | None:
    word = entry.text(key)
    return word and one_of(word, known, key, entry.place)


def dump(proposal: Proposal) -> str:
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
