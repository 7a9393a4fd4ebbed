"""What was measured, beside what was predicted: the charts of `check`, `verify` and `backtest`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import altair as alt

from explorer.core.durations import format_duration
from explorer.core.estimate import Estimate
from explorer.questions.afterwards.comparison import Comparison, Verdict
from explorer.render import style

if TYPE_CHECKING:
    from explorer.questions.afterwards.backtest import Trial

MOST_STEPS = 12
MOST_NEXT_RUNS = 1_200

_LOG_TICKS = (1, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 28800, 86400)

# Shapes as well as colours, for readers who cannot tell those apart.
_SHAPES = ("circle", "square", "triangle-up", "cross", "diamond", "triangle-down")
_BEFORE, _PREDICTED = "Before", "Predicted, with its 80% range"
_LOOKS = {
    _BEFORE: (style.GREY, "diamond"),
    _PREDICTED: (style.SKY, "square"),
    "This build": (style.BLUE, "circle"),
    "Measured, held": (style.BLUE, "circle"),
    "Measured, missed": (style.RED, "triangle-up"),
}


def _points(
    values: Sequence[dict[str, Any]], looks: Mapping[str, tuple[str, str]], *also: str, size: int
) -> alt.Chart:
    """The legend has the kinds that are drawn, and `also` those."""
    shown = {*also, *(value["Kind"] for value in values)}
    kinds = [kind for kind in looks if kind in shown]
    colours, shapes = (alt.Scale(domain=kinds, range=[looks[k][i] for k in kinds]) for i in (0, 1))
    legend = alt.Legend(orient="top", title=None, symbolOpacity=1, columns=4)
    timed = [value | {"Time": format_duration(value["seconds"])} for value in values]
    marks = alt.Chart(style.rows(timed)).mark_point(filled=True, opacity=1, size=size)
    points: alt.Chart = marks.encode(
        alt.Color("Kind:N", scale=colours, legend=legend),
        alt.Shape("Kind:N", scale=shapes, legend=legend),
    )
    return points


def run_by_run(compared: Comparison, kind: str, wall: Estimate | None = None) -> style.Chart:
    """One step's runs, with any predicted range behind the later ones."""
    runs, first = [*compared.earlier, *compared.runs], len(compared.earlier)
    kinds = [_BEFORE] * first + [kind] * len(compared.runs)
    values = [
        {"run": index, "Build": run.build, "seconds": run.wall_seconds, "Kind": kinds[index]}
        for index, run in enumerate(runs)
    ]
    ticks = list(range(len(runs) - 1, -1, -(len(runs) // 6 + 1)))
    builds = style.named_axis([run.build for run in runs], values=ticks, grid=False)
    domain = alt.Scale(domain=[-0.5, len(runs) - 0.5], nice=False)
    x = alt.X("run:Q", title="Build", scale=domain, axis=builds)
    highest = max(wall.high if wall else 0, *(run.wall_seconds for run in runs))
    y = alt.Y("seconds:Q", title="Wall time", **style.duration_scale(highest))
    behind = []
    if wall:
        across = {"run": first - 0.5, "end": len(runs) - 0.5, "high": wall.high}
        band, line = (style.rows([across | {"seconds": at}]) for at in (wall.low, wall.expected))
        area, top = (x, y, alt.X2("end:Q")), alt.Y2("high:Q")
        behind = [
            alt.Chart(band).mark_rect(color=style.SKY, opacity=0.25).encode(*area, top),
            alt.Chart(line).mark_rule(color=style.SKY, strokeWidth=2).encode(*area),
        ]
    points = _points(values, _LOOKS, _PREDICTED if wall else kind, size=60)
    chart = alt.layer(*behind, points.encode(x, y, tooltip=style.tooltips("Build:N", "Time:N")))
    return chart.properties(height=220)


def side_by_side(rows: Sequence[Verdict], title: str) -> style.Chart:
    shown = rows[:MOST_STEPS]
    values, ranges = [], []
    for at, row in enumerate(shown):
        ranges.append({"row": at, "seconds": row.predicted.low, "high": row.predicted.high})
        times = {_PREDICTED: row.predicted_seconds, _BEFORE: row.before_seconds}
        values += [
            {"row": at, "Step": row.label, "Kind": kind, "seconds": seconds}
            for kind, seconds in (times | {f"Measured, {row.status}": row.actual_seconds}).items()
            if seconds is not None
        ]
    if len(rows) > len(shown):
        title += f" ({len(rows) - len(shown):,} more steps not drawn)"
    most = max(max(r.predicted.high, r.before_seconds or 0, r.actual_seconds or 0) for r in shown)
    x = alt.X("seconds:Q", title=title, **style.duration_scale(most))
    y = alt.Y("row:O", title=None, axis=style.named_axis([row.label for row in shown]))
    bands = alt.Chart(style.rows(ranges)).mark_bar(color=style.SKY, opacity=0.3, size=14)
    tooltip = style.tooltips("Step:N", "Kind:N", "Time:N")
    return alt.layer(
        bands.encode(x, y, alt.X2("high:Q")),
        _points(values, _LOOKS, size=90).encode(x, y, tooltip=tooltip),
    ).properties(height=max(48, 24 * len(shown)))


def predicted_against_actual(trials: Sequence["Trial"]) -> style.Chart:
    next_runs = [trial for trial in trials if trial.kind == "next_run"]
    stride = len(next_runs) // MOST_NEXT_RUNS + 1
    drawn = [*next_runs[::stride], *(trial for trial in trials if trial.kind != "next_run")]
    values = [
        {"Kind": trial.title, "Step": style.label(trial.step, 80), "Build": trial.build}
        | {"x": max(trial.predicted_seconds, 1), "seconds": max(trial.actual_seconds, 1)}
        | {"Predicted": format_duration(trial.predicted_seconds)}
        | {"weight": 0.3 if trial.kind == "next_run" and len(next_runs) > 200 else 0.95}
        for trial in drawn
    ]
    times = [max(s, 1) for trial in drawn for s in (trial.predicted_seconds, trial.actual_seconds)]
    ends = [min(times) / 1.2, max(times) * 1.2]
    scale = alt.Scale(type="log", domain=ends, nice=False)
    axis = style.duration_axis([t for t in _LOG_TICKS if ends[0] <= t <= ends[1]])
    x = alt.X("x:Q", title="Predicted", scale=scale, axis=axis)
    y = alt.Y("seconds:Q", title="Actual", scale=scale, axis=axis)
    kinds = dict.fromkeys(trial.title for trial in drawn)
    looks = dict(zip(kinds, zip(style.PALETTE, _SHAPES, strict=False), strict=False))
    dots = _points(values, looks, size=45).encode(x, y, alt.Opacity("weight:Q", scale=None))
    diagonal = alt.Chart(style.rows([{"x": end, "seconds": end} for end in ends]))
    title = "A point on the line was predicted exactly"
    if stride > 1:
        title += f" (one next run in {stride} is drawn)"
    return alt.layer(
        diagonal.mark_line(color=style.GREY, strokeWidth=1).encode(x, y),
        dots.encode(tooltip=style.tooltips("Step:N", "Build:N", "Predicted:N", "Time:N")),
    ).properties(height=360, title=title)
