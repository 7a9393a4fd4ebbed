"""A pool of agents as a row, and in pictures: its waits against its agents, and its week."""

from collections.abc import Sequence
from typing import Annotated

from explorer.core.durations import format_duration
from explorer.render import marks, style
from explorer.render.rows import About, Column, Row, Seconds, Share, Unit, Usd
from explorer.render.words import money, percent, quoted, shortened

_HEIGHT = 210
_DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_SERIES = {"Mean wait": style.BLUE, "90th percentile": style.ORANGE}


class PoolWaits(Row):
    wait_mean_seconds: Seconds
    wait_p90_seconds: Seconds

    def __str__(self) -> str:
        return " / ".join(map(format_duration, (self.wait_mean_seconds, self.wait_p90_seconds)))


class Size(Row):
    agents: Annotated[int, Column("Agents")]
    wait_mean_seconds: Annotated[Seconds, Column("Mean wait")]
    wait_p90_seconds: Annotated[Seconds, Column("90th percentile")]
    cost_per_month_usd: Annotated[
        Usd | None,
        Unit(lambda usd: "" if usd is None else money(usd)),
        Column("Cost a month"),
        About("The agents' fixed price and their billed time; `null` if a queue has no price."),
    ]
    change: Annotated[str, Column("Change"), About("Which agents are added, in words.")]


def pool_name(queues: list[str]) -> str:
    return shortened(queues[0], 28) + (f" +{len(queues) - 1}" if len(queues) > 1 else "")


class PoolRow(Row):
    queues: Annotated[list[str], Column("Pool", show=lambda row: pool_name(row.queues))]
    agents: Annotated[
        int | None,
        Column("Agents", show=lambda row: str(row.agents or "elastic")),
        About("At work at the end of the history; `null` if the pool is elastic."),
    ]
    basis: Annotated[
        str,
        Column("Told by", detail=True),
        About("What tells the agents: `names`, `waits`, `price book`, `plan` or `elastic`."),
    ]
    jobs: Annotated[int, Column("Jobs", detail=True), About("Those that started.")]
    cancelled_waiting: Annotated[int, About("Jobs that were cancelled before they started.")]
    busy_share: Annotated[Share | None, Column("Busy"), About("Of the agents' time at work.")]
    idle_share: Annotated[Share, About("Of the waiting: the part that no load explains.")]
    observed: Annotated[PoolWaits, Column("Observed mean / 90th", show=lambda r: str(r.observed))]
    simulated: Annotated[
        PoolWaits,
        Column("Simulated", show=lambda row: str(row.simulated) if row.agents else ""),
        About("The same waits, from arrivals and durations alone. An elastic pool keeps its own."),
    ]
    agents_needed: Annotated[
        int | None, Column("Needed"), About("The fewest that meet `--target-wait`, if any do.")
    ]
    no_size: Annotated[str | None, About("Why the pool cannot be sized, or meet the target.")]
    add_first: Annotated[list[str] | None, About("The queues that the next agent should serve.")]
    options: Annotated[list[Size], About("From fewer agents than today to twice as many or more.")]
    running_by_hour: Annotated[
        list[float | None], About("Mean jobs in each hour of the week, from Monday 00:00 UTC.")
    ]
    waiting_by_hour: list[float | None]


class Pools(Row):
    pools: Annotated[
        list[PoolRow], About("Those with a limit first, by the time that jobs waited.")
    ]
    traffic: float
    target_wait_seconds: Seconds | None
    percentile: float


def overload(queues: Sequence[str], load: float) -> str:
    return (
        f"The work on {quoted(queues, 1)} is {percent(load)} of what its agents could do around "
        "the clock, so their backlog would grow without end."
    )


def sizes_chart(pool: PoolRow, chosen: int | None) -> style.Chart:
    """A bar for each size, with its cost below. Today's and the chosen one stand out."""
    bars, labels = [], []
    for size in pool.options:
        name = f"{size.agents}{' today' if size.agents == pool.agents else ''}"
        if size.cost_per_month_usd is not None:
            name += f"|{money(size.cost_per_month_usd)}"
        waits = (size.wait_mean_seconds, size.wait_p90_seconds)
        is_named = size.agents in (pool.agents, chosen)
        bars += [
            {"size": name, "of": series, "seconds": wait, "Wait": format_duration(wait)}
            | {"opacity": 1 if is_named else 0.45}
            for series, wait in zip(_SERIES, waits, strict=True)
        ]
        if is_named:
            labels.append({"size": name, "seconds": max(waits), "text": format_duration(waits[1])})
    is_priced = pool.options[0].cost_per_month_usd is not None
    title = "Agents, and their cost a month" if is_priced else "Agents"
    axis = {"labelAngle": 0, "labelExpr": "split(datum.label, '|')", "labelOverlap": True}
    x = marks.category("x", "size", sort=None, title=title, axis=axis)
    longest = max(max(size.wait_mean_seconds, size.wait_p90_seconds) for size in pool.options)
    y = marks.durations("y", "seconds", None, longest)
    series = marks.key(bars, "of", _SERIES) | marks.category("xOffset", "of", sort=[*_SERIES])
    opacity = marks.number("opacity", "opacity", scale=None)
    columns = marks.layer("bar", bars, x, y, series, opacity, marks.tooltip("of", "Wait"))
    text = marks.text(labels, "text", x, y, align="center", dx=8, dy=-7)
    return marks.chart(columns, text, height=_HEIGHT)


def week_chart(pool: PoolRow) -> style.Chart:
    hours = enumerate(zip(pool.running_by_hour, pool.waiting_by_hour, strict=True))
    cells = [
        {"day": _DAYS[hour // 24], "hour": hour % 24, "running": running, "waiting": waiting}
        | {"jobs": running + waiting}
        for hour, (running, waiting) in hours
        if running is not None and waiting is not None
    ]
    ticks = {"values": [0, 6, 12, 18], "labelAngle": 0, "labelExpr": "datum.value + ':00'"}
    legend = {"orient": "top", "title": "Jobs running or waiting", "gradientThickness": 8}
    x = marks.category("x", "hour", title="Hour (UTC)", axis=ticks, scale={"domain": [*range(24)]})
    y = marks.category("y", "day", title=None, scale={"domain": _DAYS})
    colour = marks.number("color", "jobs", scale={"range": ["#EAF2F8", "#00436B"]}, legend=legend)
    tooltip = marks.tooltip("day", "hour", "running", "waiting")
    return marks.chart(marks.layer("rect", cells, x, y, colour, tooltip), height=_HEIGHT - 22)
