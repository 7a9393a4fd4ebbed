"""Bars with a name before each and a text after it. Each function gives one chart, or none."""

from collections.abc import Iterable, Sequence

from explorer.core.durations import format_duration
from explorer.render import style

MOST_BARS = 12

Bar = tuple[float, str]  # its length, and the text beside it

_SIDES = ["Before", "After"]


def ranked(bars: Iterable[tuple[str, float | None, str]], title: str) -> list[style.Chart]:
    """The first of `bars` that take any time: a name, its machine time, and the text beside it."""
    return paired([(name, [(s, text)]) for name, s, text in bars if s], title, "Machine time")


def counted(counts: Iterable[tuple[str, int]], title: str) -> list[style.Chart]:
    """How many steps are in each state."""
    return paired([(name, [(count, str(count))]) for name, count in counts], title, None)


def paired(
    rows: Sequence[tuple[str, Sequence[Bar]]], title: str, time: str | None, *, named: bool = True
) -> list[style.Chart]:
    """The first of `rows`: a name with one bar, or with those of before and after. Lengths are
    counts, unless `time` says what they are. A chart beside another need not be `named`."""
    import altair as alt  # it is slow to import

    if not (rows := rows[:MOST_BARS]):
        return []
    values = [
        {"rank": rank, "name": name, "side": side, "length": length, "text": text}
        | {"size": format_duration(length) if time else length}
        for rank, (name, bars) in enumerate(rows)
        for side, (length, text) in zip(_SIDES[-len(bars) :], bars, strict=True)
    ]
    is_paired, longest = len(values) > len(rows), max(max(bars)[0] for _, bars in rows)
    end = longest * (1.3 if named else 1.65)  # with room for the text beside the longest
    x = alt.X("length:Q", axis=None, scale=alt.Scale(domain=[0, end or 1], nice=False))
    if time:
        x = alt.X("length:Q", title=time, **style.duration_scale(end))
    axis = style.named_axis([name for name, _ in rows]) if named else None
    y = alt.Y("rank:O", title=None, axis=axis, scale=alt.Scale(paddingInner=0.2))
    base = alt.Chart(style.rows(values)).encode(x, y, alt.YOffset("side:N", sort=_SIDES))
    colour = alt.Color(
        "side:N",
        scale=alt.Scale(domain=_SIDES, range=[style.GREY, style.BLUE]),
        legend=alt.Legend(title=None, orient="top", symbolType="square") if is_paired else None,
    )
    tooltip = style.tooltips("name:N", "size:N", "text:N")
    drawn = base.mark_bar(cornerRadius=2).encode(colour, tooltip=tooltip)
    text = base.mark_text(align="left", dx=5, color=style.INK, fontSize=11)
    text = text.encode(alt.Text("text:N"))
    height = max(50, 36 * len(rows)) if is_paired else 26 * len(rows)
    return [alt.layer(drawn, text, title=title).properties(height=height)]
