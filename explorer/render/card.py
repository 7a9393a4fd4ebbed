"""The picture for a pull request: 1,600 px wide, laid out to be read at 800."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape, unescape

import vl_convert

from explorer.render.marks import channels_of
from explorer.render.style import FONT, Chart, fitted, for_paper, text_width, wrapped
from explorer.render.view import MAX_NOTES, ChangeLine, Figure, View
from explorer.render.words import SYNTHETIC, one_line, plural

WIDTH, MARGIN, GAP, SCALE = 800, 32, 12, 2
INNER = WIDTH - 2 * MARGIN
MAX_CHANGES = 10  # as many as the optimiser proposes by default
HEADLINE_LINES, NOTE_LINES, WARNING_LINES = 5, 6, 12
LINE_HEIGHT = 1.35
LEGEND_LABEL_WIDTH, LEGEND_SYMBOL_WIDTH = 400, 28

_INK, _MUTED, _PANEL, _RULE = "#1B2230", "#566070", "#F4F6F9", "#DDE1E7"
_BETTER, _WORSE, _WARNING, _WARNING_PANEL = "#00639B", "#B04A00", "#6B4700", "#FFF5DC"


def png(view: View, specs: Sequence[Chart]) -> bytes:
    return vl_convert.svg_to_png(svg(view, specs), scale=SCALE)


def svg(view: View, specs: Sequence[Chart]) -> str:
    """The view above its charts, which stand side by side."""
    page = _Page()
    page.text("CI Explorer", WIDTH - MARGIN, page.y + 12, 12, _MUTED, 'text-anchor="end"')
    page.paragraph(fitted(view.subject, 12, INNER - 90), 12, _MUTED)
    page.y += 4
    page.headline(view.headline)
    if view.synthetic:
        page.paragraph(SYNTHETIC, 13, _WORSE)
    page.figures(view.figures)
    page.changes(view.changes)
    page.charts(specs)
    page.warnings(view.warnings)
    page.footer(view.notes[: max(0, MAX_NOTES - len(view.warnings))], view.track_record)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{round(page.y) + 22}" '
        f'font-family="{FONT}" color="{_INK}"><rect width="100%" height="100%" fill="white"/>'
        f"{''.join(page.parts)}</svg>"
    )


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

    def lines(self, lines: Sequence[str], x: float, size: float, fill: str, more: str = "") -> None:
        for line in lines:
            self.text(line, x, self.y + size, size, fill, more)
            self.y += size * LINE_HEIGHT

    def paragraph(self, text: str, size: float, fill: str, most: int = NOTE_LINES) -> None:
        self.lines(wrapped(text, size, INNER, most) or [""], MARGIN, size, fill)

    def headline(self, text: str) -> None:
        size = 20 if text_width(text, 20, bold=True) < 2.8 * INNER else 17
        lines = wrapped(text, size, INNER, HEADLINE_LINES, bold=True)
        self.lines(lines, MARGIN, size, _INK, 'font-weight="bold"')

    def changes(self, changes: Sequence[ChangeLine]) -> None:
        if not changes:
            return
        # A line that says "and 1 more" could as well show it.
        shown = changes if len(changes) <= MAX_CHANGES + 1 else changes[:MAX_CHANGES]
        size, gap = 12.5, 16
        effects = min(0.45 * INNER, max(text_width(each.effect, size) for each in shown))
        whats = max(text_width(each.what, size) for each in shown)
        room = INNER - effects - 2 * gap
        names = max(text_width(each.name, size, bold=True) for each in shown)
        names = min(names, max(0.5 * room, room - whats))
        self.y += GAP
        self.paragraph("What changes", 12, _MUTED)
        for each in shown:
            self.y += 3
            self.box(MARGIN, INNER, 1, _RULE)
            self.y += 4
            top = self.y
            name = fitted(each.name, size, names, bold=True)
            self.text(name, MARGIN, top + size, size, _INK, 'font-weight="bold"')
            self.lines(
                wrapped(each.what, size, room - names + gap, 3), MARGIN + names + gap, size, _INK
            )
            bottom, self.y = self.y, top
            effect = wrapped(each.effect, size, effects + gap / 2, 3) or [""]
            self.lines(effect, WIDTH - MARGIN, size, _INK, 'text-anchor="end"')
            self.y = max(self.y, bottom)
        if len(changes) > len(shown):
            self.y += 4
            self.paragraph(f"And {len(changes) - len(shown):,} more.", 12, _MUTED)

    def warnings(self, warnings: Sequence[str]) -> None:
        for warning in warnings[:MAX_NOTES]:
            lines = wrapped(warning, 12, INNER - 20, WARNING_LINES)
            self.y += 6
            self.box(MARGIN, INNER, len(lines) * 12 * LINE_HEIGHT + 12, _WARNING_PANEL)
            self.y += 6
            self.lines(lines, MARGIN + 10, 12, _WARNING)
            self.y += 6
        if others := warnings[MAX_NOTES:]:
            self.y += 4
            self.paragraph(f"The Markdown has {plural(len(others), 'more warning')}.", 12, _WARNING)

    def footer(self, notes: Sequence[str], track_record: str) -> None:
        if notes or track_record:
            self.y += GAP
            self.box(MARGIN, INNER, 1, _RULE)
            self.y += 8
        for note in notes:
            self.paragraph(note, 12, _MUTED)
        if track_record:
            self.paragraph(track_record, 12, _MUTED, most=len(track_record))

    def figures(self, figures: Sequence[Figure]) -> None:
        across = 2 if len(figures) == 4 else min(len(figures), 3)
        for start in range(0, len(figures), across or 1):
            self.y += GAP
            width = (INNER + GAP) / across - GAP
            widest = max(text_width(each.lead_in + each.value, 1, bold=True) for each in figures)
            size = min(21, (width - 28) / max(1, widest))
            for index, figure in enumerate(figures[start : start + across]):
                self._figure(figure, MARGIN + index * (width + GAP), width, size)
            self.y += 80

    def _figure(self, figure: Figure, left: float, width: float, size: float) -> None:
        self.box(left, width, 80, _PANEL)
        x, room = left + 14, width - 28
        colour = {"+": _WORSE, "−": _BETTER}.get(figure.change[:1])
        label_room = room - text_width(f" {figure.change}", 13, bold=bool(colour))
        self.text(fitted(figure.label, 12.5, label_room), x, self.y + 22, 12.5, _MUTED)
        right = f'text-anchor="end" font-weight="{"bold" if colour else "normal"}"'
        self.text(figure.change, x + room, self.y + 22, 13, colour or _MUTED, right)
        before, value = one_line(figure.lead_in), one_line(figure.value)
        self.parts.append(
            f'<text x="{x}" y="{self.y + 49}" font-size="{size}" fill="{_MUTED}">{escape(before)}'
            f'<tspan fill="{_INK}" font-weight="bold">{escape(value)}</tspan></text>'
        )
        detail_size = min(11.5, room / max(1, text_width(figure.detail, 1)))
        self.text(figure.detail, x, self.y + 68, detail_size, _MUTED)

    def charts(self, specs: Sequence[Chart]) -> None:
        if specs:
            self.y += GAP
        x, tallest = float(MARGIN), 0.0
        for index, spec in enumerate(specs):
            width = INNER * (0.64, 0.36)[index] if len(specs) == 2 else INNER / len(specs)
            drawing = _drawing(spec, width - 10)
            drawn_width, drawn_height = map(
                float, re.findall(r'(?:width|height)="([\d.]+)"', drawing)[:2]
            )
            scale = min(1.0, width / drawn_width)
            self.parts.append(
                f'<g transform="translate({x} {self.y}) scale({scale})">{drawing}</g>'
            )
            x, tallest = x + width, max(tallest, drawn_height * scale)
        self.y += tallest


def _drawing(spec: Chart, width: float) -> str:
    """Vega cuts off a legend that is wider than its chart, so such a one gets fewer columns."""
    legends = [each["legend"] for _, each in channels_of(spec) if each.get("legend")]

    def draw(columns: int) -> str:
        for legend in legends:
            legend.update(labelLimit=LEGEND_LABEL_WIDTH, columns=columns)
        sized = {**for_paper(spec), "width": width, "autosize": "fit-x"}
        return vl_convert.vegalite_to_svg(sized, allowed_base_urls=[])

    drawing = draw(columns=0)  # all in one row
    labels = re.findall(r'role-legend-label"[^>]*><text[^>]*>([^<]*)', drawing)
    if not labels:
        return drawing
    widths = [text_width(unescape(label), 12) + LEGEND_SYMBOL_WIDTH for label in labels]
    room = width - float(re.findall(r'transform="translate\((-?[\d.]+)', drawing)[0])
    if sum(widths) <= room:
        return drawing
    fitting = [
        columns
        for columns in range(1, len(widths))
        if sum(max(widths[column::columns]) for column in range(columns)) <= room
    ]
    return draw(columns=max(fitting, default=1))
