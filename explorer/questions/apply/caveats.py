"""What could still go wrong with a patch that is proved."""

import math
import re
from collections.abc import Iterator

from explorer.core.changes import StepChange
from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.core.scenario import Scenario
from explorer.definitions.patching.patched import Patched
from explorer.model.forecast.forecast import Forecast
from explorer.questions.diff.rows import Diff
from explorer.questions.forecasts import defined_by, forecast_of
from explorer.questions.workspace import Workspace
from explorer.render import forecasts

TOLERANCE = 0.01  # of a figure, within which two forecasts count as one

# GitHub's larger runners have whatever label their owner gives them.
_EXAMPLE_LABEL = re.compile(r"(ubuntu|windows)-.*\d+-cores?")


def warnings(
    space: Workspace,
    scenario: Scenario,
    patched: Patched,
    diff: Diff | None,
    found: Forecast | None,
) -> Iterator[str]:
    for queue in dict.fromkeys(edit.queue for edit in patched.done):
        if _EXAMPLE_LABEL.fullmatch(queue) and queue not in space.queues():
            yield (
                f'"{queue}" is only an example label. Create a larger runner of that name in your '
                "organisation's settings first, or its jobs will wait for ever."
            )
    for each in (each for each in diff.timeouts if each.is_expected) if diff else ():
        yield (
            f'"{each.key}" would take '
            f"{format_duration(each.wall_seconds)}, past its timeout of "
            f"{format_duration(each.timeout_seconds)}. Give it a `timeout` in the scenario."
        )
    if found and all(each.patched for each in patched.by_hand):
        yield from _unlike_whatif(space, scenario, patched, found)


def _unlike_whatif(
    space: Workspace, scenario: Scenario, patched: Patched, found: Forecast
) -> Iterator[str]:
    pipeline = found.history.pipeline
    try:
        defined = defined_by(space, pipeline, patched.original)
        asked = forecast_of(space, scenario.replace(pipeline=pipeline), defined)
    except ExplorerError:  # it names a step that has never run, and `whatif` says so
        return
    named = {(c.step, c.splitter) for c in scenario.changes if isinstance(c, StepChange)}
    for split in (c for c in found.scenario.changes if isinstance(c, StepChange) and c.splitter):
        assumed, written = (each.after.steps.get(split.step) for each in (asked, found))
        if assumed and written and (split.step, split.splitter) not in named:
            was, now = (format_duration(each.wall_seconds) for each in (assumed, written))
            if was != now:
                yield (
                    f'The patch splits "{split.step}" by the {split.splitter} splitter, so it '
                    f"takes {now}, not the {was} of whatif. Name that splitter in the scenario."
                )
    pairs = [(asked.after.cost_per_month_usd or 0, found.after.cost_per_month_usd or 0)]
    if forecasts.subject(asked) == forecasts.subject(found):  # else they time other builds
        pairs.append((asked.after.wall_seconds, found.after.wall_seconds))
        pairs.append((asked.after.machine.expected, found.after.machine.expected))
    if not all(math.isclose(one, other, rel_tol=TOLERANCE) for one, other in pairs):
        yield f"In whatif, {forecasts.subject(asked)} {forecasts.effect(asked)}."
