"""What a queue costs, and what it can run."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace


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

    def billed_seconds(self, job_seconds: float) -> float:
        unit = self.round_up_seconds
        return math.ceil(round(job_seconds / unit, 9)) * unit if unit else job_seconds


# Queue names mostly say whose hardware they are. A price book can always say otherwise.
_VENDORS = {
    "arm": r"arm|aarch|graviton",
    "cpu": r"cpu",
    "amd": r"amd(?!64)|rocm|mi\d{3}",
    "intel": r"intel|hpu|xpu|gaudi",
    "ascend": r"ascend|npu",
    "google": r"tpu",
    "nvidia": r"nvidia|cuda|dgx|(?<![a-z])(?:g?[abh]\d00|l40?s?|t4|a10g?)(?![a-z\d])",
}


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
        name = queue.lower()
        vendor = next((v for v, pattern in _VENDORS.items() if re.search(pattern, name)), None)
        count = re.search(r"(?:gpu|[a-z]\d+[a-z]?)[_-]x?([1248])(?:[_-]|$)", name)
        told = Price(devices=int(count[1]) if count else None, vendor=vendor)
        return self.queues.get(queue, Price()).over(told)

    def is_priced(self, queue: str) -> bool:
        return self.queues.get(queue, Price()).usd_per_hour is not None

    def cost_usd(self, queue: str, job_seconds: Iterable[float]) -> float | None:
        """What these jobs are billed, or None on an unpriced queue."""
        return self.ranking_usd(queue, job_seconds) if self.is_priced(queue) else None

    def ranking_usd(self, queue: str, job_seconds: Iterable[float]) -> float:
        """The cost to compare options by: at the assumed price, where there is no real one."""
        price = self.queues.get(queue, Price())
        return sum(map(price.billed_seconds, job_seconds)) / 3600 * self.ranking_rate(queue)

    def ranking_rate(self, queue: str) -> float:
        rate = self.queues.get(queue, Price()).usd_per_hour
        if rate is None:
            return (self.assumed_usd_per_hour or 0.0) * (self.of(queue).devices or 1)
        return rate

    def misfit(self, step: str, source: str, target: str) -> str | None:
        """Why a step that runs on `source` should not be sent to `target`, if there is a reason."""
        here, there = self.of(source), self.of(target)
        if source == target:
            return None
        if here.vendor and there.vendor and here.vendor != there.vendor:
            return f"it is {there.vendor} hardware, not {here.vendor}"
        asked = re.search(r"\b(\d) ?(?:gpus?\b|x?[a-z]{1,2}\d00)", step.lower())
        needed = int(asked[1]) if asked else here.devices
        if needed and needed > (there.devices or needed):
            return f"it has {there.devices} of the {needed} devices that the step needs"
        return None
