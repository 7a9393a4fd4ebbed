"""What all pictures share: colour-blind-safe colours, and text that fits its room."""

import re
from collections.abc import Sequence
from typing import Any
from unicodedata import east_asian_width

from explorer.core.groups import grouped
from explorer.core.names import display
from explorer.render.words import one_line, shortened

Spec = dict[str, Any]  # a part of a chart, in Vega-Lite
Chart = Spec  # as `marks.chart` makes it

# Okabe and Ito's palette. Each colour reads on a light and on a dark page.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, RED, YELLOW, GREY = "#56B4E9", "#D55E00", "#C9B800", "#8C929C"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW, GREY)
INK = "currentColor"  # the page's own text colour, light or dark

# Shapes as well as colours, for readers who cannot tell those apart.
SHAPES = ("circle", "square", "triangle-up", "cross", "diamond", "triangle-down")
SYMBOLS = tuple(zip(PALETTE, SHAPES * 2, strict=False))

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
_LONG_WORD = re.compile(r"\S{10,}(\S{15})")  # and its end
_WORD = re.compile(r"\S*\d (?:h|min|s)\b(?: \d+ (?:min|s)\b)?\S*|\S+")  # a duration is one word


def label(name: str, most: int = 44) -> str:
    """A user's name as a chart can show it. The end stays, since names often differ only there."""
    return shortened(one_line(display(name)), most, tail=15)


def labels(names: Sequence[str], most: int = 44) -> list[str]:
    """As `label`. Those that would look the same keep the part in which they differ."""
    shown = {name: label(name, most) for name in names}
    for alike in grouped((short, name) for name, short in shown.items()).values():
        columns = enumerate(zip(*alike, strict=False))
        differs_at = next((at for at, letters in columns if len(set(letters)) > 1), 0)
        start = alike[0].rfind(" ", 0, differs_at) + 1 or differs_at
        if start >= most // 3:
            for name in alike:
                shown[name] = shortened(one_line(f"{name[: most // 3]}…{name[start:]}"), most)
    return [shown[name] for name in names]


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
    """On one line, less the start of its long words and then its middle: ends tell names apart."""
    text = one_line(text)
    if " " in text and text_width(text, size, bold=bold) > width:
        text = _LONG_WORD.sub(r"…\1", text)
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
