"""What a queue costs, and what it can run."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from explorer.model.prices import hardware
from explorer.model.prices.billing import Bill, billed_seconds


@dataclass(frozen=True)
class Price:
    """What is known of one queue. With no `usd_per_hour` it is unpriced, which is not free."""

    usd_per_hour: float | None = None
    devices: int | None = None
    vendor: str | None = None
    agents: int | None = None
    round_up_seconds: float | None = None
    cores: int | None = None
    memory_gb: float | None = None
    arch: str | None = None  # x64 or arm64
    service: str | None = None  # whose hosted runner it is; its others are the alternatives
    usd_per_month: float | None = None  # for each agent, busy or idle

    def over(self, base: "Price") -> "Price":
        """`base`, with whatever this price says. Time on a machine paid by the month is free."""
        if self.usd_per_month is not None:
            base = replace(base, usd_per_hour=0.0, round_up_seconds=None, service=None)
        return replace(base, **_given(self))


@dataclass(frozen=True)
class Plan:
    """What a GitHub plan allows on the standard runners, for the whole account."""

    included_minutes: int  # a month, on Linux
    jobs_at_once: int
    macos_jobs_at_once: int


# From docs.github.com: "GitHub Actions billing" and "Actions limits".
GITHUB_PLANS = {
    "free": Plan(2_000, 20, 5),
    "pro": Plan(3_000, 40, 5),
    "team": Plan(3_000, 60, 5),
    "enterprise": Plan(50_000, 500, 50),
}


@dataclass(frozen=True)
class PriceBook:
    queues: Mapping[str, Price] = field(default_factory=dict)
    assumed_usd_per_hour: float | None = None  # per device, to rank unpriced queues by
    public_repository: bool | None = None  # then GitHub's standard runners are larger, and free
    github_plan: str | None = None
    standard_runners: frozenset[str] | None = None  # GitHub's, which a plan covers
    uncounted: frozenset[str] | None = None  # paid by the month, and nothing tells for how many

    def over(self, base: "PriceBook") -> "PriceBook":
        """`base`, with whatever this book says."""
        ours = {q: price.over(base.queues.get(q, Price())) for q, price in self.queues.items()}
        return replace(base, **{**_given(self), "queues": {**base.queues, **ours}})

    def with_uncounted(self, queues: frozenset[str]) -> "PriceBook":
        """A price for each machine is no price without their number."""
        blank = {q: replace(self.queues[q], usd_per_hour=None, usd_per_month=None) for q in queues}
        return replace(self, queues={**self.queues, **blank}, uncounted=queues)

    @property
    def plan(self) -> Plan | None:
        return GITHUB_PLANS[self.github_plan] if self.github_plan else None

    def plan_queues(self) -> list[str]:
        """The queues that the plan's minutes and limits apply to."""
        standard = sorted(self.standard_runners or ()) if self.plan else []
        return [queue for queue in standard if self.of(queue).service == "github"]

    def included_usd(self, usage: Mapping[str, float], others: Mapping[str, float]) -> float:
        """What the plan's minutes take off a month's dollars by queue, after `others` used theirs.

        GitHub uses them up by list price.
        """
        if not self.plan:
            return 0.0
        worth = self.plan.included_minutes / 60 * (self.of("ubuntu-latest").usd_per_hour or 0.0)
        queues = self.plan_queues()
        ours, theirs = (math.fsum(usd.get(q, 0.0) for q in queues) for usd in (usage, others))
        return min(ours, max(0.0, worth - theirs))

    def of(self, queue: str) -> Price:
        """The queue's entry, with what its name gives away."""
        if queue not in self._described:
            entry, named = self.queues.get(queue, Price()), hardware.of_queue(queue)
            arch = "arm64" if named.is_arm or entry.vendor == "arm" else "x64"
            told = Price(devices=named.devices, vendor=named.vendor, cores=named.cores, arch=arch)
            self._described[queue] = entry.over(told)
        return self._described[queue]

    @cached_property
    def _described(self) -> dict[str, Price]:
        return {}

    def is_priced(self, queue: str) -> bool:
        return self.of(queue).usd_per_hour is not None

    def bill(self, queue: str, job_seconds: Iterable[float]) -> Bill:
        """What these jobs come to on the queue."""
        if not (jobs := list(job_seconds)):
            return Bill()
        seconds = math.fsum(jobs)
        if not self.is_priced(queue):
            return Bill(seconds, unpriced_seconds=seconds, has_unpriced=True)
        return Bill(seconds, self.ranking_usd(queue, jobs), has_priced=True)

    def cost_usd(self, queue: str, job_seconds: Iterable[float]) -> float | None:
        """What these jobs are billed, or None on an unpriced queue."""
        return self.ranking_usd(queue, job_seconds) if self.is_priced(queue) else None

    def ranking_usd(self, queue: str, job_seconds: Iterable[float]) -> float:
        """The cost to compare options by: at the assumed price, where there is no real one."""
        unit = self.of(queue).round_up_seconds
        if unit:
            job_seconds = (billed_seconds(seconds, unit) for seconds in job_seconds)
        return sum(job_seconds) / 3600 * self.ranking_rate(queue)

    def ranking_rate(self, queue: str) -> float:
        """Dollars an hour: the queue's own price, or the assumed one for each of its devices."""
        entry = self.of(queue)
        if entry.usd_per_hour is not None:
            return entry.usd_per_hour
        return (self.assumed_usd_per_hour or 0.0) * (entry.devices or 1)

    def misfit(self, step: str, source: str, target: str) -> str | None:
        """Why a step that runs on `source` should not be sent to `target`, if there is a reason."""
        if source == target:
            return None
        here, there = self.of(source), self.of(target)
        if self.is_other_architecture(source, target):
            return f"it is {there.arch}, and the step has not run on that"
        if here.vendor and there.vendor and _platform(here) != _platform(there):
            return f"it is {there.vendor} hardware, not {here.vendor}"
        needed = hardware.of_step(step).devices or here.devices
        if needed and there.devices and needed > there.devices:
            return f"it has {there.devices} of the {needed} devices that the step needs"
        return None

    def is_same_kind(self, one: str, other: str) -> bool:
        """Whether two queues may differ only in their size."""
        ours, theirs = self.of(one), self.of(other)
        return (_platform(ours), ours.arch) == (_platform(theirs), theirs.arch)

    def is_other_architecture(self, one: str, other: str) -> bool:
        """Whether two queues are alike but for x64 and arm64."""
        ours, theirs = self.of(one), self.of(other)
        return _platform(ours) == _platform(theirs) and ours.arch != theirs.arch

    def most_workers(self, queue: str) -> int | None:
        """A worker needs a device where the queue has any, and else a core."""
        entry = self.of(queue)
        return entry.devices or entry.cores

    def neighbours(self, queue: str, preferred: Collection[str] = ()) -> list[str]:
        """The next larger and the next smaller machine, and the same size on arm64, if any."""
        own = self.of(queue)
        if not own.cores or own.devices:
            return []
        ratios = {}
        for name in filter(self.is_priced, self.queues):
            other = self.of(name)
            if other.cores and other.service == own.service and not other.devices:
                ratios[name] = math.log(other.cores / own.cores)
        nearest = sorted(ratios, key=lambda name: (abs(ratios[name]), name not in preferred))
        alike = [name for name in nearest if self.is_same_kind(queue, name)]
        larger = [name for name in alike if ratios[name] > 0]
        smaller = [name for name in alike if ratios[name] < 0]
        ported = [name for name in nearest if self.is_other_architecture(queue, name)]
        return larger[:1] + smaller[:1] + (ported[:1] if own.arch == "x64" else [])


def _given(value: Price | PriceBook) -> dict[str, Any]:
    known = ((each.name, getattr(value, each.name)) for each in fields(value))
    return {name: said for name, said in known if said is not None}


def _platform(price: Price) -> str:
    """A plain Linux machine goes by several vendors' names, or by none."""
    return "linux" if price.vendor in (None, "cpu", "arm", "linux") else str(price.vendor)
