"""A build that has not run: steps from a pipeline's definition, times from the model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from explorer.core.estimate import Estimate, Spread
from explorer.predict.model import Model
from explorer.predict.options import Option, Overrides, place
from explorer.predict.profile import Profile
from explorer.replay.build import Build, Job, Spreads, Step, in_order

_NEW_STEP = Spread(math.log(3), math.log(3))


@dataclass(frozen=True)
class Planned:
    key: str
    step: str  # its name in the store, which may know nothing of it
    queue: str
    shards: int = 1  # 0 for a barrier, which only passes its dependencies on
    depends_on: tuple[str, ...] = ()  # keys; one that is not planned is passed over
    label: str = ""  # to show, if not `step`
    work: float = 1.0  # the share of its tests' time that it keeps
    overrides: Overrides | None = None


def planned_build(planned: Sequence[Planned], model: Model, waits: Mapping[str, float]) -> Build:
    """A step with no passed run is taken as its queue's median step, and marked as assumed."""
    places = {each.key: index for index, each in enumerate(planned)}
    steps = []
    for each in planned:
        needs = tuple(places[key] for key in each.depends_on if key in places)
        step = Step(each.label or each.step, each.queue, (), needs)
        if each.shards and model.profiles:
            step = _predicted(step, each, model, waits.get(each.queue, 0.0))
        steps.append(step)
    return Build(model.pipeline, "planned", in_order(steps, f"Pipeline {model.pipeline}"))


def _predicted(step: Step, planned: Planned, model: Model, wait_seconds: float) -> Step:
    if is_known := planned.step in model.profiles:
        own = model.profiles[planned.step].get(planned.queue)
        today = own if own and not own.is_too_fast else model.today(planned.step)
    else:
        today = _median_step(model, planned.queue)
    option = place(model, today, planned.queue, planned.overrides).option(planned.shards)
    seconds = (
        load.setup_seconds + (load.shared_seconds + load.test_seconds) * planned.work
        for load in option.loads
    )
    return step._replace(
        shards=tuple((Job(each, wait_seconds),) for each in seconds),
        basis=option.basis if is_known else "assumed",
        spread=spreads_of(option) if is_known else Spreads(_NEW_STEP, _NEW_STEP),
    )


def _median_step(model: Model, queue: str) -> Profile:
    there = [queues[queue] for queues in model.profiles.values() if queue in queues]
    profiles = there or [model.today(step) for step in model.profiles]
    middle = median(profile.machine_seconds for profile in profiles)
    nearest = min(profiles, key=lambda profile: abs(profile.machine_seconds - middle))
    return replace(nearest, queue=queue)


def spreads_of(option: Option) -> Spreads:
    def spread(estimate: Estimate) -> Spread:
        return Spread.between(estimate.expected, estimate.low, estimate.high)

    return Spreads(spread(option.wall), spread(option.machine))
