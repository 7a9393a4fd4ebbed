"""What vLLM's planner would make of a step that is enrolled in automatic sharding."""

import math
from dataclasses import dataclass

from explorer.core.estimate import Basis
from explorer.definitions.records import Timed
from explorer.predict.model import Model
from explorer.predict.options import Overrides, place
from explorer.predict.profile import Profile
from explorer.predict.splitting import vllm_shards
from explorer.predict.splitting.vllm import MAX_SHARDS, room_seconds

WORTHWHILE = 0.1  # the share of its wall time that a step must gain


@dataclass(frozen=True)
class Planning:
    """One step, or its mirror, before and after."""

    step: str
    queue: str
    before: tuple[float, ...]  # each job's seconds
    after: tuple[float, ...]
    basis: Basis
    is_timed: bool

    @classmethod
    def unchanged(cls, profile: Profile, is_timed: bool = True) -> "Planning":
        jobs = profile.shard_seconds
        return cls(profile.step, profile.queue, jobs, jobs, "measured", is_timed)

    @property
    def gains(self) -> bool:
        return max(self.after) <= (1 - WORTHWHILE) * max(self.before)


@dataclass(frozen=True)
class Enrollment:
    step: str
    own: Planning
    mirror: Planning | None
    has_mirror: bool  # one with no passed run has no planning, and stays one job
    obstacle: str | None = None

    @property
    def mirror_shards(self) -> int | None:
        return len(self.mirror.after) if self.mirror else 1 if self.has_mirror else None

    @property
    def plannings(self) -> list[Planning]:
        return [self.own, *filter(None, [self.mirror])]


def shards_for(
    profile: Profile, timed: Timed | None, share: float = 1.0, setup_seconds: float | None = None
) -> int:
    """The planner's count. With no test timings, the fewest that could keep within its budget."""
    if timed and share == 1:
        return vllm_shards(timed.suite, timed.setup_seconds)
    setup = profile.setup.seconds if setup_seconds is None else setup_seconds
    room = room_seconds(setup)
    most = min(MAX_SHARDS, int(profile.test_count() or MAX_SHARDS))
    return max(1, min(most, math.ceil(profile.work_seconds(setup) * share / room)))


def planned(
    model: Model, profile: Profile, timed: Timed | None, setup_seconds: float | None
) -> Planning:
    shards = shards_for(profile, timed, setup_seconds=setup_seconds)
    if shards == profile.shards == 1:
        return Planning.unchanged(profile, bool(timed))
    # The planner balances by time, so its shards are nearer to even than hashed ones.
    overrides = timed.overrides if timed else Overrides(setup_seconds, even=True)
    option = place(model, profile, profile.queue, overrides).option(shards)
    basis = option.basis if timed else "assumed"
    jobs = profile.shard_seconds, option.job_seconds
    return Planning(profile.step, profile.queue, *jobs, basis, bool(timed))
