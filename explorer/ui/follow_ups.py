"""What can be done with a prediction: add it to the scenario, get its patch, or record it."""

from collections.abc import Callable

import streamlit as st

from explorer import ExplorerError, Scenario
from explorer.render.markdown import escape
from explorer.ui import basket, controls, definitions, stores, visit, widgets
from explorer.ui.forms import Form, Said


def add_to_scenario(edit: Callable[[Scenario], Scenario], *, replaces: bool = False) -> None:
    label = f"{'Replace in' if replaces else 'Add to'} scenario {basket.open_slot()}"
    add = visit.action(basket.add, edit)
    st.button(label, "add-to-scenario", on_click=add, icon=":material/playlist_add:")


def patch(scenario: Callable[[], Scenario]) -> None:
    """The edit of the pipeline's definition that a scenario comes to. The app never writes it."""
    if not (box := controls.lazy_popover("Patch", "difference")).open:
        return
    with box, widgets.section():
        wanted, definition = scenario(), definitions.of_history()
        if definition is None:
            st.markdown(
                "A patch needs the pipeline's definition. Start the app in its repository, or as "
                "`ci-explorer app --definition DIR`."
            )
            return
        result = stores.ci().apply(wanted, definition)
        widgets.lead(result)
        widgets.overview(result, "patch")
        if result.patch:
            widgets.download("Download the patch", result.patch.encode(), "ci.patch")
            st.caption("Then run `git apply ci.patch`.")
            st.code(result.patch, language="diff")
        for each in (each for each in result.by_hand if each["snippet"]):
            st.markdown(f"For {escape(each['step'])}:")
            st.code(each["snippet"], language=None)
        widgets.notes(result)


def record(ask: Callable[..., object]) -> None:
    """`ask` is the page's question, which takes `record` and `replace`."""

    def save(said: Said) -> None:
        if "record" not in said:
            raise ExplorerError("Give the prediction a name.")
        ask(**said)
        stores.tell_saved(f'Recorded "{said["record"]}"', stores.space())
        accuracy = visit.view().pages.accuracy
        accuracy.show, accuracy.record = "records", said["record"]

    if stores.is_read_only() or not (box := controls.lazy_popover("Record", "bookmark_add")).open:
        return
    with box:
        form = Form("record", "such as split-tests", 280, width=280, border=False)
        form.text("record", "Name of the prediction")
        form.tick("replace", "Replace one of that name")
        form.box.caption("Once builds with the change are in, Accuracy says whether it held.")
        form.submit_button("Record it", save)
