"""What a forecast has to say of pools, own machines and included minutes."""

from collections.abc import Collection, Iterator

import numpy as np

from explorer.core.durations import DAYS_A_MONTH, format_duration
from explorer.model.fleet.pools import Pool
from explorer.model.forecast.forecast import Forecast
from explorer.model.forecast.outcome import Outcome
from explorer.model.prices.billing import Bill
from explorer.render.words import money, percent, quoted

_MONTH_SECONDS = DAYS_A_MONTH * 86_400


def fleet_notes(found: Forecast) -> list[str]:
    """Each could change the decision, the first the most."""
    notes = list(_agents_that_cannot_help(found))
    if found.before.monthly is None:
        return notes
    for pool in found.after.month.fleet.pools:
        if pool.is_elastic:
            continue
        is_used = _monthly(found.after, pool.queues).machine_seconds > 0
        if is_used and (load := _load(found.after, pool)) >= 1:
            notes.append(
                f"The work on {quoted(pool.queues, 1)} is {percent(load)} of what its agents could "
                "do around the clock, so their backlog would grow without end."
            )
        if found.scenario.changes:
            notes += _own_machines(found, pool)
    if found.before.included_usd != found.after.included_usd:
        notes.append(
            f"A build is at list price. The plan's included minutes take "
            f"{money(found.before.included_usd)} off the month today, and "
            f"{money(found.after.included_usd)} with the change."
        )
    return notes


def _agents_that_cannot_help(found: Forecast) -> Iterator[str]:
    before = found.before.month
    for queue, agents in found.scenario.agent_limits.items():
        jobs = [runs.jobs[runs.present] for runs in before.on(queue)]
        waited, queued = (sum(each[part].sum() for each in jobs) for part in ("wait", "queued"))
        if agents > (before.fleet.agents_of(queue) or agents) and queued < waited / 2:
            yield (
                f'More agents will not help "{queue}" much: {percent(1 - queued / waited)} of its '
                "waiting was while an agent stood idle, or ran jobs that the store lacks."
            )


def _own_machines(found: Forecast, pool: Pool) -> Iterator[str]:
    """Time on them is a wait, not dollars. Against a hosted queue, both count."""
    before, after, book = found.before, found.after, found.after.month.book
    gained = (_monthly(after, pool.queues) - _monthly(before, pool.queues)).machine_seconds
    if not (fixed := pool.monthly_usd(book)) or abs(gained) < 1:
        return
    own = quoted(pool.queues, 1)
    hosted = [
        queue
        for queue in sorted({*before.monthly_bills, *after.monthly_bills})
        if book.of(queue).usd_per_hour
        and (_monthly(after, [queue]) - _monthly(before, [queue])).machine_seconds * gained < 0
    ]
    old, new = (_monthly(side, hosted).priced_usd for side in (before, after))
    if old == new:
        yield (
            f"The machines of {own} cost {money(fixed)} a month, busy or idle, so time there "
            "changes waits and not the bill."
        )
        return
    # The share of a month in which an agent's work would cost its price on the hosted queue.
    break_even = fixed / len(pool.agents) / (abs(new - old) / abs(gained) * _MONTH_SECONDS)
    yield (
        f"On {own}, jobs wait {_waits(found, pool.queues)} and its machines cost {money(fixed)} a "
        f"month, busy or idle. On {quoted(hosted, 2)}, they wait {_waits(found, hosted)} and cost "
        f"{money(old)} → {money(new)}. The break-even load is {percent(break_even)}: a busier "
        f"machine is cheaper to own, and these would be {percent(_load(after, pool))} busy."
    )


def _monthly(side: Outcome, queues: Collection[str]) -> Bill:
    return Bill.total(side.monthly_bills.get(queue, Bill()) for queue in queues)


def _load(side: Outcome, pool: Pool) -> float:
    others = Bill.total(side.history.others_monthly.get(queue, Bill()) for queue in pool.queues)
    work = _monthly(side, pool.queues) + others * side.month.traffic
    return work.machine_seconds / (len(pool.agents) * _MONTH_SECONDS)


def _waits(found: Forecast, queues: Collection[str]) -> str:
    """The mean wait of the pipeline's jobs there, on each side that has any."""
    means = []
    for side in (found.before, found.after):
        there = [times for times in side.schedule.every() if times.runs.queue in queues]
        if waits := [wait for t in there for wait in (t.start - t.runnable)[t.ran]]:
            means.append(format_duration(float(np.mean(waits))))
    return " → ".join(dict.fromkeys(means))
