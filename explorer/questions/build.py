"""Where did one build's time go?"""

from collections.abc import Sequence
from typing import Annotated

from explorer.core.durations import format_duration
from explorer.core.groups import grouped
from explorer.core.names import display
from explorer.core.scenario import Scenario
from explorer.model.forecast.forecast import Forecast
from explorer.model.forecast.observed import Links
from explorer.model.forecast.schedule import Bar, Timeline
from explorer.questions import forecasts, scenario_names
from explorer.questions.options import Agents, Definition, Option, Pipeline, question
from explorer.questions.under_definition import forecast_under
from explorer.questions.workspace import Workspace
from explorer.render import forecast_notes, timeline_chart
from explorer.render.result import Result
from explorer.render.rows import About, Column, Internal, Row, Seconds, Usd, bill_keys, table_of
from explorer.render.view import Figure, Table
from explorer.render.words import billing, command, left_out, money, plural
from explorer.store import build_search, traffic
from explorer.store.build_search import Listed


class JobRow(Row):
    step: Annotated[str, Column("Job", lambda row: row.bar.label + row.bar.attempt_suffix)]
    queue: Annotated[str, Column("Queue", detail=True)]
    shard: int
    attempt: int
    state: Annotated[str, Column("State", lambda row: row.state.replace("_", " "))]
    manual: Annotated[bool, About("Whether a person retried or unblocked it.")]
    runnable_seconds: Annotated[Seconds | None, Column("Runnable at", detail=True)]
    wait_seconds: Annotated[Seconds | None, Column("Waited")]
    start_seconds: Annotated[Seconds, Column("Ran", lambda row: format_duration(row.bar.seconds))]
    end_seconds: Annotated[Seconds, Column("Ended at")]
    critical: bool
    bar: Annotated[Bar, Internal]


class BuildTimes(Row):
    pipeline: str
    build: str
    dependencies: Annotated[Links, About("given, defined, inferred, borrowed or unknown.")]
    wall_seconds: Seconds
    wall_with_manual_seconds: Annotated[Seconds, About("With what people retried or unblocked.")]
    machine_seconds: Seconds
    wait_seconds: Seconds | None
    cost_usd: Usd | None
    unpriced_seconds: Seconds
    rows: list[JobRow]
    critical_path: Annotated[list[JobRow], Column("Critical path")]
    suggested_agents: Annotated[dict[str, int], About("The most jobs seen at once on a queue.")]
    learned_agents: Annotated[dict[str, int], About("Those of each queue that runs out of them.")]


@question("find")
def build(
    space: Workspace,
    build: Annotated[str | int | None, Option("Default: the latest finished one.")] = None,
    *,
    pipeline: Pipeline = None,
    agents: Agents = None,
    manual: Annotated[bool, Option("Also draw what people retried or unblocked.")] = False,
    definition: Definition = None,
) -> Result[BuildTimes]:
    """One build's timeline: waits, retries and the critical path."""
    asked = forecasts.with_options(Scenario(), agents=agents, build=build, pipeline=pipeline)
    asked = scenario_names.with_pipeline(space, asked)
    pipeline = str(asked.pipeline)
    asked = asked.replace(build=asked.build or next(iter(build_names(space, pipeline)), None))
    found = forecast_under(space, asked, definition)
    outcome, fleet = found.after, found.history.today.fleet
    own, whole = outcome.timeline(), outcome.timeline(manual=True)
    critical = {bar.name for bar in own.critical_path}
    rows = [_row(bar, bar.name in critical) for bar in whole.bars]
    peaks = {queue: found.history.peaks[queue] for queue in outcome.bills}
    data = BuildTimes(
        pipeline=pipeline,
        build=own.build,
        dependencies=found.history.links,
        wall_seconds=outcome.wall_seconds,
        wall_with_manual_seconds=outcome.wall_with_manual_seconds,
        **bill_keys(outcome.bill),
        wait_seconds=outcome.wait_seconds,
        rows=rows,
        critical_path=[_row(bar, critical=True) for bar in own.critical_path],
        suggested_agents=peaks,
        learned_agents={queue: count for queue in peaks if (count := fleet.agents_of(queue))},
    )
    by_hand = [row for row in rows if row.manual]
    longest = max(own.critical_path, key=lambda bar: bar.end - bar.runnable)
    return Result(
        _headline(found, own, whole, longest),
        data,
        subject=f"Pipeline {pipeline} · timeline",
        figures=_figures(data),
        tables=[
            table_of(JobRow, by_hand, "Retried or unblocked by a person", detail=True),
            _queues(found, whole.bars),
        ],
        warnings=list(forecast_notes.of_builds(found.history)),
        notes=[
            forecast_notes.builds_note(found),
            *forecast_notes.assumptions(found),
            *billing(outcome.bills, outcome.month.book),
        ],
        draw=lambda: [timeline_chart.timeline(whole if manual else own, own.critical_path)],
        next_command=command("shards", longest.step, "--pipeline", pipeline),
    )


