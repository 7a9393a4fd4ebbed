"""Edits to a Buildkite pipeline."""

import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from explorer.core.names import slug
from explorer.definitions.conditions import amended, conjuncts
from explorer.definitions.definition import DefinedStep
from explorer.definitions.patching.cells import cell_named, new_values, values_of_only
from explorer.definitions.patching.draft import Draft, Patcher
from explorer.definitions.patching.edits import SECOND_STEP, SHARED, Key, UnsafeEditError
from explorer.definitions.patching.runner_flags import Commands, Numbering, Slot
from explorer.definitions.patching.yaml_data import (
    Entry,
    in_quotes,
    mappings,
    put,
    shared_start,
    styled,
)
from explorer.definitions.shell import calls
from explorer.definitions.yaml_models import as_list
from explorer.model.prices.hardware import of_queue
from explorer.providers.buildkite import behaviour
from explorer.providers.buildkite.behaviour import COUNT_VARIABLE
from explorer.providers.buildkite.fields import (
    AGENT_FIELDS,
    COMMAND_FIELDS,
    CONTAINER_PLUGINS,
    KEY_FIELDS,
    LABEL_FIELDS,
    OF_THE_BUILD,
    TIMEOUT_FIELDS,
    is_set,
    plugins_of,
)
from explorer.providers.buildkite.reader import SHARD_VARIABLE

NAME_FIELDS = ("key", "label", "name")  # a new field follows one of these

# Buildkite counts from 0, and $$ keeps the upload from substituting what only a job knows.
_NUMBERING = Numbering(
    lambda first: f"$$(({SHARD_VARIABLE} + 1))" if first else f"$${SHARD_VARIABLE}",
    f"$${COUNT_VARIABLE}",
    is_known_to_plugin=True,
)
_DEFAULT_BRANCH = "build.branch == pipeline.default_branch"
_NO_DRAFT = "build.pull_request.draft != true"
_ONLY_ON = {
    "pull_request": "build.pull_request.id != null",
    "default_branch": f'{_DEFAULT_BRANCH} && build.source != "schedule"',
    "nightly": 'build.source == "schedule"',
    "merge_queue": "build.merge_queue.base_branch != null",
}
_UNLESS = {
    "pull_request": "build.pull_request.id == null",
    "default_branch": f'{_DEFAULT_BRANCH.replace("==", "!=")} || build.source == "schedule"',
    "push": f'build.source != "webhook" || {_ONLY_ON["pull_request"]} || {_ONLY_ON["merge_queue"]}',
    **dict.fromkeys(("schedule", "nightly"), 'build.source != "schedule"'),
    **dict.fromkeys(("merge_queue", "merge_group"), "build.merge_queue.base_branch == null"),
}
_NOT_IN_YAML: dict[Key | None, str] = {
    "cancel_superseded": 'it is "Cancel Intermediate Builds" in the pipeline\'s settings',
    "skip_duplicates": "it is set with the pipeline's repository settings, not in its YAML",
    "build_once": "its YAML does not say which commands a phase of the log is",
}


def _patch(draft: Draft) -> None:
    match draft.edit.key:
        case key if key in _NOT_IN_YAML:
            raise UnsafeEditError(_NOT_IN_YAML[key])
        case "add" if draft.step.matrix_key:
            _add_cells(draft)
        case "add":
            add_copies(draft, draft.entry)
        case "remove" if draft.other_cells:
            _remove_cells(draft)
        case "merge":
            _merge(draft)
        case _:
            for each in draft.by_entry():
                if each.other_cells:
                    raise UnsafeEditError(SHARED)
                patch_step(each, each.entry)


PATCHER = Patcher(lambda _: [_patch], behaviour.of_step)


