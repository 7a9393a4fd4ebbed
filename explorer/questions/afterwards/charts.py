"""What was measured, beside what was predicted: the charts of `check`, `verify` and `backtest`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from explorer.core.durations import format_duration
from explorer.questions.afterwards.comparison import Comparison, Verdict
from explorer.render import marks, style

if TYPE_CHECKING:
    from explorer.questions.afterwards.backtest import Trial

MOST_STEPS = 12
MOST_NEXT_RUNS = 1_200

_BEFORE, _PREDICTED = "Before", "Predicted, with its 80% range"
_LOOKS = {
    _BEFORE: (style.GREY, "diamond"),
    _PREDICTED: (style.SKY, "square"),
    "This build": (style.BLUE, "circle"),
    "Measured, held": (style.BLUE, "circle"),
    "Measured, missed": (style.RED, "triangle-up"),
}


def _points(values: marks.Rows, *channels: marks.Channels, size: int) -> style.Spec:
    timed = [{**value, "Time": format_duration(value["seconds"])} for value in values]
    return marks.layer("point", timed, *channels, filled=True, opacity=1, size=size)


def run_by_run(compared: Comparison, kind: str) -> style.Chart:
    """One step's runs, with any predicted range behind the later ones."""
    runs, first = [*compared.earlier, *compared.runs], len(compared.earlier)
    wall = compared.predicted.wall_range
    kinds = [_BEFORE] * first + [kind] * len(compared.runs)
    values = [
        {"run": index, "Build": run.build, "seconds": run.wall_seconds, "Kind": kinds[index]}
        for index, run in enumerate(runs)
    ]
    ticks = list(range(len(runs) - 1, -1, -(len(runs) // 6 + 1)))
    builds = marks.named_axis([run.build for run in runs], values=ticks, grid=False)
    domain = {"domain": [-0.5, len(runs) - 0.5], "nice": False}
    highest = max(wall.high if wall else 0, *(run.wall_seconds for run in runs))
    at = marks.number("x", "run", title="Build", scale=domain, axis=builds)
    at |= marks.durations("y", "seconds", "Wall time", highest)
    behind = []
    if wall:
        across = {"run": first - 0.5, "end": len(runs) - 0.5, "high": wall.high}
        band, line = ([across | {"seconds": each}] for each in (wall.low, wall.expected))
        area = marks.ends(x="end", y="high")
        behind = [
            marks.layer("rect", band, at, area, color=style.SKY, opacity=0.25),
            marks.layer("rule", line, at, marks.ends(x="end"), color=style.SKY, strokeWidth=2),
        ]
    key = marks.key([*values, {"Kind": _PREDICTED if wall else kind}], "Kind", _LOOKS)
    points = _points(values, at, key, marks.tooltip("Build", "Time"), size=60)
    return marks.chart(*behind, points, height=220)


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
    x, y = marks.durations("x", "seconds", title, most), marks.down("row", [r.label for r in shown])
    key, tooltip = marks.key(values, "Kind", _LOOKS), marks.tooltip("Step", "Kind", "Time")
    high = marks.ends(x="high")
    bands = marks.layer("bar", ranges, x, y, high, color=style.SKY, opacity=0.3, size=14)
    points = _points(values, x, y, key, tooltip, size=90)
    return marks.chart(bands, points, height=max(48, 24 * len(shown)))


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
    ends = min(times) / 1.2, max(times) * 1.2
    at = marks.durations_within("x", "x", "Predicted", ends, log=True)
    at |= marks.durations_within("y", "seconds", "Actual", ends, log=True)
    key = marks.key(values, "Kind", marks.in_turn((trial.title for trial in drawn), style.SYMBOLS))
    tooltip = marks.tooltip("Step", "Build", "Predicted", "Time")
    dots = _points(values, at, key, marks.number("opacity", "weight", scale=None), tooltip, size=45)
    diagonal = [{"x": end, "seconds": end} for end in ends]
    title = "A point on the line was predicted exactly"
    if stride > 1:
        title += f" (one next run in {stride} is drawn)"
    line = marks.layer("line", diagonal, at, color=style.GREY, strokeWidth=1)
    return marks.chart(line, dots, title=title, height=360)
