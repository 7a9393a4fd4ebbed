"""Each piece of advice as its sentence, a bar of what it saves, and what it gives up."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import altair as alt

from explorer.render import style
from explorer.render.text_fitting import fitted, wrapped
from explorer.render.words import one_line

if TYPE_CHECKING:
    from explorer.questions.advise.ask import Advice

MOST_BARS = 10
_TEXT_WIDTH, _ROW_HEIGHT = 710, 78
_BAR_SHARE = 0.45  # of the width, for the longest; its figures stand beside it


def ranked(advice: Sequence["Advice"], goal: str) -> style.Chart:
    rows = [_row(number, each, goal) for number, each in enumerate(advice[:MOST_BARS], 1)]
    across = alt.Scale(domain=[0, (max(row["size"] for row in rows) or 1) / _BAR_SHARE], nice=False)
    size = alt.X("size:Q", scale=across, axis=None)
    base = alt.Chart(style.rows(rows)).encode(alt.Y("pixels:Q", scale=None, axis=None))
    text: dict[str, Any] = {"align": "left", "baseline": "top", "color": style.INK}
    return alt.layer(
        base.mark_bar(orient="horizontal", size=15, yOffset=26).encode(
            size, alt.Color("colour:N", scale=None), tooltip=["Change:N", "Effect:N"]
        ),
        base.mark_text(**text, x=0, fontSize=13, fontWeight="bold").encode(text="title:N"),
        base.mark_text(**text, dx=6, dy=21, fontSize=12).encode(size, text="Effect:N"),
        base.mark_text(**text, x=0, dy=39, fontSize=11.5, opacity=0.75).encode(text="lines:N"),
    ).properties(height=_ROW_HEIGHT * len(rows) - 8)


def _row(number: int, row: "Advice", goal: str) -> dict[str, Any]:
    saving = f"{row.saving} a month" if row.saving and row.priced.period == "month" else row.saving
    wall = row.wall and f"{row.wall} wall time"
    effects = [saving, wall] if goal == "cost" else [wall, saving]
    is_guess = row.basis == "assumed" or (goal == "cost" and row.priced.saving_usd is None)
    return {
        "pixels": (number - 1) * _ROW_HEIGHT,
        "size": row.priced.size,
        "title": fitted(one_line(f"{number}. {row.label}"), 13, _TEXT_WIDTH, bold=True),
        "lines": wrapped(one_line(f"Gives up: {row.gives_up}"), 11.5, _TEXT_WIDTH, 2),
        "colour": style.GREY if is_guess else style.BLUE,
        "Change": row.label,
        "Effect": " · ".join(filter(None, [*effects, row.basis])),
    }
