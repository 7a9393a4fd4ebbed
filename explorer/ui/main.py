"""The app's frame: its pages, and what they all show."""

import streamlit as st

from explorer import ExplorerError
from explorer.render.markdown import escape
from explorer.ui import navigation

_ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16" fill="#0072B2">
<path d="M1 2h14v3H1zM1 6.5h8v3H1zM1 11h5v3H1z"/></svg>"""
_CSS = """<style>
[data-testid="stMainBlockContainer"] { padding-top: 4.5rem; max-width: 84rem; }
[data-testid="stMetricValue"] { font-size: clamp(1.15rem, 2vw, 1.6rem); }
[data-testid="stMetric"] div:has(> [data-testid="stMetricDelta"]) { flex-wrap: wrap; }
/* On a phone, labels would leave a chart no room, so it scrolls sideways instead. */
@media (max-width: 700px) {
  [data-testid="stElementContainer"]:has(.stVegaLiteChart) { overflow: auto hidden; }
  [data-testid="stFullScreenFrame"]:has(.stVegaLiteChart) { min-width: 560px; }
  [data-testid="stHorizontalBlock"] { gap: 0.75rem; }
  h3 { font-size: 1.25rem !important; }
}
</style>"""


def run() -> None:
    st.set_page_config(page_icon=_ICON, layout="wide")
    st.html(_CSS)
    page = st.navigation(navigation.pages(), position="top")
    st.set_page_config(page_title=f"{page.title} · CI Explorer")
    try:
        page.run()
    except ExplorerError as error:
        st.error(escape(str(error)))


if __name__ == "__main__":
    run()
