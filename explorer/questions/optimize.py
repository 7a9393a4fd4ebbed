"""What is the cheapest way to meet this wall time?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import mode
from typing import Annotated, Any, cast

import numpy as np

from explorer.core.changes import SPLITTERS, Gate
from explorer.core.durations import format_duration, parse_duration
from explorer.core.errors import ExplorerError, one_of
from explorer.core.names import display
from explorer.core.scenario import MAX_CHANGES, Scenario
from explorer.model.forecast.forecast import Forecast, forecast
from explorer.model.forecast.outcome import Outcome
from explorer.model.forecast.schedule import Bar
from explorer.model.optimize.candidates import QUICK_SPLITTER, Rules
from explorer.model.optimize.search import WALL_WORTH, Optimum, optimum
from explorer.questions import forecasts, options, whatif
from explorer.questions.options import Duration, File, Many, Option, question
from explorer.questions.under_definition import forecast_under
from explorer.questions.workspace import Workspace
from explorer.render import forecasts as told
from explorer.render import marks, style
from explorer.render.effects import EffectRow, name_of
from explorer.render.result import Result
from explorer.render.rows import About, Column, Internal, Row, Seconds, Share, StepName, Usd
from explorer.render.words import command, flags, money, percent, plural, quoted

MAX_SEARCHED_SHARDS = 64
LEAST_BLOCKING_SHARE = 0.05  # of the longest job on the critical path, with its wait
_NEAR_BUILDS = 9
_SEARCH_SHARE = 0.85  # of the progress; the rest is the forecast of the proposal


class Blocker(Row):
    step: Annotated[StepName, Column("Step")]
    queue: Annotated[str, Column("Queue", detail=True)]
    seconds: Annotated[Seconds, Column("Job time")]
    wait_seconds: Seconds | None
    reason: Annotated[str, Column("Why")]


class Optimized(whatif.WhatIf):
    rows: Annotated[list[EffectRow], Column("Each change, on top of those above it", detail=True)]
    target_seconds: Seconds
    target_met: bool
    chance_of_meeting_target: Annotated[Share, About("The target is met at a half or more.")]
    changes_needed: Annotated[int | None, About("How many would do, if `--max-changes` is less.")]
    objective: str
    assumed_usd_per_hour: Usd | None
    proven_optimal: Annotated[bool, About("Whether every allowed plan was tried.")]
    blockers: Annotated[list[Blocker], Column("What blocks the target")]
    frontier: Annotated[
        list[dict[str, float]],
        About("The least `ranking_usd` or `machine_seconds` found for each `wall_seconds`."),
    ]
    scenario: Annotated[Scenario, About("The proposal. `whatif` gives the same figures for it.")]
    optimum: Annotated[Optimum, Internal]


@question("predict")
def optimize(
    space: Workspace,
    target: Annotated[Duration, Option("The wall time to meet: 45m, 1h.", "TIME", flag="--target")],
    *,
    build: options.Build = None,
    pipeline: options.Pipeline = None,
    branch: options.Branch = None,
    last: options.Last = None,
    builds_per_day: options.BuildsPerDay = None,
    objective: Annotated[str, Option("What to minimise.", "cost|machine")] = "cost",
    assumed_price: Annotated[
        float | None, Option("An hour a device, to rank unpriced queues.", "USD")
    ] = None,
    agents: options.Agents = None,
    max_shards: Annotated[int, Option("The most shards of a step.", "N")] = 16,
    splitter: Annotated[
        str | None, Option("Default: longest-first, for steps with test timings.", "NAME")
    ] = None,
    moves: Annotated[bool, Option("Whether steps may change queue.")] = True,
    merges: Annotated[bool, Option("Whether steps may get fewer shards.")] = True,
    max_changes: Annotated[
        int | None, Option("The most steps to change. Default: 10.", "N")
    ] = None,
    keep: Annotated[str | Many[str], Option("Leave a step or a pattern as it is.", "STEP")] = (),
    definition: options.Definition = None,
    from_: Annotated[
        Scenario | File | None, Option("A scenario to build on.", "FILE", flag="--from")
    ] = None,
    out: Annotated[File | None, Option("Write the proposal as a scenario.", "FILE")] = None,
    progress: options.Progress = None,
) -> Result[Optimized]:
    """The cheapest changes that meet a wall-time target.

    `from_` is a scenario whose changes, limits and prices stay.
    """
    seconds, report = parse_duration(target, "The target"), progress or (lambda _: None)
    if not seconds:
        raise ExplorerError("The target must be longer than 0.")
    counts = {"shards": (max_shards, MAX_SEARCHED_SHARDS), "changes": (max_changes, MAX_CHANGES)}
    for what, (count, most) in counts.items():
        if count is not None and not 1 <= count <= most:
            raise ExplorerError(f"The most {what} must be from 1 to {most:,}; got {count}.")
    if assumed_price is not None and not 0 < assumed_price < 1e6:
        raise ExplorerError(f"The assumed price must be above 0; got {assumed_price}.")
    objective = one_of(objective, ("cost", "machine"), "objective")
    splitter = splitter and one_of(splitter, SPLITTERS, "splitter")
    given = from_ if from_ is None or isinstance(from_, Scenario) else Scenario.load(from_)
    which = {"pipeline": pipeline, "build": build, "branch": branch, "last": last}
    asked = forecasts.with_options(
        given or Scenario(), agents=agents, builds_per_day=builds_per_day, **which
    )
    base = forecast_under(space, asked, definition)
    name, patterns = base.history.pipeline, [keep] if isinstance(keep, str) else keep
    kept = frozenset(s for each in patterns for s in space.step_index().require_all(each, name))
    # Steps whose jobs a given change sets are kept too. A gate only says when they run.
    kept = kept.union(*(each.steps for each in base.effects if not isinstance(each.entry, Gate)))
    most = max_changes or Rules.max_changes
    rules = Rules(objective, max_shards, moves, merges, splitter, most, kept)

    def compute() -> Result[Optimized]:
        history, trigger = base.history, base.trigger
        if any(change.on for change in asked.changes):  # the proposal is for every trigger
            trigger = forecast(history, Scenario()).trigger
        if assumed_price is not None:
            book = replace(history.today.book, assumed_usd_per_hour=assumed_price)
            history = replace(history, today=replace(history.today, book=book))
        start = forecast(history, base.scenario, trigger=trigger)
        found = optimum(start, seconds, rules, lambda share: report(_SEARCH_SHARE * share))
        changes = (*base.scenario.changes, *found.changes)
        proposal = base.scenario.replace(changes=changes, source="The proposal")
        return _result(forecast(history, proposal, trigger=trigger), found, seconds)

    result = space.remember(("optimize", base, seconds, rules, assumed_price), compute)
    report(1.0)
    if out:
        wrote = result.noting(f"Wrote {result.data.scenario.save(out)}.")
        return replace(wrote, next_command=command("apply", out, definition or "."))
    again = command("optimize", "--target", f"{seconds / 60:g}m", *flags(**which, out="plan.toml"))
    is_plain = rules == Rules() and not (given or agents or definition or assumed_price)
    return replace(result, next_command=again) if is_plain and result.data.rows else result


def _result(found: Forecast, best: Optimum, target_seconds: float) -> Result[Optimized]:
    said, after, rules = whatif.answer(found), found.after, best.rules
    is_met, target = after.meets(target_seconds), format_duration(target_seconds)
    title = f"Wall time within {target}" if is_met else "A shorter wall time, at a fair price"
    key, unit, digits = ("ranking_usd", 1, 4)
    if rules.objective == "machine":
        key, unit, digits = ("machine_seconds", 3600, 1)
    data = Optimized(
        **vars(said.data),
        target_seconds=target_seconds,
        target_met=is_met,
        chance_of_meeting_target=after.chance_within(target_seconds),
        changes_needed=best.changes_needed,
        objective=rules.objective,
        assumed_usd_per_hour=after.month.book.assumed_usd_per_hour,
        proven_optimal=best.is_proven,
        blockers=[] if is_met else _blockers(after, target_seconds, best),
        frontier=[
            {"wall_seconds": w, key: round(cost * unit, digits)} for w, cost in best.frontier
        ],
        scenario=found.scenario.replace(title=title),
        optimum=best,
    )
    # With unpriced time, the curve's dollars are assumed, and not the headline's.
    has_curve = rules.objective == "machine" or not found.before.bill.unpriced_seconds
    has_curve &= len(found.scenario.changes) == len(best.changes)
    # The changes for time come first, since one may gain nothing until another is made.
    timely = {name_of(change) for change in best.for_time}
    return replace(
        cast(Result[Optimized], said),
        headline=_headline(data),
        data=data,
        subject=f"Pipeline {data.pipeline} · the cheapest way to {target}",
        warnings=[*_warnings(data), *said.warnings],
        notes=[*said.notes[:1], *_notes(data), *said.notes[1:]],
        changes=sorted(said.changes, key=lambda line: line.name not in timely),
        draw=(lambda: [_chart(data)]) if has_curve else said.draw,
        files={".toml": data.scenario.toml},
    )


def _blockers(after: Outcome, target_seconds: float, best: Optimum) -> list[Blocker]:
    """The critical path of a build that misses the target in the commonest way.

    The median build alone may be one that hung.
    """
    walls = np.median(after.walls, axis=0)
    nearest = np.argsort(np.abs(walls - after.wall_seconds), kind="stable")
    late = nearest[walls[nearest] > target_seconds][:_NEAR_BUILDS]
    paths = [after.timeline(row).critical_path for row in after.rows[late]]
    paths = [*filter(None, paths)] or [after.timeline().critical_path]
    last = mode(path[-1].step for path in paths)
    path = next(path for path in paths if path[-1].step == last)
    least = LEAST_BLOCKING_SHARE * max(bar.end - bar.runnable for bar in path)
    return [_blocker(bar, path, best, after) for bar in path if bar.end - bar.runnable >= least]


def _blocker(bar: Bar, path: Sequence[Bar], best: Optimum, after: Outcome) -> Blocker:
    own = [placed for placed in best.candidates if placed.step == bar.step]
    placed = max(own, key=lambda each: each.queue == bar.queue)  # the plan may have moved it
    if bar.state == "timed_out":
        reason = "it ran into its timeout"
    elif any(other.name[:3] == bar.name[:3] and other.attempt > bar.attempt for other in path):
        reason = "this attempt failed, and was retried"
    elif unsharded := placed.why_not_sharded():
        reason = unsharded
    elif bar.shards >= best.rules.max_shards:
        reason = f"it is at the most shards allowed, {bar.shards}"
    elif best.is_at_limit and all(change.step != bar.step for change in best.changes):
        reason = "no more changes are allowed"
    elif agents := after.month.fleet.agents_of(bar.queue):
        reason = f"more shards gain too little with {plural(agents, 'agent')} on its queue"
    else:
        reason = "more shards gain too little for their cost"
    if bar.wait_seconds >= max(30, bar.seconds / 5):
        reason += f"; it waits {format_duration(bar.wait_seconds)} for {bar.queue}"
    return Blocker(
        step=bar.step,
        queue=bar.queue,
        seconds=bar.seconds,
        wait_seconds=bar.known_wait_seconds,
        reason=reason,
    )


def _headline(data: Optimized) -> str:
    found, best, target = data.forecast, data.optimum, format_duration(data.target_seconds)
    subject, effect, count = told.subject(found), told.effect(found), len(best.changes)
    has_given = len(found.scenario.changes) > count
    changes = plural(count, "further change" if has_given else "change")
    wall = format_duration(found.after.wall_seconds)
    if data.target_met:
        if count:
            return f"With {changes}, {subject} meets the {target} target: it {effect}."
        if has_given:
            return f"The given scenario meets the {target} target as it is: {subject} {effect}."
        return f"No change is needed: {subject} takes {wall}, within the {target} target."
    if best.is_at_limit:
        most = plural(best.rules.max_changes, "change")
        enough = f", but {best.changes_needed} would do" if best.changes_needed else ""
        return f"{target} is out of reach in {most}{enough}. With {changes}, {subject} {effect}."
    worst = max(data.blockers, key=lambda each: each.seconds + (each.wait_seconds or 0))
    cause = f'"{display(worst.step)}"'
    if (worst.wait_seconds or 0) > worst.seconds:
        cause = f'the wait for "{worst.queue}"'
    lead = f"{target} is out of reach because of {cause}"
    if not (count or has_given):
        return f"{lead}: {subject} takes {wall}, and no change is worth its cost."
    return f"{lead}: with {changes} worth making, {subject} {effect}."


def _warnings(data: Optimized) -> Iterator[str]:
    high = data.after.wall_high_seconds
    if data.target_met and data.optimum.changes and high > 1.05 * data.target_seconds:
        yield (
            f"A build has a {percent(data.chance_of_meeting_target)} chance of meeting the target, "
            f"and one in ten may take {format_duration(high)}. A lower target leaves a margin."
        )
    savings = {name_of(change) for change in data.optimum.for_savings}
    unsure = [row.name for row in data.rows if row.name in savings and row.cost.usd is None]
    if unsure and data.objective == "cost":
        price = money(data.assumed_usd_per_hour)
        yield f"The change to {quoted(unsure, 2)} saves only at the assumed {price} an hour."


def _notes(data: Optimized) -> Iterator[str]:
    best = data.optimum
    if best.is_proven:
        yield "No allowed choice of shards and queues does better, by the model."
    elif best.is_cut_short:
        yield "The search stopped at its limit of work, so some savings may be left out."
    else:
        yield "It is the best plan that was found; a better one may exist."
    if not data.target_met:
        yield f"It stops where 1% less wall time would cost over {WALL_WORTH:g}% more."
    if data.objective == "cost" and data.before.unpriced_seconds:
        price = money(data.assumed_usd_per_hour)
        yield f"Unpriced queues are ranked at an assumed {price} an hour a device."
    if not best.rules.splitter and any(change.splitter for change in best.changes):
        yield f"Timed tests are split {QUICK_SPLITTER}; --splitter optimal may need fewer shards."


def _chart(data: Optimized) -> style.Chart:
    """The least that each wall time costs, with today, the proposal and the target."""
    in_dollars, found = data.objective == "cost", data.forecast

    def row(wall: float, cost: float, **more: str) -> dict[str, Any]:
        spend = money(cost) if in_dollars else format_duration(cost * 3600)
        return {"wall": wall, "cost": cost, "time": format_duration(wall), "spend": spend, **more}

    sides = {"Today": found.before} | ({"Proposal": found.after} if data.rows else {})
    points = []
    for name, side in sides.items():
        cost = side.bill.priced_usd if in_dollars else side.bill.machine_seconds / 3600
        points.append(row(side.wall_seconds, cost, name=name))
    reach = 1.25 * max(point["wall"] for point in points)
    curve = [row(wall, cost) for wall, cost in data.optimum.frontier if wall <= reach]
    curve.append(row(reach, curve[-1]["cost"]))
    x = marks.durations("x", "wall", "Wall time", reach)
    axis = {"format": "$,.2f" if in_dollars else ",.3~r", "tickCount": 5}
    at = x | marks.number("y", "cost", title=None, axis=axis, scale={"zero": False, "padding": 16})
    goal = [{"wall": data.target_seconds, "name": "Target"}] if data.target_seconds <= reach else []
    colour = marks.key(points, "name", {"Today": style.GREY, "Proposal": style.ORANGE}, None)
    tooltip = marks.tooltip("time", "spend")
    return marks.chart(
        marks.layer("line", curve, at, interpolate="step-after", color=style.BLUE, strokeWidth=2),
        marks.layer("point", curve, at, tooltip, opacity=0, size=120),
        marks.layer("rule", goal, x, strokeDash=[4, 3], color=style.INK),
        marks.text(goal, "name", x, dx=5, y=230),
        marks.layer("circle", points, at, colour, tooltip, size=130, opacity=1),
        marks.text(points, "name", at, align="right", dx=-9, dy=9, fontWeight="bold"),
        title=f"{'Cost a build' if in_dollars else 'Machine hours'}: the least of the plans tried",
        height=240,
    )
