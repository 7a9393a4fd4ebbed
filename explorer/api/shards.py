"""Shards against queues for one step."""

import math
from collections.abc import Iterable, Mapping
from itertools import islice

from explorer.api.workspace import Questions, Workspace
from explorer.durations import parse_duration
from explorer.errors import ExplorerError
from explorer.model import recommend
from explorer.model.options import Option, Overrides
from explorer.model.sweep import Sweep, suggested_queues, sweep
from explorer.names import MAX_SHARDS
from explorer.report.result import Result
from explorer.report.shards import ShardsResult

USUAL_SHARDS = 8
MAX_COUNTS = 64
MAX_QUEUES = 8


class ShardQuestions(Questions):
    def shards(
        self,
        step: str,
        *,
        pipeline: str | None = None,
        from_queue: str | None = None,
        queues: str | Iterable[str] = (),
        shards: int | Iterable[int] | None = None,
        setup: str | float | None = None,
        speed: float | Mapping[str, float] | None = None,
        budget: str | float | None = None,
        splitter: str | None = None,
        unit: str | None = None,
        show_shards: int | None = None,
        show_queue: str | None = None,
    ) -> Result:
        """Predict a step as each count of `shards` on each of `queues`, and recommend one.

        `speed` is test time on another queue as a multiple of today's, for all or by queue.
        The headline and the card are about the recommendation, or about `show_shards` and
        `show_queue`.
        """
        space = self._space
        pipeline, step = space.step(step, pipeline)
        fleet, book = space.fleet(pipeline, step), space.prices()
        today = fleet.today(step, from_queue and space.queue(from_queue))
        asked = [space.queue(q) for q in ([queues] if isinstance(queues, str) else queues)]
        named = [space.queue(q) for q in speed] if isinstance(speed, Mapping) else []
        shown = [space.queue(show_queue)] if show_queue else []
        asked = list(
            dict.fromkeys([*(asked or suggested_queues(fleet, today, book)), *named, *shown])
        )
        if len(asked) > MAX_QUEUES:
            raise ExplorerError(f"Compare at most {MAX_QUEUES} queues at once; got {len(asked)}.")
        if splitter not in (None, "even") or unit is not None:
            raise ExplorerError(f'"{step}" has no test timings, so the splitter can only be even.')
        overrides = Overrides(
            setup_seconds=None if setup is None else parse_duration(setup, "The setup"),
            speeds=_speeds(space, speed, [queue for queue in asked if queue != today.queue]),
            even=splitter == "even",
        )
        counts = _counts(shards, today.shards, show_shards)
        budget_seconds = None if budget is None else parse_duration(budget, "The budget")
        found = sweep(fleet, today, book, asked, counts, budget_seconds, overrides)
        chosen = _chosen(found, shown[0] if shown else found.recommended.queue, show_shards)
        return ShardsResult(pipeline, found, chosen, book, space.is_synthetic(pipeline))


def _counts(shards: int | Iterable[int] | None, today: int, shown: int | None) -> list[int]:
    if shards is None:
        top = max(USUAL_SHARDS, min(today + 2, MAX_SHARDS))
        counts = [*range(1, top + 1, math.ceil(top / (MAX_COUNTS - 1))), today]
    else:
        counts = list(islice(shards, MAX_COUNTS + 1)) if isinstance(shards, Iterable) else [shards]
    if not 1 <= len(counts) <= MAX_COUNTS:
        raise ExplorerError(f"Give from 1 to {MAX_COUNTS} shard counts to compare.")
    counts += [] if shown is None else [shown]
    for count in counts:
        if not hasattr(count, "__index__") or not 1 <= count <= MAX_SHARDS:
            raise ExplorerError(f"Shards must be from 1 to {MAX_SHARDS:,}; got {count!r}.")
    return [int(count) for count in counts]


def _speeds(
    space: Workspace, speed: float | Mapping[str, float] | None, others: list[str]
) -> dict[str, float]:
    if speed is None:
        return {}
    given = speed if isinstance(speed, Mapping) else dict.fromkeys(others, speed)
    speeds = {space.queue(queue): factor for queue, factor in given.items()}
    if not speeds or not set(speeds) <= set(others):
        raise ExplorerError("A speed is relative to today's queue, so give it for another queue.")
    for factor in speeds.values():
        if not isinstance(factor, int | float) or not 0.01 <= factor <= 100:
            raise ExplorerError(
                f"A speed must be from 0.01 to 100, where 0.5 halves the test time; got {factor}."
            )
    return speeds


def _chosen(found: Sweep, queue: str, shards: int | None) -> Option:
    there = [option for option in found.options if option.queue == queue]
    if shards is None:
        return recommend.on_one_queue(there, found.budget_seconds)
    return next(option for option in there if option.shards == shards)


def ranked_steps(space: Workspace, pipeline: str) -> list[str]:
    """The steps that can be predicted. Current, priced and slow ones come first."""

    def rank() -> list[str]:
        fleet, priced = space.fleet(pipeline), space.prices().is_priced
        profiles = [fleet.today(step) for step in fleet.profiles]
        places = sorted({run.place for run in space.history(pipeline).runs})
        lately = places[-10:][0] if places else 0
        profiles.sort(
            key=lambda p: (p.runs[-1].place < lately, not priced(p.queue), -p.wall_seconds)
        )
        return [profile.step for profile in profiles]

    return space.remember(("ranked steps", pipeline), rank)
