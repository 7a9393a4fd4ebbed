"""One step's runs over time, which the app shows when a row of Spend is opened."""

from collections.abc import Sequence

import altair as alt

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.model.step import rises
from explorer.model.step.history import Run
from explorer.questions.regressions import went
from explorer.questions.workspace import Workspace
from explorer.render import style
from explorer.render.result import Result
from explorer.render.rows import Row
from explorer.render.words import days, plural, quoted, trigger_builds


class Trend(Row):
    pipeline: str
    step: str


def trend(space: Workspace, step: str, pipeline: str) -> Result[Trend]:
    """Whether the step's level has shifted, by the rule that `regressions` follows."""
    model = space.model(pipeline)
    model = model if step in model.profiles else space.model(pipeline, step)
    today, runs = model.today(step), model.runs_of(step)
    lines = rises.lines(runs if today.is_too_fast else rises.sound_runs(model, step))
    line = max(lines, key=lambda line: (line[-1].queue == today.queue, line[-1].position))
    if moves := rises.moves(line, len(model.profiles)):
        headline = went(moves[-1])
    else:
        headline = (
            f"{quoted([display(step)])} takes {format_duration(rises.usual_seconds(line))} of "
            f"machine time a run, with no lasting change in {plural(len(line), 'run')}."
        )
    if any(run.trigger != line[0].trigger for run in runs):
        headline = f"On {trigger_builds(line[0].trigger)}, {headline}"
    when = days(runs[0].created_at, runs[-1].created_at)
    return Result(
        headline,
        Trend(pipeline=pipeline, step=step),
        subject=f"Pipeline {pipeline} · trend",
        notes=[f"Covers {plural(len(runs), 'passed run')}{when}."],
        draw=lambda: [_chart(runs)],
    )


def _chart(runs: Sequence[Run]) -> style.Chart:
    is_dated = all(run.created_at for run in runs)
    points = [
        {
            "when": run.created_at.isoformat() if run.created_at and is_dated else number,
            "queue": style.label(run.queue, 30),
            "trigger": trigger_builds(run.trigger),
            "seconds": run.machine_seconds,
            "Build": run.build,
            "Shards": run.shards,
            "Machine time": format_duration(run.machine_seconds),
            "Wall time": format_duration(run.wall_seconds),
        }
        for number, run in enumerate(runs, start=1)
    ]
    scale = style.duration_scale(max(run.machine_seconds for run in runs))
    legend = alt.Legend(orient="top", title=None, columns=4, labelLimit=200)
    dots = alt.Chart(style.rows(points)).mark_point(filled=True, size=45, opacity=0.85)
    return dots.encode(
        alt.X("when:T", title=None, axis=alt.Axis(format="%-d %b", tickCount=8))
        if is_dated
        else alt.X("when:Q", title="Run"),
        alt.Y("seconds:Q", title="Machine time", **scale),
        alt.Color("queue:N", scale=alt.Scale(range=style.PALETTE), legend=legend),
        alt.Shape("trigger:N", legend=legend),
        tooltip=["Build:N", "queue:N", "Shards:Q", "Machine time:N", "Wall time:N"],
    ).properties(height=240)
