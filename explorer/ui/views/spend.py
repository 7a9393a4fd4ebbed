"""Where machine time and money go, and what got slower."""

import streamlit as st

from explorer.ui import controls, pickers, spend, visit

page = visit.view().pages.spend
top, row = st.container(), controls.row()
pipeline = pickers.pipeline(top, row, step=page.step)
if page.step:
    spend.one_step(top, row, pipeline)
else:
    spend.overview(top, row, pipeline)
    st.divider()
    spend.regressions(pipeline)
