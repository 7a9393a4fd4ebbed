"""The rows of `fleet`."""

from typing import Annotated

from explorer.core.durations import format_duration
from explorer.render.rows import About, Column, Row, Seconds, Share, Unit, Usd
from explorer.render.words import money, shortened


class PoolWaits(Row):
    wait_mean_seconds: Seconds
    wait_p90_seconds: Seconds

    def __str__(self) -> str:
        return " / ".join(map(format_duration, (self.wait_mean_seconds, self.wait_p90_seconds)))


class Size(Row):
    agents: Annotated[int, Column("Agents")]
    wait_mean_seconds: Annotated[Seconds, Column("Mean wait")]
    wait_p90_seconds: Annotated[Seconds, Column("90th percentile")]
    cost_per_month_usd: Annotated[
        Usd | None,
        Unit(lambda usd: "" if usd is None else money(usd)),
        Column("Cost a month"),
        About("The agents' fixed price and their billed time; `null` if a queue has no price."),
    ]
    change: Annotated[str, Column("Change"), About("Which agents are added, in words.")]


def pool_name(queues: list[str]) -> str:
    return shortened(queues[0], 28) + (f" +{len(queues) - 1}" if len(queues) > 1 else "")


class PoolRow(Row):
    queues: Annotated[list[str], Column("Pool", show=lambda row: pool_name(row.queues))]
    agents: Annotated[
        int | None,
        Column("Agents", show=lambda row: str(row.agents or "elastic")),
        About("At work at the end of the history; `null` if the pool is elastic."),
    ]
    basis: Annotated[
        str,
        Column("Told by", detail=True),
        About("What tells the agents: `names`, `waits`, `price book`, `plan` or `elastic`."),
    ]
    jobs: Annotated[int, Column("Jobs", detail=True), About("Those that started.")]
    cancelled_waiting: Annotated[int, About("Jobs that were cancelled before they started.")]
    busy_share: Annotated[Share | None, Column("Busy"), About("Of the agents' time at work.")]
    idle_share: Annotated[Share, About("Of the waiting: the part that no load explains.")]
    observed: Annotated[PoolWaits, Column("Observed mean / 90th", show=lambda r: str(r.observed))]
    simulated: Annotated[
        PoolWaits,
        Column("Simulated", show=lambda row: str(row.simulated) if row.agents else ""),
        About("The same waits, from arrivals and durations alone. An elastic pool keeps its own."),
    ]
    agents_needed: Annotated[
        int | None, Column("Needed"), About("The fewest that meet `--target-wait`, if any do.")
    ]
    no_size: Annotated[str | None, About("Why the pool cannot be sized, or meet the target.")]
    add_first: Annotated[list[str] | None, About("The queues that the next agent should serve.")]
    options: Annotated[list[Size], About("From fewer agents than today to twice as many or more.")]
    running_by_hour: Annotated[
        list[float | None], About("Mean jobs in each hour of the week, from Monday 00:00 UTC.")
    ]
    waiting_by_hour: list[float | None]


class Pools(Row):
    pools: Annotated[
        list[PoolRow], About("Those with a limit first, by the time that jobs waited.")
    ]
    traffic: float
    target_wait_seconds: Seconds | None
    percentile: float
