"""A form whose fields are emptied once it has done its work, and kept if that is refused."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from explorer.ui import visit


class Form:
    def __init__(self, name: str) -> None:
        self._name, self._visit = name, visit.current()
        self.key = self._visit.key(name)

    def field(self, name: str) -> str:
        """The key for one of its widgets."""
        return f"{self.key}-{name}"

    def __getitem__(self, name: str) -> Any:
        return st.session_state.get(self.field(name))

    def submit_button(self, label: str, work: Callable[[], object]) -> None:
        def submit() -> None:
            work()
            self._visit.renew(self._name)

        st.form_submit_button(label, type="primary", on_click=visit.action(submit))
