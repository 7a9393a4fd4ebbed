"""The forecast for definitions, and its figures: of an edit to one, or of one as it stands."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Literal

from explorer.core.changes import Gate
from explorer.core.durations import format_duration
from explorer.core.estimate import Basis, Estimate, weakest
from explorer.core.scenario import Scenario
from explorer.definitions.changes import DefinitionDiff
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.records import Records
from explorer.definitions.scenarios import Edits, edits_of
from explorer.definitions.trigger import OTHER_BRANCH, Trigger
from explorer.model.forecast.forecast import Forecast, forecast
from explorer.model.forecast.month import NotPriced
from explorer.model.forecast.outcome import Outcome
from explorer.model.prices.billing import Bill
from explorer.model.step.prediction import Prediction
from explorer.questions.forecasts import ready_for
from explorer.questions.workspace import Workspace
from explorer.render import forecasts
from explorer.render.forecasts import Side
from explorer.render.rows import About, Row, Seconds, Unit, Usd, bill_keys, time_keys
from explorer.render.totals import Times, Totals

When = Literal["before", "after"]
Steps = Collection[DefinedStep]
Time = Annotated[Seconds | None, Unit(lambda time: "" if time is None else format_duration(time))]


class StepFigures(Times):
    shards: int
    cost_usd: Annotated[Usd | None, About("Of its mean run, retries included.")]
    basis: Basis


class Spend(Row):
    machine_seconds: Seconds | None = None
    cost_usd: Usd | None = None
    unpriced_seconds: Seconds | None = None


@dataclass(frozen=True)
class Priced:
    """The forecast of each pipeline that a definition's steps belong to, the main one first.

    It has neither records nor forecasts if no pipeline runs any of the steps today.
    """

    records: Records | None
    edits: Edits
    forecasts: Mapping[str, Forecast]

    @property
    def pipeline(self) -> str | None:
        return next(iter(self.forecasts), None)

    def pipeline_of(self, step: DefinedStep) -> str | None:
        """That of its own workflow."""
        return self.records.pipelines.get(step.workflow) if self.records else None

    def outcome(self, step: DefinedStep, when: When) -> Outcome | None:
        found = self.forecasts.get(self.edits.pipelines.get(step, ""))
        side: Outcome | None = getattr(found, when, None)
        return side if side and self._name(step, when) in side.steps else None

    def prediction(self, step: DefinedStep, when: When) -> Prediction | None:
        """The predictor's, for where the step runs the most."""
        if not (side := self.outcome(step, when)):
            return None
        runs = max(side.edited.runs[self._name(step, when)], key=len)
        return side.history.reshaper.as_made(runs)

    def figures(self, step: DefinedStep, when: When) -> StepFigures | None:
        side, found = self.outcome(step, when), self.prediction(step, when)
        if not side or not found:
            return None
        own = side.steps[self._name(step, when)]
        best = self.edits.bases.get(step, "measured") if when == "after" else "measured"
        return StepFigures(
            shards=found.shards,
            **time_keys(found.wall, found.machine),
            cost_usd=own.bill.cost_usd,
            basis=weakest(own.basis, best),
        )

    def bill(self, steps: Steps, when: When) -> Bill:
        """Of one run of each."""
        sides = ((self.outcome(step, when), step) for step in steps)
        own = {(side, self._name(step, when)) for side, step in sides if side}
        return Bill.total(side.steps[name].bill for side, name in own)

    def spend(self, bill: Bill) -> Spend:
        return Spend(**bill_keys(bill)) if self.forecasts else Spend()

    def side(self, builds: Sequence[Forecast], when: When) -> Side:
        """Of pipelines that run side by side: the longest wall time, and the sum of all else. The
        month covers all triggers, whichever one the builds are of."""
        sides, figures = [forecasts.side(getattr(each, when)) for each in builds], {}
        months = [getattr(each, when) for each in self.forecasts.values()]
        for name in (field.name for field in fields(Side)):
            values = map(attrgetter(name), months if name == "cost_per_month_usd" else sides)
            known = [value for value in values if value is not None]
            figures[name] = (max if name.startswith("wall") else sum)(known) if known else None
        return Side(**figures)  # type: ignore[arg-type]

    def bills_on(self, trigger: Trigger, before: Steps, after: Steps) -> tuple[Bill, Bill]:
        """Of the trigger's mean build. Where history has no such builds, of one run of each."""
        homes = {self.edits.pipelines[step] for step in (*before, *after)}
        own = [whole for pipeline, whole in self.forecasts.items() if pipeline in homes]
        if not all(self._has_builds_of(whole, trigger) for whole in own):
            return self.bill(before, "before"), self.bill(after, "after")
        builds = [whole.on(trigger.occasion) for whole in own]
        return Bill.total(b.before.bill for b in builds), Bill.total(b.after.bill for b in builds)

    def of_builds(self, trigger: Trigger, before: Steps, after: Steps) -> list[Forecast]:
        """For builds of the trigger. Where it tells which steps run, they have just those."""
        found, on = [], trigger.occasion
        for pipeline, whole in self.forecasts.items():
            was = {self._name(s, "before") for s in before if self.edits.pipelines[s] == pipeline}
            now = {self._name(s, "after") for s in after if self.edits.pipelines[s] == pipeline}
            if was or now:
                has_builds = self._has_builds_of(whole, trigger)
                found.append(whole.on(on) if has_builds else _having(whole, was, now, on))
        return found

    def _has_builds_of(self, whole: Forecast, trigger: Trigger) -> bool:
        """Whether the trigger is a kind of build that has run, and no choice of steps."""
        builds = whole.history.today.builds
        is_kind = trigger.event or trigger.nightly or trigger.branch
        if not is_kind or trigger.changed or trigger.only or trigger.run_all:
            return False
        branch = OTHER_BRANCH if trigger.occasion == "other_branch" else None
        usual = replace(trigger, branch=branch, activity="")
        steps = self.edits.pipelines if usual != trigger else ()
        if any(s.by_conditions(trigger).runs != s.by_conditions(usual).runs for s in steps):
            return False
        return bool((builds.on(trigger.occasion) & builds.complete).any())

    def _name(self, step: DefinedStep, when: When) -> str:
        """Its own until a merge gives it another."""
        own = self.records.current_name(step) if self.records and when == "before" else None
        return own or self.edits.names.get(step, "")


