"""The words and keys that the answers about definitions share."""

from collections.abc import Iterable
from typing import Any

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.pricing import Forecast
from explorer.definitions.records import Records
from explorer.definitions.split_problems import SplitProblem
from explorer.definitions.trigger import Trigger
from explorer.render import outcome
from explorer.render.words import billing, days, listed, money, plural, shortened
from explorer.replay.outcome import Outcome
from explorer.runners.billing import Bill

NO_STORE = "The store has no passed run of these steps, so there are no times or costs."
FIGURE_KEYS = ("wall_seconds", "machine_seconds", "cost_usd", "basis")


def trigger_name(trigger: Trigger) -> str:
    """`a nightly build`, `a change to vllm/lora`."""
    if trigger.only:
        return f"a build of only {listed(trigger.only, 2)}"
    if trigger.nightly or trigger.run_all:
        return "a nightly build" if trigger.nightly else "a run-all build"
    return f"a change to {listed(trigger.changed, 2)}" if trigger.changed else "a blank change"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def short(text: str, most: int = 120) -> str:
    return shortened(" ".join(text.split()), most)


def names(definition: Definition, keys: Iterable[str], most: int = 4) -> str:
    wanted = set(keys)
    return listed([display(s.name) for key, s in definition.jobs.items() if key in wanted], most)


def side_data(side: Outcome | None) -> dict[str, Any]:
    """A build's figures, or nulls."""
    if side is None:
        return dict.fromkeys(("wall_seconds", "machine_seconds", "cost_usd", "unpriced_seconds"))
    unfit = ("cost_per_month_usd", "wall_p90_seconds", "wall_with_manual_seconds")
    return {key: value for key, value in outcome.data(side).items() if key not in unfit}


def step_data(forecast: Forecast | None, key: str) -> dict[str, Any] | None:
    """A step's figures, if the store can tell of it."""
    if not forecast or not (prediction := forecast.predictions.get(key)):
        return None
    return {
        "shards": prediction.shards,
        "wall_seconds": prediction.wall.expected,
        "machine_seconds": prediction.machine.expected,
        "cost_usd": forecast.bills[key].cost_usd,
        "basis": prediction.basis,
        "wall_low_seconds": prediction.wall.low,
        "wall_high_seconds": prediction.wall.high,
        "machine_low_seconds": prediction.machine.low,
        "machine_high_seconds": prediction.machine.high,
    }


def split_data(step: DefinedStep, records: Records | None) -> dict[str, str | None]:
    """How its tests are divided. All is null for a step of one job."""
    if step.shards == 1 and not step.automatic_splitter:
        return dict.fromkeys(("splitter", "unit", "split_by"))
    sharding = step.sharding
    if sharding.kind == "split":
        return {"splitter": sharding.splitter, "unit": sharding.unit, "split_by": sharding.tool}
    if records and records.has_split(step):
        return {"splitter": "unknown", "unit": None, "split_by": "its own commands"}
    return {"splitter": sharding.kind, "unit": None, "split_by": None}


def split_warning(problem: SplitProblem) -> str:
    step, sharding = problem.step, problem.step.sharding
    name, jobs = display(step.name), plural(step.shards, "job")
    command = f'"{short(sharding.command, 60)}"' if sharding.command else "its plugin"
    if problem.kind == "not_split":
        return (
            f"{name} runs as {jobs}, but nothing splits its tests: each job runs all of {command}. "
            "Add the test runner's shard flags."
        )
    if problem.kind == "wrong_total":
        return f"{name} runs as {jobs}, but its command splits the tests {sharding.total} ways."
    if problem.kind == "partly_split":
        return (
            f"Each of the {jobs} of {name} repeats {command}, which has no shard flags. It is "
            "counted as if it were split too, so the step may take longer."
        )
    return (
        f"Cannot tell whether {command} splits the tests of {name} among its {jobs}. It is "
        "counted as if it does; if not, each job runs them all."
    )


def total_data(bill: Bill | None) -> dict[str, Any]:
    keys = ("machine_seconds", "cost_usd", "unpriced_seconds")
    return {key: getattr(bill, key) if bill else None for key in keys}


def left_out(forecast: Forecast, keys: Iterable[str], noun: str = "step") -> list[str]:
    """A warning that names the steps among `keys` that the totals do not hold."""
    missing = [key for key in keys if key not in forecast.predictions]
    if not missing:
        return []
    text = f"The figures leave out {plural(len(missing), noun)} with no passed run in the store"
    return [f"{text}: {names(forecast.definition, missing)}."]


def too_fast(forecast: Forecast, keys: Iterable[str]) -> list[str]:
    """A warning that names the steps among `keys` whose runs seem to test nothing."""
    jobs = forecast.definition.jobs
    found = [key for key in keys if (p := forecast.records.profile(jobs[key])) and p.is_too_fast]
    text = "Counted as they now run, but so fast that their tests may not be running"
    return [f"{text}: {names(forecast.definition, found)}."] if found else []


def unpriced(seconds: float) -> list[str]:
    return [f"Costs leave out {format_duration(seconds)} on unpriced queues."] if seconds else []


def known_cost(usd: float, unpriced_seconds: float) -> str:
    return f"at least {money(usd)}" if unpriced_seconds else money(usd)


def basis_notes(records: Records, queues: Iterable[str]) -> list[str]:
    profiles = [p for each in records.model.profiles.values() for p in each.values()]
    dates = [run.created_at for p in profiles for run in p.runs if run.created_at]
    span = days(min(dates, default=None), max(dates, default=None))
    return [
        f"Times are from the latest passed runs in pipeline {records.model.pipeline}{span}, "
        "without retries.",
        *billing(queues, records.book),
    ]
