"""A view state as a query string, and back.

The open page's fields go by their own names, defaults included: `/build?build=57502`. What was
chosen on another page has that page's name in front, as in `spend.by=queue`, and what was tried on
a step that is not open has the step's name behind, as in `setup@LoRA=4m`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.core.validation import validated
from explorer.render.words import shortened
from explorer.ui.view_state import SLOTS, StepOptions, ViewState, default

Query = dict[str, list[str]]


def encode(view: ViewState, page: str) -> Query:
    query = {"pipeline": [view.pipeline]} if view.pipeline else {}
    query |= {"demo": ["true"]} if view.demo else {}

    def add(part: object, prefix: str = "", suffix: str = "", *, is_open: bool = False) -> None:
        for name, value in vars(part).items():
            if value not in (None, "", ()) and (is_open or value != default(part, name)):
                query[prefix + name.replace("from_queue", "from") + suffix] = _texts(value)

    add(getattr(view.pages, page), is_open=True)
    for step, options in view.options.items():
        is_shown = page == "shards" and step == view.pages.shards.step
        add(options, suffix="" if is_shown else f"@{step}")
    for other, part in vars(view.pages).items():
        if other != page:
            add(part, prefix=f"{other}.")
    return query | {slot.lower(): [text] for slot, text in view.scenarios.items() if text.strip()}


def _texts(value: object) -> list[str]:
    if isinstance(value, tuple):
        return list(value)
    return [str(value).lower() if isinstance(value, bool) else str(value)]


def decode(query: Mapping[str, Sequence[str]], page: str) -> tuple[ViewState, list[str]]:
    """The state, and a message for each value that could not be read. Other names are ignored."""
    view, problems = ViewState(), []
    for key, texts in query.items():
        if key.upper() in SLOTS:
            view.scenarios[key.upper()] = texts[-1]
            continue
        part, name = _place(view, key, page, open_step=query.get("step", [""])[-1])
        if part and name in vars(part) and any(texts):
            try:
                setattr(part, name, _value(type(part).__annotations__[name], texts))
            except ExplorerError:
                given = shortened(texts[-1], 40)
                problems.append(f'The link gives {name} as "{given}", which is left out.')
    view.options = {step: each for step, each in view.options.items() if each != StepOptions()}
    if view.pages.scenario.show not in SLOTS:
        view.pages.scenario.show = SLOTS[0]
    return view, problems


def _place(view: ViewState, key: str, page: str, open_step: str) -> tuple[object, str]:
    """The part of the state that a name in the URL is for, if any, and its field there."""
    if key in ("pipeline", "demo"):
        return view, key
    path, at, step = key.partition("@")
    owner, _, name = path.rpartition(".")
    name = "from_queue" if name == "from" else name
    if at or (page == "shards" and not owner and hasattr(StepOptions, name)):
        return view.options.setdefault(step if at else open_step, StepOptions()), name
    return vars(view.pages).get(owner or page), name


def _value(kind: Any, texts: Sequence[str]) -> object:
    if kind == tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, texts)))
    return validated(kind, texts[-1], "The link")
