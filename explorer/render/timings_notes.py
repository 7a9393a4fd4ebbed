"""What a reader must know to trust an answer that rests on test timings."""

from collections.abc import Iterable
from typing import NamedTuple

from explorer.core.durations import format_duration
from explorer.core.names import UNKNOWN_QUEUE, display
from explorer.model.splitting.suite import Split
from explorer.model.step.fit import NOISE, Fit
from explorer.model.step.planner import Planner
from explorer.model.step.prediction import Prediction
from explorer.model.step.setups import FROM_GAP
from explorer.render.words import change, days, listed, percent, plural, shortened

MANY_GONE = 0.3  # of the tests of the run before, where no job shows that the rest are all
NOTABLE_SCALE = 0.03


def on(queue: str) -> str:
    return "" if queue == UNKNOWN_QUEUE else f" on {queue}"


def short(test: str, among: Iterable[str] = ()) -> str:
    """A test or a file, short enough for a sentence. A test's file tells it from a namesake."""
    path, bracket, parameters = test.partition("[")
    name = path.rpartition("::")[2] + bracket + parameters
    ending = f"::{name}"
    name = test if any(other != test and other.endswith(ending) for other in among) else name
    return shortened(name, 70, tail=24)


def coverage_warnings(fit: Fit) -> list[str]:
    """Warnings that the timings may be of only a part of the step."""
    reports, gone, found = fit.timings.reports, fit.timings.gone, []
    report, build = reports[0], reports[0].build
    if fit.gap:
        found.append(f"The test timings (build {build}) are incomplete: {fit.gap}.")
    elif report.shards == (1,) and not fit.has_jobs:
        found.append(f"The test timings (build {build}) are of shard 1 alone. Are there others?")
    elif gone and not report.job_states and gone > MANY_GONE * reports[1].tests:
        found.append(
            f"The latest report (build {build}) lacks {plural(gone, 'test')} of the one "
            "before. If each is of one shard or command, import them in one go."
        )
    if fit.untimed_seconds:
        found.append(
            f"The test timings cover only {percent(fit.coverage)} of the step's work. The other "
            f"{format_duration(fit.untimed_seconds)} is in its jobs and in no report: a shard's "
            "or a command's may be missing."
        )
    if fit.setup.source == FROM_GAP and fit.setup.basis != "measured":
        found.append(
            f"Each job takes {format_duration(fit.setup.seconds)} more than its tests, which is "
            "taken as setup. If a command or a shard has no report, give the real one with --setup."
        )
    is_from_here = report.queue in (fit.today.queue, UNKNOWN_QUEUE)
    if fit.setup.is_given and is_from_here and fit.scale < 1 - NOISE and not fit.overlapping:
        found.append(
            f"The given setup and the tests do not fit in today's jobs, so test times are changed "
            f"by {change(1, fit.scale)}. The setup is a part of each job's time."
        )
    return found


def floor_name(split: Split) -> str:
    assert split.floor is not None
    return short(split.floor.name, (test for shard in split.shards for test in shard.tests))


class Floor(NamedTuple):
    """The wall time on today's queue that no count of shards beats."""

    seconds: float | None = None
    reached: str = ""  # a headline's ending, if the option is at it
    note: str = ""  # if it is not


def floor_of(option: Prediction) -> Floor:
    planner = option.planner
    if not planner or planner.fit.overlapping or not (split := planner.split(option.shards)).floor:
        return Floor()
    fit, longest, asked = planner.fit, split.floor, option.change
    seconds = fit.setup.seconds + longest.seconds
    if option.queue != fit.today.queue or asked.workers or asked.phase_times:
        return Floor(seconds)  # it holds only for today's times
    cause = f"{floor_name(split)} takes {format_duration(longest.seconds)}"
    if longest.shared_seconds:
        cause += f" with its {format_duration(longest.shared_seconds)} of shared fixture"
    if split.at_floor and not fit.untimed_seconds:
        finer = ", unless it is split by test" if split.unit == "file" else ""
        return Floor(seconds, reached=f"{cause}, so more shards cannot help{finer}")
    if fit.setup.seconds:
        cause += f", after {format_duration(fit.setup.seconds)} that each shard repeats"
    note = f"No count of shards gets below {format_duration(seconds)}{on(option.queue)}: {cause}."
    return Floor(seconds, note="" if planner.splitter == "even" else note)


def note(fit: Fit) -> str:
    """Which timings these are, and what was done to them."""
    reports, cases = fit.timings.reports, fit.suite.cases
    latest, first = reports[0], reports[-1]
    held = [plural(len(cases), "test")]
    if shared := {name for case in cases for name in case.needs}:
        held.append(plural(len(shared), "shared fixture"))
    when = days(first.created_at, latest.created_at)
    text = f"Timings: {listed(held)}, from {plural(len(reports), 'run')} "
    text += f"(the latest is build {latest.build}{when})."
    if fit.borrowed_from:
        text += f" They are those of {display(fit.borrowed_from)}, since its mirror has none."
    if guessed := sum(not case.timed for case in cases):
        text += f" Times are guessed for {plural(guessed, 'test')}, from similar ones."
    if fit.overlapping:
        text += " They add up to more than the jobs, so tests are taken to run side by side."
    elif abs(fit.scale - 1) > NOTABLE_SCALE:
        text += f" Their times are changed by {change(1, fit.scale)} to match today's jobs."
    if whole := fit.timings.whole_commands:
        text += f" {plural(len(whole), 'command')} with no test times cannot be split."
    return text


def how(planner: Planner) -> str:
    if planner.splitter == "even":
        return "split perfectly evenly, which no real splitter does"
    return f"split by {planner.unit} with {planner.splitter}"
