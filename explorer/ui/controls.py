"""Widgets that show a value of the view state, and write to it and nothing else."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import partial
from typing import Any, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from explorer.core.names import MAX_SHARDS
from explorer.render.markdown import escape
from explorer.render.words import shortened
from explorer.ui import typed, visit
from explorer.ui.view_state import Choices

T = TypeVar("T")
Options = Sequence[T] | Mapping[T, str]  # a mapping gives each its words
Write = Callable[[Any], object]


def row() -> DeltaGenerator:
    """A row for a page's controls, which wraps on a narrow screen."""
    return st.container(horizontal=True, vertical_alignment="bottom", gap="small")


def lazy_popover(label: str, icon: str) -> Any:
    """Fill it only while it is `open`, which keeps every other click quick."""
    opened = visit.action(lambda: None)
    return st.popover(label, icon=f":material/{icon}:", key=label, on_change=opened)


def chip(label: str, key: str, take_out: Callable[..., object], *args: Any) -> None:
    act = visit.action(take_out, *args)
    st.button(escape(label), key, "Take this out", act, icon=":material/close:")


def showing(name: str, value: object, write: Write, words: str = "") -> dict[str, Any]:
    """The key and callback of a widget that must show `value`, which it is given as its default.

    Where Back or a button changed the value, the widget is replaced. Setting it would not do: the
    browser misses that in a closed popover, and later sends the old value as a change. The browser
    knows an option by its `words`, so the same goes for a value that is now worded otherwise.
    """
    worded = visit.current().worded
    old_value, old_words = worded.get(name, (value, words))
    is_reworded = old_value == value and old_words != words
    if is_reworded or st.session_state.get(visit.key(name), value) != value:
        visit.renew(name)
    worded[name] = value, words
    key = visit.key(name)
    return {"key": key, "on_change": visit.action(lambda: write(st.session_state[key]))}


def clicks(name: str, kind: str, act: Write) -> dict[str, Any]:
    """The key and callback of a chart or a table. `act` gets what is selected, which is let go."""
    key = visit.key(name)

    def clicked() -> None:
        if selected := st.session_state[key]["selection"].get(kind):
            visit.renew(name)
            act(selected[0])

    return {"key": key, "on_select": visit.action(clicked)}


def text_form(label: str, text: str, button: str, write: Write, **more: Any) -> None:
    """Many lines, which count only once the button is pressed."""
    bound = showing(label, text, write)
    with st.form(label, border=False):
        st.text_area(label, text, key=bound["key"], **more)
        st.form_submit_button(button, type="primary", on_click=bound["on_change"])


def toml_file(label: str, load: Callable[[bytes, str], object]) -> None:
    """`load` is given the content and the name of each file that is dropped."""
    key = visit.key(label)

    def dropped() -> None:
        if file := st.session_state[key]:
            visit.renew(label)
            load(file.getvalue(), file.name)

    st.file_uploader(label, "toml", key=key, max_upload_size=1, on_change=visit.action(dropped))