def _having(whole: Forecast, before: set[str], after: set[str], on: str) -> Forecast:
    """Builds of just these steps are no month's traffic, so it has no month."""
    history = replace(whole.history, builds_per_day=None)
    changed = replace(history, today=whole.changed).having(after, on).today
    entry = whole.months[-1][0] if whole.months else Gate()
    today = history.having(before, on) if before else history
    return replace(whole, history=today, trigger=on, months=[(entry, changed)])


def of_edit(
    space: Workspace,
    sides: Sequence[Definition],
    records: Records | None,
    trigger: Trigger | None,
    clone: str | Path,
) -> tuple[DefinitionDiff, Priced]:
    """From one definition to another."""
    old, new = sides
    comparison = DefinitionDiff(old, new, trigger, records.default_branch if records else None)
    if not (records and records.has_current):
        return comparison, Priced(None, edits_of(comparison, None), {})
    edits, found = edits_of(comparison, records), {}
    retimed = [c.step for c in comparison.changes if not c.old or "timeout_seconds" in c.fields]
    for pipeline, scenario in edits.scenarios.items():
        history = ready_for(space, records.histories(pipeline), scenario, clone)
        own = forecast(history, scenario, nights=edits.nights, tolerant=edits.tolerant)
        timeouts = {
            edits.names[step]: step.timeout_seconds or math.inf
            for step in retimed
            if step in edits.names and edits.pipelines[step] == pipeline
        }
        not_priced = [*own.not_priced, *_not_priced(edits, own)]
        found[pipeline] = replace(own, not_priced=not_priced, timeouts=timeouts)
    by_size = sorted(found.items(), key=lambda each: -_size(each[1]))
    return comparison, Priced(records, edits, dict(by_size))


def unedited(records: Records | None) -> Priced:
    """The "before" of any edit to the one definition that `records` are about."""
    if not (records and records.has_current):
        return Priced(None, Edits(), {})
    names = {step: name for step in records.steps if (name := records.current_name(step))}
    homes = {step: records.pipeline_of(step) for step in records.steps}
    pipelines = dict.fromkeys(homes[step] for step in names)
    found = {each: forecast(records.histories(each), Scenario(pipeline=each)) for each in pipelines}
    return Priced(records, Edits(names=names, pipelines=homes), found)


def _size(found: Forecast) -> float:
    before, after = (side.monthly or side.bill for side in (found.before, found.after))
    return abs((after - before).machine_seconds)


def _not_priced(edits: Edits, found: Forecast) -> Iterator[NotPriced]:
    """An edit to every step is said once, of the pipeline."""
    alike: dict[tuple[str, str], dict[str, float | None]] = {}
    for each in edits.unpriced:
        if edits.pipelines[each.step] != found.scenario.pipeline:
            continue
        name = edits.names.get(each.step, each.step.name)
        most = _most_saved(found.after, name, each.on) if each.may_save else 0.0
        own = alike.setdefault((each.edit, each.why), {})
        own[name] = None if most is None else most + (own.get(name) or 0.0)
    for (edit, why), own in alike.items():
        bounds = [most for most in own.values() if most is not None]
        if len(own) > 1 and own.keys() >= found.after.steps.keys():
            yield NotPriced(None, edit, why, sum(bounds) if len(bounds) == len(own) else None)
        else:
            yield from (NotPriced(name, edit, why, most) for name, most in own.items())


def _most_saved(after: Outcome, name: str, on: str | None) -> float | None:
    """What the step still costs a month, in the builds of that trigger."""
    monthly = after.steps[name].monthly if name in after.steps else None
    if monthly is None or monthly.has_unpriced:
        return None
    runs = after.month.has(name)
    return monthly.priced_usd * float((runs & after.month.builds.on(on)).sum() / runs.sum())


def totals_of(build: Side) -> Totals:
    wall = Estimate(build.wall_seconds, build.wall_low_seconds, build.wall_high_seconds)
    machine = Estimate(build.machine_seconds, build.machine_low_seconds, build.machine_high_seconds)
    cost = None
    if build.cost_usd is not None:
        cost = Estimate(build.cost_usd, build.cost_low_usd or 0.0, build.cost_high_usd or 0.0)
    return Totals(wall, machine, cost, {"": build.unpriced_seconds})
