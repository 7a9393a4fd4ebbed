"""A view as Markdown for a pull request."""

import math
import re

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.render.view import MAX_NOTES, BarChart, Figure, Table, View
from explorer.render.words import SYNTHETIC, money, one_line, plural, shortened

MAX_ROWS = 60  # GitHub refuses a comment over 65,536 characters
OPEN_ROWS = 10  # a longer table is folded, unless it is the whole answer
MAX_BARS = 12
MAX_LABEL = 36
BAR_COLOUR = "#4c78a8"  # it stands out on a light page and on a dark one

_SPECIAL = re.compile(
    r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])|^[#+=/-]|(?<=^\d)[.)](?= )|:(?=//)|(?<=www)\."
)
# The services link these after they have read the backslashes. An invisible joiner stops that.
_LIVE = re.compile(
    r"""
    @(?=\\?[\w"])  # a mention, an email address or another repository's commit
    | (?<!:):(?=(?:[a-z][\w+/-]*|[+-]1):(?!:))  # an emoji code
    # a directive in Streamlit:
    | (?<!:):(?=red|orange|yellow|green|blue|violet|gr[ae]y|rainbow|primary|color|small|shimmer)
    | [#!&](?=\d) | (?<=\b[Gg][Hh])-(?=\d)  # an issue, a merge request or an epic
    | (?<![\w%])%(?=[\w"])  # a milestone on GitLab
    | :(?=//) | (?<=[Ww]{2})[Ww](?=\\?\.)  # a web address
    """,
    re.VERBOSE,
)
# Mermaid has no escape for a quote, and reads `#...;`, `%%` and HTML inside one.
_NOT_A_LABEL = re.compile(r"[^\w .,()/+=*'’…→×−-]")


def escape(text: str) -> str:
    """Text that stays text on GitHub, on GitLab and in Streamlit, also inside a table."""
    return _LIVE.sub("\\g<0>\u2060", _SPECIAL.sub(r"\\\g<0>", one_line(text)))


def render(view: View) -> str:
    """The answer and what changes it are in sight, and the rest is folded."""
    blocks = [f"### {escape(view.headline)}"]
    if view.synthetic:
        blocks.append(f"_{SYNTHETIC}_")
    if view.figures:
        blocks.append(table(_figures(list(view.figures))))
    blocks += [f"> **Warning:** {escape(warning)}" for warning in view.warnings[:MAX_NOTES]]
    shown, folded = _tables(view)
    blocks += map(_titled, shown)
    if view.bar_chart and (chart := _mermaid(view.bar_chart)):
        blocks.append(chart)
    if view.diff:
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", view.diff)), default=0))
        blocks.append(f"{fence}diff\n{view.diff.rstrip()}\n{fence}")
    if folded:
        blocks.append(_fold("Details", "\n\n".join(map(_titled, folded))))
    others = [f"Warning: {warning}" for warning in view.warnings[MAX_NOTES:]]
    notes = "\n".join(f"- {escape(note)}" for note in (*others, *view.notes))
    more = f"{plural(len(others), 'more warning')}. " if others else ""
    if notes and (view.figures or shown or folded):
        blocks.append(_fold(f"{more}What this rests on", notes))
    elif notes:
        blocks.append(notes)
    if view.track_record:
        blocks.append(escape(view.track_record))
    return "\n\n".join(blocks) + "\n"


def _tables(view: View) -> tuple[list[Table], list[Table]]:
    """The table in sight, if any, and the folded ones."""
    tables = [each for each in view.tables if each.rows]
    if view.changes:
        header = ["What changes", "How", "Effect"]
        if not any(change.effect for change in view.changes):
            header.pop()
        rows = [(each.name, each.what, each.effect)[: len(header)] for each in view.changes]
        if others := rows[OPEN_ROWS:]:
            tables.insert(
                0, Table(header, others, (0, 1, 2), plural(len(others), "smaller change"))
            )
        return [Table(header, rows[:OPEN_ROWS], (0, 1, 2))], tables
    if tables and (not view.figures or len(tables[0].rows) <= OPEN_ROWS):
        return tables[:1], tables[1:]
    return [], tables


def _titled(each: Table) -> str:
    return f"**{escape(each.title)}**\n\n{table(each)}" if each.title else table(each)


def _fold(summary: str, content: str) -> str:
    return f"<details>\n<summary>{summary}</summary>\n\n{content}\n\n</details>"


def table(table: Table) -> str:
    rule = ["---" if i in table.text_columns else "--:" for i in range(len(table.header))]
    header, *rows = ([escape(c) for c in row] for row in (table.header, *table.rows[:MAX_ROWS]))
    text = "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))
    left_out = len(table.rows) - MAX_ROWS
    return text + (f"\n\n{left_out:,} more rows are left out." if left_out > 0 else "")


def _figures(figures: list[Figure]) -> Table:
    if any(figure.before for figure in figures):
        rows = [(f.label, f.before, f.value, f.change, f.detail) for f in figures]
        return Table(("", "Before", "After", "Change", ""), rows, (0, 4))
    return Table(("", "", ""), [(f.label, f.value, f.detail) for f in figures], (0, 2))


def _mermaid(chart: BarChart) -> str:
    """A block that GitHub and GitLab draw inside a comment; nothing, if there is no bar."""
    bars = [(label, value) for label, value in chart.bars if math.isfinite(value)][:MAX_BARS]
    if not any(value for _, value in bars):
        return ""
    unit, size = _unit(chart, max(abs(value) for _, value in bars))
    lengths = [value / size for _, value in bars]
    show = money if chart.unit == "usd" else format_duration
    labels: list[str] = []
    for name, value in bars:
        label = f"{shortened(_label(name), MAX_LABEL, tail=12)}: {show(value)}"
        while label in labels:  # bars with one label would be drawn on each other
            label += "\u2060"
        labels.append(label)
    categories = ", ".join(f'"{label}"' for label in labels)
    lines = [
        "---",
        "config:",
        f"  xyChart: {{width: 700, height: {145 + 36 * len(bars)}, titleFontSize: 16}}",
        f'  themeVariables: {{xyChart: {{plotColorPalette: "{BAR_COLOUR}"}}}}',
        "---",
        "xychart-beta horizontal",
        f'  title "{shortened(_label(chart.title), 80)}"',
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


def _label(text: str) -> str:
    return " ".join(_NOT_A_LABEL.sub(" ", display(one_line(text))).split()) or "…"


def _number(value: float) -> str:
    return f"{value:.4f}".rstrip("0").rstrip(".")
