"""Machine time and money that bought nothing, and what to do about each."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from explorer.core.changes import Change, Gate, StepChange
from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.core.groups import grouped
from explorer.core.names import display
from explorer.core.scenario import Scenario
from explorer.model.prices.billing import Bill
from explorer.questions.findings import Finding, deploys
from explorer.questions.options import Option, question
from explorer.questions.workspace import Workspace
from explorer.render import words
from explorer.render.definition_charts import ranked
from explorer.render.result import Result
from explorer.render.rows import About, Column, Row, Seconds, Share, Unit, Usd, bill_keys
from explorer.render.style import Chart
from explorer.render.view import Figure
from explorer.render.words import command, cost, listed, money, percent, plural, quoted, shortened
from explorer.store import waste as stored
from explorer.store.waste import Group, Judged

KINDS = {
    "failing": "Failing for weeks",
    "soft_failing": "Soft-failing for weeks",
    "flaky": "Flaky",
    "retry": "Retries",
    "timeout": "Timeouts",
    "canceled": "Cancelled",
    "superseded": "Superseded",
    "setup": "Mostly setup",
    "incident": "Incidents",
    "duplicate": "Duplicate builds",
}
MAX_DAYS = 3_650
# A setup that is more uncertain than this is a guess, and no ground to call a shard wasteful.
MOST_SETUP_SPREAD = 0.3

Kind = Annotated[str, Unit(KINDS.__getitem__), Column("Kind")]
Cost = Annotated[Usd | None, Column("Cost", lambda row: cost(row.cost_usd, row.unpriced_seconds))]


class Wasted(Finding):
    kind: Kind
    pipeline: Annotated[str, Column("Pipeline")]
    step: Annotated[str, Column("Step", lambda row: shortened(display(row.step), 40))]
    jobs: Annotated[int, Column("Jobs", detail=True)]
    machine_seconds: Annotated[Seconds, Column("Machine time")]
    cost_usd: Cost
    unpriced_seconds: Seconds
    builds: int
    last_build: str
    action: Annotated[str, Column("What to do", detail=True)]


class KindTotal(Row):
    kind: Kind
    jobs: Annotated[int, Column("Jobs")]
    machine_seconds: Annotated[Seconds, Column("Machine time")]
    cost_usd: Cost
    unpriced_seconds: Seconds


class Waste(Row):
    builds: Annotated[int, About("How many were examined.")]
    jobs: Annotated[int, About("This and the next three: the waste in all.")]
    machine_seconds: Seconds
    cost_usd: Usd | None
    unpriced_seconds: Seconds
    share: Annotated[Share | None, About("Of all machine time.")]
    rows: Annotated[list[Wasted], Column(), About("The largest first.")]
    kinds: Annotated[list[KindTotal], Column("By kind", detail=True)]


@question("find")
def waste(
    space: Workspace,
    *,
    pipeline: Annotated[str | None, Option("Default: all.", "NAME")] = None,
    days: Annotated[int, Option("How far back from each pipeline's latest build.", "N")] = 90,
    top: Annotated[int | None, Option("Only the largest rows. The totals have all.", "N")] = None,
) -> Result[Waste]:
    """Machine time that bought nothing, and what to do about it."""
    if not 1 <= days <= MAX_DAYS:
        raise ExplorerError(f"Days must be a whole number from 1 to {MAX_DAYS:,}; got {days}.")
    if top is not None and top < 1:
        raise ExplorerError(f"Top must be a whole number from 1; got {top}.")
    space.require_data()
    names = sorted(space.pipeline_names()) if pipeline is None else [space.pipeline(pipeline)]
    found = {name: judged(space, name, days) for name in names}
    rows = [row for name, each in found.items() for row in _wasted(name, each)]
    rows.sort(key=lambda r: (-r.machine_seconds, r.pipeline, r.step, r.kind, r.last_build))
    sums = _sums(rows)
    spent = sum(each.machine_seconds for each in found.values())
    data = Waste(
        builds=sum(each.builds for each in found.values()),
        **sums,
        share=sums["machine_seconds"] / spent if spent else None,
        rows=rows[:top],
        kinds=_by_kind(rows),
    )
    return Result(
        _headline(data, names),
        data,
        subject="Waste",
        figures=_figures(data, spent),
        notes=_notes(space, data, found),
        pipelines=names,
        draw=lambda: _chart(data.rows),
        next_command=command("advise", *(["--pipeline", names[0]] if pipeline else [])),
    )


def judged(space: Workspace, pipeline: str, days: int) -> Judged:
    def compute() -> Judged:
        setups = {
            (step, queue): profile.setup.seconds
            for step, queues in space.model(pipeline).profiles.items()
            for queue, profile in queues.items()
            if profile.setup.spread.down <= MOST_SETUP_SPREAD
        }
        with space.store.read() as con:
            return stored.judged(con, space.prices(), pipeline, days, setups)

    return space.remember(("waste", pipeline, days), compute)


def _wasted(pipeline: str, found: Judged) -> list[Wasted]:
    off_trunk = (step for each in found.groups if each.kind == "superseded" for step in each.steps)
    may_cancel = not deploys(pipeline, off_trunk)
    return [_row(pipeline, group, may_cancel) for group in found.groups]


def _row(pipeline: str, group: Group, may_cancel: bool) -> Wasted:
    action, change = _remedy(group, may_cancel)
    names = {
        "incident": f"{plural(len(group.steps), 'step')} on {group.queues[0]}",
        "duplicate": plural(group.builds, "push build"),
    }
    return Wasted(
        kind=group.kind,
        pipeline=pipeline,
        steps=group.steps,
        evidence=f"{plural(group.jobs, 'job')} in {plural(group.builds, 'build')}, last in "
        f"{group.last_build}.",
        scenario=Scenario(pipeline=pipeline, changes=(change,)) if change else None,
        bill=group.bill,
        step=names.get(group.kind, group.steps[0]),
        **_sums([group]),
        builds=group.builds,
        last_build=group.last_build,
        action=action,
    )


def _remedy(group: Group, may_cancel: bool) -> tuple[str, Change | None]:
    """What to do, and the edit if there is one."""
    last, since = f"build {group.last_build}", f"since build {group.since_build}"
    match group.kind:
        case "duplicate":
            return "Build pushes on the default branch only.", Gate(skip_duplicates=True)
        case "superseded" if may_cancel:
            saves = f"that saves only the {format_duration(group.late_seconds)} that ran after it"
            return f"Cancel a build at a newer commit: {saves}.", Gate(cancel_superseded=True)
        case "superseded":
            return "Nothing, if this pipeline deploys: that must not be cut short.", None
        case "failing" | "soft_failing" if group.mended_build:
            return f"Nothing more: main passes again since build {group.mended_build}.", None
        case "failing" | "soft_failing":
            removal = StepChange(group.steps[0], remove=True)
            return f"Fix it or switch it off: red {since}.", removal
        case "flaky":
            return f"Fix or quarantine the flaky test: see {last}.", None
        case "retry" if group.faults * 2 > group.jobs:
            return "Look at the queue's machines: most of these attempts lost theirs.", None
        case "retry" if group.recovered * 2 < group.jobs:
            return "Retry only when a machine is lost: most of these retries failed again.", None
        case "retry":
            return f"Find why an attempt was lost: see {last}.", None
        case "incident":
            return f"Look at the queue: these failed together in {last}, with no failed test.", None
        case "timeout":
            each = format_duration(group.machine_seconds / group.jobs)
            return f"Fix the hang, or time out each test: each holds a machine for {each}.", None
        case "canceled":
            return "Start it after the quick checks, or skip it for drafts.", None
    share = percent(group.machine_seconds / group.job_seconds)
    return f"Use fewer than {group.shards} shards: setup is {share} of these jobs.", None


def _by_kind(rows: Sequence[Wasted]) -> list[KindTotal]:
    kinds = grouped((row.kind, row) for row in rows)
    totals = (KindTotal(kind=kind, **_sums(own)) for kind, own in kinds.items())
    return sorted(totals, key=lambda total: (-total.machine_seconds, total.kind))


def _sums(parts: Sequence[Wasted | Group]) -> dict[str, Any]:
    sums = bill_keys(Bill.total(part.bill for part in parts))
    sums["cost_usd"] = sums["cost_usd"] if parts else None
    return sums | {"jobs": sum(part.jobs for part in parts)}


def _headline(data: Waste, pipelines: Sequence[str]) -> str:
    scope = f"{plural(data.builds, 'build')} of {listed(pipelines, 3)}"
    if not data.rows:
        return f"No waste was found in {scope}."
    price = ""
    if data.cost_usd:
        price = f" and {'over ' if data.unpriced_seconds else ''}{money(data.cost_usd)}"
    top = data.rows[0]
    name = quoted([display(top.step)]) if top.step in top.steps else top.step
    return (
        f"{format_duration(data.machine_seconds)}{price} bought nothing in {scope}; the largest "
        f"part is {name} ({KINDS[top.kind].lower()})."
    )


def _figures(data: Waste, spent_seconds: float) -> list[Figure]:
    if not data.rows:
        return []
    jobs, spent = plural(data.jobs, "job"), f"of {format_duration(spent_seconds)}"
    left_out = words.left_out(data.unpriced_seconds)
    return [
        Figure("Wasted", format_duration(data.machine_seconds), detail=jobs, in_headline=True),
        Figure("Cost", money(data.cost_usd), detail=left_out, in_headline=True),
        Figure("Share of machine time", percent(data.share), detail=spent),
    ]


def _notes(space: Workspace, data: Waste, found: Mapping[str, Judged]) -> list[str]:
    notes = [f"Row 1: {row.action}" for row in data.rows[:1]]
    times = [at for each in found.values() for at in (each.first_at, each.last_at) if at]
    when = words.days(min(times, default=None), max(times, default=None))
    covers = f"Covers the latest {plural(data.builds, 'build')}{when}."
    if all(each.builds == each.trunk_builds for each in found.values()):
        covers += " None is a pull request's, so the real waste is at least this."
    notes.append(covers)
    groups = (group for each in found.values() for group in each.groups)
    queues, book = sorted({queue for group in groups for queue in group.queues}), space.prices()
    if unpriced := [queue for queue in queues if not book.is_priced(queue)]:
        notes.append(f"No price is known for {listed(unpriced, 3)}.")
    return notes + words.billing(queues, book)


def _chart(rows: Sequence[Wasted]) -> list[Chart]:
    has_several = len({row.pipeline for row in rows}) > 1
    bars = []
    for row in rows:
        name = f"{row.pipeline}: {display(row.step)}" if has_several else display(row.step)
        text = f"{KINDS[row.kind]} · {cost(row.cost_usd, row.unpriced_seconds)}"
        bars.append((name, row.machine_seconds, text))
    return ranked(bars, "The largest parts")
