"""The real builds under one pick for each step."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from explorer.core.changes import StepChange
from explorer.replay.build import Step
from explorer.replay.optimize.choices import Choice, Menus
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


class Trial:
    """Each replay changes only the steps whose pick differs from the last one's."""

    def __init__(
        self, workload: Workload, maker: Menus, steps: Sequence[Step], menus: list[list[Choice]]
    ) -> None:
        self._workload, self._maker, self._typical, self._menus = workload, maker, steps, menus
        self._builds = [*workload.builds, *workload.others]
        self._picks: Picks = (0,) * len(menus)
        self._steps = [list(build.steps) for build in self._builds]
        self._timed = [
            [bool(s.shards) for s in build.without_manual().steps] for build in self._builds
        ]
        self._seconds = [[0.0] * len(build.steps) for build in self._builds]
        self._costs = [[0.0] * len(build.steps) for build in self._builds]
        self._known: dict[tuple[int, int, int], tuple[Step, float, float]] = {}
        self._spots: dict[tuple[str, str | None], list[tuple[int, int]]] = {}
        for index, build in enumerate(self._builds):
            for place, step in enumerate(build.steps):
                self._put(index, place, 0, None)
                if step.shards and build.pipeline == workload.builds[0].pipeline:
                    self._spots.setdefault(self._key(step), []).append((index, place))

    def _key(self, step: Step) -> tuple[str, str | None]:
        return step.name, step.queue if step.name in self._maker.twins else None

    def change(self, place: int, option: int) -> StepChange:
        choice = self._menus[place][option]
        return self._maker.change(self._typical[place], choice.shards, choice.queue)

    def _put(self, index: int, place: int, option: int, change: StepChange | None) -> None:
        if (index, place, option) not in self._known:
            build = self._builds[index]
            step = build.steps[place]
            if change:
                step = self._maker.editor.apply(build, step, change, ranges=False)
            timed = self._timed[index][place]
            choice = self._maker.choice(None, None, step.queue, step.shards, timed=timed)
            self._known[index, place, option] = step, choice.seconds, choice.cost
        self._steps[index][place], self._seconds[index][place], self._costs[index][place] = (
            self._known[index, place, option]
        )

    def replay(self, picks: Picks) -> tuple[float, float]:
        """The median wall time and the mean cost."""
        for typical, (old, new) in enumerate(zip(self._picks, picks, strict=True)):
            if old != new:
                change = self.change(typical, new)
                for index, place in self._spots.get((change.step, change.from_queue), ()):
                    self._put(index, place, new, change)
        self._picks = picks
        count = len(self._workload.builds)
        if self._workload.agents:
            builds = [
                replace(build, steps=tuple(steps))
                for build, steps in zip(self._builds, self._steps, strict=True)
            ]
            walls = replace(self._workload, builds=builds[:count], others=builds[count:]).walls()
        else:
            walls = [
                max(step_ends(self._steps[i], self._seconds[i]), default=0) for i in range(count)
            ]
        tolls = sum(menu[pick].toll for menu, pick in zip(self._menus, picks, strict=True) if pick)
        return round(median(walls), 6), sum(map(sum, self._costs[:count])) / count + tolls
