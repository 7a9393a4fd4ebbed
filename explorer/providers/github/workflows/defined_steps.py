"""A workflow's jobs as steps: one for each cell that any trigger has, with shards put together."""

import glob
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from explorer.core.groups import grouped
from explorer.core.names import UNKNOWN_QUEUE, numbered
from explorer.definitions.definition import DefinedStep
from explorer.formats.matrix import steps_and_shards
from explorer.providers.github.workflows import expressions
from explorer.providers.github.workflows.behaviour import context_of, with_content
from explorer.providers.github.workflows.expressions import EMBEDDED, filled, filled_text, read_by
from explorer.providers.github.workflows.rules import JobCondition
from explorer.providers.github.workflows.runs import JobRun, Level, WorkflowRuns
from explorer.providers.github.workflows.strategy import cut, listed, with_values
from explorer.providers.github.workflows.values import Partial, to_number, to_text, truth
from explorer.providers.github.workflows.workflow import concurrency_of

DEFAULT_TIMEOUT_MINUTES = 360  # and the most that GitHub's own runners allow
SLIM_TIMEOUT_MINUTES = 15

_HOSTED = re.compile(r"(ubuntu|windows|macos)-(latest|[\d.]+)(-arm|-intel|-x?large)?")


def steps_of(runs: WorkflowRuns, workflow: str, unsharded: Collection[str]) -> list[DefinedStep]:
    """`workflow` is its name in the definition, which starts each key."""
    steps: list[tuple[DefinedStep, Sequence[Level]]] = []
    taken: Counter[str] = Counter()
    members: dict[str, dict[str, None]] = {}  # the keys of the steps that each job consists of
    for group in _all_shards(runs, unsharded):
        step = _step(group, workflow, taken)
        steps.append((step, group.shards[0].levels))
        for run in group.shards:
            for scope, level in _scopes(run.levels):
                members.setdefault(scope + level.job.id, {})[step.key] = None

    def needs(levels: Sequence[Level]) -> tuple[str, ...]:
        """A called job waits for its callers' needs too."""
        needed = (scope + need for scope, level in _scopes(levels) for need in level.job.needs)
        return tuple(key for job in needed for key in members.get(job, ()))

    return [replace(step, needs=needs(levels)) for step, levels in steps]


def _scopes(levels: Sequence[Level]) -> Iterator[tuple[str, Level]]:
    """Each level, after the ids of the cells that called it."""
    scope = ""
    for level in levels:
        yield scope, level
        scope += f"{level.id} / "


def _all_shards(runs: WorkflowRuns, unsharded: Collection[str]) -> list[JobCondition]:
    """A job whose name or count of shards depends on the trigger is a step for each."""
    found: dict[tuple[tuple[str, str], ...], JobCondition] = {}
    for trigger in runs.triggers:
        jobs = runs.under(trigger)
        assert not isinstance(jobs, str)
        for group in _grouped(runs, jobs.values(), unsharded):
            known = found.setdefault(tuple((run.id, run.name) for run in group.shards), group)
            known.queues.setdefault(trigger.kind, group.shards[0].levels[-1].queue)
    groups = list(found.values())
    together = grouped((group.shards[0].id, run.id) for group in groups for run in group.shards)
    for group in groups:
        group.other_shards = set(together[group.shards[0].id]) - {run.id for run in group.shards}
    having = {group.shards[0].levels[0].job for group in groups}
    if len(having) < len(runs.workflow.jobs):  # no trigger gives their matrices a cell
        rest = [run for run in runs.under_any().values() if run.levels[0].job not in having]
        groups += _grouped(runs, rest, unsharded)
    position = {job: index for index, job in enumerate(runs.workflow.jobs.values())}
    return sorted(groups, key=lambda group: position[group.shards[0].levels[0].job])


def _grouped(
    runs: WorkflowRuns, jobs: Collection[JobRun], unsharded: Collection[str]
) -> list[JobCondition]:
    """By the rule that names a history's steps, so that the two meet."""
    by_name = steps_and_shards(job.name for job in jobs)
    twins: Counter[tuple[str, str]] = Counter()
    groups: dict[tuple[str, str], list[JobRun]] = {}
    for job in jobs:
        queue, step = job.levels[-1].queue, by_name[job.name].step
        twins[job.name, queue] += 1
        name = numbered(job.name if step in unsharded else step, twins[job.name, queue])
        groups.setdefault((name, queue), []).append(job)
    return [JobCondition(runs, name, shards) for (name, _), shards in groups.items()]


