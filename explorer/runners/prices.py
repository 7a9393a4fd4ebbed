"""What a queue costs, and what it can run."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace

from explorer.runners import hardware
from explorer.runners.billing import Bill, billed_seconds


@dataclass(frozen=True)
class Price:
    """What is known of one queue. With no `usd_per_hour` it is unpriced, which is not free."""

    usd_per_hour: float | None = None
    devices: int | None = None
    vendor: str | None = None
    agents: int | None = None
    round_up_seconds: float | None = None

    def over(self, base: "Price") -> "Price":
        """`base`, with whatever this price says."""
        return replace(base, **{k: v for k, v in asdict(self).items() if v is not None})


_UNKNOWN = Price()


@dataclass(frozen=True)
class PriceBook:
    queues: Mapping[str, Price] = field(default_factory=dict)
    assumed_usd_per_hour: float | None = None  # per device, to rank unpriced queues by

    def over(self, base: "PriceBook") -> "PriceBook":
        """`base`, with whatever this book says."""
        ours = {q: price.over(base.queues.get(q, Price())) for q, price in self.queues.items()}
        assumed = self.assumed_usd_per_hour
        return PriceBook(
            {**base.queues, **ours}, base.assumed_usd_per_hour if assumed is None else assumed
        )

    def of(self, queue: str) -> Price:
        """The queue's entry, with the vendor and devices that its name gives away."""
        named = hardware.of_queue(queue)
        return self._entry(queue).over(Price(devices=named.devices, vendor=named.vendor))

    def is_priced(self, queue: str) -> bool:
        return self._entry(queue).usd_per_hour is not None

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
        unit = self._entry(queue).round_up_seconds
        if unit:
            job_seconds = (billed_seconds(seconds, unit) for seconds in job_seconds)
        return sum(job_seconds) / 3600 * self.ranking_rate(queue)

    def ranking_rate(self, queue: str) -> float:
        """Dollars an hour: the queue's own price, or the assumed one for each of its devices."""
        entry = self._entry(queue)
        if entry.usd_per_hour is not None:
            return entry.usd_per_hour
        devices = entry.devices or hardware.of_queue(queue).devices or 1
        return (self.assumed_usd_per_hour or 0.0) * devices

    def misfit(self, step: str, source: str, target: str) -> str | None:
        """Why a step that runs on `source` should not be sent to `target`, if there is a reason."""
        if source == target:
            return None
        here, there = self.of(source), self.of(target)
        if here.vendor and there.vendor and here.vendor != there.vendor:
            return f"it is {there.vendor} hardware, not {here.vendor}"
        needed = hardware.of_step(step).devices or here.devices
        if needed and there.devices and needed > there.devices:
            return f"it has {there.devices} of the {needed} devices that the step needs"
        return None

    def _entry(self, queue: str) -> Price:
        return self.queues.get(queue, _UNKNOWN)
