"""Choosing a pipeline, a step, a queue or a build. One that is gone gives way to the default."""

from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TYPE_CHECKING

import streamlit as st

from explorer import ExplorerError
from explorer.model.step.history import current_from
from explorer.questions.build import builds_named, latest_builds, search
from explorer.questions.predictors import timed_steps
from explorer.render.markdown import escape
from explorer.render.words import day, days, one_line, plural, shortened
from explorer.ui import basket, navigation, stores, visit
from explorer.ui.widgets import Head, NothingToShow

if TYPE_CHECKING:
    from explorer.store.build_search import Listed


def _give_way(why: str) -> None:
    visit.tell("warning", f"{why} This page shows its default instead.")


def pipelines() -> list[str]:
    """The busiest first."""
    space = stores.space()
    return list(dict.fromkeys([*space.main_pipelines(), *space.pipeline_names()]))


def require_builds(head: Head) -> None:
    if not pipelines():
        with head.top:
            st.subheader("This store has no builds yet.", anchor=False)
            if not stores.is_read_only():
                navigation.link("data", "Bring in your CI history")
            demo_button()
        raise NothingToShow


def demo_button() -> None:
    look = visit.action(setattr, visit.view(), "demo", True)
    st.button("Look at a synthetic demo", on_click=look)


def pipeline(head: Head, step: str = "", build: str = "") -> str:
    """The page's pipeline. A link that names none gets the one that has its `step` or `build`."""
    require_builds(head)
    view, known = visit.view(), pipelines()
    if view.pipeline and view.pipeline not in known:
        _give_way(f'No pipeline "{shortened(view.pipeline, 80)}" is in this store.')
        basket.switch_pipeline(known[0])
    view.pipeline = view.pipeline or likely_pipeline(step, build)
    if len(known) > 1:
        head.pick("Pipeline", known, view.pipeline, basket.switch_pipeline, width=160)
    return view.pipeline


def likely_pipeline(step: str = "", build: str = "") -> str:
    """The busiest pipeline that has the step or the build; if none does, the busiest."""
    space = stores.space()
    for name in space.main_pipelines() if step or build else ():
        with suppress(ExplorerError):
            if _step_named(name, step) if step else name in builds_named(space, build):
                return name
    return space.main_pipelines()[0]


def queues(first: Collection[str]) -> list[str]:
    """The queues that have run jobs or have a price, led by those in `first`."""
    known = {*stores.space().all_queues(), *stores.space().prices().queues}
    return sorted(known, key=lambda queue: (queue not in first, queue))


def known_queue(name: str) -> str | None:
    """As the store or the price book spells it."""
    with suppress(ExplorerError):
        return stores.space().queue(name.strip())
    return None


def steps(pipeline: str) -> list[str]:
    """Those that can be predicted. Priced ones that took the most time lately come first."""
    space = stores.space()

    def rank() -> list[str]:
        model, priced = space.model(pipeline), space.prices().is_priced
        lately = current_from(runs := space.history(pipeline).runs)
        recent: Counter[str] = Counter()
        for run in runs:
            recent[run.step] += round(run.wall_seconds) if run.position >= lately else 0
        profiles = [model.today(step) for step in model.profiles]
        profiles.sort(key=lambda p: (not recent[p.step], not priced(p.queue), -recent[p.step]))
        return list(dict.fromkeys([*(p.step for p in profiles), *timed_steps(space, pipeline)]))

    return space.remember(("predictable steps", pipeline), rank)


def _step_named(pipeline: str, wanted: str) -> str:
    if wanted in steps(pipeline):
        return wanted
    return stores.space().step_index().require(wanted, pipeline).step


def known_step(wanted: str) -> str:
    """As the store spells it today; nothing for a step that it does not have."""
    try:
        return wanted and _step_named(visit.view().pipeline, wanted)
    except ExplorerError as error:
        _give_way(str(error))
        return ""


def build(
    head: Head,
    wanted: str,
    choose: Callable[[str], object],
    usual: Callable[[], str] | None = None,
    label: str = "Build",
) -> str:
    """The build that `wanted` names. If none, the `usual` one, or else "Recent builds"."""
    space, pipeline = stores.space(), visit.view().pipeline
    found = builds_named(space, wanted).get(pipeline) if wanted else None
    matches, count = search(space, pipeline, wanted) if wanted and not found else ([], 0)
    if not (found or matches):
        if wanted:
            _give_way(_why_missing(pipeline, wanted))
        wanted = usual() if usual else ""
        choose(wanted)
        found = builds_named(space, wanted).get(pipeline)
    labels = {} if usual else {"": "Recent builds"}
    labels |= recent_builds(pipeline)
    if found:
        labels[found.name] = _build_label(found)

    def typed(text: str) -> None:
        """The box takes any text, such as the name of another pipeline's build."""
        named = list(builds_named(space, text).values())
        if len(named) == 1 and named[0].pipeline != pipeline:
            basket.switch_pipeline(named[0].pipeline)
            text = named[0].name
        choose(text)

    hint = "A number, branch, pull request, state or date"
    searching = {"accept_new_options": True, "filter_mode": "contains", "placeholder": hint}
    head.pick(label, labels, found.name if found else wanted, typed, width=400, **searching)
    if matches:
        for each in matches:
            pick = visit.action(choose, each.name)
            st.button(escape(_build_label(each)), type="tertiary", on_click=pick)
        latest = f" These are the latest {len(matches)}." if count > len(matches) else ""
        said = f'No build in this store is called "{shortened(wanted, 80)}". That text is found in'
        head.end(f"{said} {plural(count, 'build')}.{latest}")
    return found.name if found else ""


def recent_builds(pipeline: str) -> dict[str, str]:
    """Their labels, by name."""
    return {each.name: _build_label(each) for each in latest_builds(stores.space(), pipeline)}


def _build_label(build: "Listed") -> str:
    """`ci-57502 · failed · 12 Mar 2026 · PR #37 · fix-lora`."""
    when = day(build.created_at) if build.created_at else None
    request = f"PR #{build.pull_request}" if build.pull_request else None
    parts = (f"{build.pipeline}-{build.name}", build.state, when, request, build.branch)
    return one_line(" · ".join(filter(None, parts)))


def _why_missing(pipeline: str, wanted: str) -> str:
    space, shown = stores.space(), shortened(wanted, 80)
    if others := list(builds_named(space, wanted)):
        return f"Build {shown} is not a build of {pipeline}, but of {others[0]}."
    held = space.pipelines().filter(pipeline=pipeline).row(0, named=True)
    return (
        f"Build {shown} is not in this store: it has not been imported, or was forgotten. "
        f"The store has {plural(held['builds'], 'build')} of {pipeline}"
        f"{days(held['first_at'], held['last_at'])}."
    )
