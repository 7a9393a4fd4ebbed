"""The sections of the Data page that add builds to the store, and take them out."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from explorer.api import Explorer
from explorer.core.errors import ExplorerError
from explorer.questions.data import add_uploads, can_undo, upload_hint
from explorer.questions.sync import PartlySyncedError, offered_in_app
from explorer.render.markdown import escape
from explorer.render.result import Result
from explorer.ui import basket, controls, pickers, prices, stores, visit, widgets

_FIELDS = ("pipeline", "step", "queue", "build", "default_branch")
_DATE_ORDERS = {"day-first": "Day first", "month-first": "Month first"}
_EXTRAS = {"junit": "Fetch JUnit reports too", "logs": "Read job logs too (a request for each job)"}


def upload() -> None:
    space = stores.own()
    _confirmation()
    form = visit.key("upload")  # renewed by a good import, so a refused one keeps its fields
    label = "Saved builds, jobs as a table, test reports or prices"
    uploads = st.file_uploader(label, accept_multiple_files=True, key=f"{form}-files")
    st.caption(escape(upload_hint()))
    usual: dict[str, Any] = {"placeholder": "As the file says", "width": 165}
    given: dict[str, Any] = {}
    with controls.row():
        for name in _FIELDS:
            label = name.replace("_", " ").capitalize()
            given[name] = st.text_input(label, key=f"{form}-{name}", **usual).strip() or None
        words = _DATE_ORDERS.__getitem__
        order = st.selectbox("Date order", _DATE_ORDERS, None, words, f"{form}-dates", **usual)
    with st.container(horizontal=True):
        is_clicked = st.button("Import", type="primary", disabled=not uploads)
        _undo_button()
    st.caption(escape(f"Goes into {space.name}. For large or many files, use ci-explorer import."))
    if not (is_clicked and uploads):
        return
    books = [each for each in uploads if each.name.lower().endswith(".toml")]
    with st.spinner("Importing"):
        for book in books:
            prices.load(book.getvalue(), book.name)
        if files := [(each.name, each.getbuffer()) for each in uploads if each not in books]:
            result = add_uploads(space, files, order, **given)
            _report(result, result.pipelines)
        visit.renew("upload")
    _rerun()


def sync() -> None:
    """A visitor gives no address, so a token goes only where the app's owner pointed it."""
    space, offered = stores.own(), offered_in_app()
    keys = {service.name: key for key, service in offered.items()}
    key = keys[controls.Controls(st.container()).segments("service", "Service", list(keys))]
    service = offered[key]
    with st.form("sync"):
        left, right = st.columns([2, 1])
        target = left.text_input(service.holds.capitalize(), placeholder=service.target)
        since = right.text_input("Since", "30d", help="A date, or an age such as 30d")
        extras = {name: st.checkbox(_EXTRAS[name]) for name in _EXTRAS if name in service.options}
        submitted = st.form_submit_button("Sync", type="primary")
    token = f"No token is set: start the app with {service.token_variables[0]}."
    if variable := service.token_variable():
        token = f"Uses the token in {variable}."
    hosted = f"For a self-hosted instance, start it with {service.url_variable}."
    st.caption(escape(f"Goes into {space.name}. {token} {hosted}"))
    if not submitted:
        return
    line = st.empty()
    asked: dict[str, Any] = {"since": since.strip() or None, **extras}
    asked["progress"] = lambda text: line.caption(escape(text))
    with st.spinner("Syncing. If you leave this page, the next sync goes on from here."):
        try:
            result = Explorer(space).sync(key, target, **asked)
            _report(result, result.pipelines)
        except PartlySyncedError as error:  # the rest of the page must show what it did store
            visit.tell("error", str(error))
            _follow_store()
    _rerun()


def forget() -> None:
    space = stores.own()
    _confirmation()
    _undo_button()
    if not (pipelines := space.pipeline_names()):
        st.caption("There is nothing to forget.")
        return
    row = controls.row()
    pipeline = row.selectbox("Forget from pipeline", pipelines, width=200)
    labels = pickers.recent_builds(pipeline)
    builds = row.multiselect(
        "Builds",
        list(labels),
        format_func=lambda name: labels.get(name, name),
        placeholder="All: the whole pipeline",
        accept_new_options=True,
        select_all=False,
        filter_mode="contains",
        key=f"forget-{pipeline}",
        width=420,
    )

    def ask() -> None:
        visit.current().removal = Explorer(space).forget(pipeline=pipeline, build=builds or None)

    row.button("Forget…", icon=":material/delete:", on_click=visit.action(ask))


def _undo_button() -> None:
    def ask() -> None:
        visit.current().removal = Explorer(stores.own()).undo()

    if can_undo(stores.own()):
        st.button("Undo the last import…", icon=":material/undo:", on_click=visit.action(ask))


def _confirmation() -> None:
    """Say what will go. The store refuses if that is no longer what would."""
    here = visit.current()
    if (removal := here.removal) is None:
        return

    def confirm() -> None:
        if here.removal is not removal:
            raise ExplorerError("That has been answered already.")
        here.removal = None
        _report(removal.confirm())

    with st.container(border=True):
        widgets.lead(removal)
        widgets.overview(removal, "removal")
        widgets.details(removal)
        buttons = st.container(horizontal=True)
        buttons.button("Yes, do it", type="primary", on_click=visit.action(confirm))
        buttons.button("Cancel", on_click=visit.action(setattr, here, "removal", None))


def _report(result: Result, written: Sequence[str] = ()) -> None:
    """What a write did. It is green only if there is nothing to warn of."""
    visit.tell("info" if result.warnings else "success", " ".join([result.headline, *result.notes]))
    for warning in result.warnings:
        visit.tell("warning", warning)
    _follow_store(written)


def _follow_store(written: Sequence[str] = ()) -> None:
    """Go to the pipelines that were written, and leave what was taken out."""
    view, known = visit.view(), pickers.pipelines()
    offered = [name for name in known if name in written] or known
    if view.pipeline not in offered:
        basket.switch_pipeline(offered[0] if offered else "")
    view.pages.build.reset()
    view.pages.failures.reset("build")


def _rerun() -> None:
    """Draw the page again, from the state in hand."""
    visit.current().has_acted = True
    st.rerun()
