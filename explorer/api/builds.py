"""What-ifs on whole builds."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from explorer.api import suites, worlds
from explorer.api.workspace import Questions, Workspace
from explorer.durations import parse_duration
from explorer.errors import ExplorerError, one_of
from explorer.model.optimize.menu import Rules, why_whole
from explorer.model.optimize.optimum import optimum
from explorer.model.replay.whatif import compare
from explorer.model.scenario import Proposal, StepChange
from explorer.model.split import SPLITTERS
from explorer.names import MAX_SHARDS
from explorer.report.build import BuildResult
from explorer.report.optimize import OptimizeResult
from explorer.report.result import Result
from explorer.report.whatif import WhatIf, WhatIfResult
from explorer.sources.scenario import Scenario, proposal_of, scenario_of, with_settings
from explorer.store import catalog, replays

MAX_SEARCHED_SHARDS = 64


class BuildQuestions(Questions):
    def build(
        self,
        build: str | int | None = None,
        *,
        pipeline: str | None = None,
        agents: Mapping[str, int] | None = None,
        manual: bool = False,
    ) -> Result:
        """One build's timeline and critical path; by default the latest finished build's.

        `agents` limits queues. With `manual` the chart also has what people retried or unblocked.
        """
        space = self._space
        asked = _asked(Scenario(), agents=agents, build=build, pipeline=pipeline)
        asked = worlds.resolved(space, asked)
        if asked.build is None:
            asked = replace(asked, build=next(iter(build_names(space, str(asked.pipeline))), None))
        world = worlds.world(space, asked)
        world = replace(world, agents={**world.agents, **asked.agents})
        peaks = space.remember(
            ("peaks", asked.pipeline, asked.build),
            lambda: worlds.observed_peaks(
                space, [*world.builds, *worlds.overlapping(space, world.builds, {})]
            ),
        )
        return BuildResult(world, peaks, manual, space.is_synthetic(asked.pipeline))

    def whatif(
        self,
        scenario: Scenario | str | Path,
        *,
        build: str | int | None = None,
        pipeline: str | None = None,
        branch: str | None = None,
        last: int | None = None,
        builds_per_day: float | None = None,
    ) -> Result:
        """Replay one `build`, or the `last` 20, before and after a Scenario or its TOML file."""
        if isinstance(scenario, str | Path):
            scenario = Scenario.load(scenario)
        if not isinstance(scenario, Scenario):
            raise ExplorerError(f"whatif takes a Scenario or the path of one; got {scenario!r}.")
        asked = _asked(
            scenario,
            build=build,
            pipeline=pipeline,
            branch=branch,
            last=last,
            builds_per_day=builds_per_day,
        )
        return WhatIfResult(what_if(self._space, asked))

    def optimize(
        self,
        target: str | float,
        *,
        build: str | int | None = None,
        pipeline: str | None = None,
        branch: str | None = None,
        last: int | None = None,
        builds_per_day: float | None = None,
        objective: str = "cost",
        assumed_price: float | None = None,
        agents: Mapping[str, int] | None = None,
        max_shards: int = Rules.max_shards,
        splitter: str | None = None,
        moves: bool = True,
        merges: bool = True,
    ) -> OptimizeResult:
        """The cheapest changes that bring the wall time within `target`.

        `objective` is `cost` or `machine`. `assumed_price` ranks unpriced queues, in dollars an
        hour for each device. The result's `.scenario` goes to `whatif`, or to a file.
        """
        space, seconds = self._space, parse_duration(target, "The target")
        rules = _rules(objective, max_shards, moves, merges)
        if assumed_price is not None and not (
            isinstance(assumed_price, int | float) and 0 < assumed_price < 1e6
        ):
            raise ExplorerError(f"The assumed price must be above 0; got {assumed_price}.")
        asked = _asked(
            Scenario(),
            agents=agents,
            build=build,
            pipeline=pipeline,
            branch=branch,
            last=last,
            builds_per_day=builds_per_day,
        )
        asked = worlds.resolved(space, asked)

        def compute() -> OptimizeResult:
            name, world = str(asked.pipeline), worlds.world(space, asked)
            book = replace(
                world.book, assumed_usd_per_hour=assumed_price or world.book.assumed_usd_per_hour
            )
            world = replace(world, book=book, agents={**world.agents, **asked.agents})
            editor, splitters = worlds.editor(space, name), _splitters(space, name, splitter)
            found = optimum(world, editor, seconds, rules, splitters)
            proposal = replace(asked, changes=found.changes, source="The proposal")
            return OptimizeResult(what_if(space, proposal), found, seconds)

        key = "optimize", repr(asked), seconds, rules, assumed_price, splitter
        return space.remember(key, compute)


def what_if(space: Workspace, asked: Proposal) -> WhatIf:
    proposal = worlds.resolved(space, asked)
    pipeline = str(proposal.pipeline)

    def compute() -> WhatIf:
        world = worlds.world(space, proposal)
        rate = proposal.builds_per_day
        return WhatIf(
            comparison=compare(world, proposal, worlds.editor(space, pipeline)),
            fleet=space.fleet(pipeline),
            builds_a_day=space.ask(replays.builds_a_day, pipeline, proposal.branch)
            if rate is None
            else rate,
            peaks=worlds.observed_peaks(space, [*world.builds, *world.others]),
            synthetic=space.is_synthetic(pipeline),
        )

    return space.remember(("whatif", repr(proposal)), compute)


def build_names(space: Workspace, pipeline: str, wanted: str | None = None) -> list[str]:
    """Recent builds that have a finished job, led by the latest whole one; and `wanted` if old."""
    found = space.ask(replays.names, pipeline)
    names = [*[name for name, whole in found if whole][:1], *(name for name, _ in found)]
    if wanted and wanted not in names:
        named = space.ask(catalog.builds_named, wanted)
        names += [wanted] * ((pipeline, wanted) in named.select("pipeline", "build").rows())
    return list(dict.fromkeys(names))


def first_scenario(space: Workspace, pipeline: str, build: str | None) -> Scenario:
    """One to start from: more shards for the steps that most hold the build up."""
    found = what_if(space, Proposal(pipeline=pipeline, build=build))
    held: Counter[tuple[str, str, int]] = Counter()
    for timeline in found.comparison.before.timelines:
        for bar in timeline.critical_path:
            if bar.job.state != "timed_out" and not why_whole(found.fleet, bar.step):
                held[bar.step.name, bar.step.queue, len(bar.step.shards)] += round(bar.job.seconds)
    latest = Counter(step.name for step in found.comparison.old.builds[-1].steps)
    changes = {
        step: StepChange(step, queue if latest[step] > 1 else None, min(shards + 2, MAX_SHARDS))
        for (step, queue, shards), _ in held.most_common(3)
    }
    return scenario_of(Proposal(tuple(changes.values())))


def _asked(scenario: Scenario, agents: Mapping[str, int] | None = None, **given: Any) -> Proposal:
    """The scenario, with what the call says in place of what it says itself."""
    if given.get("build") is not None and (given.get("branch") or given.get("last")):
        raise ExplorerError(
            "Give one build, or a branch and how many of its last builds; not both."
        )
    for queue, count in (agents or {}).items():
        scenario = scenario.agents(queue, count)
    return proposal_of(with_settings(scenario, given))


def _rules(objective: str, max_shards: int, moves: bool, merges: bool) -> Rules:
    objective = one_of(objective, ("cost", "machine"), "objective")
    if not hasattr(max_shards, "__index__") or not 1 <= max_shards <= MAX_SEARCHED_SHARDS:
        raise ExplorerError(
            f"The most shards must be from 1 to {MAX_SEARCHED_SHARDS}; got {max_shards!r}."
        )
    return Rules("cost" if objective == "cost" else "machine", int(max_shards), moves, merges)


def _splitters(space: Workspace, pipeline: str, splitter: str | None) -> dict[str, str]:
    """`even` suits any step; the others, those with test timings."""
    splitter = None if splitter is None else one_of(splitter, SPLITTERS, "splitter")
    if splitter == "even":
        return dict.fromkeys(space.step_names(pipeline), splitter)
    timed = [s for s in suites.timed_steps(space, pipeline) if suites.suite_of(space, pipeline, s)]
    return dict.fromkeys(timed, splitter or "longest-first")
