"""How many machines, for what wait, at what price? It answers for the pool that waits the most."""

import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Annotated, Any

from explorer.core.durations import format_duration, parse_duration
from explorer.core.errors import ExplorerError
from explorer.core.moments import from_epoch
from explorer.core.scenario_schema import MAX_TRAFFIC
from explorer.model.fleet.pools import MOST_AGENTS, Agent
from explorer.model.fleet.sizing import Sizing, Waits
from explorer.questions import pools
from explorer.questions.options import Duration, Many, Option, question
from explorer.questions.workspace import Workspace
from explorer.render import words
from explorer.render.pools import PoolRow, Pools, PoolWaits, Size, overload, sizes_chart, week_chart
from explorer.render.result import Result
from explorer.render.rows import table_of
from explorer.render.style import Chart
from explorer.render.view import BarChart, Figure
from explorer.render.words import change, command, listed, money, percent, plural, quoted
from explorer.store import synced

_WHOLE_ENOUGH = 0.9
_IMPORT_ALL = "Sync every pipeline and branch that uses these agents"
_NO_TIMES = (
    "The store does not say when {} became runnable and started, so no pool can be sized. "
    "Sync them, or import a table with runnable_at, started_at and agent."
)


@question("find")
def fleet(
    space: Workspace,
    *,
    queue: Annotated[str | Many[str] | None, Option("Only this queue's pool.", "QUEUE")] = None,
    target_wait: Annotated[Duration | None, Option("The wait to meet: 5m, 1h.", "TIME")] = None,
    percentile: Annotated[float, Option("The share of jobs that must meet it.", "P")] = 90,
    traffic: Annotated[float, Option("The builds, as a multiple of today's.", "X")] = 1.0,
) -> Result[Pools]:
    """How many machines you need, for what wait, at what price."""
    if not 1 <= percentile <= 100:
        raise ExplorerError(f"--percentile must be from 1 to 100, such as 90; got {percentile:g}.")
    if not 0 < traffic <= MAX_TRAFFIC:
        raise ExplorerError(
            f"--traffic must be above 0 and at most {MAX_TRAFFIC}; got {traffic:g}."
        )
    space.require_data()
    target = None if target_wait is None else parse_duration(target_wait, "--target-wait")
    asked = Pools(pools=[], traffic=traffic, target_wait_seconds=target, percentile=percentile)
    wanted = [space.queue(name) for name in ([queue] if isinstance(queue, str) else queue or ())]
    found = [
        _Sized(space, sizing, asked)
        for sizing in pools.sizings(space, traffic)
        if not wanted or not set(wanted).isdisjoint(sizing.pool.queues)
    ]
    found.sort(key=lambda each: each.sizing.pool.is_elastic)
    rows = [each.row for each in found]
    data = replace(asked, pools=rows)
    missing = [name for name in wanted if not any(name in row.queues for row in rows)]
    no_times = _NO_TIMES.format(f"recent jobs on {quoted(missing)}" if missing else "its jobs")
    if not found:
        return Result(no_times, data, subject="Fleet", pipelines=space.pipeline_names())

    main, limited = found[0], [row for row in rows if row.agents] or rows
    tables = (
        table_of(PoolRow, limited, "Pools"),
        table_of(PoolRow, rows[len(limited) :], "Elastic pools", detail=True),
    )
    result = Result(
        main.headline(is_alone=len(found) == 1),
        data,
        subject=f"Fleet: {quoted(main.row.queues, 2)}",
        tables=[table for table in tables if table.rows],
        warnings=[no_times] if missing else [],
        notes=list(main.notes()),
        pipelines=sorted({name for each in found for name in each.sizing.history.pipeline}),
        draw=main.charts,
        next_command=main.next_command(),
    )
    if not main.has_sizes:
        return result
    row = main.row
    bars = [(plural(size.agents, "agent"), size.wait_mean_seconds) for size in row.options]
    return replace(
        result,
        figures=main.figures(),
        tables=[table_of(Size, row.options), *result.tables],
        warnings=[*result.warnings, *main.warnings()],
        track_record="From arrivals alone, the simulated mean / 90th-percentile wait is "
        f"{row.simulated}; jobs really waited {row.observed}.",
        bar_chart=BarChart("Mean wait", bars),
    )