def patch_step(draft: Draft, entry: dict[str, Any]) -> None:
    edit = draft.edit
    match edit.key:
        case "shards":
            _set_shards(draft, entry)
        case "workers":
            _commands(draft, entry).set_workers()
        case "timeout":
            put(entry, _field(entry, TIMEOUT_FIELDS), edit.minutes, NAME_FIELDS)
        case "queue" if not edit.on:
            _set_queue(entry, edit.queue.replace("$", "$$"))
        case "remove":
            _remove(draft)
        case "remove_on" if edit.on in _UNLESS:
            _set_condition(entry, _UNLESS[edit.on])
        case "needs":
            keys = [_key_of(draft, step) for step in edit.needs]
            put(entry, "depends_on", list(dict.fromkeys(keys)), NAME_FIELDS)
        case "max_parallel":
            _set_cap(draft, entry, edit.max_parallel)
        case "skip_drafts":
            _set_condition(entry, _NO_DRAFT if edit.skip_drafts else "", r"\.draft")
            draft.notes.append("have the pipeline build pull requests that become ready for review")
        case "only_on":
            lifted = "" if edit.pipeline else r"build\.(branch|source|pull_request\.id)"
            _set_condition(entry, " || ".join(_ONLY_ON[each] for each in edit.only_on), lifted)
            has_schedule = any("schedule" in text for text in draft.definition.texts.values())
            if "nightly" in edit.only_on and not has_schedule:
                draft.leave("add a nightly schedule in the pipeline's settings")
        case "paths" if not edit.on:
            _set_paths(entry, edit.paths)
        case _:
            raise UnsafeEditError(SECOND_STEP)


def _field(entry: dict[str, Any], spellings: Sequence[str]) -> str:
    return next((name for name in spellings if name in entry), spellings[0])


def _commands(draft: Draft, entry: dict[str, Any]) -> Commands:
    name, step = _field(entry, COMMAND_FIELDS), draft.step
    if not isinstance(entry.get(name), list):
        return Commands(draft, [Slot(entry, name, step.working_dir)] if entry.get(name) else [])
    texts = [each if isinstance(each, str) else "" for each in entry[name]]
    slots = [
        Slot(entry[name], index, step.working_dir if "cd " in texts[index] else found[0].folder)
        for index, found in enumerate(calls(tuple(texts), step.working_dir))
        if found
    ]
    return Commands(draft, slots)


def _set_shards(draft: Draft, entry: dict[str, Any]) -> None:
    step, commands, count = draft.step, _commands(draft, entry), draft.edit.shards
    if count == 1:
        _unsplit(step, entry, commands)
        return
    if step.matrix_key:
        raise UnsafeEditError("Buildkite allows no parallelism with a matrix")
    if not behaviour.of_step(step, draft.definition).splits_itself:
        tool = commands.new_tool()
        if tool and of_queue(step.queue).vendor == "windows":
            raise UnsafeEditError("it runs on Windows, whose shell reads variables otherwise")
        commands.split(tool, _NUMBERING)
    put(entry, "parallelism", count, NAME_FIELDS)
    if step.concurrency and step.concurrency < count:
        draft.notes.append(f"its concurrency lets only {step.concurrency} shards run at once")
    for name, settings in plugins_of(entry):
        is_container = name in CONTAINER_PLUGINS and isinstance(settings, dict)
        if is_container and step.shards == 1 and not is_set(settings.get("propagate-environment")):
            field = _field(settings, ("environment", "env"))
            given = as_list(settings.get(field))
            lacking = [each for each in (SHARD_VARIABLE, COUNT_VARIABLE) if each not in given]
            settings[field] = [*given, *lacking]


def _unsplit(step: DefinedStep, entry: dict[str, Any], commands: Commands) -> None:
    """Without `parallelism` a job lacks its number, so that stays if anything still reads it."""
    if step.shards == 1:
        return
    commands.unsplit()
    own = step.node.fields.get("parallelism")
    may_read = re.search(rf"{SHARD_VARIABLE}|%[Nnt]", str(entry)) or step.sharding.kind == "unknown"
    stays = may_read or not own or own.via or step.mirror_of
    put(entry, "parallelism", 1 if stays else None, NAME_FIELDS)


