"""The two pictures of one step: its options, and the jobs of one of them.

They are written as Vega-Lite itself. The app draws them first and at each move of its slider, and
Altair would take over ten times as long to make them, which more than doubles a move.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from explorer.core.durations import format_duration
from explorer.core.names import UNKNOWN_QUEUE
from explorer.model.step.prediction import Load, Prediction
from explorer.model.sweep import Sweep
from explorer.render import style, sweep_words
from explorer.render.style import text_width
from explorer.render.words import listed, money, plural, span

WIDTH, HEIGHT = 390, 300  # of the options' plot on the card; the app has more room
MAX_BARS = 24
FAR_OFF = 1.5  # times the wall or the machine time of both today and the chosen option

_TEXT_SIZE, _LINE_HEIGHT = 11, 12
_SHAPES = ("circle", "square", "triangle-up", "cross", "triangle-down")
_PHASE_COLOURS = {"repeats": (style.ORANGE, style.YELLOW), "splits": (style.GREEN, style.SKY)}
_SETUP, _SHARED, _TESTS, _REPEATS = "Setup", "Shared fixtures", "Tests", "Other repeats"
_COLOURS = {_SETUP: style.GREY, _REPEATS: "#B9A58A", _SHARED: style.PINK, _TESTS: style.BLUE}

_BAND = {"type": "rule", "strokeWidth": 7, "strokeCap": "round", "opacity": 0.25}
_LEADER = {"type": "rule", "strokeWidth": 0.7, "opacity": 0.7}
_LINE, _DASHES = {"type": "line"}, {"domain": [True, False], "range": [[1, 0], [4, 3]]}
_DOT = {"type": "point", "filled": True, "size": 55, "opacity": 1}
_RING = {"type": "point", "size": 200, "strokeWidth": 1.5, "color": style.INK, "opacity": 1}
_LABEL = {
    "type": "text",
    "dx": {"expr": "datum.dx"},
    "dy": {"expr": "datum.dy"},
    "fontWeight": {"expr": "datum.is_marked ? 'bold' : 'normal'"},
    "fontSize": _TEXT_SIZE,
    "lineHeight": _LINE_HEIGHT,
    "lineBreak": "\n",
    "color": style.INK,
}

Point = dict[str, Any]
Span = tuple[float, float]  # of an axis, in seconds
Spot = tuple[float, float]  # in pixels from the plot's top left corner

_MARGIN = 1.5
_PACE = 4  # how far apart a line is sampled
# Beside the point first, then at its corners, then above and below.
_DIRECTIONS = ((1, 0), (-1, 0), (1, -1), (-1, 1), (1, 1), (-1, -1), (0, -1), (0, 1))


def options(sweep: Sweep, telling: Sequence[Prediction], chosen: Prediction) -> style.Spec:
    """Wall time against machine time, a line a queue."""
    drawn = [option for option in telling if _is_in_frame(sweep, option, chosen)]
    points, shown = _points(sweep, drawn, chosen)
    budget = sweep.goal.budget_seconds
    walls = [shown["low"], shown["high"], *(point["wall"] for point in points)]
    across = _span([*walls, budget or walls[0]], 0.16)
    up = _span([point["machine"] for point in points], 0.1)
    _place_labels(points, shown, across, up)

    queues = list(dict.fromkeys(style.label(each.queue, 30) for each in (sweep.today, *drawn)))
    is_named = queues != [UNKNOWN_QUEUE]
    legend = {"orient": "top", "title": None, "symbolOpacity": 1} if is_named else None
    colour = _field("queue", scale={"domain": queues, "range": style.PALETTE}, legend=legend)
    shape = _field("queue", scale={"domain": queues, "range": _SHAPES}, legend=legend)
    dash = _field("is_advised", scale=_DASHES, legend=None)
    order = _field("shards", "quantitative")
    tooltip = list(map(_field, ("queue", "shards", "Wall time", "Machine time", "Cost")))
    ends = {"x2": {"field": "to_wall"}, "y2": {"field": "to_machine"}}
    x, y = _durations("wall", "Wall time", across), _durations("machine", "Machine time", up)
    at = partial(_layer, x=x, y=y)
    layers = [
        *_budget(budget, across[0], x),
        at([{**shown, "wall": shown["low"]}], _BAND, x2={"field": "high"}, color=colour),
        at([p for p in points if "to_wall" in p], _LEADER, color=colour, **ends),
        at([p for p in points if p["line"]], _LINE, color=colour, strokeDash=dash, order=order),
        at(points, _DOT, color=colour, shape=shape, tooltip=tooltip),
        at([p for p in points if p["is_marked"]], _RING),
        at([p for p in points if "dx" in p], _LABEL, text=_field("text")),
    ]
    return {"layer": layers, "title": _title(sweep, drawn), "height": HEIGHT}


def _points(sweep: Sweep, drawn: list[Prediction], chosen: Prediction) -> tuple[list[Point], Point]:
    """All of them, and the chosen one's."""
    # A line that would lie on the chosen one gives way to its best point, with its queue's name.
    twins = dict.fromkeys(o.queue for o in drawn if _is_hidden_by(o, chosen))
    lined = [option for option in drawn if option.queue not in twins]
    apart = [(f"{o.shards} on {style.label(o.queue, 18)}", o) for o in map(sweep.best_on, twins)]
    apart += [(sweep_words.other(sweep, o), o) for o in sweep.others if o.queue not in twins]
    if not any(map(sweep.is_today, lined)):
        apart.append(("today", sweep.today))
    on_lines = [_point(sweep, option, _name(sweep, option, chosen), line=True) for option in lined]
    points = [_point(sweep, option, name) for name, option in apart] + on_lines
    return points, on_lines[lined.index(chosen)]


