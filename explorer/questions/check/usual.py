"""One build's run of a step, and the runs of the default branch to hold it against."""

from collections.abc import Sequence
from dataclasses import dataclass

from explorer.core.errors import ExplorerError
from explorer.questions.verify.outcome import USUAL_RUNS
from explorer.questions.verify.queries import FinishedRun, finished_runs
from explorer.questions.workspace import Workspace
from explorer.store import records


@dataclass(frozen=True)
class AgainstUsual:
    run: FinishedRun
    usual: Sequence[FinishedRun]  # oldest first
    is_named: bool  # the user chose the one run of `usual`


def against_usual(
    space: Workspace, pipeline: str, step: str, build: str | None, against: str | None
) -> AgainstUsual:
    """By default, the latest run on another branch than the default one, else the latest."""
    named = tuple(name for name in (build, against) if name is not None)
    runs = space.ask(
        finished_runs, pipeline, (step,), space.ask(records.cutoff_now, pipeline), named
    )
    others = [run for run in runs if run.build != against]
    if build is None:
        if not others:
            raise ExplorerError(f'A check needs two finished runs of "{step}".')
        build = max(others, key=lambda run: (not run.trunk, run.position)).build
    own = _of_build(runs, step, build)
    if against is not None:
        return _paired(own, _of_build(runs, step, against), is_named=True)
    if cutoff := space.ask(records.cutoff_before, pipeline, build):
        runs = space.ask(finished_runs, pipeline, (step,), cutoff, (build,))
    main = [run for run in runs if run.trunk and run.passed and run.build != build]
    if not main:
        raise ExplorerError(
            f'The default branch has no passed run of "{step}" to hold build {build} against. '
            "Name another build with --against."
        )
    earlier = [run for run in main if run.position < own[0].position]
    return _paired(own, earlier or main[:USUAL_RUNS], is_named=False)


def _of_build(runs: Sequence[FinishedRun], step: str, build: str) -> list[FinishedRun]:
    if found := [run for run in runs if run.build == build]:
        return found
    latest = ", ".join(list(dict.fromkeys(run.build for run in reversed(runs)))[:5]) or "none"
    raise ExplorerError(f'Build {build} has no finished run of "{step}". These do: {latest}.')


def _paired(
    own: Sequence[FinishedRun], main: Sequence[FinishedRun], *, is_named: bool
) -> AgainstUsual:
    """Of a step that runs on several queues at once: the run that changed, else the longest."""
    latest = [run for run in main if run.position == main[-1].position]
    ways = {(run.queue, run.shards) for run in latest}
    run = max(own, key=lambda each: ((each.queue, each.shards) not in ways, each.wall_seconds))
    twin = max(
        latest, key=lambda each: (each.queue == run.queue, each.queue not in run.other_queues)
    )
    alike = [each for each in main if (each.queue, each.shards) == (twin.queue, twin.shards)]
    return AgainstUsual(run, alike[-USUAL_RUNS:], is_named)
