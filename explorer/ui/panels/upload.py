"""Importing files from the browser."""

import tempfile
from pathlib import Path

import streamlit as st

from explorer.core.shapes import Defaults
from explorer.questions.importing.ask import add_files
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
        names = ("Pipeline", "Step", "Queue", "Build")
        given = [c.text_input(name).strip() for c, name in zip(st.columns(4), names, strict=True)]
        submitted = st.form_submit_button("Import", type="primary")
    st.caption(escape(f"Goes into {space.name}. For large or many files, use ci-explorer import."))
    if submitted and not uploads:
        st.info("Choose a file first.")
    elif submitted:
        with tempfile.TemporaryDirectory(prefix="ci-explorer-") as folder, st.spinner("Importing"):
            files = [(Path(folder, str(n)), upload.name) for n, upload in enumerate(uploads)]
            for (path, _), upload in zip(files, uploads, strict=True):
                path.write_bytes(upload.getbuffer())
            result = add_files(space, files, Defaults(*(text or None for text in given)))
        st.session_state["data-note"] = result.headline
        st.rerun()
