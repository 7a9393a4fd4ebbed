"""What in a definition has gone stale, set against what the store has seen run."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import PurePath
from typing import Annotated

import polars as pl

from explorer.core.changes import StepChange
from explorer.core.groups import grouped
from explorer.core.scenario import Scenario
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.records import Records
from explorer.model import timeouts
from explorer.providers.reading import read
from explorer.providers.vllm.rules import obstacle
from explorer.questions import options
from explorer.questions.definitions import with_history
from explorer.questions.findings import Finding
from explorer.questions.options import question
from explorer.questions.workspace import Workspace
from explorer.render import definition_words
from explorer.render.definition_charts import counted
from explorer.render.definition_words import short, step_name
from explorer.render.result import Result
from explorer.render.rows import About, Column, Internal, Row, Seconds, Share, Unit, table_of
from explorer.render.style import Chart
from explorer.render.view import Figure, Table
from explorer.render.words import command, listed, percent, plural, quoted
from explorer.store import timeouts as stored

NEARBY_LINES = 6

_COMMENT = re.compile(r"\s*(?:-\s+)?#+\s*(.*)")
_STEP = re.compile(r"-\s+(?:label|name|key):\s*(.*)")
_COMMAND = re.compile(
    r"""(?:-\s+|(?:-\s+)?(?:commands?|run):\s+)?["']?(?:[A-Za-z_]\w*=\S*\s+)*"""
    r"(?:(?:pytest|torchrun)\s+(?:-|\S*[/.]|\w+(?:\s+-|$))|(?:python3?|bash|sh)\s+(?:-|\S*[/.])"
    r"|cd\s+\S+\s+&&|find\s.*pytest|(?:npm|yarn|go|cargo|make)\s+(?:run\s+)?test|\./\S+\.sh)"
)
_TODO = re.compile(r"\b(?:TODO|FIXME|FIXIT|XXX)\b", re.IGNORECASE)


class CommentedOut(Row):
    text: Annotated[str, Unit(lambda text: short(text, 60)), Column("Command")]
    step: Annotated[str, Column("In", lambda row: row.step or "a whole step", detail=True)]
    file: Annotated[str, Column("Where", lambda row: f"{PurePath(row.file).name}:{row.line}")]
    line: int
    todo: Annotated[str, Unit(short), Column("TODO", detail=True), About("On or by that line.")]


class Timeout(Finding):
    name: Annotated[str, Column("Step")]
    key: str
    verdict: Annotated[str, Unit(lambda text: text.replace("_", " ")), Column("Verdict")]
    timeout_seconds: Annotated[Seconds, Column("Timeout")]
    slowest_seconds: Annotated[Seconds, Column("Longest pass")]
    suggested_seconds: Annotated[Seconds, Column("Suggested")]
    timed_out: Annotated[int, Column("Timed out", detail=True)]


class Barred(Row):
    key: Annotated[str, Column("Step")]
    reason: Annotated[str, Column("Why")]
    flagged: Annotated[bool, About("Whether it has `automatic_shard` all the same.")]


class Enrollment(Row):
    steps: Annotated[int, About("Mirrors are not counted.")]
    eligible: int
    enrolled: int
    share: Share | None
    enrolled_keys: list[str]
    not_enrolled: list[str]
    not_eligible: list[Barred]


class Audit(Row):
    pipeline: str | None
    timeouts: Annotated[list[Timeout] | None, About("Those that are too tight or too loose.")]
    commented_out: Annotated[list[CommentedOut], About("Test commands and whole steps.")]
    never_run: Annotated[list[str] | None, About("Steps with no finished job in recent builds.")]
    idle_queues: Annotated[
        Mapping[str, list[str]] | None, About("Likewise queues, each with its steps.")
    ]
    enrollment: Annotated[Enrollment, About("In vLLM's automatic sharding.")]
    definition: Annotated[Definition, Internal]


