"""Bars with a name before each and a text after it. Each function gives one chart, or none."""

from collections.abc import Iterable, Sequence

from explorer.core.durations import format_duration
from explorer.render import marks, style

MOST_BARS = 12

Bar = tuple[float, str]  # its length, and the text beside it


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
    if not (rows := rows[:MOST_BARS]):
        return []
    values = [
        {"rank": rank, "name": name, "side": side, "length": length, "text": text}
        | {"size": format_duration(length) if time else length}
        for rank, (name, bars) in enumerate(rows)
        for side, (length, text) in zip([*marks.SIDES][-len(bars) :], bars, strict=True)
    ]
    is_paired, longest = len(values) > len(rows), max(max(bars)[0] for _, bars in rows)
    end = longest * (1.3 if named else 1.65)  # with room for the text beside the longest
    x = marks.number("x", "length", axis=None, scale={"domain": [0, end or 1], "nice": False})
    if time:
        x = marks.durations("x", "length", time, end)
    y = marks.lanes("rank", [name for name, _ in rows] if named else None)
    colour = marks.key(values, "side", marks.SIDES, marks.LEGEND if is_paired else None)
    tooltip = marks.tooltip("name", "size", "text")
    drawn = marks.layer("bar", values, x, y, colour, tooltip, cornerRadius=2)
    height = max(50, 36 * len(rows)) if is_paired else 26 * len(rows)
    return [marks.chart(drawn, marks.text(values, "text", x, y, dx=5), title=title, height=height)]