def _step(group: JobCondition, workflow: str, taken: Counter[str]) -> DefinedStep:
    """`taken` counts the keys so far."""
    shards, levels, prefix = group.shards, group.shards[0].levels, workflow and f"{workflow}/"
    level, job, shard_axes = levels[-1], levels[-1].job, _shard_axes(shards)
    outer = Partial(expressions.NONE_FAILS, github=group.runs.github)
    context = context_of(levels, outer, shard_axes)
    shown = [{n: v for n, v in each.cell.shown.items() if n not in shard_axes} for each in levels]
    key = prefix + " / ".join(map(with_values, (each.job.id for each in levels), shown))
    taken[key] += 1
    choices = dict.fromkeys(level.queue_choices.values()) or [level.queue]
    limit, limit_group = _concurrency(levels, context)
    step = DefinedStep(
        key=numbered(key, taken[key]),
        label=group.name if len(shards) > 1 else shards[0].name,
        node=job.node,
        name=group.name,
        group=group.runs.workflow.name,
        queue=_plain_queue(level.queue),
        event_queues={e: _plain_queue(q) for e, q in group.queues.items() if q != level.queue},
        queue_choices=level.queue_choices,
        is_queue_known=bool(level.queue) and "${{" not in level.queue,
        shards=len(shards),
        is_guessed=_is_guessed(levels),
        depends_on=tuple(need for each in levels for need in each.job.needs),
        depends_line=job.node.line_of("needs"),
        conditions=(group,),
        soft_fail=truth(filled(job.fields.get("continue-on-error"), context)) is not False,
        timeout_seconds=_timeout_seconds(level, context),
        concurrency=limit,
        concurrency_group=prefix + limit_group if limit else "",
        matrix_key=prefix + " / ".join(each.job.id for each in levels),
        cell={axis: listed(value) for each in shown for axis, value in each.items()},
        runner_axes=_runner_axes(levels),
        shard_axes=shard_axes,
        workflow=workflow,
        job_names=tuple(run.name for run in shards),
        other_names=(" / ".join(cut(each.name) for each in levels),),
        name_patterns=_name_patterns(group.name, is_call="uses" in job.fields),
        may_be_renamed=any(each.job.may_be_renamed for each in levels),
        other_fields={"runs-on": " or ".join(choices)} if "${{" in level.queue else {},
    )
    return with_content(step, levels, context)


def _plain_queue(queue: str) -> str:
    return UNKNOWN_QUEUE if not queue or "${{" in queue else queue


def _is_guessed(levels: Sequence[Level]) -> bool:
    """Whether the repository's name, or an input that a person may give, chooses its runners."""
    read = [
        read_by([*map(each.job.fields.get, ("runs-on", "strategy", "with"))]) for each in levels
    ]
    return any(path.startswith("inputs") for path in read[0]) or any(
        path.startswith(("github.repository", "github.event.inputs")) for path in chain(*read)
    )


def _shard_axes(runs: Sequence[JobRun]) -> tuple[str, ...]:
    """The matrix values in which one step's jobs differ."""
    if len(runs) == 1:
        return ()
    axes = []
    for cells in zip(*([level.cell.values for level in run.levels] for run in runs), strict=True):
        axes += [n for n, value in cells[0].items() if any(c.get(n) != value for c in cells)]
    return tuple(axes)


def _runner_axes(levels: Sequence[Level]) -> tuple[str, ...]:
    """The matrix values that choose the runner."""
    named = {tuple(path.split(".")[:2]) for path in read_by(levels[-1].job.fields.get("runs-on"))}
    labels = set(",".join([levels[-1].queue, *levels[-1].queue_choices.values()]).split(","))
    return tuple(
        name
        for level in levels
        for name, value in level.cell.shown.items()
        if ("matrix", name.lower()) in named or to_text(value).lower() in labels
    )


def _timeout_seconds(level: Level, context: Partial) -> float | None:
    if "uses" in level.job.fields:
        return None
    written = level.job.fields.get("timeout-minutes", DEFAULT_TIMEOUT_MINUTES)
    minutes = to_number(filled(written, context))
    if not 0 < minutes < math.inf:
        return None
    if level.queue == "ubuntu-slim":
        minutes = min(minutes, SLIM_TIMEOUT_MINUTES)
    elif _HOSTED.fullmatch(level.queue):
        minutes = min(minutes, DEFAULT_TIMEOUT_MINUTES)
    return 60.0 * minutes


def _concurrency(levels: Sequence[Level], context: Partial) -> tuple[int | None, str]:
    """How many jobs of which group run at once, within one build."""
    group = concurrency_of(levels[-1].job.fields).get("group")
    if group and not re.search(r"matrix|strategy|inputs|github\.job", to_text(group)):
        return 1, filled_text(group, context).lower()
    for depth in reversed(range(len(levels))):
        if 1 <= (most := to_number(levels[depth].strategy.get("max-parallel"))) < math.inf:
            return int(most), " / ".join([*(e.id for e in levels[:depth]), levels[depth].job.id])
    return None, ""


def _name_patterns(name: str, *, is_call: bool) -> tuple[str, ...]:
    """What a history may call the jobs that only a run can name."""
    if "${{" not in name and not is_call:
        return ()
    marked = EMBEDDED.sub("\0", name) + (" / \0" if is_call else "")
    # If the unknown values count shards, a history's name does not have them.
    sharded = re.sub(r", \0|\0, | \(\0\)", "", marked)
    return tuple(dict.fromkeys(glob.escape(each).replace("\0", "*") for each in (marked, sharded)))
