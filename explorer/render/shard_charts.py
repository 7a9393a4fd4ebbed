"""The two pictures of one step: its options, and the jobs of one of them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from explorer.core.durations import format_duration
from explorer.core.names import UNKNOWN_QUEUE
from explorer.model.step.prediction import Load, Prediction
from explorer.model.sweep import Sweep
from explorer.render import marks, style, sweep_words
from explorer.render.marks import Span
from explorer.render.style import text_width
from explorer.render.words import listed, money, plural, span

WIDTH, HEIGHT = 390, 300  # of the options' plot on the card; the app has more room
MAX_BARS = 24
FAR_OFF = 1.5  # times the wall or the machine time of both today and the chosen option

_TEXT_SIZE, _LINE_HEIGHT = 11, 12
_PHASE_COLOURS = {"repeats": (style.ORANGE, style.YELLOW), "splits": (style.GREEN, style.SKY)}
_SETUP, _SHARED, _TESTS, _REPEATS = "Setup", "Shared fixtures", "Tests", "Other repeats"
_COLOURS = {_SETUP: style.GREY, _REPEATS: "#B9A58A", _SHARED: style.PINK, _TESTS: style.BLUE}

_DASHES = {"domain": [True, False], "range": [[1, 0], [4, 3]]}
_LABEL = {
    "align": "center",
    "dx": {"expr": "datum.dx"},
    "dy": {"expr": "datum.dy"},
    "fontWeight": {"expr": "datum.is_marked ? 'bold' : 'normal'"},
    "fontSize": _TEXT_SIZE,
    "lineHeight": _LINE_HEIGHT,
    "lineBreak": "\n",
}

Point = dict[str, Any]
Spot = tuple[float, float]  # in pixels from the plot's top left corner

_MARGIN = 1.5
_PACE = 4  # how far apart a line is sampled
# Beside the point first, then at its corners, then above and below.
_DIRECTIONS = ((1, 0), (-1, 0), (1, -1), (-1, 1), (1, 1), (-1, -1), (0, -1), (0, 1))


def options(sweep: Sweep, telling: Sequence[Prediction], chosen: Prediction) -> style.Chart:
    """Wall time against machine time, a line a queue."""
    drawn = [option for option in telling if _is_in_frame(sweep, option, chosen)]
    points, shown = _points(sweep, drawn, chosen)
    budget = sweep.goal.budget_seconds
    walls = [shown["low"], shown["high"], *(point["wall"] for point in points)]
    across = _span([*walls, budget or walls[0]], 0.16)
    up = _span([point["machine"] for point in points], 0.1)
    _place_labels(points, shown, across, up)

    queues = (style.label(each.queue, 30) for each in (sweep.today, *drawn, *sweep.others))
    looks = marks.in_turn(queues, style.SYMBOLS)
    legend = None if [*looks] == [UNKNOWN_QUEUE] else marks.LEGEND
    symbol = marks.key(points, "queue", looks, legend)
    x = marks.durations_within("x", "wall", "Wall time", across)
    y = marks.durations_within("y", "machine", "Machine time", up)
    at = x | y | {"color": symbol["color"]}
    dash = marks.category("strokeDash", "is_advised", scale=_DASHES, legend=None)
    tooltip = marks.tooltip("queue", "shards", "Wall time", "Machine time", "Cost")
    band, leader = marks.ends(x="high"), marks.ends(x="to_wall", y="to_machine")

    low, led = [shown | {"wall": shown["low"]}], [p for p in points if "to_wall" in p]
    lined, ringed = [p for p in points if p["line"]], [p for p in points if p["is_marked"]]
    return marks.chart(
        *_budget(budget, across[0], x),
        marks.layer("rule", low, at, band, strokeWidth=7, strokeCap="round", opacity=0.25),
        marks.layer("rule", led, at, leader, strokeWidth=0.7, opacity=0.7),
        marks.layer("line", lined, at, dash, marks.number("order", "shards")),
        marks.layer("point", points, at, symbol, tooltip, filled=True, size=55, opacity=1),
        marks.layer("point", ringed, x, y, size=200, strokeWidth=1.5, color=style.INK, opacity=1),
        marks.text([p for p in points if "dx" in p], "text", x, y, **_LABEL),
        title=_title(sweep, drawn),
        height=HEIGHT,
    )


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


def _budget(seconds: float | None, start: float, x: marks.Channels) -> list[style.Spec]:
    """A shaded area, since a line would strike labels through."""
    if seconds is None:
        return []
    rows = [{"wall": seconds, "start": start, "text": f"budget {format_duration(seconds)}"}]
    return [
        marks.layer("rect", rows, x, marks.ends(x="start"), color=style.GREEN, opacity=0.1),
        marks.text(rows, "text", x, align="center", baseline="bottom", y=-3, color=style.GREEN),
    ]


def jobs(
    before: Prediction, after: Prediction, budget_seconds: float | None, before_name: str
) -> style.Chart:
    """A bar a shard, by phase, below the slowest job before."""
    named = _named_phases(before)
    bars = {f"Shard {n}": (load, after) for n, load in enumerate(after.loads[:MAX_BARS], start=1)}
    if before.loads != after.loads:
        bars = {"After": bars["Shard 1"]} if after.shards == 1 else bars
        bars = {before_name: (max(before.loads, key=lambda load: load.seconds), before), **bars}
    pieces: list[Point] = []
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
    longest = max(load.seconds for load, _ in bars.values())
    end = max(longest * 1.4, budget_seconds or 1)  # with room for the longest's text
    x = marks.durations_within("x", "wall", "Job time", (0, end), most=4)
    at = x | marks.category("y", "job", title=None, scale={"domain": list(bars)})
    colour = marks.key(pieces, "part", {piece["part"]: colours[piece["part"]] for piece in pieces})
    tooltip, height = marks.tooltip("job", "part", "Time"), min(HEIGHT, 60 * len(bars))
    size = min(26, 0.7 * height / len(bars))
    title = plural(after.shards, "shard")
    title += "" if after.queue == UNKNOWN_QUEUE else f" on {style.label(after.queue, 24)}"
    title += f" (the first {MAX_BARS})" if after.shards > MAX_BARS else ""
    return marks.chart(
        *_budget(budget_seconds, 0, x),
        marks.layer("bar", pieces, at, marks.ends(x="start"), colour, tooltip, size=size),
        marks.text(totals, "text", at, dx=5, fontSize=12),
        title=title,
        height=height,
    )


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