class _Sized:
    """One pool, and what is said of it."""

    def __init__(self, space: Workspace, sizing: Sizing, goal: Pools) -> None:
        self.sizing, self.pool, self.goal, self.book = sizing, sizing.pool, goal, space.prices()
        self.dates = list(map(from_epoch, sizing.span))
        self.target, self.lacks = goal.target_wait_seconds, self._lacks(space)
        self.has_sizes = bool(sizing.today) and not self.lacks
        self.has_kinds = self.pool.basis == "names" and len(sizing.kinds) > 1
        self.chosen = self._chosen() if self.has_sizes else None
        self.sizes = {n: self._size(n) for n in sizing.sizes(self.chosen)} if sizing.today else {}
        self.row = self._row()

    def _lacks(self, space: Workspace) -> str | None:
        """What the store would need for a size."""
        pipelines = set(self.sizing.history.pipeline)
        share = min(space.ask(synced.stored_share, name, *self.dates) for name in pipelines)
        if share < _WHOLE_ENOUGH:
            return f"the store has only {percent(share)} of the builds. {_IMPORT_ALL}."
        if self.sizing.is_reproduced:
            return None
        return (
            f"agents seem idle during {percent(self.sizing.idle_share)} of the waiting, so more "
            f"will not help unless they ran jobs that the store lacks. {_IMPORT_ALL}."
        )

    def _chosen(self) -> int | None:
        """The size that meets the target; without one, the size that halves the mean wait."""
        if self.target is None:
            return self.sizing.halving()
        return self.sizing.fewest(self.target, self.goal.percentile)

    def _row(self) -> PoolRow:
        sizing = self.sizing
        first = sizing.added(sizing.today + 1)[0][0] if self.has_sizes else None
        return PoolRow(
            queues=[queue for queue in self.pool.queues if queue in sizing.history.by_queue],
            agents=sizing.today or None,
            basis=self.pool.basis,
            jobs=sizing.started,
            cancelled_waiting=sizing.cancelled_waiting,
            busy_share=sizing.busy_share,
            idle_share=sizing.idle_share,
            observed=_waits(sizing.observed),
            simulated=_waits(sizing.simulated),
            agents_needed=None if self.target is None else self.chosen,
            no_size=self._no_size(),
            add_first=self.pool.queues_of(first) if first else None,
            options=list(self.sizes.values()),
            running_by_hour=sizing.by_hour(),
            waiting_by_hour=sizing.by_hour(waiting=True),
        )

    def _no_size(self) -> str | None:
        if not self.sizing.today:
            return "its agents come and go with the load, so its waits are their start-up time."
        if self.lacks or self.chosen or self.target is None:
            return self.lacks
        least = self.sizing.least_wait_seconds(self.goal.percentile)
        if least <= self.target:
            return f"it would take more than {MOST_AGENTS:,}."
        return f"even with an agent idle, jobs waited up to {format_duration(least)}."

    def _size(self, agents: int) -> Size:
        waits, more = self.sizing.waits(agents), agents - self.sizing.today
        said = f"{more:+}".replace("-", "−") if more else "today"
        if more > 0 and self.has_kinds:
            kinds = [f"{count} like {_name(like)}" for like, count in self.sizing.added(agents)]
            said = f"+{listed(kinds, 2)}"
        return Size(
            agents=agents,
            **vars(_waits(waits)),
            cost_per_month_usd=self.sizing.cost_per_month_usd(agents, self.book),
            change=said,
        )

    def headline(self, *, is_alone: bool) -> str:
        row, goal = self.row, self.goal
        pool = quoted(row.queues, 1) + (" queues" if len(row.queues) > 1 else "")
        if row.basis == "plan":
            pool = "GitHub's standard runners"
        observed = format_duration(row.observed.wait_mean_seconds)
        waited = f"Jobs on {pool} waited {observed} on average"
        if not row.agents:
            return f"{'' if is_alone else 'No pool runs out of agents. '}{waited}: {row.no_size}"
        if self.lacks:
            return f"{waited}, but the pool cannot be sized: {row.no_size}"
        meet = f"start {goal.percentile:g}% of jobs within {format_duration(self.target)}"
        if row.no_size:
            return f"No number of agents for {pool} would {meet}: {row.no_size}"
        before, after = self.sizes[row.agents], self.sizes[self.chosen or row.agents]
        waits = [format_duration(size.wait_mean_seconds) for size in (before, after)]
        opening = "" if goal.traffic == 1 else f"At {goal.traffic:g} times the traffic, "
        opening += f"{plural(after.agents, 'agent')} for {pool}"
        if not self.chosen:
            is_idle = before.wait_mean_seconds > 60
            why = "jobs mostly wait while one stands idle" if is_idle else "jobs hardly wait"
            enough = f"{opening} would do, at a mean wait of {waits[0]}"
            return f"{enough}: more will not help, as {why}."
        effect = f"cut the mean wait from {waits[0]} to {waits[1]}" if self.target is None else meet
        more_usd = (after.cost_per_month_usd or 0.0) - (before.cost_per_month_usd or 0.0)
        if abs(more_usd) >= 0.5:
            effect += f", for {words.more_or_less(more_usd, money)} a month"
        instead = "as today" if after is before else f"in place of {row.agents}"
        return f"{opening}, {instead}, would {effect}."

    def figures(self) -> list[Figure]:
        sizes = self.sizing.today, self.chosen or self.sizing.today

        def figure(label: str, pair: Iterable[Any], show: Callable[[float], str]) -> Figure:
            old, new = pair
            moved = (show(old), change(old, new)) if sizes[0] != sizes[1] else ("", "")
            return Figure(label, show(new), *moved, in_headline=True)

        shown = [self.sizes[agents] for agents in sizes]
        costs = [size.cost_per_month_usd for size in shown]
        waiting = map(self.sizing.waiting_per_month_seconds, sizes)
        return [
            figure("Mean wait", (size.wait_mean_seconds for size in shown), format_duration),
            figure("90th percentile", (size.wait_p90_seconds for size in shown), format_duration),
            figure("All jobs' waits a month", waiting, format_duration)
            if None in costs
            else figure("Cost a month", costs, money),
        ]

    def warnings(self) -> Iterator[str]:
        if self.sizing.load >= 1:
            yield overload(self.row.queues, self.sizing.load)
        observed, simulated = self.sizing.observed.mean_seconds, self.sizing.simulated.mean_seconds
        if abs(simulated - observed) > 0.25 * observed + 30 and self.pool.basis != "plan":
            yield (
                f"The simulated mean wait is {change(observed, simulated)} off the observed one, "
                "so take these sizes as rough."
            )

    def notes(self) -> Iterator[str]:
        row = self.row
        if self.chosen and self.has_kinds and (added := self.sizing.added(self.chosen)):
            kinds = (
                f"{count} like {_name(like)} (for {quoted(self.pool.queues_of(like), 1)})"
                for like, count in added[:3]
            )
            yield f"Add {', then '.join(kinds)}."
        if self.has_sizes and row.options[0].cost_per_month_usd is None:
            yield "To see the cost, give each of its queues a usd_per_month in the price book."
        elif self.has_sizes and row.basis != "plan" and not self.pool.monthly_usd(self.book):
            yield "The cost is of busy time alone. A usd_per_month prices idle time too."
        if row.basis == "waits":
            yield "No job names its agent, so the agents are the most jobs seen at once."
        if row.basis == "plan":
            yield "Its agents are the plan's jobs at once, which other repositories use too."
        if row.basis == "elastic" and not self.book.of(row.queues[0]).service:
            yield "If its machines are a fixed number, give `agents` in the price book."
        if self.has_sizes and row.cancelled_waiting:
            jobs = plural(row.cancelled_waiting, "job")
            yield f"{jobs} cancelled while waiting count as load: with more agents, they run."
        yield f"Rests on {plural(row.jobs, 'job')}{words.days(*self.dates)}."

    def charts(self) -> list[Chart]:
        sizes = [sizes_chart(self.row, self.chosen)] if self.has_sizes else []
        return [*sizes, week_chart(self.row)]

    def next_command(self) -> str:
        if self.chosen and self.target is None:
            return command("fleet", "--queue", self.row.queues[0], "--target-wait", "10m")
        pipelines = list(self.sizing.history.pipeline)
        return command("advise", "--goal", "time", "--pipeline", statistics.mode(pipelines))


def _waits(waits: Waits) -> PoolWaits:
    return PoolWaits(wait_mean_seconds=waits.mean_seconds, wait_p90_seconds=waits.p90_seconds)


def _name(agent: Agent) -> str:
    return f'"{agent.names[-1]}"' if agent.names else f'those of "{min(agent.queues)}"'
