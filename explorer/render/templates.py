"""Charts that a slider redraws.

Building an Altair chart takes longer than the whole prediction. So each is built once, as a
template that takes everything from named datasets and parameters, and a slider only fills it in.
"""

from typing import Any

import altair as alt

from explorer.core.durations import format_duration
from explorer.render import style

HEIGHT = 270


def filled(template: dict[str, Any], data: dict[str, Any], **params: Any) -> dict[str, Any]:
    values = [{"name": name, "value": value} for name, value in params.items()]
    return {**template, "datasets": data, "params": values}


def on_ticks(param: str) -> dict[str, Any]:
    """The scale and axis of a channel of seconds whose ticks are in the parameter `param`."""
    scale = alt.Scale(domain=alt.ExprRef(f"extent({param})"), nice=False, zero=False)
    return {"scale": scale, "axis": style.duration_axis(alt.ExprRef(param))}


def budget_data(seconds: float | None) -> list[dict[str, Any]]:
    return (
        [] if seconds is None else [{"wall": seconds, "text": f"budget {format_duration(seconds)}"}]
    )


def budget_layers(x: alt.X) -> list[alt.Chart]:
    budget = alt.Chart(alt.NamedData("budget")).encode(x)
    text = budget.mark_text(align="left", baseline="bottom", dx=4, fontSize=11, color=style.RED)
    return [
        budget.mark_rule(strokeDash=[5, 4], color=style.RED),
        text.encode(y=alt.value(12), text="text:N"),
    ]
