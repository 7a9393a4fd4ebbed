"""Charts that a slider redraws, as plain Vega-Lite.

Building an Altair chart takes longer than the whole prediction, and importing Altair would hold up
the app's first view. So each of these is a template that takes everything from named datasets and
parameters, and a slider only fills it in.
"""

from typing import Any

from explorer.core.durations import format_duration
from explorer.render import style

HEIGHT = 270

Spec = dict[str, Any]


def template(*layers: Spec) -> Spec:
    schema = "https://vega.github.io/schema/vega-lite/v6.json"
    return {"$schema": schema, "height": HEIGHT, "layer": list(layers)}


def layer(dataset: str, mark: Spec, **encoding: Any) -> Spec:
    return {"data": {"name": dataset}, "mark": mark, "encoding": encoding}


def nominal(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "nominal", **more}


def quantitative(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", **more}


def seconds(field: str, title: str, ticks_param: str) -> Spec:
    """A channel of durations, whose ticks are in the parameter `ticks_param`."""
    scale = {"domain": {"expr": f"extent({ticks_param})"}, "nice": False, "zero": False}
    axis = {"values": {"expr": ticks_param}, **style.DURATION_LABELS}
    return quantitative(field, title=title, scale=scale, axis=axis)


def filled(spec: Spec, data: dict[str, Any], **params: Any) -> Spec:
    values = [{"name": name, "value": value} for name, value in params.items()]
    return {**spec, "datasets": data, "params": values}


def budget_data(budget_seconds: float | None) -> list[dict[str, Any]]:
    if budget_seconds is None:
        return []
    return [{"wall": budget_seconds, "text": f"budget {format_duration(budget_seconds)}"}]


def budget_line(x: Spec) -> Spec:
    return layer("budget", {"type": "rule", "strokeDash": [5, 4], "color": style.RED}, x=x)


def budget_label(x: Spec) -> Spec:
    text = {"type": "text", "align": "left", "baseline": "bottom", "dx": 4, "fontSize": 11}
    return layer("budget", {**text, "color": style.RED}, x=x, y={"value": 12}, text=nominal("text"))
