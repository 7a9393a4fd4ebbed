"""Shards against queues for one step: every option, and the one to take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from explorer.core.changes import StepChange
from explorer.predict import recommend
from explorer.predict.curve import ShardCurve
from explorer.predict.model import Model
from explorer.predict.prediction import Prediction
from explorer.predict.predictor import Predictor
from explorer.predict.profile import Profile
from explorer.runners.prices import PriceBook

MAX_SUGGESTED_QUEUES = 4


@dataclass(frozen=True)
class Sweep:
    profile: Profile
    today: Prediction
    curves: Mapping[str, ShardCurve]
    options: tuple[Prediction, ...]  # by queue, then by shards
    recommended: Prediction
    objections: Mapping[str, str]  # by queue
    suspects: tuple[Profile, ...]  # the step on those queues where it was too fast to be true
    budget_seconds: float | None


def sweep(
    predictor: Predictor,
    changes: Sequence[StepChange],
    shards: Sequence[int],
    book: PriceBook,
    budget_seconds: float | None,
) -> Sweep:
    """`changes` are of one step, one for each queue. Each is tried at each count of `shards`."""
    step, from_queue, setup = changes[0].step, changes[0].from_queue, changes[0].setup
    baseline = predictor.baseline(step, from_queue, setup)
    model, profile = baseline.model, baseline.profile
    found = (predictor.curve(replace(change, shards=shards[0])) for change in changes)
    curves = {curve.queue: curve for curve in found}
    queues = list(curves)
    options = {q: [curve.at(n) for n in sorted(set(shards))] for q, curve in curves.items()}
    objections = {q: why for q, p in curves.items() if (why := recommend.objection(p, book))}
    # Where the user asked only for queues that are not advised, the best of those is the answer.
    eligible = [queue for queue in queues if queue not in objections] or queues
    best = {queue: recommend.on_one_queue(options[queue], budget_seconds) for queue in eligible}
    return Sweep(
        profile=profile,
        today=predictor.today(step, from_queue, setup),
        curves=curves,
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
