"""A view as Markdown for a pull request."""

import re

from explorer.render.view import Figure, Table, View
from explorer.render.words import SYNTHETIC, one_line

MAX_ROWS = 60  # GitHub refuses a comment over 65,536 characters

_SPECIAL = re.compile(
    r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=^\d)[.)](?= )|:(?=//)|(?<=www)\."
)
# No backslash stops a mention or an emoji code; an invisible joiner does.
_LIVE = re.compile(r"(?<!\w)@(?=\w)|(?<!:):(?=[a-z][\w+/-]*:(?!:))")


def escape(text: str) -> str:
    """Text that stays text on GitHub and in Streamlit, also inside a table."""
    return _LIVE.sub("\\g<0>\u2060", _SPECIAL.sub(r"\\\g<0>", one_line(text)))


def render(view: View) -> str:
    blocks = [f"### {escape(view.headline)}"]
    if view.synthetic:
        blocks.append(f"_{SYNTHETIC}_")
    if view.figures:
        blocks.append(table(_figures(list(view.figures))))
    blocks += [f"> **Warning:** {escape(warning)}" for warning in view.warnings]
    for each in view.tables:
        if each.rows:
            if each.title:
                blocks.append(f"**{escape(each.title)}**")
            blocks.append(table(each))
    if view.notes:
        blocks.append("\n".join(f"- {escape(note)}" for note in view.notes))
    return "\n\n".join(blocks) + "\n"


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
