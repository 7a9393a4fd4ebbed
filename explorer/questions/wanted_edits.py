"""What a scenario wants of a definition, as edits for its patcher."""

import json
import math
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, TypeVar

from explorer.core import globs
from explorer.core.changes import Change, Gate, Merge, Retirement, StepChange
from explorer.core.errors import ExplorerError, suggest
from explorer.core.groups import grouped
from explorer.core.names import UNKNOWN_QUEUE
from explorer.core.scenario import Scenario
from explorer.core.shapes import EVENTS
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.patching.draft import entry_of
from explorer.definitions.patching.edits import Edit
from explorer.definitions.patching.patched import ByHand, Patched
from explorer.definitions.records import Records
from explorer.model.step import naming
from explorer.model.step.predictor import DEFAULT_SPLITTER
from explorer.questions import plan
from explorer.questions.forecasts import history_of
from explorer.questions.workspace import Workspace
from explorer.render.effects import said
from explorer.render.words import listed
from explorer.store.step_index import Found

C = TypeVar("C", bound=Change)

# A removal takes away what `needs` still name, and a cell that goes must not hold up its matrix.
_STEP_KEYS = (
    "needs", "remove", "remove_on", "workers", "timeout", "shards", "max_parallel", "build_once",
    "queue",
)  # fmt: skip
# Which triggers there are comes first, since the other gates are written for those.
_GATE_KEYS = ("only_on", "skip_duplicates", "paths", "skip_drafts", "cancel_superseded")
_NEVER_WRITTEN = {
    "drop_tests": "delete the tests, or leave them out of its command",
    "cache": "a cache's key depends on the project",
    "phase_times": "the scenario says how long, not how",
}


