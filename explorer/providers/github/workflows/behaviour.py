"""What each shard of a job does, under whatever trigger."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.core.names import is_deploy
from explorer.definitions.behaviour import Act, Behaviour, Job
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.patching.conditions import conjuncts
from explorer.definitions.shell import WorkingDir
from explorer.definitions.trigger import Trigger
from explorer.definitions.yaml_models import as_list
from explorer.definitions.yaml_nodes import Loader
from explorer.providers.github.workflows.expressions import filled, filled_text, holds
from explorer.providers.github.workflows.grammar import EMBEDDED
from explorer.providers.github.workflows.job_steps import (
    context_of,
    env_of,
    run_defaults,
    texts_of,
    with_env,
)
from explorer.providers.github.workflows.rules import job_condition
from explorer.providers.github.workflows.runs import Level
from explorer.providers.github.workflows.values import Partial, mapping_at, to_text, typed
from explorer.providers.github.workflows.workflow import concurrency_of, flattened

STATUS = re.compile(r"\b(always|failure|cancelled)\(\)")

_SETTINGS = ("container", "services", "permissions", "environment", "secrets")
_READS = re.compile(r"\bneeds(?:\.|\[')([\w-]+)(?:'\])?(?:\.outputs\.([\w-]+))?")
_OF_ONE_BUILD = re.compile(r"github\.(sha|run_id|run_number)|fail-on-cache-miss")
_CLI_DOWNLOAD = re.compile(
    r"gh run download(?:.*? (?:-n|--name|-p|--pattern)[ =]['\"]?([^\s'\"]+))?"
)


def shards_of(step: DefinedStep) -> list[tuple[Level, ...]]:
    """The levels of each of its jobs."""
    return [run.levels for run in job_condition(step).shards]


def of_step(step: DefinedStep) -> Behaviour:
    own, shards = job_condition(step), shards_of(step)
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

    once_only = ""
    if "outputs" in fields:
        once_only = "its outputs would be those of whichever shard ends last"
    if "environment" in fields:
        once_only = "every shard would be a deployment to its environment"
    return Behaviour(
        jobs=[_job(each[-1], context) for each, context in zip(shards, contexts, strict=True)],
        settings=repr([filled(fields.get(name), contexts[0]) for name in _SETTINGS]),
        guards=frozenset(
            guard
            for level in levels
            for guard in guards({n: j.fields for n, j in level.workflow.jobs.items()}, level.job.id)
        ),
        queues=queues,
        unmet_reads=tuple(read for level in levels for read in _unmet_reads(level)),
        once_only=once_only,
        is_deployment="environment" in fields or any(is_deploy(e.job.id) for e in levels),
    )


def needs_of(jobs: Mapping[str, Any], job: str) -> list[str]:
    """As their own ids are spelled."""
    ids = {name.lower(): name for name in jobs}
    return [ids[need.lower()] for need in as_list(jobs[job].get("needs")) if need.lower() in ids]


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
    job, job_env = level.job, env_of(level, context)
    defaults = run_defaults(level.workflow.fields) | run_defaults(job.fields)
    acts = []
    for position, step in enumerate(job.steps or [job.fields]):
        env = job_env | texts_of(step.get("env"), context)
        inner = with_env(context, env)
        runs = holds(step.get("if"), inner) if job.steps else True
        if runs is False:
            continue
        folder, given = None, texts_of(step.get("with"), inner)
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
    given, uses = texts_of(step.get("with"), context), to_text(step.get("uses"))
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
        outputs = job.fields.get("outputs") or {} if job else {}
        if found[1] not in jobs and not job:
            yield f"{found[0]} of a job that is gone"
        elif not job or (found[2] and "uses" not in job.fields and found[2] not in outputs):
            yield found[0]
    for name in re.findall(r"\bjobs\.([\w-]+)", str(level.workflow.outputs)):
        if name not in jobs:
            yield f"jobs.{name}"
