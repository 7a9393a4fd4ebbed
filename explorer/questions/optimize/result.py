"""The answer to: what is the cheapest way to meet this wall time?"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explorer.core.changes import StepChange
from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.core.scenario import Scenario
from explorer.questions.whatif.result import WhatIfResult
from explorer.questions.whatif.rows import table
from explorer.render import outcome
from explorer.render.view import Table
from explorer.render.words import money, plural
from explorer.replay.optimize.choices import QUICK_SPLITTER, why_not_sharded
from explorer.replay.optimize.optimum import Optimum
from explorer.replay.timeline import Bar
from explorer.replay.whatif import Row

if TYPE_CHECKING:
    from explorer.render.style import Chart


@dataclass(frozen=True, repr=False, eq=False)
class OptimizeResult(WhatIfResult):
    _optimum: Optimum
    _target_seconds: float

    @property
    def scenario(self) -> Scenario:
        """The proposal. `whatif` gives the same figures for it."""
        title = f"Wall time within {format_duration(self._target_seconds)}"
        title = title if self._is_met() else "The shortest wall time"
        return self._whatif.comparison.scenario._with(title=title)

    def save(self, path: str | Path) -> Path:
        """As for any result, and the proposal itself as .toml."""
        is_toml = Path(path).suffix.lower() == ".toml"
        return self.scenario.save(path) if is_toml else super().save(path)

    def _is_met(self) -> bool:
        return self._whatif.comparison.after.meets(self._target_seconds)

    def _data(self) -> dict[str, Any]:
        objective = self._optimum.rules.objective
        key, unit = ("ranking_usd", 1) if objective == "cost" else ("machine_seconds", 3600)
        return {
            **super()._data(),
            "target_seconds": self._target_seconds,
            "target_met": self._is_met(),
            "chance_of_meeting_target": self._whatif.comparison.after.chance_within(
                self._target_seconds
            ),
            "objective": objective,
            "assumed_usd_per_hour": self._optimum.assumed_usd_per_hour,
            "proven_optimal": self._optimum.proven,
            "blockers": [
                {
                    "step": bar.step.name,
                    "queue": bar.step.queue,
                    "seconds": bar.job.seconds,
                    "wait_seconds": bar.wait_seconds,
                    "reason": self._why(bar),
                }
                for bar in self._blockers()
            ],
            "frontier": [
                {"wall_seconds": wall, key: round(cost * unit, 4 if unit == 1 else 1)}
                for wall, cost in self._optimum.frontier
            ],
            "scenario": self.scenario.toml(),
        }

    def _charts(self) -> list["Chart"]:
        from explorer.render import outcome_charts

        return [outcome_charts.frontier(self._optimum, self._target_seconds)]

    def _topic(self) -> str:
        return f"the cheapest way to {format_duration(self._target_seconds)}"

    def _headline(self) -> str:
        both, target = self._whatif.comparison, format_duration(self._target_seconds)
        subject, count = self._subject(), len(self._optimum.changes)
        effect = outcome.effect(both.before, both.after)
        if not self._is_met():
            worst = max(self._blockers(), key=lambda bar: bar.end - bar.runnable)
            return (
                f"{target} is out of reach because of {display(worst.step.name)}: at best, "
                f"{subject} {effect}."
            )
        if not count:
            wall = format_duration(both.after.wall.expected)
            return f"No change is needed: {subject} takes {wall}, within the {target} target."
        return f"With {plural(count, 'change')}, {subject} meets the {target} target: it {effect}."

    def _blockers(self) -> list[Bar]:
        """What is left on the critical path, where the target is missed."""
        return [] if self._is_met() else list(self._whatif.comparison.after.typical.critical_path)

    def _why(self, bar: Bar) -> str:
        found, step, job = self._optimum, bar.step, bar.job
        reasons = []
        if job.state == "timed_out":
            reasons.append("it ran into its timeout")
        elif bar.attempt < len(step.shards[bar.shard - 1]):
            reasons.append("this attempt failed, and was retried")
        elif reason := why_not_sharded(self._whatif.model, step):
            reasons.append(reason)
        elif len(step.shards) >= found.rules.max_shards:
            reasons.append(f"it is at the most shards allowed, {len(step.shards)}")
        else:
            reasons.append("more shards do not end the build sooner")
        if bar.wait_seconds >= max(30, job.seconds / 5):
            reasons.append(f"it waits {format_duration(bar.wait_seconds)} for {step.queue}")
        if job.delay_seconds >= max(30, job.seconds / 5):
            reasons.append(f"it is held {format_duration(job.delay_seconds)} before it can run")
        return "; ".join(reasons)

    def _tables(self) -> list[Table]:
        def is_for_time(row: Row) -> bool:
            return not isinstance(row.entry, StepChange) or row.entry in self._optimum.for_time

        rows = self._whatif.comparison.rows
        blockers = [
            (
                display(bar.step.name),
                bar.step.queue,
                format_duration(bar.job.seconds),
                self._why(bar),
            )
            for bar in self._blockers()
        ]
        return [
            Table(("Step", "Queue", "Job", "Why"), blockers, (0, 1, 3), "What blocks the target"),
            table([row for row in rows if is_for_time(row)], "Changes for the wall time"),
            table([row for row in rows if not is_for_time(row)], "Changes that only save"),
        ]

    def _notes(self) -> list[str]:
        found, both = self._optimum, self._whatif.comparison
        aim = "The search minimises machine time."
        if found.rules.objective == "cost":
            aim = "The search minimises dollars."
            if both.before.unpriced_seconds:
                price = money(found.assumed_usd_per_hour or 0.0)
                aim = f"{aim[:-1]}, with unpriced queues at an assumed {price} an hour a device."
        if self._optimum.proven:
            aim += " No allowed choice of shards and queues does better, by the model."
        else:
            aim += " It is the best that was found; a better one may exist."
        if not found.rules.splitter and any(change.splitter for change in found.changes):
            aim += (
                f" Steps with test timings are split {QUICK_SPLITTER}, which is quick to search; "
                "--splitter optimal takes longer and may need fewer shards."
            )
        first, *rest = super()._notes()
        return [first, aim, *rest]

    def _warnings(self) -> list[str]:
        high = self._whatif.comparison.after.wall.high
        crosses = (
            f"The target is met as expected, but one build in ten may take {format_duration(high)} "
            "or more. A lower target leaves a margin."
        )
        is_close = self._is_met() and self._optimum.changes and high > 1.05 * self._target_seconds
        return [crosses, *super()._warnings()] if is_close else super()._warnings()