@question("find")
def audit(
    space: Workspace,
    definition: options.DefinitionArgument,
    *,
    pipeline: options.Pipeline = None,
    devices: options.Devices = None,
    repository: options.Repository = ".",
) -> Result[Audit]:
    """Steps that never run, commands switched off, bad timeouts."""
    [found], records = with_history(space, [read(definition, devices, repository)], pipeline)
    never_run = [k for k, s in found.jobs.items() if records and not _endings(space, records, s)]
    data = Audit(
        pipeline=records.pipeline if records else None,
        timeouts=list(_timeouts(space, found, records)) if records else None,
        commented_out=list(_commented_out(found)),
        never_run=never_run if records else None,
        idle_queues=_idle_queues(space, found) if records else None,
        enrollment=_enrollment(found),
        definition=found,
    )
    warnings = list(found.warnings)
    if flagged := [each.key for each in data.enrollment.not_eligible if each.flagged]:
        warnings.append(f"automatic_shard has no effect on {quoted(flagged)}: not eligible.")
    note = "The store has none of these steps, so runs and timeouts are not checked."
    if pipelines := list(dict.fromkeys(records.pipelines.values() if records else ())):
        noun = "pipelines" if pipelines[1:] else "pipeline"
        note = f"Set against the recent builds of {noun} {listed(pipelines, 3)}."
    tables = _tables(data)
    return Result(
        _headline(data),
        data,
        subject=f"{found.name} · audit",
        figures=_figures(data),
        tables=tables,
        warnings=warnings,
        notes=[note],
        pipelines=pipelines,
        step_word=found.dialect.step_word,
        draw=lambda: _charts(data),
        own_frame=lambda: _frame(tables),
        next_command=command("advise", "--definition", definition) if records else command("sync"),
    )


def _endings(space: Workspace, records: Records, step: DefinedStep) -> stored.Endings | None:
    return space.ask(stored.endings, records.pipeline_of(step)).get(records.names[step] or "")


def _idle_queues(space: Workspace, found: Definition) -> dict[str, list[str]]:
    ended = (space.ask(stored.endings, name).values() for name in space.pipeline_names())
    used = {queue for endings in chain.from_iterable(ended) for queue in endings.queues}
    known = (step for step in found.jobs.values() if step.is_queue_known)
    return grouped((step.queue, step.key) for step in known if not step.queues & used)


def _timeouts(space: Workspace, found: Definition, records: Records) -> Iterator[Timeout]:
    """The cells of a matrix share a timeout, so the slowest of them speaks for all."""
    known = (step for step in found.jobs.values() if step.timeout_seconds and records.names[step])
    sharing = grouped(((step.matrix_key or step.key, step.timeout_seconds), step) for step in known)
    for (_, limit), steps in sharing.items():
        passes = {each: step for step in steps for each in _passes(space, records, step)}
        if not (limit and passes) or not (verdict := timeouts.verdict(limit, passes)):
            continue
        slowest = max(passes, key=lambda each: each.longest_seconds)
        step, suggested = passes[slowest], timeouts.suggested_seconds(passes)
        pipeline, names = records.pipeline_of(step), [str(records.names[each]) for each in steps]
        endings = filter(None, (_endings(space, records, each) for each in steps))
        changes = tuple(StepChange(name, timeout=suggested) for name in dict.fromkeys(names))
        yield Timeout(
            kind="timeout",
            pipeline=pipeline,
            steps=names,
            evidence=f"The store has {plural(sum(each.runs for each in passes), 'passed run')}.",
            scenario=Scenario(pipeline=pipeline, changes=changes),
            name=step_name(found, step.key),
            key=step.key,
            verdict=verdict,
            timeout_seconds=limit,
            slowest_seconds=slowest.longest_seconds,
            suggested_seconds=suggested,
            timed_out=sum(each.stopped_at(limit) for each in endings),
        )


def _passes(space: Workspace, records: Records, step: DefinedStep) -> list[timeouts.Passes]:
    """Of the step as it is defined. Where a build settles its queue, any that it ran on counts."""
    known = space.ask(stored.passes, records.pipeline_of(step)).get(records.names[step] or "", [])
    return [
        each
        for each in known
        if (step.automatic_shard or each.shards == step.shards)
        and (step.queue_choices or not step.is_queue_known or each.queue in step.queues)
    ]


def _commented_out(definition: Definition) -> Iterator[CommentedOut]:
    written = (step for step in definition.jobs.values() if not step.mirror_of)
    starts = grouped((step.file, (step.line, step.key)) for step in written)
    for file, text in definition.texts.items():
        steps = sorted(starts.get(file, ()))
        comments = [m[1].strip() if m else None for m in map(_COMMENT.match, text.split("\n"))]
        in_step = False
        for index, comment in enumerate(comments):
            if comment is None:
                in_step = False
                continue
            body, _, remark = (part.strip() for part in comment.partition(" #"))
            if whole := _STEP.match(body):
                in_step, owner, body = True, "", whole[1].strip("\"'")
            elif not in_step and _COMMAND.match(body):
                above = bisect_right(steps, (index + 1, ""))
                owner = steps[above - 1][1] if above else ""
                body, _, aside = body.removeprefix("-").strip().partition(" - ")
                remark = remark or aside
            else:
                continue
            todo = _todo(comments, index, remark)
            yield CommentedOut(text=body, step=owner, file=file, line=index + 1, todo=todo)


