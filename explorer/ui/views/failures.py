"""Whose failure it is, and what failures cost."""

from functools import partial

import streamlit as st

from explorer.core.groups import grouped
from explorer.questions.triage.ask import Verdict, usual_build
from explorer.questions.triage.evidence import title
from explorer.render.markdown import escape
from explorer.render.style import label
from explorer.render.view import Table
from explorer.ui import navigation, pickers, stores, tables, visit, widgets

QUESTIONS = TRIAGE, TEST, WASTE = "My PR or main?", "One test", "Waste"
LINKED_STEPS = 3
WASTE_ROWS = 1_000  # the table scrolls
MOST_CARDS = 30
MOST_LISTED_TESTS = 20
COLOURS = {
    "new": "red",
    "unknown": "violet",
    "broken_on_main": "blue",
    "flaky": "orange",
    "infrastructure": "gray",
}


def badge(verdict: str) -> str:
    return f":{COLOURS[verdict]}-badge[{title(verdict)}]"


def card(job: Verdict, *tests: Verdict) -> None:
    """A table would cut off the evidence."""
    box = st.container(border=True, gap="xsmall")
    about = f"{job.queue}, soft fail" if job.soft_failed else job.queue
    name = escape(label(job.job, most=200))
    box.markdown(f"{badge(job.verdict)} **{name}** &nbsp; :gray[{escape(about)}]")
    box.markdown(escape(job.evidence))
    if len(tests) == 1:
        box.caption(f"{escape(str(tests[0].test))}  \n{escape(tests[0].message or '')}")
    elif tests:
        with box.expander(f"{len(tests):,} failed tests"):
            for test in tests[:MOST_LISTED_TESTS]:
                st.markdown(f"{badge(test.verdict)} {escape(str(test.test))}")
                st.caption(f"{escape(test.message or '')}  \n{escape(test.evidence)}")
            rest = [(title(each.verdict), str(each.test), each.evidence) for each in tests]
            tables.show(Table(("Verdict", "Test", "Evidence"), rest[MOST_LISTED_TESTS:], (0, 1, 2)))


ci, page, head = stores.ci(), visit.view().pages.failures, widgets.Head()
pipeline = pickers.pipeline(head, build=page.build)
question = head.segments("question", "Question", QUESTIONS)
if question == TRIAGE:
    usual = partial(usual_build, stores.space(), pipeline)
    page.build = pickers.build(head, page.build, partial(setattr, page, "build"), usual)
    triage = ci.triage(page.build, pipeline=pipeline)
    head.headline(triage)
    widgets.picture(triage, "triage")
    by_job = grouped(((row.step, row.queue, row.shard), row) for row in triage.failures)
    for rows in list(by_job.values())[:MOST_CARDS]:
        card(*rows)
    jobs = triage.view.tables[0]
    tables.show(Table(jobs.header, jobs.rows[MOST_CARDS:], jobs.text_columns, "More jobs"))
    widgets.notes(triage)
    navigation.build_link(page.build, f"The timeline of build {page.build}")
elif question == TEST:
    if not (test := head.text("test", "Test", placeholder="Its name, or a part", width=400)):
        head.end("Name a test, to see whether it is broken or flaky on the default branch.")
    head.answer(ci.triage(pipeline=pipeline, test=test), "test")
else:
    days = head.segments("days", "Days", [7, 30, 90])
    waste = ci.waste(pipeline=pipeline, days=days, top=WASTE_ROWS)
    head.answer(waste, "waste")
    with st.container(horizontal=True):
        for step in waste.frame().filter(kind="setup")["step"][:LINKED_STEPS]:
            navigation.step_link(step, "Fewer shards")
        navigation.link("spend", "All spend")
