"""The largest pieces of waste as bars, coloured by kind."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from explorer.core.durations import format_duration
from explorer.render import style

MOST_ROWS = 12
_BROWN = "#8C510A"  # there is one kind more than the palette has colours


def ranked(rows: Sequence[Mapping[str, Any]], kinds: Mapping[str, str]) -> style.Chart:
    """`rows` come largest first, each with a `name` and a `cost` in words."""
    bars = [
        {
            "position": position,
            "seconds": row["machine_seconds"],
            "Step": row["name"],
            "Kind": kinds[row["kind"]],
            "Machine time": format_duration(row["machine_seconds"]),
            "Cost": row["cost"],
        }
        for position, row in enumerate(rows)
    ]
    # A kind keeps its colour whichever others are drawn.
    colours = dict(zip(kinds.values(), (*style.PALETTE, _BROWN), strict=True))
    drawn = list(dict.fromkeys(bar["Kind"] for bar in bars))
    colour = alt.Color(
        "Kind:N",
        scale=alt.Scale(domain=drawn, range=[colours[kind] for kind in drawn]),
        legend=alt.Legend(orient="top", title=None, columns=4, labelLimit=200),
    )
    base = alt.Chart(style.rows(bars)).encode(
        alt.X("seconds:Q", title="Machine time", **style.duration_scale(bars[0]["seconds"] * 1.15)),
        alt.Y("position:O", title=None, axis=style.named_axis([row["name"] for row in rows])),
    )
    return alt.layer(
        base.mark_bar().encode(colour, tooltip=["Step:N", "Kind:N", "Machine time:N", "Cost:N"]),
        base.mark_text(align="left", dx=6, color=style.INK, fontSize=12).encode(text="Cost:N"),
    ).properties(height=26 * len(bars))
