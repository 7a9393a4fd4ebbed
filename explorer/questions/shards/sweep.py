"""Shards against queues for one step: every option, and the one to take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from explorer.predict import recommend
from explorer.predict.model import Model
from explorer.predict.options import Option, Overrides, Placement, place
from explorer.predict.profile import Profile
from explorer.runners.prices import PriceBook

MAX_SUGGESTED_QUEUES = 4


@dataclass(frozen=True)
class Sweep:
    profile: Profile
    today: Option
    placements: Mapping[str, Placement]
    options: tuple[Option, ...]  # by queue, then by shards
    recommended: Option
    objections: Mapping[str, str]  # by queue
    suspects: tuple[Profile, ...]  # the step on those queues where it was too fast to be true
    budget_seconds: float | None


def sweep(
    model: Model,
    profile: Profile,
    book: PriceBook,
    queues: Sequence[str],
    shards: Sequence[int],
    budget_seconds: float | None,
    overrides: Overrides,
) -> Sweep:
    placements = {queue: place(model, profile, queue, overrides) for queue in queues}
    options = {q: [p.option(n) for n in sorted(set(shards))] for q, p in placements.items()}
    objections = {q: why for q, p in placements.items() if (why := recommend.objection(p, book))}
    # Where the user asked only for queues that are not advised, the best of those is the answer.
    eligible = [queue for queue in queues if queue not in objections] or queues
    best = {queue: recommend.on_one_queue(options[queue], budget_seconds) for queue in eligible}
    return Sweep(
        profile=profile,
        today=place(model, profile, profile.queue, overrides.as_it_runs()).option(profile.shards),
        placements=placements,
        options=tuple(option for each in options.values() for option in each),
        recommended=recommend.among_queues(best, profile.queue, book, budget_seconds),
        objections=objections,
        suspects=tuple(
            own
            for queue, own in model.profiles[profile.step].items()
            if own.too_fast and queue in (profile.queue, *queues)
        ),
        budget_seconds=budget_seconds,
    )


def suggested_queues(model: Model, profile: Profile, book: PriceBook) -> list[str]:
    """Today's queue, and those that fit the step and have a known speed against it."""
    linked = model.links.get(profile.queue, {})
    ran_on = model.profiles[profile.step]
    others = sorted(
        (
            q
            for q in {*ran_on, *linked} - {profile.queue}
            if not book.misfit(profile.step, profile.queue, q)
        ),
        key=lambda q: (q not in ran_on, -len(linked.get(q, ())), q),
    )
    return [profile.queue, *others][:MAX_SUGGESTED_QUEUES]
