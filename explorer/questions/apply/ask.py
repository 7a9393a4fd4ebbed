"""What edit makes this scenario real?"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from explorer.core.bundled import DATA
from explorer.core.errors import ExplorerError
from explorer.core.names import display
from explorer.core.scenario import Scenario
from explorer.definitions import definition as defined
from explorer.definitions.patching import files
from explorer.definitions.patching.patched import ByHand, Patched
from explorer.definitions.runner_calls import text_of
from explorer.model.forecast.forecast import Forecast
from explorer.providers.reading import read
from explorer.questions.apply import caveats
from explorer.questions.apply.wanted import Wanted
from explorer.questions.definitions import with_history
from explorer.questions.diff.ask import compared
from explorer.questions.diff.rows import Diff
from explorer.questions.options import (
    Devices,
    File,
    Option,
    Pipeline,
    Repository,
    ScenarioFile,
    question,
)
from explorer.questions.workspace import Workspace
from explorer.render import forecasts
from explorer.render.result import Result
from explorer.render.rows import About, Row
from explorer.render.view import Table
from explorer.render.words import command, listed, plural, quoted, shortened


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
    scenario: ScenarioFile,
    definition: Annotated[
        File, Option("A repository, its CI folder, one YAML file, or a git REV.")
    ],
    *,
    write: Annotated[bool, Option("Edit the files, all or none.")] = False,
    pipeline: Pipeline = None,
    devices: Devices = None,
    repository: Repository = ".",
) -> Result[Applied]:
    """Print a scenario as a patch of the pipeline's definition, or make the edit."""
    if not isinstance(scenario, Scenario):
        scenario = Scenario.load(scenario)
    scenario = scenario.replace(pipeline=pipeline or scenario.pipeline)
    original = read(definition, devices, repository)
    stored = _stored(space, scenario, pipeline)
    patched = _patched(space, scenario, original, stored)
    changes = files.changes_of(patched)
    # Before any file is written, since the original's are read as they are needed.
    diff, found = _forecast(space, patched, stored) if changes else (None, None)
    warnings = list(caveats.warnings(space, scenario, patched, diff, found))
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
    effect = f" With it, {forecasts.subject(found)} {forecasts.effect(found)}." if found else ""
    return Result(
        _headline(data) + effect,
        data,
        subject=f"{original.name} · patch",
        tables=_tables(data, patched.by_hand),
        diff=data.patch,
        warnings=warnings,
        pipelines=[found.history.pipeline] if found else [],
        notes=[
            f"{quoted(dict.fromkeys(names), 3)}: {note}." for note, names in patched.notes.items()
        ],
        output=None if write else data.patch,
        next_command=command("diff", "HEAD", str(definition)) if write and changes else "",
    )


def has_patch(space: Workspace, scenario: Scenario, definition: defined.Definition) -> bool:
    """Whether `apply` writes all of the scenario, though it may ask for a plugin or the like."""
    try:
        patched = _patched(space, scenario, definition, _stored(space, scenario, None))
    except ExplorerError:  # it names what the definition lacks
        return False
    return bool(patched.done) and all(each.patched for each in patched.by_hand)


def _patched(
    space: Workspace, scenario: Scenario, definition: defined.Definition, pipeline: str | None
) -> Patched:
    _, records = with_history(space, [definition], pipeline)
    patched = Patched(definition, (records and records.default_branch) or _origins_head(definition))
    Wanted(space, scenario, patched, records).make()
    return patched


def _forecast(
    space: Workspace, patched: Patched, pipeline: str | None
) -> tuple[Diff, Forecast | None]:
    """What `diff` will say of the patch, and the forecast of the pipeline that changes most."""
    result, priced = compared(space, patched.original, patched.definition, pipeline)
    return result.data, next(iter(priced.forecasts.values())) if priced else None


def _stored(space: Workspace, scenario: Scenario, pipeline: str | None) -> str | None:
    """A scenario may name a workflow that the store does not have."""
    return scenario.pipeline if scenario.pipeline in space.pipeline_names() else pipeline


def _origins_head(definition: defined.Definition) -> str | None:
    """The default branch, as a clone has noted it."""
    head = text_of(definition.tree, ".git/refs/remotes/origin/HEAD")
    return head.strip().partition("/origin/")[2] or None


def _tables(data: Applied, by_hand: Sequence[ByHand]) -> list[Table]:
    def left(each: ByHand) -> tuple[str, str, str]:
        start = "Also" if each.patched else "Not patched"
        place = f" (line {each.line})" if each.line and not each.patched else ""
        snippet = f" `{' '.join(each.snippet.split())}`" if each.snippet else ""
        return (
            shortened(display(each.step), 80),
            each.change,
            f"{start}{place}: {each.reason}.{snippet}",
        )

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


def _own_path(definition: defined.Definition, change: files.FileChange) -> Path:
    if change.path is None or change.path.is_relative_to(DATA.resolve() / "pipelines"):
        raise ExplorerError(
            f"{definition.name} is no folder of yours, so it cannot be written to. Name the "
            "repository's folder, or leave out --write."
        )
    return change.path
