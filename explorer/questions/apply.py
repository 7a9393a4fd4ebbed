"""What edit makes this scenario real?"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from explorer.core.bundled import DATA
from explorer.core.changes import StepChange
from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.core.names import display
from explorer.core.scenario import Scenario
from explorer.definitions.definition import Definition
from explorer.definitions.patching import files
from explorer.definitions.patching.patched import ByHand, Patched
from explorer.definitions.runner_calls import text_of
from explorer.model.forecast.forecast import Forecast
from explorer.providers.reading import committed, read
from explorer.questions import options
from explorer.questions.definition_forecasts import of_edit
from explorer.questions.definitions import with_history
from explorer.questions.options import File, Option, question
from explorer.questions.under_definition import forecast_under
from explorer.questions.wanted_edits import Wanted
from explorer.questions.workspace import Workspace
from explorer.render import forecast_notes, forecasts
from explorer.render.result import Result
from explorer.render.rows import About, Row
from explorer.render.view import Table
from explorer.render.words import command, flags, listed, plural, quoted, shortened

TOLERANCE = 0.01  # of a figure, within which two forecasts count as one

# GitHub's larger runners have whatever label their owner gives them.
_EXAMPLE_LABEL = re.compile(r"(ubuntu|windows)-.*\d+-cores?")


class Made(Row):
    step: str
    change: str
    file: str


class Applied(Row):
    patch: Annotated[str, About("A unified diff for `git apply`; blank if no file changes.")]
    changes: Annotated[list[Made], About("The edits in the patch.")]
    by_hand: Annotated[
        list[dict[str, Any]],
        About(
            "What is left: `step`, `change`, `reason`, `file`, `line`, a `snippet` such as a "
            "command to run, and `patched`, which is true if the change itself is in the patch."
        ),
    ]
    files: list[str]
    written: bool
    before: Annotated[forecasts.Side | None, About("As in `diff`; null without a history.")]
    after: forecasts.Side | None
    difference: forecasts.Difference | None


@question("ship", card=False)
def apply(
    space: Workspace,
    scenario: options.ScenarioFile,
    definition: options.DefinitionArgument,
    *,
    write: Annotated[bool, Option("Edit the files, all or none.")] = False,
    pipeline: options.Pipeline = None,
    devices: options.Devices = None,
    repository: options.Repository = ".",
) -> Result[Applied]:
    """Print a scenario as a patch of the pipeline's definition, or make the edit."""
    if not isinstance(scenario, Scenario):
        scenario = Scenario.load(scenario)
    scenario = scenario.replace(pipeline=pipeline or scenario.pipeline)
    original = read(definition, devices, repository)
    stored = _stored(space, scenario) or pipeline
    patched = _patched(space, scenario, original, stored)
    changes = files.changes_of(patched)
    # Before any file is written, since the original's are read as they are needed.
    every = _forecasts(space, patched, stored, repository) if changes else []
    found, warnings = next(iter(every), None), list(_example_labels(space, patched))
    warnings += [words for each in every for words in forecast_notes.overruns(each)]
    if found and all(each.patched for each in patched.by_hand):
        warnings += _unlike_whatif(space, scenario, original, found)
    if write:
        files.write({_own_path(original, change): change for change in changes})
    data = Applied(
        patch=files.unified(changes),
        changes=[
            Made(step=name, change=edit.words, file=edit.steps[0].file)
            for edit in patched.done
            for name in edit.names
        ],
        by_hand=[asdict(each) for each in patched.by_hand],
        files=[change.name for change in changes],
        written=write,
        before=forecasts.side(found.before) if found else None,
        after=forecasts.side(found.after) if found else None,
        difference=forecasts.difference(found) if found else None,
    )
    late = forecast_notes.but_late(*every)
    effect = (
        f" With it, {forecasts.subject(found)} {forecasts.effect(found)}{late}." if found else ""
    )
    options_given = {"pipeline": pipeline, "devices": devices}
    return Result(
        _headline(data) + effect,
        data,
        subject=f"{original.name} · patch",
        tables=_tables(data, patched.by_hand),
        diff=data.patch,
        warnings=warnings,
        pipelines=[found.history.pipeline] if found else [],
        notes=[
            *(
                f"{quoted(dict.fromkeys(names), 3)}: {note}."
                for note, names in patched.notes.items()
            ),
            *(forecast_notes.left_out(found.history) if found else ()),
        ],
        output=None if write else data.patch,
        next_command=_diff_command(definition, **options_given) if write and changes else "",
    )


