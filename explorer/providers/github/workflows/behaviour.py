"""What a job does: as the commands and fields of a step, and shard by shard."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.core.names import is_deploy
from explorer.definitions.behaviour import Act, Behaviour, Job
from explorer.definitions.conditions import conjuncts
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.shell import WorkingDir
from explorer.definitions.trigger import Trigger
from explorer.definitions.yaml_models import as_list
from explorer.definitions.yaml_nodes import Loader
from explorer.providers.github.workflows.expressions import EMBEDDED, filled, filled_text, holds
from explorer.providers.github.workflows.path_actions import is_filter
from explorer.providers.github.workflows.rules import job_condition
from explorer.providers.github.workflows.runs import Level, inputs_of
from explorer.providers.github.workflows.values import Partial, Unknown, mapping_at, to_text, typed
from explorer.providers.github.workflows.workflow import concurrency_of, flattened

STATUS = re.compile(r"\b(always|failure|cancelled)\(\)")

_SYSTEMS = {"ubuntu": "Linux", "linux": "Linux", "windows": "Windows", "macos": "macOS"}
_CHANGES_FOLDER = re.compile(r"\b(?:cd|pushd)\s")
_CACHES = re.compile("cache", re.I)
_MAY_TEST = re.compile(
    r"(?<![a-z])(tests?|e2e|cypress|playwright|ci)(?![a-z])(?![-_]?report)", re.I
)
_JOB_FIELDS = ("container", "services", "environment", "permissions", "outputs", "concurrency")
_CALL_FIELDS = ("uses", "with", "secrets")
_STEP_FIELDS = ("shell", "continue-on-error", "timeout-minutes", "env")
_SETTINGS = ("container", "services", "permissions", "environment", "secrets")
_READS = re.compile(r"\bneeds(?:\.|\[')([\w-]+)(?:'\])?(?:\.outputs\.([\w-]+))?")
_OF_ONE_BUILD = re.compile(r"github\.(sha|run_id|run_number)|fail-on-cache-miss")
_CLI_DOWNLOAD = re.compile(
    r"gh run download(?:.*? (?:-n|--name|-p|--pattern)[ =]['\"]?([^\s'\"]+))?"
)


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


def _env_of(level: Level, context: Partial) -> dict[str, str]:
    """The variables of a job, with its workflow's."""
    workflow, job = level.workflow.fields, level.job.fields
    return _texts_of(workflow.get("env"), context) | _texts_of(job.get("env"), context)


def _with_env(context: Partial, env: dict[str, str]) -> Partial:
    return Partial(context, env=Partial({n: text for n, text in env.items() if "${{" not in text}))


def with_content(step: DefinedStep, levels: Sequence[Level], context: Partial) -> DefinedStep:
    """With its commands and the rest. What differs by trigger or by shard stays `${{ ... }}`."""
    workflow, job, job_env = levels[-1].workflow, levels[-1].job, _env_of(levels[-1], context)
    context, env = _with_env(context, job_env), dict(job_env)
    defaults = run_defaults(workflow.fields, job.fields)
    commands, phase_names, settings = [], [], []
    uses: dict[str, list[str]] = {"actions": [], "cache": [], "path filters": []}
    for entry in job.steps:
        own_env = _texts_of(entry.get("env"), context)
        inner = _with_env(context, job_env | own_env) if own_env else context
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
            for line, kind in _uses(subject, _texts_of(entry.get("with"), inner)):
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
    kind = "path filters" if is_filter(action) else "actions"
    if _CACHES.search(name):
        kind = "cache"
    yield action, kind
    for key, value in given.items():
        is_cache = _CACHES.search(key) and key != "no-cache" and value != "false"
        yield f"{name} {key}: {value}", "cache" if is_cache else kind


def run_defaults(workflow: dict[str, Any], job: dict[str, Any]) -> dict[str, Any]:
    given = mapping_at(workflow, "defaults", "run") | mapping_at(job, "defaults", "run")
    return {name: to_text(value) for name, value in given.items()}


def _command(step: dict[str, Any], context: Partial) -> str:
    """Each step has a shell of its own, so one that changes folder is put in brackets."""
    script = filled_text(step["run"], context).strip()
    if folder := filled_text(step.get("working-directory"), context):
        script = f"cd {shlex.quote(folder)} && {script}"
    if not _CHANGES_FOLDER.search(script):
        return script
    return f"({script}\n)" if "\n" in script or "#" in script else f"({script})"


def _texts_of(given: Any, context: Partial) -> dict[str, str]:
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


def of_step(step: DefinedStep) -> Behaviour:
    own = job_condition(step)
    shards = [run.levels for run in own.shards]
    levels, fields = shards[0], shards[0][-1].job.fields
    # Without how earlier steps went, so that one that runs only after a failure counts too.
    outer = Partial(github=own.runs.github)
    contexts = [Partial(context_of(each, outer, ()), strategy=each[-1].strategy) for each in shards]

    def queues(trigger: Trigger) -> frozenset[str]:
        jobs = own.runs.under(trigger)
        if isinstance(jobs, str):
            return frozenset()
        ran = [jobs[run.id].levels[-1] for run in own.shards if run.id in jobs]
        return frozenset(q for each in ran for q in each.queue_choices.values() or [each.queue])

    held_by = {"its matrix's exclude" for level in levels if not level.cell.is_certain}
    for level in levels:
        jobs = {name: job.fields for name, job in level.workflow.jobs.items()}
        held_by.update(guards(jobs, level.job.id))
    once_only = ""
    if "outputs" in fields:
        once_only = "its outputs would be those of whichever shard ends last"
    if "environment" in fields:
        once_only = "every shard would be a deployment to its environment"
    return Behaviour(
        jobs=[_job(each[-1], context) for each, context in zip(shards, contexts, strict=True)],
        settings=repr([filled(fields.get(name), contexts[0]) for name in _SETTINGS]),
        guards=frozenset(held_by),
        queues=queues,
        unmet_reads=tuple(read for level in levels for read in _unmet_reads(level)),
        once_only=once_only,
        is_deployment="environment" in fields or any(is_deploy(e.job.id) for e in levels),
    )


