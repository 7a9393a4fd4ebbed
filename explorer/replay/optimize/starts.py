"""Where the search starts: on quick frontiers that each leave something out."""

from collections.abc import Collection, Iterator, Sequence

from explorer.replay.build import Step
from explorer.replay.optimize import frontier
from explorer.replay.optimize.choices import Choice
from explorer.replay.optimize.search import Picks

POINTS, POINTS_A_SURCHARGE = 16, 4  # taken from along each frontier


def frontier_of(
    steps: Sequence[Step],
    choices_by_step: Sequence[Sequence[Choice]],
    *,
    surcharge: float = 0.0,
    instant: Collection[int] = (),
) -> frontier.Frontier:
    """With `surcharge` on each hour of a limited queue, and the `instant` steps taking no time."""

    def seconds_and_cost(position: int, choice: Choice) -> tuple[float, float]:
        seconds = 0.0 if position in instant else choice.seconds
        return seconds, choice.cost + choice.tie_break + surcharge * choice.limited_hours

    options = [
        [seconds_and_cost(position, choice) for choice in choices]
        for position, choices in enumerate(choices_by_step)
    ]
    return frontier.frontier(options, [step.needs for step in steps])


def starts(
    steps: Sequence[Step],
    choices_by_step: Sequence[Sequence[Choice]],
    plain: frontier.Curve,
    rare: Collection[int],
    target_seconds: float,
) -> Iterator[Picks]:
    """Each step at its quickest, then points of the `plain` frontier and of variations on it."""
    seconds_by_step = ([choice.seconds for choice in choices] for choices in choices_by_step)
    yield tuple(seconds.index(min(seconds)) for seconds in seconds_by_step)

    curves = [(plain, POINTS)]
    if rare:
        curves.append((frontier_of(steps, choices_by_step, instant=rare).points, POINTS))
    for surcharge in _surcharges(choices_by_step):
        found = frontier_of(steps, choices_by_step, surcharge=surcharge, instant=rare)
        curves.append((found.points, POINTS_A_SURCHARGE))
    for curve, count in curves:
        # Points short of the target leave room for waits and for noise.
        for share in (1, 0.95, 0.85, 0.7, 0.5):
            within = [point for point in curve if point[0] <= share * target_seconds]
            yield frontier.picks(within[-1] if within else curve[0], len(steps))
        for point in frontier.thinned(curve, count):
            yield frontier.picks(point, len(steps))


def _surcharges(choices_by_step: Sequence[Sequence[Choice]]) -> list[float]:
    """Each keeps more work off the limited queues, whose waits the frontier ignores."""
    break_even = []  # the surcharge at which a step leaves its cheapest choice
    for choices in choices_by_step:
        cheapest = min(choices, key=lambda choice: choice.cost)
        lightest = min(choices, key=lambda choice: (choice.limited_hours, choice.cost))
        if (hours_freed := cheapest.limited_hours - lightest.limited_hours) > 0:
            break_even.append((lightest.cost - cheapest.cost) / hours_freed)
    break_even.sort()
    shares = (0.25, 0.5, 0.75, 0.999) if break_even else ()
    return sorted({break_even[int(share * len(break_even))] * 1.001 for share in shares})
