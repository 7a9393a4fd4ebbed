"""Fitting text into a width on the card, where no browser is at hand to measure it."""

import re
from unicodedata import east_asian_width

from explorer.render.words import one_line, shortened

# Widths of Helvetica and its twins, as shares of the font's size, rounded up.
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