class Wanted:
    """All the entries about one step, and for one trigger, are joined into one change."""

    def __init__(
        self, space: Workspace, scenario: Scenario, patched: Patched, records: Records | None
    ) -> None:
        self.space, self.scenario, self.patched, self.records = space, scenario, patched, records
        # As the records have them: the history says which way an expression goes.
        self._settled = {step.key: step for step in records.steps} if records else {}
        self._new = {c.step for c in scenario.changes if isinstance(c, StepChange) and c.add}
        self._new |= {c.into for c in scenario.changes if isinstance(c, Merge)}
        self._additions: dict[tuple[str, int], dict[str, DefinedStep]] = {}  # their likes, by entry
        self._changes: dict[tuple[DefinedStep, str | None], StepChange] = {}
        self._gates: list[Edit] = []

    @property
    def definition(self) -> Definition:
        return self.patched.definition

    def make(self) -> None:
        """New and merged steps come first, since other entries may name them."""
        self._for_each(StepChange, self._add)
        self.patched.apply(
            Edit("add", "added", steps=tuple(likes.values()), add=tuple(likes))
            for likes in self._additions.values()
        )
        self._for_each(Merge, self._merge)
        self._for_each(StepChange, self._change)
        self._for_each(Retirement, self._retire)  # it yields to a step's own entries
        self._for_each(Gate, self._gate)
        self.patched.apply([*self._step_edits(), *self._gates])
        for queue, count in self.scenario.agent_limits.items():
            reason = "a queue's agents are not set in the pipeline"
            self.patched.by_hand.append(ByHand(queue, f"{count} agents", reason))

    def _for_each(self, kind: type[C], handle: Callable[[C], None]) -> None:
        for index, change in enumerate(self.scenario.changes):
            if isinstance(change, kind):
                on = change.on and change.on.lower().replace("-", "_").replace(" ", "_")
                try:
                    handle(replace(change, on=on and EVENTS.get(on, on)))
                except ExplorerError as error:
                    raise ExplorerError(f"{self.scenario.location(index)}: {error}") from None

    def _add(self, change: StepChange) -> None:
        names = [step.name for step in self.definition.jobs.values()]
        if not change.add or change.step in names:
            return
        if change.on:
            left = ByHand(change.step, f"added on {change.on}", "add it, then give it only_on")
            self.patched.by_hand.append(left)
            return
        nearest = [change.like] if change.like else naming.nearest_cells(change.step, names)
        if not nearest:
            raise ExplorerError(f'Nothing tells what "{change.step}" runs. Name a step with like.')
        likes = self._steps_named(nearest[-1])
        if len(likes) > 1:
            raise ExplorerError(f'like must name one step; "{nearest[-1]}" names {len(likes)}.')
        for like in likes:
            self._additions.setdefault(entry_of(self.definition, like), {})[change.step] = like

    def _merge(self, merge: Merge) -> None:
        if steps := self._all_named(merge.steps):
            words = f"merged into {merge.into}"
            self.patched.apply([Edit("merge", words, merge.on, steps, merge=merge.into)])

    def _change(self, change: StepChange) -> None:
        steps = self._steps_named(change.step)
        if steps and change.from_queue and not change.add:
            cause = f'"{change.step}" does not run on'
            steps = self._on_queue(steps, change.from_queue, cause)
        self._all_named(change.needs or ())  # so that a mistake is told with its entry
        for step in steps:
            key = step, change.on
            self._changes[key] = self._changes.get(key, change).then(change)

    def _retire(self, retirement: Retirement) -> None:
        jobs, on, to = list(self.definition.jobs.values()), retirement.on, retirement.move_to
        cause = f"no step of {self.definition.name} runs on"
        for step in self._on_queue(self._of_pipeline(jobs) or jobs, retirement.queue, cause):
            change = self._changes.get((step, on), StepChange(step.name, retirement.queue, on=on))
            if not (change.queue or change.remove):
                self._changes[step, on] = replace(change, queue=to, remove=not to)

    def _gate(self, gate: Gate) -> None:
        if gate.step:
            steps = self._steps_named(gate.step)
        else:
            steps = self._in_one_workflow("It fits", list(self.definition.jobs.values()))
        if not steps:
            return
        pipeline = "" if gate.step else steps[0].workflow or "the pipeline"
        for edit in _gate_edits(gate.with_whole_filter(self.scenario.changes)):
            if edit.skip_duplicates:
                edit = replace(edit, lone_pushes=self._lone_pushes(steps[0]))
            elif edit.only_on == ("default_branch",) and edit.on == "push":
                # It is written by stopping all the other pushes.
                edit = Edit("skip_duplicates", edit.words, skip_duplicates=True)
            self._gates.append(replace(edit, steps=tuple(steps), pipeline=pipeline))

    def _lone_pushes(self, step: DefinedStep) -> int:
        if not self.records or step.workflow not in self.records.pipelines:
            return 0
        return history_of(self.space, self.records.pipeline_of(step)).today.builds.lone_pushes

    def _step_edits(self) -> list[Edit]:
        """Each of one YAML entry, with all the steps of that entry that want it."""
        alike = grouped(
            ((edit, step.workflow, entry_of(self.definition, step)), step)
            for (step, _), change in self._changes.items()
            for edit in self._edits(step, change)
        )
        edits = [replace(edit, steps=tuple(steps)) for (edit, _, _), steps in alike.items()]
        return sorted(edits, key=lambda edit: _STEP_KEYS.index(edit.key))

    def _edits(self, step: DefinedStep, change: StepChange) -> Iterator[Edit]:
        if change.remove:
            yield Edit("remove_on" if change.on else "remove", _said(change, "remove"), change.on)
            return
        if change.timeout:
            change = replace(change, timeout=60 * math.ceil(change.timeout / 60))
        for key in change.settings():
            if key in ("workers", "timeout", "max_parallel", "build_once"):
                yield _edit(change, key)
            elif key in _NEVER_WRITTEN:
                snippet = _without_tests(change.drop_tests) if key == "drop_tests" else ""
                left = Edit(words=_said(change, key), steps=(step,))
                self.patched.leave(left, _NEVER_WRITTEN[key], snippet)
        if change.needs is not None:
            yield replace(_edit(change, "needs"), needs=self._all_named(change.needs))
        if change.queue and change.queue.casefold() != self._queue(step).casefold():
            yield self._move(step, change, change.queue)
        if change.shards or change.splitter:
            words, count = _said(change, "shards", "splitter"), change.shards or step.shards
            text = _plan(self.records, self._settled.get(step.key, step), change, count)
            yield Edit(
                "shards", words, change.on, shards=count, splitter=change.splitter, plan=text
            )

    def _move(self, step: DefinedStep, change: StepChange, queue: str) -> Edit:
        """Where a build chooses the runner, only the choice that it takes is changed: the one that
        the scenario or the history names, or else the one whose label is most like the new one."""
        # Agents mind letter case.
        known = (*self.space.queues(), *self.space.prices().queues)
        queue = next((name for name in known if name.casefold() == queue.casefold()), queue)
        edit = _edit(replace(change, queue=queue), "queue")
        choices = sorted({each for each in step.queue_choices.values() if "${{" not in each})
        if len(choices) < 2:
            return edit
        old = (change.from_queue or self._queue(step)).lower()
        if old not in choices:
            [old] = get_close_matches(queue.lower(), choices, n=1, cutoff=0)
            note = f"a build chooses its runner, and only the choice of {old} is changed"
            self.patched.notes.setdefault(note, []).append(step.name)
        return replace(edit, from_queue=old)

    def _all_named(self, names: Sequence[str]) -> tuple[DefinedStep, ...]:
        return tuple(step for name in names for step in self._steps_named(name))

    def _steps_named(self, name: str) -> list[DefinedStep]:
        """By the definition's own names, or else by one that only the history knows."""
        jobs, records = self.definition.jobs, self.records
        found = [s for s in jobs.values() if name in (s.name, self._settled.get(s.key, s).name)]
        if found := [step for step in found or self.definition.find(name) if step.kind == "job"]:
            is_one_entry = len({entry_of(self.definition, step) for step in found}) == 1
            return self._in_one_workflow(f'"{name}" is in', found, is_one_entry=is_one_entry)
        if name in self._new:  # it could not be made, and is left to a person as a whole
            return []
        stored = records.index.find(name, records.pipeline) if records else None
        if records is None or not isinstance(stored, Found):
            self.definition.index.require(name)
            return []
        keys = {step.key for step, known in records.names.items() if known == stored.step}
        if not (found := [step for key, step in jobs.items() if key in keys]):
            reason = f"the history has this step, but {self.definition.name} does not spell it out"
            self.patched.by_hand.append(ByHand(name, "all", reason))
        return found

    def _in_one_workflow(
        self, start: str, steps: list[DefinedStep], *, is_one_entry: bool = False
    ) -> list[DefinedStep]:
        """A scenario is about one pipeline, though two workflows may each have such a job."""
        if len({step.workflow for step in steps}) == 1:
            return steps
        if own := self._of_pipeline(steps):
            return own
        if is_one_entry:  # the others call it
            direct = min(steps, key=lambda step: len(step.matrix_key.split(" / ")))
            return [step for step in steps if step.workflow == direct.workflow]
        workflows = listed(sorted({step.workflow for step in steps}), 4)
        raise ExplorerError(f"{start} the workflows {workflows}. Name the file of one.")

    def _of_pipeline(self, steps: Sequence[DefinedStep]) -> list[DefinedStep]:
        known, pipeline = self.definition.pipelines, self.scenario.pipeline
        stored = self.records.pipelines if self.records else {}
        if pipeline is None:  # the one that has a history, if just one has
            return [s for s in steps if s.workflow in stored and len({*stored.values()}) == 1]
        named = {w for w, each in known.items() if pipeline in (*each.names, stored.get(w))}
        return [step for step in steps if step.workflow in named]

    def _queue(self, step: DefinedStep) -> str:
        return self._settled.get(step.key, step).queue

    def _on_queue(self, steps: Sequence[DefinedStep], queue: str, cause: str) -> list[DefinedStep]:
        """Those that may run on it. `cause` starts the error if there are none."""
        found = []
        for step in steps:
            own = [self._queue(step), step.trunk_queue]
            own += step.queue_choices.values() if own[0] == UNKNOWN_QUEUE else ()
            if queue.casefold() in map(str.casefold, own):
                found.append(step)
        if not found:
            raise ExplorerError(f'{cause} "{queue}". {suggest(queue, {*map(self._queue, steps)})}')
        return found


