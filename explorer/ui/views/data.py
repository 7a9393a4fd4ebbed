"""What the store holds, and the ways to ask it, add to it and take from it."""

from functools import partial

import streamlit as st

from explorer.questions.data import visitors_sql
from explorer.render.markdown import escape
from explorer.render.result import spreadsheet
from explorer.render.view import Table
from explorer.render.words import days, plural
from explorer.ui import importing, navigation, pickers, prices, stores, tables, visit, widgets
from explorer.ui.controls import Controls, text_form

EXAMPLE = """SELECT queue, count(*) AS jobs, round(median(wait_seconds)) AS median_wait_seconds
FROM jobs GROUP BY queue ORDER BY jobs DESC"""

space, view = stores.space(), visit.view()


def sql() -> None:
    query, label = view.pages.data.q or EXAMPLE, "One SELECT over builds, jobs, steps and tests"
    text_form(label, query, "Run", partial(setattr, view.pages.data, "q"))
    if space.pipeline_names():
        result = space.answer(visitors_sql, query)
        st.caption(escape(result.headline))
        st.dataframe(result.frame(), hide_index=True, placeholder="")
        widgets.download("Download CSV", lambda: spreadsheet(result.frame()), "query.csv")


pipelines = space.pipelines()
builds = plural(sum(pipelines["builds"]), "build")
if pipelines.is_empty():
    st.subheader("This store has no builds yet: upload files, or sync from your CI.", anchor=False)
    pickers.demo_button()
elif all(pipelines["synthetic"]):
    st.subheader(f"You are looking at a synthetic demo of {builds}.", anchor=False)
else:
    st.subheader(f"The store holds {builds} of {plural(len(pipelines), 'pipeline')}.", anchor=False)
    if view.pipeline:
        navigation.link("spend", f"See where the time of {view.pipeline} goes")

rows = [
    (row["pipeline"], f"{row['builds']:,}", days(row["first_at"], row["last_at"]).lstrip(", "))
    for row in pipelines.iter_rows(named=True)
]
tables.show(Table(("Pipeline", "Builds", "Dates"), rows, (0, 2)))

writing = {"Upload": importing.upload, "Sync": importing.sync, "Undo and forget": importing.forget}
reading = {prices.TAB: prices.show, "SQL": sql}
shown = reading if stores.is_read_only() else writing | reading
tab = Controls(st.container()).segments("tab", "Section", [*shown], label_visibility="collapsed")
shown[tab]()