def _is_in_frame(sweep: Sweep, option: Prediction, chosen: Prediction) -> bool:
    """A poor queue or count that nobody asked about must not squash the answer into a corner."""
    wall = FAR_OFF * max(sweep.today.wall.expected, chosen.wall.expected)
    machine = FAR_OFF * max(sweep.today.machine.expected, chosen.machine.expected)
    if option.queue not in (chosen.queue, sweep.today.queue, *sweep.named):
        return option.wall.expected <= wall and option.machine.expected <= machine
    is_wasteful = sweep.has_default_counts and option.machine.expected > 2 * machine
    return not is_wasteful or option is sweep.best_on(option.queue)


def _is_hidden_by(option: Prediction, chosen: Prediction) -> bool:
    is_beside = option.queue != chosen.queue and option.shards == chosen.shards
    return is_beside and math.isclose(option.wall.expected, chosen.wall.expected, rel_tol=0.01)


def _title(sweep: Sweep, drawn: Sequence[Prediction]) -> style.Spec:
    queues, key = {option.queue for option in drawn}, "Band: 80% range."
    if queues & sweep.objections.keys():
        key += " Dashed: untried or not advised."
    if left_out := [style.label(queue, 20) for queue in sweep.curves if queue not in queues]:
        key += f" Far off: {listed(left_out, 1)}."
    cost = " and cost a run" if any(map(sweep.book.is_priced, queues)) else ""
    return {"text": f"Each option's shards{cost}", "subtitle": key}


def _name(sweep: Sweep, option: Prediction, chosen: Prediction) -> str:
    names = ["today"] if sweep.is_today(option) else []
    if sweep.is_advice(option):
        names.append("recommended")
    return ", ".join(names) or ("predicted" if option is chosen else "")


def _point(sweep: Sweep, option: Prediction, name: str, *, line: bool = False) -> Point:
    usd, is_marked = option.cost_usd(sweep.book), name == "today" or (line and bool(name))
    count = plural(option.shards, "shard") if is_marked else str(option.shards)
    cost = "" if usd is None else f" · {money(usd)}"
    return {
        "queue": style.label(option.queue, 30),
        "shards": option.shards,
        "wall": option.wall.expected,
        "low": option.wall.low,
        "high": option.wall.high,
        "machine": option.machine.expected,
        "line": line,
        "is_advised": option.queue not in sweep.objections,
        "is_marked": is_marked,
        "text": f"{name}\n{count}{cost}" if is_marked else f"{name or count}{cost}",
        "Wall time": f"{format_duration(option.wall.expected)} ({span(option.wall)})",
        "Machine time": format_duration(option.machine.expected),
        "Cost": money(usd),
    }


def _span(values: list[float], margin: float) -> Span:
    """With room for a label beyond the outermost points."""
    room = max(margin * (max(values) - min(values)), 0.05 * max(values), 1)
    return max(0, min(values) - room), max(values) + room


