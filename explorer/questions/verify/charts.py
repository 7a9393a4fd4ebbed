"""What was predicted, beside what was measured."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from explorer.core.durations import format_duration
from explorer.questions.verify.outcome import StepOutcome
from explorer.render import style

MOST_STEPS = 12

# Shapes as well as colours, for readers who cannot tell those apart.
_LOOKS = {
    "Before": (style.GREY, "diamond"),
    "Predicted, with its 80% range": (style.SKY, "square"),
    "Measured, held": (style.BLUE, "circle"),
    "Measured, missed": (style.RED, "triangle-up"),
}
_BEFORE, _PREDICTED = list(_LOOKS)[:2]


def _points(values: Sequence[dict[str, Any]], size: int, *, has_range: bool = False) -> alt.Chart:
    shown = {value["Kind"] for value in values}
    kinds = [kind for kind in _LOOKS if kind in shown or (has_range and kind == _PREDICTED)]
    colours, shapes = (
        alt.Scale(domain=kinds, range=[_LOOKS[kind][index] for kind in kinds]) for index in (0, 1)
    )
    legend = alt.Legend(orient="top", title=None, columns=4)
    timed = [value | {"Wall time": format_duration(value["seconds"])} for value in values]
    points: alt.Chart = (
        alt.Chart(style.rows(timed))
        .mark_point(filled=True, opacity=1, size=size)
        .encode(
            color=alt.Color("Kind:N", scale=colours, legend=legend),
            shape=alt.Shape("Kind:N", scale=shapes, legend=legend),
        )
    )
    return points


def run_by_run(outcome: StepOutcome) -> style.Chart:
    """One step's runs, with the predicted range behind those that have the change."""
    after = outcome.change.after
    assert after is not None
    runs, first = [*outcome.earlier, *outcome.runs], len(outcome.earlier)
    values = [
        {
            "run": index,
            "Build": run.build,
            "seconds": run.wall_seconds,
            "Kind": _BEFORE if index < first else f"Measured, {outcome.status}",
        }
        for index, run in enumerate(runs)
    ]
    ticks = list(range(len(runs) // 12, len(runs), len(runs) // 6 + 1))
    x = alt.X(
        "run:Q",
        title="Build",
        scale=alt.Scale(domain=[-0.5, len(runs) - 0.5], nice=False),
        axis=style.named_axis(
            [run.build for run in runs], values=ticks, grid=False, labelOverlap=True
        ),
    )
    highest = max(after.wall.high, *(run.wall_seconds for run in runs))
    y = alt.Y("seconds:Q", title="Wall time", **style.duration_scale(highest))
    across = {"run": first - 0.5, "end": len(runs) - 0.5}
    band = alt.Chart(style.rows([across | {"seconds": after.wall.low, "high": after.wall.high}]))
    line = alt.Chart(style.rows([across | {"seconds": after.wall.expected}]))
    return alt.layer(
        band.mark_rect(color=style.SKY, opacity=0.25).encode(x, y, x2="end:Q", y2="high:Q"),
        line.mark_rule(color=style.SKY, strokeWidth=2).encode(x, y, x2="end:Q"),
        _points(values, 60, has_range=True).encode(x, y, tooltip=["Build:N", "Wall time:N"]),
    ).properties(height=220)


def predicted_beside_measured(outcomes: Sequence[StepOutcome]) -> style.Chart:
    """A row a step."""
    shown = outcomes[:MOST_STEPS]
    values: list[dict[str, Any]] = []
    ranges = []
    for row, outcome in enumerate(shown):
        before, after = outcome.change.before, outcome.change.after
        assert after is not None
        ranges.append({"row": row, "seconds": after.wall.low, "high": after.wall.high})
        times = {
            _PREDICTED: after.wall.expected,
            _BEFORE: before.wall.expected if before else None,
            f"Measured, {outcome.status}": outcome.actual_seconds,
        }
        values += [
            {"row": row, "Step": outcome.change.step, "Kind": kind, "seconds": seconds}
            for kind, seconds in times.items()
            if seconds is not None
        ]
    title = "Wall time"
    if len(outcomes) > len(shown):
        title += f" ({len(outcomes) - len(shown):,} more steps not drawn)"
    highest = max([*(each["high"] for each in ranges), *(each["seconds"] for each in values)])
    x = alt.X("seconds:Q", title=title, **style.duration_scale(highest))
    y = alt.Y("row:O", title=None, axis=style.named_axis([each.change.step for each in shown]))
    bands = alt.Chart(style.rows(ranges)).mark_bar(color=style.SKY, opacity=0.3, size=14)
    return alt.layer(
        bands.encode(x, y, x2="high:Q"),
        _points(values, 90).encode(x, y, tooltip=["Step:N", "Kind:N", "Wall time:N"]),
    ).properties(height=max(48, 24 * len(shown)))
