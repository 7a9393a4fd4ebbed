"""A pool's waits against its agents, and its week."""

import altair as alt

from explorer.core.durations import format_duration
from explorer.questions.fleet.rows import PoolRow
from explorer.render import style
from explorer.render.words import money

_HEIGHT = 210
_DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_SERIES = ["Mean wait", "90th percentile"]


def sizes(pool: PoolRow, chosen: int | None) -> style.Chart:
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
    x = alt.X(
        "size:O",
        sort=None,
        title="Agents, and their cost a month" if is_priced else "Agents",
        axis=alt.Axis(labelAngle=0, labelExpr="split(datum.label, '|')", labelOverlap=True),
    )
    longest = max(max(size.wait_mean_seconds, size.wait_p90_seconds) for size in pool.options)
    y = alt.Y("seconds:Q", title=None, **style.duration_scale(longest * 1.05))
    color = alt.Color(
        "of:N",
        scale=alt.Scale(domain=_SERIES, range=[style.BLUE, style.ORANGE]),
        legend=alt.Legend(orient="top", title=None),
    )
    columns = (
        alt.Chart(style.rows(bars))
        .mark_bar()
        .encode(x, y, color, alt.XOffset("of:N", sort=_SERIES), tooltip=["of:N", "Wait:N"])
        .encode(alt.Opacity("opacity:Q", scale=None))
    )
    text = alt.Chart(style.rows(labels)).mark_text(dx=8, dy=-7, color=style.INK, fontSize=11)
    return alt.layer(columns, text.encode(x, y, text="text:N")).properties(height=_HEIGHT)


def week(pool: PoolRow) -> style.Chart:
    hours = enumerate(zip(pool.running_by_hour, pool.waiting_by_hour, strict=True))
    cells = [
        {"day": _DAYS[hour // 24], "hour": hour % 24, "running": running, "waiting": waiting}
        | {"jobs": running + waiting}
        for hour, (running, waiting) in hours
        if running is not None and waiting is not None
    ]
    ticks = alt.Axis(values=[0, 6, 12, 18], labelAngle=0, labelExpr="datum.value + ':00'")
    legend = alt.Legend(orient="top", title="Jobs running or waiting", gradientThickness=8)
    return (
        alt.Chart(style.rows(cells))
        .mark_rect()
        .encode(
            alt.X("hour:O", title="Hour (UTC)", axis=ticks, scale=alt.Scale(domain=[*range(24)])),
            alt.Y("day:O", title=None, scale=alt.Scale(domain=_DAYS)),
            alt.Color("jobs:Q", scale=alt.Scale(range=["#EAF2F8", "#00436B"]), legend=legend),
            tooltip=["day:O", "hour:O", "running:Q", "waiting:Q"],
        )
        .properties(height=_HEIGHT - 22)
    )
