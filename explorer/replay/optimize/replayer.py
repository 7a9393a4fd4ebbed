"""The real builds under one pick for each step."""

from collections.abc import Sequence
from dataclasses import replace

from explorer.core.changes import StepChange
from explorer.replay.build import Step
from explorer.replay.optimize.choices import Choice, ChoiceFinder
from explorer.replay.optimize.search import Picks
from explorer.replay.outcome import Workload


def step_ends(steps: Sequence[Step], seconds: Sequence[float]) -> list[float]:
    """When each step ends, if it takes so long and no job lacks an agent."""
    ends: list[float] = []
    ready: dict[tuple[int, ...], float] = {(): 0.0}
    for step, own in zip(steps, seconds, strict=True):
        if step.needs not in ready:
            ready[step.needs] = max(ends[need] for need in step.needs)
        ends.append(ready[step.needs] + own)
    return ends


class Replayer:
    """Each replay changes only the steps whose pick differs from the last one's."""

    def __init__(
        self,
        workload: Workload,
        finder: ChoiceFinder,
        steps: Sequence[Step],
        choices_by_step: list[list[Choice]],
    ) -> None:
        self._workload, self._finder = workload, finder
        self._typical, self._choices_by_step = steps, choices_by_step
        self._builds = [*workload.builds, *workload.others]
        self._picks: Picks = (0,) * len(choices_by_step)
        self._steps = [list(build.steps) for build in self._builds]
        self._automatic = [
            [bool(s.shards) for s in build.without_manual().steps] for build in self._builds
        ]
        self._seconds = [[0.0] * len(build.steps) for build in self._builds]
        self._costs = [[0.0] * len(build.steps) for build in self._builds]
        self._edited: dict[tuple[int, int, int], tuple[Step, float, float]] = {}
        self._occurrences: dict[tuple[str, str | None], list[tuple[int, int]]] = {}
        for number, build in enumerate(self._builds):
            for position, step in enumerate(build.steps):
                self._put(number, position, 0, None)
                if step.shards and build.pipeline == workload.builds[0].pipeline:
                    self._occurrences.setdefault(self._key(step), []).append((number, position))

    def _key(self, step: Step) -> tuple[str, str | None]:
        return step.name, step.queue if step.name in self._finder.multi_queue_steps else None

    def change(self, position: int, pick: int) -> StepChange:
        choice = self._choices_by_step[position][pick]
        return self._finder.change(self._typical[position], choice.shards, choice.queue)

    def _put(self, number: int, position: int, pick: int, change: StepChange | None) -> None:
        if (number, position, pick) not in self._edited:
            build = self._builds[number]
            step = build.steps[position]
            if change:
                step = self._finder.editor.apply(build, step, change, ranges=False)
            automatic = self._automatic[number][position]
            choice = self._finder.choice(None, None, step.queue, step.shards, automatic=automatic)
            self._edited[number, position, pick] = step, choice.seconds, choice.cost
        step, seconds, cost = self._edited[number, position, pick]
        self._steps[number][position] = step
        self._seconds[number][position] = seconds
        self._costs[number][position] = cost

    def replay(self, picks: Picks) -> tuple[float, float]:
        """The median wall time and the mean cost."""
        for typical, (old, new) in enumerate(zip(self._picks, picks, strict=True)):
            if old != new:
                change = self.change(typical, new)
                for number, position in self._occurrences.get((change.step, change.from_queue), ()):
                    self._put(number, position, new, change)
        self._picks = picks
        count = len(self._workload.builds)
        if self._workload.limits:
            builds = [
                replace(build, steps=tuple(steps))
                for build, steps in zip(self._builds, self._steps, strict=True)
            ]
            walls = replace(self._workload, builds=builds[:count], others=builds[count:]).walls()
        else:
            walls = [
                max(step_ends(self._steps[i], self._seconds[i]), default=0) for i in range(count)
            ]
        tie_breaks = sum(
            choices[pick].tie_break
            for choices, pick in zip(self._choices_by_step, picks, strict=True)
            if pick
        )
        cost = self._workload.mean([sum(costs) for costs in self._costs[:count]])
        return self._workload.typical_wall(walls), cost + tie_breaks
