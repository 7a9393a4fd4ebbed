"""A scenario's entries in words, each with what it does."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

from explorer.core.changes import Gate, Merge, Retirement, StepChange
from explorer.core.durations import format_duration
from explorer.core.estimate import Basis
from explorer.core.names import display
from explorer.model.forecast.dependencies import matrix_of
from explorer.model.forecast.edits import Entry, Limit, Repricing, Traffic
from explorer.model.forecast.forecast import Effect, Forecast
from explorer.render.forecasts import build_change, month_change
from explorer.render.rows import About, Column, Internal, Row, Seconds, Unit, Usd
from explorer.render.totals import CostChange
from explorer.render.view import ChangeLine
from explorer.render.words import arrow, listed, money, plural, quoted, signed, trigger_builds

_KINDS = {
    StepChange: "step",
    Retirement: "retire",
    Gate: "gate",
    Merge: "merge",
    Limit: "agents",
    Repricing: "price",
    Traffic: "traffic",
}
_SWITCHES = {
    "skip_drafts": ("skipped on drafts", "run on drafts"),
    "skip_duplicates": ("skipped on duplicate pushes", "run on duplicate pushes"),
    "cancel_superseded": ("cancelled when superseded", "left to run when superseded"),
}


def _time(seconds: float) -> str:
    return signed(seconds, format_duration, "seconds")


def _own_wall(row: Any) -> str:
    walls = row.step_wall_before_seconds, row.step_wall_after_seconds
    return "" if None in walls else arrow(*(format_duration(s) if s else "none" for s in walls))


class EffectRow(Row):
    """One entry, on top of those above it. The rows add up to the whole difference."""

    kind: Annotated[
        str,
        About("step, gate, merge, retire, agents, price or traffic."),
        Column("What", show=lambda row: row.name),
    ]
    change: Annotated[str, Column("Change"), About("The entry in words.")]
    step: str | None
    queue: str | None
    shards: int | None
    step_wall_before_seconds: Annotated[Seconds | None, About("As `shards` predicts it.")]
    step_wall_after_seconds: Annotated[Seconds | None, Column("Its wall time", _own_wall, True)]
    wall_seconds: Annotated[Seconds, About("The build's, with this entry and those above it.")]
    wall_change_seconds: Annotated[Seconds, Unit(_time), Column("Wall time")]
    machine_change_seconds: Annotated[Seconds, Unit(_time), Column("Machine time", detail=True)]
    cost_change_usd: Annotated[Usd | None, Column("A build", lambda row: row.cost.cell())]
    cost_change_per_month_usd: Annotated[Usd | None, Column("A month", lambda row: row.monthly)]
    unpriced_change_seconds: Seconds
    basis: Annotated[Basis, Column("Basis")]
    splitter: str | None
    on: str | None
    break_even_usd_per_hour: Usd | None
    name: Annotated[str, Internal]
    cost: Annotated[CostChange, Internal]
    monthly: Annotated[str, Internal]


def rows(found: Forecast) -> list[EffectRow]:
    return [_row(effect) for effect in found.effects]


def _row(effect: Effect) -> EffectRow:
    entry, old, new = effect.entry, effect.before, effect.after
    bill, cost = new.bill - old.bill, build_change(old, new)
    monthly_usd, monthly = None, ""
    if len(new.month.not_priced) > len(old.month.not_priced):
        monthly = "not priced"
    elif change := month_change(old, new):
        monthly_usd = change.priced_usd if effect.is_priced else None
        monthly = change.cell()
    splitter = effect.prediction.assumptions.splitter if effect.prediction else None
    if isinstance(entry, StepChange) and entry.shards:
        was = effect.old.shards if effect.old else None
        words = said(replace(entry, splitter=splitter or entry.splitter), was)
    else:
        there = {runs.step for runs in old.edited.on(getattr(entry, "queue", ""))}
        words = said(entry, len(there.intersection(effect.steps)))
    runs = effect.new or effect.old
    return EffectRow(
        kind=_KINDS[type(entry)],
        change=words,
        step=entry.into if isinstance(entry, Merge) else getattr(entry, "step", None),
        queue=runs.queue if runs else getattr(entry, "queue", None),
        shards=(runs.shards if effect.new else 0) if runs else None,
        step_wall_before_seconds=effect.step_wall_seconds(effect.old),
        step_wall_after_seconds=effect.step_wall_seconds(effect.new),
        wall_seconds=new.wall_seconds,
        wall_change_seconds=effect.wall_change_seconds,
        machine_change_seconds=bill.machine_seconds,
        cost_change_usd=bill.priced_usd if effect.is_priced else None,
        cost_change_per_month_usd=monthly_usd,
        unpriced_change_seconds=bill.unpriced_seconds,
        basis=effect.basis,
        splitter=splitter or getattr(entry, "splitter", None),
        on=getattr(entry, "on", None),
        break_even_usd_per_hour=cost.break_even_usd_per_hour,
        name=name_of(entry),
        cost=cost,
        monthly=monthly,
    )


def name_of(entry: Entry) -> str:
    """The step or the queue that an entry is about."""
    if isinstance(entry, StepChange):
        return display(entry.step) + (f" ({entry.from_queue})" if entry.from_queue else "")
    if isinstance(entry, Merge):
        return display(entry.into)
    if isinstance(entry, Gate) and entry.step:
        return display(entry.step)
    return "The pipeline" if isinstance(entry, Gate | Traffic) else entry.queue


def said(entry: Entry, had: int | None = None) -> str:
    """`1 → 3 shards, to h200`. `had` counts a step's shards until now, or a queue's steps."""
    if isinstance(entry, Limit):
        return plural(entry.agents, "agent")
    if isinstance(entry, Repricing):
        return f"{money(entry.old_usd_per_hour)} → {money(entry.usd_per_hour)} an hour"
    if isinstance(entry, Traffic):
        return f"{entry.factor:g} times the builds"
    on = _on(entry.on)
    if isinstance(entry, Retirement):
        steps = "its steps" if had is None else plural(had, "step")
        return f"retired{on}: {steps} {f'to {entry.move_to}' if entry.move_to else 'removed'}"
    if isinstance(entry, Merge):
        return f"one job for {quoted(map(display, entry.steps), 3)}{on}"
    if isinstance(entry, Gate):
        return (", ".join(_gate(entry)) or "as it is") + on
    was = "" if had in (None, entry.shards) else f"{had} → "
    parts = [was + plural(entry.shards, "shard")] if entry.shards else []
    parts += [f"split {entry.splitter}"] if entry.splitter else []
    parts += [f"to {entry.queue}"] if entry.queue else []
    parts += [f"{phase} repeats" for phase in entry.repeats]
    parts += [f"{phase} splits" for phase in entry.splits]
    if entry.add:
        is_like = entry.like not in (None, entry.step)
        parts.insert(0, f"added like {display(str(entry.like))}" if is_like else "added")
    return (", ".join([*parts, *_step(entry)]) or "as it is") + on


def _on(trigger: str | None) -> str:
    return f" on {trigger_builds(trigger)}" if trigger else ""


def _step(entry: StepChange) -> Iterator[str]:
    if entry.remove:
        yield "removed"
    if entry.drop_tests:
        yield f"without {listed(entry.drop_tests, 2)}"
    if entry.workers:
        yield f"running {plural(entry.workers, 'worker')}"
    for phase, seconds in entry.phase_times:
        yield f"doing {phase} in {format_duration(seconds)}"
    if entry.cache:
        yield f"caching {listed(entry.cache, 2)}"
    if entry.timeout:
        yield f"stopped after {format_duration(entry.timeout)}"
    if entry.needs is not None:
        yield f"needing {quoted(map(display, entry.needs), 2) or 'nothing'}"
    if entry.max_parallel is not None:
        yield f"running {entry.max_parallel or 'all'} at once"
    if entry.build_once:
        yield f"doing {entry.build_once} once"


def _gate(gate: Gate) -> Iterator[str]:
    if gate.only_on is not None:
        yield f"only on {listed([trigger_builds(each) for each in gate.only_on])}"
    if gate.paths:
        yield f"only for changes to {listed(gate.paths, 2)}"
    if gate.paths_ignore:
        yield f"skipped for changes only to {listed(gate.paths_ignore, 2)}"
    if () in (gate.paths, gate.paths_ignore) and not (gate.paths or gate.paths_ignore):
        yield "run for any change"
    for key, (on, off) in _SWITCHES.items():
        if (value := getattr(gate, key)) is not None:
            yield on if value else off


def clause(found: Forecast) -> str:
    """`"LoRA" as 3 shards` or `4 changes`, to follow "With"."""
    entries = [entry for entry, _ in found.months]
    entry, numbers = entries[0], {found.scenario.number(n) for n in range(len(entries))}
    names = {matrix_of(name_of(each)) for each in entries} if entries[1:] else {name_of(entry)}
    if len(numbers) > 1 or len(names) > 1 or len({type(each) for each in entries}) > 1:
        return plural(len(entries), "change")
    name = quoted(names)
    if isinstance(entry, Limit):
        return f"{said(entry)} on {name}"
    if isinstance(entry, Repricing):
        return f"{name} at {money(entry.usd_per_hour)} an hour"
    if isinstance(entry, Retirement):
        return f"{name} retired{_on(entry.on)}"
    if isinstance(entry, Merge | Traffic):
        return said(entry)
    if isinstance(entry, Gate):
        return f"{name if entry.step else 'builds'} {said(entry)}"
    parts = ["added"] if entry.add else []
    parts += [f"as {plural(entry.shards, 'shard')}"] if entry.shards else []
    parts += [f"on {entry.queue}"] if entry.queue else []
    words = " ".join([*parts, *_step(entry)])
    return f"{name} {words}{_on(entry.on)}" if words else f"{name} {said(entry)}"


def change_lines(found: Forecast, shown: list[EffectRow]) -> list[ChangeLine]:
    """The largest first: by the share of the wall time and of the spend that each moves."""
    wall, machine = found.before.wall_seconds or 1, found.before.bill.machine_seconds or 1

    def size(row: EffectRow) -> float:
        spend = abs(row.machine_change_seconds) / machine
        if month := found.before.cost_per_month_usd:
            spend = abs(row.cost_change_per_month_usd or 0.0) / month or spend
        return abs(row.wall_change_seconds) / wall + spend

    def effect(row: EffectRow) -> str:
        own = _own_wall(row) if row.step_wall_before_seconds and row.step_wall_after_seconds else ""
        build = _time(row.wall_change_seconds)
        month = f"{row.monthly} a month" if "$" in row.monthly else row.monthly
        parts = own if "→" in own else "", build and f"build {build}", month or row.cost.cell()
        time = _time(row.machine_change_seconds)
        return ", ".join(filter(None, parts)) or (f"{time} machine time" if time else "no effect")

    ranked = sorted(shown, key=size, reverse=True)
    return [ChangeLine(row.name, row.change, effect(row)) for row in ranked]
