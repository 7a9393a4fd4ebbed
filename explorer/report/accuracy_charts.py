"""Predictions against what happened, and steps against their own past."""

from collections.abc import Mapping, Sequence

import altair as alt

from explorer.durations import format_duration
from explorer.model.backtest import Trial
from explorer.model.regressions import Regression
from explorer.report import style

MOST_NEXT_RUNS = 1_200
MOST_LINES = 5

_LOG_TICKS = (1, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 28800, 86400)


def predicted_against_actual(trials: Sequence[Trial], titles: Mapping[str, str]) -> style.Chart:
    next_runs = [trial for trial in trials if trial.kind == "next_run"]
    changes = [trial for trial in trials if trial.kind != "next_run"]
    stride = len(next_runs) // MOST_NEXT_RUNS + 1
    points = [
        {
            "kind": titles[trial.kind],
            "step": style.label(trial.step, 80),
            "build": trial.build,
            "x": max(trial.predicted.expected, 1),
            "y": max(trial.actual_seconds, 1),
            "predicted": format_duration(trial.predicted.expected),
            "actual": format_duration(trial.actual_seconds),
            "weight": 0.3 if trial.kind == "next_run" and len(next_runs) > 200 else 0.95,
        }
        for trial in (*next_runs[::stride], *changes)
    ]
    values = [float(point[axis]) for point in points for axis in "xy"]  # type: ignore[arg-type]
    ends = [min(values) / 1.2, max(values) * 1.2]
    scale = alt.Scale(type="log", domain=ends, nice=False)
    axis = style.duration_axis([t for t in _LOG_TICKS if ends[0] <= t <= ends[1]])
    x = alt.X("x:Q", title="Predicted", scale=scale, axis=axis)
    y = alt.Y("y:Q", title="Actual", scale=scale, axis=axis)
    kinds = [title for title in titles.values() if any(p["kind"] == title for p in points)]
    legend = alt.Legend(orient="top", title=None, symbolOpacity=1, columns=4)
    dots = (
        alt.Chart(style.rows(points))
        .mark_point(filled=True, size=45)
        .encode(
            x,
            y,
            alt.Color("kind:N", scale=alt.Scale(domain=kinds, range=style.PALETTE), legend=legend),
            alt.Shape("kind:N", scale=alt.Scale(domain=kinds), legend=legend),
            alt.Opacity("weight:Q", scale=None),
            tooltip=["step:N", "build:N", "predicted:N", "actual:N"],
        )
    )
    diagonal = alt.Chart(style.rows([{"x": end, "y": end} for end in ends]))
    title = "A point on the line was predicted exactly"
    title += f" (one next run in {stride} is drawn)" * (stride > 1)
    line = diagonal.mark_line(color=style.GREY, strokeWidth=1).encode(x, y)
    return alt.layer(line, dots).properties(height=360, title=title)


def slowdowns(found: Sequence[Regression]) -> style.Chart:
    """Each step's machine time, lined up on its first slow run."""
    names = [
        f"{n}. {style.label(each.after[0].step, 34)}"
        for n, each in enumerate(found[:MOST_LINES], 1)
    ]
    points = [
        {
            "step": name,
            "build": run.build,
            "place": place,
            "seconds": run.machine_seconds,
            "Machine time": format_duration(run.machine_seconds),
        }
        for name, each in zip(names, found, strict=False)
        for place, run in enumerate((*each.before[-12:], *each.after[:20]), -len(each.before[-12:]))
    ]
    tallest = max(
        run.machine_seconds
        for each in found[:MOST_LINES]
        for run in (*each.before[-12:], *each.after[:20])
    )
    x = alt.X(
        "place:Q", title="Runs since the first slow one", axis=alt.Axis(tickMinStep=1, grid=False)
    )
    legend = alt.Legend(orient="top", title=None, columns=3, labelLimit=260)
    lines = (
        alt.Chart(style.rows(points))
        .mark_line(point=True)
        .encode(
            x,
            alt.Y("seconds:Q", title="Machine time", **style.duration_scale(tallest)),
            alt.Color("step:N", scale=alt.Scale(domain=names, range=style.PALETTE), legend=legend),
            tooltip=["step:N", "build:N", "Machine time:N"],
        )
    )
    rule = alt.Chart(style.rows([{"place": -0.5}])).mark_rule(color=style.GREY, strokeDash=[4, 4])
    return alt.layer(rule.encode(x), lines).properties(height=260)
