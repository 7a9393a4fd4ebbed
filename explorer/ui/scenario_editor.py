"""The controls that change the open scenario. A field's name is its key in a `[[change]]`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from explorer.core.bundled import DATA
from explorer.core.changes import (
    MAX_WORKERS,
    OCCASIONS,
    SPLITTERS,
    TRIGGERS,
    Change,
    Gate,
    Merge,
    Retirement,
    StepChange,
)
from explorer.core.errors import ExplorerError
from explorer.core.files import decode
from explorer.core.names import MAX_SHARDS
from explorer.core.scenario import Scenario, parse
from explorer.questions.whatif import WhatIf
from explorer.render import effects
from explorer.render.markdown import escape
from explorer.render.words import money, plural
from explorer.ui import basket, controls, pickers, stores, visit, widgets
from explorer.ui.forms import Form, Said

MOST_CHIPS = 8
MOST_SUGGESTIONS = 3
WIDE = 527  # three fields
BORDERED = WIDE + 32
NOWHERE, NOTHING = "Nowhere: its steps stop running", "Nothing: it starts at once"


def popovers(pipeline: str, peaks: dict[str, int]) -> None:
    space, queues = stores.space(), pickers.queues(first=peaks)
    with_jobs = space.step_index().steps(pipeline, with_jobs=True)
    ranked = [step for step in pickers.steps(pipeline) if step in with_jobs]
    steps = list(dict.fromkeys([*ranked, *with_jobs]))
    with controls.row():
        with _popover("Change a step", "call_split"):
            _step_form(steps, queues)
        with _popover("When it runs", "filter_alt"):
            _when_form(steps)
        with _popover("Add or merge steps", "merge"):
            _new_step_forms(steps, queues)
        with _popover("Queues and traffic", "dns"):
            _queue_forms(queues, peaks)
        with _popover("TOML", "code"):
            toml_form()
        if space.is_synthetic(pipeline):
            with _popover("Examples", "lightbulb"):
                _examples()


def _popover(label: str, icon: str) -> Any:
    return st.popover(label, icon=f":material/{icon}:", key=label)


def chips(scenario: Scenario) -> None:
    """A button for each entry, which takes it out."""

    def take_out(less: Said) -> None:
        basket.put(scenario.replace(**less))

    size = basket.size_of(scenario)
    box = st.expander(plural(size, "change")) if size > MOST_CHIPS else st.container()
    with box.container(horizontal=True, gap="small"):
        for index, (label, less) in enumerate(_entries(scenario)):
            controls.chip(label, f"out-{index}-{label}", take_out, less)
        clear = visit.action(basket.put, basket.cleared(scenario))
        st.button("Clear all", type="tertiary", on_click=clear)


def suggest(today: WhatIf) -> None:
    """Changes to start from: more shards for the steps that most hold the build up."""
    history, offered = today.forecast.history, []
    for step, _ in today.forecast.before.critical().most_common():
        runs = max(history.today.runs[step], key=len)
        if any(phase.role == "splits" for phase in history.reshaper.prediction(runs).phases):
            is_alone = len({each.queue for each in history.today.runs[step]}) == 1
            queue, shards = None if is_alone else runs.queue, min(runs.shards + 2, MAX_SHARDS)
            offered.append({"step": step, "from_queue": queue, "shards": shards})
    if not offered:
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        st.caption("Try one:", width="content")
        for entry in offered[:MOST_SUGGESTIONS]:
            label, _ = next(_entries(Scenario().change(**entry)))
            add = visit.action(_add, entry)
            st.button(escape(label), icon=":material/add:", on_click=add)


def _add(said: Said, *scope: str) -> None:
    """One `[[change]]`, of which `scope` only says what it is about."""
    if not said.keys() - {*scope, "on"}:
        raise ExplorerError("Say what changes: fill in at least one field.")
    basket.add(partial(_changed, **said))


def _step_box(form: Form, label: str, steps: list[str], **more: Any) -> None:
    model = stores.space().model(visit.view().pipeline)

    def words(step: str) -> str:
        if step not in model.profiles:
            return step
        today = model.today(step)
        return f"{step} · {plural(today.shards, 'shard')} on {today.queue}"

    label += ", or a pattern such as test (macos-*, *)"
    more |= {"format_func": words, "accept_new_options": True, "width": WIDE}
    form.choice("step", label, steps, **more)


def _step_form(steps: list[str], queues: list[str]) -> None:
    def submit(said: Said) -> None:
        if "takes" in said:
            said.setdefault("phase", "setup")
        elif "phase" in said:
            raise ExplorerError("Say how long the phase would take.")
        if "needs" in said:
            said["needs"] = [step for step in said["needs"] if step != NOTHING]
        _add(said, "step", "from_queue")

    form = Form("step-form", width=WIDE, border=False)
    _step_box(form, "Step", steps, index=0)
    form.whole("shards", "Shards", MAX_SHARDS)
    form.choice("splitter", "Splitter", SPLITTERS, placeholder="The best")
    form.whole("workers", "Workers", MAX_WORKERS)
    form.text("phase", "Phase to cache", placeholder="setup")
    form.minutes("takes", "It would take")
    form.text("build_once", "Phase to build once", placeholder="such as compile")
    form.choice("queue", "Move to", queues)
    form.minutes("timeout", "Timeout")
    form.whole("max_parallel", "Most jobs at once", 10_000, least=0, help="0 lifts the cap.")
    form.several("needs", "It waits for", [NOTHING, *steps], width=WIDE)
    form.lines("drop_tests", "Drop tests, files or folders", placeholder="", width=WIDE)
    form.choice("from_queue", "Only where it is on", queues, placeholder="Any queue")
    form.choice("on", "Only for", TRIGGERS, placeholder="Any trigger")
    form.tick("remove", "Remove the step")
    form.submit_button("Change the step", submit)


def _when_form(steps: list[str]) -> None:
    form = Form("when-form", width=WIDE, border=False)
    _step_box(form, "For one step", steps, placeholder="The whole pipeline")
    form.switch("cancel_superseded", "Cancel superseded builds")
    form.switch("skip_duplicates", "Skip duplicate pushes", help="Of a pull request's commit.")
    form.switch("skip_drafts", "Skip drafts")
    form.lines("paths", "Run only for these paths", placeholder="web/**", width=255)
    form.lines("paths_ignore", "Ignore these paths", placeholder="docs/**", width=255)
    form.several("only_on", "Run only on", OCCASIONS, width=WIDE)
    form.submit_button("Change when it runs", lambda said: _add(said, "step"))


def _new_step_forms(steps: list[str], queues: list[str]) -> None:
    def submit(said: Said) -> None:
        if "add" not in said:
            raise ExplorerError("Give the new step a name.")
        _add(said)

    form = Form("new-step-form", "", 255, width=BORDERED)
    form.text("add", "Its name")
    form.choice("like", "It takes as long as", steps, placeholder="The nearest cell of its matrix")
    form.choice("queue", "It runs on", queues, placeholder="The same")
    form.choice("on", "It is only for", TRIGGERS, placeholder="Any trigger")
    form.submit_button("Add the step", submit)

    form = Form("merge-form", "", 255, width=BORDERED)
    form.several("merge", "Steps to run in one job", steps, placeholder="Two or more")
    form.text("into", "That job's name")
    form.submit_button("Merge the steps", _add)


def _queue_forms(queues: list[str], peaks: dict[str, int]) -> None:
    book = stores.space().prices()

    def words(queue: str) -> str:
        rate = book.of(queue).usd_per_hour
        price = "unpriced" if rate is None else f"{money(rate)} an hour"
        peak = f" · up to {peaks[queue]} at once" if peaks.get(queue) else ""
        return f"{queue} · {price}{peak}"

    def edit(said: Said, scenario: Scenario) -> Scenario:
        if len(said) == 1:
            raise ExplorerError("Say what becomes of the queue: fill in at least one field.")
        if target := said.get("move_to"):
            move_to = None if target == NOWHERE else target
            scenario = _changed(scenario, retire_queue=said["queue"], move_to=move_to)
        if "agents" in said:
            scenario = scenario.agents(said["queue"], said["agents"])
        return scenario.price(said["queue"], said["price"]) if "price" in said else scenario

    form = Form("queue-form", width=BORDERED)
    form.choice("queue", "Queue", queues, index=0, format_func=words, width=WIDE)
    form.whole("agents", "Agents", 10_000)
    form.decimal("price", "Dollars an hour")
    form.choice("move_to", "Retire it, and move to", [*queues, NOWHERE], placeholder="Keep it")
    form.submit_button("Change the queue", lambda said: basket.add(partial(edit, said)))

    form = Form("traffic-form", "such as 2", width=BORDERED)
    form.decimal("traffic", "Times today's builds")
    form.submit_button("Change the traffic", lambda said: basket.add(lambda s: s.replace(**said)))


def toml_form() -> None:
    scenarios, slot = visit.view().scenarios, basket.open_slot()

    def load(content: bytes, name: str) -> None:
        loaded = parse(decode(content), name)
        if not basket.size_of(loaded):
            raise ExplorerError(f"{name}: it has no [[change]], limit or price.")
        basket.take(basket.located(loaded))

    def apply(text: str) -> None:
        scenarios[slot] = text  # as it is, so that a mistake can be mended

    text = scenarios.get(slot, "")
    controls.text_form("The scenario as TOML", text, "Apply", apply, height=240)
    saved = text if basket.size() is None else basket.read().toml()
    widgets.download("Save scenario.toml", saved, "scenario.toml")
    controls.toml_file("Load a file, beside your own scenarios", load)


def _examples() -> None:
    for path in sorted((DATA / "scenarios").glob("*.toml")):
        example = Scenario.load(path)
        take = visit.action(basket.take, example)
        st.button(escape(example.title or path.stem), type="tertiary", on_click=take)


def _entries(scenario: Scenario) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each limit, price and change in words, with the fields of the scenario less it."""
    limits, prices, changes = scenario.agent_limits, scenario.queue_prices, scenario.changes
    for queue, count in limits.items():
        yield f"{queue}: {plural(count, 'agent')}", {"agent_limits": _without(limits, queue)}
    for queue, rate in prices.items():
        yield f"{queue}: {money(rate)} an hour", {"queue_prices": _without(prices, queue)}
    if scenario.traffic is not None:
        yield f"{scenario.traffic:g} times the builds", {"traffic": None}
    for index, change in enumerate(changes):
        others = changes[:index] + changes[index + 1 :]
        yield f"{effects.name_of(change)}: {effects.said(change)}", {"changes": others}


