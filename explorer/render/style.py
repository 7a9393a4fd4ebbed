"""What all pictures share: colour-blind-safe colours, time axes, and text that fits its room."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias
from unicodedata import east_asian_width

from explorer.core.names import display
from explorer.render.words import one_line, shortened

# Altair is slow to import, and the app's first view needs only this module's colours and ticks.
if TYPE_CHECKING:
    import altair as alt

Spec = dict[str, Any]  # Vega-Lite
Chart: TypeAlias = (
    "alt.Chart | alt.LayerChart | alt.FacetChart | alt.VConcatChart | alt.HConcatChart"
)

# Okabe and Ito's palette. Each colour reads on a light and on a dark page.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, RED, YELLOW, GREY = "#56B4E9", "#D55E00", "#C9B800", "#8C929C"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW, GREY)
INK = "currentColor"  # the page's own text colour, light or dark

# Without a font that is installed, a PNG silently loses all its text.
FONT = "Liberation Sans, Helvetica, Arial, sans-serif"

# No browser is at hand to measure text on the card. These are the widths of Helvetica and its
# twins, as shares of the font's size, rounded up.
_WIDTHS = {
    **dict.fromkeys("ijl'|’", 0.24),
    **dict.fromkeys(" ftI.,:;!/\\[]·", 0.28),
    **dict.fromkeys('r-()`{}"*', 0.36),
    **dict.fromkeys("cksvxyzJ", 0.5),
    **dict.fromkeys("ABEFKLPSTVXYZ&", 0.67),
    **dict.fromkeys("CDGHNOQRUw", 0.76),
    **dict.fromkeys("mM%", 0.87),
    **dict.fromkeys("W@→…—", 1.02),
}
_USUAL_WIDTH, _OTHER_SCRIPT_WIDTH, _BOLD = 0.57, 0.72, 1.08
_WORD = re.compile(r"\S*\d (?:h|min|s)\b\S*|\S+")  # a figure stays with its unit

_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 10800, 18000)
_DURATION_LABEL = """datum.value == 0 ? '0'
    : datum.value < 60 ? datum.value + ' s'
    : datum.value < 3600 ? format(datum.value / 60, '.3~f') + ' min'
    : datum.value % 3600 == 0 ? format(datum.value / 3600, ',') + ' h'
    : floor(datum.value / 3600) + ' h ' + round(datum.value % 3600 / 60) + ' min'"""
DURATION_LABELS: dict[str, Any] = {
    "labelExpr": _DURATION_LABEL,
    "labelOverlap": True,
    "labelSeparation": 6,
}


def duration_ticks(high: float, low: float = 0, most: int = 6) -> list[float]:
    """Round durations that take in `low` to `high`."""
    steps = [*_TICK_SECONDS, *(3600 * m * 10**e for e in range(1, 9) for m in (1, 2, 5))]
    step = next((s for s in steps if (high - low) / s <= most - 0.5), steps[-1])
    first, last = int(low // step), int(-(-high // step))
    return [float(i * step) for i in range(first, max(last, first + 1) + 1)]


def duration_axis(ticks: Sequence[float], **more: Any) -> "alt.Axis":
    """An axis over seconds that reads `20 min`, `1 h 30 min`."""
    import altair as alt

    return alt.Axis(values=ticks, **DURATION_LABELS, **more)


def duration_scale(high: float) -> dict[str, Any]:
    """The scale and axis of a channel that runs from 0 to `high` seconds."""
    import altair as alt

    ticks = duration_ticks(high)
    return {"scale": alt.Scale(domain=[0, ticks[-1]], nice=False), "axis": duration_axis(ticks)}


def named_axis(names: Sequence[str], **more: Any) -> "alt.Axis":
    """An axis over positions 0, 1, 2 that shows `names`: two may look the same once cut short."""
    import altair as alt

    labels = json.dumps([label(name) for name in names])
    return alt.Axis(labelExpr=f"{labels}[datum.value]", labelLimit=320, **more)


def label(name: str, most: int = 44) -> str:
    """A user's name as a chart can show it. The end stays, since names often differ only there."""
    text = one_line(display(name))
    return text if len(text) <= most else f"{text[: most - 16]}…{text[-15:]}"


