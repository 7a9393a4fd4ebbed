"""Which builds the demo has, and what is to go wrong in each."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from itertools import count

from explorer.synthetic.truth import Truth

BAD_PULL_REQUEST = 0.15
PUSHED_AGAIN = 0.12
SECOND_PUSH_SECONDS = 1200


@dataclass(frozen=True)
class ScheduledBuild:
    number: int
    day: int
    created_at: datetime
    pull_request: str | None = None
    breaks: str | None = None  # the step that the pull request's own change fails
    canceled_after: float | None = None
    # The last pull request meets every kind of failure, to show what triage makes of each.
    unlucky: bool = False


def schedule(demo: Truth) -> Iterator[ScheduledBuild]:
    rng, numbers = random.Random(demo.seed), count(1001)
    tested = [s.label for s in demo.steps if s.tests > 1 and not s.nightly_only and not s.optional]
    for day in range(demo.days):
        midnight = datetime.combine(demo.first_day + timedelta(day), time())
        for slot in range(demo.pull_requests_a_day):
            number = next(numbers)
            push = ScheduledBuild(
                number, day, midnight + timedelta(hours=9 + 5 * slot), str(number - 600)
            )
            if (day, slot) == (demo.days - 1, demo.pull_requests_a_day - 1):
                push = replace(push, unlucky=True, breaks="Engine")
            elif rng.random() < BAD_PULL_REQUEST:
                push = replace(push, breaks=rng.choice(tested))
            elif rng.random() < PUSHED_AGAIN:
                yield replace(push, canceled_after=rng.choice([None, SECOND_PUSH_SECONDS]))
                again = push.created_at + timedelta(seconds=SECOND_PUSH_SECONDS)
                push = replace(push, number=next(numbers), created_at=again)
            yield push
        yield ScheduledBuild(next(numbers), day, midnight + timedelta(hours=21))