def _without(by_queue: Mapping[str, Any], queue: str) -> dict[str, Any]:
    return {name: value for name, value in by_queue.items() if name != queue}


def _changed(scenario: Scenario, **entry: Any) -> Scenario:
    """With one more `[[change]]`, which overrules what it contradicts, and keeps the rest."""
    changes, limits = list(scenario.changes), scenario.agent_limits
    for new in Scenario(source="The change").change(**entry).changes:
        if isinstance(new, Retirement):
            limits = _without(limits, new.queue)
        same = [index for index, old in enumerate(changes) if _subject(old) == _subject(new)]
        for index in reversed(same):
            new = _on_top(changes.pop(index), new)
        changes.insert(min(same, default=len(changes)), new)
    return scenario.replace(changes=tuple(changes), agent_limits=limits)


def _subject(change: Change) -> tuple[object, ...]:
    if isinstance(change, Retirement):
        return Retirement, change.queue, change.on
    if isinstance(change, Merge):
        return Merge, change.into, change.on
    return type(change), change.step, getattr(change, "from_queue", None), change.on


def _on_top(old: Any, new: Change) -> Change:
    """Both have the same subject."""
    if isinstance(new, Gate):
        return replace(old, **new.settings())
    if not isinstance(new, StepChange) or old.remove or new.remove or new.add:
        return new
    if new.queue and new.queue != old.queue:
        old = replace(old, speed=None)  # it was the other queue's
    retimed, reassigned = dict(new.phase_times), {*new.repeats, *new.splits}
    return replace(
        old,
        phase_times=tuple(each for each in old.phase_times if each[0] not in retimed),
        repeats=tuple(name for name in old.repeats if name not in reassigned),
        splits=tuple(name for name in old.splits if name not in reassigned),
    ).then(new)
