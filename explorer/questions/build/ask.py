"""From the arguments and the store to the result."""

from collections.abc import Mapping
from dataclasses import replace

from explorer.core.scenario import Scenario
from explorer.questions import workloads
from explorer.questions.build.result import BuildResult
from explorer.questions.whatif.ask import with_options
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.store import catalog, replays


def answer(
    space: Workspace,
    build: str | int | None = None,
    *,
    pipeline: str | None = None,
    agents: Mapping[str, int] | None = None,
    manual: bool = False,
) -> Result:
    asked = with_options(Scenario(), agents=agents, build=build, pipeline=pipeline)
    asked = workloads.resolved(space, asked)
    if asked._build is None:
        asked = asked._with(build=next(iter(build_names(space, str(asked._pipeline))), None))
    workload = workloads.workload(space, asked)
    workload = replace(workload, agents={**workload.agents, **asked._agents})
    peaks = space.remember(
        ("peaks", asked._pipeline, asked._build),
        lambda: workloads.observed_peaks(
            space, [*workload.builds, *workloads.overlapping(space, workload.builds, {})]
        ),
    )
    return BuildResult(workload, peaks, manual)


def build_names(space: Workspace, pipeline: str, wanted: str | None = None) -> list[str]:
    """Recent builds that have a finished job, led by the latest whole one; and `wanted` if old."""
    found = space.ask(replays.names, pipeline)
    latest_whole = [name for name, whole in found if whole][:1]
    names = latest_whole + [name for name, _ in found]
    if wanted and wanted not in names:
        named = space.ask(catalog.builds_named, wanted)
        if (pipeline, wanted) in named.select("pipeline", "build").rows():
            names.append(wanted)
    return list(dict.fromkeys(names))