def _place_labels(points: list[Point], shown: Point, across: Span, up: Span) -> None:
    """Give each point's label a place, the marked ones first. One with no room is left out."""
    x_pace, y_pace = (across[1] - across[0]) / WIDTH, (up[1] - up[0]) / HEIGHT  # seconds a pixel

    def spot(point: Point, wall: str = "wall") -> Spot:
        return (point[wall] - across[0]) / x_pace, (up[1] - point["machine"]) / y_pace

    dots = [Box(*spot(p), *((16, 16) if p["is_marked"] else (7, 7))) for p in points]
    plot = Plot(WIDTH, HEIGHT, dots)
    plot.add_line([spot(shown, "low"), spot(shown, "high")])
    for queue in dict.fromkeys(point["queue"] for point in points):
        plot.add_line([spot(p) for p in points if p["line"] and p["queue"] == queue])
    for point in sorted(points, key=lambda p: (not p["is_marked"], p["queue"] != shown["queue"])):
        lines, is_marked, (x, y) = point["text"].split("\n"), point["is_marked"], spot(point)
        width = max(text_width(line, _TEXT_SIZE, bold=is_marked) for line in lines)
        gaps = range(14, 80, 8) if is_marked else range(8, 44, 7)
        if box := plot.place((x, y), width, _LINE_HEIGHT * len(lines) - 2, gaps):
            to_x, to_y = box.nearest((x, y))
            point["dx"], point["dy"] = box.x - x, box.y - y - _LINE_HEIGHT * (len(lines) - 1) / 2
            if math.dist((x, y), (to_x, to_y)) > gaps[0] + 1:  # a leader joins them
                point["to_wall"] = across[0] + to_x * x_pace
                point["to_machine"] = up[1] - to_y * y_pace


def _durations(field: str, title: str, span: Span, most: int = 7) -> style.Spec:
    low, high = span
    ticks = [tick for tick in style.duration_ticks(high, low, most) if low <= tick <= high]
    scale = {"domain": span, "nice": False, "zero": False}
    axis = {"values": ticks, **style.DURATION_LABELS}
    return _field(field, "quantitative", title=title, scale=scale, axis=axis)


def _field(name: str, kind: str = "nominal", **more: Any) -> style.Spec:
    return {"field": name, "type": kind, **more}


def _layer(rows: Sequence[Point], mark: style.Spec, **channels: Any) -> style.Spec:
    return {"data": {"values": rows}, "mark": mark, "encoding": channels}


def _budget(seconds: float | None, start: float, x: style.Spec) -> list[style.Spec]:
    """A shaded area, since a line would strike labels through."""
    if seconds is None:
        return []
    rows = [{"wall": seconds, "start": start, "text": f"budget {format_duration(seconds)}"}]
    label = {"type": "text", "baseline": "bottom", "dy": -3, "fontSize": _TEXT_SIZE}
    shade = {"type": "rect", "color": style.GREEN, "opacity": 0.1}
    return [
        _layer(rows, shade, x=x, x2={"field": "start"}),
        _layer(rows, {**label, "color": style.GREEN}, x=x, y={"value": 0}, text=_field("text")),
    ]


def jobs(
    before: Prediction, after: Prediction, budget_seconds: float | None, before_name: str
) -> style.Spec:
    """A bar a shard, by phase, below the slowest job before."""
    named = _named_phases(before)
    bars = {f"Shard {n}": (load, after) for n, load in enumerate(after.loads[:MAX_BARS], start=1)}
    if before.loads != after.loads:
        bars = {"After": bars["Shard 1"]} if after.shards == 1 else bars
        bars = {before_name: (max(before.loads, key=lambda load: load.seconds), before), **bars}
    pieces = []
    for job, (load, prediction) in bars.items():
        start = 0.0
        for part, seconds in _parts(load, prediction, named):
            if seconds > 0.01:
                piece = {"job": job, "part": part, "start": start, "wall": start + seconds}
                pieces.append({**piece, "Time": format_duration(seconds)})
            start += seconds
    totals = [
        {"job": job, "wall": load.seconds, "text": format_duration(load.seconds)}
        for job, (load, _) in bars.items()
    ]
    colours = {**_COLOURS, **{_label(name): colour for name, colour in named.items()}}
    if style.GREEN not in named.values():
        colours[_TESTS] = style.GREEN
    parts = list(dict.fromkeys(str(piece["part"]) for piece in pieces))
    longest = max(load.seconds for load, _ in bars.values())
    x = _durations("wall", "Job time", (0, max(longest * 1.4, budget_seconds or 1)), most=4)
    y = _field("job", title=None, scale={"domain": list(bars)})
    colour = _field(
        "part",
        scale={"domain": parts, "range": [colours[part] for part in parts]},
        legend={"orient": "top", "title": None, "symbolType": "square"},
    )
    height = min(HEIGHT, 60 * len(bars))
    bar = {"type": "bar", "size": min(26, 0.7 * height / len(bars))}
    total = {"type": "text", "align": "left", "dx": 5, "fontSize": 12, "color": style.INK}
    tooltip = list(map(_field, ("job", "part", "Time")))
    title = plural(after.shards, "shard")
    title += "" if after.queue == UNKNOWN_QUEUE else f" on {style.label(after.queue, 24)}"
    title += f" (the first {MAX_BARS})" if after.shards > MAX_BARS else ""
    layers = [
        *_budget(budget_seconds, 0, x),
        _layer(pieces, bar, x=x, x2={"field": "start"}, y=y, color=colour, tooltip=tooltip),
        _layer(totals, total, x=x, y=y, text=_field("text")),
    ]
    return {"layer": layers, "title": title, "height": height}