def has_patch(space: Workspace, scenario: Scenario, definition: Definition) -> bool:
    """Whether `apply` writes all of the scenario, though it may ask for a plugin or the like."""
    try:
        patched = _patched(space, scenario, definition, _stored(space, scenario))
    except ExplorerError:  # it names what the definition lacks
        return False
    return bool(patched.done) and all(each.patched for each in patched.by_hand)


def _patched(
    space: Workspace, scenario: Scenario, definition: Definition, pipeline: str | None
) -> Patched:
    _, records = with_history(space, [definition], pipeline)
    head = text_of(definition.tree, ".git/refs/remotes/origin/HEAD")  # as a clone has noted it
    branch = (records and records.default_branch) or head.strip().partition("/origin/")[2]
    patched = Patched(definition, branch or None)
    Wanted(space, scenario, patched, records).make()
    return patched


def _forecasts(
    space: Workspace, patched: Patched, pipeline: str | None, repository: File
) -> list[Forecast]:
    """Those of `diff`, with the pipeline that changes most first."""
    sides, records = with_history(space, [patched.original, patched.definition], pipeline)
    if not records:
        return []
    _, priced = of_edit(space, sides, records, None, repository)
    return list(priced.forecasts.values())


def _diff_command(definition: File, **given: object) -> str:
    """From the last commit to the files as they are now; blank if they are in no commit."""
    if not (found := committed(definition)):
        return ""
    revision, repository = found
    return command("diff", revision, definition, *flags(repository=repository, **given))


def _stored(space: Workspace, scenario: Scenario) -> str | None:
    """A scenario may name a workflow that the store does not have."""
    return scenario.pipeline if scenario.pipeline in space.pipeline_names() else None


def _example_labels(space: Workspace, patched: Patched) -> Iterator[str]:
    for queue in dict.fromkeys(edit.queue for edit in patched.done):
        if _EXAMPLE_LABEL.fullmatch(queue) and queue not in space.queues():
            yield (
                f'"{queue}" is only an example label. Create a larger runner of that name in your '
                "organisation's settings first, or its jobs will wait for ever."
            )


def _unlike_whatif(
    space: Workspace, scenario: Scenario, original: Definition, found: Forecast
) -> Iterator[str]:
    pipeline = found.history.pipeline
    try:
        asked = forecast_under(space, scenario.replace(pipeline=pipeline), original)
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


def _tables(data: Applied, by_hand: Sequence[ByHand]) -> list[Table]:
    def left(each: ByHand) -> tuple[str, str, str]:
        start = "Also" if each.patched else "Not patched"
        place = f" (line {each.line})" if each.line and not each.patched else ""
        snippet = f" `{' '.join(each.snippet.split())}`" if each.snippet else ""
        why = f"{start}{place}: {each.reason}.{snippet}"
        return shortened(display(each.step), 80), each.change, why

    made = [(display(each.step), each.change) for each in data.changes]
    return [
        Table(("By hand", "Change", "Why"), list(map(left, by_hand)), (0, 1, 2)),
        Table(("In the patch", "Change"), made, (0, 1)),
    ]


def _headline(data: Applied) -> str:
    left = f"{plural(len(data.by_hand), 'thing')} to do by hand"
    if not data.files and data.by_hand:
        return f"Nothing can be patched safely, which leaves {left}."
    if not data.files:
        return "Nothing to patch: the definition is already as the scenario says."
    where = plural(len(data.files), "file") if len(data.files) > 2 else listed(data.files, 2)
    changes = plural(len(data.changes), "change")
    start = f"Wrote {changes} to" if data.written else f"The patch makes {changes} in"
    return f"{start} {where}, with {left}." if data.by_hand else f"{start} {where}."


def _own_path(definition: Definition, change: files.FileChange) -> Path:
    if change.path is None or change.path.is_relative_to(DATA.resolve() / "pipelines"):
        raise ExplorerError(
            f"{definition.name} is no folder of yours, so it cannot be written to. Name the "
            "repository's folder, or leave out --write."
        )
    return change.path
