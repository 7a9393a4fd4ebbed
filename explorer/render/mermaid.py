"""A bar chart as Mermaid, which GitHub and GitLab draw inside a comment."""

import math
import re

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.render.view import BarChart
from explorer.render.words import money, one_line, shortened

MAX_BARS = 12
MAX_LABEL = 36
COLOUR = "#4c78a8"  # it stands out on a light page and on a dark one

# Mermaid has no escape for a quote, and reads `#...;`, `%%` and HTML inside one.
_NOT_TEXT = re.compile(r"[^\w .,()/+=*'’…→×−-]")


def bar_chart(chart: BarChart) -> str:
    """A fenced block; nothing, if there is no bar to draw."""
    bars = [(label, value) for label, value in chart.bars if math.isfinite(value)][:MAX_BARS]
    if not any(value for _, value in bars):
        return ""
    unit, size = _unit(chart, max(abs(value) for _, value in bars))
    lengths = [value / size for _, value in bars]
    show = money if chart.unit == "usd" else format_duration
    labels: list[str] = []
    for name, value in bars:
        label = f"{shortened(_text(name), MAX_LABEL, tail=12)}: {show(value)}"
        while label in labels:  # bars with one label would be drawn on each other
            label += "\u2060"
        labels.append(label)
    categories = ", ".join(f'"{label}"' for label in labels)
    lines = [
        "---",
        "config:",
        f"  xyChart: {{width: 700, height: {145 + 36 * len(bars)}, titleFontSize: 16}}",
        f'  themeVariables: {{xyChart: {{plotColorPalette: "{COLOUR}"}}}}',
        "---",
        "xychart-beta horizontal",
        f'  title "{shortened(_text(chart.title), 80)}"',
        f"  x-axis [{categories}]",
        f'  y-axis "{unit}" {_number(min(0, *lengths))} --> {_number(max(0, *lengths) * 1.05)}',
        f"  bar [{', '.join(map(_number, lengths))}]",
    ]
    return "\n".join(["```mermaid", *lines, "```"])


def _unit(chart: BarChart, largest: float) -> tuple[str, float]:
    if chart.unit == "usd":
        return "dollars", 1
    if largest >= 3 * 3_600:
        return "hours", 3_600
    return ("minutes", 60) if largest >= 120 else ("seconds", 1)


def _text(text: str) -> str:
    return " ".join(_NOT_TEXT.sub(" ", display(one_line(text))).split()) or "…"


def _number(value: float) -> str:
    return f"{value:.4f}".rstrip("0").rstrip(".")
