"""What a definition has that its history does not show yet, as changes to today.

In any doubt, a step stays as it runs.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain

from explorer.core.changes import Gate, StepChange
from explorer.core.groups import grouped
from explorer.core.names import UNKNOWN_QUEUE
from explorer.definitions.changes import ANY_OTHER_FILE
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.trigger import OF_A_CHANGE, PULL_REQUEST, USUAL, Trigger
from explorer.definitions.work import with_split
from explorer.model.forecast.dependencies import matrix_of
from explorer.model.forecast.month import Month
from explorer.model.step.naming import nearest_cells

Names = Mapping[DefinedStep, str]


@dataclass(frozen=True)
class Unseen:
    definition: Definition
    today: Month
    names: Names  # of its steps that are the pipeline's, or new cells of those
    unnamed: Collection[str]  # today's steps that may stand for any of the definition's
    queues: Collection[str]  # that the store has
    default_branch: str | None

    def changes(self) -> list[StepChange | Gate]:
        labels = {queue for step in self.definition.jobs.values() for queue in step.queues}
        return [c for c in self._all() if isinstance(c, Gate) or not self._may_be_alias(c, labels)]

    def _may_be_alias(self, change: StepChange, labels: Collection[str]) -> bool:
        """Whether its queue may be the step's own under another name, as a table may give it.

        Not if the history's name is a label too: one of the definition's, or of the same service.
        """
        new, book = change.queue, self.today.book
        if new is None:
            return False
        old, service = self.today.runs[change.like or change.step][0].queue, book.of(new).service
        is_label = old in labels or (service and service == book.of(old).service)
        is_known = new in self.queues or book.is_priced(new)
        return not (is_label and is_known) or UNKNOWN_QUEUE in (old, new)

    def _all(self) -> Iterator[StepChange | Gate]:
        definition = self.definition
        # The runs of steps that share a name, if only in some builds, cannot be told apart.
        counts, unsure = Counter(self.names.values()), set(chain(*definition.namesakes))
        names = {s: name for s, name in self.names.items() if counts[name] == 1 and s not in unsure}
        named = (trigger for each in definition.pipelines.values() for trigger in each.triggers)
        for on, (example, *_) in grouped((t.occasion, t) for t in (*USUAL, *named)).items():
            if self.today.builds.on(on).any():
                trigger = replace(example, default_branch=self.default_branch)
                yield from self._started(names, trigger)
                yield from self._cancelled(replace(trigger, run_all=True))
        for step, name in (each for each in names.items() if not each[0].is_guessed):
            yield from self._moved(step, name)
            if (change := self._resharded(StepChange(name), step)).settings():
                yield change

    def _moved(self, step: DefinedStep, name: str) -> Iterator[StepChange]:
        ran_on = {runs.queue for runs in self.today.every([name])}
        queues: dict[str | None, str] = {None: step.queue}
        if len(step.queues) > 1:
            queues = {each.occasion: step.queue_on(each) for each in USUAL}
        for on, queue in queues.items():
            has_run = self.today.has(name)[self.today.builds.on(on)].any()
            if has_run and len(ran_on) == 1 and queue not in ran_on:
                yield StepChange(name, queue=queue, on=on)

    def _resharded(self, change: StepChange, step: DefinedStep) -> StepChange:
        """With the step's shards, unless the runs that it starts from have them."""
        counts = {runs.shards for runs in self.today.every([change.like or change.step])}
        is_other = bool(counts) and step.shards not in counts
        if step.shards == 1 and step.sharding.kind != "none":  # a build may choose the count
            is_other = counts == {1} and bool(step.automatic_splitter)
        return with_split(change, step, None) if is_other else change

    def _started(self, names: Names, trigger: Trigger) -> Iterator[StepChange]:
        """The steps that surely run in the trigger's builds, of which none has had them.

        One that has never run at all may be dead, unless it is a cell of a matrix that runs.
        """
        definition, today, on = self.definition, self.today, trigger.occasion
        scope = today.builds.on(on) & today.builds.complete
        lacking = {step: name for step, name in names.items() if not today.has(name)[scope].any()}
        workflows = {step.workflow for step in names if step not in lacking}
        trigger = replace(trigger, is_stored=on == PULL_REQUEST, changed=(ANY_OTHER_FILE,))
        always, at_most = (definition.select(replace(trigger, run_all=b)) for b in (False, True))
        running = sorted(name for name, blocks in today.runs.items() if blocks)
        for step, name in lacking.items():
            if step.workflow not in workflows or step.may_be_renamed:
                continue
            if name in running:
                if always[step.key].surely_runs and definition.rules.foresees(step.key, trigger):
                    yield StepChange(name, on=on, add=True, like=name)
            # It goes into just the builds that have its like, whatever decides on those.
            elif at_most[step.key].surely_runs and name not in today.runs and not step.is_guessed:
                queue, cells = step.queue_on(trigger), nearest_cells(name, running)
                if cells and matrix_of(name) not in map(matrix_of, self.unnamed):
                    new = StepChange(name, on=on, add=True, like=cells[-1], queue=queue)
                    yield self._resharded(new, step)

    def _cancelled(self, trigger: Trigger) -> list[Gate]:
        """Never the other way: a service's own settings, or a bot, may cancel builds too."""
        definition = self.definition
        if not definition.pipelines or trigger.occasion not in OF_A_CHANGE:
            return []
        cancels = {
            self.names[step]: definition.rules.gating(key, trigger).cancels
            for key, step in definition.running(trigger).items()
            if step in self.names
        }
        steps = [name for name, each in cancels.items() if each in ("superseded", "duplicates")]
        gate = Gate(cancel_superseded=True, on=trigger.occasion)
        is_whole = len(steps) == len(cancels) > 0
        return [gate] if is_whole else [replace(gate, step=name) for name in steps]
