"""The parts that pages are made of."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from explorer.render.markdown import escape
from explorer.render.result import Result, specs_of, view_of
from explorer.render.view import Figure, Table
from explorer.render.words import SYNTHETIC, one_line
from explorer.ui import navigation, state

VISIBLE_ROWS = 16


def require_data() -> None:
    """On an empty store, say what to do and end the page."""
    if state.space().pipelines().is_empty():
        st.subheader("This store has no builds yet.", anchor=False)
        navigation.link("data", "Bring in your CI history")
        st.stop()


def control_row() -> DeltaGenerator:
    """A row for a page's controls, which wraps on a narrow screen."""
    return st.container(horizontal=True, vertical_alignment="bottom", gap="medium")


def pipeline(where: DeltaGenerator) -> str:
    """The pipeline that the page is about: a choice, where there are several."""
    require_data()
    names = state.space().main_pipelines()
    if len(names) == 1:
        return names[0]
    return str(
        where.selectbox(
            "Pipeline",
            names,
            key="pipeline",
            bind="query-params",
            persist_state="session",
            width=160,
        )
    )


def headline(result: Result, where: DeltaGenerator) -> None:
    """The answer in one sentence. Pages keep room for it above their controls."""
    view = view_of(result)
    where.subheader(escape(view.headline), anchor=False)
    if view.synthetic:
        where.caption(f":orange-badge[Synthetic demo] {SYNTHETIC.split(': ')[1].capitalize()}")


def answer(result: Result, name: str) -> None:
    """All of a result below its headline. `name` tells it from others on the page."""
    picture(result, name)
    for each in view_of(result).tables:
        table(each)
    notes(result)


def picture(result: Result, name: str) -> None:
    """What comes before a result's tables, for a page that has its own way with those."""
    view = view_of(result)
    figures(view.figures)
    for warning in view.warnings:
        st.warning(escape(warning), icon=":material/warning:")
    charts(specs_of(result))
    share(result, name)


def notes(result: Result) -> None:
    if lines := view_of(result).notes:
        st.caption("  \n".join(map(escape, lines)))


def figures(shown: Sequence[Figure]) -> None:
    across = len(shown) if len(shown) <= 5 else 3
    columns = [column for _ in shown[:: across or 1] for column in st.columns(across)]
    for column, figure in zip(columns, shown, strict=False):
        moved = figure.change[:1] in ("+", "−")
        column.metric(
            escape(figure.label),
            escape(figure.lead_in + figure.value),
            delta=figure.change.replace("−", "-") if moved else figure.change or None,
            delta_color={"+": "orange", "−": "blue"}.get(figure.change[:1], "off"),  # type: ignore[arg-type]
            delta_arrow="auto" if moved else "off",
            delta_description=escape(figure.detail) or None,
            border=True,
            height="stretch",
        )


def charts(specs: Sequence[dict[str, Any]]) -> None:
    columns = st.columns((3, 2)) if len(specs) == 2 else [st.container() for _ in specs]
    for column, spec in zip(columns, specs, strict=True):
        column.vega_lite_chart(spec=_for_app(spec), width="stretch")


def _for_app(spec: dict[str, Any]) -> dict[str, Any]:
    """Streamlit sends named datasets through pandas and Arrow; small ones are quicker inline."""
    datasets = spec.get("datasets", {})

    def inlined(part: Any) -> Any:
        if isinstance(part, list):
            return [inlined(each) for each in part]
        if not isinstance(part, dict):
            return part
        if part.keys() == {"name"} and part["name"] in datasets:
            return {"values": datasets[part["name"]]}
        return {k: inlined(v) if k in _NESTING else v for k, v in part.items() if k != "datasets"}

    # A height that counts the plot alone, as it does on the card.
    single = not spec.keys() & {"vconcat", "hconcat", "facet"}
    fit: dict[str, Any] = {"autosize": {"type": "fit-x", "contains": "padding"}} if single else {}
    fit["padding"] = {"left": 8, "right": 4, "top": 2, "bottom": 8}  # or long labels lose a letter
    return {**inlined(spec), **fit, "usermeta": {"embedOptions": {"actions": False}}}


_NESTING = ("data", "layer", "vconcat", "hconcat", "spec")


def share(result: Result, name: str) -> None:
    row = st.container(horizontal=True)
    row.download_button(
        "Download PNG",
        result.png,  # drawn only when asked for
        f"{name}.png",
        "image/png",
        key=f"png-{name}",
        on_click="ignore",
        icon=":material/download:",
        type="primary",
    )
    with row.popover("Copy Markdown", icon=":material/content_copy:", key=f"markdown-{name}"):
        st.code(result.markdown(), language=None, height=260)


def table(shown: Table) -> None:
    if not shown.rows:
        return
    if shown.title:
        st.markdown(f"**{escape(shown.title)}**")
    names = [f"c{index}" for index in range(len(shown.header))]
    columns = [list(map(one_line, cells)) for cells in zip(*shown.rows, strict=True)]
    settings = {
        name: st.column_config.TextColumn(
            title or " ", alignment="left" if index in shown.text_columns else "right"
        )
        for index, (name, title) in enumerate(zip(names, shown.header, strict=True))
    }
    height = 35 * (min(len(shown.rows), VISIBLE_ROWS) + 1) + 3
    # Any other way to an Arrow table, and any other kind of table, imports pandas, which is slow.
    rows = pl.DataFrame(dict(zip(names, columns, strict=True))).to_arrow()
    st.dataframe(rows, hide_index=True, column_config=settings, height=height)
