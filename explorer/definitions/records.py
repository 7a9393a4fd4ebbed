"""What a store knows of a definition's steps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

from explorer.core.names import display
from explorer.definitions.definition import DefinedStep
from explorer.predict import fit
from explorer.predict.model import Model
from explorer.predict.options import Overrides
from explorer.predict.profile import Profile
from explorer.predict.splitting import split
from explorer.predict.suite import Suite
from explorer.runners.prices import PriceBook


@dataclass(frozen=True)
class Timed:
    """A step's test timings on one queue."""

    suite: Suite
    setup_seconds: float
    overrides: Overrides  # to predict it as vLLM's planner would split it

    def scaled(self, factor: float, setup_seconds: float) -> "Timed":
        """The same tests where they take `factor` times as long."""
        suite = fit.scaled(self.suite, factor)

        @cache
        def loads(count: int) -> list[tuple[float, float]]:
            shards = split(suite, count, "vllm", "test", setup_seconds).shards
            return [(shard.shared_seconds, shard.test_seconds) for shard in shards]

        return Timed(suite, setup_seconds, Overrides(setup_seconds, split=loads))


class Names:
    """Finds a step among a store's, by label and then by key."""

    def __init__(self, known: Mapping[str, tuple[str, ...]]) -> None:
        self._known = known
        self._others: dict[str, str | None] = {}  # None for a name that several steps have
        for step, others in known.items():
            for name in {_plain(name) for name in (step, *others)}:
                self._others[name] = None if name in self._others else step

    def of(self, step: DefinedStep) -> str | None:
        if step.name in self._known:
            return step.name
        names = (step.name,) if step.matrix_key else (step.name, step.key)
        return next(filter(None, (self._others.get(_plain(name)) for name in names)), None)


def _plain(name: str) -> str:
    return display(name).casefold()


@dataclass(frozen=True, eq=False)
class Records:
    model: Model
    names: Names
    book: PriceBook
    waits: Mapping[str, float]  # the usual wait on each queue
    timed: Callable[[str, str], Timed | None]  # by step and queue

    def profile(self, step: DefinedStep) -> Profile | None:
        """The step's runs on its queue, or else where it last ran."""
        name = self.names.of(step) or ""
        if not (queues := self.model.profiles.get(name)):
            return None
        return queues.get(step.queue) or queues.get(step.trunk_queue) or self.model.today(name)