class Controls:
    """Draws in `box` the fields of one part of the state: by default, the open page's choices.

    Each method takes a field's name and its label, and gives the field's value.
    """

    def __init__(self, box: DeltaGenerator, part: Choices | None = None) -> None:
        self.box = box
        self._part = part or getattr(visit.view().pages, visit.current().page)

    def _held(self, name: str, label: str, fits: Callable[[Any], bool], usual: object) -> Any:
        """The field's value. One from a link, or from before the store changed, may not fit."""
        value = getattr(self._part, name)
        if value in (None, ""):
            value = usual
        elif not fits(value):
            given, value = shortened(str(value), 60), usual
            visit.tell("warning", f'{label} cannot be "{given}" here, so that is left out.')
        setattr(self._part, name, value)
        return value

    def _bound(
        self, name: str, shown: object, read: Write = lambda new: new, words: str = ""
    ) -> dict[str, Any]:
        widget = f"{type(self._part).__name__}-{name}"
        return showing(widget, shown, lambda new: setattr(self._part, name, read(new)), words)

    def _by_key(self, name: str, value: object, words: str = "") -> dict[str, Any]:
        """Only a box that starts empty can be cleared, so such a box gets its value by its key."""
        bound = self._bound(name, value, words=words)
        if bound["key"] not in st.session_state and value != self._part.default(name):
            st.session_state[bound["key"]] = value
        return bound

    def segments(self, name: str, label: str, options: Options[T], **more: Any) -> T:
        """One of a few, side by side."""
        value = self._held(name, label, options.__contains__, next(iter(options)))
        more |= {"required": True, "wrap": True, "format_func": partial(_words, options)}
        bound = self._bound(name, value, words=_words(options, value))
        self.box.segmented_control(label, list(options), default=value, **bound, **more)
        return value

    def pick(
        self, label: str, options: Options[str], chosen: str, write: Write, **more: Any
    ) -> None:
        """A box that is not tied to a field. It is empty while `chosen` is not among `options`."""
        names, words = list(options), partial(_words, options)
        index, value = (names.index(chosen), chosen) if chosen in names else (None, None)
        name = f"{visit.current().page}-{label}"
        bound = showing(name, value, lambda new: write(new or ""), words(chosen))
        self.box.selectbox(label, names, index, words, **bound, **more)

    def select(self, name: str, label: str, options: Sequence[str], **more: Any) -> str:
        value = self._held(name, label, options.__contains__, options[0])
        self.pick(label, options, value, partial(setattr, self._part, name), **more)
        return value

    def optional(self, name: str, label: str, options: Options[str], **more: Any) -> str | None:
        """One or none."""
        value = self._held(name, label, options.__contains__, None)
        bound = self._by_key(name, value, _words(options, value))
        self.box.selectbox(label, list(options), None, partial(_words, options), **bound, **more)
        return value

    def several(self, name: str, label: str, options: Sequence[str], **more: Any) -> list[str]:
        values = list(getattr(self._part, name))
        offered, bound = list(dict.fromkeys([*options, *values])), self._bound(name, values, tuple)
        self.box.multiselect(label, offered, values, select_all=False, **bound, **more)
        return values

    def text(self, name: str, label: str, **more: Any) -> str:
        value = getattr(self._part, name)
        self.box.text_input(label, value, **self._bound(name, value), **more)
        return value.strip()

    def minutes(self, name: str, label: str, **more: Any) -> None:
        """A duration. `typed.seconds` may refuse it, so read it once every control is drawn."""
        self.text(name, f"{label} (min)", help=typed.MINUTES, **more)

    def decimal(self, name: str, label: str, least: float, most: float, **more: Any) -> Any:
        """An empty box gives the field its default."""
        value = self._held(name, label, lambda n: least <= n <= most, self._part.default(name))
        shown = typed.as_text(value)
        bound = self._bound(name, shown, lambda text: typed.decimal(text, label, least, most))
        self.box.text_input(label, shown, **bound, **more)
        return value

    def whole(self, name: str, label: str, most: int, **more: Any) -> Any:
        """A whole number from 1. It can be left empty if the field's default is None."""
        usual = self._part.default(name)
        value = self._held(name, label, lambda n: 1 <= n <= most, usual)
        self.box.number_input(label, 1, most, usual, **self._by_key(name, value), **more)
        return value

    def slider(self, name: str, label: str, most: int, none: str, **more: Any) -> int | None:
        """From `none` through 1 to `most`."""
        value = self._held(name, label, lambda n: 1 <= n <= MAX_SHARDS, None)
        stops = [none, *map(str, sorted({*range(1, most + 1), value or 1}))]
        shown = str(value or none)
        bound = self._bound(name, shown, lambda stop: None if stop == none else int(stop))
        self.box.select_slider(label, stops, shown, **bound, **more)
        return value

    def toggle(self, name: str, label: str) -> bool:
        value = getattr(self._part, name)
        self.box.toggle(label, value, **self._bound(name, value))
        return value

    def day(self, name: str, label: str, **more: Any) -> date | None:
        value = getattr(self._part, name)
        offered = [date(2000, 1, 1), date(2100, 1, 1), *filter(None, [value])]
        more |= {"format": "YYYY-MM-DD", **self._by_key(name, value)}
        self.box.date_input(label, None, min(offered), max(offered), **more)
        return value


def _words(options: Options[T], option: T) -> str:
    return options.get(option, str(option)) if isinstance(options, Mapping) else str(option)
