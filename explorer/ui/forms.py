"""A form whose fields are emptied once it has done its work, and kept if that is refused."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from explorer.ui import controls, typed, visit

Said = dict[str, Any]  # the fields that were filled in, by name


class Form:
    """Each field takes its name and its label. Fields run on in a row that wraps."""

    def __init__(self, name: str, empty: str = "Unchanged", field: int = 165, **form: Any) -> None:
        """An empty field shows `empty`, and is `field` wide. The rest is for `st.form`."""
        self._name, self._key = name, visit.key(name)
        self._usual = {"placeholder": empty, "width": field}
        self._readers: dict[str, Callable[[Any], object]] = {}
        self.box = st.form(self._key, **form)
        with self.box:
            self._row = controls.row()

    def _field(self, name: str, more: Said, read: controls.Write = lambda value: value) -> Said:
        self._readers[name] = read
        return {"key": f"{self._key}-{name}", **self._usual, **more}

    def text(self, name: str, label: str, read: controls.Write = str.strip, **more: Any) -> None:
        self._row.text_input(label, **self._field(name, more, read))

    def decimal(self, name: str, label: str, least: float = 0, **more: Any) -> None:
        self.text(name, label, partial(typed.decimal, label=label, least=least), **more)

    def minutes(self, name: str, label: str) -> None:
        self.text(name, f"{label} (min)", partial(typed.seconds, label=label))

    def whole(self, name: str, label: str, most: int, least: int = 1, **more: Any) -> None:
        self._row.number_input(label, least, most, None, **self._field(name, more))

    def lines(self, name: str, label: str, **more: Any) -> None:
        read = partial(typed.words, between="\n")
        self._row.text_area(f"{label}, one a line", height=68, **self._field(name, more, read))

    def choice(self, name: str, label: str, options: Sequence[object], **more: Any) -> None:
        self._row.selectbox(label, options, **self._field(name, {"index": None, **more}))

    def several(self, name: str, label: str, options: Sequence[str], **more: Any) -> None:
        self._row.multiselect(label, options, select_all=False, **self._field(name, more))

    def switch(self, name: str, label: str, **more: Any) -> None:
        """Yes, no or unchanged."""
        self.choice(name, label, (True, False), format_func=("No", "Yes").__getitem__, **more)

    def tick(self, name: str, label: str) -> None:
        self._row.checkbox(label, key=self._field(name, {}, lambda on: on or None)["key"])

    def submit_button(self, label: str, work: Callable[[Said], object]) -> None:
        def submit() -> None:
            held = {
                n: read(st.session_state[f"{self._key}-{n}"]) for n, read in self._readers.items()
            }
            work({name: value for name, value in held.items() if value not in (None, "", [])})
            visit.renew(self._name)

        self.box.form_submit_button(label, type="primary", on_click=visit.action(submit))
