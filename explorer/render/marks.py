"""What every chart is made of: layers of marks, and the channels that place and colour them.

They are Vega-Lite, which the app and the card draw as it is, and `as_altair` gives to Python.
Made by Altair, the two charts of a step would double the time of each move of the app's slider.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any, TypeVar

from explorer.render.style import BLUE, GREY, INK, Chart, Spec, labels

if TYPE_CHECKING:
    import altair as alt

Rows = Sequence[Mapping[str, Any]]
Channels = dict[str, Any]  # by name, such as "x" or "color"
Look = TypeVar("Look", str, tuple[Any, ...])  # a colour; or a colour, a shape and perhaps a size
Span = tuple[float, float]  # of an axis

ROOM = 1.05  # an axis ends so far past its largest value
LEGEND = {"orient": "top", "title": None, "columns": 4, "labelLimit": 260, "symbolOpacity": 1}
SIDES = {"Before": GREY, "After": BLUE}

_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 10800, 18000)
_LOG_TICKS = (1, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 28800, 86400)
_DURATION_LABEL = """datum.value == 0 ? '0'
    : datum.value < 60 ? datum.value + ' s'
    : datum.value < 3600 ? format(datum.value / 60, '.3~f') + ' min'
    : datum.value % 3600 == 0 ? format(datum.value / 3600, ',') + ' h'
    : floor(datum.value / 3600) + ' h ' + round(datum.value % 3600 / 60) + ' min'"""
_THINNED = {"labelOverlap": True, "labelSeparation": 8}


def chart(*layers: Spec, height: float, title: str | Spec = "") -> Chart:
    """The last layer is on top."""
    return {"layer": list(layers), "height": height, **({"title": title} if title else {})}


def layer(mark: str, rows: Rows, *channels: Channels, **look: Any) -> Spec:
    """A mark for each row. `look` has the properties that all of them share."""
    encoding = {name: each for some in channels for name, each in some.items()}
    return {"data": {"values": rows}, "mark": {"type": mark, **look}, "encoding": encoding}


def text(rows: Rows, field: str, *channels: Channels, **look: Any) -> Spec:
    usual = {"align": "left", "color": INK, "fontSize": 11}
    return layer("text", rows, *channels, category("text", field), **(usual | look))


def category(channel: str, field: str, **more: Any) -> Channels:
    return {channel: {"field": field, "type": "nominal", **more}}


def number(channel: str, field: str, **more: Any) -> Channels:
    return category(channel, field, type="quantitative", **more)


def ends(**fields: str) -> Channels:
    """Where a bar or a rule ends: `x="high"`."""
    return {f"{axis}2": {"field": field} for axis, field in fields.items()}


def tooltip(*fields: str) -> Channels:
    return {"tooltip": [{"field": field, "type": "nominal"} for field in fields]}


def durations(channel: str, field: str, title: str | None, high: float) -> Channels:
    """An axis from 0 to just past `high` seconds."""
    return durations_within(channel, field, title, (0, max(ROOM * high, 1)))


def durations_within(
    channel: str, field: str, title: str | None, span: Span, most: int = 7, *, log: bool = False
) -> Channels:
    """An axis over seconds, with at most so many ticks, that reads `20 min`, `1 h 30 min`."""
    low, high = span
    steps = [*_TICK_SECONDS, *(3600 * m * 10**e for e in range(1, 9) for m in (1, 2, 5))]
    step = next((each for each in steps if (high - low) / each <= most - 0.5), steps[-1])
    ticks = _LOG_TICKS if log else range(int(low // step) * step, int(high) + 1, step)
    inside = [tick for tick in ticks if low <= tick <= high]
    axis = {"values": inside, "labelExpr": _DURATION_LABEL, **_THINNED}
    scale = {"type": "log" if log else "linear", "domain": span, "nice": False, "zero": False}
    return number(channel, field, title=title, scale=scale, axis=axis)


def named_axis(names: Sequence[str], **more: Any) -> Spec:
    """An axis over positions 0, 1, 2 that shows `names`, cut short."""
    return {"labelExpr": f"{json.dumps(labels(names))}[datum.value]", "labelLimit": 320, **more}


def down(field: str, names: Sequence[str] | None, **axis: Any) -> Channels:
    """A row for each of `names`, whose position `field` holds."""
    shown = None if names is None else named_axis(names, **axis)
    return category("y", field, type="ordinal", title=None, axis=shown)


def lanes(field: str, names: Sequence[str] | None) -> Channels:
    """Likewise, with a lane in each row for each `side`."""
    rows = down(field, names)["y"] | {"scale": {"paddingInner": 0.2}}
    return {"y": rows, **category("yOffset", "side", sort=list(SIDES))}


def across(field: str, names: Sequence[str], title: str) -> Channels:
    """Likewise a column."""
    axis = named_axis(names, labelAngle=0, labelFlush=False, **_THINNED)
    scale: Spec = {"domain": list(range(len(names)))}
    scale |= {"paddingOuter": 1} if len(names) < 4 else {}  # or one bar fills the plot
    return category("x", field, type="ordinal", title=title, scale=scale, axis=axis)


def key(
    rows: Rows, field: str, looks: Mapping[str, Look], legend: Spec | None = LEGEND
) -> Channels:
    """The look of each value that `field` has in `rows`, in a legend in the order of `looks`."""
    drawn = {row[field] for row in rows}
    names = [name for name in looks if name in drawn]
    parts = [(look,) if isinstance(look, str) else look for look in map(looks.__getitem__, names)]
    ranges = dict(zip(("color", "shape", "size"), zip(*parts, strict=True), strict=False))
    if legend and "shape" not in ranges:
        legend = {"symbolType": "square", **legend}
    channels: Channels = {}
    for name, values in ranges.items():
        channels |= category(name, field, scale={"domain": names, "range": values}, legend=legend)
    return channels


def in_turn(names: Iterable[str], looks: Sequence[Look]) -> dict[str, Look]:
    return dict(zip(dict.fromkeys(names), cycle(looks)))


def channels_of(drawn: Chart) -> Iterator[tuple[str, Spec]]:
    """Those that may have an axis or a legend, for a front end to fit them to its room."""
    encodings = (each["encoding"].items() for each in drawn["layer"])
    return ((name, each) for some in encodings for name, each in some if name != "tooltip")


def as_altair(drawn: Chart) -> "alt.Chart | alt.LayerChart":
    import altair as alt  # slow to import

    def channel(name: str, given: Any) -> Any:
        """Given a dict, Altair would search its whole schema for the class."""
        kind = getattr(alt, name[0].upper() + name[1:])
        return [kind(**each) for each in given] if isinstance(given, list) else kind(**given)

    layers = []
    for each in drawn["layer"]:
        data = {"values": tuple(each["data"]["values"])}  # it would copy a list at each step
        channels = (channel(*given) for given in each["encoding"].items())
        layers.append(alt.Chart(data, mark=alt.MarkDef(**each["mark"])).encode(*channels))
    whole = alt.LayerChart(layer=layers) if layers[1:] else layers[0]
    return whole.properties(**{name: each for name, each in drawn.items() if name != "layer"})
