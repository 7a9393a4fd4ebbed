"""A result's charts, fitted to the page."""

from collections.abc import Callable

import streamlit as st

from explorer.render.result import Result, specs_of
from explorer.render.style import Spec, parts_of
from explorer.ui import controls

_PICK = {"name": "bar", "select": {"type": "point", "fields": ["name"]}}
_ON_A_PHONE = "isDefined(width) && windowSize()[0] < 700"  # naming `width` follows a resize


def show(result: Result, on_bar: Callable[[str], object] | None = None) -> None:
    """`on_bar` is given the `name` of a bar that is clicked in the first chart."""
    specs = list(map(_for_app, specs_of(result)))
    columns = st.columns((3, 2)) if len(specs) == 2 else [st.container() for _ in specs]
    for column, spec in zip(columns, specs, strict=True):
        if on_bar and spec is specs[0]:
            clicks = controls.clicks("bars", "bar", lambda bar: on_bar(bar["name"]))
            column.vega_lite_chart(spec=_clickable(spec), width="stretch", **clicks)
        else:
            column.vega_lite_chart(spec=spec, width="stretch")


def _clickable(spec: Spec) -> Spec:
    if "layer" in spec:
        return {**spec, "layer": [_clickable(spec["layer"][0]), *spec["layer"][1:]]}
    return {**spec, "params": [_PICK], "mark": {**spec["mark"], "cursor": "pointer"}}


def _for_app(spec: Spec) -> Spec:
    datasets = spec.pop("datasets", {})
    for part in parts_of(spec):
        # Streamlit sends named datasets through pandas and Arrow; small ones are quicker inline.
        if part.get("data", {}).get("name") in datasets:
            part["data"] = {"values": datasets[part["data"]["name"]]}
        axis = part.get("encoding", {}).get("y", {}).get("axis") or {}
        if "labelLimit" in axis:  # on a phone, names get a third of the width
            axis["labelLimit"] = {"expr": f"{_ON_A_PHONE} ? 125 : {axis['labelLimit']}"}
        if part.get("legend"):
            _fit_legend(part)
    if not spec.keys() & {"vconcat", "hconcat", "facet"}:
        # A height that counts the plot alone, as it does on the card.
        spec["autosize"] = {"type": "fit-x", "contains": "padding", "resize": True}
    spec["padding"] = {"left": 8, "right": 4, "top": 2, "bottom": 8}  # or long labels lose a letter
    spec["config"] = {"title": {"limit": {"expr": "containerSize()[0] - 16"}}}
    spec["usermeta"] = {"embedOptions": {"actions": False}}
    return spec


def _fit_legend(channel: Spec) -> None:
    """Give it the columns that fit its plot."""
    legend, names = channel["legend"], (channel.get("scale") or {}).get("domain")
    limit = legend.get("labelLimit", 220)
    room = 24 + min(limit, 7.5 * max(len(str(name)) for name in names) if names else limit)
    legend["columns"] = {"expr": f"max(1, floor(width / {room}))"}
    legend["labelLimit"] = {"expr": f"min({limit}, max(60, width - 24))"}
