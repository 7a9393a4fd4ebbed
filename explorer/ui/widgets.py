"""The parts that show an answer."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from mimetypes import guess_type
from typing import Any, NoReturn
from urllib.parse import quote

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from explorer import ExplorerError
from explorer.render.markdown import escape
from explorer.render.marks import channels_of
from explorer.render.result import Result, specs_of
from explorer.render.style import Chart, Spec, labels, text_width
from explorer.render.view import MAX_NOTES, Figure
from explorer.render.words import plural
from explorer.ui import controls, tables, wording
from explorer.ui.visit import Tone

_ICONS = {"success": "check_circle", "info": "info", "warning": "warning", "error": "error"}

_PICK = {"name": "bar", "select": {"type": "point", "fields": ["name"]}}
_LEGEND_LETTERS = 36
_ON_A_PHONE = "isDefined(width) && windowSize()[0] < 700"  # naming `width` follows a resize


class NothingToShow(Exception):
    """Ends a page that has said why. Unlike `st.stop`, it lets the frame finish."""


class Head(controls.Controls):
    """What a page starts with: room for its headline, above a row of controls for its choices."""

    def __init__(self) -> None:
        self.top = st.container()
        super().__init__(controls.row())

    def end(self, sentence: str) -> NoReturn:
        """End the page, with this for its headline."""
        self.top.subheader(wording.shown(sentence), anchor=False)
        raise NothingToShow

    def headline(self, result: Result) -> None:
        with self.top:
            headline(result)

    def answer(self, result: Result, name: str) -> DeltaGenerator:
        """All of a result. Gives the row of its buttons, to add more to."""
        self.headline(result)
        buttons = picture(result, name)
        details(result)
        return buttons


def message(tone: Tone, text: str) -> None:
    getattr(st, tone)(wording.shown(text), icon=f":material/{_ICONS[tone]}:")


@contextmanager
def section() -> Iterator[None]:
    """A part of a page whose mistake leaves the rest standing."""
    try:
        yield
    except ExplorerError as error:
        message("error", str(error))


def headline(result: Result) -> None:
    """The answer in one sentence."""
    st.subheader(wording.shown(result.headline), anchor=False)
    if result.synthetic:
        st.caption(":orange-badge[Synthetic demo] Generated, not measured.")


def lead(result: Result) -> None:
    """The headline of an answer that is not the page's main one."""
    st.markdown(f"**{wording.shown(result.headline)}**")


def picture(
    result: Result, name: str, on_bar: Callable[[str], object] | None = None
) -> DeltaGenerator:
    """What comes before a result's tables. `name` tells it from others on the page."""
    overview(result, name)
    charts(result, on_bar)
    return share(result, name)


def overview(result: Result, name: str) -> None:
    if result.figures:
        _figures(result.figures, name)
    for warning in result.warnings[:MAX_NOTES]:
        message("warning", warning)
    if others := result.warnings[MAX_NOTES:]:
        folded = st.expander(plural(len(others), "more warning"))
        folded.markdown("\n\n".join(map(wording.shown, others)))


def details(result: Result) -> None:
    for each in result.view.tables:
        tables.show(each)
    notes(result)


def notes(result: Result) -> None:
    if lines := [line for line in (result.track_record, *result.notes) if line]:
        st.caption("  \n".join(map(wording.shown, lines)))


def _figures(shown: Sequence[Figure], name: str) -> None:
    tiles = st.container(key=f"figures-{name}")
    for figure in shown:
        moved = figure.change[:1] in ("+", "−")
        lead_in = "" if figure.change == "no change" else figure.lead_in
        tiles.metric(
            escape(figure.label),
            escape(f"{_unbroken(lead_in.rstrip())} {_unbroken(figure.value)}".lstrip()),
            delta=figure.change.replace("−", "-") if moved else str(figure.change) or None,
            delta_color={"+": "orange", "−": "blue"}.get(figure.change[:1], "off"),  # type: ignore[arg-type]
            delta_arrow="auto" if moved else "off",
            delta_description=escape(figure.detail) or None,
            border=True,
            height="stretch",
        )


def _unbroken(figure: str) -> str:
    """A narrow tile breaks its line after the arrow, and not inside a short figure."""
    return figure.replace(" ", "\xa0") if len(figure) <= 14 else figure


def download(label: str, content: Any, file: str, **more: Any) -> None:
    more |= {"on_click": "ignore", "icon": ":material/download:", "key": f"download-{file}"}
    st.download_button(label, content, file, guess_type(file)[0], **more)


def share(result: Result, name: str) -> DeltaGenerator:
    buttons = st.container(horizontal=True, vertical_alignment="center")
    with buttons:
        # The card is drawn only when it is asked for.
        download("Download PNG", result.png, f"{name}.png", type="primary")
        # Only a click that the browser handles itself may write to the clipboard: see app.js.
        data = f'data-name="{quote(name)}" data-copy="{quote(result.markdown())}"'
        st.html(f'<button class="copy" {data}>Copy Markdown</button>', width="content")
    return buttons


def charts(result: Result, on_bar: Callable[[str], object] | None = None) -> None:
    """`on_bar` is given the `name` of a bar that is clicked in the first chart."""
    specs = list(map(_for_app, specs_of(result)))
    columns = st.columns((3, 2)) if len(specs) == 2 else [st.container() for _ in specs]
    for column, spec in zip(columns, specs, strict=True):
        clicks = {}
        if on_bar and spec is specs[0]:
            clicks = controls.clicks("bars", "bar", lambda bar: on_bar(bar["name"]))
            spec["layer"][0]["params"], spec["layer"][0]["mark"]["cursor"] = [_PICK], "pointer"
        column.vega_lite_chart(spec=spec, width="stretch", **clicks)


def _for_app(spec: Chart) -> Chart:
    for name, channel in channels_of(spec):
        axis = channel.get("axis") or {}
        if name == "y" and "labelLimit" in axis:  # on a phone, names get a third of the width
            axis["labelLimit"] = {"expr": f"{_ON_A_PHONE} ? 125 : {axis['labelLimit']}"}
        if channel.get("legend") and channel["type"] == "nominal":
            _fit_legend(channel["legend"], channel["scale"]["domain"])
    # A height that counts the plot alone, as it does on the card.
    spec["autosize"] = {"type": "fit-x", "contains": "padding", "resize": True}
    spec["padding"] = {"left": 8, "right": 4, "top": 2, "bottom": 8}  # or long labels lose a letter
    spec["config"] = {"title": {"limit": {"expr": "containerSize()[0] - 16"}}}
    spec["usermeta"] = {"embedOptions": {"actions": False}}
    return spec


def _fit_legend(legend: Spec, names: Sequence[str]) -> None:
    """Give it one row if that fits its plot, or else the columns that do."""
    limit, names = legend["labelLimit"], labels(names, _LEGEND_LETTERS)
    legend["labelExpr"] = f"{json.dumps(names)}[datum.index]"  # Vega would cut off their ends
    widths = [min(limit, text_width(name, 14)) + 24 for name in names]
    legend["columns"] = {
        "expr": f"width > {sum(widths)} ? 0 : max(1, floor(width / {max(widths)}))"
    }
    legend["labelLimit"] = {"expr": f"min({limit}, max(60, width - 24))"}
