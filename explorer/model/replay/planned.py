"""A build that has not run: steps from a pipeline's definition, times from the model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from explorer.model.estimate import Estimate, Spread
from explorer.model.fleet import Fleet
from explorer.model.options import Option, Overrides, place
from explorer.model.profile import Profile
from explorer.model.replay.build import Build, Doubt, Job, Step, in_order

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


def planned_build(planned: Sequence[Planned], fleet: Fleet, waits: Mapping[str, float]) -> Build:
    """A step with no passed run is taken as its queue's median step, and marked as assumed."""
    places = {each.key: index for index, each in enumerate(planned)}
    steps = []
    for each in planned:
        needs = tuple(places[key] for key in each.depends_on if key in places)
        step = Step(each.label or each.step, each.queue, (), needs)
        if each.shards and fleet.profiles:
            step = _predicted(step, each, fleet, waits.get(each.queue, 0.0))
        steps.append(step)
    return Build(fleet.pipeline, "planned", in_order(steps, f"Pipeline {fleet.pipeline}"))


def _predicted(step: Step, planned: Planned, fleet: Fleet, wait_seconds: float) -> Step:
    if is_known := planned.step in fleet.profiles:
        own = fleet.profiles[planned.step].get(planned.queue)
        today = own if own and not own.hollow else fleet.today(planned.step)
    else:
        today = _median_step(fleet, planned.queue)
    option = place(fleet, today, planned.queue, planned.overrides).option(planned.shards)
    seconds = (
        load.setup_seconds + (load.shared_seconds + load.test_seconds) * planned.work
        for load in option.loads
    )
    return step._replace(
        shards=tuple((Job(each, wait_seconds),) for each in seconds),
        basis=option.basis if is_known else "assumed",
        doubt=doubt_of(option) if is_known else Doubt(_NEW_STEP, _NEW_STEP),
    )


def _median_step(fleet: Fleet, queue: str) -> Profile:
    there = [queues[queue] for queues in fleet.profiles.values() if queue in queues]
    profiles = there or [fleet.today(step) for step in fleet.profiles]
    middle = median(profile.machine_seconds for profile in profiles)
    nearest = min(profiles, key=lambda profile: abs(profile.machine_seconds - middle))
    return replace(nearest, queue=queue)


def doubt_of(option: Option) -> Doubt:
    def spread(estimate: Estimate) -> Spread:
        return Spread.between(estimate.expected, estimate.low, estimate.high)

    return Doubt(spread(option.wall), spread(option.machine))
