"""What a definition says of a pipeline that its history cannot: what is done already, and where."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from explorer.core.errors import ExplorerError
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.trigger import OTHER_BRANCH, PULL_REQUEST, Trigger
from explorer.model.forecast.observed import Defined
from explorer.model.optimize.candidates import Placed
from explorer.providers.reading import read
from explorer.questions.advise.study import Proposal, Study
from explorer.questions.apply import has_patch
from explorer.questions.definitions import with_history
from explorer.questions.workspace import Workspace

_ANY_PULL_REQUEST = Trigger(event=PULL_REQUEST, run_all=True)
_CACHES = re.compile(r"^[^#\n]*cach", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Written:
    as_read: Definition
    definition: Definition  # with what only a run can tell
    steps: Mapping[str, Sequence[DefinedStep]]  # by their names in the store
    default_branch: str | None
    defined: Defined | None

    def of(self, placed: Placed) -> DefinedStep | None:
        """None if it is gone, or has another queue now."""
        for step in self.steps.get(placed.step, ()):
            if placed.queue in step.queues or not (step.queue and step.is_queue_known):
                return step
        return None

    def has(self, placed: Placed) -> bool:
        """Whether the history is of the step as it is defined now."""
        step = None if placed.runs.change else self.of(placed)
        return step is not None and (bool(step.automatic_splitter) or step.shards == placed.shards)

    def on_pull_requests(self, *, draft: bool = False, changed: Sequence[str] = ()) -> set[str]:
        trigger = Trigger(tuple(changed), run_all=not changed, event=PULL_REQUEST, draft=draft)
        return self._running(trigger)

    def builds_branches(self) -> bool:
        """Whether a push to any branch starts a build, which its pull request does not cancel."""
        push = Trigger(event="push", branch=OTHER_BRANCH, run_all=True)
        return bool(self._running(push)) and "duplicates" not in self._cancels()

    def may_cancel(self) -> bool:
        """Whether pull requests' builds run on after a newer commit, and none of them deploys."""
        steps, patcher = self._steps_of(self.on_pull_requests()), self.definition.dialect.patcher
        deploys = any(patcher.behaviour(step, self.definition).deploys for step in steps)
        return self._cancels() == {"nothing"} and not deploys

    def has_outputs(self, step: str) -> bool:
        return any("outputs" in each.other_fields for each in self._steps_of([step]))

    def has_cache(self, placed: Placed) -> bool:
        step = self.of(placed)
        if step is None:
            return False
        later = (s.line for s in self.definition.jobs.values() if s.file == step.file)
        end = min((line for line in later if line > step.line), default=None)
        lines = self.definition.texts[step.file].splitlines()[step.line - 1 : end and end - 1]
        return bool(_CACHES.search("\n".join(lines)))

    def can_take(self, study: Study, proposal: Proposal) -> bool:
        """Machines are in no definition, and only a workflow has the settings for whole builds."""
        if not (proposal.changes and (proposal.steps or self.definition.pipelines)):
            return True
        scenario = replace(proposal, agents={}).scenario(study.pipeline)
        return has_patch(study.space, scenario, self.as_read)

    def locations(self, steps: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(f"{each.file}:{each.line}" for each in self._steps_of(steps)))

    def _steps_of(self, steps: Iterable[str]) -> list[DefinedStep]:
        return [each for step in steps for each in self.steps.get(step, ())]

    def _running(self, trigger: Trigger) -> set[str]:
        verdicts = self.definition.select(replace(trigger, default_branch=self.default_branch))
        return {name for name, own in self.steps.items() if any(verdicts[s.key].runs for s in own)}

    def _cancels(self) -> set[str]:
        verdicts, rules = self.definition.select(_ANY_PULL_REQUEST), self.definition.rules
        keys = (step.key for step in self._steps_of(self.steps) if verdicts[step.key].runs)
        return {rules.gating(key, _ANY_PULL_REQUEST).cancels for key in keys}


def by_pipeline(space: Workspace, name: str | Path, pipeline: str | None) -> dict[str, Written]:
    """For each of the store's pipelines that the definition describes."""
    as_read = read(name)
    [definition], records = with_history(space, [as_read], pipeline)
    steps: dict[str, dict[str, list[DefinedStep]]] = {}
    for step, stored in records.names.items() if records else ():
        if records and stored:
            steps.setdefault(records.pipeline_of(step), {}).setdefault(stored, []).append(step)
    if not (records and steps):
        where = f"pipeline {pipeline}" if pipeline else "the store"
        raise ExplorerError(f"{name}: the definition has none of the steps of {where}.")
    return {
        key: Written(as_read, definition, own, records.default_branch, records.defined(key))
        for key, own in steps.items()
    }
