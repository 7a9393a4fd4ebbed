"""The figures that the answers about definitions share."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated

from explorer.core.durations import format_duration
from explorer.core.estimate import Basis, Estimate
from explorer.model.forecast.outcome import Outcome
from explorer.render.forecasts import Side, side
from explorer.render.rows import About, Row, Seconds, Unit, Usd
from explorer.render.totals import Times, Totals

Time = Annotated[Seconds | None, Unit(lambda time: "" if time is None else format_duration(time))]


class StepFigures(Times):
    shards: int
    cost_usd: Annotated[Usd | None, About("Of its mean run, retries included.")]
    basis: Basis


class Spend(Row):
    machine_seconds: Seconds | None = None
    cost_usd: Usd | None = None
    unpriced_seconds: Seconds | None = None


def together(outcomes: Sequence[Outcome]) -> Side:
    """Of pipelines that run side by side: the longest wall time, and the sum of all else. With no
    pipeline, every figure is unknown."""
    sides, figures = list(map(side, outcomes)), {}
    for field in fields(Side):
        known = [value for each in sides if (value := getattr(each, field.name)) is not None]
        combine = max if field.name.startswith("wall") else sum
        figures[field.name] = combine(known) if known else None
    return Side(**figures)  # type: ignore[arg-type]


def totals_of(build: Side) -> Totals:
    wall = Estimate(build.wall_seconds, build.wall_low_seconds, build.wall_high_seconds)
    machine = Estimate(build.machine_seconds, build.machine_low_seconds, build.machine_high_seconds)
    cost = None
    if build.cost_usd is not None:
        cost = Estimate(build.cost_usd, build.cost_low_usd or 0.0, build.cost_high_usd or 0.0)
    return Totals(wall, machine, cost, build.unpriced_seconds)
