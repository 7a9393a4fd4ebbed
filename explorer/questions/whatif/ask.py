"""From the arguments and the store to the result."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from explorer.core.changes import StepChange
from explorer.core.errors import ExplorerError
from explorer.core.names import MAX_SHARDS
from explorer.core.scenario import Scenario, with_settings
from explorer.questions import workloads
from explorer.questions.whatif.result import WhatIf, WhatIfResult
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.replay.optimize.choices import why_not_sharded
from explorer.replay.whatif import compare
from explorer.store import replays


def answer(
    space: Workspace,
    scenario: Scenario | str | Path,
    *,
    build: str | int | None = None,
    pipeline: str | None = None,
    branch: str | None = None,
    last: int | None = None,
    builds_per_day: float | None = None,
) -> Result:
    if isinstance(scenario, str | Path):
        scenario = Scenario.load(scenario)
    if not isinstance(scenario, Scenario):
        raise ExplorerError(f"whatif takes a Scenario or the path of one; got {scenario!r}.")
    asked = with_options(
        scenario,
        build=build,
        pipeline=pipeline,
        branch=branch,
        last=last,
        builds_per_day=builds_per_day,
    )
    return WhatIfResult(what_if(space, asked))


def what_if(space: Workspace, asked: Scenario) -> WhatIf:
    scenario = workloads.resolved(space, asked)
    pipeline = str(scenario._pipeline)

    def compute() -> WhatIf:
        workload = workloads.workload(space, scenario)
        rate = scenario._builds_per_day
        return WhatIf(
            comparison=compare(workload, scenario, workloads.editor(space, pipeline)),
            model=space.model(pipeline),
            builds_a_day=space.ask(replays.builds_a_day, pipeline, scenario._branch)
            if rate is None
            else rate,
            peaks=workloads.observed_peaks(space, [*workload.builds, *workload.others]),
        )

    return space.remember(("whatif", scenario), compute)


def first_scenario(space: Workspace, pipeline: str, build: str | None) -> Scenario:
    """One to start from: more shards for the steps that most hold the build up."""
    found = what_if(space, Scenario()._with(pipeline=pipeline, build=build))
    held: Counter[tuple[str, str, int]] = Counter()
    for timeline in found.comparison.before.timelines:
        for bar in timeline.critical_path:
            if bar.job.state != "timed_out" and not why_not_sharded(found.model, bar.step):
                held[bar.step.name, bar.step.queue, len(bar.step.shards)] += round(bar.job.seconds)
    latest = Counter(step.name for step in found.comparison.old.builds[-1].steps)
    changes = {
        step: StepChange(step, queue if latest[step] > 1 else None, min(shards + 2, MAX_SHARDS))
        for (step, queue, shards), _ in held.most_common(3)
    }
    return Scenario()._with(changes=tuple(changes.values()))


def with_options(
    scenario: Scenario,
    *,
    pipeline: str | None,
    build: str | int | None,
    branch: str | None = None,
    last: int | None = None,
    builds_per_day: float | None = None,
    agents: Mapping[str, int] | None = None,
) -> Scenario:
    """The scenario, with what the call says in place of what it says itself."""
    if build is not None and (branch or last):
        raise ExplorerError(
            "Give one build, or a branch and how many of its last builds; not both."
        )
    for queue, count in (agents or {}).items():
        scenario = scenario.agents(queue, count)
    settings = {
        "pipeline": pipeline,
        "build": build,
        "branch": branch,
        "last": last,
        "builds_per_day": builds_per_day,
    }
    return with_settings(scenario, settings)
