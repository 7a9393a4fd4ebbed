"""A chart that can stand inside another, as with Altair's `&` and `|`."""

import json
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from explorer.render.style import Chart

_TOP_LEVEL_ONLY = ("$schema", "config", "background", "padding", "autosize", "datasets")


def composable(chart: "Chart") -> "Chart":
    """With its named datasets and parameters written in where they are used.

    Those names are the same in every chart made from a template, so two would overwrite each other.
    """
    import altair as alt

    if all(chart._get(key) is alt.Undefined for key in _TOP_LEVEL_ONLY):
        return chart
    spec = chart.to_dict(validate=False)
    params = spec.pop("params", [])
    constants = {each["name"]: each["value"] for each in params if each.keys() == {"name", "value"}}
    own = {key: value for key, value in spec.items() if key not in _TOP_LEVEL_ONLY}
    if others := [each for each in params if each["name"] not in constants]:
        own["params"] = others
    inlined = _inlined(own, spec.get("datasets", {}), constants)
    # The constructor takes nested parts as they are, where `from_dict` would add a theme's config.
    if "layer" in inlined:
        inlined["layer"] = [_layer(each) for each in inlined["layer"]]
    return type(chart)(**inlined)


def _layer(spec: dict[str, Any]) -> "Chart":
    import altair as alt

    if "layer" in spec:
        return alt.LayerChart(**{**spec, "layer": [_layer(each) for each in spec["layer"]]})
    parts = {"encoding": alt.FacetedEncoding(**spec.get("encoding", {}))}
    if "data" in spec:
        return alt.Chart(**{**spec, **parts, "data": alt.InlineData(**spec["data"])})
    return alt.Chart(**{**spec, **parts})


def _inlined(part: Any, datasets: dict[str, Any], constants: dict[str, Any]) -> Any:
    if isinstance(part, list):
        return [_inlined(each, datasets, constants) for each in part]
    if not isinstance(part, dict):
        return part
    if part.keys() == {"name"} and part["name"] in datasets:
        return {"values": datasets[part["name"]]}
    if part.keys() == {"expr"}:
        if part["expr"] in constants:
            return constants[part["expr"]]
        return {"expr": _with_values(part["expr"], constants)}
    return {key: _inlined(value, datasets, constants) for key, value in part.items()}


def _with_values(expression: str, constants: dict[str, Any]) -> str:
    def value_of(name: re.Match[str]) -> str:
        return json.dumps(constants[name[0]]) if name[0] in constants else name[0]

    return re.sub(r"""(?<![\w.'"])\w+""", value_of, expression)