def _said(change: StepChange | Gate, *keys: str) -> str:
    """Just these keys of it, as `whatif` words them."""
    return said(type(change)("", on=change.on, **{key: getattr(change, key) for key in keys}))


def _edit(change: StepChange | Gate, key: Any) -> Edit:
    return Edit(key, _said(change, key), change.on, **{key: getattr(change, key)})


def _gate_edits(gate: Gate) -> Iterator[Edit]:
    for key in _GATE_KEYS:
        if key == "paths" and (gate.paths, gate.paths_ignore) != (None, None):
            everything, *ignored = globs.others(gate.paths_ignore or ())
            paths = (*(gate.paths or [everything]), *ignored) if gate.paths or ignored else ()
            yield Edit("paths", _said(gate, "paths", "paths_ignore"), gate.on, paths=paths)
        elif key in gate.settings():
            yield _edit(gate, key)


def _without_tests(tests: Sequence[str]) -> str:
    """As flags of pytest."""
    return " ".join(f"--{'deselect' if '::' in t else 'ignore'}={shlex.quote(t)}" for t in tests)


def _plan(records: Records | None, step: DefinedStep, change: StepChange, count: int) -> str | None:
    """The file of the plan that `whatif` priced, where the step's own test timings give one."""
    profile = records.profile(step) if records and step in records.steps else None
    if not (records and profile) or count == 1:
        return None
    predictor = records.predictor_of(step)
    stored = replace(change, step=profile.step, from_queue=profile.queue)
    try:
        if predictor.predict(stored).assumptions.splitter != DEFAULT_SPLITTER:
            return None
        option = predictor.predict(replace(stored, shards=count, splitter=DEFAULT_SPLITTER))
    except ExplorerError:  # it drops tests, and has no timings
        return None
    if not plan.is_placed(option):
        return None
    rows = plan.shards_of(option)
    shards = [{"seconds": round(row.seconds, 1), "tests": row.tests} for row in rows]
    content = {"step": stored.step, "shards": shards, "dropped": plan.dropped_by(option)}
    return json.dumps(content, indent=2) + "\n"
