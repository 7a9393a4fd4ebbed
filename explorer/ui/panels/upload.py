"""Importing files from the browser."""

import streamlit as st

from explorer.questions.uploads import add_uploads
from explorer.render.markdown import escape
from explorer.ui import state


def show() -> None:
    space = state.own_space()
    with st.form("upload", clear_on_submit=True):
        uploads = st.file_uploader(
            "Saved builds, jobs as CSV, Parquet or JSON Lines, or test reports",
            accept_multiple_files=True,
        )
        st.caption("Where a file does not say:")
        names = ("pipeline", "step", "queue", "build")
        given = {
            name: column.text_input(name.capitalize()).strip() or None
            for column, name in zip(st.columns(4), names, strict=True)
        }
        submitted = st.form_submit_button("Import", type="primary")
    st.caption(escape(f"Goes into {space.name}. For large or many files, use ci-explorer import."))
    if submitted and not uploads:
        st.info("Choose a file first.")
    elif submitted:
        with st.spinner("Importing"):
            files = [(upload.name, upload.getbuffer()) for upload in uploads]
            result = add_uploads(space, files, **given)
        st.session_state["data-note"] = result.headline
        st.rerun()
