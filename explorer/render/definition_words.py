"""The words that the answers about definitions share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.dialect import Verdict
from explorer.definitions.records import Records, SplitProblem
from explorer.definitions.trigger import USUAL, Trigger
from explorer.render.words import listed, money, plural, quoted, shortened

NO_STORE = "The store has no passed run of these steps, so there are no times or costs."


def trigger_name(trigger: Trigger) -> str:
    """`a nightly build`, `a change to src/app.py`."""
    if trigger.only:
        return f"a build of only {listed(trigger.only, 2)}"
    if trigger.event:
        name = trigger.event_name
        return f"{name} that changes {listed(trigger.changed, 2)}" if trigger.changed else name
    if trigger.nightly or trigger.run_all:
        return "a nightly build" if trigger.nightly else "a run-all build"
    return f"a change to {listed(trigger.changed, 2)}" if trigger.changed else "a blank change"


def build_of(on: str | None, default_branch: str | None) -> str:
    """`a pull request`, from a trigger as a scenario names it."""
    if on in (None, "push"):
        return f"a {on or 'build'}"
    usual = (each for each in USUAL if on in (each.kind, each.occasion))
    trigger = next(usual, Trigger(event=str(on)))
    return replace(trigger, default_branch=default_branch).event_name


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def short(text: str, most: int = 120) -> str:
    return shortened(" ".join(text.split()), most)


def step_name(definition: Definition, key: str) -> str:
    """With its workflow, where there are several."""
    step = definition.jobs[key]
    name = short(display(step.name), 100) if step.name_patterns else display(step.name)
    return f"{step.workflow}: {name}" if len(definition.pipelines) > 1 else name


def names(definition: Definition, keys: Iterable[str], most: int = 4) -> str:
    wanted = set(keys)
    return quoted((step_name(definition, key) for key in definition.jobs if key in wanted), most)


def about(text: str, definition: Definition, keys: Sequence[str], most: int = 4) -> list[str]:
    """A sentence that ends in these steps' names. None, without any."""
    return [f"{text}: {names(definition, keys, most)}."] if keys else []


def uncertain(definition: Definition, verdicts: Mapping[str, Verdict]) -> list[str]:
    """Warnings about the steps that run, of which the definition does not tell all."""
    running = {key: definition.jobs[key] for key, verdict in verdicts.items() if verdict.runs}
    unsure = [key for key in running if not verdicts[key].is_certain]
    unnamed = [k for k, step in running.items() if step.name_patterns and not step.is_from_history]
    return [
        *about("Taken to run, though only a build can tell", definition, unsure),
        *about("Cannot tell which jobs these stand for without a run", definition, unnamed),
    ]


def from_history(definition: Definition, keys: Iterable[str]) -> list[str]:
    steps = [definition.jobs[key] for key in keys]
    told = [s.key for s in steps if s.is_from_history or not (s.is_queue_known or s.name_patterns)]
    text = "Only a run can tell the jobs or the runner, so they are as in recent builds, for"
    return [f"{text} {names(definition, told)}."] if told else []


def split_warning(step: DefinedStep, problem: SplitProblem) -> str:
    sharding = step.sharding
    name, jobs = quoted([display(step.name)]), plural(step.shards, "job")
    command = f'"{short(sharding.command, 60)}"' if sharding.command else "its plugin"
    if problem == "not_split":
        return (
            f"{name} runs as {jobs}, but nothing splits its tests: each job runs all of {command}. "
            "Add the test runner's shard flags."
        )
    if problem == "wrong_total":
        return f"{name} runs as {jobs}, but its command splits the tests {sharding.total} ways."
    if problem == "partly_split":
        return (
            f"Each of the {jobs} of {name} repeats {command}, which has no shard flags. It is "
            "counted as if it were split too, so the step may take longer."
        )
    return (
        f"Cannot tell whether {command} splits the tests of {name} among its {jobs}. It is "
        "counted as if it does; if not, each job runs them all."
    )


def too_fast(definition: Definition, records: Records, keys: Iterable[str]) -> list[str]:
    """A warning that names the steps among `keys` whose runs seem to test nothing."""
    found = [key for key in keys if (p := records.profile(definition.jobs[key])) and p.is_too_fast]
    text = "Counted as they now run, but so fast that their tests may not be running"
    return about(text, definition, found)


def spent(machine_seconds: float | None, usd: float | None, unpriced_seconds: float | None) -> str:
    """`3 h of machine time and at least $2`."""
    time = f"{format_duration(machine_seconds)} of machine time"
    if usd is None:
        return time
    return f"{time} and {'at least ' if unpriced_seconds else ''}{money(usd)}"
