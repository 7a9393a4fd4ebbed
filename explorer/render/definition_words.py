"""The words and keys that the answers about definitions share."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from typing import Any

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.definitions.conditions import Trigger
from explorer.definitions.definition import Definition
from explorer.definitions.pricing import Figures, Forecast, Total
from explorer.definitions.records import Records
from explorer.render import outcome
from explorer.render.words import billing, days, listed, plural, shortened
from explorer.replay.outcome import Outcome

NO_STORE = "The store has no passed run of these steps, so there are no times or costs."
FIGURE_KEYS = [field.name for field in fields(Figures) if field.name != "shards"]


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


def figure_data(figures: Figures | None) -> dict[str, Any]:
    return {key: figures and getattr(figures, key) for key in FIGURE_KEYS}


def total_data(total: Total | None) -> dict[str, Any]:
    return asdict(total) if total else dict.fromkeys(field.name for field in fields(Total))


def left_out(forecast: Forecast, keys: Iterable[str], noun: str = "step") -> list[str]:
    """A warning that names the steps among `keys` that the totals do not hold."""
    missing = [key for key in keys if key not in forecast.figures]
    text = f"The figures leave out {plural(len(missing), noun)} with no passed run in the store"
    return [f"{text}: {names(forecast.definition, missing)}."] * bool(missing)


def too_fast(forecast: Forecast, keys: Iterable[str]) -> list[str]:
    """A warning that names the steps among `keys` whose runs seem to test nothing."""
    jobs = forecast.definition.jobs
    found = [key for key in keys if (p := forecast.records.profile(jobs[key])) and p.is_too_fast]
    text = "Counted as they now run, but so fast that their tests may not be running"
    return [f"{text}: {names(forecast.definition, found)}."] * bool(found)


def unpriced(seconds: float) -> list[str]:
    return [f"Costs leave out {format_duration(seconds)} on unpriced queues."] * bool(seconds)


def basis_notes(records: Records, queues: Iterable[str]) -> list[str]:
    profiles = [p for each in records.model.profiles.values() for p in each.values()]
    dates = [run.created_at for p in profiles for run in p.runs if run.created_at]
    span = days(min(dates, default=None), max(dates, default=None))
    return [
        f"Times are from the latest passed runs in pipeline {records.model.pipeline}{span}, "
        "without retries.",
        *billing(queues, records.book),
    ]
