"""The model's own record on this store."""

import streamlit as st

from explorer.ui import navigation, state, widgets

top = st.container()
pipeline = widgets.pipeline(st.container(horizontal=True))
with st.spinner("Predicting the past, build by build"):
    result = state.ci().backtest(pipeline=pipeline)
widgets.headline(result, top)
widgets.answer(result, "accuracy")
navigation.link("shards", "Predict a change to a step", pipeline=pipeline)