def _set_queue(entry: dict[str, Any], queue: str) -> None:
    name = _field(entry, AGENT_FIELDS)
    agents = entry.get(name) or ([] if name == "agent_query_rules" else {})
    if isinstance(agents, dict):
        agents["queue"] = queue
    else:
        rules, rule = as_list(agents), f"queue={queue}"
        new = [rule if re.match(r"\s*queue\s*=", each) else each for each in rules]
        new += [] if rule in new else [rule]
        agents = new[0] if isinstance(agents, str) and len(new) == 1 else new
    put(entry, name, agents, NAME_FIELDS)


def _set_cap(draft: Draft, entry: dict[str, Any], count: int) -> None:
    group = entry.get("concurrency_group")
    if group and OF_THE_BUILD not in group:
        raise UnsafeEditError("its concurrency group also holds back other builds")
    own = f"{slug(draft.step.matrix_key or draft.step.key)}/${{BUILDKITE_BUILD_ID}}"
    put(entry, "concurrency", count or None, ("parallelism", *NAME_FIELDS))
    put(entry, "concurrency_group", (group or own) if count else None, ["concurrency"])


def _set_condition(entry: dict[str, Any], condition: str, lifted: str = "") -> None:
    """Beside those that it has, less any that `lifted` finds."""
    if entry.get("branches") and condition:
        raise UnsafeEditError("it has `branches`, which Buildkite does not allow beside an `if`")
    if re.search(r"(^|\s)//", entry.get("if") or ""):
        raise UnsafeEditError("its `if` has comments, among which this must be added")
    put(entry, "if", amended(entry.get("if"), conjuncts(condition), lifted) or None, NAME_FIELDS)


def _set_paths(entry: dict[str, Any], patterns: Sequence[str]) -> None:
    wanted = [in_quotes(each, "double") for each in patterns if each[0] != "!"]
    unwanted = [in_quotes(each[1:], "double") for each in patterns if each[0] == "!"]
    value = {"include": wanted, "exclude": unwanted} if unwanted else wanted
    put(entry, "if_changed", value or None, NAME_FIELDS)


def _key_of(draft: Draft, step: DefinedStep) -> str:
    """One that has none is given the one that it goes by here."""
    entry = draft.documents.entry(step.node)
    name = _field(entry, KEY_FIELDS)
    put(entry, name, entry.get(name) or step.matrix_key or step.key, NAME_FIELDS)
    return str(entry[name])


def _list_with(draft: Draft, entry: Entry) -> tuple[list[Any], int]:
    """The list of steps that has the entry, and where."""
    top = draft.documents.top(entry.node.location.file)
    lists = (top, *(each.get("steps") for each in mappings(top)))
    for steps in (each for each in lists if isinstance(each, list)):
        for index, step in enumerate(steps):
            if step is entry:
                return steps, index
    raise UnsafeEditError("it is not written in a list of steps")


def delete(draft: Draft, entry: Entry) -> None:
    steps, index = _list_with(draft, entry)
    del steps[index]


def _remove(draft: Draft) -> None:
    """The steps that depend on it come to depend on what it did."""
    step, entry = draft.step, draft.entry
    steps, index = _list_with(draft, entry)
    dependents = _dependents(draft, step.matrix_key or step.key)
    # Buildkite refuses an empty list of steps, and a wait cannot be handed on through depends_on.
    if len(steps) == 1 or (dependents and step.waits):
        put(entry, "skip", True, NAME_FIELDS)
        return
    for each in dependents:
        _redirect(each, step.matrix_key or step.key, as_list(entry.get("depends_on")))
    del steps[index]


def _dependents(draft: Draft, key: str) -> list[dict[str, Any]]:
    tops = [draft.documents.top(file) for file in draft.definition.texts]
    return [each for each in mappings(tops) if key in map(_key_in, as_list(each.get("depends_on")))]


def _key_in(dependency: Any) -> Any:
    return dependency.get("step") if isinstance(dependency, dict) else dependency


