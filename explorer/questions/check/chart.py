"""One build's jobs beside the runs that it is held against."""

import altair as alt

from explorer.core.durations import format_duration
from explorer.questions.check.usual import AgainstUsual
from explorer.render import style


def jobs_beside_usual(found: AgainstUsual) -> style.Chart:
    runs = [*found.usual, found.run]
    kinds = ["Before" if found.is_named else "Main", "This build"]
    values = [
        {
            "row": row,
            "Build": run.build,
            "kind": kinds[1] if run is found.run else kinds[0],
            "seconds": run.wall_seconds,
            "Wall time": format_duration(run.wall_seconds),
        }
        for row, run in enumerate(runs)
    ]
    longest = max(run.wall_seconds for run in runs)
    base = alt.Chart(style.rows(values)).encode(
        alt.X("seconds:Q", title="Wall time", **style.duration_scale(longest * 1.15)),
        alt.Y("row:O", title="Build", axis=style.named_axis([run.build for run in runs])),
    )
    colour = alt.Color(
        "kind:N",
        scale=alt.Scale(domain=kinds, range=[style.GREY, style.BLUE]),
        legend=alt.Legend(orient="top", title=None, symbolType="square"),
    )
    bars = base.mark_bar(size=13).encode(colour, tooltip=["Build:N", "Wall time:N"])
    times = base.mark_text(align="left", dx=6, fontSize=12, color=style.INK)
    return alt.layer(bars, times.encode(text="Wall time:N")).properties(height=20 * len(runs))