def needs_of(jobs: Mapping[str, Any], job: str) -> list[str]:
    """As their own ids are spelled."""
    ids = {name.lower(): name for name in jobs}
    needs = (to_text(need).lower() for need in as_list(jobs[job].get("needs")))
    return [ids[need] for need in needs if need in ids]


def ancestors(jobs: Mapping[str, Any], job: str) -> list[str]:
    found = needs_of(jobs, job)
    for each in found:
        found += [need for need in needs_of(jobs, each) if need not in found]
    return found


def guards(jobs: Mapping[str, Any], job: str) -> list[str]:
    """A skip passes down the whole chain of needs, except to a job that runs in spite of it."""

    def own(name: str) -> list[str]:
        parts = conjuncts(to_text(jobs[name].get("if")))
        return [each for each in parts if not re.fullmatch(r"!? *\w+\(\)|true", each)]

    above = ancestors(jobs, job)
    inherited = [] if STATUS.search(to_text(jobs[job].get("if"))) else above
    found = [guard for name in (*reversed(inherited), job) for guard in own(name)]
    for environment in filter(None, (jobs[name].get("environment") for name in above)):
        name = environment.get("name") if isinstance(environment, dict) else environment
        found.append(f'the environment "{name}"')
    return list(dict.fromkeys(found))


def outside_downloads(definition: Definition) -> Iterator[tuple[str, str]]:
    """Also those of files that were not named, and of the repository's own actions."""
    tree = definition.tree
    for path in (path for path in tree.below(".github") if path.endswith((".yml", ".yaml"))):
        with suppress(ExplorerError):
            top = Loader().load(tree.read(path), path)
            data = typed(top) if top and top.is_mapping else {}
            jobs = mapping_at(data, "jobs").values()
            is_action = not jobs and tree.name(path) not in definition.texts
            is_shared = is_action or "workflow_call" in str(data)  # any build may run it
            for holder in (each for each in (*jobs, data.get("runs")) if isinstance(each, dict)):
                for step in flattened(as_list(holder.get("steps"))):
                    is_own_build = "actions/download" in str(step) and "run-id" not in str(step)
                    if (pattern := _downloads(step, Partial())) and (is_shared or not is_own_build):
                        yield posixpath.basename(path), pattern


def _job(level: Level, context: Partial) -> Job:
    job, job_env = level.job, _env_of(level, context)
    defaults = run_defaults(level.workflow.fields, job.fields)
    acts = []
    for position, step in enumerate(job.steps or [job.fields]):
        env = job_env | _texts_of(step.get("env"), context)
        inner = _with_env(context, env)
        runs = holds(step.get("if"), inner) if job.steps else True
        if runs is False:
            continue
        folder, given = None, _texts_of(step.get("with"), inner)
        if "run" in step:
            step = defaults | step
            folder = WorkingDir().enter(filled_text(step.get("working-directory"), inner))
            text = filled_text(step["run"], inner)
        else:
            text = "\n".join([to_text(step.get("uses")), *map(": ".join, given.items())])
        settings = repr([runs, *filled([step.get("shell"), step.get("continue-on-error")], inner)])
        uploads = given.get("name", "artifact") if is_upload(step) else ""
        is_handed_on = text.startswith("actions/cache") and _OF_ONE_BUILD.search(str(step))
        cache, downloads = given.get("key", "") if is_handed_on else "", _downloads(step, inner)
        acts.append(Act(position, text, folder, settings, env, uploads, downloads, cache))
    return Job(tuple(acts), filled_text(concurrency_of(job.fields).get("group"), context))


def is_upload(step: Mapping[str, Any]) -> bool:
    return "/upload-artifact@" in to_text(step.get("uses"))


def _downloads(step: Mapping[str, Any], context: Partial) -> str:
    given, uses = _texts_of(step.get("with"), context), to_text(step.get("uses"))
    pattern = ""
    if re.search("download.*artifact|upload-artifact/merge", uses):
        name = "" if "/merge" in uses or "name_is_regexp" in given else given.get("name")
        pattern = name or given.get("pattern") or "*"
    elif by_cli := _CLI_DOWNLOAD.search(EMBEDDED.sub("*", filled_text(step.get("run"), context))):
        pattern = by_cli[1] or "*"
    elif "downloadArtifact" in given.get("script", ""):
        pattern = "*"
    return re.sub(r"\{.*\}|\$\w+", "*", EMBEDDED.sub("*", pattern))


def _unmet_reads(level: Level) -> Iterator[str]:
    jobs = level.workflow.jobs
    needs = {need.lower(): jobs[need] for need in level.job.needs}
    for found in _READS.finditer(str(level.job.fields)):
        job = needs.get(found[1].lower())
        outputs = mapping_at(job.fields, "outputs") if job else {}
        if found[1] not in jobs and not job:
            yield f"{found[0]} of a job that is gone"
        elif not job or (found[2] and "uses" not in job.fields and found[2] not in outputs):
            yield found[0]
    for name in re.findall(r"\bjobs\.([\w-]+)", str(level.workflow.outputs)):
        if name not in jobs:
            yield f"jobs.{name}"