def _redirect(entry: dict[str, Any], key: str, instead: Sequence[Any]) -> None:
    old = entry["depends_on"]
    kept = [each for each in as_list(old) if _key_in(each) != key]
    kept += [each for each in instead if _key_in(each) not in map(_key_in, kept)]
    is_single = len(kept) == 1 and isinstance(old, str) and isinstance(kept[0], str)
    entry["depends_on"] = kept[0] if is_single else kept


def _merge(draft: Draft) -> None:
    """Their commands one after another, with those that they all start with only once."""
    entries = [each.entry for each in draft.by_entry()]
    first, name, commands = entries[0], draft.edit.merge, list[Any]()
    if any(step.matrix_key or step.shards > 1 for step in draft.steps):
        raise UnsafeEditError("one of them runs as several jobs")
    for entry in entries:
        if re.search(r"\b(cd|export|exit|source|set) ", " ".join(commands)):
            raise UnsafeEditError("their commands would share a shell, which one of them changes")
        own = as_list(entry.pop(_field(entry, COMMAND_FIELDS), None))
        commands += own[shared_start(commands, own) :]
    for key in (step.key for step in draft.steps):
        for dependent in _dependents(draft, key):
            _redirect(dependent, key, [] if any(dependent is e for e in entries) else [slug(name)])
    first[_field(first, LABEL_FIELDS)] = name
    put(first, _field(first, KEY_FIELDS), slug(name), NAME_FIELDS)
    for field in ("depends_on", "artifact_paths"):
        if values := [each for entry in entries for each in as_list(entry.get(field))]:
            first[field] = list({repr(each): each for each in values}.values())
    first["commands"] = commands
    first.pop(_field(first, TIMEOUT_FIELDS), None)
    if all(limits := [step.timeout_seconds or 0 for step in draft.steps]):
        put(first, TIMEOUT_FIELDS[0], round(sum(limits) / 60), NAME_FIELDS)
    for entry in entries[1:]:
        delete(draft, entry)
    draft.notes.append("they share one checkout, and the first to fail stops the rest")


def add_copies(draft: Draft, entry: Entry) -> None:
    steps, index = _list_with(draft, entry)
    for name in reversed(draft.edit.add):
        copy = deepcopy(entry)
        copy.pop("mirror", None)
        copy[_field(copy, LABEL_FIELDS)] = name
        copy.update({field: slug(name) for field in KEY_FIELDS if field in copy})
        steps.insert(index + 1, copy)


def _axes(matrix: Any) -> dict[str, list[Any]]:
    setup = matrix["setup"] if isinstance(matrix, dict) else matrix
    axes = setup if isinstance(setup, dict) else {"": setup}
    return {name: values if isinstance(values, list) else [values] for name, values in axes.items()}


def _remove_cells(draft: Draft) -> None:
    matrix = draft.entry["matrix"]
    only = values_of_only([s.cell for s in draft.steps], [s.cell for s in draft.other_cells])
    if only and not (isinstance(matrix, dict) and matrix.get("adjustments")):
        values = _axes(matrix)[only[0]]
        values[:] = [each for each in values if each not in only[1]]
        return
    for step in draft.steps:
        _adjustment(draft.entry, step.cell)["skip"] = True


def _add_cells(draft: Draft) -> None:
    axes, cells = _axes(draft.entry["matrix"]), list(map(cell_named, draft.edit.add, draft.steps))
    if found := new_values(cells, axes):
        values = axes[found[0]]
        values += [styled(each, values[-1]) for each in found[1]]
        return
    for cell in cells:
        _adjustment(draft.entry, cell)


def _adjustment(entry: dict[str, Any], cell: Any) -> dict[str, Any]:
    """That of the cell, which is made if it has none."""
    if not isinstance(entry["matrix"], dict):
        entry["matrix"] = {"setup": entry["matrix"]}
    given = cell[""] if "" in cell else dict(cell)
    adjustments = entry["matrix"]["adjustments"] = as_list(entry["matrix"].get("adjustments"))
    if not any(each["with"] == given for each in adjustments):
        adjustments.append({"with": given})
    return next(each for each in adjustments if each["with"] == given)
