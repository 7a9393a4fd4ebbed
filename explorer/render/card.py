"""The picture for a pull request: 1,600 px wide, laid out to be read at 800."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import vl_convert

from explorer.render.style import FONT, for_paper
from explorer.render.view import Figure, View
from explorer.render.words import SYNTHETIC, one_line

WIDTH, MARGIN, GAP, SCALE = 800, 32, 12, 2
INNER = WIDTH - 2 * MARGIN
MAX_PARAGRAPHS = 8

_INK, _MUTED, _PANEL, _RULE = "#1B2230", "#566070", "#F4F6F9", "#DDE1E7"
_BETTER, _WORSE, _WARNING, _WARNING_PANEL = "#00639B", "#B04A00", "#6B4700", "#FFF5DC"


def png(view: View, specs: Sequence[dict[str, Any]]) -> bytes:
    return vl_convert.svg_to_png(svg(view, specs), scale=SCALE)


def svg(view: View, specs: Sequence[dict[str, Any]]) -> str:
    """The view above its charts, which stand side by side."""
    page = _Page()
    page.text("CI Explorer", WIDTH - MARGIN, page.y + 12, 12, _MUTED, 'text-anchor="end"')
    page.paragraph(textwrap.shorten(view.subject, 100, placeholder="…"), 12, _MUTED)
    page.y += 4
    page.paragraph(view.headline, 20, _INK, bold=True)
    if view.synthetic:
        page.paragraph(SYNTHETIC, 13, _WORSE)
    page.figures(view.figures)
    page.charts(specs)
    for warning in _first(view.warnings):
        page.warning(warning)
    if view.notes:
        page.y += GAP
        page.box(MARGIN, INNER, 1, _RULE)
        page.y += 8
    for note in _first(view.notes):
        page.paragraph(note, 11.5, _MUTED)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{round(page.y) + 22}" '
        f'font-family="{FONT}" color="{_INK}"><rect width="100%" height="100%" fill="white"/>'
        f"{''.join(page.parts)}</svg>"
    )


def _first(lines: Sequence[str]) -> list[str]:
    more = len(lines) - MAX_PARAGRAPHS
    if more > 0:
        return [*lines[:MAX_PARAGRAPHS], f"And {more} more."]
    return list(lines)


def _wrap(text: str, size: float, width: float, bold: bool = False) -> list[str]:
    # The mean width of a letter in this font, with room to spare.
    letters = int(width / (size * (0.51 if bold else 0.47)))
    return textwrap.wrap(one_line(text), letters, max_lines=6, break_on_hyphens=False)


@dataclass
class _Page:
    y: float = 24
    parts: list[str] = field(default_factory=list)

    def text(self, text: str, x: float, y: float, size: float, fill: str, more: str = "") -> None:
        self.parts.append(
            f'<text x="{x}" y="{y}" font-size="{size}" fill="{fill}" {more}>'
            f"{escape(one_line(text))}</text>"
        )

    def box(self, x: float, width: float, height: float, fill: str) -> None:
        self.parts.append(
            f'<rect x="{x}" y="{self.y}" width="{width}" height="{height}" rx="6" fill="{fill}"/>'
        )

    def paragraph(
        self, text: str, size: float, fill: str, bold: bool = False, indent: float = 0
    ) -> None:
        weight = 'font-weight="bold"' if bold else ""
        for line in _wrap(text, size, INNER - 2 * indent, bold) or [""]:
            self.text(line, MARGIN + indent, self.y + size, size, fill, weight)
            self.y += size * 1.35

    def warning(self, text: str) -> None:
        self.y += 6
        self.box(MARGIN, INNER, len(_wrap(text, 12, INNER - 20)) * 12 * 1.35 + 12, _WARNING_PANEL)
        self.y += 6
        self.paragraph(text, 12, _WARNING, indent=10)
        self.y += 6

    def figures(self, figures: Sequence[Figure]) -> None:
        across = len(figures) if len(figures) <= 3 else 2 if len(figures) == 4 else 3
        for start in range(0, len(figures), across or 1):
            self.y += GAP
            width = (INNER + GAP) / across - GAP
            for index, figure in enumerate(figures[start : start + across]):
                self._figure(figure, MARGIN + index * (width + GAP), width)
            self.y += 80

    def _figure(self, figure: Figure, left: float, width: float) -> None:
        self.box(left, width, 80, _PANEL)
        x, room = left + 14, width - 28
        self.text(figure.label, x, self.y + 22, 12.5, _MUTED)
        colour = {"+": _WORSE, "−": _BETTER}.get(figure.change[:1], _MUTED)
        right = 'text-anchor="end" font-weight="bold"'
        self.text(figure.change, x + room, self.y + 22, 13, colour, right)
        before = figure.lead_in
        size = min(21, room / (0.53 * max(1, len(before + figure.value))))
        self.parts.append(
            f'<text x="{x}" y="{self.y + 49}" font-size="{size}" fill="{_MUTED}">{escape(before)}'
            f'<tspan fill="{_INK}" font-weight="bold">{escape(figure.value)}</tspan></text>'
        )
        detail_size = min(11.5, room / (0.48 * max(1, len(figure.detail))))
        self.text(figure.detail, x, self.y + 68, detail_size, _MUTED)

    def charts(self, specs: Sequence[dict[str, Any]]) -> None:
        if specs:
            self.y += GAP
        x, tallest = float(MARGIN), 0.0
        for index, spec in enumerate(specs):
            width = INNER * (0.58, 0.42)[index] if len(specs) == 2 else INNER / len(specs)
            fitted = {**for_paper(spec), "width": width - 10, "autosize": "fit-x"}
            drawing = vl_convert.vegalite_to_svg(fitted, allowed_base_urls=[])
            drawn_width, drawn_height = map(
                float, re.findall(r'(?:width|height)="([\d.]+)"', drawing)[:2]
            )
            scale = min(1.0, width / drawn_width)
            self.parts.append(
                f'<g transform="translate({x} {self.y}) scale({scale})">{drawing}</g>'
            )
            x, tallest = x + width, max(tallest, drawn_height * scale)
        self.y += tallest
