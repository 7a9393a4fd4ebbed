"""What one cell of a job does: its commands, and the rest that bears on its result."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from explorer.definitions.definition import DefinedStep
from explorer.providers.github.workflows.expressions import filled, filled_text, holds
from explorer.providers.github.workflows.path_actions import is_filter
from explorer.providers.github.workflows.runs import Level, inputs_of
from explorer.providers.github.workflows.values import Partial, Unknown, mapping_at, to_text

_SYSTEMS = {"ubuntu": "Linux", "linux": "Linux", "windows": "Windows", "macos": "macOS"}
_CHANGES_FOLDER = re.compile(r"\b(?:cd|pushd)\s")
_CACHES = re.compile("cache", re.I)
_MAY_TEST = re.compile(
    r"(?<![a-z])(tests?|e2e|cypress|playwright|ci)(?![a-z])(?![-_]?report)", re.I
)
_JOB_FIELDS = ("container", "services", "environment", "permissions", "outputs", "concurrency")
_CALL_FIELDS = ("uses", "with", "secrets")
_STEP_FIELDS = ("shell", "continue-on-error", "timeout-minutes", "env")


def context_of(levels: Sequence[Level], outer: Partial, shard_axes: Collection[str]) -> Partial:
    """What the expressions of a job know. Which of its shards it is stays unknown."""
    context = outer
    for level in levels:
        matrix = type(level.cell.values)(level.cell.values)
        for axis in matrix.keys() & shard_axes:
            matrix[axis] = Unknown("${{ matrix." + axis + " }}")
        strategy = Partial(level.strategy, **{"job-index": Unknown()})
        context = Partial(context, matrix=matrix, strategy=strategy)
        if level.job.called:
            context["inputs"] = inputs_of(level.job, context)
    queue = levels[-1].queue
    if "${{" not in queue and (system := next((s for s in _SYSTEMS if s in queue), None)):
        context["runner"] = Partial(os=_SYSTEMS[system])
    return context


def env_of(level: Level, context: Partial) -> dict[str, str]:
    """The variables of a job, with its workflow's."""
    workflow, job = level.workflow.fields, level.job.fields
    return texts_of(workflow.get("env"), context) | texts_of(job.get("env"), context)


def with_env(context: Partial, env: dict[str, str]) -> Partial:
    return Partial(context, env=Partial({n: text for n, text in env.items() if "${{" not in text}))


def with_content(step: DefinedStep, levels: Sequence[Level], context: Partial) -> DefinedStep:
    """With its commands and the rest. What differs by trigger or by shard stays `${{ ... }}`."""
    workflow, job, job_env = levels[-1].workflow, levels[-1].job, env_of(levels[-1], context)
    context, env = with_env(context, job_env), dict(job_env)
    defaults = run_defaults(workflow.fields) | run_defaults(job.fields)
    commands, phase_names, settings = [], [], []
    uses: dict[str, list[str]] = {"actions": [], "cache": [], "path filters": []}
    for entry in job.steps:
        own_env = texts_of(entry.get("env"), context)
        inner = with_env(context, job_env | own_env) if own_env else context
        runs = holds(entry.get("if"), inner)
        if runs is False:
            continue
        said = [f"{name}: {_plain(entry[name], context)}" for name in _STEP_FIELDS if name in entry]
        if runs is None:
            said.append(f"if: {' '.join(to_text(entry['if']).split())}")
        if "run" in entry:
            subject = _command(defaults | entry, inner)
            commands.append(subject)
            first_line = filled_text(entry["run"], inner).strip().partition("\n")[0]
            phase_names.append(filled_text(entry.get("name"), inner) or f"Run {first_line}")
            env |= own_env
        else:
            subject = to_text(entry.get("uses"))
            for line, kind in _uses(subject, texts_of(entry.get("with"), inner)):
                uses[kind].append(line)
        if "run" not in entry and _CACHES.search(subject.partition("@")[0]):
            uses["cache"] += said
        else:
            settings += [f"{each} ({subject[:40]})" for each in said]
    used = (to_text(job.fields.get("uses")), *(each for each in uses["actions"] if " " not in each))
    fail_fast = mapping_at(job.fields, "strategy").get("fail-fast")
    others = {
        **{name: _plain(job.fields.get(name), context) for name in (*_JOB_FIELDS, *_CALL_FIELDS)},
        **uses,
        "step settings": settings,
        "shell": defaults.get("shell"),
        "workflow concurrency": _plain(levels[0].workflow.fields.get("concurrency"), Partial()),
        "workflow permissions": _plain(workflow.fields.get("permissions"), context),
        "fail-fast": _plain(fail_fast, context).replace("true", ""),
        **step.other_fields,
    }
    text = " ".join([*commands, *env.values()])
    variables = [*(f"matrix.{axis}" for axis in step.shard_axes), "strategy.job-index"]
    return replace(
        step,
        commands=tuple(commands),
        phase_names=tuple(phase_names),
        test_actions=tuple(each.partition("@")[0] for each in used if _MAY_TEST.search(each)),
        env=env,
        shard_variable=next((each for each in variables if each in text), ""),
        other_fields={name: value for name, value in others.items() if value},
    )


def _uses(action: str, given: dict[str, str]) -> Iterator[tuple[str, str]]:
    """A line for the action and for each input, with the field that it belongs to."""
    name = action.partition("@")[0]
    kind = "cache" if _CACHES.search(name) else "path filters" if is_filter(action) else "actions"
    yield action, kind
    for key, value in given.items():
        is_cache = _CACHES.search(key) and key != "no-cache" and value != "false"
        yield f"{name} {key}: {value}", "cache" if is_cache else kind


def run_defaults(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: to_text(value) for name, value in mapping_at(fields, "defaults", "run").items()}


def _command(step: dict[str, Any], context: Partial) -> str:
    """Each step has a shell of its own, so one that changes folder is put in brackets."""
    script = filled_text(step["run"], context).strip()
    if folder := filled_text(step.get("working-directory"), context):
        script = f"cd {shlex.quote(folder)} && {script}"
    if not _CHANGES_FOLDER.search(script):
        return script
    return f"({script}\n)" if "\n" in script or "#" in script else f"({script})"


def texts_of(given: Any, context: Partial) -> dict[str, str]:
    if isinstance(given, dict):
        return {name: filled_text(value, context) for name, value in given.items()}
    return {"*": to_text(given)} if given else {}


def _plain(given: Any, context: Partial) -> str:
    """A field's value as one line, to compare and to show."""
    return _line(filled(given, context))


def _line(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={_line(value[name])}" for name in sorted(value))
    return " ".join(map(_line, value)) if isinstance(value, list) else to_text(value)
