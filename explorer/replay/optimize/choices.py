"""What the optimiser may do to each step, and what each option takes and costs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from explorer.core.changes import StepChange
from explorer.predict import recommend
from explorer.predict.model import Model
from explorer.replay.build import Build, Shard, Step, let_go, span_seconds
from explorer.replay.editor import Editor
from explorer.runners.prices import PriceBook

Objective = Literal["cost", "machine"]

MANY_STEPS = 50

_BUILDS_SOMETHING = re.compile(
    r"(?<![a-z])(?:build|image|docker|bootstrap|upload|publish|deploy|release|lint|wheels?"
    r"|compile|checkout|install|package|setup)(?![a-z])"
)
_TESTS_SOMETHING = re.compile(r"test|spec|e2e|eval")
_NAMES_HARDWARE = re.compile(
    r"(?<![a-z])(?:g?[abh]\d00|l40?s?|t4|a10g?|mi\d{3}x?|\d+ ?(?:gpu|node)s?)s?(?![a-z\d])"
)
# Between options that cost the same, the one with no change and then with fewer jobs.
_CHANGE_TOLL, _JOB_TOLL = 1e-7, 1e-8


@dataclass(frozen=True)
class Rules:
    objective: Objective = "cost"
    max_shards: int = 16
    moves: bool = True
    merges: bool = True


class Choice(NamedTuple):
    """One way to run a step. None leaves the count or the queue as it is."""

    shards: int | None
    queue: str | None
    seconds: float  # from the end of what it needs to its own end, with agents to spare
    cost: float  # dollars, with unpriced queues at the assumed price; or else machine hours
    limited_hours: float  # of machine time on a queue that has a limit

    @property
    def toll(self) -> float:
        changes = (self.shards is not None) + (self.queue is not None)
        return _CHANGE_TOLL * changes + _JOB_TOLL * (self.shards or 0)


@dataclass(frozen=True)
class Menus:
    """All that decides a step's menu."""

    editor: Editor
    book: PriceBook
    limited: frozenset[str]
    twins: frozenset[str]  # steps that run on several queues in one build
    rules: Rules
    splitters: Mapping[str, str]  # by step, where it is not the default
    _rates: dict[str, float] = field(default_factory=dict)

    def change(self, step: Step, shards: int | None, queue: str | None) -> StepChange:
        from_queue = step.queue if step.name in self.twins else None
        splitter = self.splitters.get(step.name) if shards else None
        return StepChange(step.name, from_queue, shards, queue, splitter)

    def menu(self, build: Build, step: Step, *, timed: bool) -> list[Choice]:
        """The step as it is, first. One that is not `timed` has no part in the wall time."""
        menu = [self.choice(None, None, step.queue, step.shards, timed=timed)]
        if not step.shards or not timed:
            return menu
        today, most = len(step.shards), self._most_shards(step)
        counts = [n for n in range(1 if self.rules.merges else today, most + 1) if n != today]
        if self.is_coarse(build):
            counts = [n for n in counts if n <= 4 or n in (6, 8, 12, most) or n % 16 == 0]
        limit = self._time_limit(step)
        for queue in (None, *self._queues(build, step)):
            cuts: list[tuple[int | None, tuple[Shard, ...]]] = []
            if queue:
                moved = self.editor.template(build, step, self.change(step, None, queue))
                cuts.append((None, moved.shards(today)))
            if counts:
                template = self.editor.template(build, step, self.change(step, counts[0], queue))
                cuts += ((count, template.shards(count)) for count in counts)
            menu += (
                self.choice(count, queue, queue or step.queue, shards, timed=True)
                for count, shards in cuts
                if limit is None or all(shard[-1].seconds <= limit for shard in shards)
            )
        return menu

    def is_coarse(self, build: Build) -> bool:
        """A large build under limits cannot be searched through, so it gets fewer counts to try."""
        return bool(self.limited) and len(build.steps) > MANY_STEPS

    def choice(
        self, count: int | None, to: str | None, queue: str, shards: Sequence[Shard], *, timed: bool
    ) -> Choice:
        """Of a step that runs as these jobs on `queue`."""
        seconds = [job.seconds for shard in shards for job in shard]
        hours, limited, distinct = sum(seconds) / 3600, queue in self.limited, set(shards)
        if self.rules.objective == "machine":
            cost = hours
        elif queue in self.book.queues and self.book.queues[queue].round_up_seconds:
            cost = self.book.ranking_usd(queue, seconds)
        else:
            cost = hours * self._rate(queue)
        own = let_go(shards) if any(j.manual for s in distinct for j in s) else list(distinct)
        span = span_seconds(own, waits=not limited) if timed else 0.0
        return Choice(count, to, span, cost, hours * limited)

    def _rate(self, queue: str) -> float:
        if queue not in self._rates:
            self._rates[queue] = self.book.ranking_rate(queue)
        return self._rates[queue]

    def _most_shards(self, step: Step) -> int:
        return max(
            len(step.shards), 1 if why_whole(self.editor.model, step) else self.rules.max_shards
        )

    def _queues(self, build: Build, step: Step) -> Iterator[str]:
        """Those that fit: the step has passed there, or others of its queue have."""
        model = self.editor.model
        known = model.profiles.get(step.name, {})
        if not self.rules.moves or step.name in self.twins or step.queue not in known:
            return
        linked = (
            () if _NAMES_HARDWARE.search(step.name.lower()) else model.links.get(step.queue, ())
        )
        for queue in sorted({*known, *linked} - {step.queue}):
            if self.book.is_priced(queue) and not (queue in known and known[queue].too_fast):
                moved = self.editor.template(build, step, self.change(step, None, queue))
                if not recommend.objection(moved.placement, self.book):
                    yield queue

    def _time_limit(self, step: Step) -> float | None:
        """A job must stay inside its timeout, unless it is no longer than today's."""
        profile = self.editor.model.profiles.get(step.name, {}).get(step.queue)
        timeout = profile.runs[-1].timeout_seconds if profile else None
        return max(timeout, step.wall_seconds) if timeout else None


def why_whole(model: Model, step: Step) -> str | None:
    """Why the step is not cut into more shards, if there is a reason."""
    profile = model.profiles.get(step.name, {}).get(step.queue)
    runs = profile.runs if profile else ()
    name = step.name.lower()
    has_tests = len(step.shards) > 1 or any(run.tests_passed for run in runs)
    if not has_tests and _BUILDS_SOMETHING.search(name) and not _TESTS_SOMETHING.search(name):
        return "by its name it runs no tests, so it is not sharded"
    if profile and profile.test_count() == 1:
        return "it is one test"
    return None