def rows(values: Sequence[dict[str, Any]]) -> "alt.InlineData":
    """Altair would check each row that it is given at first, and copy a list at each step."""
    import altair as alt

    data = alt.InlineData(values=[])
    data.values = tuple(values)
    return data


def tooltips(*fields: str) -> list["alt.Tooltip"]:
    """Altair searches its whole schema for each channel that it is given as a string."""
    import altair as alt

    return [alt.Tooltip(field) for field in fields]


def layered(spec: Spec) -> "alt.LayerChart":
    import altair as alt

    chart = alt.LayerChart.from_json(json.dumps(spec))  # its schema takes no tuples
    assert isinstance(chart, alt.LayerChart)
    return chart


def parts_of(spec: Any) -> list[Spec]:
    """The objects within a spec at any depth, itself first, but not its data."""
    if isinstance(spec, list):
        return [part for each in spec for part in parts_of(each)]
    if not isinstance(spec, dict):
        return []
    return [spec, *parts_of([spec[key] for key in spec if key not in ("data", "datasets")])]


def for_paper(spec: Spec) -> Spec:
    """A chart's spec with the look that it has outside the app, which brings its own."""
    text = {"labelColor": "#4A5260", "titleColor": "#4A5260", "titleFontWeight": "normal"}
    sizes = {"labelFontSize": 12, "titleFontSize": 12}
    config = {
        "font": FONT,
        "view": {"stroke": None},
        "axis": {**text, **sizes, "gridColor": "#E8EAEE", "domain": False, "ticks": False,
                 "labelPadding": 6, "titlePadding": 8},
        "legend": {**text, **sizes},
        "title": {"anchor": "start", "fontSize": 13, "color": "#1B2230", "subtitleFontSize": 11},
    }  # fmt: skip
    return {**spec, "background": "white", "config": config}


def text_width(text: str, size: float, *, bold: bool = False) -> float:
    return sum(map(_letter_width, text)) * size * (_BOLD if bold else 1)


def _letter_width(letter: str) -> float:
    if letter in _WIDTHS:
        return _WIDTHS[letter]
    if east_asian_width(letter) in "WF":
        return 1.0
    return _USUAL_WIDTH if letter.isascii() else _OTHER_SCRIPT_WIDTH


def fitted(text: str, size: float, width: float, *, bold: bool = False) -> str:
    """On one line, less its middle if need be: names often differ only at their ends."""
    text = one_line(text)
    most = min(len(text), int(width / (0.24 * size)))
    while most > 3 and text_width(shortened(text, most, most // 3), size, bold=bold) > width:
        most -= 1
    return shortened(text, most, most // 3)


def wrapped(text: str, size: float, width: float, most: int, *, bold: bool = False) -> list[str]:
    """At most `most` lines. What must go is taken from after the first line.

    Only a long name makes a sentence overflow, and the answer comes after the name.
    """
    words = [fitted(word, size, width * 0.9, bold=bold) for word in _WORD.findall(one_line(text))]
    lines = _lines(words, size, width, bold)
    if len(lines) <= most:
        return [" ".join(line) for line in lines]
    from_the_end = _lines(words[::-1], size, width, bold)[: most - 1]
    ending = [word for line in from_the_end for word in line][::-1]
    first = _lines(words, size, width - text_width("…", size), bold)[0]
    return [" ".join(first) + "…", *(" ".join(line) for line in _lines(ending, size, width, bold))]


def _lines(words: list[str], size: float, width: float, bold: bool) -> list[list[str]]:
    lines: list[list[str]] = []
    room = 0.0
    for word in words:
        needed = text_width(f"{word} ", size, bold=bold)
        if not lines or needed > room:
            lines.append([])
            room = width
        lines[-1].append(word)
        room -= needed
    return lines