def _todo(comments: Sequence[str | None], index: int, remark: str) -> str:
    """The TODO on the line, in the comment above it or just below; else any remark on the line."""
    if _TODO.search(remark):
        return remark
    words: list[str] = []
    for comment in reversed(comments[max(0, index - NEARBY_LINES) : index]):
        if comment is None:
            break
        if not _COMMAND.match(comment):
            words.insert(0, comment)
            if _TODO.search(comment):
                return " ".join(words)
        elif words:
            break
    below, after = [*comments[index + 1 : index + 3], None, None][:2]
    is_for_next = _COMMAND.match(after or "") or _COMMAND.match(below or "")
    return below if below and _TODO.search(below) and not is_for_next else remark


def _enrollment(found: Definition) -> Enrollment:
    obstacles = {step: obstacle(step) for step in found.jobs.values() if not step.mirror_of}
    eligible = [step for step, reason in obstacles.items() if not reason]
    enrolled = [step.key for step in eligible if step.automatic_shard]
    return Enrollment(
        steps=len(obstacles),
        eligible=len(eligible),
        enrolled=len(enrolled),
        share=len(enrolled) / len(eligible) if eligible else None,
        enrolled_keys=enrolled,
        not_enrolled=[step.key for step in eligible if not step.automatic_shard],
        not_eligible=[
            Barred(key=step.key, reason=reason, flagged=step.automatic_shard)
            for step, reason in obstacles.items()
            if reason
        ],
    )


def _headline(data: Audit) -> str:
    counts = (
        (data.never_run, data.definition.dialect.step_word, "that never ran"),
        (data.idle_queues, "queue", "that nothing ran on"),
        (data.commented_out, "command", "commented out"),
        (data.timeouts, "timeout", "to adjust"),
    )
    found = [f"{plural(len(each), noun)} {rest}" for each, noun, rest in counts if each]
    text = f"The audit finds {listed(found) or 'nothing stale'}"
    if data.definition.dialect.has_automatic_sharding:
        eligible = plural(data.enrollment.eligible, "eligible step")
        text += f", with {data.enrollment.enrolled} of {eligible} in automatic sharding"
    return f"{text}."


def _figures(data: Audit) -> list[Figure]:
    enrollment, figures = data.enrollment, []
    if data.definition.dialect.has_automatic_sharding:
        detail = f"{enrollment.enrolled} of {enrollment.eligible} eligible"
        figures.append(("Enrolled", percent(enrollment.share) or "none", detail))
    notes = sum(bool(each.todo) for each in data.commented_out)
    figures.append(("Commented out", str(len(data.commented_out)), f"{notes} with a note"))
    if data.never_run is not None:
        steps = plural(len(data.definition.jobs), data.definition.dialect.step_word)
        figures.append(("Never ran", str(len(data.never_run)), f"of {steps}"))
    return [Figure(name, value, detail=detail, in_headline=True) for name, value, detail in figures]


def _tables(data: Audit) -> list[Table]:
    found = data.definition
    queues = (data.idle_queues or {}).items()
    idle = [(queue, definition_words.names(found, keys, 2)) for queue, keys in queues]
    never = [(step_name(found, key), found.jobs[key].queue) for key in data.never_run or ()]
    barred = data.enrollment.not_eligible if found.dialect.has_automatic_sharding else []
    tight_first = sorted(data.timeouts or (), key=lambda each: each.verdict != "too_tight")
    return [
        table_of(Timeout, tight_first, "Timeouts"),
        table_of(CommentedOut, data.commented_out, "Commented out"),
        Table(("Step", "Queue"), never, (0, 1), "Steps that never ran"),
        Table(("Queue", "Steps"), idle, (0, 1), "Queues that nothing ran on"),
        table_of(Barred, barred, "Not eligible for automatic sharding", detail=True),
    ]


def _frame(tables: Sequence[Table]) -> pl.DataFrame:
    rows = [
        (table.title, subject, "; ".join(filter(None, rest)))
        for table in tables
        for subject, *rest in table.rows
    ]
    columns = dict.fromkeys(("finding", "subject", "detail"), pl.String)
    return pl.DataFrame(rows, columns, orient="row")


def _charts(data: Audit) -> list[Chart]:
    if not data.definition.dialect.has_automatic_sharding:
        queues = Counter(step.queue for step in data.definition.jobs.values())
        return counted(
            queues.most_common(), f"{data.definition.dialect.step_word.title()}s by queue"
        )
    enrollment = data.enrollment
    reasons = Counter(definition_words.sentence(each.reason) for each in enrollment.not_eligible)
    counts = [
        ("Enrolled", enrollment.enrolled),
        ("Eligible, not enrolled", len(enrollment.not_enrolled)),
        *reasons.most_common(),
    ]
    return counted(counts, "Automatic sharding, and what keeps steps from it")
