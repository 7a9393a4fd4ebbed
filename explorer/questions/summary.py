"""Where the machine time and the money went."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from statistics import fmean
from typing import Annotated

import polars as pl

from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError, one_of, suggest
from explorer.core.moments import is_whole_day, parse_moment
from explorer.core.names import displayed
from explorer.core.shapes import EVENTS
from explorer.questions import invoices, options
from explorer.questions.invoices import InvoiceLine, invoiced
from explorer.questions.options import Option, question
from explorer.questions.workspace import Workspace
from explorer.render import spend_bars, words
from explorer.render.result import Result
from explorer.render.rows import About, Column, Row, Seconds, Share, Unit, Usd, frame_of, table_of
from explorer.render.style import Chart
from explorer.render.view import Figure
from explorer.render.words import day, money, plural
from explorer.store import spend
from explorer.store.spend import Selection

RANKS = {"machine": "machine_seconds", "cost": "cost_usd"}

_SUMS = (
    pl.col("jobs", "retried", "machine_seconds", "unpriced_seconds").sum(),
    *(pl.when(pl.col(c).count() > 0).then(pl.col(c).sum()) for c in ("wait_seconds", "cost_usd")),
)


def _unless_nil(show: Callable[[float], str]) -> Unit:
    return Unit(lambda value: show(value) if value else "")


class TimeToGreen(Row):
    median_seconds: Seconds | None
    p90_seconds: Seconds | None
    pushes: Annotated[int, About("Pushes to pull requests.")]
    green_pushes: Annotated[int, About("Those whose builds all passed, which the times are of.")]
    flaky_pushes: Annotated[int, About("Those that went green later because of a rerun.")]
    flaky_seconds: Annotated[Seconds | None, About("What reruns add to the mean time to green.")]
    flaky_steps: list[str]


class Spent(Row):
    name: Annotated[str, Column(), About("The group. Its keys follow the sums, as `--by` says.")]
    jobs: Annotated[int, Column("Jobs")]
    retried: int
    machine_seconds: Annotated[Seconds, Column("Machine time")]
    share: Annotated[Share | None, Column("Share")]
    wait_seconds: Annotated[Seconds | None, Column("Wait", detail=True)]
    cost_usd: Annotated[Usd | None, Column("Cost")]
    unpriced_seconds: Annotated[Seconds, _unless_nil(format_duration), Column("Unpriced time")]


class ByStep(Spent):
    pipeline: str
    step: str


class ByQueue(Spent):
    queue: str


class ByBranch(Spent):
    branch: str | None


class ByWeek(Spent):
    week: date | None


class ByBuild(Spent):
    pipeline: str
    build: str
    created_at: datetime | None
    state: str | None
    wall_seconds: Annotated[
        Seconds | None, Column("Wall time", lambda row: _wall(row.wall_seconds, row.state))
    ]
    unaided_wall_seconds: Seconds | None
    wall_with_manual_seconds: Seconds | None


class ByMonth(Spent):
    month: str | None
    included_usd: Annotated[Usd, _unless_nil(money), Column("Included")]
    fixed_usd: Annotated[Usd, _unless_nil(money), Column("Own machines")]
    time_to_green: TimeToGreen


_ROWS: dict[str, type[Spent]] = {
    "step": ByStep,
    "queue": ByQueue,
    "build": ByBuild,
    "week": ByWeek,
    "month": ByMonth,
    "branch": ByBranch,
}


class Summary(Row):
    builds: int
    jobs: Annotated[int, About("Finished jobs, which the sums are of.")]
    retried: int
    machine_seconds: Seconds
    wait_seconds: Seconds | None
    cost_usd: Annotated[Usd | None, About("Usage, less `included_usd`, plus `fixed_usd`.")]
    included_usd: Annotated[Usd, About("What the `github_plan`'s minutes take off.")]
    fixed_usd: Annotated[Usd, About("Machines with a `usd_per_month`.")]
    unpriced_seconds: Seconds
    wall_seconds: Annotated[
        Seconds | None, About("Of one finished build, without what a person retried or unblocked.")
    ]
    unaided_wall_seconds: Annotated[Seconds | None, About("The same as `wall_seconds`.")]
    wall_with_manual_seconds: Annotated[Seconds | None, About("Until its very last job ended.")]
    time_to_green: TimeToGreen
    rows: list[Spent]
    invoice: Annotated[list[InvoiceLine], About("With `--by month`: a line a month and queue.")]


@question("find")
def summary(
    space: Workspace,
    *,
    pipeline: options.Pipeline = None,
    build: options.Build = None,
    by: Annotated[str, Option("What a row is.", "step|queue|build|week|month|branch")] = "step",
    rank: Annotated[str, Option("What to order and draw by.", "machine|cost")] = "machine",
    since: options.Since = None,
    until: options.Until = None,
    branch: options.Branch = None,
    pull_requests: options.PullRequests = False,
    event: options.Event = None,
) -> Result[Summary]:
    """Where machine time and money went."""
    by, rank = one_of(by, _ROWS, "grouping", "--by"), one_of(rank, RANKS, "ranking", "--rank")
    chosen = select(space, pipeline, build, since, until, branch, pull_requests, event)
    return space.remember(("summary", by, rank, chosen), lambda: _answer(space, by, rank, chosen))


@question(None)
def jobs(
    space: Workspace,
    *,
    pipeline: options.Pipeline = None,
    build: options.Build = None,
    since: options.Since = None,
    until: options.Until = None,
    branch: options.Branch = None,
    pull_requests: options.PullRequests = False,
    event: options.Event = None,
) -> pl.DataFrame:
    """A Polars frame with a row for each job and its `cost_usd`, filtered as `summary` is."""
    chosen = select(space, pipeline, build, since, until, branch, pull_requests, event)
    book = space.prices()
    with space.store.read() as con:
        return spend.jobs(con, book, chosen)


def _answer(space: Workspace, by: str, rank: str, chosen: Selection) -> Result[Summary]:
    book, builds = space.prices(), space.ask(spend.build_walls, chosen)
    if builds.is_empty():
        raise _nothing_matches(space, chosen)
    pipelines = builds["pipeline"].unique().sort().to_list()
    with space.store.read() as con:
        spent = spend.spend(con, book, by, chosen)
    spent = spent.with_columns(name=_names(spent, by, has_several=len(pipelines) > 1))
    extras = invoices.extras(space, chosen, spent)
    pushed = space.ask(spend.pushes, chosen)

    totals = spent.select(_SUMS).row(0, named=True)
    rows = []
    for row in _grouped(spent, builds, by, rank).iter_rows(named=True):
        if by == "month":
            row |= invoiced(row["cost_usd"], [e for e in extras if e.month == row["month"]])
            row["time_to_green"] = _time_to_green([p for p in pushed if p.month == row["month"]])
        share = row["machine_seconds"] / (totals["machine_seconds"] or 1)
        rows.append(_ROWS[by](**row, share=share))
    walls = builds.select("^.*wall.*$").row(0, named=True)
    data = Summary(
        **totals | invoiced(totals["cost_usd"], extras),
        **(walls if builds.height == 1 else dict.fromkeys(walls, None)),
        builds=builds.height,
        time_to_green=_time_to_green(pushed),
        rows=rows,
        invoice=invoices.lines(spent) if by == "month" else [],
    )

    def draw() -> list[Chart]:
        names, by_cost = [row.name for row in rows], rank == "cost" and bool(totals["cost_usd"])
        return [spend_bars.chart(spent, names, by, by_cost=by_cost)] if rows else []

    table = table_of(_ROWS[by], rows)
    tables = [replace(table, header=[by.capitalize(), *table.header[1:]])]
    if data.invoice:
        tables.append(table_of(InvoiceLine, data.invoice, "By queue"))
    scope = f"Build {builds['build'][0]}" if builds.height == 1 else plural(builds.height, "build")
    busiest = builds["pipeline"].mode().sort()[0]
    named = ("--pipeline", busiest) if len(space.pipeline_names()) > 1 else ()
    return Result(
        f"{scope} of {words.listed(pipelines, 3)}{in_words(chosen)} {_used(data)}",
        data,
        subject=f"Spend by {by}",
        figures=_figures(data, builds["state"][0]),
        tables=tables,
        warnings=_warnings(space, data, rank, chosen),
        notes=_notes(data, spent, builds, chosen) + words.billing(spent["queue"].unique(), book),
        pipelines=pipelines,
        own_frame=lambda: frame_of(_ROWS[by], rows),
        draw=draw,
        next_command=words.command("advise", *named),
    )


def _nothing_matches(space: Workspace, chosen: Selection) -> ExplorerError:
    builds = space.ask(spend.build_walls, Selection(chosen.pipeline, chosen.build))
    if builds.is_empty():
        return ExplorerError("There are only test timings here, and no jobs to add up.")
    return ExplorerError(
        f"There is no build{in_words(chosen)}. Without these filters there are "
        f"{builds.height:,}{_days(builds) or ', with no dates'}."
    )


def _days(builds: pl.DataFrame) -> str:
    return words.days(*builds.select(first=pl.min("created_at"), last=pl.max("created_at")).row(0))


def _names(spent: pl.DataFrame, by: str, *, has_several: bool) -> pl.Series:
    show = words.day if by == "week" else displayed(spent[by].drop_nulls()).get
    unknown = "unknown" if by == "branch" else "undated"
    shown = [unknown if name is None else show(name) for name in spent[by]]
    names = pl.Series(shown, dtype=pl.String)
    return spent["pipeline"] + ": " + names if has_several and "pipeline" in spent else names


def _grouped(spent: pl.DataFrame, builds: pl.DataFrame, by: str, rank: str) -> pl.DataFrame:
    keys = spend.GROUPS[by]
    rows = spent.group_by("name", *keys, maintain_order=True).agg(_SUMS)
    if by == "build":
        rows = rows.join(builds.drop("trunk"), on=keys, how="left")
        return rows.sort("created_at", "build", descending=True)
    if by in ("week", "month"):
        return rows.sort(by)
    order = (RANKS[rank], "machine_seconds")
    return rows.sort(order, descending=True, nulls_last=True, maintain_order=True)


def _time_to_green(pushed: Sequence[spend.Push]) -> TimeToGreen:
    green = [push for push in pushed if push.green_seconds is not None]
    seconds = pl.Series([push.green_seconds for push in green], dtype=pl.Float64)
    delayed = [push for push in green if push.flaky_seconds > 0]
    steps = Counter(step for push in delayed for step in sorted(push.flaky_steps))
    return TimeToGreen(
        median_seconds=seconds.quantile(0.5, "linear"),
        p90_seconds=seconds.quantile(0.9, "linear"),
        pushes=len(pushed),
        green_pushes=len(green),
        flaky_pushes=len(delayed),
        flaky_seconds=fmean(push.flaky_seconds for push in green) if green else None,
        flaky_steps=[step for step, _ in steps.most_common(5)],
    )


def _used(data: Summary) -> str:
    used = f"used {format_duration(data.machine_seconds)} of machine time"
    if data.cost_usd is None:
        return f"{used}, all of it on unpriced queues." if data.machine_seconds else f"{used}."
    unpriced = format_duration(data.unpriced_seconds)
    rest = f", with {unpriced} of it unpriced" if data.unpriced_seconds else ""
    return f"{used} and cost {money(data.cost_usd)}{rest}."


def _wall(seconds: float | None, state: str | None) -> str:
    return "unfinished" if state == "running" else format_duration(seconds)


def _figures(data: Summary, state: str | None) -> list[Figure]:
    jobs = f"{plural(data.jobs, 'job')}, {data.retried:,} retried"
    waited, unpriced = format_duration(data.wait_seconds), words.left_out(data.unpriced_seconds)
    figures = [
        Figure("Machine time", format_duration(data.machine_seconds), detail=jobs),
        Figure("Cost", money(data.cost_usd), detail=unpriced, in_headline=True),
        Figure("Waiting for a machine", waited, detail="summed over jobs"),
    ]
    green, whole = data.time_to_green, data.wall_with_manual_seconds
    if data.builds == 1:
        detail = f"{format_duration(whole)} with manual retries and unblocks"
        detail = "" if whole == data.wall_seconds else detail
        figures.append(Figure("Wall time", _wall(data.wall_seconds, state), detail=detail))
    elif green.green_pushes:
        median, p90 = map(format_duration, (green.median_seconds, green.p90_seconds))
        figures.append(Figure("Time to green", median, detail=f"median; 90% within {p90}"))
    return figures


def _warnings(space: Workspace, data: Summary, rank: str, chosen: Selection) -> list[str]:
    warnings = []
    anytime = replace(chosen, since=None, before=None)
    if chosen != anytime and (undated := space.ask(spend.undated_builds, anytime)):
        warnings.append(f"This leaves out {plural(undated, 'build')} with no date.")
    if rank == "cost" and data.unpriced_seconds:
        unpriced = format_duration(data.unpriced_seconds)
        warnings.append(f"A ranking by cost leaves out {unpriced} on unpriced queues.")
    return warnings


def _notes(
    data: Summary, spent: pl.DataFrame, builds: pl.DataFrame, chosen: Selection
) -> list[str]:
    notes, green = [], data.time_to_green
    if data.included_usd:
        notes.append(f"The plan's included minutes take {money(data.included_usd)} off the total.")
    if data.fixed_usd:
        notes.append(f"The total has {money(data.fixed_usd)} for own machines, busy or idle.")
    unpriced = spent.filter(pl.col("unpriced_seconds") > 0).group_by("queue").agg(_SUMS)
    if queues := unpriced.sort("unpriced_seconds", "queue", descending=True)["queue"].to_list():
        notes.append(f"No price is known for {words.quoted(queues, 3)}.")
    if green.green_pushes and builds.height > 1:
        went = f"{green.green_pushes:,} of {green.pushes:,} pushes to pull requests went green"
        steps = f", mostly of {words.quoted(green.flaky_steps[:2])}" if green.flaky_steps else ""
        flaky = (
            f"; flaky reruns{steps}, held up {green.flaky_pushes:,} and add "
            f"{format_duration(green.flaky_seconds)} to the mean"
        )
        notes.append(f"{went}{flaky if green.flaky_pushes else ', none of them by a rerun'}.")
    covers = f"Covers {plural(builds.height, 'build')}{_days(builds)}."
    if builds.height > 1 and not in_words(chosen) and builds["trunk"].all():
        covers += " None is a pull request's, so the real spend is at least this."
    return [*notes, f"{covers} Failed and retried jobs count; unfinished ones do not."]


def select(
    space: Workspace,
    pipeline: str | None,
    build: str | int | None,
    since: str | date | None,
    until: str | date | None,
    branch: str | None,
    pull_requests: bool,
    event: str | None,
) -> Selection:
    """`until` is included: as a date, with the whole of its day."""
    if branch is not None and pull_requests:
        raise ExplorerError("Give --branch or --pull-requests, not both.")
    space.require_data()
    if build is not None:
        pipeline, build = space.build(build, pipeline)
    elif pipeline is not None:
        pipeline = space.pipeline(pipeline)
    event = event and EVENTS.get(event, event)
    for kind, wanted in (("branch", branch), ("event", event)):
        if wanted is not None and wanted not in (known := values_of(space, kind, pipeline)):
            raise ExplorerError(f'No build has the {kind} "{wanted}". {suggest(wanted, known)}')
    chosen = Selection(pipeline, build, branch, event, pull_requests)
    if since is not None:
        chosen = replace(chosen, since=parse_moment(since, "--since"))
    if until is not None:
        last = timedelta(days=1) if is_whole_day(until) else timedelta(microseconds=1)
        chosen = replace(chosen, before=parse_moment(until, "--until") + last)
    if chosen.since and chosen.before and chosen.since >= chosen.before:
        raise ExplorerError(f"--since ({since}) is after --until ({until}).")
    return chosen


def values_of(space: Workspace, kind: str, pipeline: str | None) -> list[str]:
    """Each "branch" or "event" that builds have had, the one with the most first."""
    return space.ask(spend.values_of, kind, pipeline)


def in_words(chosen: Selection) -> str:
    """` on main since 1 Mar 2026`, to follow "builds"; nothing without a filter."""
    words = ""
    if chosen.branch is not None:
        words += f" on {chosen.branch}"
    if chosen.pull_requests:
        words += " for pull requests"
    if chosen.event is not None:
        words += f" with the trigger {chosen.event}"
    if chosen.since:
        words += f" since {day(chosen.since)}"
    if chosen.before:
        words += f" until {day(chosen.before - timedelta(microseconds=1))}"
    return words
