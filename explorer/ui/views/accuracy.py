"""The model's own record on this store."""

import streamlit as st

from explorer.render.result import Result
from explorer.ui import navigation, pickers, stores, visit, widgets

VIEWS = {"backtest": "Predicting the past", "records": "Recorded predictions"}

ci, page, head = stores.ci(), visit.view().pages.accuracy, widgets.Head()
pipeline = pickers.pipeline(head)
if not page.show and ci.verify(pipeline=pipeline).frame().height:
    page.show = "records"
result: Result
if head.segments("show", "Show", VIEWS) == "backtest":
    with st.spinner("Predicting the past, build by build"):
        result = ci.backtest(pipeline=pipeline)
else:
    result = ci.verify(pipeline=pipeline)
    names = result.frame()["name"].unique(maintain_order=True).to_list()
    if names or page.record:
        name = head.optional("record", "Record", names, placeholder="All", width=260)
        result = ci.verify(name) if name else result
head.answer(result, "accuracy")
navigation.link("shards", "Predict a change to a step")