def _label(phase: str) -> str:
    return style.label(phase, 20)


def _named_phases(today: Prediction) -> dict[str, str]:
    """The longest phases on record, with their colours. The legend has room for few."""
    least = 0.03 * today.wall.expected
    recorded = [phase for phase in today.phases if phase.is_recorded and phase.seconds >= least]
    recorded.sort(key=lambda phase: -phase.seconds)
    named: dict[str, str] = {}
    for role, colours in _PHASE_COLOURS.items():
        names = [phase.name for phase in recorded if phase.role == role]
        named.update(zip(names, colours, strict=False))
    return named


def _parts(load: Load, prediction: Prediction, named: dict[str, str]) -> list[tuple[str, float]]:
    """A job's pieces in order: what repeats, and then its share of what splits."""
    repeating = [p for p in prediction.phases if p.role == "repeats" and p.name in named]
    setup = [(_label(p.name), p.seconds) for p in repeating if p.in_setup]
    later = [(_label(p.name), p.seconds) for p in repeating if not p.in_setup]
    splitting = [phase for phase in prediction.phases if phase.role == "splits"]
    whole = sum(phase.seconds for phase in splitting)
    tests = [
        (_label(phase.name), load.test_seconds * phase.seconds / whole)
        for phase in splitting
        if phase.name in named and whole
    ]
    return [
        *reversed(_filling(setup, _SETUP, load.setup_seconds)),
        *_filling(later, _REPEATS, load.repeated_seconds),
        (_SHARED, load.shared_seconds),
        *_filling(tests, _TESTS, load.test_seconds),
    ]


def _filling(pieces: list[tuple[str, float]], rest: str, seconds: float) -> list[tuple[str, float]]:
    """The pieces, cut to fit in `seconds`, and what they leave under the name `rest`."""
    total = sum(each for _, each in pieces)
    fit = min(1.0, seconds / total) if total else 1.0
    return [*((name, each * fit) for name, each in pieces), (rest, seconds - total * fit)]


class Box(NamedTuple):
    x: float  # of its middle
    y: float
    width: float
    height: float

    def nearest(self, spot: Spot) -> Spot:
        """The place on its edge."""
        x = min(max(spot[0], self.x - self.width / 2), self.x + self.width / 2)
        return x, min(max(spot[1], self.y - self.height / 2), self.y + self.height / 2)

    def touches(self, other: "Box") -> bool:
        return (
            abs(self.x - other.x) < (self.width + other.width) / 2 + _MARGIN
            and abs(self.y - other.y) < (self.height + other.height) / 2 + _MARGIN
        )


@dataclass
class Plot:
    """What is drawn so far, so that no label runs into anything else."""

    width: float
    height: float
    taken: list[Box]

    def add_line(self, spots: Sequence[Spot]) -> None:
        self.taken += _along(spots)

    def place(self, spot: Spot, width: float, height: float, gaps: Iterable[float]) -> Box | None:
        """Take the nearest free room for a label."""
        near = list(filter(Box(*spot, 3 * width + 80, 160).touches, self.taken))
        others = [box for box in near if box.width and not box.touches(Box(*spot, 0, 0))]
        for box in _around(spot, width, height, gaps):
            is_inside = width / 2 <= box.x <= self.width - width / 2
            is_inside &= height / 2 <= box.y <= self.height - height / 2
            if not is_inside or any(map(box.touches, near)):
                continue
            leader = _along([spot, box.nearest(spot)])
            if not any(dot.touches(other) for dot in leader for other in others):
                self.taken += [box, *leader]
                return box
        return None


def _along(spots: Sequence[Spot]) -> list[Box]:
    dots = []
    for (x0, y0), (x1, y1) in pairwise(spots):
        count = int(max(abs(x1 - x0), abs(y1 - y0)) / _PACE) + 1
        shares = (index / count for index in range(count + 1))
        dots += [Box(x0 + (x1 - x0) * at, y0 + (y1 - y0) * at, 0, 0) for at in shares]
    return dots


def _around(spot: Spot, width: float, height: float, gaps: Iterable[float]) -> Iterator[Box]:
    for gap in gaps:
        for across, down in _DIRECTIONS:
            away = gap * (0.7 if across and down else 1)
            x, y = spot[0] + across * (away + width / 2), spot[1] + down * (away + height / 2)
            yield Box(x, y, width, height)
