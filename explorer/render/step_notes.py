"""What a prediction for one step rests on, in words."""

from collections.abc import Iterator

from explorer.core.durations import format_duration
from explorer.model.step.phases import AS_GIVEN, SETUP, Phase, sums
from explorer.model.step.prediction import Prediction
from explorer.model.step.profile import Profile
from explorer.render import timings_notes
from explorer.render.words import days, listed, plural, shortened

NOTABLE_PHASE = 0.02  # of the job
NEAR_TIMEOUT = 0.9


def runs(profile: Profile) -> str:
    """Which runs a profile is made from."""
    first, last = profile.runs[0], profile.runs[-1]
    builds = f"build {last.build}" if first is last else f"builds {first.build} to {last.build}"
    when = days(first.created_at, last.created_at).removeprefix(", ")
    return f"{plural(len(profile.runs), 'passed run')} ({when or builds})"


def notes(option: Prediction) -> list[str]:
    """What each job pays, how the tests are divided, and by which timings."""
    told, planner, setup = option.assumptions, option.planner, option.loads[0].setup_seconds
    text = f"Each job pays {format_duration(setup)} of setup" if setup else "No setup is counted"
    text += f" ({told.setup.source})"
    if option.shards > 1 and (repeating := _repeating(option)):
        text += f"{', and' if setup else '; each shard'} repeats {repeating}"
    if planner and option.shards > 1:
        text += f". Tests are {timings_notes.how(planner)}"
    elif told.imbalance:
        text += f". With no test timings: {told.imbalance.source}"
    found = [f"{text}."] if setup or option.shards > 1 else []
    if planner:
        floor = timings_notes.floor_of(option).note
        return list(filter(None, [*found, floor, timings_notes.note(planner.fit)]))
    if told.workers and told.workers.used > 1:
        serial = "It assumes that tests run one at a time today, and gain as published suites did."
        return [serial, f"{text}."]
    return found


def warnings(option: Prediction) -> Iterator[str]:
    workers = option.assumptions.workers
    if workers and workers.used < workers.asked:
        yield (
            f"{option.queue} has room for {plural(workers.used, 'worker')}, so "
            f"{workers.asked} gain no more than that."
        )
    elif workers and workers.most is None and workers.used > 1:
        yield (
            f"The cores of {option.queue} are not known, so it is taken to have one for each "
            "worker. Give its cores in the price book."
        )
    if option.shards > 1 and any(phase.is_doubtful for phase in option.phases):
        yield "Nothing shows that it runs tests, and if it runs none, shards gain nothing."
    if option.shards > 1 and not any(phase.role == "splits" for phase in option.phases):
        yield f"Each shard does all of the work: {why_not_split(option)}."


def shard_warnings(option: Prediction, timeout_seconds: float | None) -> Iterator[str]:
    """With those about single shards, for an answer that shows them."""
    wall = option.wall
    yield from warnings(option)
    if timeout_seconds and wall.high >= NEAR_TIMEOUT * timeout_seconds:
        verb = "would pass" if wall.expected > timeout_seconds else "would be near"
        yield (
            f"The slowest shard {verb} the {format_duration(timeout_seconds)} timeout: it takes "
            f"{format_duration(wall.expected)}, and may take {format_duration(wall.high)}."
        )
    if option.planner:
        yield from timings_notes.coverage_warnings(option.planner.fit)
    if option.split and (empty := [str(shard) for shard in option.split.empty_shards]):
        which = f"Shard {empty[0]} is" if len(empty) == 1 else f"Shards {listed(empty)} are"
        yield (
            f"{which} empty when {option.split.splitter} makes {option.shards}. An empty shard "
            "still pays for its setup."
        )


def why_not_split(option: Prediction) -> str:
    if any(phase.reason == AS_GIVEN for phase in option.phases):
        return "all of its phases repeat"
    return "none of its phases is known to run tests"


def _repeating(option: Prediction) -> str:
    least, named = NOTABLE_PHASE * option.wall.expected, []
    for phase in sorted(option.phases, key=lambda phase: -phase.seconds):
        if phase.role == "repeats" and not phase.in_setup and phase.seconds > least:
            name = shortened(phase.name, 40) if phase.is_recorded else "unnamed work"
            named.append(f"{name} ({format_duration(phase.seconds)})")
    return listed(named, 3)


def job_phases(today: Prediction) -> list[Phase]:
    """The mean job from start to end. The setup is what its own phases leave of it."""
    setup_seconds = sum(load.setup_seconds for load in today.loads) / today.shards
    setup_seconds -= sums(today.phases, "repeats").in_setup
    setup = Phase(SETUP, setup_seconds, "repeats", today.assumptions.setup.source)
    return [setup, *today.phases] if setup_seconds > 1e-6 else list(today.phases)
