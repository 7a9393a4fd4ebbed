"""Builds before and after a scenario, and what each of its entries adds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from explorer.core.changes import Change, Retirement, StepChange
from explorer.core.errors import ExplorerError
from explorer.core.estimate import Basis, weakest
from explorer.core.scenario import Scenario
from explorer.replay.build import Step
from explorer.replay.draws import WallDraws
from explorer.replay.editor import Editor
from explorer.replay.outcome import Outcome, Workload, outcome
from explorer.runners.billing import Bill
from explorer.runners.prices import Price, PriceBook


@dataclass(frozen=True)
class Limit:
    queue: str
    agents: int


@dataclass(frozen=True)
class Repricing:
    queue: str
    old_usd_per_hour: float | None
    usd_per_hour: float


Entry = Change | Limit | Repricing
_Edit = tuple[int, Step, Step]  # the index of a build, and a step of it before and after


@dataclass(frozen=True)
class StepEffect:
    """What a change does to the wall time of its own step."""

    before_seconds: float
    after_seconds: float
    splitter: str | None


@dataclass(frozen=True)
class Row:
    """One entry, on top of those before it. Differences are for the mean build."""

    entry: Entry
    edits: Sequence[tuple[Step, Step]]  # each step that it met, oldest build first: was, and is
    wall_seconds: float  # of the typical build, once it is applied
    wall_change_seconds: float
    bill_change: Bill
    unpriced_change: Mapping[str, float]  # seconds, by queue
    step_effect: StepEffect | None  # None unless it changes a step that ran

    @property
    def cost_change_usd(self) -> float | None:
        """On priced queues. None where it meets no such queue."""
        return self.bill_change.priced_usd if self.bill_change.has_priced else None

    @property
    def basis(self) -> Basis:
        bases = [new.basis for _, new in self.edits if new.shards]
        return weakest("estimated" if isinstance(self.entry, Limit) else "measured", *bases)


@dataclass(frozen=True)
class ScenarioReplay:
    scenario: Scenario
    old: Workload
    new: Workload
    before: Outcome
    after: Outcome
    rows: Sequence[Row]


def compare(workload: Workload, scenario: Scenario, editor: Editor) -> ScenarioReplay:
    """Limits and prices come first, so that each change is judged under them."""
    draft = _Draft(workload, editor)
    before = outcome(workload)
    rows, wall = [], before.wall.expected
    weights = workload.spend_weights()
    for entry, by_build, book in draft.entries(scenario):
        edits = [(old, new) for _, old, new in by_build]
        moved = isinstance(entry, Limit) or any(old is not new for old, new in edits)
        now = WallDraws(draft.workload).median if moved else wall
        bills: dict[str, list[Bill]] = {}
        for index, old, new in by_build:
            for step, prices, sign in ((old, book, -1), (new, draft.workload.book, 1)):
                bill = prices.bill(step.queue, step.job_seconds) * (sign * weights[index])
                bills.setdefault(step.queue, []).append(bill)
        by_queue = {queue: Bill.total(each) for queue, each in bills.items()}
        spend = Bill.total(by_queue.values())
        unpriced = {queue: bill.unpriced_seconds for queue, bill in by_queue.items()}
        effect = None
        if isinstance(entry, StepChange) and edits:
            effect = draft.step_effect(entry, edits, one_build=scenario._build is not None)
        rows.append(Row(entry, edits, now, round(now - wall, 6), spend, unpriced, effect))
        wall = now
    draft.check_what_goes(scenario)
    after = outcome(draft.workload) if rows else before
    return ScenarioReplay(scenario, workload, draft.workload, before, after, rows)


class _Draft:
    """The workload, with as much of a scenario as has been applied."""

    def __init__(self, workload: Workload, editor: Editor) -> None:
        self.workload, self._editor, self._own = workload, editor, len(workload.builds)
        self._originals = [*workload.builds, *workload.others]
        self._builds = list(self._originals)
        self._retired: dict[str, Retirement] = {}
        self._combined: dict[
            tuple[str, str], StepChange
        ] = {}  # by step and queue, all entries in one
        self._earlier: dict[tuple[str, str], StepChange] = {}  # the same, less the latest entry
        self._by_name: dict[str, list[tuple[int, int]]] = {}
        self._by_queue: dict[str, list[tuple[int, int]]] = {}
        for index, build in enumerate(self._originals):
            for position, step in enumerate(build.steps):
                if step.shards and build.pipeline == editor.model.pipeline:
                    self._by_name.setdefault(step.name, []).append((index, position))
                    self._by_queue.setdefault(step.queue, []).append((index, position))

    def entries(self, scenario: Scenario) -> Iterator[tuple[Entry, list[_Edit], PriceBook]]:
        """Apply each entry, and give it with the steps that it met and the prices before it."""
        for queue, agents in scenario._agents.items():
            self.workload = replace(self.workload, agents={**self.workload.agents, queue: agents})
            yield Limit(queue, agents), self._on(queue), self.workload.book
        for queue, rate in scenario._prices.items():
            old = self.workload.book
            self.workload = replace(self.workload, book=PriceBook({queue: Price(rate)}).over(old))
            yield Repricing(queue, old.of(queue).usd_per_hour, rate), self._on(queue), old
        for index, change in enumerate(scenario._changes):
            try:
                yield change, self._apply(change), self.workload.book
            except ExplorerError as error:
                raise ExplorerError(f"{scenario._location(index)}: {error}") from None

    def _on(self, queue: str) -> list[_Edit]:
        return [
            (index, step, step)
            for index, build in enumerate(self.workload.builds)
            for step in build.steps
            if step.queue == queue and step.shards
        ]

    def _step(self, occurrence: tuple[int, int]) -> Step:
        return self._originals[occurrence[0]].steps[occurrence[1]]

    def _occurrences(self, change: Change) -> list[tuple[int, int]]:
        if isinstance(change, Retirement):
            return self._by_queue.get(change.queue, [])
        occurrences = self._by_name.get(change.step, [])
        return [
            occurrence
            for occurrence in occurrences
            if change.from_queue in (None, self._step(occurrence).queue)
        ]

    def _apply(self, change: Change) -> list[_Edit]:
        occurrences = self._occurrences(change)
        if isinstance(change, Retirement):
            self._retired[change.queue] = change
        else:
            queues = sorted({self._step(occurrence).queue for occurrence in occurrences})
            if change.queue and len({index for index, _ in occurrences}) < len(occurrences):
                raise ExplorerError(
                    f'"{change.step}" runs on {" and ".join(queues)} in one build. '
                    "Say which to move with from_queue."
                )
            for key in ((change.step, queue) for queue in queues):
                self._earlier[key] = self._whole_change(*key)
                self._combined[key] = self._combined.get(key, StepChange(change.step)).then(change)
        edits = []
        touched = {index: list(self._builds[index].steps) for index, _ in occurrences}
        for index, position in occurrences:
            step = self._step((index, position))
            new = self._editor.apply(
                self._originals[index], step, self._whole_change(step.name, step.queue)
            )
            if index < self._own:
                edits.append((index, touched[index][position], new))
            touched[index][position] = new
        for index, steps in touched.items():
            self._builds[index] = replace(self._builds[index], steps=tuple(steps))
        own, others = self._builds[: self._own], self._builds[self._own :]
        self.workload = replace(self.workload, builds=own, others=others)
        return edits

    def step_effect(
        self, change: StepChange, edits: Sequence[tuple[Step, Step]], *, one_build: bool
    ) -> StepEffect:
        """Of the change that was just applied: the predictor's figures, which `shards` gives too.

        For one named build, or a step with no sound run to predict from, they are the replay's.
        """
        old = median(step.wall_seconds for step, _ in edits)
        new = median(step.wall_seconds for _, step in edits)
        queue = self._queue_today(change)
        earlier, whole = self._earlier[change.step, queue], self._whole_change(change.step, queue)
        profile = self._editor.model.profiles.get(change.step, {}).get(queue)
        if profile is None or profile.is_too_fast or earlier.remove:
            return StepEffect(old, new, whole.splitter)
        predict, splitter = self._editor.predictor.predict, None
        after = 0.0
        if not whole.remove:
            prediction = predict(replace(whole, from_queue=queue))
            after, splitter = prediction.wall.expected, prediction.assumptions.splitter
        if one_build:
            return StepEffect(old, new, splitter)
        before = predict(replace(earlier, from_queue=queue, setup=whole.setup)).wall.expected
        return StepEffect(before, after, splitter)

    def _queue_today(self, change: StepChange) -> str:
        """Of the queues where the change met its step, the one that the model takes for today's."""
        queues = [self._step(each).queue for each in self._occurrences(change)]
        model = self._editor.model
        if change.step in model.profiles and model.today(change.step).queue in queues:
            return model.today(change.step).queue
        return queues[-1]

    def _whole_change(self, step: str, queue: str) -> StepChange:
        """All that the entries so far do to a step on a queue."""
        change = self._combined.get((step, queue), StepChange(step))
        retirement = self._retired.get(queue)
        if retirement is None or change.queue or change.remove:
            return change
        return replace(change, queue=retirement.move_to, remove=retirement.move_to is None)

    def check_what_goes(self, scenario: Scenario) -> None:
        """A change to a step that is in no build any more cannot have been meant."""
        for index, change in enumerate(scenario._changes):
            if isinstance(change, StepChange) and not change.remove:
                steps = [self._step(occurrence) for occurrence in self._occurrences(change)]
                if steps and all(
                    self._whole_change(step.name, step.queue).remove for step in steps
                ):
                    queue = steps[-1].queue
                    other = scenario._changes.index(self._retired[queue]) + 1
                    raise ExplorerError(
                        f"{scenario._location(index)}: it contradicts change {other}: "
                        f'"{change.step}" goes when "{queue}" is retired. Give it a queue, or add '
                        "a move_to."
                    )