def build_names(space: Workspace, pipeline: str) -> list[str]:
    """Recent builds that have a finished job, led by the latest whole one."""
    builds = space.ask(traffic.listing, traffic.Choice(pipeline)).builds
    names = [*builds.name[builds.complete][-1:], *builds.name[::-1][: traffic.LISTED_BUILDS]]
    return list(dict.fromkeys(names))


def latest_builds(space: Workspace, pipeline: str) -> list[Listed]:
    """Newest first."""
    return space.ask(build_search.latest, pipeline)


def builds_named(space: Workspace, wanted: str) -> dict[str, Listed]:
    """By pipeline, those that a number, `#number` or `<pipeline>-<number>` names."""
    found = space.ask(build_search.named, wanted.strip().removeprefix("#"))
    return {each.pipeline: each for each in found}


def search(space: Workspace, pipeline: str, text: str) -> tuple[list[Listed], int]:
    """The latest builds in which every word of `text` is found, and how many there are in all."""
    return space.ask(build_search.matching, pipeline, text)


def _row(bar: Bar, critical: bool) -> JobRow:
    return JobRow(
        step=bar.step,
        queue=bar.queue,
        shard=bar.shard,
        attempt=bar.attempt,
        state=bar.state,
        manual=bar.manual,
        runnable_seconds=bar.runnable if bar.has_wait else None,
        start_seconds=bar.start,
        end_seconds=bar.end,
        wait_seconds=bar.known_wait_seconds,
        critical=critical,
        bar=bar,
    )


def _headline(found: Forecast, own: Timeline, whole: Timeline, longest: Bar) -> str:
    history, is_limited = found.history, found.after.is_simulated
    verb = "took" if history.today.builds.finished.all() else "has taken"
    about = "about " if history.links in ("borrowed", "unknown") else ""
    apart = " without manual jobs" if whole.wall_seconds > own.wall_seconds else ""
    has_waited = longest.wait_seconds >= longest.seconds / 10 > 0
    after = f" after a wait of {format_duration(longest.wait_seconds)}" if has_waited else ""
    return (
        f"Build {own.build} {'would take ' if is_limited else f'{verb} {about}'}"
        f'{format_duration(own.wall_seconds)}{apart}, held up most by "{display(longest.step)}", '
        f"which ran {format_duration(longest.seconds)}{after}."
    )


def _figures(data: BuildTimes) -> list[Figure]:
    with_manual = f"{format_duration(data.wall_with_manual_seconds)} with manual jobs"
    with_manual = with_manual if any(row.manual for row in data.rows) else ""
    jobs = plural(len(data.rows), "job")
    if retries := sum(row.attempt > 1 for row in data.rows):
        jobs += f", {retries} retried"
    waited = format_duration(sum(row.bar.wait_seconds for row in data.critical_path))
    waited = "" if data.wait_seconds is None else f"{waited} on the critical path"
    return [
        Figure("Wall time", format_duration(data.wall_seconds), detail=with_manual),
        Figure("Machine time", format_duration(data.machine_seconds), detail=jobs),
        Figure("Wait", format_duration(data.wait_seconds), detail=waited),
        Figure("Cost", money(data.cost_usd), detail=left_out(data.unpriced_seconds)),
    ]


def _queues(found: Forecast, bars: Sequence[Bar]) -> Table:
    by_queue = grouped((bar.queue, bar) for bar in bars)
    rows, bills = [], found.after.bills
    for queue in sorted(by_queue, key=lambda queue: -bills[queue].machine_seconds):
        longest = max(by_queue[queue], key=lambda bar: bar.wait_seconds)
        spend = format_duration(bills[queue].machine_seconds), money(bills[queue].cost_usd)
        wait = (
            format_duration(longest.known_wait_seconds),
            longest.label if longest.wait_seconds else "",
        )
        peaks = str(found.after.peaks[queue]), str(found.history.peaks[queue])
        rows.append((queue, f"{len(by_queue[queue]):,}", *spend, *wait, *peaks))
    header = ("Queue", "Jobs", "Machine time", "Cost", "Longest wait", "Waited longest")
    return Table((*header, "At once", "Most seen"), rows, (0, 5), "Queues", detail=True)
