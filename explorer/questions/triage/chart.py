"""Main's record of each failed job or test, with any build in question among it."""

from collections.abc import Sequence

import altair as alt

from explorer.model.triage.track import Observation
from explorer.render import style

MOST_ROWS = 14
MOST_BUILDS, MOST_LATER_BUILDS = 25, 4

# Shapes as well as colours, for readers who cannot tell those apart.
_LOOKS = {
    "passed": (style.SKY, "circle", 45),
    "failed": (style.RED, "square", 130),
    "passed on a retry": (style.ORANGE, "diamond", 130),
    "machine failed": (style.GREY, "triangle-up", 130),
}
_WORDS = {"flaky": "passed on a retry", None: "machine failed"}


def record(names: Sequence[str], rows: Sequence[Sequence[Observation]], title: str) -> style.Chart:
    """A point for each observation, in the column of its build."""
    if len(rows) > MOST_ROWS:
        title += f" ({len(rows) - MOST_ROWS:,} more rows not drawn)"
    names, rows = names[:MOST_ROWS], rows[:MOST_ROWS]
    builds = {seen.build.offset: seen.build.name for row in rows for seen in row}
    too_late = sorted(offset for offset in builds if offset > 0)[MOST_LATER_BUILDS:]
    offsets = sorted(builds.keys() - too_late)[-MOST_BUILDS:]
    cells = [
        {
            "column": offsets.index(seen.build.offset),
            "row": number,
            "Job": style.label(seen.job.name, 90),
            "Build": seen.build.name,
            "Result": _WORDS.get(seen.outcome, seen.outcome),
        }
        for number, row in enumerate(rows)
        for seen in row
        if seen.build.offset in offsets and seen.ran
    ]
    columns = [builds[offset] for offset in offsets]
    axis = style.named_axis(
        columns, labelAngle=0, labelFlush=False, labelOverlap=True, labelSeparation=8
    )
    x = alt.X("column:O", title=title, scale=alt.Scale(domain=list(range(len(columns)))), axis=axis)
    y = alt.Y("row:O", title=None, axis=style.named_axis(names, grid=True))
    words = [word for word in _LOOKS if any(cell["Result"] == word for cell in cells)]
    legend = alt.Legend(orient="bottom", title=None, columns=4)
    looks = []
    for at, channel in enumerate((alt.Color, alt.Shape, alt.Size)):
        scale = alt.Scale(domain=words, range=[_LOOKS[word][at] for word in words])
        looks.append(channel("Result:N", scale=scale, legend=legend))
    points = alt.Chart(style.rows(cells)).mark_point(filled=True, opacity=1)
    layers = [points.encode(x, y, *looks, tooltip=["Job:N", "Build:N", "Result:N"])]
    if 0 in offsets:
        here = alt.Chart(style.rows([{"column": offsets.index(0)}])).encode(x)
        flag = here.mark_text(text="this build", dy=-8, color=style.INK, fontSize=12)
        band = here.mark_rect(color=style.GREY, opacity=0.22)
        layers = [band, *layers, flag.encode(y=alt.value(0))]
    return alt.layer(*layers).properties(height=26 * len(rows))
